"""`arguendo dummy`."""

from pathlib import Path

import click

from arguendo.cli import options
from arguendo_core import text


@click.command()
@click.option("--schema", type=options.FILE, help="A study schema, or a plan.")
@click.option(
    "--description",
    type=options.PATH,
    metavar="FILE",
    help="Follow the figures in this description.json.",
)
@click.option(
    "--model", type=options.PATH, metavar="FILE", help="Draw the outcome from this model."
)
@click.option(
    "--sites",
    metavar="N|A,B,...",
    help="How many sites, or their names.  [default: as those files say, or 3]",
)
@click.option(
    "--rows",
    metavar="N|N,N,...",
    help="In all, or at each site.  [default: as those files say, or 1000]",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For other rows.")
@click.option(
    "--out", required=True, type=options.PATH, metavar="DIR", help="The folder for the files."
)
def dummy(
    schema: Path | None,
    description: Path | None,
    model: Path | None,
    sites: str | None,
    rows: str | None,
    seed: int,
    out: Path,
) -> None:
    """Make up rows on which to rehearse a study.

    Writes a CSV file for each site, and lists them on standard output. It reads no real row, and
    so costs no privacy. Whatever is learned from the files is marked as made up.

    \b
    Examples:
      arguendo dummy --schema study.toml --out dummy/
      arguendo dummy --schema plan.toml --sites north,south --rows 400,150 --out dummy/
      arguendo dummy --description table1/ --model result/ --out dummy/
    """
    from arguendo.dummies import files
    from arguendo.dummies.api import brief_of
    from arguendo.dummies.sites import sizes_of
    from arguendo.dummies.tables import tables

    brief = brief_of(schema, description, model)
    sizes = sizes_of(brief, _sites(sites), _rows(rows))
    paths = files.paths_in(out, sizes, brief.study)
    files.save(paths, tables(brief, sizes, seed), brief.study)
    for path in paths.values():
        click.echo(path)
    made = f"{text.count(sum(sizes.values()), 'row')} at {text.count(len(sizes), 'site')}"
    click.echo(f"Made up {made}. They say nothing about real people.", err=True)
    if not (brief.description or brief.model):
        click.echo(
            "A rehearsal on them shows only roughly how wide the real intervals would be. For a "
            "closer idea, add --model and --description.",
            err=True,
        )


def _sites(written: str | None) -> int | list[str] | None:
    if written is None:
        return None
    try:
        return int(written)
    except ValueError:
        return [name.strip() for name in written.split(",")]


def _rows(written: str | None) -> int | list[int] | None:
    if written is None:
        return None
    parts = [part.strip() for part in written.split(",")]
    # 1,000 is a thousand to its writer, and not two sites.
    if not all(part.isdecimal() and len(part) < 20 and int(part[0]) for part in parts):
        raise click.BadParameter(
            "give a number above 0, as in 1000, or one for each site, as in 600,400.",
            param_hint="--rows",
        )
    return list(map(int, parts)) if parts[1:] else int(parts[0])
