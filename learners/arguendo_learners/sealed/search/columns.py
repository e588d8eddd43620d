"""Each predictor as the search sees it: its bins, how its rows fill them, and its own terms."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.schema import Kind
from arguendo_core.messages.queries import Binning, Slope
from arguendo_core.model.training import ColumnSummary
from arguendo_core.statistics.distribution import Distribution, Frequencies, Marginal
from arguendo_learners.sealed.search.constraints import Constraints
from arguendo_learners.sealed.shared.bins import MISSING, Clause, span
from arguendo_learners.sealed.shared.cuts import MAX_CUTS
from arguendo_learners.sealed.shared.slopes import Term, heights, slope_over
from arguendo_learners.sealed.shared.tuning import TUNING

_FEW_VALUES = 6  # a column with fewer is never taken in the logarithm
# A named column is fitted as it stands, so its limits lie this many ranges beyond its values.
_REACH = 30
_BLUR = 0.03  # of a column's range


def binning_of(name: str, marginal: Marginal, least: float) -> Binning:
    """A column's bins. A category, the others, or the missing values need `least` rows for one."""
    if isinstance(marginal, Distribution):
        binning = Binning(name, marginal.thresholds, coarse=marginal.thresholds)
        known, rare = float(marginal.counts.sum()), []
    else:
        counts = marginal.counts
        order = sorted(counts, key=lambda key: -round(counts[key], 6))
        common = order[: max(sum(count >= least for count in counts.values()), 1)][:MAX_CUTS]
        # If just one is left over, "all the others" would be a roundabout name for it.
        names = order if len(common) == len(order) - 1 and not marginal.other else common
        binning = Binning(name, categories=tuple(sorted(names)))
        known = marginal.other + sum(counts.values())
        rare = [len(names) + 1] if known - sum(counts[key] for key in names) < least else []
    gaps = [0] if min(marginal.missing, known) < least else []
    return replace(binning, skipped=(*gaps, *rare))


@dataclass(frozen=True, eq=False)
class Column:
    """One predictor. `missing` is a share of all the rows, and is 0 if too few are to have a bin.

    `shares` are of the rows with a value, for each cell after the missing one.
    """

    place: int
    binning: Binning
    missing: float
    shares: Floats
    summary: ColumnSummary

    @property
    def typical_cell(self) -> int:
        return int(self.shares.round(9).argmax()) + 1

    def passing(self, mask: int) -> float:
        """The share of the rows with a value that lie in a mask's cells."""
        return float(sum(share for cell, share in enumerate(self.shares, 1) if mask >> cell & 1))

    def share(self, mask: int) -> float:
        """The share of all the rows that lie in a mask's cells."""
        return self.passing(mask) * (1 - self.missing) + self.missing * (mask & MISSING)

    def main_effects(self) -> Iterator[tuple[Term, float]]:
        """The terms in which the column acts alone, each with its variance."""
        if self.missing:
            yield self._rule(MISSING)

    def regressors(self) -> list[Term]:
        """The terms of a plain regression, but for the missing values'. None if nothing varies."""
        return []

    def _rule(self, mask: int) -> tuple[Clause, float]:
        return ((self.place, mask),), self.share(mask) * (1 - self.share(mask))


@dataclass(frozen=True, eq=False)
class CategoryColumn(Column):
    def levels(self) -> list[int]:
        """The cells that hold rows."""
        return [int(cell) + 1 for cell in np.flatnonzero(self.shares)]

    def main_effects(self) -> Iterator[tuple[Term, float]]:
        yield from super().main_effects()
        levels = self.levels()
        for cell in levels:
            # Of three or more, even the commonest may be the one that stands out.
            if cell < len(self.shares) and (len(levels) > 2 or cell != self.typical_cell):
                yield self._rule(1 << cell)

    def regressors(self) -> list[Term]:
        """Each level, against the commonest."""
        return [((self.place, 1 << cell),) for cell in self.levels() if cell != self.typical_cell]


