"""The binnings cut each column into cells. A rule's body is then a set of cells per column.

Cell 0 holds the missing values. A numeric column goes on with its intervals in order; a categorical
one with its named categories, and one last cell for all the others.
"""

import math
from bisect import bisect_left
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.arrays import Integers
from arguendo_core.bits import Indices
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.data.table import Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.queries import Binning, Slope
from arguendo_core.rules.rule import Conjunction

# (column number, bit mask of the cells that pass), sorted by column. The empty clause covers all.
Clause: TypeAlias = tuple[tuple[int, int], ...]

MISSING = 1
_FIRST_SLOPE = 100  # in a packed list: no rule has so many conditions


def span(start: int, stop: int) -> int:
    """The mask of the cells from `start` up to, and without, `stop`."""
    return (1 << stop) - (1 << start)


def bounds(mask: int) -> tuple[int, int]:
    """The `span` of a numeric mask that passes some number."""
    known = mask & ~MISSING
    return (known & -known).bit_length() - 1, known.bit_length()


def without(clause: Clause, column: int) -> Clause:
    return tuple(test for test in clause if test[0] != column)


class Partition:
    """A partition of each column's cells, numbered through all the columns."""

    def __init__(self, edges: Sequence[Sequence[int]]) -> None:
        self.masks = [[span(*pair) for pair in pairwise(column)] for column in edges]
        self.starts = np.cumsum([0, *map(len, self.masks)])
        self.size = int(self.starts[-1])
        self.of_cell = [
            np.repeat(np.arange(start, start + len(column) - 1), np.diff(column))
            for start, column in zip(self.starts, edges, strict=False)
        ]
        # Column × place: each column's bins after the missing one, padded with the number `size`.
        places = self.starts[:-1, None] + np.arange(1, max(map(len, self.masks), default=2))
        self.known = np.where(places < self.starts[1:, None], places, self.size)


