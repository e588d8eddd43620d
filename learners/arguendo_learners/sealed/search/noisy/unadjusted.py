"""Under noise: the fit of each named term alone, where the study can spare a share for that."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.effects import Reason
from arguendo_core.lockstep import together
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.noisy.baselines import baseline_terms
from arguendo_learners.sealed.search.noisy.posterior import Posterior
from arguendo_learners.sealed.search.noisy.schedule import Schedule
from arguendo_learners.sealed.search.noisy.steps import Steps
from arguendo_learners.sealed.search.noisy.tracking import Tracker
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.tuning import TUNING

_FOR_GRADIENTS = 0.5  # about the part of a fit's budget that its last gradients get
_ASIDE = 0.08  # the share by which a log ratio may be off, for each unit of the scores' variance


class Unadjusted:
    """It sets its share aside at once, or nothing if the noise would drown what that buys.

    The model's own noise is then well under chance's, so its intervals hardly widen.
    """

    def __init__(self, sites: Sites, steps: Steps, wholes: Sequence[WholeTerm]) -> None:
        self._steps, self._count = steps, len(wholes)
        self._fits: list[tuple[Sites, WholeTerm]] = []
        self._fitted: list[tuple[Sites, Tracker, Posterior]] = []
        if not (wholes and sites.layout.exact and sites.limits):
            return
        sizes = [1 + len(baseline_terms(sites)) + len(whole.terms) for whole in wholes]
        share = TUNING.unadjusted_share * sites.mechanism.left
        noise = sites.mechanism.noise(share * _FOR_GRADIENTS, sum(sizes)) * sites.limits.gradient
        if noise > TUNING.unadjusted_noise * steps.chance:
            return
        curvature = np.linalg.norm(steps.null.curvature) * sites.rows / sites.limits.gradient
        self._curvature = float(curvature)
        for whole, size in zip(wholes, sizes, strict=True):
            own = copy(sites)
            own.mechanism = sites.mechanism.part(share * size / sum(sizes))
            self._fits.append((own, whole))

    def fit(self) -> None:
        self._fitted = together(partial(self._alone, *fit) for fit in self._fits)

    def _alone(self, sites: Sites, whole: WholeTerm) -> tuple[Sites, Tracker, Posterior]:
        baselines = baseline_terms(sites)
        schedule = Schedule.of(self._curvature / sites.mechanism.noise(1), 1, False, sites.family)
        entries = [*baselines, *(JointTerm(term, Admission.NAMED) for term in whole.terms)]
        tracker = self._steps.start(sites, schedule, entries)
        posterior = Posterior(tracker, 0, len(baselines))
        self._steps.take(sites, schedule, tracker, posterior)
        return sites, tracker, posterior

    def estimates(self, model: Tracker) -> list[Estimates | Reason]:
        """Each whole term's, with the biases that only the whole `model`'s fit can show."""
        found: list[Estimates | Reason] = []
        for sites, tracker, posterior in self._fitted:
            # With its small share, a fit alone may not have seen the tail that it clips.
            unseen = model.clipping.bias_at(tracker.clipping.limits.gradient)
            tracker.clipping.bias = max(tracker.clipping.bias, unseen)
            _, covariance = self._steps.uncertainty(sites, tracker, posterior)
            alone = estimates(sites, tracker, covariance)
            # Under a log link, the terms that are left out make a ratio vary from row to row. A
            # fit that bounds each row's pull then aims a little beside the pooled one.
            if isinstance(alone, Estimates) and sites.family.link == "log":
                bias = _ASIDE * model.spread**2 * alone.weights[:, 0]
                alone = replace(alone, covariance=alone.covariance + np.diag(bias**2))
            found.append(alone)
        return found or ["noise"] * self._count


def estimates(sites: Sites, tracker: Tracker, covariance: Floats | None) -> Estimates | Reason:
    """Those of a fit with no search, whose `covariance` leaves out the sites' baselines."""
    if covariance is None:
        return "recalibrated" if sites.spec.recalibrate else "noise"
    kept = [0, *range(len(baseline_terms(sites)) + 1, len(tracker.terms))]
    joint, unit = tracker.joint().only(kept), sites.family.unit
    return Estimates(joint.terms, joint.weights * unit, covariance * unit**2)
