"""Thresholds, category names, and rules as sets of cells."""

from itertools import pairwise

import numpy as np
import pytest
from arguendo_learners.sealed.search.agreement import agree
from arguendo_learners.sealed.site.offers import offer, roundest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core import bits
from arguendo_core.data.conditions import Interval
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.queries import Terms
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.shared.bins import CellGrid, pack
from arguendo_learners.sealed.shared.cuts import MAX_TERMS
from support.tables import COLOURS, GRID, SCHEMA, conjunctions

CUTS = (0.0, 1.0, 2.0, 3.0, 4.0)
CELLS = CellGrid(
    SCHEMA, (Terms("colour", categories=tuple(COLOURS)), Terms("x", CUTS), Terms("y", CUTS))
)
finite = st.floats(allow_nan=False, allow_infinity=False)


def thresholds(values, k=5):
    column = Numbers(np.array(values, dtype=float))
    return offer(Table({"x": column}, len(values)), k)[0].thresholds


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(6849, 7298, 7000), (0.1234, 0.1271, 0.125), (-3, 8, 0), (1, 2, 1), (-27.3, -19.9, -20)],
)
def test_the_roundest_number_has_the_fewest_digits(low, high, expected):
    assert roundest(low, high) == expected


@given(finite, finite)
def test_the_roundest_number_lies_in_its_range(a, b):
    low, high = sorted((a, b))
    assert low == high or low <= roundest(low, high) < high


@given(st.lists(st.none() | st.integers(0, 9) | finite, max_size=80), st.integers(1, 7))
def test_thresholds_leave_no_small_group_between_or_beyond_them(values, k):
    numbers = np.array(values, dtype=float)
    cuts = (-np.inf, *thresholds(values, k), np.inf)
    groups = [((numbers > low) & (numbers <= high)).sum() for low, high in pairwise(cuts)]
    assert len(cuts) == 2 or all(rows >= k for rows in groups[:-1])
    assert len(cuts) == 2 or not 0 < groups[-1] < k


def test_no_threshold_is_a_measured_value():
    values = np.random.default_rng(0).lognormal(size=500)
    cuts = thresholds(values)
    assert len(cuts) > 50
    assert not set(cuts) & set(values)


def test_a_value_that_most_rows_share_leaves_thresholds_for_the_rest():
    cuts = thresholds([0] * 20_000 + list(range(1, 1001)))
    assert cuts[0] == 0
    assert len(cuts) > 60


def test_a_constant_column_offers_its_value():
    assert thresholds([13] * 20) == (13,)


def test_a_category_is_named_only_if_it_and_the_rest_are_groups():
    columns = {
        "rare": Categories.of(["a"] * 8 + ["b"] * 8 + ["c"] * 4),
        "nearly all": Categories.of(["a"] * 18 + ["b"] * 2),
        "all": Categories.of(["a"] * 20),
    }
    assert [t.categories for t in offer(Table(columns, 20), 5)] == [("a", "b"), (), ("a",)]


def test_the_agreed_terms_fit_a_byte_and_prefer_what_most_sites_have():
    offers = [
        [Terms("x", categories=("shared", *(f"{site}-{n}" for n in range(100))))]
        for site in range(4)
    ]
    (terms,) = agree([terms for site in offers for terms in site], 10_000, 4)
    assert len(terms.categories) == MAX_TERMS
    assert "shared" in terms.categories


@given(conjunctions.filter(lambda body: not body.impossible))
def test_a_body_covers_the_same_rows_as_its_cells_before_and_after_the_wire(body):
    (clause,) = CELLS.unpack(pack([CELLS.clause(body)]))
    cells, passing = CELLS.cells(GRID).tolist(), np.ones(GRID.size, dtype=bool)
    for column, mask in clause:
        passing &= [bool(mask >> cell & 1) for cell in cells[column]]
    assert bits.from_mask(passing) == body.covers(GRID)
    assert CELLS.body(clause) == body


@pytest.mark.parametrize("numbers", [[1], [1, 9, 1, 1], [1, 0, 2, 1], [1, 0, 1, 2**31]])
def test_a_malformed_rule_list_is_refused(numbers):
    with pytest.raises(ProtocolError):
        CELLS.unpack(np.array(numbers))


def test_a_counter_rule_with_a_threshold_that_was_not_agreed_is_refused():
    with pytest.raises(ProtocolError):
        CELLS.clause(Conjunction.of([Interval("x", high=2.5)]))
