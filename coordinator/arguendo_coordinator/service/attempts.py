"""One run over the agents' links, replayed from its first step after a fault."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from arguendo_coordinator.runs.run import execute
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import (
    Connections,
    RemoteNetwork,
    SitesAwayError,
    is_quorate,
)
from arguendo_coordinator.service.store import Run
from arguendo_core.errors import RunError, StateLostError
from arguendo_core.formats.metrics import Progress
from arguendo_core.host.interrupt import interruptible
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1.transport_pb2 import Join

log = logging.getLogger("arguendo.coordinator")

# A step that kills an agent would kill it on every replay.
MAX_ATTEMPTS = 20


@dataclass(frozen=True)
class _Shielded:
    """A network whose waits, which hold locks, are not interrupted from another thread."""

    remote: RemoteNetwork

    def assemble(self, sites: Collection[str]) -> None:
        with interruptible(False):
            self.remote.assemble(sites)

    def exchange(self, step: int, requests: Mapping[str, Packet]) -> Mapping[str, Packet]:
        with interruptible(False):
            return self.remote.exchange(step, requests)


def until_done(
    run: Run,
    agents: Connections,
    config: CoordinatorConfig,
    interrupted: threading.Event,
    save: Callable[[], None],
) -> dict[str, bytes]:
    """The run's files. Each attempt is saved before it begins."""
    cause = "the coordinator has restarted"
    while run.attempt < MAX_ATTEMPTS:
        run.attempt += 1
        save()
        try:
            return _attempt(run, agents, config, interrupted)
        except StateLostError as error:
            cause = str(error)
        except SitesAwayError as error:
            absent = tuple(sorted({*run.absent, *error.sites}))
            if not is_quorate(run.spec, absent):
                raise
            run.absent, cause = absent, str(error)
            agents.leave(run.id, absent)
        log.warning("replaying", extra={"run": run.id, "detail": cause})
    raise RunError(f"the run was started {MAX_ATTEMPTS} times. The last fault: {cause}")


def _attempt(
    run: Run, agents: Connections, config: CoordinatorConfig, interrupted: threading.Event
) -> dict[str, bytes]:
    log.info("run started", extra={"run": run.id, "attempt": run.attempt})

    def on_wait(away: list[str]) -> None:
        run.detail = f"waiting for {', '.join(away)}" if away else ""

    def on_progress(progress: Progress) -> None:
        run.progress, run.warning = progress, progress.warning or run.warning

    # Longer than we take to give a frozen site up, so that its peers do not fail first.
    patience = config.site_timeout_seconds + 3 * config.keepalive_seconds
    join = Join(run=run.id, attempt=run.attempt, patience_seconds=patience)
    # A study that failed would forfeit its approvals, and what this run has spent.
    remote = RemoteNetwork(agents, config, join, interrupted, on_wait, patient=bool(run.study))
    network = _Shielded(remote)
    with interruptible():
        return execute(run.spec.without(run.absent), network, on_progress, run.absent).files()
