"""A noisy first look at some numbers: where they lie, and so where to clip them."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Mask
from arguendo_core.statistics.tails import RUNGS, beyond_limit

# In steps: even at first, and then two cells to each doubling.
_DISTANCES = np.concatenate([[1, 2, 3], np.outer(2.0 ** np.arange(2, 80), [1, 1.4]).ravel()])
# Of some hundred cells nearly all are empty. A run of them is seen if its rows are so many times
# their noise. A short run needs fewer, if it lies within its length of one that has been seen.
SEEN, _LONGEST_RUN = 5, 8
_BESIDE, _SHORT_RUN = 2.5, 2
_MOST_UNSEEN = 0.4  # of the rows that are not 0
_CROWDED = 0.4  # a cell with more of the rows hides how they are spread
# A tail is followed from where so many times the noise lie beyond, and reaches so far beyond it.
_TAIL_NOISES, _MOST_REACH = 3, 3
_DRAWS = 400  # of what a tail may hold


class Grid(NamedTuple):
    """Cells that widen away from a `centre`, which has one of its own. Each holds its upper end."""

    centre: float = 0
    step: float = 2**-30

    @property
    def edges(self) -> Floats:
        away, centre = self.step * _DISTANCES, self.centre
        # Rounding could put them out of order, and a row's cell would then depend on other rows.
        return np.sort([*(centre - away), below(centre), centre, *(centre + away)])


def below(values: ArrayLike) -> Floats:
    """The lower end of a cell that holds one value alone."""
    return np.asarray(np.nextafter(values, -np.inf))


@dataclass(frozen=True, eq=False)
class Look:
    """The noisy `counts` of about so many `rows`, in the cells between `edges` and beyond them."""

    edges: Floats
    counts: Floats
    noise: float
    rows: float

    @cached_property
    def seen(self) -> Floats:
        """The counts between the edges, or 0 where noise would explain them."""
        scores, ones = self.counts[1:-1] / self.noise, np.ones(_LONGEST_RUN)
        seen = scores > SEEN
        while True:
            # Rows at 0 say nothing of the tiny sizes beside it.
            near = np.convolve(seen & (self.edges[1:] != 0), ones[: 2 * _SHORT_RUN + 1], "same")
            runs = []
            for length in range(1, _LONGEST_RUN + 1):
                sums = np.convolve(np.where(seen, 0, scores), ones[:length], "valid") / length**0.5
                beside = np.convolve(near == 0, ones[:length], "valid") == 0
                sums[sums <= np.where(beside & (length <= _SHORT_RUN), _BESIDE, SEEN)] = 0
                runs += [(sums.max(), int(sums.argmax()), length)] if sums.any() else []
            if not runs:
                return np.where(seen, self.counts[1:-1].clip(0), 0)
            _, start, length = max(runs)
            seen[start : start + length] = True

    @property
    def points(self) -> Mask:
        """The cells that hold one value alone."""
        return np.asarray(self.edges[:-1] == below(self.edges[1:]))

    @property
    def found(self) -> bool:
        """Whether most rows were seen. Nothing that follows means anything unless they were."""
        beyond = self.counts[[0, -1]].max() > SEEN * self.noise
        most = max(_MOST_UNSEEN * (self.rows - self._zeros), _TAIL_NOISES * self.noise)
        return bool(self.seen.any() and self._unseen < most and not beyond)

    @property
    def _zeros(self) -> float:
        return float(self.seen @ (self.points & (self.edges[1:] == 0)))

    @property
    def _unseen(self) -> float:
        return max(self.rows - float(self.seen.sum()), 0)

    @property
    def codes(self) -> Floats:
        """The values that were seen, if each has a cell of its own. Otherwise none."""
        only = self.found and self.seen[~self.points].sum() < SEEN * self.noise
        return self.edges[1:][self.points & (self.seen > 0) & only]

    @property
    def middles(self) -> Floats:
        return self.edges[:-1] / 2 + self.edges[1:] / 2

    def quantiles(self, shares: Floats | float, weights: Floats | Mask | float = 1) -> Floats:
        """Of the rows that were seen, each with its cell's weight."""
        counts = self.seen * weights
        filled = counts > 0
        upto = np.cumsum(np.append(0, counts[filled])) / counts.sum()
        ends = np.column_stack([self.edges[:-1], self.edges[1:]])[filled].ravel()
        return np.asarray(np.interp(shares, np.repeat(upto, 2)[1:-1], ends))

    def cuts(self, bins: int, weights: Floats | float = 1) -> Floats:
        """The edges of about even bins. Where they can, they end a cell, whose rows may be tied."""
        shares, upto = np.arange(1, bins) / bins, np.cumsum(self.seen * weights)
        gaps = np.abs(upto / upto[-1] - shares[:, None])
        ends = self.edges[1:][gaps.argmin(axis=1)]
        return np.where(gaps.min(axis=1) < 0.5 / bins, ends, self.quantiles(shares, weights))

    @property
    def median(self) -> float:
        return significant(float(self.quantiles(0.5)), 12)

    @property
    def mean(self) -> float:
        return float(np.average(self.middles, weights=self.seen))

    def least_moment(self, power: int) -> float:
        """The least that the cells allow of the rows' mean size to a power."""
        distances = np.maximum(self.edges[:-1], -self.edges[1:]).clip(0)
        return float(self.seen @ distances**power / max(self.seen.sum(), self.rows))

    def closer(self) -> Grid | None:
        """The grid for another look, if this one has too many of the rows in one cell."""
        counts = np.where(self.points, 0, self.seen)
        if not self.found or counts.max() <= _CROWDED * self.seen.sum():
            return None
        low, high = self.edges[counts.argmax() :][:2]
        step = 2.0 ** math.floor(math.log2(max((high - low) / 16, abs(high) * 2**-40, 1e-200)))
        return Grid(round((low + high) / 2 / step) * step, step)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """They hold every cell that was seen, and the tails that go on unseen beyond those.

        A tail is taken to fall as a power, as it does over its last rows. It ends where the rows
        beyond are well under the noise on one count, so that clipping them moves a sum by less
        than its own noise.
        """
        median, ends = self.median, []
        for side in (-1, 1):
            last, outer, inner = np.abs(self._tail(side)[1] - median).tolist()
            reach = min(outer / inner, _MOST_REACH) ** 1.5 if inner else _MOST_REACH
            ends.append(significant(median + side * max(last, outer * min(reach, _MOST_REACH)), 12))
        return ends[0], ends[1]

    def _tail(self, side: int) -> tuple[Floats, Floats]:
        """The shares of the rows beyond its end and two points before that, and those places."""
        tail = _TAIL_NOISES * self.noise / self.seen.sum()
        shares = np.minimum([0, tail, 4 * tail], [0, 0.1, 0.25])
        return shares, self.quantiles(shares if side < 0 else 1 - shares)

    @cached_property
    def clipped(self) -> Floats:
        """Power × draw: what the `limits` may take from the mean size, and from the mean square."""
        lost, upto = np.zeros((2, _DRAWS)), self.counts[:-1].cumsum()
        # The draws only size an interval, and so are no secret.
        rng = np.random.default_rng(zlib.crc32(self.counts.tobytes()))
        for side, limit, other in zip((-1, 1), self.limits, self.limits[::-1], strict=True):
            own, end = side * self.middles > 0, side * limit
            if end <= 0 or not self.seen @ own:
                continue
            # The tail starts at the middle row of those on its side.
            start, sizes = abs(float(self.quantiles(0.5, own))), np.sort(side * self.edges)
            inner = sizes[(sizes > start) & (sizes < end)]
            edges = np.array([min(start, end / 1.01), *inner, *(end * RUNGS)])
            counts = side * np.diff(
                np.interp(side * np.append(edges, 2 * edges[-1]), self.edges, upto)
            )
            rows, *sums = beyond_limit(
                edges, counts, max(-side * other, 0), self.noise, _DRAWS, rng
            )
            lost += np.array(sums) - np.outer([end, end**2], rows)
        return np.asarray(lost.clip(0) / max(self.rows, 1))
