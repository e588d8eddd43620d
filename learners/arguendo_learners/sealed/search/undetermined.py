"""Named terms whose weights the rows do not pin down."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Admission, Joint
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_UNDETERMINED = 25.0  # a variance of a weight that leaves any odds ratio plausible
_ADRIFT = 0.02  # a longer step than this is not the last of a weight that has an optimum
_NEAR = 0.05  # with less to gain, a weight that has an optimum is within a third of an error of it
_NO_LOSS = 0.01  # where a weight that the rows bound would lose about a half
# A term repeats others if they leave so small a share of its information, or only rounding's.
_ALIASED, _ROUNDING = 1e-5, 2e-4


def drop_aliased(fitting: Fitting, of_formula: bool = False) -> list[Term]:
    """Take out each named term that those before it, or the sites' baselines, add up to.

    It comes at the start of a fit, whose first step needs the same derivatives. A formula's column
    with no rows goes too, while guidance's stays to be shown.
    """
    derivatives, free = fitting.measured(), fitting.sites.layout.free
    quadratic, joint, kept = fitting.quadratic(derivatives), fitting.joint, [0]
    quadratic.set_ridges(np.full(len(joint.entries), _ROUNDING * _ALIASED))
    for_each_row = free / quadratic.variances(kept)[0] / derivatives.support[0]
    least = _ALIASED * derivatives.support * for_each_row + _ROUNDING
    least *= (derivatives.support > 0) | of_formula
    before: Floats = np.zeros(1)
    for place in range(1, len(joint.entries)):
        # A narrow difference of two wide terms is blurred by their rounding, so it shows in them.
        left = free / quadratic.variances([*kept, place])
        if not (left < np.minimum(least[[*kept, place]], np.append(before / 2, np.inf)))[1:].any():
            kept, before = [*kept, place], left
    fitting.keep(kept)
    return [term for place, term in enumerate(joint.terms) if place not in kept]


def undetermined(fitting: Fitting, quadratic: Quadratic) -> list[int]:
    """Their places in the model."""
    joint = fitting.joint
    variances = quadratic.variances(range(len(joint.entries))) / fitting.sites.layout.free
    return [p for p in joint.places(Admission.NAMED)[1:] if variances[p] > _UNDETERMINED]


def settled(fitting: Fitting) -> Quadratic:
    """Fit the weights, and hold any that the rows would make infinite. Gives the last quadratic.

    Such a weight grows by about 1 with each step, so the fit pauses once only those still move.
    """
    paused = False

    def pause(quadratic: Quadratic, stepped: Joint) -> bool:
        nonlocal paused
        moving = rounded(np.abs(stepped.weights - fitting.joint.weights).max(axis=1)) > _ADRIFT
        loose = undetermined(fitting, quadratic)
        near = rounded(quadratic.gain()) < _NEAR
        paused = near and bool(moving[loose].any() and not np.delete(moving, [0, *loose]).any())
        return paused

    quadratic = fitting.settle(pause)
    while _hold_unbounded(fitting, quadratic) or paused:
        quadratic, paused = fitting.settle(), False
    return quadratic


def _hold_unbounded(fitting: Fitting, quadratic: Quadratic) -> bool:
    """Give a wide prior to each such term whose weight could grow at no loss. One round trip.

    No finite weight is likeliest for a term that separates the outcomes. Wald's interval would
    then allow anything, however plain the effect is.
    """
    sites, joint = fitting.sites, fitting.joint
    held, loose = fitting.ridges.unbounded, undetermined(fitting, quadratic)
    places = [p for p in loose if joint.weights[p].any() and joint.terms[p] not in held]
    if not places or sites.family.link == "identity":
        return False
    # Terms may separate the outcomes only all together.
    trials = (
        joint.weights,
        2 * joint.weights,
        *(joint.weights + quadratic.onward(p) for p in places),
    )
    now, doubled, *onward = sites.losses([Joint(joint.entries, w) for w in trials], every_row=True)
    terms = [
        joint.terms[place]
        for place, loss in zip(places, onward, strict=True)
        if rounded(min(loss, doubled) - now) < _NO_LOSS
    ]
    ridge = float((sites.layout.effects[0] ** 2).sum()) / TUNING.named_weight**2
    # The prior is for a slope's whole rise, which is 2.
    ridges = {term: ridge * (4 if isinstance(term, Slope) else 1) for term in terms}
    fitting.ridges = replace(fitting.ridges, unbounded={**held, **ridges})
    return bool(terms)


def remarks(aliased: Sequence[str], unbounded: Sequence[str], within: bool) -> Iterator[str]:
    """What a reader must know of those terms, which are in words."""
    if aliased:
        sites = ", or is the same in all of a site's rows" if within else ""
        yield (
            f"Warning: left out, as the rows cannot give its effect: {'; '.join(aliased)}. Such a "
            f"term has no rows, or repeats other terms{sites}."
        )
    if unbounded:
        yield (
            f"Warning: the rows do not determine the weight of: {'; '.join(unbounded)}. Such a "
            "term separates the outcomes, as when none of its rows has the event. Its weight is "
            f"held by a prior with a standard deviation of {TUNING.named_weight:g}, so report only "
            "the end of its interval that is nearer to no effect."
        )
