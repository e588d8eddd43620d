"""Extracting, combining, joining and building, against a grid of every kind of row."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo_coordinator.merging.build import build_model, generate
from arguendo_coordinator.merging.combine import (
    RESOLVERS,
    create_rules,
    resolve_conflicts,
    within_cap,
)
from arguendo_coordinator.merging.extract import extract
from arguendo_coordinator.merging.join import join_rules
from arguendo_coordinator.merging.process import combine_tables
from arguendo_coordinator.merging.table import BaseModel
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.rules.rule import Conjunction, Remainder, Rule
from arguendo_core.settings.merge import MergeSettings
from support.merging import UNCOVERED, answers, any_models, base, coverage, tables_of, trees
from support.tables import CLASSES, SCHEMA

resolvers = st.sampled_from(sorted(RESOLVERS))


def combined(first, second, conflicts="votes", cap=10_000):
    pairs = create_rules(first, second)
    labels = resolve_conflicts(pairs, RESOLVERS[conflicts])
    return within_cap(pairs, labels, cap, conflicts == "votes")


def merged(*models, **choices):
    choices = MergeSettings(**choices)
    named = {str(at): model for at, model in enumerate(models)}
    return combine_tables(extract(named, SCHEMA, choices.table_cap), choices)


def depth(table):
    """How many of the table's rules cover each point."""
    return coverage(table.rules(CLASSES)).sum(axis=0)


@given(any_models)
def test_an_extracted_table_has_no_overlap_and_predicts_as_its_model(model):
    (table,) = tables_of(model)
    assert depth(table).max() <= 1
    assert (answers(table.rules(CLASSES)) == answers(model.rules)).all()


@given(any_models, any_models, resolvers)
def test_a_combined_table_has_no_overlap_and_agrees_where_both_parents_do(one, other, conflicts):
    table = combined(*tables_of(one, other), conflicts)
    first, second, both = map(answers, (one.rules, other.rules, table.rules(CLASSES)))
    assert (depth(table) == (first != UNCOVERED) & (second != UNCOVERED)).all()
    assert (both == first)[first == second].all()
    if conflicts != "votes":
        assert ((both == first) | (both == second)).all()


@given(any_models, any_models)
def test_joining_changes_no_prediction_and_no_total(one, other):
    table = combined(*tables_of(one, other))
    joined = join_rules(table)
    assert (answers(joined.rules(CLASSES)) == answers(table.rules(CLASSES))).all()
    assert depth(joined).max() <= 1
    assert joined.counts.sum(axis=0) == pytest.approx(table.counts.sum(axis=0))
    assert len(join_rules(joined)) == len(joined) <= len(table)


def test_joining_takes_touching_intervals_the_missing_value_and_any_categories():
    red, other = Values("colour", frozenset({"red"})), Values("colour", frozenset({"red"}), True)
    sides = [Interval("x", 0, 1), Interval("x", 1, 2), Interval("x", 0, 0, True), Interval("x", 3)]
    (table,) = tables_of(base(*(([c, x], "a", (1, 0, 0)) for c in (red, other) for x in sides)))
    known = Values("colour", frozenset(), negated=True)
    assert {rule.body for rule in join_rules(table).rules(CLASSES)} == {
        Conjunction((known, Interval("x", 0, 2, missing=True))),
        Conjunction((known, Interval("x", 3))),
    }


@given(st.lists(trees, min_size=2, max_size=4), resolvers, st.integers(0, 30))
def test_under_any_cap_trees_still_cover_the_space_and_keep_each_class_total(models, how, spare):
    cap = max(len(model.rules) for model in models) + spare
    table, steps = merged(*models, conflicts=how, table_cap=cap)
    assert max(step.table_rules for step in steps) <= cap
    assert (depth(table) == 1).all()
    assert table.counts.sum(axis=0) == pytest.approx(sum(m.counts.sum(axis=0) for m in models))


def test_the_cap_keeps_the_cut_that_separates_the_classes_and_reports_the_other():
    low, high = Interval("x", high=2), Interval("x", low=2)
    under, over = Interval("y", high=2), Interval("y", low=2)
    first = base(([low], "a", (10, 10, 0)), ([high], "b", (0, 20, 0)))
    second = base(
        ([low, under], "a", (10, 0, 0)),
        ([low, over], "b", (0, 10, 0)),
        ([high, under], "b", (0, 10, 0)),
        ([high, over], "b", (0, 10, 0)),
    )
    table = combined(*tables_of(first, second), cap=3)
    assert set(table.rules(CLASSES)) == {*second.rules[:2], first.rules[1]}

    crossing = base(([under], "a", (10, 0, 0)), ([over], "b", (0, 10, 0)))
    assert [step.capped for step in merged(first, crossing, table_cap=3)[1]] == [0, 1]


