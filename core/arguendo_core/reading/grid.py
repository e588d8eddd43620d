"""A table's cells as they were saved, before anything is said of their meaning."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.bits import Indices
from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.texts import Arrow, Texts

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_CELL_LENGTH = 131_072

Floats: TypeAlias = NDArray[np.float64]
_FIRST, _LAST = np.datetime64("0001"), np.datetime64("10000")


@dataclass(frozen=True, eq=False)
class Stored:
    """One column: text, or an array of numbers, moments, durations or objects of any type.

    The source itself may mark it as `categorical`, put its categories in an `order`, or give its
    codes `labels`.
    """

    header: str
    cells: Texts | NDArray[Any]
    categorical: bool = False
    order: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, header: str, cells: pd.Series[Any]) -> Stored:
        kind: Any = cells.dtype
        if isinstance(kind, pd.SparseDtype):
            return cls.of(header, pd.Series(cells.to_numpy()))
        if isinstance(kind, pd.ArrowDtype):
            return cls.of(header, series_of(pa.chunked_array(pa.array(cells))))
        if isinstance(kind, pd.CategoricalDtype):
            names: Any = kind.categories.array
            order = tuple(map(notation.written, names)) if kind.ordered else ()
            if kind.categories.dtype.kind in "iu":  # nullable, or a gap would round long codes
                names = pd.array(names.to_numpy())
            plain = pd.Series(names.take(cells.cat.codes.to_numpy(), allow_fill=True))
            # A mark on a text column says nothing new, and other sites' files could not show it.
            return cls(header, cls.of(header, plain).cells, plain.dtype.kind in "iuf", order)
        if isinstance(kind, pd.StringDtype) and kind.storage != "python":
            return cls(header, Texts.of(pa.chunked_array(pa.array(cells.fillna("")))))
        if kind.kind in "Mm":
            times = np.asarray(pa.array(cells))  # in UTC
            return cls(header, times.astype(times.dtype.str.replace("ns", "us")))
        if kind.kind == "f" and kind.itemsize < 8:
            # A float32 2.3 means the 2.3 of another site's file, not 2.2999999523.
            short = cells.to_numpy(f"f{kind.itemsize}", na_value=np.nan)
            return cls(
                header, np.where(short == short.round(), short, short.astype(str).astype(float))
            )
        if kind.kind == "f":
            return cls(header, cells.to_numpy(float, copy=True, na_value=np.nan))
        if kind.kind in "iu" and not cells.hasnans:
            return cls(header, cells.to_numpy(f"{kind.kind}8", copy=True))
        values = np.array(cells.astype(object))
        values[cells.isna()] = None
        if pd.api.types.infer_dtype(values) in ("string", "boolean", "empty"):
            return cls(header, cls(header, values).texts)
        return cls(header, _as_floats(values))

    @property
    def unit(self) -> notation.Unit | None:
        """What all the cells are, if their type says so."""
        return None if isinstance(self.cells, Texts) else _UNITS.get(self.cells.dtype.kind)

    @cached_property
    def texts(self) -> Texts:
        """The cells as a CSV file would hold them."""
        if isinstance(self.cells, Texts):
            return self.cells
        if self.unit is None:
            return Texts.of(list(map(notation.written, self.cells)))
        distinct, codes = np.unique(self.cells, return_inverse=True)
        # Adding 0 makes a negative zero plain: it may have been kept to stand for all the zeros.
        values = distinct + 0 if self.unit == "number" else distinct.tolist()
        return Texts(pa.array(list(map(notation.written, values)), pa.large_string()), codes)

    def typed(self, unit: notation.Unit) -> Floats:
        """Each typed cell's value in a unit: NaN if it is missing, infinite if it has none."""
        cells = np.asarray(self.cells)
        if self.unit is None:
            return np.array([notation.typed(cell, unit) for cell in cells], np.float64)
        if self.unit != unit:
            return np.where(pd.isna(cells), np.nan, np.inf)
        if unit == "number":
            return cells.astype(np.float64)
        since = cells - np.datetime64("1970") if unit == "days" else cells
        return np.asarray(since / np.timedelta64(1, "D" if unit == "days" else "h"))


_UNITS: dict[str, notation.Unit] = {**dict.fromkeys("iuf", "number"), "M": "days", "m": "hours"}


def _as_floats(values: NDArray[Any]) -> NDArray[Any]:
    """Objects as an array of floats, if they are all numbers and that rounds none of them."""
    if (types := {*map(type, values)}) <= {int, float, type(None)}:
        with suppress(OverflowError):
            numbers = values.astype(np.float64)
            if int not in types or not (np.abs(numbers) >= 2**53).any():
                return numbers
    return values


