"""Rules from plain words: what `wording` writes, and what a person would type."""

import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from arguendo_core import text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.errors import InputError
from arguendo_core.rules.rule import Conjunction
from arguendo_core.rules.wording import ordered_categories

# A name may itself hold "and" or a sign, so each of them is tried. This keeps that quick.
MAX_LENGTH = 2_000

_AND = re.compile(r" and ", re.IGNORECASE)
_OR_MISSING = re.compile(r" \(or (missing|not recorded)\)$", re.IGNORECASE)
_SIGN = re.compile(r"<=|>=|==|!=|[<>=≤≥]| is ", re.IGNORECASE)
_BETWEEN = re.compile(r"(.+?) ?(<=|≤|<) ?(.+)")
_SET = re.compile(r"(one|none) of \{(.*)\}", re.IGNORECASE)
_MEMBER = re.compile(r' ?(".*?"|[^,]+) ?(?:,|$)')
_SIGNS = {"≤": "<=", "≥": ">=", "==": "=", "is": "="}
_WORDS = {
    "at least": ">=",
    "at most": "<=",
    "over": ">",
    "under": "<",
    "after": ">",
    "before": "<",
    "on or after": ">=",
    "on or before": "<=",
}
_YES_OR_NO = {"no": ("<=", "0"), "yes": (">", "0")}  # in a column of 0 and 1
_WORDED = re.compile(rf"({'|'.join(_WORDS)}) (.+)", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_body(words: str, schema: Schema) -> Conjunction:
    """Read conditions joined by `and`, such as `age >= 60 and smoker is yes`."""
    try:
        if len(words) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
        body = Conjunction.of(_conditions(" ".join(words.split()), schema))
        if body.impossible:
            raise ValueError("no row could meet it")
    except ValueError as error:
        raise InputError(f"cannot read the rule {words[:200]!r}: {error}.") from None
    return body


def _conditions(words: str, schema: Schema) -> list[Condition]:
    """An `and` ends a condition only where another one follows."""
    joints = list(_AND.finditer(words))
    cuts = [joint for joint in joints if any(_readings(words[joint.end() :], schema))]
    conditions: list[Condition] = []
    start = 0
    for cut in (*cuts, None):
        part = words[start : cut and cut.start()]
        # Otherwise the `and` is within a column's name or a quoted category.
        if cut is None or (any(_readings(part, schema)) and not re.search(r'[ {]"[^"]*$', part)):
            conditions.append(_condition(part, schema))
            start = cut.end() if cut else start
    return conditions


def _column(name: str, schema: Schema) -> Column | None:
    """By its name, or by its label."""
    key = schema.study.key(name.strip())
    for column in schema.columns:
        if key in (text.key(column.name), text.key(schema.shown(column.name))):
            return column
    return None


def _readings(words: str, schema: Schema) -> Iterator[tuple[Column, list[tuple[str, str]]]]:
    """Each way to start with a column, with the signs and values that it is compared by."""

    def after(part: str) -> Iterator[tuple[Column, str, str]]:
        for sign in _SIGN.finditer(part):
            if column := _column(part[: sign.start()], schema):
                written = sign[0].strip().lower()
                yield column, _SIGNS.get(written, written), part[sign.end() :].strip()

    for column, sign, value in after(words):
        yield column, [(sign, value)]
    if (between := _BETWEEN.fullmatch(words)) and not _AND.search(between[1]):
        for column, sign, value in after(between[3]):
            yield column, [(">" if between[2] == "<" else ">=", between[1]), (sign, value)]


def _condition(words: str, schema: Schema) -> Condition:
    stem = _OR_MISSING.sub("", words)
    column, tests = next(_readings(stem, schema), (None, []))
    if column is None:
        raise ValueError(_no_column(stem, schema))
    categorical, (sign, value) = column.kind is Kind.CATEGORY, tests[0]
    known = Values(column.name, frozenset(), True) if categorical else Interval(column.name)
    condition: Condition
    if sign == "=" and value.lower() in ("missing", "not recorded"):
        gap = Values(column.name, frozenset()) if categorical else Interval(column.name, 0, 0)
        return replace(gap, missing=True)
    if sign == "=" and value.lower() in ("known", "recorded", "not missing"):
        condition = known
    elif not categorical:
        condition = _interval(column, tests, schema)
    elif sign in ("=", "!="):
        condition = _values(column, sign == "!=", value, schema)
    else:
        raise ValueError(
            f"{column.name!r} holds categories, so write `is`, or `is one of {{a, b}}`"
        )
    return replace(condition, missing=stem != words)


def _no_column(words: str, schema: Schema) -> str:
    if not (sign := _SIGN.search(words)):
        return f"{words!r} is not a condition such as `age > 60` or `smoker is yes`"
    name = words[: sign.start()].strip()
    close = difflib.get_close_matches(name, schema.by_name, 1)
    return f"there is no column {name!r} to test" + "".join(f" (is it {c!r}?)" for c in close)


def _unquoted(value: str) -> str:
    value = value.strip()
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] in "\"'" else value


