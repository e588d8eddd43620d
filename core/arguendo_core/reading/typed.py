"""Sources whose cells have types: workbooks, Parquet and data frames."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import Collector, Grid, Stored, check_size, empty, unsettled
from arguendo_core.reading.header import Body
from arguendo_core.reading.notation import written
from arguendo_core.reading.texts import Arrow, strings

log = logging.getLogger("arguendo.reading")


def damaged(path: Path, kind: str, advice: str = "") -> DataError:
    return DataError(f"{path} is not {kind}, or is damaged. Export it again{advice}.")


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
        advice = ', with no password or stray far cell, or set format = "csv" if it is text'
        raise damaged(path, "a workbook", advice) from None
    if not found and layout.sheet is None:
        raise empty(path)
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
    cells = [[written(cell, layout.decimal) for cell in row] for row in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    for corners in sheet.merged_cell_ranges or ():
        (first, start), (last, end) = np.subtract(corners, (top, left)).tolist()
        if 0 <= first < len(cells) and 0 <= start < sheet.width:
            # A title or a note is not spread sideways, or it would pass for a header or for data.
            headed = any(all(row[start : end + 1]) for row in cells[:first])
            wide = headed and any(cells[first][:start] + cells[first][end + 1 :])
            span = slice(start, end + 1 if wide else start + 1)
            for row in filter(any, cells[first : last + 1]):
                row[span] = [cells[first][start]] * len(row[span])
    rows = enumerate(cells, top + 1)
    body = Body(str(path), layout, rows)
    body.add_rows(rows)
    return body.grid()


def read_parquet(path: Path, layout: Layout) -> Grid:
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        try:
            # In nanoseconds, the year 9999 of an open-ended record would wrap round to 1816.
            file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
            check_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
            table = file.read(use_threads=False)
        except (pa.ArrowException, OSError):
            raise damaged(path, "a Parquet file") from None
    # pandas stores a shuffled frame's row numbers as a column of this name.
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    return read_frame(table, layout, str(path))


def read_frame(frame: Any, layout: Layout, origin: str = "the DataFrame") -> Grid:
    """From pandas, or from any library with the Arrow or the interchange protocol."""
    if hasattr(frame, "iloc"):
        check_size(origin, *frame.shape)
        kinds = [
            kind.categories.dtype.kind if kind.name == "category" else "O" for kind in frame.dtypes
        ]
        columns = ((str(name), _from_pandas(cells)) for name, cells in frame.items())
        # A mark on a text column says nothing new, and other sites' files could not show it.
        return grid_of(origin, layout, columns, [kind in "iuf" for kind in kinds])
    if not hasattr(frame, "__arrow_c_stream__"):
        from pyarrow.interchange.from_dataframe import from_dataframe

        frame = from_dataframe(frame)
    table = pa.table(frame)
    check_size(origin, *table.shape)
    marked = [pa.types.is_dictionary(t) and _numeric(t.value_type) for t in table.schema.types]
    pairs = zip(table.column_names, table.columns, strict=True)
    return grid_of(origin, layout, ((n, _from_arrow(origin, n, c)) for n, c in pairs), marked)


def _numeric(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _from_pandas(cells: Any) -> Iterable[Any]:
    if cells.dtype.name == "category" and cells.dtype.categories.dtype == np.float32:
        cells = cells.astype(np.float32)  # one by one, they would come out as doubles
    kind = getattr(cells.dtype, "numpy_dtype", cells.dtype)
    if isinstance(kind, np.dtype) and kind.kind == "f":
        return np.array(cells.to_numpy(kind, na_value=np.nan))
    if isinstance(cells.dtype, np.dtype) and kind.kind in "iu":
        return np.array(cells)
    return [None if gap else cell for cell, gap in zip(cells, cells.isna(), strict=True)]


def _from_arrow(origin: str, name: str, cells: Arrow) -> Iterable[Any]:
    if pa.types.is_dictionary(cells.type) and pa.types.is_float32(cells.type.value_type):
        cells = cells.cast(pa.float32())
    if _numeric(cells.type) and (pa.types.is_floating(cells.type) or not cells.null_count):
        return np.array(cells.to_numpy())
    if not pa.types.is_temporal(cells.type):
        return list(cells.to_pylist())
    return within_calendar((cell.as_py() for cell in cells), origin, name)


def within_calendar(cells: Iterable[Any], origin: str, name: str) -> list[Any]:
    """`cells` are converted as they are taken."""
    values: list[Any] = []
    try:
        values.extend(cells)
    except (OverflowError, ValueError):
        place = f"{origin}, row {len(values) + 1}, column {name!r}"
        raise DataError(f"{place}: not a date of the years 1 to 9999. Correct the cell.") from None
    return values


def grid_of(
    origin: str,
    layout: Layout,
    columns: Iterable[tuple[str, Iterable[Any]]],
    categorical: Iterable[bool] = (),
) -> Grid:
    headers, stored, size = [], list[Stored](), 0
    for name, cells in columns:
        if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "iuf":
            cells = strings(written(cell, layout.decimal) for cell in cells)
        size = len(cells)
        headers.append(name)
        check_size(origin, size, len(headers))
        if isinstance(cells, np.ndarray):
            stored.append(cells)
        else:
            collector = Collector(origin, layout, [name])
            collector.add_columns(np.arange(1, size + 1), [cells])
            stored += collector.grid().columns
    marked = frozenset(position for position, mark in enumerate(categorical) if mark)
    return Grid(origin, layout, tuple(headers), tuple(stored), np.arange(1, size + 1), marked)
