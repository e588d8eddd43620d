"""How much the sites' baselines differ, and which terms mostly stand in for that difference."""

import numpy as np

from arguendo_learners.sealed.search.joint import Derivatives, Joint, Ridges
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term

FIRST_SITE_RIDGE = 2.0
_SITE_RIDGES = (0.02, 1000.0)
_CLEAR = 2.0  # log-likelihood: about two standard errors
_LITTLE_WITHIN = 0.2  # of the information on a term's weight


def likeliest_site_ridge(derivatives: Derivatives, free: int) -> float:
    """MacKay's update. The intercept takes up one site's freedom."""
    squares, freedom = derivatives.baselines
    return rounded(
        float(np.clip(max(freedom - free, freedom / 2) / (squares + 1e-4), *_SITE_RIDGES))
    )


def between_sites(sites: Sites, joint: Joint, ridges: Ridges, across: Quadratic) -> list[Term]:
    """The clear terms that hardly vary within sites, or lose most of their effect there.

    One round trip, in which every site has a free baseline. The second test is Hausman's.
    """
    derivatives = sites.derivatives(joint, every_row=True, site_ridge=_SITE_RIDGES[0])
    within, members = (
        Quadratic(derivatives, joint, sites.layout, ridges.of(joint.entries)),
        range(len(joint.entries)),
    )
    inside = within.fit(members, (1.0,))[0].weights
    wide, narrow = within.variances(members), across.variances(members)
    size = (joint.weights**2).sum(axis=1)
    clear = rounded(size / narrow / 2) > _CLEAR
    shrunk = rounded((inside * joint.weights).sum(axis=1) - size / 2) < 0
    moved = ((inside - joint.weights) ** 2).sum(axis=1) / np.maximum(wide - narrow, narrow / 10)
    # A term on few rows has a variance near its prior's, across the sites and within them.
    prior = ridges.of(joint.entries)
    uninformed = rounded((1 / wide - prior) - _LITTLE_WITHIN * (1 / narrow - prior)) < 0
    suspect = clear & (uninformed | (shrunk & (rounded(moved / 2) > _CLEAR)))
    return [term for term, found in zip(joint.terms[1:], suspect[1:], strict=True) if found]
