"""Rules in words, by their columns' own names. `model.words` builds on it for people."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta

from arguendo_core import text
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Cells, Numbers
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule

_EPOCH = datetime(1970, 1, 1)
# What moves a terminal's cursor, breaks a line or turns the direction of the text after it.
_CONTROLS = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Without quotes, these categories would read as part of the rule around them.
_OUR_WORDS = re.compile(r"^(missing|known)$|^not |, | and ", re.IGNORECASE)
_NUMBER_WORDS = {">": "over ", ">=": "at least ", "<=": "at most ", "<": "under ", "=": ""}
_DATE_WORDS = {">": "after ", ">=": "on or after ", "<=": "on or before ", "<": "before ", "=": ""}
_ROUNDER_BY = 5  # digits, which a neighbouring double hardly ever saves by chance


def visible(line: str) -> str:
    """A line for a terminal, with its control characters written out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], line)


def spelling(key: str, column: Column) -> str:
    """A category as the sites write it."""
    return spelled(Values(column.name, frozenset({key})), column)[0]


def spelled(condition: Values, column: Column) -> list[str]:
    """A condition's categories as the sites write them."""
    spellings = {text.key(spelling): spelling for spelling in column.spellings}
    return [spellings.get(value, value) for value in sorted(condition.values)]


def describe_threshold(value: float, column: Column) -> str:
    if column.kind is Kind.DATE and -719_162 <= value < 2_932_897:  # the years 1 to 9999
        moment = _EPOCH + timedelta(days=value)
        return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return text.number(value)


def ordered_categories(column: Column, schema: Schema) -> tuple[str, ...]:
    """What the numbers 1, 2, ... stand for in a column of ordered categories. Otherwise none."""
    settings = schema.study.column(column.name)[1]
    return settings.categories if settings.ordered and column.kind is Kind.NUMBER else ()


def describe_value(value: float, column: Column, schema: Schema) -> str:
    if names := ordered_categories(column, schema):
        return unmistakable(names[min(max(round(value), 1), len(names)) - 1])
    return describe_threshold(value, column)


def describe_range(condition: Interval, schema: Schema) -> str:
    """What follows `COLUMN is`, in words that need no mathematics."""
    column = schema.by_name[condition.column]
    if names := ordered_categories(column, schema):
        passing = [n for at, n in enumerate(names, 1) if condition.low < at <= condition.high]
        if not passing:
            return "impossible"
        first, last = map(unmistakable, (passing[0], passing[-1]))
        if len(passing) == 1:
            return first
        if passing[0] == names[0]:
            return f"at most {last}"
        return f"at least {first}" if passing[-1] == names[-1] else f"{first} to {last}"
    bounds = _bounds(condition, column)
    words = _DATE_WORDS if column.kind is Kind.DATE else _NUMBER_WORDS
    return " but ".join(f"{words[sign]}{value}" for sign, value in bounds)


def describe_cell(cells: Cells, row: int, column: Column, schema: Schema) -> str:
    if isinstance(cells, Numbers):
        value = float(cells.values[row])
        return "missing" if math.isnan(value) else describe_value(value, column, schema)
    if (code := cells.codes[row]) < 0:
        return "missing"
    return unmistakable(spelling(cells.names[code], column))


def unmistakable(category: str) -> str:
    return f'"{category}"' if _OUR_WORDS.search(category) else category


def _bounds(condition: Interval, column: Column) -> list[tuple[str, str]]:
    """Signs and values. `x >= 60` is held as above the last double under 60, yet reads as typed."""
    if math.nextafter(condition.low, math.inf) == condition.high:
        return [("=", describe_threshold(condition.high, column))]
    bounds = []
    for bound, signs in ((condition.low, (">", ">=")), (condition.high, ("<=", "<"))):
        if math.isfinite(bound):
            above = math.nextafter(bound, math.inf) + 0.0
            rounder = len(text.number(above)) + _ROUNDER_BY < len(text.number(bound))
            bounds.append((signs[rounder], describe_threshold(above if rounder else bound, column)))
    return bounds


def _interval(condition: Interval, column: Column, name: str) -> str:
    *lower, (sign, value) = _bounds(condition, column)
    start = "".join(f"{low} {above.replace('>', '<')} " for above, low in lower)
    return f"{start}{name} {sign} {value}"


def _values(condition: Values, column: Column, name: str) -> str:
    names = list(map(unmistakable, spelled(condition, column)))
    if len(names) == 1:
        return f"{name} {'is not' if condition.negated else 'is'} {names[0]}"
    return f"{name} is {'none' if condition.negated else 'one'} of {{{', '.join(names)}}}"


def describe_condition(condition: Condition, schema: Schema, name: str = "") -> str:
    """`name` is what to call its column, if not by its own."""
    column, name = schema.by_name[condition.column], name or condition.column
    if condition.no_value:
        return f"{name} is missing" if condition.missing else "never"
    if condition.any_value:
        return f"{name} is known"
    if isinstance(condition, Interval) and ordered_categories(column, schema):
        phrase = f"{name} is {describe_range(condition, schema)}"
    elif isinstance(condition, Interval):
        phrase = _interval(condition, column, name)
    else:
        phrase = _values(condition, column, name)
    return f"{phrase} (or missing)" if condition.missing else phrase


def phrases(
    body: Body, schema: Schema, word: Callable[[Condition], str] | None = None
) -> list[str]:
    """The requirements of a body, all of which must hold. `word` may write each condition."""
    if isinstance(body, Conjunction):
        return [word(c) if word else describe_condition(c, schema) for c in body.conditions]
    if isinstance(body, Remainder):
        others = (" and ".join(phrases(e, schema, word)) or "always" for e in body.exceptions)
        return [*phrases(body.base, schema, word), *(f"not ({other})" for other in others)]

    def write_number(path: str, value: float) -> str:
        column = schema.by_name.get(f"max({path})") or schema.by_name.get(path)
        return describe_threshold(value, column) if column else text.number(value)

    return body.describe(write_number)


def describe_body(body: Body, schema: Schema) -> str:
    return " and ".join(phrases(body, schema)) or "always"


def describe_rule(rule: Rule, schema: Schema) -> str:
    return f"IF {describe_body(rule.body, schema)} THEN {rule.label}"
