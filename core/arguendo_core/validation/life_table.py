"""Concordance, calibration and Kaplan–Meier curves from a life table for each bin of risk.

A table is bin × (censored, events) × interval, with the bins in rising order of risk. An interval
ends at an edge, and the last has no end. A censored row counts as leaving at the nearest edge, and
stands in the interval that follows, in which it is no longer at risk.
"""

import math

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask
from arguendo_core.validation.intervals import Measured

_NEWTON_STEPS = 30


def intervals(times: Floats, events: Mask, edges: Floats) -> Indices:
    middles = (np.append(0, edges[:-1]) + edges) / 2
    return np.where(events, np.searchsorted(edges, times), np.searchsorted(middles, times))


def _later(table: Floats) -> Floats:
    """The rows that outlast each interval."""
    leaving = table.sum(axis=-2)
    return np.asarray(leaving.sum(axis=-1, keepdims=True) - leaving.cumsum(axis=-1))


def concordance(table: Floats, untied: float) -> Measured | None:
    """Harrell's C. Two rows in one bin count half, and so do two events in one interval.

    Of those pairs of events, only the `untied` share have an order, and so count at all.
    """
    events, later = table[:, 1], _later(table)
    earlier, beside = events.cumsum(axis=1) - events, untied * (events.sum(axis=0) - 1).clip(0)
    # For a row of each cell: the pairs that it is in, and those of them that are in order.
    pairs, right = np.zeros(table.shape), np.zeros(table.shape)
    pairs += earlier.sum(axis=0)
    right += (earlier.sum(axis=0) - earlier.cumsum(axis=0) + earlier / 2)[:, None]
    pairs[:, 1] += later.sum(axis=0) + beside
    right[:, 1] += later.cumsum(axis=0) - later / 2 + beside / 2
    if (total := float((table * pairs).sum()) / 2) < 1:
        return None
    value = float((table * right).sum()) / 2 / total
    variance = (table.clip(0) * (right - value * pairs) ** 2).sum() / total**2
    return Measured(value, math.sqrt(variance), float(table.sum()))


def slope(table: Floats, scores: Floats, untied: float) -> Measured | None:
    """Cox's coefficient of the bins' mean log hazard ratios."""
    events, later = table[:, 1], _later(table)
    # An interval that no row outlasts says nothing of who goes first.
    telling = (events.sum(axis=0) > 0) & (later.sum(axis=0) > 0)
    at_risk, events = (later + events * (1 - untied / 2))[:, telling], events[:, telling]
    if not events.size or np.ptp(scores[at_risk[:, 0] > 0]) < 1e-2:
        return None
    scores, value = scores[:, None] - scores.mean(), 0.0
    for _ in range(_NEWTON_STEPS):
        shares = at_risk * np.exp((value * scores).clip(-300, 300))
        shares /= shares.sum(axis=0)
        centred = scores - (shares * scores).sum(axis=0)
        if (information := float((shares * centred**2).sum(axis=0) @ events.sum(axis=0))) < 1e-9:
            break
        step = float((events * centred).sum()) / information
        if abs(step) < 1e-6:
            return Measured(value, information**-0.5)
        value += min(max(step, -1), 1)
    return None


def kaplan_meier(table: Floats) -> tuple[Floats, Floats, Floats]:
    """At each edge: the survival, Greenwood's variance of its logarithm, and the rows at risk."""
    joined = table.sum(axis=0)
    events, at_risk = joined[1, :-1], (_later(joined) + joined[1])[:-1]
    survival = np.cumprod(1 - (events / at_risk.clip(1)).clip(0, 1))
    return survival, np.cumsum(events.clip(0) / (at_risk * (at_risk - events)).clip(1)), at_risk


def risk_by(table: Floats, edge: int) -> Measured | None:
    """None if rows were censored, and none was followed that far."""
    if table[:, :, edge + 1 :].sum() < 1 and (table[:, 0].sum() >= 1 or table.sum() < 1):
        return None
    survival, variance, _ = (float(line[edge]) for line in kaplan_meier(table))
    return Measured(1 - survival, survival * math.sqrt(variance), float(table.sum()))
