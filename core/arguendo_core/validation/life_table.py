"""Concordance, calibration and Aalen–Johansen curves from a life table for each bin of risk.

Time is cut into intervals, each of which holds the edge at which it ends. The last has no end. The
bins of risk are counted by interval. All the rows together are also counted by moment, which is a
part of an interval, and so shows tied times and who left before an interval's events.

A row that enters late is counted twice: where it ends, and where it enters. It is missing from just
the risk sets that a row censored at its entry is in, so an entry counts as such a row taken away.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask
from arguendo_core.formats.validation import Reason
from arguendo_core.validation.intervals import Measured, from_influences, wilson

# The ways in which a row is counted, and what each adds to the risk sets before it.
CENSORED, EVENT, COMPETING, ENTERED = range(4)
SIGNS = np.array([1, 1, 1, -1])

_SEEN = 3  # a moment's count is believed if it is so many times its noise
_NEWTON_STEPS = 30
_EFRON_TERMS = 32  # more tied events than this share their terms
_MOST_UNWATCHED = 0.03  # of a risk: what may be due while hardly any row has entered


def cells(times: Floats, edges: Floats, moments: int) -> tuple[Indices, Indices]:
    """Each time's interval, and its moment in that. The last moment is the edge alone."""
    intervals = np.searchsorted(edges, times)
    start, end = np.append(0, edges)[intervals], np.append(edges, np.inf)[intervals]
    with np.errstate(all="ignore"):
        places = np.where(np.isinf(end), 1 - start / times, (times - start) / (end - start))
    return intervals, (np.nan_to_num(places).clip(0, 1) * (moments - 1)).astype(np.intp)


def starts(edges: Floats, moments: int) -> Floats:
    """Interval × moment: the time at which each starts."""
    places = np.linspace(0, 1, moments)
    within = np.append(0, edges[:-1])[:, None] + np.diff(edges, prepend=0)[:, None] * places
    return np.vstack([within, edges[-1] / (1 - places).clip(1 / moments)])


def onward(counts: Floats) -> Floats:
    """The sum of each cell of the last axis and those after it."""
    return np.asarray(counts[..., ::-1].cumsum(axis=-1)[..., ::-1])


class Curve(NamedTuple):
    """Aalen–Johansen's, by interval × moment. Without competing events it is Kaplan–Meier's.

    `survival` is the share with no event of any kind, and `incidence` that with the event itself.
    A row that is at risk stands for so much `weight` of the population.
    """

    survival: Floats
    incidence: Floats
    at_risk: Floats
    weight: Floats
    events: Floats
    competing: Floats


