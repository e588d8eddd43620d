"""The target column: what it may hold, and its cells as the agreed classes."""

from dataclasses import replace

import numpy as np

from arguendo_core import text
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.table import Categories
from arguendo_core.reading import identifiers, meaning, vocabulary
from arguendo_core.reading.field import Field
from arguendo_core.reading.grid import Floats
from arguendo_core.reading.meaning import SMALL_CODES
from arguendo_core.reading.vocabulary import FEW

MAX_CLASSES = 1_000
_OUTCOMES = "Add --outcome number, --outcome count, or --outcome time with --event COLUMN"


def _class_codes(distinct: Floats, rows: int) -> bool:
    if not meaning.whole(distinct):
        return len(distinct) <= FEW and rows >= 4 * len(distinct)
    counted = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    repeated = len(distinct) <= SMALL_CODES and rows >= 2 * len(distinct)
    return meaning.small_codes(distinct) or repeated or bool(counted and rows >= 5 * len(distinct))


def classes_of(field: Field) -> tuple[str, ...]:
    """Class names leave the site, so measurements and people's names must not pass for classes."""
    if field.settings.type == "ignore":
        raise field.error("the study schema ignores the target.", "is ignored by the study")
    field = replace(field, column=Column(field.name, Kind.CATEGORY))
    cells = field.categories() if field.listed else field.keyed[0]
    classes, rows = len(cells.names), int((cells.codes >= 0).sum())
    if not rows:
        raise field.error("the target has no values. Fill it in.", "has no values")
    if field.listed:
        return tuple(sorted(field.listed.values()))
    if not field.words.codes:
        values = field.dates() if meaning.mostly_dates(field) else field.as_numbers
        distinct = np.unique(values[np.isfinite(values)])
        if classes > SMALL_CODES and (field.unit or field.as_hours is not None):
            continuous = True
        else:
            continuous = 2 * len(distinct) >= classes and not _class_codes(distinct, rows)
        if continuous:
            raise field.error(
                f"the target is continuous. {_OUTCOMES}. If these are classes, set "
                'type = "category" for the column.',
                f"is continuous, so it cannot be the target as it is. {_OUTCOMES}",
            )
    named = identifiers.named(field.name) and not field.words.codes
    if classes > MAX_CLASSES or (2 * classes > rows and (classes > SMALL_CODES or named)):
        raise field.error(
            f"the target has {classes:,} different values in {text.count(rows, 'row')}. Add "
            "a column that groups the values, or choose another.",
            "has too many different values to be the target",
        )
    meaning.warn_of_lookalikes(field)
    return tuple(sorted(field.keyed[1].values()))


def codes_of(field: Field, classes: tuple[str, ...]) -> tuple[str, ...]:
    """The code of each class, if each is the label of just one."""
    labels = {code: text.key(label) for code, label in field.stored.labels.items()}
    found = [[code for code in labels if labels[code] == text.key(name)] for name in classes]
    return tuple(codes[0] for codes in found) if {*map(len, found)} == {1} else ()


def labels_of(field: Field, classes: tuple[str, ...]) -> Categories:
    """Each row's class, or -1. A class that is none of `classes` keeps its own spelling."""
    agreed = {text.key(name): name for name in classes}
    field = replace(
        field, column=Column(field.name, Kind.CATEGORY, classes, vocabulary.pair_of(agreed))
    )
    cells, spellings = field.categories() if field.listed else field.keyed[0], field.keyed[1]
    meant = (
        agreed.get(k) or agreed.get(vocabulary.key(k), spellings.get(k, k)) for k in cells.names
    )
    names = Categories.of([*meant, None])
    return Categories(names.codes[cells.codes], names.names)
