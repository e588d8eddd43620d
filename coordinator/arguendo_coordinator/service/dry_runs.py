"""Asking the sites about a run or a plan that is not started."""

import threading
from collections.abc import Sequence

from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connections, RemoteNetwork, is_quorate
from arguendo_core.messages import Message
from arguendo_core.messages.dry_run import DryRun
from arguendo_core.messages.session import Cause, Refusal
from arguendo_core.messages.study import QuotePlan
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet, encode
from arguendo_core.wire.v1.transport_pb2 import Join


def ask(
    run_id: str,
    about: RunSpec | Plan,
    agents: Connections,
    config: CoordinatorConfig,
    given_up: threading.Event,
) -> dict[str, Packet]:
    """Each site's answer. One that is away is not waited for, and is answered for."""
    away = tuple(site for site in about.sites if site not in agents.connections)
    sites, question = _question(about, away)
    answers = {site: _absence(agents, site) for site in away if site in sites}
    present = [site for site in sites if site not in away]
    join = Join(run=run_id, patience_seconds=config.site_timeout_seconds)
    remote = RemoteNetwork(agents, config, join, given_up, lambda _: None)
    remote.assemble(present)
    return answers | dict(remote.exchange(0, dict.fromkeys(present, encode(question).packet)))


def _question(about: RunSpec | Plan, away: tuple[str, ...]) -> tuple[Sequence[str], Message]:
    """The sites that would have to take part, and what to ask them."""
    if isinstance(about, Plan):
        return about.sites, QuotePlan(about.told())
    spec = about.without(away) if is_quorate(about, away) else about
    return spec.sites, DryRun(spec.told())


def _absence(agents: Connections, site: str) -> Packet:
    why = agents.why_away.get(site, "check the agent there")
    return encode(Refusal(Cause.FAILED, f"it is not connected: {why}")).packet
