"""The one service that asks for no certificate. It spends tokens, and can do nothing else."""

import logging
import threading
import time
from collections import deque
from typing import NoReturn
from urllib.parse import unquote

import grpc

from arguendo_coordinator.membership import authority
from arguendo_coordinator.membership.invitations import Invitations, RefusedError, RevokedKeyError
from arguendo_coordinator.service.config import CoordinatorConfig, Joining
from arguendo_coordinator.service.roster import Roster, RosterFile
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError
from arguendo_core.net import links
from arguendo_core.net.protocol import Software
from arguendo_core.net.renewal import OwnCertificate
from arguendo_core.reading import load_study
from arguendo_core.wire.v1.membership_pb2 import Admission, Certificates, Entrance
from arguendo_core.wire.v1.membership_pb2_grpc import DoorServicer, add_DoorServicer_to_server

log = logging.getLogger("arguendo.coordinator")

# Calls in a minute: from one address, and from all.
CALLS_FROM_ONE, CALLS_FROM_ALL = 30, 300
# Room for a token, and a request for the longest RSA key.
MOST_BYTES = 8192
_CALLS_AT_ONCE, _SILENT_SECONDS = 64, 3
_LIMITS = {
    "grpc.max_receive_message_length": MOST_BYTES,
    "grpc.max_allowed_incoming_connections": 512,
    "grpc.server_handshake_timeout_ms": 10_000,
    "grpc.max_connection_age_ms": 30_000,
    "grpc.max_connection_age_grace_ms": 10_000,
}


class _Throttle:
    """A call that is turned away is not counted, so one address cannot use up the others' room."""

    def __init__(self) -> None:
        self._calls: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()

    def lets_in(self, host: str) -> bool:
        with self._lock:
            now, calls = time.monotonic(), self._calls
            while calls and now - calls[0][0] > 60:
                calls.popleft()
            own = sum(caller == host for _, caller in calls)
            if room := own < CALLS_FROM_ONE and len(calls) < CALLS_FROM_ALL:
                calls.append((now, host))
            return room


class Door(DoorServicer):
    """It has its own server, so that no stranger can reach another service or take its threads."""

    def __init__(
        self, config: CoordinatorConfig, joining: Joining, roster: RosterFile, own: OwnCertificate
    ) -> None:
        self._joining, self._roster = joining, roster
        self._invitations, self._throttle = Invitations(config), _Throttle()
        self._offered()  # a fault is better found now than by a site
        self.server = links.new_server(config, _CALLS_AT_ONCE, _LIMITS, _SILENT_SECONDS)
        add_DoorServicer_to_server(self, self.server)
        address = f"{config.listen.rpartition(':')[0]}:{joining.port}"
        self.address = links.bind(self.server, config, address, own, strangers=True)

    def _offered(self) -> Admission:
        """What every site is given."""
        path = self._joining.study_schema
        study = load_study(path).shared() if path else StudySchema()
        return Admission(
            certificates=Certificates(ca=authority.bundle(self._joining.ca)),
            study_schema=study.model_dump_json(exclude_defaults=True),
        )

    def Enter(self, request: Entrance, context: grpc.ServicerContext) -> Admission:
        host = unquote(context.peer().partition(":")[2].rpartition(":")[0])

        def refuse(code: grpc.StatusCode, reason: str) -> NoReturn:
            log.warning("join refused", extra={"detail": reason, "from": host})
            context.abort(code, reason)

        if not self._throttle.lets_in(host):  # unlogged, or the log would have no limit
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many calls")
        software = Software(request.version, request.protocol)
        if mismatch := software.mismatch("the site", "the coordinator"):
            refuse(grpc.StatusCode.PERMISSION_DENIED, mismatch)
        try:
            roster = self._roster.current() or Roster()
            record = self._invitations.spend(request.token, request.request, host, roster)
            admission = self._offered()
        except RevokedKeyError as error:
            refuse(grpc.StatusCode.ABORTED, str(error))
        except RefusedError as error:
            refuse(grpc.StatusCode.PERMISSION_DENIED, str(error))
        except Exception as error:  # its words may name the coordinator's files
            detail = str(error) if isinstance(error, ArguendoError) else ""
            log.exception("join failed", extra={"detail": detail, "from": host})
            context.abort(grpc.StatusCode.INTERNAL, "it has a fault, which its log names")
        log.info("site joined", extra={"site": record.site, "key": record.key, "from": host})
        admission.certificates.own = record.certificate or b""
        return admission
