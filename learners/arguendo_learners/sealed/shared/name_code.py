"""How a name is sent through noise: in which bucket, as which code word, and how it is read back.

A code word has length 1, however long the name. So one row adds no more than it does to a count,
and a name can be read only from the sum of many rows that have it.
"""

import math
from contextlib import suppress

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats, Integers
from arguendo_learners.sealed.shared.names import hashed

SIZES = 4, 8, 16, 32, 64  # the most bytes of a name, in each line of buckets
HASHES = 64  # buckets in a line
BUCKETS = len(SIZES) * HASHES
STEPS = 4096  # that make 1.0 in a code word

# A byte is one of 16 cells with a sign, for its last five bits, and one of 8 for its first three.
# Those tell little more than its case, and so get a fifth of the squared length.
_BYTES = np.arange(256)
_CODE = np.hstack(
    [
        math.sqrt(0.8) * np.vstack([np.eye(16), -np.eye(16)])[_BYTES % 32],
        math.sqrt(0.2) * np.eye(8)[_BYTES // 32],
    ]
)
CELLS = _CODE.shape[1]  # for each byte

# How likely each byte is in a name, roughly.
_ODDS = np.array(
    [
        1 if c.islower() else 0.3 if c.isalnum() or c in b" -_" else 0.03 * (c >= b" ") + 1e-9
        for c in (bytes([byte]) for byte in range(256))
    ]
)
_PRIOR = np.log(_ODDS / _ODDS.sum())
# The readings that are followed: lengths, bytes at each place, and whole beginnings.
_LENGTHS, _CHOICES, _BEAM = 3, 12, 256


def bucket_of(name: str, salt: int) -> int | None:
    """None for a name that is too long."""
    line = int(np.searchsorted(SIZES, len(name.encode(errors="replace"))))
    place = int(hashed(f"{salt} {text.key(name)}"), 16) % HASHES
    return line * HASHES + place if line < len(SIZES) else None


def size_of(bucket: int) -> int:
    return SIZES[bucket // HASHES]


def code_word(name: str) -> Integers:
    """Byte × cell, in steps. It is rounded towards 0, and so is never too long."""
    data = list(name.encode(errors="replace"))
    return np.asarray(STEPS * _CODE[data] / math.sqrt(len(data) or 1)).astype(np.int64)


def readings(sums: Floats, bucket: int, salt: int, rows: float, noise: float) -> list[str]:
    """The names of a bucket that could have given these sums, byte × cell, the likeliest first."""
    fits = sums @ _CODE.T * rows / noise**2
    lengths = range(1 if bucket < HASHES else len(fits) // 2 + 1, len(fits) + 1)
    scores = [fits[:length] / math.sqrt(length) + _PRIOR for length in lengths]
    scores.sort(key=lambda score: -score.max(axis=1).sum())
    found = sorted(
        (pair for score in scores[:_LENGTHS] for pair in _likeliest(score)), reverse=True
    )
    names = []
    for _, data in found:
        with suppress(UnicodeDecodeError):
            name = data.decode()
            if min(name) >= " " and name == name.strip() and bucket_of(name, salt) == bucket:
                names.append(name)
    return names


def _likeliest(scores: Floats) -> list[tuple[float, bytes]]:
    """The strings with the greatest sums of these scores, which are place × byte."""
    totals, strings = np.zeros(1), np.zeros((1, 0), np.uint8)
    for place in scores:
        choices = np.argsort(-place, kind="stable")[:_CHOICES]
        sums = np.add.outer(totals, place[choices]).ravel()
        best = np.argsort(-sums, kind="stable")[:_BEAM]
        before, last = np.divmod(best, _CHOICES)
        totals = sums[best]
        strings = np.column_stack([strings[before], choices[last].astype(np.uint8)])
    return list(zip(totals.tolist(), map(bytes, strings), strict=True))
