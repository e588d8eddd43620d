"""Small tables for tests: literal ones, and hypothesis strategies for random ones."""

import math

import numpy as np
from hypothesis import strategies as st

from arguendo_core.data.conditions import Interval, Values
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.rules.rule import Conjunction, Remainder, Rule

COLOURS = ["blue", "green", "red"]
CLASSES = ("a", "b", "c")
SCHEMA = Schema(
    "class",
    CLASSES,
    (Column("colour", Kind.CATEGORY), Column("x", Kind.NUMBER), Column("y", Kind.NUMBER)),
)


def table_of(rows):
    """A table in SCHEMA from (colour, x, y) rows, where None is a missing value."""
    numbers = {
        name: Numbers(np.array([row[i] for row in rows], dtype=np.float64))
        for i, name in ((1, "x"), (2, "y"))
    }
    return Table({"colour": Categories.of(row[0] for row in rows), **numbers}, len(rows))


def examples_of(rows):
    """Examples in SCHEMA from (colour, x, y, class) rows."""
    return Examples.of(table_of(rows), Categories.of(row[3] for row in rows))


_STEPS = [None, *(half / 2 for half in range(-1, 10))]
# Every kind of row that the random conditions below can tell apart, an unseen colour included.
GRID_ROWS = [(c, x, y) for c in [None, "unseen", *COLOURS] for x in _STEPS for y in _STEPS]
GRID = table_of(GRID_ROWS)

_bounds = st.sampled_from([-math.inf, 0.0, 1.0, 2.0, 3.0, 4.0, math.inf])
conditions = st.one_of(
    st.builds(Interval, st.sampled_from("xy"), _bounds, _bounds, st.booleans()),
    st.builds(
        Values,
        st.just("colour"),
        st.frozensets(st.sampled_from(COLOURS)),
        st.booleans(),
        st.booleans(),
    ),
)
conjunctions = st.lists(conditions, max_size=3).map(Conjunction.of)
remainders = st.builds(Remainder, conjunctions, st.lists(conjunctions, max_size=3).map(tuple))
bodies = conjunctions | remainders
rules = st.builds(Rule, bodies, st.sampled_from(CLASSES))

_numbers = st.sampled_from([None, 0.0, 1.0, 2.0, 2.5, 3.0, 4.0])
problems = st.tuples(st.sampled_from([None, *COLOURS]), _numbers, _numbers)


def consistent_rows(min_size=1, max_size=40):
    """Labelled rows in which no two equal problems have different classes."""
    labelled = st.dictionaries(
        problems, st.sampled_from(CLASSES), min_size=min_size, max_size=max_size
    )
    return labelled.map(lambda rows: [(*problem, label) for problem, label in rows.items()])


def noisy_rows(min_size=1, max_size=40):
    row = st.tuples(problems, st.sampled_from(CLASSES)).map(lambda pair: (*pair[0], pair[1]))
    return st.lists(row, min_size=min_size, max_size=max_size)
