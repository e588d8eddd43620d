"""How well a model predicts a table whose outcomes are known: scoring, at one site."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from rich.cells import cell_len

from arguendo.models.effects import figure, percent
from arguendo.models.predicting import predict_blocks
from arguendo.models.threshold import Threshold
from arguendo.results.reasons import explained
from arguendo.results.summary import aligned
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.table import Table
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import Sheet
from arguendo_core.reading.target import MAX_CLASSES
from arguendo_core.rules.wording import visible
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.validation.design import LINES
from arguendo_core.validation.measures import Measures, Setting, Survey
from arguendo_core.validation.registry import measures_for
from arguendo_core.validation.risks import Risks
from arguendo_core.validation.totals import SetTotals

VERSION = 1


def evaluate(
    model: RuleModel,
    sheet: Sheet,
    table: Table,
    origin: object = "the table",
    threshold: Threshold | None = None,
    at: float | None = None,
    weights: str | None = None,
    person: str | None = None,
) -> dict[str, Any]:
    """Scores over the rows that have an outcome. None stands for a score that is undefined.

    A time's risks are judged `at` a horizon, which is otherwise chosen as `validate` chooses it.
    With a column of `weights` the scores are weighted, and the counts are not. Given a `person`
    column, a row with none is left out, as in a run. No score has an interval for it to widen.
    """
    if at is not None and not (model.family.baseline_times and 0 < at < math.inf):
        raise InputError("--at needs a model of a time to an event, and a time above 0")
    excluded = _excluded(sheet, origin)
    if (response := model.family.response) is None:
        return _of_labels(model, sheet, table, origin, threshold, weights, person) | excluded
    measures, targets = measures_for(model, Setting(at=at)), sheet.outcomes(model.schema, response)
    known, counted = _counted(model, table, ~np.isnan(targets.sum(axis=0)), origin)
    known, design = _weighed(sheet, _of_people(model, sheet, known, person), weights)
    counts = {"version": VERSION, "outcome": model.family.name, **counted, "rows": int(known.sum())}

    def rows(measures: Measures) -> Floats:
        with np.errstate(all="ignore"):
            return measures.scored(model, table, targets)[:, known]

    def look(measures: Measures, _: float) -> SetTotals:
        return measures.first_alone(rows(measures))

    measures = measures.focused(Survey(int(known.sum()), Mechanism(), look, DEFAULT_MIN_GROUP))
    measures = measures.changed(weighted=True) if weights else measures
    return counts | measures.evaluated(np.vstack([rows(measures), design])) | excluded


def _excluded(sheet: Sheet, origin: object) -> dict[str, int]:
    rows = len(sheet.flow(()).passed) - sheet.size
    if rows and not sheet.size:
        raise InputError(f"{origin} has no row that meets the criteria, which `show` lists.")
    return {"excluded_rows": rows} if rows else {}


def _of_people(model: RuleModel, sheet: Sheet, known: Mask, column: str | None) -> Mask:
    if column:
        name, settings = model.schema.study.column(column)
        known = known & (sheet.by_row().people((name, *settings.names)).codes >= 0)
        if not known.any():
            raise InputError(f"no row names a person in {column!r}. Check that column.")
    return known


def _weighed(sheet: Sheet, known: Mask, column: str | None) -> tuple[Mask, Floats]:
    """The `known` rows that weigh more than 0, and their lines of a design, if they need any."""
    if not column:
        return known, np.zeros((0, known.sum()))
    weights = np.zeros(len(known))
    weights[known] = sheet.weights(column, sheet.by_row().ids[known])
    if not weights.any():
        raise InputError(f"no row has a weight above 0 in {column!r}. Check that column.")
    kept = weights[weights > 0]
    return weights > 0, np.tile(kept / kept.mean(), (LINES, 1))


def _counted(
    model: RuleModel, table: Table, known: Mask, origin: object
) -> tuple[Mask, dict[str, int]]:
    """Of the rows whose outcome is `known`, those that can be scored, and the counts."""
    if not known.any():
        raise InputError(
            f"{origin} has no row with a value for {model.schema.target!r}, so there is nothing to "
            "score. Use predict for rows without one."
        )
    scored = known & ~model.incomplete(table)
    if not scored.any():
        raise InputError(
            f"{origin} has no complete row, and this model predicts no other. Check that it has "
            f"values in {text.listed(map(repr, sorted(model.tested_columns())))}."
        )
    counts = {"rows": int(scored.sum()), "unlabelled_rows": int((~known).sum())}
    if incomplete := int((known & ~scored).sum()):
        counts["incomplete_rows"] = incomplete
    return scored, counts


def _of_labels(
    model: RuleModel,
    sheet: Sheet,
    table: Table,
    origin: object,
    threshold: Threshold | None,
    weights: str | None,
    person: str | None,
) -> dict[str, Any]:
    """A row of a class that the model lacks counts as wrong, and is left out of the log loss."""
    classes, labels = model.schema.classes, sheet.labels(model.schema)
    unknown = sorted(set(labels.names) - set(classes))
    if len(unknown) > MAX_CLASSES:
        raise InputError(
            f"{origin}, column {model.schema.target!r} has {len(unknown):,} values that are not "
            "classes of the model. Check that it holds the classes."
        )
    known, counted = _counted(model, table, labels.codes >= 0, origin)
    known, design = _weighed(sheet, _of_people(model, sheet, known, person), weights)
    counts = {"version": VERSION, **counted, "rows": int(known.sum())}
    measures = Risks(model, Risks.planned(model, Setting(every_class=True)))
    measures = measures.changed(weighted=bool(weights))
    measures.labels = (*classes, *unknown)
    truth, parts, covered = labels.recoded(measures.labels), [], list[bool]()
    for block in predict_blocks(model, table, threshold):
        parts.append(measures.of_predictions(block, truth[len(covered) :][: len(block.covered)]))
        covered += block.covered.tolist()
    return counts | {
        "uncovered_rows": int((known & ~np.array(covered)).sum()),
        "unknown_class_rows": int((known & (truth >= len(classes))).sum()),
        "unknown_classes": unknown,
        **measures.evaluated(np.vstack([np.hstack(parts)[:, known], design])),
    }


# By key: its label, and its format.
_SCORES: dict[str, tuple[str, Callable[[float], str]]] = {
    "rows": ("Rows scored", "{:,}".format),
    "events": ("Events", "{:,}".format),
    "accuracy": ("Accuracy", "{:.1%}".format),
    "macro_f1": ("Macro F1", "{:.1%}".format),
    "precision": ("Precision", "{:.1%}".format),
    "recall": ("Recall", "{:.1%}".format),
    "f1": ("F1", "{:.1%}".format),
    "median_follow_up": ("Median follow-up", text.number),
    "concordance": ("Concordance", "{:.3f}".format),
    "auc": ("AUC", "{:.3f}".format),
    "log_loss": ("Log loss", "{:.3f}".format),
    "r2": ("R²", "{:.3f}".format),
    "deviance_explained": ("Deviance explained", "{:.3f}".format),
    "rmse": ("RMSE", lambda value: figure(value, 4)),
    "mae": ("MAE", lambda value: figure(value, 4)),
    "horizon": ("Risks are by", text.number),
    "observed_risk": ("Observed risk", "{:.1%}".format),
    "observed_expected": ("Observed / expected", "{:.3f}".format),
    "brier": ("Brier score", "{:.3f}".format),
    "null_brier": ("Null model's Brier score", "{:.3f}".format),
    "interval_coverage": ("Within the interval", percent),
    "uncovered_rows": ("Uncovered rows", "{:,}".format),
    "support": ("Rows", "{:,}".format),
}


def summary(scores: dict[str, Any], risks: bool, width: int | None = None) -> Iterator[str]:
    """The scores as lines of text. A confusion matrix wider than `width` is given as a list."""

    def written(found: dict[str, Any]) -> dict[str, str]:
        return {
            label: "unavailable" if found[key] is None else form(found[key])
            for key, (label, form) in _SCORES.items()
            if key in found and (risks or key not in ("auc", "log_loss"))
        }

    yield from aligned([*map(list, written(scores).items())]).splitlines()
    yield from explained((_SCORES[n][0], "", why) for n, why in scores.get("reasons", {}).items())
    yield from scores.get("warnings", ())
    if excluded := scores.get("excluded_rows"):
        yield f"Left out {text.count(excluded, 'row')} by the study's criteria."
    if scores["unlabelled_rows"]:
        yield f"Left out {text.count(scores['unlabelled_rows'], 'unlabelled row')}."
    if incomplete := scores.get("incomplete_rows"):
        yield f"Left out {text.count(incomplete, 'incomplete row')}, with no prediction."
    if unknown := scores.get("unknown_classes"):
        names = visible(", ".join(unknown[:10])) + (" and more" if len(unknown) > 10 else "")
        rows = text.count(scores["unknown_class_rows"], "row")
        yield f"Counted as wrong {rows} of a class that the model does not know: {names}."
    if classes := {name: written(found) for name, found in scores.get("classes", {}).items()}:
        header = ["Class", *next(iter(classes.values()))]
        yield ""
        yield from aligned([header, *([n, *c.values()] for n, c in classes.items())]).splitlines()
        yield ""
        yield from _matrix(scores["confusion"], width)


def _matrix(confusion: dict[str, dict[str, int]], width: int | None) -> Iterator[str]:
    matrix = aligned(
        [["True \\ predicted", *next(iter(confusion.values()))]]
        + [[name, *(f"{n:,}" for n in row.values())] for name, row in confusion.items()]
    ).splitlines()
    if width is None or cell_len(matrix[0]) <= width:
        yield from matrix
        return
    yield "True class: its rows by predicted class"
    for name, row in confusion.items():
        if counts := [f"{n:,} {label}" for label, n in row.items() if n]:
            yield visible(f"{name}: {', '.join(counts)}")
