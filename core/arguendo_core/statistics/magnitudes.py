"""Sums of numbers of any size, as whole numbers that cannot overflow.

Each row adds its leading digits to the entry for its order of magnitude.
"""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.statistics.statistic import Statistic

_BITS = 12  # from one order to the next
_STEPS = 2**18
_UNITS = 2.0 ** (_BITS * np.arange(-2, 14))
ORDERS = len(_UNITS)


def by_magnitude(values: Floats) -> Statistic:
    """Line × order, from line × row. A value beyond 10⁵⁰ counts as about that."""
    orders = np.searchsorted(_UNITS[1:], np.abs(values), "right")
    digits = np.rint(np.nan_to_num(values / _UNITS[orders]).clip(-(2**_BITS), 2**_BITS) * _STEPS)
    sums = np.zeros((len(values), ORDERS), dtype=np.int64)
    np.add.at(sums, (np.arange(len(values))[:, None], orders), digits.astype(np.int64))
    return Statistic(sums, steps=_STEPS, bound=_STEPS * 2**_BITS)


def added(totals: Floats) -> list[float]:
    """Each line's sum, from the totals of `by_magnitude`.

    >>> sums = by_magnitude(np.array([[3e30, 2e30], [0.25, -1.0]]))
    >>> [f"{total:.6g}" for total in added(sums.values / sums.steps)]
    ['5e+30', '-0.75']
    """
    return [float(total) for total in (totals * _UNITS).sum(axis=-1)]
