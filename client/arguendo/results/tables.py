"""A table of results, written once for the terminal, the report and a manuscript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
    """`name` is for files and anchors. The first cell of a row names it."""

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def in_parts(self, columns: int) -> Iterator["ResultTable"]:
        """Narrow enough for a page: each part repeats the first column."""
        parts = -(-(len(self.header) - 1) // columns)
        width = -(-(len(self.header) - 1) // parts)
        for start in range(1, len(self.header), width):
            header, *rows = ([r[0], *r[start : start + width]] for r in (self.header, *self.rows))
            yield replace(self, header=header, rows=rows)

    def csv(self) -> bytes:
        """With the mark by which Excel knows UTF-8."""
        lines = (spreadsheet.line(row) + "\r\n" for row in (self.header, *self.rows))
        return "".join(lines).encode("utf-8-sig")


def whole(count: int | None) -> str:
    return NO_FIGURE if count is None else f"{count:,}"
