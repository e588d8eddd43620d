"""The Newton steps of a fit under noise, and how sure the weights are that they reach."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.fitting import NullFit
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.hierarchy import Hierarchy
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.noisy.baselines import baseline_terms, confounding
from arguendo_learners.sealed.search.noisy.clipping import Clipping
from arguendo_learners.sealed.search.noisy.far_rows import far_row_bias
from arguendo_learners.sealed.search.noisy.posterior import Posterior
from arguendo_learners.sealed.search.noisy.schedule import Schedule
from arguendo_learners.sealed.search.noisy.screening import Screening
from arguendo_learners.sealed.search.noisy.timing import timing_covariance
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.tuning import TUNING

_LENIENT = 1.5  # a false discovery rate that gives a term more time to prove itself
_SPARE_TERMS = 3  # a round may end over the limit, so that a newcomer can oust an older term
# A radius that is more than wide may blur one step's curvature by about this share.
_WIDE, _BLUR = 1.5, 0.04
FEW_TERMS = 12  # so many add little noise to each other, and are not thinned before the end


@dataclass(frozen=True, eq=False)
class Steps:
    """What all of a run's fits start from. `chance` is the deviation that it gives a gradient.

    A bin holds a `bin_share` of the rows.
    """

    null: NullFit
    chance: float
    columns: Sequence[Column]
    allowed: AllowedTerms
    bin_share: float
    unmeasured: Callable[[Sequence[JointTerm]], list[Entrant]]

    def start(self, sites: Sites, schedule: Schedule, entries: Sequence[JointTerm]) -> Tracker:
        """The null fit with these terms, and with limits that suit the schedule's noise."""
        clipping, chance = Clipping(sites, self.null), self.chance
        terms = len(entries) + 1
        unit = sites.mechanism.noise(schedule.steps[-1].share, terms)
        noise = unit * clipping.limits.gradient
        clipping.room = round(min(max(math.sqrt(TUNING.slight_noise * chance / noise), 1), 3), 2)
        radius = TUNING.radius * clipping.room
        # Far rows must count as in a plain regression, as far as the noise allows.
        if not sites.spec.guidance.search:
            # The curvature's noise grows with the radius squared, and few events give it little.
            level = float(np.linalg.norm(self.null.curvature)) * sites.rows
            blur = unit * math.sqrt(terms) * clipping.limits.curvature * clipping.room / level
            most = min(max(math.sqrt(_BLUR / blur), _WIDE), 6)
            radius = round(min(max(math.sqrt(chance / noise), 0.8), most), 2)
        tracker = Tracker(sites, self.null, clipping, radius)
        tracker.add(self.unmeasured(entries))
        return tracker

    def take(
        self,
        sites: Sites,
        schedule: Schedule,
        tracker: Tracker,
        posterior: Posterior,
        on_round: Callable[[int, None], None] = lambda terms, loss: None,
    ) -> None:
        search, clipping, steps = sites.spec.guidance.search, tracker.clipping, schedule.steps
        screening = Screening(sites, self.columns, tracker, self.allowed)
        baselines, searched = len(baseline_terms(sites)), Counter[Clause]()
        most = sites.spec.max_rules + baselines
        for done, step in enumerate(steps):
            if step.survey:
                terms = len(tracker.terms)
                noise = sites.mechanism.noise(schedule.gradient_share(done), terms)
                clipping.survey(tracker.joint(), step.survey, noise, terms if search else 1)
                entangled = clipping.entanglement(tracker.spread)
                tracker.loosen(entangled if sites.family.baseline_times and not search else 1)
            if step.screening:
                parents = screening.parents(posterior.strengths, searched, 1.5 * self.bin_share)
                searched.update(parents := parents[: step.parents])
                tracker.add(screening.entrants(step.screening, parents)[: schedule.entrants])
                tracker.add(self._own_effects(tracker))
            tracker.measure(step.share, schedule.curvature_share)
            many = len(tracker.entrants) > FEW_TERMS
            if step.final:
                posterior.step(most, schedule.false_discoveries, tidy=True)
            elif many and (step.screening or steps[done + 1].screening):
                posterior.step(most + _SPARE_TERMS, _LENIENT, tidy=True)
            else:
                posterior.step(len(tracker.entrants), _LENIENT, tidy=False)
            on_round(len(tracker.entrants) - baselines, None)
        if schedule.timing and tracker.entrants:
            # A step goes only part of the way, as it is averaged with the earlier ones.
            posterior.widen(timing_covariance(sites, tracker, schedule.timing, len(steps) / 2))

    def _own_effects(self, tracker: Tracker) -> list[Entrant]:
        """Those that the joined rules must be measured beside."""
        lacking = Hierarchy(self.allowed, self.columns).lacking(tracker.joint().entries)
        entries = (self.allowed.entry(term, Admission.WEAK) for term in lacking)
        return self.unmeasured(list(filter(None, entries)))

    def uncertainty(
        self, sites: Sites, tracker: Tracker, fit: Posterior
    ) -> tuple[Floats | None, Floats | None]:
        """The errors and, with no search, the covariance without the sites' baselines.

        Both allow for what clipping may have biased.
        """
        clipping, errors, covariance = tracker.clipping, fit.errors, None
        if errors is None:
            return None, None
        bias = (clipping.bias + confounding(sites, errors)) / np.sqrt(tracker.variances())
        if not sites.spec.guidance.search:
            share = clipping.scale_error(tracker.spread, float(tracker.curvature.sum()))
            far = far_row_bias(sites, tracker, self.columns)
            parts = bias, share * tracker.weights[0], far, tracker.excess_errors()
            bias = np.linalg.norm(parts, axis=0)
            assert fit.covariance is not None
            whole = fit.covariance + np.diag((bias / sites.layout.effects[-1, 0]) ** 2)
            kept = [0, *range(len(baseline_terms(sites)) + 1, len(whole))]
            covariance = whole[np.ix_(kept, kept)]
        return np.hypot(errors, bias[:, None]), covariance
