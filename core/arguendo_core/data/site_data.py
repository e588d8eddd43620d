"""What an agent needs from its site's table, wherever that comes from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples, Numbers


class SiteData(Protocol):
    def profile(self, target: str, response: Response | None = None) -> Profile:
        """Raises `DataError` if the target is unknown, or is not of its kind of outcome."""

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        """The labelled rows in the agreed schema. `ids` are their row numbers in the source."""

    def spellings(self, column: str) -> Mapping[str, str]:
        """For a column of the agreed schema, how this site writes each category key."""

    def digest(self) -> str:
        """Changes whenever a row number could come to mean another row, and not with spellings."""


@dataclass(frozen=True)
class Prepared:
    """Examples that are already in a schema: one site's share of a fold, say."""

    schema: Schema
    rows: Examples

    def profile(self, target: str, response: Response | None = None) -> Profile:
        columns = tuple(ColumnProfile(column.name, column.kind) for column in self.schema.columns)
        return Profile(target, self.schema.classes, columns, self.rows.size, 0, self.schema.nested)

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        return self.rows

    def spellings(self, column: str) -> Mapping[str, str]:
        return {}

    def digest(self) -> str:
        return digest_of(self.rows)


def digest_of(rows: Examples) -> str:
    """Changes with anything that a run reads of the rows."""
    digest = hashlib.sha256(rows.ids.tobytes() + ascii(rows.table.terms).encode())
    digest.update(b"" if rows.outcomes is None else rows.outcomes.tobytes())
    for cells in (rows.labels, *rows.table.columns.values()):
        if isinstance(cells, Numbers):
            digest.update(cells.values.tobytes())
        else:
            digest.update(ascii(cells.names).encode() + cells.codes.tobytes())
    return digest.hexdigest()
