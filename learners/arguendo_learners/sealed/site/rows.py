"""Sums over one site's rows. They are plain sums: the site's exit decides which may leave.

Per-row terms are rounded to whole numbers before they are added, so a sum is exact whatever the
order in which BLAS adds it up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Bits, Indices, Mask
from arguendo_core.data.expression import Expression, column
from arguendo_core.data.table import Table
from arguendo_core.families.base import Family, Targets
from arguendo_core.families.fitting import ROW_STEPS, Conditioned
from arguendo_core.families.risk_sets import RiskSets
from arguendo_core.messages.queries import WEIGHT_STEPS, Predictor, Slope
from arguendo_learners.sealed.shared.bins import CellGrid, Clause, Partition
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.slopes import Term, ends, heights
from arguendo_learners.sealed.site.baselines import FREE, Baseline, fit_baseline

SAMPLE_ROWS = 40_000
_BLOCK = 1 << 16  # rule × row entries at a time: they stay in the processor's cache
_REMEMBERED_BITS = 1 << 28


@dataclass(frozen=True, eq=False)
class Errors:
    """A model's predictions and derivatives, class × row. The derivatives are in ROW_STEPS."""

    gradient: Floats
    # The gradient and then the curvature, of the reported classes.
    channels: Floats
    baseline: Baseline | None
    likelihood: Conditioned


