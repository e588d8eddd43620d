"""Round numbers and dates to cut at. They depend on no row."""

import math
from datetime import date, timedelta
from decimal import Decimal

_PIECES = 10
_EPOCH = date(1970, 1, 1)
# A number is looked for between these powers of ten, with either sign.
_POWERS = [float(f"1e{power}") for power in range(-9, 16)]
_YEARS = (1000, 1800, *range(1900, 2101, 20), 3000)


def first_cuts(dates: bool) -> list[float]:
    """For a column of which nothing is known. One cell holds 0 and next to nothing else."""
    if dates:
        return [_day(12 * year) for year in _YEARS]
    return [*(-power for power in reversed(_POWERS)), 0.0, *_POWERS]


def cuts_between(low: float, high: float, dates: bool) -> list[float]:
    """Evenly spaced, and strictly between the two."""
    if not math.isfinite(high - low):
        return []
    if dates and high - low > 62 and _day(12) <= low and high <= _day(12 * 9999):
        first, last = (_month(day) for day in (low, high))
        steps = (1, 3, 6, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100, 1000)))
        step = next(step for step in steps if last - first <= step * _PIECES)
        cuts = [_day(month) for month in range(first + -first % step, last + 1, step)]
    else:
        start, stop = Decimal(repr(low)), Decimal(repr(high))
        least = (stop - start) / _PIECES
        sizes = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
        size = next(size for size in sizes if size >= least)
        cuts = [float(size * n) for n in range(math.ceil(start / size), math.ceil(stop / size))]
    return sorted({cut for cut in cuts if low < cut < high})


def _day(month: int) -> float:
    return float((date(month // 12, month % 12 + 1, 1) - _EPOCH).days)


def _month(day: float) -> int:
    moment = _EPOCH + timedelta(days=day)
    return 12 * moment.year + moment.month - 1
