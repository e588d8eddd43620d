"""Build the model: a decision table goes back into the base models' language.

A generated example holds the number of a slice in each column, in place of a value. What is
learned from such examples can then name no threshold or category but the base models' own.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from arguendo_coordinator.merging.space import Axis, CategoryAxis, Floats, Space
from arguendo_coordinator.merging.table import DecisionTable
from arguendo_core import bits
from arguendo_core.bits import Indices
from arguendo_core.data.conditions import Condition
from arguendo_core.data.table import Categories, Cells, Examples, Numbers, Table
from arguendo_core.model.model import RatedRule
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner

EXAMPLES = 6000
# These are at every coordinator, and cover the whole space with a bounded number of rules.
LANGUAGES = ("cart", "id3", "cn2")


@dataclass(frozen=True)
class Built:
    """The rules' counts are the table's, and so estimates. `agreement` is with the table."""

    rules: tuple[RatedRule, ...]
    agreement: float | None


def language_of(learners: Iterable[str]) -> str:
    """The learner that most of the base models came from."""
    counts = Counter(learners)
    return max(LANGUAGES, key=counts.__getitem__)


def _cells(axis: Axis, slices: Indices) -> Cells:
    missing = slices == axis.size - 1
    if isinstance(axis, CategoryAxis):
        names = tuple(f"{index:09}" for index in range(axis.size - 1))
        return Categories(np.where(missing, -1, slices).astype(np.int32), names)
    return Numbers(np.where(missing, np.nan, slices))


def generate(
    table: DecisionTable, classes: tuple[str, ...], rng: np.random.Generator
) -> tuple[Examples, Floats]:
    """Examples, at least one in each region, weighted in proportion to its rule's count.

    Beside them, each one's part of its rule's class counts.
    """
    # A saved model may have no counts at all, and its regions must still be learned.
    examples = np.maximum(table.examples, 1e-6)
    # They hold no noise, so CN2 must not find a small study's regions too light to be significant.
    examples *= EXAMPLES / examples.sum()
    draws = np.ceil(examples).astype(np.intp)
    rules = np.repeat(np.arange(len(table)), draws)
    points = zip(table.space.axes, table.sample(rules, rng), strict=True)
    rows = Table({axis.column: _cells(axis, slices) for (axis, _), slices in points}, len(rules))
    labels = Categories(table.labels[rules].astype(np.int32), classes)
    counts = (table.counts / draws[:, None])[rules]
    return Examples.of(rows, labels, (examples / draws)[rules]), counts


def _in_values(space: Space, body: Body) -> Body:
    """A body over slice numbers, in the columns' own values."""
    axes = {axis.column: axis for axis, _ in space.axes}

    def translated(test: Condition) -> Condition:
        axis = axes[test.column]
        every = Table({axis.column: _cells(axis, np.arange(axis.size))}, axis.size)
        return axis.condition(bits.to_mask(every.passing(test), axis.size))

    def conjunction(part: Conjunction) -> Conjunction:
        return Conjunction.of(map(translated, part.conditions))

    if isinstance(body, Remainder):
        return Remainder(conjunction(body.base), tuple(map(conjunction, body.exceptions)))
    assert isinstance(body, Conjunction)
    return conjunction(body)


def build_model(
    table: DecisionTable, classes: tuple[str, ...], language: str, max_rules: int, seed: int
) -> Built:
    """At most `max_rules` rules, which do not overlap and cover the whole space."""
    rng = np.random.default_rng(seed)
    rules = [Rule(Conjunction(), classes[table.labels[0]])]
    if np.ptp(table.labels):
        learner = make_learner(language, LearnerSettings(seed, max_rules=max_rules))
        rules = list(learner.induce(generate(table, classes, rng)[0]))

    # Examples that the learner has not seen, or it would be marking its own work.
    check, counts = generate(table, classes, rng)
    assert check.weights is not None
    rated, agreeing = [], np.zeros(check.size, dtype=np.bool_)
    for rule in rules:
        rows, label = bits.to_indices(rule.body.covers(check.table)), classes.index(rule.label)
        agreeing[rows] = check.labels.codes[rows] == label
        covered = counts[rows].sum(axis=0)
        rule = Rule(_in_values(table.space, rule.body), rule.label)
        rated.append(RatedRule(rule, round(covered.sum()), round(covered[label])))
    return Built(tuple(rated), float(np.average(agreeing, weights=check.weights)))
