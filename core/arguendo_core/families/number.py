"""A number: least squares, with Huber's guard against a wild value."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from arguendo_core.arrays import Floats, significant
from arguendo_core.families.base import COVERAGE, Family, Targets
from arguendo_core.families.fitting import (
    NULL_PASSES,
    ROW_STEPS,
    Limits,
    NullFit,
    ResidualSums,
    Study,
    summed,
)
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.statistic import Statistic

# The edges of the bands in which residuals are counted, in standard deviations.
_SIZES = np.array([2**power * factor / 2 for power in range(8) for factor in (1, 1.5)])
_BANDS = np.concatenate([-_SIZES[::-1], [0], _SIZES])
# A target counts as lying no further from the centre than so many times the width of its range.
_REACH = 10
# A residual is wild if it is `_WILD` times as large as any that a group, and `_TAIL` of the rows,
# come near. So a skewed target keeps its mean.
_WILD, _TAIL = 3, 0.005
_LEAST_LIMIT = 4  # standard deviations
# Of the target's variance. Under the first, rounding the weights would cost more than a term does.
_LEAST_VARIANCE, _LEAST_NAMED_VARIANCE = 1e-3, 1e-6
_TAIL_ROWS = 20  # with fewer beyond each end of the prediction interval, Student's t sets it
_DIGITS = 5


class Number(Family):
    """Squared error, which grows only linearly beyond a residual of `limit`.

    In a saved model a row's score is its prediction. In a fit, a score of 1 is one `width` above
    the `centre`. The residuals, their `variance` and the limit are then in such units, and so is
    the `reach`: a target that lies further out counts as lying there.
    """

    name = "number"
    link = "identity"
    measures = "squared errors"
    working: ClassVar[frozenset[str]] = frozenset(["centre", "width", "variance", "limit", "reach"])
    clip = 1

    centre: float = 0
    width: PositiveFloat = 1
    variance: PositiveFloat = 1
    limit: PositiveFloat | None = None
    reach: PositiveFloat | None = None

    def _errors(self, targets: Targets, predicted: Floats) -> Floats:
        far = (self.reach or math.inf) * self.width
        return np.asarray((targets[0] - self.centre).clip(-far, far) / self.width - predicted)

    def predicted(self, scores: Floats) -> Floats:
        return scores

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        size = np.abs(self._errors(targets, scores[..., 0, :]))
        inner = np.minimum(size, self.limit or math.inf)
        return np.asarray(inner * (size - inner / 2) / self.variance)

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        limit = self.limit or math.inf
        return np.asarray(-self._errors(targets, predicted).clip(-limit, limit) / self.variance)

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        """Beyond the limit this is an upper bound, which keeps a Newton step short."""
        return np.full_like(predicted, 1 / self.variance)

    @property
    def scale(self) -> float:
        return self.variance

    def bounded(self, targets: Targets, scores: Floats, limit: float) -> tuple[Floats, Floats]:
        """Huber's loss, with the weights of reweighted least squares, which never overshoot."""
        errors = self._errors(targets, scores)
        return -errors, np.minimum(limit / np.abs(errors), 1)

    def limits(self, curvature: float, spread: float) -> Limits:
        return Limits(self.clip * spread, 1)

    def rescaled(self, shift: float, spread: float) -> Self:
        """The interval is that of normal residuals: noise would hide their real tails."""
        end = NormalDist().inv_cdf((1 + COVERAGE) / 2) * spread
        return self.replace(centre=self.centre + shift * self.width, residuals=(-end, end))

    def null_fit(self, study: Study) -> NullFit:
        target = study.distribution(study.target)
        family = self._levelled(study, target) if study.exact else self._at(*target.winsorised())
        # As for normal residuals that are clipped at one standard deviation.
        return NullFit(family, np.array([0.9]), dispersion=0.57, error=target.noise)

    def _at(self, centre: float, width: float) -> Self:
        width = significant(width, 2)
        return self.replace(centre=round(centre, 3 - math.floor(math.log10(width))), width=width)

    def _levelled(self, study: Study, target: Distribution) -> Self:
        """The family whose centre and width are the target's mean and standard deviation."""
        low, high = target.limits or (0, 0)
        centre = target.winsorised()[0] if target.typical is None else target.typical
        span = significant(max(high - low, 4 * target.distance_from(centre)) or 1.0, 3)
        family, limit = self._at(centre, span / 4), span
        for _ in range(NULL_PASSES):
            width = family.width
            family = family.replace(limit=limit / width, reach=_REACH * span / width)
            levelled, sums = family, study.residuals(family)
            mean, square = (sums.totals.real("powers", 2) / sums.rows).tolist()
            deviation = math.sqrt(max(square - mean**2, _LEAST_VARIANCE))
            if abs(mean) + abs(math.log(deviation)) < 0.05:
                break
            limit = max(limit, family._limit(sums, deviation**2) * width)
            family = family._at(family.centre + mean * width, deviation * width)
        return levelled

    def sums(self, targets: Targets, scores: Floats, limit: float | None) -> dict[str, Statistic]:
        """In standard deviations, so that a close fit keeps its digits."""
        deviation = math.sqrt(self.variance)
        errors = self._errors(targets, scores[0]) / deviation
        bands = np.bincount(np.searchsorted(_BANDS, errors), minlength=len(_BANDS) + 1)
        most = (self.limit or math.inf) / deviation
        powers = summed(errors.clip(-most, most) ** np.array([[1], [2]]))
        return {"powers": Statistic(powers, steps=ROW_STEPS, bound=None), "bands": Statistic(bands)}

    def _limit(self, sums: ResidualSums, variance: float) -> float:
        bands = sums.totals.real("bands", 2, len(_BANDS) // 2 + 1)
        beyond = np.cumsum(bands[0] + bands[1, ::-1])[1:]  # from the outermost inwards
        edges = -_BANDS[: len(beyond)][beyond >= max(_TAIL * sums.rows, sums.min_group)]
        tail = float(edges.max(initial=0)) * math.sqrt(self.variance)
        limit = max(_WILD * tail, _LEAST_LIMIT * math.sqrt(variance))
        if not sums.searched and self.reach:
            # A regression on named predictors is least squares, unless a value is wild indeed.
            limit = max(limit, _WILD * self.reach / _REACH)
        return significant(limit)

    def _variance(self, sums: ResidualSums) -> float:
        return float(sums.totals.real("powers", 2)[1]) * self.variance / sums.left

    def refitted(self, residuals: Callable[[], ResidualSums]) -> tuple[Self, float]:
        sums = residuals()
        least = _LEAST_VARIANCE if sums.searched else _LEAST_NAMED_VARIANCE
        variance = significant(max(self._variance(sums), least))
        limit = self._limit(sums, variance)
        change = abs(math.log(variance / self.variance))
        return self.replace(variance=variance, limit=limit), change

    def finished(self, residuals: Callable[[], ResidualSums]) -> Self:
        from scipy.special import stdtrit  # slow to import

        sums, tail = residuals(), (1 - COVERAGE) / 2
        # A new row's error includes that of the weights.
        widening, beyond = math.sqrt(1 + sums.freedom / sums.rows), tail * sums.rows
        if beyond < max(_TAIL_ROWS, sums.min_group):
            end = float(stdtrit(sums.left, 1 - tail)) * math.sqrt(self._variance(sums)) * widening
            return self.replace(residuals=(-end, end))
        bands = sums.totals.real("bands", len(_BANDS) + 1)
        scale = widening * math.sqrt(self.variance * sums.rows / sums.left)
        # Within a band, the tail falls exponentially.
        low, high = (
            float(np.interp(math.log(beyond), np.log(np.cumsum(side[:-1]) + 1), _BANDS))
            for side in (bands, bands[::-1])
        )
        return self.replace(residuals=(low * scale, -high * scale))

    @property
    def unit(self) -> float:
        return self.width

    def published(self, intercept: float) -> tuple[Self, float | None]:
        ends = tuple(significant(end * self.width, _DIGITS) for end in self.residuals)
        decimals = _DIGITS - math.floor(math.log10(self.width))
        return type(self)(residuals=ends), round(self.centre + intercept * self.width, decimals)
