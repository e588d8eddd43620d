"""How each column is spread over the study's rows, from noisy counts alone."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.statistics.distribution import Distribution, Frequencies
from arguendo_learners.sealed.search.noisy.round_numbers import cuts_between, first_cuts
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.tuning import TUNING

# The search gains less from knowing a category's share than from knowing where the numbers lie.
_CATEGORY_WEIGHT = 0.5
_FINEST = 1 / 256  # a cell with less of the rows is not split
_MOST_BINS = 24
_CROWDED = 8  # a cell with so many times the noise in rows is worth another pass
# A slope's limits leave this share of the rows on each side: more, the more noise there is.
_TAILS = (0.01, 0.2)


def tail_of(rows: float, noise: float) -> float:
    """The share of a column's rows that noise may hide at each end."""
    return float(np.clip(2 * noise / rows, *_TAILS))


def apportioned(noisy: Floats, total: float) -> Floats:
    """The nearest counts that are not negative and add up to `total`."""
    total = max(total, 0)
    if len(noisy) == 1:
        return np.array([total])
    level = ((np.cumsum(np.sort(noisy)[::-1]) - total) / np.arange(1, len(noisy) + 1)).max()
    return np.asarray(np.maximum(noisy - level, 0))


class NumberMarginal:
    """A histogram that zooms in: each pass cuts the cells that hold many rows at round numbers.

    The first pass covers the declared range or, without one, every power of ten. Cell i runs from
    `edges[i]` to `edges[i + 1]`, and `depths` give the pass that made each edge.
    """

    def __init__(self, name: str, dates: bool, ends: tuple[float, float] | None, rows: int) -> None:
        self.name, self.declared, self.rows, self._dates = name, ends is not None, rows, dates
        low, high = ends or (-math.inf, math.inf)
        cuts = [low, *cuts_between(low, high, dates)] if ends else first_cuts(dates)
        # A range from one whole number to the next is most often that of a yes or no.
        self._two_ends = high - low == 1 and not low % 1
        if self._two_ends:
            cuts = [low, cuts[-1]]
        self.edges, self.depths = np.array([low, *cuts, high]), np.zeros(len(cuts) + 2, np.int64)
        self.counts: Floats = np.zeros(len(cuts) + 1)
        self.missing = self.noise = 0.0
        self._variances: Floats = np.zeros(len(cuts) + 1)
        self._missing: list[float] = []
        self._pieces: list[int] = []
        self.complete = False  # whether it is known that no value is missing

    def plain_edges(self) -> Floats:
        """The edges, but the cell for 0 itself starts at 0, and the endless ones are 1 wide."""
        if self.declared:
            return self.edges
        edges = self.edges.clip(self.edges[1] - 1, self.edges[-2] + 1)
        return np.where(np.roll(edges, -1) == 0, 0.0, edges)

    def middles(self) -> Floats:
        edges = self.plain_edges()
        return edges[:-1] / 2 + edges[1:] / 2

    def is_placed(self) -> bool:
        """Whether the rows were found, and no part of them beyond all that is looked for."""
        beyond = 0 if self.declared else self.counts[[0, -1]].max()
        return bool(self.counts.sum() > 0 and beyond < 4 * self.noise + self.rows / 100)

    def other_values(self) -> float:
        """The share of the rows outside the fullest cell, or 1 if noise could not explain them."""
        rest = float(self.counts.sum() - self.counts.max())
        return rest / self.counts.sum() if 0 <= rest < 6 * self.noise and self.counts.any() else 1

    def is_coarse(self) -> bool:
        """Whether some cell holds so many rows that another pass would show how they lie in it."""
        wide = np.diff(self.plain_edges()) > 0
        most = max(_CROWDED * self.noise, self.rows / _MOST_BINS)
        if self._two_ends and len(self.counts) == 3:
            return bool(self.counts[1])
        return not self.declared or bool((self.counts[wide] > most).any())

    def binning(self, noise: float) -> Binning:
        """The cells for the next pass."""
        edges, depths, self._pieces = [self.edges[0]], [0], []
        heavy = self.counts > max(2 * noise, _FINEST * self.rows)
        for cell, (low, high) in enumerate(pairwise(self.edges.tolist())):
            at_zero = high == 0 and not self.declared
            cuts = cuts_between(low, high, self._dates) if heavy[cell] and not at_zero else []
            edges += [*cuts, high]
            depths += [*[len(self._missing)] * len(cuts), self.depths[cell + 1]]
            self._pieces.append(len(cuts) + 1)
        self.edges, self.depths = np.array(edges), np.array(depths)
        return Binning(self.name, tuple(self.edges[1:-1].tolist()))

    def update(self, noisy: Floats, noise: float) -> None:
        self._missing.append(0 if self.complete else noisy[0])
        passes, mean = len(self._missing), float(np.mean(self._missing))
        self.missing, self.noise = (mean if mean > 3 * noise / math.sqrt(passes) else 0), noise
        if passes > 1:
            self._refine(noisy[1:], noise)
            if self.declared and not self.counts.any():
                self.counts = apportioned(self.counts, self.rows - self.missing)
            return
        self._variances += noise**2
        if self.declared:
            # A predictor's thin tail may hold its signal, but a target's would only set its scale.
            empty = _doubtful(noisy[1:], noise) & self.complete
            empty[1] |= self._two_ends and noisy[2] < 2.5 * noise
            shown = np.flatnonzero(~empty)
            self.counts[shown] = _evened(noisy[1:][shown], noise, self.rows - self.missing)
        else:
            self.counts = np.where(self._occupied(noisy[1:] / noise), noisy[1:], 0)

    def _occupied(self, scores: Floats) -> Mask:
        """The first pass's cells that stand well above the noise, as nearly all are empty.

        Less is asked of the likely ones: 0, everyday sizes, and those beside one. Being the
        fullest is not enough, as noise alone would then place one column in fifteen.
        """
        tops = self.edges[1:]
        needed = np.where((tops >= 1) & (tops <= 1e5), 3.0, 4.0)
        occupied = (scores > needed) & (tops != 0)
        occupied[[0, -1]] = False
        for _ in range(4):
            occupied |= (scores > 1.5) & (np.roll(occupied, 1) | np.roll(occupied, -1))
        occupied |= (scores > 2.5) & (tops == 0)
        occupied[[0, -1]] = False
        return np.asarray(occupied)

    def _refine(self, noisy: Floats, noise: float) -> None:
        """Each old cell's count is averaged with the sum of its pieces, and shared among them."""
        pieces = np.array(self._pieces)
        starts = np.cumsum(pieces) - pieces
        gain = self._variances / (self._variances + pieces * noise**2)
        totals = self.counts + gain * (np.add.reduceat(noisy, starts) - self.counts)
        totals[(totals < 0) | (self.counts == 0) & (totals < 2 * noise)] = 0
        self.counts = np.repeat(totals, pieces)
        for start, size in zip(starts[pieces > 1], pieces[pieces > 1], strict=True):
            part = slice(start, start + size)
            shown = np.where(_doubtful(noisy[part], noise), -math.inf, noisy[part])
            self.counts[part] = apportioned(shown, self.counts[start])
        variances = np.where(pieces == 1, self._variances * (1 - gain), noise**2)
        self._variances = np.repeat(variances, pieces)

    def estimate(self, bin_rows: float) -> Distribution:
        """The distribution, with about `bin_rows` between any two thresholds."""
        edges, below = self.plain_edges(), _shares_below(self.counts)
        tail = tail_of(self.counts.sum(), self.noise)
        # Edges outside the tails, of which those that cut off at least half a tail are as good.
        lower, upper = np.flatnonzero(below <= tail), np.flatnonzero(below >= 1 - tail)
        lower = lower[(below[lower] >= tail / 2) | (lower == lower[-1])]
        upper = upper[(below[upper] <= 1 - tail / 2) | (upper == upper[0])]
        middle = np.flatnonzero(below >= 0.5)[0]
        near = np.flatnonzero((np.abs(below - 0.5) <= tail) | (np.arange(len(below)) == middle))
        low = float(edges[min(lower, key=lambda edge: (self.depths[edge], -edge))])
        high = float(edges[min(upper, key=lambda edge: (self.depths[edge], edge))])
        typical = float(edges[min(near, key=lambda edge: (self.depths[edge], abs(edge - middle)))])
        thresholds = tuple(self.edges[self._cuts(bin_rows)].tolist())
        return Distribution(
            self.middles(), self.counts, self.missing, thresholds, (low, high), typical, self.noise
        )

    def _cuts(self, bin_rows: float) -> list[int]:
        """The edges between bins of about equal size. A value that many rows share is one bin."""
        capped = np.minimum(self.counts, max(bin_rows, self.counts.sum() / _MOST_BINS))
        bins = int(np.clip(round(capped.sum() / bin_rows), 2, _MOST_BINS))
        below = _shares_below(self.counts if bins == 2 else capped)
        inner = np.where((below > 0) & (below < 1), below, math.inf)
        if not np.isfinite(inner).any():
            return []
        found = (self._roundest_near(inner, n / bins, 0.2 / bins) for n in range(1, bins))
        if self.complete:  # an interval of time ends just after the rows that are tied in it
            shares, slack = _shares_below(self.counts), min(2 * self.noise / self.rows, 0.2 / bins)
            lowest = (np.searchsorted(shares, max(shares[edge] - slack, 1e-9)) for edge in found)
            found = (int(edge) for edge in lowest)
        return sorted({below[edge]: edge for edge in found}.values())

    def _roundest_near(self, below: Floats, share: float, slack: float) -> int:
        distance, edges = np.abs(below - share).round(9), self.edges
        near = np.flatnonzero(distance <= distance.min() + slack)
        return int(
            min(near, key=lambda e: (self.depths[e], edges[e] != 0, distance[e], abs(edges[e])))
        )


