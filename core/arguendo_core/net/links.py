"""Channels and servers. Both ends take their options from here, so that they cannot disagree."""

import socket
import ssl
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from arguendo_core.errors import InputError
from arguendo_core.net import HEALTH_CAUSE, credentials, parts, proxy
from arguendo_core.net.callers import SilenceLimit
from arguendo_core.net.identity import Identity
from arguendo_core.net.renewal import OwnCertificate
from arguendo_core.net.settings import LinkSettings, is_loopback, split_address
from arguendo_core.rules.wording import visible

MAX_FRAME_BYTES = 4 * 2**20
SLOWEST_BYTES_PER_SECOND = 30_000
# Longer than keepalive takes, so that a dead link is reported as that.
_SILENT_KEEPALIVES = 3
_PROBE_SECONDS = 3
UNANSWERED = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED


def _options(settings: LinkSettings) -> dict[str, Any]:
    keepalive = round(settings.keepalive_seconds * 1000)
    in_flight = round(settings.keepalive_seconds * SLOWEST_BYTES_PER_SECOND)
    return {
        # A ping queues behind the data on its way. Left to itself, gRPC lets megabytes pile up
        # before a slow link, and then takes the late answer for a dead peer.
        "grpc.http2.bdp_probe": 0,
        "grpc.http2.lookahead_bytes": max(in_flight - parts.PART_BYTES, parts.PART_BYTES),
        "grpc.max_send_message_length": MAX_FRAME_BYTES,
        "grpc.max_receive_message_length": MAX_FRAME_BYTES,
        "grpc.keepalive_time_ms": keepalive,
        "grpc.keepalive_timeout_ms": keepalive,
        # Without this one, a frozen peer goes unnoticed for a minute.
        "grpc.http2.ping_timeout_ms": keepalive,
        # A learner can be silent for long, and neither end may punish the other for pinging then.
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.http2.max_ping_strikes": 0,
    }


def dial(settings: LinkSettings, address: str, peer: Identity) -> grpc.Channel:
    """Under TLS the other end must hold `peer`'s certificate, whatever its address."""
    settings.check_protected(address)
    if settings.tls is None:
        return _channel(settings, address, None, "")
    own = grpc.ssl_channel_credentials(*credentials.read_pem(settings.tls))
    return _channel(settings, address, own, peer.dns_name(settings.tls.domain))


def dial_as_stranger(settings: LinkSettings, address: str, ca: bytes, name: str) -> grpc.Channel:
    """Shows no certificate. The other end must hold one for this DNS name, from this CA."""
    return _channel(settings, address, grpc.ssl_channel_credentials(ca), name)


def _channel(
    settings: LinkSettings, address: str, tls: grpc.ChannelCredentials | None, name: str
) -> grpc.Channel:
    options = _options(settings) | {
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 2000,
        "grpc.use_local_subchannel_pool": 1,
        "grpc.service_config_disable_resolution": 1,
    }
    if settings.proxy:
        options["grpc.http_proxy"] = settings.proxy
    elif is_loopback(address):
        options["grpc.enable_http_proxy"] = 0  # `https_proxy` would capture even 127.0.0.1
    # With no scheme, a host called "unix" would be taken for one.
    target = f"dns:///{address}"
    if tls is None:
        return grpc.insecure_channel(target, list(options.items()))
    options["grpc.ssl_target_name_override"] = name
    return grpc.secure_channel(target, tls, list(options.items()))


def new_server(
    settings: LinkSettings,
    calls: int,
    limits: Mapping[str, int] | None = None,
    silent_seconds: float | None = None,
) -> grpc.Server:
    """Has a thread for each of `calls`, and turns further ones away rather than queue them."""
    options = {**_options(settings), "grpc.so_reuseport": 0, **(limits or {})}
    return grpc.server(
        ThreadPoolExecutor(calls),
        interceptors=[
            SilenceLimit(silent_seconds or _SILENT_KEEPALIVES * settings.keepalive_seconds)
        ],
        options=list(options.items()),
        maximum_concurrent_rpcs=calls,
    )


def _server_credentials(own: OwnCertificate, strangers: bool) -> grpc.ServerCredentials:
    """Each new connection is shown the certificate of the moment, and a stranger the CA's too."""
    served = own.pem

    def configuration() -> grpc.ServerCertificateConfiguration:
        shown = served.cert + b"\n" + served.ca if strangers else served.cert
        return grpc.ssl_server_certificate_configuration([(served.key, shown)], served.ca)

    def if_renewed() -> Any:
        nonlocal served
        if own.pem is served:
            return None
        served = own.pem
        return configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), if_renewed, not strangers)


