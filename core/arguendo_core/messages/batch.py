"""Several questions, or their replies, in one round trip."""

from dataclasses import dataclass

from arguendo_core.messages import Message


@dataclass(frozen=True)
class Packet:
    """A serialised message. The metrics count `len(data)`."""

    kind: str
    data: bytes


@dataclass(frozen=True)
class Batch(Message):
    parts: tuple[Packet, ...]
