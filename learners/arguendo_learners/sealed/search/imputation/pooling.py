"""Rubin's rules: one model, and one set of estimates, from those of all the imputations."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self, TypeVar

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.families.base import COVERAGE, Family
from arguendo_core.formats.effects import Reason
from arguendo_core.model.formula import DesignColumn, Imputations
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import SiteBaseline, SiteEffects
from arguendo_learners.sealed.search.covariance import packed
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.publishing import digits
from arguendo_learners.sealed.search.result import Fit

_Item = TypeVar("_Item")
_DIGITS = 14  # a formula's columns may nearly repeat each other


@dataclass(frozen=True, eq=False)
class Pooled:
    """Of so many imputations: the mean covariance `within` them, and what their spread adds.

    Complete rows would have left this much `freedom`.
    """

    count: int
    within: Floats
    added: Floats
    freedom: float

    @classmethod
    def of(cls, weights: Floats, covariances: Sequence[Floats], freedom: float) -> Self:
        """`weights` are imputation × weight."""
        count, errors = len(weights), weights - weights.mean(axis=0)
        between = np.einsum("mi,mj->ij", errors, errors) / (count - 1)
        return cls(count, np.mean(covariances, axis=0), (1 + 1 / count) * between, max(freedom, 1))

    @property
    def _shares(self) -> Floats:
        """Of each weight's variance, that which the gaps cause."""
        return np.asarray(
            self.added.diagonal() / (self.within + self.added).diagonal().clip(1e-300)
        )

    @property
    def _freedoms(self) -> Floats:
        """Barnard and Rubin's (1999)."""
        observed = self.freedom * (self.freedom + 1) / (self.freedom + 3) * (1 - self._shares)
        return np.asarray(1 / (self._shares**2 / (self.count - 1) + 1 / observed.clip(1)))

    @property
    def missing_information(self) -> Floats:
        return np.asarray(self._shares + (1 - self._shares) * 2 / (self._freedoms + 3))

    def widening(self, start: int) -> float:
        """What makes a normal interval Student's, for the least sure weight from `start` on."""
        from scipy.special import stdtrit  # slow to import

        tail, least = (1 + COVERAGE) / 2, self._freedoms[start:].min(initial=self.freedom)
        return round(float(stdtrit(least, tail)) / NormalDist().inv_cdf(tail), 2)

    def covariance(self, widened: float) -> Floats:
        return (self.within + self.added) * widened**2


def pooled_estimates(
    each: Sequence[Estimates | Reason], rows: int, widened: float | None = None
) -> Estimates | Reason:
    """Its tests are chi-squares, as the covariance is `widened` for its degrees of freedom."""
    fits = [fit for fit in each if isinstance(fit, Estimates)]
    if len(each) == 1 or not fits:
        return each[0]
    if any(fit.terms != fits[0].terms for fit in fits):
        return "undetermined"
    first, weights = fits[0], np.array([fit.weights.ravel() for fit in fits])
    pooled = Pooled.of(weights, [fit.covariance for fit in fits], rows - len(first.terms))
    return Estimates(
        first.terms,
        weights.mean(axis=0).reshape(first.weights.shape),
        pooled.covariance(widened or pooled.widening(first.weights.shape[1])),
        first.robust,
        _in_most(fit.separate for fit in fits),
        _in_most(fit.loose for fit in fits),
    )


def _in_most(lots: Iterable[Iterable[_Item]]) -> tuple[_Item, ...]:
    each = [*lots]
    counts = Counter(item for lot in each for item in lot)
    return tuple(item for item, count in counts.items() if 2 * count >= len(each))


