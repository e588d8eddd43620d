"""Rows in memory, column by column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.bits import Bits, Indices, Mask
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.feature_term import Term

_CACHE_BITS = 512_000_000  # 64 MB of remembered coverage for each table


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric or date column. NaN is a missing value; there are no infinities."""

    values: NDArray[np.float64]

    def take(self, rows: Indices) -> Numbers:
        return Numbers(self.values[rows])

    def passes(self, condition: Interval) -> Mask:
        mask = (self.values > condition.low) & (self.values <= condition.high)
        return mask | np.isnan(self.values) if condition.missing else mask


@dataclass(frozen=True, eq=False)
class Categories:
    """A categorical column: codes into the sorted `names`, and -1 for a missing value.

    After `take`, a name may have no row left.
    """

    codes: NDArray[np.int32]
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: Iterable[str | None]) -> Categories:
        cells = list(values)
        names = sorted({cell for cell in cells if cell is not None})
        code: dict[str | None, int] = {name: index for index, name in enumerate(names)}
        return cls(np.array([code.get(cell, -1) for cell in cells], dtype=np.int32), tuple(names))

    def take(self, rows: Indices) -> Categories:
        return Categories(self.codes[rows], self.names)

    def recoded(self, names: Sequence[str]) -> NDArray[np.int32]:
        """Each row's position in `names`, or -1."""
        position = {name: index for index, name in enumerate(names)}
        lookup = np.array([*(position.get(name, -1) for name in self.names), -1], dtype=np.int32)
        return lookup[self.codes]

    def passes(self, condition: Values) -> Mask:
        named = [(name in condition.values) != condition.negated for name in self.names]
        return np.array([*named, condition.missing])[self.codes]

    def tolist(self) -> list[str | None]:
        names = [*self.names, None]
        return [names[code] for code in self.codes.tolist()]


Cells: TypeAlias = Numbers | Categories


@dataclass(frozen=True, eq=False)
class Table:
    """Columns by name, in the schema's order. Nested rows also keep their feature terms."""

    columns: Mapping[str, Cells]
    size: int
    terms: tuple[Term, ...] | None = None
    _passing: dict[Condition, Bits] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def all_rows(self) -> Bits:
        return bits.everything(self.size)

    def passing(self, condition: Condition) -> Bits:
        """The rows that pass a condition. Rules share conditions, so the answer is remembered."""
        rows = self._passing.get(condition)
        if rows is None:
            if len(self._passing) * max(self.size, 4096) > _CACHE_BITS:
                self._passing.clear()
            rows = self._passing[condition] = bits.from_mask(self._test(condition))
        return rows

    def _test(self, condition: Condition) -> Mask:
        cells = self.columns.get(condition.column)
        if isinstance(cells, Numbers) and isinstance(condition, Interval):
            return cells.passes(condition)
        if isinstance(cells, Categories) and isinstance(condition, Values):
            return cells.passes(condition)
        raise ValueError(f"the table has no column {condition.column!r} of the kind tested")

    def take(self, rows: Indices) -> Table:
        terms = None if self.terms is None else tuple(self.terms[row] for row in rows.tolist())
        return Table({name: c.take(rows) for name, c in self.columns.items()}, len(rows), terms)

    @classmethod
    def concat(cls, tables: Sequence[Table]) -> Table:
        first = tables[0]
        columns: dict[str, Cells] = {}
        for name, cells in first.columns.items():
            parts = [table.columns[name] for table in tables]
            if isinstance(cells, Numbers):
                arrays = [part.values for part in parts if isinstance(part, Numbers)]
                columns[name] = Numbers(np.concatenate(arrays))
            else:
                columns[name] = _joined([part for part in parts if isinstance(part, Categories)])
        terms = tuple(term for table in tables for term in table.terms or ())
        size = sum(table.size for table in tables)
        return cls(columns, size, None if first.terms is None else terms)


def _joined(parts: Sequence[Categories]) -> Categories:
    names = tuple(sorted({name for part in parts for name in part.names}))
    codes = [part.codes if part.names == names else part.recoded(names) for part in parts]
    return Categories(np.concatenate(codes), names)


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows.

    `labels` has no missing value and uses the schema's spelling of each class. `ids` are the rows'
    stable numbers at the site that owns them. `weights`, where given, count a row that many times.
    For a number, a count or a time there is one class, and `outcomes` are as `Response` says.
    `people`, where given, has the same number for all of one person's rows at that site.
    Where an outcome is fitted in parts, `kinds` has the key of the part that a row is in, if any.
    """

    table: Table
    labels: Categories
    ids: NDArray[np.int64]
    weights: NDArray[np.float64] | None = None
    outcomes: NDArray[np.float64] | None = None
    people: NDArray[np.int64] | None = None
    kinds: Categories | None = None

    @classmethod
    def of(
        cls, table: Table, labels: Categories, weights: NDArray[np.float64] | None = None
    ) -> Examples:
        """Examples numbered from 1."""
        return cls(table, labels, np.arange(1, table.size + 1, dtype=np.int64), weights)

    @property
    def size(self) -> int:
        return self.table.size

    @cached_property
    def units(self) -> Indices:
        """Each row's independent unit, numbered from 0 with no gap: its person, or else itself."""
        if self.people is None:
            return np.arange(self.size)
        return np.unique(self.people, return_inverse=True)[1]

    def unit_strata(self) -> NDArray[np.float64]:
        """Each unit's mean class. Units that are dealt out in this order share the classes."""
        return np.bincount(self.units, self.labels.codes) / np.bincount(self.units)

    @cached_property
    def _by_label(self) -> dict[str, Bits]:
        codes = self.labels.codes
        return {name: bits.from_mask(codes == code) for code, name in enumerate(self.labels.names)}

    def labelled(self, label: str) -> Bits:
        return self._by_label.get(label, 0)

    def take(self, rows: Indices) -> Examples:
        weights = None if self.weights is None else self.weights[rows]
        outcomes = None if self.outcomes is None else self.outcomes[:, rows]
        people = None if self.people is None else self.people[rows]
        table, labels = self.table.take(rows), self.labels.take(rows)
        kinds = self.kinds and self.kinds.take(rows)
        return Examples(table, labels, self.ids[rows], weights, outcomes, people, kinds)

    @classmethod
    def concat(cls, parts: Sequence[Examples]) -> Examples:
        """One part after another. Weights and people are kept only if every part has them."""
        outcomes = [part.outcomes for part in parts if part.outcomes is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        people = [part.people for part in parts if part.people is not None]
        kinds = [part.kinds for part in parts if part.kinds]
        return cls(
            Table.concat([part.table for part in parts]),
            _joined([part.labels for part in parts]),
            np.concatenate([part.ids for part in parts]),
            np.concatenate(weights) if len(weights) == len(parts) else None,
            np.hstack(outcomes) if outcomes else None,
            np.concatenate(people) if len(people) == len(parts) else None,
            _joined(kinds) if kinds else None,
        )
