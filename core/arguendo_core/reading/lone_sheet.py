"""A flat table whose rows are each read by themselves, as a run with noise needs."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import of_classes
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Examples
from arguendo_core.errors import DataError
from arguendo_core.reading import notation, outcomes
from arguendo_core.reading.field import Field
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.grid import Grid
from arguendo_core.reading.lone_field import LoneField


class LoneSheet(FlatSheet):
    """Only the header and the settings can have it refused. A column with no name is not read."""

    _field = LoneField

    def __init__(self, grid: Grid, study: StudySchema, passed: Integers | None = None) -> None:
        named = tuple(column for column in grid.columns if notation.cleaned(column.header))
        super().__init__(replace(grid, columns=named), study, passed=passed)

    def by_row(self) -> Self:
        return self

    def _check_headings(self, measured: object = ()) -> None:
        """A row of units has no class, and so is left out like any such row."""

    def _lone(self, column: str) -> LoneField:
        field = self.field(column)
        assert isinstance(field, LoneField)
        return field

    def outline(self, target: str, response: Response | None = None) -> Profile:
        outcome = [self.field(name) for name in (target, *(response.columns if response else ()))]
        for field in outcome:
            if field.settings.type == "ignore":
                raise field.error("the study schema ignores it.", "is ignored by the study")
        if response:
            outcomes.check_header(self.field, target, response)
        apart = outcome[:1] if response and response.exposure else outcome
        names = sorted((field.name for field in self.used() if field not in apart), key=text.key)
        columns = tuple(ColumnProfile(name, None) for name in names)
        return Profile(outcome[0].name, (), columns, 0, made_up=self.made_up)

    @property
    def ids(self) -> Integers:
        return self.grid.rows

    def people(self, headers: Sequence[str]) -> Categories:
        field, keys = people_in(self.grid, headers)
        left_out = text.count(int((keys.codes < 0).sum()), "row")
        field.warn(
            f"no person, so the row is left out ({left_out} in all).",
            keys.codes < 0,
            "names no person in some rows, which are left out",
        )
        return keys

    def kinds(self, column: str) -> Integers:
        return self._lone(column).kinds()

    def names(self, column: str) -> Categories:
        return self._lone(column).names

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        examples = of_classes(super().examples(schema, response), schema.classes)
        left_out = ~np.isin(self.grid.rows, examples.ids)
        self.field(schema.target).warn(
            "no outcome that the run can use, so the row is left out "
            f"({text.count(int(left_out.sum()), 'row')} in all).",
            left_out,
        )
        return examples

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.whole.rows.tobytes())
        digest.update(ascii(self.whole.layout.settings()).encode())
        for column in self.whole.columns:
            digest.update(ascii((column.header, column.categorical, column.labels)).encode())
            cells = column.cells
            if isinstance(cells, np.ndarray):
                digest.update(cells.tobytes() if column.unit else ascii(cells.tolist()).encode())
            else:
                digest.update(ascii(cells.texts.to_pylist()).encode())
                digest.update(b"" if cells.codes is None else cells.codes.tobytes())
        return digest.hexdigest()


def people_in(grid: Grid, headers: Sequence[str]) -> tuple[Field, Categories]:
    """The first of these columns that the grid has, and whose each row is by it."""
    by_key = {text.key(notation.cleaned(c.header)): c for c in grid.columns}
    found = tuple(by_key[key] for key in map(text.key, headers) if key in by_key)
    if not found:
        raise DataError(
            f"{grid.origin} has no column {headers[0]!r} to say whose a row is.",
            f"it has no column {headers[0]!r}",
        )
    layout = grid.layout.model_copy(update={"decimal": None})  # it may be the study's
    codes = replace(found[0], categorical=True)
    plain = LoneSheet(replace(grid, layout=layout, columns=(codes,)), StudySchema())
    (field,) = plain.fields.values()
    names = plain.names(field.name)
    return field, Categories.of(name and text.key(name) for name in names.tolist())
