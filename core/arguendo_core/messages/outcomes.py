"""The questions about a number, a count or a time. docs/outcomes.md says what each discloses."""

from dataclasses import dataclass

import numpy as np

from arguendo_core.losses.rates import HazardLoss, PoissonLoss
from arguendo_core.losses.squared import SquaredLoss
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers

# The edges of the bands in which residuals are counted, in standard deviations.
_SIZES = np.array([2**power * factor / 2 for power in range(8) for factor in (1, 1.5)])
BAND_EDGES = np.concatenate([-_SIZES[::-1], [0], _SIZES])
MAX_INTERVALS = 32


@dataclass(frozen=True)
class Gauge(Message):
    centre: float = 0


@dataclass(frozen=True)
class SetLoss(Message):
    number: SquaredLoss | None = None
    count: PoissonLoss | None = None
    time: HazardLoss | None = None


@dataclass(frozen=True, eq=False)
class SumResiduals(Message):
    rules: Integers
    weights: Integers
    site_ridge: float = 0
