"""`arguendo refit`."""

from pathlib import Path
from typing import Any

import click

from arguendo.cli import jobs, options
from arguendo.cli.sections import Sectioned
from arguendo_core.errors import InputError


@click.command(cls=Sectioned)
@click.argument("model_path", type=options.PATH, metavar="MODEL")
@jobs.job_options
@click.option(
    "--guidance",
    type=options.PATH,
    metavar="FILE",
    help="A TOML file of terms to add or drop, and of monotone columns.",
)
@options.setting("recalibrate", "Fit only the intercept, and one factor for all the other weights.")
@options.setting("site_effects", "Give each site its own baseline, if the model had none.")
@options.setting("holdout", "Score the new model on this share of the rows.", metavar="SHARE")
def refit(model_path: Path, **settings: Any) -> None:
    """Fit a model's weights again, or recalibrate it for new sites.

    Keeps the model's terms, which you may have edited in its file, and searches for no others.
    Writes what `run` does, and the new model records the refit. No row leaves its site. On a
    deployment the fit has noise, unless you ask for --exact.

    \b
    Examples:
      arguendo refit edited.json north.csv south.csv --out refitted/
      arguendo refit result/ east.csv --recalibrate --out east/
      arguendo refit result/ --config operator.toml --guidance drop.toml --out refitted/
    """
    from arguendo.launch.refitting import refitting
    from arguendo_core.formats import model_file

    model, out = model_file.load(model_path), settings["out"]
    if out and model_path.resolve() in (out.resolve(), (out / "model.json").resolve()):
        raise InputError(f"{out} holds the model that is to be refitted. Choose another --out.")
    target = model.schema.target
    jobs.run_job(
        strategy="sealed", target=target, complete=lambda s: refitting(model, s), **settings
    )
