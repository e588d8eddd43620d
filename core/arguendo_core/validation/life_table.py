"""Concordance, calibration and Kaplan–Meier curves from a life table for each bin of risk.

Time is cut into intervals, each of which holds the edge at which it ends. The last has no end. The
bins of risk are counted by interval. All the rows together are also counted by moment, which is a
part of an interval, and so shows tied times and who left before an interval's events.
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

_SEEN = 3  # a moment's count is believed if it is so many times its noise
_NEWTON_STEPS = 30
_EFRON_TERMS = 32  # more tied events than this share their terms


def cells(times: Floats, edges: Floats, moments: int) -> tuple[Indices, Indices]:
    """Each time's interval, and its moment in that. The last moment is the edge alone."""
    intervals = np.searchsorted(edges, times)
    start, end = np.append(0, edges)[intervals], np.append(edges, np.inf)[intervals]
    places = np.where(np.isinf(end), 1 - start / times, (times - start) / (end - start))
    return intervals, (np.nan_to_num(places).clip(0, 1) * (moments - 1)).astype(np.intp)


def starts(edges: Floats, moments: int) -> Floats:
    """Interval × moment: the time at which each starts."""
    places = np.linspace(0, 1, moments)
    within = np.append(0, edges[:-1])[:, None] + np.diff(edges, prepend=0)[:, None] * places
    return np.vstack([within, edges[-1] / (1 - places).clip(1 / moments)])


def _onward(counts: Floats) -> Floats:
    """The sum of each cell of the last axis and those after it."""
    return np.asarray(counts[..., ::-1].cumsum(axis=-1)[..., ::-1])


class Curve(NamedTuple):
    """Kaplan–Meier's, by interval × moment. `at_risk` are the rows that were followed so far."""

    survival: Floats
    at_risk: Floats
    events: Floats


