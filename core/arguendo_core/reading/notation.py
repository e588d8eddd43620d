"""How people write numbers, dates, times and durations."""

import math
import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from arguendo_core import text

# What a parser returns for text that is not of its kind. No table may hold an infinity.
UNREADABLE = math.inf

Unit: TypeAlias = Literal["number", "days", "hours"]

_INVISIBLE = re.compile("[\0\u200b\ufeff]")
_EPOCH = datetime(1970, 1, 1)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


def cleaned(cell: str) -> str:
    return " ".join(_INVISIBLE.sub("", cell).split())


def written(value: object) -> str:
    """A typed cell as a CSV file would hold it, for where text is needed: a category or an id."""
    if value is None or isinstance(value, bool | np.bool_):
        return "" if value is None else str(value).lower()
    if isinstance(value, float | np.floating | Decimal):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        whole, rest = divmod(abs(value), _HOUR)
        return f"{'-' * (value.days < 0)}{whole}{(_EPOCH + rest).time().isoformat()[2:]}"
    data = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    return data.decode(errors="backslashreplace")


def typed(value: object, unit: Unit) -> float:
    """The value of a cell among cells of other types, if its own type has this unit."""
    if unit == "number" and isinstance(value, int | float | np.number | Decimal):
        return UNREADABLE if isinstance(value, bool | np.timedelta64) else float(str(value))
    if unit == "days" and isinstance(value, datetime):
        return (value.replace(tzinfo=None) - _EPOCH - (value.utcoffset() or 0 * _HOUR)) / _DAY
    if unit == "days" and isinstance(value, date):
        return (value - _EPOCH.date()) / _DAY
    return value / _HOUR if unit == "hours" and isinstance(value, timedelta) else UNREADABLE


def _number_pattern(point: str, groups: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d\d)*(?:[{groups}]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?"


GROUPING = {".": ", '’", ",": ". '’"}  # what may stand between thousands, by the decimal mark
NUMBER = {mark: _number_pattern(mark, groups) for mark, groups in GROUPING.items()}
OTHER_MARK = {".": ",", ",": "."}
ANY_NUMBER = "|".join(NUMBER.values())
EITHER = r"[+\-−]?[1-9]\d{{0,2}}[{}]\d{{3}}"  # the mark in it may be decimal, or part the thousands
_PLAIN = {mark: str.maketrans(mark, ".", groups) for mark, groups in GROUPING.items()}
_SIGNS = str.maketrans("−\uff0d\uff0e", "--.")


def number(cell: str, decimal: str) -> float:
    """
    >>> number("1.234,5", ","), number("1,234.5", "."), number("1,5", ".")
    (1234.5, 1234.5, inf)
    """
    cell = cell.translate(_SIGNS)
    if not re.fullmatch(NUMBER[decimal], cell):
        return UNREADABLE
    value = float(cell.translate(_PLAIN[decimal]))
    return value if math.isfinite(value) else UNREADABLE


def is_number(cell: str) -> bool:
    return min(number(cell, "."), number(cell, ",")) != UNREADABLE


_CANONICAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][+-][0-9]+)?")


def canonical(cell: str, decimal: str, code: bool = False) -> str:
    """One spelling for a category that is a number. 007 and 2E5 are left alone.

    The last zeros of a `code` count, except for the .0 that programs add to a whole number.

    >>> canonical("63.0", "."), canonical("0,50", ","), canonical("345.10", ".", code=True)
    ('63', '0.5', '345.10')
    """
    digits = cell.replace(decimal, ".")
    match = _CANONICAL.fullmatch(digits)
    if match is None:
        return cell
    if match[2]:
        return text.number(float(digits))
    return digits.removesuffix(".0") if code else digits.rstrip("0").rstrip(".")


WITH_UNIT = r"([$€£¥₹<>≤≥]?) ?([-+−]?[\d.,]*\d(?: \d{3}[\d.,]*)*) ?([^\d\s.,:/-]\D{0,9})?"


def without_unit(cell: str) -> tuple[str, str]:
    """
    >>> without_unit("72 kg"), without_unit("$1,200"), without_unit("A12")
    (('72', 'kg'), ('1,200', '$'), ('A12', ''))
    """
    match = re.fullmatch(WITH_UNIT, cell)
    return (match[2], text.key(match[1] + (match[3] or ""))) if match else (cell, "")


