"""The group rule for tables and scores, as one step after they have been worked out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Mask
from arguendo_core.formats.validation import Decision, Figures, Reason
from arguendo_core.statistics.statistic import is_small


class Claim(NamedTuple):
    """These `fields` of a record tell of sets of rows with these `sizes`.

    It is withheld for the `reason` if one is small, and the claims `within` it are then too.
    """

    record: Figures | Decision
    fields: Collection[str]
    sizes: Sequence[float]
    reason: Reason
    within: Sequence["Claim"] = ()


class Line(NamedTuple):
    """A total and then its parts, which it may exceed. `withheld` is a view, and is written to.

    The `fixed` counts are not withheld to cover others. If the line is `closed`, one count alone is
    not withheld either, since the rest would give it. `table` is the mask of which it is a row.
    """

    counts: Floats | Integers
    withheld: Mask
    fixed: Mask
    closed: bool = True
    table: Mask | None = None

    def cover(self, least: int) -> bool:
        """Withhold one more count, if the line needs that and has one.

        It is the least part, if possible one whose column has gaps already. The total hides more
        than it need, and a 0 hides little, so they come last.
        """
        counts, withheld, fixed, closed, table = self
        remainder = 0 if withheld[0] else counts[0] - counts[1:][~withheld[1:]].sum()
        if not (is_small(remainder, least) or (closed and withheld.sum() == 1)):
            return False
        if not len(spare := np.flatnonzero(~withheld & ~fixed)):
            return False
        gaps = withheld[spare] if table is None else table[:, spare].any(axis=0)
        withheld[spare[np.lexsort((counts[spare], ~gaps, spare == 0, counts[spare] == 0))[0]]] = 1
        return True


def rows_of(counts: Floats | Integers, withheld: Mask, fixed: Mask, closed: bool) -> list[Line]:
    """The lines of a table whose first column has its rows' totals."""
    return [Line(*row, closed, withheld) for row in zip(counts, withheld, fixed, strict=True)]


def complement(lines: Sequence[Line], least: int) -> None:
    """Complementary suppression: withhold counts until no line shows a small one by subtraction."""
    while sum(line.cover(least) for line in lines):
        pass


def hidden(sizes: Floats, least: int, already: ArrayLike = False) -> Mask:
    """Which parts of a published whole to withhold, given part × size.

    Those with a small size are, and then the smallest others, until no subtraction shows one.

    >>> hidden(np.array([[40], [2], [0], [9]]), least=5).tolist()
    [False, True, False, True]
    """
    hide = np.append(False, is_small(sizes, least).any(axis=1) | np.asarray(already))
    lines = [Line(np.append(s.sum(), s), hide, np.append(True, s <= 0), False) for s in sizes.T]
    complement(lines, least)
    return hide[1:]


def clear(record: Figures | Decision, fields: Collection[str], reason: Reason) -> None:
    """The reason also replaces those of undefined figures, which would tell of the rows too."""
    for name in sorted(fields):
        default = type(record).model_fields[name].get_default()
        if getattr(record, name) != default or name in record.reasons:
            record.reasons[name] = reason
        setattr(record, name, default)
    if "rows" in fields:
        record.reasons = {"rows": reason}


def suppress(parts: Sequence[Claim], least: int, already: ArrayLike = False) -> list[float]:
    """Clear what may not be published of one claim about each of some disjoint sets of rows.

    Gives the sizes behind all that remains.
    """
    if not parts:
        return []
    hide, told = hidden(np.array([part.sizes for part in parts]), least, already), list[float]()
    covered = np.broadcast_to(already, len(parts))
    for (record, fields, sizes, reason, _), withheld, gone in zip(
        parts, hide, covered, strict=True
    ):
        if not withheld:
            told += sizes
        elif not gone:
            clear(record, fields, reason if is_small(sizes, least).any() else "covers")
    for inner in zip(*(part.within for part in parts), strict=True):
        told += suppress(inner, least, hide)
    return told
