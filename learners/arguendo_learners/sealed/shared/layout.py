"""How a loss's weights and derivatives are laid out, in the search and on the wire."""

from itertools import combinations

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.families.base import Family, Targets
from arguendo_core.messages.queries import WEIGHT_STEPS

_MOST_CLASSES_IN_PAIRS = 7


class ScoreLayout:
    """Weights have `free` = classes − 1 coordinates, in an orthonormal basis of sum-zero vectors.

    The Hessian is a sum over `contrasts` v of (a sum over rows) · v vᵀ. One contrast for each pair
    of classes is exact. With many classes that is too much to send, and the diagonal stands in.
    A loss with one output has that as its one coordinate.
    """

    def __init__(self, classes: int, coupled: bool = True) -> None:
        """Noise on every pair of classes would cost more than it tells, so it is not `coupled`."""
        self.outputs, self.free = classes, max(classes - 1, 1)
        # With two classes, the first one's sums mirror the second's.
        self.reported = slice(1 if classes == 2 else 0, classes)
        self.channels = 1 if classes == 2 else classes
        steps = np.arange(1, classes)
        self.basis: Floats = np.ones((1, 1))  # a lone score is its own coordinate
        if classes > 1:
            helmert = (
                np.triu(np.ones((classes, self.free))) - np.eye(classes, self.free, -1) * steps
            )
            self.basis = helmert / np.sqrt(steps * (steps + 1))
        # Class × coordinate: each class's score less the others' mean.
        self.effects = self.basis * classes / self.free
        self._pairs = None
        self.contrasts = self.basis
        self.share_of_ridge = 1.0  # a ridge of 1 is this much curvature in every contrast
        if 1 < classes <= (_MOST_CLASSES_IN_PAIRS if coupled else 2):
            self._pairs = np.array(list(combinations(range(classes), 2))).T
            self.contrasts = self.basis[self._pairs[0]] - self.basis[self._pairs[1]]
            self.share_of_ridge = 1 / classes

    @property
    def exact(self) -> bool:
        """Whether the Hessian is whole, and so gives the weights' covariance."""
        return self._pairs is not None or self.outputs == 1

    def hessians(self, curvature: Floats) -> Floats:
        """The Hessian in independent blocks: one if it is exact, else one for each class."""
        if self._pairs is None:
            return curvature
        outer = self.contrasts[:, :, None] * self.contrasts[:, None, :]
        size = curvature.shape[1] * self.free
        return np.tensordot(curvature, outer, (0, 0)).transpose(0, 2, 1, 3).reshape(1, size, size)

    def to_blocks(self, weights: Floats) -> Floats:
        """Block × rule × coordinate, from rule × free coordinate."""
        return (self.basis @ weights.T)[:, :, None] if self._pairs is None else weights[None]

    def from_blocks(self, blocks: Floats) -> Floats:
        weights: Floats = blocks[:, :, 0].T @ self.basis if self._pairs is None else blocks[0]
        return weights

    def contrast_curvature(self, family: Family, targets: Targets, predicted: Floats) -> Floats:
        """Contrast × row."""
        if self._pairs is None:
            return family.curvature(targets, predicted)
        return np.asarray(predicted[self._pairs[0]] * predicted[self._pairs[1]])

    def log_odds(self, weights: Floats) -> Floats:
        """What weights add to each reported class."""
        scores = weights @ self.basis.T
        return 2 * scores[..., 1:] if self.outputs == 2 else scores

    def from_log_odds(self, added: Floats) -> Floats:
        """The inverse of `log_odds`."""
        return added @ (self.basis[1:] if self.outputs == 2 else self.basis)

    def on_log_odds(self, ridge: float) -> float:
        """The ridge that does to `log_odds` what this one does to the weights."""
        return ridge / 2 if self.outputs == 2 else ridge

    def to_steps(self, weights: Floats) -> Floats:
        """Each class's weight less the first class's, in the steps of the fixed point."""
        scores = weights @ self.basis.T
        if self.outputs > 1:
            scores = scores[..., 1:] - scores[..., :1]
        return scores * WEIGHT_STEPS

    def to_wire(self, weights: Floats) -> Integers:
        return np.rint(self.to_steps(weights)).astype(np.int64).ravel()

    def as_sent(self, weights: Floats) -> Floats:
        """The weights that the sites see, once they are in fixed point."""
        later = self.to_wire(weights).reshape(weights.shape) / WEIGHT_STEPS
        return later @ self.basis[-self.free :]

    def free_gradient(self, channels: Floats) -> Floats:
        """The gradient in free coordinates, from that by channel."""
        return channels @ (2 * self.basis[1:] if self.outputs == 2 else self.basis)