@dataclass(frozen=True, eq=False)
class NumberColumn(Column):
    """A column of numbers or dates. Nearly all its rows lie between `low` and `high`."""

    distribution: Distribution
    low: float
    high: float
    typical: float
    is_date: bool

    @property
    def typical_cell(self) -> int:
        return int(np.searchsorted(self.binning.thresholds, self.typical)) + 1

    def _shifts(self) -> list[float | None]:
        """The scales that suit the column, the likelier first. None is the plain one."""
        above = [cut for cut in self.distribution.thresholds if cut > self.low]
        if self.is_date or self.low < 0 or len(above) + 2 < _FEW_VALUES:
            return [None]
        shift = 0.0 if self.low else above[0]
        if self.typical - self.low < TUNING.skewed * (self.high - self.low):
            return [shift, None]
        return [None, shift] if self.high > 3 * self.low else [None]

    def _slope(self, low: float, high: float, shift: float | None) -> Slope:
        return slope_over(self.place, low, high, self.typical, shift)

    def _between(self, low: float, high: float) -> float:
        """The share of the rows that lie strictly between two numbers."""
        values, counts = self.distribution.values, self.distribution.counts
        return float(counts[(low < values) & (values < high)].sum() / counts.sum())

    @cached_property
    def slopes(self) -> list[Slope]:
        """The candidates: the whole range on each scale that suits it, then each side of a bend.

        On a column of two values a slope is a step, which reads better as a rule.
        """
        if self.low >= self.high or self._is_step:
            return []
        low, high, shifts = self.low, self.high, self._shifts()
        bends = (side for cut in self.binning.coarse for side in ((low, cut), (cut, high)))
        sides = (side for side in bends if low < side[0] < high or low < side[1] < high)
        return [
            *(self._slope(low, high, shift) for shift in shifts),
            *(self._slope(*s, shifts[0]) for s in sides if self._between(*s) >= TUNING.least_slope),
        ]

    @property
    def _is_step(self) -> bool:
        if not self.distribution.noise:
            return len(self.distribution.thresholds) <= 1
        # Noise leaves a few rows, and so thresholds, between two values, and blurs each a little.
        blur = _BLUR * (self.high - self.low)
        two_values = self._between(self.low + blur, self.high - blur) < TUNING.least_slope
        return two_values and self._shifts()[0] is None

    def bin_means(self, slope: Slope) -> Floats:
        """A slope's mean height in each coarse bin, the missing one included."""
        values, counts = self.distribution.values, self.distribution.counts
        bins, size = np.searchsorted(self.binning.coarse, values) + 1, len(self.binning.coarse) + 2
        sums = np.bincount(bins, counts * heights(slope, values), size)
        return np.asarray(sums / np.bincount(bins, counts, size).clip(1e-9))

    def moments(self, slope: Slope) -> tuple[float, float]:
        """The mean and the variance of a slope's height, as if every row lay within the limits."""
        values, counts = self.distribution.values, self.distribution.counts
        height = heights(slope, values.clip(self.low, self.high))
        shares = counts / counts.sum() * (1 - self.missing)
        mean = float(shares @ height)
        return mean, float(shares @ height**2) - mean**2

    def _step(self) -> tuple[Clause, float]:
        """The rule for the rarer side of the middle threshold."""
        cuts = self.distribution.thresholds
        cut = self.binning.thresholds.index(cuts[len(cuts) // 2]) + 2
        below, above = span(1, cut), span(cut, self.binning.size)
        return self._rule(above if self.passing(above) <= self.passing(below) else below)

    def main_effects(self) -> Iterator[tuple[Term, float]]:
        yield from super().main_effects()
        yield (self.slopes[0], self.moments(self.slopes[0])[1]) if self.slopes else self._step()

    def regressors(self) -> list[Term]:
        """One slope."""
        if self.low >= self.high:  # noise hid one of the limits
            return [self._step()[0]]
        power = math.ceil(math.log10(_REACH * (self.high - self.low)))
        middle = round(self.typical / 10.0**power)
        low, high = (float(f"{middle + side}e{power}") for side in (-2, 2))
        return [replace(self._slope(self.low, self.high, None), low=low, high=high)]


def binned(
    constraints: Constraints, marginals: Mapping[str, Marginal], binnings: Mapping[str, Binning]
) -> list[Column]:
    """Every predictor, in the order of their names. One with no binning has no bins of its own."""
    columns = []
    for place, (name, column) in enumerate(sorted(constraints.schema.by_name.items())):
        binning = constraints.amended(binnings.get(name, Binning(name, skipped=(0,))))
        columns.append(_column(place, binning, marginals.get(name), column.kind))
    return columns


def _is_whole(marginal: Distribution) -> bool:
    """Whether exact counts show only whole numbers, up to the last threshold.

    The middle of a wide cell is whole too, so the cells must somewhere be fine enough to tell.
    """
    values, cuts = marginal.values, marginal.thresholds
    if len(cuts) == 1:
        return len(values) == 2 and bool(np.ptp(values) == 1) and not values[0] % 1
    return 1 in np.diff(values) and not (values[values <= cuts[-1]] % 1).any()


def _is_yes_or_no(marginal: Distribution) -> bool:
    """Whether noisy counts show rows at 0 and at 1, and next to none elsewhere."""
    shares = marginal.counts / marginal.counts.sum()
    noes, yeses = (shares[abs(marginal.values - end) <= 2 * _BLUR].sum() for end in (0, 1))
    return bool(noes and yeses and 1 - noes - yeses < _BLUR and 0 in marginal.thresholds)


def _column(place: int, binning: Binning, marginal: Marginal | None, kind: Kind) -> Column:
    """The predictor at a place in the binnings. Of one with no `marginal`, nothing is known."""
    name, shares = binning.column, np.zeros(binning.size - 1)
    if marginal is None:
        return Column(place, binning, 0, shares, ColumnSummary(name))
    if isinstance(marginal, Frequencies):
        rows = marginal.other + sum(marginal.counts.values())
        shares[:-1] = [marginal.counts.get(key, 0) for key in binning.categories]
        shares[-1] = 0 if len(shares) in binning.skipped else rows - shares.sum()
    else:
        cells = np.searchsorted(binning.thresholds, marginal.values)
        rows, shares[:] = marginal.counts.sum(), np.bincount(cells, marginal.counts, len(shares))
    gaps = float(marginal.missing / max(rows + marginal.missing, 1e-9))
    missing, shares = 0 if 0 in binning.skipped else gaps, shares / max(shares.sum(), 1e-9)
    # An exact share of a few rows is not published. Under noise it tells of none.
    summary = ColumnSummary(name, missing=round(gaps, 2) if marginal.noise else round(missing, 4))
    if isinstance(marginal, Frequencies):
        order = sorted(marginal.counts, key=lambda key: -round(marginal.counts[key], 6))
        closed = not (marginal.other or marginal.noise)
        summary = replace(summary, categories=(*order,), closed=closed)
        return CategoryColumn(place, binning, missing, shares, summary)
    if not (marginal.thresholds and marginal.limits) or marginal.typical is None:
        return Column(place, binning, missing, shares, summary)
    (low, high), summary = marginal.limits, replace(summary, typical=marginal.typical)
    if not marginal.noise:  # noisy limits cut off too many rows to stand as the range
        from_low = bool(marginal.values[0] == low)
        summary = replace(summary, low=low, high=high, whole=_is_whole(marginal), from_low=from_low)
    elif _is_yes_or_no(marginal):
        summary = replace(summary, low=0.0, high=1.0, whole=True)
    limits = low, high, marginal.typical
    return NumberColumn(
        place, binning, missing, shares, summary, marginal, *limits, kind is Kind.DATE
    )
