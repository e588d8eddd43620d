"""The two long-lived processes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from arguendo.cli import options

_state_option = click.option(
    "--state", type=options.PATH, metavar="DIR", help="The folder for what must outlast a restart."
)
_health_option = click.option(
    "--health-socket", type=options.PATH, metavar="FILE", help="Where `arguendo health` can ask."
)


@click.command()
@options.config_option
@click.option("--name", help="The site's name.")
@click.option("--data", type=options.PATH, metavar="FILE", help="The site's table.")
@_state_option
@options.coordinator_option
@click.option("--listen", metavar="HOST:PORT", help="Take arguments from peers here.")
@click.option("--learner", metavar="NAME", help="For runs that name none.  [default: id3]")
@click.option("--allow-exact", is_flag=True, default=None, help="Give exact sums, with no noise.")
@click.option(
    "--allow-rows", is_flag=True, default=None, help="Let rows leave, as adi and radi need."
)
@_health_option
@options.plaintext_option
def agent(
    config: Path | None,
    data: Path | None,
    allow_exact: bool | None,
    allow_rows: bool | None,
    **flags: Any,
) -> None:
    """Run one site's agent until it is stopped.

    It dials the coordinator and waits for runs. It gives only totals with noise, within a privacy
    budget, unless its owner allows exact sums or rows. It listens on no port unless told to. Logs
    go to stderr as JSON lines.

    \b
    Examples:
      arguendo agent --config site.toml
      arguendo agent --config site.toml --allow-rows --listen 127.0.0.1:7301
      arguendo agent --name north --data north.csv --state state/north \\
          --insecure-plaintext
    """
    from arguendo_agent.service.config import AgentConfig
    from arguendo_agent.service.process import AgentService
    from arguendo_core.host.logs import log_as_json
    from arguendo_core.net.settings import load_config

    flags |= {
        "data": {"path": data},
        "policy": {"allow_exact": allow_exact, "allow_rows": allow_rows},
    }
    settings = load_config(AgentConfig, config, flags)
    log_as_json()
    with suppress(KeyboardInterrupt):
        AgentService(settings).serve()


@click.command()
@options.config_option
@click.option("--listen", metavar="HOST:PORT", help="[default: 127.0.0.1:7300]")
@_state_option
@_health_option
@options.plaintext_option
def coordinator(config: Path | None, **flags: Any) -> None:
    """Run the coordinator until it is stopped.

    Agents dial it, and operators drive it with sites, submit, status, cancel and fetch. It never
    receives a row. Logs go to stderr as JSON lines.

    \b
    Examples:
      arguendo coordinator --config coordinator.toml
      arguendo coordinator --state state/coordinator --insecure-plaintext
    """
    from arguendo_coordinator.service.config import CoordinatorConfig
    from arguendo_coordinator.service.process import CoordinatorService
    from arguendo_core.host.logs import log_as_json
    from arguendo_core.net.settings import load_config

    settings = load_config(CoordinatorConfig, config, flags)
    log_as_json()
    with suppress(KeyboardInterrupt):
        CoordinatorService(settings).serve()
