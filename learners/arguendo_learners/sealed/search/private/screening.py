"""Which terms the noisy histograms of the gradient speak for.

Each possible term is a pattern over a column's cells. Its weight is estimated by generalised least
squares, under both the added noise and the rows' own, and it is ranked by its posterior odds.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import Regressor, Screen
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.search.private.binned import BinnedColumn, SlopeOption
from arguendo_learners.sealed.search.private.budget import Budget
from arguendo_learners.sealed.search.private.newton import (
    TYPICAL_WEIGHT,
    Entrant,
    NoisyNewton,
    slope_unit,
)

# Log prior odds, each against a plain term on the same column.
_MISSING_COST = 1.0
_STEP_COST = 0.5  # where a slope would do as well
_INTERACTION_COST = 1.5
# How far the weights already in the model may be from their best.
_WEIGHT_ERROR = 0.1
# A doubtful term gets a Newton step to prove itself, since that measures it far more sharply.
_LEAST_LOG_ODDS = -1.0


@dataclass(frozen=True, eq=False)
class _Pattern:
    """A feature's mean in each cell. `cost` is the log of the number of its kind to choose from."""

    values: Floats
    cost: float
    option: SlopeOption | None = None


@dataclass(frozen=True, eq=False)
class _Histogram:
    """One column's sums over the rows of `parent`, as used cell × channel."""

    column: BinnedColumn
    parent: Conjunction
    gradient: Floats  # less its mean over the cells
    noise: float
    curvature: Floats


class Screening:
    """`allowed` says whether the guidance lets a feature in with these weights."""

    def __init__(
        self,
        budget: Budget,
        columns: Sequence[BinnedColumn],
        fit: NoisyNewton,
        allowed: Callable[[Regressor, Floats], bool],
    ) -> None:
        self._budget, self._fit, self._allowed = budget, fit, allowed
        self._columns = [column for column in columns if len(column.used) > 1]

    def entrants(self, share: float, parents: Sequence[Conjunction]) -> list[Entrant]:
        """At most one term for each column, over all rows and inside each parent. Best first."""
        if not self._columns:
            return []
        found = [self._best(histogram) for histogram in self._histograms(share, parents)]
        ranked = sorted(filter(None, found), key=lambda pair: -pair[0])
        return list({entrant.feature: entrant for _, entrant in reversed(ranked)}.values())[::-1]

    def _histograms(self, share: float, parents: Sequence[Conjunction]) -> Iterator[_Histogram]:
        fit, parents = self._fit, (Conjunction(), *parents)
        # While every row has the same score, the curvature follows from the counts.
        varies = len(fit.features) > 1
        binnings = tuple(column.binning for column in self._columns)
        question = partial(
            Screen, predictor=fit.predictor(), binnings=binnings, parents=parents, curvature=varies
        )
        totals = self._budget.ask(share, question)
        ends = np.cumsum([len(column.used) for column in self._columns]).tolist()
        shape = len(parents), ends[-1], fit.channels
        gradients = totals.real("gradient", *shape)
        curvatures = totals.real("curvature", *shape) if varies else None
        for place, parent in enumerate(parents):
            for column, end in zip(self._columns, ends, strict=True):
                if column.name in parent.by_column:
                    continue
                size = len(column.used)
                cells, scale = slice(end - size, end), math.sqrt(1 - 1 / size)
                curvature: Floats = column.shares[column.used, None] * fit.curvature_inside(parent)
                if curvatures is not None:
                    curvature = _blend(
                        curvature, curvatures[place, cells], totals.noise("curvature")
                    )
                gradient, noise = gradients[place, cells] * scale, totals.noise("gradient") * scale
                yield _Histogram(column, parent, gradient, noise, curvature.clip(1e-3))

    def _best(self, histogram: _Histogram) -> tuple[float, Entrant] | None:
        column, patterns = histogram.column, list(_patterns(histogram, self._fit.dispersion))
        values = np.array([pattern.values[column.used] for pattern in patterns]).T
        signal, precision = self._estimates(histogram, values)
        units = np.array([slope_unit(p.option.variance) if p.option else 1 for p in patterns])
        prior = (TYPICAL_WEIGHT * units) ** 2
        evidence = (signal**2 / (precision + 1 / prior) - np.log1p(prior * precision)).sum(axis=0)
        costs = np.array([pattern.cost for pattern in patterns], dtype=np.float64)
        costs += _INTERACTION_COST * bool(histogram.parent.conditions)
        log_odds = (evidence / 2 - costs).round(6)
        # A pattern that the model already has tells nothing.
        log_odds[precision.sum(axis=0) < 1e-3] = -math.inf

        for best in np.argsort(-log_odds, kind="stable")[: (log_odds > _LEAST_LOG_ODDS).sum()]:
            pattern, weights = patterns[best], signal[:, best] / precision[:, best]
            inside = histogram.curvature.sum(axis=1)
            whole = self._fit.curvature_inside(Conjunction()).sum()
            whole = max(inside.sum(), whole) if histogram.parent.conditions else inside.sum()
            mean = float(inside @ values[:, best] / whole)
            if pattern.option:
                feature, variance = Regressor(slope=pattern.option.slope), pattern.option.variance
            else:
                test = Conjunction.of([column.condition(pattern.values)])
                feature, variance = Regressor(histogram.parent & test), mean * (1 - mean)
            if feature not in self._fit.features and self._allowed(feature, weights):
                cost = costs[best] + math.log(len(self._columns))
                entrant = Entrant(feature, mean, variance, weights, 1 / precision[:, best], cost)
                return log_odds[best], entrant
        return None

    def _estimates(self, histogram: _Histogram, values: Floats) -> tuple[Floats, Floats]:
        """Channel × pattern: each weight's estimate times its precision, and that precision."""
        size, present = len(values), self._present(histogram)
        centring = np.eye(size) - 1 / size
        signals, precisions = [], []
        for gradient, curvature in zip(histogram.gradient.T, histogram.curvature.T, strict=True):
            fitted = curvature[:, None] * present
            inverse = np.linalg.pinv(present.T @ fitted, rcond=1e-9, hermitian=True)
            free = np.diag(curvature) - fitted @ inverse @ fitted.T
            own = self._fit.dispersion * free + _WEIGHT_ERROR**2 * fitted @ fitted.T
            covariance = histogram.noise**2 * np.eye(size) + centring @ own @ centring
            expected = centring @ free @ values
            matched = np.linalg.solve(covariance, expected)
            signals.append(-gradient @ matched)
            precisions.append((expected * matched).sum(axis=0))
        return np.array(signals), np.array(precisions).clip(1e-9)

    def _present(self, histogram: _Histogram) -> Floats:
        """Used cell × term: the patterns of the parent, and of its terms on this column."""
        column, parent = histogram.column, histogram.parent
        present: list[Floats] = [np.ones(len(column.shares))]
        if not parent.conditions:
            slopes = {feature.slope for feature in self._fit.features}
            present += [option.means for option in column.slopes if option.slope in slopes]
        for feature in self._fit.features:
            test = feature.body.by_column.get(column.name)
            if test and feature.body == parent & Conjunction((test,)):
                present.append(column.passing(test))
        return np.array(present).T[column.used]


