"""How well predictions match the true classes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core.data.table import Examples
from arguendo_core.model.model import Predictions, RuleModel


@dataclass(frozen=True)
class Scores:
    """`macro_f1` averages over the classes present. `log_loss` needs probabilities."""

    accuracy: float
    macro_f1: float
    log_loss: float | None = None


def confusion(truth: NDArray[np.int32], guess: NDArray[np.int32], size: int) -> NDArray[np.int64]:
    """True class × predicted class."""
    return np.bincount(truth * size + guess, minlength=size * size).reshape(size, size)


def score_predictions(predictions: Predictions, truth: NDArray[np.int32]) -> Scores:
    """`truth` has at least one row, coded as the predictions are."""
    matrix = confusion(truth, predictions.labels.codes, len(predictions.labels.names))
    present = matrix.sum(axis=1) > 0
    f1 = 2 * matrix.diagonal()[present] / (matrix.sum(axis=0) + matrix.sum(axis=1))[present]
    log_loss = None
    if predictions.probabilities is not None:
        likelihood = predictions.probabilities[np.arange(len(truth)), truth]
        log_loss = float(-np.log(np.maximum(likelihood, 1e-15)).mean())
    return Scores(float(matrix.trace() / len(truth)), float(f1.mean()), log_loss)


def score(model: RuleModel, examples: Examples) -> Scores:
    truth = examples.labels.recoded(model.schema.classes)
    return score_predictions(model.predict(examples.table), truth)
