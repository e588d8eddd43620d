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
from arguendo_learners.sealed.search.noisy.hessian import NoisyHessian
from arguendo_learners.sealed.search.noisy.matrices import (
    along,
    diagonal,
    from_diagonal,
    joined,
    outer,
    times,
)
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.slopes import Term, ends
from arguendo_learners.sealed.shared.tuning import TUNING

# Scaling a rare rule up to unit variance would take its rows far beyond the radius.
_LEAST_VARIANCE = 0.03
_MOST_RADIUS = 12  # beyond it, the curvature of a huge study would not fit a masked total
_LONGEST_STEP = 1.5  # as the root mean square change of a score
# Residuals of this spread, on the scale of the scores, leave room for weights of the typical size.
_LOOSE_FIT = 1.5


def rise(term: Term) -> int:
    """From a term's least value to its greatest."""
    return 2 if isinstance(term, Slope) else 1


def weight_unit(term: Term, variance: float) -> float:
    """The weight at which a slope moves the scores as much as a rule on half the rows does at 1."""
    return 0.5 / math.sqrt(variance) if isinstance(term, Slope) else 1


@dataclass(frozen=True, eq=False)
class Entrant:
    """A term on its way in, with its `mean`, that mean's error, and its `variance` over the rows.

    `weights` are a first guess, by channel, with these `uncertainties` as its variances. `cost` is
    the log of the number of terms that it was picked from.
    """

    entry: JointTerm
    mean: float
    variance: float
    weights: Floats
    uncertainties: Floats
    cost: float = 0
    mean_error: float = 0


