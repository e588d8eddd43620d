"""A column as the search screens it: a few cells, each large enough to show through the noise."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import Binning, Slope
from arguendo_core.model.training import ColumnSummary
from arguendo_learners.sealed.search.private.marginals import (
    CategoryMarginal,
    Marginal,
    NumberMarginal,
)
from arguendo_learners.sealed.shared.features import used_cells

_MOST_BINS = 24
_MOST_CATEGORIES = 60
# A category, or the missing values, get a cell of their own with this part of a bin's rows.
_OWN_CELL = 0.1
# A linear term's limits leave this share of the rows on each side: more, the more noise there is.
_TAILS = (0.01, 0.15)


@dataclass(frozen=True, eq=False)
class SlopeOption:
    """A possible linear term: its feature's mean in each cell, and its variance over the rows."""

    slope: Slope
    means: Floats
    variance: float


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """`shares` are the cells' shares of the rows. The first of `slopes` spans the whole column."""

    binning: Binning
    shares: Floats
    summary: ColumnSummary
    numeric: bool = False
    slopes: list[SlopeOption] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.binning.column

    @cached_property
    def used(self) -> list[int]:
        return used_cells(self.binning)

    @cached_property
    def _edges(self) -> Floats:
        return np.array([-math.inf, *self.binning.thresholds, math.inf])

    def condition(self, passing: Floats) -> Condition:
        """The test that passes the cells marked 1. A number's must be next to each other."""
        missing, known = bool(passing[0]), np.flatnonzero(passing[1:])
        if not self.numeric:
            negated = bool(passing[-1])
            pairs = zip(self.binning.categories, passing[1:], strict=False)
            named = frozenset(name for name, passes in pairs if passes != negated)
            return Values(self.name, named, negated, missing)
        if not len(known):
            return Interval(self.name, math.inf, -math.inf, missing)
        low, high = self._edges[[known[0], known[-1] + 1]].tolist()
        return Interval(self.name, low, high, missing)

    def passing(self, test: Condition) -> Floats:
        """1 for a cell that passes, 0 for one that fails, and ½ for one that the test cuts."""
        if isinstance(test, Values):
            named = [(name in test.values) != test.negated for name in self.binning.categories]
            return np.array([test.missing, *named, test.negated], dtype=np.float64)
        lows, highs = self._edges[:-1], self._edges[1:]
        inside, meets = (
            (lows >= test.low) & (highs <= test.high),
            (highs > test.low) & (lows < test.high),
        )
        return np.array([test.missing, *(inside / 2 + meets / 2)])


def binned(marginal: Marginal, bin_rows: float) -> BinnedColumn | None:
    """None if the counts show too little of the column. A bin should hold about `bin_rows`."""
    if isinstance(marginal, CategoryMarginal):
        return _categories(marginal, bin_rows)
    return _numbers(marginal, bin_rows) if marginal.counts.sum() > 0 else None


def winsorised(marginal: NumberMarginal) -> tuple[float, float]:
    """A mean and a standard deviation that noise in a far cell cannot move much."""
    edges, (first, middle, last) = marginal.plain_edges(), _landmarks(marginal, _tail(marginal))
    values = marginal.middles().clip(edges[first], edges[last])
    mean = float(np.average(values, weights=marginal.counts))
    deviation = math.sqrt(np.average((values - mean) ** 2, weights=marginal.counts))
    # If nearly all rows share a value, the whole histogram, or at last that value, sets the scale.
    occupied = marginal.middles()[marginal.counts > 0]
    least = (edges[last] - edges[first]) / 4 or np.ptp(occupied) / 4 or abs(edges[middle]) or 1
    return mean, max(deviation, float(least) / 2)


def _categories(marginal: CategoryMarginal, bin_rows: float) -> BinnedColumn:
    counts, least = marginal.counts, _OWN_CELL * bin_rows
    order = np.argsort(-counts.round(6), kind="stable")
    common = order[: max(int((counts > least).sum()), 1)][:_MOST_CATEGORIES]
    named = np.arange(len(counts)) if len(common) == len(counts) - 1 else np.sort(common)
    rows = np.array([marginal.missing, *counts[named], np.delete(counts, named).sum()])
    skipped = tuple(cell for cell in (0, len(rows) - 1) if rows[cell] <= least)
    names = np.array(marginal.categories, dtype=object)
    shares = rows / rows.sum()
    return BinnedColumn(
        Binning(marginal.name, categories=tuple(names[named]), skipped=skipped),
        shares,
        ColumnSummary(marginal.name, categories=tuple(names[order]), missing=round(shares[0], 2)),
    )


