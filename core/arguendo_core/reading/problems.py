"""What a run with noise would pass over in silence, for the site's owner."""

from collections.abc import Collection, Sequence

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.data import declared, guesses
from arguendo_core.data.profile import CellKind, column_of
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.site_data import RowData
from arguendo_core.data.study import Source, StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading import endings, identifiers
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.opening import read
from arguendo_core.reading.vocabulary import are_codes
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP


def problems(
    source: Source,
    study: StudySchema,
    only: Collection[str] | None,
    target: str,
    response: Response | None = None,
    person: Sequence[str] = (),
    weights: str | None = None,
) -> list[str]:
    """The rows that would be left out and the cells that would be missing, with no cell's value.

    An undeclared column is taken for what most of this table's cells are. Raises `DataError` where
    the run would be refused, or would mislead if noise hid the fault. `person` are the headers that
    the person's column may have.
    """
    faults = Faults(by_row=True, logged=False)
    data = read(source, study, only, faults=faults).by_row()
    profile = declared.with_columns(data.outline(target, response), study.columns, study, response)
    if person:
        data.people(person)
    used = (target, *(response.columns if response else ()), *(c.name for c in profile.columns))
    if names := guesses.guessed(study, used):
        counting, quiet = guesses.for_counting(study, names), Faults(by_row=True, logged=False)
        whole = read(source, counting, only, faults=quiet).by_row()
        for name in names:
            if fault := guesses.fault(study, name, _kinds(whole, name)):
                raise DataError(f"{source}: {fault}.")
    if study.where and not data.size:
        return [*faults.found, "No row meets the criteria, so this site would add nothing."]
    apart = {study.key(header) for header in (*person, weights) if header}
    columns = (
        _column(data, study, c.name) for c in profile.columns if text.key(c.name) not in apart
    )
    if response:
        classes: tuple[str, ...] = (profile.target,)
    else:
        written = {text.key(name): name for name in data.names(target).names}
        classes = declared.classes_of(study, target) or tuple(sorted(written.values()))
    schema = Schema(profile.target, classes, tuple(columns), study=study)
    examples = data.examples(schema, response)
    if weights:
        data.weights(weights, examples.ids)
    if response and response.event:
        counts = endings.counted_by_row(data, schema, response, slice(None))
        if fault := endings.fault(counts, profile.target, response.event):
            raise DataError(f"{source}: {fault}.")
    for name in () if person else schema.by_name:
        undeclared = identifiers.may_repeat(name) and not declared.kind_of(study, name)
        if undeclared and identifiers.repeats_in(name, data.names(name)).any():
            advice = identifiers.repeat_advice(name)
            raise DataError(f"{source}, column {name!r}: it {advice}.")
    return faults.found


def departures(source: Source, study: StudySchema, only: Collection[str] | None) -> list[str]:
    """The cells that would be missing whatever the target, with no cell's value.

    Raises `DataError` if the table lacks a column that the study describes, and that `only` allows.
    Under a header that may be a row, a column goes by its place.
    """
    from arguendo_core.reading.flat import FlatSheet

    faults = Faults(by_row=True, logged=False)
    sheet = read(source, study, only, faults=faults)
    data = sheet.by_row()
    names = [name for name, own in study.columns.items() if own.type != "ignore"]
    if only is not None:
        listed = set(map(study.key, only))
        names = [n for n in names if listed.issuperset(map(study.key, study.derivations.raw([n])))]
    if isinstance(sheet, FlatSheet):
        names += [field.name for field in sheet.used() if field.name not in names]
    columns, lacking = [], []
    for name in names:
        try:
            columns.append(_column(data, study, name))
        except DataError as error:
            lacking.append(str(error))
            continue
        if data.size and not _kinds(data, name).any():
            faults.note(f"{source}, column {name!r}: no row has a value.")
    if lacking:
        raise DataError("\n".join(dict.fromkeys(lacking)))
    sheet.table(Schema("", (), tuple(columns), study=study))
    found = faults.found
    if isinstance(sheet, FlatSheet) and only is None and not sheet.has_known_header:
        places = {column.header: at for at, column in enumerate(sheet.whole.columns, 1)}
        for field in (field for field in sheet.used() if not field.settings.derivation):
            by_name, by_place = f"column {field.name!r}", f"column {places[field.stored.header]}"
            found = [line.replace(by_name, by_place) for line in found]
    return found


def _kinds(data: RowData, name: str) -> Integers:
    return np.bincount(data.kinds(name) + 1, minlength=len(CellKind) + 1)[1:]


def _column(data: RowData, study: StudySchema, name: str) -> Column:
    counts, kind = _kinds(data, name), declared.kind_of(study, name)
    mixed = counts[CellKind.NUMBER] and counts[CellKind.WORD] >= DEFAULT_MIN_GROUP
    if not kind and mixed and are_codes(data.names(name).names):
        kind = Kind.CATEGORY
    return column_of(name, counts, kind) or Column(name, Kind.CATEGORY)
