"""Rules that step against a slope, so that a prediction rises, falls, and rises again.

The two are rivals: the model keeps the one that saves more, unless the evidence for both is strong.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Interval
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.joint import JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term


class _Change(NamedTuple):
    """A term rises (`way` 1) or falls (−1) over these values. At a threshold they are one value."""

    column: str
    low: float
    high: float
    way: int

    def is_step_in(self, other: "_Change") -> bool:
        is_within = other.low <= self.low == self.high <= other.high
        return self.column == other.column and is_within and other.low < other.high


def are_rivals(grid: CellGrid, one: Term, other: Term, agreement: float) -> bool:
    """`agreement` is the product of their weights."""
    return _cross(list(_changes(grid, one)), list(_changes(grid, other)), rounded(agreement))


def displaced(
    grid: CellGrid, entries: Sequence[JointTerm], quadratic: Quadratic, most: float
) -> Floats:
    """For each entry, the loss that its rivals in the model save. Of two there, the weaker pays.

    Bands that each save less than a slope may together show that it has the wrong shape, and a
    slope may really differ between groups. So a rule pays at `most` so much for each condition.
    """
    weights, members = quadratic.prospects(), quadratic.members
    worth = rounded(-quadratic.outlook(range(members), []).dropping)
    agreement = rounded(weights @ weights[:members].T)
    changes = [list(_changes(grid, entry.term)) for entry in entries]
    conditions = [0 if isinstance(e.term, Slope) else len(e.term) for e in entries]
    owed = np.zeros(len(entries))
    for place, member in np.ndindex(agreement.shape):
        if place < members and (worth[place], place) >= (worth[member], member):
            continue
        if _cross(changes[place], changes[member], float(agreement[place, member])):
            limit = most * (conditions[place] + conditions[member])
            owed[place] += min(float(worth[member]), limit)
    return owed


def _cross(first: Sequence[_Change], second: Sequence[_Change], agreement: float) -> bool:
    opposed = ((a, b) for a, b in product(first, second) if a.way * b.way * agreement < 0)
    return any(a.is_step_in(b) or b.is_step_in(a) for a, b in opposed)


def _changes(grid: CellGrid, term: Term) -> Iterator[_Change]:
    if isinstance(term, Slope):
        yield _Change(grid.binnings[term.column].column, term.low, term.high, 1)
        return
    for test in grid.body(term).conditions:
        if isinstance(test, Interval):
            yield _Change(test.column, test.low, test.low, 1)
            yield _Change(test.column, test.high, test.high, -1)
