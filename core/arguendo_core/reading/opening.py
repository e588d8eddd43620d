"""From a path, a database or a DataFrame to a sheet."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from arguendo_core import text
from arguendo_core.data.schema import Schema
from arguendo_core.data.study import Format, Layout, Source, StudySchema
from arguendo_core.data.table import Examples
from arguendo_core.errors import DataError
from arguendo_core.host import files
from arguendo_core.reading.agreement import agree
from arguendo_core.reading.database import read_database
from arguendo_core.reading.delimited import read_delimited
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.grid import Grid, check_size
from arguendo_core.reading.records import read_flat_records, records_of
from arguendo_core.reading.sheet import Sheet
from arguendo_core.reading.typed import read_frame, read_parquet, read_workbook

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("arguendo.reading")

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
}
_UNREAD = {
    **dict.fromkeys((".zip", ".gz", ".bz2", ".xz", ".7z"), "Unpack it first."),
    **dict.fromkeys((".sav", ".dta", ".sas7bdat", ".rds", ".arff", ".pdf"), "Export it as CSV."),
    **dict.fromkeys(
        (".db", ".sqlite", ".sqlite3"), "Give an agent database and table in its [data] section."
    ),
}
_READERS = {"csv": read_delimited, "excel": read_workbook, "parquet": read_parquet}


def load_study(path: Path) -> StudySchema:
    return files.validated(StudySchema, files.read_toml(path), path)


def format_of(path: Path, layout: Layout) -> Format:
    known = (name for name, suffixes in _SUFFIXES.items() if path.suffix.lower() in suffixes)
    if layout.format is None and (advice := _UNREAD.get(path.suffix.lower())):
        raise DataError(f"{path} cannot be read as it is. {advice}")
    return layout.format or next(known, "csv")


@contextmanager
def accessing(source: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot read {source}: {error.strerror}"
        raise DataError(message, "its data file cannot be opened") from None


def read(
    source: Source | Path | str | pd.DataFrame,
    study: StudySchema | None = None,
    only: Collection[str] | None = None,
) -> Sheet:
    """A plain path is laid out as the study says. A `Source` says that for itself.

    `only` lists the headers (of nested rows, the top-level features) that a site's policy allows.
    The others are dropped before the study can rename or describe them.
    """
    study = study or StudySchema()
    if isinstance(source, str | os.PathLike):
        source = study.for_file(source)
    if not isinstance(source, Source):
        return FlatSheet(_within(read_frame(source, study.shared().read), only), study)
    source = study.complete(source)
    with accessing(source):
        if source.path is None:
            return FlatSheet(_within(read_database(source), only), study)
        form = format_of(source.path, source)
        if form != "jsonl":
            return FlatSheet(_within(_READERS[form](source.path, source), only), study)
        as_nested = partial(_read_nested, source.path, source, study, only)
        grid = read_flat_records(source.path, source)
        return as_nested() if grid is None else FlatSheet(_within(grid, only), study, as_nested)


def _within(grid: Grid, only: Collection[str] | None) -> Grid:
    if only is None:
        return grid
    allowed = set(map(text.key, only))
    kept = [index for index, header in enumerate(grid.headers) if text.key(header) in allowed]
    return replace(
        grid,
        headers=tuple(grid.headers[index] for index in kept),
        columns=tuple(grid.columns[index] for index in kept),
        categorical=frozenset(new for new, old in enumerate(kept) if old in grid.categorical),
    )


def _read_nested(
    path: Path, layout: Layout, study: StudySchema, only: Collection[str] | None
) -> Sheet:
    from arguendo_core.reading.nested.sheet import NestedSheet

    allowed = {"@sort", *map(text.key, only or ())}
    numbers, records, digest = [], [], hashlib.sha256()
    for number, line, record in records_of(path, layout):
        numbers.append(number)
        records.append({k: v for k, v in record.items() if only is None or text.key(k) in allowed})
        check_size(str(path), len(records), 1)
        digest.update(f"{number} {line.strip()}\n".encode())
    return NestedSheet(records, numbers, str(path), study, digest.hexdigest())


def load(
    source: Source | Path | str | pd.DataFrame,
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
