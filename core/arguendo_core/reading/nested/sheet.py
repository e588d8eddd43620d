"""A site's nested records, offered in the same way as a flat sheet."""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from arguendo_core.data.feature_term import Term
from arguendo_core.data.profile import Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.data.sorts import load_sorts
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.errors import DataError
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.grid import collect
from arguendo_core.reading.nested.flattening import Flattened, agree_nested, source_path
from arguendo_core.reading.nested.parsing import TermParser
from arguendo_core.reading.notation import written
from arguendo_core.text import key

__all__ = ["NestedSheet", "agree_nested", "load_sorts"]

log = logging.getLogger("arguendo.reading")


class NestedSheet:
    def __init__(
        self,
        records: Sequence[Mapping[str, Any]],
        line_numbers: Sequence[int],
        origin: str,
        study: StudySchema,
        digest: str,
    ) -> None:
        self._records = records
        self._lines = line_numbers
        self._origin = origin
        self._study = study
        self._digest = digest

    @property
    def size(self) -> int:
        return len(self._records)

    def digest(self) -> str:
        return self._digest

    def profile(self, target: str, response: Response | None = None) -> Profile:
        if response:
            raise self._not_flat(response)
        profile = self._label_sheet(target, self._study).profile(target)
        spellings: dict[str, str | None] = {key(profile.target): None}
        parser = TermParser(self._study, {}, lambda path: spellings.setdefault(key(path), path))
        flattened = Flattened(self._terms(parser))
        typed = [key(name) for name, column in self._study.columns.items() if column.type]
        return replace(profile, columns=flattened.profile(parser.dated, typed), nested=True)

    def table(self, schema: Schema, needed: Collection[str] | None = None) -> Table:
        """A term holds only the schema's paths, so nothing that was left out travels with it."""
        paths = {key(path): path for path in (*map(source_path, schema.by_name), *schema.by_name)}
        paths.pop(key(schema.target), None)
        study = self._study.over(schema.study)
        terms = self._terms(TermParser(study, schema.sorts, lambda path: paths.get(key(path))))
        if terms and not any(term.features for term in terms):
            log.warning("%s has none of the paths that the rules can test.", self._origin)
        flattened = Flattened(terms)
        columns = {column.name: flattened.cells(column) for column in schema.columns}
        return Table(columns, self.size, tuple(terms) if schema.nested else None)

    def labels(self, schema: Schema) -> Categories:
        return self._label_sheet(schema.target, self._study.over(schema.study)).labels(schema)

    def outcomes(self, schema: Schema, response: Response) -> NoReturn:
        raise self._not_flat(response)

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        if response:
            raise self._not_flat(response)
        labels = self.labels(schema)
        rows = Examples(self.table(schema), labels, np.array(self._lines, dtype=np.int64))
        return rows.take(np.flatnonzero(labels.codes >= 0))

    def text(self, column: str) -> list[str]:
        return [
            json.dumps(value, ensure_ascii=False)
            if isinstance(value, dict | list)
            else written(value)
            for value in self._top_level(column, self._study)
        ]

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

    def _top_level(self, column: str, study: StudySchema) -> list[Any]:
        wanted = key(study.column(column)[0])
        names = {name for record in self._records for name in record}
        spellings = sorted(name for name in names if key(study.column(name)[0]) == wanted)
        if not spellings:
            raise DataError(
                f"{self._origin} has no top-level key {column!r}. "
                f"Its keys are {', '.join(map(repr, sorted(names)[:30])) or 'none'}.",
                f"it has no column {column!r}",
            )
        return [
            next((record[name] for name in spellings if record.get(name) is not None), None)
            for record in self._records
        ]

    def _label_sheet(self, target: str, study: StudySchema) -> FlatSheet:
        """The classes alone as a flat sheet, so that they are read as any other table's are."""
        rows = []
        for line, value in zip(self._lines, self._top_level(target, study), strict=True):
            if isinstance(value, list) and len(value) < 2:  # a set of one is its member
                value = value[0] if value else None
            if isinstance(value, dict | list):
                raise DataError(
                    f"{self._origin}, row {line}: the class {target!r} is an object or a list. "
                    "Give each row one class name.",
                    f"its column {target!r} is nested",
                )
            rows.append((line, [written(value)]))
        name, settings = study.column(target)
        own = study.model_copy(update={"columns": {name: settings}})
        return FlatSheet(collect(self._origin, Layout(), [name], rows), own)
