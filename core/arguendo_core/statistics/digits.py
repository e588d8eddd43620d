"""Sums of values that have no limit, as digits that add up apart and so cannot overflow.

The values are in a model's units, which keeps them within a few digits. A table's own cells may be
of any size that a float holds, and need the far longer `long_sums`.
"""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.statistics.statistic import Statistic

BASE = 2**24
_PLACES = [float(BASE) ** power for power in range(-4, 14)]
PLACES = len(_PLACES)
# A greater value counts as this, so a total that reaches it is not to be believed.
LARGEST = _PLACES[-1]
_AGREED_BITS = 20


def digits(values: Floats) -> dict[int, Floats]:
    """Each value's digit, with its sign, by place. Places that no value reaches are left out."""
    rest, found = np.nan_to_num(values).clip(-LARGEST, LARGEST), {}
    largest = np.abs(rest).max(initial=0)
    for place in reversed(range(PLACES)):
        if _PLACES[place] <= largest:
            found[place] = np.trunc(rest / _PLACES[place])
            rest -= found[place] * _PLACES[place]
    return found


def joined(totals: Floats) -> Floats:
    """The sums, from the totals of their digits, whose first axis is the place."""
    return np.asarray(sum(total * size for total, size in zip(totals, _PLACES, strict=True)))


def summed(values: Floats) -> Statistic:
    """Place × line, from line × row. A value keeps only the bits on which processors agree.

    >>> [f"{total:.5g}" for total in joined(summed(np.array([[3e30, 2e30], [0.25, -1]])).values)]
    ['5e+30', '-0.75']
    """
    fractions, exponents = np.frexp(np.nan_to_num(values).clip(-LARGEST, LARGEST))
    rounded = np.ldexp(np.rint(fractions * 2**_AGREED_BITS), exponents - _AGREED_BITS)
    sums = np.zeros((PLACES, len(values)), dtype=np.int64)
    for place, found in digits(rounded).items():
        sums[place] = found.sum(axis=1)
    return Statistic(sums, bound=BASE)
