"""Classes: multinomial logistic regression, with one score for each class."""

import math
from functools import reduce
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.data.schema import Schema
from arguendo_core.families.base import Family, Targets
from arguendo_core.families.fitting import Conditioned, Limits, NullFit, Study

_SURE = 0.1  # a total with no more variance than this is all but certain


def softmax(scores: Floats) -> NDArray[np.float64]:
    """Class × row probabilities, from scores of that shape."""
    odds: Floats = np.exp(scores - scores.max(axis=0))
    # numpy would add a lone row's odds in another order than those of a batch.
    return np.asarray(odds / reduce(np.add, odds))


def _longest_gradient(predicted: Floats) -> Floats:
    """The longest gradient that any class would give each row. Two classes have one channel."""
    if len(predicted) == 2:
        return np.asarray(predicted.max(axis=0))
    return np.asarray(np.sqrt(reduce(np.add, predicted**2) + 1 - 2 * predicted.min(axis=0)))


class Classes(Family):
    """Log loss under a softmax. A target is a class's position."""

    name = "class"
    link = "softmax"
    measures = "risks"
    fit_name = "logistic regression"
    quantity = "odds"
    options: ClassVar[tuple[str, ...]] = ("balance",)
    has_dispersion = False

    def strata(self, targets: Targets) -> Indices:
        return targets

    def predicted(self, scores: Floats) -> Floats:
        return softmax(scores)

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        if scores.shape[-2] == 2:  # the same, in a third of the time
            against = (scores[..., 1, :] - scores[..., 0, :]) * (1 - 2 * targets)
            return np.asarray(np.log(1 + np.exp(-np.abs(against))) + np.maximum(against, 0))
        scores = scores - scores.max(axis=-2, keepdims=True)
        own = scores[..., targets, np.arange(len(targets))]
        return np.asarray(np.log(np.exp(scores).sum(axis=-2)) - own)

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        return np.asarray(predicted - (targets == np.arange(len(predicted))[:, None]))

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        return predicted * (1 - predicted)

    def conditioned(self, targets: Targets, scores: Floats, weights: Floats) -> Conditioned:
        """Conditional logistic regression, by a saddlepoint approximation.

        A free intercept for each small site would make the weights too large. The likelihood is
        therefore divided by the chance of the site's totals, which is about det(variance)^-½.
        """
        # How much chance the site's totals hold depends on its rows, and not on their scale.
        scale = math.fsum(weights**2) / math.fsum(weights) if weights.any() else 1
        predicted, identity, weights = softmax(scores), np.eye(len(scores)), weights / scale
        shares = predicted * weights
        variance = np.diag(shares.sum(axis=1)) - shares @ predicted.T
        inverse = np.linalg.inv(variance + _SURE * identity)

        def through_softmax(by_chance: Floats) -> Floats:
            return np.asarray(predicted * (by_chance - (predicted * by_chance).sum(axis=0)))

        direct = through_softmax(inverse @ predicted - inverse.diagonal()[:, None] / 2)
        # The site's intercept follows the scores.
        followed = np.linalg.solve(variance + 1e-6 * identity, direct @ weights)
        given = (predicted + direct - through_softmax(followed[:, None])).clip(0, 1)
        # Hájek's: of n rows that vary alike, n − 1 are free once their total is given.
        parts = (given * (1 - given)).sum(axis=0)
        taken = float(parts**2 @ weights / max((parts @ weights) ** 2, 1e-12))
        loss = -float(np.linalg.slogdet(identity + variance / _SURE)[1]) / 2
        return Conditioned(self, given, loss * scale, 1 / max(1 - taken, 0.5))

    def bounded(self, targets: Targets, scores: Floats, limit: float) -> tuple[Floats, Floats]:
        """Each row is divided by the longest gradient that any class would give it.

        Every row can then use the whole of the limit, and unlike clipping, that biases no estimate.
        Under a wide limit all rows weigh alike.
        """
        predicted = softmax(scores)
        weight = np.minimum(limit / _longest_gradient(predicted), 2)
        gradient, curvature = self.gradient(targets, predicted), self.curvature(targets, predicted)
        return gradient * weight, curvature * weight

    def limits(self, curvature: float, spread: float) -> Limits:
        return Limits(1, min(2.5 * curvature, 0.5))

    def null_fit(self, study: Study) -> NullFit:
        counts, noise = study.class_counts()
        shares = (counts + 0.5) / (counts + 0.5).sum()  # half a row keeps an absent class finite
        longest = float(_longest_gradient(shares[:, None])[0])
        return NullFit(
            self,
            curvature=(shares * (1 - shares))[1 if len(shares) == 2 else 0 :] / longest,
            scores=np.log(shares),
            loss=float(-counts @ np.log(shares)),
            dispersion=1 / longest,
            error=noise / longest / math.sqrt(2),
        )

    def described(self, schema: Schema) -> str:
        return ", ".join(schema.classes)

    def regression(self, schema: Schema, exact: bool, by_site: bool) -> str:
        name = super().regression(schema, exact, by_site and not exact)
        if by_site and exact:
            name += ", conditional on each site's totals (by a saddlepoint approximation)"
        return f"multinomial {name}" if len(schema.classes) > 2 else name
