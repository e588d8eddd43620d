"""The `export` command."""

from pathlib import Path

import click

from arguendo.cli.models import emit, model_argument


@click.command()
@model_argument
@click.option(
    "--format",
    "form",
    required=True,
    type=click.Choice(["sql", "pmml"], case_sensitive=False),
    help="The language to write the model in.",
)
def export(model_path: Path, form: str) -> None:
    """Write a model as SQL or PMML.

    The SQL is one SELECT over a table named `data`, for SQLite and PostgreSQL. Both forms go to
    standard output, and predict as `predict` does.

    \b
    Examples:
      arguendo export result/model.json --format sql > model.sql
      arguendo export result/model.json --format pmml > model.pmml
    """
    from arguendo.export import export_model
    from arguendo_core.formats import model_file

    emit([export_model(model_file.load(model_path), form)])
