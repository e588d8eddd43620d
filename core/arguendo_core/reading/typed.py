"""Sources whose cells have types: workbooks, Parquet files and DataFrames."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import (
    Grid,
    Row,
    Stored,
    Typed,
    check_size,
    collect,
    unsettled,
    written,
)
from arguendo_core.reading.header import find_table

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("arguendo.reading")


def needs_extra(origin: object, extra: str) -> DataError:
    return DataError(
        f"{origin} needs a reader that is not installed. Run: pip install 'arguendo[{extra}]'",
        f"it needs arguendo[{extra}] installed",
    )


def read_workbook(path: Path, layout: Layout) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if layout.sheet is None:
            visible = (s.name for s in sheets if s.visible == SheetVisibleEnum.Visible)
            found = [s for s in map(book.get_sheet_by_name, visible) if s.height]
        else:
            named = (s.name for s in sheets if s.name.casefold() == layout.sheet.casefold())
            found = [book.get_sheet_by_name(name) for name in named]
    except CalamineError:
        raise DataError(
            f"{path} is not a workbook, is damaged, or has a password. Save it again, or set "
            'format = "csv" if it is text.'
        ) from None
    if not found and layout.sheet is None:
        raise DataError(f"{path} is empty. Export the table again.", "its table is empty")
    tables = [sheet for sheet in found if sheet.width > 1 and sheet.height > 1]
    if len(found) > len(tables) == 1:  # the others can only be notes
        found = tables
        log.warning("%s: read sheet %r, the only one with a table.", path, tables[0].name)
    if len(found) != 1:
        problem = "has several sheets" if found else f"has no sheet {layout.sheet!r}"
        names = ", ".join(repr(sheet.name) for sheet in found or sheets)
        raise unsettled(path, f"{path} {problem}. Set sheet to one of {names}.")
    sheet = found[0]
    check_size(str(path), sheet.height, sheet.width)

    def rows() -> Iterator[Row]:
        top = sheet.start[0] if sheet.start else 0
        for number, cells in enumerate(sheet.to_python(), top + 1):
            yield number, [written(cell, layout.decimal) for cell in cells]

    return find_table(str(path), layout, rows())


def read_parquet(path: Path, layout: Layout) -> Grid:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise needs_extra(path, "parquet") from None
    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            check_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
            table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DataError(f"{path} is not a Parquet file, or is damaged. Export it again.") from None
    # pandas stores a shuffled frame's row numbers as a column of this name.
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True, use_threads=False)
    return read_frame(frame, layout, str(path))


def read_frame(frame: pd.DataFrame, layout: Layout, origin: str = "the DataFrame") -> Grid:
    check_size(origin, *frame.shape)
    headers = tuple(map(str, frame.columns))
    series = [frame.iloc[:, position] for position in range(len(headers))]
    columns = tuple(_stored(origin, layout, cells) for cells in series)
    # A mark on a text column says nothing new, and other sites' files could not show it.
    categorical = frozenset(
        position
        for position, cells in enumerate(series)
        if cells.dtype.name == "category" and cells.cat.categories.dtype.kind in "iuf"
    )
    rows = np.arange(1, len(frame) + 1, dtype=np.int64)
    return Grid(origin, layout, headers, columns, rows, categorical)


def _stored(origin: str, layout: Layout, cells: pd.Series[Any]) -> Stored:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
        return Typed(cells.to_numpy(copy=True))
    values = zip(cells.tolist(), cells.isna().tolist(), strict=True)

    def rows() -> Iterator[Row]:
        for number, (value, missing) in enumerate(values, 1):
            yield number, ("" if missing else written(value, layout.decimal),)

    return collect(origin, layout, [str(cells.name)], rows()).columns[0]
