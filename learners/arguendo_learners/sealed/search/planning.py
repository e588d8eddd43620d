"""Plans a round's moves on the quadratic: add a rule, drop one, or swap one for another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_learners.sealed.search.pooled import Evidence
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded

# Shares of the rows that either of two rules covers.
_NEAR_DUPLICATES = 0.9
_KIN = 0.5

_MOVES = 10  # in a round, for each 30 rules allowed
_WORTHWHILE = 0.1
_PATIENCE = 0.08


@dataclass(frozen=True)
class Move:
    """Numbers are positions in the evidence. 0, the intercept's, stands for no rule."""

    added: int
    dropped: int
    expected: float

    def applied(self, members: tuple[int, ...]) -> tuple[int, ...]:
        return 0, *(m for m in (*members, self.added) if m and m != self.dropped)


@dataclass
class Lessons:
    """What trials have shown the quadratic to miss.

    It cannot see a silent site's rows, and it underrates a rule that is nearly sure of its rows.
    """

    overrated: defaultdict[Clause, float] = field(default_factory=lambda: defaultdict(float))
    underrated: defaultdict[Clause, float] = field(default_factory=lambda: defaultdict(float))
    bad_swaps: set[tuple[Clause, Clause]] = field(default_factory=set)

    def fade(self) -> None:
        for errors in (self.overrated, self.underrated):
            for clause in errors:
                errors[clause] *= 0.9


class Planner:
    def __init__(
        self,
        evidence: Evidence,
        quadratic: Quadratic,
        prices: Prices,
        lessons: Lessons,
        max_rules: int,
    ) -> None:
        self._clauses, self._quadratic = evidence.clauses, quadratic
        self._lessons, self._max_rules, self._credit = lessons, max_rules, prices.credit
        self._price = np.array([prices.of(clause) for clause in evidence.clauses], dtype=float)
        self._price += prices.of_freedom * quadratic.lone_freedom()
        self._price += prices.of_majority * (2 * evidence.support > evidence.support[0])
        self._overlap = _overlap(evidence)

    def charge(self, members: Sequence[int]) -> float:
        credit = sum(map(self._credit, range(len(members))))
        return float(self._price[list(members[1:])].sum()) - credit

    def swaps_strangers(self, move: Move) -> bool:
        return bool(move.added and move.dropped and self._overlap[move.added, move.dropped] < _KIN)

    def plan(self, members: tuple[int, ...], candidates: Sequence[int]) -> list[Move]:
        moves: list[Move] = []
        while len(moves) < _MOVES * max(self._max_rules / 30, 1):
            move = self._best_move(members, [c for c in candidates if c not in members])
            if move is None:
                break
            # Weak additions wait: next round's candidates, fitted to a better model, may beat them.
            if moves and not move.dropped and move.expected < _PATIENCE * moves[0].expected:
                break
            moves.append(move)
            members = move.applied(members)
        return moves

    def runners_up(self, members: Sequence[int], candidates: Sequence[int]) -> list[Clause]:
        outsiders = [candidate for candidate in candidates if candidate not in members]
        worth = self._quadratic.outlook(members, outsiders).adding - self._price[outsiders]
        worth -= self._recall(self._lessons.overrated, outsiders)
        order = np.argsort(-rounded(worth), kind="stable")
        return [self._clauses[outsiders[index]] for index in order]

    def _recall(self, errors: dict[Clause, float], rules: Sequence[int]) -> Floats:
        return np.array([errors.get(self._clauses[rule], 0.0) for rule in rules])

    def _best_move(self, members: tuple[int, ...], outsiders: list[int]) -> Move | None:
        outlook = self._quadratic.outlook(members, outsiders)
        rules, overlap = len(members) - 1, self._overlap[outsiders][:, members]
        underrated = self._recall(self._lessons.underrated, members)
        overrated = self._recall(self._lessons.overrated, outsiders)
        # Outsider × member. The last row adds nothing, and column 0 drops nothing.
        worth = np.empty((len(outsiders) + 1, len(members)))
        worth[:-1] = outlook.swapping - (underrated + overrated[:, None]) * (overlap < _KIN)
        worth[-1] = outlook.dropping - underrated - self._credit(rules)
        worth += self._price[list(members)]
        worth[:-1, 0] = outlook.adding - overrated + self._credit(rules + 1)
        worth[:-1] -= self._price[outsiders, None]
        worth[-1 if rules < self._max_rules else 0 :, 0] = -np.inf
        # A rule may join only in place of its near-duplicate.
        alike = overlap >= _NEAR_DUPLICATES
        alike[:, 0] = False
        worth[:-1][alike.sum(axis=1, keepdims=True) > alike] = -np.inf
        worth[:] = rounded(worth)

        for choice in np.argsort(-worth, axis=None, kind="stable").tolist():
            row, column = divmod(choice, len(members))
            if worth[row, column] < _WORTHWHILE:
                break
            added, dropped = [*outsiders, 0][row], members[column]
            if (self._clauses[added], self._clauses[dropped]) not in self._lessons.bad_swaps:
                return Move(added, dropped, float(worth[row, column]))
        return None


def _overlap(evidence: Evidence) -> Floats:
    """The share that two rules have in common, estimated from their curvatures and supports."""
    shared = evidence.curvature.sum(axis=0)
    own, support = shared.diagonal(), evidence.support
    contained = shared / np.maximum(np.minimum.outer(own, own), 1e-9)
    common = contained.clip(0, 1) * np.minimum.outer(support, support)
    overlap: Floats = common / np.maximum(np.add.outer(support, support) - common, 1)
    return overlap
