"""A table of results, written once for the terminal, the report and a manuscript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from arguendo.models import spreadsheet

# A figure that is withheld or undefined. Never a 0.
NO_FIGURE = "–"
DASH = (
    f"{NO_FIGURE} marks a figure that is undefined, is about too few rows, or would give such a "
    "figure away."
)
# Starts a row that belongs to the one above it.
INDENT = "  "


@dataclass(frozen=True)
class ResultTable:
    """`name` is for files and anchors. The first cell of a row names it.

    The `footnotes` explain marks in its cells, and so go wherever it does. So many `narrow`
    columns at its end are about whole rows, and make no part by themselves.
    """

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    footnotes: Sequence[str] = ()
    narrow: int = 0

    def in_parts(self, columns: int) -> Iterator["ResultTable"]:
        """Narrow enough for a page: each part repeats the first column."""
        wide = len(self.header) - 1 - self.narrow
        parts = -(-wide // columns)
        for start, stop in pairwise([*range(1, 1 + wide, -(-wide // parts)), len(self.header)]):
            header, *rows = ([r[0], *r[start:stop]] for r in (self.header, *self.rows))
            yield replace(self, header=header, rows=rows)

    def csv(self) -> bytes:
        """With the mark by which Excel knows UTF-8."""
        below = ([footnote, *[""] * (len(self.header) - 1)] for footnote in self.footnotes)
        lines = (spreadsheet.line(row) + "\r\n" for row in (self.header, *self.rows, *below))
        return "".join(lines).encode("utf-8-sig")


def p_value(chance: float) -> str:
    """Rounding never takes it across 0.05."""
    if chance < 0.001:
        return "<0.001"
    if chance > 0.99:
        return ">0.99"
    digits = 3 if chance < 0.055 else 2
    return f"{min(chance, 0.049) if chance < 0.05 else chance:.{digits}f}"


def whole(count: int | None) -> str:
    return NO_FIGURE if count is None else f"{count:,}"
