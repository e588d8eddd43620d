"""An outcome that is fitted in several parts, each of which is about some kinds of row."""

from dataclasses import dataclass

from arguendo_core.messages import Message

# The column by which a question asks about the rows' kinds. No header starts with a space.
KINDS = " kinds"


@dataclass(frozen=True)
class SetParts(Message):
    keys: tuple[str, ...]
