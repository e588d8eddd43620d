"""How long rows are followed, and the times that scoring chooses from a look at that."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Indices
from arguendo_core.formats.validation import FollowUp, Reason
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.round_numbers import ticks
from arguendo_core.validation.life_table import onward

# Round times reach so many powers of ten to each side of the end of a model's baseline.
_DECADES = 5
_INTERVALS, _TICKS = 60, 6
_STILL_FOLLOWED = 0.75, 0.5, 0.25


def round_times(end: float) -> Floats:
    """All those of two digits, near enough to the `end` for any unit of time."""
    power = int(f"{end:e}".split("e")[1])
    powers = range(power - _DECADES - 1, power + _DECADES)
    return np.array([float(f"{digits}e{p}") for p in powers for digits in range(10, 100)])


def _roundest_first(times: Floats) -> list[int]:
    longer = [significant(time, 1) != time for time in times.tolist()]
    return sorted(range(len(times)), key=longer.__getitem__)


def horizon(times: Floats, ended: Floats, followed: Floats, least: int, latest: float) -> float:
    """The roundest time by which half to three quarters of the events have happened, or else 0.

    At each of the `times`, so many events have `ended`, and so many rows are still `followed`. With
    less than a group of events, it is one to which about half of the rows are followed.
    """
    possible = (times <= latest) & (followed >= max(least, 1))
    if not possible.any():
        return 0
    passed = ended if ended[possible].max() >= max(least, 1) else followed[0] - followed
    start = min(max(passed[-1] / 2, least), passed[possible].max())
    late = possible & (passed >= start)
    late &= passed <= max(0.75 * passed[-1], passed[late].min())
    return float(times[late][_roundest_first(times[late])[0]])


def marks(times: Floats, ended: Floats, least: int) -> list[float]:
    """Round times with a group of events between any two, and beyond the last."""
    below = np.rint(ended).astype(np.int64)
    events = int(below[-1])
    least = max(least, math.ceil(events / _INTERVALS), 1)
    return [float(times[at]) for at in cuts(below, events, least, _roundest_first(times))]


def edges(marked: list[float]) -> list[float]:
    """Those times, and more that evenly divide the stretches between them and after the last.

    They tell the sites nothing more, and keep a small study's events apart.
    """
    parts = max(round(_INTERVALS / (len(marked) + 1)), 1)
    stretches = pairwise([0, *marked, 2 * marked[-1]])
    inner = (np.linspace(start, end, parts + 1)[1:-1] for start, end in stretches)
    return sorted({*marked, *(significant(time, 4) for times in inner for time in times)})


def axis(marked: Sequence[float]) -> list[float]:
    """The ticks under curves whose points lie at such times."""
    return ticks(0, max(marked), _TICKS)


def nearest(times: Floats, end: float) -> Indices:
    """Which of the `round_times` is nearest to each."""
    grid = round_times(end)
    return np.asarray(np.searchsorted(grid[:-1] / 2 + grid[1:] / 2, times))


def _quartiles(censored: Floats, ended: Floats) -> Indices:
    """By reverse Kaplan–Meier: the cell of each, or one beyond the last if it is not reached.

    A row with an event was at risk of being censored in its cell. Noise can make the curve rise, so
    the cells above each level are counted.
    """
    followed = np.cumprod(1 - (censored / onward(censored + ended).clip(1)).clip(-1, 1))
    return np.asarray((followed[:, None] > np.add(_STILL_FOLLOWED, 1e-9)).sum(axis=0))


def summary(times: Floats, rows: Floats, least: int) -> FollowUp:
    """From (censored, ended) × the nearest of the `times`. A quartile has a group on each side."""
    cells, sides = _quartiles(*rows), np.minimum(rows[0].cumsum(), onward(rows.sum(axis=0)))
    reached = cells[cells < len(times)]
    told = reached[sides[reached] >= least]
    reason: Reason = "few rows" if len(told) < len(reached) else "not reached"
    return FollowUp(
        quartiles=[float(times[cell]) if cell in told else None for cell in cells],
        reason=reason if len(told) < len(cells) else None,
    )


def noisy_summary(starts: Floats, counts: Floats, draws: Sequence[Floats]) -> FollowUp:
    """From (censored, ended) × cell, and those with their noise drawn again.

    A margin also spans its cell. The last cell that has a start has no end. Where the noise
    leaves a wide choice, the quartiles that are found at all tend to be too late.
    """
    bounds = np.append(starts[:-1], [math.nan] * 3)
    cells, again = _quartiles(*counts), [_quartiles(*draw) for draw in draws]
    first, last = np.quantile(again, [0.025, 0.975], axis=0, method="nearest")
    found = FollowUp(margins=[None] * len(cells))
    for at, (low, high) in enumerate(zip(bounds[first], bounds[last + 1], strict=True)):
        middle = bounds[cells[at] : cells[at] + 2].mean()
        if np.ptp([low, middle, high]) < middle / 2:
            found.quartiles[at] = time = significant(middle, 2)
            found.margins[at] = significant(max(high - time, time - low), 2)
        else:
            found.reason = "noise"
    return found
