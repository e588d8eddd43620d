"""A site's side of multiple imputation: it draws its own gaps, and answers with sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices
from arguendo_core.data.complete import lacking
from arguendo_core.data.site_data import digest_of
from arguendo_core.data.table import Categories, Cells, Examples, Numbers, Table
from arguendo_core.families.classes import softmax
from arguendo_core.families.fitting import ROW_STEPS
from arguendo_core.messages.imputation import MOST_SUMS, CellSums, ColumnModel, Impute
from arguendo_core.messages.queries import WEIGHT_STEPS, Predictor, Slope
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.digits import summed
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic
from arguendo_learners.sealed.shared.draws import normal
from arguendo_learners.sealed.shared.slopes import Term, heights
from arguendo_learners.sealed.site.clipping import require
from arguendo_learners.sealed.site.rows import Rows

_BLOCK = 1 << 16  # candidates at a time
_FARTHEST = 6  # of a predictor's heights: some 8 deviations, beyond which no row tells more
_IMPOSSIBLE = 1e12  # the loss of a value for which a term is undefined


class Outcome:
    """The likelihood of each row's outcome, under one drawn model, as the row's cells change."""

    def __init__(self, rows: Rows, terms: Sequence[Term], predictor: Predictor) -> None:
        require(len(predictor.weights) == len(terms) * rows.layout.free)
        self.rows, self._within = rows, predictor.within
        self._scores, _ = rows.fitted(terms, predictor, predictor.weights)
        self._family = rows.likelihood(predictor, self._scores).family
        weights = np.zeros((len(terms), rows.layout.outputs))
        weights[:, -rows.layout.free :] = predictor.weights.reshape(len(terms), -1) / WEIGHT_STEPS
        self._slopes = [(t, w) for t, w in zip(terms, weights, strict=True) if isinstance(t, Slope)]

    def draw_baseline(self, rng: np.random.Generator) -> None:
        """A site's own is as unsure as its rows leave it. A prior of 1 holds it without events."""
        if self._within:
            rows, family, layout = self.rows, self._family, self.rows.layout
            parts = layout.contrast_curvature(family, rows.targets, family.predicted(self._scores))
            precision = (layout.contrasts.T * (parts @ rows.weights)) @ layout.contrasts
            offset = normal(rng, np.linalg.inv(precision + np.eye(layout.free)))
            self._scores += (layout.basis @ offset)[:, None]

    def _added(self, name: str, table: Table) -> tuple[Floats, Floats]:
        """What the terms that use a column add to the scores, and how many are undefined."""
        added, undefined = np.zeros((len(self._scores), table.size)), np.zeros(table.size)
        for slope, weights in self._slopes:
            if name in (expression := self.rows.followed(slope)).columns:
                values = expression.on(table)
                added += np.outer(weights, heights(slope, values))
                undefined += np.isnan(values)
        return added, undefined

    def change(self, name: str, rows: Indices, table: Table, sign: int) -> None:
        """Add to the scores of these rows, or take from them, what a column does in their table."""
        self._scores[:, rows] += sign * self._added(name, table)[0]

    def losses(self, name: str, rows: Indices, candidates: Table) -> Floats:
        """Of each candidate for one of the `rows`, whose scores lack what the column does."""
        added, undefined = self._added(name, candidates)
        losses = self._family.surprise(self.rows.targets[..., rows], self._scores[:, rows] + added)
        return np.asarray(losses + _IMPOSSIBLE * undefined)


