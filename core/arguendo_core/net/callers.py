"""What a server knows of a caller: its certificate, and whether it keeps a thread waiting."""

import itertools
import logging
import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import grpc
from cryptography import x509

from arguendo_core.net import chain

log = logging.getLogger("arguendo.tls")


@dataclass(frozen=True)
class CallerCertificate:
    """TLS checks a certificate once, at the handshake, and a connection can last for years."""

    key: str
    # The first end among the caller's certificate and the intermediates that it showed.
    expires: datetime

    @classmethod
    def of(cls, context: grpc.ServicerContext) -> "CallerCertificate | None":
        """None without TLS."""
        shown: Any = context.auth_context()
        pems = [*shown.get("x509_pem_cert", ()), *shown.get("x509_pem_cert_chain", ())]
        if not pems:
            return None
        own, *others = x509.load_pem_x509_certificates(b"\n".join(pems))
        # A root counts as the server holds it, which may be a later one than the caller's.
        intermediates = [other for other in others if other.issuer != other.subject]
        return cls(chain.key_id(own), min(map(chain.expiry, chain.path_up(own, intermediates))))

    def fault(self, revoked: Collection[str]) -> str:
        """Why it no longer counts, to follow "the certificate". Empty if it does."""
        if self.key in revoked:
            return "has been revoked"
        return chain.ending(self.expires) if chain.is_past(self.expires) else ""


class SilenceLimit(grpc.ServerInterceptor):
    """Ends a call that owes a message for too long. Keepalive cannot: the caller answers pings.

    A call owes all its messages, except that a two-way stream may rest after its first.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Any], details: Any
    ) -> Any:
        handler = continuation(details)
        if handler is None:
            return None

        def serve(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            owed = iter(lambda: self._next(requests, context), None)
            if handler.stream_unary:
                return handler.stream_unary(owed, context)
            if (first := next(owed, None)) is None:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call holds no message")
            if handler.stream_stream:
                return handler.stream_stream(itertools.chain([first], requests), context)
            return (handler.unary_unary or handler.unary_stream)(first, context)

        # As a stream, a lone request is awaited here and not inside gRPC.
        codec = handler.request_deserializer, handler.response_serializer
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(serve, *codec)
        return grpc.stream_unary_rpc_method_handler(serve, *codec)

    def _next(self, requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        def give_up() -> None:
            log.warning("caller timed out", extra={"from": context.peer()})
            context.cancel()

        timer = threading.Timer(self._seconds, give_up)
        timer.daemon = True
        timer.start()
        try:
            return next(requests, None)
        finally:
            timer.cancel()
