"""The rounds of `sealed`, from the agreed terms to the finished model."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.statistics import Integers
from arguendo_core.model.model import Combination, RatedRule, RuleModel
from arguendo_core.rules.rule import Rule
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.search.candidates import CandidateSearch
from arguendo_learners.sealed.search.planning import Lessons
from arguendo_learners.sealed.search.pooled import Joint, PooledLoss
from arguendo_learners.sealed.search.quadratic import Quadratic, shrinkage
from arguendo_learners.sealed.search.selection import Choice, Selection
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.rounding import rounded

_FIRST_RIDGE = 2.0
_RIDGES = (0.02, 50.0)
_IDLE_ROUNDS = 2  # a round asks only some of the questions, so one idle round proves little
_LAST_STEPS = 4


class Stop(StrEnum):
    NOTHING_TO_TEST = "nothing_to_test"
    CONVERGED = "converged"
    MAX_RULES = "max_rules"
    MAX_ROUNDS = "max_rounds"


@dataclass(frozen=True)
class Fit:
    model: RuleModel
    stop: Stop


def learn(
    total: Total,
    schema: Schema,
    max_rules: int,
    max_conditions: int,
    balance: bool = False,
    on_round: Callable[[int, float], None] = lambda rules, loss: None,
) -> Fit:
    """`on_round` is told the number of rules and the mean training log loss."""
    if len(schema.classes) == 1:
        only = RuleModel(schema, (), schema.classes[0], Combination.WEIGHTED, (0.0,))
        return Fit(only, Stop.CONVERGED)
    pooled = PooledLoss(total, schema, balance)
    joint = Joint(((),), pooled.layout.loss.baseline(pooled.class_mass)[None] @ pooled.layout.basis)
    if not any(terms.thresholds or terms.categories for terms in pooled.grid.terms):
        return Fit(_model(pooled, schema, joint), Stop.NOTHING_TO_TEST)

    prices = Prices(pooled.grid, pooled.stake)
    search, lessons = CandidateSearch(pooled, prices, max_conditions), Lessons()
    ridge, idle = _FIRST_RIDGE, 0
    leads: list[Clause] = []
    # A round takes at most 7 round trips, so a run for 30 rules stays under 150.
    for _ in range(12 + max(max_rules, 30) // 5):
        evidence = pooled.weigh(joint, search.shortlist(joint, ridge, leads))
        choice = Selection(pooled, joint, evidence, ridge, prices, lessons, max_rules).decide()
        lessons.fade()
        idle = idle + 1 if choice.joint.clauses == joint.clauses else 0
        joint, leads, ridge = choice.joint, choice.leads, _ridge(choice, pooled)
        prices.relent(pooled.stake - choice.loss, joint.clauses, choice.freedom)
        if not choice.settled:
            joint, _ = _refit(pooled, joint, ridge)
        on_round(len(joint.clauses) - 1, pooled.per_row(choice.loss))
        if idle >= _IDLE_ROUNDS and search.exhausted():
            break
    for _ in range(_LAST_STEPS):
        joint, saved = _refit(pooled, joint, ridge, every_row=True)
        if saved < 0.5:
            break

    stop = Stop.CONVERGED if idle else Stop.MAX_ROUNDS
    full = len(joint.clauses) > max_rules
    return Fit(_model(pooled, schema, joint), Stop.MAX_RULES if full else stop)


def _ridge(choice: Choice, pooled: PooledLoss) -> float:
    """MacKay's empirical Bayes update, made stronger the more of the loss is left unexplained.

    A rule is chosen for its large weight in one direction, which on noisy data is partly luck.
    """
    spread = float((choice.joint.weights[1:] ** 2).sum()) + 1 / _FIRST_RIDGE
    unexplained = min(choice.loss / pooled.stake, 1)
    caution = 0.55 + (0.55 + 1.5 * unexplained) / pooled.layout.free
    return rounded(float(np.clip(caution * (choice.freedom + 1) / spread, *_RIDGES)))


def _refit(
    pooled: PooledLoss, joint: Joint, ridge: float, every_row: bool = False
) -> tuple[Joint, float]:
    """A Newton step with a line search, in two round trips, and the loss that it saved."""
    quadratic = Quadratic(pooled.weigh(joint, (), every_row), joint, pooled.layout, ridge)
    trials = quadratic.fit(range(len(joint.clauses)), (0.0, 0.2, 0.5, 1.0, 1.6))
    penalties = [shrinkage(trial.weights, ridge) for trial in trials]
    cost = rounded(pooled.losses(trials, every_row) + penalties)
    return trials[int(cost.argmin())], float(cost[0] - cost.min())


def _model(pooled: PooledLoss, schema: Schema, joint: Joint) -> RuleModel:
    """The rules that touch the most rows most strongly come first."""
    weights = (joint.weights @ pooled.layout.basis.T).round(3) + 0.0  # no negative zero
    clauses, rules = joint.clauses[1:], []
    for clause, vector, counts in zip(clauses, weights[1:], pooled.counts(clauses), strict=True):
        label = _claimed(vector, counts)
        rule = Rule(pooled.grid.body(clause), schema.classes[label])
        rules.append(RatedRule(rule, int(counts.sum()), int(counts[label]), tuple(vector.tolist())))

    def influence(rated: RatedRule) -> float:
        return max(rated.weights) ** 2 * rated.support * (pooled.rows - rated.support)

    rules.sort(key=lambda rated: (-influence(rated), rated.rule.sort_key()))
    default = schema.classes[int(weights[0].argmax())]
    return RuleModel(
        schema, tuple(rules), default, Combination.WEIGHTED, tuple(weights[0].tolist())
    )


def _claimed(weights: Floats, counts: Integers) -> int:
    """Of the classes that a rule favours, the one that owes it the largest share of its rows."""
    shares = (counts + 0.5) / (counts + 0.5).sum()
    without = shares * np.exp(weights.min() - weights)
    owed = shares - without / without.sum()
    return int(np.where(weights > 0, owed, -np.inf).argmax())
