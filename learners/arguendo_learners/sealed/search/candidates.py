"""Finds the candidates worth weighing: the sites' objections, and what the pooled sums suggest.

Pooled sums show what no site can see alone: a weak pattern, or a column that is constant at each.
"""

from collections.abc import Sequence

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.sealed import Ramp
from arguendo_learners.sealed.search.amendments import (
    Amendment,
    amendments,
    regrouped,
    saved_by,
)
from arguendo_learners.sealed.search.bends import Bends
from arguendo_learners.sealed.search.columns import NumberSpread, Spread
from arguendo_learners.sealed.search.finds import Finds
from arguendo_learners.sealed.search.guide import Guide
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.pooled import PooledLoss
from arguendo_learners.sealed.shared.bins import Clause, without
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.ramps import Term
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.splits import best_splits, gain

# What one round has room for.
_OBJECTIONS = 16  # from all the sites together
_BINS = 2800
_PARENTS = (9, 42)
_PIECES = 120
_FRESH = 24
_AMENDED = 14
_RAMPS = 6
_SOURCES = 3  # the objections take as many turns on the shortlist as this many columns do


class CandidateSearch:
    """A round has room for only some questions, so those asked longest ago go first."""

    def __init__(
        self,
        pooled: PooledLoss,
        prices: Prices,
        guide: Guide,
        spreads: Sequence[Spread],
        max_conditions: int,
    ) -> None:
        self._pooled, self._grid, self._prices = pooled, pooled.grid, prices
        self._guide, self._max_conditions = guide, max_conditions
        numbers = (spread for spread in spreads if isinstance(spread, NumberSpread))
        self._bends = [Bends(self._grid, spread) for spread in numbers if len(spread.points) > 2]
        self._room = int(np.clip(_BINS // self._grid.coarse.size, *_PARENTS))
        self._round = 0
        self._closed: set[int] = set()
        self._asked: dict[Clause | Amendment, int] = {}
        self._model: list[Term] = []
        self._rules: list[Clause] = []
        self._changed = 0  # the first round with the present rules

    def shortlist(self, joint: Joint, ridge: float, leads: Sequence[Term]) -> list[Term]:
        """Two round trips. `leads` are the last round's runners-up."""
        self._round += 1
        if joint.terms != self._model:
            self._model, self._rules, self._changed = joint.terms, list(joint.rules), self._round
        ridge = self._pooled.layout.on_log_odds(ridge)

        # First look into and around the model's own rules, and hear the sites' objections.
        parents = [(), *self._neighbours()[: self._room * 2 // 3]]
        changes = [change for rule in self._rules for change in amendments(self._grid, rule)]
        changes = sorted(changes, key=self._last_asked)[:_PIECES]
        each = min(6, -(-_OBJECTIONS // self._pooled.sites))
        first = self._pooled.survey(joint, parents, [change.piece for change in changes], each)
        self._asked |= dict.fromkeys([*parents, *changes], self._round)
        if self._round == 1:
            others = first.histograms[0][:, self._grid.coarse.starts[1:] - 1].any(axis=0)
            self._closed = set(np.flatnonzero(~(others | self._grid.numeric)).tolist())
        finds = Finds(self._grid, self._prices, self._admits, self._closed)
        self._read(finds, joint, ridge, parents, first.histograms)
        odds = self._odds(joint)
        for change, sums in zip(changes, first.totals, strict=True):
            if sums.any():
                saved = saved_by(change.sign * odds[change.rule], sums)
                finds.add_amended(change.rule, change.amended, saved)

        # Then put the objections and their parts to every site, and extend the best finds.
        rules = [lead for lead in leads if not isinstance(lead, Ramp)]
        best = list(dict.fromkeys([*rules[:2], *finds.fresh()]))
        parents = [
            clause
            for clause in best
            if len(clause) < self._max_conditions and self._last_asked(clause) < self._changed
        ][: self._room - len(parents) + 1]
        parts = [without(c, column) for c in [*first.objections, *best[:6]] for column, _ in c]
        tidied = (self._grid.tidied(c, self._closed) for c in [*first.objections, *parts])
        probes = list(filter(self._admits, dict.fromkeys(tidied)))
        second = self._pooled.survey(joint, parents, probes, 0)
        self._asked |= dict.fromkeys(parents, self._round)
        self._read(finds, joint, ridge, parents, second.histograms)
        everyone = first.histograms[0, :, : self._grid.coarse.starts[1]].sum(axis=1)
        gains = gain(_net_of_intercept(second.totals, everyone).T, ridge)
        for turn, (probe, saved) in enumerate(zip(probes, gains.tolist(), strict=True)):
            finds.add_fresh(probe, saved, ("objection", turn % _SOURCES))

        found = [*finds.fresh()[:_FRESH], *finds.amended()[:_AMENDED]]
        return list(dict.fromkeys([*found, *self._ramps(first.histograms[0], ridge), *leads]))

    def tidied(self, clause: Clause) -> Clause | None:
        """In its simplest words, or None if it may not join the model."""
        clause = self._grid.tidied(clause, self._closed)
        return clause if self._admits(clause) else None

    def _admits(self, clause: Clause) -> bool:
        fresh = len(clause) <= self._max_conditions and clause not in self._rules
        return fresh and self._guide.entry(clause) is not None

    def _ramps(self, histogram: Floats, ridge: float) -> list[Ramp]:
        """The best two of each column, as far as there is room."""
        held = [term for term in self._model if isinstance(term, Ramp)]
        worth: dict[Ramp, float] = {}
        for bends in self._bends:
            rated = {
                ramp: rounded(saved - self._prices.of(ramp))
                for ramp, saved in bends.rated(histogram, held, ridge)
                if ramp not in held and self._guide.entry(ramp)
            }
            worth |= {r: rated[r] for r in sorted(rated, key=lambda ramp: -rated[ramp])[:2]}
        return sorted(worth, key=lambda ramp: -worth[ramp])[:_RAMPS]

    def exhausted(self) -> bool:
        """Whether every rule, whole and less a condition, was surveyed under the present rules."""
        return all(self._last_asked(clause) >= self._changed for clause in self._neighbours())

    def _last_asked(self, question: Clause | Amendment) -> int:
        return self._asked.get(question, 0)

    def _neighbours(self) -> list[Clause]:
        shorter = [without(rule, column) for rule in self._rules for column, _ in rule]
        return sorted(filter(None, dict.fromkeys([*self._rules, *shorter])), key=self._last_asked)

    def _odds(self, joint: Joint) -> dict[Clause, Floats]:
        return {rule: self._pooled.layout.log_odds(w) for rule, w in joint.rules.items()}

    def _read(
        self, finds: Finds, joint: Joint, ridge: float, parents: list[Clause], histograms: Floats
    ) -> None:
        if not parents:
            return
        grid, odds = self._grid, self._odds(joint)
        net = [parent in odds for parent in parents]
        most = [4 if parent else 2 * self._room for parent in parents]
        for split in best_splits(grid, grid.coarse, parents, histograms, net, ridge, most):
            finds.add_fresh(split.clause, split.gain, split.column)
            if split.parent and split.parent in odds:
                finds.add_amended(split.parent, split.clause, split.gain)
        surveyed = dict(zip(parents, histograms, strict=True))
        for rule in self._rules:
            for column, _ in rule:
                histogram = surveyed.get(without(rule, column))
                if histogram is not None and not grid.numeric[column]:
                    for clause, saved in regrouped(grid, rule, column, odds[rule], histogram):
                        finds.add_amended(rule, clause, saved)


def _net_of_intercept(totals: Floats, everyone: Floats) -> Floats:
    """The intercept moves too, which leaves a wide rule less curvature of its own."""
    gradient, curvature = np.split(totals, 2, axis=1)
    share = curvature / np.maximum(np.split(everyone, 2)[1], 1e-9)
    return np.hstack([gradient, curvature * (1 - share).clip(0.1, 1)])
