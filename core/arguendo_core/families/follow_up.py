"""When a study's events happen, from exact counts; and the baseline that may be published."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from arguendo_core.arrays import Floats, Integers, significant
from arguendo_core.bits import Indices
from arguendo_core.families.fitting import Study
from arguendo_core.families.risk_sets import RiskSets, first_bins, may_tie
from arguendo_core.statistics.round_numbers import roundest
from arguendo_core.statistics.statistic import is_small

_PASSES = 10
_HALVINGS = 40
_POWERS = range(-300, 300)  # of ten: all that a float has room for
_FEW_BINS = 30  # so many can be cut by two digits at once, which saves round trips
_WIDEST = 0.02  # a bin's width over its time: fine enough to draw a curve by
_NEAR = 1.05  # a published time is the roundest within this factor of a few events' own
_INSTANT = 1e-4  # the share of their time over which a group's tied events are spread
_LONGEST = 1.5  # a baseline ends by so many times the longest follow-up that a group has
_CLOSE = 0.003  # of the study's last risk: an error that is not worth one more published time
_SPAN = 60  # of the times to choose from, the most that a line passes, unless its group needs more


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
        points = {0.0, *(float(f"1e{power}") for power in _POWERS)}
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
                points.update(_digits(low, high, 1 + int(unclear.sum() <= _FEW_BINS)))
        return found

    @classmethod
    def of_rows(cls, targets: Floats) -> Self:
        """One site's own."""
        times, bins, rows = np.unique(targets[0], return_inverse=True, return_counts=True)
        return cls(times, times, rows, np.bincount(bins, targets[1]).astype(np.int64))

    def _starts(self, bins: Indices) -> Floats:
        """The least time that each may hold. Only a bin that is one point holds its ends."""
        low = self.low[bins]
        return np.where(low < self.high[bins], np.nextafter(low, math.inf), low)

    def risk_sets(self) -> RiskSets:
        """Fitted to the model with no terms."""
        first = first_bins(self.rows, self.events)
        steps = RiskSets.at(self._starts(first), np.add.reduceat(self.events, first))
        events = np.array([0, *steps.events])
        rows = np.array([0, *np.add.reduceat(self.rows, first)])
        return steps.fitted(np.concatenate([rows - events, events]) * steps.hazards)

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
        jumps = np.diff(np.exp(high), prepend=0).clip(1e-100)
        own = jumps * null.own / null.jumps
        return null.model_copy(update={"jumps": tuple(jumps.tolist()), "own": tuple(own.tolist())})

    def baseline(self, steps: RiskSets, min_group: int) -> Floats:
        """Times, over the level hazard up to each. Every interval has a group of events, or none.

        They are those that keep the study's risk nearest to what the steps give.
        """
        times, passed = self._corners(min_group)
        hazards, events, pooled = (
            np.cumsum((0, *each))[passed]
            for each in (steps.jumps, steps.events, self.risk_sets().jumps)
        )
        if events[-1] < min_group:
            return np.array([times[-1:], hazards[-1:] / times[-1]])
        risks = -np.expm1(-pooled)
        # An error counts for less where few rows are left.
        gone = np.cumsum((0, *self.rows))[np.searchsorted(self.high, times)]
        weights = np.sqrt(1 - gone / (self.rows.sum() + 1)) / (_CLOSE * risks[-1])

        def errors(lines: Floats, at: Indices) -> Floats:
            beyond = np.maximum(lines / hazards[-1], 1)
            drawn = -np.expm1(-np.interp(lines, hazards, pooled) * beyond)
            return np.asarray((drawn - risks[at]) * weights[at])

        ends, totals = _lines(times, hazards, errors, events, min_group)
        return np.array([ends[1:], np.diff(totals) / np.diff(ends)])

    def _corners(self, min_group: int) -> tuple[Floats, Integers]:
        """Round times, from 0 to the end of follow-up, and how many steps lie before each.

        Each level stretch has one near its start, one near its middle and one near its end.
        """
        first, ended = first_bins(self.rows, self.events), np.flatnonzero(self.events)
        last = ended[np.searchsorted(ended, [*first[1:], len(self.rows)]) - 1]
        instants = self.high[last] - self.low[first] <= _INSTANT * self.low[first]
        instants |= np.add.reduceat(self.events, first) == 1
        tied = instants & (self.events[first] >= min_group)
        passed_by = np.where(tied, self.low[first], self.high[last])
        outlasting = self.rows[::-1].cumsum()[::-1]
        common = float(self.low[outlasting >= min_group].max(initial=0))
        longest = min(float(self.high[-1]), _LONGEST * (common or float(self.low[-1])))
        end = roundest(longest, _NEAR * longest)
        stops = np.where(tied, self.low[first], self._starts(first)).tolist()
        corners = {0.0: 0}
        for passed, (start, stop) in enumerate(
            zip([0.0, *passed_by.tolist()], [*stops, end], strict=True)
        ):
            third = (stop - start) / 3
            near = [
                roundest(start, min(_NEAR * start, start + third)),
                roundest(start + third, stop - third),
                roundest(max(stop / _NEAR, stop - third), stop),
            ]
            if passed and tied[passed - 1]:
                near[0] = start or significant(_INSTANT * stop, 1)
            if passed < len(tied) and tied[passed]:
                near[2] = significant(stop * (1 - _INSTANT))
            corners |= {time: passed for time in near if start <= time < min(stop, end) and time}
        corners[end] = int(np.searchsorted(passed_by, end, "right"))
        times = sorted(corners)
        return np.array(times), np.array([corners[time] for time in times])


def _lines(
    times: Floats,
    values: Floats,
    errors: Callable[[Floats, Indices], Floats],
    events: Floats,
    min_group: int,
) -> tuple[Floats, Floats]:
    """The ends of the best lines through some of these points, by dynamic programming.

    A line costs 1, and the fourth powers of its `errors` at the points that it passes. The last
    may go on past its second point, since the very last rows can move a baseline by any amount.
    """
    size, best = len(times), (math.inf, 0, 0.0)
    costs, previous = np.zeros(size), np.zeros(size, np.intp)
    for end in range(1, size):
        groups = int(np.searchsorted(events, events[end] - 3 * min_group)) - 1
        starts = np.arange(max(min(end - _SPAN, groups), 0), end)
        points = np.arange(starts[0], size if size - end <= _SPAN else end)
        slopes = (values[end] - values[starts]) / (times[end] - times[starts])
        lines = values[end] + np.outer(slopes, times[points] - times[end])
        charges = np.triu(errors(lines, points), 1) ** 4
        for stop in (end, size - 1) if points[-1] == size - 1 else (end,):
            cost = costs[starts] + 1 + charges[:, points <= stop].sum(axis=1).round(3)
            cost[is_small(events[stop] - events[starts], min_group)] = math.inf
            chosen = int(cost.argmin())
            if stop == end:
                costs[end], previous[end] = cost[chosen], starts[chosen]
            if stop == size - 1:
                best = min(best, (cost[chosen], int(starts[chosen]), lines[chosen, -1]))
    kept = [best[1]]
    while kept[0]:
        kept.insert(0, int(previous[kept[0]]))
    return times[[*kept, -1]], np.append(values[kept], max(best[2], values[kept[-1]]))


def _digits(low: float, high: float, more: int) -> list[float]:
    """The numbers between these that end within so many digits for which there is room."""
    start, stop = Decimal(repr(low)), Decimal(repr(high))
    step = Decimal(1).scaleb(((stop - start) / 3).adjusted() + 1 - more)
    return [float(n * step) for n in range(math.floor(start / step) + 1, math.ceil(stop / step))]
