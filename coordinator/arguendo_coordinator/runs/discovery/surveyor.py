"""What the searches for kinds and names share: the sites, the budget and the thresholds."""

import math
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.totals import Total

# Standard deviations of the noise. Under the first a count is taken for 0. Chance passes the second
# in one of a thousand columns, each with some hundreds of names to try.
FAINT, CLEAR = 2.5, 4.6
# A share of the budget that no model would miss: it adds a four-hundredth to the noise.
TRIFLE = 0.005


@dataclass(frozen=True)
class Surveyor:
    """`rows` is the noisy count of all the study's rows, with a deviation of `rows_noise`."""

    total: Total
    mechanism: Mechanism
    rows: float
    rows_noise: float
    min_group: int
    left: float = 1  # of the budget, when it began

    @property
    def spent(self) -> float:
        return self.left - self.mechanism.left

    def share_for(self, noise: float, columns: int, most: float) -> float:
        """The share that buys so little noise, if that is between a trifle and the `most`."""
        return min(max(self.mechanism.share_for(noise, columns), TRIFLE), most)


@dataclass
class Estimate:
    """The mean of several noisy answers to one question, each weighted by its precision."""

    _sum: Floats | float = 0
    _precision: float = 1e-30  # of knowing nothing

    def add(self, answer: Floats | float, noise: float) -> None:
        self._sum = self._sum + answer / noise**2
        self._precision += noise**-2

    @property
    def value(self) -> Floats:
        return np.asarray(self._sum / self._precision)

    @property
    def noise(self) -> float:
        return 1 / math.sqrt(self._precision)

    def above(self, deviations: float) -> Floats:
        """With 0 for whatever is not so many standard deviations over it."""
        return np.where(self.value > deviations * self.noise, self.value, 0)
