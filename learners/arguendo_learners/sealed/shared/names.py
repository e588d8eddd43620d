"""How category names are turned into sums, from which only a common one can be read."""

import hashlib
from contextlib import suppress

DIGITS = "0123456789abcdef"
LONGEST_NAME = 1000  # bytes
LETTERS = 3  # bytes of a name in one entry
TAGS = 2**16


def hashed(name: str) -> str:
    """A name's hash. It takes no secret, so that runs repeat exactly."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()


def letters(word: str, length: int) -> list[int]:
    """The first `length` bytes of a word, as numbers."""
    data = word.encode(errors="replace")[:length].ljust(length + LETTERS, b"\0")
    return [int.from_bytes(data[at : at + LETTERS]) for at in range(0, length, LETTERS)]


def word(sums: list[int], rows: int) -> str:
    """The word whose `letters` so many rows added up to. Empty if they wrote different ones."""
    if not any(total % rows for total in sums):
        with suppress(UnicodeDecodeError, OverflowError):
            return (
                b"".join((total // rows).to_bytes(LETTERS) for total in sums).decode().strip("\0")
            )
    return ""
