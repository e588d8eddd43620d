"""Completes a curvature that has gaps, as quasi-Newton methods do. It asks the sites nothing.

The sum for two terms that share less than a group is withheld. Newton's steps then converge
slowly, and standard errors are too large. How the gradient moved between steps shows what is
lacking.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_learners.sealed.search.pooled import Evidence

_NOISE = 1e-4  # of a gradient, from the sites' rounding
_DRIFT = 0.02  # how fast a gap's curvature changes with the weights


class Secants:
    """For one list of terms with one weight each. `unit` makes a curvature a second derivative."""

    def __init__(self, unit: float) -> None:
        self._unit = unit
        self._seen: list[tuple[Floats, Evidence]] = []
        self._steps: list[tuple[Floats, Floats]] = []

    def interrupt(self) -> None:
        """The loss has changed, so the next gradient cannot be compared with the last."""
        self._seen = []

    def completed(self, weights: Floats, evidence: Evidence) -> Evidence:
        self._seen = [*self._seen[-1:], (weights[:, 0], evidence)]
        for (start, before), (end, after) in pairwise(self._seen):
            step, known = end - start, (before.curvature[0] + after.curvature[0]) / 2
            unexplained = (after.gradient - before.gradient)[:, 0] / self._unit - known @ step
            # The gaps drift along the step, and the known part's mean is right to second order.
            third = np.linalg.norm(known, axis=1) * np.abs(step).max()
            error = _NOISE + _DRIFT * (step @ step) * (1 + third)
            self._steps.append((step / error[:, None], unexplained / error))

        curvature = evidence.curvature[0].copy()
        told = evidence.support > 0
        first, second = np.nonzero(np.triu((curvature == 0) & np.outer(told, told), 1))
        gaps = np.arange(len(first))
        # Least squares, beside a prior that a gap holds about 0 ± 1.
        normal, target = np.eye(len(gaps)), np.zeros(len(gaps))
        for steps, unexplained in self._steps:
            design = np.zeros((len(curvature), len(gaps)))
            design[first, gaps], design[second, gaps] = steps[first, second], steps[second, first]
            normal, target = normal + design.T @ design, target + design.T @ unexplained
        found = np.rint(np.linalg.solve(normal, target) / _NOISE) * _NOISE
        curvature[first, second] = curvature[second, first] = found
        return replace(evidence, curvature=curvature[None])
