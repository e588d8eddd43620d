"""The keys that a site shares with each other site of a run, agreed through the coordinator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from arguendo_agent.disclosure.derivation import derive
from arguendo_core.errors import PolicyError, ProtocolError
from arguendo_core.messages.statistics import KeyOffer

# Proofs are filled up to one size, so that a run's byte counts do not depend on its certificates.
_PROOF_BYTES = 768


class Credentials(Protocol):
    """A site's certificate, and the CA that vouches for the others'."""

    def prove(self, statement: bytes) -> bytes: ...

    def verifies(self, site: str, statement: bytes, proof: bytes) -> bool: ...


class Keys:
    """`seed` is secret, and follows from the run, the table and the policy. `run` is common."""

    def __init__(
        self,
        site: str,
        sites: Sequence[str],
        seed: bytes,
        run: bytes,
        credentials: Credentials | None,
    ) -> None:
        self.site = site
        self.pairwise: dict[str, bytes] = {}
        self._sites, self._run, self._credentials = sites, run, credentials
        self._private = X25519PrivateKey.from_private_bytes(derive(seed, "key"))
        self._offer: KeyOffer | None = None

    def offer(
        self, min_group: int, colluders: int, first_proof: Callable[[bytes, bytes], bytes]
    ) -> KeyOffer:
        offer = KeyOffer(self._private.public_key().public_bytes_raw(), min_group, colluders)
        signer, statement = self._credentials, self._statement(self.site, offer)
        proof = first_proof(statement, signer.prove(statement)) if signer else b""
        self._offer = replace(offer, proof=proof.ljust(_PROOF_BYTES, b"\0"))
        return self._offer

    def _statement(self, site: str, offer: KeyOffer) -> bytes:
        terms = f"{offer.min_group} {offer.colluders}"
        return b"arguendo key offer\0" + derive(self._run, site, offer.key, terms)

    def agree(self, offers: Sequence[KeyOffer]) -> None:
        offered = dict(zip(self._sites, offers, strict=False))
        if self.pairwise or len(offers) != len(self._sites) or offered[self.site] != self._offer:
            raise ProtocolError("the keys are not those of the run's sites")
        statements = {site: self._statement(site, offer) for site, offer in offered.items()}
        # Every key then depends on every site's table and policy, as that site's offer does.
        agreed, pairwise = derive(self._run, *statements.values()), {}
        del offered[self.site]
        for site, offer in offered.items():
            if self._credentials and not self._credentials.verifies(
                site, statements[site], offer.proof
            ):
                raise PolicyError(
                    f"the key that the coordinator gives for site {site} is not signed for this "
                    "run by a certificate of that site, under tls.ca"
                )
            try:
                shared = self._private.exchange(X25519PublicKey.from_public_bytes(offer.key))
            except ValueError:
                raise ProtocolError(f"the key of site {site} is unusable") from None
            pairwise[site] = derive(shared, agreed)
        self.pairwise = pairwise
