"""Weka's ARFF files. SciPy's reader refuses text, sparse rows and letters beyond ASCII."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.files import damaged, opened_text
from arguendo_core.reading.grid import Grid, grid_of_rows

# As in Weka, commas and spaces alike part the words.
_WORD = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's letters for the parts of a date. A year of two digits would leave the century in doubt.
_JAVA = {
    **{"yyyy": "Y", "MMMM": "B", "MMM": "b", "MM": "m", "M": "m", "dd": "d", "d": "d", "EEE": "a"},
    **{"HH": "H", "H": "H", "hh": "I", "h": "I", "mm": "M", "ss": "S", "SSS": "f", "a": "p"},
    **dict.fromkeys(["Z", "X", "XX", "XXX"], "z"),
}


def _value(word: str) -> str | None:
    if word[0] in "'\"":
        return re.sub(r"\\(.)", lambda escaped: _ESCAPES.get(escaped[1], escaped[1]), word[1:-1])
    return None if word == "?" else word


def _row(
    path: Path, words: list[str], names: list[str], kinds: list[list[Any]]
) -> Iterator[object]:
    cells = list(map(_value, words))
    if words[0] == "{":  # sparse: what it leaves out is 0, or the first category
        given = dict(zip(map(int, words[1:-1:2]), cells[2:-1:2], strict=True))
        cells = [given.pop(n, kind[1] if kind[0] == "{" else "0") for n, kind in enumerate(kinds)]
        cells += given.values()  # of no attribute, so the row is too long
    for cell, name, kind in zip(cells, names, kinds, strict=True):
        if cell is not None and kind[0] == "{" and cell not in kind:
            raise ValueError
        if cell and kind[0].lower() == "date" and kind[1:]:  # with no pattern, it is in ISO 8601
            yield _date(f"{path}, column {name!r}", cell, " ".join(kind[1:]))
        else:
            yield (
                float(cell) if cell and kind[0].lower() in ("numeric", "real", "integer") else cell
            )


def _date(place: str, cell: str, pattern: str) -> datetime:
    def part(found: re.Match[str]) -> str:
        return found[1] or f"%{_JAVA[found[0]]}"

    try:
        form = re.sub(r"'(.+?)'|([A-Za-z])\2*", part, pattern)
        return datetime.strptime(cell, form)
    except (KeyError, ValueError, re.error):  # its message would quote the cell
        raise DataError(
            f"{place}: its dates cannot be read as {pattern!r}. Export them "
            'as "yyyy-MM-dd HH:mm:ss".'
        ) from None


def read_arff(path: Path, layout: Layout, gaps: bool, faults: Faults) -> Grid:
    names, kinds, number = list[Any](), list[list[Any]](), 0

    def lines(file: Any) -> Iterator[list[str]]:
        nonlocal number
        for line in file:
            number += 1
            if words := [word for word in _WORD.findall(line) if word[0] != "%"]:
                yield words

    def fault() -> DataError:
        return damaged(path, "a flat ARFF file", f", or see row {number}")

    def rows(remaining: Iterator[list[str]]) -> Iterator[list[object]]:
        for words in remaining:
            try:
                yield [*_row(path, words, names, kinds)]
            except (ValueError, IndexError):
                faults.meet(fault())
            except DataError as error:
                faults.meet(error)

    try:
        with opened_text(path, layout, faults.by_row) as file:
            remaining, keyword = lines(file), ""
            for keyword, *words in remaining:
                if keyword.lower() == "@attribute" and words[1].lower() != "relational":
                    names.append(_value(words[0]))
                    kinds.append(list(map(_value, words[1:])))
                elif keyword.lower() != "@relation":
                    break
            if keyword.lower() != "@data" or not names:
                raise ValueError
            grid = grid_of_rows(str(path), layout, names, rows(remaining), faults)
    except (ValueError, IndexError):
        raise fault() from None
    marked = (replace(c, categorical=k[0] == "{") for c, k in zip(grid.columns, kinds, strict=True))
    return replace(grid, columns=tuple(marked))
