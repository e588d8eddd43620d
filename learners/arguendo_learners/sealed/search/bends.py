"""Candidate linear terms: a column's whole range on either scale, or one side of a bend."""

from collections.abc import Iterator, Sequence

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.sealed import Ramp
from arguendo_learners.sealed.search.columns import NumberSpread
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.shared.ramps import heights, ramp_over
from arguendo_learners.sealed.shared.splits import gain

_LEAST_SLOPE = 0.05  # with a smaller share of the rows between its limits, a ramp is a step


class Bends:
    """One column's candidates, rated from the histogram of all rows."""

    def __init__(self, grid: CellGrid, spread: NumberSpread) -> None:
        self.column, low, high = spread.column, spread.low, spread.high
        self._bins = slice(*grid.coarse.starts[self.column : self.column + 2])
        cuts, shifts = grid.terms[self.column].coarse, spread.shifts()
        self._edges = np.array([np.nan, np.nan, low, *cuts, high])
        self._ramps = [spread.ramp(shift) for shift in shifts]
        for cut in cuts:
            if low < cut < high:
                sides = [s for s in ((low, cut), (cut, high)) if spread.between(*s) >= _LEAST_SLOPE]
                self._ramps += [
                    ramp_over(self.column, *s, spread.typical, shifts[0]) for s in sides
                ]
        self._heights = np.array([self._in_bins(ramp) for ramp in self._ramps])

    def _in_bins(self, ramp: Ramp) -> Floats:
        at_edges = heights(ramp, self._edges)
        return np.append(0, (at_edges[2:-1] + at_edges[3:]) / 2)

    def rated(
        self, histogram: Floats, model: Sequence[Ramp], ridge: float
    ) -> Iterator[tuple[Ramp, float]]:
        """The loss that each would save, net of the intercept and the column's other ramps."""
        gradient, curvature = np.split(histogram[:, self._bins], 2)
        own = [self._in_bins(ramp) for ramp in model if ramp.column == self.column]
        held = np.array([np.ones(gradient.shape[1]), *own])
        weighted = held * curvature.sum(axis=0)
        normal = weighted @ held.T + ridge * np.eye(len(held))
        rest = self._heights - self._heights @ weighted.T @ np.linalg.solve(normal, held)
        saved = gain(np.vstack([gradient @ rest.T, curvature @ rest.T**2]), ridge)
        return zip(self._ramps, saved.tolist(), strict=True)
