"""What a study asks of its rows: valid values, then its criteria, then derived columns' laws."""

from collections.abc import Iterator

import numpy as np

from arguendo.dummies.facts import AMOUNTS
from arguendo.dummies.rows import Rows, Wish
from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask
from arguendo_core.data.expression import Expression, apply, column, known
from arguendo_core.data.schema import Kind

# What a miss costs. That of a derived number is 1 at most.
_INVALID, _BACKWARDS, _CRITERION, _LABEL = 1000.0, 100.0, 30.0, 3.0
_NEAR = 0.05  # in standard deviations


def failing(criteria: int) -> float:
    """The share of the rows that fail each criterion."""
    return min(0.06, 0.25 / max(criteria, 1))


def _held(test: Expression, cost: float = _INVALID) -> Wish:
    """A test with no value holds."""
    return Wish(test, lambda values, _: cost * (values == 0))


def validity(rows: Rows) -> Iterator[Wish]:
    brief = rows.brief
    for term in dict.fromkeys(term for term in brief.terms if term.args and term.columns):
        complete = apply("*", *map(known, sorted(term.columns)))
        yield _held(apply(">=", apply("else", apply("==", term, term), 0), complete))
    for node in dict.fromkeys(node for node in brief.deriving if node.columns):
        if node.op == "log":
            yield _held(apply(">", node.args[0], 0))
        elif node.op == "-" and all(_is_date(arg, rows) for arg in node.args):
            yield _held(apply(">", node, 0), _BACKWARDS)
    for own in (rows.columns[name] for name in brief.derived):
        if own.settings.range:
            yield _held(apply(">=", column(own.name), own.settings.range[0]))
            yield _held(apply(">=", own.settings.range[1], column(own.name)))
        if own.part in AMOUNTS and own.part != "number":
            yield _held(apply(">=" if own.part in ("count", "entry") else ">", column(own.name), 0))
    for outcome in (own for own in brief.outcomes if {"target", "entry"} <= own.keys()):
        yield _held(apply(">", column(outcome["target"]), column(outcome["entry"])))


def _is_date(node: Expression, rows: Rows) -> bool:
    kinds = {rows.columns[own.name].kind for own in node.nodes() if own.op == "column"}
    return kinds == {Kind.DATE} and node.op != "-"


def criteria(rows: Rows) -> Iterator[Wish]:
    for test in rows.brief.criteria:
        passes = rows.rng.random(rows.size) >= failing(len(rows.brief.criteria))

        def miss(values: Floats, at: Indices, passes: Mask = passes) -> Floats:
            return np.asarray(_CRITERION * ((values == 1) != passes[at]))

        yield Wish(test, miss)


def near(rows: Rows, name: str, wanted: Floats) -> Wish:
    """That a derived column have these values."""
    own, spread = rows.columns[name], float(np.nanstd(wanted)) or 1

    def miss(values: Floats, at: Indices) -> Floats:
        apart = (np.abs(values - wanted[at]) - _NEAR * spread).clip(0)
        cost = _LABEL * (values != wanted[at]) if own.labels else apart / (apart + spread)
        return np.where(np.isnan(values + wanted[at]), np.isnan(values) & bool(own.part), cost)

    return Wish(name, miss)
