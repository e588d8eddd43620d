"""Sums of numbers and of their squares, in enough digits to hold any float.

No scale has to be agreed, so neither a wild row nor a large offset costs the other rows a digit.
That takes 127 words for each column, so the many sums of a fit or a score use `digits` instead.
"""

import math
import sys
from fractions import Fraction

import numpy as np

from arguendo_core.arrays import Floats, Integers

# A digit is exact as a float, and leaves a word the room to add up every site's.
_BITS = 53
# A sum has so many digits after its point, and as many before. A sum of squares has twice those.
_PLACES = 21
_UNIT = 2 ** (_BITS * _PLACES)
LENGTH = 1 + 6 * _PLACES


def long_sums(values: Floats) -> Integers:
    """The count, then the digits of the sum, and those of the squares. These add over the sites."""
    total = squares = Fraction(0)
    if count := len(values):
        # Floats sum only the distances from a middle value, in units in which none overflows.
        exponent = math.frexp(np.abs(values).max())[1]
        scaled = np.ldexp(values, -exponent)
        middle = np.partition(scaled, count // 2)[count // 2]
        first, second = (Fraction(((scaled - middle) ** power).sum()) for power in (1, 2))
        centre, scale = Fraction(middle), Fraction(2) ** exponent
        total = (count * centre + first) * scale
        squares = (count * centre**2 + 2 * centre * first + second) * scale**2
    digits = *_digits(total * _UNIT, 2 * _PLACES), *_digits(squares * _UNIT**2, 4 * _PLACES)
    return np.array([count, *digits], dtype=np.int64)


def mean_and_deviation(sums: Integers) -> tuple[float, float]:
    """From the `long_sums` of one row or more. The deviation is 0 only if all rows are equal."""
    count, *digits = map(int, sums)
    total, squares = _number(digits[: 2 * _PLACES]), _number(digits[2 * _PLACES :])
    scatter = max(count * squares - total**2, 0) // max(count * (count - 1), 1)
    deviation = min(Fraction(math.isqrt(scatter), _UNIT), Fraction(sys.float_info.max))
    return total / (count * _UNIT), float(deviation)


def _digits(number: Fraction, length: int) -> list[int]:
    """The least comes first, and each has the number's sign."""
    size, sign = abs(round(number)), -1 if number < 0 else 1
    return [sign * ((size >> _BITS * place) % 2**_BITS) for place in range(length)]


def _number(digits: list[int]) -> int:
    return sum(digit << _BITS * place for place, digit in enumerate(digits))
