"""What expressions take a column for where the study schema does not say, and whether it is so.

Under noise a cell that cannot be read is missing, so a wrong guess would empty a cohort in silence.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.data import declared, headings
from arguendo_core.data.profile import CellKind, column_of
from arguendo_core.data.schema import Kind
from arguendo_core.data.study import StudySchema

NOUNS = {Kind.NUMBER: "numbers", Kind.DATE: "dates", Kind.CATEGORY: "text"}


def guessed(study: StudySchema, columns: Iterable[str]) -> list[str]:
    """The raw columns behind these and the criteria whose kind, or order of day and month, is open.

    Any cell can be read as a category, or tested for yes and no.
    """
    derivations, found = study.derivations, []
    derived = filter(derivations.get, columns)
    for name in sorted(derivations.raw([*derived, *derivations.tested])):
        column = derivations.inputs[name]
        unordered = column.kind is Kind.DATE and not study.read.date_order
        if unordered or (_is_open(study, name) and column.kind is not Kind.CATEGORY):
            found.append(name)
    return found


def _is_open(study: StudySchema, name: str) -> bool:
    settings, column = study.column(name)[1], study.derivations.inputs[name]
    measured = settings.unit or settings.range
    return not (declared.kind_of(study, name) or measured or column.spellings)


def for_counting(study: StudySchema, names: Iterable[str]) -> StudySchema:
    """A schema under which to count these columns' kinds of cell, in every row.

    As a date's, their cells keep their units, and a code does not give way to its label.
    """
    columns = {name: own for name, own in study.columns.items() if not own.derivation}
    columns |= {name: study.column(name)[1].model_copy(update={"type": "date"}) for name in names}
    return study.model_copy(update={"where": (), "columns": columns})


def fault(study: StudySchema, name: str, counts: ArrayLike) -> str:
    """What is amiss, if anything, with a `guessed` column of so many cells of each `CellKind`."""
    taken, held = study.derivations.inputs[name].kind, column_of(name, counts)
    if held and held.kind is not taken and _is_open(study, name):
        advice = f'Write type = "{held.kind}" under {headings.section(name)}, or confirm "{taken}"'
        if study.column(name)[1].type == "ignore":
            advice += ". To keep it ignored, give numbers a range, or put dates in date()"
        return (
            f"column {name!r} holds {NOUNS[held.kind]}, and the study schema's expressions take it "
            f"for {NOUNS[taken]}. {advice}"
        )
    one_way = np.asarray(counts)[[CellKind.DAY_FIRST, CellKind.MONTH_FIRST]]
    if taken is Kind.DATE and one_way.any() and not study.read.date_order:
        return (
            f"the dates of column {name!r} do not start with the year, so one such as 03/04/2024 "
            f'would be missing. Write date_order = "{("dmy", "mdy")[one_way.argmax()]}" under '
            "[read] in the study schema"
        )
    return ""
