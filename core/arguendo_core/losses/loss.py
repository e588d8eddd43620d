"""The interface between an outcome and the code that fits, sums or predicts it."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.bits import Indices, Mask

Floats: TypeAlias = NDArray[np.floating[Any]]
# The last axis runs over the rows. An outcome with two parts, such as a count and its exposure,
# has one line for each.
Targets: TypeAlias = NDArray[Any]


class Loss(ABC):
    """A negative log-likelihood that adds over rows, as a function of each row's `outputs` scores.

    Scores, predictions and derivatives are output × row. The derivatives are by the scores, but
    take the predictions, so that those are worked out once.
    """

    outputs = 1
    strata = 1  # the kinds of row, of which a sample should keep the rare ones whole

    def stratum(self, targets: Targets) -> Indices:
        return np.zeros(targets.shape[-1], dtype=np.intp)

    @abstractmethod
    def valid(self, targets: Targets) -> Mask: ...

    @abstractmethod
    def predicted(self, scores: Floats) -> Floats:
        """The inverse of the link."""

    @abstractmethod
    def loss(self, targets: Targets, scores: Floats) -> Floats:
        """For each row. Leading axes of `scores` hold several models."""

    @abstractmethod
    def gradient(self, targets: Targets, predicted: Floats) -> Floats: ...

    @abstractmethod
    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        """The diagonal of each row's Hessian."""

    def coupling(self, predicted: Floats, first: Indices, second: Indices) -> Floats:
        """Pair × row: minus the Hessian's entry for each pair of different outputs."""
        return np.zeros_like(predicted[first])

    @abstractmethod
    def totals(self, targets: Targets) -> Floats:
        """The sums over rows that `baseline` needs. They add over sites."""

    @abstractmethod
    def baseline(self, totals: Floats) -> Floats:
        """The scores of the fit with no terms."""
