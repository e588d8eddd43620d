"""One round's candidate rules, each with a rough estimate of its worth."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping

from arguendo_learners.sealed.shared.bins import CellGrid, Clause
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.splits import varied

_HOPELESS = -3.0  # the estimates are rough, so an amendment that looks a little worse is kept


class Finds:
    """A fresh rule would join the model; an amended one would replace one of its rules."""

    def __init__(
        self, grid: CellGrid, prices: Prices, admits: Callable[[Clause], bool], closed: set[int]
    ) -> None:
        self._grid, self._prices, self._admits, self._closed = grid, prices, admits, closed
        self._fresh: dict[Clause, tuple[float, Hashable]] = {}
        self._amended: dict[Clause, tuple[float, Hashable]] = {}

    def add_fresh(self, clause: Clause, saved: float, source: Hashable) -> None:
        clause = self._grid.tidied(clause, self._closed)
        if rounded(saved) > 0 and self._admits(clause):
            worth = rounded(saved - self._prices.of(clause))
            if clause not in self._fresh or worth > self._fresh[clause][0]:
                self._fresh[clause] = worth, source

    def add_amended(self, rule: Clause, clause: Clause, saved: float) -> None:
        clause = self._grid.tidied(clause, self._closed)
        worth = rounded(saved + self._prices.of(rule) - self._prices.of(clause))
        if self._admits(clause) and worth > self._amended.get(clause, (_HOPELESS,))[0]:
            self._amended[clause] = worth, rule

    def fresh(self) -> list[Clause]:
        return _in_turns(varied(_ranked(self._fresh), 2), self._fresh)

    def amended(self) -> list[Clause]:
        return _in_turns(_ranked(self._amended), self._amended)


def _ranked(finds: Mapping[Clause, tuple[float, Hashable]]) -> list[Clause]:
    return sorted(finds, key=lambda clause: -finds[clause][0])


def _in_turns(
    ranked: Iterable[Clause], finds: Mapping[Clause, tuple[float, Hashable]]
) -> list[Clause]:
    """Two from each source at a time: one strong column would otherwise fill the whole list."""
    taken: Counter[Hashable] = Counter()
    turn = {}
    for clause in ranked:
        source = finds[clause][1]
        turn[clause] = taken[source] // 2
        taken[source] += 1
    return sorted(turn, key=turn.__getitem__)
