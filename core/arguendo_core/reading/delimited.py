"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from pathlib import Path

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import Grid, Row, too_long, unsettled
from arguendo_core.reading.header import SAMPLE_ROWS, find_table

_UNDECODED = re.compile("[\udc80-\udcff]")


def lines_of(path: Path, layout: Layout) -> Iterator[str]:
    """The lines of a text file, with their line ends."""
    encoding = layout.encoding or "utf-8"
    advice = (
        f"is not {encoding.upper()} text. Save it as UTF-8, or set encoding: Excel on Windows "
        'writes "cp1252" for CSV in western Europe and the Americas, and "utf-16" for Unicode text.'
    )
    try:
        # Bytes that do not decode are kept only so that the message can say where they are.
        with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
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


def _rows(origin: str, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    # Only the strict reader notices a quote that is never closed, but it allows no space after one.
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|\r?$)')
    unpadded = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(origin, number + 1) from None
        raise DataError(
            f"{origin}, row {number + 1}: a quoted cell is not closed, or text follows its closing "
            'quote. Inside quotes, write a quote twice ("").'
        ) from None


def read_delimited(path: Path, layout: Layout) -> Grid:
    lines = lines_of(path, layout)
    above = (layout.header_row or 1) - 1
    sample = list(islice(lines, above + SAMPLE_ROWS))
    delimiter = layout.delimiter or _delimiter(sample[above:])
    layout = layout.model_copy(update={"delimiter": delimiter})
    return find_table(str(path), layout, _rows(str(path), chain(sample, lines), delimiter))
