"""SQL that reads one cell, whether its column is typed or holds the text of a CSV file.

Everything here means the same in SQLite and in PostgreSQL.
"""

import math
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from arguendo.export.inputs import Input
from arguendo_core import text
from arguendo_core.data.schema import Kind

DOUBLE = "DOUBLE PRECISION"
# The two share no function that makes a character, so these stand in the query as they are.
BLANKS = {"tab": "\t", "lf": "\n", "nbsp": "\xa0"}

_IN_SQLITE = "CAST(0.9 AS INTEGER) = 0"  # PostgreSQL rounds
_NESTED_CALLS = 10  # SQLite's parser has a stack of 100 entries, and a call takes three
_DIGITS = "0123456789"
_ASCII = _DIGITS + "abcdefghijklmnopqrstuvwxyz +-*/<>=~#_,."
_DASHES = {"–", "—"}


def string(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def strings(values: Iterable[str]) -> str:
    return f"({', '.join(map(string, values))})"


def number(value: float) -> str:
    """A literal that both databases read as exactly this double.

    SQLite rounds twice, so digits that lie almost halfway to the next double may be misread.
    """
    short = text.number(value)
    gap = math.ulp(math.nextafter(value, 0))
    return short if abs(Fraction(short) - Fraction(value)) <= 0.48 * gap else f"{value:.18e}"


@dataclass(frozen=True)
class Reading:
    """Each of the `steps` is an expression in the result of the one before.

    `value` follows them, and gives NULL for a missing value. It holds only where `readable` does.
    """

    steps: list[str]
    value: str
    readable: str | None = None


def reading(source: Input, cell: str) -> Reading:
    """`cell` is the name under which each step finds the last one's result."""
    column = 'data."' + source.header.replace('"', '""') + '"'
    steps = [*_key_steps(source, column, cell), _meaning(source, cell)]
    if source.column.kind is Kind.NUMBER:
        return _number(source, column, cell, steps)
    if source.column.kind is Kind.DATE:
        return _date(source, column, cell, steps)
    return Reading(steps, cell, f"{cell} IN {strings(source.closed)}" if source.closed else None)


def _key_steps(source: Input, column: str, cell: str) -> Iterator[str]:
    """As `text.key`. `lower` may know only ASCII, so other letters are replaced one by one."""
    spaced = f"CAST({column} AS TEXT)"
    for blank in BLANKS:
        spaced = f"replace({spaced}, {blank}, ' ')"
    if source.spaced:
        spaced = (
            f"replace(replace(replace({spaced}, ' ', tab || lf), lf || tab, ''), tab || lf, ' ')"
        )
    # A LATIN1 database refuses a query with any other letter, so none is brought in needlessly.
    latin = all(max(word, default="") <= "ÿ" for word in set(source.words) - _DASHES)
    if foldings := [pair for pair in source.foldings() if not latin or pair[0] <= "ÿ"]:
        yield f"trim({spaced})"
        yield from _replacing(cell, foldings)
        yield f"lower({cell})"
    else:
        yield f"lower(trim({spaced}))"
    if not latin:
        yield from _replacing(cell, source.compositions())
    elif accented := [w for w in source.words if not unicodedata.is_normalized("NFD", w)]:
        yield f"CASE {' '.join(_decomposed(cell, word) for word in accented)} ELSE {cell} END"
    if source.numerals:
        digits = f"replace({cell}, ',', '.')" if source.decimal_comma else cell
        stems = strings(word if "." in word else f"{word}." for word in source.numerals)
        yield (
            f"CASE WHEN {digits} LIKE '%._%' AND rtrim({digits}, '0') IN {stems}"
            f" THEN rtrim(rtrim({digits}, '0'), '.') ELSE {cell} END"
        )


def _replacing(cell: str, pairs: list[tuple[str, str]]) -> Iterator[str]:
    for start in range(0, len(pairs), _NESTED_CALLS):
        step = cell
        for old, new in pairs[start : start + _NESTED_CALLS]:
            step = f"replace({step}, {string(old)}, {string(new)})"
        yield step


def _decomposed(cell: str, word: str) -> str:
    """The word's letters, each accent as a character of its own after its letter."""
    letters = unicodedata.normalize("NFD", word)
    tests = [
        f"ltrim(substr({cell}, {n}, 1), {string(_ASCII)}) <> ''"
        if unicodedata.combining(letter)
        else f"substr({cell}, {n}, 1) = {string(letter)}"
        for n, letter in enumerate(letters, 1)
    ]
    return f"WHEN length({cell}) = {len(letters)} AND {' AND '.join(tests)} THEN {string(word)}"


def _meaning(source: Input, cell: str) -> str:
    aliases = "".join(
        f" WHEN {cell} IN {strings(spellings)} THEN {string(name)}"
        for name, spellings in source.meanings().items()
    )
    dashes = _DASHES.intersection(source.missing if source.column.kind != "category" else ())
    missing = f"{cell} IN {strings(word for word in source.missing if word not in dashes)}"
    if dashes:  # they are beyond LATIN1
        missing += f" OR (length({cell}) = 1 AND ltrim({cell}, {string(_ASCII)}) <> '')"
    other = "'unlisted'" if source.ordered else cell
    return f"CASE{aliases} WHEN {missing} THEN NULL ELSE {other} END"


def _as_typed(column: str, literal: str) -> str:
    """PostgreSQL gives the literal the column's type, so its text shows what that is."""
    return f"CAST(coalesce(nullif({column}, {column}), '{literal}') AS TEXT)"


def _number(source: Input, column: str, cell: str, steps: list[str]) -> Reading:
    is_text = (  # in SQLite every number is less than any text
        f"CASE WHEN {_IN_SQLITE} THEN coalesce({column}, {column}) > '\t0'"
        f" ELSE {_as_typed(column, ' 0')} = ' 0' END"
    )
    if (source.decimal_comma or source.trained_on_commas) and not source.ordered:
        digits, point = f"ltrim({cell}, '+-')", f"{cell} || '?'" if source.decimal_comma else cell
        steps.append(  # a point in text may separate thousands
            f"CASE WHEN NOT {is_text} OR CAST({column} AS TEXT) NOT LIKE '%.%'"
            f" THEN replace({cell}, ',', '.') WHEN {cell} || ',' LIKE '%_.___,%'"
            f" AND substr({digits}, 1, 4) LIKE '%.%' AND {digits} NOT LIKE '0%'"
            f" THEN replace(replace({cell}, '.', ''), ',', '.') ELSE {point} END"
        )
    # PostgreSQL writes an interval in the session's style, and a time of day in one style.
    start = "CAST('2000-01-01' AS DATE)"
    end = f"{start} + CAST(upper({cell}) AS INTERVAL)"
    time = f"CAST(CAST({end} AS TIME) AS TEXT)"
    steps.append(
        f"CASE WHEN {cell} LIKE '%_:__' AND {cell} NOT LIKE '%:%:%' THEN {cell} || ':00'"
        f" WHEN {_IN_SQLITE} OR ltrim({cell}, '{_DIGITS}:. @ptdayhoursminec') <> '' THEN {cell}"
        f" WHEN {cell} LIKE '@ %' OR {cell} LIKE '% day%' OR {cell} LIKE '% %:__:__'"
        f" OR ({cell} LIKE 'p__%' AND ltrim({cell}, '{_DIGITS}.ptdhms') = '')"
        f" THEN CAST(24 * (CAST({end} AS DATE) - {start}) + CAST(substr({time}, 1, 2) AS INTEGER)"
        f" AS TEXT) || substr({time}, 3) ELSE {cell} END"
    )
    timed = (
        f"{cell} LIKE '%_:__:__' AND {cell} NOT LIKE '%:%:%:%'"
        f" AND ltrim(replace({cell}, ':', ''), '{_DIGITS}') = ''"
    )
    hours, minutes, seconds = (
        f"CAST(substr({cell}, {part}) AS {DOUBLE})".replace("#", f"length({cell})")
        for part in ("1, # - 6", "# - 4, 2", "# - 1")
    )
    # SQLite drops digits when it writes a double as text. PostgreSQL does not, and there the text
    # makes a 4-byte 2.3 the same as any other 2.3.
    # SQLite ignores the case of a quoted name, so PostgreSQL never has to cast the column itself.
    own = f'(SELECT "V" FROM (SELECT {column} AS v, {cell} AS "V") AS pair)'
    codes = f"CAST({cell} AS {DOUBLE}) IN ({', '.join(map(number, source.codes))})"
    value = (
        f"CASE WHEN {cell} LIKE '%:%' THEN (3600 * {hours} + 60 * {minutes} + {seconds}) / 3600"
        + (f" / {number(source.hours)}" if source.hours and source.hours != 1 else "")
        + (f" WHEN {codes} THEN NULL" if source.codes else "")
        + f" WHEN {_IN_SQLITE} AND {cell} = CAST({column} AS TEXT)"
        f" THEN CAST({own} AS {DOUBLE}) ELSE CAST({cell} AS {DOUBLE}) END"
    )
    # SQLite would read any text as a number: 0 for a word, and 1 for 1,5.
    unsigned = f"ltrim(replace(replace({cell}, 'e-', ''), 'e+', ''), '+-')"
    readable = f"ltrim({unsigned}, '{_DIGITS}.e') = '' AND ltrim({cell}, '+-.e') <> ''"
    steps.append(f"CASE WHEN {readable} THEN {_castable(cell)} ELSE {cell} END")
    if source.grouped_below:
        small = f"CAST({cell} AS {DOUBLE}) BETWEEN 1 AND {number(source.grouped_below)}"
        grouped = f"{is_text} AND {cell} LIKE '%_.___' AND {small}"
        readable = f"CASE WHEN {readable} THEN NOT ({grouped}) END"
    if source.closed:
        known = f"CAST({cell} AS {DOUBLE}) IN ({', '.join(map(number, (0, 1, *source.codes)))})"
        return Reading(steps, value, f"CASE WHEN {readable} THEN {known} END")
    return Reading(steps, value, f"{readable} OR {timed}" if source.hours else readable)


def _castable(cell: str) -> str:
    """A cell of a number's characters, or `?` where PostgreSQL would stop at it, as at `1.2.3`."""
    exponent = f"ltrim(ltrim({cell}, '+-.{_DIGITS}'), 'e+-0')"
    exact, largest = f"CAST({cell} AS NUMERIC)", number(sys.float_info.max)
    return (
        f"CASE WHEN {cell} LIKE '%.%.%' OR {cell} LIKE '%e%e%' OR {cell} LIKE '%e%.%'"
        f" OR substr({cell}, 2, 1) IN ('+', '-') OR ltrim({cell}, '+-.') LIKE 'e%'"
        f" OR rtrim({cell}, '+-') LIKE '%e' OR length({exponent}) > 3 THEN '?'"
        f" WHEN {exact} NOT BETWEEN -{largest} AND {largest} THEN '?'"
        f" WHEN NOT {_IN_SQLITE} AND {exact} BETWEEN -3e-324 AND 3e-324 THEN '0' ELSE {cell} END"
    )


def _date(source: Input, column: str, cell: str, steps: list[str]) -> Reading:
    """A date becomes `YYYY-MM-DD hh:mm:ss.ffffff`, which sorts as time does."""
    # PostgreSQL writes a typed date in the session's style and zone, and reads that text back.
    probe, zoned = _as_typed(column, "20010203"), "CAST(CAST('20010203' AS TIMESTAMPTZ) AS TEXT)"
    written = f"CAST({column} AS TEXT)"
    moment = (
        f"CASE WHEN {probe} = {zoned} THEN CAST('2000-01-01' AS TIMESTAMP) + (CAST({written} AS"
        f" TIMESTAMPTZ) - CAST('2000-01-01 00:00+00' AS TIMESTAMPTZ)) ELSE CAST({written} AS"
        " TIMESTAMP) END"
    )
    typed = f"{probe} NOT LIKE '20010203%'"
    day, time = (f"CAST(CAST({moment} AS {part}) AS TEXT)" for part in ("DATE", "TIME"))
    steps.append(
        f"CASE WHEN {typed} AND {cell} NOT LIKE '%infinity' THEN {day} || ' ' || {time}"
        f" ELSE {cell} END"
    )
    day_first = "CAST(CAST('20010203' AS DATE) AS TEXT) LIKE '03%'"
    first, second = f"substr({cell}, 1, 2)", f"substr({cell}, 4, 2)"
    own = {"dmy": "1 = 1", "mdy": "1 = 0"}.get(source.date_order or "", "CAST(NULL AS BOOLEAN)")
    steps.append(
        f"CASE WHEN replace(replace({cell}, '.', '-'), '/', '-') NOT LIKE '__-__-____%' THEN {cell}"
        f" ELSE substr({cell}, 7, 4) || '-'"
        f" || CASE CASE WHEN {typed} THEN {day_first} ELSE {own} END"
        f" WHEN 1 = 1 THEN {second} || '-' || {first} WHEN 1 = 0 THEN {first} || '-' || {second}"
        f" ELSE '?' END || substr({cell}, 11) END"
    )
    steps.append(f"replace(replace(replace(rtrim({cell}, 'z'), '+00:00', ''), 't', ' '), '/', '-')")
    steps.append(
        f"CASE WHEN {cell} LIKE '%+00' THEN substr({cell}, 1, length({cell}) - 3) ELSE {cell} END"
    )
    value = f"{cell} || substr('0000-00-00 00:00:00.000000', length({cell}) + 1)"
    figures = (
        f"substr({cell}, {part})"
        for part in ("1, 4", "6, 2", "9, 2", "12, 2", "15, 2", "18, 2", "21")
    )
    readable = (
        f"length({cell}) >= 10 AND length({cell}) <> 12"
        f" AND {value} LIKE '____-__-__ __:__:__.______'"
        f" AND ltrim({' || '.join(figures)}, '{_DIGITS}') = ''"
    )
    return Reading(steps, value, readable)


def days(moment: str) -> str:
    """Days since 1970, from `YYYY-MM-DD hh:mm:ss.ffffff`: the two share no function for dates."""
    year, month, day, hours, minutes = (
        f"CAST(substr({moment}, {start}, {length}) AS INTEGER)"
        for start, length in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2))
    )
    # Years start in March here, so that a leap day comes last. These divisions drop the remainder.
    years, months = f"({year} - (14 - {month}) / 12)", f"({month} + 9 - ({month} + 9) / 12 * 12)"
    seconds = f"{hours} * 3600 + {minutes} * 60 + CAST(substr({moment}, 18) AS {DOUBLE})"
    return (
        f"{years} * 1461 / 4 - {years} / 100 + {years} / 400\n"
        f"        + (153 * {months} + 2) / 5 + {day} - 719469\n"
        f"        + ({seconds}) / 86400"
    )
