"""Finding the table in a file that was laid out for people: titles, empty rows, margins."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.grid import check_size, empty, unsettled

log = logging.getLogger("arguendo.reading")

Row: TypeAlias = tuple[int, Sequence[str]]  # its number, and its cells

SAMPLE_ROWS = 100
NO_HEADER = 'If there is no header, name the columns in order: column_names = ["age", "class"].'


class Body:
    """Finds the header among the first of the `rows`, and checks every later row against it.

    With `gaps`, a row such as `,,,` is kept, so that each prediction stands beside its row.

    By row, nothing under the header may bear on where it is: it is the first row with two names.
    """

    def __init__(
        self, origin: str, layout: Layout, rows: Iterable[Row], gaps: bool, faults: Faults
    ) -> None:
        self._faults = faults
        self._origin, self._gaps, self._empty = origin, gaps, list[int]()
        self._skipped, start = {*(layout.skip_rows or ())}, layout.header_row or 1
        read = ((n, c) for n, c in rows if n >= start and n not in self._skipped and _filled(c))
        if faults.by_row and not (layout.header_row or layout.column_names):
            read = (row for row in read if could_head(row[1]))
        sample = list(islice(read, 1 if faults.by_row else SAMPLE_ROWS))
        if layout.header_row and (not sample or sample[0][0] != layout.header_row):
            raise DataError(f"{origin} has nothing in row {layout.header_row}. Correct header_row.")
        if not sample and not (faults.by_row and layout.column_names):
            raise empty(origin)
        cells = [cells for _, cells in sample]
        if layout.column_names and not layout.header_row:
            sample.insert(0, (0, layout.column_names))
        elif _row_names_unheaded(cells):
            short = "header is a cell short, so column 1 holds row names"
            faults.note(f"{origin}: the {short}.", f"its {short}")
            sample[0] = sample[0][0], ["", *cells[0]]
        elif not layout.header_row and (above := _header_position(cells)):
            del sample[:above]
            faults.note(
                f"{origin}: took row {sample[0][0]} as the header and left out "
                f"{text.count(above, 'row')} above it. If that is wrong, set header_row.",
                "rows above its header were left out",
            )
        (self._top, header), *body = sample
        if body[1:] and _is_dashes(body[0][1], body[1][1]):
            log.warning("%s: left out row %d, which has only dashes.", origin, body[0][0])
            self._skipped.add(body[0][0])
        self.layout = layout.model_copy(update={"header_row": self._top})
        self.headers = list(layout.column_names or header)
        check_size(origin, 0, len(self.headers))

    def takes(self, rows: range) -> bool:
        """Whether none of these is the header, or is to be skipped."""
        return rows.start > self._top and not any(row in rows for row in self._skipped)

    def trimmed(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The numbers of the rows, without the empty ones at the end."""
        end = int(np.flatnonzero(~np.isin(rows, self._empty)).max(initial=-1)) + 1
        if after := len(rows) - end:
            count = text.count(after, "empty row")
            log.warning("%s: left out %s at the end, from row %d.", self._origin, count, rows[end])
        if within := len(self._empty) - after:
            log.warning(
                "%s, row %d: an empty row is read as missing values (%s in all).",
                *(self._origin, self._empty[0], text.count(within, "row")),
            )
        return rows[:end]

    def checked(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows of data, each as wide as the header."""
        names = self.headers
        width, named = len(names), max(_filled(names), default=0) + 1
        header = "column_names" if self.layout.column_names else f"the header in row {self._top}"
        for number, cells in rows:
            skip = f"set skip_rows = [{number}]"
            if number <= self._top or number in self._skipped:
                continue
            if not any(map(str.strip, cells)):
                if self._gaps and len(cells) >= width:
                    self._empty.append(number)
                    yield number, [""] * width
                continue
            if len(cells) != width and (len(cells) < named or any(map(str.strip, cells[width:]))):
                problem = (
                    f"has {text.count(len(cells), 'cell')}, but {header} has {named}. Correct the "
                    f"row, or {skip} if it is a note. If the header was misread, set header_row or "
                    "delimiter."
                )
            elif cells[0] != names[0] or list(cells[:named]) != names[:named]:
                yield number, [*cells[:width], *[""] * (width - len(cells))]
                continue
            elif any(map(notation.is_number, names)):
                problem = f"is the same as row {self._top}, which is likely no header. {NO_HEADER}"
            else:
                problem = f"repeats the header. Remove it, or {skip}. {NO_HEADER}"
            self._faults.meet(unsettled(self._origin, f"{self._origin}, row {number} {problem}"))


def could_head(cells: Sequence[str]) -> bool:
    """A title fills one cell, and a table has a target and something else."""
    return len(_filled(cells)) > 1


def _filled(cells: Sequence[str]) -> set[int]:
    return {position for position, cell in enumerate(cells) if cell.strip()}


def _row_names_unheaded(rows: Sequence[Sequence[str]]) -> bool:
    """As R's write.table leaves them. A trailing separator would leave the last cells empty."""
    header, *body = rows
    first = enumerate(body[0] if body else ())  # under a title, this row would be the header
    return (
        {len(cells) for cells in body} == {len(header) + 1}
        and len(_filled(header)) == len(header) > 1
        and len({cells[0] for cells in body}) == len(body) > 1
        and any(cells[-1].strip() for cells in body)
        and any(
            sum(c[n] == cell for c in body) > 1 or notation.is_number(cell) for n, cell in first
        )
    )


def _is_dashes(cells: Sequence[str], below: Sequence[str]) -> bool:
    """A units row with no units, or a line under the header. Among words, a dash may be a value."""
    pairs = [(cell.strip(), under) for cell, under in zip(cells, below, strict=False)]
    return not any(cell.strip("-–—") for cell, _ in pairs) and any(
        len(cell) > 2 or (cell and notation.is_number(under.strip())) for cell, under in pairs
    )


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
