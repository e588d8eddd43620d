"""Numbers with few digits, which a reader can take in and which tell little of any row."""

import math
from collections.abc import Iterable
from decimal import Decimal

from arguendo_core.arrays import significant

_DIGITS = 6  # of a summary that is stored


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


def ticks(low: float, high: float, most: int = 5) -> list[float]:
    """Round values that reach from `low` to `high`.

    >>> ticks(0.03, 0.55, 6)
    [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    """
    rough = (high - low or abs(high) or 1) / most
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return [significant(step * at, 14) for at in range(first, last + 1)]


def tidy(value: float, spread: float) -> float:
    """The value to six digits of itself or of the spread, whichever is finer.

    One that is next to nothing beside the spread is only what adding floats has left of a 0.

    >>> tidy(0.0391234567, 800), tidy(1e9 + 0.123456789, 2), tidy(1e-17, 1), tidy(0.1 + 0.2, 0)
    (0.0391235, 1000000000.12346, 0.0, 0.3)
    """
    if not spread or not value:
        return significant(value, 15)
    scale = max(min(abs(value), spread), spread * 1e-9)
    return round(float(value), _DIGITS - 1 - math.floor(math.log10(scale))) + 0.0


def tidy_quartiles(quartiles: Iterable[float]) -> tuple[float, float, float]:
    low, middle, high = map(float, quartiles)
    spread = high / 2 - low / 2
    return tidy(low, spread), tidy(middle, spread), tidy(high, spread)
