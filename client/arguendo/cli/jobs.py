"""`describe` and `validate`: jobs that run on files or on a deployment."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from arguendo.cli import drive, options
from arguendo.cli.sections import Sectioned
from arguendo_core.errors import InputError

# Pass these on to `run_job`.
job_options = options.together(
    click.argument("files", nargs=-1, type=options.PATH, metavar="[FILE]..."),
    click.option(
        "--out",
        type=options.PATH,
        metavar="DIR",
        help="For the results. Needed, but for a dry run.",
    ),
    click.option("--schema", type=options.PATH, metavar="FILE", help="A study schema."),
    options.noise_options,
    options.local_options,
    options.operator_options,
    drive.sites_option,
    drive.dry_run_option,
)


def check_place(files: Sequence[Path], deployment: object, *not_on_files: str) -> None:
    """That a command runs on files or on a deployment, and has no option of the other."""
    if bool(files) == bool(deployment):
        raise InputError("give either a FILE for each site, or a deployment's --config.")
    for name in not_on_files if files else ("min_group", "in_process"):
        if name in options.given():
            goes_with = "--config" if files else "files: a deployed site has its own policy"
            raise InputError(f"--{name.replace('_', '-')} goes with {goes_with}.")


def run_job(
    files: Sequence[Path],
    out: Path | None,
    min_group: int,
    in_process: bool,
    sites: str | None = None,
    dry_run: bool = False,
    coordinator: str | None = None,
    config: Path | None = None,
    insecure_plaintext: bool | None = None,
    **settings: Any,
) -> None:
    """Run a job on the files or, without any, on the deployment. Save and sum up its results."""
    from arguendo.launch import launcher
    from arguendo.results import output
    from arguendo.results.progress import live_progress
    from arguendo.results.summary import summary

    check_place(files, config or coordinator, "sites", "dry_run")
    if out:
        output.check_writable(out)
        output.check_keeps_model(out, settings["strategy"])
    elif not dry_run:
        raise click.UsageError("Missing option '--out'.")
    if files:
        spec, study = options.build_spec(launcher.site_names(files), **settings)
        with live_progress() as show:
            results = launcher.run_files(
                files,
                spec,
                in_process=in_process,
                min_group=min_group,
                study=study,
                on_progress=show,
            )
    else:
        with options.connect(coordinator, config, insecure_plaintext) as control:
            spec, _ = options.build_spec(
                drive.chosen_sites(control, sites), deployed=True, **settings
            )
            if dry_run:
                drive.rehearse(control, spec)
                return
            run = drive.start(control, spec)
            click.echo(f"Run {run} has started.", err=True)
            results = drive.follow(control, run)
    assert out is not None
    click.echo(summary(output.save(out, results), out))


@click.command(cls=Sectioned)
@options.target_option
@options.outcome_options
@job_options
@click.option("--sorts", type=options.PATH, metavar="FILE", help="The sorts of nested rows.")
def describe(**settings: Any) -> None:
    """Make a study's Table 1, and check its tables for faults.

    Gives each column by outcome and by site, the missing values, and the flow from rows read to
    rows used. Warns of sites that differ in codings or units, of columns that name the site or
    give the outcome away, and of repeated rows. Writes description.json, report.html and the
    tables as CSV. No row leaves its site. On a deployment the figures have noise, unless you ask
    for --exact.

    \b
    Examples:
      arguendo describe north.csv south.csv --target outcome --out study/
      arguendo describe --config operator.toml --target outcome --out study/
    """
    run_job(strategy="describe", **settings)


@click.command(cls=Sectioned)
@click.argument("model_path", type=options.PATH, metavar="MODEL")
@job_options
@click.option(
    "--threshold",
    "thresholds",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    multiple=True,
    metavar="P",
    help="Give sensitivity, specificity and predictive values at this risk. May be repeated.",
)
@options.subgroups_option
@options.setting("positive", "Of two classes, the one whose risk is judged.", metavar="CLASS")
@options.at_option
@click.option(
    "--against",
    type=options.PATH,
    metavar="MODEL",
    help="Compare with this model of the same outcome, on the same rows.",
)
@options.setting("against_column", "Compare with the score in this column.", metavar="COLUMN")
@options.setting(
    "column_holds",
    "What that column holds: a score that rises with the risk, a reversed-score that falls with "
    "it, or a prediction (a risk from 0 to 1, or the target's expected value).",
    metavar="KIND",
)
def validate(model_path: Path, against: Path | None, **settings: Any) -> None:
    """Score a saved model at the sites, with 95% intervals.

    Gives discrimination and calibration overall, at each site and between sites. Writes
    validation.json, report.html, and the tables and plots for a manuscript. No row leaves its site.
    On a deployment the figures have noise, unless you ask for --exact.

    \b
    Examples:
      arguendo validate result/model.json east.csv west.csv --out check/
      arguendo validate result/ east.csv --threshold 0.1 --subgroups sex --out check/
      arguendo validate result/ east.csv --against-column apache --out check/
      arguendo validate result/ --config operator.toml --sites east --out check/
    """
    from arguendo_coordinator.validation.against import compared
    from arguendo_core.formats import model_file

    model = model_file.load(model_path)
    complete = partial(compared, model, model_file.load(against) if against else None)
    run_job(strategy="validate", target=model.schema.target, complete=complete, **settings)
