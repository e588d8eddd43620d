"""The search under noise, from the public schema to the finished model."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.model.model import Combination, RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.search.private import publishing
from arguendo_learners.sealed.search.private.binned import binned
from arguendo_learners.sealed.search.private.budget import Budget, Schedule
from arguendo_learners.sealed.search.private.marginals import count_columns
from arguendo_learners.sealed.search.private.newton import NoisyNewton
from arguendo_learners.sealed.search.private.objective import ClassObjective, Objective
from arguendo_learners.sealed.search.private.outcomes import objective_of
from arguendo_learners.sealed.search.private.posterior import Posterior
from arguendo_learners.sealed.search.private.screening import Screening
from arguendo_learners.sealed.search.private.steering import Steering
from arguendo_learners.sealed.search.wishes import Wishes
from arguendo_learners.sealed.shared.features import columns_tested

_LENIENT = 1.5  # a false discovery rate that gives a term more time to prove itself
_SPARE_TERMS = 3  # a round may end over the limit, so that a newcomer can oust an older term
_BIN_CURVATURE = 4  # in standard deviations of a screening's noise
_FEWEST_ROWS = 10  # the noisy count of a tiny study may be anything


@dataclass(frozen=True)
class PublicFacts:
    """All that the search knows before its first question. `rows` is noisy."""

    schema: Schema
    categories: Mapping[str, Sequence[str]]
    rows: int


@dataclass(frozen=True)
class NoisyFit:
    """`size` is the study's, as `Schedule` measures it.

    The noise hid the `unplaced` columns, and the `dropped` ones lost a term that was to be in.
    """

    model: RuleModel
    size: float = float("inf")
    unplaced: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()


def learn_under_noise(
    total: Total,
    facts: PublicFacts,
    spec: RunSpec,
    rho: float,
    wishes: Wishes,
    on_round: Callable[[int], None] = lambda terms: None,
) -> NoisyFit:
    """Spends at most `rho`. `on_round` is told the number of terms."""
    schema, rows, guidance = facts.schema, max(facts.rows, _FEWEST_ROWS), spec.guidance
    if len(schema.classes) == 1 and spec.response is None:
        return NoisyFit(RuleModel(schema, (), schema.classes[0], Combination.WEIGHTED, (0.0,)))
    _check_room(wishes, facts, spec.max_rules)

    budget = Budget(total, rho)
    objective: Objective
    if spec.response is None:
        objective = ClassObjective(budget, schema.classes, rows, spec.balance)
    else:
        objective = objective_of(spec.response, budget, schema, rows)
    names = (
        set(wishes.schema.by_name) - wishes.banned_columns if guidance.search else _named(wishes)
    )
    marginals = count_columns(budget, schema, names, facts.categories, rows)
    curvature, parts = float(np.linalg.norm(objective.curvature)), max(len(marginals), 1)
    curvature /= objective.gradient_limit
    size = curvature / budget.noise(1, parts)
    supports = float(np.clip(budget.share_for(rows / 40, parts=10), 0.005, 0.04))
    share = budget.left - supports - objective.last_share
    schedule = Schedule.of(size, share, guidance.search, objective.rough or bool(wishes.include))
    noise = budget.noise(schedule.screen_share or schedule.step_share, parts)
    bin_share = min(_BIN_CURVATURE * noise / curvature, 0.5)
    columns = {m.name: column for m in marginals if (column := binned(m, bin_share * rows))}

    steering = Steering(wishes, columns, objective.towards, spec.rules_only)
    fit = NoisyNewton(budget, objective)
    required = steering.required(fit.channels)
    fit.add(required[: spec.max_rules])
    screening = Screening(budget, list(columns.values()), fit, steering.admits)
    posterior = Posterior(fit, steering.allows, guidance.penalty)

    def step(most: int, false_discoveries: float) -> None:
        fit.measure(schedule.step_share, schedule.curvature_share)
        posterior.step(most, false_discoveries)
        on_round(len(fit.entrants))

    for _ in range(schedule.first_steps):
        step(spec.max_rules, _LENIENT)
    searched: Counter[Conjunction] = Counter()
    for _ in range(schedule.rounds):
        parents = _parents(fit, posterior, searched, spec.max_conditions, 1.5 * bin_share)
        searched.update(parents := parents[: schedule.parents])
        fit.add(screening.entrants(schedule.screen_share, parents)[: schedule.entrants])
        step(spec.max_rules + _SPARE_TERMS, _LENIENT)
    # The last step but one drops terms too, so that the last measures the model without them.
    for left in reversed(range(schedule.last_steps)):
        step(spec.max_rules, schedule.false_discoveries if left < 2 else _LENIENT)

    model = publishing.weighted_model(schema, objective, fit, posterior.variances)
    model = publishing.with_supports(objective.finished(model, fit.predictor()), budget, rows)
    if spec.rules_only:
        model = publishing.rules_alone(model)
    else:
        model = replace(
            publishing.with_summaries(model, columns), optimistic=guidance.search, rows=rows
        )
    hidden = {marginal.name for marginal in marginals} - set(columns) | set(steering.unplaced())
    dropped = {n for e in required if e not in fit.entrants for n in columns_tested(e.feature)}
    return NoisyFit(model, size, tuple(sorted(hidden)), tuple(sorted(dropped)))


def _check_room(wishes: Wishes, facts: PublicFacts, max_rules: int) -> None:
    """From the public lists, so that the refusal comes before the search spends anything."""
    levels = (facts.categories.get(item, ()) for item in wishes.include if isinstance(item, str))
    terms = len(wishes.include) + sum(max(len(names) - 2, 0) for names in levels)
    if terms > max_rules:
        raise InputError(
            f"guidance: include makes {terms} terms, counting each category, but --max-rules is "
            f"{max_rules}. Raise it, or include fewer."
        )


def _named(wishes: Wishes) -> set[str]:
    names: set[str] = set()
    for item in wishes.include:
        if isinstance(item, Conjunction):
            names.update(item.by_column)
        else:
            names.add(item if isinstance(item, str) else item.column)
    return names


def _parents(
    fit: NoisyNewton,
    posterior: Posterior,
    searched: Counter[Conjunction],
    max_conditions: int,
    least_share: float,
) -> list[Conjunction]:
    """The rules to look inside: the strongest first, and those looked at before much later."""
    least = least_share * fit.curvature_inside(Conjunction()).sum()
    promise = {
        feature.body: round(strength * 0.15 ** searched[feature.body], 6)
        for feature, strength in zip(fit.features, posterior.strengths, strict=True)
        if 0 < len(feature.body.conditions) < max_conditions
        and fit.curvature_inside(feature.body).sum() > least
    }
    return sorted(promise, key=lambda body: -promise[body])
