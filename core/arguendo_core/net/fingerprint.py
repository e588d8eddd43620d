"""One number for all the sites of a study and their keys, which people compare by telephone."""

import json
import textwrap
from collections.abc import Mapping

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

# A coordinator that shows two sites different lists can vary both, and so needs only a collision.
# Among 40 digits that takes 10²⁰ tries, and scrypt makes each of them fill 32 MiB.
DIGITS = 40
_GROUP = 5
_SCRYPT = {"length": 32, "n": 2**15, "r": 8, "p": 1}


def fingerprint(keys: Mapping[str, str]) -> str:
    """`keys` are by site, as `chain.key_id` writes them."""
    digest = Scrypt(b"arguendo partners", **_SCRYPT).derive(
        json.dumps(sorted(keys.items())).encode()
    )
    return "-".join(textwrap.wrap(f"{int.from_bytes(digest) % 10**DIGITS:0{DIGITS}}", _GROUP))
