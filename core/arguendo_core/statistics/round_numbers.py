"""Numbers with few digits, which a reader can take in and which tell little of any row."""

import math
from decimal import Decimal


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits in `low <= x < high`; of several, the most central."""
    if low <= 0 < high:
        return 0.0
    if not low < high:
        return low
    start, stop = Decimal(repr(low)), Decimal(repr(high))
    exponent = max(abs(start), abs(stop)).adjusted()
    while True:
        for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
            first, last = math.ceil(start / step), math.ceil(stop / step) - 1
            if first <= last:
                return float((first + last) // 2 * step)
        exponent -= 1
