"""An invitation as one word, which survives an e-mail and a shell."""

import base64
import hashlib
import re
import zlib

from google.protobuf.message import DecodeError

from arguendo_core.errors import InputError
from arguendo_core.net.settings import DOMAIN_PATTERN, split_address
from arguendo_core.settings.spec import check_name
from arguendo_core.wire.v1.membership_pb2 import Invitation

# The digit is the format's version.
_PREFIX = "arguendo1_"
_CHECK_BYTES = 4


def written(invitation: Invitation) -> str:
    content = invitation.SerializeToString()
    return _word(content + zlib.crc32(content).to_bytes(_CHECK_BYTES))


def _word(data: bytes) -> str:
    return _PREFIX + base64.b32encode(data).decode().rstrip("=").lower()


def tidied(pasted: str) -> str:
    """Without the breaks that a mail program puts into a long word."""
    return "".join(pasted.split()).lower()


def read(token: str) -> Invitation:
    """The checksum finds a slip. Any other change is found by the door, which knows the digest."""
    if not token.startswith(_PREFIX):
        raise InputError(
            f"that is no token: one starts with {_PREFIX}. The study's lead makes it with "
            "`arguendo invite`."
        )
    letters = token.removeprefix(_PREFIX)
    try:
        data = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)
        content, check = data[:-_CHECK_BYTES], int.from_bytes(data[-_CHECK_BYTES:])
        if _word(data) != token or zlib.crc32(content) != check:
            raise ValueError
        invitation = Invitation.FromString(content)
        check_name(invitation.site)
        split_address(invitation.coordinator)
        split_address(door_of(invitation))
        if invitation.domain and not re.fullmatch(DOMAIN_PATTERN, invitation.domain):
            raise ValueError
    except (ValueError, DecodeError):
        raise InputError(
            "the token has been altered or cut short. Copy the whole of it again, and nothing else."
        ) from None
    return invitation


def door_of(invitation: Invitation) -> str:
    return f"{invitation.coordinator.rpartition(':')[0]}:{invitation.door_port}"


def digest(token: str) -> str:
    """All that is ever stored of a token."""
    return hashlib.sha256(token.encode()).hexdigest()
