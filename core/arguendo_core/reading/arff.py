"""Weka's ARFF files. SciPy's reader refuses text, sparse rows and letters beyond ASCII."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from arguendo_core.data.study import Layout
from arguendo_core.errors import DataError
from arguendo_core.reading.files import damaged, opened_text
from arguendo_core.reading.grid import Grid, frame_of, grid_of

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


def _row(words: list[str], kinds: list[list[Any]]) -> Iterator[object]:
    cells = list(map(_value, words))
    if words[0] == "{":  # sparse: what it leaves out is 0, or the first category
        given = dict(zip(map(int, words[1:-1:2]), cells[2:-1:2], strict=True))
        cells = [given.pop(n, kind[1] if kind[0] == "{" else "0") for n, kind in enumerate(kinds)]
        cells += given.values()  # of no attribute, so the row is too long
    for cell, kind in zip(cells, kinds, strict=True):
        if cell is not None and kind[0] == "{" and cell not in kind:
            raise ValueError
        yield float(cell) if cell and kind[0].lower() in ("numeric", "real", "integer") else cell


def _dates(path: Path, cells: "pd.Series[Any]", pattern: str) -> "pd.Series[Any]":
    def part(found: re.Match[str]) -> str:
        return found[1] or f"%{_JAVA[found[0]]}"

    try:
        form = re.sub(r"'(.+?)'|([A-Za-z])\2*", part, pattern)
        return cells.map(lambda cell: datetime.strptime(cell, form), na_action="ignore")
    except (KeyError, ValueError):  # its message would quote the cell
        raise DataError(
            f"{path}, column {cells.name!r}: its dates cannot be read as {pattern!r}. Export them "
            'as "yyyy-MM-dd HH:mm:ss".'
        ) from None


def read_arff(path: Path, layout: Layout, gaps: bool) -> Grid:
    names, kinds, number = list[Any](), list[list[Any]](), 0

    def lines(file: Any) -> Iterator[list[str]]:
        nonlocal number
        for line in file:
            number += 1
            if words := [word for word in _WORD.findall(line) if word[0] != "%"]:
                yield words

    try:
        with opened_text(path, layout) as file:
            remaining, keyword = lines(file), ""
            for keyword, *words in remaining:
                if keyword.lower() == "@attribute" and words[1].lower() != "relational":
                    names.append(_value(words[0]))
                    kinds.append(list(map(_value, words[1:])))
                elif keyword.lower() != "@relation":
                    break
            if keyword.lower() != "@data" or not names:
                raise ValueError
            frame = frame_of(str(path), ([*_row(words, kinds)] for words in remaining), names)
    except (ValueError, IndexError):
        raise damaged(path, "a flat ARFF file", f", or see row {number}") from None
    for place, (kind, *pattern) in enumerate(kinds):
        if kind.lower() == "date" and pattern:  # with none, they are in ISO 8601
            frame.isetitem(place, _dates(path, frame.iloc[:, place], " ".join(pattern)).array)
    grid = grid_of(str(path), layout, frame)
    marked = (replace(c, categorical=k[0] == "{") for c, k in zip(grid.columns, kinds, strict=True))
    return replace(grid, columns=tuple(marked))
