"""The loss of a model of classes."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from arguendo_core.bits import Indices, Mask
from arguendo_core.losses.loss import Floats, Loss, Targets


class ClassLoss(Loss):
    """Log loss under a softmax, with one score for each class. A target is a class's position."""

    def __init__(self, classes: int) -> None:
        self.outputs = self.strata = classes

    def stratum(self, targets: Targets) -> Indices:
        return targets

    def valid(self, targets: Targets) -> Mask:
        return np.isin(targets, np.arange(self.outputs))

    def predicted(self, scores: Floats) -> NDArray[np.float64]:
        odds: Floats = np.exp(scores - scores.max(axis=0))
        # numpy would add a lone row's odds in another order than those of a batch.
        return np.asarray(odds / reduce(np.add, odds))

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        scores = scores - scores.max(axis=-2, keepdims=True)
        own = scores[..., targets, np.arange(len(targets))]
        return np.asarray(np.log(np.exp(scores).sum(axis=-2)) - own)

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        return np.asarray(predicted - (targets == np.arange(self.outputs)[:, None]))

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        return predicted * (1 - predicted)

    def coupling(self, predicted: Floats, first: Indices, second: Indices) -> Floats:
        return predicted[first] * predicted[second]

    def totals(self, targets: Targets) -> Floats:
        return np.bincount(targets, minlength=self.outputs).astype(np.float64)

    def baseline(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals + 0.5))  # half a row keeps an absent class finite
