"""A target of numbers, counts or times, with the event or exposure column that goes with it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.families import FAMILIES
from arguendo_core.families.log_linear import negatives
from arguendo_core.reading import meaning, vocabulary
from arguendo_core.reading.field import Field
from arguendo_core.reading.grid import Floats

_EVENT_CODES = {
    word: float(word == pair[0])
    for pair in (*vocabulary.BOOLEANS, ("event", "censored"))
    for word in pair
}
_WILD = 10  # how many times the spread of nearly all the values a wild one lies beyond them


def profile(
    find: Callable[[str], Field],
    target: str,
    response: Response,
    columns: tuple[ColumnProfile, ...],
) -> Profile:
    """`columns` are all but the target."""
    field, values = find(target), read(find, target, response)
    if np.isnan(values[0]).all():
        raise field.error("the target has no values. Fill it in.", "has no values")
    unknown = np.isnan(values.sum(axis=0))
    if left_out := int(unknown.sum()):
        lacking = field if np.isnan(values[0, unknown.argmax()]) else _second(find, response)
        rows = text.count(left_out, "row")
        lacking.warn(f"no usable value, so the row is left out ({rows} in all).", unknown)
    if unknown.all():
        second = _second(find, response)
        raise second.error("no row with a target has a value. Fill it in.", "has no values")
    _warn_of_wild(field, values[0])
    if response.event or response.exposure:
        name = (second := _second(find, response)).name
        own = ColumnProfile(name, Kind.NUMBER, notation=meaning.notation_of(second))
        kept = [own] if response.exposure else []
        columns = (*(column for column in columns if column.name != name), *kept)
    return Profile(field.name, (), columns, len(unknown) - left_out, left_out)


def examples(
    find: Callable[[str], Field],
    schema: Schema,
    response: Response,
    table: Table,
    ids: NDArray[np.int64],
) -> Examples:
    """The rows that have an outcome."""
    values = read(find, schema.target, response)
    labels = Categories(np.zeros(table.size, dtype=np.int32), schema.classes)
    known = np.flatnonzero(~np.isnan(values).any(axis=0))
    return Examples(table, labels, ids, outcomes=values).take(known)


def _second(find: Callable[[str], Field], response: Response) -> Field:
    return find(response.event or response.exposure)


def read(find: Callable[[str], Field], target: str, response: Response) -> Floats:
    """Part × row, with NaN for what is missing."""
    field = find(target)
    values = _numbers(field, f"--outcome {response.outcome}")
    family = FAMILIES[response.outcome]()
    for invalid in family.invalid(values):
        field.refuse(invalid.rows, invalid.advice, invalid.public)
        values = np.where(invalid.rows, np.nan, values)
    if response.event:
        return np.array([values, _events(find(response.event))])
    if response.exposure:
        return np.array([values, _exposures(find(response.exposure), values)])
    return np.array([values, np.ones(len(values))] if "exposure" in family.options else [values])


def _check_used(field: Field, option: str) -> None:
    if field.settings.type == "ignore":
        message = f"the study schema ignores this column, and {option} needs it."
        raise field.error(message, "is ignored by the study")


def _numbers(field: Field, option: str) -> Floats:
    _check_used(field, option)
    if field.labelled:
        field = replace(field, column=Column(field.name, Kind.NUMBER))
    unreadable = not field.alone and np.isinf(field.as_numbers).any()
    if field.settings.type == "date" or (unreadable and meaning.mostly_dates(field)):
        raise field.error(
            f"{option} needs numbers, and these are dates. Add a column with the days from each "
            "row's start, and use that.",
            f"holds dates, and {option} needs numbers",
        )
    return field.numbers()


def _exposures(field: Field, counts: Floats) -> Floats:
    values = _numbers(field, "--exposure")
    invalid = negatives(values, "an exposure")
    field.refuse(invalid.rows, invalid.advice, invalid.public)
    field.refuse(
        (values == 0) & (counts > 0),
        "the exposure is 0, and the count is not. Correct one of them.",
        "is 0 where the count is not",
    )
    return np.where(values > 0, values, np.nan)  # such a row tells nothing


def _events(field: Field) -> Floats:
    _check_used(field, "--event")
    field = replace(field, column=Column(field.name, Kind.CATEGORY, tuple(_EVENT_CODES)))
    cells = field.keyed[0]
    codes = [_EVENT_CODES.get(vocabulary.key(name), np.inf) for name in cells.names]
    events: Floats = np.where(field.blank, np.nan, np.array([*codes, np.nan])[cells.codes])
    field.refuse(
        np.isinf(events),
        "unknown event code. Write 1 for an event and 0 for a censored row, or yes and no. A "
        'study schema can translate other codes, as in aliases = { yes = ["2"], no = ["1"] } '
        "for the column. Competing events are not handled.",
        "has an event code other than 1 and 0, or yes and no",
    )
    return np.where(np.isinf(events), np.nan, events)


def _warn_of_wild(field: Field, values: Floats) -> None:
    known = np.sort(values[~np.isnan(values)])
    tail = len(known) // 100 + 1
    if len(known) < 10 or not (far := _WILD * (known[-tail - 1] - known[tail])):
        return
    wild = (values < known[tail] - far) | (values > known[-tail - 1] + far)
    rows = text.count(int(wild.sum()), "row")
    field.warn(f"this value lies far beyond the others ({rows} in all). Check it.", wild)
