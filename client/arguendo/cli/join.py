"""`arguendo join`."""

import shlex
import sys
from pathlib import Path

import click

from arguendo.cli import options, site
from arguendo_core.errors import InputError


@click.command()
@click.argument("words", nargs=-1, metavar="TOKEN", envvar="ARGUENDO_TOKEN")
@click.option(
    "--data",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The site's table. It stays where it is.",
)
@click.option("--out", type=options.PATH, metavar="DIR", help=f"[default: {options.SITE_FOLDER}]")
@click.option("--proxy", metavar="URL", help="An HTTP CONNECT proxy.  [default: https_proxy]")
@click.option("--require-approval", is_flag=True, help="Have plans with noise wait for a yes too.")
@click.option("--allow-exact", is_flag=True, help="Give exact sums, with no yes for each plan.")
@click.option("--allow-rows", is_flag=True, help="Let rows go to the partners that you accept.")
@click.option(
    "--config",
    type=options.PATH,
    metavar="FILE",
    help="Only make the key and certificate that a config of your own names.",
)
def join(
    words: tuple[str, ...],
    data: Path | None,
    out: Path | None,
    proxy: str | None,
    config: Path | None,
    **allowed: bool,
) -> None:
    """Join a study, with the token that its lead has sent.

    Makes the site's key, which stays here, gets its certificate, writes its config and a Compose
    file, and checks the table against the study's schema. Nothing of the table is sent. The site
    will give only totals with noise, within a budget, unless its owner allows more. If the command
    is cut short, repeat it. To change the table later, repeat it with no TOKEN. A token may also
    come from standard input, as -, or from ARGUENDO_TOKEN.

    \b
    Examples:
      arguendo join TOKEN --data patients.csv
      arguendo join - --data patients.xlsx --require-approval < token.txt
    """
    from arguendo.deploy import folders
    from arguendo_core.net import tokens

    if len(words) > 1 and not data and "." in words[-1]:
        raise click.UsageError("Give the table with --data FILE.")
    token = tokens.tidied(sys.stdin.read() if words == ("-",) else "".join(words))
    if config:
        if data or out or proxy or any(allowed.values()):
            raise click.UsageError("--config goes with TOKEN alone. Its file says the rest.")
        _into_config(token, config)
        return
    # With no port of its own, a site's rows can only go by relay.
    policy = {key: True for key, on in {**allowed, "relay": allowed["allow_rows"]}.items() if on}
    here = Path() if folders.is_claimed(Path(), "site") else options.SITE_FOLDER
    _into_folder(token, out or here, data, proxy, policy)


def _into_folder(
    token: str, out: Path, data: Path | None, proxy: str | None, policy: dict[str, bool]
) -> None:
    from arguendo.deploy import folders, site_folder
    from arguendo.deploy.preflight import Preflight

    settings, before = site_folder.set_up(out, token, data, proxy, policy)
    joined = "had joined already" if before else "has joined"
    click.echo(f"Site {settings.name} {joined}. Its key, config and ledger are in {out}.\n")
    failed = site.show(Preflight(settings).findings("data", "schema", "policy"))
    if failed:
        raise InputError(
            f"site {settings.name} has joined, but is not ready: see "
            f"{', '.join(finding.check for finding in failed)}. Mend that, and repeat this command."
        )
    named = f"--config {shlex.quote(str(out / folders.CONFIG))}"
    click.echo(
        f"\n{folders.how_to_start(out, 'agent', out / folders.CONFIG, settings.state)}\n"
        "Then open the steward's page, to accept partners and approve plans:\n"
        f"  arguendo console{'' if out == options.SITE_FOLDER else f' {named}'}"
    )


def _into_config(token: str, config: Path) -> None:
    from arguendo.deploy import joining
    from arguendo_agent.service.config import AgentConfig
    from arguendo_core.net import tokens
    from arguendo_core.net.settings import load_config

    settings = load_config(AgentConfig, config, {})
    if not (settings.tls and settings.tls.from_coordinator):
        raise InputError(f"to join by a token, {config} needs [tls], with from_coordinator = true.")
    if joining.has_joined(settings.tls, token or None):
        click.echo(f"Site {settings.name} has joined already.")
        return
    if not token:
        raise InputError(f"site {settings.name} has not joined. Give TOKEN, or set ARGUENDO_TOKEN.")
    if (name := tokens.read(token).site) != settings.name:
        raise InputError(f"{config} is for site {settings.name}, and the token is for {name}.")
    joining.join(token, settings, settings.study_schema)
    click.echo(f"Site {name} has joined. Check its table with `arguendo preflight`.")
