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
VALUE_STEPS = 2**20
QUARTILES = (0.25, 0.5, 0.75)
MOST_WIDENINGS = 16


@dataclass(frozen=True)
class CheckScales(Message):
    numbers: tuple[Binning, ...]


@dataclass(frozen=True)
class Summarise(Message):
    levels: tuple[Binning, ...]
    numbers: tuple[Binning, ...] = ()
    gather: bool = False
    rho: float = 0
    widenings: tuple[int, ...] = ()


@dataclass(frozen=True)
class CheckTable(Message):
    pass


@dataclass(frozen=True, eq=False)
class CompareColumns(Message):
    values: Integers
    means: NDArray[np.float64]
    within: NDArray[np.float64]
    between: NDArray[np.float64]


def level_count(terms: Binning) -> int:
    """Its bins or named categories, the other categories, and the missing values."""
    return len(terms.thresholds) + len(terms.categories) + 2


def centre_and_scale(terms: Binning, widenings: int = 0) -> tuple[float, float]:
    """Numbers are summed as multiples of the scale from the centre, so that any unit fits."""
    cuts = terms.thresholds or (0.0,)
    centre = cuts[len(cuts) // 2]
    return centre, (cuts[-1] - cuts[0] or max(abs(centre), 1)) * 8.0**widenings
