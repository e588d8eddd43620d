"""The questions that describe a study, and check it. docs/validation.md says what they disclose."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Floats, Integers
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Binning

# A column's values are counted in so many buckets. The last has the numbers that are no codes.
BUCKETS = 32
CHECK_STEPS = 2**8
QUARTILES = (0.25, 0.5, 0.75)
# Whole numbers in this range may be codes, and each is counted by itself.
CODES = range(-1, 11)
# A site lacks a value if the other sites' share of it would put so many rows there.
EXPECTED_ROWS = 15
# Under noise: what Table 1 spends on where its numbers lie in their bins, beside 1 on its counts.
PLACES_SHARE = 0.5
# Units are suspected from this ratio up, if it is also so many deviations within a site.
_LEAST_RATIO, _DEVIATIONS = 1.4, 2.5


def quartile_tail(rows: int) -> int:
    """How many of the rows lie at or beyond an outer quartile. They must make a group.

    >>> quartile_tail(0), quartile_tail(16), quartile_tail(17)
    (0, 4, 5)
    """
    return math.ceil(rows * QUARTILES[0])


def in_other_units(gap: float, within: float) -> bool:
    """From the gap between the mean logarithms of sizes, and their variance within a site."""
    return gap > max(math.log(_LEAST_RATIO), _DEVIATIONS * math.sqrt(max(within, 0)))


@dataclass(frozen=True)
class Moments:
    """A number's bins. Under noise its values are clipped at a `scale` from `centre`."""

    binning: Binning
    centre: float
    scale: float

    @property
    def ends(self) -> Floats:
        """Of its bins, the outer two of which end a `scale` from the centre."""
        low, high = self.centre - self.scale, self.centre + self.scale
        return np.array([low, *np.sort(self.binning.thresholds).clip(low, high), high])


@dataclass(frozen=True)
class Summarise(Message):
    levels: tuple[Binning, ...]
    numbers: tuple[Moments, ...] = ()
    summed: tuple[str, ...] = ()
    rho: float = 0


@dataclass(frozen=True)
class RankRows(Message):
    binnings: tuple[Binning, ...]
    classes: tuple[int, ...]


@dataclass(frozen=True)
class CheckTable(Message):
    levels: tuple[Binning, ...] = ()
    rho: float = 0


@dataclass(frozen=True, eq=False)
class CompareColumns(Message):
    values: Integers
    means: NDArray[np.float64]
    within: NDArray[np.float64]
    between: NDArray[np.float64]
    min_group: int = 0
