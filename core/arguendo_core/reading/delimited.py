"""CSV and TSV files, which Arrow splits a block at a time."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.host.interrupt import interruptible
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.files import opened_text, undecodable
from arguendo_core.reading.grid import MAX_CELL_LENGTH, Grid, Stored, check_size
from arguendo_core.reading.header import SAMPLE_ROWS, Body, could_head
from arguendo_core.reading.texts import Texts, matching

_BLOCK = 1_000_000  # characters read at a time for each 100 columns: so few stay in the cache
_TEXT, _CODED = pa.string(), pa.dictionary(pa.int32(), pa.string())
_QUOTED = r'"[^"]*(?:""[^"]*)*'
_OPEN = re.compile(rf"(?:^|[,;\t|]){_QUOTED}\Z")


@interruptible(False)  # in its handler of rows, Arrow would print the interruption as a fault
def _split(block: str, delimiter: str, kinds: list[Any]) -> tuple[pa.Table, list[Any]]:
    """The rows with a cell of each kind, and the others. A blank line passes for one of them."""
    types = {str(n): kind for n, kind in enumerate(kinds)}
    data, others = block.encode(), list[Any]()
    parsing: Any = {"delimiter": delimiter, "newlines_in_values": True, "ignore_empty_lines": False}
    table = csv.read_csv(
        pa.BufferReader(data),  # type: ignore[arg-type]
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=[*types]),
        csv.ParseOptions(**parsing, invalid_row_handler=lambda row: others.append(row) or "skip"),  # type: ignore[func-returns-value]
        csv.ConvertOptions(column_types=types, check_utf8=False),
    )
    return table, others


def _rows(block: str, delimiter: str) -> list[tuple[str, ...]]:
    """Rows of any widths."""
    single, others = _split(block, delimiter, [_TEXT])
    by_width, rows = defaultdict(list), dict[int, tuple[str, ...]]()
    for row in others:
        by_width[row.actual_columns].append(row)
    for width, alike in by_width.items():
        table, _ = _split("\n".join(row.text for row in alike) + "\n", delimiter, [_TEXT] * width)
        cells = zip(*table.to_pydict().values(), strict=True)
        rows |= zip((row.number for row in alike), cells, strict=False)
    singles = iter(single.to_pydict()["0"])
    return [rows.get(n + 1) or (next(singles),) for n in range(len(single) + len(others))]


def _unpadded(block: str, delimiter: str) -> str:
    """Without the spaces before a cell and after a quoted one, which Arrow would take for text."""
    after = "" if delimiter == " " else " *"
    start = rf"(?<![^\r\n{re.escape(delimiter)}])"
    return re.sub(rf'{start}(?: *({_QUOTED}(?:"|\Z)){after}| +)', r"\1", block)


def _delimiter(sample: str) -> str:
    """The one that splits the most rows in a row alike.

    `csv.Sniffer` is misled by titles and decimal commas, and will settle on a letter.
    """

    def regularity(delimiter: str) -> tuple[int, int]:
        rows = _rows(_unpadded(sample, delimiter), delimiter)
        widths = [len(cells) for cells in rows if any(map(str.strip, cells))]
        return max(((len(list(run)), n) for n, run in groupby(widths) if n > 1), default=(0, 0))

    return max(",;\t|", key=regularity)


def _row(delimiter: str, further_cells: str = "*", banned: str = "") -> str:
    """The pattern of a row whose quotes are in order. A cell with none has nothing `banned`."""
    mark = rf"\x{ord(delimiter):02x}"
    cell = rf'(?:{_QUOTED}"|[^" \r\n{mark}][^\r\n{mark}{banned}]*)?'
    return rf"{cell}(?:{mark}{cell}){further_cells}[\r\n]"


def _blocks(first: str, file: TextIO, delimiter: str, size: int) -> Iterator[str]:
    """Whole rows. Arrow would read a faulty quote in silence, so that gives an empty block."""
    padded, rows, rest, more = f"{delimiter} ", f"(?:{_row(delimiter)})*", "", first
    while more and len(rest) < 100 * MAX_CELL_LENGTH:
        # Files that were joined may have a byte-order mark on any line.
        block, rest = rest + more.replace("\ufeff", "") + ("" if more[-1] in "\r\n" else "\n"), ""
        if '"' not in block and delimiter != " ":
            block = block.replace(padded, delimiter) if padded in first else block
        elif delimiter == " " or not matching(pa.array([block]), rows)[0].as_py():
            block = _unpadded(block, delimiter)
            end = next(re.finditer(rows + "+", block)).end()  # a quoted cell may run on
            block, rest = block[:end], block[end:]
        yield from [block] if block else ()
        more = file.read(size) + file.readline()
    yield from [""] if rest else ()


def _all_data(table: pa.Table, headers: list[str]) -> bool:
    """No row is empty or repeats the header. Few are so for more than their first cells."""
    for place, header in enumerate(headers):
        odd = matching(
            table[place].cast(_TEXT), rf"[\x00- \x85\pZ]*|{re.escape(header) or '(?s:.*)'}"
        )
        if not pc.any(odd).as_py():
            return True
        table = table.filter(odd)
    return False


def _records(file: TextIO, delimiter: str, width: int) -> Iterator[str]:
    """Each row, or "" for a line with a faulty quote.

    A row runs over several lines only if it has this `width` and all its quotes are in pairs. So a
    stray quote takes no other row with it.
    """
    closed = re.compile(_row(delimiter)).fullmatch
    whole = re.compile(_row(delimiter, f"{{{width - 1},}}", banned='"')).fullmatch
    ahead: deque[str] = deque()

    def following() -> str:
        line = ahead.popleft() if ahead else file.readline()
        return line and line.replace("\ufeff", "").rstrip("\r\n") + "\n"

    while line := following():
        if '"' not in line and delimiter != " ":
            yield line
        elif closed(row := _unpadded(line, delimiter)):
            yield row
        else:
            lines, quotes = [line], line.count('"')
            while quotes % 2 and (line := following()):
                lines.append(line)
                quotes += line.count('"')
            if not whole(row := _unpadded("".join(lines), delimiter)):
                ahead.extendleft(reversed(lines[1:]))
                row = ""
            yield row


def _lone_blocks(
    records: Iterable[str], width: int, path: Path, layout: Layout, faults: Faults
) -> Iterator[str]:
    """As `_blocks`, with an empty line in place of a faulty one."""
    block, size, spoilt, paired = [], 0, False, False
    for row, record in enumerate(records, 1):
        if not record:
            faults.meet(_faulty_quote(path, row))
        elif not spoilt and (spoilt := "\ufffd" in record):
            faults.meet(undecodable(path, layout, row), "Such cells are read as missing.")
        if not paired and (paired := _holds_rows(record, layout.delimiter or ",", width)):
            faults.note(
                f"{path}, row {row}: a quoted cell runs over lines that look like rows, and they "
                "are read as one. If its quotes are strays, take them out.",
                "its file has a quoted cell that seems to hold whole rows",
            )
        block.append(record or "\n")
        if (size := size + len(record)) > _BLOCK:
            yield "".join(block)
            block, size = [], 0
    yield "".join(block) + "\n"


def _holds_rows(record: str, delimiter: str, width: int) -> bool:
    """Two stray quotes make a well-formed cell of all between them. Only the owner can tell."""
    lines = record.split("\n")[:-1]
    return len(lines) > 1 and sum(line.count(delimiter) >= width - 1 for line in lines) > 1


def _faulty_quote(path: Path, row: int) -> DataError:
    return DataError(
        f"{path}, row {row}: a quoted cell is not closed, or text follows its closing quote. "
        'Inside quotes, write a quote twice (""). If spaces part the cells, set delimiter = " ".'
    )


def _top(path: Path, file: TextIO, layout: Layout) -> tuple[list[str], str]:
    """The lines down to the header, and the delimiter that parts that into the most names."""
    lines, best = list[str](), layout.delimiter or ","
    while line := file.readline():
        while _OPEN.search(line) and line.count('"') % 2 and (more := file.readline()):
            line += more  # a name that runs over several lines
        lines.append(line := line.replace("\ufeff", "").rstrip("\r\n") + "\n")
        if len(lines) < (layout.header_row or 1) or len(lines) in (layout.skip_rows or ()):
            continue
        ways = {mark: _rows(_unpadded(line, mark), mark)[0] for mark in layout.delimiter or "\t;|,"}
        best = max(ways, key=lambda mark: sum(map(bool, ways[mark])))
        if layout.header_row or could_head(ways[best]):
            if not re.fullmatch(_row(best), _unpadded(line, best)):
                raise _faulty_quote(path, len(lines))
            break
    return lines, best


def _lone_body(
    path: Path, file: TextIO, layout: Layout, faults: Faults
) -> tuple[Body, list[Any], Iterator[str]]:
    """The header, found without a look at any row, no sample, and the blocks of all the rows."""
    if layout.column_names and not layout.header_row:
        lines = list[str]()
        delimiter = layout.delimiter or ("\t" if ".tsv" in path.suffixes else ",")
    else:
        lines, delimiter = _top(path, file, layout)
    layout = layout.model_copy(update={"delimiter": delimiter})
    top = (_rows(_unpadded(line, delimiter), delimiter)[0] for line in lines)
    body = Body(str(path), layout, enumerate(top, 1), False, faults)
    if any("\ufffd" in name for name in body.headers):
        raise undecodable(path, layout, len(lines))
    named = max((place for place, name in enumerate(body.headers, 1) if name.strip()), default=1)
    records = chain("\n" * len(lines), _records(file, delimiter, named))
    return body, [], _lone_blocks(records, named, path, layout, faults)


def _body(
    path: Path, file: TextIO, layout: Layout, gaps: bool, faults: Faults
) -> tuple[Body, list[Any], Iterator[str]]:
    """The header, a sample of the rows, and the blocks of all of them."""
    lines, above, filled = list[str](), (layout.header_row or 1) - 1, 0
    while filled < above + SAMPLE_ROWS and (line := file.readline()):
        lines.append(line.replace("\ufeff", ""))
        filled += any(map(str.isalnum, line))
    delimiter = layout.delimiter or _delimiter("".join(lines[above:]) + "\n")
    sample = _rows(_unpadded("".join(lines), delimiter) + "\n", delimiter)
    layout = layout.model_copy(update={"delimiter": delimiter})
    body = Body(str(path), layout, enumerate(sample, 1), gaps, faults)
    size = _BLOCK * (1 + len(body.headers) // 100)
    return body, sample, _blocks("".join(lines), file, delimiter, size)


def read_delimited(path: Path, layout: Layout, gaps: bool, faults: Faults) -> Grid:
    with opened_text(path, layout, faults.by_row) as file:
        if faults.by_row:
            body, sample, blocks = _lone_body(path, file, layout, faults)
        else:
            body, sample, blocks = _body(path, file, layout, gaps, faults)
        delimiter = body.layout.delimiter or ","
        width, tables, numbers, row = len(body.headers), [], [], 1
        # Arrow keeps each text once as it splits, in the columns whose first cells repeat.
        firsts = ({cells[n] for cells in sample if n < len(cells)} for n in range(width))
        kinds = [_CODED if 4 * len(cells) < 3 * len(sample) else _TEXT for cells in firsts]
        for block in blocks:
            if not block:
                raise _faulty_quote(path, row)
            table, others = _split(block, delimiter, kinds)
            rows: Any = range(row, row := row + len(table) + len(others))
            if others or not body.takes(rows) or not _all_data(table, body.headers):
                kept = dict(body.checked(zip(rows, _rows(block, delimiter), strict=True)))
                rows, columns = list(kept), [*zip(*kept.values(), strict=True)] or [()] * width
                arrays = [pa.array(cells, _TEXT) for cells in columns]
                table = pa.table(arrays, table.column_names).cast(table.schema)
            tables.append(table)
            numbers.append(np.asarray(rows, np.int64))
            check_size(str(path), sum(map(len, numbers)), width)
    ids = body.trimmed(np.concatenate(numbers))
    pending, tables = pa.concat_tables(tables)[: len(ids)].columns, []
    # One at a time, so that the table is never held twice.
    stored = tuple(Stored(header, Texts.of(pending.pop(0))) for header in body.headers)
    pa.default_memory_pool().release_unused()
    return Grid(str(path), body.layout, stored, ids, faults)
