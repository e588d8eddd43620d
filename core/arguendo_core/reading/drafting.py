"""A first study schema, drafted from one table for a person to correct."""

import logging
import textwrap
from pathlib import Path
from typing import Any

import tomli_w

from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError, InputError
from arguendo_core.reading import identifiers, meaning
from arguendo_core.reading.field import Field
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.notation import WITH_LETTERS
from arguendo_core.reading.opening import read
from arguendo_core.reading.target import classes_of

log = logging.getLogger("arguendo.reading")

_INTRODUCTION = """\
# A study schema. Check it, then pass it to `arguendo run` with --schema.
# It is sent to every site and kept in the model file. A column may have:
#   type = "number", "date", "category" or "ignore"
#   names = ["cholesterol"]          other headers for it
#   missing = ["0", "not taken"]     codes for a missing value
#   aliases = { male = ["m", "1"] }  other spellings of a category
#   categories = ["I", "II", "III"]  all that it may hold; add ordered = true if they rise
"""


def draft(path: Path, target: str | None = None, study: StudySchema | None = None) -> str:
    """TOML that holds the settings of `study` and a type for every column, but no cell."""
    study = study or StudySchema()
    sheet = read(path, study)
    if not isinstance(sheet, FlatSheet):
        raise InputError(f"{path} has nested rows, and a schema is drafted from a flat table.")
    labels = None if target is None else sheet.field(target)
    if labels is not None:
        classes_of(labels)
    general = study.model_dump(mode="json", exclude_defaults=True, exclude={"columns"})
    sections = [_INTRODUCTION + tomli_w.dumps({"version": study.version, **general})]
    for field in sheet.fields.values():
        settings = field.settings.model_dump(mode="json", exclude_defaults=True)
        guess, remark = ({"type": "category"}, "The target.") if field is labels else _guess(field)
        comment = textwrap.fill(remark, 98, initial_indent="# ", subsequent_indent="# ")
        section = tomli_w.dumps({"columns": {field.name: guess | settings}})
        sections.append(f"{comment}\n{section}".lstrip())
    return "\n".join(sections)


def _guess(field: Field) -> tuple[dict[str, Any], str]:
    if field.settings.type or field.settings.categories:
        return {}, ""
    try:
        column = meaning.describe(field)
        if column.kind == "number" and not column.identifier:
            field.numbers()
    except DataError as error:
        log.warning("%s", error)
        return {}, f"To settle: {error.public.removeprefix('its ')}."
    if column.kind is None:
        return {}, "No values in this file."
    if column.kind == "number" and field.as_hours is not None and field.values.has(WITH_LETTERS):
        return {}, "Durations, which are read as hours with no type."
    rows = len(field.context.grid.rows)
    if column.identifier and identifiers.is_identifier(field.name, [rows], [rows]):
        return {"type": "ignore"}, f'Likely an identifier. To use it, set type = "{column.kind}".'
    return {"type": column.kind.value}, "Mixes numbers and words." if column.mixed else ""
