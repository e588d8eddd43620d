"""The commands that drive a running coordinator."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arguendo.cli import options
from arguendo.cli.sections import Sectioned
from arguendo_core.errors import InputError
from arguendo_core.settings.spec import RunSpec

if TYPE_CHECKING:
    from arguendo.deploy.control import Control

sites_option = click.option(
    "--sites", metavar="NAME,NAME...", help="The sites to ask.  [default: all that it knows]"
)
dry_run_option = click.option(
    "--dry-run",
    is_flag=True,
    help="Only ask the sites whether they would take part, at what cost, and what each has left.",
)


def chosen_sites(control: "Control", listed: str | None) -> list[str]:
    """The sites to ask. Those that are away are chosen too: only a quorum may leave one out."""
    names = options.names_in(listed) if listed else [site.name for site in control.sites()]
    if not names:
        raise InputError("no site has connected to the coordinator. Start the agents first.")
    return names


def rehearse(control: "Control", spec: RunSpec) -> None:
    """Say what a run would cost the sites, and fail as it would."""
    from arguendo.deploy import dry_run

    answers = control.dry_run(spec)
    click.echo(dry_run.overview(spec, answers))
    dry_run.check(spec, answers)


def start(control: "Control", spec: RunSpec) -> str:
    """Submit a run, say what it costs the sites, and give its id."""
    run = control.submit(spec)
    if spec.epsilon:
        click.echo(
            f"This run has noise, and costs each site ε = {spec.epsilon:g} of its lifetime budget.",
            err=True,
        )
    return run


def follow(control: "Control", run: str) -> dict[str, bytes]:
    """Show a run's progress until it ends, and give its files."""
    from arguendo.results.progress import live_progress

    try:
        with live_progress() as show:
            return control.wait(run, show)
    except KeyboardInterrupt:
        click.echo(f"The run goes on. To stop it: arguendo cancel {run}", err=True)
        raise


def _collect(control: "Control", run: str, out: Path) -> None:
    from arguendo.results import output
    from arguendo.results.summary import summary

    click.echo(summary(output.save(out, follow(control, run)), out))


def follow_study(control: "Control", study: str, out: Path) -> None:
    """Wait for a study, and save it. One that ends early is saved as far as it came."""
    from arguendo.plans.deployed import collect
    from arguendo.results.study import summary

    click.echo(summary(collect(control, study, out, partial(follow, control)), out))


@click.command()
@options.operator_options
def sites(**link: Any) -> None:
    """List the sites, their versions, and whether each is connected.

    \b
    Example:
      arguendo sites --config operator.toml
    """
    from arguendo.results.summary import aligned
    from arguendo_core.rules.wording import visible

    with options.connect(**link) as control:
        listed = control.site_list()
    rows = [["Site", "State", "Listens for peers on", "Version"]]
    for site in listed.sites:
        state = "connected" if site.connected else "away"
        rows.append([site.name, state, site.address or "-", site.version or "-"])
    click.echo(aligned(rows, left=4))
    for site in listed.sites:
        if site.warning:
            click.echo(f"{site.name}: {site.warning}.")
    click.echo(f"\nThe coordinator runs version {visible(listed.version)}.", err=True)


@click.command(cls=Sectioned)
@options.study_options
@options.strategy_options
@sites_option
@click.option("--quorum", type=int, metavar="N", help="Go on while N sites remain.")
@click.option("--out", type=options.PATH, metavar="DIR", help="Wait, and fetch the results.")
@dry_run_option
@options.operator_options
def submit(
    sites: str | None,
    dry_run: bool,
    out: Path | None,
    coordinator: str | None,
    config: Path | None,
    insecure_plaintext: bool | None,
    **settings: Any,
) -> None:
    """Learn one model at the sites of a deployment.

    Prints the run's id or, with --out, waits for its results. The run has noise, and spends a part
    of each site's privacy budget, unless you ask for --exact or name another strategy. Either
    needs the leave of every site.

    \b
    Examples:
      arguendo submit --config operator.toml --target outcome --out result/
      arguendo submit --config operator.toml --target outcome --dry-run
      arguendo submit --config operator.toml --target outcome --sites north,south
    """
    from arguendo.results.output import check_writable

    if out:
        check_writable(out)
    with options.connect(coordinator, config, insecure_plaintext) as control:
        spec, _ = options.build_spec(chosen_sites(control, sites), deployed=True, **settings)
        if dry_run:
            rehearse(control, spec)
            return
        run = start(control, spec)
        click.echo(f"Run {run} has started." if out else run, err=bool(out))
        if out:
            _collect(control, run, out)


@click.command()
@click.argument("run", required=False)
@click.option("--all", "every", is_flag=True, help="List every run, not only the newest hundred.")
@options.operator_options
def status(run: str | None, every: bool, **link: Any) -> None:
    """Show how a run or a study stands, or list them.

    \b
    Examples:
      arguendo status --config operator.toml
      arguendo status 3f9c01ab77de --config operator.toml
    """
    from arguendo.deploy import runs

    with options.connect(**link) as control:
        click.echo(runs.details(control.status(run)) if run else runs.table(control.runs(every)))


@click.command()
@click.option(
    "--older-than",
    "days",
    required=True,
    type=click.IntRange(0, 2**32 - 1),
    metavar="DAYS",
    help="Since a run ended.",
)
@options.operator_options
def prune(days: int, **link: Any) -> None:
    """Delete old runs and their results from the coordinator.

    Runs in progress stay, and so does every site's ledger. A study goes as a whole. Fetch what you
    want to keep first.

    \b
    Example:
      arguendo prune --older-than 365 --config operator.toml
    """
    from arguendo_core import text

    with options.connect(**link) as control:
        click.echo(f"Deleted {text.count(control.prune(days), 'run')}.")


@click.command()
@click.argument("run")
@options.operator_options
def cancel(run: str, **link: Any) -> None:
    """Stop a run, or a whole study. What has left the sites stays in their ledgers.

    \b
    Example:
      arguendo cancel 3f9c01ab77de --config operator.toml
    """
    from arguendo.deploy.control import kind_of

    with options.connect(**link) as control:
        ended = control.cancel(run)
    how = "is cancelled" if ended.state == "cancelled" else f"had ended: {ended.state}"
    click.echo(f"{kind_of(ended).capitalize()} {run} {how}.")


@click.command()
@click.argument("run")
@click.option("--out", required=True, type=options.PATH, metavar="DIR", help="For the results.")
@options.operator_options
def fetch(run: str, out: Path, **link: Any) -> None:
    """Wait for a run or a study to end, and save its results.

    \b
    Example:
      arguendo fetch 3f9c01ab77de --out result/ --config operator.toml
    """
    from arguendo.results.output import check_writable

    check_writable(out)
    with options.connect(**link) as control:
        status = control.status(run)  # an absent coordinator is reported at once, not waited for
        collect = follow_study if status.HasField("study") else _collect
        collect(control, run, out)
