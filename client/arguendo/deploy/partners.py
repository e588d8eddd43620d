"""A site's partners: the keys that the coordinator lists, and those that the owner has accepted."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

import grpc

from arguendo.deploy import owner
from arguendo.results.summary import aligned
from arguendo_agent.service.config import AgentConfig
from arguendo_core import __version__, text
from arguendo_core.errors import InputError, ProtocolError, RunError
from arguendo_core.host import files
from arguendo_core.net import credentials, links
from arguendo_core.net.chain import KEY_DIGITS
from arguendo_core.net.fingerprint import DIGITS, fingerprint
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.net.settings import Tls
from arguendo_core.settings.spec import check_name
from arguendo_core.statistics.sharing import divisor
from arguendo_core.wire.v1.transport_pb2 import Hello, PartnerList
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchStub

_CALL_SECONDS = 10
# In the state folder: the fingerprint that the owner last saw, and has not yet accepted.
_SHOWN = "partners.shown"


def listed(config: AgentConfig) -> dict[str, str]:
    """The coordinator's word for each site's key, which is empty if it knows none."""
    credentials.check_own(_tls(config), Identity("site", config.name))
    return checked(config, asked(config).keys)


def _tls(config: AgentConfig) -> Tls:
    if config.tls is None:
        raise InputError(
            f"site {config.name} has no [tls] section, so it has no key, can prove no partner, "
            "and adds the whole noise. To share the noise, give every party a certificate."
        )
    return config.tls


def checked(config: AgentConfig, keys: Mapping[str, str]) -> dict[str, str]:
    """Raises for a list that cannot be true."""
    tls = _tls(config)
    try:
        for site, key in keys.items():
            check_name(site)
            if not re.fullmatch("([0-9a-f]{64})?", key):
                raise ValueError(key)
    except ValueError:
        raise ProtocolError("the coordinator sent a malformed list of sites.") from None
    if not keys.get(config.name):
        raise RunError(
            f"the coordinator has not heard from site {config.name} since it started, so there is "
            "no list to compare. Start the agent, and let it connect."
        )
    # Each site vouches for its own line. That is what gives an equal fingerprint its meaning.
    if keys.get(config.name) != credentials.own_key(tls):
        raise RunError(
            f"the coordinator does not list site {config.name} with the key in {tls.key}. "
            "Start the agent, and let it connect. If it has, someone else is using this site's "
            "name: accept nothing, and tell the other sites."
        )
    return dict(keys)


def asked(config: AgentConfig, seconds: float = _CALL_SECONDS) -> PartnerList:
    hello = Hello(site=config.name, version=__version__, protocol=PROTOCOL)
    with links.dial(config, config.coordinator, THE_COORDINATOR) as channel:
        try:
            return DispatchStub(channel).ListPartners(hello, timeout=seconds)
        except grpc.RpcError as error:
            kind = RunError if error.code() in links.UNANSWERED else InputError
            cause = links.why_failed(error, config, config.coordinator, THE_COORDINATOR)
            raise kind(f"{cause}.") from None


def known(keys: Mapping[str, str]) -> dict[str, str]:
    """The part of a list that has a fingerprint, and can be accepted."""
    return {site: key for site, key in keys.items() if key}


def accepted(config: AgentConfig) -> dict[str, str]:
    with owner.reading(config) as ledger:
        return ledger.partners()


def note_shown(config: AgentConfig, keys: Mapping[str, str]) -> None:
    """So that `accept` takes this list or none. Who cannot write here cannot accept either."""
    with suppress(OSError):
        (config.state / _SHOWN).write_text(fingerprint(known(keys)))


def accept(config: AgentConfig, keys: Mapping[str, str], compared: str = "", by: str = "") -> None:
    """Accept a list, if it has the fingerprint that was compared, or else the one last shown."""
    shown, digits = config.state / _SHOWN, re.sub(r"[\s-]", "", compared)
    if compared and not re.fullmatch(f"[0-9]{{{DIGITS}}}", digits):
        raise InputError(f"{compared!r} is no fingerprint. Give all of its {DIGITS} digits.")
    if not compared and shown.exists():
        digits = files.read_text(shown).replace("-", "")
    if digits and digits != fingerprint(known(keys)).replace("-", ""):
        raise InputError(
            "the sites and keys that the coordinator now lists do not have the fingerprint "
            f"{'that you gave' if compared else 'that you were last shown'}, so nothing is "
            "accepted. Look at the list again, and compare anew."
        )
    with owner.deciding(config) as ledger:
        ledger.accept_partners(known(keys), owner.signed(by or owner.UNNAMED))
    shown.unlink(missing_ok=True)


def withdraw(config: AgentConfig, sites: Collection[str], by: str) -> dict[str, str]:
    """Withdraw these partners, or all if none is named. Gives the keys that stay accepted."""
    keys = accepted(config)
    for site in sites:
        if site not in keys or site == config.name:
            raise InputError(f"{site!r} is not an accepted partner of site {config.name}.")
    kept = {site: key for site, key in keys.items() if sites and site not in sites}
    if keys:
        with owner.deciding(config) as ledger:
            ledger.accept_partners(kept, owner.signed(by or owner.UNNAMED))
    return kept


def rows(config: AgentConfig, keys: Mapping[str, str], own: Mapping[str, str]) -> list[list[str]]:
    """Each site, its key and its state: the listed `keys`, beside the `own` that are accepted."""
    return [
        [site, (keys.get(site) or own.get(site, "-"))[:KEY_DIGITS], _state(config, site, keys, own)]
        for site in sorted({*keys, *own})
    ]


def table(config: AgentConfig, keys: Mapping[str, str], own: Mapping[str, str]) -> str:
    lines = aligned([["Site", "Key", "State"], *rows(config, keys, own)], left=3)
    return f"{lines}\n\nFingerprint: {fingerprint(known(keys))}"


def _state(config: AgentConfig, site: str, keys: Mapping[str, str], own: Mapping[str, str]) -> str:
    if site == config.name:
        return "this site"
    if not keys.get(site):
        absence = "away" if site in keys else "no longer in the study"
        return f"{absence}, and not in the fingerprint{'; accepted' if site in own else ''}"
    if site not in own:
        state = "not accepted"
    else:
        state = "accepted" if own[site] == keys[site] else "NOT ACCEPTED: its key has changed"
    if config.policy.partners is not None and site not in config.policy.partners:
        state += "; policy.partners refuses runs with it"
    return state


def standing(config: AgentConfig, own: Mapping[str, str]) -> str:
    """What the accepted keys mean for the site's noise."""
    others, colluders = sorted(own.keys() - {config.name}), config.policy.colluders
    if not others or config.tls is None:
        return "No partner is accepted, so this site adds the whole noise"
    partners = f"{text.count(len(others), 'partner is', 'partners are')} accepted"
    partners += f" ({text.listed(others)}), and {colluders} may collude"
    if (parts := divisor(len(others), colluders)) == 1:
        return f"{partners}, so this site still adds the whole noise"
    return f"{partners}, so this site adds as little as 1/{parts} of the noise"
