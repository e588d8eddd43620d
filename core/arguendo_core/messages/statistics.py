"""How statistics travel."""

from dataclasses import field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]


def figure() -> Any:
    """The default of a field that only the site's exit fills."""
    return field(default_factory=lambda: np.zeros(0, dtype=np.int64))
