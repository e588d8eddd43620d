"""The sites' statistics, added up: all that a search is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np

from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers
from arguendo_core.statistics.statistic import Draft, Statistic


class Totals:
    def __init__(self, replies: Mapping[str, Message]) -> None:
        self.sites = len(replies)
        self._replies = replies

    @classmethod
    def of_drafts(cls, drafts: Sequence[Draft]) -> Self:
        """For a site that learns alone, where nothing leaves."""
        replies = {}
        for number, draft in enumerate(drafts):
            sums = {n: s.values for n, s in draft.figures.items() if isinstance(s, Statistic)}
            replies[str(number)] = replace(draft.reply, **sums)  # type: ignore[type-var]
        return cls(replies)

    def whole(self, name: str, *shape: int) -> Integers:
        """A statistic's total, in its steps."""
        total = np.zeros(shape, dtype=np.int64)
        for site, reply in self._replies.items():
            values = np.asarray(getattr(reply, name), dtype=np.int64)
            if values.size != total.size:
                raise ProtocolError(f"site {site} sent malformed {type(reply).__name__}.")
            total += values.reshape(shape)
        return total

    def proposed(self, name: str) -> list[Any]:
        """The rules or terms that the sites sent beside their sums, without who sent which."""
        return [item for reply in self._replies.values() for item in getattr(reply, name)]


class Total(Protocol):
    def __call__(self, question: Message, reply: type[Message], /) -> Totals:
        """Put one question to every site."""
