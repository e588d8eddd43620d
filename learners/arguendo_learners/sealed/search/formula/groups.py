"""The group rule for a design: no weight may rest on a few rows that a column sets apart."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from arguendo_core.data.expression import COMPARISONS, Expression, apply, negated
from arguendo_core.data.table import Table
from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.formula import Coding, Design, DesignColumn, WholeTerm
from arguendo_core.settings.formula import MAX_COLUMNS, too_large
from arguendo_core.statistics.statistic import is_small
from arguendo_learners.sealed.search.sites import Opening


def passing(opening: Opening, tests: Sequence[Expression]) -> list[int]:
    """The rows in which each test is above 0."""
    if not tests:
        return []
    question = Histogram(tuple(Binning("", (0.0,), expression=test) for test in tests))
    return [*opening.total(question, Sums).whole("counts", len(tests), 3)[:, 2].tolist()]


def in_groups(opening: Opening, design: Design, case: Table, made_up: Table) -> Design:
    """The design without such columns, and with the rows of each indicator. One round trip.

    An interaction's weights also tell of the cells that have no column, those of a reference. If
    one of those is small, the whole term is left out.
    """
    apart = {column.name: list(_set_apart(column.expression, case)) for column in design.columns}
    cells = {term.label: _cells(design, term, case, made_up) for term in design.terms}
    ones = {c.name: apply("==", c.expression, 1) for c in design.columns}
    lists = (*apart.values(), *cells.values(), ones.values())
    tests = list(dict.fromkeys(test for own in lists for test in own))
    rows = dict(zip(tests, passing(opening, tests), strict=True)).__getitem__

    def few(own: Sequence[Expression]) -> int:
        return int(is_small([*map(rows, own)], opening.min_group).sum())

    unsafe = {name for name, own in apart.items() if few(own)}
    for term in design.terms:
        names = {column.name for column in term.columns}
        if few(cells[term.label]) > len(names & unsafe):
            unsafe |= names

    def counted(column: DesignColumn) -> DesignColumn | None:
        if column.name in unsafe:
            return None
        size = rows(ones[column.name])
        return column.model_copy(update={"rows": size * (size == rows(apart[column.name][0]))})

    return design.with_columns(counted)


def _differs(expression: Expression, value: float) -> Expression:
    return negated(apply("==", expression, value))


def _set_apart(expression: Expression, case: Table) -> Iterator[Expression]:
    """Tests for the rows where it is not 0, or not as usual, and each side of a comparison."""
    yield _differs(expression, 0)
    if not math.isnan(usual := float(expression.on(case)[0])):
        yield _differs(expression, usual)
    for node in expression.nodes():
        if node.op in COMPARISONS:
            yield from (node, negated(node))


def _cells(design: Design, term: WholeTerm, case: Table, made_up: Table) -> list[Expression]:
    """Tests for each combination of an interaction's levels."""
    if len(term.variables) < 2:
        return []
    codings = [coding for coding in design.variables if coding.label in term.variables]
    sides = list(filter(None, (_sides(design, coding, case, made_up) for coding in codings)))
    if math.prod(map(len, sides)) > 10 * MAX_COLUMNS:
        raise too_large()
    return [apply("*", *cell) for cell in product(*sides)] if sides else []


def _factors(design: Design, label: str) -> Iterator[Expression]:
    """What a variable puts into each column of its terms."""
    for term in design.terms:
        for column in term.columns if label in term.variables else ():
            factors = column.expression.args if term.variables[1:] else (column.expression,)
            yield factors[term.variables.index(label)]


def _sides(design: Design, coding: Coding, case: Table, made_up: Table) -> list[Expression]:
    """Tests for a variable's levels. A number has two if it has just two values, and else none."""
    expression = coding.expression
    if expression.op == "is":
        levels = list(dict.fromkeys(_factors(design, coding.label)))
        return [negated(apply("+", *levels)), *levels]
    usual = float(expression.on(case)[0])
    if math.isnan(usual) or len(np.unique(expression.on(made_up))) > 2:
        return []
    return [apply("==", expression, usual), _differs(expression, usual)]
