"""JSON Lines whose records are each read by themselves, as a run with noise needs.

Any record can bring a key of its own, or be nested. So the run alone says what the columns are, and
a record that lacks one has no value there.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import Any, Self

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.data.feature_term import Term
from arguendo_core.data.flow import Flow
from arguendo_core.data.profile import CellKind, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.data.table import Categories, Cells, Examples, Numbers, Table
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import Floats, grid_of_rows
from arguendo_core.reading.lone_sheet import LoneSheet
from arguendo_core.reading.nested.flattening import Flattened, is_path, paths_to, source_path
from arguendo_core.reading.nested.parsing import TermParser
from arguendo_core.reading.nested.sheet import NestedSheet


@dataclass(frozen=True, eq=False)
class LoneRecords(NestedSheet):
    # Under criteria: all the records, and how many criteria each of those has passed.
    _whole: tuple["LoneRecords", Integers] | None = None

    def under(self, study: StudySchema) -> "LoneRecords":
        whole = replace(self._whole[0] if self._whole else self, _study=study)
        if not study.where:
            return whole
        passed = whole._top(sorted(study.derivations.tested), testing=True).passed
        kept = (passed == len(study.where)).tolist()
        records, lines = [*compress(whole._records, kept)], [*compress(whole._lines, kept)]
        return replace(whole, _records=records, _lines=lines, _whole=(whole, passed))

    def flow(self, person: Sequence[str]) -> Flow:
        whole, passed = self._whole or (self, np.zeros(self.size, np.int64))
        return Flow(passed, whole.people(person).codes if person else None)

    def by_row(self) -> Self:
        return self

    def outline(self, target: str, response: Response | None = None) -> Profile:
        return Profile(self._study.column(target)[0], (), (), 0, headless=True)

    @property
    def ids(self) -> Integers:
        return np.array(self._lines, dtype=np.int64)

    def people(self, headers: Sequence[str]) -> Categories:
        renamed = StudySchema(columns={headers[0]: ColumnSettings(names=tuple(headers[1:]))})
        return self._top(headers[:1], renamed).people(headers[:1])

    def weights(self, column: str, ids: Integers) -> Floats:
        return self._top([column]).weights(column, ids)

    def kinds(self, column: str) -> Integers:
        if not is_path(column):
            return self._top([column]).kinds(column)
        numbers = self._at(Column(column, Kind.NUMBER))
        assert isinstance(numbers, Numbers)
        words = np.where(self.names(column).codes < 0, -1, CellKind.WORD)
        return np.where(np.isnan(numbers.values), words, CellKind.NUMBER)

    def names(self, column: str) -> Categories:
        if not is_path(column):
            return self._top([column]).names(column)
        names = self._at(Column(column, Kind.CATEGORY))
        assert isinstance(names, Categories)
        return names

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        flat = replace(schema, columns=(), nested=False) if schema.nested else schema
        second = response.columns if response else []
        sheet = self._top([*flat.by_name, schema.target, *second])
        examples = sheet.examples(flat, response)
        if not schema.nested:
            return examples
        table = self._flattened(schema).take(np.flatnonzero(np.isin(self._lines, examples.ids)))
        return replace(examples, table=table)

    def outcomes(self, schema: Schema, response: Response) -> Floats:
        return self._top([schema.target, *response.columns]).outcomes(schema, response)

    def fingerprint(self) -> str:
        return (self._whole[0] if self._whole else self).digest(ordered=True)

    def _top(
        self, columns: Collection[str], study: StudySchema | None = None, testing: bool = False
    ) -> LoneSheet:
        """These top-level keys as a flat sheet. The criteria are not tested, unless `testing`."""
        study = study or self._study
        key = cache(study.key)
        inputs = sorted(study.derivations.raw(columns))
        wanted = {key(n): n for n in (*inputs, *columns) if not study.derivations.get(n)}
        keyed = ({key(k): v for k, v in row.items() if v is not None} for row in self._records)
        rows = ([_cell(row.get(name)) for name in wanted] for row in keyed)
        names = list(wanted.values())
        grid = grid_of_rows(self._origin, self._layout, names, rows, self._faults, self._lines)
        return LoneSheet(grid, study, None if testing else np.full(self.size, len(study.where)))

    def _at(self, column: Column) -> Cells:
        return self._flattened(Schema("", (), (column,))).columns[column.name]

    def _flattened(self, schema: Schema) -> Table:
        # One record with a key such as "max(a)" would take that column from all the others.
        paths = {p: p for p in map(text.key, paths_to(schema.by_name)) if source_path(p) == p}
        paths.pop(text.key(schema.target), None)
        parser = TermParser(self._study, schema.sorts, lambda path: paths.get(text.key(path)))
        terms = []
        for record, line in zip(self._records, self._lines, strict=True):
            try:
                terms.append(parser.parse(record, f"{self._origin}, row {line}"))
            except DataError as error:
                self._faults.meet(error, "All its paths are read as missing.")
                terms.append(Term())
        flattened = Flattened(terms)
        return Table({c.name: flattened.cells(c) for c in schema.columns}, self.size, tuple(terms))


def _cell(value: Any) -> Any:
    """A set of one is its member. A flat column can hold no other set, and no object."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return None if isinstance(value, dict | list) else value