def _values(column: Column, negated: bool, value: str, schema: Schema) -> Values:
    if value.lower().startswith("not "):
        negated, value = not negated, value[4:]
    members = [value]
    if listed := _SET.fullmatch(value):
        negated ^= listed[1].lower() == "none"
        members = _MEMBER.findall(listed[2])
    # Left alone, these would be taken for part of one category, which no row has.
    if any(
        re.search(r" and | or .+( is |[<>=])", m, re.IGNORECASE) and m == _unquoted(m)
        for m in members
    ):
        raise ValueError(
            f"{value!r} goes on to no column's condition. Only `and` joins conditions, and a "
            "category that holds it needs quotes"
        )
    settings = schema.study.column(column.name)[1]
    meant = {text.key(a): text.key(name) for name, all_ in settings.aliases.items() for a in all_}
    keys = frozenset(meant.get(key, key) for key in map(text.key, map(_unquoted, members)))
    if not keys or "" in keys:
        raise ValueError(f"{column.name!r} is compared with nothing")
    if settings.categories and not keys <= set(map(text.key, settings.categories)):
        raise ValueError(f"the categories of {column.name!r} are {', '.join(settings.categories)}")
    return Values(column.name, keys, negated)


def _interval(column: Column, tests: list[tuple[str, str]], schema: Schema) -> Interval:
    names = ordered_categories(column, schema)
    if unit := schema.study.column(column.name)[1].unit:
        ending = re.compile(rf"(?<=\d) ?{re.escape(unit.removesuffix('s'))}s?$")
        tests = [(sign, ending.sub("", value)) for sign, value in tests]
    sign, value = tests[0]
    if sign == "=" and column.kind is Kind.NUMBER and not names and value.lower() in _YES_OR_NO:
        tests = [_YES_OR_NO[value.lower()]]
    elif sign == "=" and text.key(value) not in map(text.key, names):
        if all(worded := [_WORDED.fullmatch(part) for part in value.split(" but ")]):
            tests = [(_WORDS[match[1].lower()], match[2]) for match in worded if match]
        elif " to " in value:
            tests = list(zip((">=", "<="), value.split(" to ", 1), strict=True))
    low, high = -math.inf, math.inf
    for sign, value in tests:
        if sign == "!=":
            raise ValueError(f"{column.name!r} is ordered, so test one range of it")
        number = _number(_unquoted(value), column, names)
        below = number - 1 if names else math.nextafter(number, -math.inf)
        if sign in (">", ">=", "="):
            low = max(low, number if sign == ">" else below)
        if sign in ("<", "<=", "="):
            high = min(high, below if sign == "<" else number)
    return Interval(column.name, low, high)


def _number(value: str, column: Column, names: tuple[str, ...]) -> float:
    try:
        if names:
            return [*map(text.key, names)].index(text.key(value)) + 1.0
        if column.kind is Kind.DATE:
            moment = datetime.fromisoformat(value)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)
        if math.isfinite(float(value)):
            return float(value)
    except ValueError:
        pass
    form = "a date such as 2020-12-31" if column.kind is Kind.DATE else "a number such as 2.5"
    wanted = f"one of {', '.join(names)}" if names else form
    raise ValueError(f"{column.name!r} must be compared with {wanted}, not {value!r}")
