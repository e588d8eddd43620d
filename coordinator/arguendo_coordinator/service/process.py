"""The coordinator's process."""

import logging
import threading
from contextlib import ExitStack
from functools import partial

from arguendo_coordinator.membership.door import Door
from arguendo_coordinator.membership.renewals import Renewals, renew_own
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connections
from arguendo_coordinator.service.control import ControlService
from arguendo_coordinator.service.dispatch import Dispatch
from arguendo_coordinator.service.roster import RosterFile
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Store
from arguendo_core.errors import ArguendoError
from arguendo_core.host.state import sole_use
from arguendo_core.net import credentials, links
from arguendo_core.net.identity import THE_COORDINATOR
from arguendo_core.net.renewal import OwnCertificate
from arguendo_core.settings.strategies import MAX_SITES
from arguendo_core.wire.v1.control_pb2_grpc import add_ControlServicer_to_server
from arguendo_core.wire.v1.membership_pb2_grpc import add_RenewalServicer_to_server
from arguendo_core.wire.v1.transport_pb2_grpc import add_DispatchServicer_to_server

log = logging.getLogger("arguendo.coordinator")


def _own_certificate(config: CoordinatorConfig) -> OwnCertificate | None:
    if config.tls is None:
        return None
    ask = partial(renew_own, config.tls, config.joining.ca) if config.joining else None
    if ask and credentials.wants_renewal(config.tls):  # it may have ended since the last start
        try:
            ask()
        except ArguendoError as error:
            log.warning("certificate not renewed", extra={"detail": str(error)})
    return OwnCertificate(config.tls, THE_COORDINATOR, ask=ask)


class CoordinatorService:
    def __init__(self, config: CoordinatorConfig) -> None:
        self._own = own = _own_certificate(config)
        roster = RosterFile(config.roster)
        self._held = ExitStack()
        self._held.enter_context(sole_use(config.state, "coordinator"))
        # Each agent holds a thread for as long as it is connected, and a second as it reconnects.
        self._server = links.new_server(config, 2 * MAX_SITES + 64)
        self.address = links.bind(self._server, config, config.listen, own)
        self._door: Door | None = None
        if config.joining and own:
            self._door = Door(config, config.joining, roster, own)
            renewals = Renewals(config, config.joining.ca, roster)
            add_RenewalServicer_to_server(renewals, self._server)
        store, agents = Store(config.state), Connections()
        self._held.callback(store.close)
        self._runs = Runs(config, store, agents)
        self._stopped = threading.Event()
        self._health = links.Health(config, config.health_socket, self._runs.trouble)
        self._health.add_to(self._server)
        dispatch = Dispatch(config, roster, agents, self._runs, own)
        add_DispatchServicer_to_server(dispatch, self._server)
        control = ControlService(config, roster, agents, self._runs)
        add_ControlServicer_to_server(control, self._server)
        if config.metrics_listen:
            from arguendo_coordinator.service.monitoring import Monitor

            monitor = Monitor(config.metrics_listen, roster, agents, self._runs, store, own)
            self._held.callback(monitor.close)

    def serve(self) -> None:
        """Resumes the runs that were in progress, and returns after `stop`."""
        if self._own:
            self._own.watch(self._stopped)
        self._runs.resume()
        self._server.start()
        if self._door:
            self._door.server.start()
            log.info("door open", extra={"address": self._door.address})
        self._health.set(True)
        log.info("listening", extra={"address": self.address})
        try:
            self._stopped.wait()
        finally:
            self._runs.stop()
            if self._door:
                self._door.server.stop(0).wait()
            self._server.stop(0).wait()
            self._health.close()
            self._held.close()

    def stop(self) -> None:
        self._stopped.set()
