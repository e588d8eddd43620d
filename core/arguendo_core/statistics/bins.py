"""Bins along an ordered value, each of which holds a group of rows."""

from bisect import bisect
from collections.abc import Iterable

from arguendo_core.arrays import Integers


def cuts(below: Integers, rows: int, least: int, wanted: Iterable[int] = ()) -> list[int]:
    """The edges to keep, so that `least` rows lie between any two. The `wanted` are tried first.

    `below` counts the rows under each edge, and may have 0 where that is unknown.

    >>> import numpy as np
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
