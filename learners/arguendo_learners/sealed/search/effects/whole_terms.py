"""A model's terms as a reader takes them: a category's levels together, or a spline's columns."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.formula.basis import Basis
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
    entries: Sequence[JointTerm],
    grid: CellGrid,
    columns: Sequence[Column],
    basis: Basis | None,
    chosen: bool,
) -> list[WholeTerm]:
    """Those of a formula. Or else what one column does alone is one, and so is a rule on several.

    What a search has added to a named column stands apart, and so leaves that its tests. An
    earlier search may have `chosen` them all.
    """
    if basis:
        return _of_formula(basis)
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


def _of_formula(basis: Basis) -> list[WholeTerm]:
    """Beside each are the earlier terms that use no other inputs, and those for its gaps."""
    terms, columns = basis.design.terms, basis.design.columns
    owners = np.repeat(np.arange(len(terms)), [len(term.columns) for term in terms])
    gaps = [any(node.op == "known" for node in t.columns[0].expression.nodes()) for t in terms]

    def part(at: int) -> Part:
        column, slope, level = columns[at], basis.slopes[at], None
        # An interaction's cells, taken from its main effects' levels, would give smaller ones.
        if column.rows and len(terms[owners[at]].variables) == 1:
            level = Slope(slope.column, 0, 1, 0, 1, expression=column.expression)
        factors = dict[Term, float](zip(basis.slopes, basis.mixing[:, at].tolist(), strict=True))
        return Part(column.name, slope, factors, level, gaps[owners[at]], column.nonlinear)

    wholes = [
        WholeTerm(term.label, tuple(map(part, np.flatnonzero(owners == at).tolist())))
        for at, term in enumerate(terms)
    ]
    inputs = [{name for column in t.columns for name in column.expression.columns} for t in terms]

    def beside(at: int) -> tuple[WholeTerm, ...]:
        kin = [k for k, own in enumerate(inputs) if own <= inputs[at] and (k <= at or gaps[k])]
        # A fit's slope is the formula's column only together with those that it was mixed of.
        mixed = owners[basis.mixing[np.isin(owners, kin)].any(axis=0)]
        return tuple(wholes[k] for k in sorted({*mixed.tolist()} - {at}))

    return [replace(whole, beside=beside(at)) for at, whole in enumerate(wholes)]
