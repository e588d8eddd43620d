import gc
import pickle
import weakref
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core import bits
from arguendo_core.data.feature_term import MAX_SET, UNBOUNDED, Term
from arguendo_core.data.table import Table
from arguendo_core.rules.patterns.algebra import anti_unify, subsumes
from arguendo_core.rules.patterns.index import TermIndex
from arguendo_core.rules.patterns.pattern import Pattern
from arguendo_core.rules.rule import Conjunction
from relational.term_strategies import generalisations, term, terms

tables = st.lists(terms, min_size=1, max_size=8)


def by_definition(general, specific):
    """Subsumption that tries every assignment of set members."""
    if general.sort != specific.sort[: len(general.sort)]:
        return False
    if general.bounds and not (
        specific.bounds
        and all(general.bounds[0] <= b <= general.bounds[1] for b in specific.bounds)
    ):
        return False
    return all(
        any(
            all(map(by_definition, wanted, choice))
            for choice in permutations(dict(specific.features).get(name, ()), len(wanted))
        )
        for name, wanted in general.features
    )


def table_of(rows):
    return Table({}, len(rows), tuple(rows))


def ranges(*pairs):
    return Term(features=(("f", tuple(Term(bounds=pair) for pair in pairs)),))


@given(tables, st.data())
def test_subsumption_and_coverage_agree_with_the_definition(rows, data):
    table = table_of(rows)
    for source in rows:
        pattern = data.draw(generalisations(source))
        expected = [by_definition(pattern, row) for row in rows]
        assert [subsumes(pattern, row) for row in rows] == expected
        assert bits.to_mask(Pattern(pattern).covers(table), len(rows)).tolist() == expected


_ranges = st.tuples(st.integers(0, 4), st.integers(0, 4)).map(lambda pair: tuple(sorted(pair)))


@given(st.lists(_ranges, min_size=3, max_size=5))
def test_matching_finds_an_assignment_whenever_there_is_one(pairs):
    offered = term({"f": [0, 1, 2, 3, 4]})
    assert subsumes(ranges(*pairs), offered) == by_definition(ranges(*pairs), offered)


@given(terms, terms, terms)
def test_an_anti_unifier_subsumes_its_inputs(a, b, c):
    pair = anti_unify(a, b)
    assert by_definition(pair, a) and by_definition(pair, b)
    assert all(by_definition(anti_unify(pair, c), part) for part in (pair, a, b, c))


@given(terms)
def test_a_term_is_its_own_anti_unifier(a):
    assert anti_unify(a, pickle.loads(pickle.dumps(a))) == a


@given(tables, st.data())
def test_a_pattern_that_subsumes_another_covers_all_that_it_covers(rows, data):
    table = table_of(rows)
    narrow = data.draw(generalisations(rows[0]))
    wide = data.draw(generalisations(narrow))
    assert Pattern(wide).subsumes(Pattern(narrow))
    patterns = [Pattern(t) for t in (wide, narrow, data.draw(generalisations(rows[-1])))]
    for first, second in permutations(patterns, 2):
        assert not first.subsumes(second) or not second.covers(table) & ~first.covers(table)


@given(tables, tables, st.data())
def test_an_extended_index_answers_as_a_new_one(first, second, data):
    pattern = data.draw(generalisations((first + second)[-1]))
    index = TermIndex(first)
    index.subsumed_by(pattern, bits.everything(len(first)))
    index.extend(second)
    table = table_of(first + second)
    assert index.subsumed_by(pattern, table.all_rows) == Pattern(pattern).covers(table)


def test_anti_unification_keeps_the_lowest_common_sort_shared_features_and_the_range():
    a = term({"f": ["oak", "stone"], "g": 2, "only": "fern"})
    b = term({"f": ["stone", "elm", "fern"], "g": 5})
    shared = term({"f": ["tree", "stone"]}).features
    assert anti_unify(a, b) == Term((), (*shared, ("g", (Term(bounds=(2, 5)),))))


def test_members_map_to_distinct_members():
    rows = [term({"f": f}) for f in (["oak"], ["oak", "fern"], ["oak", "elm"], ["oak", "oak"])]
    assert Pattern(term({"f": ["tree", "tree"]})).covers(table_of(rows)) == 0b1100


def test_one_member_must_meet_all_that_is_asked_of_it():
    together = term({"f": {"a": "oak", "b": "elm"}})
    apart = term({"f": [{"a": "oak"}, {"b": "elm"}]})
    assert Pattern(together).covers(table_of([together, apart])) == 0b01


def test_the_largest_sets_are_matched_without_trying_every_order():
    numbers = term({"f": list(range(MAX_SET))})
    assert not subsumes(ranges(*[(1, MAX_SET)] * MAX_SET), numbers)
    # The last member displaces every earlier one.
    assert subsumes(ranges(*((n, n + 1) for n in range(MAX_SET - 1)), (0, 0)), numbers)
    assert subsumes(anti_unify(numbers, term({"f": list(range(1, MAX_SET + 1))})), numbers)


def test_only_the_empty_pattern_subsumes_a_conjunction():
    assert Pattern(Term()).subsumes(Conjunction())
    assert not Pattern(term({"f": "oak"})).subsumes(Conjunction())


def test_a_table_and_its_index_are_freed_after_use():
    table = table_of([term({"f": "oak"})])
    Pattern(term({"f": "tree"})).covers(table)
    row = weakref.ref(table.terms[0])
    del table
    gc.collect()
    assert row() is None


@pytest.mark.parametrize(
    ("pattern", "phrases"),
    [
        (Term(), []),
        (term({"@sort": "tree", "a": {"b": "oak"}}), ["the row is tree", "a.b is oak"]),
        (term({"a": {}, "b": 2}), ["a is known", "b = 2"]),
        (term({"a": {"b": "oak", "c": "elm"}}), ["a has (b is oak and c is elm)"]),
        (term({"a": {"@sort": "tree", "b": 1}}), ["a is tree with (b = 1)"]),
        (term({"a": ["oak", "oak", "fern", {}]}), ["a has all of {fern, 2 × oak, 1 more}"]),
        (term({"a": [{}, {}]}), ["a has at least 2 members"]),
        (ranges((1, 2.5)), ["1 <= f <= 2.5"]),
        (ranges((-UNBOUNDED, UNBOUNDED)), ["f is a number"]),
        (
            ranges((-UNBOUNDED, 1), (3, UNBOUNDED)),
            ["f has all of {a value <= 1, a value >= 3}"],
        ),
    ],
)
def test_patterns_read_as_plain_phrases(pattern, phrases):
    assert Pattern(pattern).describe() == phrases