def _doubtful(noisy: Floats, noise: float) -> Mask:
    """Beside a cell that is plainly full, one that noise would explain is taken as empty."""
    return np.asarray((noisy < 1.5 * noise) & (noisy.max() > 6 * noise))


def _evened(noisy: Floats, noise: float, total: float) -> Floats:
    """Counts that add up to a total, drawn towards an even split as far as noise calls for."""
    even = total / len(noisy)
    spread = max(0.6 * even**2, noisy.var() - noise**2, 1e-9)
    return apportioned(even + (noisy - noisy.mean()) * spread / (spread + noise**2), total)


def _shares_below(counts: Floats) -> Floats:
    return np.asarray((np.cumsum(np.append(0, counts)) / counts.sum()).round(9))


class CategoryMarginal:
    """`counts` are those of the public `categories`, drawn towards an even split by their noise."""

    def __init__(self, name: str, categories: Sequence[str], rows: int) -> None:
        self.name, self.categories, self.rows = name, tuple(categories), rows
        self.counts: Floats = np.zeros(len(categories))
        self.missing = self.noise = 0.0

    def binning(self, noise: float) -> Binning:
        return Binning(self.name, categories=self.categories)

    def update(self, noisy: Floats, noise: float) -> None:
        listed, self.noise = noisy[1:-1], noise
        missing = noisy[0] + (self.rows - noisy[:-1].sum()) / (len(listed) + 1)
        self.missing = min(missing, self.rows) if missing > 3 * noise else 0
        known = self.rows - self.missing
        self.counts = np.maximum(_evened(listed, noise, known), min(noise, known / len(listed)) / 3)

    def estimate(self, bin_rows: float) -> Frequencies:
        counts = dict(zip(self.categories, self.counts.tolist(), strict=True))
        return Frequencies(counts, 0, self.missing, noise=self.noise)