_SECOND = r"(?P<second>[0-5]\d(?:[.,]\d+|:\d{3})?)"
_POINT = str.maketrans(",:", "..")
_HALF = r" ?(?:(?P<half>[ap])(?:\. ?)?m\.?(?![a-z]*/))?"  # which America/Lima is not
# Only an offset counts. A name such as CST stands for several zones.
_NAME = r"utc|(?-i:(?!OUT)[A-Z]{2,3}T(?<!LEFT)|MS[DK]|WIB|[A-Z][A-Za-z]+/[A-Z][\w/]+)"
_ZONE = (
    rf" ?(?:z|z? ?[(\[]utc[)\]]|{_NAME}|h|uhr)?(?:(?P<hours>\+(?:0?\d|1[0-4])|-(?:0?\d|1[0-2]))"
    rf":?(?P<minutes>\d\d)?(?: ?[(\[][a-z _/]+[)\]]|(?<= [+-]\d{{4}}) (?:{_NAME}))?)?"
)
# An hour needs minutes, am or pm, or two digits after a T. Else it may be a room or a number.
_TIME = (
    r"(?:(?:,? (?:at |- )?|[T_:]|-(?=\d\d\.))(?=\d\d?(?:[:.h]\d\d| ?[ap]\.?m))"
    r"|T(?=(?:\d\d)+(?!\d)))"
    rf"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?{_SECOND})?)?{_HALF}{_ZONE}"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:t|[a-z]*(?:ry|ch|il|e|y|st|ber))?"
_NTH = r"\d+(?:st|nd|rd|th)?"
# This only finds a date's three parts and its time. Whether they name a day is for `strptime`.
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>\d+[-/.年] ?\d+[-/.月] ?\d+[.日]?"
    rf"|\d{{8}}(?=T| \d\d:)|{_NTH}[-/. ]*{_MONTH}[-/., ]*\d+|{_MONTH}[-/. ]+{_NTH}(?:[-/, ]+\d+)??)"
    rf"(?:{_TIME}(?P<year> \d{{4}})?)?",
    re.IGNORECASE,
)
_VERSION = r"(\d[-.]\d\d?|\d\d[-.]\d)[-.]\d\d"  # 1.2.24
# Every date matches this, in RE2 too, and most other text does not.
LIKE_DATE = rf"(?i:(?:\D+ )?(?:\d+[-/.年] ?\d+[-/.月]|\d{{8}}[T ]|\d*\D{{0,4}}{_MONTH}\D*\d).*)"
SERIAL = r"\d{5}([.,]\d+)?"  # a spreadsheet's date that has lost its format
_SERIAL_EPOCH = 25_569
# These could as well be numbers or codes, so they are dates only where the study says so.
_DECLARED = {
    r"(\d{8})": r"\1T00",
    r"(\d{8})(\d{4}|\d{6}(?:\.\d+)?)": r"\1T\2",
    r"(\d{4}-\d\d)": r"\1-01",
    rf"(?i)(\d\d?(?=/)|{_MONTH})[-/ ](\d{{4}})": r"\2-\1-01",
}


def date_parts(cell: str) -> list[str]:
    """The day, month and year, in the order in which they are written.

    >>> date_parts("Wed, 31st January 2024 18:30"), date_parts("20240131T18"), date_parts("noon")
    (['31', 'Jan', '2024'], ['2024', '01', '31'], [])
    """
    return _parts(found) if (found := _DATE.fullmatch(cell)) else []


def _parts(found: re.Match[str]) -> list[str]:
    if re.fullmatch(_VERSION, found["day"]):
        return []
    day = re.sub(r"^(\d{4})(\d\d)(?=\d\d$)", r"\1-\2-", found["day"]) + (found["year"] or "")
    parts = re.findall(r"\d+|(?<![A-Za-z])[A-Za-z]{3}", day)
    return parts if len(parts) == 3 else []


def has_short_year(cell: str) -> bool:
    return 0 < max(map(len, date_parts(cell)), default=0) < 4


def century_in_doubt(cell: str) -> bool:
    """POSIX puts the years up to 68 in this century, but one that is yet to come may be a birth."""
    return has_short_year(cell) and date.today().year % 100 < int(date_parts(cell)[2]) < 69


@lru_cache(100_000)
def _day(order: str, first: str, middle: str, last: str) -> float:
    month = "%m" if (first + middle).isdigit() else "%b"
    month_first = first.isalpha() or (order == "mdy" and middle.isdigit())
    form = (f"{month} %d" if month_first else f"%d {month}") + (" %Y" if last[2:] else " %y")
    try:
        day = datetime.strptime(f"{first} {middle} {last}", f"%Y {month} %d" if first[3:] else form)
    except ValueError:
        return UNREADABLE
    return (day - _EPOCH).days


