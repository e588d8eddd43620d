"""Opening a table's file, which may be gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.grid import unsettled


def damaged(path: Path, kind: str, advice: str = "") -> DataError:
    return DataError(f"{path} is not {kind}, or is damaged. Export it again{advice}.")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path} is not a gzip file, or is cut short. Copy it again.") from None


def contents(path: Path) -> io.BytesIO:
    """For the readers that go to and fro."""
    with opened(path) as file:
        return io.BytesIO(file.read())


@contextmanager
def opened_text(path: Path, layout: Layout, by_row: bool = False) -> Iterator[TextIO]:
    """If it is read `by_row`, a byte that is not of the encoding is given as U+FFFD."""
    encoding = layout.encoding or "utf-8-sig"
    try:
        with opened(path) as file:
            yield io.TextIOWrapper(file, encoding, "replace" if by_row else "strict", newline="")
    except UnicodeError:
        # The file is read again only to say where. A pipe cannot be.
        text = contents(path).getvalue().decode(encoding, "replace") if path.is_file() else ""
        before, found, _ = text.partition("\ufffd")
        raise undecodable(path, layout, len(f"{before}.".splitlines()) if found else 0) from None


def undecodable(path: Path, layout: Layout, row: int) -> DataError:
    place = f", row {row}" if row else ""
    return unsettled(
        path,
        f"{path}{place} is not {(layout.encoding or 'utf-8').upper()} text. Save it as UTF-8, "
        'or set encoding: Excel on Windows writes "cp1252" for CSV in western Europe and the '
        'Americas, and "utf-16" for Unicode text.',
    )
