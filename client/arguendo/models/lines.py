"""Text laid out for a terminal of some width, or for a pipe, which has none."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from rich.cells import cell_len

from arguendo_core.rules.wording import visible

# One long label does not push every other row's figures away, and no label gets a sliver.
_MOST_ROOM, _LEAST_ROOM = 56, 24
_GAP = "  "


def packed(pieces: Iterable[str], first: str, indent: str, width: int) -> Iterator[str]:
    """Lines that break between pieces, and within one only if it is too long for a line."""
    room = max(width - len(indent), 10)
    parts = chain.from_iterable(
        [piece] if len(piece) <= room else textwrap.wrap(piece, room, break_on_hyphens=False)
        for piece in map(visible, pieces)
    )
    line = first + next(parts, "")
    for part in parts:
        if cell_len(line) + 1 + cell_len(part) <= width:
            line += f" {part}"
        else:
            yield line
            line = indent + part
    yield line


def wrapped(paragraph: str, width: int | None) -> Iterable[str]:
    return packed(paragraph.split(" "), "", "", width) if width else [visible(paragraph)]


def labelled(rows: Sequence[Sequence[str]], width: int | None) -> Iterator[str]:
    """Rows of a number, a label, words and then figures. An empty row is a blank line.

    In a pipe each row takes one line, so that `grep` finds it whole.
    """
    cells = [list(map(visible, row)) for row in rows]
    number, room, *others = (max(map(cell_len, c)) for c in zip(*filter(None, cells), strict=True))
    spare = (
        _MOST_ROOM if width is None else width - number - sum(others) - len(_GAP) * len(cells[0])
    )
    margin = " " * (number + len(_GAP))
    for row in cells:
        if not row:
            yield ""
        elif width and spare < min(room, _LEAST_ROOM):
            pieces = [*row[1].split(" "), *(f"| {cell}" for cell in row[2:] if cell)]
            yield from packed(pieces, row[0].rjust(number) + _GAP, margin + _GAP, width)
        else:
            size = min(room, spare)
            *above, last = packed(row[1].split(" "), "", _GAP, size) if width else [row[1]]
            figures = [_blank(c, w) + c for c, w in zip(row[3:], others[1:], strict=True)]
            words = row[2] + _blank(row[2], others[0])
            lines = [*above, _GAP.join([last + _blank(last, size), words, *figures]).rstrip()]
            yield row[0].rjust(number) + _GAP + lines[0]
            yield from (margin + line for line in lines[1:])


def _blank(cell: str, width: int) -> str:
    return " " * (width - cell_len(cell))
