"""The rounds of the search: each gathers candidates, weighs them, and tries a plan."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.lockstep import both
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.exact.bands import banded
from arguendo_learners.sealed.search.exact.candidates import CandidateSearch
from arguendo_learners.sealed.search.exact.crude import CrudeEffects
from arguendo_learners.sealed.search.exact.main_effects import MainEffects
from arguendo_learners.sealed.search.exact.planning import Lessons, Planner
from arguendo_learners.sealed.search.exact.rewrites import Rewrite, Rewriter
from arguendo_learners.sealed.search.exact.selection import Choice, Selection
from arguendo_learners.sealed.search.exact.tariff import Tariff
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.hierarchy import Hierarchy
from arguendo_learners.sealed.search.joint import Admission, Derivatives, Joint, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.result import Stop
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_FIRST_SQUARES = 0.5  # of the proven weights, before there are any
_RIDGES = (0.02, 50.0)
_SETTLED = 0.05  # a change in the family, as a logarithm, that would change few choices


class Rounds:
    """Improves the model in `fitting`.

    `evidence` is the log of the best Bayes factor so far against a model with no terms.
    """

    def __init__(self, fitting: Fitting, allowed: AllowedTerms, columns: Sequence[Column]) -> None:
        self._fitting, self._allowed, self._columns = fitting, allowed, columns
        self._sites = sites = fitting.sites
        self._spec = sites.spec
        self._prices, self._lessons = Prices(sites.grid, sites.null_loss), Lessons()
        self._search = CandidateSearch(sites, self._prices, allowed, columns)
        self._effects = MainEffects(sites, allowed, columns)
        fitting.ridges = replace(fitting.ridges, variances=self._effects.variances)
        self._rewriter = Rewriter(sites.grid, self._search.tidied)
        self._crude, self._hierarchy = CrudeEffects(fitting), Hierarchy(allowed, columns)
        self._tariff = Tariff(sites.grid, self._prices, self._crude, self._hierarchy)
        self._leads: list[Term] = []
        self._before, self.evidence = sites.null_loss, 0.0
        self._given: Joint | None = None

    def run(self, on_round: Callable[[int, float], None]) -> Stop:
        fitting, sites, most, idle = self._fitting, self._sites, self._spec.max_rules, 0
        if self._allowed.named or self._spec.site_effects:
            # What these explain is no credit to the search.
            family = sites.family
            fitting.settle()
            self._given = fitting.joint
            self._rebase(fitting.reweigh() or sites.family != family)
        if self._effects.variances:
            opening = self._round([], opening=True)
            freedom = opening.freedom[opening.joint.places(Admission.WEAK)] / sites.layout.free
            if len(freedom) and rounded(float(freedom.mean())) < TUNING.least_weak_freedom:
                self._prices.stay_strict()
        rounds, dared = TUNING.rounds + max(most, 30) // 5, False
        for done in range(rounds):
            # Once, while there are rounds left in which to drop again what the discount lets in.
            strained = self._effects.shrinkage.strained
            dare = bool(idle) and strained and not dared and done < rounds // 2
            self._prices.discount, dared = TUNING.discount if dare else 0, dared or dare
            if (done + 1) % TUNING.band_every == 0:
                self._band()
            before = fitting.joint
            choice = self._round(self._search.shortlist(before, fitting.ridges.proven, self._leads))
            idle = idle + 1 if choice.joint.entries == before.entries else 0
            on_round(len(fitting.joint.entries) - 1, sites.per_row(choice.loss))
            if idle >= TUNING.idle_rounds and self._search.exhausted():
                break
            if sites.family.has_classes and sites.asked >= TUNING.questions * rounds:
                break
        full = len(fitting.joint.entries) > most
        if len(fitting.joint.entries) > 1 + len(self._allowed.named):
            self._prune()
        if full:
            return Stop.MAX_RULES
        return Stop.CONVERGED if idle else Stop.MAX_ROUNDS

    def _rebase(self, new_family: bool) -> None:
        """Measure the losses against which the search's gains are judged."""
        sites = self._sites
        if new_family:
            self._fitting.measure_null_loss()
        self._before = float(sites.losses([self._given])[0]) if self._given else sites.null_loss
        self._prices.null_loss = sites.null_loss

    def _round(self, found: list[Term], opening: bool = False) -> Choice:
        fitting, joint = self._fitting, self._fitting.joint
        effects = self._effects
        review = effects.due(joint)
        mains = effects.to_weigh(joint, self._search.overall) if review else []
        rewrites = self._rewriter.proposed(joint)
        found = [*found, *(rule for rewrite in rewrites for rule in rewrite.new)]
        found += [own for term in joint.terms for own in self._hierarchy.simpler(term)]
        taken = {*joint.terms, *found, *mains}
        simpler = [own for term in found for own in self._hierarchy.simpler(term)]
        room = max(TUNING.conditions, TUNING.weighed - len(taken))
        fresh = [own for own in simpler if own not in taken]
        found += [own for own in simpler if own in taken]
        found += self._search.promising(fresh, fitting.ridges.proven, room)
        derivatives = self._weighed(self._candidates(joint, found, mains))
        if review:
            effects.review(joint, derivatives.entries, fitting.quadratic(derivatives))
            fitting.ridges = replace(fitting.ridges, weak=effects.shrinkage.ridge)
            self._prices.toll = effects.toll
            self.evidence = max(self.evidence, effects.shrinkage.evidence)
        quadratic = fitting.quadratic(derivatives)
        price = self._tariff.in_search(derivatives, quadratic)
        choice = self._chosen(derivatives, quadratic, price, rewrites, whole=opening)
        self._lessons.fade()
        fitting.joint, self._leads = choice.joint, choice.leads
        self._learn_from(choice)
        if not choice.settled:
            fitting.step()
        moved = fitting.joint.entries != joint.entries
        if moved and any(both(lambda: fitting.refit_family(_SETTLED), fitting.reweigh)):
            self._rebase(new_family=True)
            effects.forget()
        return choice

    def _prune(self) -> None:
        """Keep only the terms that earn their place in the model as it will be read."""
        fitting = self._fitting
        self._band()
        self._prices.stay_strict()  # no credit keeps a term in
        lacking = self._hierarchy.lacking(fitting.joint.entries)
        weak = (
            self._allowed.entry(t, Admission.WEAK) for t in lacking if t in self._effects.variances
        )
        derivatives = self._weighed([*filter(None, weak)])
        quadratic = fitting.quadratic(derivatives)
        price = self._tariff.at_end(derivatives, quadratic)
        fitting.joint = self._chosen(derivatives, quadratic, price, [], whole=True).joint

    def _band(self) -> None:
        self._fitting.joint = banded(self._fitting.joint, self._sites.grid, self._columns)
        self._fitting.cut_to(self._spec.max_rules)

    def _weighed(self, candidates: list[JointTerm]) -> Derivatives:
        """The derivatives by the model's terms and these, whose crude effects are then known."""
        fitting = self._fitting
        terms = [entry.term for entry in (*fitting.joint.entries, *candidates)]
        return both(lambda: fitting.derivatives(candidates), lambda: self._crude.measure(terms))[0]

    def _chosen(
        self,
        derivatives: Derivatives,
        quadratic: Quadratic,
        price: Floats,
        rewrites: Sequence[Rewrite],
        whole: bool,
    ) -> Choice:
        lessons = self._lessons
        planner = Planner(
            derivatives, quadratic, self._prices, price, lessons, self._spec, rewrites, whole
        )
        return Selection(self._fitting, derivatives, quadratic, planner, lessons).decide()

    def _candidates(self, joint: Joint, found: list[Term], mains: list[Term]) -> list[JointTerm]:
        """The entries to weigh. A main effect may pass from weak to proven, and back."""
        effects = self._effects.variances
        proven = [*found, *(term for term in joint.terms if term in effects)]
        mains = [*mains, *(term for term in proven if term in effects)]
        entries = [self._allowed.entry(term) for term in proven]
        entries += [self._allowed.entry(term, Admission.WEAK) for term in mains]
        return [entry for entry in dict.fromkeys(entries) if entry and entry not in joint.entries]

    def _learn_from(self, choice: Choice) -> None:
        """Set the proven terms' ridge, and lower the prices as far as the evidence allows."""
        fitting, sites, joint = self._fitting, self._sites, choice.joint
        places = joint.places(Admission.PROVEN)
        proven, freedom = joint.only(places), float(choice.freedom[places].sum())
        explained, shrunk = self._before - choice.loss, joint.places(Admission.WEAK)
        squares = (joint.weights[shrunk] ** 2).sum(axis=1)
        explained -= float(fitting.ridges.of(joint.entries)[shrunk] @ squares) / 2
        chosen = places
        if self._effects.toll:  # the weak effects too were picked from many
            chosen = [*places, *shrunk]
        else:
            explained -= self._effects.shrinkage.cost
        terms, weights = joint.only(chosen).terms, float(choice.freedom[chosen].sum())
        self.evidence = max(self.evidence, self._prices.relent(explained, terms, weights))
        # MacKay's empirical Bayes update, with caution. Luck works in one of the free directions.
        scatter = float((proven.weights**2).sum()) + _FIRST_SQUARES
        self._prices.unexplained = unexplained = min(max(choice.loss / sites.null_loss, 0), 1)
        luck = TUNING.caution + TUNING.caution_if_unexplained * unexplained
        caution = TUNING.caution + luck / sites.layout.free
        ridge = rounded(float(np.clip(caution * (freedom + 1) / scatter, *_RIDGES)))
        fitting.ridges = replace(fitting.ridges, proven=ridge)
