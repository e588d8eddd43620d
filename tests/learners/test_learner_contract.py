"""What every learner promises. To hold a new one to it, add its name to `LEARNERS`."""

import itertools
import math
import sys
from collections import Counter
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.data.table import Categories, Examples, Table
from arguendo_learners.base import IncrementalLearner, LearnerSettings
from arguendo_learners.registry import make_learner
from support.tables import GRID, consistent_rows, examples_of, noisy_rows

TABLE_LEARNERS = ["id3", "cart", "cn2"]
LEARNERS = [*TABLE_LEARNERS, "indie"]
INCREMENTAL = [
    name
    for name in LEARNERS
    if isinstance(make_learner(name, LearnerSettings()), IncrementalLearner)
]
every_learner = pytest.mark.parametrize("name", LEARNERS)
table_learner = pytest.mark.parametrize("name", TABLE_LEARNERS)
caps = st.integers(1, 8)


def induce(name, examples, **settings):
    return list(make_learner(name, LearnerSettings(**settings)).induce(examples))


def covered(rules, table):
    return reduce(or_, (rule.body.covers(table) for rule in rules), 0)


def assert_fits(rules, examples):
    assert covered(rules, examples.table) == examples.table.all_rows
    assert not any(rule.defeaters(examples) for rule in rules)


def labels_for(rules, table, row):
    return {rule.label for rule in rules if rule.body.covers(table) >> row & 1}


@every_learner
@given(rows=consistent_rows())
def test_consistent_examples_are_fitted_exactly(name, rows):
    assert_fits(induce(name, examples_of(rows)), examples_of(rows))


@every_learner
@given(rows=noisy_rows())
def test_contradictory_examples_get_one_of_their_commonest_classes(name, rows):
    assert_commonest_classes(induce(name, examples_of(rows)), rows)


@pytest.mark.parametrize("name", INCREMENTAL)
@given(rows=noisy_rows(max_size=30) | consistent_rows(min_size=10), step=st.integers(1, 5))
def test_updates_fit_as_induction_does_and_can_be_replayed(name, rows, step):
    learner, replayed = (make_learner(name, LearnerSettings()) for _ in range(2))
    for size in range(1, len(rows) + step, step):
        examples, call = examples_of(rows[:size]), "update" if size > 1 else "induce"
        rules = getattr(learner, call)(examples)
        assert rules == getattr(replayed, call)(examples)
        assert_commonest_classes(rules, rows[:size])


def assert_commonest_classes(rules, rows):
    """Each row gets a commonest class of the rows equal to it; if none contradict, no other."""
    examples = examples_of(rows)
    if len(set(rows)) == len({row[:3] for row in rows}):
        assert_fits(rules, examples)
    for position, row in enumerate(rows):
        votes = Counter(other[3] for other in rows if other[:3] == row[:3])
        assert max(votes.values()) in {
            votes[label] for label in labels_for(rules, examples.table, position)
        }


@every_learner
@given(rows=noisy_rows(), other=noisy_rows())
def test_earlier_calls_do_not_change_what_is_induced(name, rows, other):
    learner = make_learner(name, LearnerSettings())
    learner.induce(examples_of(other))
    assert list(learner.induce(examples_of(rows))) == induce(name, examples_of(rows))


@pytest.mark.parametrize("name", ["id3", "indie"])
@given(
    rows=noisy_rows(max_size=30) | consistent_rows(min_size=10),
    step=st.integers(1, 5),
    min_rows=st.sampled_from([1, 1, 3]),
    max_rules=st.sampled_from([None, None, 4]),
)
def test_updating_equals_learning_from_scratch(name, rows, step, min_rows, max_rules):
    settings = {"min_rows": min_rows, "max_rules": max_rules}
    learner = make_learner(name, LearnerSettings(**settings))
    learner.induce(examples_of(rows[:1]))
    for size in range(1 + step, len(rows) + step, step):
        examples = examples_of(rows[:size])
        assert list(learner.update(examples)) == induce(name, examples, **settings)


@every_learner
@given(rows=noisy_rows(), min_rows=st.integers(2, 8), max_rules=st.none() | caps)
def test_no_rule_covers_fewer_than_min_rows(name, rows, min_rows, max_rules):
    examples = examples_of(rows)
    rules = induce(name, examples, min_rows=min_rows, max_rules=max_rules)
    assert covered(rules, examples.table) == examples.table.all_rows
    sizes = [rule.body.covers(examples.table).bit_count() for rule in rules]
    assert min(sizes) >= min(min_rows, len(rows))


@every_learner
@given(rows=noisy_rows(), max_rules=caps)
def test_a_capped_hypothesis_still_covers_every_example(name, rows, max_rules):
    examples = examples_of(rows)
    rules = induce(name, examples, max_rules=max_rules)
    assert len(rules) <= max_rules
    assert covered(rules, examples.table) == examples.table.all_rows


