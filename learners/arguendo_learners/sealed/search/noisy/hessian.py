"""The loss's Hessian under noise: a guess from the histograms, which each answer corrects."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.noisy.matrices import (
    along,
    diagonal,
    joined,
    outer,
    times,
    with_diagonal,
)
from arguendo_learners.sealed.shared.slopes import Term, columns_of

# The prior on the correlation of two terms: its mean, if both are new and point the same way, and
# its standard deviation, if they test different columns or the same one.
_ALIGNMENT, _APART, _SAME_COLUMN = 0.13, 0.15, 0.6
# The same for the curvature along a model's weights, as a share of it. Among few terms, it is also
# about the root of the sum of one's squared correlations.
_TOGETHER = 0.7
# The classes' own Hessians leave out how each pulls on the others, by a factor between 1 and 2.
_COUPLING = 1.5


class NoisyHessian:
    """The `entries`, channel × term × term, each with the `variance` of its error.

    Term 0 is the intercept, and the others are centred.
    """

    def __init__(self, curvature: Floats) -> None:
        self.entries: Floats = curvature[:, None, None]
        self.variance: Floats = (0.15 * self.entries) ** 2
        self._before: Floats = np.zeros_like(curvature)  # the `level` before the last step
        self._least: Floats = np.zeros_like(self.entries[:, 0])  # for the diagonal
        self._scale_error = 0.3  # of all the entries at once, as a ratio

    @property
    def level(self) -> Floats:
        """The intercept's curvature, by channel."""
        return self.entries[:, 0, 0]

    def add(
        self, terms: Sequence[Term], means: Floats, own: Floats, signs: Floats, mean_errors: Floats
    ) -> None:
        """Grow to all the `terms`, with their `means`. The other arrays are about the new ones."""
        old, level = self.entries.shape[1], self.level[:, None]
        spread = np.sqrt(np.concatenate([diagonal(self.entries), own], axis=1))
        columns = [set(columns_of(term)) for term in terms]
        related = np.array([[bool(a & b) for a in columns] for b in columns])
        apart = max(_APART, _TOGETHER / math.sqrt(len(terms)))
        variance = outer(spread) * np.where(related, _SAME_COLUMN, apart)
        variance = with_diagonal(variance, 0.4 * spread**2) ** 2
        variance[:, :old, :old] = self.variance
        variance[:, 0, old:] = variance[:, old:, 0] = (
            variance[:, 0, old:] + (level * mean_errors) ** 2
        )
        entries = joined(self.entries, with_diagonal(_ALIGNMENT * outer(signs * np.sqrt(own)), own))
        # Two rules that share no row vary against each other.
        exclusive = np.array([[disjoint(a, b) for a in terms] for b in terms])
        exclusive[:old, :old] = False
        opposed = -level[:, :, None] * np.outer(means, means)
        self.entries = np.where(exclusive, opposed, entries)
        self.variance = np.where(exclusive, (0.3 * opposed) ** 2, variance)

    def correct(self, noisy: Floats, variances: Floats, weights: Floats, gradient: Floats) -> None:
        """Learn from an answer with these `variances`, about a model with that `gradient`."""
        # A better model has less curvature in all its terms, which the diagonal shows at once.
        expected, precision = diagonal(self.entries), 1 / np.diag(variances)
        surprise = (expected * (diagonal(noisy) - expected)) @ precision
        ratio = 1 + surprise / (expected**2 @ precision + self._scale_error**-2)
        ratio = ratio.clip(0.2, 3)[:, None, None]
        entries = self.entries * ratio
        # An entry that is further off than noise could explain was worse known than was thought.
        # But none can be off by much more than its terms' own curvature.
        off = np.minimum((noisy - entries) ** 2 - 4 * variances, outer(diagonal(entries)) / 4)
        variance = np.maximum(self.variance * ratio**2, off)
        gain = variance / (variance + variances)
        self.variance, self._scale_error = variance * (1 - gain), 0.1
        self._least = np.maximum(0.2 * diagonal(entries), np.sqrt(diagonal(self.variance)))
        self._set(entries + gain * (noisy - entries))

        # Terms that predict alike are correlated. No one entry may show it, but together they do.
        pull = weights - gradient / diagonal(self.entries)
        pull[:, 0] = 0
        stiffness = along(self.entries, pull).clip(1e-6)
        noise = 2 * (pull**2 * (pull**2 @ variances)).sum(axis=1) / stiffness**2
        more = (along(noisy, pull) / stiffness - 1) * _TOGETHER**2 / (_TOGETHER**2 + noise)
        scale = more.clip(-0.2, 4) / stiffness
        self._set(self.entries + outer(times(self.entries, pull)) * scale[:, None, None])

    def recentre(self, change: Floats) -> None:
        """Follow the terms, which have become `change` times the old ones."""
        self._set(change @ self.entries @ change.T)

    def _set(self, entries: Floats) -> None:
        self.entries = with_diagonal(entries, np.maximum(diagonal(entries), self._least))

    def positive(self) -> Floats:
        """The entries, with no eigenvalue below the noise in its direction: no step runs away.

        Where the curvature has fallen since the last answer, it will rise again on the way back.
        """
        size = self.entries.shape[1]
        stiff = self._with_eigenvalues(
            lambda values, errors: np.maximum(values, (1.5 * errors * size**0.5).clip(0.01, 1))
        )
        fallen = np.sqrt(np.maximum(self._before / self.level, 1))
        return np.asarray(stiff * fallen[:, None, None] * (_COUPLING if len(stiff) > 1 else 1))

    def least(self) -> Floats:
        """The entries, with each eigenvalue at the low end of what the noise allows."""
        return self._with_eigenvalues(
            lambda values, errors: np.maximum(values - errors, np.maximum(errors / 2, 0.001))
        )

    def _with_eigenvalues(self, change: Callable[[Floats, Floats], Floats]) -> Floats:
        """`change` is given those of the correlations, and their standard errors."""
        scale = outer(np.sqrt(diagonal(self.entries)))
        values, vectors = np.linalg.eigh(self.entries / scale)
        variance = ((self.variance / scale**2) @ vectors**2 * vectors**2).sum(axis=1)
        values = change(values, np.sqrt(variance))
        return np.asarray((vectors * values[:, None, :]) @ vectors.mT * scale)

    def follow(self, length: float, kept: Sequence[int]) -> None:
        """The model has taken a step of this length, and dropped every term but the `kept`."""
        moved, own = min(length, 1), diagonal(self.entries)
        variance = self.variance + moved**2 * ((0.3 * self.entries) ** 2 + outer(0.05 * own))
        self.entries, self.variance = (m[:, kept][:, :, kept] for m in (self.entries, variance))
        self._scale_error, self._before = self._scale_error + 0.3 * moved, self.level


def disjoint(first: Term, second: Term) -> bool:
    """Whether two terms are rules that can share no row."""
    if isinstance(first, Slope) or isinstance(second, Slope):
        return False
    return any(not mask & dict(second).get(column, mask) for column, mask in first)
