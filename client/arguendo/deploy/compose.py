"""The folder of a study under Compose, which deploy/compose.sh has a container prepare.

It holds the CA, and for each party a folder with its key and config. Preparing it again keeps the
keys, and every setting that is not made here.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from arguendo.cli import options
from arguendo.deploy import folders
from arguendo.deploy.control import OperatorConfig
from arguendo.deploy.folders import bind, service_name
from arguendo.launch.launcher import site_names
from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.membership import authority
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.roster import load_roster
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.net import credentials
from arguendo_core.net.fingerprint import fingerprint
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import LinkSettings, Tls, load_config
from arguendo_core.reading import load_study
from arguendo_core.settings.strategies import DEFAULT_STRATEGY, STRATEGIES

_OPERATOR = Identity("operator", "compose")
_COORDINATOR = "coordinator:7300"
_PEER_PORT = 7301
# These paths are those of the Dockerfile and of deploy/services.yml.
_SERVICE = {"state": "/var/lib/arguendo/state", "health_socket": folders.HEALTH_SOCKET}
_VOLUME, _DATA = "/var/lib/arguendo", Path("/data")
_HEAD = "# compose.sh updates this file. It keeps the settings and comments that you add.\n"
_CONFIGS: dict[str, type[LinkSettings]] = {
    "coordinator": CoordinatorConfig,
    "operator": OperatorConfig,
    "site": AgentConfig,
}


def prepare(
    folder: Path,
    tables: Mapping[str, Path],
    strategy: str,
    min_group: int | None,
    study: StudySchema,
    relay: bool = False,
    exact: bool = False,
) -> None:
    """Write each party's folder. The sites allow only what the strategy and `exact` need."""
    traits = STRATEGIES[strategy]
    listens = traits.sends_rows and not relay
    policy: dict[str, Any] = {
        "allow_exact": (exact or traits.uses_learner) and not traits.small_rules,
        "allow_rows": traits.small_rules,
        "relay": relay or None,
        "groups": None,  # of a config of version 1
    }
    if min_group:
        policy["min_group"] = min_group
    if not (folder / "ca").exists():
        authority.create(folder / "ca", authority.CA_DAYS)
    settings = {"listen": "0.0.0.0:7300", "roster": authority.ROSTER}
    _configure(folder, "coordinator", THE_COORDINATOR, _SERVICE | settings)
    _configure(folder, "operator", _OPERATOR, {"coordinator": _COORDINATOR})
    for site, path in tables.items():
        service = service_name(site)
        layout = dict.fromkeys(Layout.model_fields) | study.for_file(path).settings()
        config = {
            **_SERVICE,
            "name": site,
            "coordinator": _COORDINATOR,
            "listen": f"0.0.0.0:{_PEER_PORT}" if listens else None,
            "advertise": f"{service}:{_PEER_PORT}" if listens else None,
            "data": {"path": str(_DATA / path.name), **layout},
            "policy": policy,
        }
        _configure(folder, service, Identity("site", site), config)
    roster = folder / "coordinator" / authority.ROSTER
    members = {"sites": tuple(tables), "operators": (_OPERATOR.name,)}
    authority.save_roster(roster, load_roster(roster).model_copy(update=members))
    # From the certificates here, and not from the coordinator. The script has each site accept it.
    keys = {site: _key_in(folder / service_name(site)) for site in tables}
    files.write_files(folder, {"fingerprint": fingerprint(keys).encode()})


def _key_in(home: Path) -> str:
    tls = Tls(ca=home / authority.CA, cert=home / authority.CERT, key=home / authority.KEY)
    return credentials.own_key(tls)


def _configure(folder: Path, service: str, who: Identity, settings: Mapping[str, Any]) -> None:
    home, roster = folder / service, folder / "coordinator" / authority.ROSTER
    warnings = authority.enrol(who, folder / "ca", home, roster, authority.CERTIFICATE_DAYS)
    if warnings and who == THE_COORDINATOR:  # they are the same for every party
        click.echo(f"Warning: {warnings[0]}", err=True)
    path = home / folders.CONFIG
    tls = {"ca": authority.CA, "cert": authority.CERT, "key": authority.KEY}
    folders.update_config(path, _HEAD, {**settings, "tls": tls})
    # In its container, a party with a bad config would only be seen to stay away.
    load_config(_CONFIGS[who.role], path, {})


def compose_file(tables: Mapping[str, Path], templates: Path) -> bytes:
    """What docker-compose.yml is to the demo's three tables, for any tables."""

    def service(name: str, template: str, *mounts: object) -> dict[str, Any]:
        return {
            "extends": {"file": str(templates), "service": template},
            "volumes": [bind(f"./{name}", folders.HOME), *mounts],
        }

    results = bind("./result", folders.RESULTS, writable=True)
    services = {
        "coordinator": service("coordinator", "coordinator", f"coordinator:{_VOLUME}"),
        "operator": service("operator", "operator", results) | {"profiles": ["operator"]},
    }
    for site, path in tables.items():
        name = service_name(site)
        services[name] = service(name, "site", bind(path, _DATA / path.name), f"{name}:{_VOLUME}")
    document = {
        "services": services,
        "networks": {"default": {"internal": True}},
        "volumes": {name: {} for name in services if name != "operator"},
    }
    return folders.as_compose(document)


def relay_networks(sites: Iterable[str]) -> bytes:
    """A further Compose file, which leaves each site alone on a network with the coordinator."""
    names = [service_name(site) for site in sites]
    services = {name: {"networks": [name]} for name in names}
    document = {
        "services": services | {"coordinator": {"networks": ["default", *names]}},
        "networks": {name: {"internal": True} for name in names},
    }
    return folders.as_compose(document)


@click.command()
@click.argument("folder", type=options.PATH)
@click.argument("templates", type=options.PATH)
@click.argument("paths", nargs=-1, type=options.PATH)
@click.option("--strategy", type=click.Choice(list(STRATEGIES)), default=DEFAULT_STRATEGY)
@click.option("--min-group", type=click.IntRange(min=1))
@click.option("--schema", type=options.PATH)
@click.option("--relay", is_flag=True)
@click.option("--exact", is_flag=True)
def main(
    folder: Path,
    templates: Path,
    paths: Sequence[Path],
    strategy: str,
    min_group: int | None,
    schema: Path | None,
    relay: bool,
    exact: bool,
) -> None:
    """Prepare FOLDER, for the demo if there are no PATHS. Those and TEMPLATES are on the host."""
    try:
        if paths:
            tables = dict(zip(site_names(paths), paths, strict=True))
            files.write_files(folder, {folders.COMPOSE: compose_file(tables, templates)})
        else:
            from arguendo.launch.demo import write_tables

            tables = {path.stem: path for path in write_tables(folder / "data")}
        if relay:
            files.write_files(folder, {"relay-networks.yml": relay_networks(tables)})
        study = load_study(schema) if schema else StudySchema()
        prepare(folder, tables, strategy, min_group, study, relay, exact)
    except InputError as error:
        # The folder has another path on the host.
        click.echo(f"Error: {str(error).replace(f'{folder}/', '')}", err=True)
        raise SystemExit(2) from error


if __name__ == "__main__":
    main()
