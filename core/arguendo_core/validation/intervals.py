"""95% intervals, each on a scale where its measure is close to normal."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Floats, significant
from arguendo_core.formats.validation import Estimate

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


class Measured(NamedTuple):
    """A value with its standard error. A share of some `rows` needs none."""

    value: float
    error: float = 0
    rows: float = 0


def logit(share: ArrayLike) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(share) - np.log1p(np.negative(share))).clip(-FAR, FAR)


def expit(value: ArrayLike) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(value, -FAR, FAR))))


def share(count: float, rows: float) -> Measured | None:
    return Measured(count / rows, rows=rows) if rows >= 1 else None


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


def interval(name: str, found: Measured, noise: tuple[float, float] = (0, 0)) -> Estimate:
    """Of the measure of that name, widened by the 95% margins that noise gives it on each side."""
    value, error, rows = found
    if name in _UNBOUNDED:
        least, most, low, high = -math.inf, math.inf, value - Z * error, value + Z * error
    elif name in _EXPLAINED:
        least, most, value = -math.inf, 1, min(value, 1)
        high, low = (1 - end for end in on_logs(1 - value, error))
    elif name in _ON_LOGS:
        least, most, value = 0, math.inf, max(value, 0)
        low, high = on_logs(value, error)
    else:
        least, most, value = 0, 1, min(max(value, 0), 1)
        low, high = _on_logits(value, error, rows)
    below, above = map(math.hypot, (value - low, high - value), noise)
    return estimate(value, max(value - below, least), min(value + above, most), name in IN_UNITS)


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