def _seconds(parts: dict[str, str]) -> float:
    hour, minute, second = (float(parts[u].translate(_POINT) or 0) for u in list(_UNITS)[2:])
    if half := parts.get("half"):
        later = 12 * (half in "pP")
        hour = hour % 12 + later if hour <= 12 or (later and hour < 24) else UNREADABLE
    return 3600 * hour + 60 * minute + second


def days(cell: str, order: str, declared: bool = False) -> float:
    """Days since 1970-01-01. A time without an offset is taken as it stands, wherever it is read.

    >>> days("02/01/1970 12:00", "dmy"), days("02/01/1970", "mdy")
    (1.5, 31.0)
    """
    if declared and re.fullmatch(SERIAL, cell):
        return float(cell.replace(",", ".")) - _SERIAL_EPOCH
    for form, whole in _DECLARED.items() if declared else ():
        cell = found.expand(whole) if (found := re.fullmatch(form, cell)) else cell
    if not (found := _DATE.fullmatch(cell)) or not (parts := _parts(found)):
        return UNREADABLE
    clock = found.groupdict("")
    if (seconds := _seconds(clock)) >= 86_400:
        return UNREADABLE
    ahead = 3600 * abs(int(clock["hours"] or 0)) + 60 * int(clock["minutes"] or 0)
    seconds += ahead if "-" in clock["hours"] else -ahead
    return (_day(order, *parts) * 86_400_000_000 + round(seconds * 1e6)) / 86_400e6


_UNITS = {"week": "|wks?", "day": "", "hour": "|hrs?", "minute": "|mins?", "second": "|secs?"}
_WEEKS, _DAYS, *_SHORTER = (
    rf"(?:(?P<{unit}>\d+(?:\.\d+)?) ?(?:{unit[0]}|{unit}s?{more}),? ?(?:and )?)?"
    for unit, more in _UNITS.items()
)
_CLOCK = (
    r"(?P<hour>\d+)(?:(?-i:[:h]|\.(?=\d\d ?[apAP]))(?P<minute>[0-5]\d)|(?= ?[ap]))"
    rf"(?::{_SECOND})?{_HALF}(?(second){_ZONE}|(?:z| ?h| uhr)?)"  # 08:00-16:00 has no zone
)
_DURATIONS = [
    rf"(?P<sign>-)?{_DAYS}[+T]?{_CLOCK}",
    rf"(?:(?P<sign>-)|\+)?(?P<day>\d+)[. ](?=\d+:\d\d:){_CLOCK}",  # as .NET and SQL write them
    rf"(?P<sign>-)?P?{_WEEKS}{_DAYS}T?{''.join(_SHORTER)}",
]
WITH_LETTERS = r"(?i:[\d.]+ ?(?:[wdms][^:]*|h(?:[^\d:][^:]*|\d+[a-z][^:]*)?))"  # 45m, but not 18h30
# Alone, "5 m" or "3 days" is a number with a unit. Beside one of these it is a duration.
LIKE_DURATION = (
    r"(?i:[-+T]?(?:(?:\d+(?: ?d\D+|[. ]))?\d+(?-i:[:h])\d\d|P(?:T\d|\d+[DW])"
    r"|\d+ ?(?:[dhm]|w[ek]|(?-i:w))[a-z]*,? ?(?:and )?\d+ ?[dhms]).*|[\d.]{1,5} ?[ap]\.?m\.?)"
)


def hours(cell: str) -> float:
    """A time of day or a duration, in hours.

    >>> hours("6:30 pm"), hours("1 day, 2:15:00"), hours("PT1H30M"), hours("1h 30m")
    (18.5, 26.25, 1.5, 1.5)
    """
    found = next(filter(None, (re.fullmatch(form, cell, re.I) for form in _DURATIONS)), None)
    parts = defaultdict(str, found.groupdict("") if found else {})
    months = re.match(r"(?i)-?P[^T]*[HMS]", cell)  # in ISO 8601, only a T brings in the time
    if months or not any(parts[unit] for unit in _UNITS):
        return UNREADABLE
    whole = 86_400 * (7 * float(parts["week"] or 0) + float(parts["day"] or 0))
    sign = -1 if parts["sign"] else 1
    # Python and pandas write minus one hour as "-1 day, 23:00:00".
    return (sign * whole + (1 if re.search("(?i)d.*:", cell) else sign) * _seconds(parts)) / 3600
