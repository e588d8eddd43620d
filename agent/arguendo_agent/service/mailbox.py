"""The agent's only inbound service: it takes a peer's message and leaves it for the next step."""

import logging
from collections.abc import Callable, Iterator
from typing import NoReturn

import grpc

from arguendo_agent.service.relay import opened_letter
from arguendo_agent.service.worker import Worker
from arguendo_core.errors import ProtocolError
from arguendo_core.net import links, parts
from arguendo_core.net.callers import CallerCertificate
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import LinkSettings
from arguendo_core.wire.v1.transport_pb2 import Letter, Receipt
from arguendo_core.wire.v1.transport_pb2_grpc import MailboxServicer

log = logging.getLogger("arguendo.agent")


class Mailbox(MailboxServicer):
    def __init__(self, settings: LinkSettings, worker_of: Callable[[str], Worker | None]) -> None:
        self._settings, self._worker_of = settings, worker_of
        self.revoked: frozenset[str] = frozenset()  # as the coordinator last said

    def Deliver(self, request_iterator: Iterator[Letter], context: grpc.ServicerContext) -> Receipt:
        def refuse(code: grpc.StatusCode, reason: str) -> NoReturn:
            log.warning("mail refused", extra={"detail": reason, "from": context.peer()})
            context.abort(code, reason)

        certificate = CallerCertificate.of(context)
        if certificate and (fault := certificate.fault(self.revoked)):
            refuse(grpc.StatusCode.UNAUTHENTICATED, f"the sender's certificate {fault}")
        assembler = parts.Assembler()
        for letter in request_iterator:
            sender, part = letter.sender, letter.part
            if not links.is_caller(context, self._settings, Identity("site", sender)):
                refuse(grpc.StatusCode.PERMISSION_DENIED, "the certificate is not the sender's")
            worker = self._worker_of(part.run)
            if worker is None or worker.join.attempt != part.attempt:
                refuse(grpc.StatusCode.NOT_FOUND, "no such run")
            if not worker.session.hears_from(sender):
                refuse(grpc.StatusCode.PERMISSION_DENIED, "the sender is not in this debate")
            try:
                if packet := assembler.add(part):
                    secret = worker.session.pairwise.get(sender)
                    packet = opened_letter(packet, secret, sender, part.step)
                    worker.session.deliver(sender, part.step, packet)
                    return Receipt()
            except ProtocolError as error:
                refuse(grpc.StatusCode.INVALID_ARGUMENT, str(error))
            except Exception:  # left to gRPC, its text would reach the caller
                log.exception("mail failed")
                context.abort(grpc.StatusCode.INTERNAL, "an internal error")
        return refuse(grpc.StatusCode.CANCELLED, "a message was cut short")
