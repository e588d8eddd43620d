"""When a study's rows enter and leave, and when their events happen, from exact counts."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Self

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices, Mask
from arguendo_core.families.fitting import Study
from arguendo_core.families.horizons import Horizons
from arguendo_core.families.risk_sets import FINEST, RiskSets, bins_of, first_bins, may_tie

_PASSES = 12
_HALVINGS = 40
_POWERS = range(-300, 300)  # of ten: all that a float has room for
_USUAL_POWERS = range(-3, 7)  # the first count also has their multiples
_FEW_BINS = 100  # so many can be cut by two digits at once, which saves round trips
_WIDEST = 0.02  # a bin's width over the time since the first entry: fine enough to draw a curve by
_FULLEST = 0.001  # of the rows: a bin with no more moves no risk by more than that
# With no minimum group, so many events' own times are found, to within this share of themselves.
_MOST_TIMES, PRECISE = 5000, 1e-6


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Bins of time, in order, from `low` to `high`. In each, so many `rows` leave, of them so many
    by `events`, and so many have `entered`.

    A fit takes near events together, and the more so the lower its `finest`. If it is `fine`, every
    bin with events is a step by itself.
    Where rows have weights, `weighted` has the totals of those in place of the three counts.
    """

    low: Floats
    high: Floats
    rows: Integers
    events: Integers
    entered: Integers
    horizons: Horizons
    fine: bool = False
    weighted: Floats | None = None
    finest: int = FINEST

    @classmethod
    def of(cls, study: Study, event: str, entry: str, horizons: Horizons) -> Self:
        """Count by further digits, until the order of the rows is known as far as it matters."""
        points = {0.0, *(float(f"1e{power}") for power in _POWERS)}
        points |= {float(f"{n}e{power}") for power in _USUAL_POWERS for n in range(2, 10)}
        columns = [study.target, event, *([entry] if entry else [])]
        for _ in range(_PASSES):
            ordered = sorted(points)
            rows, events, *late = study.counts(columns, ordered)
            entered = late[0] if late else np.zeros_like(rows)
            entered[0] = 0  # before 0, and so from the start
            edges = np.repeat([0.0, *ordered, math.inf], 2)[1:-1]
            held = np.flatnonzero(rows + entered)
            low, high = edges[held], edges[held + 1]
            found = cls(low, high, rows[held], events[held], entered[held], horizons)
            if not (unclear := found._unclear(study.min_group)).any():
                break
            points = {*low.tolist(), *high.tolist(), *found.wanted} - {math.inf}
            for start, stop in np.c_[low, high][unclear].tolist():
                points.update(_digits(start, stop, 1 + int(unclear.sum() <= _FEW_BINS)))
        return found

    @classmethod
    def of_rows(cls, targets: Floats, horizons: Horizons) -> Self:
        """One site's own."""
        times, bins, rows, entered = bins_of(targets)
        events = np.bincount(bins, targets[1], len(times)).astype(np.int64)
        return cls(times, times, rows, events, entered, horizons, fine=True)

    def _unclear(self, min_group: int) -> Mask:
        tied = may_tie(self.rows, self.entered, FINEST)
        most = np.minimum(tied, max(_FULLEST * self.rows.sum(), 1))
        wanted, width = sorted(self.wanted), self.high - self.low
        crossed = np.searchsorted(wanted, self.low, "right") < np.searchsorted(wanted, self.high)
        unclear = crossed | (self.rows + self.entered > most)
        if min_group == 1 and np.count_nonzero(self.events) <= _MOST_TIMES:
            unclear |= width > PRECISE * self.high
        unclear &= self.events > 0
        unclear |= (width > _WIDEST * (self.high - self.origin)) & (self.rows > 0)
        return np.asarray(unclear & (width > 0) & np.isfinite(self.high))

    @property
    def origin(self) -> float:
        """No row is at risk before this."""
        return float(self.low[0]) if self.entered.sum() == self.rows.sum() else 0.0

    @cached_property
    def wanted(self) -> dict[float, float]:
        """The horizons within the follow-up, and how much each one matters."""
        return self.horizons.between(
            self.origin, float(self.high[np.isfinite(self.high)].max(initial=0))
        )

    @property
    def first(self) -> Indices:
        """The bins at which the steps start."""
        if self.fine:
            return np.flatnonzero(self.events)
        return first_bins(self.rows, self.entered, self.events, self.finest)

    def starts(self, bins: Indices) -> Floats:
        """The least time that each may hold. Only a bin that is one point holds its ends."""
        low = self.low[bins]
        return np.where(low < self.high[bins], np.nextafter(low, math.inf), low)

    def risk_sets(self) -> RiskSets:
        """Fitted to the model with no terms."""
        first, counts = self.first, np.array([self.rows, self.events, self.entered])
        counted = np.add.reduceat(counts, first, axis=1)
        steps = RiskSets.at(self.starts(first), counted[1], late=bool(counted[2].any()))
        if self.weighted is not None:
            counted = np.add.reduceat(self.weighted, first, axis=1)
        rows, events, entered = np.pad(counted, ((0, 0), (1, 0)))
        cells = np.concatenate([rows - events - entered, events])
        return steps.weighed(cells).fitted(cells * steps.hazards)

    def weighed(self, left: Floats, entered: Floats) -> Self:
        """Given the weights of the rows that leave and enter in each cell of the `fine` steps."""
        (censored, events), weighted = left.reshape(2, -1), np.zeros((3, len(self.rows)))
        by_step = np.array([censored + events, events, entered[: len(events)]])
        weighted[:, np.flatnonzero(self.events)] = by_step[:, 1:]
        return replace(self, weighted=weighted)

    def refined(self, steps: RiskSets) -> tuple[Self, RiskSets]:
        """The `fine` follow-up, and its steps for about the model that these were fitted to."""
        fine = replace(self, fine=True)
        null, within = fine.risk_sets(), np.searchsorted(self.first, fine.first, "right") - 1
        factors = np.divide(steps.jumps, self.risk_sets().jumps)[within]
        return fine, null.scaled(factors).shortened()

    def averaged(self, scores: Floats, rows: Floats) -> RiskSets:
        """The steps that give so many `rows`, at these `scores`, the study's risk on average."""
        null, held = self.risk_sets(), rows > 0
        pooled, ratios = np.cumsum(null.jumps), np.exp(scores[held])
        # The answer lies between those for the highest score alone and for the lowest.
        low, high = np.log(pooled / ratios.max()), np.log(pooled / ratios.min())
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            spared = np.exp(-np.outer(np.exp(middle), ratios)) @ rows[held] / rows.sum()
            low, high = np.where(spared > np.exp(-pooled), (middle, high), (low, middle))
        return null.scaled(np.diff(np.exp(high), prepend=0).clip(1e-100) / null.jumps)


def _digits(low: float, high: float, more: int) -> list[float]:
    """The numbers between these that end within so many digits for which there is room."""
    start, stop = Decimal(repr(low)), Decimal(repr(high))
    step = Decimal(1).scaleb(((stop - start) / 3).adjusted() + 1 - more)
    return [float(n * step) for n in range(math.floor(start / step) + 1, math.ceil(stop / step))]
