"""Sums over one site's rows. They are plain sums: the site's exit decides which may leave.

Per-row terms are rounded to whole numbers before they are added, so a sum is exact whatever the
order in which BLAS adds it up.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.losses.loss import Floats, Targets
from arguendo_core.messages.sealed import ROW_STEPS, WEIGHT_STEPS, Ramp
from arguendo_core.messages.statistics import Integers
from arguendo_learners.sealed.shared.bins import Bins, CellGrid, Clause
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.ramps import Term, ends, heights
from arguendo_learners.sealed.site.baselines import Baseline, fit_baseline

_BLOCK = 1 << 16  # rule × row entries at a time: they stay in the processor's cache
_REMEMBERED_BITS = 1 << 28


@dataclass(frozen=True, eq=False)
class Errors:
    """A model's predictions and derivatives, class × row. The derivatives are in ROW_STEPS."""

    predicted: Floats
    gradient: Floats
    # The gradient and then the curvature, of the reported classes.
    channels: Floats
    baseline: Baseline | None


class Rows:
    def __init__(
        self,
        grid: CellGrid,
        layout: ScoreLayout,
        cells: NDArray[np.uint8],
        numbers: Mapping[int, Floats],
        targets: Targets,
        weights: Floats,
    ) -> None:
        self.grid, self.layout = grid, layout
        self.cells, self.targets, self.weights = cells, targets, weights
        self.strata = layout.loss.stratum(targets)
        self.numbers, self.size = numbers, len(weights)
        self._everything = bits.everything(self.size)
        self._passing: dict[tuple[int, int], Bits] = {}
        self._ramps: dict[Ramp, tuple[NDArray[np.float32], Bits]] = {}
        self._binned: dict[Bins, NDArray[np.unsignedinteger]] = {}

    def _ramp(self, ramp: Ramp) -> tuple[NDArray[np.float32], Bits]:
        """Its height in each row, and the rows in which that is not 0."""
        if ramp not in self._ramps:
            if len(self._ramps) * self.size > _REMEMBERED_BITS // 8:
                self._ramps.clear()
            values = heights(ramp, self.numbers[ramp.column]).astype(np.float32)
            self._ramps[ramp] = values, bits.from_mask(values != 0)
        return self._ramps[ramp]

    def covered(self, term: Term) -> Bits:
        if isinstance(term, Ramp):
            return self._ramp(term)[1]
        rows = self._everything
        for test in term:
            if test not in self._passing:
                if len(self._passing) * self.size > _REMEMBERED_BITS:
                    self._passing.clear()
                passes = bits.to_mask(test[1], 256)
                self._passing[test] = bits.from_mask(passes.take(self.cells[test[0]]))
            rows &= self._passing[test]
        return rows

    def sizes(self, terms: Sequence[Term]) -> Integers:
        return bits.counts(map(self.covered, terms))

    def sides(self, terms: Sequence[Term]) -> Integers:
        """The rows in which each term is not 0, those where it is not at its top, and at its foot.

        Less a multiple of the site's total, a term's sum is about the rows of any one of these.
        """
        sizes = np.zeros((3, len(terms)), dtype=np.int64)
        sizes[0] = self.sizes(terms)
        sizes[1] = self.size - sizes[0]
        for place, term in enumerate(terms):
            if isinstance(term, Ramp):
                sizes[1:, place] = (self._ramp(term)[0] != ends(term)[::-1, None]).sum(axis=1)
        return sizes

    def _blocks(self, terms: Sequence[Term]) -> Iterator[tuple[slice, NDArray[np.uint8], Floats]]:
        """Term × row, some rows at a time: which are covered, and what their weights are times."""
        covers, width = [self.covered(term) for term in terms], (self.size + 7) // 8
        joined = b"".join(rows.to_bytes(width, "little") for rows in covers)
        packed = np.frombuffer(joined, dtype=np.uint8).reshape(len(covers), width)
        ramps = {i: self._ramp(term)[0] for i, term in enumerate(terms) if isinstance(term, Ramp)}
        step = max(_BLOCK // max(len(covers), 8) // 8, 32)
        for start in range(0, width, step):
            rows = slice(8 * start, min(8 * (start + step), self.size))
            part, count = packed[:, start : start + step], rows.stop - rows.start
            covered = np.unpackbits(part, axis=1, count=count, bitorder="little")
            design = covered.astype(np.float64)
            for place, values in ramps.items():
                design[place] = values[rows]
            yield rows, covered, design

    def _scores(self, model: Sequence[Term], weights: Integers) -> Iterator[tuple[slice, Floats]]:
        """Set of weights × class × row."""
        sets = weights.reshape(-1, len(model), self.layout.free).transpose(0, 2, 1)
        matrix = sets.reshape(-1, len(model)) / WEIGHT_STEPS
        for rows, _, design in self._blocks(model):
            scores = np.zeros((len(sets), self.layout.outputs, design.shape[1]))
            scores[:, -self.layout.free :] = (matrix @ design).reshape(*sets.shape[:2], -1)
            yield rows, scores

    def fitted(
        self, model: Sequence[Term], weights: Integers, site_ridge: float
    ) -> tuple[Floats, Baseline | None]:
        """One model's scores, class × row. Given a ridge, they include the site's own baseline."""
        scores = np.empty((self.layout.outputs, self.size))
        for rows, block in self._scores(model, weights):
            scores[:, rows] = block[0]
        if not site_ridge:
            return scores, None
        baseline = fit_baseline(self.layout, self.targets, self.weights, scores, site_ridge)
        return scores + (self.layout.basis @ baseline.offset)[:, None], baseline

    def errors(self, model: Sequence[Term], weights: Integers, site_ridge: float) -> Errors:
        loss, reported, scale = self.layout.loss, self.layout.reported, self.weights * ROW_STEPS
        scores, baseline = self.fitted(model, weights, site_ridge)
        predicted = loss.predicted(scores)
        gradient = np.rint(loss.gradient(self.targets, predicted) * scale)
        curvature = np.rint(loss.curvature(self.targets, predicted)[reported] * scale)
        return Errors(predicted, gradient, np.vstack([gradient[reported], curvature]), baseline)

    def losses(self, model: Sequence[Term], weights: Integers, site_ridge: float) -> Floats:
        """For each set of weights. With a baseline, its ridge counts too."""
        sets = weights.reshape(-1, len(model) * self.layout.free)
        totals = np.zeros(len(sets))
        if not site_ridge:
            for rows, scores in self._scores(model, weights):
                totals += self._loss(rows, scores)
            return totals
        for index, one in enumerate(sets):
            scores, baseline = self.fitted(model, one, site_ridge)
            assert baseline is not None
            penalty = site_ridge * (baseline.offset**2).sum() / 2
            totals[index] = self._loss(slice(None), scores) + np.rint(penalty * ROW_STEPS)
        return totals

    def _loss(self, rows: slice, scores: Floats) -> Floats:
        loss = self.layout.loss.loss(self.targets[..., rows], scores)
        return np.asarray(np.rint(loss * (self.weights[rows] * ROW_STEPS)).sum(axis=-1))

    def totals(self, clauses: Sequence[Clause], values: Floats) -> Floats:
        """Clause × channel."""
        sums = np.zeros((len(clauses), len(values)))
        for rows, _, design in self._blocks(clauses):
            sums += design @ values[:, rows].T
        return sums

    def moments(
        self, terms: Sequence[Term], errors: Errors, site_ridge: float
    ) -> tuple[Integers, Floats, Floats]:
        """The rows that each pair shares, term × class gradients, contrast × pair curvatures."""
        size, layout = len(terms), self.layout
        shared = np.zeros((size, size), dtype=np.int64)
        gradient = np.zeros((size, layout.free))
        curvature = np.zeros((len(layout.contrasts), size, size))
        for rows, covered, design in self._blocks(terms):
            single = covered.astype(np.float32)
            shared += (single @ single.T).astype(np.int64)
            gradient += design @ errors.gradient[-layout.free :, rows].T
            parts = layout.contrast_curvature(self.targets[..., rows], errors.predicted[:, rows])
            parts = np.rint(parts * (self.weights[rows] * ROW_STEPS))
            for total, part in zip(curvature, parts, strict=True):
                total += (design * part) @ design.T
        if site_ridge:
            # The baseline follows any change of the weights, which takes away some curvature.
            level = curvature[:, :1].copy()
            stiffness = level[:, :, :1] + site_ridge * layout.share_of_ridge * ROW_STEPS
            curvature -= level.mT * level / stiffness
            if errors.baseline and layout.outputs == 1:
                # What rounding left of the baseline's own gradient would, in a close fit of a
                # number, outweigh the ridge that centres the baselines.
                left = gradient[0] + site_ridge * errors.baseline.offset * ROW_STEPS
                gradient -= (level / stiffness)[0].T * left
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