def _numbers(marginal: NumberMarginal, bin_rows: float) -> BinnedColumn:
    counts, cuts = marginal.counts, _cuts(marginal, bin_rows)
    edges, middles, tail = marginal.plain_edges(), marginal.middles(), _tail(marginal)
    rows = np.array([marginal.missing, *np.add.reduceat(counts, [0, *cuts])])
    first, middle, last = _landmarks(marginal, tail)
    typical = float(edges[middle])

    ends = [(first, last)]
    if len(cuts) > 3:
        ends += [(first, cut) for cut in cuts[1:]] + [(cut, last) for cut in cuts[:-1]]
    slopes = []
    for low, high in dict.fromkeys((float(edges[a]), float(edges[b])) for a, b in ends):
        if not 0 < high - low < math.inf:
            continue
        slope = Slope(marginal.name, low, high, min(max(typical, low), high))
        values = (np.append(middles, slope.reference).clip(low, high) - low) / (high - low)
        means = np.add.reduceat(counts * values[:-1], [0, *cuts]) / rows[1:].clip(1e-9)
        variance = float(np.cov(values, aweights=np.append(counts, marginal.missing), ddof=0))
        # On a column of two values a slope is a step, which reads better as a rule.
        is_step = (np.minimum(means, 1 - means) < 0.03).all()
        if variance > 0.005 and not is_step:
            # Rows that the noise hid may lie at either limit, and a low variance means long steps.
            variance = max(variance, tail / 2 * (1 - rows[0] / rows.sum()))
            slopes.append(SlopeOption(slope, np.array([values[-1], *means]), variance))

    shares = rows / rows.sum()
    skipped = () if marginal.missing > _OWN_CELL * bin_rows else (0,)
    binning = Binning(marginal.name, tuple(marginal.edges[cuts].tolist()), skipped=skipped)
    # The limits cut off too many rows to stand as the range that the model has seen.
    known = typical if math.isfinite(typical) else None
    summary = ColumnSummary(marginal.name, known, missing=round(shares[0], 2))
    return BinnedColumn(binning, shares, summary, True, slopes)


def _cuts(marginal: NumberMarginal, bin_rows: float) -> list[int]:
    """The edges between bins of about equal size. A value that many rows share is one bin."""
    counts = marginal.counts
    capped = np.minimum(counts, max(bin_rows, counts.sum() / _MOST_BINS))
    bins = int(np.clip(round(capped.sum() / bin_rows), 2, _MOST_BINS))
    below = _shares_below(counts if bins == 2 else capped)
    inner = np.where((below > 0) & (below < 1), below, math.inf)
    if not np.isfinite(inner).any():
        return []
    found = (_roundest_near(marginal, inner, n / bins, 0.2 / bins) for n in range(1, bins))
    return sorted({below[edge]: edge for edge in found}.values())


def _tail(marginal: NumberMarginal) -> float:
    return float(np.clip(2 * marginal.noise / marginal.counts.sum(), *_TAILS))


def _landmarks(marginal: NumberMarginal, tail: float) -> tuple[int, int, int]:
    """The edges at a linear term's lower limit, at the median, and at the upper limit."""
    below = _shares_below(marginal.counts)
    # Edges outside the tails, of which those that cut off at least half a tail are as good.
    lower, upper = np.flatnonzero(below <= tail), np.flatnonzero(below >= 1 - tail)
    lower = lower[(below[lower] >= tail / 2) | (lower == lower[-1])]
    upper = upper[(below[upper] <= 1 - tail / 2) | (upper == upper[0])]
    middle = np.flatnonzero(below >= 0.5)[0]
    first = min(lower, key=lambda edge: (marginal.depths[edge], -edge))
    last = min(upper, key=lambda edge: (marginal.depths[edge], edge))
    near = np.flatnonzero((np.abs(below - 0.5) <= tail) | (np.arange(len(below)) == middle))
    typical = min(near, key=lambda edge: (marginal.depths[edge], abs(edge - middle)))
    return int(first), int(typical), int(last)


def _shares_below(counts: Floats) -> Floats:
    return np.asarray((np.cumsum(np.append(0, counts)) / counts.sum()).round(9))


def _roundest_near(marginal: NumberMarginal, below: Floats, share: float, slack: float) -> int:
    distance = np.abs(below - share).round(9)
    near = np.flatnonzero(distance <= distance.min() + slack)
    edges, depths = marginal.edges, marginal.depths
    return int(min(near, key=lambda e: (depths[e], edges[e] != 0, distance[e], abs(edges[e]))))