class _Column:
    """One incomplete column: its model, and the rows that lack it."""

    def __init__(self, model: ColumnModel, table: Table) -> None:
        _check(model, table)
        self.model, self.name = model, model.binning.column
        self.gaps = np.flatnonzero(lacking(table, [self.name]))
        self._shares, self._cells = np.array(model.shares), np.flatnonzero(model.shares)
        self._scores = np.reshape(model.scores, (-1, len(model.shares)))[:, self._cells]
        self._levels = np.log(self._shares[self._cells])
        # No category's key is empty, so that stands for all those that have no name.
        named = Categories.of([*model.binning.categories, ""])
        values: Cells = Numbers(np.array(model.values)) if model.values else named
        self.values = values.take(self._cells)

    def predictors(self, table: Table) -> Floats:
        lines = (heights(s, s.expression.on(table)) for s in self.model.predictors if s.expression)
        return np.array([np.ones(table.size), *lines]).clip(-_FARTHEST, _FARTHEST)

    def logits(self, weights: Floats, lines: Floats) -> Floats:
        """Cell × row, from the rows' `predictors`."""
        return np.asarray(self._levels[:, None] + self._scores.T @ weights @ lines)

    def filled(self, table: Table, rows: Indices, places: Indices) -> Table:
        """With the value at each of the `places` in one of the `rows`."""
        both = Table.concat(
            [Table({"": own}, 0) for own in (table.columns[self.name], self.values)]
        )
        order = np.arange(table.size)
        order[rows] = table.size + places
        return Table({**table.columns, self.name: both.columns[""].take(order)}, table.size)

    def derivatives(self, weights: Floats, table: Table, counts: Floats) -> tuple[Floats, Floats]:
        """Of the model's loss on completed rows, each of which `counts` so many times."""
        (depth, width), cells = self.model.shape, _cells_of(self.model, table)
        scores = np.reshape(self.model.scores, (depth, -1))
        counts = counts * (self._shares[cells] > 0)
        gradient, hessian = np.zeros((depth, width)), np.zeros((depth, width, depth, width))
        for rows in _blocks(np.arange(table.size), len(self._cells)):
            lines = self.predictors(table.take(rows))
            chances, weighted = softmax(self.logits(weights, lines)), lines * counts[rows]
            means = self._scores @ chances
            gradient += (means - scores[:, cells[rows]]) @ weighted.T
            for at, own in enumerate(self._scores):
                spread = (self._scores * own) @ chances - means * means[at]
                hessian[at] += ((spread[:, None] * weighted) @ lines.T).transpose(2, 0, 1)
        return gradient.ravel(), hessian.reshape(gradient.size, -1)


@dataclass(frozen=True, eq=False)
class _Tilt:
    """A site's own weights for a column's scores, given those that all the sites share.

    At the shared `centre` they are likeliest at `best`, and they `follow` any change of it.
    """

    centre: Floats
    best: Floats
    follow: Floats
    covariance: Floats

    def given(self, shared: Floats, rng: np.random.Generator | None = None) -> Floats:
        """All the weights, with the likeliest of its own, or else with a draw."""
        own = self.best + self.follow @ (shared - self.centre).ravel()
        weights = shared.copy()
        weights[:, 0] += own if rng is None else own + normal(rng, self.covariance)
        return weights


@dataclass(frozen=True, eq=False)
class _Chain:
    """One imputation, after so many cycles."""

    table: Table
    tilts: tuple[_Tilt | None, ...]
    cycles: int = 0


class Imputer:
    """Holds a site's imputations of its training rows, whose columns are in the `table`.

    Its draws follow from the seed and from those rows. So the same tables give the same model,
    two sites draw apart, and only someone who knows every cell can foretell a draw.
    """

    def __init__(self, examples: Examples, table: Table, seed: int) -> None:
        self._table, self._seed = table, (seed, int(digest_of(examples), 16))
        self._columns: list[_Column] = []
        self._chains: dict[int, _Chain] = {}

    def cell_sums(self, question: CellSums) -> Draft:
        cells, cuts = self._table.columns.get(question.binning.column), question.binning.thresholds
        require(cuts and _rise(cuts) and question.unit > 0 and isinstance(cells, Numbers))
        assert isinstance(cells, Numbers)
        values = cells.values[~np.isnan(cells.values)]
        places = np.searchsorted(cuts, values)
        distances = ((values - np.take(cuts, (places - 1).clip(0))) / question.unit).clip(-1, 1)
        figures = {
            "counts": Statistic(np.bincount(places, minlength=len(cuts) + 1)),
            "sums": summed(np.bincount(places, distances, len(cuts) + 1)[:, None].astype(float)),
            "fractions": Statistic(np.array([np.count_nonzero(values % 1)])),
        }
        return Draft(Sums(), figures)

    def cycle(
        self, number: int, question: Impute, outcomes: Sequence[Outcome]
    ) -> tuple[Table, Draft]:
        """The completed rows of one imputation, and the answer."""
        if question.models:
            require(not number and sum(model.size**2 for model in question.models) <= MOST_SUMS)
            self._columns = [_Column(model, self._table) for model in question.models]
            self._chains = {0: _Chain(self._table, (None,) * len(self._columns))}
        size = sum(column.model.size for column in self._columns)
        require(len(question.drawn) == len(question.centre) == size > 0)
        chain = self._chains.get(number, self._chains[0])
        rng, table = np.random.default_rng([number, chain.cycles, *self._seed]), chain.table
        for outcome in outcomes:
            outcome.draw_baseline(rng)
        for column, weights, tilt in self._each(question.drawn, chain):
            own = tilt.given(weights, rng) if tilt else weights
            table = _redrawn(column, own, table, outcomes, rng)
        gradients, hessians, tilts = zip(
            *(
                _measured(column, centre, tilt, table, outcomes[0].rows.weights)
                for column, centre, tilt in self._each(question.centre, chain)
            ),
            strict=True,
        )
        self._chains[number] = replace(chain, table=table, tilts=tilts, cycles=chain.cycles + 1)
        triangles = [hessian[np.triu_indices(len(hessian))] for hessian in hessians]
        return table, Draft(Sums(), {"gradient": _sums(gradients), "hessian": _sums(triangles)})

    def _each(
        self, weights: Sequence[float], chain: _Chain
    ) -> Iterator[tuple[_Column, Floats, _Tilt | None]]:
        parts = np.split(np.array(weights), np.cumsum([c.model.size for c in self._columns]))
        for column, own, tilt in zip(self._columns, parts, chain.tilts, strict=False):
            yield column, own.reshape(column.model.shape), tilt


