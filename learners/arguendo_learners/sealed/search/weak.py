"""Many small effects, none of which could prove itself, can together predict well.

So each column's main effects may join the model at almost no price, under one shared ridge. That
ridge is the one under which all of them, in the model or not, make the data likeliest. It is
strong when they are mostly noise, and then few of them are worth even their small price.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.joint import Admission, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_PAIRS = 12_000  # the most sums of curvature for the main effects among themselves
_RIDGES = 2.0 ** np.arange(16, 0, -0.25)


def main_effects(
    columns: Sequence[Column], allowed: AllowedTerms, layout: ScoreLayout
) -> dict[Term, float]:
    """The weak effects, with their variances. The outcome has no say in which find room."""
    found = [
        (term, variance)
        for column in columns
        for term, variance in column.main_effects()
        if variance >= TUNING.rarest_weak and allowed.entry(term, Admission.WEAK)
    ]
    found.sort(key=lambda item: 0 if isinstance(item[0], Slope) else 1 - item[1])
    room = math.isqrt(2 * _PAIRS // len(layout.contrasts))
    return {
        term: rounded(max(variance, TUNING.least_weak_variance)) for term, variance in found[:room]
    }


@dataclass(frozen=True)
class Shrinkage:
    """The weak effects' `ridge`, and the log Bayes factor for them against none: the `evidence`.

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
    # Among many classes a term has so many weights that it can hardly prove itself, and gets more.
    allowed = _RIDGES * (len(pull) // len(weak)) >= TUNING.least_weak_ridge
    best = int(rounded(saved - cost)[allowed].argmax())
    ridge, evidence = float(_RIDGES[best]), float(saved[best] - cost[best])
    return Shrinkage(
        rounded(ridge), rounded(evidence), rounded(float(cost[best])), best + 1 == allowed.sum()
    )
