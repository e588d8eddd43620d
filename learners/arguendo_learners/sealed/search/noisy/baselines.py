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
    """With site effects: one for each site but the first, whose baseline is the intercept."""
    cells = range(2, len(sites.spec.sites) + 1) if SITE in sites.schema.by_name else ()
    return [JointTerm(((0, 1 << cell),), Admission.NAMED) for cell in cells]


def _variances(sites: Sites, errors: Floats) -> Floats:
    """Of each baseline. Half of its term's variance is that of the first site's."""
    return np.asarray((errors[1 : len(baseline_terms(sites)) + 1] ** 2).mean(axis=1) / 2)


def confounding(sites: Sites, errors: Floats) -> float:
    """How far the scores may be biased, as noise has left the baselines unknown.

    That takes two things to be hidden: the sites' baselines, and how the terms differ between them.
    """
    noise = _variances(sites, errors)
    return TUNING.typical_weight * float((noise / (noise + 1)).mean()) ** 2 if len(noise) else 0


def set_apart(
    sites: Sites, joint: Joint, errors: Floats | None
) -> tuple[Joint, Floats | None, SiteEffects | None]:
    """The model of the average site, its errors, and the baselines, which were its first terms.

    They were fitted almost freely, so that the other terms hold within sites. To predict with, they
    are drawn towards their mean as far as their noise calls for.
    """
    if SITE not in sites.schema.by_name:
        return joint, errors, None
    count = len(sites.spec.sites)
    rest, levels = [0, *range(count, len(joint.entries))], joint.weights[:count].copy()
    levels[0] = 0
    average, offsets = joint.only(rest), levels - levels.mean(axis=0)
    average.weights[0] += levels.mean(axis=0)
    seen = float(((offsets @ sites.layout.effects.T) ** 2).mean()) * count / max(count - 1, 1)
    noise = 0 if errors is None else float(_variances(sites, errors).sum()) / max(count - 1, 1)
    spread = max(seen - noise, seen / 4, 1e-9)
    shrunken = offsets * spread / (spread + noise)
    baselines = dict(zip(sites.spec.sites, shrunken, strict=True))
    effects = site_effects(sites, math.sqrt(spread), baselines)
    return average, None if errors is None else errors[rest], effects
