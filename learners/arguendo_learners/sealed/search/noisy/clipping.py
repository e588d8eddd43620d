"""Where the sites clip a row's derivatives, as the residuals' spread is learned."""

import math
from dataclasses import replace

import numpy as np

from arguendo_core.families.fitting import Limits, NullFit, Sums
from arguendo_core.statistics.mechanism import coarse
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.tuning import TUNING

# The mean square of a normal residual that is clipped at each of these standard deviations, over
# the square of the limit.
_LIMITS = np.geomspace(0.1, 10, 200)
_INSIDE = np.array([math.erf(limit / math.sqrt(2)) for limit in _LIMITS])
_DENSITY = np.exp(-(_LIMITS**2) / 2) / math.sqrt(2 * math.pi)
_CLIPPED_SQUARES = 1 - _INSIDE + (_INSIDE - 2 * _LIMITS * _DENSITY) / _LIMITS**2
# The last question about the residuals has so much wider limits, to see what the others cut off.
_WIDER_GRADIENT, _WIDER_CURVATURE = 3, 1.5


class Clipping:
    """Sets the sites' limits. By chance, a gradient's variance is `dispersion` × the curvature."""

    def __init__(self, sites: Sites, null: NullFit) -> None:
        self._sites, self._spread, self.dispersion = sites, null.spread, null.dispersion
        self._variance = 0.4**2  # of the spread's logarithm
        self._set_limits(float(np.linalg.norm(null.curvature)))

    def _set_limits(self, curvature: float) -> None:
        limits = self._sites.family.limits(curvature, self._spread)
        self._sites.limits = self.limits = Limits(coarse(limits.gradient), coarse(limits.curvature))

    def update(self, totals: Sums, curvature: float) -> None:
        """Learn from a Newton step's totals. `curvature` is the intercept's."""
        if self._sites.family.clip:
            square, gain = self._measure_spread(totals, self.limits.gradient)
            self.dispersion += gain * (square * self._sites.rows / curvature - self.dispersion)
            self._set_limits(curvature / self._sites.rows)

    def _measure_spread(self, totals: Sums, limit: float) -> tuple[float, float]:
        """The mean square of the clipped residuals, and how far it was believed."""
        rows = self._sites.rows
        square = float(np.clip(totals.real("squares", 1)[0] / rows, 0.02, 0.9))
        spread = limit / float(np.interp(-square, -_CLIPPED_SQUARES, _LIMITS))
        noise = (totals.noise("squares") / rows / square) ** 2
        variance = self._variance + 0.2**2  # a step may have changed the spread by a fifth
        gain = variance / (variance + noise)
        self._spread *= (spread / self._spread) ** gain
        self._variance = gain * noise
        return square * limit**2, gain

    def finish(self, joint: Joint, curvature: float) -> None:
        """Suit the family to the last model. Tails are seldom even, so clipping moved its level."""
        sites, family, share = self._sites, self._sites.family, TUNING.family_share
        sites.limits = replace(self.limits, curvature=_WIDER_CURVATURE * self.limits.curvature)
        if not family.clip:
            sites.family, _ = family.refitted(lambda: sites.residuals(joint, share=share))
            return
        sites.limits = replace(sites.limits, gradient=_WIDER_GRADIENT * self.limits.gradient)
        totals = sites.residuals(joint, share=share).totals
        self._measure_spread(totals, sites.limits.gradient)
        # Wider limits can only add curvature.
        curvature = max(
            curvature, float(totals.real("curvature", 1)[0]) - totals.noise("curvature")
        )
        gain = 1 / (1 + (totals.noise("gradient") / curvature / 0.15) ** 2)
        shift = round(-gain * float(totals.real("gradient", 1)[0]) / curvature, 4)
        sites.family = family.rescaled(shift, round(self._spread, 4))
