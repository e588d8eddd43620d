"""The lead's folder: a study's CA, its coordinator and an operator, and the words that invite."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from arguendo.deploy import folders
from arguendo.deploy.folders import CONFIG, HOME, KEYS, SCHEMA, STATE
from arguendo.plans.file import is_plan, read_plan
from arguendo.plans.settling import settle
from arguendo.results.summary import aligned
from arguendo_coordinator.membership import authority
from arguendo_coordinator.membership.invitations import Record
from arguendo_coordinator.service.config import CoordinatorConfig, Joining
from arguendo_coordinator.service.roster import Roster
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.net import chain, tokens
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import DEFAULT_COORDINATOR, is_loopback, load_config, split_address
from arguendo_core.reading import load_study

_CA = "ca"
# For sites that are yet to be invited.
_STAND_INS = ("site 1", "site 2", "site 3")
_OPERATOR = Identity("operator", "lead")
_HEAD = """\
# `arguendo init` updates this file. It keeps the settings and comments that you add.
version = 2
"""


def expected(path: Path) -> StudySchema:
    """A study schema. That of a plan gains the columns which the plan reads at every site."""
    if not is_plan(path):
        return load_study(path)
    written = read_plan(path)
    plan = settle(written, [*written.sites, *_STAND_INS], deployed=True)
    study, read = written.schema, set[str]()
    for spec in (one.spec for one in plan.analyses if one.spec.sites == plan.sites):
        read |= {*spec.outcome_columns, *(spec.formula.columns if spec.formula else ())}
        read |= set(filter(None, (spec.person, spec.weights, spec.subgroups)))
    bare = {study.column(name)[0]: ColumnSettings() for name in sorted(read)}
    return study.model_copy(update={"columns": bare | study.columns})


def set_up(
    folder: Path, address: str | None, port: int | None, study: StudySchema | None
) -> Joining:
    """Make what the folder lacks. What is None stays as it was, and so does every key."""
    home, ca = folder / "coordinator", folder / _CA
    before = None
    if (home / CONFIG).exists():
        before = load_config(CoordinatorConfig, home / CONFIG, {}).joining
        if before is None:
            raise InputError(f"{folder} holds another study. Choose a new folder with --out.")
    settings = _ports(address, port, before)
    folders.claim(folder, "lead")
    authority.complete(ca, authority.CA_DAYS)
    for who in (THE_COORDINATOR, _OPERATOR):
        keys = folder / who.role / KEYS
        authority.enrol(who, ca, keys, ca / authority.ROSTER, authority.CERTIFICATE_DAYS)
    for writable in (home / STATE, folder / "result"):
        writable.mkdir(mode=0o700, exist_ok=True)
    if study is not None:
        files.write_files(home, {SCHEMA: folders.schema_file(study.shared())})
        settings["study_schema"] = SCHEMA
    coordinator: dict[str, Any] = {"joining": settings}
    operator: dict[str, Any] = {}
    if before is None:
        coordinator |= {"state": STATE, "roster": f"../{_CA}/{authority.ROSTER}"}
    if before is None or before.address != settings["address"]:
        coordinator["listen"], operator["coordinator"] = _addresses(settings["address"])
    # The coordinator's last, since it shows how far an earlier attempt came.
    for role, own in {"operator": operator, "coordinator": coordinator}.items():
        folders.update_config(folder / role / CONFIG, _HEAD, {"tls": folders.TLS} | own)
    joining = load_config(CoordinatorConfig, home / CONFIG, {}).joining
    assert joining is not None
    folders.write_project(folder, "lead", _services(joining))
    return joining


def _ports(address: str | None, port: int | None, before: Joining | None) -> dict[str, Any]:
    """The [joining] section, but for the schema."""
    known = before.address if before else DEFAULT_COORDINATOR
    address = address or known
    if not address.rpartition(":")[2].isdecimal():
        address += f":{split_address(known)[1]}"
    try:
        host, own = split_address(address)
    except ValueError:
        raise InputError("give --address as HOST or HOST:PORT, as in study.example.org.") from None
    if host in ("0.0.0.0", "::") or not own:
        raise InputError("give --address the name and port at which the sites reach this machine.")
    if port is None:
        port = before.port if before and own == split_address(known)[1] else own + 1
    if port == own or port > 65535:
        raise InputError(f"sites join at a port other than {own}. Choose one with --join-port.")
    return {"ca": f"../{_CA}", "address": address, "port": port}


def _addresses(public: str) -> tuple[str, str]:
    """Where the coordinator listens, and where its own machine dials it."""
    host, port = split_address(public)
    if is_loopback(public):
        return (f"127.0.0.1:{port}" if host == "localhost" else public,) * 2
    return f"0.0.0.0:{port}", f"127.0.0.1:{port}"


def _services(joining: Joining) -> dict[str, dict[str, Any]]:
    own, port = _addresses(joining.address)[0], split_address(joining.address)[1]
    host = f"{own.rpartition(':')[0]}:" if is_loopback(own) else ""
    flags = ["--listen", f"0.0.0.0:{port}", "--health-socket", folders.HEALTH_SOCKET]
    ca = folders.bind(f"./{_CA}", Path(HOME).with_name(_CA), writable=True)
    results = folders.bind("./result", folders.RESULTS, writable=True)
    return {
        "coordinator": {
            "command": ["coordinator", "--config", f"{HOME}/{CONFIG}", *flags],
            "ports": [f"{host}{number}:{number}" for number in (port, joining.port)],
            "volumes": [*folders.own_mounts("./coordinator", "", KEYS, STATE), ca],
        },
        "operator": {
            "profiles": ["operator"],
            "network_mode": "service:coordinator",  # so that one config works inside and out
            "volumes": [*folders.own_mounts("./operator", "", KEYS), results],
        },
    }


def message(token: str, until: datetime) -> str:
    """All that a site needs to be told."""
    invitation = tokens.read(token)
    return f"""\
To site {invitation.site}: please join our study by {chain.moment(until)}. The token works
once, so keep it to yourself. Your machine must be able to dial {invitation.coordinator}, and port
{invitation.door_port} there to join. Put your table's file in the place of TABLE:

  arguendo join {token} --data TABLE"""


def table(records: Sequence[Record], roster: Roster) -> str:
    rows = [["Site", "Invited", "State", "From", "Key"]]
    for one in records:
        key = one.key[: chain.KEY_DIGITS] if one.key else "-"
        state = _state(one, roster)
        rows.append([one.site, chain.moment(one.invited), state, one.address or "-", key])
    return aligned(rows, left=5)


def _state(record: Record, roster: Roster) -> str:
    removed = record.site not in roster.sites
    if record.joined:
        since = "; revoked" if record.key in roster.revoked else "; removed" if removed else ""
        return f"joined on {chain.moment(record.joined)}{since}"
    return "withdrawn" if record.withdrawn or removed else chain.ending(record.expires)
