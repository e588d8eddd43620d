"""One column, read as numbers, dates or categories under the study's settings."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.data.table import Categories
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.grid import Grid, Stored, texts_of, unsettled
from arguendo_core.reading.texts import Arrow, Texts, cast, filtered
from arguendo_core.reading.vocabulary import ColumnWords, pattern

MAX_CATEGORIES = 100_000

Floats = NDArray[np.float64]
_Plain = tuple[Callable[[Texts], Mask], Callable[[Arrow], Floats]]  # to find, and to convert

_UNTIDY = r"(?s: .*|.* |.*(?:[^ -~]|  ).*)"  # text that Arrow's patterns could see otherwise
_SCALES = "w", "d", r"(?:[:hs]|d\D*\d+ ?m)"  # weeks, days, and what shows that minutes are meant
_ISO = r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?Z?)?"


@dataclass(frozen=True, eq=False)
class Context:
    """What the columns of one table share. `marks` are the decimal marks that they prove, if one
    of them is a comma or the file leaves room for doubt, and otherwise None."""

    grid: Grid
    study: StudySchema
    marks: Callable[[], set[str] | None]
    warn: Callable[[str], None]


class Field:
    """Whatever is decided here is decided on all the rows, so their order does not matter."""

    def __init__(self, name: str, cells: Stored, settings: ColumnSettings, context: Context):
        self.name, self.cells, self.settings, self.context = name, cells, settings, context
        self._layout = context.grid.layout
        self.words = ColumnWords(context.study, settings)
        self._blanks = pattern(self.words.missing | self.words.placeholders)
        self.typed = not isinstance(cells, Texts) and not self.words.aliases

    @cached_property
    def values(self) -> Texts:
        """The cells without padding and with aliases applied. Missing ones may stand as they do."""
        cells = texts_of(self.cells)
        if self.words.aliases:
            return cells.rewritten("(?s:.*)", self.words.value)
        return cells if cells.plain else cells.rewritten(_UNTIDY, self.words.value)

    @cached_property
    def blank(self) -> Mask:
        """The rows whose cell is missing, or would be among numbers."""
        if self.typed:
            return np.isnan(self.as_numbers)
        return self.values.where(self._blanks)

    def mostly(self, rows: Mask) -> bool:
        """Whether these rows hold more than half of the column's different values."""
        rows = rows & ~self.blank
        return bool(rows.any()) and 2 * self.values.variety(rows) > self.values.variety(~self.blank)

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

    def _parsed(self, parser: Callable[[str], float], like: str, *plain: _Plain) -> Floats:
        """A value for each text. Arrow converts the `plain` ones, and Python those `like` them."""
        texts = self.values.texts
        values = np.full(len(texts), np.inf)
        for find, convert in plain:
            with suppress(pa.ArrowInvalid):  # as for 31 February, whose row Python will find
                found = find(Texts(texts))
                values[found] = convert(filtered(texts, found))
                break
        rest = Texts(filtered(texts, left := np.isinf(values)))
        others = np.where(blank := rest.where(self._blanks), np.nan, np.inf)
        if (wanted := rest.where(like) & ~blank).any():
            others[wanted] = rest.map(parser, np.float64, wanted)
        values[left] = others
        return values

    @cached_property
    def has_comma(self) -> bool:
        return not self.typed and self.values.holds(",")

    @cached_property
    def mark(self) -> str:
        """The decimal mark that this column proves: 1,5 proves a comma, and 1,500 nothing."""
        if self.typed:
            return ""
        point, comma = (self.values.where(notation.NUMBER[m]) & ~self.blank for m in ".,")
        either = point | comma
        if (point == comma).all() or not ((either | self.blank).all() or self.mostly(either)):
            return ""
        return "." if point.sum() >= comma.sum() else ","

    @cached_property
    def decimal(self) -> str:
        """The column's likeliest decimal mark. `numbers` refuses it if it is only a guess."""
        if self._layout.decimal or (marks := self.context.marks()) is None:
            return self._layout.decimal or "."
        return self.mark or ("," if marks == {","} else ".")

    def _check_decimal(self) -> None:
        if self._layout.decimal or self.typed or (others := self.context.marks()) is None:
            return
        semicolons = self._layout.delimiter == ";"
        # Where other columns have decimal points, "1,2" is as likely a list of two codes.
        if self.mark == "." or (self.mark and (semicolons or others == {","})):
            return
        marks = ".," if not self.mark and (semicolons or "," in others) else ","
        if not (doubtful := self.values.where(f".*[{marks}].*") & ~np.isnan(self.as_numbers)).any():
            return
        if not self.mark and (others == {"."} or (others == {","} and semicolons)):
            self.warn(
                f"took {self.decimal!r} as the decimal mark, as in the other columns. Set decimal "
                "under [read] in a study schema, so that the model's exports do the same."
            )
            return
        raise self._ambiguous(
            "a comma or point here could be the decimal mark, or could separate thousands or a "
            'list. For a list, give the column type = "category". Else set decimal = "." or ",".',
            "has numbers whose decimal mark is ambiguous",
            doubtful,
        )

    @cached_property
    def unit(self) -> str:
        """What most values have beside their digits: kg, % or $."""
        if not np.isinf(self.as_numbers).any():
            return ""
        if not self.mostly(rows := self.values.where(notation.WITH_UNIT)):
            return ""
        units = self.values.map(lambda value: notation.without_unit(value)[1], object)
        usual = (unit for unit, _ in Counter(units[rows]).most_common(2) if unit)
        unit = next((unit for unit in usual if self.mostly(units == unit)), "")
        return "" if set(unit) & set("<>≤≥") else unit

    @cached_property
    def as_numbers(self) -> Floats:
        """NaN where a value is missing, and infinite where it is not a number."""
        return self._numbers if self.typed else self.values.spread(self._numbers)

    @cached_property
    def distinct_numbers(self) -> Floats:
        return np.unique(self._numbers[np.isfinite(self._numbers)])

    @cached_property
    def _numbers(self) -> Floats:
        if self.typed and not isinstance(self.cells, Texts):
            # A float32 2.3 means the 2.3 of another site's file, not 2.2999999523.
            short = self.cells.dtype.kind == "f" and self.cells.dtype.itemsize < 8
            values = (self.cells.astype(str) if short else self.cells).astype(np.float64)
        else:
            mark = self.decimal

            def plain(texts: Arrow) -> Floats:
                return cast(pc.replace_substring(texts, ",", ".") if mark == "," else texts, "f8")

            values = self._parsed(
                partial(notation.number, decimal=mark),
                "[^A-DF-Za-df-z:/]*",
                (lambda texts: texts.made_of(f"0123456789{mark}-+e"), plain),
                (lambda texts: texts.where(rf"-?\d+(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"), plain),
            )
        values[np.isin(values, self.words.missing_numbers)] = np.nan
        values += 0.0  # no negative zero
        return values

    @cached_property
    def as_hours(self) -> Floats | None:
        """None unless the column holds times of day or durations."""
        if self.typed or not self.values.has(notation.LIKE_DURATION):
            return None
        weeks, days, clock = (self.values.has(rf"(?i:.*\d ?{unit}.*)") for unit in _SCALES)
        if self.values.has(r"\d+ ?[mM]") and (weeks or (days and not clock)):
            return None  # among days and weeks, as in infants' ages, these are months
        values = self.values.spread(self._parsed(notation.hours, r".*\d.*"))
        return values if self.mostly(np.isfinite(values)) else None

    def numbers(self) -> Floats:
        if self.settings.ordered:
            places = self.categories().recoded(list(self.listed)) + 1.0
            return np.where(places > 0, places, np.nan)
        values = self.as_numbers
        if np.isinf(values).any() and self.as_hours is not None:
            self._check_clocks(self.as_hours)
            return self._readable(self.as_hours, "time")
        if np.isinf(values).any() and self.settings.type == "number" and self.unit:

            def digits(value: str) -> str:
                bare, unit = notation.without_unit(value)
                return bare if unit == self.unit else value

            bare = self.values.rewritten(".*", digits)
            return Field(
                self.name, bare, self.settings.model_copy(update={"type": None}), self.context
            ).numbers()
        self._readable(values, "number")
        self._check_decimal()
        return values

    def _check_clocks(self, hours: Floats) -> None:
        if self.settings.type and (spelt := self.values.where(notation.WITH_LETTERS)).any():
            raise self.error(
                'type = "number" drops a unit, so 45m would be 45 in one table and 0.75 hours in '
                "another. Give the column no type, or write every duration as in 0:45:00.",
                "has durations in several units",
                spelt,
            )
        # A stopwatch writes 59:30 and then 1:00:10, which as hours would fall out of order.
        doubtful = self.values.where(r"\d+:\d\d") & np.isfinite(hours) & (hours >= 25)
        if doubtful.any() and self.values.has(r"\d+:\d\d:.*"):
            raise self.error(
                "this could be hours and minutes, or minutes and seconds. Write every duration "
                "with all three, as in 0:59:30.",
                "has durations whose unit is ambiguous",
                doubtful,
            )

    def _readable(self, values: Floats, noun: str) -> Floats:
        unreadable = np.isinf(values)
        if not unreadable.any():
            return values
        row, others = self.context.grid.rows[unreadable.argmax()], int(unreadable.sum()) - 1
        also = f", nor in {text.count(others, 'later row')}" if others else ""
        advice = "Correct the cell, or in the study schema "
        if noun == "number" and self.values.where(r"[<>≤≥]=? ?[-\d.,]+")[unreadable][0]:
            advice = (
                "It lies beyond a limit, so it tells much. To keep such cells, give each a number "
                'in the study schema, as in aliases = { "0.035" = ["<0.07"] } for the column'
            )
        elif noun == "number" and not np.isfinite(values).any() and self.unit:
            advice += 'set type = "number" for the column to drop the unit'
            if math.isfinite(notation.hours(f"1{self.unit}")):
                advice += ". If the column was read as hours before, write it as in 0:45:00"
        else:
            advice += "list it under missing or aliases for the column"
            advice += "" if self.settings.type else ', or set type = "category"'
        if noun == "date" and self.values.has(notation.LIKE_DURATION):
            advice += ". In a workbook, durations of over 24 hours need the format [h]:mm"
        if self._layout.header_row and not others and (unreadable[0] or unreadable[-1]):
            advice += f". If the row holds units or totals, set skip_rows = [{row}]"
        elif self._layout.header_row == 0 and unreadable[0]:
            advice += f". If the row is a header, set header_row = {row}"
        public = f"has values that are not {noun}s"
        raise self.error(f"not a {noun}{also}. {advice}.", public, unreadable)

    @cached_property
    def as_dates(self) -> list[Floats]:
        """One reading for each order of day and month that is still open, the best first."""
        declared = self.settings.type == "date"

        def days(texts: Arrow) -> Floats:
            return np.asarray(cast(pc.ascii_rtrim(texts, "Z"), "timestamp[us]", "i8") / 86_400e6)

        order, like = self._layout.date_order, ".*" if declared else notation.LIKE_DATE
        open_ = not order and self.values.has(r"\D*\d\d?[-/.] ?\d.*")
        iso: _Plain = (lambda texts: texts.where(_ISO), days)
        readings = [
            self._parsed(partial(notation.days, order=o, declared=declared), like, iso)
            for o in (["dmy", "mdy"] if open_ else [order or ""])
        ]
        readings = list(map(self.values.spread, readings))
        if self.words.missing_numbers:
            readings = [np.where(np.isnan(self.as_numbers), np.nan, days) for days in readings]
        return sorted(readings, key=lambda days: int(np.isinf(days).sum()))

    def dates(self) -> Floats:
        counts_days = self._layout.format in ("stata", "sas", "spss")
        if counts_days and (counts := self.values.where(notation.SERIAL) & ~self.blank).any():
            raise self.error(
                "a number with no date format, whose days could count from 1960 or from Excel's "
                "1900. Give the variable a date format, and save the file again.",
                "has numbers with no date format",
                counts,
            )
        values, other = self._readable(self.as_dates[0], "date"), self.as_dates[-1]
        if (differ := (values != other) & ~np.isnan(values)).any() and not np.isinf(other).any():
            raise self._ambiguous(
                'the day could come before or after the month. Set date_order = "dmy" or "mdy".',
                "has dates whose day and month order is ambiguous",
                differ,
            )
        short = ~self.blank & ~self.values.where(r"(?:\d\d?\D+\d\d?[-/.] ?)?\d{4}.*")
        if short.any():
            short[short] = self.values.map(notation.has_short_year, np.bool_, short)
        if short.any():
            self._check_year_is_last(short)
            self.warn(
                "read two-digit years as 1969 to 2068, and as the last part of the date. Export "
                "four digits to be sure.",
                short,
            )
        return values

    def _check_year_is_last(self, rows: Mask) -> None:
        """Days vary more than years do, and reach 28. So 24-01-31 shows itself among its like."""
        either = r"(\d\d)\D(?:0\d|1[0-2]|[A-Za-z]{3})\D([0-2]\d|3[01])(?:\D.*)?"
        if self._layout.date_order or (rows & ~self.values.where(either)).any():
            return
        cells = set(self.values.map(str, object, rows))
        first, last = map(set, zip(*(re.findall(either, cell)[0] for cell in cells), strict=True))
        if len(last) > max(len(first), 12) and max(last) >= "28":
            raise self._ambiguous(
                "the year seems to come first, in two digits. Export it in four. If it comes last, "
                'set date_order = "dmy" or "mdy".',
                "has dates whose year could come first or last",
                rows,
            )

    def _spelled(self, value: str) -> str:
        # The file's layout decides, not its other rows, so a row reads the same in any batch.
        decimal = self._layout.decimal or ("," if self._layout.delimiter == ";" else ".")
        return notation.canonical(value, decimal, self.words.codes)

    @cached_property
    def listed(self) -> dict[str, str]:
        """The spelling of each category that the study lists, by its key, in the study's order."""
        names = (self._spelled(notation.cleaned(name)) for name in self.settings.categories)
        return {text.key(name): name for name in names}

    @cached_property
    def keyed(self) -> tuple[Categories, dict[str, str]]:
        """The cells as category keys, and the usual spelling of each key."""
        texts, codes = self.values.distinct
        variants: dict[str, Counter[str]] = defaultdict(Counter)
        keys: list[str | None] = []
        for value, rows in zip(texts.to_pylist(), np.bincount(codes).tolist(), strict=True):
            spelling = self._spelled(self.words.value(value))
            keys.append(text.key(spelling) or None)
            variants[keys[-1] or ""][spelling] += rows
        usual = {key: text.usual_spelling(counts) for key, counts in variants.items() if key}
        distinct = Categories.of(keys)
        return Categories(distinct.codes[codes], distinct.names), usual

    def categories(self) -> Categories:
        cells = self.keyed[0]
        if len(cells.names) > MAX_CATEGORIES:
            excess = f"has more than {MAX_CATEGORIES:,} categories"
            raise self.error(f'it {excess}. Set type = "ignore" for the column.', excess)
        if not self.listed:
            return cells
        listed = Categories(cells.recoded(sorted(self.listed)), tuple(sorted(self.listed)))
        if (unlisted := (listed.codes < 0) & (cells.codes >= 0) & ~self.blank).any():
            raise self.error(
                "not among the column's categories. Correct the cell, or in the study schema list "
                "it under categories, missing or aliases.",
                "has a value that is not among its categories",
                unlisted,
            )
        return listed
