"""One order for a query's rows, in whichever order the database gave them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arguendo_core.arrays import Integers
from arguendo_core.reading.grid import Grid, Stored
from arguendo_core.reading.texts import Texts

_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_NAME = r'(?:\w+|(?:"[^"]*")+)'
_KEY = rf"(?:{_NAME}\.)*({_NAME})(?:\s+(?:asc|desc|nulls\s+first|nulls\s+last))*"
# Only the last clause orders the result, and only by plain columns is it sure to repeat itself.
_ORDER_BY = re.compile(
    rf"\border\s+by\s+({_KEY}(?:\s*,\s*{_KEY})*)(?:\s+(?:limit|offset)\s+\d+)*[\s;]*$",
    re.IGNORECASE,
)


def in_fixed_order(grid: Grid, query: str) -> Grid:
    """The rows as they came if the query fixes their order, and otherwise by their values."""
    if _fixes_order(query, grid):
        return grid
    order = np.argsort(_ranks(grid.columns, len(grid.rows)))
    return replace(grid, columns=tuple(_reordered(column, order) for column in grid.columns))


def _fixes_order(query: str, grid: Grid) -> bool:
    """Whether it ends in an ORDER BY with no ties. A key that it does not select is trusted."""
    clause = _ORDER_BY.search(_COMMENT.sub(lambda found: found[1] or " ", query))
    if clause is None:
        return False
    selected = {column.header.lower(): column for column in grid.columns}
    selected |= {str(place): column for place, column in enumerate(grid.columns, 1)}
    keys = [key.strip('"').lower() for key in re.findall(_KEY, clause[1], re.IGNORECASE)]
    if not all(key in selected for key in keys):
        return True
    ranks = _ranks((selected[key] for key in keys), len(grid.rows))
    return bool(ranks.max(initial=-1) == len(ranks) - 1)


def _ranks(columns: Iterable[Stored], rows: int) -> Integers:
    """Each row's place by the first column, then by the next. Equal rows share a place."""
    ranks = np.zeros(rows, np.int64)
    for key in (key for column in columns for key in _sort_keys(column)):
        places = np.unique(key, return_inverse=True)[1]
        distinct, ranks = np.unique(ranks * rows + places, return_inverse=True)
        if len(distinct) == rows:
            break
    return ranks


def _sort_keys(column: Stored) -> Iterator[NDArray[Any]]:
    """Numbers go by their size, and anything else by its text."""
    if column.unit:
        yield np.asarray(column.cells)
        return
    if not isinstance(column.cells, Texts):
        yield column.typed("number")
    yield column.texts.spread(np.asarray(pc.rank(column.texts.texts, tiebreaker="dense")))


def _reordered(column: Stored, order: NDArray[np.intp]) -> Stored:
    cells = column.cells
    if not isinstance(cells, Texts):
        return replace(column, cells=cells[order])
    places = cells.spread(np.arange(len(cells.texts)))[order]
    return replace(column, cells=Texts.of(pa.chunked_array([cells.texts.take(places)])))
