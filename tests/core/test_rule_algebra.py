"""Rules against a row-by-row oracle, on a grid that holds every kind of row."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core import bits
from arguendo_core.data import conditions
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.formats import model_file
from arguendo_core.messages.session import Tally
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.rules.relations import without_subsumed
from arguendo_core.rules.rule import Conjunction, Remainder, Rule
from arguendo_core.wire.codec import decode, encode
from support import tables
from support.tables import GRID, GRID_ROWS, SCHEMA, examples_of, table_of


def passes(condition, row):
    value = row[["colour", "x", "y"].index(condition.column)]
    if value is None:
        return condition.missing
    if isinstance(condition, Values):
        return (value in condition.values) != condition.negated
    return condition.low < value <= condition.high


def holds(body, row):
    if isinstance(body, Remainder):
        return holds(body.base, row) and not any(holds(e, row) for e in body.exceptions)
    return all(passes(condition, row) for condition in body.conditions)


def covered(body):
    return set(bits.to_indices(body.covers(GRID)).tolist())


@given(tables.bodies)
def test_coverage_equals_testing_row_by_row(body):
    assert covered(body) == {i for i, row in enumerate(GRID_ROWS) if holds(body, row)}


@given(st.lists(tables.conditions, max_size=5))
def test_a_conjunction_keeps_one_condition_a_column_and_covers_what_all_of_them_do(tests):
    body = Conjunction.of(tests)
    assert len(body.by_column) == len(body.conditions)
    assert covered(body) == covered(Conjunction(tuple(tests)))
    assert body.impossible == (not covered(body))


@given(tables.conditions)
def test_a_condition_and_its_complement_partition_the_rows(condition):
    pieces = [GRID.passing(c) for c in (condition, *conditions.complement(condition))]
    assert sum(piece.bit_count() for piece in pieces) == GRID.size
    assert sum(pieces) == GRID.all_rows


@given(tables.bodies, tables.bodies)
def test_a_body_covers_all_that_a_body_it_subsumes_covers(wide, other):
    narrow = other
    if isinstance(wide, Remainder) and isinstance(other, Remainder):  # makes subsumption likely
        narrow = Remainder(wide.base & other.base, wide.exceptions[1:] + other.exceptions)
    assert not wide.subsumes(narrow) or covered(narrow) <= covered(wide)
    assert wide.subsumes(wide)


@given(tables.conjunctions, tables.conjunctions)
def test_subsumption_between_possible_conjunctions_is_exact(a, b):
    for narrow in (b, a & b):
        assert narrow.impossible or a.subsumes(narrow) == (covered(narrow) <= covered(a))


@given(st.lists(tables.rules, max_size=25))
def test_removing_subsumed_rules_leaves_none_and_loses_no_coverage(rules):
    kept = without_subsumed(rules)
    assert not any(a.subsumes(b) for a in kept for b in kept if a is not b)
    assert kept == without_subsumed(reversed(rules))
    for label in tables.CLASSES:
        before, after = (
            set().union(*(covered(r.body) for r in some if r.label == label))
            for some in (rules, kept)
        )
        assert before == after


@given(tables.conjunctions, tables.conjunctions)
def test_two_conjunctions_overlap_exactly_when_they_share_a_row(a, b):
    assert a.overlaps(b) == bool(covered(a) & covered(b))


def x_in(low, high, label):
    return Rule(Conjunction.of([Interval("x", low, high)]), label)


@pytest.mark.parametrize(
    ("second", "overlaps", "subsumed"),
    [
        pytest.param(x_in(5, 6, "a"), False, False, id="a: unrelated"),
        pytest.param(x_in(3, 6, "a"), True, False, id="b: overlapping"),
        pytest.param(x_in(1, 2, "a"), True, True, id="c: more general"),
        pytest.param(x_in(4, 6, "b"), False, False, id="d: unrelated"),
        pytest.param(x_in(3, 6, "b"), True, False, id="e: overlapping"),
        pytest.param(x_in(1, 2, "b"), True, False, id="f: more general"),
    ],
)
def test_the_papers_situations_between_rules(second, overlaps, subsumed):
    first = x_in(0, 4, "a")
    assert (first.body.overlaps(second.body), first.subsumes(second)) == (overlaps, subsumed)


@pytest.mark.parametrize(
    ("x", "label", "defeated"),
    [
        pytest.param(1, "a", False, id="g: endorses"),
        pytest.param(9, "a", False, id="h: not covered"),
        pytest.param(1, "b", True, id="i: defeats"),
        pytest.param(9, "b", False, id="j: not covered"),
    ],
)
def test_the_papers_situations_between_a_rule_and_an_example(x, label, defeated):
    assert bool(x_in(0, 4, "a").defeaters(examples_of([("red", x, 0, label)]))) == defeated


def test_two_upper_bounds_leave_the_tighter_one():
    body = Conjunction.of([Interval("x", high=5), Interval("x", high=10)])
    assert body.conditions == (Interval("x", high=5),)
    rules = [x_in(-math.inf, 5, "a"), x_in(-math.inf, 10, "a"), x_in(-math.inf, 10, "a")]
    assert without_subsumed(rules) == [rules[1]]


@given(st.floats(-1e300, 1e300))
def test_a_threshold_is_the_same_in_memory_after_the_wire_and_from_the_file(threshold):
    rule = x_in(-math.inf, threshold, "a")
    xs = [
        -1e308,
        np.nextafter(threshold, -np.inf),
        threshold,
        np.nextafter(threshold, np.inf),
        1e308,
    ]
    table = table_of([("red", x, 0) for x in xs])
    wired = decode(encode(Tally((rule,))).packet).rules[0]
    filed = (
        model_file.loads(model_file.dumps(RuleModel(SCHEMA, (RatedRule(rule),), "b"))).rules[0].rule
    )
    assert [version.body.covers(table) for version in (rule, wired, filed)] == [0b00111] * 3
