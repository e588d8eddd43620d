"""`arguendo partners`."""

import shlex
from pathlib import Path

import click

from arguendo.cli import options


@click.command()
@click.argument("words", nargs=-1, metavar="[FINGERPRINT | SITE...]")
@options.site_config
@click.option(
    "--accept",
    is_flag=True,
    help="Accept the listed keys, if they have this FINGERPRINT or else the one last shown.",
)
@click.option("--withdraw", is_flag=True, help="Withdraw each SITE, or every partner.")
@options.by_option
def partners(words: tuple[str, ...], config: Path, accept: bool, withdraw: bool, by: str) -> None:
    """List, accept or withdraw a site's partners.

    A site adds the whole noise itself until its owner has accepted its partners' keys, and one
    that joined by a token sends rows to no others. The list comes from the coordinator, so first
    ring every site on it, and compare the fingerprint. A renewed certificate stays accepted, and a
    new key does not. Each decision is recorded in the ledger, and needs no restart.

    \b
    Examples:
      arguendo partners --config site.toml
      arguendo partners --config site.toml --accept
      arguendo partners --config site.toml --withdraw south
    """
    from arguendo.deploy import partners as study
    from arguendo_agent.service.config import AgentConfig
    from arguendo_core.net.fingerprint import fingerprint
    from arguendo_core.net.settings import load_config

    if accept and withdraw:
        raise click.UsageError("Choose one of --accept and --withdraw.")
    if words and not (accept or withdraw):
        raise click.UsageError("A fingerprint goes with --accept, and a site with --withdraw.")
    settings = load_config(AgentConfig, config, {})
    if withdraw:
        click.echo(f"{study.standing(settings, study.withdraw(settings, words, by))}.")
        return
    keys = study.listed(settings)
    if accept:
        study.accept(settings, keys, " ".join(words), by)
    else:
        study.note_shown(settings, keys)
    own = study.accepted(settings)
    click.echo(f"{study.table(settings, keys, own)}\n{study.standing(settings, own)}.")
    if accept and not words:
        click.echo(
            "\nIf you have not yet compared this fingerprint with every site above, do so before "
            "the next run.\nShould one differ, or not be a site that you know, use --withdraw.",
            err=True,
        )
    elif own != study.known(keys):
        click.echo(
            "\nA coordinator could invent sites. If you know every site above, and each reads you "
            "this\nfingerprint by telephone, accept them:\n"
            f"  arguendo partners --config {shlex.quote(str(config))} "
            f"--accept {fingerprint(study.known(keys))}",
            err=True,
        )
