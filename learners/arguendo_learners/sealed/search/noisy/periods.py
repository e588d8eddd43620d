"""Under noise, the check of proportional hazards: each term's score, late against early."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.families.fitting import Limits
from arguendo_core.formats.hazards import HazardsCheck
from arguendo_core.messages.queries import WEIGHT_STEPS
from arguendo_core.statistics.mechanism import coarse
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.noisy.tracking import Tracker
from arguendo_learners.sealed.search.proportional import Tested
from arguendo_learners.sealed.search.sites import Sites

_SHARE = 0.06  # of the budget
_MOST_NOISE = (
    1.5  # times what chance gives a score: beyond it, the check would show next to nothing
)
_RADIUS = 1.2  # of a typical row's length
_LEAK = 0.15  # the share of a weight's own error that may pass for a trend


def _radius(terms: int) -> float:
    return coarse(_RADIUS * math.sqrt(1 + terms))


def share_for_check(sites: Sites, events: float, terms: int) -> float:
    """What a named fit of a time sets aside, if that buys a check worth having."""
    spec = sites.spec
    if (
        not sites.family.baseline_times
        or spec.guidance.search
        or spec.recalibrate
        or not spec.report
    ):
        return 0
    noise = _radius(terms) * sites.mechanism.noise(_SHARE)
    return _SHARE if noise < _MOST_NOISE * math.sqrt(events) / 2 else 0


def noisy_check(
    sites: Sites, tracker: Tracker, allowed: AllowedTerms, wholes: Sequence[WholeTerm], share: float
) -> HazardsCheck | None:
    """One question. The variance is chance's and the noise's, and errs on the side of caution."""
    kept = [entry.term for entry in allowed.named if entry.term in tracker.terms]
    if not (sites.family.baseline_times and tracker.entrants and sites.spec.report):
        return None
    if sites.spec.guidance.search or sites.spec.recalibrate:
        return HazardsCheck(
            reason="under noise, only a fit of named terms sets budget aside for it"
        )
    family, limits, halves = sites.family, sites.limits, sites.family.in_halves()
    if not (share and halves and kept):
        return HazardsCheck(reason="the study has too few events for it to show through the noise")
    scaling = replace(tracker.scaling(0.02), radius=_radius(len(tracker.entrants)), squares_share=0)
    (sites.family, chance), sites.limits = halves, Limits(1, 1)
    gradient, _, totals = sites.scaled_derivatives(tracker.joint(), scaling, share)
    sites.family, sites.limits = family, limits
    scales, known = scaling.scales / WEIGHT_STEPS, tracker.derivatives()
    information = known.curvature[0] * tracker.curvature[0] / known.curvature[0, 0, 0]
    assert known.noise is not None
    variance = sites.dependence * chance * information + np.diag(
        (totals.noise("gradient") / scales) ** 2
    )
    variance += _LEAK**2 * (information + known.noise[0])
    tested, scores = Tested.of(wholes, allowed, tracker.terms[1:], kept), -gradient[:, 0] / scales
    found, overall = tested.trends(scores[1:], variance[1:, 1:], np.sqrt(variance.diagonal()[1:]))
    return HazardsCheck(method="early against late", terms=found, overall=overall)
