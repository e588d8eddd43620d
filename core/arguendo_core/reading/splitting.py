"""One table dealt into a file for each site, to try a study before real sites take part."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.bits import Indices
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.grid import Grid, Stored
from arguendo_core.reading.nested.sheet import NestedSheet
from arguendo_core.reading.opening import format_of, read
from arguendo_core.reading.records import records_of
from arguendo_core.reading.sheet import Sheet
from arguendo_core.reading.texts import Texts
from arguendo_core.settings.strategies import MAX_SITES

_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    path: Path
    rows: int


def split(
    path: Path, folder: Path, sites: int | str, seed: int = 0, study: StudySchema | None = None
) -> list[Part]:
    """Deal the rows at random to a number of sites, or by the values of a column.

    Every row goes to exactly one file, with its cells as written and in its original order.
    """
    study = study or StudySchema()
    sheet = read(path, study, every_row=True)
    if not sheet.size:
        raise InputError(f"{path} has no rows to split.")
    if isinstance(sites, int):
        groups = _dealt(path, sheet.size, sites, seed)
    else:
        groups = _grouped(path, sheet, sites, study)
    source = study.for_file(path)
    if isinstance(sheet, FlatSheet) and format_of(path, source) != "jsonl":
        suffix = ".tsv" if sheet.grid.layout.delimiter == "\t" else ".csv"
        write = _csv_writer(sheet.grid)
    else:
        suffix = ".jsonl"
        records = records_of(path, source, Faults())
        write = _line_writer([line.strip() + "\n" for _, line, _ in records])
    contents = {name + suffix: write(rows).encode() for name, rows in groups.items()}
    for name, content in contents.items():
        old = folder / name
        if old.exists() and not (old.is_file() and old.read_bytes() == content):
            raise InputError(f"{old} already exists. Remove it, or choose another folder.")
    files.write_files(folder, contents)
    return [Part(folder / (name + suffix), len(rows)) for name, rows in groups.items()]


def _dealt(path: Path, size: int, sites: int, seed: int) -> dict[str, Indices]:
    if sites > size:
        raise InputError(f"{path} has {text.count(size, 'row')}, too few for {sites} sites.")
    order = np.random.default_rng(seed).permutation(size)
    width = len(str(sites))
    return {f"site-{n + 1:0{width}}": np.sort(order[n::sites]) for n in range(sites)}


def _grouped(path: Path, sheet: Sheet, column: str, study: StudySchema) -> dict[str, Indices]:
    sheet = sheet.flat([column], study) if isinstance(sheet, NestedSheet) else sheet
    assert isinstance(sheet, FlatSheet)
    cells, spellings = sheet.field(column).keyed
    codes = np.unique(cells.codes).tolist()
    if len(codes) > MAX_SITES:
        raise InputError(
            f"{path}: column {column!r} has {len(codes):,} different values, and a run takes at "
            f"most {MAX_SITES} sites. Choose another column, or use --sites."
        )
    groups = {}
    taken: set[str] = set()
    for code in codes:
        name = stem = _stem(spellings[cells.names[code]]) if code >= 0 else "missing"
        copy = 1
        while text.key(name) in taken:  # some file systems ignore case
            copy += 1
            name = f"{stem}-{copy}"
        taken.add(text.key(name))
        groups[name] = np.flatnonzero(cells.codes == code)
    return groups


def _stem(value: str) -> str:
    letters = (
        c if unicodedata.category(c)[0] in "LMN" or c == "_" else " "
        for c in unicodedata.normalize("NFC", value)
    )
    stem = "-".join("".join(letters).split())[:40].strip("-_") or "site"
    return f"site-{stem}" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem


def _line_writer(lines: list[str]) -> Callable[[Indices], str]:
    return lambda rows: "".join(lines[row] for row in rows.tolist())


def _written(column: Stored, decimal: str) -> NDArray[np.object_]:
    cells, labels = column.texts.map(str), column.labels
    if labels and labels.keys() >= {*cells} - {""}:
        return column.texts.map(lambda code: labels.get(code, ""))
    typed = not isinstance(column.cells, Texts) and np.isfinite(column.typed("number"))
    return np.where(typed, column.texts.map(lambda cell: cell.replace(".", decimal)), cells)


def _csv_writer(grid: Grid) -> Callable[[Indices], str]:
    columns = [_written(column, grid.layout.decimal or ".") for column in grid.columns]
    # The delimiter is kept because it tells how to read the numbers.
    delimiter = grid.layout.delimiter or ","

    def write(rows: Indices) -> str:
        out = io.StringIO()
        # The writer quotes only the line ends that it uses itself, and a cell may hold either.
        ending = "\r\n" if any("\r" in "".join(cells[rows]) for cells in columns) else "\n"
        writer = csv.writer(out, delimiter=delimiter, lineterminator=ending)
        writer.writerow(column.header for column in grid.columns)
        writer.writerows(zip(*(cells[rows] for cells in columns), strict=True))
        return out.getvalue()

    return write
