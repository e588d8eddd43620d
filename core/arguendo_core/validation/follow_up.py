"""The times that scoring chooses from a look at the follow-up: the horizon, and the intervals."""

import math
from itertools import pairwise

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.statistics.bins import cuts

# Round times reach so many powers of ten to each side of the end of a model's baseline.
_DECADES = 5
_INTERVALS = 60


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
