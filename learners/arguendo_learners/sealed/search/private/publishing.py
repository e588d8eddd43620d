"""From the noisy fit to the model that is published."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import CountRules
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Combination, RatedRule, RuleModel
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_learners.sealed.search.private.binned import BinnedColumn
from arguendo_learners.sealed.search.private.budget import Budget, significant
from arguendo_learners.sealed.search.private.marginals import apportioned
from arguendo_learners.sealed.search.private.newton import NoisyNewton
from arguendo_learners.sealed.search.private.objective import Objective
from arguendo_learners.sealed.shared.features import rise

# A rule's count is withheld unless it is this many times its noise.
_LEGIBLE = 3


def weighted_model(
    schema: Schema, objective: Objective, fit: NoisyNewton, variances: Floats
) -> RuleModel:
    """The rules that touch the most rows most strongly come first."""
    weights = objective.per_output(fit.plain_weights()).T
    errors = objective.errors(variances).T
    influence = ((weights**2).sum(axis=1) * fit.variances()).round(6)
    intercepts, rules, linear = weights[0], [], []
    for place in np.argsort(-influence[1:], kind="stable") + 1:
        feature, own = fit.features[place], weights[place]
        if slope := feature.slope:
            width, limits = rise(slope, slope.high), (slope.low, slope.high)
            intercepts = intercepts + own * rise(slope, slope.reference) / width
            term = LinearTerm(
                slope.column, *limits, slope.reference, _digits(own / width), slope.shift
            )
            linear.append(replace(term, errors=_digits(errors[place] / width)))
        else:
            rule = Rule(feature.body, schema.classes[int(own.round(6).argmax())])
            rules.append(RatedRule(rule, weights=_digits(own), errors=_digits(errors[place])))
    return RuleModel(
        schema,
        tuple(rules),
        schema.classes[int(intercepts.round(6).argmax())],
        Combination.WEIGHTED,
        _digits(intercepts, 5),
        linear=tuple(sorted(linear, key=lambda term: (term.column, term.low, term.high))),
    )


def with_supports(model: RuleModel, budget: Budget, rows: int) -> RuleModel:
    """Spends all that is left."""
    if not model.rules:
        return model
    classes = model.schema.classes
    bodies = tuple(r.rule.body for r in model.rules if isinstance(r.rule.body, Conjunction))
    totals = budget.ask(budget.left, partial(CountRules, bodies=bodies))
    least = _LEGIBLE * totals.noise("counts") * len(classes) ** 0.5
    rules = []
    for rated, noisy in zip(model.rules, totals.real("counts", len(bodies), -1), strict=True):
        support = round(min(noisy.sum(), rows)) if noisy.sum() > least else 0
        counts, rule = apportioned(noisy, support), rated.rule
        if support and len(classes) > 2:
            # Of the classes that the rule favours, the one that it meets most.
            favoured = np.where(np.greater(rated.weights, 0), counts, -1)
            rule = Rule(rule.body, classes[int(favoured.argmax())])
        correct = round(counts[classes.index(rule.label)])
        rules.append(replace(rated, rule=rule, support=support, correct=correct))
    return replace(model, rules=tuple(rules))


def with_summaries(model: RuleModel, columns: Mapping[str, BinnedColumn]) -> RuleModel:
    names = sorted(model.tested_columns() & columns.keys())
    return replace(model, summaries=tuple(columns[name].summary for name in names))


def rules_alone(model: RuleModel) -> RuleModel:
    """Without what a model file of version 1 cannot hold, unless the model needs it."""
    rules = tuple(replace(rated, errors=()) for rated in model.rules)
    return replace(model, rules=rules, shares=model.shares if model.balanced else ())


def _digits(numbers: Floats, digits: int = 4) -> tuple[float, ...]:
    return tuple(significant(number, digits) for number in numbers.tolist())
