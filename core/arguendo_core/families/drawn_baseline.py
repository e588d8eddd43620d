"""The baseline that may be published: straight lines, each over a group of events or over none."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Indices
from arguendo_core.families.follow_up import PRECISE, FollowUp
from arguendo_core.families.risk_sets import RiskSets, outlasting
from arguendo_core.statistics.round_numbers import roundest
from arguendo_core.statistics.statistic import is_small

_NEAR = 0.05  # a published time is the roundest within this share of a few events' own
_INSTANT = 1e-4  # the share of their time over which a group's tied events are spread
_LONGEST = 1.5  # a baseline ends by so many times the longest follow-up that a group has
_CLOSE = 0.001  # of the study's last risk: an error that is not worth one more published time
_EXACT = 0.01  # of that: an error at a horizon that counts as none
_SPAN = 60  # of the times to choose from, the most that a line passes, unless its group needs more


def drawn(follow_up: FollowUp, steps: RiskSets, min_group: int) -> Floats:
    """Times, over the level hazard up to each, from a `fine` follow-up's steps.

    They meet the steps at the horizons as far as groups allow, and otherwise keep nearest to them.
    """
    ended, end = follow_up.first, _end(follow_up, min_group)
    if min_group == 1:
        return _slopes(*_every_step(follow_up, steps, end))
    times, passed = _corners(follow_up, min_group, end)
    hazards, events = (
        np.cumsum((0, *each))[passed] for each in (steps.jumps, follow_up.events[ended])
    )
    if events[-1] < min_group:
        return np.array([times[-1:], hazards[-1:] / times[-1]])
    # An error is measured in the events that it adds, and so counts for less where few are at risk.
    at_risk = outlasting(follow_up.rows, follow_up.entered) + follow_up.rows
    ratios = np.divide(follow_up.risk_sets().jumps, steps.jumps)[passed.clip(0, len(ended) - 1)]
    left = at_risk[np.searchsorted(follow_up.high, times).clip(0, len(at_risk) - 1)]
    weights = ratios * left / (_CLOSE * min(events[-1], at_risk.max()))
    matters = np.array([follow_up.wanted.get(time, 0) for time in times.tolist()])

    def charges(lines: Floats, at: Indices) -> Floats:
        errors = np.abs(lines - hazards[at]) * weights[at]
        missed = errors > _EXACT
        return np.asarray(errors**2 + matters[at] * missed * (1 + errors) ** 2)

    return _slopes(*_lines(times, hazards, charges, events, min_group))


def _slopes(times: Floats, totals: Floats) -> Floats:
    return np.array([times[1:], np.diff(totals) / np.diff(times)])


def _end(follow_up: FollowUp, min_group: int) -> float:
    """A round time just after the last row's, unless a few rows last far longer than the others."""
    low, origin = follow_up.low, follow_up.origin
    common = float(low[follow_up.rows[::-1].cumsum()[::-1] >= min_group].max(initial=0))
    usual = (common if common > origin else float(low[-1])) - origin
    longest = min(float(follow_up.high[-1]), origin + _LONGEST * usual)
    return roundest(longest, longest + _NEAR * (longest - origin))


def _every_step(follow_up: FollowUp, steps: RiskSets, end: float) -> tuple[Floats, Floats]:
    """With no minimum group: the steps themselves, each of which is over by its events' time."""
    totals, bins = {0.0: 0.0}, np.c_[follow_up.low, follow_up.high][follow_up.first].tolist()
    last = so_far = 0.0
    for (low, high), jump in zip(bins, steps.jumps, strict=True):
        if high - low <= PRECISE * high < math.inf:
            low, high = significant(low * (1 - PRECISE), 8), low or PRECISE * end
        if low < end:
            totals[max(low, last)] = so_far
            last, so_far = max(min(high, end), math.nextafter(last, math.inf)), so_far + jump
            totals[last] = so_far
    totals.setdefault(max(end, last), so_far)
    return np.array([*totals]), np.array([*totals.values()])


def _corners(follow_up: FollowUp, min_group: int, end: float) -> tuple[Floats, Indices]:
    """Round times, from 0 to the `end`, and how many steps lie before each.

    They are the horizons and, in each level stretch of the fit's baseline, one near its start, one
    near its middle and one near its end.
    """
    low, high, origin = follow_up.low, follow_up.high, follow_up.origin
    first, ended = replace(follow_up, fine=False).first, follow_up.first
    last = ended[np.searchsorted(ended, [*first[1:], len(low)]) - 1]
    tied = high[last] - low[first] <= _INSTANT * low[first]
    tied &= follow_up.events[first] >= min_group
    starts = np.where(tied, low[first], high[last]).tolist()
    stops = np.where(tied, low[first], follow_up.starts(first)).tolist()
    corners = {0.0, end, *(time for time in follow_up.wanted if time < end)}
    for passed, (start, stop) in enumerate(zip([0.0, *starts], [*stops, end], strict=True)):
        third = (stop - start) / 3
        near = [
            roundest(start, start + min(_NEAR * abs(start - origin), third)),
            roundest(start + third, stop - third),
            roundest(stop - min(_NEAR * (stop - origin), third), stop),
        ]
        if passed and tied[passed - 1]:
            near[0] = start or significant(_INSTANT * stop, 1)
        if passed < len(tied) and tied[passed]:
            near[2] = significant(stop * (1 - _INSTANT))
        corners |= {time for time in near if start <= time < min(stop, end)}
    step = np.searchsorted(first, ended, "right") - 1
    times, passed_by = (
        np.array(sorted(corners)),
        np.where(tied[step], low[first][step], high[ended]),
    )
    return times, np.where(times > 0, np.searchsorted(passed_by, times, "right"), 0)


def _lines(
    times: Floats,
    values: Floats,
    charged: Callable[[Floats, Indices], Floats],
    events: Floats,
    min_group: int,
) -> tuple[Floats, Floats]:
    """The ends of the best lines through some of these points, by dynamic programming.

    A line costs 1, and what it is `charged` at the points that it passes. The last may go on past
    its second point, since the very last rows can move a baseline by any amount.
    """
    size, best = len(times), (math.inf, 0, 0.0)
    costs, previous = np.zeros(size), np.zeros(size, np.intp)
    for end in range(1, size):
        groups = int(np.searchsorted(events, events[end] - 3 * min_group)) - 1
        starts = np.arange(max(min(end - _SPAN, groups), 0), end)
        points = np.arange(starts[0], size if size - end <= _SPAN else end)
        slopes = (values[end] - values[starts]) / (times[end] - times[starts])
        lines = values[end] + np.outer(slopes, times[points] - times[end])
        charges = np.triu(charged(lines, points), 1)
        for stop in (end, size - 1) if points[-1] == size - 1 else (end,):
            cost = costs[starts] + 1 + charges[:, points <= stop].sum(axis=1).round(3)
            # Even a line that goes on must rest on a group, since its two points fix it.
            for upto in end, stop:
                cost[is_small(events[upto] - events[starts], min_group)] = math.inf
            if events[stop] > events[end]:
                cost[events[end] == events[starts]] = math.inf
            chosen = int(cost.argmin())
            if stop == end:
                costs[end], previous[end] = cost[chosen], starts[chosen]
            if stop == size - 1:
                best = min(best, (cost[chosen], int(starts[chosen]), lines[chosen, -1]))
    kept = [best[1]]
    while kept[0]:
        kept.insert(0, int(previous[kept[0]]))
    return times[[*kept, -1]], np.append(values[kept], max(best[2], values[kept[-1]]))
