"""The keys that a site shares with each other site of a run, agreed through the coordinator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from arguendo_agent.disclosure.derivation import derive
from arguendo_core.errors import PolicyError, ProtocolError
from arguendo_core.messages.statistics import KeyOffer
from arguendo_core.statistics import sharing

# Proofs are filled up to one size, so that a run's byte counts do not depend on its certificates.
_PROOF_BYTES = 768
# Stands for the long-term key of a site on links with no TLS. No owner can accept it.
UNSIGNED = ""


class Credentials(Protocol):
    """A site's certificate, and the CA that vouches for the others'."""

    def prove(self, statement: bytes) -> bytes: ...

    def signing_key(self, site: str, statement: bytes, proof: bytes) -> str | None: ...


def unproved(recipient: str) -> PolicyError:
    return PolicyError(
        "it sends rows only to partners whose keys its owner has accepted, and the key of site "
        f"{recipient} is not one of those. The owner accepts it with `arguendo console` or "
        "`arguendo partners`"
    )


class Keys:
    """`seed` is secret, and follows from the run, the table and the policy. `run` is common.

    `accepted` gives the long-term keys that the site's owner has accepted for the run's sites. It
    always gives the same, or raises. `partners` are the sites that have signed with those keys.
    A site that has a key among the `approved` may sign with no other.
    """

    def __init__(
        self,
        site: str,
        sites: Sequence[str],
        seed: bytes,
        run: bytes,
        credentials: Credentials | None,
        accepted: Callable[[], Mapping[str, str]] = dict,
        approved: Mapping[str, str] | None = None,
    ) -> None:
        self.site = site
        self.pairwise: dict[str, bytes] = {}
        # By site: the long-term key that has signed for the other half of the pairwise one.
        self.signers: dict[str, str] = {}
        self._sites, self._run, self._credentials = sites, run, credentials
        self.partners: dict[str, KeyOffer] = {}
        self._check_accepted, self._approved = accepted, approved or {}
        self._accepted = {other: key for other, key in accepted().items() if other != site}
        # Other partners could mean other noise, which must never lie under the same masks.
        secret = derive(seed, "key", *(part for p in sorted(self._accepted.items()) for part in p))
        self._private = X25519PrivateKey.from_private_bytes(secret)
        self._offer: KeyOffer | None = None

    def offer(
        self, min_group: int, colluders: int, first_proof: Callable[[bytes, bytes], bytes]
    ) -> KeyOffer:
        divisor = sharing.divisor(len(self._accepted), colluders)
        offer = KeyOffer(
            self._private.public_key().public_bytes_raw(), min_group, colluders, divisor
        )
        signer, statement = self._credentials, self._statement(self.site, offer)
        proof = first_proof(statement, signer.prove(statement)) if signer else b""
        self._offer = replace(offer, proof=proof.ljust(_PROOF_BYTES, b"\0"))
        return self._offer

    def _statement(self, site: str, offer: KeyOffer) -> bytes:
        terms = f"{offer.min_group} {offer.colluders} {offer.divisor}"
        return b"arguendo key offer\0" + derive(self._run, site, offer.key, terms)

    def agree(self, offers: Sequence[KeyOffer]) -> None:
        offered = dict(zip(self._sites, offers, strict=False))
        if self.pairwise or len(offers) != len(self._sites) or offered[self.site] != self._offer:
            raise ProtocolError("the keys are not those of the run's sites")
        statements = {site: self._statement(site, offer) for site, offer in offered.items()}
        # Every key then depends on every site's table and policy, as that site's offer does.
        agreed, pairwise, signers = derive(self._run, *statements.values()), {}, {}
        del offered[self.site]
        for site, offer in offered.items():
            signed_by: str | None = UNSIGNED
            if self._credentials:
                signed_by = self._credentials.signing_key(site, statements[site], offer.proof)
            if signed_by is None:
                raise PolicyError(
                    f"the key that the coordinator gives for site {site} is not signed for this "
                    "run by a certificate of that site, under tls.ca"
                )
            if signed_by != self._approved.get(site, signed_by):
                raise PolicyError(
                    f"site {site} signs with another key than the plan was approved with. "
                    "Submit a new study"
                )
            try:
                shared = self._private.exchange(X25519PublicKey.from_public_bytes(offer.key))
            except ValueError:
                raise ProtocolError(f"the key of site {site} is unusable") from None
            pairwise[site], signers[site] = derive(shared, agreed), signed_by
            if signed_by == self._accepted.get(site) and offer.divisor:
                self.partners[site] = offer
        self.pairwise, self.signers = pairwise, signers

    def noise_share(self) -> Fraction:
        """The part of the noise that this site adds. Raises if a partner has been withdrawn."""
        assert self._offer is not None
        self._check_accepted()
        promised = (offer.divisor for offer in self.partners.values())
        return sharing.noise_share(self._offer.divisor, promised, self._offer.colluders)
