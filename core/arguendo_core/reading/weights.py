"""The column that says what each row weighs."""

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.reading import outcomes
from arguendo_core.reading.field import Field


def read(field: Field, used: Mask) -> Floats:
    """The weights of the `used` rows. Where each row is read by itself, a bad one is 0."""
    values = outcomes.numbers_for(field, "--weights", needs_unit=False)
    field.refuse(
        used & (values < 0),
        "a weight cannot be negative. Correct it, or write 0 to leave the row out.",
        "holds a negative weight",
    )
    field.refuse(
        used & np.isnan(values),
        "the weight is missing. Fill it in, or write 0 to leave the row out.",
        "lacks a weight in some rows",
    )
    zero = used & (values == 0)
    field.warn(
        f"the weight is 0, so the row is left out ({text.count(int(zero.sum()), 'row')} in all).",
        zero,
        "is 0 in some rows, which are left out",
    )
    return np.where(values > 0, values, 0)[used]
