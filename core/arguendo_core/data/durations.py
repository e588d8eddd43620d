"""Units of time. A duration is converted only to one that a column's settings or name state."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from arguendo_core import text
from arguendo_core.data import headings
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.errors import InputError

if TYPE_CHECKING:
    from arguendo_core.data.schema import Schema

# A year has 365.25 days, and a month is a twelfth of it.
HOURS = {
    "seconds": 1 / 3600,
    "minutes": 1 / 60,
    "hours": 1,
    "days": 24,
    "weeks": 168,
    "months": 730.5,
    "years": 8766,
}
# The notation of an exposure whose durations count in hours, though its numbers have no unit.
UNSTATED = "unstated"
# A bare m could be minutes or months.
_SHORT = {
    "seconds": ("s", "sec"),
    "minutes": ("min",),
    "hours": ("h", "hr"),
    "days": ("d",),
    "weeks": ("w", "wk"),
    "months": ("mo", "mon", "mth"),
    "years": ("y", "yr"),
}
_AFTER_A_NUMBER = {
    word + ending: unit
    for unit, short in _SHORT.items()
    for word in (unit[:-1], *short)
    for ending in (("", "s") if word[1:] else ("",))
}
# Only plurals: a "year" may be a date, and a "day" a visit.
_IN_A_NAME = {unit: unit for unit in HOURS} | {
    word: _AFTER_A_NUMBER[word] for word in ("secs", "mins", "hrs", "wks", "mths", "yrs")
}


def span(written: str) -> tuple[float, str] | None:
    """
    >>> span("5y"), span("1.5 Months"), span("6m"), span("365")
    ((5.0, 'years'), (1.5, 'months'), None, None)
    """
    found = re.fullmatch(r"(-?\d+(?:\.\d+)?) ?([a-z]+)", text.key(written))
    unit = _AFTER_A_NUMBER.get(found[2]) if found else None
    return (float(found[1]), unit) if found and unit else None


def resembled(unit: str) -> str | None:
    """The unit of time that another spelling, or a slip, stands for.

    >>> resembled("Yrs"), resembled("mnths"), resembled("hours/wk"), resembled("metres")
    ('years', 'months', None, None)
    """
    word = text.key(unit).removesuffix(".")
    close = difflib.get_close_matches(word, HOURS, 1, 0.75) if word.isalpha() else []
    return _AFTER_A_NUMBER.get(word) or next(iter(close), None)


def not_of_time(unit: str) -> str:
    """What is wrong where durations meet this unit."""
    return f'its unit "{unit}" is not one of time. Give it one of: {", ".join(HOURS)}'


def _named(name: str) -> str | None:
    """A name such as `hours_in_7_days` states none."""
    words = headings.words(name).split()
    units = {unit for end, unit in _IN_A_NAME.items() if any(w.endswith(end) for w in words)}
    whole = {_IN_A_NAME.get(word) for word in words}
    units -= {"seconds", "minutes"} - whole  # as in "vitamins"
    return units.pop() if len(units) == 1 and not re.search(r"\d", name) else None


def stated(name: str, settings: ColumnSettings) -> str | None:
    """A column's unit of time: by its `unit` if it has one, and otherwise by its names."""
    if settings.unit or settings.categories or settings.type in ("date", "category", "ignore"):
        return settings.time_unit
    units = sorted({*filter(None, map(_named, (name, *settings.names)))})
    if len(units) > 1:
        raise InputError(
            f"the names of column {name!r} give different units of time: {text.listed(units)}. "
            "Convert the numbers to one of them, and give that as the column's unit in the study "
            "schema."
        )
    return units[0] if units else None


def stated_in(study: StudySchema, columns: Iterable[str]) -> dict[str, str]:
    """For `Schema.units`."""
    units = {name: stated(*study.column(name)) for name in sorted(columns)}
    return {name: unit for name, unit in units.items() if unit}


def learned_in(schema: Schema, name: str) -> str:
    """The unit that a model has for its target or a column, if any is known."""
    column = schema.by_name.get(name)
    return schema.units.get(name, "hours" if column and column.notation == "hours" else "")


def worded(value: float, unit: str | None, target: str) -> str:
    """A fraction, such as `5y` becomes in days, is given in a longer unit if it is whole there.

    >>> worded(1826.25, "days", "time"), worded(182.625, "days", "time"), worded(0.5, "years", "t")
    ('5 years', '6 months', '0.5 years')
    >>> worded(365, "days", "time"), worded(1, "years", "time"), worded(365, None, "time")
    ('365 days', '1 year', 'time = 365')
    """
    if unit is None:
        return f"{target} = {text.number(value)}"
    for longer in ("years", "months") if value % 1 and unit in HOURS else ():
        count = round(value * HOURS[unit] / HOURS[longer], 6)
        if count >= 1 and not count % 1 and HOURS[longer] > HOURS[unit]:
            return text.with_unit(text.number(count), longer)
    return text.with_unit(text.number(value), unit)
