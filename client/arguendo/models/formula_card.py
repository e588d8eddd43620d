"""All that one quantity of a formula does, at each level of those that it interacts with."""

from collections.abc import Iterator
from dataclasses import dataclass

from arguendo.models.column_card import Card, Line
from arguendo.models.contrasts import GAP, Contrasts
from arguendo.models.effects import Effect
from arguendo.models.weights import Weights
from arguendo_core import text
from arguendo_core.data.table import Table
from arguendo_core.model.model import RuleModel


@dataclass(frozen=True)
class FormulaCard(Card):
    name: str
    title: str
    lines: list[Line]


class FormulaCards:
    """The `cards` come in the formula's order."""

    def __init__(self, model: RuleModel) -> None:
        self.contrasts, self._weights = Contrasts(model), Weights.of(model)
        self.cards = [
            FormulaCard(name, own.title, [*self._lines(name)])
            for name, own in self.contrasts.quantities.items()
        ]

    def _lines(self, name: str) -> Iterator[Line]:
        contrasts, settings = self.contrasts, self.contrasts.every_setting(name)
        for own in (*contrasts.of(name, settings), *contrasts.gaps(name, settings)):
            effect = None if own.change is None else self._weights.effect(own.change)
            slope = contrasts.quantities[name].slope and own.level != GAP
            yield Line(own.level.label, effect, slope=slope, where=own.where)

    def steps(self, one: Table) -> Iterator[tuple[str, Effect]]:
        """What takes the reference case to a table's only row, in words."""
        row = self.contrasts.widened(one)
        for names, change in self.contrasts.steps(row).items():
            titles = text.listed((self.contrasts.quantities[name].title for name in names), None)
            if names[1:]:
                words = f"{titles} together"
            else:
                words = f"{titles} is {self.contrasts.value(names[0], row)}"
            yield words, self._weights.effect(change)
