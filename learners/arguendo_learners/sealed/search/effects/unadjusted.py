"""With exact sums: the fit of each whole term alone. The fits share their round trips."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from arguendo_core.formats.effects import Reason
from arguendo_core.lockstep import both, together
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.levels import count_levels
from arguendo_learners.sealed.search.effects.table import Findings
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import INTERCEPT, Admission, Joint, JointTerm, Ridges
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.robust import Covariance, covariance
from arguendo_learners.sealed.search.undetermined import drop_aliased, settled, undetermined


def unadjusted(
    null: Fitting, wholes: Sequence[WholeTerm], of_formula: bool
) -> list[Estimates | Reason]:
    """By maximum likelihood, with no penalty or sign. `null` has no weight but its intercept's."""
    if not (wholes and null.sites.layout.exact):
        return ["many classes"] * len(wholes)
    if null.sites.spec.guidance.search:  # these fits must add little to a search's traffic
        null.sites.family = null.sites.family.coarsened()
    terms = [(), *dict.fromkeys(term for whole in wholes for term in whole.terms)]
    weights = np.zeros((len(terms), null.sites.layout.free))
    weights[0] = null.joint.weights[0]
    entries = (INTERCEPT, *(JointTerm(term, Admission.NAMED) for term in terms[1:]))
    null.joint, null.ridges = Joint(entries, weights), Ridges(intercept=Ridges.named)
    support = null.measured().support  # one question gives every fit its first step

    def alone(whole: WholeTerm) -> Estimates | Reason:
        places, fitting = [terms.index(term) for term in whole.terms], null.beside()
        if whole.searched:  # it may have a weight for every level, and the last is then dropped
            places.sort(key=support.__getitem__)
        fitting.keep([0, *places])
        drop_aliased(fitting)
        quadratic = settled(fitting)
        found = covariance(fitting, quadratic)
        return estimates(fitting, quadratic, found.usual if found and of_formula else found)

    return together(partial(alone, whole) for whole in wholes)


def find_effects(null: Fitting, wholes: Sequence[WholeTerm], of_formula: bool) -> Findings:
    alone, counts = both(
        lambda: unadjusted(null, wholes, of_formula), lambda: count_levels(null.sites, wholes)
    )
    return Findings(wholes, alone, *counts)


def estimates(
    fitting: Fitting, quadratic: Quadratic, found: Covariance | None
) -> Estimates | Reason:
    """Those of a settled fit."""
    sites, joint, unit = fitting.sites, fitting.joint, fitting.sites.family.unit
    if found is None:
        return "recalibrated" if sites.spec.recalibrate else "many classes"
    freedom = sites.rows - len(joint.entries) - (len(sites.spec.sites) - 1) * sites.within
    # A sandwich of few people has been widened for its degrees of freedom already.
    least_squares = sites.family.link == "identity" and not sites.spec.person
    return Estimates(
        joint.terms,
        joint.weights * unit,
        found.matrix * unit**2,
        found.robust,
        fitting.ridges.unbounded,
        [joint.terms[place] for place in undetermined(fitting, quadratic)],
        max(freedom, 1) if least_squares else None,
    )
