"""A table of rows and columns, as the rest of Arguendo sees it."""

from __future__ import annotations

import difflib
import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.bits import Mask
from arguendo_core.data import declared, durations, made_up
from arguendo_core.data.flow import Flow
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.site_data import Apart, RowData, nothing_apart
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.data.table import Categories, Cells, Examples, Numbers, Table
from arguendo_core.errors import DataError
from arguendo_core.reading import familiar, identifiers, meaning, notation, outcomes
from arguendo_core.reading import target as targets
from arguendo_core.reading import weights as weighting
from arguendo_core.reading.deriving import Deriver
from arguendo_core.reading.field import Context, Field
from arguendo_core.reading.grid import Floats, Grid, unsettled
from arguendo_core.reading.header import NO_HEADER
from arguendo_core.reading.sheet import Sheet


class FlatSheet:
    """It has the rows that meet the study's criteria, and the columns that the study derives.

    `passed` says how many of the criteria each row of the `whole` grid meets before it fails one.
    If that is given, they are not tested. `as_nested` reads the same JSON records as feature terms,
    for a model that tests those.
    """

    _field = Field

    def __init__(
        self,
        grid: Grid,
        study: StudySchema,
        as_nested: Callable[[], Sheet] | None = None,
        passed: Integers | None = None,
    ) -> None:
        self.whole = self.grid = grid
        self._own_study = study
        self._as_nested = as_nested
        self._warn = grid.faults.note
        self.made_up = any(made_up.is_mark(column.header) for column in grid.columns)
        self.passed = self._tested(study) if passed is None else passed
        if (kept := self.passed == len(study.where)).sum() < self.size:
            self.grid = grid.take(np.flatnonzero(kept))
        self._interpret(study)

    def _tested(self, study: StudySchema) -> Integers:
        """Each criterion reads only the rows that have met those before it."""
        passed, rows = np.zeros(self.size, np.int64), np.arange(self.size)
        for criterion in study.derivations.criteria:
            met = np.flatnonzero(self._lay_out(study).meets(criterion))
            if len(met) < len(rows):
                self.grid, rows = self.grid.take(met), rows[met]
            passed[rows] += 1
        return passed

    def _interpret(self, study: StudySchema) -> None:
        """A column that cannot be derived is refused only where it is needed."""
        deriver, derived = self._lay_out(study), {}
        for name in study.derivations.columns:
            try:
                derived[text.key(name)] = deriver.field(name)
            except DataError as error:
                self._underived[name] = error
        self.fields |= derived

    def _lay_out(self, study: StudySchema) -> Deriver:
        """Find the table's own columns."""
        grid = self.grid
        self._study = study
        self._underived: dict[str, DataError] = {}
        self.fields: dict[str, Field] = {}
        context = Context(grid, study, cache(self._in_doubt), cache(self._marks), self._warn)
        positions: dict[str, int] = {}
        inputs = study.derivations.inputs
        for position, stored in enumerate(grid.columns, 1):
            header = notation.cleaned(stored.header)
            if made_up.is_mark(header):
                continue
            name, settings = study.column(header or f"column {position}")
            if settings.derivation:
                told = f"has a column {name!r} that is not read, since the study derives it"
                self._warn(f"{grid.origin} {told}.", f"it {told}")
                continue
            if stored.categorical and settings.type is None and not identifiers.may_repeat(name):
                settings = settings.model_copy(update={"type": "category"})
            field = self._field(name, stored, settings, context)
            if not header and field.blank.all():
                continue
            if not header and positions and name not in study.columns:
                raise DataError(
                    f"{field.place(~field.blank)}: there is a value here, but the header "
                    f'gives the column no name. Name it, set type = "ignore" for {name!r}, or '
                    "set header_row."
                )
            first = positions.setdefault(text.key(name), position)
            is_read = settings.type != "ignore" or study.derivations.name(name) in inputs
            if first != position and is_read:
                raise DataError(
                    f"{grid.origin}: columns {first} and {position} have the same name. Rename "
                    'one, or leave both out with type = "ignore" for that name in a study schema '
                    f"(--schema). {self._header_advice()}".rstrip(),
                    "two of its columns have the same name",
                )
            self.fields[text.key(name)] = field
        return Deriver(context, self._field, self.field)

    def _read_fields(self) -> list[Field]:
        """The table's own columns that a model or an expression may read."""
        inputs = set(map(text.key, self._study.derivations.inputs))
        read = (f for key, f in self.fields.items() if f.settings.type != "ignore" or key in inputs)
        return [field for field in read if not field.settings.derivation]

    def _in_doubt(self) -> bool:
        written = (field.stored.texts for field in self._read_fields() if not field.stored.unit)
        return self.grid.layout.delimiter == ";" or any(cells.holds(",") for cells in written)

    def _marks(self, only_told: bool) -> set[str]:
        fields = (field for field in self._read_fields() if field.told or not only_told)
        return {mark for field in fields for mark in field.proofs}

    def _header_advice(self) -> str:
        row = self.grid.layout.header_row
        return f"If row {row} is not the header, set header_row. {NO_HEADER}" if row else ""

    def _check_headings(self, measured: Collection[Field | None] = ()) -> None:
        """Refuse rows of units, types or questions under the header. No cell must be a class."""
        if not self.grid.layout.header_row or self.grid.layout.skip_rows == ():
            return
        rows: list[int] = []
        for row in range(min(self.size, 3)):
            weights = {}
            for field in sorted(self.used(), key=lambda field: field not in measured):
                weights[field] = meaning.heading_weight(field, row, field in measured)
                if weights[field] < 0:
                    break
            if sum(weights.values()) < (1 if rows else 2):
                break
            if not rows:
                column = max(weights, key=weights.__getitem__).name
            rows.append(int(self.grid.rows[row]))
        if rows:
            which = f"rows {' and '.join(map(str, rows))} look" if rows[1:] else "this row looks"
            raise unsettled(
                self.grid.origin,
                f"{self.grid.origin}, row {rows[0]}, column {column!r}: {which} like more of the "
                "header, such as units or labels, and unlike the rows below. Set skip_rows = "
                f"{sorted([*(self.grid.layout.skip_rows or ()), *rows])}, or skip_rows = [] if it "
                "is data.",
            )

    def _adopt(self, schema: Schema) -> None:
        """A schema's study settings hold for whatever is read into it."""
        study = self._own_study.over(schema.study)
        if (study.columns, study.missing) != (self._study.columns, self._study.missing):
            self._interpret(study)
        for column in schema.columns:
            field = self._find(column.name)
            agreed = schema.trained or column.pair or column.missing
            if field and (agreed or field.stored.labels or field.alone):
                own = replace(field, column=column, trained=schema.trained)
                self.fields[text.key(field.name)] = own if own.column != field.column else field
        for name in (schema.target, *schema.by_name) if schema.trained else ():
            unit = durations.learned_in(schema, name)
            if (field := self._find(name)) and unit != field.model_unit:
                self.fields[text.key(field.name)] = replace(field, model_unit=unit)

    def used(self) -> list[Field]:
        return [field for field in self.fields.values() if field.settings.type != "ignore"]

    @property
    def _described(self) -> set[str]:
        return set(map(self._study.key, (*self._study.columns, *self._study.derivations.inputs)))

    @property
    def has_known_header(self) -> bool:
        """Whether the study names one of its own columns. If not, its header may be a row."""
        own = (key for key, field in self.fields.items() if not field.settings.derivation)
        return not self._described.isdisjoint(own)

    def _find(self, name: str) -> Field | None:
        return self.fields.get(self._study.key(name))

    def field(self, name: str) -> Field:
        if field := self._find(name):
            return field
        if error := self._underived.get(self._study.derivations.name(name)):
            raise error
        names = [field.name for field in self.fields.values()]
        if close := difflib.get_close_matches(text.key(name), self.fields, 1, 0.75):
            advice = (
                f"Did you mean {self.fields[close[0]].name!r}? The study schema can give a column "
                "other names."
            )
        elif any(map(notation.is_number, names)):  # probably no header, so these would be cells
            advice = self._header_advice()
        elif len(names) == 1 and self.grid.layout.delimiter:
            advice = f"It was read as one column: set delimiter. {self._header_advice()}"
        elif self.grid.faults.by_row and self._described and not self.has_known_header:
            # These too may be cells, and a site's checks and logs read by row.
            advice = f"It has none of the study's columns. {self._header_advice()}"
        else:
            listed = ", ".join(map(repr, names[:30])) + (" and more" if names[30:] else "")
            advice = f"Its columns are {listed or 'none'}. {self._header_advice()}"
        message = f"{self.grid.origin} has no column {name!r}. {advice}"
        raise DataError(message.rstrip(), f"it has no column {name!r}")

    @property
    def size(self) -> int:
        return len(self.grid.rows)

    def profile(
        self, target: str, response: Response | None = None, apart: Apart = nothing_apart
    ) -> Profile:
        labels = self.field(target)
        if not len(self.whole.rows):
            raise DataError(
                f"{self.grid.origin} has a header but no rows. Export the table again.",
                "its table has no rows",
            )
        self._check_headings([labels] if response else [])
        # That the criteria leave a site no outcome is no fault of its table.
        outcome = map(self.field, (target, *(response.columns if response else ())))
        barren = bool(self._study.where) and not np.all([~f.blank for f in outcome], axis=0).any()
        classes = () if response or barren else targets.classes_of(labels)
        for name in self._study.columns if len(self.fields) > 1 else ():
            if text.key(name) not in self.fields and name not in self._underived:
                lack = f"has no column {name!r}, which the study describes"
                self._warn(f"{self.grid.origin} {lack}.", f"it {lack}")
        fields = sorted(self.used(), key=lambda field: text.key(field.name))
        fields = [field for field in fields if field is not labels and not apart(field.name)]
        for field in fields:
            meaning.check_repeats(field)
        columns = tuple(map(meaning.describe, fields))
        kinds = ((name, declared.kind_of(self._study, name)) for name in self._underived)
        columns += tuple(ColumnProfile(n, kind) for n, kind in kinds if kind and not apart(n))
        if barren:
            others = {self.field(name).name for name in (response.apart if response else ())}
            columns = tuple(column for column in columns if column.name not in others)
            classes = () if response else tuple(sorted(labels.listed.values()))
            return Profile(labels.name, classes, columns, 0, self.size, made_up=self.made_up)
        if response:
            profile = outcomes.profile(self.field, target, response, columns)
            return replace(profile, made_up=self.made_up)
        cells = targets.labels_of(labels, classes)
        rows = int((cells.codes >= 0).sum())
        left_out = text.count(self.size - rows, "row")
        labels.warn(f"no class, so the row is left out ({left_out} in all).", cells.codes < 0)
        codes = targets.codes_of(labels, classes)
        profile = Profile(labels.name, classes, columns, rows, self.size - rows, codes=codes)
        return replace(profile, made_up=self.made_up)

    def table(self, schema: Schema, needed: Collection[str] | None = None) -> Table:
        if schema.nested:
            return self._nested().table(schema, needed)
        self._adopt(schema)
        self._check_headings([self._find(c.name) for c in schema.columns if c.kind != "category"])
        columns = {}
        for column in schema.columns:
            try:
                columns[column.name] = self._cells(column)
            except DataError:
                if needed is None or column.name in needed:
                    raise
                columns[column.name] = self._nothing(column)
        return Table(columns, self.size)

    def _nested(self) -> Sheet:
        if self._as_nested is None:
            raise DataError(
                f"{self.grid.origin} is a flat table, and the model is for nested rows. Give it a "
                "JSON Lines file.",
                "its rows are not nested",
            )
        return self._as_nested()

    def _cells(self, column: Column) -> Cells:
        field = self.field(column.name)
        if column.kind is Kind.CATEGORY:
            return field.categories()
        return Numbers(field.dates() if column.kind is Kind.DATE else field.numbers())

    def _nothing(self, column: Column) -> Cells:
        if column.kind is Kind.CATEGORY:
            return Categories(np.full(self.size, -1, np.int32), ())
        return Numbers(np.full(self.size, np.nan))

    def labels(self, schema: Schema) -> Categories:
        self._adopt(schema)
        return targets.labels_of(self.field(schema.target), schema.classes)

    def outcomes(self, schema: Schema, response: Response) -> Floats:
        self._adopt(schema)
        return outcomes.read(self.field, schema.target, response)

    def examples(self, schema: Schema, response: Response | None = None) -> Examples:
        table, rows = self.table(schema), self.grid.rows
        if response:
            labels = Categories(np.zeros(self.size, np.int32), schema.classes)
            values = self.outcomes(schema, response)
            kinds = outcomes.kinds(self.field, response)
            examples = Examples(table, labels, rows, outcomes=values, kinds=kinds)
            usable: Mask = ~np.isnan(values.sum(axis=0))
        else:
            examples = Examples(table, self.labels(schema), rows)
            usable = examples.labels.codes >= 0
        for column in (column for column in schema.columns if column.closed):
            cells = table.columns[column.name]
            usable &= ~familiar.third_values(self.field(column.name), column, cells, usable)
        return examples if usable.all() else examples.take(np.flatnonzero(usable))

    def weights(self, column: str, ids: Integers) -> Floats:
        weights = weighting.read(self.field(column), np.isin(self.grid.rows, ids))
        return np.asarray(weights, np.float64)

    def text(self, column: str) -> list[str]:
        return list(self.field(column).stored.texts.map(str))

    def spellings(self, column: str) -> Mapping[str, str]:
        field = self._find(column)
        return field.keyed[1] | field.listed if field else {}

    def notices(self) -> tuple[str, ...]:
        return tuple(self.grid.faults.told)

    def under(self, study: StudySchema) -> FlatSheet:
        return self if study == self._own_study else type(self)(self.whole, study)

    def flow(self, person: Sequence[str]) -> Flow:
        from arguendo_core.reading.lone_sheet import people_in

        return Flow(self.passed, people_in(self.whole, person)[1].codes if person else None)

    def outside(self) -> Mask:
        """Those of all the rows that fail a criterion, or none if the table cannot tell."""
        try:
            return FlatSheet(self.whole, self._own_study).passed < len(self._own_study.where)
        except DataError:
            return np.zeros(len(self.whole.rows), np.bool_)

    def by_row(self) -> RowData:
        from arguendo_core.reading.lone_sheet import LoneSheet

        return LoneSheet(self.whole, self._own_study, self.passed)

    def digest(self) -> str:
        """Of the row numbers and the typed values, as they are under no study schema."""
        digest = hashlib.sha256(self.whole.rows.tobytes())
        context = Context(self.whole, StudySchema(), bool, lambda _: set(), self._warn)
        for stored in sorted(self.whole.columns, key=lambda column: text.key(column.header)):
            field = Field("", replace(stored, labels={}), ColumnSettings(), context)
            told, values = replace(field, trained=True), field.as_numbers
            if np.isinf(values).any():
                for way in told.as_numbers, *told.as_dates.values(), told.as_hours:
                    values = values if way is None else np.where(np.isinf(values), way, values)
            words = field.values.map(str.casefold)[rest] if (rest := np.isinf(values)).any() else ()
            digest.update(ascii(text.key(stored.header)).encode() + "\0".join(words).encode())
            digest.update(np.where(np.isnan(values), -np.inf, values).tobytes())
        return digest.hexdigest()
