"""Candidate linear terms: a column's whole range on either scale, or one side of a bend."""

from collections.abc import Iterator, Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.columns import NumberColumn
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.shared.splits import gain


class Bends:
    """One column's candidate slopes, rated from the histogram of all rows."""

    def __init__(self, grid: CellGrid, column: NumberColumn) -> None:
        self._column, self._bins = column, slice(*grid.coarse.starts[column.place :][:2])
        self._heights = np.array([column.bin_means(slope) for slope in column.slopes])

    def rated(
        self, histogram: Floats, model: Sequence[Slope], ridge: float
    ) -> Iterator[tuple[Slope, float]]:
        """The loss that each would save, net of the intercept and the column's other slopes."""
        gradient, curvature = np.split(histogram[:, self._bins], 2)
        own = [self._column.bin_means(s) for s in model if s.column == self._column.place]
        held = np.array([np.ones(gradient.shape[1]), *own])
        weighted = held * curvature.sum(axis=0)
        normal = weighted @ held.T + ridge * np.eye(len(held))
        rest = self._heights - self._heights @ weighted.T @ np.linalg.solve(normal, held)
        saved = gain(np.vstack([gradient @ rest.T, curvature @ rest.T**2]), ridge)
        return zip(self._column.slopes, saved.tolist(), strict=True)
