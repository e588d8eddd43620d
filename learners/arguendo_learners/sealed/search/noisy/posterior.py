"""The weights that the noisy derivatives support, and the terms that noise alone would explain."""

import math
from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.search.joint import Admission
from arguendo_learners.sealed.search.noisy.tracking import Entrant, Tracker, weight_unit
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.tuning import TUNING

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

    def __init__(self, tracker: Tracker, penalty: float) -> None:
        """`penalty` is the ridge on the named terms."""
        self._tracker, self._penalty = tracker, penalty
        self._scale = TUNING.typical_weight**2
        self._on_entry: dict[Entrant, float] = {}
        # For each term of the model: its chi-squared and, if they are known, its standard errors.
        self.strengths: Floats = np.zeros(1)
        self.errors: Floats | None = None

    def step(self, most: int, false_discovery_rate: float) -> None:
        tracker = self._tracker
        derivatives = tracker.derivatives()
        size = len(derivatives.entries)
        quadratic = Quadratic(
            derivatives, tracker.joint(centred=True), tracker.layout, np.ones(size)
        )
        covariance = derivatives.dispersion * derivatives.curvature + tracker.noise
        alone = (tracker.gradient**2 / covariance.diagonal(axis1=1, axis2=2)).sum(axis=0)
        for entrant, strength in zip(tracker.entrants, alone[1:], strict=True):
            self._on_entry.setdefault(entrant, strength)
        kept, priors = list(range(size)), np.full(size, self._scale)
        while True:
            weights = self._solve(quadratic, kept, priors)
            weakest = self._weakest(kept, weights, most, false_discovery_rate)
            if weakest is None:
                break
            del kept[weakest]
        self.errors = quadratic.errors(kept)
        tracker.move(kept, weights)

    def _solve(self, quadratic: Quadratic, kept: list[int], priors: Floats) -> Floats:
        """The weights, channel × term, by a few rounds of expectation maximisation.

        `priors` are the variances for one `weight_unit`, and are updated.
        """
        entrants, layout = self._tracker.entrants, self._tracker.layout
        named = np.array([True, *(e.entry.admission is Admission.NAMED for e in entrants)])
        units = np.array([1, *(weight_unit(e.entry.term, e.variance) for e in entrants)])
        for _ in range(3):
            prior = np.where(named, 1 / (self._penalty + 1 / _FREE), priors * units**2)
            prior[0] = _FREE
            quadratic.set_ridges(1 / layout.on_log_odds(1) / prior)
            weights = layout.log_odds(quadratic.solved(np.array(kept))).T
            variances = quadratic.block_variances(kept) / layout.on_log_odds(1)
            squares = (weights**2 + variances).mean(axis=0) / units[kept] ** 2
            seen = (squares * self._scale / priors[kept])[~named[kept]]
            typical = _PRIOR_TERMS * TUNING.typical_weight**2
            self._scale = (typical + seen.sum()) / (_PRIOR_TERMS + len(seen))
            count = layout.channels
            priors[kept] = (_DEGREES * self._scale + count * squares) / (_DEGREES + count)
        by_chance = variances * (1 - variances / prior[kept]).clip(1e-6)
        self.strengths = (weights**2 / by_chance).sum(axis=0)
        return weights

    def _weakest(self, kept: Sequence[int], weights: Floats, most: int, rate: float) -> int | None:
        """The place in `kept` of the next term to drop."""
        from scipy.special import chdtrc  # slow to import

        spreads = np.sqrt(self._tracker.variances()[kept] * (weights**2).sum(axis=0))
        strengths, chances = self.strengths.round(6), {}
        for place in range(1, len(kept)):
            entrant = self._tracker.entrants[kept[place] - 1]
            if entrant.entry.admission is Admission.NAMED:
                continue
            if not spreads[place]:  # it is held at 0, as it would go against its column's way
                return place
            holds = spreads[place] > _MATERIAL and weights[:, place] @ entrant.weights > 0
            strength = max(strengths[place], self._on_entry[entrant] if holds else 0)
            chances[place] = chdtrc(self._tracker.channels, strength) * math.exp(entrant.cost)
        failing = [place for place, chance in chances.items() if chance > rate * len(chances)]
        too_many = list(chances) if len(kept) - 1 > most else []
        return min(failing or too_many, key=strengths.__getitem__, default=None)
