"""Under noise, no row moves a score or a description beyond its sensitivity, or is refused."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arguendo
from arguendo_agent.description.summaries import own_counts, summarise
from arguendo_core.data.conditions import Interval
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import Moments, Summarise
from arguendo_core.messages.queries import Binning
from arguendo_core.model.linear import LinearTerm
from arguendo_core.rules.rule import Conjunction
from arguendo_core.validation.plan import Pilot
from support import tables
from support.cohorts import SETTINGS, cohort
from support.scoring import answer, compared, examples_in, scores

KINDS = ("two classes", "three classes", *SETTINGS, "late causes")
SUBGROUPS = {str(low): Conjunction.of([Interval("age", low, 70)]) for low in (60, 50)}
ANY = st.floats(allow_infinity=False, allow_nan=False) | st.floats(-200, 200)
ROW = st.tuples(ANY | st.just(np.nan), ANY, ANY.map(abs), st.integers(0, 5))


@cache
def questions(kind):
    """Those that the coordinator asks about a model of age."""
    outcome = "time" if kind == "late causes" else kind
    frame = cohort(outcome if outcome in SETTINGS else "number", 300)
    frame, options = frame.drop(columns=["dose", "smoker"]), SETTINGS.get(outcome)
    if not options:
        cuts, options = [130] if kind == "two classes" else [127, 133], {"target": "pressure"}
        frame["pressure"] = [f"c{n}" for n in np.searchsorted(cuts, frame.pressure)]
    if kind == "late causes":
        odd, options = frame.index % 2, options | {"cause": 1, "entry": "entry"}
        frame = frame.assign(died=frame.died * (1 + odd), entry=odd * frame.days / 3)
    model = arguendo.learn([frame], **options, guidance={"include": ["age"], "search": False})
    model, asked, rng = model.model._model, [], np.random.default_rng(0)
    scores(model, examples_in(model, frame), rng, 10, SUBGROUPS, asked, thresholds=[0.3])
    # The looks before the last are questions of its own kind.
    looks = sum(bool(question.plan.grids) for question in asked)
    return asked[looks - 1 :]


def examples_of(model, rows):
    ages, values, sizes, codes = np.array(rows, dtype=np.float64).reshape(-1, 4).T
    classes, columns = model.schema.classes, {"age": Numbers(ages), "years": Numbers(sizes)}
    outcomes = {
        "number": values[None],
        "count": np.array([np.abs(values).round(), sizes]),
        "time": np.array([sizes, codes % 2]),
    }.get(model.family.name)
    if model.family.entry:
        outcomes = np.array([sizes, codes % 3, np.minimum(np.abs(values), sizes)])
    labels = Categories((codes % len(classes)).astype(np.int32), classes)
    return Examples(Table(columns, len(rows)), labels, np.arange(len(rows)), outcomes=outcomes)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=30, deadline=None)
@given(
    rows=st.lists(ROW, max_size=6),
    extra=ROW,
    at=st.integers(0, 6),
    weight=st.none() | ANY,
    pair=st.none() | st.tuples(ANY, ANY.map(abs).filter(bool)),
)
def test_one_more_row_stays_within_every_sensitivity(kind, rows, extra, at, weight, pair):
    """The model may have any `weight`, and the plan any `pair` for its grids and limits."""
    for question in questions(kind):
        model, plan = question.model, question.plan
        if pair:
            wild = {name: (pair,) * len(getattr(plan, name)) for name in ("grids", "limits")}
            question = replace(question, plan=plan.model_copy(update=wild))
        if weight is not None:
            weights = (*[0.0] * (len(model.intercepts) - 1), weight)
            model = replace(model, linear=(LinearTerm("age", -1e300, 1e300, 0, weights),))
        fewer, more = (
            answer(replace(question, model=model), examples_of(model, table)).figures
            for table in (rows, [*rows[:at], extra, *rows[at:]])
        )
        alone = answer(replace(question, model=model), examples_of(model, [extra])).figures
        assert_one_row_apart(fewer, more, alone)


@cache
def pairing_of(kind):
    """The last question of a comparison, in which a model is its own rival."""
    model, asked, rng = questions(kind)[0].model, [], np.random.default_rng(0)
    rows = np.column_stack(
        [rng.normal(60, 10, 300), rng.normal(130, 9, 300), [500] * 300, range(300)]
    )
    compared(model, model, examples_of(model, rows), rng, 1, SUBGROUPS, asked)
    assert asked[-1].beside.pairings
    return asked[-1]


@pytest.mark.parametrize("kind", [pytest.param("two classes", marks=pytest.mark.slow), "number"])
@settings(max_examples=15, deadline=None)
@given(
    rows=st.lists(ROW, max_size=4), extra=ROW, weight=ANY.map(abs), limit=ANY.map(abs).filter(bool)
)
def test_a_weighted_row_and_a_pairing_stay_within_their_sensitivities(
    kind, rows, extra, weight, limit
):
    paired, last = pairing_of(kind), questions(kind)[-1]
    pairings = [
        p.model_copy(update={"limits": (limit,) * len(p.limits)}) for p in paired.beside.pairings
    ]
    for question in (
        replace(paired, beside=replace(paired.beside, pairings=tuple(pairings))),
        replace(last, plan=last.plan.model_copy(update={"weighted": True})),
    ):
        tables = (examples_of(question.model, table) for table in (rows, [*rows, extra], [extra]))
        weighed = (replace(table, weights=np.full(table.size, weight)) for table in tables)
        assert_one_row_apart(*(answer(question, table).figures for table in weighed))


def test_groups_of_people_are_refused_under_noise():
    last = questions("number")[-1]
    question = replace(last, plan=last.plan.model_copy(update={"groups": 2}))
    with pytest.raises(ProtocolError, match="malformed Assess"):
        answer(question, examples_of(question.model, []))


def assert_one_row_apart(fewer, more, alone):
    assert more
    assert more.keys() == fewer.keys()
    for name, figure in more.items():
        change = figure.values - fewer[name].values
        assert (figure.sensitivity, figure.share) == (fewer[name].sensitivity, fewer[name].share)
        assert np.linalg.norm(change) <= figure.sensitivity
        assert change.tolist() == alone[name].values.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_the_questions_tried_above_hold_a_look_and_the_sums_that_follow_it(kind):
    look, *_, last = questions(kind)
    assert look.plan.grids
    assert last.plan.limits or last.plan.edges


EXTREME = st.sampled_from([0.0, 1.0, 5e-324, 1.7e308, -1.7e308]) | ANY
CUTS = st.lists(EXTREME, max_size=4).map(tuple)
CELLS = st.tuples(
    st.sampled_from([None, "unseen", *tables.COLOURS]),
    *[st.none() | EXTREME] * 2,
    st.sampled_from(tables.SCHEMA.classes),
)
NUMBER = st.builds(Binning, st.sampled_from("xy"), CUTS, points=st.booleans())
COLOUR = st.builds(Binning, st.just("colour"), categories=st.just(("red", "red", "pink")))


@given(
    levels=st.lists(NUMBER | COLOUR, max_size=3).map(tuple),
    numbers=st.lists(st.builds(Moments, NUMBER, EXTREME, ANY.map(abs).filter(bool)), max_size=2),
    rows=st.lists(CELLS, max_size=6),
    extra=CELLS,
    at=st.integers(0, 6),
)
def test_one_more_row_stays_within_the_sensitivities_of_a_description(
    levels, numbers, rows, extra, at
):
    question = Summarise(levels, tuple(numbers), rho=1)
    each = [tables.examples_of(some) for some in (rows, [*rows[:at], extra, *rows[at:]], [extra])]
    assert_one_row_apart(*(summarise(tables.SCHEMA, one, question, 5).figures for one in each))
    assert_one_row_apart(*(own_counts(tables.SCHEMA, one, levels).figures for one in each))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("two classes", {"classes": (7,)}),
        ("three classes", {"centres": (0.0,)}),
        ("number", {"centres": ()}),
        ("time", {"horizon": 0.123}),
    ],
)
@pytest.mark.parametrize("rows", [[], [(60, 1, 1, 1)]])
def test_a_plan_that_does_not_suit_the_model_is_refused_whatever_the_rows(kind, change, rows):
    for question in questions(kind):
        wrong = replace(question, plan=question.plan.model_copy(update=change))
        with pytest.raises(ProtocolError, match="malformed Assess"):
            answer(wrong, examples_of(question.model, rows))


@pytest.mark.parametrize("pilots", [(Pilot(),) * 3, (Pilot(means=(1.0,) * 9),)])
def test_each_set_of_rows_needs_a_pilot_with_all_the_means(pilots):
    question = replace(questions("number")[-1], pilots=pilots)
    with pytest.raises(ProtocolError, match="malformed Assess"):
        answer(question, examples_of(question.model, []))
