"""The pooled loss to second order: what adding, dropping or swapping a rule is expected to save."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.bits import Indices
from arguendo_core.losses.loss import Floats
from arguendo_learners.sealed.search.pooled import Evidence, Joint
from arguendo_learners.sealed.shared.layout import ScoreLayout

_INTERCEPT_RIDGE = 0.01
_LONGEST_STEP = 4.0


def shrinkage(weights: Floats, ridge: float) -> float:
    return float(ridge * (weights[1:] ** 2).sum() + _INTERCEPT_RIDGE * (weights[0] ** 2).sum()) / 2


@dataclass(frozen=True, eq=False)
class Outlook:
    """The loss saved by each change to a set of rules, with all the weights refitted."""

    adding: Floats  # for each outsider
    dropping: Floats  # for each member
    swapping: Floats  # outsider × member


class Quadratic:
    """Rules are named by their position in the evidence. Axis 0 runs over the Hessian's blocks."""

    def __init__(self, evidence: Evidence, joint: Joint, layout: ScoreLayout, ridge: float) -> None:
        self._clauses, self._layout, self._ridge = evidence.clauses, layout, ridge
        # Silent entries can leave a sum of curvatures indefinite. Mirroring the negative
        # eigenvalues makes the steps cautious in just the directions that are in doubt.
        values, vectors = np.linalg.eigh(evidence.curvature)
        hessians = layout.hessians((vectors * np.abs(values)[:, None]) @ vectors.mT)
        self._start = np.zeros(evidence.gradient.shape)
        self._start[: len(joint.weights)] = joint.weights
        start, gradient = layout.to_blocks(self._start), layout.to_blocks(evidence.gradient)
        blocks, size, self._width = start.shape
        self._target = hessians @ start.reshape(blocks, -1, 1) - gradient.reshape(blocks, -1, 1)
        ridges = np.repeat([_INTERCEPT_RIDGE] + [ridge] * (size - 1), self._width)
        self._matrix = hessians + np.diag(ridges)

    def _places(self, rules: Sequence[int]) -> Indices:
        first = np.array(rules, dtype=np.intp)[:, None] * self._width
        return np.ravel(first + np.arange(self._width))

    def _part(self, rows: Indices, columns: Indices) -> Floats:
        return self._matrix.take(rows, axis=1).take(columns, axis=2)

    def _own(self, matrix: Floats) -> Floats:
        """Each rule's square on the diagonal."""
        shape = (matrix.shape[1] // self._width, self._width)
        squares: Floats = np.einsum("kiaib->kiab", matrix.reshape(len(matrix), *shape, *shape))
        return squares

    def fit(self, members: Sequence[int], paces: Sequence[float]) -> list[Joint]:
        """The models that lie at each of `paces` along a Newton step."""
        places, start = self._places(members), self._start[list(members)]
        solved = np.linalg.solve(self._part(places, places), self._target[:, places])
        step = self._layout.from_blocks(solved.reshape(-1, len(members), self._width)) - start
        # A rule that takes another's place must be able to reach that one's weight in one step.
        longest = max(_LONGEST_STEP, float(np.linalg.norm(self._start, axis=1).max()))
        step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / longest, 1)
        clauses = tuple(self._clauses[member] for member in members)
        return [Joint(clauses, start + pace * step) for pace in paces]

    def freedom(self, members: Sequence[int]) -> Floats:
        """How many of each member's coordinates the data, and not the ridge, decide."""
        places = self._places(members)
        return self._decided(self._own(np.linalg.inv(self._part(places, places))))

    def lone_freedom(self) -> Floats:
        """The `freedom` of each clause if it were the only rule."""
        return self._decided(np.linalg.inv(self._own(self._matrix)))

    def _decided(self, variance: Floats) -> Floats:
        decided: Floats = self._width - self._ridge * np.trace(variance, axis1=2, axis2=3)
        return np.asarray(decided.sum(axis=0).clip(0))

    def outlook(self, members: Sequence[int], outsiders: Sequence[int]) -> Outlook:
        inside, outside = self._places(members), self._places(outsiders)
        blocks, width = len(self._matrix), self._width
        inverse = np.linalg.inv(self._part(inside, inside))
        weights = inverse @ self._target[:, inside]
        cross = self._part(outside, inside)
        explained = cross @ inverse
        # Each outsider's curvature and gradient, net of what the members can do in its stead.
        spread = np.linalg.inv(self._own(self._part(outside, outside) - explained @ cross.mT))
        pull = (self._target[:, outside] - cross @ weights).reshape(blocks, -1, width, 1)
        joining = spread @ pull
        adding = (pull * joining).sum(axis=(0, 2, 3)) / 2

        held, variance = weights.reshape(blocks, -1, width, 1), self._own(inverse)
        effect = explained.reshape(blocks, len(outsiders), width, len(members), width)
        effect = effect.transpose(0, 1, 3, 4, 2)
        held_after = held[:, None] - effect @ joining[:, :, None]
        variance_after = variance[:, None] + effect @ spread[:, :, None] @ effect.mT
        return Outlook(
            adding, -_wald(held, variance), adding[:, None] - _wald(held_after, variance_after)
        )


def _wald(weights: Floats, variance: Floats) -> Floats:
    """The loss that forcing weights to zero would cost."""
    scaled = weights / variance if weights.shape[-2] == 1 else np.linalg.solve(variance, weights)
    cost: Floats = (weights * scaled).sum(axis=(0, -2, -1)) / 2
    return cost
