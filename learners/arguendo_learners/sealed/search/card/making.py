"""A card, from the full model to the one that is published."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.errors import InputError
from arguendo_core.messages.queries import WEIGHT_STEPS
from arguendo_core.model.card import Card
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.distribution import Distribution, Marginal
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.card.calibration import CARD_SHARE, calibrated
from arguendo_learners.sealed.search.card.candidates import candidates, card_columns
from arguendo_learners.sealed.search.card.horizon import check_time
from arguendo_learners.sealed.search.card.lines import (
    Lines,
    best_lines,
    lines_of,
    moments,
    rows_like,
)
from arguendo_learners.sealed.search.card.scores import towards_event
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.constraints import Constraints
from arguendo_learners.sealed.search.covariance import Uncertainty
from arguendo_learners.sealed.search.joint import INTERCEPT, Admission, Joint, JointTerm, constant
from arguendo_learners.sealed.search.noisy.marginals import NoisyMarginal, NumberMarginal
from arguendo_learners.sealed.search.publishing import published, rule_counts
from arguendo_learners.sealed.search.result import Fit
from arguendo_learners.sealed.search.sampling import count_sample, raise_design_effect
from arguendo_learners.sealed.search.sites import Opening, Sites
from arguendo_learners.sealed.shared.bins import Clause

_NOISY_BINS = 24
_ANY_ROWS = 1e-6  # under noise, every declared category and gap has a cell
_RECALIBRATION_SHARE = 0.5
# A card has the degrees of freedom of its full model: so many for each term, whose choice counts
# too. But its lines can carry only so many each.
_TERM_FREEDOM, _LINE_FREEDOM = 1.5, 2.5


def card(
    opening: Opening, sites: Sites, constraints: Constraints, search: Callable[[], Fit]
) -> Fit:
    """The `search` fits the full model."""
    _check(opening, constraints)
    fit = _searched(sites, search, CARD_SHARE)
    columns = _set_bins(opening, sites, constraints, fit.model)
    lines = _lines(sites, constraints, fit.model, columns)
    freedom = min(_TERM_FREEDOM * fit.model.terms, _LINE_FREEDOM * len(lines.points))
    return replace(fit, model=_published(sites, fit.model, columns, lines, freedom), full=fit.model)


def recalibrated_card(
    opening: Opening,
    sites: Sites,
    constraints: Constraints,
    search: Callable[[], Fit],
    given: RuleModel,
) -> Fit:
    """The `given` card with a new table. The `search` recalibrates it as it would any model."""
    assert given.card
    fit = _searched(sites, search, _RECALIBRATION_SHARE)
    if fit.model.event != given.event:  # here the other class is the rare one
        return fit
    columns = _set_bins(opening, sites, constraints, fit.model)
    bodies = (rated.rule.body for rated in given.rules)
    clauses = [sites.grid.clause(body) for body in bodies if isinstance(body, Conjunction)]
    found = moments(sites, fit.model, [*map(JointTerm, clauses)], rows_like(columns))
    lines = lines_of(found, dict(zip(clauses, given.card.points, strict=True)))
    return replace(fit, model=_published(sites, fit.model, columns, lines, 0), effects=None)


def _check(opening: Opening, constraints: Constraints) -> None:
    """Refuse, before anything is spent, what no card can be."""
    spec, schema = opening.spec, opening.schema
    if len(schema.classes) > 2:
        raise InputError(
            f"a card of --points gives one risk, but {schema.target!r} has {len(schema.classes)} "
            "classes. Join them into two by a study schema, or leave out --points."
        )
    if spec.guidance.search and len(constraints.include) > (spec.points or 0):
        raise InputError(
            f"guidance: include needs {text.count(len(constraints.include), 'condition')} on the "
            f"card, but --points is {spec.points}. Raise it, or include fewer."
        )


def _searched(sites: Sites, search: Callable[[], Fit], share: float) -> Fit:
    """The full model's fit. It leaves the sites a `share` of any budget."""
    set_aside = sites.mechanism.part(share)
    fit = search()
    sites.mechanism = set_aside
    check_time(sites, fit.model.family)
    return fit


