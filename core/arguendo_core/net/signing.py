"""Statements signed with a party's certificate, for sites that have no direct link to it."""

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509 import verification

from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.net.chain import key_id
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import Tls

# As in a TLS handshake, only a CA may sign a certificate, and other extensions are optional.
_ANY = verification.ExtensionPolicy.permit_all()
_CA = _ANY.require_present(x509.BasicConstraints, verification.Criticality.AGNOSTIC, None)


class Signer:
    """Signs and verifies with a party's files. Make one for each run: they may be renewed."""

    def __init__(self, tls: Tls) -> None:
        self._domain = tls.domain
        key, own, trusted = (files.read_text(p).encode() for p in (tls.key, tls.cert, tls.ca))
        self._key = serialization.load_pem_private_key(key, None)
        self._chain = x509.load_pem_x509_certificates(own)
        self._store = verification.Store(x509.load_pem_x509_certificates(trusted))

    def prove(self, statement: bytes) -> bytes:
        """A signature and our certificates."""
        if isinstance(self._key, rsa.RSAPrivateKey):
            signature = self._key.sign(statement, padding.PKCS1v15(), hashes.SHA256())
        else:
            assert isinstance(self._key, ec.EllipticCurvePrivateKey)
            algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
            signature = self._key.sign(statement, algorithm)
        parts = [signature, *(c.public_bytes(serialization.Encoding.DER) for c in self._chain)]
        return b"".join(len(part).to_bytes(2) + part for part in parts)

    def check(self, site: str) -> None:
        """Refuse a chain that TLS accepts, but under which other sites could verify no mask key."""
        if not self.signing_key(site, b"", self.prove(b"")):
            raise InputError(
                f"the certificate of site {site} cannot sign the keys that mask its sums: other "
                "sites could not verify its chain, as when a CA's key is Ed25519. Use a CA with "
                "an RSA or elliptic-curve key, such as one from `arguendo ca`."
            )

    def signing_key(self, site: str, statement: bytes, proof: bytes) -> str | None:
        """The id of the key that signed it. None unless the CA vouches for it as that site's."""
        parts = []
        while length := int.from_bytes(proof[:2]):
            parts.append(proof[2 : 2 + length])
            proof = proof[2 + length :]
        builder = verification.PolicyBuilder().store(self._store)
        verifier = builder.extension_policies(ca_policy=_CA, ee_policy=_ANY).build_client_verifier()
        try:
            signature, *certificates = parts
            leaf, *intermediates = map(x509.load_der_x509_certificate, certificates)
            subjects = verifier.verify(leaf, intermediates).subjects or ()
            key = leaf.public_key()
            if isinstance(key, rsa.RSAPublicKey):
                key.verify(signature, statement, padding.PKCS1v15(), hashes.SHA256())
            elif isinstance(key, ec.EllipticCurvePublicKey):
                key.verify(signature, statement, ec.ECDSA(hashes.SHA256()))
            else:
                return None
        except (ValueError, InvalidSignature, UnsupportedAlgorithm, verification.VerificationError):
            return None
        names = (name.value.lower() for name in subjects if isinstance(name, x509.DNSName))
        return key_id(leaf) if Identity("site", site).dns_name(self._domain) in names else None