def pooled_fit(fits: Sequence[Fit]) -> Fit:
    """It warns of what most imputations warn of, and has their median check of the hazards."""
    checks = sorted(
        (f.proportional for f in fits), key=lambda c: c.overall.p if c and c.overall else 1
    )
    return replace(
        fits[0],
        model=_pooled_model([fit.model for fit in fits]),
        between_sites=_in_most(fit.between_sites for fit in fits),
        undetermined=_in_most(fit.undetermined for fit in fits),
        remarks=_in_most(fit.remarks for fit in fits),
        proportional=checks[len(checks) // 2],
    )


def _pooled_model(models: Sequence[RuleModel]) -> RuleModel:
    first, design = models[0], models[0].formula
    assert design
    weights = np.array(
        [[m.intercepts, *(c.weights for c in m.formula.columns)] for m in models if m.formula]
    )
    effects = np.array([[*map(RuleModel.effects, each)] for each in weights.tolist()])
    effects = effects[..., 1:] if len(first.intercepts) == 2 else effects
    own = [matrix for model in models if (matrix := model.covariances()) is not None]
    pooled = Pooled.of(effects.reshape(len(models), -1), own, first.rows - len(weights[0]))
    widened, sandwich = pooled.widening(effects.shape[-1]), None
    if _in_most([True] * bool(model.sandwich) for model in models):
        robust = [m for model in models if (m := model.covariances(sandwich=True)) is not None]
        sandwich = replace(pooled, within=np.mean(robust, axis=0)).covariance(widened)
    covariance, means = pooled.covariance(widened), weights.mean(axis=0)
    errors = np.sqrt(covariance.diagonal().clip(0)).reshape(len(means), -1)
    lost = pooled.missing_information.reshape(errors.shape).max(axis=1).round(2).tolist()
    figures = (
        {"weights": digits(mean, _DIGITS), "errors": digits(error, 6), "missing_information": share}
        for mean, error, share in zip(
            means, np.broadcast_to(errors, means.shape), lost, strict=True
        )
    )
    next(figures)

    def weighted(column: DesignColumn) -> DesignColumn:
        return column.model_copy(update=next(figures))

    record = Imputations(count=len(models), widened=widened)
    return replace(
        first,
        intercepts=digits(means[0], _DIGITS),
        intercept_errors=digits(np.resize(errors[0], len(first.intercept_errors)), 6),
        default=first.schema.classes[int(means[0].argmax())],
        formula=design.with_columns(weighted).model_copy(update={"imputations": record}),
        covariance=packed(covariance, of_formula=True),
        sandwich=packed(sandwich, of_formula=True),
        family=_pooled_family([model.family for model in models]),
        site_effects=_pooled_sites([m.site_effects for m in models if m.site_effects]),
    )


def _pooled_family(families: Sequence[Family]) -> Family:
    """With the mean of each fitted parameter, and of any baseline."""
    first = families[0]
    if first.baseline_times:
        curves = [(own.baseline_times, own.model_dump()["hazards"]) for own in families]
        return first.replace(hazards=_pooled_hazards(curves))
    means: dict[str, object] = {}
    for name, value in first:
        if isinstance(value, float | tuple):
            mean = digits(np.ravel(np.mean([getattr(own, name) for own in families], axis=0)))
            means[name] = mean if isinstance(value, tuple) else mean[0]
    return first.replace(**means)


def _pooled_hazards(curves: Sequence[tuple[Sequence[float], Sequence[float]]]) -> tuple[float, ...]:
    """Up to each of the first curve's times, from each curve's times and hazards.

    The mean is of the cumulative hazards' logarithms, as that of the weights is of the ratios'.
    The first curve's last line is only rescaled, as the very last rows could move it by any amount.
    """
    times, totals = curves[0][0], []
    for own, hazards in curves:
        ends = np.r_[0, own]
        totals.append(np.interp(times, ends, np.r_[0, np.cumsum(np.diff(ends) * hazards)]))
    with np.errstate(divide="ignore"):
        mean = np.exp(np.log(totals).mean(axis=0))
    if len(times) > 1 and mean[-2]:
        mean[-1] = totals[0][-1] * mean[-2] / totals[0][-2]
    # No event lies where the first is level.
    rises = np.diff(mean, prepend=0).clip(0) * np.greater(curves[0][1], 0)
    return digits(rises / np.diff(times, prepend=0))


def _pooled_sites(each: Sequence[SiteEffects]) -> SiteEffects | None:
    def baseline(own: Sequence[SiteBaseline]) -> SiteBaseline:
        hazards = _pooled_hazards([(b.times, b.hazards) for b in own]) if own[0].times else ()
        offsets = digits(np.mean([b.offsets for b in own], axis=0))
        return replace(own[0], offsets=offsets, hazards=hazards)

    if not each:
        return None
    baselines = zip(*(effects.baselines for effects in each), strict=True)
    spread = significant(float(np.mean([effects.spread for effects in each])), 5)
    return SiteEffects(spread, tuple(map(baseline, baselines)))
