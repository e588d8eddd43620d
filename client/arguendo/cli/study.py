"""`arguendo study`."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arguendo.cli import drive, jobs, options
from arguendo.cli.sections import Sectioned
from arguendo_core.settings.spec import RunSpec

if TYPE_CHECKING:
    from arguendo.deploy.control import Control
    from arguendo.plans.file import PlanFile

_say = partial(click.echo, err=True)


@click.command(cls=Sectioned)
@click.argument("plan", type=options.FILE)
@click.argument("files", nargs=-1, type=options.PATH, metavar="[FILE]...")
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="For the results. Needed, but for a dry run."
)
@click.option("--exact", is_flag=True, help="Ask for exact sums, whatever the plan says.")
@options.setting(
    "epsilon",
    "The bound of the whole study, which is divided among its analyses.  "
    "[default: the plan's, or else 4 on a deployment and no noise on files]",
    metavar="E",
)
@options.setting("delta", "The chance that the bound fails.  [default: 1e-6]", metavar="D")
@click.option("--dry-run", is_flag=True, help="Only check the plan, and say what it would cost.")
@options.local_options
@options.operator_options
def study(
    plan: Path,
    files: Sequence[Path],
    out: Path | None,
    dry_run: bool,
    min_group: int,
    in_process: bool,
    coordinator: str | None,
    config: Path | None,
    insecure_plaintext: bool | None,
    **noise: Any,
) -> None:
    """Run all the analyses of a plan, as one study.

    A plan is a TOML file with the outcome, the study schema and a list of analyses. It is checked
    whole, and its cost is shown, before anything is spent. Writes one report.html, and a folder
    for each analysis. After a stop, the same command goes on, and spends nothing twice.

    \b
    Examples:
      arguendo study plan.toml dummy/*.csv --epsilon 4 --out rehearsal/
      arguendo study plan.toml --config operator.toml --dry-run
      arguendo study plan.toml --config operator.toml --out study/
    """
    from arguendo.plans.file import read_plan
    from arguendo.results.study import summary

    jobs.check_place(files, config or coordinator)
    if not (out or dry_run):
        raise click.UsageError("Missing option '--out'.")
    written = read_plan(plan)
    if files:
        results = _on_files(written, files, out, dry_run, min_group, in_process, noise)
    else:
        with options.connect(coordinator, config, insecure_plaintext) as control:
            results = _on_deployment(control, written, out, dry_run, noise)
    if out and results:
        click.echo(summary(results, out))


def _on_deployment(
    control: "Control", written: "PlanFile", out: Path | None, dry_run: bool, noise: dict[str, Any]
) -> dict[str, bytes] | None:
    from arguendo.plans import deployed
    from arguendo.results import study as saved

    def show(words: str) -> None:
        click.echo(f"{words}\n", err=not dry_run)

    record = deployed.begun(written, noise, out)
    if out and record and saved.is_whole(out, record):
        _say(f"{out} already holds study {record.id}, of this plan. Nothing more was spent.\n")
        return saved.load(out, record)
    if record:
        show(f"{out} has study {record.id}, of this plan. To go on with it spends nothing twice.")
    else:
        record = deployed.checked(control, written, noise, drive.chosen_sites(control, None), show)
        if out and not dry_run:
            deployed.take_folder(control, record, out)
    if dry_run:
        return None
    control.submit_study(record.id, record.plan)
    _say(f"Study {record.id} is submitted. If you leave, the same command takes it up again.")
    return deployed.collect(control, record.id, out, partial(drive.follow, control))


def _on_files(
    written: "PlanFile",
    files: Sequence[Path],
    out: Path | None,
    dry_run: bool,
    min_group: int,
    in_process: bool,
    noise: dict[str, Any],
) -> dict[str, bytes] | None:
    from arguendo.launch import launcher, local
    from arguendo.plans import on_tables
    from arguendo.plans.overview import overview
    from arguendo.plans.settling import settle
    from arguendo.results.progress import live_progress

    sources = launcher.sources_of(files, written.schema)
    plan = settle(written, list(sources), deployed=False, **noise)
    for site in sorted(sources.keys() - plan.sites):
        _say(f"Note: no analysis is at {site}, so {sources.pop(site)} is not read.")
    with written.locating():
        data = launcher.read_all(sources, written.schema.shared(), noisy=bool(plan.epsilon))
    on_tables.check(written, plan, data, out)
    click.echo(f"{overview(plan)}\n", err=not dry_run)
    if dry_run:
        return None

    def here(spec: RunSpec) -> dict[str, bytes]:
        with live_progress() as show:
            return local.run_in_process(spec, data, min_group, show).files()

    inputs = on_tables.fingerprint(sources, min_group)
    with nullcontext(here) if in_process else on_tables.in_processes(sources, min_group) as run:
        return on_tables.carry_out(plan, run, out, inputs, _say)