class CellGrid:
    """The cells of every predictor, and the translation between clauses and rule bodies."""

    def __init__(self, schema: Schema, binnings: Sequence[Binning]) -> None:
        if [t.column for t in binnings] != sorted(schema.by_name):
            raise ProtocolError("the binnings do not match the run's columns")
        self.binnings = tuple(binnings)
        self.numeric = [schema.by_name[t.column].kind is not Kind.CATEGORY for t in binnings]
        self.sizes = [t.size for t in binnings]
        if not all(map(_is_sound, binnings, self.numeric)):
            raise ProtocolError("a binning does not fit its column")
        if max(self.sizes, default=0) > 256:
            raise ProtocolError("a binning cuts a column into more than 256 cells")
        self.full = [span(0, size) for size in self.sizes]
        self._number = {t.column: number for number, t in enumerate(binnings)}

    @cached_property
    def fine(self) -> Partition:
        return Partition([range(size + 1) for size in self.sizes])

    @cached_property
    def coarse(self) -> Partition:
        return Partition(
            [
                [0, 1, *(bisect_left(t.thresholds, cut) + 2 for cut in t.coarse), size]
                if numeric
                else range(size + 1)
                for t, numeric, size in zip(self.binnings, self.numeric, self.sizes, strict=True)
            ]
        )

    @cached_property
    def used(self) -> list[Indices]:
        """For each column, its coarse bins in a gradient histogram. One alone tells nothing."""
        used = [
            start + np.setdiff1d(np.arange(len(masks)), binning.skipped)
            for binning, masks, start in zip(
                self.binnings, self.coarse.masks, self.coarse.starts, strict=False
            )
        ]
        return [bins.astype(np.intp) if len(bins) > 1 else np.zeros(0, np.intp) for bins in used]

    def cells(self, table: Table) -> NDArray[np.uint8]:
        """Column × row."""
        cells = np.empty((len(self.binnings), table.size), dtype=np.uint8)
        for row, binning, size in zip(cells, self.binnings, self.sizes, strict=True):
            column = table.columns[binning.column]
            if isinstance(column, Numbers):
                row[:] = np.searchsorted(binning.thresholds, column.values) + 1
                row[np.isnan(column.values)] = 0
            else:
                row[:] = column.recoded(binning.categories) + 1
                row[(row == 0) & (column.codes >= 0)] = size - 1
        return cells

    def replaced(self, clause: Clause, column: int, mask: int) -> Clause:
        rest = without(clause, column)
        return rest if mask == self.full[column] else tuple(sorted((*rest, (column, mask))))

    def narrowed(self, clause: Clause, column: int, mask: int) -> Clause:
        return self.replaced(clause, column, mask & dict(clause).get(column, mask))

    def is_negated(self, column: int, mask: int) -> bool:
        return bool(mask >> self.sizes[column] - 1)

    def named(self, column: int, mask: int) -> int:
        """The mask of the categories that the condition spells out."""
        return (~mask if self.is_negated(column, mask) else mask) & span(1, self.sizes[column])

    def tidied(self, clause: Clause, closed: Container[int]) -> Clause:
        """Say "is female" for "is not male", in the `closed` columns, which have no third group."""
        for column, mask in clause:
            if column not in closed:
                continue
            other = mask ^ 1 << self.sizes[column] - 1
            here, there = self.named(column, mask), self.named(column, other)
            if there and (there.bit_count(), other) < (here.bit_count(), mask):
                clause = self.replaced(clause, column, other)
        return clause

    def body(self, clause: Clause) -> Conjunction:
        return Conjunction.of(self._condition(*test) for test in clause)

    def _condition(self, column: int, mask: int) -> Condition:
        binning, missing = self.binnings[column], bool(mask & MISSING)
        if not self.numeric[column]:
            named = self.named(column, mask)
            names = (name for cell, name in enumerate(binning.categories, 1) if named >> cell & 1)
            return Values(binning.column, frozenset(names), self.is_negated(column, mask), missing)
        if mask <= MISSING:
            return Interval(binning.column, math.inf, -math.inf, missing)
        cuts = (-math.inf, *binning.thresholds, math.inf)
        start, stop = bounds(mask)
        return Interval(binning.column, cuts[start - 1], cuts[stop - 1], missing)

    def clause(self, body: Conjunction) -> Clause:
        """The inverse of `body`."""
        try:
            return tuple(sorted(map(self._test, body.conditions)))
        except (KeyError, ValueError):
            raise ProtocolError(
                "a counter-rule uses a threshold or a name that the binnings lack"
            ) from None

    def _test(self, condition: Condition) -> tuple[int, int]:
        column = self._number[condition.column]
        binning, mask = self.binnings[column], 0
        if isinstance(condition, Values):
            mask = sum(2 << binning.categories.index(name) for name in condition.values)
            mask ^= span(1, self.sizes[column]) * condition.negated
        elif not condition.no_value:
            cuts = (-math.inf, *binning.thresholds, math.inf)
            mask = span(cuts.index(condition.low) + 1, cuts.index(condition.high) + 1)
        return column, mask | condition.missing

    def unpack(self, numbers: Integers) -> list[Clause]:
        return [term for term in self.unpack_terms(numbers, ()) if not isinstance(term, Slope)]

    def unpack_terms(self, numbers: Integers, slopes: Sequence[Slope]) -> list[Clause | Slope]:
        """The inverse of `pack`."""
        rest = iter(numbers.tolist())
        clauses: list[Clause | Slope] = []
        try:
            for tests in rest:
                if tests >= _FIRST_SLOPE:
                    clauses.append(slopes[tests - _FIRST_SLOPE])
                    continue
                clause = []
                for _ in range(tests):
                    column, mask = next(rest), 0
                    size = self.sizes[column]
                    for _ in range(next(rest)):
                        edge = next(rest)
                        if edge > size:
                            raise ValueError
                        mask ^= (1 << edge) - 1
                    clause.append((column, mask))
                clauses.append(tuple(clause))
        except (StopIteration, ValueError, IndexError):
            raise ProtocolError("a list of rules does not fit the binnings") from None
        return clauses


def _is_sound(binning: Binning, numeric: bool) -> bool:
    rising = all(a < b for cuts in (binning.thresholds, binning.coarse) for a, b in pairwise(cuts))
    fitting = not binning.categories if numeric else not binning.thresholds
    nested = set(binning.coarse) <= set(binning.thresholds)
    return rising and fitting and nested and not binning.points


def pack(terms: Iterable[Clause | Slope], slopes: Mapping[Slope, int] | None = None) -> Integers:
    """Each clause as its length and, for each test, the column and the edges of its cells.

    A slope goes by its number in `slopes`.
    """
    numbers = []
    for clause in terms:
        if isinstance(clause, Slope):
            numbers.append(_FIRST_SLOPE + (slopes or {})[clause])
            continue
        numbers.append(len(clause))
        for column, mask in clause:
            edges = _edges(mask)
            numbers += [column, len(edges), *edges]
    return np.array(numbers, dtype=np.int64)


def has_rules(numbers: Integers) -> bool:
    """Whether a packed list holds anything but the intercept and slopes."""
    return bool(((numbers != 0) & (numbers < _FIRST_SLOPE)).any())


@lru_cache(maxsize=4096)
def _edges(mask: int) -> tuple[int, ...]:
    changes = mask ^ mask << 1
    return tuple(cell for cell in range(1, changes.bit_length()) if changes >> cell & 1)
