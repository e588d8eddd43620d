import random
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.data.feature_term import MAX_DEPTH, MAX_SET
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.formats import model_file
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.rules.wording import describe_rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.indie import Indie
from relational.term_strategies import labelled, load, noisy_records, term
from support.tables import SCHEMA, consistent_rows, examples_of, noisy_rows

flat = noisy_rows().map(examples_of)
nested = noisy_records.map(lambda rows: load(labelled(rows))[1])
limits = st.builds(
    LearnerSettings, min_rows=st.integers(1, 4), max_rules=st.none() | st.integers(1, 5)
)


def induce(examples, **settings):
    return Indie(LearnerSettings(**settings)).induce(examples)


def covered(rules, examples):
    rows = 0
    for rule in rules:
        rows |= rule.body.covers(examples.table)
    return rows


def assert_exact(rules, examples):
    assert covered(rules, examples) == examples.table.all_rows
    assert not any(rule.defeaters(examples) for rule in rules)


def described(rows):
    schema, examples = load(labelled(rows))
    rules = induce(examples)
    assert_exact(rules, examples)
    return [describe_rule(rule, schema) for rule in rules]


@given(consistent_rows().map(examples_of))
def test_consistent_flat_rows_are_fitted_exactly_by_conjunctions(examples):
    rules = induce(examples)
    assert_exact(rules, examples)
    assert all(isinstance(rule.body, Conjunction) for rule in rules)


@given(noisy_records)
def test_consistent_nested_rows_are_fitted_exactly(rows):
    distinct = {term(record): (record, label) for record, label in rows}
    _, examples = load(labelled(distinct.values()))
    assert_exact(induce(examples), examples)


@given(flat | nested, limits)
def test_every_example_is_covered_within_the_limits(examples, settings):
    rules = Indie(settings).induce(examples)
    assert covered(rules, examples) == examples.table.all_rows
    assert len(rules) <= (settings.max_rules or examples.size)
    least = min(settings.min_rows, examples.size)
    assert all(rule.body.covers(examples.table).bit_count() >= least for rule in rules)


@pytest.mark.parametrize("tables", [flat, nested], ids=["flat", "nested"])
@given(data=st.data())
def test_update_gives_what_induce_gives(tables, data):
    examples = data.draw(tables)
    settings = data.draw(st.just(LearnerSettings()) | limits)
    learner = Indie(settings)
    sizes = data.draw(st.lists(st.integers(0, examples.size), max_size=4))
    for size in [*sorted(sizes), examples.size]:
        part = examples.take(np.arange(size))
        part = replace(part, labels=Categories.of(part.labels.tolist()))
        assert learner.update(part) == Indie(settings).induce(part)


def test_induce_forgets_the_last_table():
    learner = Indie(LearnerSettings())
    for labels in ("aab", "abb", "aab"):
        _, examples = load(labelled(zip(({"f": x} for x in (1, 2, 3)), labels, strict=True)))
        assert_exact(learner.induce(examples), examples)


def test_no_examples_give_no_rules():
    assert induce(examples_of([])) == []


def test_identical_rows_get_their_commonest_class():
    rows = [("red", 1, 1, label) for label in "abb"] + [("blue", 1, 1, "a")]
    examples = examples_of(rows)
    model = RuleModel.local(SCHEMA, induce(examples), examples)
    assert model.predict(examples.table).labels.tolist() == ["b", "b", "b", "a"]


def test_symbols_generalise_to_their_common_sort():
    rows = [({"f": "oak"}, "a"), ({"f": "elm"}, "a"), ({"f": "fern"}, "b")]
    assert described(rows) == ["IF f is tree THEN a", "IF f is fern THEN b"]


def test_a_bound_lies_halfway_between_the_classes():
    rows = [({"f": {"g": g}}, "a" if g < 5 else "b") for g in (1, 2, 8, 9)]
    assert described(rows) == ["IF f.g <= 5 THEN a", "IF f.g >= 5 THEN b"]


def test_neighbouring_floats_are_told_apart():
    values = [0.1, np.nextafter(0.1, 1), np.nextafter(np.nextafter(0.1, 1), 1), 1e308, -1e308]
    rows = list(zip(map(float, values), "ababb", strict=True))
    assert len(described([({"f": value}, label) for value, label in rows])) == 5
    examples = examples_of([(None, value, None, label) for value, label in rows])
    assert_exact(induce(examples), examples)


def test_classes_that_differ_only_in_which_member_has_what_are_learned():
    def cars(*pairs):
        return {"cars": [{"size": size, "roof": roof} for size, roof in pairs]}

    rules = described(
        [
            (cars(("short", "closed"), ("long", "open")), "east"),
            (cars(("short", "open"), ("long", "closed")), "west"),
        ]
    )
    assert all("cars has (roof is " in rule for rule in rules)


def test_a_concept_about_one_member_of_a_set_is_found_as_one_rule():
    rng = random.Random(0)
    rows = []
    for _ in range(150):
        cars = [{"a": rng.choice("wxyz"), "b": rng.choice("pqr")} for _ in range(rng.randint(2, 5))]
        rows.append(({"cars": cars}, "yes" if {"a": "x", "b": "p"} in cars else "no"))
    found = [rule for rule in described(rows) if rule.endswith("yes")]
    assert found == ["IF cars has (a is x and b is p) THEN yes"]


@pytest.mark.parametrize(
    ("general", "specific"),
    [
        ({"f": "oak"}, {"f": "oak", "g": "elm"}),
        ({"f": "tree"}, {"f": "oak"}),
        ({"f": ["oak"]}, {"f": ["oak", "oak"]}),
        ({"f": [1]}, {"f": [1, 1]}),
        ({}, {"f": {}}),
    ],
)
def test_a_row_that_subsumes_one_of_another_class_is_told_apart_by_columns(general, specific):
    assert len(described([(general, "a"), (specific, "b")])) == 2


def test_a_row_that_subsumes_one_rival_and_flattens_like_another_gets_a_size_limit():
    def cars(*pairs):
        return {"cars": [{"a": a, "b": b} for a, b in pairs]}

    rows = [(cars("xq", "yp"), "no"), (cars("xq", "yp", "xp"), "yes"), (cars("xp", "yq"), "yes")]
    # 2 cars, 4 symbols with a sort each, and the constant with its sort.
    assert described(rows)[0].endswith(" and facts in the row <= 12 THEN no")


def test_rows_at_the_limits_are_learned_and_saved():
    def deep(leaf):
        for _ in range(MAX_DEPTH - 1):
            leaf = {"f": leaf}
        return leaf

    rows = [(deep("oak"), "a"), (deep("elm"), "b"), ({"g": ["oak"] * MAX_SET}, "c")]
    schema, examples = load(labelled([*rows, ({"g": ["oak"] * (MAX_SET - 1)}, "d")]))
    rules = induce(examples)
    assert_exact(rules, examples)
    model = RuleModel.local(schema, rules, examples)
    assert model_file.loads(model_file.dumps(model)).rules == model.rules


def test_more_splits_in_a_row_than_python_can_recurse():
    # Alternating classes on a line: each split peels off one positive.
    size = 2 * sys.getrecursionlimit() + 100
    table = Table({"x": Numbers(np.arange(float(size)))}, size)
    examples = Examples.of(table, Categories.of("ab"[row % 2] for row in range(size)))
    assert_exact(induce(examples), examples)
