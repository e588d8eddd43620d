"""What a family's predictions are made of, so that one formula serves arrays and every export."""

from collections.abc import Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np


class Arithmetic(Protocol):
    """Each row's number: in an array, or as an expression in another language."""

    def __add__(self, other: Any, /) -> Self: ...
    def __sub__(self, other: Any, /) -> Self: ...
    def __mul__(self, other: Any, /) -> Self: ...
    def __truediv__(self, other: Any, /) -> Self: ...


Amount = TypeVar("Amount", bound=Arithmetic)


def chance_of(hazard: Any) -> Any:
    """The chance of an event under a cumulative hazard."""
    return -np.expm1(-hazard)


def total(amounts: Sequence[Amount]) -> Amount:
    """The sum of one or more, by halves, since a parser limits how deep an expression nests."""
    half = len(amounts) // 2
    return total(amounts[:half]) + total(amounts[half:]) if half else amounts[0]
