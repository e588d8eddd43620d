"""A target of numbers, counts or times, with the event or exposure column that goes with it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data import headings
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Categories
from arguendo_core.errors import DataError
from arguendo_core.families import FAMILIES
from arguendo_core.families.log_linear import negatives
from arguendo_core.reading import endings, meaning, notation
from arguendo_core.reading.field import Field
from arguendo_core.reading.grid import Floats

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
    if response.event and (fault := _lost_rows(values, field, find(response.event))):
        raise DataError(f"{field.context.grid.origin}: {fault}.", f"its {fault}")
    unknown, left_out = np.isnan(values[:2].sum(axis=0)), int(np.isnan(values.sum(axis=0)).sum())
    if unknown.any():
        lacking = field if np.isnan(values[0, unknown.argmax()]) else _second(find, response)
        rows = text.count(int(unknown.sum()), "row")
        lacking.warn(f"no usable value, so the row is left out ({rows} in all).", unknown)
    if unknown.all():
        second = _second(find, response)
        raise second.error("no row with a target has a value. Fill it in.", "has no values")
    if left_out == len(unknown):
        problem = f"has no entry before the exit in {field.name!r}"
        raise find(response.entry).error(f"it {problem}. Give each row's start.", problem)
    _warn_of_wild(field, values[0])
    names = {find(name).name for name in response.columns}
    columns = tuple(column for column in columns if column.name not in names)
    if response.exposure:
        second = find(response.exposure)
        columns += (ColumnProfile(second.name, Kind.NUMBER, notation=meaning.notation_of(second)),)
    return Profile(field.name, (), columns, len(unknown) - left_out, left_out)


def _lost_rows(values: Floats, time: Field, event: Field) -> str:
    times, events = values[:2]
    if not (times[events == 0] > 0).any():  # a 0 stands for a time that is not known
        times = np.where(events == 0, np.nan, times)
    return endings.fault(endings.counted(np.array([times, events])), time.name, event.name)


def check_header(find: Callable[[str], Field], target: str, response: Response) -> None:
    """Refuse what the columns' names and types leave in doubt."""
    if response.cause:
        endings.censored_words(find(response.event), response.cause)
    elif response.event:
        endings.codes_of(find(response.event))
    if length := target if response.event else response.exposure:
        check_unit(find(length), by_cell=False)
    if response.entry:
        check_unit(_in_unit_of(find(target), find(response.entry)), by_cell=False)


def check_unit(field: Field, by_cell: bool = True) -> Mask:
    """Refuse durations as a time or an exposure with no unit. Gives the rows that have one."""
    rows = np.zeros_like(field.blank)
    if field.time_unit:
        return rows
    if by_cell and np.isinf(field.as_numbers).any():
        rows = np.isinf(field.as_numbers) & np.isfinite(field.as_durations)
        if field.settings.type == "number":  # it drops a unit such as that of "3 days"
            rows &= field.written(notation.LIKE_DURATION) | ~field.written(notation.WITH_UNIT)
    whose, example = "to count them in", 'as in unit = "days"'
    if field.model_unit is not None:
        whose = "that the model was learned in. Release 0.2.0 took durations for hours"
        example = "as the unit"
    advice = (
        f"holds durations, and no unit is stated {whose}. Write it in a study schema (--schema), "
        f"{example} under {headings.section(field.name)}"
    )
    if field.stored.unit == "hours":  # the column's type is no one row's
        raise field.error(f"it {advice}.", advice)
    field.refuse(rows, f"it {advice}.", advice)
    return rows


def _second(find: Callable[[str], Field], response: Response) -> Field:
    return find(response.event or response.exposure)


