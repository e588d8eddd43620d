"""Finds the candidates worth weighing: the sites' objections, and what the pooled sums suggest.

Pooled sums show what no site can see alone: a weak pattern, or a column that is constant at each.
"""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import CategoryColumn, Column, NumberColumn
from arguendo_learners.sealed.search.exact.amendments import (
    Amendment,
    amendments,
    regrouped,
    saved_by,
)
from arguendo_learners.sealed.search.exact.bends import Bends
from arguendo_learners.sealed.search.exact.finds import Finds
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import Clause, without
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.splits import best_splits, gain
from arguendo_learners.sealed.shared.tuning import TUNING

_PARENTS = (9, 42)  # the fewest and the most in a round, however many bins each has
_SOURCES = 3  # the counter-rules take as many turns on the shortlist as this many columns do


class CandidateSearch:
    """Makes each round's shortlist. The questions that were asked longest ago go first."""

    def __init__(
        self,
        sites: Sites,
        prices: Prices,
        allowed: AllowedTerms,
        columns: Sequence[Column],
    ) -> None:
        self._sites, self._grid, self._prices = sites, sites.grid, prices
        self._allowed, self._max_conditions = allowed, sites.spec.max_conditions
        numbers = (column for column in columns if isinstance(column, NumberColumn))
        self._bends = [Bends(self._grid, column) for column in numbers if column.slopes]
        self._room = int(np.clip(TUNING.histogram_bins // self._grid.coarse.size, *_PARENTS))
        categories = (column for column in columns if isinstance(column, CategoryColumn))
        self._closed = {column.place for column in categories if not column.shares[-1]}
        self._round = 0
        self._asked: dict[Clause | Amendment, int] = {}
        self._model: list[Term] = []
        self._rules: list[Clause] = []
        self._changed = 0  # the first round with the present rules
        self.overall: Floats | None = None  # the last shortlist's histogram of all rows

    def shortlist(self, joint: Joint, ridge: float, leads: Sequence[Term]) -> list[Term]:
        """The terms worth weighing, in two round trips. `leads` are the last round's runners-up."""
        self._round += 1
        if joint.terms != self._model:
            self._model, self._rules, self._changed = joint.terms, list(joint.rules), self._round
        ridge = self._sites.layout.on_log_odds(ridge)

        # First look into and around the model's own rules, and hear the sites' objections.
        parents = [(), *self._neighbours()[: self._room * 2 // 3]]
        changes = [change for rule in self._rules for change in amendments(self._grid, rule)]
        changes = sorted(changes, key=self._last_asked)[: TUNING.amendments]
        each = min(6, -(-TUNING.counter_rules // len(self._sites.spec.sites)))
        first = self._sites.histograms(joint, parents, [change.piece for change in changes], each)
        self._asked |= dict.fromkeys([*parents, *changes], self._round)
        self.overall = first.bins[0]
        finds = Finds(self._grid, self._prices, self._admits, self._closed)
        self._read(finds, joint, ridge, parents, first.bins)
        odds = self._odds(joint)
        for change, sums in zip(changes, first.probes, strict=True):
            if sums.any():
                saved = saved_by(change.sign * odds[change.rule], sums)
                finds.add_amended(change.rule, change.amended, saved)

        # Then put the objections and their parts to every site, and extend the best finds.
        rules = [lead for lead in leads if not isinstance(lead, Slope)]
        best = list(dict.fromkeys([*rules[:2], *finds.fresh()]))
        parents = [
            clause
            for clause in best
            if len(clause) < self._max_conditions and self._last_asked(clause) < self._changed
        ][: self._room - len(parents) + 1]
        parts = [without(c, column) for c in [*first.counter_rules, *best[:6]] for column, _ in c]
        tidied = (self._grid.tidied(c, self._closed) for c in [*first.counter_rules, *parts])
        probes = list(filter(self._admits, dict.fromkeys(tidied)))
        second = self._sites.histograms(joint, parents, probes, 0)
        self._asked |= dict.fromkeys(parents, self._round)
        self._read(finds, joint, ridge, parents, second.bins)
        by_column = np.add.reduceat(self.overall, self._grid.coarse.starts[:-1], axis=1)
        everyone = by_column.max(axis=1)
        gains = gain(_net_of_intercept(second.probes, everyone).T, ridge)
        for turn, (probe, saved) in enumerate(zip(probes, gains.tolist(), strict=True)):
            finds.add_fresh(probe, saved, ("objection", turn % _SOURCES))

        found = [*finds.fresh()[: TUNING.fresh_rules], *finds.amended()[: TUNING.amended_rules]]
        return list(dict.fromkeys([*found, *self._slopes(self.overall, ridge), *leads]))

    def promising(self, terms: Sequence[Term], ridge: float, room: int) -> list[Term]:
        """The slopes, and as many lone conditions as there is `room` for, the likeliest first."""
        bins, worth = self._grid.coarse, {}
        for term in terms:
            if self.overall is not None and not isinstance(term, Slope) and self._admits(term):
                ((column, mask),) = term
                sums = self.overall[:, slice(*bins.starts[column:][:2])]
                inside = sums @ [mask & cells == cells for cells in bins.masks[column]]
                net = _net_of_intercept(inside[None], sums.sum(axis=1))
                saved = gain(net.T, self._sites.layout.on_log_odds(ridge)).item()
                worth[term] = rounded(saved - self._prices.of(term))
        best = sorted(worth, key=lambda term: -worth[term])[:room]
        return [*best, *(term for term in terms if isinstance(term, Slope))]

    def tidied(self, clause: Clause) -> Clause | None:
        """The clause in its simplest words, or None if it may not join the model."""
        clause = self._grid.tidied(clause, self._closed)
        return clause if self._admits(clause) else None

    def _admits(self, clause: Clause) -> bool:
        fresh = len(clause) <= self._max_conditions and clause not in self._rules
        return fresh and self._allowed.entry(clause) is not None

    def _slopes(self, histogram: Floats, ridge: float) -> list[Slope]:
        """The most promising slopes, with at most two from any one column."""
        held = [term for term in self._model if isinstance(term, Slope)]
        worth: dict[Slope, float] = {}
        for bends in self._bends:
            rated = {
                slope: rounded(saved - self._prices.of(slope))
                for slope, saved in bends.rated(histogram, held, ridge)
                if slope not in held and self._allowed.entry(slope)
            }
            worth |= {r: rated[r] for r in sorted(rated, key=lambda slope: -rated[slope])[:2]}
        return sorted(worth, key=lambda slope: -worth[slope])[: TUNING.slopes]

    def exhausted(self) -> bool:
        """Whether every rule, whole and less a condition, was surveyed under the present rules."""
        return all(self._last_asked(clause) >= self._changed for clause in self._neighbours())

    def _last_asked(self, question: Clause | Amendment) -> int:
        return self._asked.get(question, 0)

    def _neighbours(self) -> list[Clause]:
        shorter = [without(rule, column) for rule in self._rules for column, _ in rule]
        return sorted(filter(None, dict.fromkeys([*self._rules, *shorter])), key=self._last_asked)

    def _odds(self, joint: Joint) -> dict[Clause, Floats]:
        return {rule: self._sites.layout.log_odds(w) for rule, w in joint.rules.items()}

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
    """Rules' sums with the intercept free to move, which leaves a wide rule less curvature."""
    gradient, curvature = np.split(totals, 2, axis=1)
    share = curvature / np.maximum(np.split(everyone, 2)[1], 1e-9)
    return np.hstack([gradient, curvature * (1 - share).clip(0.1, 1)])
