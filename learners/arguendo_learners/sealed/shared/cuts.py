"""The numbers at which a column may be cut."""

from decimal import Decimal

MAX_CUTS = 120  # thresholds or categories of one column, so that a row's cell fits in a byte


def digits(number: float) -> int:
    """The significant digits that a reader has to take in."""
    return len(Decimal(repr(number)).normalize().as_tuple().digits) if number else 0
