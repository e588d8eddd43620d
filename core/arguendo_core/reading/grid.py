"""A table's cells as they were saved, before anything is said of their meaning."""

from __future__ import annotations

import hashlib
import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from arguendo_core import text
from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.notation import written
from arguendo_core.reading.texts import Arrow, Gatherer, Texts, cast, strings

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 131_072  # the csv module's own limit, which is global and so is left alone

Row: TypeAlias = tuple[int, Sequence[str]]
Stored: TypeAlias = Texts | NDArray[Any]  # numbers that the source has typed stay numbers


def texts_of(column: Stored, decimal: str | None = None) -> Texts:
    if isinstance(column, Texts):
        return column
    distinct, codes = np.unique(column, return_inverse=True)
    return Texts(strings(written(value, decimal) for value in distinct), codes)


def cells_of(column: Stored, decimal: str | None = None) -> list[str]:
    return texts_of(column, decimal).tolist()


def batch_rows(columns: int) -> int:
    return max(30_000 // max(columns, 3), 100)


@dataclass(frozen=True, eq=False)
class Grid:
    """`rows` are the numbers that the source gives its rows. `layout` includes what was detected.

    `categorical` holds the positions of columns that the source itself marks as categories.
    `empty_rows` numbers the rows under the header that were left out because every cell was empty.
    The digest takes rows in batches up to each of the `ends`, and a column that came `late` takes
    its first, empty rows in one.
    """

    origin: str
    layout: Layout
    headers: tuple[str, ...]
    columns: tuple[Stored, ...]
    rows: NDArray[np.int64]
    categorical: frozenset[int] = frozenset()
    empty_rows: tuple[int, ...] = ()
    ends: Sequence[int] = range(0, MAX_ROWS, batch_rows(1))
    late: Mapping[str, int] = field(default_factory=dict)

    def digest(self) -> str:
        """Ledgers know a table by this, so a change to it would charge the same rows again."""
        digest = hashlib.sha256(ascii(self.headers).encode() + self.rows.tobytes())
        size = len(self.rows)
        every = [*(end for end in self.ends if end < size), size]
        for header, column in zip(self.headers, self.columns, strict=True):
            first = self.late.get(header, 0)
            ends = [first, *every[bisect_right(every, first) :]]
            for chunk in _chunks(column, ends) if isinstance(column, Texts) else [column.tobytes()]:
                digest.update(len(chunk).to_bytes(8) + chunk)
        return digest.hexdigest()


def _chunks(column: Texts, ends: list[int]) -> Iterator[bytes]:
    """Batches as codes until one brings the texts past 2,000, and the later ones as text."""
    for size in (50_000, ends[-1]):  # where values rarely repeat, the first rows tell
        texts, codes = column[:size].distinct
        past = int((codes >= 2_000).argmax()) if codes.max(initial=0) >= 2_000 else ends[-1]
        if (coded := min((end for end in ends if end > past), default=ends[-1])) <= size:
            break
    yield _joined(texts[: int(codes[:coded].max(initial=0)) + 1])
    if column.holds("\0"):
        column = Texts(pc.replace_substring(column.texts, "\0", ""), column.codes)
    for start, end in pairwise([0, *ends]):
        if end <= coded:
            yield codes[start:end].astype(np.uint16).tobytes()
        else:
            yield _joined(column[start:end].cells())


def _joined(cells: Arrow) -> bytes:
    marked = pc.binary_replace_slice(cells, 0, 0, "\0")
    return Texts(marked).bytes[1 : cast(pc.binary_length(marked)).sum()].tobytes()


def unsettled(origin: object, message: str, public: str = "its data cannot be read") -> DataError:
    """An error whose message ends with a layout setting, and so has to say where that goes."""
    name = PurePath(str(origin)).name
    section = f"[files.{json.dumps(name, ensure_ascii=False)}]" if "." in name else "[read]"
    where = f"Settings go under {section} in a --schema file, or under [data] in an agent's config."
    return DataError(f"{message} {where}", public)


def empty(origin: object) -> DataError:
    return DataError(f"{origin} is empty. Export the table again.", "its table is empty")


def check_size(origin: str, rows: int, columns: int) -> None:
    for amount, limit, noun in (
        (columns, MAX_COLUMNS, "column"),
        (rows, MAX_ROWS, "row"),
        (rows * columns, MAX_CELLS, "cell"),
    ):
        if amount > limit:
            excess = f"has more than {text.count(limit, noun)}"
            raise DataError(f"{origin} {excess}. Use a part of it.", f"its table {excess}")


def too_long(place: str) -> DataError:
    return DataError(
        f"{place}: a cell is longer than {text.count(MAX_CELL_LENGTH, 'character')}. "
        "Shorten it, or look for a quote that is never closed."
    )


class Collector:
    """Builds a grid a batch at a time. `headers` may grow as the rows are read."""

    def __init__(self, origin: str, layout: Layout, headers: list[str]) -> None:
        check_size(origin, 0, len(headers))
        self.origin, self.layout, self.headers = origin, layout, headers
        self._first_batch = batch_rows(len(headers))
        self._columns = [Gatherer(len(headers)) for _ in headers]
        self._rows = [np.empty(0, np.int64)]
        self._size = 0
        self._late: dict[str, int] = {}

    def add_rows(self, rows: Iterable[Row]) -> None:
        remaining = iter(rows)
        while batch := list(islice(remaining, batch_rows(len(self.headers)))):
            width = len(self.headers)
            cells = ([*row[:width], *[""] * (width - len(row))] for _, row in batch)
            self.add_columns(
                [row for row, _ in batch], list(map(strings, zip(*cells, strict=True)))
            )

    def add_columns(self, numbers: ArrayLike, columns: Sequence[Arrow]) -> None:
        rows = np.asarray(numbers, np.int64)
        check_size(self.origin, self._size + len(rows), len(columns))
        while len(self._columns) < len(columns):
            self._late[self.headers[len(self._columns)]] = self._size
            self._columns.append(Gatherer(len(columns)))
            self._columns[-1].add(strings([""] * self._size))
        for header, column, cells in zip(self.headers, self._columns, columns, strict=True):
            lengths = pc.utf8_length(cells) if cells.nbytes > MAX_CELL_LENGTH else None
            if lengths and (long := cast(lengths) > MAX_CELL_LENGTH).any():
                raise too_long(f"{self.origin}, row {rows[long.argmax()]}, column {header!r}")
            column.add(cells)
        self._rows.append(rows)
        self._size += len(rows)

    def grid(self) -> Grid:
        columns = []
        while self._columns:  # one at a time, so that the table is never held twice
            columns.append(self._columns.pop(0).texts())
        pa.default_memory_pool().release_unused()
        headers, rows = tuple(self.headers), np.concatenate(self._rows)
        ends, late = [self._first_batch], self._late
        while (end := ends[-1]) < len(rows):
            ends.append(end + batch_rows(len(headers) - sum(row >= end for row in late.values())))
        return Grid(self.origin, self.layout, headers, tuple(columns), rows, ends=ends, late=late)


def collect(origin: str, layout: Layout, headers: list[str], rows: Iterable[Row]) -> Grid:
    collector = Collector(origin, layout, headers)
    collector.add_rows(rows)
    return collector.grid()
