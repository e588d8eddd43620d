"""From a path, a database or a data frame to a sheet. The readers are imported on demand."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.data.schema import Schema
from arguendo_core.data.study import Format, Layout, Source, StudySchema
from arguendo_core.data.table import Examples
from arguendo_core.errors import DataError, InputError
from arguendo_core.host.document import Document, Keys
from arguendo_core.reading.agreement import agree
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.sheet import Sheet

if TYPE_CHECKING:
    from arguendo_core.reading.grid import Grid

log = logging.getLogger("arguendo.reading")

Frame: TypeAlias = Any  # from pandas, or with the Arrow or the interchange protocol

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "stata": (".dta",),
    "sas": (".sas7bdat", ".xpt"),
    "spss": (".sav", ".zsav"),
    "arff": (".arff",),
}
_UNREAD = {
    **dict.fromkeys((".zip", ".tar", ".bz2", ".xz", ".7z"), "Unpack it first."),
    **dict.fromkeys((".rds", ".rdata", ".por", ".pdf"), "Export it as CSV."),
    **dict.fromkeys(
        (".db", ".sqlite", ".sqlite3"), "Give an agent database and table in its [data] section."
    ),
}

# The key that tells a plan from a study schema.
ANALYSES = "analysis"


def load_study(path: Path) -> StudySchema:
    """A study schema from its own file, or from a plan."""
    document = Document.read(path)
    if ANALYSES in document.values:
        return schema_in(document, path.parent)
    return document.validated(StudySchema)


def schema_in(plan: Document, folder: Path) -> StudySchema:
    if plan.values.get("schema") is None:
        return StudySchema()
    document, place = schema_source(plan, folder)
    return document.validated(StudySchema, *place)


def schema_source(plan: Document, folder: Path) -> tuple[Document, Keys]:
    """A plan holds its schema, or the path of that from the plan's `folder`."""
    if not isinstance(schema := plan.values["schema"], str | Path):
        return plan, ("schema",)
    try:
        return Document.read(folder / schema), ()
    except InputError as error:
        raise plan.error(("schema",), str(error)) from error


def format_of(path: Path, layout: Layout) -> Format:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    known = (name for name, suffixes in _SUFFIXES.items() if suffix in suffixes)
    if layout.format is None and (advice := _UNREAD.get(suffix)):
        raise DataError(f"{path} cannot be read as it is. {advice}")
    return layout.format or next(known, "csv")


def read(
    source: Source | Path | str | Frame,
    study: StudySchema | None = None,
    only: Collection[str] | None = None,
    gaps: bool = False,
    faults: Faults | None = None,
    every_row: bool = False,
) -> Sheet:
    """A plain path is laid out as the study says. A `Source` says that for itself.

    `only` lists the headers (of nested rows, the top-level features) that a site's policy allows.
    The others are dropped before the study can rename or describe them. With `gaps`, a file's empty
    rows are kept. `faults` says whether the table is read by row. With `every_row`, the study's
    criteria leave none out.
    """
    from arguendo_core.reading import arff, database, delimited, packages, records, typed
    from arguendo_core.reading.flat import FlatSheet
    from arguendo_core.reading.lone_sheet import LoneSheet

    study, faults = study or StudySchema(), faults or Faults()

    def flat(grid: Grid, as_nested: Callable[[], Sheet] | None = None) -> Sheet:
        grid = _within(grid, only)
        passed = np.full(len(grid.rows), len(study.where)) if every_row else None
        if faults.by_row:
            return LoneSheet(grid, study, passed)
        return FlatSheet(grid, study, as_nested, passed)

    if isinstance(source, str | os.PathLike):
        source = study.for_file(Path(source))
    if not isinstance(source, Source):
        return flat(typed.read_frame(source, study.shared().read))
    source = study.complete(source)
    if source.path is None:
        return flat(database.read_database(source, faults))
    form = format_of(source.path, source)
    reader = {
        "csv": delimited.read_delimited,
        "jsonl": records.read_flat_records,
        "excel": typed.read_workbook,
        "parquet": typed.read_parquet,
        "arff": arff.read_arff,
    }.get(form, packages.read_statistics)
    as_nested = partial(records.read_nested, source.path, source, study, only, faults)
    try:
        grid = reader(source.path, source.model_copy(update={"format": form}), gaps, faults)
        if grid is None:
            return as_nested()
    except OSError as error:
        message = f"cannot read {source}: {error.strerror}"
        raise DataError(message, "its data file cannot be opened") from None
    return flat(grid, as_nested if form == "jsonl" else None)


def _within(grid: Grid, only: Collection[str] | None) -> Grid:
    if only is None:
        return grid
    allowed = {*map(text.key, only), made_up.HEADER}
    return replace(grid, columns=tuple(c for c in grid.columns if text.key(c.header) in allowed))


def load(
    source: Source | Path | str | Frame,
    target: str,
    study: StudySchema | None = None,
    sorts: Mapping[str, str] | None = None,
) -> tuple[Schema, Examples]:
    """One table, in the schema that it would have as the only site of a run."""
    study = study or StudySchema()
    sheet = read(source, study)
    name = str(source) if isinstance(source, Source | Path | str) else "the DataFrame"
    agreement = agree({name: sheet.profile(target)}, study, sorts or {})
    examples = sheet.examples(agreement.schema)
    for note in agreement.notes:
        log.warning("%s", note)
    return agreement.schema, examples
