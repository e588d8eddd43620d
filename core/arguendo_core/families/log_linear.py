"""The base of any family whose mean is the exponential of its score: a quasi-likelihood."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from arguendo_core import text
from arguendo_core.arrays import Floats, significant
from arguendo_core.errors import InputError
from arguendo_core.families.base import Family, Invalid, Targets
from arguendo_core.families.fitting import (
    NULL_PASSES,
    Guess,
    Limits,
    NullFit,
    ResidualSums,
    Study,
)
from arguendo_core.statistics.digits import PLACES, joined, summed
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.statistics.wild import ROW_EVIDENCE

# A search may try absurd weights. With these limits their sums over rows still fit in 64 bits.
_HIGHEST_SCORE = 30.0
MOST_LOSS = 1e8
_LEVEL_ENOUGH = 0.02  # a change of the null fit, as a logarithm, that needs no further pass
_USUAL_ERROR = 1 / 3  # of a mean: no count is wild for missing it by so much, however large it is


def ratios(scores: Floats) -> Floats:
    """The exponentials of scores, within a limit."""
    return np.asarray(np.exp(np.minimum(scores, _HIGHEST_SCORE)))


def negatives(values: Floats, noun: str) -> Invalid:
    """The rows under 0, which `noun`, such as "a count", cannot be."""
    rows = text.count(int((values < 0).sum()), "row")
    return Invalid(
        values < 0,
        f"{noun} cannot be negative ({rows} in all). Correct the cell. If it stands for a missing "
        "value, list it under missing in a study schema.",
        f"has negative values, which {noun} cannot have",
    )


def no_events(column: str) -> InputError:
    return InputError(
        f"the study has no events: {column!r} is 0 in every training row, so there is nothing to "
        "learn. Check how the column is coded."
    )


def levelled(family: Family, study: Study) -> Family:
    """The family under which a score of 0 is the null fit, by refitting a guess."""
    for _ in range(NULL_PASSES):
        better, change = family.refitted(lambda: study.residuals(family))  # noqa: B023
        if round(change, 6) <= _LEVEL_ENOUGH:
            break
        family = better
    return family


class LogLinear(Family):
    """A target whose mean is `rate` × exp(score) × any exposure, and whose variance is
    `dispersion` × a function of that mean. A subclass gives the function, and the deviance.
    A search is `wary` of far rows."""

    link = "log"
    measures = "deviances"
    quantity = "mean"
    options: ClassVar[tuple[str, ...]] = ("exposure",)
    working: ClassVar[frozenset[str]] = frozenset(["rate", "wary"])
    clip = 1.5
    least_dispersion: ClassVar[float] = 1e-3
    # A row with less variance counts for less in the dispersion that steers a search.
    small_variance: ClassVar[float] = 0

    rate: PositiveFloat = 1
    dispersion: PositiveFloat | None = None
    wary: bool = False

    @abstractmethod
    def variance(self, means: Floats) -> Floats:
        """The variance function."""

    @abstractmethod
    def deviance(self, observed: Floats, means: Floats) -> Floats:
        """Each row's deviance, at a dispersion of 1."""

    def invalid(self, values: Floats) -> Iterator[Invalid]:
        yield negatives(values, f"a {self.name}")

    def _means(self, targets: Targets, predicted: Floats) -> Floats:
        exposures = targets[1] if self.exposure else 1
        return np.asarray((self.rate * exposures * predicted).clip(1e-100))

    def predicted(self, scores: Floats) -> Floats:
        return ratios(scores)

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        deviance = self.deviance(targets[0], self._means(targets, ratios(scores[..., 0, :])))
        return np.asarray(np.minimum(deviance / (2 * self.scale), MOST_LOSS))

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        means = self._means(targets, predicted)
        return np.asarray((means - targets[0]) * (means / self.variance(means)) / self.scale)

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        """Fisher's: the Hessian's mean."""
        means = self._means(targets, predicted)
        plain = means * (means / self.variance(means)) / self.scale
        if not self.wary:
            return plain
        # Up to a gradient of 1, as one rare event has, the loss itself holds a term back.
        excess = self.gradient(targets, predicted) ** 2 - 1
        return np.asarray(np.maximum(plain, excess / (2 * ROW_EVIDENCE)))

    def searching(self, wary: bool) -> Self:
        return self.replace(wary=wary)

    @property
    def scale(self) -> float:
        return self.dispersion or 1.0

    def bounded(self, targets: Targets, scores: Floats, limit: float) -> tuple[Floats, Floats]:
        """Pearson's residuals, which are of one size whatever the mean."""
        means = self._means(targets, ratios(scores))
        deviations = np.sqrt(self.variance(means))
        return (means - targets[0]) / deviations, means / deviations

    def limits(self, curvature: float, spread: float) -> Limits:
        """Where events are rare most residuals are small, but an event's must not be clipped."""
        return Limits(max(self.clip * spread, 1 / curvature), 2 * curvature)

    def rescaled(self, shift: float, spread: float) -> Self:
        dispersion = significant(max(spread**2, self.least_dispersion), 2)
        return self.replace(rate=self.rate * max(1 + shift, 0.5), dispersion=dispersion)

    def null_fit(self, study: Study) -> NullFit:
        target = study.distribution(study.target)
        if study.exact and not target.distance_from(0):
            raise no_events(study.target)
        mean, deviation = target.winsorised()
        # Noise may hide every row that is not 0, and there may be as many as its deviation.
        mean = max(mean, max(target.noise, 1) * (target.distance_from(0) or 1) / study.rows)
        exposure = max(study.distribution(self.exposure).winsorised()) if self.exposure else 1
        family: Family = self.replace(rate=significant(mean / exposure, 3))
        if study.exact:
            family = levelled(family, study)
        unit = math.sqrt(self.variance(np.array(mean)))
        spread = max(deviation / unit, math.sqrt(self.least_dispersion))
        curvature = mean / unit
        return NullFit(
            family,
            np.array([curvature]),
            dispersion=spread**2 / curvature,
            spread=spread,
            error=curvature * study.rows / 2,
            rough=True,  # a histogram gives only a rough mean
        )

    def sums(
        self, targets: Targets, scores: Floats, limit: float | None, weights: Floats | None = None
    ) -> dict[str, Statistic]:
        means = self._means(targets, ratios(scores[0]))
        variances, squares = self.variance(means), (targets[0] - means) ** 2
        pulls, floored = means / variances, np.maximum(variances, self.small_variance)
        level = targets[0] * pulls, means * pulls
        spread = squares / variances, squares / floored, variances / floored
        parts = np.array([*level, *spread])
        return {"parts": summed(parts if weights is None else parts * weights)}

    def refitted(self, residuals: Callable[[], ResidualSums]) -> tuple[Self, float]:
        """The rate at which the predictions add up to the targets, and Pearson's dispersion.

        One event where next to none was expected can double that, and so halve a search's evidence.
        """
        sums = residuals()
        parts = joined(sums.totals.real("parts", PLACES, 5))
        observed, expected, pearson, squares, rows = parts.tolist()
        if sums.searched and rows:
            pearson = squares * sums.rows / rows
        level = observed / expected if observed and expected and sums.level_error else 1.0
        dispersion = significant(max(pearson / sums.left, self.least_dispersion))
        change = abs(math.log(dispersion / self.scale)) + abs(math.log(level))
        return self.replace(rate=significant(self.rate * level), dispersion=dispersion), change

    def guess(self, distribution: Callable[[str], Distribution], target: str) -> Guess | None:
        """The unit is the usual target."""
        counts = distribution(target)
        usual = counts.bulk_mean() or 1 / counts.counts.sum()
        exposure = distribution(self.exposure).bulk_mean() if self.exposure else 1
        return Guess(significant(usual / exposure), significant(usual))

    def misfits(self, targets: Targets, expected: Floats, unit: float) -> Floats:
        """Pearson's residuals. A mean that is far too high must not pass for a wide spread."""
        means = np.asarray(expected * (targets[1] if len(targets) > 1 else 1)).clip(1e-100)
        lesser = np.minimum(means, np.maximum(targets[0], unit))
        spread = np.hypot(np.sqrt(self.variance(lesser)), _USUAL_ERROR * lesser)
        return np.asarray((targets[0] - means) / spread)

    def published(self, intercept: float) -> tuple[Self, float | None]:
        family = type(self)(exposure=self.exposure, dispersion=significant(self.scale, 4))
        return family, round(intercept + math.log(self.rate), 5)
