"""A model's terms as a reader takes them: a category's levels together, or a spline's columns."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, span
from arguendo_learners.sealed.shared.slopes import Term, columns_of


@dataclass(frozen=True, eq=False)
class Part:
    """A published coefficient, which the model knows by a `key`, and the fit's `term` for it.

    It is the sum of the fit's weights times their `factors`. If it is about a set of rows, the
    term `level` is 0 in all the others.
    """

    key: Hashable
    term: Term
    factors: Mapping[Term, float]
    level: Term | None = None
    # It only says that a value is missing, which is no part of its column's effect.
    is_gap: bool = False
    nonlinear: bool = False


@dataclass(frozen=True, eq=False)
class WholeTerm:
    """It means nothing without the terms `beside` it, such as its main effects."""

    label: str
    parts: tuple[Part, ...]
    searched: bool = False
    beside: tuple["WholeTerm", ...] = ()

    @property
    def terms(self) -> list[Term]:
        """Those of its unadjusted fit."""
        return [part.term for whole in (*self.beside, self) for part in whole.parts]


def whole_terms(
    entries: Sequence[JointTerm], grid: CellGrid, columns: Sequence[Column], chosen: bool
) -> list[WholeTerm]:
    """What one column does alone is a whole term, and so is each rule on several.

    What a search has added to a named column stands apart, and so leaves that its tests. An
    earlier search may have `chosen` them all.
    """
    lots: dict[tuple[Hashable, bool], list[Term]] = defaultdict(list)
    for entry in entries:
        first, *others = columns_of(entry.term)
        searched = chosen or entry.admission is not Admission.NAMED
        lots[entry.term if others else first, searched].append(entry.term)
    return [
        WholeTerm(
            ":".join(grid.binnings[column].column for column in columns_of(terms[0])),
            tuple(_part(term, grid, columns) for term in dict.fromkeys(terms)),
            searched,
        )
        for (_, searched), terms in lots.items()
    ]


def _part(term: Term, grid: CellGrid, columns: Sequence[Column]) -> Part:
    if not isinstance(term, Slope):
        is_gap = all(mask == MISSING for _, mask in term)
        return Part(grid.body(term), term, {term: 1}, term, is_gap)
    column, level = columns[term.column], None
    # A number of two values, such as 0 and 1, has the rows of the higher as its level.
    if isinstance(column, NumberColumn) and len(column.binning.thresholds) == 1:
        is_pair = len(column.distribution.values) == 2
        level = ((term.column, span(2, column.binning.size)),) if is_pair else None
    key = column.binning.column, term.low, term.high, term.reference, term.shift
    return Part(key, term, {term: 1 / term.unit}, level)
