"""Bins along an ordered value, each of which holds a group of rows."""

from bisect import bisect
from collections.abc import Iterable

import numpy as np

from arguendo_core.arrays import Integers


def cuts(below: Integers, rows: int, least: int, wanted: Iterable[int] = ()) -> list[int]:
    """The edges to keep, so that `least` rows lie between any two. The `wanted` are tried first.

    `below` counts the rows under each edge, and may have 0 where that is unknown.

    >>> cuts(np.array([1, 3, 4, 6, 9]), rows=10, least=3)
    [1, 3]
    """
    taken, kept = [0, rows], []
    for edge in (*wanted, *reversed(range(len(below)))):
        count = int(below[edge])
        place = bisect(taken, count, hi=len(taken) - 1)
        if min(count - taken[place - 1], taken[place] - count) >= least:
            taken.insert(place, count)
            kept.append(edge)
    return sorted(kept)


def gathered(cells: Integers, size: int, least: int, wanted: Iterable[int] = ()) -> Integers:
    """Each row's cell, once neighbours have been joined into groups in the cell of their median.

    A site whose own groups count can then fill a fine histogram, and lose no row from it.

    >>> gathered(np.array([0, 1, 2, 7, 7, 9]), size=10, least=3)
    array([1, 1, 1, 7, 7, 7])
    """
    if not len(cells):
        return cells
    upto = np.cumsum(np.bincount(cells, minlength=size))
    kept = cuts(upto[:-1], len(cells), least, wanted)
    ends = np.array([0, *upto[kept], len(cells)])
    medians = np.searchsorted(upto, (ends[:-1] + ends[1:]) // 2, side="right")
    return np.asarray(medians[np.searchsorted(kept, cells)], dtype=np.int64)
