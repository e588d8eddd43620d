"""How statistics travel, and how the sites agree the keys that mask them."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.messages import Message

Integers: TypeAlias = NDArray[np.int64]


def figure() -> Any:
    """The default of a field that only the site's exit fills."""
    return field(default_factory=lambda: np.zeros(0, dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Vector:
    name: str = ""
    steps: float = 0
    values: Integers = figure()
    masked: bytes = b""
    size: int = 0
    bits: int = 0
    locks: int = 0
    variance: float = 0
    own: bool = False
    questions: bytes = b""


@dataclass(frozen=True, eq=False)
class Sums(Message):
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True)
class Protection:
    masked: bool = False
    study_groups: bool = False


@dataclass(frozen=True)
class KeyOffer:
    key: bytes
    min_group: int
    colluders: int
    proof: bytes = b""


@dataclass(frozen=True)
class Partners(Message):
    offers: tuple[KeyOffer, ...]
    rows: int


@dataclass(frozen=True)
class Partnered(Message):
    envelopes: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class GroupSecret(Message):
    envelopes: tuple[bytes, ...]


@dataclass(frozen=True, eq=False)
class Shares(Message):
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True, eq=False)
class Pooled(Message):
    vectors: tuple[Vector, ...]