NoisyMarginal: TypeAlias = NumberMarginal | CategoryMarginal


def count_columns(
    sites: Sites,
    names: Collection[str],
    categories: Mapping[str, Sequence[str]],
    known: dict[str, object],
) -> list[NoisyMarginal]:
    """One pass over the category columns, and up to four over the numeric ones, unless `known`."""
    schema, rows, budget = sites.schema, sites.rows, sites.mechanism
    columns = [c for c in schema.columns if c.name in names and c.name not in known]
    listed = [
        CategoryMarginal(column.name, categories[column.name], rows)
        for column in columns
        if column.kind is Kind.CATEGORY and categories.get(column.name)
    ]
    numeric = [
        NumberMarginal(column.name, column.kind is Kind.DATE, _range(schema, column.name), rows)
        for column in columns
        if column.kind is not Kind.CATEGORY
    ]
    passes = 3 + (rows > 2000 * budget.noise(1)) - all(marginal.declared for marginal in numeric)
    load = passes * len(numeric) + _CATEGORY_WEIGHT * len(listed)
    share = budget.share_for(TUNING.histogram_precision * rows, load)
    share = min(max(share, TUNING.least_histogram_share), TUNING.most_histogram_share)
    if listed:
        _count(sites, listed, share * _CATEGORY_WEIGHT * len(listed) / load)
    _zoom(sites, numeric, passes, share / load if load else 0)
    found: list[NoisyMarginal] = [*listed, *numeric]
    known |= {marginal.name: marginal for marginal in found}
    return [own for name in sorted(names) if isinstance(own := known.get(name), NoisyMarginal)]


def count_outcome(sites: Sites, schema: Schema, name: str) -> NumberMarginal:
    """A few passes over the target or the exposure alone, as all else rests on them."""
    rows, budget = sites.rows, sites.mechanism
    marginal = NumberMarginal(name, False, _range(schema, name), rows)
    share = float(np.clip(budget.share_for(TUNING.histogram_precision * rows, 3), 0.01, 0.1))
    marginal.complete = name == schema.target
    _zoom(sites, [marginal], 3, share / 3)
    for _ in range(3):  # values may differ only in their later digits
        if marginal.other_values() < 0.1 and marginal.middles()[marginal.counts.argmax()]:
            _zoom(sites, [marginal], 1, share / 3)
    return marginal


def _zoom(sites: Sites, marginals: Sequence[NumberMarginal], passes: int, share: float) -> None:
    """Spend a `share` on each column in each pass, for as long as the column gains by it."""
    for _ in range(passes):
        if marginals:
            _count(sites, marginals, share * len(marginals))
        marginals = [marginal for marginal in marginals if marginal.is_coarse()]


def _range(schema: Schema, name: str) -> tuple[float, float] | None:
    settings = schema.study.column(name)[1]
    return (1, len(settings.categories)) if settings.ordered else settings.range


def _count(sites: Sites, marginals: Sequence[NoisyMarginal], share: float) -> None:
    expected = sites.mechanism.noise(share, len(marginals))
    binnings = tuple(marginal.binning(expected) for marginal in marginals)
    totals = sites.ask(Histogram(binnings, rho=sites.mechanism.spend(share)))
    ends = np.cumsum([binning.size for binning in binnings])
    counts = np.split(totals.real("counts", int(ends[-1])), ends[:-1])
    for marginal, noisy in zip(marginals, counts, strict=True):
        marginal.update(noisy, totals.noise("counts"))
