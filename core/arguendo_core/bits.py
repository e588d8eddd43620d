"""Sets of rows as Python integers: bit i stands for row i.

`&`, `|` and `int.bit_count` then work on 30 or 64 rows at a time, with no array overhead.
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = int
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]


def from_mask(mask: Mask) -> Bits:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def to_mask(bits: Bits, size: int) -> Mask:
    packed = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), dtype=np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(np.bool_)


def to_indices(bits: Bits) -> Indices:
    return np.flatnonzero(to_mask(bits, bits.bit_length()))


def from_indices(indices: Indices | list[int], size: int) -> Bits:
    mask = np.zeros(size, dtype=np.bool_)
    mask[indices] = True
    return from_mask(mask)


def everything(size: int) -> Bits:
    return (1 << size) - 1


def counts(sets: Iterable[Bits]) -> NDArray[np.int64]:
    return np.array([rows.bit_count() for rows in sets], dtype=np.int64)
