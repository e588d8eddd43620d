"""Tells a few wild rows from a heavy tail, by a count of the rows in bands of size.

In a tail that falls as a power, the k-th largest size exceeds the next by a logarithm that, times
k, is exponential, with one mean for every k (Rényi). Lighter tails, such as a log-normal one, have
narrower gaps towards the top. So rows are wild if they lie beyond a gap that even the power which
fits the rest would hardly leave. A heavy tail sets itself a high bar.
"""

import math

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices

# More rows than this are a kind of row, which a term may explain and a mean must count.
MOST_WILD = 4
# The most log-likelihood that one row may seem to offer a term, which is its gradient's square over
# twice its curvature. Else a search would find a rule for each large value of a heavy tail.
ROW_EVIDENCE = 1.5
_STEP = math.log(2) / 4
_EDGES = 2.0 ** (np.arange(-80, 81) / 4)
BANDS = len(_EDGES) + 1
# A side's tail is this share of its rows, within these limits.
_TAIL_SHARE, _LEAST_TAIL, _MOST_TAIL = 0.2, 5, 30
# Of such a gap, under the power. Most tails are lighter, and leave one far less often.
_CHANCE = 0.01
_LEAST_GAP = math.log(4)  # a nearer row does no harm, however light the tail


def bands_of(distances: Floats) -> Indices:
    """Each row's band, by size. The first holds those of no size, and those with no value."""
    return np.searchsorted(_EDGES, np.abs(np.nan_to_num(distances)))


def counted(distances: Floats) -> Integers:
    """Side × band: the rows below and above."""
    cells = bands_of(distances) + BANDS * (distances > 0)
    return np.bincount(cells, minlength=2 * BANDS).reshape(2, BANDS)


def furthest(counts: Integers) -> int:
    """The first band from which on there are few enough rows to be wild."""
    return int((counts.sum(axis=0)[::-1].cumsum() > MOST_WILD).sum())


def fence(counts: Integers, varied: float = math.inf, least: int = 0) -> int:
    """The band from which on rows are wild, but no lower than the `least`. `BANDS` if none is.

    Where most rows share one value, such as 0, only the `varied` others can make a tail.

    >>> counts = counted(np.append(np.random.default_rng(0).normal(size=500), 100))
    >>> int(counts[:, fence(counts) :].sum())
    1
    """
    bands = _from_the_top(counts.sum(axis=0))
    for rows in range(min(MOST_WILD, len(bands) - 1), 0, -1):
        band, gap = int(bands[rows - 1]), (bands[rows - 1] - bands[rows]) * _STEP
        if band < least or gap < _LEAST_GAP:
            continue
        # Each side has its own tail: the short one of a skewed column is no measure of the long.
        sides = (side for side in counts if side[bands[rows] :].any() and side[1:band].any())
        tails = (_gaps(side, band, varied - rows - 1) for side in sides)
        # A column of few values may have no gap at all.
        if all((1 + rows * gap / (tail.sum() + _STEP)) ** -len(tail) < _CHANCE for tail in tails):
            return band
    return BANDS


def _from_the_top(counts: Integers) -> Integers:
    """The bands of the furthest rows, and of enough others."""
    return np.repeat(np.arange(1, BANDS), counts[1:].clip(0, _MOST_TAIL + MOST_WILD + 1))[::-1]


def _gaps(counts: Integers, band: int, most: float) -> Floats:
    """Rényi's gaps in the tail under a band, from the top."""
    bands = _from_the_top(counts)
    gaps = -np.diff(bands) * _STEP * np.arange(1, max(len(bands), 1))
    tail = min(max(_TAIL_SHARE * counts.sum(), _LEAST_TAIL), _MOST_TAIL, max(most, 0))
    return np.asarray(gaps[bands[:-1] < band][: int(tail)])
