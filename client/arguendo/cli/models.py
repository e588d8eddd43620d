"""Commands that use a saved model: `show`, `predict` and `evaluate`."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.errors import ArguendoError, InputError

if TYPE_CHECKING:
    from arguendo.models.scaling import Scaling
    from arguendo.models.threshold import Threshold
    from arguendo_core.bits import Mask
    from arguendo_core.data.table import Table
    from arguendo_core.model.model import RuleModel
    from arguendo_core.reading import Sheet

_INCOMPLETE = "where a predictor is missing or a term of the formula is undefined"
_OUTSIDE = "The study's criteria would leave out {}, and the model was not learned on such rows."
_FILE = click.Path(dir_okay=False, path_type=Path)
model_argument = click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
_study = click.option(
    "--schema", "study", type=_FILE, help="A study schema that says how to read FILE."
)
threshold_option = click.option(
    "--threshold",
    metavar="P",
    help="Predict the event wherever its probability is at least P. The event is the class beside "
    "one such as no, or else the rarer of two. CLASS=P names another.",
)
site_option = click.option(
    "--site",
    metavar="NAME",
    help="For a model with site effects: use this site's own baseline, and not the common one.",
)
at_option = click.option(
    "--at",
    multiple=True,
    metavar="TIME",
    help="For a time to an event: give the risk by this time, as risk_at_TIME. It is in the "
    "model's unit, or has its own, as in 90d, 6mo or 5y. May be repeated.",
)
reasons_option = click.option(
    "--reasons",
    type=int,
    metavar="N",
    help="With the score, name the N columns that cost a row the most points.  [default: 4]",
)


def scale_options(command: Callable[..., None]) -> Callable[..., None]:
    """Any of them asks for a lender's score."""
    for name, kind, metavar, words in (
        ("--bad", str, "CLASS", "The class that a low score warns of, if not named bad."),
        ("--pdo", float, "POINTS", "The points that double the odds.  [default: 20]"),
        ("--base-odds", float, "ODDS", "Good to bad, at the base score.  [default: 50]"),
        ("--base-score", float, "POINTS", "Give a lender's score, from this base.  [default: 600]"),
    ):
        command = click.option(name, type=kind, metavar=metavar, help=words)(command)
    return command


