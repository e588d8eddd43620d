"""Each column's share in what a weighted model's terms add to a row, as expressions.

Arrays, SQL and the calculator all work these same expressions out, and so agree.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from arguendo.models.column_card import summary_of
from arguendo.models.scorecard import Scorecard
from arguendo_core.data.expression import Expression, apply, negated, number
from arguendo_core.data.lowering import lowered
from arguendo_core.data.table import Table
from arguendo_core.model.expressions import Term, terms_of
from arguendo_core.model.model import RuleModel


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
