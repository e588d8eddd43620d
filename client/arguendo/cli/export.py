"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from arguendo.cli.models import (
    at_option,
    emit,
    model_argument,
    reasons_option,
    scale_options,
    site_option,
    tell_choice,
    tell_made_up,
    tell_scale,
    tell_units,
    threshold_option,
)


@click.command()
@model_argument
@click.option(
    "--format",
    "form",
    required=True,
    type=click.Choice(["sql", "pmml", "html", "csv"], case_sensitive=False),
    help="A query, PMML, a page that calculates a risk, or a lender's table of points.",
)
@click.option(
    "--probabilities",
    is_flag=True,
    help="Add each class's probability to the SQL, as its last columns. PMML always has them.",
)
@threshold_option
@at_option
@site_option
@scale_options
@reasons_option
def export(
    model_path: Path,
    form: str,
    probabilities: bool,
    threshold: str | None,
    at: tuple[str, ...],
    site: str | None,
    **scale: Any,
) -> None:
    """Write a model as SQL, as PMML, as a calculator or as a table of points.

    The SQL is one SELECT over a table named `data`, for SQLite and PostgreSQL. The HTML is one
    page that works offline. All go to standard output, and predict as `predict` does.

    \b
    Examples:
      arguendo export result/model.json --format sql > model.sql
      arguendo export result/model.json --format sql --probabilities --threshold 0.1 > model.sql
      arguendo export result/model.json --format pmml > model.pmml
      arguendo export result/model.json --format html > calculator.html
      arguendo export result/model.json --format sql --base-score 600 --pdo 20 > score.sql
    """
    from arguendo.export import export_model
    from arguendo.models.scaling import Scaling
    from arguendo.models.threshold import Threshold
    from arguendo_core.formats import model_file

    model = model_file.load(model_path)
    written = export_model(
        model, form, threshold=threshold, probabilities=probabilities, at=at, site=site, **scale
    )
    tell_made_up(model)
    tell_choice(model, Threshold.of(model, threshold))
    tell_units(model, at)
    scaling = Scaling.if_asked(model, **scale)
    tell_scale(scaling or (Scaling.of(model) if form == "csv" else None))
    if (
        form == "sql"
        and model.weighted
        and model.family.has_classes
        and not (probabilities or scaling)
    ):
        click.echo("The query gives the class alone. Add --probabilities for the risks.", err=True)
    emit([written])
