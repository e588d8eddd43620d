"""`arguendo approve`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from arguendo.cli import options

if TYPE_CHECKING:
    from arguendo_agent.disclosure.ledger.plans import Verdict

_QUESTIONS = {
    "approved": "Approve this plan, for one use?",
    "declined": "Decline this plan?",
    "withdrawn": "Withdraw the approval of this plan?",
}


@click.command()
@click.argument("plan", required=False)
@options.site_config
@click.option("--decline", is_flag=True, help="Say no, which ends the study.")
@click.option("--withdraw", is_flag=True, help="Take an approval back. Nothing more leaves.")
@options.by_option
@click.option("--yes", is_flag=True, help="Do not ask. It needs a PLAN.")
def approve(
    plan: str | None, config: Path, decline: bool, withdraw: bool, by: str, yes: bool
) -> None:
    """Approve, decline or withdraw a study's plan at a site.

    Shows what the plan would read and what would leave, and asks. PLAN is the start of the plan's
    digest, the study's id, or the plan's file. With none, it lists the plans that wait. An approval
    is for that plan, once, with those partners. Each decision is recorded in the ledger, and needs
    no restart.

    \b
    Examples:
      arguendo approve --config site.toml
      arguendo approve --config site.toml plan.toml --by "Ada Byron" --yes
      arguendo approve --config site.toml 3f9c01ab77de --withdraw
    """
    from arguendo.deploy import approvals
    from arguendo_agent.service import in_force
    from arguendo_agent.service.config import AgentConfig
    from arguendo_core.net.settings import load_config

    if decline and withdraw:
        raise click.UsageError("Choose one of --decline and --withdraw.")
    if yes and not plan:
        raise click.UsageError("--yes needs a PLAN, so that no other can slip in.")
    verdict: Verdict = "declined" if decline else "withdrawn" if withdraw else "approved"
    settings = in_force.applied(load_config(AgentConfig, config, {}))
    if plan:
        listed = [approvals.find(settings, plan, verdict)]
    else:
        listed = approvals.open_to(settings, verdict)
    if not listed:
        click.echo(f"No plan {'is approved' if withdraw else 'waits'} at site {settings.name}.")
        return
    if len(listed) > 1:
        click.echo(approvals.table(listed))
        command = f"arguendo approve --config {shlex.quote(str(config))} STUDY"
        click.echo(
            f"\nTo see one, and decide: {command}{' --withdraw' if withdraw else ''}", err=True
        )
        return
    (record,) = listed
    click.echo(approvals.explained(settings, record) if not withdraw else approvals.table(listed))
    try:
        agreed = yes or click.confirm(f"\n{_QUESTIONS[verdict]}", err=True)
    except click.Abort:
        if plan:
            raise
        agreed = False  # with no input and no PLAN, it was only asked to show
    if not agreed:
        click.echo(f"Nothing is recorded. The study {approvals.standing(settings, record)}.")
        return
    approvals.decide(settings, record, verdict, by)
    click.echo(f"\nStudy {record.proposal.study} is {verdict}, and the ledger says so.")
