"""A whole run in this process: the same agents, gates and bytes, on an in-memory network."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing

from arguendo_agent.admission import Agent
from arguendo_agent.disclosure.keys import UNSIGNED
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.disclosure.refusals import refusal_for
from arguendo_agent.dry_run import header
from arguendo_agent.session import Session
from arguendo_coordinator.runs.exchange import site_error
from arguendo_coordinator.runs.run import RunOutputs, execute
from arguendo_core import text
from arguendo_core.data.site_data import SiteData
from arguendo_core.errors import ArguendoError, DataError
from arguendo_core.formats.metrics import Progress
from arguendo_core.settings.spec import COORDINATOR, DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.wire.codec import Packet

# Called with the sender, the recipient and the packet of every message.
Observer = Callable[[str, str, Packet], None]


class MemoryNetwork:
    def __init__(
        self, agents: Mapping[str, Agent], run: str = "local", observer: Observer | None = None
    ) -> None:
        self.sessions = {name: Session(agent, run) for name, agent in agents.items()}
        self._observer = observer or (lambda sender, recipient, packet: None)

    def assemble(self, sites: Collection[str]) -> None:
        """They are all here."""

    def exchange(self, step: int, requests: Mapping[str, Packet]) -> Mapping[str, Packet]:
        replies = {}
        for site, request in requests.items():
            self._observer(COORDINATOR, site, request)
            for recipient, packet in self._handle(site, step, request).items():
                self._observer(site, recipient, packet)
                if recipient == COORDINATOR:
                    replies[site] = packet
                else:
                    self.sessions[recipient].deliver(site, step, packet)
        return replies

    def _handle(self, site: str, step: int, request: Packet) -> Mapping[str, Packet]:
        try:
            return self.sessions[site].handle(step, request)
        except DataError:
            raise  # the caller holds every site's table, and so may see the details
        except ArguendoError as error:
            raise site_error(site, refusal_for(error)) from error


class _AmongOwnSites(Ledger):
    """Every site is the caller's own and no link lies between them, so each is a partner."""

    def partners_in(self, run: str, sites: Collection[str]) -> dict[str, str]:
        return dict.fromkeys(sites, UNSIGNED)


def local_agent(name: str, data: SiteData, policy: Policy) -> Agent:
    """Its table was read before a run's study schema was whole: a model may bring derivations."""

    def opened(spec: RunSpec) -> SiteData:
        return data.under(spec.study) if spec.study.derivations else data

    return Agent(name, opened, policy, _AmongOwnSites(None))


def headers(data: Mapping[str, SiteData], spec: RunSpec) -> dict[str, tuple[str, ...]]:
    """The columns that each of a run's sites would offer it, as in a dry run.

    With exact sums, the other sites may lack a column that is empty or identifies the rows.
    """
    offered = {}
    for site in spec.sites:
        agent = local_agent(site, data[site], Policy())
        with closing(agent.ledger):
            offered[site] = header(agent, spec)
    everywhere = set.intersection(*({*map(text.key, names)} for names in offered.values()))
    for site, names in offered.items():
        if not spec.epsilon and not everywhere.issuperset(map(text.key, names)):
            columns = data[site].profile(spec.target, spec.response).columns
            idle = {text.key(c.name) for c in columns if c.identifier or not c.kind} - everywhere
            offered[site] = tuple(name for name in names if text.key(name) not in idle)
    return offered


def run_in_process(
    spec: RunSpec,
    data: Mapping[str, SiteData],
    min_group: int = DEFAULT_MIN_GROUP,
    on_progress: Callable[[Progress], None] = lambda _: None,
    observer: Observer | None = None,
) -> RunOutputs:
    """Each site allows what the strategy needs, as under `arguendo run`."""
    policy = Policy.granting(spec.strategy, min_group, spec)
    agents = {name: local_agent(name, data[name], policy) for name in spec.sites}
    try:
        return execute(spec, MemoryNetwork(agents, observer=observer), on_progress)
    finally:
        for agent in agents.values():
            agent.ledger.close()
