"""Models of version 2 for tests: literal ones whose figures are round, and random ones."""

import math
from dataclasses import replace
from math import log

from hypothesis import strategies as st

from arguendo_core.data.conditions import Interval, Values
from arguendo_core.families.count import Count
from arguendo_core.families.number import Number
from arguendo_core.families.survival import Survival
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import RatedRule
from arguendo_core.model.training import ColumnSummary
from support import tables
from support.models import rule, schema_of, weighted

COLUMNS = {"age": "number", "dose": "number", "drug": "category", "sugar": "number"}


def among(column, *values, **rest):
    return Values(column, frozenset(values), **rest)


def trial(**changes):
    """The reference case has odds of 1 to 4. The other odds ratios are below, in logarithms."""

    def odds(ratio):
        return -log(ratio) / 2, log(ratio) / 2

    rules = [
        replace(
            rule("no", among("drug", "new"), support=200, correct=180, weights=odds(0.5)),
            errors=(0.2, 0.2),
        ),
        rule("yes", Interval("sugar", 100), support=150, correct=60, weights=odds(2)),
        rule("yes", Interval("sugar", 140), support=40, correct=30, weights=odds(3)),
        rule(
            "yes", Interval("age", 60), among("drug", "old"), support=0, correct=0, weights=odds(5)
        ),
    ]
    linear = (
        LinearTerm("age", 20, 80, 50, tuple(w / 10 for w in odds(1.3)), errors=(0.01, 0.01)),
        LinearTerm("dose", 1, 64, 4, tuple(w / log(2) for w in odds(1.5)), 0, missing=odds(0.8)),
    )
    summaries = (
        ColumnSummary("drug", categories=("old", "new")),
        ColumnSummary("sugar", typical=110),
    )
    model = weighted(schema_of(COLUMNS), rules, odds(0.25 / 2))
    return replace(
        model, **{"linear": linear, "summaries": summaries, "shares": (0.8, 0.2)} | changes
    )


def one_score(family, start, by_drug, by_year):
    """`start` for age 50 and the old drug, `by_drug` for the new one, `by_year` from 20 to 80."""
    columns = {"age": "number", "drug": "category"} | dict.fromkeys(
        filter(None, [family.exposure]), "number"
    )
    rules = [rule("y", among("drug", "new"), correct=0, weights=(by_drug,))]
    model = weighted(schema_of(columns, ["y"], "y"), rules, [start])
    summaries = (ColumnSummary("drug", categories=("old", "new")),)
    linear = (LinearTerm("age", 20, 80, 50, (by_year,)),)
    return replace(model, linear=linear, summaries=summaries, family=family)


NUMBER = one_score(Number(residuals=(-4.0, 6.0)), 100.0, -10.0, 0.5)
COUNT = one_score(Count(exposure="years", dispersion=2.0), log(3), log(0.5), log(2) / 10)
TIME = one_score(
    Survival(event="died", times=(100.0, 400.0), hazards=(0.002, 0.001)),
    0.0,
    log(0.5),
    log(2) / 10,
)

_weights = st.tuples(*[st.sampled_from([0.0, 0.1, 0.25, -0.7, 1.3, -2.0])] * 3)
_linear = st.builds(
    LinearTerm,
    st.sampled_from("xy"),
    st.sampled_from([0.0, 1.0]),
    st.sampled_from([3.0, 9.0]),
    st.sampled_from([1.0, 2.5]),
    _weights,
    st.sampled_from([None, 0.5]),
    st.just(()) | _weights,
)
_rules = tables.rules | st.builds(
    tables.Rule, tables.conditions.map(lambda c: tables.Conjunction.of([c])), st.just("a")
)
random_scorecards = st.builds(
    replace,
    st.builds(
        weighted,
        st.just(tables.SCHEMA),
        st.lists(st.builds(RatedRule, _rules, weights=_weights), max_size=6),
        _weights,
    ),
    linear=st.lists(_linear, max_size=3).map(tuple),
    shares=st.just((0.7, 0.2, 0.1)),
    balanced=st.booleans(),
    summaries=st.sampled_from(
        [(), (ColumnSummary("colour", categories=("red", "blue")), ColumnSummary("x", math.pi))]
    ),
)
