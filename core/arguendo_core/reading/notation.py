"""How people write numbers, dates, times and durations."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np

from arguendo_core import text

# What a parser returns for text that is not of its kind. No table may hold an infinity.
UNREADABLE = math.inf

_INVISIBLE = re.compile("[\0\u200b\ufeff]")


def cleaned(cell: str) -> str:
    return " ".join(_INVISIBLE.sub("", cell).split())


def written(value: object, decimal: str | None = None) -> str:
    """A typed cell as a CSV file would hold it, so that every format is understood by one code."""
    if isinstance(value, str | None):
        return value or ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        digits = "" if value != value else str(value).removesuffix(".0")
        return digits.replace(".", decimal) if decimal else digits
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        whole, rest = divmod(abs(value) // timedelta(microseconds=1), 3_600_000_000)
        clock = (datetime.min + timedelta(microseconds=rest)).time().isoformat()
        return f"{'-' * (value.days < 0)}{whole}{clock[2:]}"
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _number_pattern(point: str, groups: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d\d)*(?:[{groups}]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?"


GROUPING = {".": ", '’", ",": ". '’"}  # what may stand between thousands, by the decimal mark
NUMBER = {mark: _number_pattern(mark, groups) for mark, groups in GROUPING.items()}
ANY_NUMBER = "|".join(NUMBER.values())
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


_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: month
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_SECOND = r"(?P<second>[0-5]\d(?:[.,]\d+|:\d{3})?)"
_POINT = str.maketrans(",:", "..")
_HALF = r" ?(?:(?P<half>[ap])(?:\. ?)?m\.?(?![a-z]*/))?"  # which America/Lima is not
# Only an offset counts. A name such as CST stands for several zones.
_NAME = (
    r"[A-Z]{1,2}[ADES]T|[A-Z][A-Za-z]+/[A-Z][\w/]+"
    r"|(?:AR|BO|BR|CL|CO|E|HK|IC|MY|NP|PH|PK|PY|SG|TR|UY|UZ)T|MS[DK]|WIB"
)
_ZONE = (
    rf" ?(?:z|utc|gmt|z? ?[(\[]utc[)\]]|(?-i:{_NAME})|h|uhr)?"
    r"(?:(?P<ahead>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
    rf"(?: ?[(\[][a-z _/]+[)\]]|(?<= [+-]\d{{4}}) (?:utc|gmt|(?-i:{_NAME})))?)?"
)
# An hour needs minutes, am or pm, or two digits after a T. Else it may be a room or a number.
_TIME = (
    r"(?:(?:(?:,? (?:at |- )?|[T_]|(?:(?<=\d{4})|(?<=[a-z]\d\d)):|-(?=\d\d\.\d\d\.))"
    r"(?=\d\d?(?:[:.h]\d\d| ?[ap]\.?m))|T(?=(?:\d\d)+(?!\d)))"
    rf"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>[0-5]\d)(?:[:.]?{_SECOND})?)?{_HALF}{_ZONE})?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PACKED = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    _WEEKDAY + form + _TIME * (_TIME not in form)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/]|\. ?)(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)\.?",
        r"(?P<first>\d\d?)(?P<mark>[-/]|\. ?)(?P<next>\d\d?)(?P=mark)(?P<year>\d{4})\.?",
        r"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<year>\d\d)",
        r"(?P<first>\d\d)(?P<mark>[-.])(?P<next>\d\d)(?P=mark)(?P<year>\d\d)",
        rf"{_DAY}\.?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- /]{_DAY},?[- /]{_YEAR}",
        r"(?P<year>\d{4})[- /年](?P<month>[a-z]{3,9}|\d\d?(?=月))[- /月](?P<day>\d\d?)日?",
        rf"(?P<month>[a-z]{{3}}) {_DAY}{_TIME} (?P<year>\d{{4}})",
        rf"{_PACKED}(?=T| \d\d:)",
    )
]
# These could as well be numbers or codes, so they are dates only where the study says so.
_DECLARED_DATES = [
    *_DATES,
    rf"{_PACKED}(?:(?P<hour>\d\d)(?P<minute>\d\d){_SECOND}?)?",
    r"(?P<year>\d{4})-(?P<month>\d\d)",
    r"(?P<month>\d\d?(?=/)|[a-z]{3,9})[-/ ](?P<year>\d{4})",
]
# Every date matches this, in RE2 too, and most other text does not.
_MONTH = "|".join(name[:3] for name in _MONTH_NAMES.split())
LIKE_DATE = rf"(?i:(?:\D+ )?(?:\d+[-/.年] ?\d+[-/.月]|\d{{8}}[T ]|\d*\D{{0,4}}(?:{_MONTH})\D*\d).*)"
SERIAL = r"\d{5}([.,]\d+)?"  # a spreadsheet's date that has lost its format
_SERIAL_EPOCH = 25_569
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ONE_DAY = timedelta(days=1)


def _parts(cell: str, forms: list[str]) -> dict[str, str]:
    match = next(filter(None, (re.fullmatch(form, cell, re.I) for form in forms)), None)
    return {name: part for name, part in match.groupdict().items() if part} if match else {}


def date_parts(cell: str, declared: bool = False) -> dict[str, str]:
    return _parts(cell, _DECLARED_DATES if declared else _DATES)


def has_short_year(cell: str) -> bool:
    return len(date_parts(cell).get("year", "")) == 2


def _hour(parts: dict[str, str]) -> float:
    hour = float(parts.get("hour", 0))
    if "half" not in parts:
        return hour
    later = 12 * (parts["half"] in "pP")
    return hour % 12 + later if hour <= 12 or (later and hour < 24) else UNREADABLE


def days(cell: str, order: str, declared: bool = False) -> float:
    """Days since 1970-01-01. A time without a zone is taken as it stands, wherever it is read.

    >>> days("02/01/1970 12:00", "dmy"), days("02/01/1970", "mdy")
    (1.5, 31.0)
    """
    if declared and re.fullmatch(SERIAL, cell):
        return float(cell.replace(",", ".")) - _SERIAL_EPOCH
    parts = date_parts(cell, declared)
    if not parts:
        return UNREADABLE
    if "first" in parts:
        names = ("day", "month") if order == "dmy" else ("month", "day")
        parts.update(zip(names, (parts["first"], parts["next"]), strict=True))
    year, hour = int(parts["year"]), _hour(parts)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    zone = timedelta(hours=int(parts.get("hours", 0)), minutes=int(parts.get("minutes", 0)))
    if zone > timedelta(hours=12 if parts.get("ahead") == "-" else 14):  # as in 14:00-16:00
        return UNREADABLE
    seconds = timedelta(seconds=float(parts.get("second", "0").translate(_POINT)))
    try:
        month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
        day, minute = int(parts.get("day", 1)), int(parts.get("minute", 0))
        elapsed = datetime(year, month, day, int(hour), minute, tzinfo=UTC) - _EPOCH + seconds
    except (ValueError, OverflowError):
        return UNREADABLE
    return (elapsed + zone if parts.get("ahead") == "-" else elapsed - zone) / _ONE_DAY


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
    parts = _parts(cell, _DURATIONS)
    months = re.match(r"(?i)-?P[^T]*[HMS]", cell)  # in ISO 8601, only a T brings in the time
    if months or not parts.keys() - {"sign"}:
        return UNREADABLE
    week, day, _, minute, second = (float(parts.get(u, "0").translate(_POINT)) for u in _UNITS)
    clock, sign = 3600 * _hour(parts) + 60 * minute + second, -1 if "sign" in parts else 1
    # Python and pandas write minus one hour as "-1 day, 23:00:00".
    forward = re.search("(?i)d.*:", cell)
    return (sign * 86400 * (7 * week + day) + (clock if forward else sign * clock)) / 3600
