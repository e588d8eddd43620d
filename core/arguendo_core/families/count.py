"""A count: Poisson regression, with a dispersion and an optional exposure."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Floats
from arguendo_core.families.base import COVERAGE, Invalid, Targets
from arguendo_core.families.log_linear import LogLinear

# Far above this mean, scipy's quantiles of counts are NaN or end the process. A gamma's are alike.
_VAST = 1e10


class Count(LogLinear):
    name = "count"
    measures = "counts"
    fit_name = "quasi-Poisson regression"
    quantity = "rate"
    least_dispersion = 1  # under 1 it is more often luck than counts that vary less
    small_variance = 0.1

    def invalid(self, values: Floats) -> Iterator[Invalid]:
        yield from super().invalid(values)
        yield Invalid(
            values % 1 > 0,
            "a count is a whole number. For a measurement use --outcome number. For a rate, give "
            "the count as the target, and what it is divided by as --exposure.",
            "has counts that are not whole numbers",
        )

    def events(self, targets: Targets) -> Floats:
        return np.asarray(targets[0])

    def variance(self, means: Floats) -> Floats:
        return means

    def deviance(self, observed: Floats, means: Floats) -> Floats:
        surprise = observed * np.log(np.where(observed > 0, observed, 1) / means)
        return np.asarray(2 * (surprise - observed + means))

    def surprise(self, targets: Targets, scores: Floats) -> Floats:
        """That of the negative binomial with this mean and variance."""
        from scipy.special import betaln  # slow to import

        if self.scale <= 1:
            return self.loss(targets, scores)
        counts, sizes = (
            targets[0],
            self._means(targets, self.predicted(scores[0])) / (self.scale - 1),
        )
        return np.asarray(sizes * np.log(self.scale) + np.where(counts, betaln(sizes, counts), 0))

    def interval(self, means: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
        """That of the negative binomial with this mean and variance."""
        from scipy import stats  # slow to import

        levels, level = np.unique(means, return_inverse=True)
        usual, vast = levels.clip(max=_VAST), levels > _VAST
        law = stats.poisson(usual)
        if self.scale > 1:
            law = stats.nbinom(usual / (self.scale - 1), 1 / self.scale)
        ends = np.array(law.interval(COVERAGE))
        limit = stats.gamma(levels[vast] / self.scale, scale=self.scale)
        ends[:, vast] = np.round(limit.interval(COVERAGE))
        return tuple(np.where(levels == 0, 0, end)[level] for end in ends)

    def cautions(self) -> Iterator[str]:
        if self.dispersion is not None:
            yield f"A count's variance is {self.dispersion:,.3g} times its mean."
