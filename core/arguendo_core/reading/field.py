"""One column, read as numbers, dates or categories under the study's settings."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count

import numpy as np
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.data.table import Categories
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.grid import Grid, Stored, Texts, Typed, unsettled
from arguendo_core.reading.notation import UNREADABLE

MAX_CATEGORIES = 100_000

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Context:
    """What the columns of one table share. `marks` gives the decimal marks that they prove."""

    grid: Grid
    study: StudySchema
    marks: Callable[[], set[str]]
    warn: Callable[[str], None]


class Field:
    def __init__(self, name: str, cells: Stored, settings: ColumnSettings, context: Context):
        self.name, self.cells, self.settings, self.context = name, cells, settings, context
        self._layout = context.grid.layout
        codes = (*context.study.missing, *settings.missing)
        self._codes = frozenset(map(self._key, codes))
        # A category that the study names is a category, even if it is spelled NA.
        self._aliases = {
            self._key(spelling): notation.cleaned(category)
            for category, spellings in settings.aliases.items()
            for spelling in (category, *spellings)
        }

    def _key(self, cell: str) -> str:
        return text.key(notation.canonical(notation.cleaned(cell), ","))

    def value(self, cell: str) -> str:
        """A cell without its padding and with aliases applied, or "" if it is missing."""
        value = notation.cleaned(cell)
        if not (self._aliases or self._codes):
            return "" if value.lower() in notation.MISSING else value
        key = text.key(notation.canonical(value, ","))
        if key in self._aliases:
            return self._aliases[key]
        return "" if key in notation.MISSING or key in self._codes else value

    @cached_property
    def sample(self) -> list[str]:
        """The column's first distinct values, without those that may stand for a missing one."""
        values = map(self.value, self.cells.sample)
        return [value for value in values if value and value.lower() not in notation.PLACEHOLDERS]

    @cached_property
    def empty(self) -> bool:
        return not self.sample and bool(np.isnan(self._parsed(lambda _: UNREADABLE)).all())

    def place(self, rows: Mask | None = None) -> str:
        grid = self.context.grid
        row = "" if rows is None else f", row {grid.rows[rows.argmax()]}"
        return f"{grid.origin}{row}, column {self.name!r}"

    def warn(self, message: str, rows: Mask | None = None) -> None:
        self.context.warn(f"{self.place(rows)}: {message}")

    def error(self, message: str, public: str, rows: Mask | None = None) -> DataError:
        return DataError(f"{self.place(rows)}: {message}", f"its column {self.name!r} {public}")

    def _ambiguous(self, message: str, public: str, rows: Mask) -> DataError:
        error = self.error(message, public, rows)
        return unsettled(self.context.grid.origin, str(error), error.public)

    def where(self, test: Callable[[str], bool]) -> Mask:
        return self.cells.map(lambda cells: [test(self.value(cell)) for cell in cells], np.bool_)

    def _parse(self, parser: Callable[[str], float], cell: str) -> float:
        value = self.value(cell)
        return math.nan if not value or value.lower() in notation.PLACEHOLDERS else parser(value)

    def _parsed(self, parser: Callable[[str], float]) -> Floats:
        def convert(cells: list[str]) -> list[float]:
            return list(map(cache(partial(self._parse, parser)), cells))

        return self.cells.map(convert, np.float64)

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that this column proves: 1,5 proves a comma, and 1,500 nothing."""
        if isinstance(self.cells, Typed):
            return set()
        marked = [value for value in self.sample if "." in value or "," in value]
        fits = Counter(
            (notation.number(value, ".") != UNREADABLE, notation.number(value, ",") != UNREADABLE)
            for value in {*self.sample[:200], *marked[:200]}
        )
        if 2 * fits[False, False] > fits.total() or not (fits[True, False] or fits[False, True]):
            return set()
        return {"." if fits[True, False] >= fits[False, True] else ","}

    @cached_property
    def decimal(self) -> str:
        """The column's likeliest decimal mark. `numbers` refuses it if it is only a guess."""
        if isinstance(self.cells, Typed):
            return "."
        proof = self.marks or self.context.marks()
        return self._layout.decimal or ("," if proof == {","} else ".")

    def _check_decimal(self) -> None:
        if self._layout.decimal or isinstance(self.cells, Typed):
            return
        if self.marks == {"."}:
            return
        semicolons, others = self._layout.delimiter == ";", self.context.marks()
        if self.marks:
            # Where other columns have decimal points, "1,2" is as likely a list of two codes.
            if semicolons or others == {","}:
                return
            marks = ","
        else:
            marks = ".," if semicolons or "," in others else ","

        def open_to_doubt(value: str) -> bool:
            return any(mark in value for mark in marks) and notation.is_number(value)

        if not any(map(open_to_doubt, self.sample)):
            return
        if not self.marks and (others == {"."} or (others == {","} and semicolons)):
            self.warn(f"took {self.decimal!r} as the decimal mark, as in the other columns.")
            return
        raise self._ambiguous(
            "a comma or point here could be the decimal mark, or could separate thousands or a "
            'list. For a list, give the column type = "category". Else set decimal = "." or ",".',
            "has numbers whose decimal mark is ambiguous",
            self.where(open_to_doubt),
        )

    @cached_property
    def unit(self) -> str:
        """What most values have beside their digits: kg, % or $."""
        units = Counter(notation.without_unit(value)[1] for value in self.sample[:500])
        unit, amount = max(units.items(), key=lambda item: item[1], default=("", 0))
        return unit if 2 * amount > units.total() and not set(unit) & set("<>≤≥") else ""

    @cached_property
    def as_numbers(self) -> Floats:
        """NaN where a value is missing, and `UNREADABLE` where it is not a number."""
        if isinstance(self.cells, Typed) and not self._aliases:
            values = self.cells.numbers()
        else:
            values = self.cells.map(self._numbers_of, np.float64)
        codes = [min(notation.number(c, "."), notation.number(c, ",")) for c in self._codes]
        values[np.isin(values, [code for code in codes if code != UNREADABLE])] = np.nan
        values[values == -np.inf] = UNREADABLE
        values += 0.0  # no negative zero
        return values

    def _numbers_of(self, cells: list[str]) -> Floats | list[float]:
        decimal = self.decimal
        if not self._aliases:
            # The same few spellings of a missing value recur, and would spoil every batch.
            blanks = self._blanks
            plain = ["" if cell in blanks else cell for cell in cells] if blanks else cells
            if (values := notation.plain_numbers(plain, decimal)) is not None:
                return values
        parser = partial(notation.number, decimal=decimal)
        return list(map(cache(partial(self._parse, parser)), cells))

    @cached_property
    def _blanks(self) -> set[str]:
        return {cell for cell in self.cells.sample if cell and not self.value(cell)}

    def _numbers_without_unit(self) -> Floats:
        def digits(cell: str) -> str:
            value = self.value(cell)
            bare, unit = notation.without_unit(value)
            return bare if unit == self.unit else value

        cells = Texts()
        bare = self.cells.map(lambda texts: list(map(digits, texts)), object)
        for start in range(0, len(bare), 10_000):
            cells.extend(bare[start : start + 10_000].tolist())
        field = Field(self.name, cells, ColumnSettings(), self.context)
        return field.numbers()

    def numbers(self) -> Floats:
        if self.settings.type == "number" and self.unit:
            return self._numbers_without_unit()
        values = self.as_numbers
        self._check_readable(values, "number")
        self._check_decimal()
        return values

    def _check_readable(self, values: Floats, noun: str) -> None:
        unreadable = np.isinf(values)
        if not unreadable.any():
            return
        row, others = self.context.grid.rows[unreadable.argmax()], int(unreadable.sum()) - 1
        also = f", nor in {text.count(others, 'later row')}" if others else ""
        advice = "list it under missing or aliases for the column"
        if others + 1 == np.count_nonzero(~np.isnan(values)) and noun == "number" and self.unit:
            advice = 'set type = "number" for the column to drop the unit'
        elif self.settings.type is None:
            advice += ', or set type = "category"'
        if self._layout.header_row and not others and (unreadable[0] or unreadable[-1]):
            advice += f". If the row holds units or totals, set skip_rows = [{row}]"
        raise self.error(
            f"not a {noun}{also}. Correct the cell, or in the study schema {advice}.",
            f"has values that are not {noun}s",
            unreadable,
        )

    def dates(self) -> Floats:
        declared = self.settings.type == "date"
        parts = [notation.date_parts(value, declared) or {} for value in self.sample]
        order = self._layout.date_order
        orders = [order] if order else ["dmy", "mdy"] if any("first" in p for p in parts) else [""]
        readings = [
            self._parsed(partial(notation.days, order=o, declared=declared)) for o in orders
        ]
        values = min(readings, key=lambda days: int(np.isinf(days).sum()))
        self._check_readable(values, "date")
        differ = (readings[0] != readings[-1]) & ~np.isnan(values)
        if differ.any() and not any(np.isinf(days).any() for days in readings):
            raise self._ambiguous(
                'the day could come before or after the month. Set date_order = "dmy" or "mdy".',
                "has dates whose day and month order is ambiguous",
                differ,
            )
        if any(len(p.get("year", "")) == 2 for p in parts):
            self.warn("read two-digit years as 1969 to 2068. Export four digits to be sure.")
        return values

    @cached_property
    def spelled(self) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's position in a list of spellings, where "" is a missing value."""
        code: dict[str, int] = defaultdict(count().__next__)

        # The file's layout decides, not its other rows, so a row reads the same in any batch.
        decimal = self._layout.decimal or ("," if self._layout.delimiter == ";" else ".")

        def position(cell: str) -> int:
            return code[notation.canonical(self.value(cell), decimal)]

        codes = self.cells.map(lambda cells: list(map(cache(position), cells)), np.int32)
        return codes, list(code)

    @cached_property
    def keyed(self) -> tuple[Categories, dict[str, str]]:
        """The cells as category keys, and the usual spelling of each key."""
        codes, spellings = self.spelled
        counts = np.bincount(codes, minlength=len(spellings))
        keys = [text.key(spelling) or None for spelling in spellings]
        variants: dict[str, dict[str, int]] = defaultdict(dict)
        for key, spelling, rows in zip(keys, spellings, counts.tolist(), strict=True):
            if key:
                variants[key][spelling] = rows
        usual = {
            key: text.usual_spelling(rows) if len(rows) > 1 else next(iter(rows))
            for key, rows in variants.items()
        }
        distinct = Categories.of(keys)
        return Categories(distinct.codes[codes], distinct.names), usual

    def categories(self) -> Categories:
        cells = self.keyed[0]
        if len(cells.names) > MAX_CATEGORIES:
            excess = f"has more than {MAX_CATEGORIES:,} categories"
            raise self.error(f'it {excess}. Set type = "ignore" for the column.', excess)
        return cells
