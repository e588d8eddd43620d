"""Linear terms as the search sees them: level, then a straight or logarithmic rise, then level."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.shared.bins import Clause

Term: TypeAlias = Clause | Slope

_STEPS = 4096  # a power of two, so that sums of a slope's values are exact
_FINE_STEPS = 2**20  # a formula's fit is compared with others', digit by digit
TALLEST = 4096  # a slope's heights are exact in single precision up to this


def stretched(values: Floats, shift: float | None) -> Floats:
    return values if shift is None else np.log(values + shift)


def heights(slope: Slope, values: Floats) -> Floats:
    """What the slope's weight is multiplied by: 0 at its reference, and for a missing value."""
    clipped = stretched(np.clip(values, slope.low, slope.high), slope.shift)
    distance = (clipped - stretched(np.array(slope.reference), slope.shift)) / slope.unit
    steps = _FINE_STEPS if slope.fine else _STEPS
    return np.where(np.isnan(distance), 0, np.rint(distance * steps) / steps)


@lru_cache(maxsize=4096)
def ends(slope: Slope) -> Floats:
    """The least and the greatest of its `heights`."""
    return heights(slope, np.array([slope.low, slope.high]))


def slope_over(column: int, low: float, high: float, typical: float, shift: float | None) -> Slope:
    """It rises by 2 from limit to limit, and then has about the spread of a common rule."""
    bottom, top = stretched(np.array([low, high]), shift).tolist()
    unit = float(f"{(top - bottom) / 2:.3g}")  # the last bits of a logarithm vary by processor
    return Slope(column, low, high, min(max(typical, low), high), unit, shift)


def columns_of(term: Term) -> list[int]:
    return [term.column] if isinstance(term, Slope) else [column for column, _ in term]
