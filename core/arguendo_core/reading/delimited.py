"""CSV and TSV files."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, groupby, islice
from math import inf
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import Grid, Row, too_long, unsettled
from arguendo_core.reading.header import SAMPLE_ROWS, Body
from arguendo_core.reading.texts import Arrow, matching, strings

_BLOCK = 4_000_000  # characters that are read at a time
_UNDECODED = re.compile("[\udc80-\udcff]")


def lines_of(path: Path, layout: Layout) -> Iterator[str]:
    """The lines of a text file, with their line ends."""
    encoding = layout.encoding or "utf-8"
    advice = (
        f"is not {encoding.upper()} text. Save it as UTF-8, or set encoding: Excel on Windows "
        'writes "cp1252" for CSV in western Europe and the Americas, and "utf-16" for Unicode text.'
    )
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Bytes that do not decode are kept only so that the message can say where they are.
        with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline="") as file:
            for number, line in enumerate(file, 1):
                if not line.isascii():
                    if bad := _UNDECODED.search(line):
                        raise unsettled(
                            path, f"{path}, row {number}{_column(line, bad.start())} {advice}"
                        )
                    line = line.removeprefix("\ufeff")
                if number == 1 and line.count("\0") * 3 > len(line):
                    raise unsettled(path, f"{path} {advice}")
                yield line
    except UnicodeError:
        raise unsettled(path, f"{path} {advice}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path} is not a gzip file, or is cut short. Copy it again.") from None


def _column(line: str, offset: int) -> str:
    before = re.sub(r'"[^"]*("|$)', "", line[:offset])
    return "" if "{" in line[:1] else f", column {before.count(_delimiter([line])) + 1}"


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
    origin: str, lines: Iterator[str], delimiter: str, numbers: Iterator[int], until: float = inf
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
            'quotes, write a quote twice ("").'
        ) from None


def _regular_columns(lines: list[str], headers: list[str], delimiter: str) -> list[Arrow] | None:
    """The cells, if each line is a whole row of data. Arrow reads a faulty quote in silence."""
    text, mark = "".join(lines), rf"\x{ord(delimiter):02x}"
    block = strings([text])
    cell = rf'(?:"(?:(?:[^" ]|"")(?:[^"]|"")*)?"| *(?:[^" \r\n{mark}][^\r\n{mark}]*)?)'
    if '"' in text and not matching(block, rf"{cell}(?:[\r\n{mark}]{cell})*")[0].as_py():
        return None
    names = list(map(str, range(len(headers))))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block.buffers()[2]),  # type: ignore[arg-type]
            arrow_csv.ReadOptions(use_threads=False, block_size=block.nbytes, column_names=names),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:  # a row of another width
        return None
    if table.num_rows != len(lines) or delimiter == " ":
        return None
    columns = [pa.concat_arrays(column.chunks) for column in table.columns]
    if f"{delimiter} " in text or pc.any(pc.starts_with(columns[0], " ")).as_py():
        columns = [pc.ascii_ltrim(column, " ") for column in columns]
    # A row that is empty, or repeats the header, is rarely so for more than its first cells.
    odd = None
    for header, column in zip(headers, columns, strict=True):
        here = matching(column, rf"[\x00- \x85\pZ]*|{re.escape(header)}" if header else "(?s:.*)")
        if not pc.any(odd := here if odd is None else pc.and_(odd, here)).as_py():
            return columns
    return None


def read_delimited(path: Path, layout: Layout) -> Grid:
    """Arrow reads the bulk. The csv module reads the top, and any block with an irregular row."""
    lines = lines_of(path, layout)
    above = (layout.header_row or 1) - 1
    sample = list(islice(lines, above + SAMPLE_ROWS))
    delimiter = layout.delimiter or _delimiter(sample[above:])
    layout = layout.model_copy(update={"delimiter": delimiter})
    lines, numbers = chain(sample, lines), count(1)
    body = Body(str(path), layout, _rows(str(path), lines, delimiter, numbers))
    while block := list(islice(lines, 1 + _BLOCK * len(sample) // sum(map(len, sample)))):
        rows = range(first := next(numbers), first + len(block))
        skips = any(row in rows for row in layout.skip_rows or ())
        if not skips and (columns := _regular_columns(block, body.headers, delimiter)):
            body.add_columns(np.arange(rows.start, rows.stop), columns)
            numbers = count(rows.stop)
        else:
            numbers = count(first)
            body.add_rows(_rows(str(path), chain(block, lines), delimiter, numbers, len(block)))
    return body.grid()
