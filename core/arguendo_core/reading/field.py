"""One column, read as numbers, dates or categories under the study's settings.

`as_numbers`, `as_hours` and `as_dates` try a reading and refuse nothing: a missing cell is NaN, and
one that cannot be read so is infinite. `meaning` compares them to find what the column is. Then
`numbers`, `dates` or `categories` gives the values, or refuses a cell rather than guess.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data import durations
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.study import ColumnSettings, Layout, StudySchema
from arguendo_core.data.table import Categories
from arguendo_core.errors import DataError
from arguendo_core.reading import notation
from arguendo_core.reading.grid import Floats, Grid, Stored, unsettled
from arguendo_core.reading.notation import OTHER_MARK
from arguendo_core.reading.texts import Arrow, Texts, plain_days, plain_numbers
from arguendo_core.reading.vocabulary import ColumnWords, pattern

MAX_CATEGORIES = 100_000

_Plain: TypeAlias = Callable[[Arrow], Floats] | None

_UNTIDY = r"(?s: .*|.* |.*(?:[^ -~]|  ).*)"  # text that Arrow's patterns could see otherwise
_SCALES = "w", "d", r"(?:[:hs]|d\D*\d+ ?m)"  # weeks, days, and what shows that minutes are meant
_FOREIGN_NUMBER = r"[^A-DF-Za-df-z:/]*[^ -~][^A-DF-Za-df-z:/]*"  # with signs or digits beyond ASCII
_YEAR_LAST = r"\D*\d\d?[-/.] ?\d.*"  # so the order of day and month matters
_LONG_YEAR = r"(?:\d\d?\D+\d\d?[-/.] ?)?\d{4}.*"
_MARK_BETWEEN = {",": ".", ";": ","}  # the decimal mark that goes with a delimiter


def _length_in_hours(cell: str) -> float:
    if found := durations.span(cell):
        return found[0] * durations.HOURS[found[1]]
    # Alone, or after days or weeks, an m may be months.
    return notation.UNREADABLE if re.fullmatch(r"(?i)[^ht]*\d ?m", cell) else notation.hours(cell)


@dataclass(frozen=True, eq=False)
class Context:
    """What the columns of one table share.

    The decimal mark is `in_doubt` if a cell holds a comma, or semicolons part the cells.
    `marks(only_told)` are the decimal marks that the columns prove.
    """

    grid: Grid
    study: StudySchema
    in_doubt: Callable[[], bool]
    marks: Callable[[bool], set[str]]
    warn: Callable[[str, str], None]


@dataclass(frozen=True, eq=False)
class Field:
    """`column` is what the sites agreed it to be or, if it is `trained`, what a model has.

    Once it is `told` what it is, each cell is read by itself: other rows can have the table
    refused, and change no value. Until then all rows decide, whatever their order.
    """

    name: str
    stored: Stored
    settings: ColumnSettings
    context: Context
    column: Column | None = None
    trained: bool = False
    dropped: str = ""  # a unit to take off each number
    model_unit: str | None = None  # a model's unit of time for the column: empty if it has none
    in_expression: bool = False  # whether it is read for a criterion or a derivation
    # Whether other rows cannot even have the table refused.
    alone: ClassVar[bool] = False

    @property
    def told(self) -> bool:
        """Whether a model or the study has said what the column is."""
        return self.trained or self.in_expression or bool(self.settings.type)

    @property
    def _layout(self) -> Layout:
        return self.context.grid.layout

    @property
    def _notation(self) -> str:
        """How the model's training rows were written."""
        return self.column.notation if self.column and self.trained else ""

    @cached_property
    def words(self) -> ColumnWords:
        return ColumnWords(self.context.study, self.settings, self.column)

    @cached_property
    def labelled(self) -> bool:
        """Whether its codes are read as their labels, as they are if each has one."""
        if not self.stored.labels or self.settings.type in ("number", "date"):
            return False
        if self.column:
            return self.column.kind is Kind.CATEGORY
        if self.words.codes or self.alone:
            return True
        codes = filter(self.words.value, self.stored.texts.texts.to_pylist())
        return self.stored.labels.keys() >= {*codes}

    def _value(self, cell: str) -> str:
        """What a cell stands for: its label, its alias, its bare number, or "" if it is missing."""
        if label := self.stored.labels.get(cell):
            cell = self.words.chosen(cell, label, self.labelled)
        bare, unit = notation.without_unit(value := self.words.value(cell))
        return bare if self.dropped and unit == self.dropped else value

    @cached_property
    def _rewritten(self) -> bool:
        """Whether even a tidy cell may stand for something else."""
        return bool(self.words.aliases or self.stored.labels or self.dropped)

    @cached_property
    def values(self) -> Texts:
        """The cells without padding and with aliases applied. Missing ones may stand as they do."""
        return self.stored.texts.rewritten("(?s:.*)" if self._rewritten else _UNTIDY, self._value)

    @cached_property
    def blank(self) -> Mask:
        """The rows whose cell is missing, or would be among numbers."""
        return np.isnan(self._under("."))

    def written(self, pattern: str) -> Mask:
        """The rows whose cell is such a text, and not a typed number or a missing one."""
        if self.stored.unit:
            return np.zeros_like(self.blank)
        rows = self.values.where(pattern) & ~self.blank
        untyped = isinstance(self.stored.cells, Texts) or np.isinf(self.stored.typed("number"))
        return rows & untyped

    def mostly(self, rows: Mask) -> bool:
        """Whether these rows hold more than half of the column's different values."""
        if not (rows := rows & ~self.blank).any() or (rows | self.blank).all():
            return bool(rows.any())
        return 2 * self.values.variety(rows) > self.values.variety(~self.blank)

    def place(self, rows: Mask | None = None) -> str:
        grid = self.context.grid
        row = "" if rows is None else f", row {grid.rows[rows.argmax()]}"
        return f"{grid.origin}{row}, column {self.name!r}"

    def warn(self, message: str, rows: Mask | None = None, public: str = "") -> None:
        """Log a message, unless it is about `rows` and there are none. `public` may be told."""
        if rows is None or rows.any():
            told = public and f"its column {self.name!r} {public}"
            self.context.warn(f"{self.place(rows)}: {message}", told)

    def error(self, message: str, public: str, rows: Mask | None = None) -> DataError:
        return DataError(f"{self.place(rows)}: {message}", f"its column {self.name!r} {public}")

    def refuse(self, rows: Mask, message: str, public: str, layout: bool = False) -> None:
        """Raise an error at the first of these rows, if any. It may name a `layout` setting."""
        if rows.any():
            error = self.error(message, public, rows)
            raise unsettled(self.context.grid.origin, str(error), error.public) if layout else error

    def _read(
        self, unit: notation.Unit, parser: Callable[[str], float], like: str, plain: _Plain = None
    ) -> Floats:
        """Each cell's value in a unit. A typed cell keeps its own, and text is `_parsed`."""
        stored = self.stored
        # Missing numbers are matched by value, but the study names a missing date by its text.
        untouched = not self._rewritten and (stored.unit == "number" or not self.words.declared)
        if stored.unit and untouched and (stored.unit == unit or not self.alone):
            return stored.typed(unit)
        cells = self.values if self._rewritten else stored.texts
        values = cells.spread(self._parsed(cells.texts, parser, like, plain))
        if isinstance(stored.cells, Texts):
            return values
        own = stored.typed(unit)
        as_stored = cells.spread(np.asarray(pc.equal(cells.texts, stored.texts.texts)))
        return np.where(as_stored & ~np.isnan(values) & np.isfinite(own), own, values)

    def _parsed(
        self, texts: Arrow, parser: Callable[[str], float], like: str, plain: _Plain
    ) -> Floats:
        """Arrow converts the `plain` texts. The slower `parser` sees only those `like` its own."""
        values = plain(texts) if plain else np.full(len(texts), np.inf)
        left = np.isinf(values)
        rest = Texts(texts.filter(pa.array(left))).rewritten(_UNTIDY, self.words.value)
        missing = rest.where(pattern(self.words.missing | self.words.placeholders))
        others, wanted = np.where(missing, np.nan, np.inf), rest.where(like) & ~missing
        others[wanted] = Texts(rest.texts.filter(pa.array(wanted))).map(parser, np.float64)
        values[left] = others
        return values

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        return {}

    def forget(self) -> None:
        """Drop the numbers of a column that has none: they take more room than it does."""
        self._numbers.clear()

    def _under(self, mark: str) -> Floats:
        """The cells as numbers with this decimal mark."""
        if mark not in self._numbers:
            like = f"{notation.NUMBER[mark]}|{_FOREIGN_NUMBER}"
            parser, plain = partial(notation.number, decimal=mark), partial(plain_numbers, mark)
            values = self._numbers[mark] = self._read("number", parser, like, plain)
            values[np.isin(values, self.words.missing_numbers)] = np.nan
            values += 0.0  # no negative zero
        return self._numbers[mark]

    @cached_property
    def proofs(self) -> dict[str, int]:
        """How many cells only one decimal mark reads: 1,5 proves a comma, and 1,500 nothing."""
        if self.words.codes or (self.column and self.column.kind is Kind.CATEGORY):
            return {}
        point, comma = (self.written(notation.NUMBER[mark]) for mark in ".,")
        found = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
        numeric = self.told or self.mostly(point | comma | np.isfinite(self._under(".")))
        return {mark: cells for mark, cells in found.items() if cells and numeric}

    @property
    def mark(self) -> str:
        """The decimal mark that most of this column proves, if any."""
        return max(self.proofs, key=self.proofs.__getitem__, default="")

    @cached_property
    def decimals(self) -> str:
        """The mark that is decimal in a cell such as 1,250. `numbers` refuses a mere guess.

        Both are, the model's first, if the file's delimiter goes with the other.
        """
        if self._layout.decimal:
            return self._layout.decimal
        if self.told:
            own = self._notation if self._notation in OTHER_MARK else ""
            usual = _MARK_BETWEEN.get(self._layout.delimiter or "", "")
            return (own if own == usual else own + usual) or "."
        if not self.context.in_doubt():
            return "."
        return self.mark or ("," if self.context.marks(False) == {","} else ".")

    @property
    def as_numbers(self) -> Floats:
        """If it is `told`, a cell that only the other mark reads is read by that."""
        values, other = self._under(self.decimals[0]), OTHER_MARK[self.decimals[0]]
        if not self.told or self._layout.decimal:
            return values
        if other in self.decimals:  # neither parts thousands, so 1,250 is the smaller number
            better = np.abs(self._under(other)) < np.abs(values)
        else:
            better = np.isinf(values)
        return np.where(better, self._under(other), values) if better.any() else values

    def _doubts_by_cell(self, values: Floats) -> Mask:
        """The cells such as 1,250 whose reading is a guess, or which others speak against."""
        doubtful, own = np.zeros_like(self.blank), self._notation
        # Only a model can say that a mark parts thousands. If it names none, it had decimal points.
        if not (own in OTHER_MARK or (self.trained and self._layout.delimiter != ";")):
            doubtful |= self.written(notation.EITHER.format(OTHER_MARK[self.decimals[0]]))
        for mark in {*self.proofs, *(() if own else self.context.marks(self.trained))}:
            doubtful |= np.isfinite(self._under(mark)) & (self._under(mark) != values)
        return doubtful

    def _doubts_by_column(self) -> Mask:
        """The cells with a mark, unless this column or the others show what it means."""
        marks, semicolons = self.context.marks(False), self._layout.delimiter == ";"
        nothing = np.zeros_like(self.blank)
        if self.mark:
            # Where other fractions have points or are typed, "1,2" is as likely a list of codes.
            only_commas = marks == {","} and not self.context.grid.has_typed_fractions
            proven = self.mark == "." or semicolons or only_commas
            return nothing if proven else self.written(".*,.*")
        marked = self.written(".*[.,].*" if semicolons or "," in marks else ".*,.*")
        if marks == {"."} or (marks == {","} and semicolons):
            self.warn(
                f"took {self.decimals!r} as the decimal mark, as other columns.",
                marked,
                "was read with the decimal mark of the other columns",
            )
            return nothing
        return marked

    def _check_decimal(self, values: Floats) -> None:
        if not self._layout.decimal and self.context.in_doubt():
            self.refuse(
                self._doubts_by_cell(values) if self.told else self._doubts_by_column(),
                "a comma or point here could be the decimal mark, or could separate thousands or a "
                'list. For a list, give the column type = "category". Else set decimal = "." or '
                '",".',
                "has numbers whose decimal mark is ambiguous",
                layout=True,
            )

    @cached_property
    def unit(self) -> str:
        """What most values have beside their digits: kg, % or $."""
        if not self.mostly(rows := self.written(notation.WITH_UNIT) & np.isinf(self.as_numbers)):
            return ""
        units = self.values.map(lambda value: notation.without_unit(value)[1])
        unit = str(Counter(units[rows]).most_common(1)[0][0])
        return unit if self.mostly(units == unit) and not set(unit) & set("<>≤≥") else ""

    @cached_property
    def as_hours(self) -> Floats | None:
        """None unless the column holds times of day or durations."""
        if self.stored.unit != "hours":
            if self._notation != "hours" and not self.written(notation.LIKE_DURATION).any():
                return None
            weeks, days, clock = (self.values.has(rf"(?i:.*\d ?{unit}.*)") for unit in _SCALES)
            if self.values.has(r"\d+ ?[mM]") and (weeks or (days and not clock)):
                return None  # among days and weeks, as in infants' ages, these are months
        values = self._read("hours", notation.hours, r".*\d.*")
        values[self.blank] = np.nan
        return values if self.mostly(np.isfinite(values)) else None

    @cached_property
    def time_unit(self) -> str | None:
        """What durations are converted to, and plain numbers are taken to be in."""
        stated = durations.stated(self.name, self.settings)
        if self.model_unit is None:
            return stated
        # A name such as "days" was not heeded by a model that has no unit, or has hours.
        told = stated if self.settings.names else self.settings.unit
        if self.model_unit and told not in (None, self.model_unit):
            problem = f"is in {told} by the study schema, and the model has it in {self.model_unit}"
            raise self.error(f"it {problem}. Convert its numbers, and correct the schema.", problem)
        return self.model_unit or self.settings.time_unit

    @cached_property
    def as_durations(self) -> Floats:
        """Each cell that is a length of time, in the `time_unit` or else in hours."""
        hours = self._read("hours", _length_in_hours, r".*\d.*")
        return np.where(self.blank, np.nan, hours / durations.HOURS[self.time_unit or "hours"])

    def numbers(self) -> Floats:
        """Plain numbers, durations, or the places of ordered categories."""
        if self.settings.ordered:
            places = self.categories().recoded(list(self.listed)) + 1.0
            return np.where(places > 0, places, np.nan)
        if not np.isinf(values := self.as_numbers).any():
            self._check_decimal(values)
        elif self.time_unit and np.isfinite(lengths := self.as_durations).any():
            if self.as_hours is not None:
                self._check_clocks(self.as_hours)
                lengths = np.minimum(lengths, self.as_hours / durations.HOURS[self.time_unit])
            lengths = self._readable(np.where(np.isinf(values), lengths, values), "time")
            self._check_decimal(values)
            return lengths
        elif self.as_hours is not None:
            if self.settings.unit:
                problem = f"holds durations, and {durations.not_of_time(self.settings.unit)}"
                raise self.error(f"it {problem}.", problem)
            self._check_clocks(self.as_hours)
            return self._readable(self.as_hours, "time")
        elif self.settings.type == "number" and self.unit and not self.dropped:
            return replace(self, dropped=self.unit).numbers()
        return self._readable(values, "number")

    def _check_clocks(self, hours: Floats) -> None:
        self.refuse(
            self.written(notation.WITH_LETTERS) & bool(self.settings.type and not self.time_unit),
            'type = "number" drops a unit, so 45m would be 45 in one table and 0.75 hours in '
            "another. Give the column no type, or write every duration as in 0:45:00.",
            "has durations in several units",
        )
        # A stopwatch writes 59:30 and then 1:00:10, which as hours would fall out of order.
        self.refuse(
            self.written(r"\d+:[0-5]\d") & (hours >= 25) & self.written(r"\d+:\d\d:.*").any(),
            "this could be hours and minutes, or minutes and seconds. Write every duration "
            "with all three, as in 0:59:30.",
            "has durations whose unit is ambiguous",
        )

    def _readable(self, values: Floats, noun: str) -> Floats:
        """The values, or an error with advice on the first cell that has none."""
        if not (unreadable := np.isinf(values)).any():
            return values
        grid = self.context.grid
        row, others = grid.rows[unreadable.argmax()], int(unreadable.sum()) - 1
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
            advice += "" if self.told else ', or set type = "category"'
        if noun == "date" and self.values.has(notation.LIKE_DURATION):
            advice += ". In a workbook, durations of over 24 hours need the format [h]:mm"
        if grid.layout.header_row and not others and (unreadable[0] or unreadable[-1]):
            advice += f". If the row holds units or totals, set skip_rows = [{row}]"
        elif grid.layout.header_row == 0 and unreadable[0]:
            advice += f". If the row is a header, set header_row = {row}"
        public = f"has values that are not {noun}s"
        raise self.error(f"not a {noun}{also}. {advice}.", public, unreadable)

    @cached_property
    def as_dates(self) -> dict[str, Floats]:
        """One reading for each order of day and month that is still open, the likelier first."""
        declared, readings = self.settings.type == "date", {}
        orders = [self._layout.date_order] if self._layout.date_order else ["dmy", "mdy"]
        for order in orders if self.alone or self.written(_YEAR_LAST).any() else [""]:
            parser = partial(notation.days, order=order, declared=declared)
            days = self._read("days", parser, ".*" if declared else notation.LIKE_DATE, plain_days)
            readings[order] = np.where(self.blank, np.nan, days)
        ranked = sorted(readings, key=lambda o: (o != self._notation, np.isinf(readings[o]).sum()))
        return {order: readings[order] for order in ranked}

    def dates(self) -> Floats:
        """Days since 1970."""
        for rows, message, public in self._doubtful_years():
            self.refuse(rows, message, public)
        readings = list(self.as_dates.values())
        values, other = readings[0], readings[-1]
        if self.told:  # a cell that reads one way only is read so, and may speak against the model
            against = (np.isinf(values) & np.isfinite(other)).any()
            settled = self._notation in self.as_dates and not against
            values = np.where(np.isinf(values), other, values)
        else:
            settled = bool(np.isinf(other).any())
        both_ways = np.isfinite(self._readable(values, "date") + other) & (values != other)
        self.refuse(
            both_ways & (not settled),
            'the day could come before or after the month. Set date_order = "dmy" or "mdy".',
            "has dates whose day and month order is ambiguous",
            layout=True,
        )
        return values

    def _doubtful_years(self) -> Iterator[tuple[Mask, str, str]]:
        """Each kind of doubt: its rows, and the words for the site and for the coordinator."""
        if self._layout.format in ("stata", "sas", "spss"):
            yield (
                np.isfinite(self.as_numbers) & self.values.where(notation.SERIAL),
                "a number with no date format, whose days could count from 1960 or from Excel's "
                "1900. Give the variable a date format, and save the file again.",
                "has numbers with no date format",
            )
        if (short := self.written(".*") & ~self.written(_LONG_YEAR)).any():
            yield (
                self.values.map(notation.century_in_doubt, np.bool_) & short,
                "a year in two digits, which could lie in this century or the last, or could come "
                "first. Export it in four.",
                "has dates whose century is in doubt",
            )
            short &= self.values.map(notation.has_short_year, np.bool_)
            self.warn(
                "read a year of two digits, as the last part of the date.",
                short,
                "has years of two digits",
            )

    def _spelled(self, value: str) -> str:
        # The file's layout decides, not its other rows, so a row reads the same in any batch.
        decimal = self._layout.decimal or _MARK_BETWEEN.get(self._layout.delimiter or "", ".")
        return notation.canonical(value, decimal, self.words.codes)

    @cached_property
    def listed(self) -> dict[str, str]:
        """The spelling of each category that the study lists, by its key, in the study's order."""
        names = (self._spelled(notation.cleaned(name)) for name in self.settings.categories)
        return {text.key(name): name for name in names}

    @cached_property
    def keyed(self) -> tuple[Categories, dict[str, str]]:
        """The cells as category keys, and the usual spelling of each key."""
        cells = self.stored.texts.distinct
        rows = np.bincount(np.asarray(cells.codes), minlength=len(cells.texts)).tolist()
        spellings = [self._spelled(self._value(cell)) for cell in cells.texts.to_pylist()]
        keys = [text.key(spelling) or None for spelling in spellings]
        variants: dict[str | None, Counter[str]] = defaultdict(Counter)
        for key, spelling, count in zip(keys, spellings, rows, strict=True):
            variants[key][spelling] += count
        usual = {key: text.usual_spelling(counts) for key, counts in variants.items() if key}
        distinct = Categories.of(keys)
        return Categories(cells.spread(distinct.codes), distinct.names), usual

    def categories(self) -> Categories:
        cells = self.keyed[0]
        if len(cells.names) > MAX_CATEGORIES and not self.alone:
            excess = f"has more than {MAX_CATEGORIES:,} categories"
            raise self.error(f'it {excess}. Set type = "ignore" for the column.', excess)
        if not self.listed:
            return cells
        listed = Categories(cells.recoded(sorted(self.listed)), tuple(sorted(self.listed)))
        self.refuse(
            (listed.codes < 0) & (cells.codes >= 0) & ~self.blank,
            "not among the column's categories. Correct the cell, or in the study schema list "
            "it under categories, missing or aliases.",
            "has a value that is not among its categories",
        )
        return listed
