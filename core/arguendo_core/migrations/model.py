"""model.json, from versions 1 and 2 to version 3.

Version 2 only added keys to version 1, and version 3 adds a column's `numeric_codes`,
an exposure's notation and `open_ended`.
"""

from dataclasses import replace

from arguendo_core.data import durations
from arguendo_core.data.schema import Column
from arguendo_core.data.study import StudySchema
from arguendo_core.families.base import Family


def upgraded_study(study: StudySchema, version: int, nested: bool) -> StudySchema:
    """A model's study schema. The flat tables behind version 1 had 345.10 read as 345.1."""
    if version > 1 or nested:
        return study
    columns = {
        name: column.model_copy(update={"numeric_codes": column.type == "category"})
        for name, column in study.columns.items()
    }
    return study.model_copy(update={"columns": columns})


def upgraded_columns(
    columns: tuple[Column, ...], family: Family, version: int
) -> tuple[Column, ...]:
    """Before version 3 an exposure needed no unit: any duration was read as hours."""
    return tuple(
        replace(column, notation=durations.UNSTATED)
        if version < 3 and column.name == family.exposure
        else column
        for column in columns
    )


def is_open_ended(family: Family, version: int) -> bool:
    """Before version 3 a baseline ended among the events, and the end of follow-up was not kept."""
    return version < 3 and bool(family.baseline_times)
