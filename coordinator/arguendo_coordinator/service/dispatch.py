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
from arguendo_core.abilities import THIS_BUILD
from arguendo_core.errors import ProtocolError
from arguendo_core.net import links, parts
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import split_address
from arguendo_core.settings.spec import check_name
from arguendo_core.wire.v1.transport_pb2 import FromAgent, Hello, ToAgent, Welcome
from arguendo_core.wire.v1.transport_pb2_grpc import DispatchServicer

log = logging.getLogger("arguendo.coordinator")

_MAX_HEAD_LENGTH = 128
_OFF_ROSTER = Hangup(grpc.StatusCode.PERMISSION_DENIED, "this site is not on the study's roster")


class Dispatch(DispatchServicer):
    def __init__(
        self, config: CoordinatorConfig, roster: RosterFile, agents: Connections, runs: Runs
    ) -> None:
        self._config, self._roster, self._agents, self._runs = config, roster, agents, runs

    def Attend(
        self, request_iterator: Iterator[FromAgent], context: grpc.ServicerContext
    ) -> Iterator[ToAgent]:
        hello = next(request_iterator, FromAgent()).hello
        if refusal := self._refusal(hello, context):
            log.warning("site refused", extra={"detail": refusal.reason, "from": context.peer()})
            context.abort(refusal.code, refusal.reason)
        connection = Connection(hello)
        with self._agents.changed:  # no run may begin or end between the Welcome and the rest
            welcome = Welcome(
                runs=self._runs.active_for(hello.site),
                version=THIS_BUILD.version,
                abilities=sorted(THIS_BUILD.abilities),
                ledger_head=self._runs.ledger_heads.get(hello.site, ""),
            )
            connection.outbox.put([ToAgent(welcome=welcome)])
            self._agents.connect(connection)
        log.info("site connected", extra={"site": hello.site, "version": connection.build.version})
        reader = threading.Thread(target=self._read, args=(request_iterator, connection))
        reader.daemon = True
        reader.start()
        try:
            while not isinstance(item := self._next(connection), Hangup):
                yield from item
        finally:
            self._agents.disconnect(connection)
            log.info("site disconnected", extra={"site": hello.site})
        context.abort(item.code, item.reason)

    def _refusal(self, hello: Hello, context: grpc.ServicerContext) -> Hangup | None:
        try:
            check_name(hello.site)
            if hello.address:
                split_address(hello.address)
        except ValueError as error:
            return Hangup(grpc.StatusCode.INVALID_ARGUMENT, f"a bad Hello: {error}"[:200])
        if not links.is_caller(context, self._config, Identity("site", hello.site)):
            reason = f"the certificate is not that of site {hello.site}"
            return Hangup(grpc.StatusCode.PERMISSION_DENIED, reason)
        return None if self._roster.has_site(hello.site) else _OFF_ROSTER

    def _next(self, connection: Connection) -> list[ToAgent] | Hangup:
        try:
            item = connection.outbox.get(timeout=1)
        except queue.Empty:
            item = []
        return item if self._roster.has_site(connection.hello.site) else _OFF_ROSTER

    def _read(self, frames: Iterator[FromAgent], connection: Connection) -> None:
        site, assembler = connection.hello.site, parts.Assembler()
        hangup = Hangup(grpc.StatusCode.UNAVAILABLE, "the link dropped")
        try:
            for frame in frames:
                if not frame.HasField("part"):
                    raise ProtocolError("a frame out of turn")
                if not self._roster.has_site(site):
                    break
                if 0 < len(frame.ledger_head) <= _MAX_HEAD_LENGTH:
                    self._runs.ledger_heads[site] = frame.ledger_head
                if packet := assembler.add(frame.part):
                    self._agents.reply(site, frame.part, packet)
        except ProtocolError as error:
            log.warning("site broke the protocol", extra={"site": site, "detail": str(error)})
            hangup = Hangup(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except grpc.RpcError:
            pass
        finally:
            self._agents.disconnect(connection)
            connection.outbox.put(hangup)
