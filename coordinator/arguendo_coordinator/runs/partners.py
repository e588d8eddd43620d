"""The sites exchange their keys, and say how much of the noise each will add."""

import math
from collections.abc import Mapping

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.statistics import KeyOffer, Partnered, Partners
from arguendo_core.statistics.sharing import divisor, noise_share


def agree_keys(federation: Federation, rows: int) -> float:
    """Pass the sites' keys round. Gives the excess of their noise, as a `Mechanism` has it."""
    offers = {}
    for site, begun in federation.sites.items():
        if begun.offer is None:
            raise ProtocolError(f"site {site} offered no key.")
        offers[site] = begun.offer
    replies = federation.ask_all(Partners(tuple(offers.values()), rows), Partnered)
    shares = {site: reply.noise_share for site, reply in replies.items()}
    for site, share in shares.items():
        if not 0 < share <= 1:
            raise ProtocolError(f"site {site} sent a malformed Partnered.")
    if federation.spec.epsilon:
        federation.notes += _gain_from_accepting(offers, shares)
    return math.fsum(shares.values())


def _gain_from_accepting(offers: Mapping[str, KeyOffer], shares: Mapping[str, float]) -> list[str]:
    """A note, if the noise would be less with every site accepted at every other."""
    hoped = {site: divisor(len(offers) - 1, offer.colluders) for site, offer in offers.items()}
    least = {
        site: float(noise_share(hoped[site], (hoped[s] for s in hoped if s != site), o.colluders))
        for site, o in offers.items()
    }
    wary = [site for site in offers if shares[site] > least[site]]
    if not wary:
        return []
    saved = 1 - math.sqrt(sum(least.values()) / sum(shares.values()))
    signed = all(any(offer.proof) for offer in offers.values())
    return [
        f"More noise than needed came from {text.listed(wary)}, where not every partner's key is "
        f"accepted. Accepting them would make the noise {saved:.0%} smaller, at the same ε: "
        f"{'' if signed else 'set up TLS, and '}have each such site's owner run "
        "`arguendo partners --config site.toml`."
    ]
