"""The agents' open connections, and a run's requests and replies over them."""

import queue
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import grpc

from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_core.errors import RunError, StateLostError
from arguendo_core.messages.session import Refusal
from arguendo_core.net import chain, parts
from arguendo_core.net.callers import CallerCertificate
from arguendo_core.net.protocol import Software
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import Hello, Join, Leave, Part, ToAgent

# An agent that is running dials again within this time.
_REDIAL_SECONDS = 4


@dataclass(frozen=True)
class Hangup:
    code: grpc.StatusCode
    reason: str


@dataclass(eq=False)
class Connection:
    hello: Hello
    certificate: CallerCertificate | None = None
    outbox: queue.SimpleQueue[list[ToAgent] | Hangup] = field(default_factory=queue.SimpleQueue)
    # How often the site has said that its owner has decided on a plan.
    decisions: int = 0

    @property
    def software(self) -> Software:
        return Software(self.hello.version, self.hello.protocol)


@dataclass
class Awaited:
    """What has come in for one step. The envelopes are by recipient, and then by sender."""

    envelopes: dict[str, dict[str, bytes]]
    replies: dict[str, Packet] = field(default_factory=dict)


class SitesAwayError(RunError):
    def __init__(self, sites: Collection[str], problem: str) -> None:
        names = f"{'sites' if len(sites) > 1 else 'site'} {', '.join(sorted(sites))}"
        super().__init__(f"{names} {problem}. Check the agent there, then submit the run again.")
        self.sites = sites


def is_quorate(job: RunSpec | Plan, absent: Collection[str]) -> bool:
    """Whether a run may go on without these sites. A study never may."""
    if isinstance(job, Plan):
        return not absent
    left = len(job.sites) - len(absent)
    return left >= (job.quorum or len(job.sites)) and job.hub not in absent


class InterruptedRunError(Exception):
    """The run was cancelled, or the coordinator is stopping."""


class Connections:
    def __init__(self) -> None:
        # Guards everything here, and is notified of every change.
        self.changed = threading.Condition()
        self.connections: dict[str, Connection] = {}
        self.left_at: dict[str, float] = {}
        # For a site that is away because it was dropped or refused.
        self.why_away: dict[str, str] = {}
        # Those of the reasons that are another protocol number, which no wait will mend.
        self.mismatches: dict[str, str] = {}
        # Of the certificate that each site last showed.
        self.expires: dict[str, datetime] = {}
        self.keys: dict[str, str] = {}
        self.awaited: dict[tuple[str, int, int], Awaited] = {}
        self._began = time.monotonic()

    def connect(self, connection: Connection) -> None:
        """The newer connection wins, since the older one may be dead and not yet noticed."""
        with self.changed:
            if older := self.connections.get(connection.hello.site):
                # An agent's own stale Hello can come in after its new one, and must not stop it.
                same = older.hello.instance == connection.hello.instance
                code = grpc.StatusCode.UNAVAILABLE if same else grpc.StatusCode.ALREADY_EXISTS
                older.outbox.put(Hangup(code, "connected anew"))
            self.connections[connection.hello.site] = connection
            self.why_away.pop(connection.hello.site, None)
            self.mismatches.pop(connection.hello.site, None)
            if connection.certificate:
                self.expires[connection.hello.site] = connection.certificate.expires
                self.keys[connection.hello.site] = connection.certificate.key
            self.changed.notify_all()

    def disconnect(self, connection: Connection) -> None:
        with self.changed:
            site = connection.hello.site
            if self.connections.get(site) is connection:
                del self.connections[site]
                self.left_at[site] = time.monotonic()
                self.changed.notify_all()

    def turned_away(self, site: str, refusal: Hangup) -> None:
        with self.changed:
            if site not in self.connections:
                self.why_away[site] = refusal.reason
                if refusal.code is grpc.StatusCode.FAILED_PRECONDITION:
                    self.mismatches[site] = refusal.reason

    def stand_aside(self, connection: Connection, why: Hangup) -> None:
        """Note a site's key and why it is away, though its last link may not have dropped yet."""
        site = connection.hello.site
        with self.changed:
            left = None if site in self.connections else self.left_at.get(site)
            self.connect(connection)
            self.disconnect(connection)
            self.left_at[site] = left or self.left_at[site]  # a reminder must not prolong a wait
            self.turned_away(site, why)

    def known(self) -> set[str]:
        """The sites that have dialled in, whether or not they are here."""
        with self.changed:
            return {*self.connections, *self.left_at, *self.why_away}

    def unheard(self, sites: Collection[str]) -> list[str]:
        """Those that have not dialled in. Just after our own start, they are given time to."""
        with self.changed:
            left = self._began + _REDIAL_SECONDS - time.monotonic()
            self.changed.wait_for(lambda: self.known().issuperset(sites), max(left, 0))
            return sorted(set(sites) - self.known())

    def explained(self, site: str) -> str:
        """The site's name, with the reason for its absence if that is known."""
        return f"{site} ({self.why_away[site]})" if site in self.why_away else site

    def warning(self, site: str) -> str:
        if site in self.why_away:
            return self.why_away[site]
        if (end := self.expires.get(site)) and chain.is_due(end):
            return f"the certificate of site {site} {chain.ending(end)}"
        return ""

    def reply(self, site: str, part: Part, packet: Packet) -> None:
        """A reply that nobody waits for, such as a repeat, is dropped."""
        with self.changed:
            if awaited := self.awaited.get((part.run, part.attempt, part.step)):
                awaited.replies.setdefault(site, packet)
                self.changed.notify_all()

    def decided(self, connection: Connection) -> None:
        with self.changed:
            connection.decisions += 1
            self.changed.notify_all()

    def keep_envelope(self, site: str, part: Part, packet: Packet) -> None:
        """In memory, until its recipient has taken the next step."""
        with self.changed:
            awaited = self.awaited.get((part.run, part.attempt, part.step))
            if awaited and {site, part.peer} <= awaited.envelopes.keys():
                awaited.envelopes[part.peer][site] = packet.data

    def leave(self, run: str, sites: Collection[str]) -> None:
        with self.changed:
            for site in self.connections.keys() & sites:
                self.connections[site].outbox.put([ToAgent(leave=Leave(run=run))])


