"""The sites' statistics, added up: all that a search is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Integers
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Vector
from arguendo_core.statistics import residues
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic


class Totals:
    """The replies to one question. Every total comes with its noise, which may be 0."""

    def __init__(self, replies: Mapping[str, Message]) -> None:
        self._replies = replies

    @classmethod
    def of_drafts(cls, drafts: Sequence[Draft]) -> Self:
        """For a site that learns alone, where nothing leaves."""
        replies: dict[str, Any] = {}
        for number, draft in enumerate(drafts):
            vectors = tuple(
                Vector(name, figure.steps, figure.values.ravel(), own=figure.own)
                for name, figure in draft.figures.items()
                if isinstance(figure, Statistic)
            )
            replies[str(number)] = replace(draft.reply, vectors=vectors)  # type: ignore[type-var]
        return cls(replies)

    def whole(self, name: str, *shape: int) -> Integers:
        """A statistic's total, in its steps."""
        vectors = self._vectors(name)
        first = next(iter(vectors.values()), Vector())
        for site in self._replies:
            vector = vectors.get(site)
            if vector is None or (vector.bits, vector.size) != (first.bits, first.size):
                raise self._malformed(site)
        if not first.bits:
            parts = [self._shaped(site, vector.values, shape) for site, vector in vectors.items()]
            return np.asarray(np.sum(parts, axis=0))
        total = residues.signed(residues.added(list(vectors.values())), first.bits)
        return self._shaped(next(iter(vectors)), total, shape)

    def real(self, name: str, *shape: int) -> NDArray[np.float64]:
        return self.whole(name, *shape) / self._steps(name)

    def noise(self, name: str, site: str | None = None) -> float:
        """The standard deviation of the noise on each entry of `real`, or of one site's own."""
        variance = sum(v.variance for at, v in self._vectors(name).items() if site in (None, at))
        return math.sqrt(variance) / self._steps(name)

    def by_site(self, name: str, *shape: int) -> dict[str, NDArray[np.float64]]:
        """A statistic that is `own`, from the sites that give one."""
        return {
            site: self._shaped(site, vector.values, shape) / (vector.steps or 1)
            for site, vector in self._vectors(name).items()
            if vector.own
        }

    def proposed(self, name: str) -> list[Any]:
        """The rules or names that the sites sent beside their sums, without who sent which."""
        return [item for reply in self._replies.values() for item in getattr(reply, name)]

    def _vectors(self, name: str) -> dict[str, Vector]:
        return {
            site: vector
            for site, reply in self._replies.items()
            for vector in getattr(reply, "vectors", ())
            if vector.name == name
        }

    def _steps(self, name: str) -> float:
        return max((vector.steps for vector in self._vectors(name).values()), default=0) or 1

    def _shaped(self, site: str, values: Integers, shape: tuple[int, ...]) -> Integers:
        try:
            return values.reshape(shape)
        except ValueError:
            raise self._malformed(site) from None

    def _malformed(self, site: str) -> ProtocolError:
        return ProtocolError(f"site {site} sent malformed {type(self._replies[site]).__name__}.")


class Total(Protocol):
    def __call__(self, question: Message, reply: type[Message], /) -> Totals:
        """Put one question to every site."""
