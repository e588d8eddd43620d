"""Commands that work on one table: `split` and `schema`."""

from pathlib import Path

import click

from arguendo.cli import options
from arguendo_core import text
from arguendo_core.settings.strategies import MAX_SITES


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "--sites", type=click.IntRange(1, MAX_SITES), metavar="N", help="Deal the rows to N sites."
)
@click.option("--by", metavar="COLUMN", help="Make a site of each value of this column.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder for the sites' files.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Another shuffle for --sites."
)
@options.reading_option
def split(
    file: Path, sites: int | None, by: str | None, out: Path, seed: int, study: Path | None
) -> None:
    """Split one table into a file for each site.

    Every row goes to one site, as it was written. JSON Lines stays JSON Lines, and other formats
    become CSV. The new files are listed on standard output.

    \b
    Examples:
      arguendo split patients.csv --sites 4 --out sites/
      arguendo split students.csv --by school --out schools/
    """
    if (sites is None) == (by is None):
        raise click.UsageError("Give either --sites or --by.")
    from arguendo_core.reading import load_study, splitting

    parts = splitting.split(
        file, out, sites or by or "", seed, load_study(study) if study else None
    )
    for part in parts:
        click.echo(part.path)
    sizes = sorted({min(part.rows for part in parts), max(part.rows for part in parts)})
    click.echo(
        f"Split {text.count(sum(part.rows for part in parts), 'row')} into "
        f"{text.count(len(parts), 'file')} of {' to '.join(f'{size:,}' for size in sizes)}.",
        err=True,
    )


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--target", metavar="COLUMN", help="The column to predict.")
@options.reading_option
def schema(file: Path, target: str | None, study: Path | None) -> None:
    """Draft a study schema from one table.

    A study schema makes every site read its table in the same way: types, missing codes, other
    names for a column, other spellings of a category, and columns to ignore. The draft goes to
    standard output. It names the columns and holds none of their values.

    \b
    Example:
      arguendo schema cleveland.csv --target class > study.toml
      arguendo run *.csv --target class --schema study.toml --out result/
    """
    from arguendo_core.reading import drafting, load_study

    # TOML is UTF-8, whatever the terminal uses.
    click.echo(
        drafting.draft(file, target, load_study(study) if study else None).encode(), nl=False
    )
