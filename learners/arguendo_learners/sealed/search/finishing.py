"""From the joint model to the one that is published."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.sealed import Ramp
from arguendo_core.messages.statistics import Integers
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RatedRule, RuleModel
from arguendo_core.model.training import SiteBaseline, SiteEffects
from arguendo_core.rules.rule import Rule
from arguendo_learners.sealed.search.columns import Spread
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.pooled import PooledLoss
from arguendo_learners.sealed.shared.ramps import columns_of


def published(
    pooled: PooledLoss, schema: Schema, joint: Joint, errors: Floats | None = None
) -> RuleModel:
    """One round trip. The rules that touch the most rows most strongly come first."""
    exact = joint.weights @ pooled.layout.basis.T
    weights = exact.round(_decimals(pooled)) + 0.0  # no negative zero
    errors = np.zeros((len(exact), 0)) if errors is None else errors
    counts = iter(pooled.counts(list(joint.rules)[1:]))
    rules, linear = [], []
    for place, term in enumerate(joint.terms[1:], 1):
        if isinstance(term, Ramp):
            name, limits = pooled.grid.terms[term.column].column, (term.low, term.high)
            slopes, doubts = _digits(exact[place] / term.unit), _digits(errors[place] / term.unit)
            linear.append(LinearTerm(name, *limits, term.reference, slopes, term.shift, (), doubts))
            continue
        rows = next(counts)
        label = _claimed(weights[place], rows)
        rule = Rule(pooled.grid.body(term), schema.classes[label])
        rated = RatedRule(rule, int(rows.sum()), int(rows[label]), tuple(weights[place].tolist()))
        rules.append(replace(rated, errors=_digits(errors[place]), partial=pooled.partial))

    def influence(rated: RatedRule) -> float:
        return max(rated.weights) ** 2 * rated.support * (pooled.rows - rated.support)

    rules.sort(key=lambda rated: (-influence(rated), rated.rule.sort_key()))
    return RuleModel(
        schema,
        tuple(rules),
        schema.classes[int(weights[0].argmax())],
        Combination.WEIGHTED,
        tuple(weights[0].tolist()),
        linear=tuple(sorted(linear, key=lambda term: (term.column, term.low, term.high))),
        intercept_errors=_digits(errors[0]),
    )


def described(
    model: RuleModel, pooled: PooledLoss, joint: Joint, spreads: Sequence[Spread]
) -> RuleModel:
    """With the classes' shares, and a summary of each column that it uses."""
    used = {column for term in joint.terms for column in columns_of(term)}
    return replace(
        model,
        rows=pooled.rows,
        shares=_digits(pooled.class_counts / pooled.rows),
        summaries=tuple(spread.summary(pooled.grid) for spread in spreads if spread.column in used),
    )


def site_effects(pooled: PooledLoss, joint: Joint) -> SiteEffects:
    """One round trip, for the baselines of the sites that will disclose theirs."""
    assert pooled.site_ridge is not None
    layout = pooled.layout
    spread = np.linalg.norm(layout.effects[0]) / np.sqrt(pooled.site_ridge)
    baselines = (
        SiteBaseline(site, tuple(((layout.basis @ offset).round(3) + 0.0).tolist()))
        for site, offset in sorted(pooled.baselines(joint).items())
    )
    return SiteEffects(round(float(spread), 3), tuple(baselines))


def _decimals(pooled: PooledLoss) -> int:
    """A number's weights have yet to be multiplied by its unit."""
    return 6 if pooled.tuner else 3


def _digits(numbers: Floats) -> tuple[float, ...]:
    return tuple(float(f"{number:.5g}") + 0.0 for number in numbers.tolist())


def _claimed(weights: Floats, counts: Integers) -> int:
    """Of the classes that a rule favours, the one that owes it the largest share of its rows."""
    shares = (counts + 0.5) / (counts + 0.5).sum()
    without = shares * np.exp(weights.min() - weights)
    owed = shares - without / without.sum()
    return int(np.where(weights > 0, owed, -np.inf).argmax())
