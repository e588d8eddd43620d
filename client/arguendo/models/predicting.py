"""A model's predictions for a user's table."""

from __future__ import annotations

import heapq
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from arguendo.models.threshold import Threshold
from arguendo_core import reading, text
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.model.model import Predictions, RuleModel
from arguendo_core.reading import familiar
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.grid import Grid, Row, cells_of, collect

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("arguendo.models.predicting")

# Each rule's coverage is held for a block of rows at a time, so memory does not grow with the file.
_BLOCK_ROWS = 32_768


def open_rows(
    model: RuleModel, source: Path | str | pd.DataFrame, study: StudySchema | None = None
) -> tuple[reading.Sheet, Table]:
    """Read rows as the training rows were read. Only the columns that rules test must be there."""
    schema = familiar.reading_schema(model)
    study = (study or StudySchema()).over(schema.study)
    sheet = reading.read(source, study)
    if isinstance(sheet, FlatSheet) and sheet.grid.empty_rows:
        sheet = FlatSheet(_with_empty_rows(sheet.grid), study)
    table = sheet.table(schema, model.tested_columns())
    if isinstance(sheet, FlatSheet):
        for column, rows, doubt in familiar.doubts(model, table):
            share = f"{rows.sum():,} of {text.count(table.size, 'row')}"
            advice = "Check its coding and units before you rely on the predictions."
            sheet.field(column).warn(f"{doubt}, in {share}. {advice}", rows)
    return sheet, table


def _with_empty_rows(grid: Grid) -> Grid:
    """Put back rows such as `,,,`, or each later prediction would stand beside the wrong row."""
    last = grid.rows.max(initial=0)
    within = [row for row in grid.empty_rows if row < last]
    if after := grid.empty_rows[len(within) :]:
        rows = text.count(len(after), "empty row")
        log.warning("%s: left out %s at the end, from row %d.", grid.origin, rows, after[0])
    if not within:
        return grid
    log.warning(
        "%s, row %d: an empty row is taken as one whose values are all missing (%s in all).",
        *(grid.origin, within[0], text.count(len(within), "row")),
    )
    filled = zip(grid.rows.tolist(), zip(*map(cells_of, grid.columns), strict=True), strict=True)
    empty: list[Row] = [(row, ()) for row in within]
    return collect(grid.origin, grid.layout, list(grid.headers), heapq.merge(filled, empty))


def predict_blocks(
    model: RuleModel, table: Table, threshold: Threshold | None = None
) -> Iterator[Predictions]:
    """Predictions for consecutive blocks of rows. An empty table has one empty block."""
    blocks = map(model.predict, _blocks(model, table))
    return map(threshold.applied, blocks) if threshold else blocks


def _blocks(model: RuleModel, table: Table) -> Iterator[Table]:
    if table.size <= _BLOCK_ROWS:
        yield table
        return
    tested = model.tested_columns()
    for start in range(0, table.size, _BLOCK_ROWS):
        rows = slice(start, min(start + _BLOCK_ROWS, table.size))
        columns = {name: _part(table.columns[name], rows) for name in tested}
        yield Table(columns, rows.stop - start, table.terms and table.terms[rows])


def _part(cells: Cells, rows: slice) -> Cells:
    if isinstance(cells, Numbers):
        return Numbers(cells.values[rows])
    return Categories(cells.codes[rows], cells.names)
