"""When a study's events happen, from exact counts; and the baseline that may be published."""

import math
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Self

import numpy as np

from arguendo_core.arrays import Floats, Integers, significant
from arguendo_core.families.fitting import Study
from arguendo_core.families.risk_sets import RiskSets, first_bins, may_tie
from arguendo_core.statistics.round_numbers import roundest
from arguendo_core.statistics.statistic import is_small

_PASSES = 7
_POWERS = 20  # of ten, on either side of the typical time
_WIDEST = 0.02  # a bin's width over its time: fine enough to draw a curve by
_NEAR = 1.03  # a published time is the roundest within this factor of a lone event's own
_INSTANT = 1e-4  # the share of their time over which tied events are spread
_LONGEST = 1.5  # a baseline ends by so many times the longest follow-up that a group has
# How near a published baseline comes to the fitted one: as a share of the study's last risk, and
# as a risk where it takes an interval with fewer events than a group.
_CLOSE, _CLOSE_ENOUGH = 0.003, 0.005


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Bins of time, in order. Each holds `rows`, with their `events`, from `low` to `high`."""

    low: Floats
    high: Floats
    rows: Integers
    events: Integers

    @classmethod
    def of(cls, study: Study, event: str) -> Self:
        """Count by further digits, until the order of the rows is known as far as it matters."""
        times = study.distribution(study.target)
        typical = math.floor(math.log10(times.distance_from()))
        powers = range(typical - _POWERS, typical + _POWERS)
        points = {0.0, *times.thresholds, *(float(f"1e{power}") for power in powers)}
        for _ in range(_PASSES):
            ordered = sorted(points)
            rows, events = study.counts([study.target, event], ordered)
            edges, held = np.repeat([0.0, *ordered, math.inf], 2)[1:-1], np.flatnonzero(rows)
            found = cls(edges[held], edges[held + 1], rows[held], events[held])
            unclear = (found.rows > may_tie(found.rows)) & (found.events > 0)
            unclear |= found.high - found.low > _WIDEST * found.high
            unclear &= (found.low < found.high) & np.isfinite(found.high)
            if not unclear.any():
                break
            points = {*found.low.tolist(), *found.high.tolist()} - {math.inf}
            for low, high in np.c_[found.low, found.high][unclear].tolist():
                points.update(_tenths(low, high))
        return found

    def risk_sets(self) -> RiskSets:
        """Fitted to the model with no terms."""
        first = first_bins(self.rows, self.events)
        low = self.low[first]
        starts = np.where(low < self.high[first], np.nextafter(low, math.inf), low)
        steps = RiskSets.at(starts, np.add.reduceat(self.events, first))
        events = np.array([0, *steps.events])
        rows = np.array([0, *np.add.reduceat(self.rows, first)])
        return steps.fitted(np.concatenate([rows - events, events]) * steps.hazards)

    def baseline(self, steps: RiskSets, min_group: int) -> tuple[Floats, Floats]:
        """Times, and the cumulative hazard at each.

        Each next time is that at which straight lines leave the study's risk furthest out. A few
        events get an interval of their own only if it matters, and a group outlasts them.
        """
        times, passed = self._corners(min_group)
        hazards, events = (np.cumsum((0, *each))[passed] for each in (steps.jumps, steps.events))
        pooled = np.cumsum((0, *self.risk_sets().jumps))[passed]
        risks, kept = -np.expm1(-pooled), [0, len(times) - 1]
        outlasting = self.rows.sum() - np.cumsum((0, *self.rows))[np.searchsorted(self.high, times)]
        enough = np.where(outlasting >= min_group, _CLOSE_ENOUGH, math.inf)
        while True:
            drawn = np.interp(times, times[kept], hazards[kept])
            errors = np.abs(np.interp(drawn, hazards, risks) - risks).round(6)
            after = np.searchsorted(kept, np.arange(len(times))).clip(1)
            sides = events - events[kept][after - 1], events[kept][after] - events
            errors[is_small(sides, min_group).any(axis=0) & (errors <= enough)] = 0
            if errors.max() <= _CLOSE * risks[-1]:
                return times[kept], hazards[kept]
            kept = sorted([*kept, int(errors.argmax())])

    def _corners(self, min_group: int) -> tuple[Floats, Integers]:
        """Round times, from 0 to the end of follow-up, and how many steps lie before each.

        There is one just before each step, and one just after it.
        """
        first, ended = first_bins(self.rows, self.events), np.flatnonzero(self.events)
        last = ended[np.searchsorted(ended, [*first[1:], len(self.rows)]) - 1]
        tied = (self.events[first] > 1).tolist()
        lows, highs = self.low[first].tolist(), self.high[last].tolist()
        reached = self.high[(self.rows[::-1].cumsum()[::-1] >= min_group) & (self.high < math.inf)]
        longest = min(float(self.high[-1]), _LONGEST * float(reached.max(initial=0)) or math.inf)
        end = roundest(longest, _NEAR * longest)
        corners = {0.0: 0, end: int(np.searchsorted(highs, end, "right"))}
        for step, (stop, high) in enumerate(pairwise([0.0, *highs])):
            start, middle = lows[step], (stop + lows[step]) / 2
            before = roundest(max(start / _NEAR, middle), start)
            if tied[step]:
                before = max(significant(start * (1 - _INSTANT)), before)
            corners.setdefault(before, step)
            later = lows[step + 1] if step + 1 < len(lows) else math.inf
            after = high if tied[step] else roundest(high, min(_NEAR * high, (high + later) / 2))
            corners.setdefault(after or significant(_INSTANT * min(later, end), 1), step + 1)
        times = sorted(time for time in corners if time <= end)
        return np.array(times), np.maximum.accumulate([corners[time] for time in times])


def _tenths(low: float, high: float) -> list[float]:
    """The numbers between these that end at the first digit in which there is room for any."""
    start, stop = Decimal(repr(low)), Decimal(repr(high))
    step = Decimal(1).scaleb(((stop - start) / 3).adjusted())
    return [float(n * step) for n in range(math.floor(start / step) + 1, math.ceil(stop / step))]
