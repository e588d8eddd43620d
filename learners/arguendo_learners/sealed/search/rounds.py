"""The rounds of the search: each gathers candidates, weighs them, and tries a plan."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np

from arguendo_core.messages.sealed import Ramp
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.search import weak
from arguendo_learners.sealed.search.bands import banded
from arguendo_learners.sealed.search.candidates import CandidateSearch
from arguendo_learners.sealed.search.columns import Spread
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.guide import Guide
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.search.planning import Lessons, Planner
from arguendo_learners.sealed.search.pooled import Evidence
from arguendo_learners.sealed.search.rewrites import Rewriter
from arguendo_learners.sealed.search.selection import Choice, Selection
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.ramps import Term
from arguendo_learners.sealed.shared.rounding import rounded

_FIRST_SPREAD = 0.5  # of the proven weights, before there are any
_RIDGES = (0.02, 50.0)
# And one more for each 5 terms. From main effects there is less far to go than from no rules.
_ROUNDS = {True: 12, False: 6}
_TUNED = 0.05  # a change in the loss, as a logarithm, that would change few choices
# In a round, on average: a run for 30 terms then stays under 150 round trips. A loss that is
# tuned as the model grows needs all its rounds.
_QUESTIONS = 5
_DISCOUNT = 0.5
_BAND_EVERY = 4  # rounds
_IDLE_ROUNDS = 2  # a round asks only some of the questions, so one idle round proves little


class Stop(StrEnum):
    NOTHING_TO_TEST = "nothing_to_test"
    CONVERGED = "converged"
    MAX_RULES = "max_rules"
    MAX_ROUNDS = "max_rounds"
    NO_SEARCH = "no_search"


class Rounds:
    """Improves the model in `fitting`. With no `spreads` it finds proven rules alone.

    `evidence` is the log of the best Bayes factor so far against a model with no terms.
    """

    def __init__(
        self, fitting: Fitting, spec: RunSpec, guide: Guide, spreads: Sequence[Spread]
    ) -> None:
        self._fitting, self._spec, self._guide, self._spreads = fitting, spec, guide, spreads
        self._pooled = pooled = fitting.pooled
        self._prices, self._lessons = Prices(pooled.grid, pooled.stake, spec.rules_only), Lessons()
        self._search = CandidateSearch(pooled, self._prices, guide, spreads, spec.max_conditions)
        self._main_effects = weak.main_effects(spreads, guide, pooled.layout)
        fitting.ridges = replace(fitting.ridges, variances=self._main_effects)
        self._rewriter = Rewriter(pooled.grid, self._search.tidied)
        self._shrinkage = weak.Shrinkage()
        self._reviewed: set[JointTerm] | None = None
        self._leads: list[Term] = []
        self._before, self.evidence = pooled.stake, 0.0
        self._given: Joint | None = None

    def run(self, on_round: Callable[[int, float], None]) -> Stop:
        fitting, most, idle = self._fitting, self._spec.max_rules, 0
        if self._guide.named or self._spec.site_effects:
            # What these explain is no credit to the search.
            fitting.settle()
            self._given = fitting.joint
            self._rebase()
        if self._main_effects:
            self._round([], opening=True)
        rounds, dared = _ROUNDS[self._spec.rules_only] + max(most, 30) // 5, False
        for done in range(rounds):
            # Large main effects may be imitating rules that would pay only together. So let some
            # in cheaply, once, while there are rounds left in which to drop them again.
            dare = idle and self._shrinkage.strained and not dared and done < rounds // 2
            self._prices.discount, dared = _DISCOUNT * bool(dare), dared or bool(dare)
            if self._spreads and done % _BAND_EVERY == _BAND_EVERY - 1:
                self._band()
            before = fitting.joint
            choice = self._round(self._search.shortlist(before, fitting.ridges.proven, self._leads))
            idle = idle + 1 if choice.joint.entries == before.entries else 0
            on_round(len(fitting.joint.entries) - 1, self._pooled.per_row(choice.loss))
            if idle >= _IDLE_ROUNDS and self._search.exhausted():
                break
            if (
                self._spreads
                and not self._pooled.tuner
                and self._pooled.asked >= _QUESTIONS * rounds
            ):
                break
        if len(fitting.joint.entries) > most:
            return Stop.MAX_RULES
        return Stop.CONVERGED if idle else Stop.MAX_ROUNDS

    def _rebase(self) -> None:
        pooled = self._pooled
        self._before = float(pooled.losses([self._given])[0]) if self._given else pooled.stake
        self._prices.set_stake(pooled.stake)

    def _band(self) -> None:
        """The published model will be in bands, so the search had best go on from those."""
        fitting, before = self._fitting, set(self._fitting.joint.terms)
        fitting.joint = banded(fitting.joint, self._pooled.grid, self._spreads)
        fitting.cut_to(self._spec.max_rules)
        if any(isinstance(term, Ramp) for term in set(fitting.joint.terms) - before):
            fitting.refit()  # the sites learn of a ramp by weighing it

    def _round(self, found: list[Term], opening: bool = False) -> Choice:
        fitting, joint = self._fitting, self._fitting.joint
        held = [i for i, entry in enumerate(joint.entries) if entry.admission is not Admission.WEAK]
        # Weighing every main effect takes many sums, and matters only while there is room.
        room = len(joint.entries) <= self._spec.max_rules
        review = room and self._main_effects and self._reviewed != {*joint.only(held).entries}
        rewrites = [] if self._spec.rules_only else self._rewriter.proposed(joint)
        found = [*found, *(rule for rewrite in rewrites for rule in rewrite.new)]
        evidence = fitting.weigh(self._candidates(joint, found, bool(review)))
        if review:
            self._review(evidence, held)
        quadratic = fitting.quadratic(evidence)
        planner = Planner(
            evidence, quadratic, self._prices, self._lessons, self._spec, rewrites, opening
        )
        choice = Selection(fitting, evidence, quadratic, planner, self._lessons).decide()
        self._lessons.fade()
        fitting.joint, self._leads = choice.joint, choice.leads
        self._learn_from(choice)
        if not choice.settled:
            fitting.refit()
        if fitting.joint.entries != joint.entries and self._pooled.retune(fitting.joint, _TUNED):
            self._rebase()
            self._reviewed = None
        return choice

    def _candidates(self, joint: Joint, found: list[Term], review: bool) -> list[JointTerm]:
        """A main effect may pass from weak to proven, and back."""
        proven = [*found, *(term for term in joint.terms if term in self._main_effects)]
        mains = self._main_effects if review else filter(self._main_effects.__contains__, proven)
        entries = [self._guide.entry(term) for term in proven]
        entries += [self._guide.entry(term, Admission.WEAK) for term in mains]
        return [entry for entry in dict.fromkeys(entries) if entry and entry not in joint.entries]

    def _review(self, evidence: Evidence, held: list[int]) -> None:
        fitting = self._fitting
        quadratic, entries = fitting.quadratic(evidence), evidence.entries
        self._shrinkage = weak.likeliest(quadratic, entries, held, self._main_effects)
        self._reviewed = {entries[place] for place in held}
        fitting.ridges = replace(fitting.ridges, weak=self._shrinkage.ridge)
        self.evidence = max(self.evidence, self._shrinkage.evidence)

    def _learn_from(self, choice: Choice) -> None:
        """Set the proven terms' ridge, and lower the prices as far as the evidence allows."""
        fitting, pooled, joint = self._fitting, self._pooled, choice.joint
        places = joint.places(Admission.PROVEN)
        proven, freedom = joint.only(places), float(choice.freedom[places].sum())
        explained = self._before - choice.loss - self._shrinkage.cost
        shrunk = joint.places(Admission.WEAK)
        squares = (joint.weights[shrunk] ** 2).sum(axis=1)
        explained -= float(fitting.ridges.of(joint.entries)[shrunk] @ squares) / 2
        self.evidence = max(self.evidence, self._prices.relent(explained, proven.terms, freedom))
        # MacKay's empirical Bayes update, made stronger the more of the loss is left unexplained:
        # a rule is chosen for its large weight in one direction, which is partly luck.
        spread = float((proven.weights**2).sum()) + _FIRST_SPREAD
        self._prices.unexplained = unexplained = min(max(choice.loss / pooled.stake, 0), 1)
        caution = 0.55 + (0.55 + 1.5 * unexplained) / pooled.layout.free
        ridge = rounded(float(np.clip(caution * (freedom + 1) / spread, *_RIDGES)))
        fitting.ridges = replace(fitting.ridges, proven=ridge)
