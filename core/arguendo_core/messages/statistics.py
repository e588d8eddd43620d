"""How statistics travel, and how the sites agree the keys that mask them."""

from dataclasses import dataclass, field

import numpy as np

from arguendo_core.arrays import Integers
from arguendo_core.messages import Message


@dataclass(frozen=True, eq=False)
class Vector:
    name: str = ""
    steps: float = 0
    values: Integers = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    masked: bytes = b""
    size: int = 0
    bits: int = 0
    variance: float = 0
    own: bool = False
    questions: bytes = b""


@dataclass(frozen=True, eq=False)
class Sums(Message):
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True)
class KeyOffer:
    key: bytes
    min_group: int
    colluders: int
    divisor: int
    proof: bytes = b""


@dataclass(frozen=True)
class Partners(Message):
    offers: tuple[KeyOffer, ...]
    rows: int


@dataclass(frozen=True)
class Partnered(Message):
    noise_share: float