def test_exceptions_are_expanded_only_as_far_as_the_cap():
    holes = tuple(Conjunction((Interval("x", at, at + 0.5),)) for at in range(5))
    model = BaseModel(
        (Rule(Remainder(Conjunction(), holes), "a"),), np.array([[60.0, 0, 0]]), "cn2"
    )
    whole, capped = (extract({"site": model}, SCHEMA, cap)["site"] for cap in (6, 4))
    assert (len(whole.table), whole.capped) == (6, 0)
    assert (len(capped.table), capped.capped > 0) == (4, True)
    assert capped.table.counts.sum() == pytest.approx(60)


def test_a_table_that_would_leave_nothing_is_skipped():
    low = base(([Interval("x", high=1)], "a", (9, 0, 0)))
    high = base(([Interval("x", low=1)], "b", (0, 9, 0)))
    table, steps = merged(base(), low, high, base(), low)
    assert [step.skipped for step in steps] == [True, False, True, True, False]
    assert (table.rules(CLASSES), table.counts.tolist()) == ([low.rules[0]], [[18, 0, 0]])


def test_a_default_keeps_what_only_another_model_covers_but_is_no_overlap():
    known = base(([Interval("x")], "a", (9, 0, 0)))
    anything = base(([], "b", (0, 5, 0)))
    missing = base(([Interval("x", 0, 0, missing=True)], "c", (0, 0, 7)))
    known, missing = (replace(model, default="a") for model in (known, missing))
    table, steps = merged(known, missing, anything)
    assert [step.skipped for step in steps] == [False, True, False]
    assert set(table.rules(CLASSES)) == {known.rules[0], Rule(missing.rules[0].body, "b")}


def test_votes_add_up_over_all_the_tables_where_more_examples_follows_the_first():
    models = [base(([], "a", (30, 0, 0))), *[base(([], "b", (0, 20, 0)))] * 2]
    winners = {how: merged(*models, conflicts=how)[0].labels.tolist() for how in RESOLVERS}
    assert winners == {"votes": [1], "examples": [0], "volume": [0]}


def test_thresholds_at_the_ends_of_the_floats_and_side_by_side_have_a_volume():
    cuts = [-math.inf, -1.7e308, 1.0, math.nextafter(1, 2), 1.7e308, math.inf]
    entries = [([Interval("x", *cuts[at : at + 2])], "ab"[at % 2], (5, 5, 0)) for at in range(5)]
    table, _ = merged(base(*entries), base(*entries), conflicts="volume")
    assert set(table.rules(CLASSES)) == set(base(*entries).rules)
    assert table.examples.tolist() == pytest.approx([20] * 5)


@given(trees, trees)
@settings(max_examples=20)
def test_generated_examples_lie_in_their_regions_and_weigh_as_the_table_counts(one, other):
    table = combined(*tables_of(one, other))
    rules, rng = np.arange(len(table)).repeat(5), np.random.default_rng(0)
    assert (table.classify(table.sample(rules, rng)) == table.labels[rules]).all()
    examples, _ = generate(table, CLASSES, rng)
    if total := table.counts.sum():
        weights = np.bincount(examples.labels.codes, examples.weights) / examples.weights.sum()
        assert weights == pytest.approx(np.bincount(table.labels, table.examples) / total, abs=1e-4)


@pytest.mark.parametrize("language", ["cart", "id3", "cn2"])
@given(any_models.filter(lambda model: coverage(model.rules).any()), st.integers(1, 8))
@settings(max_examples=20)
def test_a_built_model_covers_every_point_once_within_its_bound(language, model, max_rules):
    built = build_model(*tables_of(model), CLASSES, language, max_rules, 0)
    assert len(built.rules) <= max_rules
    assert (coverage([rated.rule for rated in built.rules]).sum(axis=0) == 1).all()


@pytest.mark.parametrize("language", ["cart", "id3", "cn2"])
def test_a_simple_table_is_rebuilt_exactly_with_its_own_thresholds_and_unseen_values(language):
    low, high = Interval("x", high=1.5), Interval("x", low=1.5, missing=True)
    red = Values("colour", frozenset({"red"}), missing=True)
    model = base(
        ([low], "a", (300, 0, 0)),
        ([high, red], "b", (0, 200, 0)),
        ([high, Values("colour", frozenset({"red"}), negated=True)], "c", (0, 0, 100)),
    )
    built = build_model(*tables_of(model), CLASSES, language, 30, 0)
    assert (answers([rated.rule for rated in built.rules]) == answers(model.rules)).all()
    assert built.agreement == pytest.approx(1)
    assert build_model(*tables_of(model), CLASSES, language, 1, 0).agreement == pytest.approx(0.5)
