"""A feature term as the body of a rule."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.feature_term import Term
from arguendo_core.rules.patterns.algebra import subsumes
from arguendo_core.rules.patterns.index import TermIndex
from arguendo_core.rules.patterns.wording import Wording, WriteNumber, plainly

if TYPE_CHECKING:
    from arguendo_core.data.table import Table

# An index refers to the terms and not to their table, so it is freed with the table.
_INDEXES: WeakKeyDictionary[Table, TermIndex] = WeakKeyDictionary()
_INDEXING = threading.Lock()  # an index grows as it is read


@dataclass(frozen=True)
class Pattern:
    """A row is no number, so `bounds` at the root limit its size: the facts that it states."""

    term: Term

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.term)

    def __reduce__(self) -> tuple[Any, ...]:
        # String hashes differ between processes, so the remembered hash must not be copied.
        return Pattern, (self.term,)

    def covers(self, table: Table) -> Bits:
        if table.terms is None:
            raise ValueError("a relational rule needs nested rows")
        with _INDEXING:
            index = _INDEXES.get(table)
            if index is None:
                index = _INDEXES[table] = TermIndex(table.terms)
            if not self.term.bounds:
                return index.subsumed_by(self.term, table.all_rows)
            (least, most), sizes = self.term.bounds, index.sizes()
            rows = bits.from_mask((least <= sizes) & (sizes <= most))
            return index.subsumed_by(replace(self.term, bounds=()), rows)

    def subsumes(self, other: object) -> bool:
        """Of a body on columns, only the pattern that requires nothing is known to be wider."""
        return subsumes(self.term, other.term if isinstance(other, Pattern) else Term())

    def describe(self, write_number: WriteNumber = plainly) -> list[str]:
        """What the pattern requires, one phrase for each requirement."""
        return Wording(write_number).phrases(self.term)

    def sort_key(self) -> tuple[Any, ...]:
        return 2, self.term
