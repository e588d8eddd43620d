"""A weighted model's terms as expressions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.expression import Expression, apply, column, known, negated, number
from arguendo_core.data.lowering import lowered
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Body, Conjunction, Remainder

_UNDER_ZERO = -math.ulp(0)  # how `x >= 0` is held. SQLite would read it as 0


@dataclass(frozen=True)
class Term:
    """Adds `weights` × its `expression` to the scores. A rule also has its conditions' `tests`."""

    weights: Sequence[float]
    expression: Expression
    tests: Sequence[Expression] = ()


def passes(test: Condition) -> Expression:
    """1 or 0, also for a missing value."""
    name = test.column
    if test.no_value or test.any_value:
        if test.any_value == test.missing:
            return number(test.missing)
        return known(name) if test.any_value else negated(known(name))
    if isinstance(test, Values):
        among = apply("max", *(Expression("is", name=name, level=v) for v in sorted(test.values)))
        return apply("else", negated(among) if test.negated else among, test.missing)

    def above(bound: float) -> Expression:
        return (
            apply(">=", column(name), 0)
            if bound == _UNDER_ZERO
            else apply(">", column(name), bound)
        )

    sides = [above(test.low)] if math.isfinite(test.low) else []
    sides += [negated(above(test.high))] if math.isfinite(test.high) else []
    return apply("else", apply("*", *sides), test.missing)


def covers(body: Body) -> Expression:
    """1 where a rule fires, and otherwise 0."""
    if isinstance(body, Remainder):
        return apply("*", covers(body.base), *(negated(covers(own)) for own in body.exceptions))
    assert isinstance(body, Conjunction)
    return apply("*", *map(passes, body.conditions)) if body.conditions else number(1)


def _distance(term: LinearTerm) -> Expression:
    value = lowered("min", apply("max", column(term.column), term.low), number(term.high))
    if term.shift is None:
        return apply("-", value, term.reference)
    return apply("log", apply("/", apply("+", value, term.shift), term.reference + term.shift))


def terms_of(model: RuleModel) -> Iterator[Term]:
    """With the intercepts they make up `model.scores`. Only a formula's can have no value."""
    for rated in model.rules:
        yield Term(rated.weights, covers(rated.rule.body), [*map(passes, rated.rule.conditions())])
    for term in model.linear:
        yield Term(term.weights, apply("else", _distance(term), 0))
        if term.missing:
            yield Term(term.missing, negated(known(term.column)))
    for own in model.formula.columns if model.formula else ():
        yield Term(own.weights, own.expression)


def weighted_sum(start: float, terms: Sequence[Term], by_class: Floats) -> Expression:
    """Of the terms, each with its weights mixed by these factors."""
    added = (apply("*", float(np.dot(t.weights, by_class)), t.expression) for t in terms)
    return apply("+", start, *added)
