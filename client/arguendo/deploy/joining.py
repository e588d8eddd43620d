"""A site's end of a join: it makes its key, and trades a token for its certificate.

Every step can be repeated, so a join that was cut short is finished by the same command.
"""

import logging
import os
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from arguendo.deploy import folders
from arguendo_coordinator.membership import authority
from arguendo_coordinator.membership.invitations import RevokedKeyError
from arguendo_core import __version__
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError, RunError
from arguendo_core.host import files, state
from arguendo_core.net import chain, issuance, links, pki, tokens
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.net.settings import DEFAULT_DOMAIN, LinkSettings, Tls
from arguendo_core.rules.wording import visible
from arguendo_core.wire.v1.membership_pb2 import Admission, Entrance
from arguendo_core.wire.v1.membership_pb2_grpc import DoorStub

log = logging.getLogger("arguendo.tls")

_CALL_SECONDS = 30
# Beside the key: the digest of the token that the site has joined with.
_SPENT = "token.sha256"


def has_joined(tls: Tls, token: str | None) -> bool:
    """With this token or, for None, with any."""
    spent = tls.key.with_name(_SPENT)
    if not all(path.exists() for path in (spent, tls.key, tls.cert, tls.ca)):
        return False
    return token is None or files.read_text(spent) == tokens.digest(token)


def join(token: str, settings: LinkSettings, schema: Path | None) -> None:
    """Write the files of `settings.tls`, and the study's `schema`. A key that is there is kept."""
    invitation, tls = tokens.read(token), settings.tls
    assert tls is not None
    if tls.domain != (domain := invitation.domain or DEFAULT_DOMAIN):
        raise InputError(f'the study needs tls.domain = "{domain}".')
    who, door = Identity("site", invitation.site), tokens.door_of(invitation)
    with state.sole_use(tls.key.parent, "join"):
        _check_holder(tls, who, invitation.ca_key.hex())
        ca = _pinned_ca(settings, door, invitation.ca_key.hex())
        try:
            admission = _enter(settings, door, ca, token, who)
        except RevokedKeyError:
            aside = tls.key.rename(tls.key.with_name(f"revoked-{os.urandom(4).hex()}.pem"))
            log.warning(
                "the site's key is revoked, and is set aside as %s. Its partners must accept the "
                "new one.",
                aside,
            )
            admission = _enter(settings, door, ca, token, who)
        issuance.install(tls, who, admission.certificates, ca)
        study = files.validated_json(StudySchema, admission.study_schema, "the study's schema")
        if schema:
            files.write_files(schema.parent, {schema.name: folders.schema_file(study.shared())})
        files.write_files(tls.key.parent, {_SPENT: tokens.digest(token).encode()})


def _check_holder(tls: Tls, who: Identity, pin: str) -> None:
    """A token for another site or study must not take the place of this one's certificate."""
    if not (tls.cert.exists() and tls.ca.exists()):
        return
    with suppress(ValueError):  # what is no certificate may be replaced
        if who.dns_name(tls.domain) not in pki.names_in(tls.cert.read_bytes()):
            raise InputError(
                f"{tls.cert} is not the certificate of {who}. Give each site a folder of its own."
            )
        if pin not in map(chain.key_id, x509.load_pem_x509_certificates(tls.ca.read_bytes())):
            raise InputError(
                f"{tls.cert} is from another study's CA. Give this study a folder of its own or, "
                f"to move the site there with its ledger, delete {tls.cert}."
            )


def _pinned_ca(settings: LinkSettings, door: str, pin: str) -> bytes:
    """The certificate that has the token's key, from a handshake in which nothing is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    try:
        with links.plain_socket(settings, door) as plain, context.wrap_socket(plain) as link:
            inner: Any = link._sslobj  # type: ignore[attr-defined]  # public from Python 3.13
            shown = [one.public_bytes().encode() for one in inner.get_unverified_chain() or ()]
    except OSError as error:
        raise RunError(
            f"cannot reach the coordinator's port for joining, at {door} "
            f"({error.strerror or error}). The token is not spent. Check that the coordinator is "
            "running, and that your firewall lets you dial that port, or give --proxy."
        ) from None
    for pem in shown:
        with suppress(ValueError, UnsupportedAlgorithm):
            if chain.key_id(x509.load_pem_x509_certificate(pem)) == pin:
                return bytes(pem)
    raise InputError(
        f"the server at {door} has another CA than the token names, so it is not this study's "
        "coordinator. It was not sent the token. Tell the study's lead, and ask your IT staff "
        "whether a proxy inspects TLS."
    )


def _enter(settings: LinkSettings, door: str, ca: bytes, token: str, who: Identity) -> Admission:
    tls = settings.tls
    assert tls is not None
    request = authority.request_for(tls.key, who, tls.domain)
    entrance = Entrance(token=token, request=request, version=__version__, protocol=PROTOCOL)
    name = THE_COORDINATOR.dns_name(tls.domain)
    with links.dial_as_stranger(settings, door, ca, name) as channel:
        try:
            return DoorStub(channel).Enter(entrance, timeout=_CALL_SECONDS)
        except grpc.RpcError as error:
            code, said = error.code(), visible((error.details() or "")[:600])
    match code:
        case grpc.StatusCode.ABORTED:
            raise RevokedKeyError(f"{said}.")
        case grpc.StatusCode.PERMISSION_DENIED:
            raise InputError(f"{said}.")
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise RunError("the coordinator has had too many joins just now. Try in a minute.")
        case grpc.StatusCode.INTERNAL:
            raise RunError(f"the coordinator cannot let the site in: {said}.")
    raise RunError(
        f"the server at {door} did not prove itself the study's coordinator, or the link dropped. "
        "Check this machine's clock, and repeat the command with the same folder."
    )
