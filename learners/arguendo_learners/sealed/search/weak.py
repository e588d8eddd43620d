"""Many small effects, none of which could prove itself, can together predict well.

So each column's main effects may join the model at almost no price, under one shared ridge. That
ridge is the one under which all of them, in the model or not, make the data likeliest. It is
strong when they are mostly noise, and then few of them are worth even their small price.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.messages.sealed import Ramp
from arguendo_learners.sealed.search.columns import Spread
from arguendo_learners.sealed.search.guide import Guide
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.ramps import Term
from arguendo_learners.sealed.shared.rounding import rounded

_PAIRS = 12_000  # the most sums of curvature for the main effects among themselves
_RAREST = 0.01  # the variance of a rule on 1% of the rows: a rarer one has to prove itself
_LEAST_VARIANCE = 0.05  # a rare finding is not presumed to have a huge effect
_RIDGES = 2.0 ** np.arange(16, 0, -0.25)
# Under this ridge, a standard deviation moves the log-odds by about 0.5. More is not weak, except
# among many classes, where a term has so many weights that it can hardly prove itself.
_LEAST_RIDGE = 8.0


def main_effects(spreads: Sequence[Spread], guide: Guide, layout: ScoreLayout) -> dict[Term, float]:
    """Each with its variance. If there are too many, the outcome has no say in which are left."""
    found = [
        (term, variance)
        for spread in spreads
        for term, variance in spread.main_effects()
        if variance >= _RAREST and guide.entry(term, Admission.WEAK)
    ]
    found.sort(key=lambda item: 0 if isinstance(item[0], Ramp) else 1 - item[1])
    room = math.isqrt(2 * _PAIRS // len(layout.contrasts))
    return {term: rounded(max(variance, _LEAST_VARIANCE)) for term, variance in found[:room]}


@dataclass(frozen=True)
class Shrinkage:
    """`evidence` is the log of the Bayes factor for weak effects against none, at this `ridge`.

    `cost` is the part of it that they pay for their freedom. They are `strained` if they would
    rather be larger than weak effects may be.
    """

    ridge: float = float(_RIDGES[0])
    evidence: float = 0.0
    cost: float = 0.0
    strained: bool = False


def likeliest(
    quadratic: Quadratic,
    entries: Sequence[JointTerm],
    held: Sequence[int],
    variances: dict[Term, float],
) -> Shrinkage:
    """Empirical Bayes for the weak `entries`, net of those that the model has `held` otherwise."""
    taken = {entries[place].term for place in held}
    weak = [
        place
        for place, entry in enumerate(entries)
        if entry.admission is Admission.WEAK and entry.term not in taken
    ]
    if not weak:
        return Shrinkage()
    deviations = np.sqrt([variances[entries[place].term] for place in weak])
    curvature, pull = quadratic.principal_axes(held, weak, deviations)
    saved = (pull**2 / (curvature + _RIDGES[:, None])).sum(axis=1) / 2
    cost = np.log1p(curvature / _RIDGES[:, None]).sum(axis=1) / 2
    allowed = _RIDGES * (len(pull) // len(weak)) >= _LEAST_RIDGE
    best = int(rounded(saved - cost)[allowed].argmax())
    ridge, evidence = float(_RIDGES[best]), float(saved[best] - cost[best])
    return Shrinkage(
        rounded(ridge), rounded(evidence), rounded(float(cost[best])), best + 1 == allowed.sum()
    )
