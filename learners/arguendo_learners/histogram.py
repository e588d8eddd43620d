"""Class counts for every value of every column at once: what `id3` and `cn2` search in."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.bits import Indices, Mask
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.data.table import Examples, Numbers
from arguendo_learners.thresholds import between

Floats: TypeAlias = NDArray[np.float64]


def summable(weights: Floats) -> Floats:
    """Weights rounded up, by at most 2**-36 of their total, so that sums of them are exact."""
    grain = math.ldexp(1, max(math.frexp(weights.sum())[1] - 37, -1000))
    return np.ceil(weights / grain) * grain


def weights_of(examples: Examples) -> Floats | None:
    """None if the rows count alike, as they do when every weight is zero."""
    weights = examples.weights
    return summable(weights) if weights is not None and weights.any() else None


class Binned:
    """Examples with each cell replaced by the number of its bin.

    A column's bins are consecutive: one for each value in order, then one for a missing value.
    """

    def __init__(self, examples: Examples) -> None:
        self.classes = examples.labels.names
        self.labels = examples.labels.codes.astype(np.intp)
        self.weights = weights_of(examples)
        self.names = list(examples.table.columns)
        self._numbers: dict[int, Floats] = {}
        self._categories: dict[int, tuple[str, ...]] = {}
        codes = np.empty((len(self.names), examples.size), dtype=np.intp)
        widths = np.empty(len(self.names), dtype=np.intp)
        for column, cells in enumerate(examples.table.columns.values()):
            if isinstance(cells, Numbers):
                # NaN sorts last, which is where the missing bin is.
                levels, codes[column] = np.unique(cells.values, return_inverse=True)
                self._numbers[column] = levels = levels[~np.isnan(levels)]
                widths[column] = len(levels) + 1
            else:
                codes[column] = cells.codes
                self._categories[column] = cells.names
                widths[column] = len(cells.names) + 1
        self._first = widths.cumsum() - widths
        self.cells = np.ascontiguousarray(codes.T + self._first + (codes.T < 0) * widths)
        self.column = np.repeat(np.arange(len(widths)), widths)
        self.missing = np.zeros(len(self.column), dtype=np.bool_)
        self.missing[self._first + widths - 1] = True
        self.numeric = np.array([c in self._numbers for c in range(len(widths))], dtype=np.bool_)
        self.has_numbers = bool(self._numbers)

    def number(self, column: int, bin_: int) -> float:
        return float(self._numbers[column][bin_ - self._first[column]])

    def one_of(self, column: int, bins: Iterable[int]) -> Values:
        """The test that passes just these bins of a categorical column."""
        names, first = self._categories[column], int(self._first[column])
        codes = {bin_ - first for bin_ in bins}
        values = frozenset(names[code] for code in codes if code < len(names))
        return Values(self.names[column], values, missing=len(names) in codes)

    def tally(self, rows: Indices) -> Floats:
        """The weight of each class among some rows."""
        weights = None if self.weights is None else self.weights[rows]
        return np.bincount(self.labels[rows], weights, len(self.classes)).astype(np.float64)

    def majority(self, rows: Indices) -> str:
        tally = self.tally(rows)
        return self.classes[(tally if tally.any() else np.bincount(self.labels[rows])).argmax()]


@dataclass(frozen=True)
class Cuts:
    """Ways to cut numeric columns in two, by the rows on the low side.

    That side holds a column's slots up to `last`, and its missing slot if `missing_low`.
    """

    last: Indices
    missing_low: Mask
    counts: Floats
    sizes: Indices


class Histogram:
    """Some rows, counted in the bins that they occupy. Those bins, in order, are the *slots*.

    `counts` is class × slot, by weight; `sizes` are plain numbers of rows. Absent classes and empty
    bins are left out, so whatever is computed from this depends on no other row, to the last bit.
    """

    def __init__(self, binned: Binned, rows: Indices) -> None:
        self.binned, self.size = binned, len(rows)
        cells = binned.cells.take(rows, axis=0)
        if len(binned.column) < 16 * cells.size + 2048:
            sizes = np.bincount(cells.ravel())
            self.bins = sizes.nonzero()[0]
            self.sizes = sizes[self.bins]
            sizes[self.bins] = np.arange(len(self.bins))
            self.slots = sizes[cells]
        else:  # few rows among many bins: sorting them is cheaper than visiting every bin
            self.bins, self.sizes = np.unique(cells, return_counts=True)
            self.slots = self.bins.searchsorted(cells)
        self.column = binned.column[self.bins]
        self.numeric = binned.numeric[self.column]

        labels = binned.labels[rows]
        present = np.bincount(labels).nonzero()[0]
        keys = self.slots + (present.searchsorted(labels) * len(self.bins))[:, None]
        weights = None if binned.weights is None else binned.weights[rows].repeat(cells.shape[1])
        counts = np.bincount(keys.ravel(), weights, len(present) * len(self.bins))
        self.counts: Floats = counts.astype(np.float64).reshape(len(present), -1)

    @cached_property
    def starts(self) -> Indices:
        """Each column's first slot, and then the number of slots."""
        return self.column.searchsorted(np.arange(len(self.binned.names) + 1))

    @cached_property
    def total(self) -> Floats:
        """The weight of each class, as one column of counts."""
        return np.asarray(self.counts[:, : self.starts[1]].sum(axis=1, keepdims=True))

    def missing_size(self, column: int) -> int:
        slot = self.starts[column + 1] - 1
        return int(self.sizes[slot]) if self.binned.missing[self.bins[slot]] else 0

    def cuts(self) -> Cuts:
        # Every column holds every row once, so a running sum restarts by dropping whole totals.
        sizes = self.sizes.cumsum() - self.size * self.column
        last = (self.numeric & (sizes < self.size)).nonzero()[0]
        counts = self.counts.cumsum(axis=1)[:, last] - self.total * self.column[last]
        sizes = sizes[last]
        final = self.starts[self.column[last] + 1] - 1
        # Where there are missing values, each cut between two numbers is also tried with them low.
        again = (self.binned.missing[self.bins[final]] & (last + 1 < final)).nonzero()[0]
        missing_low = np.arange(len(last) + len(again)) >= len(last)
        if len(again):
            counts = np.hstack([counts, counts[:, again] + self.counts[:, final[again]]])
            sizes = np.concatenate([sizes, sizes[again] + self.sizes[final[again]]])
            last = np.concatenate([last, last[again]])
        return Cuts(last, missing_low, counts, sizes)

    def sides(self, last: int, missing_low: bool) -> tuple[Interval, Interval]:
        """The low and high tests of a cut. A missing value passes one if these rows have any."""
        binned, column = self.binned, int(self.column[last])
        below, above = self.bins[last : last + 2].tolist()
        threshold = math.inf
        if not binned.missing[above]:
            threshold = between(binned.number(column, below), binned.number(column, above))
        missing_high = not missing_low and self.missing_size(column) > 0
        name = binned.names[column]
        return (
            Interval(name, high=threshold, missing=missing_low),
            Interval(name, low=threshold, missing=missing_high),
        )
