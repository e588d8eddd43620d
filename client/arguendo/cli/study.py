"""`arguendo study`."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arguendo.cli import jobs, options
from arguendo.cli.sections import Sectioned

if TYPE_CHECKING:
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
    results = _on_files(written, files, out, dry_run, min_group, in_process, noise)
    if out and results:
        click.echo(summary(results, out))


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
    from arguendo.plans.checks import check_headers
    from arguendo.plans.overview import overview
    from arguendo.plans.running import on_tables
    from arguendo.plans.settling import settle
    from arguendo.results.progress import live_progress
    from arguendo.results.study import check_writable
    from arguendo_agent.disclosure.policy import Policy
    from arguendo_core.settings.spec import RunSpec

    sources = launcher.sources_of(files, written.schema)
    plan = settle(written, list(sources), deployed=False, **noise)
    for site in sources.keys() - plan.sites:
        _say(f"Note: no analysis is at {site}, so {sources.pop(site)} is not read.")
    if out:
        check_writable(out, plan)
    data = launcher.read_all(sources, written.schema.shared(), noisy=bool(plan.epsilon))
    with written.locating():
        check_headers(plan, lambda analysis: local.headers(data, analysis.spec))
    click.echo(overview(plan), err=not dry_run)
    if dry_run:
        return None
    inputs = hashlib.sha256(repr((sources, min_group)).encode())
    for source in sources.values():
        inputs.update(hashlib.sha256(Path(source.path or "").read_bytes()).digest())
    with ExitStack() as stack:

        @cache
        def processes() -> Any:
            from arguendo.launch.cluster import on_processes

            policy = Policy(min_group=min_group, allow_exact=True, epsilon_budget=10**6)
            return stack.enter_context(on_processes(sources, policy))

        def run(spec: RunSpec) -> dict[str, bytes]:
            with live_progress() as show:
                if in_process:
                    return local.run_in_process(spec, data, min_group, show).files()
                return dict(processes()(spec, show))

        _say("")
        return on_tables(plan, run, out, inputs.hexdigest(), _say)
