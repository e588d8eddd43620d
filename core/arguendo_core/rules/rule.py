"""Rules: a body that covers rows, and the class that it claims for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from arguendo_core.bits import Bits
from arguendo_core.data import conditions
from arguendo_core.data.conditions import Condition
from arguendo_core.data.table import Examples, Table
from arguendo_core.rules.patterns.pattern import Pattern


@dataclass(frozen=True)
class Conjunction:
    """At most one condition for each column, sorted by column. Build one with `of`."""

    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, tests: Iterable[Condition]) -> Conjunction:
        merged: dict[str, Condition] = {}
        for test in tests:
            earlier = merged.get(test.column)
            merged[test.column] = test if earlier is None else conditions.intersect(earlier, test)
        return cls(tuple(c for _, c in sorted(merged.items()) if not conditions.trivial(c)))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.conditions)

    def __reduce__(self) -> tuple[Any, ...]:
        # String hashes differ between processes, so the remembered hash must not be copied.
        return Conjunction, (self.conditions,)

    @cached_property
    def by_column(self) -> dict[str, Condition]:
        return {condition.column: condition for condition in self.conditions}

    @property
    def impossible(self) -> bool:
        return any(map(conditions.impossible, self.conditions))

    def __and__(self, other: Conjunction) -> Conjunction:
        return Conjunction.of(self.conditions + other.conditions)

    def covers(self, table: Table) -> Bits:
        rows = table.all_rows
        for condition in self.conditions:
            rows &= table.passing(condition)
            if not rows:
                break
        return rows

    def subsumes(self, other: Body) -> bool:
        if isinstance(other, Remainder):
            return self.subsumes(other.base)
        if not isinstance(other, Conjunction):
            return not self.conditions
        theirs = other.by_column
        return all(
            wide.column in theirs and conditions.implies(theirs[wide.column], wide)
            for wide in self.conditions
        )

    def overlaps(self, other: Conjunction) -> bool:
        return not (self & other).impossible

    def sort_key(self) -> tuple[Any, ...]:
        return 0, len(self.conditions), [conditions.sort_key(c) for c in self.conditions]


@dataclass(frozen=True)
class Remainder:
    """What `base` covers and no exception does: a rule of an ordered list, made independent."""

    base: Conjunction
    exceptions: tuple[Conjunction, ...]

    def covers(self, table: Table) -> Bits:
        rows = self.base.covers(table)
        for exception in self.exceptions:
            if not rows:
                break
            rows &= ~exception.covers(table)
        return rows

    def subsumes(self, other: Body) -> bool:
        """Sound but incomplete: several exceptions that only together exclude one are missed."""
        if isinstance(other, Pattern) or not self.base.subsumes(other):
            return False
        base = other if isinstance(other, Conjunction) else other.base
        theirs = other.exceptions if isinstance(other, Remainder) else ()
        shared = (base & exception for exception in self.exceptions if exception not in theirs)
        return all(
            part.impossible or any(exception.subsumes(part) for exception in theirs)
            for part in shared
        )

    def sort_key(self) -> tuple[Any, ...]:
        exceptions = [exception.sort_key() for exception in self.exceptions]
        return 1, len(exceptions), self.base.sort_key(), exceptions


# The protocols use a body only through `covers` and `subsumes`.
Body: TypeAlias = Conjunction | Remainder | Pattern


@dataclass(frozen=True, slots=True)
class Rule:
    body: Body
    label: str

    def defeaters(self, examples: Examples) -> Bits:
        """The examples that the body covers and that have another class."""
        return self.body.covers(examples.table) & ~examples.labelled(self.label)

    def subsumes(self, other: Rule) -> bool:
        return self.label == other.label and self.body.subsumes(other.body)

    def conditions(self) -> Iterator[Condition]:
        """Every test on a column that the body makes, in its exceptions too."""
        if isinstance(self.body, Conjunction):
            yield from self.body.conditions
        elif isinstance(self.body, Remainder):
            for conjunction in (self.body.base, *self.body.exceptions):
                yield from conjunction.conditions

    def sort_key(self) -> tuple[Any, ...]:
        """Simpler rules first, in an order that does not depend on hashing."""
        return self.body.sort_key(), self.label
