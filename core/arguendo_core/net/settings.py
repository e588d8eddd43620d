"""What the configs of the agent, the coordinator and the operator have in common."""

import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.migrations.config import upgraded

DEFAULT_COORDINATOR = "127.0.0.1:7300"
DEFAULT_DOMAIN = "arguendo.internal"
DOMAIN_PATTERN = r"[a-z0-9-]+(\.[a-z0-9-]+)*"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    # A scheme or a path would make gRPC dial something other than a host. The resolver raises
    # on a label that is empty or over 63 letters.
    plain = re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host, re.ASCII)
    if not (bracketed or plain) or not port.isdecimal() or int(port) > 65535:
        raise ValueError("an address is HOST:PORT, such as 127.0.0.1:7300")
    return str(ipaddress.IPv6Address(host[1:-1])) if bracketed else host, int(port)


def _check_address(address: str) -> str:
    split_address(address)
    return address


Address = Annotated[str, AfterValidator(_check_address)]


def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Tls(Settings):
    """PEM files. `domain` ends every name in the study's certificates."""

    ca: Path
    cert: Path
    key: Path
    domain: str = DEFAULT_DOMAIN
    # The coordinator holds the CA. The certificate then renews itself, and since another site's
    # proves nothing, a site sends rows only to the keys that its owner has accepted.
    from_coordinator: bool = False


class LinkSettings(Settings):
    # Whose config it is, in a message.
    party: ClassVar[str] = "a party"

    version: Literal[2] = 2
    tls: Tls | None = None
    # Allows links with no TLS. On loopback too, any user of the machine can then pose as a party.
    insecure_plaintext: bool = False
    # An HTTP CONNECT proxy for outbound links, such as "http://proxy:3128".
    proxy: str | None = Field(None, pattern="^http://", repr=False)
    # A silent peer is pinged after this long, and given up after as long again.
    keepalive_seconds: float = Field(10, ge=0.1, le=3600)

    def check_protected(self, address: str) -> None:
        if self.tls is None and not self.insecure_plaintext:
            who = "any user of this machine" if is_loopback(address) else "anyone on the network"
            raise InputError(
                f"TLS is not set up, so {who} could pose as a party at {address}, and start a "
                "run. Add a [tls] section. To accept that risk, set insecure_plaintext = true or "
                "pass --insecure-plaintext."
            )


_Config = TypeVar("_Config", bound=LinkSettings)


def load_config(kind: type[_Config], path: Path | None, flags: Mapping[str, Any]) -> _Config:
    """A TOML file, whose paths are relative to it, under the flags that were given."""
    values = {} if path is None else upgraded(files.read_toml(path))
    _check_party(kind, values, flags, path)
    if isinstance(values.get("data"), str):
        values["data"] = {"database" if "://" in values["data"] else "path": values["data"]}
    values = _overlaid(_anchored(values, path.parent) if path else values, flags)
    for name, field in kind.model_fields.items():
        if field.is_required() and name in flags and name not in values:
            raise InputError(f"{name} is not set. Pass --{name}, or set it in a --config file.")
    return files.validated(kind, values, path or "")


def _check_party(
    kind: type[LinkSettings], values: Mapping[str, Any], flags: Mapping[str, Any], path: Path | None
) -> None:
    """Refuse another party's config as that, and not for the first key that it lacks."""
    if values.keys() & {"name", "data", "policy"}:
        party = "a site"
    elif "roster" in values or ("state" in values and "coordinator" not in values):
        party = "the coordinator"
    else:
        party = "an operator"
    fields = kind.model_fields
    lacking = [n for n in fields if fields[n].is_required() and n not in {*values, *flags}]
    faults = [f"it does not set {name}" for name in lacking]
    faults += [f"it sets {name}" for name in values if name not in fields]
    if values and faults and party != kind.party:
        raise InputError(
            f"{path} looks like the config of {party}, since {faults[0]}. This command needs "
            f"that of {kind.party}."
        )


_PATHS = {"ca", "cert", "key", "path", "state", "roster", "health_socket", "study_schema"}


def _anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    anchored = dict(values)
    for name, value in values.items():
        if isinstance(value, dict):
            anchored[name] = _anchored(value, folder)
        elif name in _PATHS and isinstance(value, str):
            anchored[name] = folder / value
    return anchored


def _overlaid(values: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for name, value in flags.items():
        if isinstance(value, dict) and isinstance(section := merged.get(name, {}), dict):
            value = _overlaid(section, value) or None
        if value is not None:
            merged[name] = value
    return merged
