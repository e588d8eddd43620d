"""A weighted model's terms as expressions, and each column's share in what they add to a row.

Arrays, SQL and the calculator all work these same expressions out, and so agree.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arguendo.models.column_card import summary_of
from arguendo.models.scorecard import Scorecard
from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.expression import Expression, apply, column, known, negated, number
from arguendo_core.data.lowering import lowered
from arguendo_core.data.table import Table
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
        return apply("if", known(name), test.any_value, test.missing)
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


class Shares:
    """What each column adds to a row's scores, against the reference case of `--explain`.

    What columns add only together is split evenly among those in which the row differs from the
    reference: for a rule, those whose conditions come out otherwise. So the shares add up.
    """

    def __init__(self, model: RuleModel) -> None:
        self.model, self.card = model, Scorecard(model)
        own = {card.name: card.reference for card in self.card.cards}
        self.reference = Table({**self.card.reference.columns, **own}, 1)

    @cached_property
    def by_column(self) -> Mapping[str, Sequence[Term]]:
        """In the order of the columns' names."""
        shares: dict[str, list[Term]] = {}
        for term in terms_of(self.model):
            for name, share in self._split(term).items():
                shares.setdefault(name, []).append(Term(term.weights, share))
        return dict(sorted(shares.items()))

    def usual(self, name: str) -> str:
        """A column's reference in words: its band, if no typical value was disclosed."""
        summary = summary_of(self.model, name)
        if summary.typical is None and not summary.categories:
            for card in (card for card in self.card.cards if card.name == name):
                return next(line.label for line in card.lines if not line.effect)
        return self.model.words.cell(name, self.reference.columns[name])

    def _fixed(self, expression: Expression) -> Expression:
        (value,) = expression.on(self.reference)
        return lowered("missing") if math.isnan(value) else number(value)

    def _alone(self, name: str, whole: Expression) -> Expression:
        """A formula's term, with its other columns at their reference."""
        return whole.mapped(lambda node: node if node.name in ("", name) else self._fixed(node))

    def _split(self, term: Term) -> dict[str, Expression]:
        whole, names = term.expression, sorted(term.expression.columns)
        start = apply("else", self._fixed(whole), 0)
        joint = apply("-", whole, start)
        if len(names) < 2:
            return dict.fromkeys(names, joint)
        alone = dict.fromkeys(names, number(0))
        if not term.tests:
            alone = {n: apply("else", apply("-", self._alone(n, whole), start), 0) for n in names}
            joint = apply("-", joint, apply("+", *alone.values()))
        parts = dict.fromkeys(term.tests or (node for node in whole.nodes() if node.name))
        changed = {p: apply("else", negated(apply("==", p, self._fixed(p))), 1) for p in parts}
        differs = {n: apply("max", *(changed[p] for p in parts if n in p.columns)) for n in names}
        each = apply("/", joint, apply("max", apply("+", *differs.values()), 1))
        return {name: apply("+", alone[name], apply("*", each, differs[name])) for name in names}
