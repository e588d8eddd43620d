"""From the joint model to the one that is published."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.data.schema import Schema
from arguendo_core.messages.queries import Slope
from arguendo_core.model.formula import Design
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, Missing, RatedRule, RuleModel
from arguendo_core.model.training import SiteBaseline, SiteEffects
from arguendo_core.rules.rule import Rule
from arguendo_core.statistics.statistic import is_group
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.covariance import Uncertainty, of_effects, packed, with_design
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.formula.coding import typical
from arguendo_learners.sealed.search.joint import Admission, Joint
from arguendo_learners.sealed.search.noisy.marginals import apportioned
from arguendo_learners.sealed.search.sampling import sampling_of
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.slopes import columns_of
from arguendo_learners.sealed.shared.tuning import TUNING

_LEGIBLE = 3  # a rule's count is withheld unless it is this many times its noise


def published(
    sites: Sites,
    schema: Schema,
    columns: Sequence[Column],
    joint: Joint,
    counts: Mapping[int, Floats],
    uncertainty: Uncertainty,
    basis: Basis | None,
) -> RuleModel:
    """The model in the target's own units. `counts` are the `rule_counts`."""
    if basis:
        errors = None if uncertainty.errors is None else uncertainty.errors[:1]
        model, _ = _in_own_units(sites, schema, columns, joint.only([0]), errors, {})
        change, inputs = basis.to_design(), basis.design.inputs
        summaries = tuple(c.summary for c in columns if c.binning.column in inputs)
        model = replace(model, summaries=summaries)
    else:
        model, change = _in_own_units(sites, schema, columns, joint, uncertainty.errors, counts)
    if not uncertainty.of_level:
        model = replace(model, intercept_errors=())
    own, other = (
        None if matrix is None else of_effects(sites, matrix, change, bool(model.intercept_errors))
        for matrix in (uncertainty.covariance, uncertainty.sandwich)
    )
    if basis:
        model = with_design(model, sites, joint, basis, own)
    missing = Missing.DROP if sites.spec.drops else Missing.INDICATOR
    if model.formula and sites.spec.missing == "impute":
        design = _with_fills(model.formula, columns) if sites.spec.imputes else model.formula
        model, missing = replace(model, formula=design), Missing.IMPUTE
    named = not sites.spec.guidance.search
    return replace(
        model,
        covariance=packed(own, bool(basis)) if named else (),
        sandwich=packed(other, bool(basis)),
        missing=missing,
    )


def _with_fills(design: Design, columns: Sequence[Column]) -> Design:
    """A new row has no outcome to impute by, so a gap counts as its column's typical value."""
    inputs = design.inputs
    fills = {c.binning.column: typical(c) for c in columns if c.binning.column in inputs}
    return design.filled(fills).model_copy(update={"fills": fills})


