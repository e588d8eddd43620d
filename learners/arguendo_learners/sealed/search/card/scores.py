"""A model's score and a card's total as slopes, by which the sites can be asked about them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import significant
from arguendo_core.data.expression import apply
from arguendo_core.data.table import Table
from arguendo_core.messages.queries import Slope
from arguendo_core.model.expressions import covers, terms_of, weighted_sum
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.shared.slopes import slope_over

_FARTHEST = 10  # standard deviations of the score


def towards_event(model: RuleModel) -> int:
    """1 if the last class is the event, as for a time, and otherwise −1."""
    return -1 if model.event == model.schema.classes[0] else 1


def score_of(model: RuleModel, rows: Table) -> Slope:
    """The event's log odds, or the logarithm of the hazard ratio, standardised on made-up rows.

    The sites' sums are in fixed point, in which a faint score would otherwise be lost.
    """
    by_class = towards_event(model) * np.array([-1.0, 1.0]) if model.event else np.ones(1)
    start = float(np.add(model.intercepts, model.risk_offsets) @ by_class)
    score = weighted_sum(start, [*terms_of(model)], by_class)
    values = by_class @ model.scores(rows) + by_class @ model.risk_offsets
    mean, unit = round(float(values.mean()), 6), max(significant(float(values.std()), 2), 1e-6)
    reach = _FARTHEST * unit
    return Slope(0, mean - reach, mean + reach, mean, unit, expression=score)


def total_of(points: Mapping[Conjunction, int], usual: int) -> Slope:
    """A row's points, less the `usual` ones."""
    low, high = (sum(end(own, 0) for own in points.values()) for end in (min, max))
    total = apply("+", *(apply("*", own, covers(body)) for body, own in points.items()))
    return replace(slope_over(0, low, high, usual, None), expression=total)


def having(total: Slope, points: int) -> Slope:
    """It is 1 for the rows with just so many points."""
    assert total.expression
    return Slope(0, 0, 1, 0, 1, expression=apply("==", total.expression, points))
