"""The sites' statistics, added up: all that a search is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from arguendo_core.bits import Mask
from arguendo_core.errors import ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers, Vector
from arguendo_core.statistics import locks, residues
from arguendo_core.statistics.statistic import Draft, Statistic


class Totals:
    """`parts` is the number of places in which groups are counted: the sites, or the one study."""

    def __init__(self, replies: Mapping[str, Message], study_groups: bool = False) -> None:
        self.sites = len(replies)
        self.parts = 1 if study_groups else self.sites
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
        """A statistic's total, in its steps. An entry that was withheld is 0."""
        return self._decoded(name, shape)[0]

    def real(self, name: str, *shape: int) -> NDArray[np.float64]:
        return self.whole(name, *shape) / self._steps(name)

    def withheld(self, name: str, *shape: int) -> Mask:
        """Of `outcome_counts`: the entries that are, or may be, withheld."""
        return self._decoded(name, shape)[1]

    def noise(self, name: str) -> float:
        """The standard deviation of the noise on each entry of `real`."""
        variance = sum(vector.variance for vector in self._vectors(name).values())
        return math.sqrt(variance) / self._steps(name)

    def by_site(self, name: str, *shape: int) -> dict[str, NDArray[np.float64]]:
        """A statistic that is `own`, from the sites that give one."""
        return {
            site: self._shaped(site, vector.values, shape) / (vector.steps or 1)
            for site, vector in self._vectors(name).items()
            if vector.own
        }

    def own_noise(self, name: str) -> dict[str, float]:
        """The standard deviation of the noise on each entry of `by_site`."""
        vectors = self._vectors(name).items()
        return {site: math.sqrt(v.variance) / (v.steps or 1) for site, v in vectors if v.own}

    def proposed(self, name: str) -> list[Any]:
        """The rules or terms that the sites sent beside their sums, without who sent which."""
        return [item for reply in self._replies.values() for item in getattr(reply, name)]

    def _vectors(self, name: str) -> dict[str, Vector]:
        found = {}
        for site, reply in self._replies.items():
            if named := [v for v in getattr(reply, "vectors", ()) if v.name == name]:
                found[site] = named[0]
            elif hasattr(reply, name):
                found[site] = Vector(name, 1, np.asarray(getattr(reply, name), dtype=np.int64))
        return found

    def _steps(self, name: str) -> float:
        return max((vector.steps for vector in self._vectors(name).values()), default=0) or 1

    def _decoded(self, name: str, shape: tuple[int, ...]) -> tuple[Integers, Mask]:
        vectors = self._vectors(name)
        first = next(iter(vectors.values()), Vector())
        for site in self._replies:
            vector = vectors.get(site)
            if vector is None or (vector.bits, vector.size) != (first.bits, first.size):
                raise self._malformed(site)
        site = next(iter(vectors))
        if not first.bits:
            total = np.sum([self._shaped(s, v.values, shape) for s, v in vectors.items()], axis=0)
        elif not first.locks:
            total = residues.signed(residues.added(list(vectors.values())), first.bits)
        elif first.size % (2 * first.locks + 1):
            raise self._malformed(site)
        else:
            counts, withheld = locks.unlocked(residues.added(list(vectors.values())), first.locks)
            return self._shaped(site, counts, shape), withheld.reshape(shape)
        total = self._shaped(site, total, shape)
        return total, (total == 0) & (not first.variance)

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
