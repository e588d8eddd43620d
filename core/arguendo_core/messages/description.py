"""The questions that describe a study, and check it. docs/validation.md says what they disclose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Integers
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Binning

# A column's values are counted in so many buckets. The last has the numbers that are no codes.
BUCKETS = 32
CHECK_STEPS = 2**8
QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Moments:
    """A number's bins. Its values are summed as multiples of `scale` from `centre`, within ±1."""

    binning: Binning
    centre: float
    scale: float


@dataclass(frozen=True)
class Summarise(Message):
    levels: tuple[Binning, ...]
    numbers: tuple[Moments, ...] = ()
    steps: float = 1
    rho: float = 0


@dataclass(frozen=True)
class CheckTable(Message):
    pass


@dataclass(frozen=True, eq=False)
class CompareColumns(Message):
    values: Integers
    means: NDArray[np.float64]
    within: NDArray[np.float64]
    between: NDArray[np.float64]
    min_group: int = 0
