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
# A curve ends at an edge where so many rows are censored for each that goes on, if their order
# among the next events could move it by so much.
_CENSORED_FOR_EACH, _MOST_SHIFT = 4, 0.05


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


def refined(found: Measured, table: Floats) -> Measured:
    """A concordance from a coarse table, with what its pairs that count half would add.

    If risk rises evenly with rank, a bin with a share s of the rows hides s³ of the excess over a
    half, and so does an interval with that share of the events. Bins were cut to be even, so one
    that is fuller holds ties, which hide nothing. The error allows for the step being as wrong.
    """
    hidden = 0.0
    for sizes in (table.sum(axis=(1, 2)), table[:, 1].sum(axis=0)):
        hidden += float(
            ((sizes / max(sizes.sum(), 1)).clip(0, 1 / max(len(sizes) - 2, 4)) ** 3).sum()
        )
    step = (found.value - 0.5) * hidden / (1 - hidden)
    return Measured(found.value + step, math.hypot(found.error, step / 2), found.rows)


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
    """At each edge: the survival, Greenwood's variance of its logarithm, and the rows at risk.

    They stop where follow-up ends within an interval. Its censored rows count as gone before its
    events, which would then seem to take all the rest.
    """
    joined = table.sum(axis=0)
    (censored, events), later = joined[:, :-1], _later(joined)[:-1]
    at_risk = later + events
    hazards, least = ((events / rows.clip(1)).clip(0, 1) for rows in (at_risk, at_risk + censored))
    survival = np.cumprod(1 - hazards)
    variance = np.cumsum(events.clip(0) / (at_risk * later).clip(1))
    shifts = np.append(1, survival[:-1]) * (hazards - least)
    known = np.cumsum((censored > _CENSORED_FOR_EACH * later) & (shifts > _MOST_SHIFT)) == 0
    return survival[known], variance[known], at_risk[known]


def risk_by(table: Floats, edge: int) -> Measured | None:
    """None if rows were censored, and too few were followed that far."""
    survival, variance, _ = kaplan_meier(table)
    ended = table[:, :, edge + 1 :].sum() < 1 and (table[:, 0].sum() >= 1 or table.sum() < 1)
    if ended or edge >= len(survival):
        return None
    left = float(survival[edge])
    return Measured(1 - left, left * math.sqrt(variance[edge]), float(table.sum()))
