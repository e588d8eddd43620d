"""Concordance, calibration and Kaplan–Meier curves from a life table for each bin of risk.

A table is bin × (censored, events) × interval, with the bins in rising order of risk. An interval
ends at an edge, and the last has no end. A censored row counts as leaving at the nearest edge, and
stands in the interval that follows, in which it is no longer at risk.
"""

import math

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices
from arguendo_core.families.base import Targets
from arguendo_core.validation.measures import Measured

NAMES = ("concordance", "calibration_slope", "observed_expected")
_NEWTON_STEPS = 30


def intervals(outcomes: Targets, edges: Floats) -> Indices:
    times, events = outcomes
    middles = (np.append(0, edges[:-1]) + edges) / 2
    places: Indices = np.searchsorted(middles, times)
    places[events == 1] = np.searchsorted(edges, times[events == 1])
    return places


def life_table(bins: Indices, events: Floats, places: Indices, shape: tuple[int, int]) -> Integers:
    """`shape` has the numbers of bins and of intervals."""
    cells = (2 * bins + (events == 1)) * shape[1] + places
    return np.bincount(cells, minlength=2 * math.prod(shape)).reshape(shape[0], 2, shape[1])


def tied_pairs(outcomes: Targets, edges: Floats) -> Integers:
    """The pairs of events at the same time, and those in the same interval."""
    times = outcomes[0, outcomes[1] == 1]
    counts = (np.unique(x, return_counts=True)[1] for x in (times, np.searchsorted(edges, times)))
    return np.array([lot @ (lot - 1) // 2 for lot in counts], dtype=np.int64)


def _later(table: Floats) -> Floats:
    """The rows that outlast each interval."""
    leaving = table.sum(axis=-2)
    return np.asarray(leaving.sum(axis=-1, keepdims=True) - leaving.cumsum(axis=-1))


def concordance(table: Floats, untied: float, noise: float = 0) -> Measured | None:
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
    variance = ((table.clip(0) + noise**2) * (right - value * pairs) ** 2).sum() / total**2
    return Measured(min(max(value, 0), 1), math.sqrt(variance))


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


def kaplan_meier(table: Floats, noise: float = 0) -> tuple[Floats, Floats, Floats]:
    """At each edge up to which rows were followed: the survival, and Greenwood's variance of its
    logarithm. Then the rows at risk before each."""
    joined = table.sum(axis=0)
    events, at_risk = joined[1, :-1], (_later(joined) + joined[1])[:-1]
    hazards = (events / at_risk.clip(1)).clip(0, 1)
    survival = np.cumprod(1 - hazards)
    doubt = (events.clip(0) + len(table) * noise**2) / (at_risk * (at_risk - events)).clip(1)
    known = np.cumprod((at_risk >= 1) | (survival == 0)).astype(np.bool_)
    return survival[known], np.cumsum(doubt)[known], at_risk[known]


def risk_by(table: Floats, edge: int, noise: float = 0) -> Measured | None:
    survival, variance, _ = kaplan_meier(table, noise)
    if edge >= len(survival):
        return None
    return Measured(float(1 - survival[edge]), float(survival[edge] * np.sqrt(variance[edge])))


def measures(
    table: Floats, sums: Floats, edge: int, untied: float, noise: float = 0
) -> list[Measured | None]:
    """Each of `NAMES`. `sums` are by bin: the rows, their risks by the `edge`, and their scores."""
    rows, risks, scores = sums
    observed, ratio = risk_by(table, edge, noise), None
    if observed and observed.value > 0 and (expected := risks.sum() / max(rows.sum(), 1)) > 0:
        ratio = Measured(observed.value / expected, observed.error / expected)
    fitted = None if noise else slope(table, scores / rows.clip(1), untied)
    return [concordance(table, untied, noise), fitted, ratio]
