"""A number: least squares."""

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
    Guess,
    Limits,
    NullFit,
    ResidualSums,
    Study,
    tallied,
)
from arguendo_core.statistics.digits import PLACES, joined, summed
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.statistics.wild import ROW_EVIDENCE

# The edges of the bands in which residuals are counted, in standard deviations.
_SIZES = 2.0 ** (np.arange(-40, 25) / 8)
_BANDS = np.concatenate([-_SIZES[::-1], [0], _SIZES])
# Of the target's variance. Under the first, rounding the weights would cost more than a term does.
_LEAST_VARIANCE, _LEAST_NAMED_VARIANCE = 1e-3, 1e-6
_TAIL_ROWS = 20  # with fewer beyond each end of the prediction interval, Student's t sets it
_FURTHEST = 1e20  # widths: no sum of squares overflows, and no honest target comes near
_DIGITS = 5


class Number(Family):
    """Squared error.

    In a saved model a row's score is its prediction. In a fit, a score of 1 is one `width` above
    the `centre`. The residuals and their `variance` are then in such units. A search is `wary`
    of far rows.
    """

    name = "number"
    link = "identity"
    fit_name = "linear regression"
    measures = "squared errors"
    working: ClassVar[frozenset[str]] = frozenset(["centre", "width", "variance", "wary"])
    clip = 1

    centre: float = 0
    width: PositiveFloat = 1
    variance: PositiveFloat = 1
    wary: bool = False

    def _errors(self, targets: Targets, predicted: Floats) -> Floats:
        return np.asarray((targets[0] - self.centre) / self.width - predicted)

    def predicted(self, scores: Floats) -> Floats:
        return scores

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        return self._errors(targets, scores[..., 0, :]) ** 2 / (2 * self.variance)

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        return -self._errors(targets, predicted) / self.variance

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        plain = np.full_like(predicted, 1 / self.variance)
        if not self.wary:
            return plain
        squares = self.gradient(targets, predicted) ** 2
        return np.asarray(np.maximum(plain, squares / (2 * ROW_EVIDENCE)))

    def searching(self, wary: bool) -> Self:
        return self.replace(wary=wary)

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
        error = min(target.noise, study.rows / 2)  # in any noise, the mean is within the range
        # As for normal residuals that are clipped at one standard deviation.
        return NullFit(family, np.array([0.9]), dispersion=0.57, error=error)

    def _at(self, centre: float, width: float) -> Self:
        width = significant(width, 2)
        return self.replace(centre=round(centre, 3 - math.floor(math.log10(width))), width=width)

    def _levelled(self, study: Study, target: Distribution) -> Self:
        """The family whose centre and width are the target's mean and standard deviation."""
        family = self._at(*target.winsorised())
        for _ in range(NULL_PASSES):
            sums = study.residuals(family)
            mean, square = (total / sums.rows for total in _powers(sums))
            deviation = math.sqrt(max(square - mean**2, _LEAST_VARIANCE * square)) or 1
            if abs(mean) + abs(math.log(deviation)) < 0.05:
                break
            width = family.width * max(deviation, _LEAST_VARIANCE)
            family = family._at(family.centre + mean * family.width, width)
        return family

    def sums(
        self, targets: Targets, scores: Floats, limit: float | None, weights: Floats | None = None
    ) -> dict[str, Statistic]:
        errors = self._errors(targets, scores[0])
        bands = np.searchsorted(_BANDS, errors / math.sqrt(self.variance))
        powers = errors.clip(-_FURTHEST, _FURTHEST) ** np.array([[1], [2]])
        return {
            "powers": summed(powers if weights is None else powers * weights),
            "bands": tallied(bands, len(_BANDS) + 1, weights),
        }

    def refitted(self, residuals: Callable[[], ResidualSums]) -> tuple[Self, float]:
        sums = residuals()
        least = _LEAST_VARIANCE if sums.searched else _LEAST_NAMED_VARIANCE
        variance = significant(max(_powers(sums)[1] / sums.left, least))
        return self.replace(variance=variance), abs(math.log(variance / self.variance))

    def finished(self, residuals: Callable[[], ResidualSums]) -> Self:
        from scipy.special import stdtrit  # slow to import

        sums, tail = residuals(), (1 - COVERAGE) / 2
        # A new row's error includes that of the weights.
        widening, beyond = math.sqrt(1 + sums.freedom / sums.rows), tail * sums.rows
        if beyond < max(_TAIL_ROWS, sums.min_group):
            deviation = math.sqrt(_powers(sums)[1] / sums.left)
            end = float(stdtrit(sums.left, 1 - tail)) * deviation * widening
            return self.replace(residuals=(-end, end))
        bands = sums.totals.real("bands", len(_BANDS) + 1)
        scale = widening * math.sqrt(self.variance * sums.rows / sums.left)
        low, below = _lower_end(bands, beyond)
        high, _ = _lower_end(bands[::-1], 2 * beyond - below)
        return self.replace(residuals=(low * scale, -high * scale))

    def guess(self, distribution: Callable[[str], Distribution], target: str) -> Guess | None:
        values = distribution(target)
        mean, deviation = values.winsorised()
        centre = mean if values.typical is None else values.typical
        return Guess(significant(centre, 15), significant(deviation))

    def misfits(self, targets: Targets, expected: Floats, unit: float) -> Floats:
        return np.asarray((targets[0] - expected) / unit)

    @property
    def unit(self) -> float:
        return self.width

    def published(self, intercept: float) -> tuple[Self, float | None]:
        ends = tuple(significant(end * self.width, _DIGITS) for end in self.residuals)
        decimals = _DIGITS - math.floor(math.log10(self.width))
        return type(self)(residuals=ends), round(self.centre + intercept * self.width, decimals)


def _powers(sums: ResidualSums) -> list[float]:
    """The sums of the residuals, and of their squares."""
    return [*map(float, joined(sums.totals.real("powers", PLACES, 2)))]


def _lower_end(bands: Floats, beyond: float) -> tuple[float, float]:
    """The residual under which at most so many rows lie, and how many do.

    Within a band, the tail falls exponentially.
    """
    below = np.cumsum(bands[:-1])
    band = int(np.searchsorted(below, beyond))
    if band and bands[band] > beyond:  # they may all be one value, as the zeros of a cost are
        return float(_BANDS[band - 1]), float(below[band - 1])
    return float(np.interp(math.log(beyond), np.log(below + 1), _BANDS)), beyond
