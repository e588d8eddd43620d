"""Linear terms as the search sees them: level, then a straight or logarithmic rise, then level."""

from typing import TypeAlias

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.sealed import Ramp
from arguendo_learners.sealed.shared.bins import Clause

Term: TypeAlias = Clause | Ramp

_STEPS = 4096  # a power of two, so that sums of a ramp's values are exact


def stretched(values: Floats, shift: float | None) -> Floats:
    return values if shift is None else np.log(values + shift)


def heights(ramp: Ramp, values: Floats) -> Floats:
    """What the ramp's weight is multiplied by: 0 at its reference, and for a missing value."""
    clipped = stretched(np.clip(values, ramp.low, ramp.high), ramp.shift)
    distance = (clipped - stretched(np.array(ramp.reference), ramp.shift)) / ramp.unit
    return np.asarray(np.nan_to_num(np.rint(distance * _STEPS) / _STEPS))


def ends(ramp: Ramp) -> Floats:
    """The least and the greatest of its `heights`."""
    return heights(ramp, np.array([ramp.low, ramp.high]))


def ramp_over(column: int, low: float, high: float, typical: float, shift: float | None) -> Ramp:
    """It rises by 2 from limit to limit, and then has about the spread of a common rule."""
    bottom, top = stretched(np.array([low, high]), shift).tolist()
    unit = float(f"{(top - bottom) / 2:.3g}")  # the last bits of a logarithm vary by processor
    return Ramp(column, low, high, min(max(typical, low), high), unit, shift)


def columns_of(term: Term) -> list[int]:
    return [term.column] if isinstance(term, Ramp) else [column for column, _ in term]
