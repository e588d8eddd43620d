"""The sites' own baselines under noise, which are fitted as terms and published apart."""

import math

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.model.training import SiteEffects
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.search.publishing import site_effects
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.site_column import SITE
from arguendo_learners.sealed.shared.tuning import TUNING


def baseline_terms(sites: Sites) -> list[JointTerm]:
    """One for each site, if the run has site effects."""
    cells = range(1, len(sites.spec.sites) + 1) if SITE in sites.schema.by_name else ()
    return [JointTerm(((0, 1 << cell),), Admission.NAMED) for cell in cells]


def confounding(sites: Sites, errors: Floats) -> float:
    """How far the scores may be biased, as noise has left the baselines unknown.

    That takes two things to be hidden: the sites' baselines, and how the terms differ between them.
    """
    noise = (errors[1 : len(baseline_terms(sites)) + 1] ** 2).mean(axis=1)
    return TUNING.typical_weight * float((noise / (noise + 1)).mean()) ** 2 if len(noise) else 0


def set_apart(
    sites: Sites, joint: Joint, errors: Floats | None
) -> tuple[Joint, Floats | None, SiteEffects | None]:
    """The model of the average site, its errors, and the baselines, which were its first terms.

    They were fitted almost freely, so that the other terms hold within sites. To predict with, they
    are drawn towards their mean as far as their noise calls for.
    """
    if not (count := len(baseline_terms(sites))):
        return joint, errors, None
    own, rest = slice(1, count + 1), [0, *range(count + 1, len(joint.entries))]
    average, mean = joint.only(rest), joint.weights[own].mean(axis=0)
    average.weights[0] += mean
    offsets = joint.weights[own] - mean
    seen = float(((offsets @ sites.layout.effects.T) ** 2).mean()) * count / max(count - 1, 1)
    noise = np.zeros(count) if errors is None else (errors[own] ** 2).mean(axis=1)
    spread = max(seen - float(noise.mean()), seen / 4, 1e-9)
    shrunken = offsets * (spread / (spread + noise))[:, None]
    baselines = dict(zip(sites.spec.sites, shrunken, strict=True))
    effects = site_effects(sites, math.sqrt(spread), baselines)
    return average, None if errors is None else errors[rest], effects
