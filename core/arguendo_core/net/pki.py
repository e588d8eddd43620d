"""Keys and certificates for a study. Everything goes in and comes out as PEM."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from arguendo_core.net import chain
from arguendo_core.net.identity import Identity

_PEM = serialization.Encoding.PEM


def new_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _key(pem: bytes) -> ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, None)
    except (TypeError, ValueError) as error:
        raise ValueError("the key must be in PEM form, with no passphrase") from error
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise ValueError("the key must be an EC or RSA key")
    return key


def _subject(name: str) -> x509.Name:
    short = name.encode()[:64].decode(errors="ignore")  # the most that a common name may hold
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, short)])


def _period(days: float) -> x509.CertificateBuilder:
    expiry = datetime.now(UTC) + timedelta(days=days)
    return (
        x509.CertificateBuilder()
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(datetime.now(UTC), expiry) - timedelta(hours=1))  # clocks differ
        .not_valid_after(expiry)
    )


def _draft(
    subject: x509.Name, key: CertificatePublicKeyTypes, days: float, is_ca: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(True, False, False, False, False, is_ca, is_ca, False, False)
    return (
        _period(days)
        .subject_name(subject)
        .public_key(key)
        .add_extension(x509.BasicConstraints(is_ca, 0 if is_ca else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def new_authority(key: bytes, name: str, days: float) -> bytes:
    signer = _key(key)
    draft = _draft(_subject(name), signer.public_key(), days, is_ca=True)
    return draft.issuer_name(_subject(name)).sign(signer, hashes.SHA256()).public_bytes(_PEM)


def renewed_authority(key: bytes, bundle: bytes, days: float) -> bytes:
    """The same root with a later end. All that it has signed stays valid, under either."""
    signer, old = _key(key), own_certificate(key, bundle)
    if old.issuer != old.subject:
        raise ValueError("it is an intermediate, which only the CA above it can renew")
    draft = _period(days).subject_name(old.subject).issuer_name(old.subject)
    for extension in old.extensions:
        # This one may name the old certificate's serial number, and a root needs none.
        if not isinstance(extension.value, x509.AuthorityKeyIdentifier):
            draft = draft.add_extension(extension.value, extension.critical)
    return draft.public_key(signer.public_key()).sign(signer, hashes.SHA256()).public_bytes(_PEM)


def new_request(key: bytes, identity: Identity, domain: str) -> bytes:
    """A signing request, which lets a key be certified without leaving its site."""
    names = x509.SubjectAlternativeName([x509.DNSName(identity.dns_name(domain))])
    request = x509.CertificateSigningRequestBuilder(_subject(str(identity)))
    return request.add_extension(names, False).sign(_key(key), hashes.SHA256()).public_bytes(_PEM)


def names_in(pem: bytes) -> list[str]:
    """The DNS names that a certificate holds, or that a signing request asks for."""
    is_request = b"CERTIFICATE REQUEST-----" in pem
    document = x509.load_pem_x509_csr(pem) if is_request else x509.load_pem_x509_certificate(pem)
    return [
        name.lower()
        for extension in document.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value.get_values_for_type(x509.DNSName)
    ]


def _chain_of(key: CertificatePublicKeyTypes, bundle: bytes) -> list[x509.Certificate]:
    """A CA's own certificate, then those above it."""
    try:
        certificates = x509.load_pem_x509_certificates(bundle)
    except ValueError as error:
        raise ValueError("the CA's certificate must be in PEM form") from error
    own = [certificate for certificate in certificates if certificate.public_key() == key]
    if not own:
        raise ValueError("the CA's key does not belong to its certificate")
    return chain.path_up(max(own, key=chain.expiry), certificates)


def own_certificate(key: bytes, bundle: bytes) -> x509.Certificate:
    """That of a CA's key."""
    return _chain_of(_key(key).public_key(), bundle)[0]


def checked_request(pem: bytes) -> x509.CertificateSigningRequest:
    """Raises `ValueError` unless its sender holds the key, and gRPC can use that."""
    try:
        request = x509.load_pem_x509_csr(pem)
    except (ValueError, x509.InvalidVersion) as error:
        raise ValueError("the request must be a PEM signing request") from error
    chain.check_key(request, "the request", is_ca=False)
    if not request.is_signature_valid:
        raise ValueError("the request's signature is not valid")
    return request


def issue(
    request: bytes, identity: Identity, domain: str, ca_cert: bytes, ca_key: bytes, days: float
) -> bytes:
    """Certify a request's key as `identity`. The names that the request asks for are not used.

    For an intermediate CA, `ca_cert` holds its whole chain, in any order. The intermediates then
    follow the new certificate, for peers that hold only the root.
    """
    asked, signer = checked_request(request), _key(ca_key)
    signers = _chain_of(signer.public_key(), ca_cert)
    for link in signers:
        chain.check_key(link, f"the CA {link.subject.rfc4514_string()!r}", is_ca=True)
    authority = signers[0]
    if authority.not_valid_after_utc < datetime.now(UTC):
        raise ValueError("the CA's certificate has expired. Renew it with `arguendo ca renew`")
    draft = _draft(_subject(str(identity)), asked.public_key(), days, is_ca=False)
    extensions: list[x509.ExtensionType] = [
        x509.SubjectAlternativeName([x509.DNSName(identity.dns_name(domain))]),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        # Another CA may derive its key's identifier in another way, and the two must agree.
        *(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
            for extension in authority.extensions
            if isinstance(extension.value, x509.SubjectKeyIdentifier)
        ),
    ]
    for extension in extensions:
        draft = draft.add_extension(extension, critical=False)
    leaf = draft.issuer_name(authority.subject).sign(signer, hashes.SHA256())
    intermediates = (link for link in signers if link.issuer != link.subject)
    return b"".join(certificate.public_bytes(_PEM) for certificate in (leaf, *intermediates))
