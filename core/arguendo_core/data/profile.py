"""What a site says about its table before a run: its shape, and no cell but the class names."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.data.schema import Column, Kind

# In a description, the one class of all the rows whose own is too rare to be named.
RARE_CLASSES = "(rare classes)"


class CellKind(IntEnum):
    """What one cell is, by itself. `COMMA` is a number that only a decimal comma reads."""

    NUMBER = 0
    COMMA = 1
    DATE = 2
    DAY_FIRST = 3
    MONTH_FIRST = 4
    WORD = 5


def column_of(name: str, counts: ArrayLike, kind: Kind | None = None) -> Column | None:
    """The column that has so many cells of each `CellKind`, unless its `kind` is known.

    >>> column_of("born", [1, 0, 4, 6, 0, 2]).notation, column_of("empty", [0] * 6)
    ('dmy', None)
    """
    number, comma, date, day_first, month_first, word = np.asarray(counts).tolist()
    dates = date + day_first + month_first
    cells = {Kind.NUMBER: number + comma, Kind.DATE: dates, Kind.CATEGORY: word}
    if kind is None and not any(cells.values()):
        return None
    kind, notation = kind or max(cells, key=cells.__getitem__), ""
    if kind is Kind.NUMBER and comma > number:
        notation = ","
    elif kind is Kind.DATE and day_first != month_first:
        notation = "dmy" if day_first > month_first else "mdy"
    return Column(name, kind, notation=notation)


@dataclass(frozen=True)
class ColumnProfile:
    """`kind` is None for a column with no value at this site.

    A site may hold too few rows to tell what a column is, so it also says whether the column looks
    like an `identifier`, is a `mixed` category (2, 3, 4, 5more), or holds numbers too `varied` to
    be categories. A `labelled` one has a label for each of its codes, so it may be numbers too.
    `notation` and `missing` are as in `Column`.
    """

    name: str
    kind: Kind | None
    identifier: bool = False
    mixed: bool = False
    varied: bool = False
    labelled: bool = False
    notation: str = ""
    missing: tuple[float, ...] = ()


@dataclass(frozen=True)
class Profile:
    """`rows` counts the labelled rows. `target` is spelled as the site spells it.

    If the `classes` are the labels of a statistics package, `codes` has the code of each. A
    site that keeps back the names of `rare_classes` says only that it has some.

    Under noise it holds only the header's names. JSON Lines have none, and so are `headless`.
    """

    target: str
    classes: tuple[str, ...]
    columns: tuple[ColumnProfile, ...]
    rows: int
    unlabelled: int = 0
    nested: bool = False
    codes: tuple[str, ...] = ()
    headless: bool = False
    rare_classes: bool = False
    made_up: bool = False  # its header has the mark of dummy rows

    @property
    def is_empty(self) -> bool:
        """Whether it shows no value, as when a study's criteria leave the site no row."""
        return bool(self.columns) and not (self.rows or any(c.kind for c in self.columns))
