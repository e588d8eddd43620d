"""Plans a round's moves on the quadratic: add a rule, drop one, or swap one for another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.messages.queries import Slope
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.search.exact.rewrites import Rewrite
from arguendo_learners.sealed.search.joint import Admission, Derivatives, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term, columns_of
from arguendo_learners.sealed.shared.tuning import TUNING

_WORTHWHILE = 0.1
_WORTHWHILE_IF_WEAK = 0.02


@dataclass(frozen=True)
class Move:
    """One change to the model. Numbers are positions in the derivatives.

    0, the intercept's, stands for no rule. A rewrite may add and drop one more each.
    """

    added: int
    dropped: int
    expected: float
    also_added: int = 0
    also_dropped: int = 0

    def applied(self, members: tuple[int, ...]) -> tuple[int, ...]:
        kept = (m for m in members if m not in (self.dropped, self.also_dropped))
        return 0, *filter(None, (*kept, self.added, self.also_added))


@dataclass
class Lessons:
    """What trials have shown the quadratic to miss.

    It misjudges a large step, and underrates a rule that is nearly sure of its rows.
    """

    overrated: defaultdict[JointTerm, float] = field(default_factory=lambda: defaultdict(float))
    underrated: defaultdict[JointTerm, float] = field(default_factory=lambda: defaultdict(float))
    bad_swaps: set[tuple[JointTerm, JointTerm]] = field(default_factory=set)

    def fade(self) -> None:
        for errors in (self.overrated, self.underrated):
            for entry in errors:
                errors[entry] *= 0.9


class Planner:
    """Chooses moves among the entries, by the loss that each saves net of its price."""

    def __init__(
        self,
        derivatives: Derivatives,
        quadratic: Quadratic,
        prices: Prices,
        price: Floats,
        lessons: Lessons,
        spec: RunSpec,
        rewrites: Sequence[Rewrite],
        whole: bool,
    ) -> None:
        """`price` is each entry's own. A plan may be allowed to change the `whole` model."""
        self._entries, self._quadratic, self._whole = derivatives.entries, quadratic, whole
        self._lessons, self._max_rules, self._credit = lessons, spec.max_rules, prices.credit
        self._rewrites, self._toll = rewrites, prices.toll
        self._proven, self._named = (
            np.array([entry.admission is admission for entry in derivatives.entries])
            for admission in (Admission.PROVEN, Admission.NAMED)
        )
        terms = [entry.term for entry in derivatives.entries]
        self._uses, self._price = _uses(terms), price
        rules = np.array([not isinstance(term, Slope) for term in terms])
        # A rule's mirror image is as good as the rule, and a slope has no rows to share.
        correlation = _correlation(derivatives)
        mirrored = np.maximum(_overlap(derivatives), correlation.clip(max=0) ** 2)
        self._overlap = rounded(np.where(np.outer(rules, rules), mirrored, correlation**2))
        self._overlap[_same(terms)] = 1

    def charge(self, members: Sequence[int]) -> float:
        credit = sum(map(self._credit, range(self._proven[list(members)].sum() + 1)))
        columns = self._uses[list(members)].any(axis=0).sum()
        return float(self._price[list(members)].sum() + self._toll * columns) - credit

    def swaps_strangers(self, move: Move) -> bool:
        return bool(
            move.added and move.dropped and self._overlap[move.added, move.dropped] < TUNING.kin
        )

    def plan(self, members: tuple[int, ...], candidates: Sequence[int]) -> list[Move]:
        moves: list[Move] = []
        most = self._max_rules if self._whole else TUNING.moves * max(self._max_rules / 30, 1)
        patience = 0 if self._whole else TUNING.patience
        while sum(bool(move.added or self._proven[move.dropped]) for move in moves) < most:
            outsiders = [c for c in candidates if c not in members]
            move = self._rewritten(members, outsiders) or self._best_move(members, outsiders)
            if move is None:
                break
            # Weak additions wait: next round's candidates, fitted to a better model, may beat them.
            if moves and not move.dropped and move.expected < patience * moves[0].expected:
                break
            moves.append(move)
            members = move.applied(members)
        return moves

    def runners_up(self, members: Sequence[int], candidates: Sequence[int]) -> list[Term]:
        taken = {self._entries[member].term for member in members}
        outsiders = [
            c for c in candidates if self._proven[c] and self._entries[c].term not in taken
        ]
        worth = self._quadratic.outlook(members, outsiders).adding - self._price[outsiders]
        worth -= self._recall(self._lessons.overrated, outsiders)
        worth -= self._tolls(members, outsiders)[:-1, 0]
        order = np.argsort(-rounded(worth), kind="stable")
        return [self._entries[outsiders[index]].term for index in order]

    def _recall(self, errors: dict[JointTerm, float], rules: Sequence[int]) -> Floats:
        return np.array([errors.get(self._entries[rule], 0.0) for rule in rules])

    def _tolls(self, members: Sequence[int], outsiders: Sequence[int]) -> Floats:
        """Outsider × member: the tolls that a swap adds. The last row adds no term."""
        held, joining = self._uses[list(members)], self._uses[[*outsiders, 0]]
        used, left = held.any(axis=0), held.sum(axis=0) > held
        return np.asarray(self._toll * (joining @ ~left.T + left.sum(axis=1) - used.sum()))

    def _rewritten(self, members: tuple[int, ...], outsiders: list[int]) -> Move | None:
        """A rewrite of two rules, no half of which would pay by itself."""
        held = {self._entries[member].term: member for member in members if not self._named[member]}
        ready = {self._entries[o].term: o for o in outsiders if self._proven[o]}
        for rewrite in self._rewrites:
            old, new = [held.get(r, 0) for r in rewrite.old], [ready.get(r, 0) for r in rewrite.new]
            if len(old) < 2 or not all(old + new):
                continue
            move = Move(new[0], old[0], 0, sum(new[1:]), old[1])
            after = move.applied(members)
            worth = self._quadratic.saved(after) - self._quadratic.saved(members)
            worth = rounded(worth + self.charge(members) - self.charge(after))
            tried = (self._entries[new[0]], self._entries[old[0]]) in self._lessons.bad_swaps
            copies = (self._overlap[new][:, list(after[1:])] >= TUNING.near_duplicates).sum() - len(
                new
            )
            if worth >= _WORTHWHILE and not tried and not copies:
                return replace(move, expected=worth)
        return None

    def _best_move(self, members: tuple[int, ...], outsiders: list[int]) -> Move | None:
        outlook = self._quadratic.outlook(members, outsiders)
        rules, overlap = len(members) - 1, self._overlap[outsiders][:, members]
        underrated = self._recall(self._lessons.underrated, members)
        overrated = self._recall(self._lessons.overrated, outsiders)
        # Outsider × member. The last row adds nothing, and column 0 drops nothing.
        worth = np.empty((len(outsiders) + 1, len(members)))
        worth[:-1] = outlook.swapping - (underrated + overrated[:, None]) * (overlap < TUNING.kin)
        worth[-1] = outlook.dropping - underrated
        worth += self._price[list(members)]
        worth[:-1, 0] = outlook.adding - overrated
        worth[:-1] -= self._price[outsiders, None]
        worth -= self._tolls(members, outsiders)
        proven = self._proven[list(members)]
        change = np.append(self._proven[outsiders], 0)[:, None] - proven
        worth += self._credit(proven.sum() + 1) * (change > 0) - self._credit(proven.sum()) * (
            change < 0
        )
        worth[:, 1:][:, self._named[list(members[1:])]] = -np.inf
        worth[-1 if rules < self._max_rules else 0 :, 0] = -np.inf
        # A rule may join only in place of its near-duplicate.
        alike = overlap >= TUNING.near_duplicates
        alike[:, 0] = False
        worth[:-1][alike.sum(axis=1, keepdims=True) > alike] = -np.inf
        worth[:] = rounded(worth)

        for choice in np.argsort(-worth, axis=None, kind="stable").tolist():
            row, column = divmod(choice, len(members))
            added, dropped = [*outsiders, 0][row], members[column]
            if worth[row, column] < _WORTHWHILE_IF_WEAK:
                break
            if worth[row, column] < _WORTHWHILE and self._proven[[added, dropped]].any():
                continue
            if (self._entries[added], self._entries[dropped]) not in self._lessons.bad_swaps:
                return Move(added, dropped, float(worth[row, column]))
        return None


