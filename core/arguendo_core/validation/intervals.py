"""95% intervals, each on a scale where its measure is close to normal."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Floats, significant
from arguendo_core.formats.validation import Estimate, Reason

Z = 1.959963984540054
# The upper limit of a Poisson count of 0.
NO_EVENTS = -math.log(0.025)
# No risk counts as nearer to 0 or 1 than 1e-15.
FAR = 15 * math.log(10)
# No figure is so exact that further digits would mean anything, and processors differ in them.
_DECIMALS, DIGITS = 6, 9
# The measures in the target's units, which may be too small for a fixed number of decimals.
IN_UNITS = ("rmse", "mae")
_ON_LOGS = ("log_loss", "brier", "observed_expected", *IN_UNITS)
_EXPLAINED = ("r2", "deviance_explained")
_UNBOUNDED = ("calibration_slope", "calibration_intercept")
# Student's quantile exceeds Z by these, over each power of the degrees of freedom (Fisher, 1925).
_STUDENT = 2.3723, 2.8225, 2.5558, 1.5895


class Measured(NamedTuple):
    """A value with its standard error, which has so many degrees of `freedom`.

    A share of some `rows` needs no error, and nor does a value that brings its interval's `ends`.
    A value on a log scale may have another error `above` it.
    """

    value: float
    error: float = 0
    rows: float = 0
    freedom: float = math.inf
    ends: tuple[float, float] | None = None
    above: float | None = None


def student(freedom: float) -> float:
    """The quantile for a 95% interval, within 1% from two degrees of freedom up."""
    return Z + sum(term / max(freedom, 2) ** power for power, term in enumerate(_STUDENT, 1))


def satterthwaite(rows: float, squares: float, fourths: float) -> float:
    """The degrees of freedom of a sum of `squares`. They are few if a few rows make up the sum."""
    excess = fourths - squares**2 / max(rows, 1)
    return min(2 * squares**2 / excess, rows - 1) if excess > 0 else rows - 1


def from_influences(value: float, counts: Floats, influences: Floats) -> Measured:
    """By the delta method, where so many rows each move the value by so much."""
    rows, squares, fourths = (float((counts.clip(0) * influences**p).sum()) for p in (0, 2, 4))
    return Measured(value, math.sqrt(squares), rows, satterthwaite(rows, squares, fourths))


def logit(share: ArrayLike) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(share) - np.log1p(np.negative(share))).clip(-FAR, FAR)


def expit(value: ArrayLike) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(value, -FAR, FAR))))


def share(count: float, rows: float, empty: Reason = "no rows") -> Measured | Reason:
    return Measured(count / rows, rows=rows) if rows >= 1 else empty


def estimate(value: float, low: float, high: float, in_units: bool = False) -> Estimate:
    ends = map(float, (value, min(low, value), max(high, value)))
    value, low, high = (significant(x, DIGITS) if in_units else round(x, _DECIMALS) for x in ends)
    return Estimate(value=value, low=low, high=high)


def drowned(name: str, value: float, margin: float) -> bool:
    """Whether noise of this 95% margin leaves nothing to say of the measure of that name.

    A margin must be small beside all that the measure could usefully be, or else beside its value.
    """
    if name in IN_UNITS:
        return margin > value
    if name in (*_UNBOUNDED, "observed_expected"):
        return margin > max(1, abs(value) / 2)
    if name in (*_EXPLAINED, "log_loss"):
        return margin > max(0.5, abs(value) * 2 / 3)
    return margin > 0.3


def _range(name: str) -> tuple[float, float]:
    if name in (*_UNBOUNDED, *_EXPLAINED):
        return -math.inf, 1 if name in _EXPLAINED else math.inf
    return 0, math.inf if name in _ON_LOGS else 1


def interval(name: str, found: Measured, noise: tuple[float, float] = (0, 0)) -> Estimate:
    """Of the measure of that name, widened by the 95% margins that noise gives it on each side."""
    least, most = _range(name)
    value, error = min(max(found.value, least), most), found.error * student(found.freedom) / Z
    if found.ends:
        low, high = found.ends
    elif name in _UNBOUNDED:
        low, high = value - Z * error, value + Z * error
    elif name in _EXPLAINED:
        high, low = (1 - end for end in on_logs(1 - value, error))
    elif name in _ON_LOGS:
        low, high = on_logs(value, error)[0], on_logs(value, found.above or error)[1]
    else:
        low, high = _on_logits(value, error, found.rows)
    below, above = map(math.hypot, (value - low, high - value), noise)
    return estimate(value, max(value - below, least), min(value + above, most), name in IN_UNITS)


def widened(name: str, found: Estimate, factor: float) -> Estimate:
    low, high = np.clip(
        found.value + factor * (np.array([found.low, found.high]) - found.value), *_range(name)
    )
    return estimate(found.value, low, high, name in IN_UNITS)


def on_logs(value: float, error: float) -> tuple[float, float]:
    """At a value of 0, `error` is what one event would add."""
    if value <= 0:
        return 0, NO_EVENTS * error
    factor = math.exp(min(Z * error / value, 20))
    return value / factor, value * factor


def _on_logits(value: float, error: float, rows: float) -> tuple[float, float]:
    """A share has no standard error, and nor has a perfect score. Those get Wilson's interval."""
    if not (error and 1e-9 < value < 1 - 1e-9):
        return wilson(value, max(rows, 1))
    centre, margin = logit(value), Z * error / (value * (1 - value))
    return float(expit(centre - margin)), float(expit(centre + margin))


def wilson(value: float, rows: float) -> tuple[float, float]:
    spread = Z**2 / rows
    centre, margin = value + spread / 2, math.sqrt(spread * value * (1 - value) + spread**2 / 4)
    return max((centre - margin) / (1 + spread), 0), min((centre + margin) / (1 + spread), 1)
