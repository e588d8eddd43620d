"""What an agent needs from its site's table, wherever that comes from."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.flow import Flow
from arguendo_core.data.profile import CellKind, ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Cells, Examples, Numbers, Table
from arguendo_core.errors import DataError

# Says of a column's name whether the run keeps it out of the model, as it does the person's.
Apart = Callable[[str], bool]


def nothing_apart(column: str) -> bool:
    return False


class RowData(Protocol):
    """A table under noise: no row bears on how another is read, and none can cause an error."""

    @property
    def size(self) -> int:
        """The number of rows, labelled or not."""

    @property
    def ids(self) -> Integers:
        """Each row's number, as in `Examples.ids`."""

    def people(self, headers: Sequence[str]) -> Categories:
        """Whose each row is, by the first of these columns that the table has.

        The study schema has no say in how it is read, or it could split a person in two.
        """

    def weights(self, column: str, ids: Integers) -> Floats:
        """What these rows weigh. A weight that cannot be used is 0."""

    def outline(self, target: str, response: Response | None = None) -> Profile:
        """The columns' names, as far as a header gives them."""

    def kinds(self, column: str) -> Integers:
        """Each row's `CellKind`, or -1 for a missing value."""

    def names(self, column: str) -> Categories:
        """Each row's cell as a category or class, in that row's own spelling."""

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        """The rows that have one of the schema's classes, or a valid outcome."""

    def outcomes(self, schema: Schema, response: Response) -> Floats:
        """Every row's number, count or time as in `Examples.outcomes`, or NaN."""

    def flow(self, person: Sequence[str]) -> Flow:
        """As `SiteData` gives it."""

    def fingerprint(self) -> str:
        """Changes with anything that any of these could give."""


class SiteData(Protocol):
    def profile(
        self, target: str, response: Response | None = None, apart: Apart = nothing_apart
    ) -> Profile:
        """Raises `DataError` if the target is unknown, or is not of its kind of outcome."""

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        """The labelled rows in the agreed schema. `ids` are their row numbers in the source."""

    def weights(self, column: str, ids: Integers) -> Floats:
        """What these rows weigh. Raises `DataError` if one is negative, missing or no number."""

    def spellings(self, column: str) -> Mapping[str, str]:
        """For a column of the agreed schema, how this site writes each category key."""

    def digest(self) -> str:
        """Changes whenever a row number could come to mean another row, and not with spellings."""

    def flow(self, person: Sequence[str]) -> Flow:
        """Of every row that was read. `person` are the headers that its column may have, if any."""

    def notices(self) -> tuple[str, ...]:
        """What has been noticed so far, for the coordinator: no value, row, count or path."""

    def under(self, study: StudySchema) -> "SiteData":
        """The whole table, read again with this schema's criteria and derived columns."""

    def by_row(self) -> RowData:
        """The table as a run with noise reads it."""


@dataclass(frozen=True)
class Prepared:
    """Examples that are already in a schema: one site's share of a fold, say."""

    schema: Schema
    rows: Examples

    def profile(
        self, target: str, response: Response | None = None, apart: Apart = nothing_apart
    ) -> Profile:
        columns = tuple(
            ColumnProfile(c.name, c.kind) for c in self.schema.columns if not apart(c.name)
        )
        return Profile(target, self.schema.classes, columns, self.rows.size, 0, self.schema.nested)

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        return self.rows

    def weights(self, column: str, ids: Integers) -> Floats:
        return self.by_row().weights(column, ids)

    def spellings(self, column: str) -> Mapping[str, str]:
        return {}

    def digest(self) -> str:
        return digest_of(self.rows)

    def flow(self, person: Sequence[str]) -> Flow:
        return self.by_row().flow(person)

    def notices(self) -> tuple[str, ...]:
        return ()

    def under(self, study: StudySchema) -> SiteData:
        return self

    def by_row(self) -> RowData:
        return _PreparedRows(self.schema, self.rows)


@dataclass(frozen=True)
class _PreparedRows:
    """The schema that the rows came in is not public, so a run may come to another."""

    schema: Schema
    rows: Examples

    @property
    def size(self) -> int:
        return self.rows.size

    @property
    def ids(self) -> Integers:
        return self.rows.ids

    def people(self, headers: Sequence[str]) -> Categories:
        for header in headers:
            if header in self.schema.by_name:
                return self.names(header)
        raise DataError(f"the table has no column {headers[0]!r}.")

    def weights(self, column: str, ids: Integers) -> Floats:
        cells = self.rows.table.columns.get(column)
        if not isinstance(cells, Numbers):
            raise DataError(f"the table has no column of numbers {column!r}.")
        return np.where(cells.values > 0, cells.values, 0)[np.isin(self.ids, ids)]

    def outline(self, target: str, response: Response | None = None) -> Profile:
        columns = tuple(ColumnProfile(name, None) for name in self.schema.by_name)
        return Profile(target, (), columns, 0)

    def kinds(self, column: str) -> Integers:
        cells = self.rows.table.columns[column]
        if isinstance(cells, Categories):
            return np.where(cells.codes < 0, -1, CellKind.WORD)
        dated = self.schema.by_name[column].kind is Kind.DATE
        return np.where(np.isnan(cells.values), -1, CellKind.DATE if dated else CellKind.NUMBER)

    def names(self, column: str) -> Categories:
        cells = self.rows.table.columns.get(column, self.rows.labels)
        if isinstance(cells, Categories):
            return cells
        return Categories.of(None if np.isnan(x) else text.number(x) for x in cells.values)

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        columns = {column.name: self._cells(column) for column in schema.columns}
        labels = self.rows.labels
        if response:
            labels = Categories(np.zeros(self.size, np.int32), schema.classes)
        rows = replace(self.rows, table=Table(columns, self.size), labels=labels)
        return of_classes(rows, schema.classes)

    def outcomes(self, schema: Schema, response: Response) -> Floats:
        assert self.rows.outcomes is not None
        return self.rows.outcomes

    def _cells(self, column: Column) -> Cells:
        if column.kind is Kind.CATEGORY:
            return self.names(column.name)
        cells = self.rows.table.columns[column.name]
        return cells if isinstance(cells, Numbers) else Numbers(np.full(self.size, np.nan))

    def flow(self, person: Sequence[str]) -> Flow:
        passed = np.full(self.size, len(self.schema.study.where))
        return Flow(passed, self.people(person).codes if person else None)

    def fingerprint(self) -> str:
        return digest_of(self.rows)


def of_classes(rows: Examples, classes: tuple[str, ...]) -> Examples:
    """The rows of these classes, with no trace of any other class."""
    keyed = Categories(rows.labels.codes, tuple(map(text.key, rows.labels.names)))
    codes = keyed.recoded(list(map(text.key, classes)))
    rows = replace(rows, labels=Categories(codes, classes))
    return rows if (codes >= 0).all() else rows.take(np.flatnonzero(codes >= 0))


def digest_of(rows: Examples) -> str:
    """Changes with anything that a run reads of the rows."""
    digest = hashlib.sha256(rows.ids.tobytes() + ascii(rows.table.terms).encode())
    for part in rows.outcomes, rows.weights, rows.people:
        digest.update(b"" if part is None else part.tobytes())
    for cells in (rows.labels, *rows.table.columns.values(), *filter(None, [rows.kinds])):
        if isinstance(cells, Numbers):
            digest.update(cells.values.tobytes())
        else:
            digest.update(ascii(cells.names).encode() + cells.codes.tobytes())
    return digest.hexdigest()
