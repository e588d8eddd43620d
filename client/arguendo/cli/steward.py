"""Commands for a site's steward: `console` and `pause`."""

from contextlib import suppress
from pathlib import Path

import click

from arguendo.cli import options


@click.command()
@options.site_config
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]"
)
@options.by_option
def console(config: Path, port: int, by: str) -> None:
    """Open a web page for the site's steward.

    It shows whether the site is well, its partners, the plans that wait, its budget and all that
    has left, and has a switch that pauses the site. It listens on this machine alone, and opens
    only with the link that is printed. Stopping it does not stop the agent.

    \b
    Examples:
      arguendo console
      arguendo console --config site.toml --port 7310 --by "Grace Okafor"
    """
    from arguendo.console import Console

    page = Console(config, by, port)
    click.echo("Open this link, and keep it to yourself. It works until Ctrl-C.", err=True)
    click.echo(page.link)
    with suppress(KeyboardInterrupt):
        page.serve()


@click.command()
@options.site_config
@click.option("--resume", is_flag=True, help="Let the site take part again.")
@options.by_option
def pause(config: Path, resume: bool, by: str) -> None:
    """Pause a site at once, or let it go on.

    Nothing more leaves, also after a restart, and the study's lead is told why the site is away. A
    study waits, and goes on after --resume at no further cost. Another run fails if the pause is
    long. Each decision is recorded in the ledger.

    \b
    Examples:
      arguendo pause --config site.toml
      arguendo pause --config site.toml --resume
    """
    from arguendo.deploy import owner
    from arguendo_agent.service.config import AgentConfig
    from arguendo_core.net.settings import load_config

    click.echo(owner.switch(load_config(AgentConfig, config, {}), not resume, by))