def _redrawn(
    column: _Column,
    weights: Floats,
    table: Table,
    outcomes: Sequence[Outcome],
    rng: np.random.Generator,
) -> Table:
    """Every value is weighed for every gap, so a draw is exact and none is rejected.

    A person's rows take the same quantile. Drawn apart, their errors would cancel, and a value
    that the person lacks at every visit would seem better known than it is.
    """
    units = outcomes[0].rows.units
    quantiles = rng.random(units.max(initial=0) + 1)[units]
    name, count = column.name, sum(map(bool, column.model.shares))
    for rows in _blocks(column.gaps, count):
        before, each = table.take(rows), np.tile(rows, count)
        values = column.values.take(np.arange(count).repeat(len(rows)))
        candidates = Table({**table.take(each).columns, name: values}, len(each))
        logits = column.logits(weights, column.predictors(before))
        for outcome in outcomes:
            outcome.change(name, rows, before, -1)
            logits -= outcome.losses(name, each, candidates).reshape(count, -1)
        places = (softmax(logits).cumsum(axis=0)[:-1] < quantiles[rows]).sum(axis=0)
        table = column.filled(table, rows, places)
        for outcome in outcomes:
            outcome.change(name, rows, table.take(rows), 1)
    return table


def _measured(
    column: _Column, centre: Floats, tilt: _Tilt | None, table: Table, counts: Floats
) -> tuple[Floats, Floats, _Tilt | None]:
    """The derivatives by the shared weights, with any of the site's own integrated out."""
    weights = tilt.given(centre) if tilt else centre
    gradient, hessian = column.derivatives(weights, table, counts)
    if not (ridges := column.model.site_ridges):
        return gradient, hessian, None
    own, places = (weights - centre)[:, 0], slice(None, None, centre.shape[1])
    covariance = np.linalg.inv(hessian[places, places] + np.diag(ridges))
    step, follow = -covariance @ (gradient[places] + ridges * own), -covariance @ hessian[places]
    # From afar, Newton's step would overshoot.
    tilt = _Tilt(centre, own + step / max(np.abs(step).max(), 1), follow, covariance)
    return gradient + hessian[:, places] @ step, hessian + hessian[:, places] @ follow, tilt


def _sums(parts: Sequence[Floats]) -> Statistic:
    values: Integers = np.rint(np.concatenate(parts) * ROW_STEPS).astype(np.int64)
    return Statistic(values, steps=ROW_STEPS, bound=None)


def _blocks(rows: Indices, cells: int) -> Iterator[Indices]:
    step = max(_BLOCK // cells, 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _cells_of(model: ColumnModel, table: Table) -> Indices:
    cells, binning = table.columns[model.binning.column], model.binning
    if isinstance(cells, Numbers):
        return np.searchsorted(binning.thresholds, cells.values)
    return (cells.recoded(binning.categories) % len(model.shares)).astype(np.intp)


def _rise(thresholds: Sequence[float]) -> bool:
    return bool((np.diff(thresholds) > 0).all())


def _check(model: ColumnModel, table: Table) -> None:
    binning, size = model.binning, len(model.shares)
    is_number = isinstance(table.columns.get(binning.column), Numbers)
    require(binning.column in table.columns and 1 < size == binning.size - 1 <= 256)
    require(len(model.values) == size * is_number and _rise(binning.thresholds))
    require(not binning.points and not (binning.categories if is_number else binning.thresholds))
    require(min(model.shares) >= 0 and any(model.shares))
    require(model.scores and not len(model.scores) % size)
    require(len(model.site_ridges) in (0, model.shape[0]) and min(model.site_ridges, default=1) > 0)
    for slope in model.predictors:
        require(slope.expression and slope.unit > 0 and slope.shift is None)
        for node in slope.expression.nodes() if slope.expression else ():
            kind = {"column": Numbers, "is": Categories}.get(node.op, Cells)
            require(not node.name or isinstance(table.columns.get(node.name), kind))
