"""Numbers, encodes and counts the coordinator's requests, and checks the replies."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Protocol

from arguendo_coordinator.runs.federation import Reply
from arguendo_core import lockstep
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
from arguendo_core.messages.batch import Batch
from arguendo_core.messages.session import Account, Cause, Refusal
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.wire.codec import Packet, decode, encode, joined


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
        """A request to every site, and their replies in name order.

        It takes one round trip, which any jobs that run `together` with the caller share.
        """
        (packets,) = lockstep.ask(self._round_trip, [requests])
        return {site: self._read(site, packet, reply) for site, packet in packets.items()}

    def _round_trip(self, questions: list[Mapping[str, Message]]) -> list[dict[str, Packet]]:
        keys = {site: tuple(id(each[site]) for each in questions) for site in questions[0]}
        distinct = {key: site for site, key in keys.items()}  # most requests go to every site
        encoded = {
            key: joined([encode(each[site]) for each in questions])
            for key, site in distinct.items()
        }
        packets = {site: encoded[key].packet for site, key in keys.items()}
        answers = dict(sorted(self._network.exchange(self.steps, packets).items()))
        self.steps += 1
        for site, answer in answers.items():
            if answer.kind == Refusal.__name__:
                self._read(site, answer, Refusal)
        for site, packet in packets.items():
            if packet.kind == Account.__name__:
                self.metrics_report_bytes += len(answers[site].data)
            else:
                counts = self._sent.setdefault((site, packet.kind), Counter())
                counts["messages"] += 1
                counts["bytes"] += len(packet.data)
                counts["rules"] += len(encoded[keys[site]].bodies)
        if len(questions) == 1:
            return [answers]
        parts = {site: self._read(site, answer, Batch).parts for site, answer in answers.items()}
        for site, own in parts.items():
            if len(own) != len(questions):
                raise ProtocolError(f"site {site} sent a malformed Batch.")
        return [dict(zip(parts, each, strict=True)) for each in zip(*parts.values(), strict=True)]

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
