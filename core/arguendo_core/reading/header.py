"""Finding the table in a file that was laid out for people: titles, empty rows, margins."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from arguendo_core import text
from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.grid import Grid, Row, collect, unsettled

log = logging.getLogger("arguendo.reading")

SAMPLE_ROWS = 100


def find_table(origin: str, layout: Layout, rows: Iterable[Row]) -> Grid:
    skipped = frozenset(layout.skip_rows or ())
    start = layout.header_row or 1
    widths_of_empty: dict[int, int] = {}

    def filled_rows() -> Iterator[Row]:
        for row in rows:
            if row[0] >= start and row[0] not in skipped:
                if any(map(str.strip, row[1])):
                    yield row
                else:
                    widths_of_empty[row[0]] = len(row[1])

    filled = filled_rows()
    sample = list(islice(filled, SAMPLE_ROWS))
    if layout.header_row and (not sample or sample[0][0] != layout.header_row):
        raise DataError(f"{origin} has nothing in row {layout.header_row}. Correct header_row.")
    if not sample:
        raise DataError(f"{origin} is empty. Export the table again.", "its table is empty")
    position = 0 if layout.header_row else _header_position([cells for _, cells in sample])
    number, header = sample[position]
    if position:
        log.warning(
            "%s: took row %d as the header and left out %s above it. If that is wrong, set "
            "header_row.",
            *(origin, number, text.count(position, "row")),
        )
    body = _checked(origin, sample[position], chain(sample[position + 1 :], filled))
    layout = layout.model_copy(update={"header_row": number})
    grid = collect(origin, layout, list(header), body)
    empty = (row for row, width in widths_of_empty.items() if row > number and width >= len(header))
    return replace(grid, empty_rows=tuple(empty))


def _filled(cells: Sequence[str]) -> set[int]:
    return {position for position, cell in enumerate(cells) if cell.strip()}


def _header_position(rows: Sequence[Sequence[str]]) -> int:
    """The first row that spans the table. A title, or a row of group names, fills few cells."""
    filled = [_filled(cells) for cells in rows]
    width = sorted(map(len, filled))[3 * len(rows) // 4]
    first = next(row for row, columns in enumerate(filled) if 2 * len(columns) > width)
    uses = Counter(column for columns in filled[first:] for column in columns)
    # The first column may go unnamed: pandas and R save their row numbers so.
    needed = {column for column, n in uses.items() if column and 2 * n > len(rows) - first}
    for row in range(first, min(first + 10, len(rows))):
        if needed <= filled[row]:
            names = [text.key(cell) for cell in rows[row] if cell.strip()]
            is_header = len(set(names)) == len(names) and not any(map(notation.is_number, names))
            return row if is_header else first
    return first


def _checked(origin: str, header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    header_number, names = header
    width, named = len(names), max(_filled(names)) + 1
    for row in rows:
        number, cells = row
        if len(cells) != width and (len(cells) < named or any(map(str.strip, cells[width:]))):
            raise unsettled(
                origin,
                f"{origin}, row {number} has {text.count(len(cells), 'cell')}, but the header in "
                f"row {header_number} has {named}. Correct the row, or set skip_rows = [{number}] "
                "if it is a note. If the header was misread, set header_row or delimiter.",
            )
        if cells[0] == names[0] and cells[:named] == names[:named]:
            raise unsettled(
                origin,
                f"{origin}, row {number} repeats the header. Remove it, or set "
                f"skip_rows = [{number}].",
            )
        yield row
