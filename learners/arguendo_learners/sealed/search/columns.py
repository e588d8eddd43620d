"""How each column's values are spread, and the terms in which it acts alone: its main effects.

All of it follows from the agreed terms and from counts of rules, and so obeys the group rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from arguendo_core.data.schema import Kind, Schema
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.sealed import Ramp
from arguendo_core.model.training import ColumnSummary
from arguendo_learners.sealed.search.pooled import PooledLoss
from arguendo_learners.sealed.shared.bins import MISSING, CellGrid, Clause, span
from arguendo_learners.sealed.shared.ramps import Term, heights, ramp_over
from arguendo_learners.sealed.shared.vocabulary import digits

_QUANTILES = 24  # the most thresholds of one column that are counted
_TYPICAL = 0.1  # how far from the median, in shares of the rows, a rounder number may lie
_SKEWED = 0.25  # a median in this first part of the range calls for a logarithm
_FEW_VALUES = 6


@dataclass(frozen=True, eq=False)
class Spread:
    """One column. `missing` is a share of all the rows, and `shares` are of those with a value."""

    column: int
    missing: float
    shares: Floats

    @property
    def typical_cell(self) -> int:
        raise NotImplementedError

    @property
    def cells(self) -> list[int]:
        """The cell that each of the `shares` falls in."""
        return list(range(1, len(self.shares) + 1))

    def passing(self, mask: int) -> float:
        return float(self.shares[[bool(mask >> cell & 1) for cell in self.cells]].sum())

    def main_effects(self) -> Iterator[tuple[Term, float]]:
        """Each with its variance."""
        if self.missing:
            yield self._rule(MISSING, self.missing)

    def summary(self, grid: CellGrid) -> ColumnSummary:
        return ColumnSummary(grid.terms[self.column].column, missing=round(self.missing, 4))

    def _rule(self, mask: int, share: float) -> tuple[Clause, float]:
        return ((self.column, mask),), share * (1 - share)


@dataclass(frozen=True, eq=False)
class CategorySpread(Spread):
    """`shares` has an entry for each named category, and a last one for all the others."""

    @property
    def typical_cell(self) -> int:
        return int(self.shares.argmax()) + 1

    def levels(self) -> list[int]:
        """The cells that hold rows."""
        return [int(cell) + 1 for cell in np.flatnonzero(self.shares)]

    def main_effects(self) -> Iterator[tuple[Term, float]]:
        yield from super().main_effects()
        levels = self.levels()
        for cell in levels:
            # Of three or more, even the commonest may be the one that stands out.
            if cell < len(self.shares) and (len(levels) > 2 or cell != self.typical_cell):
                yield self._rule(1 << cell, float(self.shares[cell - 1]) * (1 - self.missing))

    def summary(self, grid: CellGrid) -> ColumnSummary:
        terms = grid.terms[self.column]
        order = np.argsort(-self.shares[:-1], kind="stable").tolist()
        names = tuple(terms.categories[place] for place in order)
        return ColumnSummary(terms.column, categories=names, missing=round(self.missing, 4))


@dataclass(frozen=True, eq=False)
class NumberSpread(Spread):
    """`shares` are of the rows up to each of the `points`, and over the one before.

    The points are agreed thresholds, but for the last, which stands for the rows over them all.
    """

    points: Floats
    thresholds: tuple[float, ...]
    is_date: bool

    @property
    def low(self) -> float:
        return float(self.points[0])

    @property
    def high(self) -> float:
        return float(self.points[-1])

    @property
    def typical(self) -> float:
        """A round number near the median."""
        upto = self.shares.cumsum()
        median = int(np.searchsorted(upto, upto[-1] / 2))
        near = [median, *np.flatnonzero(np.abs(upto - 0.5) <= _TYPICAL).tolist()]
        return min(map(float, self.points[near]), key=digits)

    @property
    def typical_cell(self) -> int:
        return int(np.searchsorted(self.thresholds, self.typical)) + 1

    @property
    def cells(self) -> list[int]:
        return [int(cell) + 1 for cell in np.searchsorted(self.thresholds, self.points)]

    def between(self, low: float, high: float) -> float:
        """The share of the rows that lie strictly between two numbers, or a little less."""
        return float(self.shares[(low < self.points) & (self.points < high)].sum())

    def shifts(self) -> list[float | None]:
        """The scales that suit the column, the likelier first. None is the plain one."""
        if self.is_date or self.low < 0 or len(self.points) < _FEW_VALUES:
            return [None]
        shift = 0.0 if self.low else float(self.points[1])
        if self.typical - self.low < _SKEWED * (self.high - self.low):
            return [shift, None]
        return [None, shift] if self.high > 3 * self.low else [None]

    def ramp(self, shift: float | None) -> Ramp:
        return ramp_over(self.column, self.low, self.high, self.typical, shift)

    def main_effects(self) -> Iterator[tuple[Term, float]]:
        yield from super().main_effects()
        if len(self.points) == 2:
            cut, rare = self.thresholds.index(self.low) + 2, int(self.shares[1] <= self.shares[0])
            mask = span(cut, len(self.thresholds) + 2) if rare else span(1, cut)
            yield self._rule(mask, float(self.shares[rare]) * (1 - self.missing))
        elif len(self.points) > 2:
            ramp = self.ramp(self.shifts()[0])
            values, shares = heights(ramp, self.points), self.shares * (1 - self.missing)
            yield ramp, float((shares * values**2).sum() - (shares * values).sum() ** 2)

    def summary(self, grid: CellGrid) -> ColumnSummary:
        name, missing = grid.terms[self.column].column, round(self.missing, 4)
        return ColumnSummary(name, self.typical, self.low, self.high, missing=missing)


def spreads(pooled: PooledLoss, schema: Schema) -> list[Spread]:
    """One for each column, in one round trip."""
    grid = pooled.grid
    masks = [_masks(grid, column) for column in range(len(grid.terms))]
    counts = pooled.counts([((c, mask),) for c, lot in enumerate(masks) for mask in lot])
    parts = np.split(counts.sum(axis=1), np.cumsum([*map(len, masks)]))
    found: list[Spread] = []
    for column, (terms, rows) in enumerate(zip(grid.terms, parts, strict=False)):
        missing = float(rows[0]) / pooled.rows
        if terms.thresholds:
            is_date = schema.by_name[terms.column].kind is Kind.DATE
            points, shares = _quantiles(terms.thresholds, *rows[1:].reshape(-1, 2).T)
            found.append(NumberSpread(column, missing, shares, points, terms.thresholds, is_date))
        else:
            found.append(CategorySpread(column, missing, rows[1:] / max(rows[1:].sum(), 1)))
    return found


def _counted(thresholds: tuple[float, ...]) -> list[int]:
    count = len(thresholds)
    return [int(place) for place in np.linspace(0, count - 1, min(count, _QUANTILES)).round()]


def _masks(grid: CellGrid, column: int) -> list[int]:
    """The missing values; then each category, or both sides of some thresholds."""
    size, thresholds = grid.sizes[column], grid.terms[column].thresholds
    if not thresholds:
        return [1 << cell for cell in range(size)]
    cuts = [place + 2 for place in _counted(thresholds)]
    return [MISSING, *(side for cut in cuts for side in (span(1, cut), span(cut, size)))]


def _quantiles(
    thresholds: tuple[float, ...], below: Floats, above: Floats
) -> tuple[Floats, Floats]:
    """The points and shares of a `NumberSpread`. A silent site's rows are on neither side."""
    places = _counted(thresholds)
    cuts = [Decimal(repr(thresholds[place])) for place in places]
    upto = np.maximum.accumulate(below / np.maximum(below + above, 1))
    if upto[-1] < 1:
        # One step more: in a column of grades or counts, that is the top one.
        last = places[-1]
        step = cuts[-1] - Decimal(repr(thresholds[last - 1])) if last else 1
        cuts, upto = [*cuts, cuts[-1] + step], np.append(upto, 1)
    return np.array(cuts, dtype=np.float64), np.diff(upto, prepend=0)
