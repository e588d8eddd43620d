"""`arguendo demo`."""

import shlex
from pathlib import Path
from typing import Any

import click

from arguendo.cli import options
from arguendo.launch.settings import DEFAULT_EPSILON

_HOLDOUT = 0.25
# By the name of their folder.
_RUNS: dict[str, dict[str, Any]] = {
    "radi": {"strategy": "radi"},
    "sealed": {},
    "private": {"epsilon": DEFAULT_EPSILON},
}


@click.command()
@click.option(
    "--out",
    type=options.PATH,
    default="arguendo-demo",
    show_default=True,
    metavar="DIR",
    help="For the tables and the results.",
)
def demo(out: Path) -> None:
    """See three sites learn together, in three ways.

    Deals the Wisconsin breast cancer data, which comes with scikit-learn, to three sites. Each
    runs in its own process. They learn with radi, with sealed, and with sealed under --epsilon.

    \b
    Example:
      arguendo demo --out first-look/
    """
    from rich.filesize import decimal

    from arguendo.launch import launcher
    from arguendo.launch.demo import TARGET, write_tables
    from arguendo.models.scorecard import Scorecard
    from arguendo.report.scores import overall
    from arguendo.results import output
    from arguendo.results.progress import live_progress
    from arguendo.results.summary import aligned
    from arguendo_core.formats import model_file

    files = write_tables(out / "data")
    click.echo(f"Three hospitals hold breast cancer biopsies, in {out / 'data'}.", err=True)
    rows = ["", "Rows sent", "Terms", "Bytes sent", "Held-out accuracy", "  each site alone"]
    columns = [rows]
    for name, settings in _RUNS.items():
        click.echo(f"Their agents are learning: {name}...", err=True)
        spec, _ = options.build_spec(
            launcher.site_names(files), target=TARGET, holdout=_HOLDOUT, **settings
        )
        with live_progress() as show:
            metrics = output.save(out / name, launcher.run_files(files, spec, on_progress=show))
        about, tested = "~" if spec.epsilon else "", overall(metrics)
        sent = f"{metrics.rows_shared} of {about}{metrics.rows_total}"
        shares = (tested.joint, tested.local) if tested else (None, None)
        scores = ["withheld" if share is None else f"{about}{share:.1%}" for share in shares]
        columns.append([name, sent, str(metrics.terms), decimal(metrics.bytes_sent), *scores])

    model = model_file.load(out / "sealed")
    click.echo(f"\n{aligned(list(zip(*columns, strict=True)))}\n")
    click.echo("radi argues with rows as counterexamples. sealed argues with rules and sums alone.")
    click.echo(
        f"private is sealed with --epsilon {DEFAULT_EPSILON:g}, a deployment's default: noise\n"
        "bounds what anyone can learn about a row, and its own figures (~) are noisy too."
    )
    card = Scorecard(model)
    click.echo(f"sealed's strongest terms, and what they do to the odds of {card.scale.event}:")
    click.echo(aligned([[f"  {label}", card.scale.words(e)] for label, e in card.strongest(3)], 2))
    steps = [
        ["The whole model:", f"arguendo show {shlex.quote(str(out / 'sealed' / 'model.json'))}"],
        ["The report:", str(out / "sealed" / "report.html")],
        ["Your own files:", "arguendo run a.csv b.csv --target COLUMN --out result/"],
    ]
    click.echo(f"\n{aligned(steps, left=2)}")
