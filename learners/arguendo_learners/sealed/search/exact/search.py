"""The search with exact sums: the bins and the null fit, the rounds, and the last fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError
from arguendo_core.families.fitting import NullFit
from arguendo_core.lockstep import at_once, both
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.distribution import Distribution
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.card.months import by_months
from arguendo_learners.sealed.search.columns import Column, binned, binning_of
from arguendo_learners.sealed.search.constraints import Constraints, too_many
from arguendo_learners.sealed.search.effects.table import tabulated
from arguendo_learners.sealed.search.effects.unadjusted import find_effects
from arguendo_learners.sealed.search.effects.whole_terms import whole_terms
from arguendo_learners.sealed.search.exact.bands import banded, with_gaps_as_typical
from arguendo_learners.sealed.search.exact.crude import CrudeEffects
from arguendo_learners.sealed.search.exact.last_fit import last_fit
from arguendo_learners.sealed.search.exact.marginals import cut_at, find_marginals
from arguendo_learners.sealed.search.exact.rounds import Rounds
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.formula.knots import spline_marginals
from arguendo_learners.sealed.search.formula.planning import planned
from arguendo_learners.sealed.search.imputation.fits import gaps_of, imputed_fit
from arguendo_learners.sealed.search.joint import INTERCEPT, Joint, Ridges, constant
from arguendo_learners.sealed.search.null import NullStudy
from arguendo_learners.sealed.search.recalibration import Recalibration
from arguendo_learners.sealed.search.result import SIGNAL, Fit, Stop
from arguendo_learners.sealed.search.sampling import count_sample, raise_design_effect
from arguendo_learners.sealed.search.sites import Opening, Sites
from arguendo_learners.sealed.search.undetermined import drop_aliased
from arguendo_learners.sealed.shared.cuts import digits
from arguendo_learners.sealed.shared.tuning import TUNING


def exact_search(
    opening: Opening,
    sites: Sites,
    constraints: Constraints,
    on_round: Callable[[int, float], None],
    recalibrated: RuleModel | None,
) -> Fit:
    spec = opening.spec
    study = NullStudy(opening, sites)
    columns, null, mean_weight = at_once(
        lambda: _columns(opening, sites, constraints),
        lambda: sites.family.null_fit(study),
        lambda: count_sample(sites),
    )
    sites.family = null.family
    plan, _, _ = at_once(
        lambda: planned(opening, columns),
        lambda: _set_bins(sites, columns, study.class_weights, mean_weight),
        lambda: raise_design_effect(sites, constant(null.scores @ sites.layout.basis)),
    )
    basis, remarks = plan
    allowed = AllowedTerms(constraints, sites, columns, basis)
    fitting = _start(sites, allowed, null)
    plain = allowed.named and not (recalibrated or spec.guidance.penalty)
    aliased = drop_aliased(fitting, bool(basis)) if plain else []
    if basis and aliased:
        allowed.rebase(basis.without(aliased))
        fitting.joint = replace(fitting.joint, entries=(INTERCEPT, *allowed.named))
    start = fitting.beside()
    if recalibrated:
        fitting = Recalibration(fitting, recalibrated, basis)
    stop, no_signal = Stop.NO_SEARCH, False
    if not (allowed.named or any(map(len, sites.grid.used))):
        stop = Stop.NOTHING_TO_TEST
    elif spec.guidance.search:
        rounds = Rounds(fitting, allowed, columns)
        sites.family = sites.family.searching(wary=True)
        stop = rounds.run(on_round)
        sites.family = sites.family.searching(wary=False)
        if no_signal := rounds.evidence < SIGNAL and not allowed.named:
            factor, ridges = TUNING.shrinkage_without_signal, fitting.ridges
            fitting.ridges = replace(
                ridges, weak=factor * ridges.weak, proven=factor**2 * ridges.proven
            )
    fitting.joint = with_gaps_as_typical(banded(fitting.joint, sites.grid, columns), columns)
    fitting.cut_to(spec.max_rules)
    entries = fitting.joint.entries[1:]
    wholes = whole_terms(entries, sites.grid, columns, allowed.basis, opening.searched)
    if gaps_of(opening, allowed.basis):
        (fit, adjusted), findings = imputed_fit(opening, start, allowed, columns, aliased, wholes)
    else:
        crude, joint = CrudeEffects(start), fitting.joint
        (fit, adjusted), findings, alone = at_once(
            lambda: last_fit(opening, fitting, allowed, columns, aliased, wholes),
            lambda: find_effects(start, wholes, bool(basis)) if opening.with_effects else None,
            lambda: crude.on_every_row(joint),
        )
        if alone:
            fit = replace(fit, model=crude.marked(fit.model, fitting.joint, alone))
    effects = tabulated(sites, fit.model, adjusted, findings) if findings else None
    said = *remarks, *fit.remarks
    return replace(fit, stop=stop, no_signal=no_signal, effects=effects, remarks=said)


def _columns(opening: Opening, sites: Sites, constraints: Constraints) -> list[Column]:
    """The predictors, with bins as fine as the rows can support."""
    schema, names = opening.schema, constraints.columns(opening.spec.guidance.search)
    wanted = {name: schema.by_name[name].kind is Kind.CATEGORY for name in names}
    found, computed = both(
        lambda: find_marginals(opening.total, wanted, sites.rows, sites.min_group),
        lambda: spline_marginals(opening),
    )
    for name, own in found.items() if sites.spec.points else ():
        if schema.by_name[name].kind is Kind.DATE and isinstance(own, Distribution):
            found[name] = by_months(opening.total, name, own, sites.min_group)
    opening.marginals.update(found | computed)
    marginals, binnings = {name: opening.marginals[name] for name in names}, {}
    for name, marginal in marginals.items():
        if isinstance(marginal, Distribution):
            fine = _thinned(marginal.thresholds, max(16, math.isqrt(sites.rows)))
            marginals[name] = marginal = cut_at(marginal, fine)
        binning = binning_of(name, marginal, sites.min_group)
        coarse = {*_spaced(binning.thresholds, min(11, max(3, sites.rows // 30)))}
        binnings[name] = replace(
            binning, coarse=tuple(sorted(coarse | {0.0} & {*binning.thresholds}))
        )
    return binned(constraints, marginals, binnings)


def _thinned(thresholds: tuple[float, ...], most: int) -> tuple[float, ...]:
    """At most `most` of the thresholds, evenly spread, and the roundest of their neighbours."""
    edges = np.linspace(0, len(thresholds), min(most, len(thresholds)) + 1).round().astype(int)
    return tuple(
        min(thresholds[start:stop], key=digits) for start, stop in pairwise(edges.tolist())
    )


def _spaced(thresholds: tuple[float, ...], most: int) -> tuple[float, ...]:
    if len(thresholds) <= most + 1:
        return thresholds
    return tuple(thresholds[(i + 1) * len(thresholds) // (most + 1)] for i in range(most))


def _set_bins(sites: Sites, columns: Sequence[Column], weights: Floats, mean: float) -> None:
    """Give the sites their bins, and the `weights` of each class's rows.

    The rows' own weights, which have this `mean`, then add up to their number.
    """
    totals = sites.set_bins([column.binning for column in columns], (weights / mean).tolist())
    squares, mass = totals.real("squares", len(weights)), sites.class_counts * weights
    # The rows of a class tell the more, the rarer it is.
    surprise = (1 - (mass + 1) / (sites.rows + len(mass))) ** 2 if len(mass) > 1 else np.ones(1)
    sites.design_effect = float((squares @ surprise + 1) / (mass @ surprise + 1))


def _start(sites: Sites, allowed: AllowedTerms, null: NullFit) -> Fitting:
    """The null fit, beside the terms that the user named."""
    spec, layout = sites.spec, sites.layout
    if allowed.unplaced:
        raise InputError(
            f"guidance: include names {allowed.unplaced[0]!r}, which does not divide the rows into "
            "two groups of the minimum size. Leave it out, or lower --min-group (policy.min_group)."
        )
    if len(allowed.named) > spec.max_rules:
        raise too_many(len(allowed.named), spec.max_rules)
    weights, ridges = np.zeros((1 + len(allowed.named), layout.free)), Ridges()
    weights[0] = null.scores @ layout.basis
    named = max(spec.guidance.penalty * float((layout.effects[0] ** 2).sum()), ridges.named)
    intercept = ridges.intercept if spec.guidance.search else ridges.named
    ridges = replace(ridges, named=named, intercept=intercept)
    fitting = Fitting(sites, Joint((INTERCEPT, *allowed.named), weights), ridges)
    if null.loss is not None:
        sites.null_loss = null.loss / sites.design_effect
    elif spec.guidance.search:
        fitting.measure_null_loss()
    sites.within = spec.site_effects
    return fitting
