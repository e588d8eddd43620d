"""Discrimination and calibration from binned risks, each with its standard error.

`counts` are bins × (other rows, events), in rising order of risk. A bin may be a single row.
"""

import math
from typing import NamedTuple

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.validation.risks import expit

_NEWTON_STEPS = 50


class Measured(NamedTuple):
    value: float
    error: float


def auc(counts: Floats) -> Measured | None:
    """Ties count half. The error is DeLong's."""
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
    return Measured(value, math.sqrt(max(variance, 0)))


def average_precision(counts: Floats) -> Measured | None:
    """The area under the precision-recall steps. The error is by the delta method."""
    others, events = counts[counts.sum(axis=1) > 0][::-1].T
    if min(others.sum(), events.sum()) <= 0:
        return None
    found, flagged = np.cumsum(events), np.cumsum(events + others)
    precision = found / flagged
    value = float(events @ precision / events.sum())
    # What one more row in a bin does to the precision there, and in every bin after it.
    lost = np.cumsum((events * precision / flagged)[::-1])[::-1]
    gained = np.cumsum((events / flagged)[::-1])[::-1] - lost + precision - value
    return Measured(value, math.sqrt(events @ gained**2 + others @ lost**2) / events.sum())


def calibration(
    counts: Floats, logits: Floats, exact: Floats | None = None, slope: bool = True
) -> Measured | None:
    """The slope of the outcome on the logit, or else the intercept with the slope held at 1.

    `exact` are Σ(y − p) and Σ(y − p)·logit over the rows, which restore what binning loses.
    None if the risks do not vary, or separate the classes.
    """
    rows, events = counts.sum(axis=1), counts[:, 1]
    if not 0 < events.sum() < rows.sum() or (slope and np.ptp(logits[rows > 0]) < 1e-4):
        return None
    design = np.stack([np.ones_like(logits), logits][: 1 + slope])
    observed = design @ events
    if exact is not None:
        observed = design @ (rows * expit(logits)) + exact[: len(design)]
    offset = 0 if slope else logits

    def likelihood(weights: Floats) -> float:
        return float(weights @ observed - rows @ np.logaddexp(0, weights @ design + offset))

    weights = np.zeros(len(design))
    for _ in range(_NEWTON_STEPS):
        risks = expit(weights @ design + offset)
        information = (design * rows * risks * (1 - risks)) @ design.T
        if np.linalg.cond(information) > 1e14:
            return None
        covariance = np.linalg.inv(information)
        step = covariance @ (observed - design @ (rows * risks))
        if np.abs(step).max() < 1e-6:
            return Measured(float(weights[-1]), math.sqrt(covariance[-1, -1]))
        while likelihood(weights + step) < likelihood(weights) and np.abs(step).max() > 1e-9:
            step /= 2
        weights += step
    return None


def of_bins(counts: Floats, logits: Floats, exact: Floats | None = None) -> list[Measured | None]:
    """AUC, average precision, calibration slope and calibration intercept."""
    return [
        auc(counts),
        average_precision(counts),
        calibration(counts, logits, exact),
        calibration(counts, logits, exact, slope=False),
    ]