def _blend(guess: Floats, noisy: Floats, noise: float) -> Floats:
    """The cells' curvature, from the guess that it is spread as the rows are and a noisy sum."""
    doubt = (0.7 * guess) ** 2 + (0.2 * guess.mean(axis=0)) ** 2
    blended = guess + doubt / (doubt + noise**2) * (noisy - guess)
    return np.asarray(np.maximum(blended, np.minimum(guess, noise) / 2))


def _patterns(histogram: _Histogram, dispersion: float) -> Iterator[_Pattern]:
    column = histogram.column
    one_cell = np.eye(len(column.shares))
    in_use = one_cell[column.used].sum(axis=0)

    def smaller_side(values: Floats) -> Floats:
        """A term is about the exception, and the typical row is left to the intercept."""
        other = in_use * (1 - values)
        return other if round(column.shares @ (other - values), 9) < 0 else values

    if in_use[0]:
        yield _Pattern(one_cell[0], _MISSING_COST)
    if column.numeric:
        slopes = [] if histogram.parent.conditions else column.slopes
        for place, option in enumerate(slopes):
            yield _Pattern(option.means, math.log(len(slopes)) if place else 0, option)
        cell, starts = np.arange(len(in_use)), range(2, len(in_use))
        missing = [0 * one_cell[0], one_cell[0]] if in_use[0] else [0 * one_cell[0]]
        for start in starts:
            cost = math.log(len(starts) * len(missing)) + _STEP_COST * bool(slopes)
            yield from (_Pattern(smaller_side((cell >= start) + m), cost) for m in missing)
            cost = math.log(len(cell) ** 2 / 2) + _STEP_COST
            for stop in range(start + 1, len(cell)):
                yield _Pattern(((cell >= start) & (cell < stop)) * 1.0, cost)
        return
    size = len(column.used)
    for used in column.used[-1:] if size == 2 else filter(None, column.used):
        yield _Pattern(smaller_side(one_cell[used]), math.log(size) if size > 2 else 0)
    # The best set of categories is one end of their order by shrunken effect.
    for gradient, curvature in zip(histogram.gradient.T, histogram.curvature.T, strict=True):
        variance = histogram.noise**2 + dispersion * curvature
        effects = gradient * curvature / (curvature**2 + variance / TYPICAL_WEIGHT**2)
        order = np.array(column.used)[np.argsort(effects.round(9), kind="stable")]
        for count in range(2, size - 1):
            # Sets that share most of their categories are not separate chances.
            cost = math.log(size / 2) + 0.6 * math.log(math.comb(size, count))
            yield _Pattern(smaller_side(one_cell[order[:count]].sum(axis=0)), cost)
