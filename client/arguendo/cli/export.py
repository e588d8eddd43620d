"""The `export` command."""

from pathlib import Path

import click

from arguendo.cli.models import (
    at_option,
    emit,
    model_argument,
    site_option,
    tell_choice,
    tell_made_up,
    tell_units,
    threshold_option,
)


@click.command()
@model_argument
@click.option(
    "--format",
    "form",
    required=True,
    type=click.Choice(["sql", "pmml"], case_sensitive=False),
    help="The language to write the model in.",
)
@click.option(
    "--probabilities",
    is_flag=True,
    help="Add each class's probability to the SQL, as its last columns. PMML always has them.",
)
@threshold_option
@at_option
@site_option
def export(
    model_path: Path,
    form: str,
    probabilities: bool,
    threshold: str | None,
    at: tuple[str, ...],
    site: str | None,
) -> None:
    """Write a model as SQL or PMML.

    The SQL is one SELECT over a table named `data`, for SQLite and PostgreSQL. Both forms go to
    standard output, and predict as `predict` does.

    \b
    Examples:
      arguendo export result/model.json --format sql > model.sql
      arguendo export result/model.json --format sql --probabilities --threshold 0.1 > model.sql
      arguendo export result/model.json --format pmml > model.pmml
    """
    from arguendo.export import export_model
    from arguendo.models.own_site import for_site
    from arguendo.models.threshold import Threshold
    from arguendo_core.formats import model_file

    model = for_site(model_file.load(model_path), site)
    written = export_model(model, form, threshold=threshold, probabilities=probabilities, at=at)
    tell_made_up(model)
    tell_choice(model, Threshold.of(model, threshold))
    tell_units(model, at)
    if form == "sql" and model.weighted and model.family.has_classes and not probabilities:
        click.echo("The query gives the class alone. Add --probabilities for the risks.", err=True)
    emit([written])