def bind(
    server: grpc.Server,
    settings: LinkSettings,
    address: str,
    own: OwnCertificate | None,
    strangers: bool = False,
) -> str:
    """The address bound, with the port that the system chose if it was 0.

    Under TLS a caller must show a certificate, unless the server is for `strangers`.
    """
    settings.check_protected(address)
    try:
        if settings.tls is None:
            port = server.add_insecure_port(address)
        else:
            assert own is not None
            port = server.add_secure_port(address, _server_credentials(own, strangers))
    except RuntimeError as error:
        raise InputError(
            f"cannot listen on {address}: the port is in use, or the address is not this "
            "machine's. Choose another with --listen."
        ) from error
    return f"{address.rpartition(':')[0]}:{port}"


def is_caller(context: grpc.ServicerContext, settings: LinkSettings, claimed: Identity) -> bool:
    """Whether the caller's certificate bears the claim out. With no TLS, any claim is believed."""
    if settings.tls is None:
        return True
    names: Any = context.auth_context().get("x509_subject_alternative_name", ())
    return claimed.dns_name(settings.tls.domain).encode() in {name.lower() for name in names}


class _Probing(health.HealthServicer):
    def __init__(self, trouble: Callable[[], str]) -> None:
        super().__init__()
        self._trouble = trouble

    def Check(self, request: health_pb2.HealthCheckRequest, context: Any) -> Any:
        if not (cause := self._trouble()):
            return super().Check(request, context)
        if context.peer().startswith("unix"):
            context.set_trailing_metadata([(HEALTH_CAUSE, cause.encode(errors="replace"))])
        return health_pb2.HealthCheckResponse(status=health_pb2.HealthCheckResponse.NOT_SERVING)


class Health:
    """The standard gRPC health service, on a process's own server and on a Unix socket.

    `trouble` is asked at each check, and gives what keeps the service from working, if anything.
    """

    def __init__(
        self, settings: LinkSettings, socket_path: Path | None, trouble: Callable[[], str] = str
    ) -> None:
        self._servicer = _Probing(trouble)
        self._server: grpc.Server | None = None
        self.set(False)
        if socket_path is not None:
            self._server = new_server(settings, 4)
            self.add_to(self._server)
            try:
                self._server.add_insecure_port(f"unix:{socket_path}")
            except RuntimeError as error:
                raise InputError(f"cannot make the health_socket {socket_path}") from error
            self._server.start()

    def add_to(self, server: grpc.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)

    def set(self, serving: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        self._servicer.set("", statuses.SERVING if serving else statuses.NOT_SERVING)

    def close(self) -> None:
        if self._server is not None:
            self._server.stop(0).wait()


# OpenSSL's X509_V_ERR codes.
_EXPIRED, _NOT_YET_VALID, _WRONG_NAME = 10, 9, 62


def plain_socket(settings: LinkSettings, address: str) -> socket.socket:
    """By the way that gRPC would take, which may be through a proxy."""
    if through := proxy.proxy_for(settings, address):
        return proxy.tunnel(through, address, _PROBE_SECONDS)
    return socket.create_connection(split_address(address), _PROBE_SECONDS)


def why_failed(error: grpc.RpcError, settings: LinkSettings, address: str, peer: Identity) -> str:
    """Why a call got no answer, or else the peer's own words, made safe for a terminal."""
    if error.code() in UNANSWERED:
        return why_unreachable(settings, address, peer)
    return f"{peer} refuses: {visible((error.details() or error.code().name)[:600])}"


def why_unreachable(settings: LinkSettings, address: str, peer: Identity) -> str:
    """gRPC reports every failed handshake alike, so shake hands once more to learn the cause."""
    where, tls = f"{peer} at {address}", settings.tls
    try:
        plain = plain_socket(settings, address)
    except OSError as error:
        return f"cannot reach {where} ({error.strerror or error})"
    if proxy.proxy_for(settings, address):
        where += " (through the proxy)"
    try:
        with plain:
            if tls is None:
                return f"{where} does not answer. If it uses TLS, add a [tls] section"
            context = ssl.create_default_context(cafile=tls.ca)
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # gRPC is not strict either
            context.set_alpn_protocols(["h2"])
            context.load_cert_chain(tls.cert, tls.key)
            context.wrap_socket(plain, server_hostname=peer.dns_name(tls.domain)).close()
    except ssl.SSLCertVerificationError as error:
        if error.verify_code in (_EXPIRED, _NOT_YET_VALID):
            return f"the certificate of {where} has expired or is not valid yet. Renew it"
        if error.verify_code == _WRONG_NAME:
            return f"the server at {address} has a certificate for another name than {peer}"
        return f"the certificate of {where} is not signed by the CA in tls.ca"
    except ssl.SSLError:
        return f"{where} does not speak TLS, or refused the handshake"
    except OSError as error:
        return f"cannot reach {where} ({error.strerror or 'timed out'})"
    return f"{where} dropped the connection. It may not accept the certificate in tls.cert"
