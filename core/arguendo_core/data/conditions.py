"""Tests on one column. Each says whether a missing value passes."""

import math
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Interval:
    """`low < value <= high`. With `low >= high` no number passes, only a missing value can."""

    column: str
    low: float = -math.inf
    high: float = math.inf
    missing: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high:
            if math.isnan(self.low) or math.isnan(self.high):
                raise ValueError("a threshold must be a number")
            # One form for "no number", so that equal conditions compare equal.
            object.__setattr__(self, "low", math.inf)
            object.__setattr__(self, "high", -math.inf)

    @property
    def no_value(self) -> bool:
        return self.low > self.high

    @property
    def any_value(self) -> bool:
        return self.low == -math.inf and self.high == math.inf


@dataclass(frozen=True, slots=True)
class Values:
    """The category is one of `values` or, if `negated`, any other (an unseen one included).

    Categories are held as `text.key` gives them.
    """

    column: str
    values: frozenset[str]
    negated: bool = False
    missing: bool = False

    @property
    def no_value(self) -> bool:
        return not self.values and not self.negated

    @property
    def any_value(self) -> bool:
        return not self.values and self.negated


Condition: TypeAlias = Interval | Values


def impossible(condition: Condition) -> bool:
    return condition.no_value and not condition.missing


def trivial(condition: Condition) -> bool:
    return condition.any_value and condition.missing


def intersect(a: Condition, b: Condition) -> Condition:
    """The condition that passes what both pass."""
    missing = a.missing and b.missing
    if isinstance(a, Interval) and isinstance(b, Interval):
        return Interval(a.column, max(a.low, b.low), min(a.high, b.high), missing)
    if isinstance(a, Values) and isinstance(b, Values):
        if a.negated and b.negated:
            return Values(a.column, a.values | b.values, True, missing)
        if a.negated:
            a, b = b, a
        values = a.values - b.values if b.negated else a.values & b.values
        return Values(a.column, values, False, missing)
    raise ValueError(f"column {a.column!r} is tested both as a number and as a category")


def implies(narrow: Condition, wide: Condition) -> bool:
    """Whether everything that passes `narrow` passes `wide`."""
    if narrow.missing and not wide.missing:
        return False
    if isinstance(narrow, Interval):
        return isinstance(wide, Interval) and wide.low <= narrow.low and narrow.high <= wide.high
    if not isinstance(wide, Values):
        return False
    if narrow.negated:
        return wide.negated and wide.values <= narrow.values
    return narrow.values.isdisjoint(wide.values) if wide.negated else narrow.values <= wide.values


def complement(condition: Condition) -> list[Condition]:
    """Disjoint conditions that together pass exactly what this one fails."""
    column, missing = condition.column, not condition.missing
    pieces: list[Condition]
    if isinstance(condition, Values):
        pieces = [Values(column, condition.values, not condition.negated, missing)]
    elif condition.no_value:
        pieces = [Interval(column, missing=missing)]
    elif condition.low == -math.inf:
        pieces = [Interval(column, low=condition.high, missing=missing)]
    else:
        pieces = [
            Interval(column, high=condition.low, missing=missing),
            Interval(column, low=condition.high),
        ]
    return [piece for piece in pieces if not impossible(piece)]


def sort_key(condition: Condition) -> tuple[str, float, float, list[str], bool, bool]:
    """An order that does not depend on hashing."""
    if isinstance(condition, Interval):
        return condition.column, condition.low, condition.high, [], False, condition.missing
    return condition.column, 0, 0, sorted(condition.values), condition.negated, condition.missing
