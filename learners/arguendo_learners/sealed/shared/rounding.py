"""Makes the search's decisions immune to the last bits of a float.

Two rules that cover the same rows are worth exactly the same, but the processor's choice of BLAS
kernel decides which of them comes out ahead by 1e-15. So every amount of loss is rounded before
it is compared, and a tie goes to whichever comes first.
"""

from typing import TypeVar

from arguendo_core.arrays import Floats

Amount = TypeVar("Amount", float, Floats)

# Far above the error of the arithmetic, and far below any difference that matters. A power of two
# above the sites' own steps, so that their sums never lie halfway between two of these.
_STEPS = 4096.0
_SHIFT = 1.5 * 2.0**52 / _STEPS  # adding this leaves a float no bits for anything finer


def rounded(amount: Amount) -> Amount:
    return amount + _SHIFT - _SHIFT
