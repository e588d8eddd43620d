"""A model's predictions for a user's table."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from arguendo.models.threshold import Threshold
from arguendo_core import reading
from arguendo_core.bits import Mask
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.model.model import Predictions, RuleModel
from arguendo_core.reading import familiar
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.nested.sheet import NestedSheet

if TYPE_CHECKING:
    import pandas as pd

# Each rule's coverage is held for a block of rows at a time, so memory does not grow with the file.
_BLOCK_ROWS = 32_768


def open_rows(
    model: RuleModel,
    source: Path | str | pd.DataFrame,
    study: StudySchema | None = None,
    worded: bool = False,
    every_row: bool = True,
) -> tuple[reading.Sheet, Table, Mask]:
    """Read rows as the training rows were read, and find those that the model has no answer for.

    Only the columns that rules test must be there. `worded` is as in `closed_columns`. Without
    `every_row`, those that fail the study's criteria are left out.
    """
    schema = familiar.reading_schema(model)
    study = (study or StudySchema()).over(schema.study)
    sheet = reading.read(source, study, gaps=True, every_row=every_row)
    flat = sheet
    if isinstance(sheet, NestedSheet) and not schema.nested:
        flat = sheet.flat(schema.by_name, study)
    table = flat.table(schema, model.tested_columns())
    if schema.nested or not isinstance(flat, FlatSheet):
        return sheet, table, np.zeros(table.size, np.bool_)
    return sheet, table, familiar.unanswered(model, flat, table, worded)


def outside_criteria(model: RuleModel, sheet: reading.Sheet) -> Mask:
    """The rows that the model's study would have left out, as far as the table can tell."""
    if model.schema.study.where and isinstance(sheet, FlatSheet):
        return sheet.outside()
    return np.zeros(sheet.size, np.bool_)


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
