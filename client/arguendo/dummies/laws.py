"""Distributions for dummy columns. Each is a rising function of a standard normal deviate."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.optimize import least_squares
from scipy.special import exprel, ndtri

from arguendo_core.arrays import Floats
from arguendo_core.formats.description import ColumnFigures

Law: TypeAlias = Callable[[Floats], Floats]

# Equally likely deviates, over which a law's moments are taken.
GRID: Floats = ndtri((np.arange(500) + 0.5) / 500)
VAST = 1e100  # no square of a lesser number overflows
_QUARTILE = float(ndtri(0.75))
_MOST_SKEW = 1.5  # that of a log-normal whose mean is three times its median


def levels(values: Sequence[float], shares: Sequence[float] | Floats) -> Law:
    cuts = ndtri((np.cumsum(shares) / np.sum(shares))[:-1].clip(0, 1))
    return lambda z: np.array(values, np.float64)[np.searchsorted(cuts, z)]


def falling(count: int) -> list[float]:
    """The shares of categories of which only the order is known: Zipf's, or 3 to 1 for two."""
    return [(rank + 1) ** -math.log2(3) for rank in range(count)]


def _bent(z: Floats, skew: float) -> Floats:
    """A log-normal's deviate, which with no skew is the normal's."""
    return np.asarray(z * exprel(skew * z))


def through(low: float, middle: float, high: float, reach: float) -> Law:
    """With this median, and with `low` and `high` at so many deviates from it."""
    below, above = (
        max(side, (high - low) * 1e-6, 1e-300) for side in (middle - low, high - middle)
    )
    skew = float(np.clip(math.log(above / below) / reach, -_MOST_SKEW, _MOST_SKEW))
    scale = max(below, above) / _bent(np.array(reach), abs(skew))
    return lambda z: middle + scale * _bent(z, skew)


def described(figures: ColumnFigures, ends: tuple[float, float]) -> Law | None:
    """With the given quartiles, and tails that give the mean and deviation within the `ends`."""
    mean, deviation = figures.mean, figures.deviation
    if not all(abs(own or 0) < VAST for own in (mean, deviation, *(figures.quartiles or ()))):
        return None
    if figures.quartiles:
        low, middle, high = sorted(figures.quartiles)
    elif mean is not None and deviation:
        low, middle, high = mean + deviation * _QUARTILE * np.array([-1, 0, 1])
    else:
        return None
    spread = deviation or high - low
    slopes = np.maximum([middle - low, high - middle], spread / 20) / _QUARTILE

    def law(skews: Floats) -> Law:
        return lambda z: (
            np.interp(z, [-_QUARTILE, 0, _QUARTILE], [low, middle, high])
            - slopes[0] * _bent((-z - _QUARTILE).clip(0, GRID[-1]), skews[0])
            + slopes[1] * _bent((z - _QUARTILE).clip(0, GRID[-1]), skews[1])
        )

    if mean is None or not deviation:
        return law(np.zeros(2))

    def misfit(skews: Floats) -> Floats:
        values = law(skews)(GRID).clip(*ends)
        moments = (values.mean() - mean) / deviation, values.std() / deviation - 1
        return np.array([*moments, *skews / 100])  # of tails that fit alike, the more normal

    return law(least_squares(misfit, np.zeros(2), bounds=(-5, 5), max_nfev=40).x)