def _uses(terms: Sequence[Term]) -> Floats:
    """Term × column: 1 where it tests the column, for the columns that any term tests."""
    tested = [columns_of(term) for term in terms]
    columns = sorted({column for own in tested for column in own})
    return np.array([[column in own for column in columns] for own in tested], dtype=np.float64)


def _overlap(derivatives: Derivatives) -> Floats:
    """The share that two rules have in common, estimated from their curvatures and supports."""
    shared = derivatives.curvature.sum(axis=0)
    own, support = shared.diagonal(), derivatives.support
    contained = shared / np.maximum(np.minimum.outer(own, own), 1e-9)
    common = contained.clip(0, 1) * np.minimum.outer(support, support)
    overlap: Floats = common / np.maximum(np.add.outer(support, support) - common, 1)
    return overlap


def _correlation(derivatives: Derivatives) -> Floats:
    """Between two terms, with the rows weighted by their curvature."""
    shared = derivatives.curvature.sum(axis=0)
    covariance = shared - np.outer(shared[0], shared[0]) / max(shared[0, 0], 1e-9)
    deviations = np.sqrt(covariance.diagonal().clip(1e-3))
    return np.asarray((covariance / np.outer(deviations, deviations)).clip(-1, 1))


def _same(terms: Sequence[Term]) -> Mask:
    first: dict[Term, int] = {}
    numbers = np.array([first.setdefault(term, place) for place, term in enumerate(terms)])
    return np.asarray(numbers[:, None] == numbers)
