"""Masked entries: whole numbers modulo a power of two, packed into just as many bits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Integers
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.statistics import Vector

Words: TypeAlias = NDArray[np.uint64]

# The most rows that a masked study may have.
MAX_ROWS = 2**31 - 2


def bits_for(most: float) -> int:
    """The width in which totals from −`most` to `most` cannot wrap."""
    return math.ceil(most).bit_length() + 1


def packed(words: Words, bits: int, like: Vector) -> Vector:
    octets = words.astype("<u8").view(np.uint8).reshape(-1, 8)
    kept = np.unpackbits(octets, axis=1, count=bits, bitorder="little")
    data = np.packbits(kept, bitorder="little").tobytes()
    return replace(like, masked=data, size=len(words), bits=bits)


def unpacked(vector: Vector) -> Words:
    size, bits = vector.size, vector.bits
    if not 0 < bits <= 64 or len(vector.masked) != (size * bits + 7) // 8:
        raise ProtocolError("a masked vector has the wrong length")
    data = np.frombuffer(vector.masked, dtype=np.uint8)
    wide = np.zeros((size, 64), dtype=np.uint8)
    wide[:, :bits] = np.unpackbits(data, count=size * bits, bitorder="little").reshape(size, bits)
    return np.packbits(wide, bitorder="little").view("<u8")


def added(vectors: Sequence[Vector]) -> Words:
    """The masks cancel only if these are all the sites' vectors, for one and the same question."""
    if len({(vector.size, vector.bits) for vector in vectors}) != 1:
        raise ProtocolError("the sites' masked vectors differ in shape")
    total = unpacked(vectors[0]).copy()
    for vector in vectors[1:]:
        total += unpacked(vector)
    return total & np.uint64(2 ** vectors[0].bits - 1)


def signed(words: Words, bits: int) -> Integers:
    return (words << np.uint64(64 - bits)).view(np.int64) >> (64 - bits)
