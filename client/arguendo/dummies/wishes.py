"""What a study asks of its rows: valid values, then its criteria, then derived columns' laws."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from arguendo.dummies.rows import Rows, Wish
from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.data.expression import Expression, apply, column, known
from arguendo_core.data.schema import Kind

# What a miss costs. A derived column's is 1 at most.
_INVALID, _CRITERION = 1000.0, 30.0
_NEAR = 0.05  # in standard deviations


def failing(criteria: int) -> float:
    """The share of the rows that fail each criterion."""
    return min(0.06, 0.25 / max(criteria, 1))


def _held(test: Expression) -> Wish:
    """A test with no value holds."""
    return Wish(test, lambda values, _: _INVALID * (values == 0))


def validity(rows: Rows) -> Iterator[Wish]:
    brief = rows.brief
    for term in (*brief.terms, *map(column, brief.derived)):
        cells = [known(name) for name in brief.inputs(term)]
        if cells and rows.columns[brief.name(term.name or cells[0].name)].kind is not Kind.CATEGORY:
            defined = apply("else", apply("==", term, term), 0)
            yield _held(apply(">=", defined, reduce(partial(apply, "*"), cells)))
    for node in dict.fromkeys(node for node in brief.nodes if node.op == "-"):
        if all(arg.columns and _is_date(arg, rows) for arg in node.args):
            yield _held(apply(">", node, 0))
    for name in brief.derived:
        own = rows.columns[name]
        if own.settings.range:
            yield _held(apply(">=", column(name), own.settings.range[0]))
            yield _held(apply(">=", own.settings.range[1], column(name)))
        if own.part in ("time", "exposure", "weights", "count", "entry"):
            yield _held(apply(">=" if own.part in ("count", "entry") else ">", column(name), 0))
    for outcome in (own for own in brief.outcomes if {"target", "entry"} <= own.keys()):
        yield _held(apply(">", column(outcome["target"]), column(outcome["entry"])))


def _is_date(node: Expression, rows: Rows) -> bool:
    cells = (own.name for own in node.nodes() if own.op == "column")
    kinds = {rows.columns[rows.brief.name(name)].kind for name in cells}
    return kinds == {Kind.DATE} and node.op != "-"


def criteria(rows: Rows) -> Iterator[Wish]:
    for test in rows.brief.criteria.values():
        passes = rows.rng.random(rows.size) >= failing(len(rows.brief.criteria))

        def miss(values: Floats, at: Indices, passes: np.ndarray = passes) -> Floats:
            return np.asarray(_CRITERION * ((values == 1) != passes[at]))

        yield Wish(test, miss)


def near(rows: Rows, name: str, wanted: Floats) -> Wish:
    """That a derived column have these values."""
    own, tolerance = rows.columns[name], _NEAR * (float(np.nanstd(wanted)) or 1)

    def miss(values: Floats, at: Indices) -> Floats:
        apart = (np.abs(values - wanted[at]) - tolerance).clip(0)
        cost = values != wanted[at] if own.labels else apart / (apart + tolerance / _NEAR)
        return np.where(np.isnan(values + wanted[at]), np.isnan(values) & bool(own.part), cost)

    return Wish(column(name), miss)
