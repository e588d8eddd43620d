"""Sums over one site's rows. They are plain sums: the site's exit decides which may leave.

Per-row terms are rounded to whole numbers before they are added, so a sum is exact whatever the
order in which BLAS adds it up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.losses.loss import Floats, Targets
from arguendo_core.messages.sealed import WEIGHT_STEPS
from arguendo_core.messages.statistics import Integers
from arguendo_learners.sealed.shared.bins import Bins, CellGrid, Clause
from arguendo_learners.sealed.shared.layout import ScoreLayout

ROW_STEPS = 2.0**16
_BLOCK = 1 << 16  # rule × row entries at a time: they stay in the processor's cache
_REMEMBERED_BITS = 1 << 28


@dataclass(frozen=True, eq=False)
class Errors:
    """A model's predictions and derivatives, class × row. The derivatives are in ROW_STEPS."""

    predicted: Floats
    gradient: Floats
    # The gradient and then the curvature, of the reported classes.
    channels: Floats


class Rows:
    def __init__(
        self,
        grid: CellGrid,
        layout: ScoreLayout,
        cells: NDArray[np.uint8],
        targets: Targets,
        weights: Floats,
    ) -> None:
        self.grid, self.layout = grid, layout
        self.cells, self.targets, self.weights = cells, targets, weights
        self.size = len(weights)
        self._everything = bits.everything(self.size)
        self._passing: dict[tuple[int, int], Bits] = {}
        self._binned: dict[Bins, NDArray[np.unsignedinteger]] = {}

    def covered(self, clause: Clause) -> Bits:
        rows = self._everything
        for test in clause:
            if test not in self._passing:
                if len(self._passing) * self.size > _REMEMBERED_BITS:
                    self._passing.clear()
                passes = bits.to_mask(test[1], 256)
                self._passing[test] = bits.from_mask(passes.take(self.cells[test[0]]))
            rows &= self._passing[test]
        return rows

    def sizes(self, clauses: Sequence[Clause]) -> Integers:
        return bits.counts(map(self.covered, clauses))

    def _blocks(self, clauses: Sequence[Clause]) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
        """The rule × row matrix of coverage, some rows at a time."""
        covers, width = [self.covered(clause) for clause in clauses], (self.size + 7) // 8
        joined = b"".join(rows.to_bytes(width, "little") for rows in covers)
        packed = np.frombuffer(joined, dtype=np.uint8).reshape(len(covers), width)
        step = max(_BLOCK // max(len(covers), 8) // 8, 32)
        for start in range(0, width, step):
            rows = slice(8 * start, min(8 * (start + step), self.size))
            part, count = packed[:, start : start + step], rows.stop - rows.start
            yield rows, np.unpackbits(part, axis=1, count=count, bitorder="little")

    def _scores(self, model: Sequence[Clause], weights: Integers) -> Iterator[tuple[slice, Floats]]:
        """Set of weights × class × row."""
        sets = weights.reshape(-1, len(model), self.layout.free).transpose(0, 2, 1)
        matrix = sets.reshape(-1, len(model)) / WEIGHT_STEPS
        for rows, block in self._blocks(model):
            scores = np.zeros((len(sets), self.layout.outputs, block.shape[1]))
            later = matrix @ block.astype(np.float64)
            scores[:, 1:] = later.reshape(len(sets), self.layout.free, -1)
            yield rows, scores

    def errors(self, model: Sequence[Clause], weights: Integers) -> Errors:
        loss, reported, scale = self.layout.loss, self.layout.reported, self.weights * ROW_STEPS
        predicted = np.empty((loss.outputs, self.size))
        for rows, scores in self._scores(model, weights):
            predicted[:, rows] = loss.predicted(scores[0])
        gradient = np.rint(loss.gradient(self.targets, predicted) * scale)
        curvature = np.rint(loss.curvature(self.targets, predicted)[reported] * scale)
        return Errors(predicted, gradient, np.vstack([gradient[reported], curvature]))

    def losses(self, model: Sequence[Clause], weights: Integers) -> Floats:
        totals = np.zeros(len(weights) // (len(model) * self.layout.free))
        for rows, scores in self._scores(model, weights):
            loss = self.layout.loss.loss(self.targets[..., rows], scores)
            totals += np.rint(loss * (self.weights[rows] * ROW_STEPS)).sum(axis=1)
        return totals

    def totals(self, clauses: Sequence[Clause], values: Floats) -> Floats:
        """Clause × channel."""
        sums = np.zeros((len(clauses), len(values)))
        for rows, block in self._blocks(clauses):
            sums += block.astype(np.float64) @ values[:, rows].T
        return sums

    def moments(self, clauses: Sequence[Clause], errors: Errors) -> tuple[Integers, Floats, Floats]:
        """The rows that each pair shares, clause × class gradients, contrast × pair curvatures."""
        size = len(clauses)
        shared = np.zeros((size, size), dtype=np.int64)
        gradient = np.zeros((size, self.layout.free))
        curvature = np.zeros((len(self.layout.contrasts), size, size))
        for rows, block in self._blocks(clauses):
            single, double = block.astype(np.float32), block.astype(np.float64)
            shared += (single @ single.T).astype(np.int64)
            gradient += double @ errors.gradient[1:, rows].T
            terms = self.layout.contrast_curvature(
                self.targets[..., rows], errors.predicted[:, rows]
            )
            terms = np.rint(terms * (self.weights[rows] * ROW_STEPS))
            for total, term in zip(curvature, terms, strict=True):
                total += (double * term) @ double.T
        first, second = np.triu_indices(size)
        return shared[first, second], gradient, curvature[:, first, second]

    def histogram(self, clause: Clause, bins: Bins, values: Floats) -> tuple[Integers, Floats]:
        """Each bin's row count within the clause, and channel × bin sums."""
        if bins not in self._binned:
            binned = np.empty(self.cells.shape[::-1], dtype=np.min_scalar_type(bins.size))
            for column, (of_cell, cells) in enumerate(zip(bins.of_cell, self.cells, strict=True)):
                binned[:, column] = of_cell[cells]
            self._binned[bins] = binned
        rows = bits.to_indices(self.covered(clause))
        places = self._binned[bins].take(rows, axis=0).ravel().astype(np.intp)
        sums = [
            np.bincount(places, channel.repeat(len(self.cells)), bins.size)
            for channel in values.take(rows, axis=1)
        ]
        return np.bincount(places, minlength=bins.size), np.array(sums, dtype=np.float64)

    def survey(self, parents: Sequence[Clause], values: Floats) -> tuple[Integers, Floats]:
        """Row counts and sums, parent × channel × coarse bin."""
        counts = np.zeros((len(parents), 1, self.grid.coarse.size), dtype=np.int64)
        sums = np.zeros((len(parents), len(values), self.grid.coarse.size))
        for index, parent in enumerate(parents):
            counts[index], sums[index] = self.histogram(parent, self.grid.coarse, values)
        return counts, sums