def _set_bins(
    opening: Opening, sites: Sites, constraints: Constraints, full: RuleModel
) -> list[Column]:
    exact = sites.mechanism.exact
    least = sites.min_group if exact else _ANY_ROWS
    columns = card_columns(full, constraints, _marginals(opening, sites, full), least)
    # Even if the full model was balanced, the classes now weigh alike, so that the risks are true.
    weights = [1 / count_sample(sites)] * sites.layout.outputs if exact else []
    sites.set_bins([column.binning for column in columns], weights)
    if exact and sites.spec.balance:
        sites.design_effect = 1
        raise_design_effect(sites, constant(np.log(sites.class_counts + 0.5) @ sites.layout.basis))
    return columns


def _marginals(opening: Opening, sites: Sites, full: RuleModel) -> Mapping[str, Marginal]:
    """Those of the full model's columns, which its fit has found."""
    names = sorted(full.tested_columns())
    if sites.mechanism.exact:
        return {name: opening.marginals[name] for name in names}
    return {
        name: _at_every_edge(own, own.estimate(sites.rows / _NOISY_BINS))
        for name in names
        if isinstance(own := opening.counted.get(name), NoisyMarginal) and own.counts.sum() > 0
    }


def _at_every_edge(counted: NoisyMarginal, estimate: Marginal) -> Marginal:
    """Under noise a threshold needs no group behind it, so the roundest of all may be chosen."""
    if isinstance(counted, NumberMarginal) and isinstance(estimate, Distribution):
        return replace(estimate, thresholds=tuple(counted.edges[1:-1].tolist()))
    return estimate


def _lines(
    sites: Sites, constraints: Constraints, full: RuleModel, columns: Sequence[Column]
) -> Lines:
    grid, most, rows = sites.grid, sites.spec.points or 0, rows_like(columns)
    allowed = AllowedTerms(constraints, sites, columns)
    named = {entry.term: entry for entry in allowed.named}
    rules = [grid.clause(item) for item in constraints.include if isinstance(item, Conjunction)]
    clauses = [*dict.fromkeys([*rules, *candidates(full, grid, columns, rows)])]
    entries = filter(None, (named.get(clause) or allowed.entry(clause) for clause in clauses))
    needed: list[set[Clause]] = [{rule} for rule in rules]
    for column in columns:
        if column.binning.column in constraints.include:
            needed.append({c for c in clauses if len(c) == 1 and c[0][0] == column.place})
    # With no search, more included terms than the card has room for are only its choice.
    needed = needed if len(needed) <= most else []
    return best_lines(moments(sites, full, [*entries], rows), columns, needed, most)


def _published(
    sites: Sites, full: RuleModel, columns: Sequence[Column], lines: Lines, freedom: float
) -> RuleModel:
    """The calibrated card. Its weights are in fixed point, so one total has exactly one risk."""
    fitted = calibrated(sites, full, lines, freedom)
    layout, towards = sites.layout, towards_event(full)
    step = max(round(fitted.step * WEIGHT_STEPS), 1) / WEIGHT_STEPS
    level = fitted.level - fitted.centre * step
    if sites.spec.balance:
        level -= towards * full.effects(full.risk_offsets)[-1]
    added = np.array([round(level * WEIGHT_STEPS) / WEIGHT_STEPS, *lines.points.values()])
    added[1:] *= step
    entries = (INTERCEPT, *(JointTerm(clause, Admission.NAMED) for clause in lines.points))
    joint = Joint(entries, layout.from_log_odds(towards * added[:, None]))
    counts = rule_counts(sites, joint)
    model = published(sites, full.schema, columns, joint, counts, Uncertainty(), None)
    by_class = [-towards / 2, towards / 2] if full.event else [1]
    intercepts, *weights = map(tuple, (np.outer(added, by_class) + 0.0).tolist())
    rated = {own.rule.body: own for own in model.rules}
    rules = (rated[sites.grid.body(clause)] for clause in lines.points)
    tested = model.tested_columns()
    return replace(
        model,
        rules=tuple(replace(own, weights=w) for own, w in zip(rules, weights, strict=True)),
        intercepts=intercepts if full.event else model.intercepts,
        summaries=tuple(summary for summary in full.summaries if summary.column in tested),
        optimistic=True,
        card=Card(
            points=tuple(lines.points.values()),
            step=step,
            centre=round(fitted.centre, 2),
            error=significant(fitted.error, 3),
            step_error=significant(fitted.step_error, 3),
            spread=significant(math.sqrt(lines.variance), 3) if lines.variance > 0 else None,
            at=None if full.event else sites.spec.at,
        ),
    )
