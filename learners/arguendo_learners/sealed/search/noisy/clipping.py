"""Where the sites clip a row's derivatives: as far out as the noise that it brings allows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.fitting import Limits, NullFit, ResidualSums, Sums
from arguendo_core.messages.queries import Slope
from arguendo_core.statistics.mechanism import coarse
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.noisy.residuals import ResidualSpread
from arguendo_learners.sealed.search.noisy.schedule import BASELINE_SHARE
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.tuning import TUNING

_SQUARES_SHARE = 0.08
_LOG_TIME_VARIANCE = math.pi**2 / 6  # that of the logarithm of an exponential time


class Clipping:
    """Sets the sites' limits. By chance, a gradient's variance is `dispersion` × the curvature.

    Where noise is slight, limits have `room` to spare. `bias` is how far clipping may have moved
    the scores.
    """

    def __init__(self, sites: Sites, null: NullFit) -> None:
        self._sites, self._spread, self.dispersion = sites, null.spread, null.dispersion
        self._curvature = float(np.linalg.norm(null.curvature))
        self.room, self.bias, self._chosen = 1.0, 0.0, 0.0
        self.baseline_noise = 0.0  # on an interval's events, less those expected
        self._dispersion_error = 0.4  # as a share of it
        # By term: what the steps tell of how the squared residuals go with it, and how precisely.
        self._leanings: dict[Term, Floats] = defaultdict(lambda: np.zeros(2))
        self._residuals: ResidualSpread | None = None
        self.set_limits(0, 1)

    @property
    def squares_share(self) -> float:
        """The part of a Newton step that measures the dispersion, unless the family knows it."""
        return _SQUARES_SHARE if self._sites.family.clip or self.room > 1 else 0

    def set_limits(self, score_spread: float, row_weight: float) -> None:
        """Rows differ in their curvature the more, the more their scores do.

        A row that is cut to the radius is still longer than that in one factor of its Hessian.
        """
        family = self._sites.family
        if family.clip:  # a standardised residual's curvature is the root of the loss's
            score_spread /= 2
        usual = family.limits(self._curvature * math.exp(min(score_spread, 2)), self._spread)
        gradient = family.limits(self._curvature, self._spread).gradient
        gradient = self._chosen or gradient * self.room
        self.limits = Limits(coarse(gradient), coarse(usual.curvature * self.room / row_weight))
        self._sites.limits = self.limits

    def entanglement(self, score_spread: float) -> float:
        """The share of the scores' variance that a baseline over time could take for its own.

        The rows with high scores leave first, as if the hazard fell. It is 0 with no such baseline.
        """
        if not self._sites.family.baseline_times:
            return 0
        return score_spread**2 / (score_spread**2 + _LOG_TIME_VARIANCE)

    def scale_error(self, score_spread: float, events: float) -> float:
        """The share by which all the weights may be off together, as the baseline is in doubt."""
        sites, shared = self._sites, self.entanglement(score_spread)
        noise = len(sites.family.baseline_times) * sites.mechanism.noise(BASELINE_SHARE, 4) ** 2
        variance = (1 / events + noise / events**2) / _LOG_TIME_VARIANCE
        return math.sqrt(variance * shared / (1 - shared))

    def update(self, totals: Sums, curvature: float) -> None:
        """Learn from a Newton step's totals. `curvature` is the intercept's."""
        if not self.squares_share:
            return
        unit = self.limits.gradient**2 / curvature / self.dispersion
        ratio = float(totals.real("squares", 1)[0]) * unit
        variance = self._dispersion_error**2 + 0.2**2  # a step may have changed it by a fifth
        gain = variance / (variance + (totals.noise("squares") * unit) ** 2)
        self.dispersion *= max(1 + gain * (ratio - 1), 0.01 + (1 - gain) / 2)
        self._dispersion_error = math.sqrt(variance * (1 - gain))

    def update_leanings(
        self, totals: Sums, terms: Sequence[Term], scales: Floats, level: float
    ) -> None:
        """Learn how the squared residuals vary with the terms, which had these `scales`."""
        if not self._sites.family.clip:
            return
        units = scales * self.dispersion * level / self.limits.gradient**2
        found, precisions = totals.real("spreads", len(terms)) / units, units**2
        precisions /= totals.noise("spreads") ** 2
        for term, leaning, precision in zip(terms, found, precisions, strict=True):
            self._leanings[term] += precision * np.array([leaning, 1])

    def excess_variance(self, term: Term, mean: float) -> float:
        """The share by which chance moves a rule's weight more than the dispersion says.

        That weight rests on the rule's rarer side, whose residuals may be the wider ones.
        """
        if isinstance(term, Slope) or not self._sites.family.clip:
            return 0
        (weighted, precision), variance = self._leanings[term], max(mean * (1 - mean), 1e-3)
        precision += variance**-2  # its two sides' variances may well differ by their mean
        return max(float(weighted / precision) * (1 - 2 * mean) / variance, 0)

    def survey(self, joint: Joint, share: float, noise: float, terms: int) -> None:
        """Count the residuals by size, and choose the limit that gives the least squared error.

        A limit of 1 leaves this much `noise` on each term's gradient. What a limit cuts off may
        bias any term, but in a prediction from many `terms` the two tails mostly cancel. A family
        that clips nothing has its own parameters refitted instead.
        """
        sites = self._sites
        if not sites.family.clip:
            self._refit(joint, share)
            return
        unit = coarse(self._spread)
        sites.limits = replace(self.limits, gradient=unit)
        self._residuals = found = ResidualSpread(*sites.bands(joint, share), unit, sites.rows)
        self._spread, signed, rows = found.deviation, terms > 1, sites.rows

        def error(limit: float) -> float:
            variance = (noise * limit) ** 2 + found.square(limit) * rows
            variance /= (found.inside(limit) * rows) ** 2
            return float(f"{terms * variance + found.cut_off(limit, signed) ** 2:.6g}")

        least = sites.family.limits(self._curvature, self._spread).gradient
        self._chosen = min((least * 2 ** (step / 2) for step in range(16)), key=error)
        self.bias = found.cut_off(self._chosen, signed) / self._curvature
        self.dispersion = found.square(self._chosen) / self._curvature
        self._dispersion_error = 0.25

    def bias_at(self, limit: float) -> float:
        """The `bias` that another limit would give a named term, as far as a survey has shown."""
        return self._residuals.cut_off(limit, False) / self._curvature if self._residuals else 0

    def _refit(self, joint: Joint, share: float) -> None:
        """Suit a family that clips no residual to a model, whose intercept has set its level."""
        sites = self._sites
        sites.limits = replace(self.limits, curvature=1.5 * self.limits.gradient)

        def sums() -> ResidualSums:
            found = sites.residuals(joint, share=share)
            self.baseline_noise = math.hypot(*map(found.totals.noise, ("events", "expected")))
            return replace(found, level_error=0.1)

        sites.family, _ = sites.family.refitted(sums)

    def finish(self, joint: Joint, curvature: float) -> None:
        """Suit the family to the last model. Tails are seldom even, so clipping moved its level."""
        sites, family, share = self._sites, self._sites.family, TUNING.family_share
        if (found := self._residuals) is None:
            self._refit(joint, share)
            return
        limit = coarse(max(1.5 * (found.farthest + found.overhang), self.limits.gradient))
        sites.limits = Limits(limit, 1.5 * self.limits.curvature)
        totals, rows = sites.residuals(joint, share=share).totals, sites.rows
        square = found.variance
        gain = 1 / (1 + (totals.noise("squares") * limit**2 / rows / square / 0.3) ** 2)
        square += gain * (max(totals.real("squares", 1)[0], 0) * limit**2 / rows - square)
        # Wider limits can only add curvature.
        measured = float(totals.real("curvature", 1)[0]) - totals.noise("curvature")
        curvature = max(curvature, measured)
        cut_off = found.cut_off(self.limits.gradient, True)
        expected = math.hypot(0.1 * self._spread, cut_off + found.unseen)
        gain = 1 / (1 + (totals.noise("gradient") / rows / expected) ** 2)
        shift = round(-gain * float(totals.real("gradient", 1)[0]) / curvature, 4)
        sites.family = family.rescaled(shift, round(math.sqrt(square), 4))
