"""A column in which no cell has any bearing on another, as a run with noise needs."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.bits import Mask
from arguendo_core.data.profile import CellKind
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Categories
from arguendo_core.reading import notation
from arguendo_core.reading.field import Field
from arguendo_core.reading.grid import Floats

DAYS = -719_162, 2_932_897  # the years 1 to 9999


class LoneField(Field):
    """A value follows from its cell, the file's layout, the study and the agreed column alone.

    A cell that cannot be read is missing, and is logged.
    """

    alone = True

    @property
    def told(self) -> bool:
        return True

    @property
    def _notation(self) -> str:
        return self.column.notation if self.column else ""

    def refuse(self, rows: Mask, message: str, public: str, layout: bool = False) -> None:
        self.warn(f"{message} Read as missing in {text.count(int(rows.sum()), 'row')}.", rows)

    def _value(self, cell: str) -> str:
        """A byte that is not of the file's encoding spoils its cell."""
        return "" if "\ufffd" in cell else super()._value(cell)

    @cached_property
    def decimals(self) -> str:
        """A point parts thousands only where the study or the agreed column has decimal commas."""
        marks = super().decimals
        return ",." if marks == "," and "," not in (self._layout.decimal, self._notation) else marks

    @cached_property
    def _measured(self) -> Floats:
        """Each cell as a number, else as a duration, else without its unit if the study allows."""
        values = self.as_numbers
        if not np.isinf(values).any():
            return values
        clocks = self.values.where(notation.LIKE_DURATION) | (self._notation == "hours")
        hours = self._read("hours", notation.hours, notation.LIKE_DURATION + r"|\d.*[a-zA-Z]")
        if self.time_unit:
            hours, clocks = self.as_durations, np.ones_like(clocks)
        elif self.settings.unit:  # in hours they would be wrong, so they count as no numbers
            clocks = np.zeros_like(clocks)
        values = np.where(np.isinf(values) & clocks, hours, values)
        if self.settings.type != "number":
            return values
        bare = self.values.rewritten(notation.WITH_UNIT, _without_unit)
        numbers = replace(self, stored=replace(self.stored, cells=bare, labels={})).as_numbers
        return np.where(np.isinf(values), numbers, values)

    def numbers(self) -> Floats:
        if self.settings.ordered:
            return super().numbers()
        if not (self._layout.decimal or self._notation or self.stored.unit):
            self.warn(
                "a comma here was taken to separate thousands, or a point to be the decimal mark. "
                'If that is wrong, set decimal = ",".',
                self.written(notation.EITHER.format("." if "," in self.decimals else ",")),
            )
        advice = "Correct the cell, or in the study schema list it under missing or aliases."
        return self._without(self._measured, np.isinf(self._measured), f"not a number. {advice}")

    def _without(self, values: Floats, rows: Mask, message: str) -> Floats:
        self.refuse(rows, message, "")
        return np.where(rows, np.nan, values)

    @cached_property
    def _days(self) -> tuple[Floats, Floats]:
        """With the day first and with the month first, as far as the layout leaves that open."""
        readings = self.as_dates
        first = next(iter(readings.values()))
        return readings.get("dmy", first), readings.get("mdy", first)

    def dates(self) -> Floats:
        days, other = self._days[:: -1 if self._notation == "mdy" else 1]
        in_doubt = np.isfinite(days + other) & (days != other)
        days = self._without(
            np.where(np.isinf(days), other, days),
            in_doubt & (self._notation not in ("dmy", "mdy")),
            'the day could come before or after the month. Set date_order = "dmy" or "mdy".',
        )
        for rows, message, _ in self._doubtful_years():
            days = self._without(days, rows, message)
        outside = (days < DAYS[0]) | (days >= DAYS[1])
        return self._without(days, outside, "not a date. Correct the cell.")

    def kinds(self) -> Integers:
        """Each row's `CellKind`, or -1."""
        kinds = np.full(len(self.blank), CellKind.WORD, np.int64)
        if not self.words.codes:
            if np.isinf(self._measured).any():
                day_first, month_first = map(np.isfinite, self._days)
                kinds[day_first] = CellKind.DAY_FIRST
                kinds[month_first] = CellKind.MONTH_FIRST
                kinds[day_first & month_first] = CellKind.DATE
            kinds[np.isfinite(self._measured)] = CellKind.NUMBER
            kinds[np.isfinite(self.as_numbers) & np.isinf(self._under("."))] = CellKind.COMMA
        return np.where(self.blank, -1, kinds)

    @cached_property
    def names(self) -> Categories:
        """Each row's category, as that row spells it."""
        field, cells = replace(self, column=Column(self.name, Kind.CATEGORY)), self.stored.texts
        written = (field._spelled(field._value(c)) for c in cells.distinct.texts.to_pylist())
        distinct = Categories.of(name or None for name in written)
        return Categories(cells.distinct.spread(distinct.codes), distinct.names)


def _without_unit(cell: str) -> str:
    """A value beyond a limit, such as <5, is not that number."""
    bare, unit = notation.without_unit(cell)
    return cell if set(unit) & set("<>≤≥") else bare