class RemoteNetwork:
    """One attempt at a run. It outlasts a dropped link, but not an agent's restart.

    A `patient` one waits for a site that is away for as long as that takes.
    """

    def __init__(
        self,
        agents: Connections,
        config: CoordinatorConfig,
        join: Join,
        interrupted: threading.Event,
        on_wait: Callable[[list[str]], None],
        patient: bool = False,
    ) -> None:
        self._agents, self._config, self._join = agents, config, join
        self._interrupted, self._on_wait, self._patient = interrupted, on_wait, patient
        self._started = time.monotonic()
        self._joined: dict[str, Connection] = {}
        self._instances: dict[str, str] = {}
        self._envelopes: dict[str, dict[str, bytes]] = {}  # those of the last step

    def assemble(self, sites: Collection[str]) -> None:
        """Wait until all the sites are connected."""
        agents = self._agents
        with agents.changed:
            while not self._all_present(sites):
                if self._interrupted.is_set():
                    raise InterruptedRunError
                agents.changed.wait(0.25)
            self._instances = {site: agents.connections[site].hello.instance for site in sites}
            self._join.relaying[:] = [s for s in sites if agents.connections[s].hello.relays]

    def exchange(self, step: int, requests: Mapping[str, Packet]) -> Mapping[str, Packet]:
        agents, key = self._agents, (self._join.run, self._join.attempt, step)
        with agents.changed:
            awaited = agents.awaited[key] = Awaited({site: {} for site in self._join.relaying})
            try:
                return self._gather(step, requests, awaited.replies)
            finally:
                self._envelopes = awaited.envelopes
                del agents.awaited[key]

    def _gather(
        self, step: int, requests: Mapping[str, Packet], arrived: Mapping[str, Packet]
    ) -> dict[str, Packet]:
        asked: dict[str, Connection] = {}
        overdue = time.monotonic() + self._config.step_timeout_seconds
        disturbed = False
        while True:
            if self._interrupted.is_set():
                raise InterruptedRunError
            replies = {site: arrived[site] for site in requests if site in arrived}
            refused = any(packet.kind == Refusal.__name__ for packet in replies.values())
            if len(replies) == len(requests) and not refused:
                return replies
            if not self._all_present(requests):
                disturbed = step > 0
                if self._patient:
                    overdue = time.monotonic() + self._config.step_timeout_seconds
            elif refused and disturbed:
                raise StateLostError("a site gave up on a peer that has come back")
            elif refused and (step > 0 or len(replies) == len(requests)):
                return replies  # at the first step all are heard, so the same refusal is reported
            else:
                for site in requests.keys() - replies.keys():
                    connection = self._agents.connections[site]
                    if asked.get(site) is not connection:
                        asked[site] = connection
                        self._send(connection, step, requests)
            if time.monotonic() > overdue:
                limit = f"step_timeout_seconds ({self._config.step_timeout_seconds:g})"
                raise SitesAwayError(requests.keys() - replies.keys(), f"took longer than {limit}")
            self._agents.changed.wait(0.25)

    def _all_present(self, sites: Collection[str]) -> bool:
        agents, limit = self._agents, self._config.site_timeout_seconds
        away = [site for site in sites if site not in agents.connections]
        self._on_wait([agents.explained(site) for site in away])
        since = {site: max(agents.left_at.get(site, 0), self._started) for site in away}
        late = [site for site in away if time.monotonic() - since[site] > limit]
        if late and not self._patient:
            reasons = "".join(f": {agents.why_away[s]}" for s in late if s in agents.why_away)
            raise SitesAwayError(late, f"stayed away for more than {limit:g} s{reasons}")
        for site, instance in self._instances.items():
            if site in agents.connections and agents.connections[site].hello.instance != instance:
                raise StateLostError(f"site {site} has restarted")
        return not away

    def _send(self, connection: Connection, step: int, requests: Mapping[str, Packet]) -> None:
        site, join, frames = connection.hello.site, self._join, []
        if self._joined.get(site) is not connection:
            self._joined[site] = connection
            join.addresses.update({s: self._agents.connections[s].hello.address for s in requests})
            frames.append(ToAgent(join=join))
        envelopes = self._envelopes.get(site, {})
        pieces = parts.split_envelopes(envelopes, join.run, join.attempt, step - 1)
        pieces += parts.split(requests[site], join.run, join.attempt, step)
        connection.outbox.put([*frames, *(ToAgent(part=part) for part in pieces)])
