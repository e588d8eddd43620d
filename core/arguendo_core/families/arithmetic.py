"""What a family's predictions are made of, so that one formula serves arrays and every export."""

from collections.abc import Iterable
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


def total(amounts: Iterable[Amount]) -> Amount:
    """The sum of one or more, in pairs, so that it nests little and few are held at once.

    >>> total(range(1, 8))
    28
    """
    sums: list[Amount] = []
    for count, amount in enumerate(amounts, 1):
        sums.append(amount)
        for _ in range((count & -count).bit_length() - 1):
            sums[-2:] = [sums[-2] + sums[-1]]
    return sum(sums[1:], sums[0])
