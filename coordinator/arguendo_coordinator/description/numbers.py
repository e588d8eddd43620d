"""A number's mean, deviation and quartiles, from exact sums."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.messages.description import QUARTILES, Moments
from arguendo_core.messages.queries import Binning
from arguendo_core.statistics.distribution import Distribution
from arguendo_learners.sealed.shared.cuts import MAX_CUTS

# The share of a column's spread by which rounding may move a deviation. A mean gets its square.
_TOLERANCE = 0.01


def tidy(value: float, spread: float) -> float:
    """The value to six digits of the spread, without those that come of summing in steps."""
    return round(float(value), 5 - math.floor(math.log10(spread))) + 0.0


@dataclass(frozen=True)
class Number:
    """How one column is summed and read. `rounding` bounds the error of a sum, in its scale."""

    asked: Moments
    spread: float
    rounding: float

    @classmethod
    def of(cls, column: str, histogram: Distribution, min_group: int, rounding: float) -> Self:
        """A scale that holds every value, and bins in which each common value stands alone."""
        values, counts = histogram.values, histogram.counts
        if not len(values):
            return cls(Moments(Binning(column), 0, 1), 1, rounding)
        common = values[counts >= max(min_group, counts.sum() / MAX_CUTS)]
        cuts = np.unique([*histogram.thresholds, *common, *np.nextafter(common, -np.inf)])
        centre = histogram.typical or 0.0
        # A row is less than twice as large as the middle of its bin. The sites see the scale, so
        # it tells no more of the largest row than its power of ten.
        scale = 10.0 ** math.ceil(math.log10(2 * np.abs(values).max() + abs(centre) or 1))
        asked = Moments(Binning(column, tuple(cuts.tolist())), centre, scale)
        return cls(asked, histogram.winsorised()[1], rounding)

    @property
    def ties(self) -> Integers:
        """The bins that can hold one value only."""
        cuts = np.array(self.asked.binning.thresholds)
        return np.flatnonzero(np.nextafter(cuts[:-1], np.inf) == cuts[1:]) + 1

    def value(self, scaled: float) -> float:
        return tidy(self.asked.centre + self.asked.scale * scaled, self.spread)

    def mean_and_deviation(self, moments: Floats) -> tuple[float | None, float | None]:
        """Either is None if a stray value, here or elsewhere, has made the scale too coarse."""
        rows, total, squares, beyond = moments.tolist()
        scale = self.asked.scale
        deviation = scale * math.sqrt(self._scatter(rows, total, squares) / max(rows - 1, 1))
        widest, finest = max(deviation, self.spread), min(deviation or self.spread, self.spread)
        if beyond or scale * self.rounding > _TOLERANCE**2 * widest:
            return None, None
        mean = tidy(self.asked.centre + scale * total / rows, finest)
        if scale * math.sqrt(self.rounding / rows) > _TOLERANCE * widest:
            return mean, None
        return mean, tidy(deviation, deviation or finest)

    def quartiles(
        self, own: Integers, pooled: Integers, moments: Floats, min_group: int
    ) -> tuple[float, float, float] | None:
        """NumPy's quartiles of the rows that `own` counts by bin, as nearly as the bins allow.

        A bin's rows are taken to lie evenly, with the mean and the deviation that it has in the
        study. There are none if one would be among the study's few least or greatest values.
        """
        edges = np.array([-np.inf, *self.asked.binning.thresholds, np.inf])
        upto = own.cumsum()
        places = np.multiply(QUARTILES, upto[-1] - 1)
        ranks = np.array([np.floor(places), np.ceil(places)])
        bins = np.searchsorted(upto, ranks, side="right")
        beyond = np.minimum(pooled.cumsum(), pooled[::-1].cumsum()[::-1])
        if beyond[bins].min() < min_group:
            return None
        rows, (total, squares) = pooled[bins], moments[:, bins]
        width = np.sqrt(12 * np.vectorize(self._scatter)(rows, total, squares) / rows)
        within = (ranks - upto[bins] + own[bins] + 0.5) / own[bins] - 0.5
        values = self.asked.centre + self.asked.scale * (total / rows + width * within)
        below, above = values.clip(edges[bins], edges[bins + 1])
        low, middle, high = (tidy(q, self.spread) for q in below + (above - below) * (places % 1))
        return low, middle, high

    def codes(self, pooled: Integers, moments: Floats, min_group: int) -> list[float]:
        """The column's values, such as 0 and 1, if every bin that has rows has a group of one."""
        bins = list(zip(pooled[pooled > 0], *moments[:, pooled > 0], strict=True))
        coarse = self.asked.scale * math.sqrt(self.rounding) > _TOLERANCE * self.spread
        if coarse or any(sums[0] < min_group or self._scatter(*sums) for sums in bins):
            return []
        return [self.value(total / rows) for rows, total, _ in bins]

    def _scatter(self, rows: float, total: float, squares: float) -> float:
        """The sum of squares about the mean, which is 0 if rounding could account for it."""
        scatter = squares - total**2 / rows
        return scatter if scatter > 3 * self.rounding + 1e-11 * squares else 0.0
