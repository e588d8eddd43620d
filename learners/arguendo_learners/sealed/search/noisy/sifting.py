"""A first look at every main effect of a table that has too many to fit at once."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_core.families.fitting import NullFit
from arguendo_learners.sealed.search import weak
from arguendo_learners.sealed.search.noisy.clipping import Clipping
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker, rise
from arguendo_learners.sealed.search.priors import Axes, spike_and_slab
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_CURVATURE_SHARE = 0.05  # with no terms fitted, the histograms have told most of it


def sift(
    sites: Sites, null: NullFit, effects: Sequence[Entrant], chance: float
) -> dict[Term, Axes]:
    """Each effect by itself, from the gradient of the model with no terms, in a few batches.

    It spends what brings the noise well under `chance`, a gradient's deviation in units of one
    row's limit, and at most a screening's share.
    """
    budget = sites.mechanism
    share = max(budget.share_for(TUNING.slight_noise * chance, len(effects)), TUNING.survey_share)
    share = min(share, TUNING.screening_share * budget.left)
    batches = math.ceil(len(effects) / weak.room(sites.layout))
    found = {}
    for first in range(batches):
        tracker = Tracker(sites, null, Clipping(sites, null), TUNING.radius)
        tracker.add(effects[first::batches])
        tracker.measure(share / batches, _CURVATURE_SHARE)
        derivatives = tracker.derivatives()
        assert derivatives.noise is not None
        curvature, noise = (m.diagonal(0, 1, 2) for m in (derivatives.curvature, derivatives.noise))
        gain = curvature / (derivatives.dispersion / TUNING.first_caution * curvature + noise)
        for at, (term, variance) in enumerate(zip(tracker.terms, tracker.variances(), strict=True)):
            least = TUNING.least_weak_variance * rise(term) ** 2
            unit = sites.layout.on_log_odds(max(variance, least))
            pull = gain[:, at] * tracker.gradient[:, at] / math.sqrt(unit)
            found[term] = Axes(gain[:, at] * curvature[:, at] / unit, pull)
    return {effect.entry.term: found[effect.entry.term] for effect in effects}


def promising(sifted: Mapping[Term, Axes], sites: Sites, room: int) -> list[Term]:
    """The best effects. Where few are real, only those that are half way to paying the toll."""
    sparsity = spike_and_slab(sifted, (), sites.layout)
    ridge = np.array([sparsity.ridge])
    saved = {term: rounded(float(axes.saved(ridge)[0])) for term, axes in sifted.items()}
    hopeful = [term for term in sifted if saved[term] >= sparsity.toll / 2]
    return sorted(hopeful, key=lambda term: -saved[term])[:room]
