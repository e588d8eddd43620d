"""A site's nested records, offered in the same way as a flat sheet."""

import hashlib
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from arguendo_core.arrays import Integers
from arguendo_core.data.feature_term import Term
from arguendo_core.data.flow import Flow
from arguendo_core.data.profile import Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import Apart, RowData, nothing_apart
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.errors import DataError
from arguendo_core.reading import identifiers, meaning
from arguendo_core.reading.agreement import NOT_NESTED
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.grid import Floats, frame_of, grid_of
from arguendo_core.reading.nested.flattening import Flattened, paths_to
from arguendo_core.reading.nested.parsing import TermParser
from arguendo_core.text import key

log = logging.getLogger("arguendo.reading")


@dataclass(frozen=True, eq=False)
class NestedSheet:
    _records: Sequence[Mapping[str, Any]]
    _lines: Sequence[int]
    _origin: str
    _study: StudySchema
    _layout: Layout
    _faults: Faults = field(default_factory=Faults)

    @property
    def size(self) -> int:
        return len(self._records)

    def by_row(self) -> RowData:
        from arguendo_core.reading.lone_records import LoneRecords

        faults = Faults(by_row=True)
        return LoneRecords(
            self._records, self._lines, self._origin, self._study, self._layout, faults
        )

    def under(self, study: StudySchema) -> "NestedSheet":
        if study.derivations:
            message = f"{self._origin} has nested rows. {NOT_NESTED}"
            raise DataError(message, f"its rows are nested. {NOT_NESTED}")
        return replace(self, _study=study)

    def flow(self, person: Sequence[str]) -> Flow:
        return Flow(np.zeros(self.size, np.int64))  # nested rows take no criteria

    def notices(self) -> tuple[str, ...]:
        return tuple(self._faults.told)

    def digest(self, ordered: bool = False) -> str:
        values = json.dumps([[*self._lines], self._records], sort_keys=not ordered)
        return hashlib.sha256(values.encode()).hexdigest()

    def profile(
        self, target: str, response: Response | None = None, apart: Apart = nothing_apart
    ) -> Profile:
        if response:
            raise self._not_flat(response)
        profile = self._label_sheet(target, StudySchema()).profile(target)
        keys = (name for name in set().union(*self._records) if key(name) != key(profile.target))
        for name in sorted(filter(identifiers.may_repeat, keys)):
            for column in () if apart(name) else self.flat([name], StudySchema()).used():
                meaning.check_repeats(column)
        spellings: dict[str, str | None] = {key(profile.target): None}
        spellings |= {key(name): None for name in set().union(*self._records) if apart(name)}
        parser = TermParser(self._study, {}, lambda path: spellings.setdefault(key(path), path))
        flattened = Flattened(self._terms(parser))
        typed = [key(name) for name, column in self._study.columns.items() if column.type]
        return replace(profile, columns=flattened.profile(parser.dated, typed), nested=True)

    def table(self, schema: Schema, needed: Collection[str] | None = None) -> Table:
        """A term holds only the schema's paths, so nothing that was left out travels with it."""
        if not schema.nested:
            return self.flat([*schema.by_name], schema.study).table(schema, needed)
        paths = {key(path): path for path in (*paths_to(schema.by_name), *schema.by_name)}
        paths.pop(key(schema.target), None)
        study = self._study.over(schema.study)
        terms = self._terms(TermParser(study, schema.sorts, lambda path: paths.get(key(path))))
        if terms and not any(term.features for term in terms):
            log.warning("%s has none of the paths that the rules can test.", self._origin)
        flattened = Flattened(terms)
        columns = {column.name: flattened.cells(column) for column in schema.columns}
        return Table(columns, self.size, tuple(terms))

    def labels(self, schema: Schema) -> Categories:
        return self._label_sheet(schema.target, schema.study).labels(schema)

    def outcomes(self, schema: Schema, response: Response) -> Floats:
        names = [schema.target, *response.columns]
        return self.flat(names, schema.study).outcomes(schema, response)

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        if response:
            raise self._not_flat(response)
        labels = self.labels(schema)
        rows = Examples(self.table(schema), labels, np.array(self._lines, dtype=np.int64))
        return rows.take(np.flatnonzero(labels.codes >= 0))

    def weights(self, column: str, ids: Integers) -> Floats:
        return self.flat([column], StudySchema()).weights(column, ids)

    def text(self, column: str) -> list[str]:
        return self.flat([column], StudySchema()).text(column)

    def spellings(self, column: str) -> Mapping[str, str]:
        """Symbols are shown as they are held, in small letters."""
        return {}

    def _not_flat(self, response: Response) -> DataError:
        return DataError(
            f"{self._origin} has nested rows, and --outcome {response.outcome} needs a flat "
            "table. Export one column for each predictor.",
            f"its rows are nested, and --outcome {response.outcome} needs a flat table",
        )

    def _terms(self, parser: TermParser) -> list[Term]:
        return [
            parser.parse(record, f"{self._origin}, row {line}")
            for record, line in zip(self._records, self._lines, strict=True)
        ]

    def flat(self, columns: Collection[str], shared: StudySchema) -> FlatSheet:
        """Top-level keys as a flat sheet, so that they are read as any other table's are."""
        study = self._study.over(shared)
        wanted = {key(name): name for name in (study.column(c)[0] for c in columns)}
        found = {name: study.key(name) for name in set().union(*self._records)}
        rows = (
            {
                wanted[found[k]]: _cell(v)
                for k, v in row.items()
                if found[k] in wanted and v is not None
            }
            for row in self._records
        )
        frame = frame_of(self._origin, rows)
        grid = grid_of(self._origin, self._layout, frame, Faults(), self._lines)
        own = {name: study.column(name)[1] for name in wanted.values()}
        return FlatSheet(grid, study.model_copy(update={"columns": own}))

    def _label_sheet(self, target: str, shared: StudySchema) -> FlatSheet:
        sheet = self.flat([target], shared)
        field = (sheet if sheet.fields else self.flat([*chain(*self._records)], shared)).field(
            target
        )
        message = f"the class {target!r} is an object or a list. Give each row one class name."
        field.refuse(field.written(r'\{".*\}|\[.*\]'), message, "is nested")
        return sheet


def _cell(value: Any) -> Any:
    if isinstance(value, list) and len(value) < 2:  # a set of one is its member
        value = value[0] if value else None
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
