"""The folder of a site that joins by a token: its key, config, ledger and Compose file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from arguendo.deploy import folders, joining
from arguendo.deploy.folders import CONFIG, HOME, KEYS, SCHEMA, STATE
from arguendo_agent.disclosure.policy import DEFAULT_EPSILON_BUDGET
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import InputError
from arguendo_core.host import files, state
from arguendo_core.net import proxy, tokens
from arguendo_core.net.settings import DEFAULT_DOMAIN, LinkSettings, is_loopback, load_config
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP

_SQLITE = "sqlite:///"
_BLANK = f"""\
# This site's settings. Nobody else can change them. Restart the agent after you do.
version = 2

[data]

[policy]
# Totals with noise may leave until this budget is spent. It never comes back.
epsilon_budget = {DEFAULT_EPSILON_BUDGET:g}
# Whether a plan waits for your yes even if it has noise.
require_approval = false
# Whether exact sums may leave with no yes from you.
allow_exact = false
# Whether rows may go to the partners that you have accepted.
allow_rows = false
# The fewest rows behind a published figure that has no noise.
min_group = {DEFAULT_MIN_GROUP}

[tls]
"""


def set_up(
    folder: Path, token: str, table: Path | None, through: str | None, policy: Mapping[str, bool]
) -> tuple[AgentConfig, bool]:
    """Join, and write the folder. Gives the config, and whether the site had joined before.

    What a config there holds beyond these settings stays. A site that has joined needs no token.
    """
    path = folder / CONFIG
    written = files.read_toml(path) if path.exists() else {}
    own: dict[str, Any] = {"state": written.get("state", STATE), "policy": dict(policy)}
    own |= _data(path, table, written.get("data"))
    own |= {"proxy": through} if through else {}
    if token:
        before = _join(folder, token, written, own)
    elif not (before := "tls" in written and folders.is_claimed(folder, "site")):
        raise InputError(
            f"no site has joined in {folder}. Give the TOKEN that the study's lead has sent, or "
            "the site's folder as --out."
        )
    config = _updated(path, own)
    if not config.state.exists():
        config.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        state.hand_over(config.state, *folders.container_user(folder))
    services = {"site": _service(folder, config)}
    folders.write_project(folder, folders.service_name(config.name), services)
    return config, before


def _updated(path: Path, settings: Mapping[str, Any]) -> AgentConfig:
    """Settings that would keep the agent from starting are not left in a config that was there."""
    before = {path.name: path.read_bytes()} if path.exists() else {}
    folders.update_config(path, _BLANK, settings)
    try:
        return load_config(AgentConfig, path, {})
    except InputError:
        files.write_files(path.parent, before)
        raise


def _data(config: Path, table: Path | None, written: object) -> dict[str, Any]:
    database = str(written.get("database", "")) if isinstance(written, dict) else ""
    if database and table:
        raise InputError(f"{config} names a database. Leave out --data, or take that out.")
    if database.startswith(_SQLITE) and not Path(database.removeprefix(_SQLITE)).is_absolute():
        raise InputError(f"in {config}, give the database's whole path, as {_SQLITE}/srv/site.db.")
    # Not resolved, since a link's target may change.
    return {"data": {"path": os.path.abspath(table)}} if table else {}  # noqa: PTH100


def _join(folder: Path, token: str, written: Mapping[str, Any], own: dict[str, Any]) -> bool:
    """Add what the token says to the `own` settings. Says whether it had been spent here before."""
    invitation = tokens.read(token)
    if written.get("name", invitation.site) != invitation.site:
        raise InputError(
            f"{folder} is the folder of site {written['name']}, and the token is for "
            f"{invitation.site}. Choose another with --out."
        )
    if "data" not in {*written, *own}:
        raise InputError("give the site's table, with --data FILE.")
    tls = {**folders.TLS, "domain": invitation.domain or DEFAULT_DOMAIN}
    files_here = {name: folder / str(tls[name]) for name in ("ca", "cert", "key")}
    link = {
        key: value for key, value in {**written, **own}.items() if key in LinkSettings.model_fields
    }
    settings = files.validated(LinkSettings, link | {"tls": tls | files_here})
    folders.claim(folder, "site", besides=[CONFIG])
    assert settings.tls is not None
    if not (before := joining.has_joined(settings.tls, token)):
        joining.join(token, settings, folder / SCHEMA)
    own |= {"name": invitation.site, "study_schema": SCHEMA, "tls": tls}
    if not (before and "coordinator" in written):
        own["coordinator"] = invitation.coordinator
        if used := proxy.proxy_for(settings, invitation.coordinator):  # a container is told of none
            own["proxy"] = used.geturl()
    return before


def _service(folder: Path, config: AgentConfig) -> dict[str, Any]:
    """Each file is mounted where the config names it, so that one config works inside and out."""
    written = files.read_toml(folder / CONFIG)

    def named(path: object, writable: bool = False) -> dict[str, Any]:
        source, target = (os.path.abspath(Path(base, str(path))) for base in (folder, HOME))  # noqa: PTH100
        return folders.bind(source, target, writable)

    mounts = folders.own_mounts(".", CONFIG, SCHEMA, KEYS)
    is_usual = written["state"] == STATE
    mounts += folders.own_mounts(".", STATE) if is_usual else [named(written["state"], True)]
    if (pinned := written["policy"].get("study_schema", SCHEMA)) != SCHEMA:
        mounts.append(named(pinned))
    flags = ["--config", f"{HOME}/{CONFIG}", "--health-socket", folders.HEALTH_SOCKET]
    service: dict[str, Any] = {"command": ["agent", *flags], "volumes": mounts}
    data, database = written["data"], config.data.database or ""
    if config.data.path:
        mounts.append(named(data if isinstance(data, str) else data["path"]))
    elif database.startswith(_SQLITE):
        file = Path(database.removeprefix(_SQLITE))
        mounts.append(named(file.parent))  # its newest rows may be in a log beside it
    else:
        service["environment"] = {"PGPASSWORD": None}  # from the shell, or from .env
    if is_loopback(config.coordinator):
        service["network_mode"] = "host"
    return service
