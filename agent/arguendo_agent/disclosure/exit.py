"""The one exit for figures: it fills a reply's figures in, as far as the group rule allows."""

from dataclasses import replace
from typing import Any

import numpy as np

from arguendo_agent.disclosure.allowance import Allowance
from arguendo_core.bits import Bits
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers
from arguendo_core.statistics.statistic import Draft, OwnFigure, Statistic, is_small


class Exit:
    """For one message. `exposed` are the rows that were charged for its small figures."""

    def __init__(self, min_group: int, allowance: Allowance | None) -> None:
        self.exposed: Bits = 0
        self._min_group, self._allowance = min_group, allowance

    def fill(self, draft: Draft) -> Message:
        reply = draft.reply
        for path, figure in draft.figures.items():
            if isinstance(figure, Statistic):
                reply = _with(reply, path, self._grouped(figure).ravel())
            elif not self._small(figure).any():
                reply = _with(reply, path, figure.value)
        return reply

    def _small(self, figure: Statistic | OwnFigure) -> Any:
        small: Any = np.False_
        for sets in figure.about:
            small = small | is_small(sets.sizes, self._min_group)
        return small

    def _grouped(self, statistic: Statistic) -> Integers:
        """An entry that is withheld is a zero, as it is for no rows at all."""
        if not statistic.about:
            raise ValueError("a statistic must say which rows it is about")
        allowance, values = self._allowance, statistic.values
        if statistic.payable is None or allowance is None or not allowance.allow_rows:
            return np.where(self._small(statistic), 0, values)
        told = values.copy()
        for index, rows in enumerate(statistic.payable):
            if is_small(rows.bit_count(), self._min_group):
                paid = allowance.covers(rows)
                told[index] *= paid
                self.exposed |= rows * paid
        return told


def _with(record: Any, path: str, value: object) -> Any:
    name, _, rest = path.partition(".")
    if rest:
        value = _with(getattr(record, name), rest, value)
    elif isinstance(value, np.ndarray) and isinstance(getattr(record, name), tuple):
        value = tuple(value.tolist())
    return replace(record, **{name: value})
