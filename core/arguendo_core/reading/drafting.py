"""A first study schema, drafted from one table for a person to correct."""

import logging
import textwrap
from pathlib import Path
from typing import Any

import tomli_w

from arguendo_core.data.printing import printed
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError, InputError
from arguendo_core.reading import identifiers, meaning
from arguendo_core.reading.field import Field
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.notation import EITHER, OTHER_MARK, WITH_LETTERS
from arguendo_core.reading.opening import read
from arguendo_core.reading.target import classes_of

log = logging.getLogger("arguendo.reading")

_INTRODUCTION = """\
# A study schema. Check it, then give it as --schema, or name it in a plan.
# It is sent to every site and kept in the model file. To choose the rows, add a line such as
# where = ["age >= 18"] above the first section. A column may have:
#   type = "number", "date", "category" or "ignore"
#   names = ["cholesterol"]          other headers for it
#   missing = ["0", "not taken"]     codes for a missing value
#   aliases = { male = ["m", "1"] }  other spellings of a category
#   label = "Serum sodium"           what people read in place of its name
#   unit = "mmol/L"                  what its numbers count; durations are converted to "days" etc.
#   range = [50, 700]                its plausible values, for noise and for dummy rows
#   categories = ["I", "II", "III"]  all that it may hold; add ordered = true if they rise
#   from = "weight / height ** 2"    how each site works it out from other columns
"""


def draft(path: Path, target: str | None = None, study: StudySchema | None = None) -> str:
    """TOML that holds the settings of `study` and a type for every column, but no cell."""
    study = study or StudySchema()
    sheet = read(path, study, every_row=True)
    if not isinstance(sheet, FlatSheet):
        raise InputError(f"{path} has nested rows, and a schema is drafted from a flat table.")
    labels = None if target is None else sheet.field(target)
    read_as, sections = dict[str, set[str]](), []
    for field in (field for field in sheet.fields.values() if not field.settings.derivation):
        settings = field.settings.model_dump(mode="json", exclude_defaults=True)
        guess, remark = _guess_target(field) if field is labels else _guess(field)
        for name in {"decimal", "date_order"} & guess.keys():
            read_as.setdefault(name, set()).add(guess.pop(name))
        comment = textwrap.fill(remark, 98, initial_indent="# ", subsequent_indent="# ")
        section = tomli_w.dumps({"columns": {field.name: guess | settings}})
        sections.append(f"{comment}\n{section}".lstrip())
    for name, own in study.columns.items():
        if own.derivation:
            settings = own.model_dump(mode="json", exclude_defaults=True, exclude={"derivation"})
            settings = {"from": printed(own.derivation), **settings}
            sections.append(tomli_w.dumps({"columns": {name: settings}}))
    general = study.model_dump(mode="json", exclude_defaults=True, exclude={"columns"})
    general |= {"where": [*map(printed, study.where)]} if study.where else {}
    # With a type, each cell is read by itself, so what the whole column showed is written down.
    if found := {name: ways.pop() for name, ways in sorted(read_as.items()) if len(ways) == 1}:
        general["read"] = found | general.get("read", {})
    introduction = _INTRODUCTION + tomli_w.dumps({"version": study.version, **general})
    return "\n".join([introduction, *sections])


def _guess_target(field: Field) -> tuple[dict[str, Any], str]:
    try:
        classes_of(field)
    except DataError:
        guess, _ = _guess(field)
        if guess.get("type") != "number":
            raise
        return guess, "The target. It holds no classes, so its outcome is number, count or time."
    return {"type": "category"}, "The target."


def _guess(field: Field) -> tuple[dict[str, Any], str]:
    if field.settings.categories:
        return {}, ""
    if field.stored.order:
        return {"categories": field.stored.order, "ordered": True}, ""
    if field.settings.type:
        return {}, ""
    try:
        meaning.check_repeats(field)
        column = meaning.describe(field)
        if column.kind in ("number", "date") and not column.identifier:
            field.numbers() if column.kind == "number" else field.dates()
    except DataError as error:
        log.warning("%s", error)
        return {}, f"To settle: {error.public.removeprefix('its ')}."
    if column.kind is None:
        return {}, "No values in this file."
    if column.notation == "hours" and field.values.has(WITH_LETTERS):
        return {}, "Durations, which are read as hours with no type."
    rows = len(field.context.grid.rows)
    if column.identifier and identifiers.is_identifier(field.name, [rows], [rows]):
        return {"type": "ignore"}, f'Likely an identifier. To use it, set type = "{column.kind}".'
    guess: dict[str, Any] = {"type": column.kind.value}
    if column.kind == "date" and column.notation:
        guess["date_order"] = column.notation
    if column.kind == "number" and field.context.in_doubt():
        other = OTHER_MARK[field.decimals]
        signs = other + ("." if field.context.grid.layout.delimiter == ";" else "")
        guess |= {"decimal": field.decimals} if field.written(EITHER.format(signs)).any() else {}
    if column.missing:
        return guess | {"missing": column.missing}, "This looks like a code for a missing value."
    return guess, "Mixes numbers and words." if column.mixed else ""
