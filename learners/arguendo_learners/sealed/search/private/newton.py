"""Newton's method on noisy derivatives.

No answer is thrown away. The gradient and the Hessian are carried from step to step as in a Kalman
filter: a step predicts the next gradient, and each answer corrects that by as much as it is surer.
Features are centred, and with several classes each channel has a Hessian of its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import QUESTION_STEPS, Differentiate, Predictor, Regressor
from arguendo_core.messages.statistics import Integers
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.search.private.budget import Budget, coarse
from arguendo_learners.sealed.search.private.objective import Objective
from arguendo_learners.sealed.shared.features import columns_tested

# The prior standard deviation of a rule's weight, in log-odds.
TYPICAL_WEIGHT = 0.7
# Scaling a rare rule up to unit variance would take its rows far beyond the radius.
_LEAST_VARIANCE = 0.02
# The prior on the correlation of two features: its mean, if both are new and point the same way,
# and its standard deviation, if they test different columns or the same one.
_ALIGNMENT, _APART, _SAME_COLUMN = 0.13, 0.15, 0.6
# The classes' own Hessians leave out how each pulls on the others, by a factor between 1 and 2.
_COUPLING = 1.5
_MOST_RADIUS = 12  # beyond it, the curvature of a huge study would not fit a masked total
_LONGEST_STEP = 2.5  # as the root mean square change of a score


def slope_unit(variance: float) -> float:
    """The weight at which a slope moves the scores as much as a rule on half the rows does at 1."""
    return 0.5 / math.sqrt(variance)


@dataclass(frozen=True, eq=False)
class Entrant:
    """A term on its way in, with a first guess at its `weights`, whose variances are `doubts`.

    `cost` is the log of the number of terms that it was picked from, and None if it must stay.
    """

    feature: Regressor
    mean: float
    variance: float
    weights: Floats
    doubts: Floats
    cost: float | None


class NoisyNewton:
    """Arrays are channel × feature, or channel × feature × feature. Feature 0 is the intercept."""

    def __init__(self, budget: Budget, objective: Objective) -> None:
        self._budget, self._objective = budget, objective
        self.channels = len(objective.baseline)
        self.entrants: list[Entrant] = []
        self._centres: Floats = np.zeros(1)
        self.weights: Floats = objective.baseline[:, None].copy()
        self.gradient: Floats = np.zeros_like(self.weights)
        self._hessian: Floats = objective.curvature[:, None, None].copy()
        self._hessian_doubt = (0.15 * self._hessian) ** 2
        self._scale_doubt = 0.3  # of all the Hessian at once, as a ratio
        # The covariance of the added noise in `gradient`, and that of all its error.
        self.noise: Floats = np.full_like(self._hessian, objective.baseline_noise**2)
        self._doubt = self.noise.copy()

    @property
    def features(self) -> list[Regressor]:
        return [Regressor(), *(entrant.feature for entrant in self.entrants)]

    @property
    def dispersion(self) -> float:
        return self._objective.dispersion

    def plain_weights(self) -> Floats:
        """For features that are not centred."""
        weights = self.weights.copy()
        weights[:, 0] -= self.weights @ self._centres
        return weights

    def predictor(self) -> Predictor:
        return self._objective.predictor(self.features, _fixed(self.plain_weights().T.ravel()))

    def curvature_inside(self, body: Conjunction) -> Floats:
        share = self._centres[self.features.index(Regressor(body))] if body.conditions else 1
        return self._hessian[:, 0, 0] * share

    def variances(self) -> Floats:
        """Of each feature, over the rows as their curvature weighs them."""
        return np.asarray(_diagonal(self._hessian).sum(axis=0) / self._hessian[:, 0, 0].sum())

    def add(self, entrants: Sequence[Entrant]) -> None:
        old, features = len(self._centres), [*self.features, *(e.feature for e in entrants)]
        if not entrants:
            return
        guesses = np.array([entrant.weights for entrant in entrants]).T
        own = self._hessian[:, :1, 0] * [max(entrant.variance, 1e-3) for entrant in entrants]
        spread = np.sqrt(np.concatenate([_diagonal(self._hessian), own], axis=1))
        columns = [columns_tested(feature) for feature in features]
        related = np.array([[bool(a & b) for a in columns] for b in columns])
        doubt = _outer(spread) * np.where(related, _SAME_COLUMN, _APART)
        doubt = _with_diagonal(doubt, 0.4 * spread**2) ** 2
        doubt[:, :old, :old] = self._hessian_doubt
        aligned = _with_diagonal(_ALIGNMENT * _outer(np.sign(guesses) * np.sqrt(own)), own)
        self._hessian, self._hessian_doubt = _joined(self._hessian, aligned), doubt

        noise = own**2 * np.array([entrant.doubts for entrant in entrants]).T
        self.noise = _joined(self.noise, _as_matrices(noise))
        self._doubt = _joined(self._doubt, _as_matrices(noise + (0.2 * own * guesses) ** 2))
        self.gradient = np.concatenate([self.gradient, -own * guesses], axis=1)
        self.weights = np.concatenate([self.weights, np.zeros_like(guesses)], axis=1)
        self._centres = np.append(self._centres, [entrant.mean for entrant in entrants])
        self.entrants += entrants

    def measure(self, share: float, curvature_share: float) -> None:
        """Ask for the derivatives, with every feature scaled so that the noise hits all alike."""
        variances = self.variances().clip(max=0.25)
        fixed_scales = _fixed(np.append(1, (variances[1:] + _LEAST_VARIANCE) ** -0.5))
        scales, size = fixed_scales / QUESTION_STEPS, len(variances)
        typical = math.sqrt(1 + (scales**2 * variances)[1:].sum())
        question = partial(
            Differentiate,
            predictor=self.predictor(),
            centres=_fixed(self._centres),
            scales=fixed_scales,
            radius=coarse(min(0.9 * typical, _MOST_RADIUS)),
            curvature_share=coarse(curvature_share),
        )
        totals = self._budget.ask(share, question)
        gradient = totals.real("gradient", size, self.channels).T / scales
        self._correct_gradient(gradient, (totals.noise("gradient") / scales) ** 2)
        hessian, (first, second) = np.empty_like(self._hessian), np.triu_indices(size)
        triangle = totals.real("curvature", self.channels, len(first))
        hessian[:, first, second] = hessian[:, second, first] = triangle
        products = np.outer(scales, scales)
        self._correct_hessian(hessian / products, (totals.noise("curvature") / products) ** 2)
        self._objective.retune(totals, float(self._hessian[:, 0, 0].sum()))

    def _correct_gradient(self, noisy: Floats, variances: Floats) -> None:
        gain = self._doubt @ np.linalg.inv(self._doubt + np.diag(variances))
        rest = np.eye(len(variances)) - gain
        self.gradient += _times(gain, noisy - self.gradient)
        self._doubt = rest @ self._doubt
        self.noise = rest @ self.noise @ rest.mT + (gain * variances) @ gain.mT

    def _correct_hessian(self, noisy: Floats, variances: Floats) -> None:
        # A better model has less curvature in all its terms, which the diagonal shows at once.
        expected, weights = _diagonal(self._hessian), 1 / np.diag(variances)
        surprise = (expected * (_diagonal(noisy) - expected)) @ weights
        ratio = 1 + surprise / (expected**2 @ weights + self._scale_doubt**-2)
        ratio = ratio.clip(0.2, 3)[:, None, None]
        hessian, doubt = self._hessian * ratio, self._hessian_doubt * ratio**2
        gain = doubt / (doubt + variances)
        self._hessian_doubt, self._scale_doubt = doubt * (1 - gain), 0.1
        least = np.maximum(0.2 * _diagonal(hessian), np.sqrt(_diagonal(self._hessian_doubt)))
        self._hessian = _floored(hessian + gain * (noisy - hessian), least)

        shift = self._hessian[:, 0].sum(axis=0) / self._hessian[:, 0, 0].sum()
        shift = np.append(0, (self._centres + shift).clip(0, 1)[1:] - self._centres[1:])
        self._centres = self._centres + shift
        self.weights[:, 0] += self.weights @ shift
        change = np.eye(len(shift))
        change[:, 0] -= shift
        self.gradient = self.gradient @ change.T
        self._hessian = _floored(change @ self._hessian @ change.T, least)

    def hessian(self) -> Floats:
        """With no eigenvalue below the noise in its direction, so that no step runs away."""
        scale = _outer(np.sqrt(_diagonal(self._hessian)))
        values, vectors = np.linalg.eigh(self._hessian / scale)
        doubt = ((self._hessian_doubt / scale**2) @ vectors**2 * vectors**2).sum(axis=1)
        values = np.maximum(values, (1.5 * np.sqrt(doubt * len(self._centres))).clip(0.01, 1))
        positive = (vectors * values[:, None, :]) @ vectors.mT * scale
        return np.asarray(positive * (_COUPLING if self.channels > 1 else 1))

    def move(self, kept: Sequence[int], target: Floats) -> None:
        """Step towards the weights `target`, and drop every feature but the `kept`."""
        hessian, step = self.hessian(), -self.weights
        step[:, kept] += target
        length = math.sqrt((step * _times(hessian, step)).sum() / hessian[:, 0, 0].sum())
        if length > _LONGEST_STEP:
            step[:, kept] *= _LONGEST_STEP / length
            length = _LONGEST_STEP
        change, own = _times(hessian, step), _diagonal(hessian)
        self.weights += step
        self.gradient += change

        # The prediction errs by the Hessian's noise, by its change along the step, and in scale.
        bend = 0.1 * length * min(length + (0.7 if self.channels > 1 else 0.2), 1)
        alone = _times(self._hessian_doubt, step**2) + own * own[:, :1] * bend**2
        self._doubt += _as_matrices(alone + (0.2 * own * step) ** 2) + _outer(0.5 * change)
        moved = min(length, 1)
        self._hessian_doubt += moved**2 * ((0.3 * self._hessian) ** 2 + _outer(0.05 * own))
        self._scale_doubt += 0.3 * moved

        self.entrants = [self.entrants[place - 1] for place in kept[1:]]
        self._centres = self._centres[kept]
        self.weights, self.gradient = self.weights[:, kept], self.gradient[:, kept]
        self._hessian, self._hessian_doubt, self.noise, self._doubt = (
            matrices[:, kept][:, :, kept]
            for matrices in (self._hessian, self._hessian_doubt, self.noise, self._doubt)
        )


def _fixed(numbers: Floats) -> Integers:
    return np.rint(numbers * QUESTION_STEPS).astype(np.int64)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def _diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=1, axis2=2)


def _as_matrices(diagonals: Floats) -> Floats:
    return diagonals[:, :, None] * np.eye(diagonals.shape[1])


def _with_diagonal(matrices: Floats, diagonals: Floats) -> Floats:
    return np.where(np.eye(diagonals.shape[1]), diagonals[:, :, None], matrices)


def _floored(matrices: Floats, least: Floats) -> Floats:
    return _with_diagonal(matrices, np.maximum(_diagonal(matrices), least))


def _joined(first: Floats, second: Floats) -> Floats:
    """Each channel's two matrices, as the blocks on the diagonal of one."""
    old, new = first.shape[1], second.shape[1]
    joined = np.pad(first, ((0, 0), (0, new), (0, new)))
    joined[:, old:, old:] = second
    return joined
