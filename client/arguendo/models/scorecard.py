"""A weighted model as a scorecard: what each column does alone, then the rules that join them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from arguendo.models.column_card import Card, ColumnCard, Line, is_noisy
from arguendo.models.effects import Effect, Scale
from arguendo.models.formula_card import FormulaCards
from arguendo.models.quantities import table_of
from arguendo_core.data.conditions import Condition, complement
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule


def reads_as_scorecard(model: RuleModel) -> bool:
    """Whether a model is weighted, and more than a list of rules: that has no reference case."""
    described = model.summaries or model.rows or model.shares or model.origin.privacy
    return model.weighted and bool(
        described or model.linear or model.formula or not model.family.has_classes
    )


def _typical_row(model: RuleModel) -> Table:
    """The columns whose typical value is known."""
    typical: dict[str, Cells] = {}
    for summary in model.summaries:
        if summary.categories:
            typical[summary.column] = Categories.of(summary.categories[:1])
        elif summary.typical is not None:
            typical[summary.column] = Numbers(np.array([summary.typical]))
    if model.formula:
        typical.update(table_of(model.formula.case, [{}]).columns)
    return Table(typical, 1)


def _overlaps(tests: Sequence[Condition]) -> Iterator[Body]:
    """For each test but the first, the rows that fail it and also fail an earlier one."""

    def opposite(test: Condition) -> list[Conjunction]:
        return [Conjunction((piece,)) for piece in complement(test)]

    for at, test in enumerate(tests[1:], 1):
        earlier, others = Conjunction(tuple(tests[:at])), opposite(tests[0]) if at == 1 else []
        for piece in opposite(test):
            yield piece & others[0] if len(others) == 1 else Remainder(piece, (earlier,))


class Scorecard:
    """`cards` come with the widest span first. `start` has the scores that their lines build on.

    A joining rule that the typical row meets acts whenever one of its columns changes alone, so it
    is `divided` among those columns' cards. A row that fails several of its conditions would then
    lose its weight several times over, and the rule's joining lines give that back.

    `blocks` are those cards, and then those of a `formula`.
    """

    def __init__(self, model: RuleModel) -> None:
        self.model, self.scale = model, Scale(model)
        alone: dict[str, list[tuple[int, RatedRule | LinearTerm]]] = defaultdict(list)
        typical, start = _typical_row(model), np.array(model.intercepts)
        self.joint: list[Line] = []
        self.divided: list[int] = []
        for number, rated in enumerate(model.rules, 1):
            body = rated.rule.body
            tests = body.conditions if isinstance(body, Conjunction) else ()
            if len(tests) == 1:
                alone[tests[0].column].append((number, rated))
            elif tests and all(t.column in typical.columns and typical.passing(t) for t in tests):
                self.divided.append(number)
                for test in tests:
                    lone = replace(rated, rule=Rule(Conjunction((test,)), rated.rule.label))
                    alone[test.column].append((number, lone))
                start -= (len(tests) - 1) * np.array(rated.weights)
                self.joint += [self._joining(number, part) for part in _overlaps(tests)]
            else:
                self.joint.append(replace(self._joining(number, body), counted=rated))
        self.joint.sort(key=lambda line: line.counted is None)
        for number, term in enumerate(model.linear, len(model.rules) + 1):
            alone[term.column].append((number, term))
        cards = [self._card(name, terms) for name, terms in alone.items()]
        self.cards = sorted(cards, key=lambda card: -card.span)
        self.parts = [Scorecard(part) for part in model.parts]
        self.start: NDArray[np.float64] = sum((card.base for card in cards), start)
        self.formula = FormulaCards(model) if model.formula else None
        self.blocks: list[Card] = [*self.cards, *(self.formula.cards if self.formula else ())]
        if model.formula:
            model.formula.add_to(self.start[:, None], typical)

    def _joining(self, number: int, body: Body) -> Line:
        rated, label = self.model.rules[number - 1], self.model.words.body(body)
        effect = self.scale.effect(rated.weights, rated.errors)
        return Line(label, effect, numbers=(number,), body=body)

    def _card(self, name: str, terms: list[tuple[int, RatedRule | LinearTerm]]) -> ColumnCard:
        part = replace(
            self.model,
            rules=tuple(term for _, term in terms if isinstance(term, RatedRule)),
            linear=tuple(term for _, term in terms if isinstance(term, LinearTerm)),
            intercepts=(0.0,) * len(self.model.intercepts),
            parts=(),
        )
        numbers = [number for number, _ in terms]
        return ColumnCard(self.model.schema.by_name[name], part, numbers, self.divided)

    @property
    def reference(self) -> Table:
        """The reference case. It lacks any value that is not known."""
        unknown: dict[str, Cells] = {
            column.name: Categories.of([None])
            if column.kind is Kind.CATEGORY
            else Numbers(np.array([np.nan]))
            for column in self.model.schema.columns
        }
        return Table({**unknown, **_typical_row(self.model).columns}, 1)

    @property
    def lines(self) -> list[Line]:
        return [*(line for card in self.blocks for line in card.lines), *self.joint]

    @property
    def conditions(self) -> list[Condition]:
        """The bands and the joined conditions that its lines and its parts' name."""
        bodies = filter(None, (line.body for line in self.joint))
        return [
            *(band for card in self.cards for band in card.bands),
            *(test for body in bodies for test in Rule(body, "").conditions()),
            *(test for part in self.parts for test in part.conditions),
        ]

    def strongest(self, most: int) -> list[tuple[str, Effect]]:
        """The lines that move the scores most over all the rows, in words. One for each column."""
        rows = self.model.rows or 2 * max((r.support for r in self.model.rules), default=0) or 1

        def spread(line: Line, card: ColumnCard | None) -> float:
            """About the standard deviation of what the line adds."""
            if card and line.slope:
                low, high = card.at(card.limits)
                return max(abs(a - b) for a, b in zip(low.values, high.values, strict=True)) / 4
            share = min(line.counted.support / rows, 1) if line.counted and not line.until else 0
            return line.effect.size * math.sqrt(share * (1 - share)) if line.effect else 0

        best = [(max(c.lines, key=partial(spread, card=c)), c) for c in self.cards]
        ranked = sorted([*best, *((line, None) for line in self.joint)], key=lambda p: -spread(*p))
        return [
            (card.worded(line) if card else line.label, line.effect)
            for line, card in ranked[:most]
            if line.effect and spread(line, card)
        ]

    @property
    def unit(self) -> str:
        """What its counts are of."""
        privacy = self.model.origin.fits[-1].privacy
        return "people" if privacy and privacy.counts_people else "rows"

    def rows(self, line: Line) -> str:
        """How many training rows a line is about, as far as that is known."""
        if line.counted is None:
            return ""
        return rows_of(self.model, line.counted)

    def share(self, line: Line) -> float | None:
        """Of those rows, the share that had the event."""
        rated, event = line.counted, self.model.event
        if event is None or rated is None or rated.precision is None:
            return None
        return rated.precision if rated.rule.label == event else 1 - rated.precision


def rows_of(model: RuleModel, rated: RatedRule) -> str:
    if not rated.support:
        return "withheld"
    return f"{'~' if is_noisy(model) else ''}{rated.support:,}{'+' if rated.partial else ''}"
