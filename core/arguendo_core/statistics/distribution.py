"""How a column's values are spread over the study's rows."""

import math
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.statistics.wild import most_wild


@dataclass(frozen=True, eq=False)
class Distribution:
    """A numeric column's histogram: `counts` rows lie at or near each of the rising `values`.

    The histogram itself is never published. The `thresholds` may be, and so may the `limits`,
    between which nearly all rows lie, and the `typical` value. All three are empty if no
    threshold divides the rows. `noise` is the standard deviation of a count.
    """

    values: Floats
    counts: Floats
    missing: float
    thresholds: tuple[float, ...] = ()
    limits: tuple[float, float] | None = None
    typical: float | None = None
    noise: float = 0

    def winsorised(self) -> tuple[float, float]:
        """A mean and a standard deviation that a few far rows, or noise, cannot move much."""
        low, high = self.limits or (-math.inf, math.inf)
        values = self.values.clip(low, high)
        mean = float(np.average(values, weights=self.counts))
        deviation = math.sqrt(np.average((values - mean) ** 2, weights=self.counts))
        # If nearly all rows share a value, the whole histogram or else that value is the scale.
        width = high - low if self.limits else 0
        least = width / 8 or np.ptp(self.values[self.counts > 0]) / 8 or abs(mean) / 2 or 0.5
        return mean, max(deviation, float(least))

    @property
    def varied(self) -> float:
        """The rows that do not have the commonest value."""
        return float(self.counts.sum() - self.counts.max())

    def bulk_mean(self) -> float:
        """The mean, where the rows that may be wild count as the next does."""
        upto = self.counts.cumsum()
        few = min(most_wild(upto[-1]), self.varied // 2, (upto[-1] - 1) // 2)
        low, high = self.values[np.searchsorted(upto, [few + 1, upto[-1] - few])]
        return float(np.average(self.values.clip(low, high), weights=self.counts))

    def distance_from(self, centre: float = 0) -> float:
        """The geometric mean distance of the rows that lie anywhere else, or 0 if none does."""
        sizes = np.abs(self.values - centre)
        if not (elsewhere := (sizes > 0) & (self.counts > 0)).any():
            return 0.0
        return math.exp(np.average(np.log(sizes[elsewhere]), weights=self.counts[elsewhere]))


@dataclass(frozen=True, eq=False)
class Frequencies:
    """A categorical column's rows: by each key that may be published, in `other`, or `missing`.

    `spellings` has the way in which all the sites write a key, where they agree.
    """

    counts: dict[str, float]
    other: float
    missing: float
    spellings: dict[str, str] = field(default_factory=dict)
    noise: float = 0


Marginal: TypeAlias = Distribution | Frequencies