@dataclass(frozen=True, eq=False)
class LifeTable:
    """`counts` are bin × (censored, events) × interval, with the bins in rising order of risk.

    `timing` is (censored, events) × interval × moment: how an interval's rows are shared out. A row
    that is censored at the moment of an event outlasted it.
    """

    counts: Floats
    timing: Floats

    @classmethod
    def of(cls, counts: Floats, moments: Floats, noise: float = 0) -> Self:
        """Rows whose moment the `noise` hides are spread evenly over their interval."""
        seen = np.where(moments > _SEEN * noise, moments, 0)
        hidden = counts.sum(axis=0) - seen.sum(axis=-1)
        # Beside a tied time, a few more rows are more likely to be noise than to lie elsewhere.
        hidden[seen.any(axis=-1) & (hidden < _SEEN * noise)] = 0
        hidden[~seen.any(axis=-1)] = 1
        seen[..., :-1] += hidden[..., None] / (seen.shape[-1] - 1)
        return cls(counts, seen / seen.sum(axis=-1, keepdims=True))

    def among(self, bins: Mask) -> Self:
        return replace(self, counts=self.counts[bins])

    @property
    def rows(self) -> Floats:
        """In each bin."""
        return np.asarray(self.counts.sum(axis=(1, 2)))

    @property
    def events(self) -> Floats:
        """In each interval."""
        return np.asarray(self.counts[:, 1].sum(axis=0))

    @cached_property
    def _outlasted(self) -> Floats:
        """The share of an interval's events that a row outlasts, if it is censored there."""
        return np.asarray((self.timing[1] * _onward(self.timing[0])).sum(axis=-1))

    @cached_property
    def _untied(self) -> Floats:
        """The share of an interval's pairs of events that are at different moments."""
        pairs = (1 - (self.timing[1] ** 2).sum(axis=-1)) * self.events / (self.events - 1).clip(1)
        return np.asarray(pairs.clip(0, 1))

    @cached_property
    def _later(self) -> Floats:
        """Bin × interval: the rows that outlast an event, other than its interval's events."""
        leaving = self.counts.sum(axis=1)
        return np.asarray(_onward(leaving) - leaving + self._outlasted * self.counts[:, 0])

    def concordance(self) -> Measured | Reason:
        """Harrell's C. Two rows in one bin count half, and so do untied events in one interval."""
        events, later = self.counts[:, 1], self._later
        before = events.cumsum(axis=1) - events
        earlier = np.stack([before + self._outlasted * events, before], axis=1)
        # For a row of each cell: the pairs that it is in, and those of them that are in order.
        pairs = np.broadcast_to(earlier.sum(axis=0), earlier.shape).copy()
        right = pairs - earlier.cumsum(axis=0) + earlier / 2
        beside = self._untied * (self.events - 1).clip(0)
        pairs[:, 1] += later.sum(axis=0) + beside
        right[:, 1] += later.cumsum(axis=0) - later / 2 + beside / 2
        if (total := float((self.counts * pairs).sum()) / 2) < 0.5:
            return "no pairs" if events.any() else "no events"
        value = float((self.counts * right).sum()) / 2 / total
        found = from_influences(value, self.counts, (right - value * pairs) / total)
        return found._replace(rows=float(events.sum()))

    def refined(self, found: Measured) -> Measured:
        """A concordance from a coarse table, with what its pairs that count half would add.

        If risk rises evenly with rank, a bin with a share s of the rows hides s³ of the excess over
        a half, and so does an interval with that share of the untied events. Bins were cut to be
        even, so one that is fuller holds ties, which hide nothing. The error allows for the step
        being as wrong.
        """
        hidden = 0.0
        for sizes, untied in ((self.rows, 1), (self.events, self._untied)):
            shares = (sizes / max(sizes.sum(), 1)).clip(0, 1 / max(len(sizes) - 2, 4))
            hidden += float((untied * shares**3).sum())
        step = (found.value - 0.5) * hidden / (1 - hidden)
        return found._replace(value=found.value + step, error=math.hypot(found.error, step / 2))

    def slope(self, scores: Floats) -> Measured | Reason:
        """Cox's coefficient of the bins' mean log hazard ratios, with Efron's method for ties."""
        events, counts = self.counts[:, 1], np.rint(self.events).astype(np.intp)
        if not counts.any():
            return "no events"
        if (unit := float(np.ptp(scores[self.rows > 0]))) < 1e-4:
            return "constant"
        scores, value = (scores - np.average(scores, weights=self.rows)) / unit, 0.0
        # A term for each event: its interval, and the share of that interval's events before it.
        terms = counts.clip(max=_EFRON_TERMS)
        at = np.repeat(np.arange(len(counts)), terms)
        weights = counts[at] / terms[at]
        gone = ((np.arange(len(at)) - np.searchsorted(at, at) + 0.5) * weights - 0.5) / counts[at]
        for _ in range(_NEWTON_STEPS):
            powers = np.exp(value * scores) * scores ** np.arange(3)[:, None]
            whole, *sums = (powers @ self._later)[:, at] + (1 - gone) * (powers @ events)[:, at]
            mean, square = sums / whole
            if (information := float(weights @ (square - mean**2))) < 1e-9:
                break
            step = float(scores @ events.sum(axis=1) - weights @ mean) / information
            if abs(step) < 1e-6:
                return Measured(value / unit, information**-0.5 / unit)
            value += min(max(step, -10), 10)
        return "separated" if value else "no pairs"

    @cached_property
    def curve(self) -> Curve:
        censored, events = self.counts.sum(axis=0)[..., None] * self.timing
        at_risk = _onward((censored + events).ravel())
        hazards = (events.ravel() / at_risk.clip(1e-9)).clip(0, 1)
        survival = np.cumprod(1 - hazards).reshape(events.shape)
        return Curve(survival, at_risk.reshape(events.shape), events)

    def risk_by(self, edge: int, fewest: float = 0.5) -> Measured | Reason:
        """Kaplan–Meier's. The `fewest` rows must be followed so far, unless none was censored.

        The interval is Wilson's, for the number of rows that Greenwood's variance implies. That
        knows nothing of the time since the last event, so one more is allowed for there.
        """
        survival, at_risk, events = (part[: edge + 1].ravel() for part in self.curve)
        rows, left = float(self.counts.sum()), float(survival[-1])
        if rows < 1 or (at_risk[-1] < fewest and self.counts[:, 0].any()):
            return "not followed"
        going = at_risk - events
        variance = left**2 * float(events.clip(0) @ (1 / (at_risk * going).clip(0.25)))
        # Peto's number of rows: those at risk, and those whose events they stand for.
        sizes = (at_risk / np.append(1, survival[:-1]).clip(1e-9))[at_risk > 0].clip(1, rows)
        last = sizes[min(np.flatnonzero(events > 0).max(initial=0), len(sizes) - 1)]
        low, high = (
            wilson(1 - left, (left * (1 - left) + 1 / size) / (variance + 1 / size**2))[side]
            for side, size in enumerate((last, math.sqrt(last * sizes[-1])))
        )
        return Measured(1 - left, math.sqrt(variance), rows, ends=(low, high))

    def over_expected(self, observed: Measured, edge: int, risks: Floats) -> Measured | Reason:
        """The `observed` risk over the mean prediction, given each bin's sum of the `risks`.

        A sample with higher risks also has more events, so the ratio varies less than they do.
        """
        if (mean := float(risks.sum()) / observed.rows) <= 0:
            return "none expected"
        ratio, counts = observed.value / mean, self.counts.clip(0)
        going = self._later.sum(axis=0).clip(1)
        within = np.arange(len(going)) <= edge
        rates = within * self.events.clip(0) / (going * (going + self.events.clip(0)))
        before = rates.cumsum() - rates
        own = np.array([before + self._outlasted * rates, before + rates - within / going])
        own *= observed.value - 1
        others = (risks / self.rows.clip(1)).clip(0, 1) - mean
        joint = own - ratio * others[:, None, None] / observed.rows
        alone = float((counts * own**2).sum())
        narrowing = math.sqrt((counts * joint**2).sum() / alone) if alone else 1
        assert observed.ends
        low, high = (ratio + narrowing * (end / mean - ratio) for end in observed.ends)
        return Measured(ratio, ends=(max(low, 0), high))