def read(find: Callable[[str], Field], target: str, response: Response) -> Floats:
    """Part × row, with NaN for what is missing."""
    field = find(target)
    values = numbers_for(field, f"--outcome {response.outcome}", needs_unit=bool(response.event))
    family = FAMILIES[response.outcome]()
    for invalid in family.invalid(values):
        field.refuse(invalid.rows, invalid.advice, invalid.public)
        values = np.where(invalid.rows, np.nan, values)
    values = meaning.without_sentinels(field, values)
    if response.event:
        _check_used(find(response.event), "--event")
        late = [_entries(find(response.entry), field, values)] if response.entry else []
        return np.array([values, endings.read(find(response.event), response.cause), *late])
    if response.exposure:
        return np.array([values, _exposures(find(response.exposure), values)])
    return np.array([values, np.ones(len(values))] if "exposure" in family.options else [values])


def kinds(find: Callable[[str], Field], response: Response) -> Categories | None:
    """For `Examples.kinds`: the kinds of event, where they compete."""
    return endings.causes(find(response.event), response.cause)[0] if response.cause else None


def _check_used(field: Field, option: str) -> None:
    if field.settings.type == "ignore":
        message = f"the study schema ignores this column, and {option} needs it."
        raise field.error(message, "is ignored by the study")


def numbers_for(field: Field, option: str, needs_unit: bool) -> Floats:
    _check_used(field, option)
    if field.labelled:
        field = replace(field, column=Column(field.name, Kind.NUMBER))
    unreadable = not field.alone and np.isinf(field.as_numbers).any()
    if field.settings.type == "date" or (unreadable and meaning.mostly_dates(field)):
        raise field.error(
            f"{option} needs numbers, and these are dates. In a study schema, derive the days "
            'from each row\'s start, as in from = "end - start", and use that column.',
            f"holds dates, and {option} needs numbers",
        )
    if needs_unit:
        return np.where(check_unit(field), np.nan, field.numbers())
    return field.numbers()


def _in_unit_of(target: Field, entry: Field) -> Field:
    own, unit = entry.time_unit, target.time_unit
    if own and unit and own != unit:
        problem = f"is in {own}, and {target.name!r} is in {unit}"
        raise entry.error(f"it {problem}. Give the entry in the target's unit.", problem)
    return replace(entry, settings=entry.settings.model_copy(update={"unit": own or unit}))


def _entries(field: Field, target: Field, times: Floats) -> Floats:
    """As in R, a row with no entry, or with no time after it, is left out."""
    field = _in_unit_of(target, field)
    values = meaning.without_sentinels(field, numbers_for(field, "--entry", needs_unit=True))
    rows = text.count(int((values > times).sum()), "row")
    field.refuse(
        values > times,
        f"the entry is after the exit in {target.name!r} ({rows} in all). Both count from the same "
        "start, so the target is the time at exit, and not the length of follow-up. Correct them.",
        f"has an entry after the exit in {target.name!r}",
    )
    for lost, problem in (
        (
            np.isnan(values) & ~np.isnan(times),
            "no entry (write 0 for a row at risk from the start)",
        ),
        (values == times, "no time at risk, as the entry is the exit"),
    ):
        rows = text.count(int(lost.sum()), "row")
        told = f"has rows with {problem}, which are left out"
        field.warn(f"{problem}, so the row is left out ({rows} in all).", lost, told)
    return np.where(values < times, values, np.nan)


def _exposures(field: Field, counts: Floats) -> Floats:
    values = numbers_for(field, "--exposure", needs_unit=True)
    invalid = negatives(values, "an exposure")
    field.refuse(invalid.rows, invalid.advice, invalid.public)
    field.refuse(
        (values == 0) & (counts > 0),
        "the exposure is 0, and the count is not. Correct one of them.",
        "is 0 where the count is not",
    )
    values = meaning.without_sentinels(field, values)
    return np.where(values > 0, values, np.nan)  # such a row tells nothing


def _warn_of_wild(field: Field, values: Floats) -> None:
    known = np.sort(values[~np.isnan(values)])
    tail = len(known) // 100 + 1
    if len(known) < 10 or not (far := _WILD * (known[-tail - 1] - known[tail])):
        return
    wild = (values < known[tail] - far) | (values > known[-tail - 1] + far)
    rows = text.count(int(wild.sum()), "row")
    field.warn(
        f"this value lies far beyond the others ({rows} in all). Check it.",
        wild,
        "has values far beyond the others",
    )
