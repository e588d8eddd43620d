"""Rows made up from the columns' histograms, as if the columns were independent."""

from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_learners.sealed.search.columns import CategoryColumn, Column, NumberColumn

_ROWS = 4096
_RAREST = 0.02  # the least share of a level, so that its products with others have rows too
_TAIL = 3  # with exact sums: how far a value may lie beyond its column's limits, in their range


def made_up(columns: Sequence[Column]) -> Table:
    """They cost no question, and no budget. They only set scales, so any fixed shuffle will do."""
    shuffle, places = np.random.default_rng(0), (np.arange(_ROWS) + 0.5) / _ROWS
    cells = {c.binning.column: _cells(c, shuffle.permutation(places)) for c in columns}
    return Table(cells, _ROWS)


def one_row(case: Mapping[str, float | str]) -> Table:
    cells: dict[str, Cells] = {
        name: Categories.of([value]) if isinstance(value, str) else Numbers(np.array([value]))
        for name, value in case.items()
    }
    return Table(cells, 1)


def _drawn(shares: Floats, places: Floats) -> np.typing.NDArray[np.intp]:
    return np.searchsorted(shares.cumsum() / shares.sum(), places).clip(max=len(shares) - 1)


def _cells(column: Column, places: Floats) -> Cells:
    if isinstance(column, CategoryColumn):
        names = [*column.binning.categories, ""]
        shares = np.where(column.shares > 0, column.shares.clip(_RAREST), 1e-12)
        return Categories.of(names[cell] for cell in _drawn(shares, places))
    if not isinstance(column, NumberColumn):
        return Numbers(np.ones(len(places)))
    spread, low, high = column.distribution, column.low, column.high
    if low < high and not column.slopes:  # it has two values
        upper = spread.counts[spread.values > (low + high) / 2].sum() / spread.counts.sum()
        return Numbers(np.where(places < np.clip(upper, _RAREST, 1 - _RAREST), high, low))
    if not spread.noise:
        reach = _TAIL * (high - low)
        return Numbers(spread.values[_drawn(spread.counts, places)].clip(low - reach, high + reach))
    # Noisy cells are wide, so their rows are spread between their middles.
    full = spread.counts > 0
    middles = (spread.counts.cumsum() - spread.counts / 2)[full] / spread.counts.sum()
    values = np.interp(places, middles, spread.values[full])
    return Numbers(values.clip(low, high) if low < high else values)
