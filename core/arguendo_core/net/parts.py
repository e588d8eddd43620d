"""Messages cut into parts that fit gRPC's frames, and put together again."""

from collections.abc import Mapping

from arguendo_core.errors import ProtocolError
from arguendo_core.wire.codec import MAX_MESSAGE_BYTES, Packet
from arguendo_core.wire.v1.transport_pb2 import Part

# Flow control lets a whole part through at once, and a ping must not wait long behind it.
PART_BYTES = 2**16
# The kind of a message that only two sites can read.
ENVELOPE = "Envelope"


def split(packet: Packet, run: str, attempt: int = 0, step: int = 0, peer: str = "") -> list[Part]:
    size = len(packet.data)
    return [
        Part(
            run=run,
            attempt=attempt,
            step=step,
            peer=peer,
            kind=packet.kind,
            data=packet.data[start : start + PART_BYTES],
            more=start + PART_BYTES < size,
        )
        for start in range(0, size or 1, PART_BYTES)
    ]


def split_envelopes(
    envelopes: Mapping[str, bytes], run: str, attempt: int, step: int
) -> list[Part]:
    """`envelopes` are by the other site."""
    return [
        part
        for peer, envelope in envelopes.items()
        for part in split(Packet(ENVELOPE, envelope), run, attempt, step, peer)
    ]


class Assembler:
    """Takes the parts of one stream, in which a message's parts follow each other."""

    def __init__(self) -> None:
        self._key: tuple[str, int, int, str, str] | None = None
        self._data = bytearray()

    def add(self, part: Part) -> Packet | None:
        """The whole message, once its last part is in."""
        key = part.run, part.attempt, part.step, part.peer, part.kind
        if self._key not in (None, key):
            raise ProtocolError("a message was cut short")
        self._key = key
        self._data += part.data
        if len(self._data) > MAX_MESSAGE_BYTES:
            raise ProtocolError(f"a message is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
        if part.more:
            return None
        packet = Packet(part.kind, bytes(self._data))
        self._key, self._data = None, bytearray()
        return packet
