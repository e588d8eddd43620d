"""What a learner or scorer hands to the site's exit: plain sums, and what they are about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Bits, Mask

# Covers the rounding of the floats in which a length is compared with its limit.
SLACK = 1 + 2**-40
# A site adds at least four steps of noise, however large the budget, so a count needs finer ones.
_COUNT_STEPS = 64


def is_small(sizes: ArrayLike, min_group: int) -> Mask:
    """The group rule: nothing is published about a set of 1 to k − 1 rows."""
    return np.asarray(np.greater(sizes, 0) & np.less(sizes, min_group))


def is_group(sizes: ArrayLike, rows: float, min_group: int) -> Mask:
    """Whether a set of the `rows` may be named, by a rule, a threshold or a category."""
    rest = np.subtract(rows, sizes)
    return np.asarray(np.greater_equal(sizes, min_group) & ~is_small(rest, min_group))


def group_of_people(sizes: ArrayLike, min_group: int) -> int:
    """The fewest rows that must be those of `min_group` people, who have so many rows each.

    >>> group_of_people([4, 1, 9, 4, 2], 3)
    14
    """
    largest = np.sort(sizes)[::-1][: min_group - 1]
    return max(int(largest.sum()) + 1, min_group)


def sides(sizes: ArrayLike, rows: int) -> tuple[Integers, Integers]:
    """The sizes of sets and of their complements: beside a total, one tells of the other."""
    inside = np.asarray(sizes, dtype=np.int64)
    return inside, rows - inside


@dataclass(frozen=True, eq=False)
class Statistic:
    """Whole numbers that add over the sites, in a shape that the question alone decides.

    `steps` make 1.0, and `bound` is the most steps by which one row moves one entry.

    Under noise a statistic needs a `sensitivity`: the most, in steps and in Euclidean length, that
    adding or removing a row can move all its values. It gets its `share` of what the question
    spends. The bound and the sensitivity must follow from the question alone.

    Exact sums that are not masked are about one site alone. An entry of those leaves only if no
    set of rows that it is `about` is small. The sets' sizes broadcast to the values.
    """

    values: Integers
    about: tuple[ArrayLike, ...] = ()
    steps: float = 1
    bound: float | None = 1
    sensitivity: float | None = None
    share: float = 1
    # It is wanted of each site by itself, and so is never masked.
    own: bool = False
    # The rows behind each entry of the first axis, if the site must pay for small ones in rows.
    payable: Sequence[Bits] | None = None


def counted(counts: Integers, noisy: bool, cells: int = 1, share: float = 1) -> Statistic:
    """Counts of rows, where one row is in at most so many `cells`."""
    steps = _COUNT_STEPS if noisy else 1
    return Statistic(counts * steps, (), steps, steps, math.sqrt(cells) * steps * SLACK, share)


def as_halves(values: ArrayLike) -> Integers:
    """Floats for a statistic that is a site's `own`, as it cannot add: each is two whole numbers.

    >>> from_halves(as_halves([[0.1, -3e200, 0]]) / 1).tolist()
    [[0.1, -3e+200, 0.0]]
    """
    return np.ascontiguousarray(values, "<f8").view("<i4").astype(np.int64)


def from_halves(halves: Floats) -> Floats:
    """The inverse of `as_halves`, along the last axis."""
    return np.ascontiguousarray(halves, "<i4").view("<f8")
