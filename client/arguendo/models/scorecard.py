"""A weighted model as a scorecard: what each column does alone, then the rules that join them."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from arguendo.models.column_card import ColumnCard, Line, is_noisy
from arguendo.models.effects import Effect, Scale
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.formats import model_file
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules import wording
from arguendo_core.rules.rule import Conjunction


def reads_as_scorecard(model: RuleModel) -> bool:
    """A model of version 1 has no reference case, and is listed rule by rule."""
    return model.weighted and model_file.version_of(model) > 1


class Scorecard:
    """`cards` come with the widest span first. `start` has the scores that their lines build on."""

    def __init__(self, model: RuleModel) -> None:
        self.model, self.scale = model, Scale(model)
        alone: dict[str, list[tuple[int, RatedRule | LinearTerm]]] = defaultdict(list)
        self.joint: list[Line] = []
        for number, rated in enumerate(model.rules, 1):
            body = rated.rule.body
            if isinstance(body, Conjunction) and len(body.conditions) == 1:
                alone[body.conditions[0].column].append((number, rated))
            else:
                label = wording.describe_body(body, model.schema)
                effect = self.scale.effect(rated.weights, rated.errors)
                self.joint.append(Line(label, effect, None, (number,), rated))
        for number, term in enumerate(model.linear, len(model.rules) + 1):
            alone[term.column].append((number, term))
        cards = [self._card(name, terms) for name, terms in alone.items()]
        self.cards = sorted(cards, key=lambda card: -card.span)
        self.start: NDArray[np.float64] = sum((c.base for c in cards), np.array(model.intercepts))

    def _card(self, name: str, terms: list[tuple[int, RatedRule | LinearTerm]]) -> ColumnCard:
        part = replace(
            self.model,
            rules=tuple(term for _, term in terms if isinstance(term, RatedRule)),
            linear=tuple(term for _, term in terms if isinstance(term, LinearTerm)),
            intercepts=(0.0,) * len(self.model.intercepts),
        )
        return ColumnCard(self.model.schema.by_name[name], part, [number for number, _ in terms])

    @property
    def lines(self) -> list[Line]:
        return [*(line for card in self.cards for line in card.lines), *self.joint]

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

    @cached_property
    def typical_row(self) -> Table:
        """The columns whose typical value is known."""
        typical: dict[str, Cells] = {}
        for summary in self.model.summaries:
            if summary.categories:
                typical[summary.column] = Categories.of(summary.categories[:1])
            elif summary.typical is not None:
                typical[summary.column] = Numbers(np.array([summary.typical]))
        return Table(typical | {card.column.name: card.reference for card in self.cards}, 1)

    def met_by_reference(self) -> list[Line]:
        """The joining rules that the typical values are known to meet."""
        case = self.typical_row
        return [
            line
            for line in self.joint
            if (rated := line.counted)
            and isinstance(rated.rule.body, Conjunction)
            and all(test.column in case.columns for test in rated.rule.conditions())
            and rated.rule.body.covers(case)
        ]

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
    return f"{'~' if is_noisy(model) else ''}{rated.support:,}{'+' * rated.partial}"
