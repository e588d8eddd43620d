"""Other ways to say what some of the model's rules say, with fewer rules or smaller weights.

They save no loss, so the search for errors would never find them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause, bounds, span, without
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import columns_of
from arguendo_learners.sealed.shared.tuning import TUNING

_ALIKE = 0.2  # two weights that differ by less than a factor of 2

_Rewrites = Iterator[tuple[tuple[Clause, ...], list[Clause]]]


@dataclass(frozen=True)
class Rewrite:
    old: tuple[Clause, ...]
    new: tuple[Clause, ...]


class Rewriter:
    """Proposes rewrites. `tidied` gives None for a rule that may not join."""

    def __init__(self, grid: CellGrid, tidied: Callable[[Clause], Clause | None]) -> None:
        self._grid, self._tidied = grid, tidied
        self._times_proposed: dict[Rewrite, int] = {}

    def proposed(self, joint: Joint) -> list[Rewrite]:
        """A round's rewrites, first those that were proposed least often."""
        rules = {rule: weights for rule, weights in joint.rules.items() if rule}
        found = []
        for old, new in (*self._exceptions(rules), *self._flips(rules), *self._unions(rules)):
            tidied = tuple(filter(None, map(self._tidied, new)))
            if len(tidied) == len(new):
                found.append(Rewrite(old, tidied))
        found.sort(key=lambda rewrite: self._times_proposed.get(rewrite, 0))
        for rewrite in found[: TUNING.rewrites]:
            self._times_proposed[rewrite] = self._times_proposed.get(rewrite, 0) + 1
        return found[: TUNING.rewrites]

    def _exceptions(self, rules: Mapping[Clause, Floats]) -> _Rewrites:
        """For "A, but not if B and C": "A and not B", and "A and B and not C"."""
        for wide, narrow in permutations(rules, 2):
            extra = sorted(set(narrow) - set(wide))
            if set(wide) < set(narrow) and len(extra) <= 2 and _alike(rules[wide], -rules[narrow]):
                steps = (tuple(sorted((*wide, *extra[: i + 1]))) for i in range(len(extra)))
                yield (
                    (wide, narrow),
                    [self._flipped(*pair) for pair in zip(steps, extra, strict=True)],
                )

    def _flips(self, rules: Mapping[Clause, Floats]) -> _Rewrites:
        """For "A and B", beside a rule on A's columns: "A and not B"."""
        tested = {tuple(columns_of(rule)) for rule in rules}
        for rule in rules:
            for test in rule:
                if tuple(columns_of(without(rule, test[0]))) in tested:
                    yield (rule,), [self._flipped(rule, test)]

    def _unions(self, rules: Mapping[Clause, Floats]) -> _Rewrites:
        """One rule for two that share no row, and differ in one condition."""
        for first, second in combinations(rules, 2):
            differing = sorted(set(first) ^ set(second))
            if len(differing) == 2 and _alike(rules[first], rules[second]):
                (column, one), (same, other) = differing
                if column == same and not one & other:
                    yield (first, second), [self._with(first, column, one | other)]

    def _flipped(self, rule: Clause, test: tuple[int, int]) -> Clause:
        column, mask = test
        return self._with(rule, column, self._grid.full[column] & ~mask & ~MISSING)

    def _with(self, rule: Clause, column: int, mask: int) -> Clause:
        """Empty if no one condition could name those cells."""
        known = mask & ~MISSING
        if not known or (self._grid.numeric[column] and known != span(*bounds(known))):
            return ()
        return self._grid.replaced(rule, column, mask)


def _alike(first: Floats, second: Floats) -> bool:
    gap = ((first - second) ** 2).sum() - _ALIKE * ((first**2 + second**2).sum() + 0.1)
    return rounded(float(gap)) < 0
