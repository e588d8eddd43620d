"""The weights that the noisy derivatives support, and the terms that noise alone would explain."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import chdtrc

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import Regressor
from arguendo_learners.sealed.search.private.newton import (
    TYPICAL_WEIGHT,
    Entrant,
    NoisyNewton,
    slope_unit,
)

# The weights' prior is Student's t, so that one strong term does not loosen all the others. Its
# scale is learned, as if this many terms of typical weight had been seen already.
_DEGREES = 8
_PRIOR_TERMS = 4
_FREE = 100.0  # the prior variance of a weight that is not to be shrunk
# A term that moves the scores by less than this, in standard deviations, must prove itself anew.
_MATERIAL = 0.08


class Posterior:
    """Moves a fit to its posterior mean, and drops terms by Benjamini and Hochberg's rule.

    A term is tested twice: on entry, against the model before it, and now, against all the others.
    Noise hides the second for terms that overlap, which still predict better together than alone.
    """

    def __init__(
        self, fit: NoisyNewton, allowed: Callable[[Regressor, Floats], bool], penalty: float
    ) -> None:
        """`penalty` is the ridge on the terms that must stay."""
        self._fit, self._allowed, self._penalty = fit, allowed, penalty
        self._scale = TYPICAL_WEIGHT**2
        self._on_entry: dict[Entrant, float] = {}
        # For each feature of the fit: its chi-squared, and channel × feature, its variances.
        self.strengths: Floats = np.zeros(1)
        self.variances: Floats = np.zeros_like(fit.weights)

    def step(self, most: int, false_discovery_rate: float) -> None:
        fit = self._fit
        hessian = fit.hessian()
        # The gradient at weights of 0 is the Hessian times the true weights, plus this error.
        covariance = fit.dispersion * hessian + fit.noise
        gain = np.linalg.solve(covariance, hessian).mT
        information = gain @ hessian
        pull = (gain @ (hessian @ fit.weights[:, :, None] - fit.gradient[:, :, None]))[:, :, 0]
        alone = self._chi_squared(fit.gradient, covariance.diagonal(axis1=1, axis2=2))
        for entrant, strength in zip(fit.entrants, alone[1:], strict=True):
            self._on_entry.setdefault(entrant, strength)

        kept = list(range(len(fit.features)))
        priors = np.full(len(kept), self._scale)
        while True:
            weights = self._solve(information[:, kept][:, :, kept], pull[:, kept], kept, priors)
            weakest = self._weakest(kept, weights, most, false_discovery_rate)
            if weakest is None:
                break
            del kept[weakest]
        fit.move(kept, weights)

    def _solve(self, information: Floats, pull: Floats, kept: list[int], priors: Floats) -> Floats:
        """A few rounds of expectation maximisation. `priors` are per unit, and are updated."""
        entrants = [self._fit.entrants[place - 1] for place in kept[1:]]
        units = np.array([1, *(slope_unit(e.variance) if e.feature.slope else 1 for e in entrants)])
        fixed = np.array([True, *(e.cost is None for e in entrants)])
        named = 1 / (self._penalty + 1 / _FREE)
        for _ in range(3):
            prior = np.where(fixed, named, priors[kept]) * units**2
            prior[0] = _FREE
            covariance = np.linalg.inv(information + np.diag(1 / prior))
            weights = (covariance @ pull[:, :, None])[:, :, 0]
            self.variances = covariance.diagonal(axis1=1, axis2=2)
            squares = (weights**2 + self.variances).mean(axis=0) / units**2
            seen = (squares * self._scale / priors[kept])[~fixed]
            self._scale = (_PRIOR_TERMS * TYPICAL_WEIGHT**2 + seen.sum()) / (
                _PRIOR_TERMS + len(seen)
            )
            count = self._fit.channels
            priors[kept] = (_DEGREES * self._scale + count * squares) / (_DEGREES + count)
        by_chance = self.variances * (1 - self.variances / prior).clip(1e-6)
        self.strengths = self._chi_squared(weights, by_chance)
        return np.asarray(weights)

    def _chi_squared(self, estimates: Floats, variances: Floats) -> Floats:
        return np.asarray((estimates**2 / variances).sum(axis=0))

    def _weakest(self, kept: Sequence[int], weights: Floats, most: int, rate: float) -> int | None:
        """The place in `kept` of the next term to drop."""
        spreads = np.sqrt(self._fit.variances()[kept] * (weights**2).sum(axis=0))
        strengths, chances = self.strengths.round(6), {}
        for place in range(1, len(kept)):
            entrant = self._fit.entrants[kept[place] - 1]
            if not self._allowed(entrant.feature, weights[:, place]):
                return place
            if entrant.cost is None:
                continue
            holds = spreads[place] > _MATERIAL and weights[:, place] @ entrant.weights > 0
            strength = max(strengths[place], self._on_entry[entrant] * holds)
            chances[place] = chdtrc(self._fit.channels, strength) * math.exp(entrant.cost)
        failing = [place for place, chance in chances.items() if chance > rate * len(chances)]
        too_many = list(chances) if len(kept) - 1 > most else []
        return min(failing or too_many, key=strengths.__getitem__, default=None)
