"""Discrimination and calibration from binned risks, each with its standard error.

`counts` are bins × (other rows, events), in rising order of risk. A bin may be a single row.
"""

import math

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.validation.intervals import Measured, expit

_NEWTON_STEPS = 50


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
    variance = sum(
        rows @ (places - value) ** 2 / (rows.sum() * max(rows.sum() - 1, 1))
        for rows, places in ((events, beaten), (others, beating))
    )
    if places is not None:
        value += (others @ places[:, 1] - events @ places[:, 0]) / 2 / events.sum() / others.sum()
    return Measured(value, math.sqrt(max(variance, 0)), min(others.sum(), events.sum()))


def average_precision(counts: Floats, coarse: bool = False) -> Measured | None:
    """The area under the precision-recall steps. The error is by the delta method.

    The rows of a `coarse` bin may be tied, and have the precision at its end, or all differ, and
    have about that at its middle. The area is the latter's, and its error allows for both.
    """
    others, events = counts[::-1].T
    if min(others.sum(), events.sum()) <= 0:
        return None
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


def calibration(counts: Floats, logits: Floats, slope: bool = True) -> Measured | None:
    """The slope of the outcome on the logit, or else the intercept with the slope held at 1.

    None if the risks do not vary, or separate the classes.
    """
    rows, events = counts.sum(axis=1), counts[:, 1]
    if not 0 < events.sum() < rows.sum() or (slope and np.ptp(logits[rows > 0]) < 1e-4):
        return None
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
            return None
        covariance = np.linalg.inv(information)
        step = covariance @ (observed - design @ (rows * risks))
        if np.abs(step).max() < 1e-6:
            return Measured(float(weights[-1]), math.sqrt(covariance[-1, -1]))
        while likelihood(weights + step) < likelihood(weights) and np.abs(step).max() > 1e-9:
            step /= 2
        weights += step
    return None


def observed_expected(counts: Floats, logits: Floats, expected: float) -> Measured | None:
    """The events over the sum of the risks. `logits` are each cell's, in the shape of `counts`."""
    risks, events = expit(logits), float(counts[:, 1].sum())
    if expected <= 0:
        return None
    ratio = events / expected
    squares = (counts.clip(0) * (np.arange(2) - ratio * risks) ** 2).sum() if events > 0 else 1
    return Measured(ratio, math.sqrt(squares) / expected)
