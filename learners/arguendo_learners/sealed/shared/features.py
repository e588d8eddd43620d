"""What the questions under noise mean: the cells of a binning, and the values of a feature."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.private import Binning, Regressor, Slope


def channel_count(outputs: int) -> int:
    """The weights that a feature has. With two classes, the first one's score stays at 0."""
    return 1 if outputs == 2 else outputs


def cell_count(binning: Binning) -> int:
    """Missing values, then the intervals in order, or the named categories and all the others."""
    return len(binning.thresholds) + len(binning.categories) + 2


def used_cells(binning: Binning) -> list[int]:
    return sorted(set(range(cell_count(binning))).difference(binning.skipped))


def cells(binning: Binning, table: Table) -> NDArray[np.intp]:
    column = table.columns.get(binning.column)
    if isinstance(column, Numbers) and not binning.categories:
        intervals = np.searchsorted(np.sort(binning.thresholds), column.values) + 1
        return np.where(np.isnan(column.values), 0, intervals)
    if isinstance(column, Categories) and not binning.thresholds:
        named = column.recoded(binning.categories).astype(np.intp) + 1
        return np.where((named == 0) & (column.codes >= 0), cell_count(binning) - 1, named)
    raise ProtocolError("a binning does not fit the run's columns")


def columns_tested(feature: Regressor) -> set[str]:
    return {feature.slope.column} if feature.slope else set(feature.body.by_column)


def feature_values(feature: Regressor, table: Table) -> NDArray[np.float64]:
    """From 0 to 1: whether a rule covers each row, or how far up a slope the row is."""
    slope = feature.slope
    if slope is None:
        return bits.to_mask(feature.body.covers(table), table.size).astype(np.float64)
    column = table.columns.get(slope.column)
    positive = slope.shift is None or min(slope.low, slope.high) + slope.shift > 0
    if not (isinstance(column, Numbers) and positive and 0 < rise(slope, slope.high) < math.inf):
        raise ProtocolError("a linear term does not fit the run's columns")
    known = np.where(np.isnan(column.values), slope.reference, column.values)
    return np.asarray(rise(slope, known.clip(slope.low, slope.high)) / rise(slope, slope.high))


def rise(slope: Slope, values: float | NDArray[np.float64]) -> Any:
    """How far values lie above a slope's lower limit, in the column's units or its logarithm's."""
    if slope.shift is None:
        return values - slope.low
    return np.log((values + slope.shift) / (slope.low + slope.shift))
