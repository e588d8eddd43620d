"""`arguendo run`."""

from typing import Any

import click

from arguendo.cli import jobs, options
from arguendo.cli.sections import Sectioned


@click.command(cls=Sectioned)
@click.argument("files", nargs=-1, required=True, type=options.PATH, metavar="FILE...")
@options.out_option
@options.study_options
@options.strategy_options
@options.local_options
def run(**settings: Any) -> None:
    """Learn one model from several files, each of them one site.

    Starts a coordinator, and for each file an agent that alone opens it. Writes model.json,
    metrics.json and report.html. No row leaves its agent unless you name a strategy that sends
    rows. The sums are exact, since you hold every file: --epsilon rehearses a deployment's noise.

    \b
    Examples:
      arguendo run north.csv south.csv --target outcome --out result/
      arguendo run *.csv --target outcome --holdout 0.2 --out result/
      arguendo run *.csv --target outcome --epsilon 4 --out result/
    """
    jobs.run_job(**settings)