class Rows:
    """A site's rows, or a sample of them: each one's cells, values, target and weight.

    Rows with the same number in `units` are one person's. By default each stands alone.
    """

    def __init__(
        self,
        grid: CellGrid,
        layout: ScoreLayout,
        cells: NDArray[np.uint8],
        table: Table,
        targets: Targets,
        weights: Floats,
        units: Indices | None = None,
    ) -> None:
        self.grid, self.layout = grid, layout
        self.cells, self.targets, self.weights = cells, targets, weights
        self.table, self.size = table, len(weights)
        self.units = np.arange(self.size) if units is None else units
        self._everything = bits.everything(self.size)
        self._passing: dict[tuple[int, int], Bits] = {}
        self._slopes: dict[Slope, tuple[NDArray[np.float32], Bits]] = {}
        self._binned: dict[Partition, NDArray[np.unsignedinteger]] = {}

    def with_table(self, table: Table) -> "Rows":
        """The same rows, whose slopes follow other values."""
        own = self.targets, self.weights, self.units
        return Rows(self.grid, self.layout, self.cells, table, *own)

    def followed(self, slope: Slope) -> Expression:
        return slope.expression or column(self.grid.binnings[slope.column].column)

    def _slope(self, slope: Slope) -> tuple[NDArray[np.float32], Bits]:
        """Its height in each row, and the rows in which that is not 0."""
        if slope not in self._slopes:
            if len(self._slopes) * self.size > _REMEMBERED_BITS // 8:
                self._slopes.clear()
            # Only the ends were checked, and a logarithm's last bit need not rise between them.
            within = heights(slope, self.followed(slope).on(self.table)).clip(*ends(slope))
            values = within.astype(np.float32)
            self._slopes[slope] = values, bits.from_mask(values != 0)
        return self._slopes[slope]

    def covered(self, term: Term) -> Bits:
        if isinstance(term, Slope):
            return self._slope(term)[1]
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

    def off_limits(self, slopes: Sequence[Slope]) -> Integers:
        """Slope × limit: the rows in which it is not at its foot, and not at its top."""
        sizes = [(self._slope(slope)[0] != ends(slope)[:, None]).sum(axis=1) for slope in slopes]
        return np.array(sizes, dtype=np.int64).reshape(-1, 2)

    def blocks(self, terms: Sequence[Term]) -> Iterator[tuple[slice, Floats]]:
        """The design matrix, term × row, some rows at a time."""
        covers, width = [self.covered(term) for term in terms], (self.size + 7) // 8
        joined = b"".join(rows.to_bytes(width, "little") for rows in covers)
        packed = np.frombuffer(joined, dtype=np.uint8).reshape(len(covers), width)
        slopes = {
            i: self._slope(term)[0] for i, term in enumerate(terms) if isinstance(term, Slope)
        }
        step = max(_BLOCK // max(len(covers), 8) // 8, 32)
        for start in range(0, width, step):
            rows = slice(8 * start, min(8 * (start + step), self.size))
            part, count = packed[:, start : start + step], rows.stop - rows.start
            design = np.unpackbits(part, axis=1, count=count, bitorder="little").astype(np.float64)
            for place, values in slopes.items():
                design[place] = values[rows]
            yield rows, design

    def _scores(self, model: Sequence[Term], weights: Integers) -> Iterator[tuple[slice, Floats]]:
        """Set of weights × class × row, some rows at a time."""
        sets = weights.reshape(-1, len(model), self.layout.free).transpose(0, 2, 1)
        matrix = sets.reshape(-1, len(model)) / WEIGHT_STEPS
        for rows, design in self.blocks(model):
            scores = np.zeros((len(sets), self.layout.outputs, design.shape[1]))
            scores[:, -self.layout.free :] = (matrix @ design).reshape(*sets.shape[:2], -1)
            yield rows, scores

    def scores(self, model: Sequence[Term], weights: Integers) -> Floats:
        """One model's scores, class × row."""
        scores = np.empty((self.layout.outputs, self.size))
        for rows, block in self._scores(model, weights):
            scores[:, rows] = block[0]
        return scores

    def fitted(
        self, model: Sequence[Term], predictor: Predictor, weights: Integers
    ) -> tuple[Floats, Baseline | None]:
        """The `scores` and, if the site is to have one, its own baseline, which they include."""
        scores = self.scores(model, weights)
        if not (ridge := FREE if predictor.within else predictor.site_ridge):
            return scores, None
        baseline = fit_baseline(
            self.layout, predictor.family, self.targets, self.weights, scores, ridge
        )
        return scores + (self.layout.basis @ baseline.offset)[:, None], baseline

    def likelihood(self, predictor: Predictor, scores: Floats) -> Conditioned:
        if not predictor.within:
            return Conditioned(predictor.family, predictor.family.predicted(scores))
        return predictor.family.conditioned(self.targets, scores, self.weights)

    def errors(self, model: Sequence[Term], predictor: Predictor) -> Errors:
        reported, scale = self.layout.reported, self.weights * ROW_STEPS
        scores, baseline = self.fitted(model, predictor, predictor.weights)
        likelihood = self.likelihood(predictor, scores)
        family, predicted = likelihood.family, likelihood.predicted
        gradient = np.rint(family.gradient(self.targets, predicted) * scale)
        curvature = np.rint(family.curvature(self.targets, predicted)[reported] * scale)
        channels = np.vstack([gradient[reported], curvature])
        return Errors(gradient, channels, baseline, likelihood)

    def losses(self, model: Sequence[Term], predictor: Predictor) -> Floats:
        """The total under each of the predictor's sets of weights."""
        sets = predictor.weights.reshape(-1, len(model) * self.layout.free)
        totals = np.zeros(len(sets))

        def total(family: Family, rows: slice, scores: Floats) -> Floats:
            loss = family.loss(self.targets[..., rows], scores)
            return np.asarray(np.rint(loss * (self.weights[rows] * ROW_STEPS)).sum(axis=-1))

        if not predictor.within:
            for rows, scores in self._scores(model, predictor.weights):
                totals += total(predictor.family, rows, scores)
            return totals
        for index, weights in enumerate(sets):
            scores, _ = self.fitted(model, predictor, weights)
            own = self.likelihood(predictor, scores)
            totals[index] = total(own.family, slice(None), scores) + np.rint(own.loss * ROW_STEPS)
        return totals

    def expected_by_cell(
        self, model: Sequence[Term], predictor: Predictor, risk_sets: RiskSets
    ) -> Floats:
        """Set of weights × cell: the expected events."""
        family = predictor.family
        sums = np.zeros((len(predictor.weights) // len(model), risk_sets.size))
        for rows, scores in self._scores(model, predictor.weights):
            expected = family.curvature(self.targets[..., rows], family.predicted(scores[:, 0]))
            parts = np.rint(expected * (self.weights[rows] * ROW_STEPS))
            sums += risk_sets.by_cell(self.targets[:, rows], parts)
        return sums

    def terms_by_cell(self, terms: Sequence[Term], errors: Errors, risk_sets: RiskSets) -> Floats:
        """Term × cell: the sums of the term times the expected events."""
        sums = np.zeros((len(terms), risk_sets.size))
        for rows, design in self.blocks(terms):
            sums += risk_sets.by_cell(self.targets[:, rows], design * errors.channels[1, rows])
        return sums

    def totals(self, clauses: Sequence[Clause], values: Floats) -> Floats:
        """Clause × channel: the sums of `values` over the rows that each clause covers."""
        sums = np.zeros((len(clauses), len(values)))
        for rows, design in self.blocks(clauses) if clauses else ():
            sums += design @ values[:, rows].T
        return sums

    def derivatives(
        self, terms: Sequence[Term], errors: Errors, predictor: Predictor
    ) -> tuple[Floats, Floats]:
        """The gradient, term × channel, and the Hessian, contrast × pair of terms."""
        size, layout, family = len(terms), self.layout, errors.likelihood.family
        gradient = np.zeros((size, layout.channels))
        curvature = np.zeros((len(layout.contrasts), size, size))
        for rows, design in self.blocks(terms):
            gradient += design @ errors.channels[: layout.channels, rows].T
            targets, predicted = self.targets[..., rows], errors.likelihood.predicted[:, rows]
            parts = layout.contrast_curvature(family, targets, predicted)
            parts = np.rint(parts * (self.weights[rows] * ROW_STEPS))
            for total, part in zip(curvature, parts, strict=True):
                total += (design * part) @ design.T
        # A site's own baseline follows any change of the weights, which takes away some curvature.
        level = curvature[:, :1].copy()
        if predictor.within:
            gradient -= level.sum(axis=0).T / max(level[:, 0, 0].sum(), 1) * gradient[0]
            if risk_sets := family.risk_sets:
                curvature -= (
                    risk_sets.explained(self.terms_by_cell(terms, errors, risk_sets)) * ROW_STEPS
                )
            else:
                curvature -= level.mT * level / np.maximum(level[:, :, :1], 1)
            curvature *= errors.likelihood.curvature
            # The intercept does nothing. Its own curvature holds it where it is.
            curvature[:, 0], curvature[:, 0, 0] = 0, level[:, 0, 0]
        elif errors.baseline:
            ridge = predictor.site_ridge * ROW_STEPS
            stiffness = level[:, :, :1] + ridge * layout.share_of_ridge
            curvature -= level.mT * level / stiffness
            if layout.outputs == 1:
                # What rounding left of the baseline's own gradient would, in a close fit of a
                # number, outweigh the ridge that centres the baselines.
                left = gradient[0] + ridge * errors.baseline.offset
                gradient -= (level / stiffness)[0].T * left
        first, second = np.triu_indices(size)
        return gradient, curvature[:, first, second]

    def histogram(self, clause: Clause, bins: Partition, values: Floats) -> Floats:
        """Channel × bin: the sums of `values` over the rows that the clause covers."""
        if bins not in self._binned:
            binned = np.empty(self.cells.shape[::-1], dtype=np.min_scalar_type(bins.size))
            for place, (of_cell, cells) in enumerate(zip(bins.of_cell, self.cells, strict=True)):
                binned[:, place] = of_cell[cells]
            self._binned[bins] = binned
        rows = bits.to_indices(self.covered(clause))
        places = self._binned[bins].take(rows, axis=0).ravel().astype(np.intp)
        sums = [
            np.bincount(places, channel.repeat(len(self.cells)), bins.size)
            for channel in values.take(rows, axis=1)
        ]
        return np.array(sums, dtype=np.float64)

    def histograms(self, parents: Sequence[Clause], values: Floats) -> Floats:
        """Parent × channel × coarse bin."""
        sums = [self.histogram(parent, self.grid.coarse, values) for parent in parents]
        return np.reshape(sums, (len(parents), len(values), self.grid.coarse.size))

    def sampled(
        self, strata: Indices, min_group: int, rng: np.random.Generator
    ) -> tuple["Rows", Mask | slice]:
        """About SAMPLE_ROWS rows, weighted to stand for all, and which they are.

        Rare strata are kept whole.
        """
        if self.size <= SAMPLE_ROWS:
            return self, slice(None)
        # With the rows of every tiny cell in the sample, a rule that covers the whole sample cannot
        # leave 1 to k − 1 rows of the site uncovered.
        kept = np.zeros(self.size, dtype=np.bool_)
        for cells in self.cells:
            kept |= (np.bincount(cells) < min_group).take(cells)
        lots = [np.flatnonzero((strata == stratum) & ~kept) for stratum in np.unique(strata)]
        weights, room = self.weights.copy(), SAMPLE_ROWS
        for done, rows in enumerate(sorted(lots, key=len)):
            if share := min(len(rows), room // (len(lots) - done)):
                chosen = rng.choice(rows, share, replace=False)
                kept[chosen] = True
                weights[chosen] *= len(rows) / share
                room -= share
        cells = np.ascontiguousarray(self.cells[:, kept])
        table = self.table.take(np.flatnonzero(kept))
        own = self.targets[..., kept], weights[kept], self.units[kept]
        return Rows(self.grid, self.layout, cells, table, *own), kept
