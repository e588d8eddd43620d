"""Whether a figure's readings are right, allowing for the simulation's own error."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from truth.entries import Agrees

LEAST_COVERAGE, MOST_COVERAGE = 0.92, 0.98
# A figure that is just within its target fails so seldom. The suite has some thousands of checks.
FALSE_ALARM = 1e-5


@dataclass(frozen=True)
class Verdict:
    """`bias` and `spread` are the errors' mean and deviation. `worst` is against an oracle."""

    draws: int
    given: int
    faults: tuple
    bias: float | None = None
    spread: float | None = None
    coverage: float | None = None
    worst: float | None = None


def judged(readings):
    """`readings` are those of one label, by the number of their draw."""
    judge = _agreement if isinstance(next(iter(readings.values())), Agrees) else _estimation
    return judge(readings)


def _agreement(readings):
    def agrees(reading):
        if reading.value is None or reading.oracle is None:
            return reading.value is reading.oracle
        return abs(reading.value - reading.oracle) <= reading.within

    faults = [
        f"{r.value} in draw {draw}, where the oracle has {r.oracle} ± {r.within:.3g}"
        for draw, r in readings.items()
        if not agrees(r)
    ]
    if len(faults) > 1:
        faults = [f"{faults[0]}, and so in {len(faults)} of {len(readings)} draws"]
    gaps = [r.value - r.oracle for r in readings.values() if None not in (r.value, r.oracle)]
    return Verdict(len(readings), len(gaps), tuple(faults), worst=max(gaps, key=abs, default=None))


def _estimation(readings):
    given = [r for r in readings.values() if r.value is not None]
    absent = [draw for draw, r in readings.items() if r.value is None and not r.optional]
    faults = [f"not given in draws {absent[:5]}"] if absent else []
    if not given:
        return Verdict(len(readings), 0, tuple(faults))
    errors = np.array([r.value - r.truth for r in given], dtype=float)
    bias, spread = errors.mean(), errors.std(ddof=1) if len(given) > 1 else None
    if not np.isfinite(bias):
        faults.append("not a number")
    elif spread is not None:
        chance = stats.t.isf(FALSE_ALARM, len(given) - 1) * spread / np.sqrt(len(given))
        if abs(bias) - chance > max(spread / 2, np.mean([r.bias for r in given])):
            faults.append(f"biased by {bias:.3g}, with a standard deviation of {spread:.3g}")
    share, missed = coverage(given)
    return Verdict(len(readings), len(given), (*faults, *missed), bias, spread, share)


def coverage(readings):
    """The share of the intervals that hold the truth, and any fault in that."""
    bounded = [r for r in readings if getattr(r, "low", None) is not None]
    if not bounded:
        return None, []
    held, count = sum(r.low <= r.truth <= r.high for r in bounded), len(bounded)
    too_few = stats.binom.cdf(held, count, LEAST_COVERAGE) < FALSE_ALARM
    too_many = stats.binom.sf(held - 1, count, MOST_COVERAGE) < FALSE_ALARM
    wrong = too_few or (too_many and not any(r.cautious for r in bounded))
    return held / count, [f"{held} of {count} intervals hold the truth"] if wrong else []
