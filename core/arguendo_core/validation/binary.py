"""Discrimination and calibration from binned risks, each with its standard error.

`counts` are bins × (other rows, events), in rising order of risk. A bin may be a single row.
"""

import math
from collections.abc import Callable

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Reason
from arguendo_core.validation.intervals import (
    NO_EVENTS,
    Measured,
    Z,
    expit,
    from_influences,
    on_logs,
    satterthwaite,
    student,
    wilson,
)

_NEWTON_STEPS = 50
_KOLMOGOROV = math.sqrt(
    -math.log(0.025) / 2
)  # what his one-sided statistic exceeds 2.5% of the time
# How much further its interval reaches down than that of one point would.
KS_REACH = _KOLMOGOROV / (Z / 2)


def auc(counts: Floats, places: Floats | None = None) -> Measured | None:
    """Ties count half. The error is DeLong's.

    Wide bins need the sums of their rows' `places`, from −1 to 1. Where rows lie evenly, an event
    beats another row of its bin more often than not by half the gap between their mean places.
    """
    others, events = counts.T
    if min(others.sum(), events.sum()) <= 0:
        return None
    beaten = (np.cumsum(others) - others / 2) / others.sum()
    beating = 1 - (np.cumsum(events) - events / 2) / events.sum()
    value = float(events @ beaten / events.sum())
    sizes = counts.sum(axis=0)
    influences = (np.column_stack([beating, beaten]) - value) / np.sqrt(sizes * (sizes - 1).clip(1))
    found = from_influences(value, counts, influences)
    if places is not None:
        value += (others @ places[:, 1] - events @ places[:, 0]) / 2 / events.sum() / others.sum()
    return found._replace(value=value, rows=sizes.min())


def kolmogorov_smirnov(counts: Floats) -> Measured | Reason:
    """The widest gap between the two classes' distributions of risk.

    The widest gap in a sample tends to be too wide, so the lower limit is that of a band around
    the whole curve. The upper is that of one point, at its greatest variance.
    """
    sizes = counts.sum(axis=0)
    if sizes.min() <= 0:
        return "one class"
    value = float(np.abs(np.diff(counts.cumsum(axis=0) / sizes)).max())
    scale = math.sqrt((1 / sizes).sum())
    return Measured(value, ends=(value - _KOLMOGOROV * scale, value + Z * scale / 2))


def average_precision(counts: Floats, coarse: bool = False) -> Measured | Reason:
    """The area under the precision-recall steps. The error is by the delta method.

    The rows of a `coarse` bin may be tied, and have the precision at its end, or all differ, and
    have about that at its middle. The area is the latter's, and its error allows for both.
    """
    others, events = counts[::-1].T
    if min(others.sum(), events.sum()) <= 0:
        return "one class"
    found, flagged = np.cumsum(events), np.cumsum(events + others).clip(1)
    precision = (found / flagged).clip(0, 1)
    value, gap = float(events @ precision / events.sum()), 0.0
    if coarse:
        middle = (found - events / 2) / (flagged - (events + others) / 2).clip(1)
        gap = float(events @ middle.clip(0, 1) / events.sum()) - value
    # What one more row in a bin does to the precision there, and in every bin after it.
    lost = np.cumsum((events * precision / flagged)[::-1])[::-1]
    gained = np.cumsum((events / flagged)[::-1])[::-1] - lost + precision - value
    spread = math.sqrt(events.clip(0) @ gained**2 + others.clip(0) @ lost**2)
    return Measured(value + gap, math.hypot(spread / events.sum(), gap), events.sum())


def calibration(counts: Floats, logits: Floats, slope: bool = True) -> Measured | Reason:
    """The slope of the outcome on the logit, or else the intercept with the slope held at 1.

    The error is the sandwich, since a slope that is held at 1 may be wrong.
    """
    rows, events = counts.sum(axis=1), counts[:, 1]
    if not 0 < events.sum() < rows.sum():
        return "one class"
    if slope and np.ptp(logits[rows > 0]) < 1e-4:
        return "constant"
    design = np.stack([np.ones_like(logits), logits][: 1 + slope])
    observed, offset = design @ events, 0 if slope else logits

    def likelihood(weights: Floats) -> float:
        return float(weights @ observed - rows @ np.logaddexp(0, weights @ design + offset))

    weights = np.zeros(len(design))
    for _ in range(_NEWTON_STEPS):
        risks = expit(weights @ design + offset)
        information = (design * rows * risks * (1 - risks)) @ design.T
        least, most = np.linalg.eigvalsh(information)[[0, -1]]
        if least <= 1e-14 * abs(most):
            break
        covariance = np.linalg.inv(information)
        step = covariance @ (observed - design @ (rows * risks))
        if np.abs(step).max() < 1e-6:
            if slope:
                return Measured(float(weights[-1]), math.sqrt(covariance[-1, -1]))
            influences = (np.arange(2) - risks[:, None]) * covariance[0, 0]
            return from_influences(float(weights[0]), counts, influences)
        while likelihood(weights + step) < likelihood(weights) and np.abs(step).max() > 1e-9:
            step /= 2
        weights += step
    return "separated"


def observed_expected(counts: Floats, logits: Floats, expected: float) -> Measured | Reason:
    """The events over the sum of the risks. `logits` are each cell's, in the shape of `counts`.

    The interval is Wilson's for the events, narrowed as far as the risks account for them.
    """
    rows, events = float(counts.sum()), float(counts[:, 1].sum())
    if min(expected, rows) <= 0:
        return "none expected"
    ratio, observed = events / expected, min(max(events / rows, 0), 1)
    squares = (counts.clip(0) * (np.arange(2) - ratio * expit(logits)) ** 2).sum()
    # A pseudo-event keeps the factor at 1 where no row has had one.
    narrowing = math.sqrt((squares + 1) / (rows * observed * (1 - observed) + 1))
    low, high = ratio + narrowing * (np.array(wilson(observed, rows)) - observed) * rows / expected
    return Measured(ratio, ends=(max(low, 0), high))


def loss(rows: float, sums: Floats, surprise: Callable[[float], float]) -> Measured:
    """A mean loss, from the `sums` of its first four powers.

    A model that was never wrong has shown nothing of what that costs. So the upper limit allows for
    a few rows that are wrong, each with the loss that is the `surprise` to the mean one.
    """
    mean, square, cube, fourth = (sums / rows).tolist()
    variance = max(square - mean**2, 0)
    fourth += -4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
    freedom = satterthwaite(rows, rows * variance, rows * fourth)
    error = math.sqrt(variance / max(rows - 1, 1)) * student(freedom) / Z
    low, high = on_logs(mean, error)
    return Measured(mean, ends=(low, max(high, mean + NO_EVENTS * surprise(mean) / rows)))
