"""What a learner or scorer hands to the site's exit: plain sums, and what they are about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arguendo_core.bits import Bits
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers


@dataclass(frozen=True, eq=False)
class RowSets:
    """Sets of rows that a statistic is about. `sizes` broadcast to the statistic's values.

    `names`, in the same shape, let a study count a set once for the whole run. Within its `family`
    a name must stand for the same rows at every site, and so may depend on the questions alone.
    """

    sizes: Integers
    family: str = ""
    names: Integers | None = None


def sides(
    sizes: ArrayLike, rows: int, family: str = "", names: Integers | None = None
) -> tuple[RowSets, RowSets]:
    """Sets and their complements: beside the site's totals, a figure on one tells of the other."""
    inside = np.asarray(sizes, dtype=np.int64)
    return RowSets(inside, family, names), RowSets(rows - inside, f"not {family}", names)


def all_rows(rows: int, family: str = "training") -> tuple[RowSets]:
    return (RowSets(np.array(rows), f"all {family}", np.array(0)),)


def is_small(sizes: ArrayLike, min_group: int) -> NDArray[np.bool_]:
    """The group rule: nothing is told of a set of 1 to k − 1 rows."""
    return np.asarray(np.greater(sizes, 0) & np.less(sizes, min_group))


def is_group(sizes: ArrayLike, rows: int, min_group: int) -> NDArray[np.bool_]:
    """Whether a site may name a set of its `rows`, in a rule, a threshold or a category."""
    rest = np.subtract(rows, sizes)
    return np.asarray(np.greater_equal(sizes, min_group) & ~is_small(rest, min_group))


@dataclass(frozen=True, eq=False)
class Statistic:
    """Whole numbers that add over the sites, in a shape that the question alone decides.

    An entry leaves only if no set that it is `about` is small. `steps` make 1.0, and `bound` is the
    most steps that one row adds to one entry, or takes from it.

    Under noise a statistic needs a `sensitivity` instead: the most, in steps and in Euclidean
    length, that adding or removing a row can move all its values. It gets its `share` of what the
    question spends. The bound and the sensitivity must follow from the question alone.
    """

    values: Integers
    about: tuple[RowSets, ...]
    steps: float = 1
    bound: float | None = 1
    sensitivity: float | None = None
    share: float = 1
    # It is about this site alone: it is not masked, and the site's own groups hold for it.
    own: bool = False
    # Its entries count rows that were picked by their outcome: see `outcome_counts`.
    by_outcome: bool = False
    # The rows behind each entry of the first axis, if the site may pay for small ones in rows.
    payable: Sequence[Bits] | None = None


def noisy_counts(counts: Integers, sensitivity: float, share: float = 1) -> Statistic:
    """In fine steps: a site adds at least four steps of noise, however large the budget."""
    steps = 64
    return Statistic(counts * steps, (), steps, steps, sensitivity * steps, share)


def outcome_counts(cells: Integers, own: bool = False, share: float = 1) -> Statistic:
    """Counts of rows by their outcome, and by anything else. A row is in one cell at most."""
    return Statistic(cells, (RowSets(cells),), sensitivity=1, share=share, own=own, by_outcome=True)


@dataclass(frozen=True, eq=False)
class OwnFigure:
    """A figure about this site alone, such as its score. It leaves whole, or not at all."""

    value: object
    about: tuple[RowSets, ...] = ()


@dataclass(frozen=True, eq=False)
class Draft:
    """A reply whose figures have yet to pass the exit. They are keyed by their fields' names."""

    reply: Message
    figures: Mapping[str, Statistic | OwnFigure]