@dataclass(frozen=True, eq=False)
class LifeTable:
    """`counts` are bin × way × interval, with the bins in rising order of risk.

    `timing` is way × interval × moment: how an interval's rows are shared out. A row that is
    censored at the moment of an event outlasted it, and one that enters then was not yet at risk.
    Counts that were `varied`, to see how far a figure moves, need give it no error.
    """

    counts: Floats
    timing: Floats
    varied: bool = False

    @classmethod
    def of(cls, counts: Floats, moments: Floats, noise: float = 0) -> Self:
        """Rows whose moment the `noise` hides are spread evenly over their interval.

        Where rows enter late, those that end are spread as the rows at risk are.
        """
        seen = np.where(moments > _SEEN * noise, moments, 0)
        hidden = counts.sum(axis=0) - seen.sum(axis=-1)
        # Beside a tied time, a few more rows are more likely to be noise than to lie elsewhere.
        hidden[seen.any(axis=-1) & (hidden < _SEEN * noise)] = 0
        hidden[~seen.any(axis=-1)] = 1

        def timing(shape: Floats) -> Floats:
            shape[..., -1] = 0
            placed = seen + hidden[..., None] * shape / shape.sum(axis=-1, keepdims=True)
            return np.asarray(placed / placed.sum(axis=-1, keepdims=True))

        table = cls(counts, timing(shape := np.ones(seen.shape)))
        if not (noise and counts[:, ENTERED].any()):
            return table
        shape[:ENTERED] = table.curve.at_risk.clip(1)
        return cls(counts, timing(shape))

    def among(self, bins: Mask) -> Self:
        return replace(self, counts=self.counts[bins])

    @cached_property
    def rows(self) -> Floats:
        """In each bin."""
        return np.asarray(self.counts[:, :ENTERED].sum(axis=(1, 2)))

    @cached_property
    def events(self) -> Floats:
        """In each interval."""
        return np.asarray(self.counts[:, EVENT].sum(axis=0))

    def means(self, sums: Floats) -> Floats:
        """From each bin's sum. Taking some rows away can leave a trace in an empty one."""
        return np.asarray(sums / np.where(self.rows > 1e-6, self.rows, np.inf))

    def spread(self, value: float, moves: Floats) -> Measured:
        """By the delta method: a row moves the value as its end does, less as its entry does.

        No cell holds both. So the rows that end are taken to have entered as those at risk did.
        """
        counts, ends = self.counts.clip(0), moves[:, :ENTERED]
        if (entries := counts[:, ENTERED]).any():
            present = onward(counts[:, :ENTERED].sum(axis=1) - entries) + entries
            fresh, own = (entries / present.clip(1)).clip(0, 1), moves[:, ENTERED]
            means = np.array([own, own**2]) * fresh
            for at in range(1, own.shape[1]):
                means[..., at] += means[..., at - 1] * (1 - fresh[:, at])
            mean, square = means[:, :, None]
            ends = np.sqrt((ends**2 - 2 * ends * mean + square).clip(0))
        return from_influences(value, counts[:, :ENTERED], ends)

    @cached_property
    def outlasted(self) -> Floats:
        """Way × interval: the share of an interval's events that are not after such a row."""
        return np.asarray((self.timing[EVENT] * onward(self.timing)).sum(axis=-1))

    @cached_property
    def _untied(self) -> Floats:
        """The share of an interval's pairs of events that are at different moments."""
        apart = 1 - (self.timing[EVENT] ** 2).sum(axis=-1)
        return np.asarray((apart * self.events / (self.events - 1).clip(1)).clip(0, 1))

    @cached_property
    def _later(self) -> Floats:
        """Bin × interval: the rows that outlast an event, other than its interval's events.

        A row with a competing event will never have the event, and so outlasts all (Wolbers, 2009).
        """
        censored, events, competing, entered = self.counts.swapaxes(0, 1)
        leaving = censored + events - entered
        beside = self.outlasted[CENSORED] * censored - self.outlasted[ENTERED] * entered
        return np.asarray(onward(leaving) - leaving + beside + competing.sum(axis=1)[:, None])

    def concordance(self) -> Measured | Reason:
        """Harrell's C. Two rows in one bin count half, and so do untied events in one interval."""
        events, later = self.counts[:, EVENT], self._later
        before = events.cumsum(axis=1) - events
        earlier = before[:, None] + self.outlasted * events[:, None]
        earlier[:, EVENT], earlier[:, COMPETING] = before, events.sum(axis=1)[:, None]
        # For a row of each cell: the pairs that it is in, and those of them that are in order.
        pairs = np.broadcast_to(earlier.sum(axis=0), earlier.shape).copy()
        right = pairs - earlier.cumsum(axis=0) + earlier / 2
        beside = self._untied * (self.events - 1).clip(0)
        pairs[:, EVENT] += later.sum(axis=0) + beside
        right[:, EVENT] += later.cumsum(axis=0) - later / 2 + beside / 2
        counts = self.counts * SIGNS[:, None]
        if (total := float((counts * pairs).sum()) / 2) < 0.5:
            return "no pairs" if events.any() else "no events"
        value = float((counts * right).sum()) / 2 / total
        if self.varied:
            return Measured(value)
        found = self.spread(value, (right - value * pairs) / total)
        return found._replace(rows=float(events.sum()))

    def refined(self, found: Measured, timed: bool = True) -> Measured:
        """A concordance or an AUC from a coarse table, with what its pairs that count half add.

        If risk rises evenly with rank, a bin with a share s of the rows hides s³ of the excess over
        a half, and so does an interval with that share of the untied events, if pairs are `timed`.
        Bins were cut to be even, so one that is fuller holds ties, which hide nothing. The error
        allows for the step being as wrong.
        """
        hidden = 0.0
        for sizes, untied in ((self.rows, 1), (self.events, self._untied * timed)):
            shares = (sizes / max(sizes.sum(), 1)).clip(0, 1 / max(len(sizes) - 2, 4))
            hidden += float((untied * shares**3).sum())
        step = (found.value - 0.5) * hidden / (1 - hidden)
        return found._replace(value=found.value + step, error=math.hypot(found.error, step / 2))

    def slope(self, scores: Floats) -> Measured | Reason:
        """Cox's coefficient of the bins' mean log hazard ratios, with Efron's method for ties."""
        events, counts = self.counts[:, EVENT], np.rint(self.events).astype(np.intp)
        if not counts.any():
            return "no events"
        if (unit := float(np.ptp(scores[self.rows > 0]))) < 1e-4:
            return "constant"
        scores, value = (scores - np.average(scores, weights=self.rows)) / unit, 0.0
        scores = scores.clip(-1, 1)  # only an empty bin's can lie beyond, where it would overflow
        # A term for each event: its interval, and the share of that interval's events before it.
        terms = counts.clip(max=_EFRON_TERMS)
        at = np.repeat(np.arange(len(counts)), terms)
        weights = counts[at] / terms[at]
        gone = ((np.arange(len(at)) - np.searchsorted(at, at) + 0.5) * weights - 0.5) / counts[at]
        for _ in range(_NEWTON_STEPS):
            powers = np.exp(value * scores) * scores ** np.arange(3)[:, None]
            whole, *sums = (powers @ self._later)[:, at] + (1 - gone) * (powers @ events)[:, at]
            mean, square = sums / whole.clip(1e-9)
            if (information := float(weights @ (square - mean**2))) < 1e-9:
                break
            step = float(scores @ events.sum(axis=1) - weights @ mean) / information
            if abs(step) < 1e-6:
                return Measured(value / unit, information**-0.5 / unit)
            value += min(max(step, -10), 10)
        return "separated" if value else "no pairs"

    @cached_property
    def curve(self) -> Curve:
        ways = self.counts.sum(axis=0)[..., None] * self.timing
        shape, (_, events, competing, _) = ways.shape[1:], ways.reshape(len(ways), -1)
        at_risk = onward(np.tensordot(SIGNS, ways, 1).ravel())
        # Some of the bins may have parts of rows at a moment.
        sizes = at_risk.clip(1 if self.counts[:, ENTERED].any() else 1e-9)
        hazards = (events / sizes).clip(0, 1)
        survival = np.cumprod(1 - (hazards + (competing / sizes).clip(0)).clip(max=1))
        before = np.append(1, survival[:-1])
        incidence, weight = np.cumsum(before * hazards), before / at_risk.clip(1)
        parts = survival, incidence, at_risk, weight, events, competing
        return Curve(*(part.reshape(shape) for part in parts))

    def starts_late(self, due: Floats, fewest: float) -> bool:
        """Whether too much happens, or is `due` by moment, before the `fewest` rows have entered.

        A curve from the start would miss it, and one row alone can end a curve for good.
        """
        entering = onward((self.counts[:, ENTERED].sum(axis=0)[:, None] * self.timing[-1]).ravel())
        _, _, at_risk, _, events, competing = (part.ravel()[: len(due)] for part in self.curve)
        thin = (at_risk < max(fewest, 2)) & (entering[: len(due)] > 0.5)
        ended = (events + competing)[thin].sum()
        return bool(due[thin].sum() > _MOST_UNWATCHED * due.sum() or ended >= fewest)

    def risk_by(self, edge: int, fewest: float = 0.5) -> Measured | Reason:
        """The incidence. The `fewest` rows must be followed so far, unless none was censored.

        The interval is Wilson's, for the number of rows that Greenwood's variance implies, or
        Aalen's. That knows nothing of the time since the last event, so one more is allowed for.
        """
        parts = (part[: edge + 1].ravel() for part in self.curve)
        survival, incidence, at_risk, weight, events, competing = parts
        rows, risk = float(self.rows.sum()), min(float(incidence[-1]), 1)
        if rows < 1 or (at_risk[-1] < fewest and self.counts[:, CENSORED].any()):
            return "not followed"
        if self.varied:
            return Measured(risk, rows=rows)
        # An event adds itself, but like a competing one takes away a row that might have had one.
        coming = ((risk - incidence) / survival.clip(1e-9)).clip(0, 1)
        ended, moves = np.array([events, competing]).clip(0), np.array([1 - coming, -coming])
        squares = (ended * moves**2).sum(axis=0) - (ended * moves).sum(axis=0) ** 2 / at_risk.clip(
            1
        )
        variance = float(weight**2 @ squares.clip(0))
        # Peto's number of rows: those at risk, and those whose events they stand for.
        sizes = (1 / weight.clip(1e-9))[watched := at_risk > 0].clip(1, rows)
        if not len(sizes):
            return "not followed"
        least = sizes[events[watched] > 0].min(initial=sizes.max())
        low, high = (
            wilson(risk, (risk * (1 - risk) + 1 / size) / (variance + 1 / size**2))[side]
            for side, size in enumerate((least, math.sqrt(least * min(least, sizes[-1]))))
        )
        return Measured(risk, math.sqrt(variance), rows, ends=(low, high))
