"""Sources whose cells have types: workbooks, Parquet and data frames."""

import logging
import posixpath
import re
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.files import contents, damaged
from arguendo_core.reading.grid import (
    Grid,
    check_size,
    empty,
    grid_of,
    grid_of_rows,
    series_of,
    unsettled,
)
from arguendo_core.reading.header import Body
from arguendo_core.reading.notation import written

log = logging.getLogger("arguendo.reading")

# A cell with a formula: its column, its row, its other attributes, and any result with its tag.
_FORMULA = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)'
    rb"\s*(<(?:\w+:)?v\b[^>]*>([^<]*))?"
)


def _sheet_xml(book: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {v for s in sheets if s.get("name") == name for k, v in s.items() if k.endswith("}id")}
    parts = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(part.attrib["Target"] for part in parts if part.get("Id") in keys)
    return book.read(posixpath.join("/xl", target).lstrip("/"))


def _check_formulas(
    path: Path, file: IO[bytes], sheet: str, layout: Layout, faults: Faults
) -> None:
    """Programs save a formula with no result, or with 0 and a call to work them all out."""
    try:
        with zipfile.ZipFile(file) as book:
            found = _FORMULA.findall(_sheet_xml(book, sheet))
            stale = re.search(rb'fullCalcOnLoad="(1|true)"', book.read("xl/workbook.xml"))
    except (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError):
        return  # it is not an .xlsx file
    zeros = stale and all(result in (b"", b"0") for *_, result in found)
    for column, row, attributes, tag, result in found:
        read = int(row) >= (layout.header_row or 0) and int(row) not in (layout.skip_rows or ())
        empty_text = tag and b'"str"' in attributes
        if read and (zeros or not (result or empty_text)):
            error = DataError(
                f"{path}, cell {(column + row).decode()}: its formula was never worked out. Open "
                "the file in a spreadsheet program, and save it."
            )
            faults.meet(error, "The cell is read as it was saved.")


def _rows(path: Path, sheet: Any, layout: Layout, faults: Faults) -> list[list[Any]]:
    """From the first that is filled. One with a time that no calendar holds is given as empty."""
    if not sheet.height:
        return []
    rows, top, each = [], sheet.start[0], sheet.iter_rows()
    for number in range(1, top + sheet.height + 1):
        try:
            rows.append(next(each))
        except BaseException as error:  # the library's panic has a class that it does not export
            if type(error).__name__ not in ("OverflowError", "PanicException"):
                raise
            rows.append([""] * sheet.width)
            if number >= (layout.header_row or 0) and number not in (layout.skip_rows or ()):
                problem = "a date or time lies beyond any calendar. Correct the cell or its format."
                faults.meet(DataError(f"{path}, row {number}: {problem}"))
    return rows[top:]


def read_workbook(path: Path, layout: Layout, gaps: bool, faults: Faults) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(file := contents(path))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        merged = b"opendocument" not in file.getvalue()[:100]  # it knows of none in an ODS file
        load = partial(book.get_sheet_by_name, load_merged_cells=merged)
        if layout.sheet is None:
            visible = (s.name for s in sheets if s.visible == SheetVisibleEnum.Visible)
            found = [s for s in map(load, visible) if s.height]
        else:
            named = (s.name for s in sheets if s.name.casefold() == layout.sheet.casefold())
            found = list(map(load, named))
    except CalamineError:
        advice = ', with no password or stray far cell, or set format = "csv" if it is text'
        raise damaged(path, "a workbook", advice) from None
    if not found and layout.sheet is None:
        raise empty(path)
    tables = [sheet for sheet in found if sheet.width > 1 and (sheet.height > 1 or faults.by_row)]
    if len(found) > len(tables) == 1:  # the others can only be notes
        found = tables
        log.warning("%s: read sheet %r, the only one with a table.", path, tables[0].name)
    if len(found) != 1:
        problem = "has several sheets" if found else f"has no sheet {layout.sheet!r}"
        names = ", ".join(repr(sheet.name) for sheet in found or sheets)
        raise unsettled(path, f"{path} {problem}. Set sheet to one of {names}.")
    sheet = found[0]
    check_size(str(path), sheet.height, sheet.width)
    cells = _rows(path, sheet, layout, faults)
    top, left = sheet.start or (0, 0)
    for corners in sheet.merged_cell_ranges or ():
        (first, start), (last, end) = np.subtract(corners, (top, left)).tolist()
        if 0 <= first < len(cells) and 0 <= start < sheet.width:
            # A title or a note is not spread sideways, or it would pass for a header or for data.
            headed = any("" not in row[start : end + 1] for row in cells[:first])
            wide = headed and any(map(written, cells[first][:start] + cells[first][end + 1 :]))
            span = slice(start, end + 1 if wide else start + 1)
            for row in (row for row in cells[first : last + 1] if any(map(written, row))):
                row[span] = [cells[first][start]] * len(row[span])
    if faults.by_row and layout.column_names:  # any one row can move the edges of the filled cells
        cells = [[*[""] * left, *row, *[""] * len(layout.column_names)] for row in cells]
    rows = [(number, list(map(written, row))) for number, row in enumerate(cells, top + 1)]
    body = Body(str(path), layout, rows, gaps, faults)
    _check_formulas(path, file, sheet.name, body.layout, faults)
    ids, width = body.trimmed(np.array([n for n, _ in body.checked(rows)], int)), len(body.headers)
    kept = ([None if c == "" else c for c in cells[n - top - 1][:width]] for n in ids)
    return grid_of_rows(str(path), body.layout, body.headers, kept, faults, ids)


def read_parquet(path: Path, layout: Layout, gaps: bool, faults: Faults) -> Grid:
    import pyarrow.parquet as pq

    stream = contents(path)
    try:
        # In nanoseconds, the year 9999 of an open-ended record would wrap round to 1816.
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        check_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
        table = file.read(use_threads=False)
        table.validate(full=True)  # or text that is not UTF-8 would fail only when it is used
    except (pa.ArrowException, OSError):
        raise damaged(path, "a Parquet file") from None
    # pandas stores a shuffled frame's row numbers as a column of this name.
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    return grid_of(str(path), layout, as_pandas(table), faults)


def as_pandas(frame: Any) -> pd.DataFrame:
    """From any library with the Arrow or the interchange protocol."""
    if isinstance(frame, pd.DataFrame):
        return frame
    from pyarrow.interchange.from_dataframe import from_dataframe

    table = pa.table(frame) if hasattr(frame, "__arrow_c_stream__") else from_dataframe(frame)
    columns = dict(enumerate(map(series_of, table.columns)))  # two may have the same name
    return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis="columns")


def read_frame(frame: Any, layout: Layout, origin: str = "the DataFrame") -> Grid:
    return grid_of(origin, layout, as_pandas(frame), Faults())