def emit(chunks: Iterable[str], end: str = "\n") -> None:
    """Write a result as UTF-8, whatever the locale. On a terminal, escape codes are only shown."""
    from arguendo_core.rules.wording import visible

    terminal = sys.stdout.isatty()
    try:
        for chunk in chunks:
            shown = "\n".join(map(visible, chunk.split("\n"))) if terminal else chunk
            sys.stdout.buffer.write((shown + end).encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # the reader has had enough, and click leaves quietly
    except OSError as error:
        sys.stdout = None  # or Python would try to flush it again on leaving
        raise ArguendoError(f"cannot write the result: {error.strerror}") from error


def tell_choice(model: RuleModel, threshold: Threshold | None) -> None:
    """Say how the class is chosen, where it need not be the likeliest."""
    from arguendo.models.notes import BALANCED
    from arguendo_core.rules.wording import visible

    if threshold or model.balanced:
        click.echo(visible(f"{threshold}.") if threshold else BALANCED, err=True)


def tell_units(model: RuleModel, at: Sequence[str]) -> None:
    """Say what unit a time or an exposure is in."""
    from arguendo_core.rules.wording import visible

    schema = model.schema
    name = schema.target if at else model.family.exposure
    if unit := schema.units.get(name):
        click.echo(visible(f"The model counts {name!r} in {unit}."), err=True)


def tell_scale(scaling: Scaling | None) -> None:
    from arguendo_core.rules.wording import visible

    for statement in scaling.statements() if scaling else ():
        click.echo(visible(statement), err=True)


def tell_made_up(model: RuleModel) -> None:
    if model.origin.made_up:
        click.echo(made_up.NOTICE, err=True)


def _width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def _open(
    model_path: Path, file: Path, study: Path | None, site: str | None, every_row: bool
) -> tuple[RuleModel, Sheet, Table, Mask]:
    from arguendo.models.own_site import for_site
    from arguendo.models.predicting import open_rows
    from arguendo_core import reading
    from arguendo_core.formats import model_file

    model = for_site(model_file.load(model_path), site)
    tell_made_up(model)
    own = reading.load_study(study) if study else None
    return model, *open_rows(model, file, own, every_row=every_row)


@click.command()
@model_argument
@click.option(
    "--schema", "study", type=_FILE, help="A study schema whose labels and units to show it with."
)
@scale_options
def show(model_path: Path, study: Path | None, **scale: Any) -> None:
    """List a model's rules, or its scorecard.

    MODEL is the model.json of a run, or its folder. In a pipe, no rule is split over lines.

    \b
    Examples:
      arguendo show result/model.json
      arguendo show result/ | grep chol
      arguendo show result/ --base-score 600 --base-odds 50 --pdo 20
    """
    from arguendo.models.listing import listing
    from arguendo.models.scaling import Scaling
    from arguendo_core.formats import model_file

    model = model_file.load(model_path)
    if study:
        from arguendo_core.reading import load_study  # slow to import

        model = replace(model, schema=model.schema.relabelled(load_study(study)))
    scaling = Scaling.if_asked(model, **scale)
    emit(scaling.lines(_width()) if scaling else listing(model, _width()))


@click.command()
@model_argument
@click.argument("file", type=_FILE)
@click.option("--id", "id_column", metavar="COLUMN", help="Copy this column of FILE to the output.")
@click.option(
    "--explain",
    metavar="ROW",
    help="Explain one row in words. The first row under the header is 1. With --id, give its id.",
)
@click.option(
    "--verbatim",
    is_flag=True,
    help="Put no apostrophe before text that a spreadsheet would run as a formula.",
)
@threshold_option
@at_option
@site_option
@scale_options
@reasons_option
@_study
def predict(
    model_path: Path,
    file: Path,
    id_column: str | None,
    explain: str | None,
    verbatim: bool,
    threshold: str | None,
    at: tuple[str, ...],
    site: str | None,
    study: Path | None,
    **scale: Any,
) -> None:
    """Predict the outcome of each row of a table.

    Writes CSV to standard output, in input order: the prediction, its confidence, the rules that
    fired (numbered as by `show`) and, for a weighted model, each class's probability. A number or
    a count comes with its prediction interval, and a time to an event is given as a hazard ratio.
    FILE needs only the columns that the model uses.

    \b
    Examples:
      arguendo predict result/model.json new.csv --id patient > predictions.csv
      arguendo predict result/model.json new.csv --explain 3
      arguendo predict result/model.json new.csv --threshold 0.1
      arguendo predict result/model.json new.csv --base-score 600 --reasons 3
    """
    from arguendo.launch.times import of_model
    from arguendo.models.listing import explanation
    from arguendo.models.predicting import outside_criteria
    from arguendo.models.prediction_csv import csv_chunks
    from arguendo.models.scaling import Scaling
    from arguendo.models.threshold import Threshold

    model, sheet, table, unanswered = _open(model_path, file, study, site, every_row=True)
    chosen, times = Threshold.of(model, threshold), of_model(model, at)
    scaling = Scaling.if_asked(model, **scale)
    ids = None if id_column is None else (id_column, sheet.text(id_column))
    incomplete = model.incomplete(table)
    outside = outside_criteria(model, sheet)
    if explain is None:
        tell_choice(model, chosen)
        tell_units(model, at)
        tell_scale(scaling)
        empty = unanswered | incomplete
        emit(csv_chunks(model, table, ids, verbatim, chosen, times, empty, scaling), end="")
        if outside.any():
            rows = f"{outside.sum():,} of {text.count(table.size, 'row')}"
            click.echo(_OUTSIDE.format(rows), err=True)
        if incomplete.any():
            rows = text.count(int(incomplete.sum()), "row")
            click.echo(f"No prediction for {rows}, {_INCOMPLETE}.", err=True)
        if unanswered.any():
            rows = text.count(int(unanswered.sum()), "row")
            raise InputError(f"{file}: no answer for {rows}, in a coding that the model lacks.")
    else:
        row = _row_by_id(file, explain, *ids) if ids else _row_by_number(file, explain, table.size)
        if unanswered[row]:
            raise InputError(f"{file}: no answer for this row, in a coding that the model lacks.")
        if incomplete[row]:
            raise InputError(f"{file}: no prediction for this row, {_INCOMPLETE}.")
        if outside[row]:
            click.echo(_OUTSIDE.format("this row"), err=True)
        name = f"Row {row + 1}" + (f" ({id_column} {explain})" if ids else "")
        emit(explanation(model, table, row, name, _width(), chosen, times))
        if scaling:
            emit(["", *scaling.explained(table, row, _width())])


def _row_by_number(file: Path, wanted: str, size: int) -> int:
    if not (wanted.isdecimal() and len(wanted) < 20 and 1 <= int(wanted) <= size):
        raise InputError(
            f"{file} has {text.count(size, 'row')}, and no row {wanted!r}. Give --explain a row's "
            "number, counted from 1, or add --id COLUMN to find a row by its id."
        )
    return int(wanted) - 1


def _row_by_id(file: Path, wanted: str, column: str, ids: list[str]) -> int:
    rows = [row for row, cell in enumerate(ids) if cell.strip() == wanted.strip()]
    if len(rows) != 1:
        found = f"{len(rows):,} rows" if rows else "no row"
        first = f" (the first is {rows[0] + 1})" if rows else ""
        raise InputError(
            f"{file} has {found} with {wanted!r} in column {column!r}. Leave out --id to give "
            f"--explain a row's number{first}."
        )
    return rows[0]


@click.command()
@model_argument
@click.argument("file", type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="Write the scores as JSON.")
@threshold_option
@click.option(
    "--at",
    metavar="TIME",
    help="For a time to an event: judge the risks by this time, in the model's unit or as in 5y.  "
    "[default: as validate chooses it]",
)
@click.option("--weights", metavar="COLUMN", help="Weight the scores by this column.")
@click.option(
    "--person", metavar="COLUMN", help="Leave out rows with no person. For intervals, use validate."
)
@site_option
@_study
def evaluate(
    model_path: Path,
    file: Path,
    as_json: bool,
    threshold: str | None,
    at: str | None,
    weights: str | None,
    person: str | None,
    site: str | None,
    study: Path | None,
) -> None:
    """Score a model on a table whose outcomes are known.

    Gives accuracy, each class's precision, recall and F1, the confusion matrix and, for a weighted
    model, AUC and log loss. For a number it gives R², for a count the deviance explained, and for a
    time to an event the concordance.

    \b
    Examples:
      arguendo evaluate result/model.json test.csv
      arguendo evaluate result/model.json test.csv --json > scores.json
    """
    from arguendo.launch.times import horizon
    from arguendo.models import evaluation
    from arguendo.models.threshold import Threshold
    from arguendo_core.reading.familiar import check_answered

    model, sheet, table, unanswered = _open(model_path, file, study, site, every_row=False)
    check_answered(unanswered, file)
    chosen = Threshold.of(model, threshold)
    scores = evaluation.evaluate(
        model, sheet, table, file, chosen, horizon(model, at), weights, person
    )
    lines = evaluation.summary(scores, model.weighted, _width())
    tell_choice(model, chosen)
    emit([json.dumps(scores, indent=2, allow_nan=False)] if as_json else lines)
