"""A table's cells as they were saved, held compactly, before anything is said of their meaning."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from itertools import count, islice
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arguendo_core import text
from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 131_072  # the csv module's own limit, which is global and so is left alone

_DISTINCT = 2_000  # past this many, looking values up costs more than it saves
_BATCH_CELLS = 30_000  # small enough to stay in the processor's cache

Row: TypeAlias = tuple[int, Sequence[str]]
Convert: TypeAlias = Callable[[list[str]], Any]


def written(value: object, decimal: str | None = None) -> str:
    """A typed cell as a CSV file would hold it, so that every format is understood by one code."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        digits = "" if value != value else str(value).removesuffix(".0")
        return digits.replace(".", decimal) if decimal else digits
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


class Texts:
    """A column of text, on which work is done once for each distinct value.

    A column of measurements hardly repeats, so past `_DISTINCT` values the rest of it is kept as
    joined text, which takes a quarter of the room of separate strings.
    """

    def __init__(self) -> None:
        self._code: dict[str, int] = defaultdict(count().__next__)
        self._codes: list[NDArray[np.uint16]] = []
        self._rest: list[str] = []

    def extend(self, cells: Sequence[str]) -> None:
        if len(self._code) <= _DISTINCT:
            self._codes.append(np.fromiter(map(self._code.__getitem__, cells), np.uint16))
            return
        joined = "\0".join(cells)
        if joined.count("\0") >= len(cells):
            joined = "\0".join(cell.replace("\0", "") for cell in cells)
        self._rest.append(joined)

    @property
    def sample(self) -> list[str]:
        """The first distinct values: all of them, unless there are thousands."""
        return list(self._code)

    def map(self, convert: Convert, dtype: DTypeLike) -> NDArray[Any]:
        """One result for each row, from a function that gives one for each text in a list."""
        distinct = np.asarray(convert(self.sample), dtype)
        parts = [distinct[codes] for codes in self._codes]
        parts += [np.asarray(convert(joined.split("\0")), dtype) for joined in self._rest]
        return np.concatenate(parts) if parts else distinct

    def chunks(self) -> Iterator[bytes]:
        yield "\0".join(self._code).encode(errors="surrogatepass")
        yield from (codes.tobytes() for codes in self._codes)
        yield from (joined.encode(errors="surrogatepass") for joined in self._rest)


@dataclass(frozen=True, eq=False)
class Typed:
    """A column that its source holds as numbers, so that it need not pass through text."""

    array: NDArray[Any]

    @property
    def sample(self) -> list[str]:
        return [written(value) for value in np.unique(self.array[:_DISTINCT])]

    def map(self, convert: Convert, dtype: DTypeLike) -> NDArray[Any]:
        distinct, codes = np.unique(self.array, return_inverse=True)
        return np.asarray(convert([written(value) for value in distinct]), dtype)[codes]

    def numbers(self) -> NDArray[np.float64]:
        if self.array.dtype.kind == "f" and self.array.dtype.itemsize < 8:
            # A float32 2.3 means the 2.3 of another site's file, not 2.2999999523.
            return self.array.astype(str).astype(np.float64)
        return self.array.astype(np.float64)

    def chunks(self) -> Iterator[bytes]:
        yield self.array.tobytes()


Stored: TypeAlias = Texts | Typed


def cells_of(column: Stored) -> list[str]:
    return list(column.map(lambda cells: cells, object))


@dataclass(frozen=True, eq=False)
class Grid:
    """`rows` are the numbers that the source gives its rows. `layout` includes what was detected.

    `categorical` holds the positions of columns that the source itself marks as categories.
    `empty_rows` numbers the rows under the header that were left out because every cell was empty.
    """

    origin: str
    layout: Layout
    headers: tuple[str, ...]
    columns: tuple[Stored, ...]
    rows: NDArray[np.int64]
    categorical: frozenset[int] = frozenset()
    empty_rows: tuple[int, ...] = ()

    def digest(self) -> str:
        digest = hashlib.sha256(ascii(self.headers).encode() + self.rows.tobytes())
        for column in self.columns:
            for chunk in column.chunks():
                digest.update(len(chunk).to_bytes(8) + chunk)
        return digest.hexdigest()


def unsettled(origin: object, message: str, public: str = "its data cannot be read") -> DataError:
    """An error whose message ends with a layout setting, and so has to say where that goes."""
    name = PurePath(str(origin)).name
    section = f"[files.{json.dumps(name, ensure_ascii=False)}]" if "." in name else "[read]"
    where = f"Settings go under {section} in a --schema file, or under [data] in an agent's config."
    return DataError(f"{message} {where}", public)


def check_size(origin: str, rows: int, columns: int) -> None:
    for amount, limit, noun in (
        (columns, MAX_COLUMNS, "column"),
        (rows, MAX_ROWS, "row"),
        (rows * columns, MAX_CELLS, "cell"),
    ):
        if amount > limit:
            excess = f"has more than {text.count(limit, noun)}"
            raise DataError(f"{origin} {excess}. Use a part of it.", f"its table {excess}")


def too_long(origin: str, row: int, column: str = "") -> DataError:
    place = f"{origin}, row {row}" + (f", column {column!r}" if column else "")
    return DataError(
        f"{place}: a cell is longer than {text.count(MAX_CELL_LENGTH, 'character')}. "
        "Shorten it, or look for a quote that is never closed."
    )


def collect(origin: str, layout: Layout, headers: list[str], rows: Iterable[Row]) -> Grid:
    """Turn rows into columns, a batch at a time. `headers` may grow as the rows are read."""
    columns: list[Texts] = []
    numbers = [np.empty(0, np.int64)]
    size = 0
    remaining = iter(rows)
    while True:
        check_size(origin, size, len(headers))
        batch = list(islice(remaining, max(_BATCH_CELLS // max(len(headers), 3), 100)))
        for _ in headers[len(columns) :]:
            columns.append(Texts())
            columns[-1].extend([""] * size)
        if not batch:
            return Grid(origin, layout, tuple(headers), tuple(columns), np.concatenate(numbers))
        width = len(headers)
        cells = [row if len(row) == width else _fitted(row, width) for _, row in batch]
        for header, column, values in zip(headers, columns, zip(*cells, strict=True), strict=True):
            if len("".join(values)) > MAX_CELL_LENGTH:
                longest = max(values, key=len)
                if len(longest) > MAX_CELL_LENGTH:
                    raise too_long(origin, batch[values.index(longest)][0], header)
            column.extend(values)
        numbers.append(np.array([number for number, _ in batch], np.int64))
        size += len(batch)


def _fitted(row: Sequence[str], width: int) -> list[str]:
    return [*row[:width], *[""] * (width - len(row))]
