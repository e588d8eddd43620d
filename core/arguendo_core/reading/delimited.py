"""CSV and TSV files."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, count, groupby, islice
from math import inf
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import Grid, Row, too_long, unsettled
from arguendo_core.reading.header import SAMPLE_ROWS, Body
from arguendo_core.reading.texts import Arrow, Texts, matching, strings

_BLOCK = 1_000_000  # characters read at a time for each 100 columns: so few stay in the cache
_BOM = "\ufeff"


@contextmanager
def opened(path: Path, layout: Layout) -> Iterator[TextIO]:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    encoding = layout.encoding or "utf-8"
    text = partial(opener, path, "rt", encoding=encoding, newline="")
    try:
        with text() as file:
            yield file
    except UnicodeError:
        # The file is read again only to say where. A pipe cannot be.
        place = _first_undecoded(text(errors="replace")) if path.is_file() else ""
        raise unsettled(
            path,
            f"{path}{place} is not {encoding.upper()} text. Save it as UTF-8, or set encoding: "
            'Excel on Windows writes "cp1252" for CSV in western Europe and the Americas, and '
            '"utf-16" for Unicode text.',
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path} is not a gzip file, or is cut short. Copy it again.") from None


def _first_undecoded(file: TextIO) -> str:
    with file, suppress(UnicodeError, OSError, EOFError, zlib.error):
        for row, line in enumerate(file, 1):
            if "\ufffd" in line:
                before = re.sub(r'"[^"]*("|$)', "", line.partition("\ufffd")[0])
                column = before.count(_delimiter([line])) + 1
                return f", row {row}" if line[0] == "{" else f", row {row}, column {column}"
    return ""


def lines_of(file: Iterable[str]) -> Iterator[str]:
    """Files that were joined may have a byte-order mark on any line."""
    return (line.removeprefix(_BOM) for line in file)


def _delimiter(lines: list[str]) -> str:
    """The one that splits the most lines in a row alike.

    `csv.Sniffer` is misled by titles and decimal commas, and will settle on a letter.
    """

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = []
        with suppress(csv.Error):  # it is reported when the rows are read
            for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
                if any(map(str.strip, cells)):
                    widths.append(len(cells))
        return max(((len(list(run)), n) for n, run in groupby(widths) if n > 1), default=(0, 0))

    return max(",;\t|", key=regularity)


def _rows(
    origin: str, lines: Iterator[str], numbers: Iterator[int], delimiter: str, until: float = inf
) -> Iterator[Row]:
    """Rows however they are laid out, up to the one that takes line `until`."""
    # Only the strict reader notices a quote that is never closed, but it allows no space after one.
    mark = re.escape(delimiter)
    quoted = re.compile(rf'((?:^|(?<={mark})) *"(?:[^"]|"")*+(?:"|$))(?: +(?={mark}|\r?$))?')
    ended = 0

    def unpadded(line: str) -> str:
        opened = '"' * (reader.line_num > ended)
        return quoted.sub(r"\1", opened + line)[len(opened) :] if '" ' in line else line

    reader = csv.reader(
        map(unpadded, lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        while ended < until and (cells := next(reader, None)) is not None:
            ended = reader.line_num
            yield next(numbers), cells
    except csv.Error as error:
        place = f"{origin}, row {next(numbers)}"
        if "field limit" in str(error):
            raise too_long(place) from None
        raise DataError(
            f"{place}: a quoted cell is not closed, or text follows its closing quote. Inside "
            'quotes, write a quote twice (""). If spaces part the cells, set delimiter = " ".'
        ) from None


def _regular_columns(text: str, headers: list[str], delimiter: str) -> list[Arrow] | None:
    """The cells, if every row is a whole row of data. Arrow reads a faulty quote in silence."""
    mark = rf"\x{ord(delimiter):02x}"
    block = strings([text])
    cell = rf'(?:"(?:(?:[^" ]|"")(?:[^"]|"")*)?"| *(?:[^" \r\n{mark}][^\r\n{mark}]*)?)'
    if delimiter == " " or _BOM in text:
        return None
    if '"' in text and not matching(block, rf"{cell}(?:[\r\n{mark}]{cell})*")[0].as_py():
        return None
    names = list(map(str, range(len(headers))))
    types = dict.fromkeys(names, pa.large_string())
    parsing: Any = {"delimiter": delimiter, "newlines_in_values": True, "ignore_empty_lines": False}
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block.buffers()[2]),  # type: ignore[arg-type]
            arrow_csv.ReadOptions(use_threads=False, block_size=block.nbytes, column_names=names),
            arrow_csv.ParseOptions(**parsing),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid:  # a row of another width
        return None
    columns = [column.chunk(0) for column in table.columns]
    columns = [pc.ascii_ltrim(c, " ") if Texts(c).holds(" ") else c for c in columns]
    # A row that is empty, or repeats the header, is rarely so for more than its first cells.
    odd = None
    for header, column in zip(headers, columns, strict=True):
        here = matching(column, rf"[\x00- \x85\pZ]*|{re.escape(header)}" if header else "(?s:.*)")
        if not pc.any(odd := here if odd is None else pc.and_(odd, here)).as_py():
            return columns
    return None


def read_delimited(path: Path, layout: Layout) -> Grid:
    """Arrow reads the bulk. The csv module reads the top, and any block with an irregular row."""
    with opened(path, layout) as file:
        above = (layout.header_row or 1) - 1
        sample = list(islice(lines_of(file), above + SAMPLE_ROWS))
        if sample and sample[0].count("\0") * 3 > len(sample[0]):
            raise UnicodeError  # as in UTF-16 with no byte-order mark
        delimiter = layout.delimiter or _delimiter(sample[above:])
        layout = layout.model_copy(update={"delimiter": delimiter})
        rows_of, numbers = partial(_rows, str(path), delimiter=delimiter), count(1)
        body = Body(str(path), layout, rows_of(chain(sample, lines_of(file)), numbers))
        while block := file.read(_BLOCK * (1 + len(body.headers) // 100)) + file.readline():
            columns = _regular_columns(block, body.headers, delimiter)
            rows = range(first := next(numbers), first + len(columns[0] if columns else ()))
            if columns and not any(row in rows for row in layout.skip_rows or ()):
                body.add_columns(np.arange(rows.start, rows.stop), columns)
                numbers = count(rows.stop)
            else:  # a quoted cell may run on past the block
                lines, numbers = list(io.StringIO(block, newline="")), count(first)
                body.add_rows(rows_of(lines_of(chain(lines, file)), numbers, until=len(lines)))
    return body.grid()
