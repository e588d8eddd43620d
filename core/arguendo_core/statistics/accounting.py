"""What noise costs: the budget rho, its worth in (ε, δ), and the variance that it buys.

Gaussian noise of variance Δ² / (2 rho), on sums that one row moves by at most Δ, costs rho.
Costs add, even when a question depends on earlier answers. As all the noise is Gaussian, a total is
not only rho-zCDP but √(2 rho)-Gaussian differentially private, which has an exact (ε, δ) curve.
docs/differential-privacy.md has the proof, and why it holds for sums of discrete Gaussians.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from statistics import NormalDist

# A sum of discrete Gaussians is a continuous Gaussian, rounded at random to a whole number. The
# rounding takes this much of the variance, which is therefore added on top and not counted.
_ROUNDING_VARIANCE = 4
# With at least this variance at each site, that holds within a factor of 1 ± 10⁻³³ for each entry.
LEAST_VARIANCE = 16
# The part of δ that is held back for that factor, and for the floats in this module.
_MARGIN = 1e-6


def site_variance(sensitivity: float, rho: float | Fraction, honest_sites: int | Fraction) -> int:
    """The variance that each site adds, so that the noise of `honest_sites` of them costs `rho`.

    `sensitivity` bounds, in steps, the Euclidean length of what one row adds to the statistic.
    """
    if not (0 <= sensitivity < math.inf and 0 < rho < math.inf and honest_sites > 0):
        raise ValueError("noise needs a finite sensitivity, a positive budget and an honest site")
    needed = Fraction(sensitivity) ** 2 / (2 * Fraction(rho)) + _ROUNDING_VARIANCE
    return max(math.ceil(needed / honest_sites), LEAST_VARIANCE)


def rho_for(epsilon: float, delta: float) -> float:
    """The largest budget that is (`epsilon`, `delta`)-differentially private."""
    if not (0 < epsilon < math.inf and 0 < delta < 1):
        raise ValueError("epsilon must be positive, and delta between 0 and 1")
    return _boundary(lambda rho: _holds(rho, epsilon, delta))[0]


def epsilon_for(rho: float, delta: float) -> float:
    """The least ε for which a budget of `rho` is (ε, `delta`)-differentially private."""
    if not (0 <= rho < math.inf and 0 < delta < 1):
        raise ValueError("rho must not be negative, and delta must be between 0 and 1")
    if rho == 0 or _holds(rho, 0, delta):
        return 0.0
    return _boundary(lambda epsilon: not _holds(rho, epsilon, delta))[1]


def best_accuracy(rho: float, rows: int = 1) -> float:
    """How often the best test can tell apart two equally likely studies that differ by `rows`.

    A changed row counts as two. It is the task of telling N(0, 1) from N(rows × √(2 rho), 1).
    """
    return NormalDist().cdf(rows * math.sqrt(2 * rho) / 2)


def _holds(rho: float, epsilon: float, delta: float) -> bool:
    """The Gaussian mechanism's exact condition (Balle and Wang 2018, theorem 8)."""
    from scipy.special import log_ndtr  # slow to import, and most runs have no noise

    mu = math.sqrt(2 * rho)
    first = float(log_ndtr(mu / 2 - epsilon / mu))
    second = float(log_ndtr(-mu / 2 - epsilon / mu)) + epsilon
    return -math.exp(first) * math.expm1(min(second - first, 0)) <= delta * (1 - _MARGIN)


def _boundary(is_below: Callable[[float], bool]) -> tuple[float, float]:
    """Bisection that keeps both ends, so that the caller can err on the safe side.

    The ends have 32 bits, so machines whose floats differ in the last few still agree on them.
    """
    low, high = 0.0, 1.0
    while is_below(high):
        low, high = high, 2 * high
    while high - low > high * 2**-32 and high > 2**-200:
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return low, high
