"""What is particular to id3, cart and cn2."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.rules.rule import Conjunction, Remainder, Rule
from arguendo_core.rules.wording import describe_rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.cart import Cart
from arguendo_learners.cn2 import Cn2
from arguendo_learners.cn2.evaluation import significant
from arguendo_learners.cn2.independence import independent
from arguendo_learners.histogram import Binned
from arguendo_learners.id3 import Id3
from arguendo_learners.id3.splits import best_split
from arguendo_learners.thresholds import between
from support.tables import GRID, SCHEMA, conjunctions, examples_of, noisy_rows

DEFAULTS = LearnerSettings()
finite = st.floats(allow_nan=False, allow_infinity=False)


def described(rules):
    return {describe_rule(rule, SCHEMA) for rule in rules}


@given(st.lists(finite, min_size=2, max_size=2, unique=True).map(sorted))
def test_a_threshold_lies_strictly_between_its_neighbours_where_a_float_does(pair):
    below, above = pair
    assert below <= between(below, above) < above
    assert between(below, above) > below or math.nextafter(below, math.inf) == above


@pytest.mark.parametrize(
    ("below", "above", "threshold"),
    [
        (1, 2, 1.5),
        (0.1, 0.2, 0.15),
        (37, 64, 50),
        (-3, 5, 0),
        (2.31, 2.47, 2.4),
        (1e300, 3e300, 2e300),
    ],
)
def test_thresholds_are_short(below, above, threshold):
    assert between(below, above) == threshold


def entropy(rows):
    return -sum(n * math.log(n / len(rows)) for n in Counter(row[3] for row in rows).values())


def every_split(rows):
    yield [[row for row in rows if row[0] == colour] for colour in {row[0] for row in rows}]
    for column in (1, 2):
        for cut in {row[column] for row in rows} - {None}:
            for stand_in in (-math.inf, math.inf):
                low = [(stand_in if r[column] is None else r[column]) <= cut for r in rows]
                yield [
                    [r for r, s in zip(rows, low, strict=True) if s == side] for side in set(low)
                ]


@given(noisy_rows(min_size=2))
def test_id3_takes_the_split_that_brute_force_finds_best(rows):
    costs = [sum(map(entropy, parts)) for parts in every_split(rows) if len(parts) > 1]
    split = best_split(Binned(examples_of(rows)), np.arange(len(rows)), 1, False)
    if costs and entropy(rows):
        found = sum(entropy([rows[row] for row in part]) for _, part in split.branches)
        assert found == pytest.approx(min(costs))
        assert split.gain == pytest.approx(entropy(rows) - min(costs), abs=1e-9)
    else:
        assert split is None


def test_id3_gives_a_missing_category_a_branch_and_joins_values_of_one_class():
    rows = [("red", 1, 1, "a"), ("blue", 1, 1, "a"), ("green", 1, 1, "b"), (None, 1, 1, "c")]
    assert described(Id3(DEFAULTS).induce(examples_of(rows))) == {
        "IF colour is one of {blue, red} THEN a",
        "IF colour is green THEN b",
        "IF colour is missing THEN c",
    }


@pytest.mark.parametrize("learner", [Id3, Cart])
@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("a", {"IF x <= 2 (or missing) THEN a", "IF x > 2 THEN b"}),
        ("b", {"IF x <= 2 THEN a", "IF x > 2 (or missing) THEN b"}),
    ],
)
def test_a_missing_number_goes_the_better_way(learner, label, expected):
    rows = [("red", 1, 1, "a"), ("red", 3, 1, "b"), ("red", None, 1, label)]
    assert described(learner(DEFAULTS).induce(examples_of(rows))) == expected


def noisy_half_and_pure_half():
    rng = np.random.default_rng(0)
    xs, ys, labels = rng.integers(50, size=(3, 300)).tolist()
    noisy = [("red", x, y, "ab"[z % 2]) for x, y, z in zip(xs, ys, labels, strict=True)]
    return noisy + [("blue", x, y, "c") for x, y in zip(xs, ys, strict=True)]


def test_id3_hands_back_the_very_rules_of_untouched_subtrees():
    rows, learner = noisy_half_and_pure_half(), Id3(DEFAULTS)
    before = [rule for rule in learner.induce(examples_of(rows)) if rule.label != "c"]
    after = learner.update(examples_of([*rows, ("blue", 7.5, 7.5, "d")]))
    assert len(before) > 50
    assert {id(rule) for rule in before} <= {id(rule) for rule in after}


def test_a_new_row_does_not_reshuffle_carts_ties_elsewhere():
    rows = noisy_half_and_pure_half()
    before = {rule for rule in Cart(DEFAULTS).induce(examples_of(rows)) if rule.label != "c"}
    after = Cart(DEFAULTS).induce(examples_of([*rows, ("blue", 7.5, 7.5, "d")]))
    assert len(before) > 50
    assert before <= set(after)


@pytest.mark.parametrize("learner", [Id3, Cn2])
@given(rows=noisy_rows(), data=st.data())
def test_a_weight_counts_a_row_that_many_times(learner, rows, data):
    times = [data.draw(st.integers(1, 3)) for _ in rows]
    repeated = [row for row, n in zip(rows, times, strict=True) for _ in range(n)]
    weighted = replace(examples_of(rows), weights=np.array(times, dtype=float))
    assert learner(DEFAULTS).induce(weighted) == learner(DEFAULTS).induce(examples_of(repeated))


def assert_predicts_as(rules, ordered):
    undecided = GRID.all_rows
    for rule, listed in zip(rules, ordered, strict=True):
        first_to_match = listed.body.covers(GRID) & undecided
        assert (rule.body.covers(GRID), rule.label) == (first_to_match, listed.label)
        undecided ^= first_to_match
    assert not undecided


@given(noisy_rows())
def test_cn2s_independent_rules_predict_exactly_as_its_ordered_list(rows):
    examples = examples_of(rows)
    assert_predicts_as(Cn2(DEFAULTS).induce(examples), Cn2(DEFAULTS).ordered(examples))


@given(st.lists(conjunctions.filter(lambda body: not body.impossible), max_size=8))
def test_any_ordered_list_keeps_just_the_exceptions_that_can_apply(bodies):
    ordered = [Rule(body, str(at)) for at, body in enumerate([*bodies, Conjunction()])]
    rules = independent(ordered)
    assert_predicts_as(rules, ordered)
    for body in (rule.body for rule in rules if isinstance(rule.body, Remainder)):
        assert all(body.base.overlaps(exception) for exception in body.exceptions)


def test_significance_is_the_likelihood_ratio_against_chi_squared():
    # Against even odds, n rows of one class score 2n ln 2. The 95% point for one degree is 3.84.
    even = np.array([50.0, 50.0])
    assert [significant(np.array([n, 0.0]), even) for n in (2, 3)] == [False, True]


def test_pruned_cn2_ends_its_list_when_no_rule_is_significant():
    examples = examples_of([("red", x, 1, "ab"[x % 2]) for x in range(21)])
    assert described(Cn2(LearnerSettings(max_rules=10)).induce(examples)) == {"IF always THEN a"}


def test_cn2_repairs_only_what_a_new_row_defeats():
    rows = [("red", x, x * 7 % 60, "ab"[x * x % 11 % 2]) for x in range(60)]
    learner = Cn2(DEFAULTS)
    before = learner.induce(examples_of(rows))
    assert len(before) > 5
    assert learner.update(examples_of([*rows, rows[0]])) == before
    # A row that only the default covers leaves every listed rule right.
    grown = examples_of([*rows, ("red", None, None, "c")])
    after = learner.update(grown)
    assert after[: len(before) - 1] == before[:-1]
    assert not any(rule.defeaters(grown) for rule in after)


@given(rows=noisy_rows(min_size=2))
def test_pruned_cn2_updates_from_scratch(rows):
    settings = LearnerSettings(min_rows=2, max_rules=4)
    learner = Cn2(settings)
    learner.induce(examples_of(rows[: len(rows) // 2] * 3))
    grown = examples_of(rows[: len(rows) // 2] * 3 + rows)
    assert learner.update(grown) == Cn2(settings).induce(grown)
