"""Commands for the people who look after a site: `preflight` and `ledger`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arguendo.cli import options
from arguendo_core.errors import InputError, RunError
from arguendo_core.settings.strategies import STRATEGIES

if TYPE_CHECKING:
    from arguendo.deploy.preflight import Finding


def show(findings: Iterable["Finding"]) -> list["Finding"]:
    """Print each as it comes, and give those that failed."""
    failed = []
    for finding in findings:
        head = f"{finding.verdict:9}{finding.check:13}"
        click.echo(head + finding.detail.replace("\n", "\n" + " " * len(head)))
        if finding.error:
            failed.append(finding)
    return failed


@click.command()
@options.site_config
@click.option("--target", metavar="COLUMN", help="The column that the study will predict.")
@options.outcome_options
@click.option("--schema", type=options.PATH, metavar="FILE", help="The study's schema.")
@click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES)),
    metavar="NAME",
    help="A strategy that the policy must allow.",
)
@click.option("--exact", is_flag=True, help="Check that the policy allows exact sums.")
@options.setting("epsilon", "Check that a run with this much noise fits the budget.", metavar="E")
@options.setting("delta", "That run's δ.  [default: 1e-6]", metavar="D")
@options.setting("person", "That run's --person.  [default: policy.person]", metavar="COLUMN")
@options.setting("weights", "That run's --weights.", metavar="COLUMN")
def preflight(
    config: Path,
    target: str | None,
    schema: Path | None,
    strategy: str | None,
    exact: bool,
    **run: Any,
) -> None:
    """Check that a site is ready, disclosing nothing.

    Checks the data, the columns and their cells, the policy, the budget, the certificate and the
    link to the coordinator, which is told nothing of the table. A running agent is not
    disturbed.

    \b
    Examples:
      arguendo preflight --config site.toml
      arguendo preflight --config site.toml --target outcome --epsilon 2
      arguendo preflight --config site.toml --target outcome --exact
    """
    from arguendo.deploy.preflight import Preflight
    from arguendo_agent.service.config import AgentConfig
    from arguendo_core.net.settings import load_config
    from arguendo_core.reading import load_study

    settings = load_config(AgentConfig, config, {})
    study = load_study(schema) if schema else None
    if failed := show(Preflight(settings, study, target, strategy, exact, **run).findings()):
        kind = InputError if any(isinstance(f.error, InputError) for f in failed) else RunError
        raise kind(f"site {settings.name} is not ready: see {', '.join(f.check for f in failed)}.")


@click.command()
@click.argument("run", required=False)
@click.option("--config", type=options.PATH, metavar="FILE", help="The agent's config.")
@click.option("--state", type=options.PATH, metavar="DIR", help="Or the agent's state folder.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every message.")
@click.option("--verify", is_flag=True, help="Only check the chain, and print its head.")
@click.option("--extends", metavar="HEAD", help="Check that it begins as it did at this head.")
@click.option("--backup", type=options.PATH, metavar="DIR", help="Write a verified copy there.")
@click.option("--accept-loss", metavar="REASON", help="Go on without entries that were lost.")
def ledger(
    run: str | None,
    config: Path | None,
    state: Path | None,
    as_json: bool,
    verify: bool,
    extends: str | None,
    backup: Path | None,
    accept_loss: str | None,
) -> None:
    """Show, verify or back up the record of what has left a site.

    Gives each run's totals, which equal the site's figures in that run's metrics.json. With RUN,
    lists every message too, with the numbers of the rows in it. An exposed row did not leave, but
    lies under a rule or figure that covers fewer rows than the minimum group. A ledger that is
    damaged, or older than it was, is an error. The agent may be running.

    \b
    Examples:
      arguendo ledger --config site.toml
      arguendo ledger 3f9c01ab77de --config site.toml
      arguendo ledger --state state/north --json
      arguendo ledger --config site.toml --backup backups/june
    """
    from arguendo.deploy import disclosures
    from arguendo_agent.disclosure.ledger import upkeep
    from arguendo_agent.service.config import AgentConfig
    from arguendo_core.net.settings import load_config

    policy, keys = None, None
    if not (config or state):
        config = next(filter(Path.is_file, options.SITE_CONFIGS), None)
    if config:
        settings = load_config(AgentConfig, config, {"state": state})
        state, keys, policy = settings.state, settings.keys, settings.policy
    if state is None:
        raise click.UsageError("Give --config or --state.")
    if accept_loss is not None:
        if run or as_json or verify or extends or backup:
            raise click.UsageError("--accept-loss goes with --config or --state alone.")
        click.echo(disclosures.accept_loss(state, keys, accept_loss))
        return
    copy = disclosures.verified_copy(state, keys)
    if extends is not None:
        upkeep.check_leads_to(copy, extends)
    if backup:
        upkeep.back_up(state, backup)
        copy.db.close()
        copy = disclosures.verified_copy(backup, None)
        click.echo(f"The copy is in {backup}.", err=True)
    brief = (verify or extends or backup) and not (run or as_json)
    statement = disclosures.statement_of(copy, state, policy, "" if brief else run or None)
    if as_json:
        click.echo(statement.model_dump_json().encode())
    elif brief:
        click.echo(disclosures.verdict(statement))
    else:
        if run:
            click.echo(f"{disclosures.messages(statement.runs[0])}\n")
        click.echo(disclosures.overview(statement))
