"""The protocol number. Parties work together only if theirs are equal."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from arguendo_core import __version__

# Rises with any change to the messages of a run or to the questions that it asks: a replay must
# repeat both. A party that sends no number counts as 0.
PROTOCOL = 3

_VERSION_KEY, _PROTOCOL_KEY = "arguendo-version", "arguendo-protocol"
# What an operator sends with every call.
METADATA = ((_VERSION_KEY, __version__), (_PROTOCOL_KEY, str(PROTOCOL)))


class Software(NamedTuple):
    """What a party says that it runs."""

    version: str
    protocol: int

    @classmethod
    def of_caller(cls, metadata: Mapping[str, str | bytes]) -> Self:
        number = str(metadata.get(_PROTOCOL_KEY, ""))[:9]
        return cls(str(metadata.get(_VERSION_KEY, "")), int(number) if number.isdecimal() else 0)

    @property
    def name(self) -> str:
        """The version, made safe for a terminal."""
        return "".join(c for c in self.version[:32] if c.isprintable()) or "0.2.0 or earlier"

    def mismatch(self, party: str, own: str) -> str:
        """Why `party`, which runs this, cannot work with this process, `own`. Empty if it can.

        Both are named in full, since the people at both ends read the same words.
        """
        if self.protocol == PROTOCOL:
            return ""
        behind, wanted = (party, __version__) if self.protocol < PROTOCOL else (own, self.name)
        return (
            f"{party} runs Arguendo {self.name} and {own} runs {__version__}, which speak "
            f"different protocols. Upgrade {behind} to {wanted}"
        )
