"""The loss of a model of a number."""

import math
from dataclasses import dataclass

import numpy as np

from arguendo_core.bits import Mask
from arguendo_core.losses.loss import Floats, Loss, Targets


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """Squared error, which grows only linearly beyond a residual of `limit`, as Huber's does.

    A score of 1 is one `unit` above the `centre`. The residuals, their `variance` and the limit are
    in such units, and so is the `reach`: a target that lies further out counts as lying there.
    """

    centre: float = 0.0
    unit: float = 1.0
    variance: float = 1.0
    limit: float = math.inf
    reach: float = math.inf

    def valid(self, targets: Targets) -> Mask:
        return np.asarray(np.isfinite(targets[0]))

    def residuals(self, targets: Targets, predicted: Floats) -> Floats:
        far = self.reach * self.unit
        return np.asarray((targets[0] - self.centre).clip(-far, far) / self.unit - predicted)

    def predicted(self, scores: Floats) -> Floats:
        return scores

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        size = np.abs(self.residuals(targets, scores[..., 0, :]))
        inner = np.minimum(size, self.limit)
        return np.asarray(inner * (size - inner / 2) / self.variance)

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        pull = self.residuals(targets, predicted).clip(-self.limit, self.limit)
        return np.asarray(-pull / self.variance)

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        """Beyond the limit this is an upper bound, which keeps a Newton step short."""
        return np.full_like(predicted, 1 / self.variance)

    def totals(self, targets: Targets) -> Floats:
        return np.array([self.residuals(targets, np.zeros(1)).sum(), targets.shape[1]])

    def baseline(self, totals: Floats) -> Floats:
        return np.asarray(totals[:1] / totals[1])
