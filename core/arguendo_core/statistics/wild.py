"""Tells a few wild rows from a heavy tail, by a count of the rows in bands of size.

In any tail, the gap between the logarithms of the k-th largest size and the next, times k and the
hazard there, is about exponential, with one mean for every k (Rényi). Rows are wild if they lie
beyond a gap that the log-normal tail which fits the rest would hardly leave. So a heavy tail sets
itself a high bar.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices

# So few rows may be accidents. More are a kind of row, which a mean must count, unless they are a
# small share of all and lie so many times as far out as any other.
FEW = 4
_MOST_SHARE, _ABSURD = 0.02, 500
# The most log-likelihood that one row may seem to offer a term, which is its gradient's square over
# twice its curvature. Else a search would find a rule for each large value of a heavy tail.
ROW_EVIDENCE = 1.5
_STEP = math.log(2) / 4
_EDGES = 2.0 ** (np.arange(-80, 81) / 4)
BANDS = len(_EDGES) + 1
# A side's tail is this share of its rows, within these limits.
_TAIL_SHARE, _LEAST_TAIL, _MOST_TAIL = 0.4, 10, 30
_CHANCE = 0.005  # of such a gap, in such a tail
_NEAR = 4  # times as far out as the next: a nearer row does little harm, however light the tail


def most_wild(rows: float) -> int:
    """How many of these rows may be wild."""
    return max(FEW, int(_MOST_SHARE * rows))


def bands_of(distances: Floats) -> Indices:
    """Each row's band, by size. The first holds those of no size, and those with no value."""
    return np.searchsorted(_EDGES, np.abs(np.nan_to_num(distances)))


def counted(distances: Floats) -> Integers:
    """Side × band: the rows below and above."""
    cells = bands_of(distances) + BANDS * (distances > 0)
    return np.bincount(cells, minlength=2 * BANDS).reshape(2, BANDS)


def beyond(counts: Integers, band: int) -> int:
    """The rows from a band on."""
    return int(counts[:, max(band, 0) :].sum())


def furthest(counts: Integers) -> int:
    """The first band from which on there are only a `FEW` rows."""
    return int((counts.sum(axis=0)[::-1].cumsum() > FEW).sum())


def gaps(counts: Integers, least: int = 0, far: float = _ABSURD) -> Iterator[tuple[int, int]]:
    """The bands on both sides of each gap that would set rows apart, however light the tail.

    The upper is no lower than the `least`. More than a few rows must lie `far` times as far out.
    """
    filled = np.flatnonzero(counts[:, 1:].any(axis=0)) + 1
    for below, band in pairwise(filled.tolist()):
        rows = beyond(counts, band)
        wide = (band - below) * _STEP >= math.log(_NEAR if rows <= FEW else far)
        if wide and band >= least and rows <= most_wild(counts.sum()):
            yield below, band


def fence(counts: Integers, varied: float = math.inf, least: int = 0, far: float = _ABSURD) -> int:
    """The band from which on rows are wild, at one of the `gaps`. `BANDS` if none is.

    Where most rows share one value, such as 0, only the `varied` others can make a tail.

    >>> counts = counted(np.append(np.random.default_rng(0).normal(size=500), 100))
    >>> beyond(counts, fence(counts))
    1
    """
    total = int(counts.sum())
    for below, band in gaps(counts, least, far):
        rows = beyond(counts, band)
        gap = (band - below) * _weight(rows, total)
        # Each side has its own tail: the short one of a skewed column is no measure of the long.
        sides = (side for side in counts if side[below:].any() and side[1:band].any())
        tails = (_tail(side, band, total, varied - rows - 1) for side in sides)
        # In a column of few values a tail may have no gap at all, and is taken to have one band's.
        if all((1 + gap / (sum(t) + _weight(1, total))) ** -len(t) < _CHANCE for t in tails):
            return band
    return BANDS


def _tail(side: Integers, band: int, total: int, most: float) -> list[float]:
    """The weighted gaps between a side's rows under a band, from the top."""
    size = int(min(max(_TAIL_SHARE * side.sum(), _LEAST_TAIL), _MOST_TAIL, max(most, 0)))
    bands = np.repeat(np.arange(1, band), side[1:band].clip(0, size + 1))[::-1][: size + 1]
    steps = (-np.diff(bands)).tolist()
    # The ones of a rare count have only zeros under them, and stand for sizes down to a half.
    if 0 < len(steps) < size and not any(steps):
        steps.append(math.log(2) / _STEP)
    ranked = enumerate(steps, int(side[band:].sum()) + 1)
    return [gap * _weight(rank, total) for rank, gap in ranked]


def _weight(rank: int, total: int) -> float:
    """In proportion to the rank times a normal tail's hazard there, which is its density."""
    return NormalDist().pdf(NormalDist().inv_cdf(rank / (total + 1)))
