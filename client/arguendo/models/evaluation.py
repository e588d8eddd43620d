"""How well a model predicts a labelled table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from sklearn import metrics

from arguendo.models.predicting import predict_blocks
from arguendo.models.threshold import Threshold
from arguendo.results.summary import aligned
from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data.table import Categories, Table
from arguendo_core.errors import InputError
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.reading.target import MAX_CLASSES
from arguendo_core.rules.wording import visible

VERSION = 1


@dataclass(frozen=True)
class ClassScores:
    """`support` counts the rows that have the class. `auc` ranks it against all the others."""

    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    support: int


@dataclass(frozen=True)
class Evaluation:
    """Scores over the `rows` that have a class. None stands for a score that is undefined.

    `confusion` is true class, then predicted class. A row of a class that the model lacks counts
    as wrong, and is left out of `log_loss`, which it would make infinite.
    """

    accuracy: float
    rows: int
    uncovered_rows: int
    unlabelled_rows: int
    unknown_class_rows: int
    unknown_classes: list[str]
    macro_f1: float
    log_loss: float | None
    auc: float | None
    classes: dict[str, ClassScores]
    confusion: dict[str, dict[str, int]]

    def as_json(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}


def evaluate(
    model: RuleModel,
    table: Table,
    labels: Categories,
    origin: object = "the table",
    threshold: Threshold | None = None,
) -> Evaluation:
    """`labels` are as `Sheet.labels` gives them."""
    known, target = model.schema.classes, model.schema.target
    unknown = sorted(set(labels.names) - set(known))
    if len(unknown) > MAX_CLASSES:
        raise InputError(
            f"{origin}, column {target!r} has {len(unknown):,} values that are not classes of the "
            "model. Check that it holds the classes."
        )
    names = [*known, *unknown]
    labelled = labels.codes >= 0
    if not labelled.any():
        raise InputError(
            f"{origin} has no row with a value for {target!r}, so there is nothing to score. "
            "Use predict for rows without a class."
        )
    truth = labels.recoded(names)[labelled]
    guess, covered, probabilities = _predicted(model, table, labelled, threshold)
    matrix = scoring.confusion(truth, guess, len(names))

    shares = metrics.precision_recall_fscore_support(
        truth, guess, labels=range(len(names)), average=None, zero_division=np.nan
    )
    classes = {}
    for code, (name, *figures, support) in enumerate(zip(names, *shares, strict=True)):
        auc = None
        if probabilities is not None and code < len(known) and 0 < support < len(truth):
            auc = float(metrics.roc_auc_score(truth == code, probabilities[:, code]))
        precision, recall, f1 = (None if np.isnan(share) else float(share) for share in figures)
        classes[name] = ClassScores(precision, recall, f1, auc, int(support))
    aucs = [scores.auc for scores in classes.values() if scores.auc is not None]
    return Evaluation(
        accuracy=float(matrix.trace() / len(truth)),
        rows=len(truth),
        uncovered_rows=int((~covered).sum()),
        unlabelled_rows=table.size - len(truth),
        unknown_class_rows=int((truth >= len(known)).sum()),
        unknown_classes=unknown,
        macro_f1=float(np.mean([s.f1 or 0 for s in classes.values() if s.support])),
        log_loss=None if probabilities is None else _log_loss(probabilities, truth),
        auc=float(np.mean(aucs)) if aucs else None,
        classes=classes,
        confusion={
            name: dict(zip(known, row, strict=False))
            for name, row in zip(names, matrix.tolist(), strict=True)
        },
    )


def _predicted(
    model: RuleModel, table: Table, rows: Mask, threshold: Threshold | None
) -> tuple[NDArray[np.int32], Mask, NDArray[np.float64] | None]:
    codes, covered, probabilities = [], [], []
    for block in predict_blocks(model, table, threshold):
        codes.append(block.labels.codes)
        covered.append(block.covered)
        if block.probabilities is not None:
            probabilities.append(block.probabilities)
    return (
        np.concatenate(codes)[rows],
        np.concatenate(covered)[rows],
        np.concatenate(probabilities)[rows] if probabilities else None,
    )


def _log_loss(probabilities: NDArray[np.float64], truth: NDArray[np.int32]) -> float | None:
    labels = range(probabilities.shape[1])
    rows = truth < len(labels)
    if not rows.any():
        return None
    if len(labels) == 1:  # which scikit-learn refuses
        return 0.0
    return float(metrics.log_loss(truth[rows], probabilities[rows].clip(1e-15), labels=labels))


def summary(result: Evaluation, probabilities: bool, width: int | None = None) -> Iterator[str]:
    """The scores as lines of text. A confusion matrix wider than `width` is given as a list."""
    totals = [
        ["Rows scored", f"{result.rows:,}"],
        ["Accuracy", _percent(result.accuracy)],
        ["Macro F1", _percent(result.macro_f1)],
    ]
    if probabilities:
        totals += [["AUC", _decimal(result.auc)], ["Log loss", _decimal(result.log_loss)]]
    totals.append(["Uncovered rows", f"{result.uncovered_rows:,}"])
    yield from aligned(totals).splitlines()
    if result.unlabelled_rows:
        yield f"Left out {text.count(result.unlabelled_rows, 'unlabelled row')}."
    if unknown := result.unknown_classes:
        names = visible(", ".join(unknown[:10])) + " and more" * (len(unknown) > 10)
        rows = text.count(result.unknown_class_rows, "row")
        yield f"Counted as wrong {rows} of a class that the model does not know: {names}."

    yield ""
    table = [["Class", "Precision", "Recall", "F1", *["AUC"] * probabilities, "Rows"]]
    for name, s in result.classes.items():
        shares = map(_percent, (s.precision, s.recall, s.f1))
        table.append([name, *shares, *[_decimal(s.auc)] * probabilities, f"{s.support:,}"])
    yield from aligned(table).splitlines()

    yield ""
    predicted = next(iter(result.confusion.values()))
    matrix = aligned(
        [["True \\ predicted", *predicted]]
        + [[name, *(f"{n:,}" for n in row.values())] for name, row in result.confusion.items()]
    ).splitlines()
    if width is None or cell_len(matrix[0]) <= width:
        yield from matrix
        return
    yield "True class: its rows by predicted class"
    for name, row in result.confusion.items():
        if counts := [f"{n:,} {label}" for label, n in row.items() if n]:
            yield visible(f"{name}: {', '.join(counts)}")


def _percent(share: float | None) -> str:
    return "unavailable" if share is None else f"{share:.1%}"


def _decimal(score: float | None) -> str:
    return "unavailable" if score is None else f"{score:.3f}"
