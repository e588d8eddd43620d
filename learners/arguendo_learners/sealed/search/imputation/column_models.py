"""The model of each incomplete column, given the others.

It tilts the column's own histogram, and so keeps its range, its skew and its few values. For
categories that is a multinomial regression, and for a normal column a linear one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.data.expression import Expression, column
from arguendo_core.lockstep import both, together
from arguendo_core.messages.imputation import CellSums, ColumnModel
from arguendo_core.messages.queries import Binning, Slope
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.digits import PLACES, joined
from arguendo_core.statistics.distribution import Distribution
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.exact.marginals import find_marginals
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.shared.slopes import slope_over

_MOST_CUTS = 32  # the cells then leave under 1% of a normal column's variance
_REACH = 10  # ranges of a column: a value further out counts as this in the mean of its cell
# Priors' deviations. That of Gelman and others (2008) keeps a logistic weight finite under perfect
# prediction. A number's mean may follow the predictors closely, but its spread and skew do so only
# as far as many rows show.
LOGISTIC_PRIOR = 2.5
_FLAT = 10.0
_BY_DEGREE = (_FLAT, 0.2, 0.1)


@dataclass(frozen=True, eq=False)
class Modelled:
    """A model, and the precision of the prior of each of its weights."""

    model: ColumnModel
    ridges: Floats


def column_models(opening: Opening, basis: Basis, columns: Sequence[Column]) -> list[Modelled]:
    """For those of a formula's `columns` that have gaps."""
    gaps = [own for own in columns if opening.marginals[own.binning.column].missing]
    cells, given = both(
        lambda: together(partial(_cells, opening, own) for own in gaps), lambda: _given(opening)
    )
    models = []
    for binning, values, shares in cells:
        scores, priors = _scores(shares, ordered=len(values) > 2)
        predictors = (*_predictors(binning.column, basis, columns), *given)
        ridges = np.c_[np.full(len(priors), _FLAT), np.tile(priors[:, None], len(predictors))] ** -2
        own = priors.clip(max=1) ** -2 if opening.spec.site_effects else np.zeros(0)
        lists = (tuple(each.round(6).ravel().tolist()) for each in (shares, scores, own))
        model = ColumnModel(binning, values, next(lists), next(lists), predictors, next(lists))
        models.append(Modelled(model, ridges.ravel()))
    return models


def _cells(opening: Opening, own: Column) -> tuple[Binning, tuple[float, ...], Floats]:
    """A column's cells, a number's mean in each, and their shares. Each has a group of rows."""
    name = own.binning.column
    if not isinstance(own, NumberColumn):
        return Binning(name, categories=own.binning.categories), (), own.shares
    spread = opening.marginals[name]
    assert isinstance(spread, Distribution)
    binning, unit = Binning(name, _cuts(spread)), _REACH * (own.high - own.low)
    totals, size = opening.total(CellSums(binning, unit), Sums), binning.size - 1
    counts = totals.real("counts", size)
    distances = joined(totals.real("sums", PLACES, size)) * unit / counts.clip(1)
    starts = binning.thresholds[0], *binning.thresholds
    means = (significant(s + significant(d, 5), 15) for s, d in zip(starts, distances, strict=True))
    values = means if totals.whole("fractions", 1)[0] else (float(round(mean)) for mean in means)
    return binning, tuple(values), counts / counts.sum()


def _normal_scores(shares: Floats) -> Floats:
    return np.array([*map(NormalDist().inv_cdf, shares.clip(1e-9, 1 - 1e-9).tolist())])


def _cuts(spread: Distribution) -> tuple[float, ...]:
    """They are evenly spaced in normal scores, and so are close in the tails."""
    cuts = np.array(spread.thresholds)
    if len(cuts) <= _MOST_CUTS:
        return spread.thresholds
    below = np.bincount(np.searchsorted(cuts, spread.values), spread.counts).cumsum()[: len(cuts)]
    scores = _normal_scores(below / spread.counts.sum())
    wanted = np.linspace(scores[0], scores[-1], _MOST_CUTS)
    return tuple(np.unique(cuts[np.abs(scores - wanted[:, None]).round(6).argmin(axis=1)]).tolist())


def _scores(shares: Floats, ordered: bool) -> tuple[Floats, Floats]:
    """Score × cell, and the prior for each score's weights.

    Those of `ordered` cells are orthonormal polynomials of their normal scores. Otherwise each
    cell has its own, but for the commonest.
    """
    if not ordered:
        commonest = shares.round(9).argmax()
        levels = [at for at in np.flatnonzero(shares) if at != commonest] or [commonest]
        return np.eye(len(shares))[levels], np.full(len(levels), LOGISTIC_PRIOR)
    degree = min(len(shares) - 1, len(_BY_DEGREE))
    powers = np.vander(_normal_scores(shares.cumsum() - shares / 2), degree + 1, increasing=True)
    root = np.linalg.cholesky(powers.T * shares @ powers)
    return np.linalg.solve(root, powers.T)[1:], np.array(_BY_DEGREE[:degree])


def _predictors(name: str, basis: Basis, columns: Sequence[Column]) -> Iterator[Slope]:
    """The formula's terms that do not use the column, and any other column that none has alone."""
    alone = {name}
    for slope, own in zip(basis.slopes, basis.design.columns, strict=True):
        if name not in (inputs := own.expression.columns):
            alone |= inputs if len(inputs) == 1 else set()
            yield replace(slope, expression=slope.expression or own.expression)
    for other in (own for own in columns if own.binning.column not in alone):
        if isinstance(other, NumberColumn):
            yield _over(other.binning.column, other.low, other.high, other.typical)
        for key in other.summary.categories[1:]:
            test = Expression("is", name=other.binning.column, level=key)
            yield Slope(0, 0, 1, 0, 1, expression=test)


def _over(name: str, low: float, high: float, typical: float) -> Slope:
    return replace(slope_over(0, low, high, typical, None), expression=column(name))


def _given(opening: Opening) -> list[Slope]:
    """Any exposure or entry. The outcome's likelihood takes them as given, as it does the terms."""
    response = opening.spec.response
    names = [response.entry] if response and response.entry else []
    if response and (exposure := response.exposure_in(opening.schema)):
        names.append(exposure.name)
    wanted = {name: False for name in names if name not in opening.marginals}
    found = find_marginals(opening.total, wanted, opening.rows, opening.min_group)
    spreads: Mapping[str, object] = opening.marginals | found
    return [
        _over(name, *spread.limits, spread.typical or 0)
        for name in names
        if isinstance(spread := spreads[name], Distribution) and spread.limits
    ]