def series_of(cells: Arrow) -> Any:
    """In pandas' own type, or as objects where it has none that holds them."""
    with suppress(pa.ArrowException, ValueError):
        if pa.types.is_dictionary(cells.type):  # polars has unsigned codes, which old Arrows refuse
            coded = cells.combine_chunks()
            codes, names = coded.indices.cast("i8").fill_null(-1), series_of(coded.dictionary)
            return pd.Series(pd.Categorical.from_codes(codes, names, cells.type.ordered))
        if not pa.types.is_nested(cells.type):
            return cells.to_pandas(date_as_object=False, integer_object_nulls=True)
    return pd.Series(cells.to_pylist(), dtype=object)


@dataclass(frozen=True, eq=False)
class Grid:
    """`rows` are the numbers that the source gives its rows. `layout` includes what was found."""

    origin: str
    layout: Layout
    columns: tuple[Stored, ...]
    rows: NDArray[np.int64]
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        for column in () if self.faults.by_row else self.columns:
            if column.unit == "days":
                moments = np.asarray(column.cells)
                faults = (moments < _FIRST) | (moments >= _LAST)
                problem = "not a date of the years 1 to 9999. Correct the cell."
            elif isinstance(cells := column.cells, Texts):
                faults = np.asarray(pc.binary_length(cells.texts)) > MAX_CELL_LENGTH
                if faults.any():
                    faults = cells.map(len, int) > MAX_CELL_LENGTH
                problem = f"a cell is longer than {MAX_CELL_LENGTH:,} characters. Shorten it."
            else:
                continue
            if faults.any():
                row = self.rows[faults.argmax()]
                raise DataError(f"{self.origin}, row {row}, column {column.header!r}: {problem}")

    def take(self, rows: Indices) -> Grid:
        """These rows, under the numbers that they have."""
        columns = tuple(replace(column, cells=column.cells.take(rows)) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[rows])

    @cached_property
    def has_typed_fractions(self) -> bool:
        typed = (c.typed("number") for c in self.columns if not isinstance(c.cells, Texts))
        return any((numbers != np.floor(numbers))[np.isfinite(numbers)].any() for numbers in typed)


def grid_of(
    origin: str, layout: Layout, frame: pd.DataFrame, faults: Faults, rows: Any = None
) -> Grid:
    """The rows are numbered from 1, unless their numbers are given."""
    check_size(origin, *frame.shape)
    columns = tuple(Stored.of(str(name), cells) for name, cells in frame.items())
    numbers = range(1, len(frame) + 1) if rows is None else rows
    return Grid(origin, layout, columns, np.asarray(numbers, np.int64), faults)


def grid_of_rows(
    origin: str,
    layout: Layout,
    names: list[str],
    rows: Iterable[Any],
    faults: Faults,
    numbers: Any = None,
) -> Grid:
    """From cells that each have a type. By row they keep it, whatever their column's others are."""
    if not faults.by_row:
        return grid_of(origin, layout, frame_of(origin, rows, names), faults, numbers)
    cells = list(rows)
    check_size(origin, len(cells), len(names))
    columns = (
        Stored(name, np.fromiter((row[place] for row in cells), object, len(cells)))
        for place, name in enumerate(names)
    )
    numbers = range(1, len(cells) + 1) if numbers is None else numbers
    return Grid(origin, layout, tuple(columns), np.asarray(numbers, np.int64), faults)


def frame_of(origin: str, rows: Iterable[Any], names: list[str] | None = None) -> pd.DataFrame:
    """From sequences with these `names`, or from records. Each batch is packed as it comes."""
    remaining, parts, size = iter(rows), list[pd.DataFrame](), 0
    keys: dict[Any, None] = dict.fromkeys(range(len(names or ())))
    while (batch := list(islice(remaining, 300_000 // (len(keys) or 300)))) or not parts:
        size += len(batch)
        keys |= {} if names else dict.fromkeys(chain(*batch))
        check_size(origin, size, len(keys))
        # A column with no value in this batch has no type, and takes that of the others.
        filled = pd.DataFrame(batch, dtype=object).dropna(axis="columns", how="all")
        parts.append(filled.apply(_packed))
    frame = pd.concat(parts, ignore_index=True).reindex(columns=[*keys])
    return frame.set_axis(names or [*keys], axis="columns")


def _packed(cells: pd.Series[Any]) -> Any:
    """Not by `convert_dtypes`, which rounds a long code that stands beside a fraction."""
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("datetime", "timedelta"):
        return cells.infer_objects()
    if kind == "string":
        return cells.astype("string[pyarrow]")
    values = _as_floats(cells.to_numpy())
    return pd.Series(values, dtype=values.dtype)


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
