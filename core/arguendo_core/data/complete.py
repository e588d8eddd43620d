"""The rows that a model can use: those with a value wherever it needs one."""

from collections.abc import Iterable

import numpy as np

from arguendo_core.bits import Mask
from arguendo_core.data.expression import Expression, known
from arguendo_core.data.table import Table


def lacking(table: Table, columns: Iterable[str]) -> Mask:
    """The rows with no value in one of these columns."""
    gaps = np.zeros(table.size, np.bool_)
    for name in columns:
        gaps |= known(name).on(table) == 0
    return gaps


def undefined(table: Table, expression: Expression) -> Mask:
    """The rows that have all of an expression's cells, but no value for it, as for log(0)."""
    return np.asarray(np.isnan(expression.on(table)) & ~lacking(table, expression.columns))
