"""The pooled loss to second order: what adding, dropping or swapping a rule is expected to save."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_learners.sealed.search.joint import Derivatives, Joint
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.rounding import rounded

_LONGEST_STEP = 4.0


@dataclass(frozen=True, eq=False)
class Outlook:
    """The loss saved by each change to a set of rules, with all the weights refitted."""

    adding: Floats  # for each outsider
    dropping: Floats  # for each member
    swapping: Floats  # outsider × member
    joining: Floats  # the weights that each outsider would get


class Quadratic:
    """The solver: Newton's equations under a ridge, for any subset of the derivatives' terms.

    Terms are named by their position. Axis 0 runs over the Hessian's blocks. Only a model with one
    free coordinate has terms whose weight must have a certain sign.
    """

    def __init__(
        self, derivatives: Derivatives, joint: Joint, layout: ScoreLayout, ridges: Floats
    ) -> None:
        self._entries, self._layout = derivatives.entries, layout
        self._signs = np.array([entry.sign for entry in derivatives.entries])
        # Rounding can leave a sum of curvatures slightly indefinite where terms repeat others.
        values, vectors = np.linalg.eigh(derivatives.curvature)
        hessians = layout.hessians((vectors * np.abs(values)[:, None]) @ vectors.mT)
        self.members = len(joint.entries)
        self._start = np.zeros(derivatives.gradient.shape)
        self._start[: len(joint.weights)] = joint.weights
        start, gradient = layout.to_blocks(self._start), layout.to_blocks(derivatives.gradient)
        blocks, _, self._width = start.shape
        self._target = hessians @ start.reshape(blocks, -1, 1) - gradient.reshape(blocks, -1, 1)
        self._information = hessians
        if derivatives.noise is not None:
            # The target is the Hessian times the true weights, plus an error of this covariance.
            covariance = derivatives.dispersion * hessians + layout.hessians(derivatives.noise)
            gain = np.linalg.solve(covariance, hessians).mT
            self._information, self._target = gain @ hessians, gain @ self._target
        self.set_ridges(ridges)

    def set_ridges(self, ridges: Floats) -> None:
        self._ridges = ridges
        self._matrix = self._information + np.diag(ridges.repeat(self._width))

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

    def fit(
        self, members: Sequence[int], paces: Sequence[float], straight: bool = False
    ) -> list[Joint]:
        """The models that lie at each of `paces` along a Newton step.

        Each term's step is cut short by itself. Only a `straight` one, where all are cut alike, is
        sure to lead downhill.
        """
        start, signs = self._start[list(members)], self._signs[list(members), None]
        step = self.solved(np.array(members)) - start
        # A rule that takes another's place must be able to reach that one's weight in one step.
        longest = max(_LONGEST_STEP, float(np.linalg.norm(self._start, axis=1).max()))
        excess = np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / longest, 1)
        step /= excess.max() if straight else excess
        entries = tuple(self._entries[member] for member in members)
        line = (start + pace * step for pace in paces)
        return [Joint(entries, np.where(weights * signs < 0, 0, weights)) for weights in line]

    def solved(self, members: Indices) -> Floats:
        """The best weights. Of those with the wrong sign, the worst is held at 0, and so on."""
        free = np.ones(len(members), dtype=np.bool_)
        while True:
            places, weights = (
                self._places(members[free].tolist()),
                np.zeros_like(self._start[members]),
            )
            solved = np.linalg.solve(self._part(places, places), self._target[:, places])
            weights[free] = self._layout.from_blocks(solved.reshape(len(solved), -1, self._width))
            right = rounded(weights[:, 0] * self._signs[members])
            if right.min() >= 0:
                return weights
            free[right.argmin()] = False

    def prospects(self) -> Floats:
        """The weights that the model's terms have, and that each other would get on joining."""
        inside, outsiders = range(self.members), range(self.members, len(self._entries))
        weights = self._start.copy()
        if outsiders:
            weights[outsiders] = self.outlook(inside, outsiders).joining
        return weights

    def saved(self, members: Sequence[int]) -> float:
        """The loss saved by the best weights for these terms, against weights of 0."""
        places = self._places(members)
        target = self._target[:, places]
        return float((target * np.linalg.solve(self._part(places, places), target)).sum()) / 2

    def gain(self) -> float:
        """The loss that a whole step in all the terms is expected to save."""
        start = self._layout.to_blocks(self._start).reshape(len(self._matrix), -1, 1)
        pull = self._target - self._matrix @ start
        return float((pull * np.linalg.solve(self._matrix, pull)).sum()) / 2

    def _covariances(self, members: Sequence[int]) -> Floats:
        places = self._places(members)
        return self._own(np.linalg.inv(self._part(places, places)))

    def covariance(self) -> Floats:
        """Of all the weights, if the Hessian is exact."""
        return np.linalg.inv(self._matrix[0])

    def onward(self, place: int) -> Floats:
        """The cheapest change that takes a term's weights one standard error further from 0."""
        push = np.zeros_like(self._start)
        push[place] = self._start[place]
        pushes = self._layout.to_blocks(push).reshape(len(self._matrix), -1, 1)
        change = np.linalg.solve(self._matrix, pushes)
        change /= np.sqrt((pushes * change).sum()) or 1
        return self._layout.from_blocks(change.reshape(len(change), -1, self._width))

    def block_variances(self, members: Sequence[int]) -> Floats:
        """Block × member: the variance of the weights, added over a block's coordinates."""
        return np.asarray(self._covariances(members).trace(axis1=2, axis2=3))

    def variances(self, members: Sequence[int]) -> Floats:
        """The variance of each member's weights, added over all their coordinates."""
        return np.asarray(self.block_variances(members).sum(axis=0))

    def errors(self, members: Sequence[int]) -> Floats | None:
        """Term × class: the standard errors of the effects, if the Hessian is exact."""
        covariances, effects = self._covariances(members), self._layout.effects
        if len(covariances) > 1:
            return None
        return np.asarray(np.sqrt(np.einsum("ca,iab,cb->ic", effects, covariances[0], effects)))

    def freedom(self, members: Sequence[int]) -> Floats:
        """How many of each member's coordinates the data, and not the ridge, decide."""
        return self._decided(self._covariances(members), self._ridges[list(members)])

    def lone_freedom(self) -> Floats:
        """The `freedom` of each term if it were the only one."""
        return self._decided(np.linalg.inv(self._own(self._matrix)), self._ridges)

    def _decided(self, variance: Floats, ridges: Floats) -> Floats:
        decided: Floats = self._width - ridges * np.trace(variance, axis1=2, axis2=3)
        return np.asarray(decided.sum(axis=0).clip(0))

    def principal_axes(
        self, members: Sequence[int], others: Sequence[int], units: Floats
    ) -> tuple[Floats, Floats]:
        """The curvature and the pull along each axis of the `others`, net of the members.

        The others are divided by their `units`, and have no ridge.
        """
        inside, outside = self._places(members), self._places(others)
        cross, scale = self._part(outside, inside), units.repeat(self._width)
        explained = cross @ np.linalg.inv(self._part(inside, inside))
        ridges = np.diag(self._ridges[list(others)].repeat(self._width))
        net = self._part(outside, outside) - ridges - explained @ cross.mT
        pull = self._target[:, outside] - explained @ self._target[:, inside]
        values, vectors = np.linalg.eigh(net / np.outer(scale, scale))
        return values.clip(0).ravel(), (vectors.mT @ (pull / scale[:, None])).ravel()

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
        dropping, swapping = (
            -_wald(held, variance),
            adding[:, None] - _wald(held_after, variance_after),
        )
        if self._signs.any():
            signs, alone = self._signs[list(outsiders), None], joining[0, :, 0]
            instead = (
                alone + (spread[:, :, None] * effect * held_after / variance_after)[0, ..., 0, 0]
            )
            # A member with the wrong sign is held at 0, and so does nothing.
            idle = rounded(self._signs[list(members)] * held[0, :, 0, 0]) < 0
            dropping[idle], swapping[:, idle], instead[:, idle] = 0, adding[:, None], alone
            swapping[rounded(signs * instead) < 0] = -np.inf
            adding[rounded(signs * alone)[:, 0] < 0] = -np.inf
        return Outlook(adding, dropping, swapping, self._layout.from_blocks(joining[..., 0]))


def _wald(weights: Floats, variance: Floats) -> Floats:
    """The loss that forcing weights to zero would cost."""
    scaled = weights / variance if weights.shape[-2] == 1 else np.linalg.solve(variance, weights)
    cost: Floats = (weights * scaled).sum(axis=(0, -2, -1)) / 2
    return cost
