"""A card's table: each total that a row can have, with its risk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Condition, Interval, Values, implies
from arguendo_core.families.base import COVERAGE
from arguendo_core.families.classes import softmax
from arguendo_core.model.card import Card
from arguendo_core.model.model import RuleModel

_Z = NormalDist().inv_cdf((1 + COVERAGE) / 2)


@dataclass(frozen=True)
class Total:
    """The risk of a row with so many `points`, as `predict` gives it, and its 95% interval."""

    points: int
    risk: float
    low: float
    high: float


def card_fits(model: RuleModel) -> bool:
    """Whether the model has a card, and its weights are what the card says."""
    card, timed = model.card, bool(model.family.baseline_times)
    if not (card and model.weighted and len(card.points) == len(model.rules) == model.terms):
        return False
    if model.parts or not (timed or model.event) or timed != bool(card.at):
        return False
    own = model.schema.classes.index(model.event or model.default)
    weights = (model.effects(rated.weights)[own] for rated in model.rules)
    return all(math.isclose(w, p * card.step) for w, p in zip(weights, card.points, strict=True))


def card_table(model: RuleModel) -> list[Total]:
    """The totals in rising order. The risk is that of `model.event`, or for a time by `card.at`."""
    card = model.card
    assert card
    tests = [{test.column: test for test in rated.rule.conditions()} for rated in model.rules]
    totals = np.array(_possible(tests, card.points))
    scores = _scores(card, totals)
    if card.at:
        risks = model.risk(
            model.family.expected(np.add(scores, model.intercepts[0]))[None], card.at
        )
    else:
        own = model.schema.classes.index(model.event or "")
        odds = model.effects(np.add(model.intercepts, model.risk_offsets).tolist())[own] + scores
        risks = softmax(np.array([odds, np.zeros_like(odds)]))[0]
    return [
        Total(total, *own) for total, own in zip(totals.tolist(), risks.T.tolist(), strict=True)
    ]


def _scores(card: Card, totals: Floats) -> Floats:
    """What each total adds to the event's score, and then the two ends of its interval."""
    scores, away = totals * card.step, totals - card.centre
    straight = _Z * np.hypot(card.error, away * card.step_error)
    # Far totals rest on a line, which may bend by as much as the rows could not show: the second
    # Hermite polynomial has the level's error. A bend may flatten the line, but not turn it back.
    bend = ((away / (card.spread or math.inf)) ** 2 - 1).clip(0) / math.sqrt(2)
    bent = np.hypot(straight, _Z * bend * card.error)
    low = np.minimum(np.maximum.accumulate(scores - bent), scores - straight)
    high = np.maximum(np.minimum.accumulate((scores + bent)[::-1])[::-1], scores + straight)
    return np.array([scores, low, high])


def _possible(rules: Sequence[dict[str, Condition]], points: Sequence[int]) -> list[int]:
    """Column by column, a row is its total so far and the rules that it may yet meet."""
    rows, seen = {(0, frozenset(range(len(rules))))}, set[str]()
    for column in dict.fromkeys(column for rule in rules for column in rule):
        seen.add(column)
        tests = {place: rule[column] for place, rule in enumerate(rules) if column in rule}
        failed = {
            frozenset(place for place, test in tests.items() if not implies(value, test))
            for value in _values(column, [*tests.values()])
        }
        done = {place for place in tests if seen >= rules[place].keys()}
        rows = {
            (total + sum(points[place] for place in (left - lost) & done), left - lost - done)
            for total, left in rows
            for lost in failed
        }
    return sorted({total for total, _ in rows})


def _values(column: str, tests: Sequence[Condition]) -> list[Condition]:
    """Sets of values that each test passes or fails as a whole. The first is the missing one."""
    if names := frozenset().union(*(t.values for t in tests if isinstance(t, Values))):
        named = (Values(column, frozenset([name])) for name in names)
        return [Values(column, frozenset(), missing=True), Values(column, names, True), *named]
    if isinstance(tests[0], Values):
        return [Values(column, frozenset(), known, not known) for known in (False, True)]
    ends = {end for t in tests if isinstance(t, Interval) for end in (t.low, t.high)}
    cuts = sorted({-math.inf, math.inf, *ends})
    return [Interval(column, 0, 0, True), *map(Interval, [column] * len(cuts), cuts, cuts[1:])]
