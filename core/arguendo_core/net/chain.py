"""A certificate and the CAs above it: when they expire, and whether gRPC can use their keys."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import PublicKeyAlgorithmOID

from arguendo_core import text

# Time enough for a request to go through an IT department.
NOTICE = timedelta(days=30)
# Of a key's id: enough to tell keys apart by eye, though not to prove one.
KEY_DIGITS = 16

# What BoringSSL, in gRPC, accepts. A party's key signs the handshake, and a CA's only certificates.
_PARTY_KEYS = ("P-256", "P-384", "RSA")
_CA_KEYS = (*_PARTY_KEYS, "P-521", "Ed25519")
_CURVES = {"secp256r1": "P-256", "secp384r1": "P-384", "secp521r1": "P-521"}

Certified = x509.Certificate | x509.CertificateSigningRequest


def path_up(first: x509.Certificate, others: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """`first`, then its signer, and so on. Of a CA that was renewed, the latest is taken."""
    path = [first]
    while path[-1].issuer != path[-1].subject:
        signers = [other for other in others if other not in path and _signed(path[-1], other)]
        if not signers:
            break
        path.append(max(signers, key=expiry))
    return path


def _signed(certificate: x509.Certificate, signer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(signer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    except UnsupportedAlgorithm:  # so that `check_key` gets to name it
        return certificate.issuer == signer.subject
    return True


def expiry(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_after_utc


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def ending(time: datetime) -> str:
    """As in "the certificate expires in 2 days, on 2031-05-04 09:30 UTC"."""
    seconds = (time - datetime.now(UTC)).total_seconds()
    if seconds < 0:
        return f"expired on {moment(time)}"
    units = (("day", 86400), ("hour", 3600), ("minute", 60))
    unit, length = next((pair for pair in units if seconds >= pair[1]), ("second", 1))
    return f"expires in {text.count(round(seconds / length), unit)}, on {moment(time)}"


def is_past(time: datetime) -> bool:
    return time < datetime.now(UTC)


def is_due(time: datetime) -> bool:
    return time - datetime.now(UTC) < NOTICE


def key_id(holder: Certified) -> str:
    """The SHA-256 of the public key. A renewal keeps the key, so it is the key that is revoked."""
    encoded = holder.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return hashlib.sha256(encoded).hexdigest()


def check_key(holder: Certified, whose: str, is_ca: bool) -> None:
    """Raises `ValueError` for a key that OpenSSL may accept, but with which no link comes up."""
    kind, (*others, last) = _kind_of_key(holder), _CA_KEYS if is_ca else _PARTY_KEYS
    if kind not in (*others, last):
        raise ValueError(
            f"{whose} has a key of type {kind}, which gRPC cannot use. "
            f"It needs {', '.join(others)} or {last}"
        )


def _kind_of_key(holder: Certified) -> str:
    try:
        key = holder.public_key()
    except (UnsupportedAlgorithm, ValueError):
        return "unknown"
    if isinstance(key, ec.EllipticCurvePublicKey):
        return _CURVES.get(key.curve.name, key.curve.name)
    if isinstance(key, rsa.RSAPublicKey):
        is_pss = isinstance(holder, x509.Certificate) and (
            holder.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSASSA_PSS
        )
        return "RSA-PSS" if is_pss else "RSA"
    if isinstance(key, ed25519.Ed25519PublicKey):
        return "Ed25519"
    return type(key).__name__.removesuffix("PublicKey")
