"""SQL that reads one cell, whether its column is typed or holds the text of a CSV file.

Everything here means the same in SQLite and in PostgreSQL.
"""

import math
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
    column = 'data."' + source.column.name.replace('"', '""') + '"'
    steps = [*_key_steps(source, column, cell), _meaning(source, cell)]
    if source.column.kind is Kind.NUMBER:
        return _number(source, column, cell, steps)
    if source.column.kind is Kind.DATE:
        return _date(source, cell, steps)
    return Reading(steps, cell)


def _key_steps(source: Input, column: str, cell: str) -> Iterator[str]:
    """As `text.key`. `lower` may know only ASCII, so other letters are replaced one by one."""
    spaced = f"CAST({column} AS TEXT)"
    for blank in BLANKS:
        spaced = f"replace({spaced}, {blank}, ' ')"
    if source.spaced:
        spaced = (
            f"replace(replace(replace({spaced}, ' ', tab || lf), lf || tab, ''), tab || lf, ' ')"
        )
    if foldings := source.foldings():
        yield f"trim({spaced})"
        yield from _replacing(cell, foldings)
        yield f"lower({cell})"
    else:
        yield f"lower(trim({spaced}))"
    yield from _replacing(cell, source.compositions())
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


def _meaning(source: Input, cell: str) -> str:
    aliases = "".join(
        f" WHEN {cell} = {string(alias)} THEN {string(name)}"
        for alias, name in sorted(source.aliases.items())
        if alias != name
    )
    return f"CASE{aliases} WHEN {cell} IN {strings(source.missing)} THEN NULL ELSE {cell} END"


def _number(source: Input, column: str, cell: str, steps: list[str]) -> Reading:
    if source.decimal_comma:
        steps.append(f"replace({cell}, ',', '.')")
    # SQLite drops digits when it writes a double as text. PostgreSQL does not, and there the text
    # makes a 4-byte 2.3 the same as any other 2.3.
    value = (
        f"CASE WHEN {_IN_SQLITE} AND {cell} = CAST({column} AS TEXT)"
        f" THEN CAST({column} AS {DOUBLE}) ELSE CAST({cell} AS {DOUBLE}) END"
    )
    if source.codes:
        codes = ", ".join(map(number, source.codes))
        value = f"CASE WHEN CAST({cell} AS {DOUBLE}) IN ({codes}) THEN NULL ELSE {value} END"
    # SQLite would read any text as a number: 0 for a word, and 1 for 1,5.
    unsigned = f"ltrim(replace(replace({cell}, 'e-', ''), 'e+', ''), '+-')"
    readable = f"ltrim({unsigned}, '{_DIGITS}.e') = '' AND ltrim({cell}, '+-.e') <> ''"
    return Reading(steps, value, readable)


def _date(source: Input, cell: str, steps: list[str]) -> Reading:
    """A date becomes `YYYY-MM-DD hh:mm:ss.ffffff`, which sorts as time does."""
    if source.date_order:
        first, second = f"substr({cell}, 1, 2)", f"substr({cell}, 4, 2)"
        day, month = (first, second) if source.date_order == "dmy" else (second, first)
        steps.append(
            f"CASE WHEN replace(replace({cell}, '.', '-'), '/', '-') LIKE '__-__-____%'"
            f" THEN substr({cell}, 7, 4) || '-' || {month} || '-' || {day} || substr({cell}, 11)"
            f" ELSE {cell} END"
        )
    steps.append(f"replace(replace(replace(rtrim({cell}, 'z'), '+00:00', ''), 't', ' '), '/', '-')")
    steps.append(
        f"CASE WHEN {cell} LIKE '%+00' THEN substr({cell}, 1, length({cell}) - 3) ELSE {cell} END"
    )
    value = f"{cell} || substr('0000-00-00 00:00:00.000000', length({cell}) + 1)"
    readable = (
        f"length({cell}) >= 10 AND {value} LIKE '____-__-__ __:__:__.______'"
        f" AND ltrim({cell}, '{_DIGITS}-: .') = '' AND ltrim(substr({cell}, 21), '{_DIGITS}') = ''"
    )
    return Reading(steps, value, readable)
