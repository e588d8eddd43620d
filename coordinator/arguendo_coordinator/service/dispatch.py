"""The service that agents dial."""

import logging
import queue
import threading
from collections.abc import Iterator

import grpc

from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections, Hangup
from arguendo_coordinator.service.roster import RosterFile
from arguendo_coordinator.service.scheduler import Runs
from arguendo_core import __version__
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.session import PAUSED
from arguendo_core.net import chain, links, parts
from arguendo_core.net.callers import CallerCertificate
from arguendo_core.net.identity import Identity
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.net.renewal import OwnCertificate
from arguendo_core.net.settings import split_address
from arguendo_core.settings.spec import check_name
from arguendo_core.wire.v1.transport_pb2 import (
    FromAgent,
    Hello,
    PartnerList,
    Revoked,
    ToAgent,
    Welcome,
)
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchServicer

log = logging.getLogger("arguendo.coordinator")

_MAX_HEAD_LENGTH = 128
_OFF_ROSTER = Hangup(grpc.StatusCode.PERMISSION_DENIED, "this site is not on the study's roster")
_PAUSED = Hangup(grpc.StatusCode.UNAVAILABLE, PAUSED)


class Dispatch(DispatchServicer):
    def __init__(
        self,
        config: CoordinatorConfig,
        roster: RosterFile,
        agents: Connections,
        runs: Runs,
        own: OwnCertificate | None = None,
    ) -> None:
        self._own = own
        self._config, self._roster, self._agents, self._runs = config, roster, agents, runs

    def Attend(
        self, request_iterator: Iterator[FromAgent], context: grpc.ServicerContext
    ) -> Iterator[ToAgent]:
        hello = next(request_iterator, FromAgent()).hello
        connection = self._admitted(hello, context)
        if hello.paused:
            self._agents.stand_aside(connection, _PAUSED)
            context.abort(_PAUSED.code, _PAUSED.reason)
        with self._agents.changed:  # no run may begin or end between the Welcome and the rest
            revoked = self._roster.revoked()
            welcome = Welcome(
                revoked=revoked,
                runs=self._runs.active_for(hello.site),
                version=__version__,
                protocol=PROTOCOL,
                ledger_head=self._runs.ledger_heads.get(hello.site, ""),
            )
            connection.outbox.put([ToAgent(welcome=welcome)])
            self._agents.connect(connection)
        known = {"site": hello.site, "version": connection.software.name}
        if certificate := connection.certificate:
            known["key"] = certificate.key
        log.info("site connected", extra=known)
        if warning := self._agents.warning(hello.site):
            log.warning("site's certificate expiring", extra={**known, "detail": warning})
        reader = threading.Thread(target=self._read, args=(request_iterator, connection))
        reader.daemon = True
        reader.start()
        try:
            while not isinstance(item := self._next(connection), Hangup):
                yield from item
                if revoked != (revoked := self._roster.revoked()):
                    yield ToAgent(revoked=Revoked(keys=revoked))
        finally:
            self._agents.disconnect(connection)
            log.info("site disconnected", extra={"site": hello.site})
        if item.code is grpc.StatusCode.PERMISSION_DENIED:
            log.warning("site dropped", extra={"site": hello.site, "detail": item.reason})
            self._agents.turned_away(hello.site, item)
        context.abort(item.code, item.reason)

    def ListPartners(self, request: Hello, context: grpc.ServicerContext) -> PartnerList:
        self._admitted(request, context)
        roster, revoked = self._roster.current(), self._roster.revoked()
        with self._agents.changed:
            keys = {site: key for site, key in self._agents.keys.items() if key not in revoked}
        sites = roster.sites if roster else ()
        connected = request.site in self._agents.connections
        return PartnerList(keys={site: keys.get(site, "") for site in sites}, connected=connected)

    def _admitted(self, hello: Hello, context: grpc.ServicerContext) -> Connection:
        connection = Connection(hello, CallerCertificate.of(context))
        if refusal := self._refusal(connection, context):
            log.warning("site refused", extra={"detail": refusal.reason, "from": context.peer()})
            context.abort(refusal.code, refusal.reason)
        return connection

    def _refusal(self, connection: Connection, context: grpc.ServicerContext) -> Hangup | None:
        hello = connection.hello
        try:
            check_name(hello.site)
            if hello.address:
                split_address(hello.address)
        except ValueError as error:
            return Hangup(grpc.StatusCode.INVALID_ARGUMENT, f"a bad Hello: {error}"[:200])
        if not links.is_caller(context, self._config, Identity("site", hello.site)):
            reason = f"the certificate is not that of site {hello.site}"
            return Hangup(grpc.StatusCode.PERMISSION_DENIED, reason)
        refusal = self._lapse(connection)
        mismatch = connection.software.mismatch(f"site {hello.site}", "the coordinator")
        if mismatch and not refusal:
            refusal = Hangup(grpc.StatusCode.FAILED_PRECONDITION, mismatch)
        if refusal:
            self._agents.turned_away(hello.site, refusal)
        return refusal

    def _lapse(self, connection: Connection) -> Hangup | None:
        """Why a site that has proved its name may not be here, or not any more."""
        site, certificate = connection.hello.site, connection.certificate
        if not self._roster.has_site(site):
            return _OFF_ROSTER
        if certificate and (fault := certificate.fault(self._roster.revoked())):
            reason = f"the certificate of site {site} {fault}"
        elif self._own and chain.is_past((end := min(self._own.expiries)).time):
            whose = "the study's CA" if end.depth else "the coordinator"
            reason = f"the certificate of {whose} {chain.ending(end.time)}"
        else:
            return None
        return Hangup(grpc.StatusCode.PERMISSION_DENIED, reason)

    def _next(self, connection: Connection) -> list[ToAgent] | Hangup:
        try:
            item = connection.outbox.get(timeout=1)
        except queue.Empty:
            item = []
        return self._lapse(connection) or item

    def _read(self, frames: Iterator[FromAgent], connection: Connection) -> None:
        site, assembler = connection.hello.site, parts.Assembler()
        hangup = Hangup(grpc.StatusCode.UNAVAILABLE, "the link dropped")
        try:
            for frame in frames:
                if frame.WhichOneof("frame") not in ("part", "decided"):
                    raise ProtocolError("a frame out of turn")
                if self._lapse(connection):
                    break
                if 0 < len(frame.ledger_head) <= _MAX_HEAD_LENGTH:
                    self._runs.ledger_heads[site] = frame.ledger_head
                if frame.HasField("decided"):
                    self._agents.decided(connection)
                    continue
                packet = assembler.add(frame.part)
                if packet and frame.part.peer:
                    self._agents.keep_envelope(site, frame.part, packet)
                elif packet:
                    self._agents.reply(site, frame.part, packet)
        except ProtocolError as error:
            log.warning("site broke the protocol", extra={"site": site, "detail": str(error)})
            hangup = Hangup(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except grpc.RpcError:
            pass
        finally:
            self._agents.disconnect(connection)
            connection.outbox.put(hangup)