@table_learner
@given(rows=noisy_rows(), max_rules=st.integers(1, 20))
def test_capped_rules_partition_all_possible_rows(name, rows, max_rules):
    rules = induce(name, examples_of(rows * 3), max_rules=max_rules)
    assert covered(rules, GRID) == GRID.all_rows
    assert sum(rule.body.covers(GRID).bit_count() for rule in rules) == GRID.size


@table_learner
@given(rows=noisy_rows())
def test_rules_are_disjoint(name, rows):
    rules = induce(name, examples_of(rows))
    sizes = [rule.body.covers(GRID).bit_count() for rule in rules]
    assert sum(sizes) == covered(rules, GRID).bit_count()


@table_learner
def test_a_cap_keeps_the_split_that_matters_most(name):
    rows = [("red", x, x % 7, "a" if x < 50 else "b") for x in range(100)]
    rows[20] = ("red", 20, 6, "b")
    examples = examples_of(rows)
    rules = induce(name, examples, max_rules=2)
    assert sum(rule.defeaters(examples).bit_count() for rule in rules) == 1


@table_learner
@pytest.mark.parametrize("scale", [1e-6, 1, 1e12])
def test_a_heavy_row_outvotes_light_ones(name, scale):
    rows = [("red", 1, 1, "a")] * 3 + [("red", 1, 1, "b"), ("red", 2, 1, "a")]
    examples = replace(examples_of(rows), weights=np.array([0.1, 0.1, 0.1, 0.7, 1]) * scale)
    rules = induce(name, examples)
    assert [labels_for(rules, examples.table, row) for row in (0, 4)] == [{"b"}, {"a"}]


@table_learner
@given(rows=consistent_rows(), data=st.data())
def test_weighted_rows_are_fitted_and_weightless_ones_covered(name, rows, data):
    weight = st.sampled_from([0, 0.1, 1 / 3, 1, 250])
    weights = np.array([data.draw(weight) for _ in rows], dtype=float)
    examples = replace(examples_of(rows), weights=weights)
    rules = induce(name, examples)
    assert covered(rules, examples.table) == examples.table.all_rows
    counted = examples.take(weights.nonzero()[0])
    assert_fits(rules, counted)


@table_learner
@given(rows=noisy_rows())
def test_missing_values_are_not_mentioned_where_there_were_none(name, rows):
    whole = [(colour or "red", x or 0, y or 0, label) for colour, x, y, label in rows]
    rules = induce(name, examples_of(whole))
    assert not any(test.missing for rule in rules for test in rule.conditions())


HUGE = sys.float_info.max
AWKWARD = {
    "exclusive or": [("red", x, y, "ab"[x ^ y]) for x in (0, 1) for y in (0, 1)],
    "parity": [
        (["red", "blue"][c], x, y, "ab"[c ^ x ^ y])
        for c, x, y in itertools.product((0, 1), repeat=3)
    ],
    "missing number against present": [("red", None, 1, "a"), ("red", 1, 1, "b")],
    "missing category against present": [(None, 1, 1, "a"), ("red", 1, 1, "b")],
    "adjacent floats": [("red", 1 + i * 2**-52, 1, "ab"[i % 2]) for i in range(4)],
    "smallest floats": [("red", i * math.ulp(0), 1, "ab"[i % 2]) for i in range(-2, 3)],
    "huge values": [
        ("red", x, 1, "ab"[i % 2]) for i, x in enumerate([-HUGE, 1e39, math.nextafter(HUGE, 0)])
    ]
    + [("red", HUGE, 1, "b")],
    "empty columns": [(None, None, 1, "a"), (None, None, 2, "b")],
    "one class": [("red", 1, 1, "a"), ("blue", 2, 2, "a")],
    "many categories": [(f"c{i}" if i else None, 1, 1, "abc"[i * i % 7 % 3]) for i in range(150)],
    "a class for each row": [("red", i, 1, f"class {i}") for i in range(30)],
}


@every_learner
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_are_fitted_exactly(name, case):
    examples = examples_of(AWKWARD[case])
    assert_fits(induce(name, examples), examples)


@pytest.mark.parametrize("name", ["id3", "cart"])
def test_a_tree_may_be_deeper_than_the_recursion_limit(name):
    examples = examples_of(
        [("red", x, 1, "ab"[x % 2]) for x in range(sys.getrecursionlimit() + 99)]
    )
    assert_fits(induce(name, examples), examples)


@every_learner
def test_no_examples_give_no_rules(name):
    assert induce(name, examples_of([])) == []


@every_learner
def test_without_columns_the_commonest_class_is_claimed(name):
    examples = Examples.of(Table({}, 3), Categories.of("abb"))
    assert "b" in labels_for(induce(name, examples), examples.table, 0)
