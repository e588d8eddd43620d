"""Commands for a study's lead: `init` and `invite`."""

import math
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from arguendo.cli import options

_FOLDER = options.LEAD_FOLDER
_CONFIG = Path("coordinator/config.toml")


@click.command()
@click.option(
    "--address",
    metavar="HOST[:PORT]",
    help="Where the sites reach this machine.  [default: 127.0.0.1:7300, for a trial]",
)
@click.option(
    "--join-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="The second port, at which sites join.  [default: the next one]",
)
@click.option(
    "--schema",
    type=options.FILE,
    metavar="FILE",
    help="A study schema or a plan. Each site checks its table against it.",
)
@click.option(
    "--out", type=options.PATH, default=_FOLDER, metavar="DIR", help=f"[default: {_FOLDER}]"
)
def init(address: str | None, join_port: int | None, schema: Path | None, out: Path) -> None:
    """Set up a study's CA, coordinator and operator.

    Writes their keys and configs, and a Compose file that runs them. Keep the folder secret, and
    back it up. Run it again to change the address or the schema: every key stays.

    \b
    Examples:
      arguendo init --address study.example.org --schema plan.toml
      arguendo init
    """
    from arguendo.deploy import folders, lead
    from arguendo_core.net.settings import is_loopback

    done = "The study is updated" if (out / _CONFIG).exists() else "A new study is set up"
    joining = lead.set_up(out, address, join_port, lead.expected(schema) if schema else None)
    coordinator, operator = (shlex.quote(str(out / p)) for p in (_CONFIG, "operator/config.toml"))
    own = out / _CONFIG
    start = folders.how_to_start(out, "coordinator", own, own.with_name(folders.STATE))
    reach = f"Sites dial {joining.address}, and port {joining.port} to join. Open both to them."
    if is_loopback(joining.address):
        reach = "Only sites on this machine can join. For others, repeat this with --address HOST."
    click.echo(
        f"{done} in {out}, which holds its CA's key. Keep it secret.\n{reach}\n\n"
        f"{start}\nInvite the sites:\n"
        f"  arguendo invite NAME...{'' if out == _FOLDER else f' --config {coordinator}'}\n"
        f"Once they have joined:\n  arguendo study PLAN --config {operator} --out study/"
    )


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--days",
    type=click.FloatRange(0, 365, min_open=True),
    default=7,
    show_default=True,
    metavar="N",
    help="How long the tokens last.",
)
@click.option("--withdraw", is_flag=True, help="Void these sites' tokens.")
@click.option("--replace", is_flag=True, help="For a site that has lost its key, which is revoked.")
@options.found_config("The coordinator's config.", _FOLDER / _CONFIG, _CONFIG)
def invite(
    names: tuple[str, ...], days: float, withdraw: bool, replace: bool, config: Path
) -> None:
    """Give each site a token to join with, or list who came in.

    Prints one message for each site. Its token works once, expires, and is not kept, so send it
    now, and privately. A new token voids the site's last one. With no NAME, it lists the
    invitations. Run it on the coordinator's machine.

    \b
    Examples:
      arguendo invite north south east
      arguendo invite
      arguendo invite east --withdraw
    """
    from arguendo.deploy import lead
    from arguendo_coordinator.membership.invitations import Invitations
    from arguendo_coordinator.service.config import CoordinatorConfig
    from arguendo_core import text
    from arguendo_core.net.settings import load_config
    from arguendo_core.settings.spec import check_name

    if withdraw and replace:
        raise click.UsageError("Choose one of --withdraw and --replace.")
    if (withdraw or replace) and not names:
        raise click.UsageError("Give the sites' NAMEs.")
    if math.isnan(days):
        raise click.BadParameter("give a number", param_hint="--days")
    try:
        sites = list(dict.fromkeys(map(check_name, names)))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="NAME") from error
    if any("," in site for site in sites):  # --sites could not name it
        raise click.BadParameter("part the names with spaces, not commas", param_hint="NAME")
    invitations = Invitations(load_config(CoordinatorConfig, config, {}))
    if withdraw:
        invitations.withdraw(sites)
        click.echo(f"No token works any more for {text.listed(sites)}.")
    elif sites:
        until = datetime.now(UTC) + timedelta(days)
        made = invitations.invite(sites, until, replace)
        click.echo("\n\n".join(lead.message(token, until) for token in made.values()))
        if replace:
            click.echo(
                f"\nAny earlier key of {text.listed(sites)} is revoked. Ask the other sites to "
                "withdraw it now, and to accept the new one before you submit a study.",
                err=True,
            )
    elif records := invitations.records():
        click.echo(lead.table(records, invitations.roster()))
    else:
        click.echo("No site has been invited. Give their names: arguendo invite NAME...")
