"""95% intervals, each on a scale where its estimate is close to normal."""

import math

from arguendo_core.formats.validation import Estimate
from arguendo_core.validation.measures import Measured
from arguendo_core.validation.risks import expit, logit

Z = 1.959963984540054
# No figure is so exact that further digits would mean anything, and processors differ in them.
_DECIMALS = 6


def estimate(value: float, low: float, high: float) -> Estimate:
    value, low, high = (round(float(x), _DECIMALS) for x in (value, low, high))
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def plain(found: Measured | None) -> Estimate | None:
    if found is None:
        return None
    return estimate(found.value, found.value - Z * found.error, found.value + Z * found.error)


def on_logs(value: float, error: float) -> Estimate:
    factor = math.exp(min(Z * error / value, 20)) if value > 0 else 1
    return estimate(value, value / factor, value * factor)


def on_logits(found: Measured | None, rows: float) -> Estimate | None:
    """A perfect score has no standard error. It gets the interval of a share of `rows`."""
    if found is None:
        return None
    value, error = found
    if not 1e-9 < value < 1 - 1e-9:
        return share(value * rows, rows)
    centre, margin = logit(value), Z * error / (value * (1 - value))
    return estimate(value, float(expit(centre - margin)), float(expit(centre + margin)))


def share(count: float, rows: float) -> Estimate | None:
    """Wilson's interval."""
    if rows <= 0:
        return None
    value, spread = min(max(count / rows, 0), 1), Z**2 / rows
    centre, margin = value + spread / 2, math.sqrt(spread * value * (1 - value) + spread**2 / 4)
    return estimate(value, max(centre - margin, 0) / (1 + spread), (centre + margin) / (1 + spread))


def mean(total: float, squares: float, rows: float) -> Estimate:
    """Of a loss, which is positive and skewed."""
    value = total / rows
    return on_logs(value, math.sqrt(max(squares / rows - value**2, 0) / max(rows - 1, 1)))
