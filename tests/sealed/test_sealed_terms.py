"""Thresholds, category names, and rules as sets of cells."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core import bits
from arguendo_core.data.conditions import Interval
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.queries import Binning
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.round_numbers import roundest
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.search.exact.marginals import find_marginals
from arguendo_learners.sealed.shared.bins import CellGrid, pack
from arguendo_learners.sealed.shared.cuts import MAX_CUTS
from arguendo_learners.sealed.site.histograms import Histograms
from support.tables import COLOURS, GRID, SCHEMA, conjunctions

CUTS = (0.0, 1.0, 2.0, 3.0, 4.0)
CELLS = CellGrid(
    SCHEMA, (Binning("colour", categories=tuple(COLOURS)), Binning("x", CUTS), Binning("y", CUTS))
)
finite = st.floats(allow_nan=False, allow_infinity=False)


def marginal(cells, k=5, sites=3):
    """What is found of a column whose rows are dealt to some sites."""
    rows = len(cells.codes if isinstance(cells, Categories) else cells.values)
    table = Table({"x": cells}, rows)
    parts = [Histograms(table.take(np.arange(s, rows, sites)), lambda _: {}) for s in range(sites)]

    def total(question, _):
        return Totals.of_drafts([part.answer(question) for part in parts])

    return find_marginals(total, {"x": isinstance(cells, Categories)}, rows, k)["x"]


def thresholds(values, k=5):
    return marginal(Numbers(np.array(values, dtype=float)), k).thresholds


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
    assert len(cuts) == 2 or min(groups) >= k


def test_no_threshold_is_a_measured_value():
    values = np.random.default_rng(0).lognormal(size=500)
    cuts = thresholds(values)
    assert len(cuts) > 50
    assert not set(cuts) & set(values)


def test_a_value_that_most_rows_share_leaves_thresholds_for_the_rest():
    cuts = thresholds([0] * 20_000 + list(range(1, 1001)))
    assert cuts[0] == 0
    assert len(cuts) > 60


def test_a_constant_column_has_no_threshold():
    assert thresholds([13] * 20) == ()


@given(
    st.lists(st.none() | st.text("abé字 ", min_size=1, max_size=2), max_size=80), st.integers(1, 7)
)
def test_just_the_names_of_groups_are_found_wherever_their_rows_are(names, k):
    found, counts = marginal(Categories.of(names), k), Counter(filter(None, names))
    assert found.counts == {name: rows for name, rows in counts.items() if rows >= k}
    assert found.other == sum(rows for rows in counts.values() if rows < k)
    assert found.missing == names.count(None)


def test_the_names_fit_a_byte_and_are_the_commonest():
    found = marginal(Categories.of([f"n{size}" for size in range(5, 205) for _ in range(size)]))
    assert set(found.counts) == {f"n{size}" for size in range(205 - MAX_CUTS, 205)}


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


def test_a_counter_rule_with_a_threshold_that_is_not_in_the_bins_is_refused():
    with pytest.raises(ProtocolError):
        CELLS.clause(Conjunction.of([Interval("x", high=2.5)]))