def _in_own_units(
    sites: Sites,
    schema: Schema,
    columns: Sequence[Column],
    joint: Joint,
    errors: Floats | None,
    counts: Mapping[int, Floats],
) -> tuple[RuleModel, Floats]:
    """The model, and what turns the fit's weights into its own: published term × fitted term.

    The rules that touch the most rows most strongly come first.
    """
    family, outputs = sites.family, sites.layout.outputs
    weights = joint.weights @ sites.layout.basis.T
    errors = np.zeros((len(weights), 0)) if errors is None else errors * family.unit
    rules, linear, change = {}, {}, np.eye(len(weights))
    for place, entry in enumerate(joint.entries[1:], 1):
        term, own = entry.term, weights[place] * family.unit
        if isinstance(term, Slope):
            name, limits = sites.grid.binnings[term.column].column, (term.low, term.high)
            slopes, spread = digits(own / term.unit), digits(errors[place] / term.unit)
            linear[place] = LinearTerm(
                name, *limits, term.reference, slopes, term.shift, (), spread
            )
            change[place] /= term.unit
            continue
        rows, own = counts[place], own.round(3) if outputs > 1 else own
        label = _claimed(own, rows)
        rule = Rule(sites.grid.body(term), schema.classes[label])
        rated = RatedRule(rule, round(rows.sum()), round(rows[label]), digits(own))
        # A rule that is no group has no weight, and is shown only if the user named it.
        if rated.support or not sites.mechanism.exact or entry.admission is Admission.NAMED:
            rules[place] = replace(rated, errors=digits(errors[place]))

    def influence(rated: RatedRule) -> float:
        return max(rated.weights) ** 2 * rated.support * (_rows(sites) - rated.support)

    ranked = sorted(rules, key=lambda at: (-influence(rules[at]), rules[at].rule.sort_key()))
    by_column = sorted(linear, key=lambda at: (linear[at].column, linear[at].low, linear[at].high))
    intercepts, intercept_errors = tuple((weights[0].round(3) + 0.0).tolist()), digits(errors[0])
    if not family.has_classes:
        family, level = family.published(float(weights[0, 0]))
        intercepts, intercept_errors = (
            ((0.0,), ()) if level is None else ((level,), intercept_errors)
        )
    used = {column for term in joint.terms for column in columns_of(term)}
    shares = sites.class_counts / sites.class_counts.sum()
    model = RuleModel(
        schema,
        tuple(rules[place] for place in ranked),
        schema.classes[int(np.argmax(intercepts))],
        Combination.WEIGHTED,
        intercepts,
        linear=tuple(linear[place] for place in by_column),
        intercept_errors=intercept_errors,
        optimistic=sites.spec.guidance.search,
        shares=digits(shares) if family.has_classes else (),
        balanced=sites.spec.balance,
        summaries=tuple(column.summary for column in columns if column.place in used),
        family=family,
        rows=_rows(sites),
        sampling=sampling_of(sites),
    )
    return model, change[[0, *ranked, *by_column]]


def _rows(sites: Sites) -> int:
    return sites.unweighted_rows or sites.rows


def rule_counts(sites: Sites, joint: Joint) -> dict[int, Floats]:
    """Each rule's rows by class, by its place. They are 0 unless they are a legible group.

    It spends what is left of a budget.
    """
    rules = {p: t for p, t in enumerate(joint.terms) if p and not isinstance(t, Slope)}
    if not rules:
        return {}
    if sites.mechanism.left < TUNING.least_share / 2:  # the noise would have hidden them
        return dict.fromkeys(rules, np.zeros(sites.layout.outputs))
    counts, noise = sites.counts(list(rules.values()), share=1)
    sizes = counts.sum(axis=1).clip(0, _rows(sites)).round()
    if noise:
        told = sizes > _LEGIBLE * noise * np.sqrt(counts.shape[1])
    else:
        told = is_group(sizes, sites.rows, sites.min_group)
    return dict(zip(rules, map(apportioned, counts, sizes * told), strict=True))


def site_effects(
    sites: Sites,
    spread: float,
    offsets: Mapping[str, Floats],
    curves: Mapping[str, Floats] | None = None,
) -> SiteEffects:
    """The baselines in the target's own units, from `offsets` in a fit's coordinates.

    A site's curve is its own times, over their hazards.
    """
    layout, unit, baselines = sites.layout, sites.family.unit, []
    for site, offset in sorted(offsets.items()):
        times, hazards = (curves or {}).get(site, np.zeros((2, 0)))
        added = digits((layout.basis @ offset).round(3) * unit)
        baselines.append(SiteBaseline(site, added, tuple(times.tolist()), digits(hazards)))
    return SiteEffects(significant(round(spread, 3) * unit, 5), tuple(baselines))


def digits(numbers: Floats, count: int = 5) -> tuple[float, ...]:
    return tuple(significant(number, count) for number in numbers.tolist())


def _claimed(weights: Floats, counts: Floats) -> int:
    """Of the classes that a rule favours, the one that owes it the largest share of its rows."""
    shares = (counts + 0.5) / (counts + 0.5).sum()
    without = shares * np.exp(weights.min() - weights)
    owed = shares - without / without.sum()
    return int(np.where(weights > 0, owed, -np.inf).argmax())
