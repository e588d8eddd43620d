"""Named terms whose weights the rows do not pin down."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Admission
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_UNDETERMINED = 25.0  # a variance of a weight that leaves any odds ratio plausible


def undetermined(fitting: Fitting, quadratic: Quadratic) -> list[int]:
    """Their places in the model."""
    joint = fitting.joint
    variances = quadratic.variances(range(len(joint.entries))) / fitting.sites.layout.free
    return [p for p in joint.places(Admission.NAMED)[1:] if variances[p] > _UNDETERMINED]


def hold_unbounded(fitting: Fitting, quadratic: Quadratic) -> list[Term]:
    """Give a wide prior to each such term whose weight has run away.

    No finite weight is likeliest for a term that separates the outcomes. Wald's interval would
    then allow anything, however plain the effect is.
    """
    joint, layout, prior = fitting.joint, fitting.sites.layout, TUNING.named_weight
    sizes = np.abs(joint.weights @ layout.effects.T).max(axis=1)
    places = [place for place in undetermined(fitting, quadratic) if sizes[place] > prior]
    if not places or fitting.sites.family.link == "identity":
        return []
    terms = [joint.terms[place] for place in places]
    ridge = float((layout.effects[0] ** 2).sum()) / prior**2
    fitting.ridges = replace(fitting.ridges, unbounded=dict.fromkeys(terms, ridge))
    return terms


def held_by_prior(terms: Sequence[str]) -> tuple[str, ...]:
    """What a reader must know of those terms, which are in words."""
    if not terms:
        return ()
    return (
        f"Warning: the rows do not determine the weight of: {'; '.join(terms)}. Such a term "
        "separates the outcomes, as when none of its rows has the event. Its weight is held by a "
        f"prior with a standard deviation of {TUNING.named_weight:g}, so report only the end of "
        "its interval that is nearer to no effect.",
    )
