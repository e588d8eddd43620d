"""The array types that figures are held in, and how a figure is cut to its significant digits."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.int64]


def significant(number: float, digits: int = 6) -> float:
    """The number without its last bits, which vary by processor, and never −0.

    >>> significant(1234.5678, 3), significant(-0.0)
    (1230.0, 0.0)
    """
    return float(f"{number:.{digits}g}") + 0.0
