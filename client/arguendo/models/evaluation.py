"""How well a model predicts a labelled table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

from arguendo.models.predicting import predict_blocks
from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data.table import Categories, Table
from arguendo_core.errors import InputError
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.reading.meaning import MAX_CLASSES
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
    model: RuleModel, table: Table, labels: Categories, origin: object = "the table"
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
    guess, covered, probabilities = _predicted(model, table, labelled)
    matrix = scoring.confusion(truth, guess, len(names))

    classes = {}
    for code, name in enumerate(names):
        hits, actual, predicted = matrix[code, code], matrix[code].sum(), matrix[:, code].sum()
        auc = None
        if probabilities is not None and code < len(known):
            auc = _auc(probabilities[:, code], truth == code)
        classes[name] = ClassScores(
            _ratio(hits, predicted),
            _ratio(hits, actual),
            _ratio(2 * hits, actual + predicted),
            auc,
            int(actual),
        )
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
        auc=_ratio(sum(aucs), len(aucs)),
        classes=classes,
        confusion={
            name: dict(zip(known, row, strict=False))
            for name, row in zip(names, matrix.tolist(), strict=True)
        },
    )


def _predicted(
    model: RuleModel, table: Table, rows: Mask
) -> tuple[NDArray[np.int32], Mask, NDArray[np.float64] | None]:
    codes, covered, probabilities = [], [], []
    for block in predict_blocks(model, table):
        codes.append(block.labels.codes)
        covered.append(block.covered)
        if block.probabilities is not None:
            probabilities.append(block.probabilities)
    return (
        np.concatenate(codes)[rows],
        np.concatenate(covered)[rows],
        np.concatenate(probabilities)[rows] if probabilities else None,
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _auc(scores: NDArray[np.float64], positive: Mask) -> float | None:
    """The chance that a positive row scores above a negative one. A tie counts half."""
    levels, level = np.unique(scores, return_inverse=True)
    positives = np.bincount(level[positive], minlength=len(levels))
    negatives = np.bincount(level[~positive], minlength=len(levels))
    beaten = np.cumsum(negatives) - negatives / 2
    return _ratio(float(positives @ beaten), positives.sum() * negatives.sum())


def _log_loss(probabilities: NDArray[np.float64], truth: NDArray[np.int32]) -> float | None:
    rows = np.flatnonzero(truth < probabilities.shape[1])
    losses = -np.log(np.maximum(probabilities[rows, truth[rows]], 1e-15))
    return _ratio(losses.sum(), len(rows))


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
    yield from _aligned(totals)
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
    yield from _aligned(table)

    yield ""
    predicted = next(iter(result.confusion.values()))
    matrix = _aligned(
        [["True \\ predicted", *predicted]]
        + [[name, *(f"{n:,}" for n in row.values())] for name, row in result.confusion.items()]
    )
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


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table with its first column to the left and the others to the right."""
    cells = [list(map(visible, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + pads[0], *map(str.__add__, pads[1:], row[1:])]))
    return lines
