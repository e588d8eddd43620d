"""A party's end of a coordinator that holds the CA: it asks for a certificate, and installs it."""

import tempfile
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from arguendo_core.errors import InputError, RunError
from arguendo_core.host import files
from arguendo_core.net import chain, credentials, links, pki
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.net.settings import LinkSettings, Tls
from arguendo_core.wire.v1.membership_pb2 import Certificates, SigningRequest
from arguendo_core.wire.v1.membership_pb2_grpc import RenewalStub

_CALL_SECONDS = 10


def renew(settings: LinkSettings, coordinator: str, holder: Identity) -> None:
    """Have the same key certified again, so that partners who have accepted it need do nothing."""
    tls = settings.tls
    assert tls is not None
    pem = credentials.read_pem(tls)
    request = SigningRequest(pem=pki.new_request(pem.key, holder, tls.domain))
    with links.dial(settings, coordinator, THE_COORDINATOR) as channel:
        try:
            issued = RenewalStub(channel).Renew(request, timeout=_CALL_SECONDS)
        except grpc.RpcError as error:
            cause = links.why_failed(error, settings, coordinator, THE_COORDINATOR)
            raise RunError(f"the certificate in {tls.cert} is not renewed: {cause}.") from None
    install(tls, holder, issued, pem.ca)


def install(tls: Tls, holder: Identity, issued: Certificates, trusted: bytes) -> None:
    """Write the certificates, if they work with the party's key.

    A CA among those `trusted` may come with a later end. No other is taken.
    """
    try:
        old, new = map(x509.load_pem_x509_certificates, (trusted, issued.ca))
        offered = {chain.key_id(certificate): certificate for certificate in new}
        kept = (offered.get(chain.key_id(certificate), certificate) for certificate in old)
        ca = b"".join(certificate.public_bytes(Encoding.PEM) for certificate in kept)
        with tempfile.TemporaryDirectory() as scratch:
            files.write_files(Path(scratch), {"ca.pem": ca, "cert.pem": issued.own})
            drafts = {"ca": Path(scratch, "ca.pem"), "cert": Path(scratch, "cert.pem")}
            credentials.check_own(tls.model_copy(update=drafts), holder)
    except (ValueError, InputError) as error:
        raise RunError(f"the coordinator sent a certificate that is of no use: {error}") from None
    files.write_files(tls.ca.parent, {tls.ca.name: ca})
    files.write_files(tls.cert.parent, {tls.cert.name: issued.own})
