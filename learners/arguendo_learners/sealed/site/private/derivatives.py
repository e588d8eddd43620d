"""Each row's derivatives of the loss, scaled so that clipping them loses little."""

from functools import reduce
from itertools import pairwise

import numpy as np

from arguendo_core.data.response import OutcomeKind
from arguendo_core.errors import ProtocolError
from arguendo_core.losses.classes import ClassLoss
from arguendo_core.losses.loss import Floats, Targets
from arguendo_core.losses.rates import HazardLoss, PoissonLoss
from arguendo_core.losses.squared import SquaredLoss
from arguendo_core.messages.private import NullFit, Predictor

_MOST_INTERVALS = 64


def derivatives(
    outcome: OutcomeKind, predictor: Predictor, scores: Floats, targets: Targets
) -> tuple[Floats, Floats]:
    """The gradient and the curvature, each channel × row. They may be of any size, or NaN."""
    null = predictor.null
    match outcome:
        case OutcomeKind.CLASS:
            return _of_classes(scores, targets)
        case OutcomeKind.NUMBER:
            squared = SquaredLoss(null.centre, null.unit, limit=predictor.gradient_limit)
            # The weights of reweighted least squares, under which a step cannot overshoot.
            weights = predictor.gradient_limit / np.abs(squared.residuals(targets, scores))
            return squared.gradient(targets, scores), np.minimum(weights, 1)
        case OutcomeKind.COUNT:
            # Pearson's residuals: they are of one size, whatever the mean.
            poisson = PoissonLoss(null.rate)
            ratios = poisson.predicted(scores)
            spread = np.sqrt(poisson.curvature(targets, ratios))
            return poisson.gradient(targets, ratios) / spread, spread
        case OutcomeKind.TIME:
            # A row is censored once its expected events reach the limit. That depends on nothing
            # in its future, so unlike clipping it biases no estimate.
            hazard, limit = hazard_loss(null), predictor.gradient_limit
            expected = hazard.curvature(targets, hazard.predicted(scores))
            followed = np.minimum(expected, limit)
            return followed - hazard.events(targets) * (expected <= limit), followed


def hazard_loss(null: NullFit) -> HazardLoss:
    rising = all(start < end for start, end in pairwise((0, *null.times)))
    if not (rising and 0 < len(null.times) == len(null.hazards) <= _MOST_INTERVALS):
        raise ProtocolError("the coordinator sent a malformed baseline hazard")
    return HazardLoss(null.times, null.hazards)


def _of_classes(scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
    """Each row is divided by the longest gradient that any class would give it.

    Every row can then use the whole of the limit, and unlike clipping, that biases no estimate.
    """
    channels = len(scores)
    if channels == 1:
        scores = np.concatenate([np.zeros_like(scores), scores])
    loss = ClassLoss(len(scores))
    predicted = loss.predicted(scores)
    if channels == 1:
        longest = predicted.max(axis=0)
    else:
        longest = np.sqrt(reduce(np.add, predicted**2) + 1 - 2 * predicted.min(axis=0))
    gradient, curvature = loss.gradient(targets, predicted), loss.curvature(targets, predicted)
    return gradient[-channels:] / longest, curvature[-channels:] / longest
