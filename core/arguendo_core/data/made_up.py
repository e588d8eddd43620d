"""The mark of dummy rows. It is a column, so that it outlasts renaming and joining their files."""

from arguendo_core import text

HEADER, CELL = "arguendo_dummy", "made up"
# For whatever is learned from them.
NOTICE = "Made up: this rests on dummy rows, and says nothing about real people."


def is_mark(header: str) -> bool:
    return text.key(header) == HEADER
