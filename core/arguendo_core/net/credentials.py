"""A party's check of its own certificate, before it shows that to anyone.

A failed handshake tells the other end nothing useful, so each party first shakes hands with itself
in memory, and names what a peer would object to.
"""

import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from cryptography import x509

from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.net import chain
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import Tls

# An operator's config holds no name: the roster decides which operators count.
ANY_OPERATOR = Identity("operator")

# Half of a certificate's life, so that a party may be switched off for that long.
_RENEWAL_LEAD = timedelta(days=180)

# OpenSSL's X509_V_ERR codes.
_NOT_YET_VALID, _EXPIRED, _WRONG_PURPOSE = 9, 10, 26
_UNKNOWN_SIGNER = (2, 7, 18, 19, 20, 21)
_MISMATCHES = ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
_FLIGHTS = 4


class Pem(NamedTuple):
    ca: bytes
    key: bytes
    cert: bytes


@dataclass(frozen=True, order=True)
class Expiry:
    """The end of one certificate of a party's chain. `depth` is 0 for its own."""

    time: datetime
    depth: int
    description: str
    renews_itself: bool = False

    def warning(self) -> str:
        advice = f"Renew it with `arguendo ca {'renew' if self.depth else 'enrol'}`, or at your CA."
        if self.renews_itself:
            advice = (
                "Until then it renews itself, if it can reach the coordinator and write there. "
                "After that, a site needs a new token, and the lead repeats `arguendo init`."
            )
        return f"{self.description} {chain.ending(self.time)}. {advice}"


def read_pem(tls: Tls) -> Pem:
    return Pem(*(files.read_text(path).encode() for path in (tls.ca, tls.key, tls.cert)))


def expiries(tls: Tls) -> list[Expiry]:
    """From the party's own certificate up to the root."""
    return [
        Expiry(chain.expiry(link), depth, name, tls.from_coordinator)
        for depth, (link, name) in enumerate(_own_chain(tls).items())
    ]


def wants_renewal(tls: Tls) -> bool:
    return tls.from_coordinator and min(expiries(tls)).time - datetime.now(UTC) < _RENEWAL_LEAD


def own_key(tls: Tls) -> str:
    """The id of the party's key, which outlasts its certificates."""
    return chain.key_id(next(iter(_own_chain(tls))))


def warnings(tls: Tls | None) -> list[str]:
    """One for each certificate of the chain that expires soon, the most urgent first."""
    return [end.warning() for end in sorted(expiries(tls) if tls else ()) if chain.is_due(end.time)]


def _own_chain(tls: Tls) -> dict[x509.Certificate, str]:
    """Each certificate, with words that say which it is."""
    pem = read_pem(tls)
    try:
        trusted = x509.load_pem_x509_certificates(pem.ca)
        own, *shown = x509.load_pem_x509_certificates(pem.cert)
    except ValueError as error:
        raise InputError(f"{tls.cert} or {tls.ca} holds a malformed certificate.") from error
    intermediates = [link for link in shown if link.issuer != link.subject]
    path = {own: f"the certificate in {tls.cert}"}
    for link in chain.path_up(own, [*trusted, *intermediates])[1:]:
        file = tls.ca if link in trusted else tls.cert
        path[link] = f"the CA {link.subject.rfc4514_string()!r} in {file}"
    return path


def check_own(tls: Tls | None, holder: Identity, listens: bool = False) -> datetime | None:
    """When the chain first expires. Raises `InputError` if `holder` could not use it today."""
    if tls is None:
        return None
    read_pem(tls)  # `ssl` would not say which file it cannot open
    certificate: dict[str, Any] = {}
    if holder.role != "coordinator":
        certificate = _verified(tls, as_server=False)
    if holder.role == "coordinator" or listens:
        certificate = _verified(tls, as_server=True)
    names = [name.lower() for kind, name in certificate.get("subjectAltName", ()) if kind == "DNS"]
    if holder == ANY_OPERATOR:
        wanted = f"NAME.operator.{tls.domain}"
        named = any(name.partition(".")[2] == f"operator.{tls.domain}" for name in names)
    else:
        wanted = holder.dns_name(tls.domain)
        named = wanted in names
    if not named:
        raise InputError(
            f"the certificate in {tls.cert} is for another name: it holds "
            f"{', '.join(names) or 'no DNS name'}, and {holder} needs {wanted}. Use the right "
            "certificate, or correct the name or tls.domain."
        )
    _check_keys(tls)
    return min(expiries(tls)).time


def _check_keys(tls: Tls) -> None:
    for depth, (link, description) in enumerate(_own_chain(tls).items()):
        try:
            chain.check_key(link, description, is_ca=depth > 0)
        except ValueError as error:
            raise InputError(f"{error}.") from None


def _context(tls: Tls, server: bool, verifies: bool) -> ssl.SSLContext:
    def no_passphrase() -> str:
        raise InputError(f"the key in {tls.key} has a passphrase. Remove it with `openssl pkey`.")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
    try:
        context.load_verify_locations(tls.ca)
    except OSError:  # an SSLError, or the file has just been taken away
        raise InputError(f"{tls.ca} (tls.ca) holds no PEM certificate.") from None
    try:
        context.load_cert_chain(tls.cert, tls.key, no_passphrase)
    except OSError as error:
        if getattr(error, "reason", None) in _MISMATCHES:
            raise InputError(
                f"the key in {tls.key} does not belong to the certificate in {tls.cert}. Use the "
                "key for which the certificate was issued, or have this one signed."
            ) from None
        raise InputError(
            f"cannot load {tls.cert} (tls.cert) with {tls.key} (tls.key). They must be a PEM "
            "certificate and its PEM key, which is EC or RSA of 2048 bits or more."
        ) from None
    return context


def _verified(tls: Tls, as_server: bool) -> dict[str, Any]:
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    holder = _context(tls, as_server, verifies=False).wrap_bio(back, there, as_server)
    peer = _context(tls, not as_server, verifies=True).wrap_bio(there, back, not as_server)
    try:
        for end in (holder, peer) * _FLIGHTS:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLCertVerificationError as error:
        if error.verify_code == _EXPIRED:
            first = min(expiries(tls))
            raise InputError(f"the certificate has expired: {first.warning()}") from None
        objection = _objection(tls, error, as_server)
        raise InputError(f"the certificate in {tls.cert} {objection}") from None
    except ssl.SSLError as error:
        _check_keys(tls)
        raise InputError(f"the certificate in {tls.cert} is unusable: {error.reason}.") from None
    return peer.getpeercert() or {}


def _objection(tls: Tls, error: ssl.SSLCertVerificationError, as_server: bool) -> str:
    if error.verify_code == _NOT_YET_VALID:
        return "is not valid yet. Check this machine's clock."
    if error.verify_code == _WRONG_PURPOSE:
        usage = "serverAuth" if as_server else "clientAuth"
        return f"may not be used for {usage}. Have it issued with that extended key usage."
    if error.verify_code in _UNKNOWN_SIGNER:
        return (
            f"is not signed by the CA in {tls.ca}. Use the study's root there, and put any "
            "intermediate after the certificate."
        )
    return f"is unusable: {error.verify_message}."
