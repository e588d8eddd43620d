"""The thresholds and category names that rules may use."""

from decimal import Decimal

MAX_TERMS = 120  # for one column, so that a row's cell fits in a byte


def digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits) if number else 0
