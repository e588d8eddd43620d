"""Numbers, encodes and counts the coordinator's requests, and checks the replies."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Protocol

from arguendo_coordinator.runs.federation import Reply
from arguendo_core.data.schema import Schema
from arguendo_core.errors import (
    ArguendoError,
    InputError,
    PolicyError,
    ProtocolError,
    RunError,
    StateLostError,
)
from arguendo_core.formats.metrics import Link
from arguendo_core.messages import Message
from arguendo_core.messages.session import Account, Cause, Refusal
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.wire.codec import Packet, decode, encode


class Network(Protocol):
    def assemble(self, sites: Collection[str]) -> None:
        """Wait until every site is present. It sends nothing."""

    def exchange(self, step: int, requests: Mapping[str, Packet]) -> Mapping[str, Packet]:
        """Each site's reply, once it has delivered that step's mail to its peers.

        If a site refuses, the other replies may be left out.
        """


_ERRORS: dict[Cause, type[ArguendoError]] = {
    Cause.INPUT: InputError,
    Cause.POLICY: PolicyError,
    Cause.FAILED: RunError,
    Cause.LOST: StateLostError,
}


def site_error(site: str, refusal: Refusal) -> ArguendoError:
    said = "".join(c for c in refusal.text[:1000] if c.isprintable())
    return _ERRORS[refusal.cause](f"site {site}: {said.rstrip('.')}.")


class Exchange:
    def __init__(self, network: Network) -> None:
        self.schema: Schema | None = None
        self.steps = 0
        self.metrics_report_bytes = 0
        self._network = network
        self._sent: dict[tuple[str, str], Counter[str]] = {}

    def ask(self, requests: Mapping[str, Message], reply: type[Reply]) -> dict[str, Reply]:
        """One round trip: a request to every site, and their replies in name order."""
        distinct = {id(request): request for request in requests.values()}
        encoded = {key: encode(request) for key, request in distinct.items()}
        packets = {site: encoded[id(request)].packet for site, request in requests.items()}
        answers = self._network.exchange(self.steps, packets)
        self.steps += 1
        replies = {site: self._read(site, answers[site], reply) for site in sorted(answers)}
        for site, request in requests.items():
            if isinstance(request, Account):
                self.metrics_report_bytes += len(answers[site].data)
            else:
                counts = self._sent.setdefault((site, packets[site].kind), Counter())
                counts["messages"] += 1
                counts["bytes"] += len(packets[site].data)
                counts["rules"] += len(encoded[id(request)].bodies)
        return replies

    def links(self) -> list[Link]:
        return [
            Link(sender=COORDINATOR, recipient=site, kind=kind, rows=0, **counts)
            for (site, kind), counts in sorted(self._sent.items())
        ]

    def _read(self, site: str, packet: Packet, kind: type[Reply]) -> Reply:
        try:
            # No reply can hold a row, so none is ever parsed here.
            message = decode(packet, self.schema, (kind, Refusal))
        except ProtocolError as error:
            raise ProtocolError(f"site {site} sent {error}.") from error
        if isinstance(message, Refusal):
            raise site_error(site, message)
        assert isinstance(message, kind)
        return message
