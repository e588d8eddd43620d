"""What goes into a party's folder beside its keys: a config, a study schema and a Compose file."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, MutableMapping
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w
import tomlkit

from arguendo_coordinator.membership import authority
from arguendo_core.data.printing import printed
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.host import files, state

CONFIG, SCHEMA = "config.toml", "schema.toml"
COMPOSE, TEMPLATES = "docker-compose.yml", "services.yml"
KEYS, STATE = "tls", "state"
TLS = {
    "ca": f"{KEYS}/{authority.CA}",
    "cert": f"{KEYS}/{authority.CERT}",
    "key": f"{KEYS}/{authority.KEY}",
    "from_coordinator": True,
}
# These are the Dockerfile's and those of services.yml.
HOME, RESULTS, HEALTH_SOCKET = "/etc/arguendo", "/work/result", "/tmp/health.sock"
IMAGE_USER = 10001


def _mark(folder: Path, party: str) -> Path:
    return folder / f".arguendo-{party}"


def is_claimed(folder: Path, party: str) -> bool:
    return _mark(folder, party).exists()


def claim(folder: Path, party: str, besides: Collection[str] = ()) -> None:
    """Make a private folder for a party. It must be that party's, or hold nothing `besides`."""
    files.check_path(folder)
    found = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or (found - set(besides) and not is_claimed(folder, party)):
        raise InputError(f"{folder} holds other files. Choose a new folder with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    _mark(folder, party).touch()


def update_config(path: Path, blank: str, settings: Mapping[str, Any]) -> None:
    """Write settings into a config, which starts as `blank`. None takes one out."""
    if path.exists():
        files.read_toml(path)  # for its message, if the file is not TOML
    config = tomlkit.parse(files.read_text(path) if path.exists() else blank)
    _update(config, settings)
    files.write_files(path.parent, {path.name: config.as_string().encode()})


def _update(table: MutableMapping[str, Any], settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if value is None:
            table.pop(name, None)
        elif isinstance(value, dict):
            if not isinstance(table.get(name), dict):
                table[name] = {}
            _update(table[name], value)
        else:
            table[name] = value


def schema_file(study: StudySchema) -> bytes:
    """Its expressions are printed from their trees."""
    values = study.model_dump(mode="json", exclude_defaults=True)
    if study.where:
        values["where"] = list(map(printed, study.where))
    for name, own in study.columns.items():
        if own.derivation:
            del values["columns"][name]["derivation"]
            values["columns"][name]["from"] = printed(own.derivation)
    return tomli_w.dumps({"version": study.version, **values}).encode()


def service_name(site: str) -> str:
    """A host name that depends on the site's name alone, so that the site keeps its ledger."""
    label = re.sub("[^a-z0-9]+", "-", site.lower())[:32].strip("-")
    mark = "" if label == site else hashlib.sha256(site.encode()).hexdigest()[:8]
    return "-".join(filter(None, ("site", label, mark)))


def bind(source: object, target: object, writable: bool = False) -> dict[str, Any]:
    return {"type": "bind", "source": str(source), "target": str(target), "read_only": not writable}


def own_mounts(home: str, *names: str) -> list[dict[str, Any]]:
    """Parts of a party's folder, or for "" all of it. Only its keys and state can be written."""
    return [bind(f"{home}/{n}", f"{HOME}/{n}".rstrip("/"), n in (KEYS, STATE)) for n in names]


def as_compose(document: Mapping[str, Any]) -> bytes:
    """JSON is YAML. Compose would take a dollar sign in a path for a variable."""
    return json.dumps(document, indent=2, ensure_ascii=False).replace("$", "$$").encode()


def container_user(folder: Path) -> tuple[int, int]:
    """The folder's owner and group, who can read its files, unless that is root."""
    found = folder.stat()
    return (found.st_uid, found.st_gid) if found.st_uid else (IMAGE_USER, IMAGE_USER)


def write_project(folder: Path, name: str, services: Mapping[str, Mapping[str, Any]]) -> None:
    """A Compose file that stands alone. Each service extends the template of its name."""
    owner = container_user(folder)
    user = ":".join(map(str, owner))
    extended = {
        role: {"extends": {"file": TEMPLATES, "service": role}, "user": user, **own}
        for role, own in services.items()
    }
    head = b"# Arguendo rewrites this file. Put your changes in docker-compose.override.yml.\n"
    contents = {
        TEMPLATES: (resources.files(__package__) / TEMPLATES).read_bytes(),
        COMPOSE: head + as_compose({"services": extended}) + b"\n",
    }
    if not (folder / ".env").exists():  # by default, two folders of one name share containers
        contents[".env"] = f"COMPOSE_PROJECT_NAME=arguendo-{name}-{os.urandom(4).hex()}\n".encode()
    files.write_files(folder, contents)
    # The private folder around them stays root's, since the image's user may be someone here.
    mounted = {mount["source"] for own in services.values() for mount in own["volumes"]}
    for path in (folder / source for source in mounted if source.startswith("./")):
        if path.is_file():
            path.chmod(0o644)
        else:
            state.hand_over(path, *owner)


def how_to_start(folder: Path, service: str, config: Path, own_state: Path) -> str:
    """A service reads its config only as it starts, and `up` alone would leave it running."""
    command = f"docker compose --project-directory {shlex.quote(str(folder))} up --detach"
    head = f"Start the {service}:"
    if state.is_in_use(own_state, service):
        head = f"The {service} is running, and any change holds only once you restart it:"
        command += " --force-recreate"
    plain = f"arguendo {service} --config {shlex.quote(str(config))}"
    return f"{head}\n  {command}\n  (without Docker: {plain})"
