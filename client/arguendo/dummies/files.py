"""Dummy tables as CSV files."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from arguendo.models import spreadsheet
from arguendo.results.output import check_folder
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.data.study import Layout, StudySchema
from arguendo_core.errors import InputError
from arguendo_core.host.files import write_files

log = logging.getLogger("arguendo.dummy")

# It keeps a spreadsheet from running a cell, as an apostrophe does, but our reader skips it.
_ZERO_WIDTH = "\u200b"
_UNFOLLOWED = ("format", "sheet", "header_row", "skip_rows", "column_names")


def paths_in(folder: Path, sites: Iterable[str], study: StudySchema) -> dict[str, Path]:
    """Raises `InputError` if anything but dummy rows would be replaced."""
    check_folder(folder)
    paths = {site: folder / f"{site}.csv" for site in sites}
    for path in paths.values():
        if os.path.lexists(path) and not _is_dummy(path, study.for_file(path)):
            raise InputError(
                f"{path} holds something other than dummy rows, and would be replaced. Move it, or "
                "choose another folder."
            )
    return paths


def _is_dummy(path: Path, layout: Layout) -> bool:
    """Every line must have the mark: real rows may have been added."""
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            with path.open(encoding=layout.encoding or "utf-8-sig") as lines:
                marked = next(lines, "").startswith(made_up.HEADER)
                return marked and all(line.startswith(made_up.CELL) for line in lines)
    return False


def save(paths: Mapping[str, Path], tables: Mapping[str, pd.DataFrame], study: StudySchema) -> None:
    """Each is laid out as the study schema expects, as far as CSV with one header can be."""
    folder, contents, unfollowed = next(iter(paths.values())).parent, {}, set()
    for site, path in paths.items():
        layout = study.for_file(path)
        content = "".join(_lines(tables[site], layout))
        contents[path.name] = content.encode(layout.encoding or "utf-8", "replace")
        plain = {"format": "csv", "header_row": 1, "skip_rows": ()}
        unfollowed |= {n for n in _UNFOLLOWED if getattr(layout, n) not in (None, plain.get(n))}
    write_files(folder, contents)
    if unfollowed:
        log.warning(
            "the schema sets %s, and dummy files are plain CSV. Move that to each real file's "
            "entry in [files], or to its site's [data].",
            text.listed(sorted(unfollowed)),
        )
    others = (path for path in sorted(folder.glob("*.csv")) if path.name not in contents)
    if left := [repr(path.name) for path in others]:
        log.warning("the folder also holds %s, which *.csv would match.", text.listed(left))


def _lines(table: pd.DataFrame, layout: Layout) -> Iterator[str]:
    delimiter = layout.delimiter or (";" if layout.decimal == "," else ",")

    def field(cell: str) -> str:
        cell = spreadsheet.guard(" ".join(cell.split()), first=False, mark=_ZERO_WIDTH)
        quoted = spreadsheet.quote(cell)
        return f'"{cell}"' if delimiter in cell and quoted == cell else quoted

    def written(value: Any) -> str:
        if isinstance(value, pd.Timestamp):
            return value.date().isoformat()
        if isinstance(value, str):
            return value
        return text.number(value).replace(".", layout.decimal or ".")

    columns = []
    for name, cells in table.items():
        codes, values = pd.factorize(cells)
        ways = [*(field(written(value)) for value in values), ""]
        columns.append([field(str(name)), *(ways[code] for code in codes.tolist())])
    return (delimiter.join(line) + "\n" for line in zip(*columns, strict=True))
