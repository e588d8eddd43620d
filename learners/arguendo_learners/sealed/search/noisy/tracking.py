"""The loss's derivatives under noise, carried from step to step as in a Kalman filter.

No answer is thrown away: a step predicts the next gradient, and each answer corrects that by as
much as it is surer. Terms are centred, and with several classes each channel has its own Hessian.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.families.fitting import NullFit
from arguendo_core.messages.queries import WEIGHT_STEPS, Scaling, Slope
from arguendo_core.statistics.mechanism import coarse
from arguendo_learners.sealed.search.joint import INTERCEPT, Derivatives, Joint, JointTerm
from arguendo_learners.sealed.search.noisy.clipping import Clipping
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.slopes import Term, columns_of, ends
from arguendo_learners.sealed.shared.tuning import TUNING

# Scaling a rare rule up to unit variance would take its rows far beyond the radius.
_LEAST_VARIANCE = 0.02
# The prior on the correlation of two terms: its mean, if both are new and point the same way, and
# its standard deviation, if they test different columns or the same one.
_ALIGNMENT, _APART, _SAME_COLUMN = 0.13, 0.15, 0.6
# The classes' own Hessians leave out how each pulls on the others, by a factor between 1 and 2.
_COUPLING = 1.5
_MOST_RADIUS = 12  # beyond it, the curvature of a huge study would not fit a masked total
_LONGEST_STEP = 2.5  # as the root mean square change of a score


def weight_unit(term: Term, variance: float) -> float:
    """The weight at which a slope moves the scores as much as a rule on half the rows does at 1."""
    return 0.5 / math.sqrt(variance) if isinstance(term, Slope) else 1


@dataclass(frozen=True, eq=False)
class Entrant:
    """A term on its way in, with its `mean` and `variance` over the rows.

    `weights` are a first guess, by channel, with these `uncertainties` as its variances. `cost` is
    the log of the number of terms that it was picked from.
    """

    entry: JointTerm
    mean: float
    variance: float
    weights: Floats
    uncertainties: Floats
    cost: float = 0


class Tracker:
    """A model, and what is known of the derivatives there. Term 0 is the intercept.

    Arrays are channel × term, or channel × term × term.
    """

    def __init__(self, sites: Sites, null: NullFit) -> None:
        self._sites, self.layout, self.clipping = sites, sites.layout, Clipping(sites, null)
        self.channels = sites.layout.channels
        self.entrants: list[Entrant] = []
        self._centres: Floats = np.zeros(1)
        self.weights: Floats = self.layout.log_odds(null.scores @ self.layout.basis)[:, None]
        self.gradient: Floats = np.zeros_like(self.weights)
        self._hessian: Floats = null.curvature[:, None, None] * sites.rows
        self._hessian_variance = (0.15 * self._hessian) ** 2
        self._scale_error = 0.3  # of all the Hessian at once, as a ratio
        # The covariance of the added noise in `gradient`, and that of all its error.
        self.noise: Floats = np.full_like(self._hessian, null.error**2)
        self._covariance = self.noise.copy()

    @property
    def terms(self) -> list[Term]:
        return [(), *(entrant.entry.term for entrant in self.entrants)]

    def joint(self, centred: bool = False) -> Joint:
        weights = self.weights.copy()
        if not centred:
            weights[:, 0] -= self.weights @ self._centres
        entries = (INTERCEPT, *(entrant.entry for entrant in self.entrants))
        return Joint(entries, self.layout.from_log_odds(weights.T))

    def derivatives(self) -> Derivatives:
        """The derivatives around the centred model."""
        entries, gradient = self.joint().entries, self.layout.free_gradient(self.gradient.T)
        unknown, dispersion = np.zeros(len(entries), np.int64), self.clipping.dispersion
        return Derivatives(
            entries, unknown, gradient, self.hessian(), dispersion=dispersion, noise=self.noise
        )

    def curvature_inside(self, clause: Clause) -> Floats:
        """The curvature by channel, over the rows of one of the model's rules or over them all."""
        return self._hessian[:, 0, 0] * (self._centres[self.terms.index(clause)] if clause else 1)

    def variances(self) -> Floats:
        """The variance of each term, over the rows as their curvature weighs them."""
        return np.asarray(_diagonal(self._hessian).sum(axis=0) / self._hessian[:, 0, 0].sum())

    def add(self, entrants: Sequence[Entrant]) -> None:
        old, terms = len(self._centres), [*self.terms, *(e.entry.term for e in entrants)]
        if not entrants:
            return
        guesses = np.array([entrant.weights for entrant in entrants]).T
        own = self._hessian[:, :1, 0] * [max(entrant.variance, 1e-3) for entrant in entrants]
        spread = np.sqrt(np.concatenate([_diagonal(self._hessian), own], axis=1))
        columns = [set(columns_of(term)) for term in terms]
        related = np.array([[bool(a & b) for a in columns] for b in columns])
        variance = _outer(spread) * np.where(related, _SAME_COLUMN, _APART)
        variance = _with_diagonal(variance, 0.4 * spread**2) ** 2
        variance[:, :old, :old] = self._hessian_variance
        aligned = _with_diagonal(_ALIGNMENT * _outer(np.sign(guesses) * np.sqrt(own)), own)
        self._hessian, self._hessian_variance = _joined(self._hessian, aligned), variance

        noise = own**2 * np.array([entrant.uncertainties for entrant in entrants]).T
        self.noise = _joined(self.noise, _as_matrices(noise))
        self._covariance = _joined(
            self._covariance, _as_matrices(noise + (0.2 * own * guesses) ** 2)
        )
        self.gradient = np.concatenate([self.gradient, -own * guesses], axis=1)
        self.weights = np.concatenate([self.weights, np.zeros_like(guesses)], axis=1)
        self._centres = np.append(self._centres, [entrant.mean for entrant in entrants])
        self.entrants += entrants

    def measure(self, share: float, curvature_share: float) -> None:
        """Ask for the derivatives, with every term scaled so that the noise hits all alike."""
        # A slope rises by 2, where a rule does by 1.
        squares = np.array([4 if isinstance(term, Slope) else 1 for term in self.terms])
        variances = np.minimum(self.variances(), squares / 4)
        fixed_scales = _fixed(np.append(1, (variances + _LEAST_VARIANCE * squares)[1:] ** -0.5))
        scales = fixed_scales / WEIGHT_STEPS
        radius = min(TUNING.radius * math.sqrt(1 + (scales**2 * variances)[1:].sum()), _MOST_RADIUS)
        scaling = Scaling(
            _fixed(self._centres), fixed_scales, coarse(radius), coarse(curvature_share)
        )
        gradient, hessian, totals = self._sites.scaled_derivatives(self.joint(), scaling, share)
        self._correct_gradient(gradient.T / scales, (totals.noise("gradient") / scales) ** 2)
        products = np.outer(scales, scales)
        self._correct_hessian(hessian / products, (totals.noise("hessian") / products) ** 2)
        self.clipping.update(totals, float(self.curvature_inside(()).sum()))

    def _correct_gradient(self, noisy: Floats, variances: Floats) -> None:
        gain = self._covariance @ np.linalg.inv(self._covariance + np.diag(variances))
        rest = np.eye(len(variances)) - gain
        self.gradient += _times(gain, noisy - self.gradient)
        self._covariance = rest @ self._covariance
        self.noise = rest @ self.noise @ rest.mT + (gain * variances) @ gain.mT

    def _correct_hessian(self, noisy: Floats, variances: Floats) -> None:
        # A better model has less curvature in all its terms, which the diagonal shows at once.
        expected, weights = _diagonal(self._hessian), 1 / np.diag(variances)
        surprise = (expected * (_diagonal(noisy) - expected)) @ weights
        ratio = 1 + surprise / (expected**2 @ weights + self._scale_error**-2)
        ratio = ratio.clip(0.2, 3)[:, None, None]
        hessian, variance = self._hessian * ratio, self._hessian_variance * ratio**2
        gain = variance / (variance + variances)
        self._hessian_variance, self._scale_error = variance * (1 - gain), 0.1
        least = np.maximum(0.2 * _diagonal(hessian), np.sqrt(_diagonal(self._hessian_variance)))
        self._hessian = _floored(hessian + gain * (noisy - hessian), least)

        shift = self._hessian[:, 0].sum(axis=0) / self._hessian[:, 0, 0].sum()
        ranges = np.array([ends(t) if isinstance(t, Slope) else (0, 1) for t in self.terms]).T
        shift = np.append(0, ((self._centres + shift).clip(*ranges) - self._centres)[1:])
        self._centres = self._centres + shift
        self.weights[:, 0] += self.weights @ shift
        change = np.eye(len(shift))
        change[:, 0] -= shift
        self.gradient = self.gradient @ change.T
        self._hessian = _floored(change @ self._hessian @ change.T, least)

    def hessian(self) -> Floats:
        """The Hessian with no eigenvalue below the noise in its direction: no step runs away."""
        scale = _outer(np.sqrt(_diagonal(self._hessian)))
        values, vectors = np.linalg.eigh(self._hessian / scale)
        variance = ((self._hessian_variance / scale**2) @ vectors**2 * vectors**2).sum(axis=1)
        values = np.maximum(values, (1.5 * np.sqrt(variance * len(self._centres))).clip(0.01, 1))
        positive = (vectors * values[:, None, :]) @ vectors.mT * scale
        return np.asarray(positive * (_COUPLING if self.channels > 1 else 1))

    def move(self, kept: Sequence[int], target: Floats) -> None:
        """Step towards the weights `target`, and drop every term but the `kept`."""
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
        alone = _times(self._hessian_variance, step**2) + own * own[:, :1] * bend**2
        self._covariance += _as_matrices(alone + (0.2 * own * step) ** 2) + _outer(0.5 * change)
        moved = min(length, 1)
        self._hessian_variance += moved**2 * ((0.3 * self._hessian) ** 2 + _outer(0.05 * own))
        self._scale_error += 0.3 * moved

        self.entrants = [self.entrants[place - 1] for place in kept[1:]]
        self._centres = self._centres[kept]
        self.weights, self.gradient = self.weights[:, kept], self.gradient[:, kept]
        self._hessian, self._hessian_variance, self.noise, self._covariance = (
            matrices[:, kept][:, :, kept]
            for matrices in (self._hessian, self._hessian_variance, self.noise, self._covariance)
        )


def _fixed(numbers: Floats) -> Integers:
    return np.rint(numbers * WEIGHT_STEPS).astype(np.int64)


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
