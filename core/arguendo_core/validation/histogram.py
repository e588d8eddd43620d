"""The one kind of sum that scoring needs, and how it travels with a bound on what a row adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.statistics.digits import BASE, LARGEST, PLACES, digits, joined
from arguendo_core.statistics.statistic import SLACK, Statistic, counted

_STEPS = 2**16
# Weights have a mean of 1, or are at most 1. The least of them need finer steps, and a total has
# room for a mean that is so many times greater.
_WEIGHTED_STEPS, _ROOM = 2**20, 4


@dataclass(frozen=True, eq=False)
class Histogram:
    """On each line, a row adds 1, or its value, to one of `size` cells. Arrays are line × row.

    A value counts as ±`limit` at most. The histogram gets its `share` of a question's budget, and
    with a share of 0 it is given only where sums are exact. What a row adds is multiplied by
    any `weights`, which under noise count as 1 at most. A `steady` histogram only sets the scene
    for the others, and so is not varied to find an interval.
    """

    cells: Indices
    size: int
    values: Floats | None = None
    limit: float = 1
    share: float = 1
    steady: bool = False
    weights: Floats | None = None

    @classmethod
    def sums(cls, values: Floats, limit: float, share: float = 1) -> Self:
        """With one cell on each line."""
        return cls(np.zeros(values.shape, dtype=np.intp), 1, values, limit, share)

    def total(self) -> Floats:
        """Line × cell, for a party that holds the rows."""
        return self._added(self.parts())

    def parts(self) -> Floats:
        """Line × row: what each adds to its cell."""
        most = min(self.limit, LARGEST)
        values = np.ones(self.cells.shape) if self.values is None else self.values
        parts = np.nan_to_num(values).clip(-most, most)
        return np.asarray(parts if self.weights is None else parts * self.weights)

    @property
    def steps(self) -> int:
        if self.weights is not None:
            return _WEIGHTED_STEPS
        return 1 if self.values is None else _STEPS

    def _added(self, values: Floats) -> Floats:
        lines = zip(self.cells, values, strict=True)
        return np.array([np.bincount(*line, self.size) for line in lines], dtype=np.float64)

    def stepped(self) -> Floats:
        """Its `entries`. Each row is rounded by itself, so that it moves no other row's part."""
        values = self.parts()
        if self.limit < math.inf:
            return self._added(np.rint(values * self.steps)).ravel()
        sums = np.zeros((PLACES, len(self.cells), self.size))
        for place, found in digits(values).items():
            sums[place] = self._added(found)
        return sums.ravel()

    @property
    def entries(self) -> int:
        return len(self.cells) * self.size * (1 if self.limit < math.inf else PLACES)

    def received(self, entries: Floats) -> Floats:
        """Line × cell, from the sites' total of the entries of a histogram like this one."""
        totals = entries.reshape(-1, len(self.cells), self.size)
        return np.asarray(totals[0]) if self.limit < math.inf else joined(totals)


def statistic(by_set: Sequence[Histogram], noisy: bool) -> Statistic:
    """One histogram of each set of rows. A row is in the first set, and in one more at most."""
    if noisy:
        by_set = [
            lot if lot.weights is None else replace(lot, weights=lot.weights.clip(0, 1))
            for lot in by_set
        ]
    like = by_set[0]
    values = np.concatenate([histogram.stepped() for histogram in by_set]).astype(np.int64)
    cells = len(like.cells) * min(len(by_set), 2)
    if like.steps == 1:
        return counted(values, noisy, cells, like.share)
    if like.limit == math.inf:
        return Statistic(values, bound=BASE)
    bound = math.ceil(like.limit * like.steps) * (1 if noisy or like.weights is None else _ROOM)
    return Statistic(values, (), like.steps, bound, bound * math.sqrt(cells) * SLACK, like.share)
