"""A site's own baseline, which it fits afresh to every model that it is asked about.

The sums that it then sends tell what a term does within the site.
"""

from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.base import Family, Targets
from arguendo_learners.sealed.shared.layout import ScoreLayout

_STEPS = 2.0**16  # rounding to these drops the bits that vary by processor
_NEWTON_STEPS = 30
_LONGEST_STEP = 1.5
FREE = 1e-4  # a ridge that only keeps the baseline of a site with no events finite


@dataclass(frozen=True, eq=False)
class Baseline:
    """`offset` is in free coordinates. `freedom` is how many of them the rows decide."""

    offset: Floats
    freedom: float


def fit_baseline(
    layout: ScoreLayout,
    family: Family,
    targets: Targets,
    weights: Floats,
    scores: Floats,
    ridge: float,
) -> Baseline:
    """What, added to every row's scores, gives the least loss under a ridge."""
    offset, prior = np.zeros(layout.free), ridge * np.eye(layout.free)
    for _ in range(_NEWTON_STEPS):
        predicted = family.predicted(scores + (layout.basis @ offset)[:, None])
        gradient = family.gradient(targets, predicted) @ weights @ layout.basis
        curvature = layout.contrast_curvature(family, targets, predicted) @ weights
        variance = np.linalg.inv((layout.contrasts.T * curvature) @ layout.contrasts + prior)
        step = variance @ (gradient + ridge * offset)
        length = float(np.linalg.norm(step))
        offset = offset - step / max(length / _LONGEST_STEP, 1)
        if length < 1e-3:  # the error that is left is about the square of this
            break
    freedom = layout.free - ridge * float(variance.trace())
    return Baseline(np.rint(offset * _STEPS) / _STEPS, freedom)
