"""All that one quantity of a formula does, at each level of those that it interacts with."""

from collections.abc import Iterator
from dataclasses import dataclass

from arguendo.models.column_card import Card, Line
from arguendo.models.contrasts import GAP, Contrasts
from arguendo.models.effects import Effect
from arguendo.models.weights import Weights
from arguendo_core.data.table import Table
from arguendo_core.model.model import RuleModel


@dataclass(frozen=True)
class FormulaCard(Card):
    name: str
    lines: list[Line]


class FormulaCards:
    """The `cards` come in the formula's order."""

    def __init__(self, model: RuleModel) -> None:
        self.contrasts, self._weights = Contrasts(model), Weights.of(model)
        self.cards = [FormulaCard(name, [*self._lines(name)]) for name in self.contrasts.quantities]

    def _lines(self, name: str) -> Iterator[Line]:
        contrasts, settings = self.contrasts, self.contrasts.every_setting(name)
        for own in (*contrasts.of(name, settings), *contrasts.gaps(name, settings)):
            effect = None if own.change is None else self._weights.effect(own.change)
            slope = contrasts.quantities[name].slope and own.level != GAP
            yield Line(own.level.label, effect, slope=slope, where=own.where)

    def steps(self, one: Table) -> Iterator[tuple[str, Effect]]:
        """What takes the reference case to a table's only row, in words."""
        row = self.contrasts.widened(one)
        for (*others, name), change in self.contrasts.steps(row).items():
            if others:
                words = f"{', '.join(others)} and {name} together"
            else:
                words = f"{name} is {self.contrasts.value(name, row)}"
            yield words, self._weights.effect(change)
