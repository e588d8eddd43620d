"""A term that grows with one numeric column."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LinearTerm:
    """Adds `weights` × `distance(value)` to the scores, or `missing` if there is no value.

    A value beyond `low` or `high` counts as that limit, and `reference` adds nothing. `weights`
    are for each unit of the column or, given a `shift`, of ln(value + shift). An empty `missing`
    adds nothing. `errors` and `reverses` are as a rule's. In a column of two values, `counts` may
    have the training rows that are at the other one than the reference, by class.
    """

    column: str
    low: float
    high: float
    reference: float
    weights: tuple[float, ...]
    shift: float | None = None
    missing: tuple[float, ...] = ()
    errors: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()
    reverses: bool = False

    def distance(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far each value is from the reference, on the term's scale. NaN stays NaN."""
        clipped = np.clip(values, self.low, self.high)
        if self.shift is None:
            return clipped - self.reference
        return np.log((clipped + self.shift) / (self.reference + self.shift))

    def scores(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Class × row."""
        added = np.outer(self.weights, self.distance(values))
        added[:, np.isnan(values)] = np.array(self.missing or (0.0,))[:, None]
        return added
