"""The HTTP proxy that gRPC takes to an address, and a tunnel through it, to explain a failure."""

import base64
import http.client
import ipaddress
import os
import socket
from urllib.parse import SplitResult, unquote, urlsplit

from arguendo_core.net.settings import LinkSettings, is_loopback, split_address

# gRPC reads the first of each that is set, and only in small letters.
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")
_EXCEPTION_VARIABLES = ("no_grpc_proxy", "no_proxy")
_DEFAULT_PORT = 443  # gRPC's, even for http://
_MALFORMED = (
    "the proxy's address is not http://HOST:PORT or http://USER:PASSWORD@HOST:PORT. "
    "Percent-encode any punctuation in the password"
)


def proxy_for(settings: LinkSettings, address: str) -> SplitResult | None:
    url = settings.proxy or ("" if is_loopback(address) else _first_set(_PROXY_VARIABLES))
    host, _ = split_address(address)
    exceptions = filter(None, map(str.strip, _first_set(_EXCEPTION_VARIABLES).split(",")))
    if not url.startswith("http://") or any(_covers(entry, host) for entry in exceptions):
        return None
    try:
        return urlsplit(url)
    except ValueError:
        raise ConnectionError(_MALFORMED) from None


def _first_set(variables: tuple[str, ...]) -> str:
    return next((os.environ[name] for name in variables if name in os.environ), "")


def _covers(entry: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return host.lower().endswith(entry.lower())


def tunnel(proxy: SplitResult, address: str, seconds: float) -> socket.socket:
    """Raises `ConnectionError` with what the proxy did, in words that hold no password."""
    login, _, place = proxy.netloc.rpartition("@")
    try:
        # With a "/", "?" or "#" in the password, the host would be a piece of it.
        if "@" in proxy.path + proxy.query + proxy.fragment or not proxy.hostname:
            raise ValueError
        connection = http.client.HTTPConnection(
            proxy.hostname, proxy.port or _DEFAULT_PORT, timeout=seconds
        )
    except (ValueError, http.client.InvalidURL):
        raise ConnectionError(_MALFORMED) from None
    token = base64.b64encode(unquote(login).encode()).decode()
    headers = {"Proxy-Authorization": f"Basic {token}"} if login else {}
    connection.set_tunnel(*split_address(address), headers)
    try:
        connection.connect()
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        connection.close()
        _, refused, status = str(error).partition("Tunnel connection failed: ")
        if refused:
            raise ConnectionError(
                f"the proxy at {place} answers {status[:3]}. Check its login, and ask its "
                f"administrator to allow CONNECT to {address}"
            ) from None
        cause = getattr(error, "strerror", None) or "no HTTP answer"
        raise ConnectionError(f"the proxy at {place} does not answer ({cause})") from None
    return connection.sock
