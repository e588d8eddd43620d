"""Puts a plan to the sites, and keeps only as much of it as their true losses bear out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.search.exact.planning import Lessons, Move, Planner
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Derivatives, Joint
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING


@dataclass(frozen=True, eq=False)
class Choice:
    """A round's model. `settled` weights need no further step. `leads` are the runners-up."""

    joint: Joint
    loss: float
    freedom: Floats
    settled: bool
    leads: list[Term]


@dataclass(frozen=True, eq=False)
class _Stage:
    """A model that the sites have tried. `cost` adds the ridge and the prices to its `loss`."""

    joint: Joint
    members: tuple[int, ...]
    loss: float
    cost: float


class Selection:
    """One round's choice among the rules of the `derivatives`."""

    def __init__(
        self,
        fitting: Fitting,
        derivatives: Derivatives,
        quadratic: Quadratic,
        planner: Planner,
        lessons: Lessons,
    ) -> None:
        self._sites, self._ridges, self._derivatives = fitting.sites, fitting.ridges, derivatives
        self._quadratic, self._planner, self._lessons = quadratic, planner, lessons
        self._start = tuple(range(len(fitting.joint.entries)))

    def decide(self) -> Choice:
        """One round trip, or two if a move fails that good ones were planned on."""
        heard = np.flatnonzero(self._derivatives.support).tolist()
        moves = self._planner.plan(self._start, heard)
        best, settled, good = self._try(moves)
        if good != moves[: len(good)]:
            second = self._try(
                self._planner.plan(
                    self._start, [rule for m in good for rule in (m.added, m.also_added)]
                )
            )
            if second[0].cost < best.cost:
                best, settled, _ = second
        freedom = self._quadratic.freedom(best.members)
        leads = self._planner.runners_up(best.members, heard)[: TUNING.runners_up]
        return Choice(best.joint, best.loss, freedom, settled, leads)

    def _try(self, moves: list[Move]) -> tuple[_Stage, bool, list[Move]]:
        """The best stage of a plan, whether it saved what was expected, and the moves that paid."""
        path = [self._start]
        for move in moves:
            path.append(move.applied(path[-1]))
        # A swap of unrelated rules is also tried half done, to show which half is to blame.
        halved = [i for i, move in enumerate(moves) if self._planner.swaps_strangers(move)]
        stages = self._stages([*path, *((*path[i], moves[i].added) for i in halved)])
        halves = dict(zip(halved, stages[len(path) :], strict=True))

        good = []
        for index, move in enumerate(moves):
            before, after = stages[index : index + 2]
            if after.cost < before.cost:
                good.append(move)
            else:
                self._learn_from(move, before, halves.get(index), after)
        last = min(range(len(path)), key=lambda index: stages[index].cost)
        saved = stages[0].cost - stages[last].cost
        expected = sum(move.expected for move in moves[:last])
        return stages[last], abs(saved - expected) < max(1.0, 0.15 * saved), good

    def _stages(self, sets: Sequence[tuple[int, ...]]) -> list[_Stage]:
        """Each set of rules with the best weights of a line search, all in one round trip."""
        lines = [self._quadratic.fit(members, self._paces(members)) for members in sets]
        losses = iter(self._sites.losses([joint for line in lines for joint in line]).tolist())
        stages = []
        for members, line in zip(sets, lines, strict=True):
            charge, tried = self._planner.charge(members), []
            for joint, loss in zip(line, losses, strict=False):
                cost = rounded(loss + charge + self._ridges.penalty(joint))
                tried.append(_Stage(joint, members, loss, cost))
            stages.append(min(tried, key=lambda stage: stage.cost))
        return stages

    def _paces(self, members: tuple[int, ...]) -> tuple[float, ...]:
        if members == self._start:
            return 0.0, 0.4, 1.0
        # Once a rule has left, only the whole step makes up for it.
        return (0.4, 1.0) if members[: len(self._start)] == self._start else (1.0,)

    def _learn_from(self, move: Move, before: _Stage, half: _Stage | None, after: _Stage) -> None:
        added, dropped = (self._derivatives.entries[rule] for rule in (move.added, move.dropped))
        shortfall = move.expected + after.cost - before.cost
        if not move.dropped or (half and half.cost > before.cost):
            self._lessons.overrated[added] += shortfall
        elif half or not move.added:
            self._lessons.underrated[dropped] += shortfall
        if move.added and move.dropped:
            self._lessons.bad_swaps.add((added, dropped))