class Tracker:
    """A model, and what is known of the derivatives there. Term 0 is the intercept.

    Arrays are channel × term, or channel × term × term.
    """

    def __init__(self, sites: Sites, null: NullFit, clipping: Clipping, radius: float) -> None:
        """Rows are cut to the `radius`, which is a share of the typical row's length."""
        self._sites, self.layout, self.clipping = sites, sites.layout, clipping
        self.channels, self.grid = sites.layout.channels, sites.grid
        self.radius = radius
        # About the mean weight of a row, as those beyond the radius count for less.
        self._row_weight: float = (1 + self.radius**-6) ** (-1 / 6)
        self.entrants: list[Entrant] = []
        self._centres: Floats = np.zeros(1)
        self.weights: Floats = self.layout.log_odds(null.scores @ self.layout.basis)[:, None]
        self.gradient: Floats = np.zeros_like(self.weights)
        self._hessian = NoisyHessian(null.curvature * sites.rows * self._row_weight)
        # Of the gradient's error.
        self._covariance = np.full((self.channels, 1, 1), (null.error * self._row_weight) ** 2)

    @property
    def terms(self) -> list[Term]:
        return [(), *(entrant.entry.term for entrant in self.entrants)]

    def joint(self, centred: bool = False) -> Joint:
        weights = self.weights.copy()
        if not centred:
            weights[:, 0] -= self.weights @ self._centres
        entries = (INTERCEPT, *(entrant.entry for entrant in self.entrants))
        return Joint(entries, self.layout.from_log_odds(weights.T))

    def derivatives(self, wary: bool = False) -> Derivatives:
        """The derivatives around the centred model: for a step or, if `wary`, for intervals."""
        entries, hessian = self.joint().entries, self._hessian
        # While the intercept is off, a term whose centre is off shares in its gradient.
        off = hessian.variance[:, 0] * (self.gradient[:, 0] / hessian.level)[:, None] ** 2
        # Until a step has been checked, terms that are correlated unawares count one chance twice.
        caution = 1 if self.weights[:, 1:].any() else TUNING.first_caution
        return Derivatives(
            entries,
            np.zeros(len(entries), np.int64),
            self.layout.free_gradient(self.gradient.T),
            hessian.least() if wary else hessian.positive(),
            dispersion=self.clipping.dispersion
            * self._row_weight
            * caution
            * self._sites.dependence,
            noise=self._covariance + from_diagonal(off),
        )

    @property
    def curvature(self) -> Floats:
        """The intercept's, by channel, if every row counted in full."""
        return self._hessian.level / self._row_weight

    @property
    def typical_weight(self) -> float:
        """What a rule is expected to be worth: less, where the outcome is closely predicted."""
        residual = math.sqrt(self.clipping.dispersion * self._sites.rows / self.curvature.mean())
        return TUNING.typical_weight * min(residual / _LOOSE_FIT, 1)

    def mean(self, term: Term) -> float:
        """A term's mean, over the rows as their curvature weighs them."""
        return float(self._centres[self.terms.index(term)]) if term else 1.0

    def variances(self) -> Floats:
        """The variance of each term, over the rows as their curvature weighs them."""
        return np.asarray(diagonal(self._hessian.entries).sum(axis=0) / self._hessian.level.sum())

    def add(self, entrants: Sequence[Entrant]) -> None:
        if not entrants:
            return
        self.entrants += entrants
        self._centres = np.append(self._centres, [entrant.mean for entrant in entrants])
        guesses = np.array([entrant.weights for entrant in entrants]).T
        own = np.outer(self._hessian.level, [max(entrant.variance, 1e-3) for entrant in entrants])
        mean_errors = np.array([entrant.mean_error for entrant in entrants])
        self._hessian.add(self.terms, self._centres, own, np.sign(guesses), mean_errors)
        errors = np.array([entrant.uncertainties for entrant in entrants]).T + (0.2 * guesses) ** 2
        self._covariance = joined(self._covariance, from_diagonal(own**2 * errors))
        self.gradient = np.concatenate([self.gradient, -own * guesses], axis=1)
        self.weights = np.concatenate([self.weights, np.zeros_like(guesses)], axis=1)

    @property
    def spread(self) -> float:
        """The scores' standard deviation, over the rows as their curvature weighs them."""
        variance = along(self._hessian.entries[:, 1:, 1:], self.weights[:, 1:]).sum()
        return math.sqrt(max(variance, 0) / self._hessian.level.sum())

    def loosen(self, share: float) -> None:
        """The limits or the family have changed, and with them what the gradient is.

        The other terms feel this `share` of what the intercept does.
        """
        own = diagonal(self._hessian.entries)
        moved = 0.15 * np.append(1, np.full(own.shape[1] - 1, share))
        self._covariance += from_diagonal(own * own[:, :1] * moved**2)

    def scaling(self, curvature_share: float) -> Scaling:
        """Every term is scaled so that the noise hits all alike."""
        squares = np.array([*map(rise, self.terms)]) ** 2
        variances = np.minimum(self.variances(), squares / 4)
        scales = _fixed(np.append(1, (variances + _LEAST_VARIANCE * squares)[1:] ** -0.5))
        length = math.sqrt(1 + ((scales / WEIGHT_STEPS) ** 2 * variances)[1:].sum())
        radius = coarse(min(self.radius * length, _MOST_RADIUS))
        shares = coarse(curvature_share), self.clipping.squares_share
        return Scaling(_fixed(self._centres), scales, radius, *shares)

    def measure(self, share: float, curvature_share: float) -> None:
        """Ask for the derivatives."""
        scaling = self.scaling(curvature_share)
        scales = scaling.scales / WEIGHT_STEPS
        self.clipping.set_limits(self.spread, self._row_weight)

        gradient, hessian, totals = self._sites.scaled_derivatives(self.joint(), scaling, share)
        self._correct_gradient(gradient.T / scales, (totals.noise("gradient") / scales) ** 2)
        products = np.outer(scales, scales)
        noise = (totals.noise("hessian") / products) ** 2
        self._hessian.correct(hessian / products, noise, self.weights, self.gradient)
        self._recentre()
        self.clipping.update(totals, float(self.curvature.sum()))
        self.clipping.update_leanings(totals, self.terms, scales, float(self._hessian.level.sum()))

    def excess_errors(self) -> Floats:
        """For a fit with one channel: what residuals of unequal spread add to each term's error."""
        derivatives = self.derivatives()
        shares = [self.clipping.excess_variance(term, self.mean(term)) for term in self.terms]
        chance = derivatives.dispersion * np.linalg.inv(derivatives.curvature[0]).diagonal()
        return np.asarray(np.sqrt(chance * shares))

    def _correct_gradient(self, noisy: Floats, variances: Floats) -> None:
        gain = self._covariance @ np.linalg.inv(self._covariance + np.diag(variances))
        self.gradient += times(gain, noisy - self.gradient)
        self._covariance = (np.eye(len(variances)) - gain) @ self._covariance

    def _recentre(self) -> None:
        """Move each term's centre to its mean, which the Hessian's first row shows."""
        shift = self._hessian.entries[:, 0].sum(axis=0) / self._hessian.level.sum()
        ranges = np.array([ends(t) if isinstance(t, Slope) else (0, 1) for t in self.terms]).T
        shift = np.append(0, ((self._centres + shift).clip(*ranges) - self._centres)[1:])
        self._centres = self._centres + shift
        self.weights[:, 0] += self.weights @ shift
        change = np.eye(len(shift))
        change[:, 0] -= shift
        self.gradient = self.gradient @ change.T
        self._covariance = change @ self._covariance @ change.T
        self._hessian.recentre(change)

    def move(self, kept: Sequence[int], target: Floats) -> None:
        """Step towards the weights `target`, and drop every term but the `kept`."""
        hessian, step = self._hessian.positive(), -self.weights
        step[:, kept] += target
        length = math.sqrt(along(hessian, step).sum() / hessian[:, 0, 0].sum())
        if length > _LONGEST_STEP:
            step[:, kept] *= _LONGEST_STEP / length
            length = _LONGEST_STEP
        change, own = times(hessian, step), diagonal(hessian)
        # The prediction errs by the Hessian's noise, by its change along the step, and in scale.
        bend = 0.1 * length * min(length + (0.7 if self.channels > 1 else 0.2), 1)
        alone = times(self._hessian.variance, step**2) + own * own[:, :1] * bend**2
        self._covariance += from_diagonal(alone + (0.2 * own * step) ** 2) + outer(0.5 * change)

        self.entrants = [self.entrants[place - 1] for place in kept[1:]]
        self._centres = self._centres[kept]
        self.weights = (self.weights + step)[:, kept]
        self.gradient = (self.gradient + change)[:, kept]
        self._covariance = self._covariance[:, kept][:, :, kept]
        self._hessian.follow(length, kept)


def _fixed(numbers: Floats) -> Integers:
    return np.rint(numbers * WEIGHT_STEPS).astype(np.int64)
