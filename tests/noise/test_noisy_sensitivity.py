"""On neighbouring tables, no statistic moves by more than it declares, whatever the question."""

from dataclasses import replace

import numpy as np
import pytest
from arguendo_core.messages.private import (
    Binning,
    CountBins,
    CountEvents,
    CountRules,
    Differentiate,
    NoisyQuestion,
    NullFit,
    Predictor,
    Regressor,
    Screen,
    Slope,
    SumClipped,
)
from arguendo_learners.sealed.shared.features import channel_count
from arguendo_learners.sealed.site.private import answers
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.data.response import OutcomeKind
from arguendo_core.data.table import Categories, Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.rules.rule import Conjunction
from support.tables import COLOURS, SCHEMA, conjunctions, table_of

numbers = st.sampled_from([0.0, 1.0, 2.5, 4.0, 5e-324, 1.7e308, -1.7e308]) | st.floats(-9, 9)
cells = st.tuples(st.sampled_from([None, "unseen", *COLOURS]), *[st.none() | numbers] * 2)
whole = st.integers(-4000, 4000) | st.sampled_from([0, 2**63 - 1, -(2**63), 2**20, 10**5])
skipped = st.lists(st.sampled_from([0, 1, 2, 99]), max_size=2).map(tuple)
binnings = st.lists(
    st.builds(
        Binning,
        st.sampled_from(["x", "y", "x", "class"]),
        st.lists(numbers, max_size=5).map(tuple),
        skipped=skipped,
    )
    | st.builds(
        Binning,
        st.just("colour"),
        categories=st.lists(st.sampled_from(COLOURS), max_size=4).map(tuple),
        skipped=skipped,
    ),
    min_size=1,
    max_size=4,
).map(tuple)
bodies = st.lists(st.just(Conjunction()) | conjunctions, min_size=1, max_size=3).map(tuple)
slopes = st.builds(
    lambda column, ends, reference, shift: Slope(column, *sorted(ends), reference, shift),
    st.sampled_from("xy"),
    st.tuples(numbers, numbers),
    numbers,
    st.sampled_from([None, None, 10.0]),
)
regressors = st.builds(Regressor, conjunctions) | st.builds(Regressor, slope=slopes)
limits = st.sampled_from([1e-9, 0.01, 0.5, 1.0, 1e9])
times = st.lists(numbers.map(abs).filter(bool), min_size=1, max_size=3, unique=True).map(sorted)
null_fits = st.builds(
    lambda ends, hazards, *rest: NullFit(*rest, tuple(ends), hazards[: len(ends)]),
    times,
    st.tuples(numbers, numbers, numbers),
    *[numbers] * 3,
)
# What a row's outcome can be: one of a number of classes, or its part of `Examples.outcomes`.
OUTCOMES = {
    2: st.integers(0, 1),
    9: st.integers(0, 8),
    OutcomeKind.NUMBER: st.tuples(numbers),
    OutcomeKind.COUNT: st.tuples(numbers.map(abs), numbers.map(abs)),
    OutcomeKind.TIME: st.tuples(numbers.map(abs), st.sampled_from([0.0, 1.0])),
}


def vectors(size):
    return st.lists(whole, min_size=size, max_size=size).map(lambda v: np.array(v, dtype=np.int64))


@st.composite
def predictors(draw, channels):
    features = (Regressor(), *draw(st.lists(regressors, max_size=4)))
    weights = draw(vectors(len(features) * channels))
    return Predictor(features, weights, draw(limits), draw(limits), draw(null_fits))


@st.composite
def questions(draw, kind, channels):
    if kind in (CountBins, CountRules):
        return kind(1.0, draw(binnings if kind is CountBins else bodies))
    predictor = draw(predictors(channels))
    if kind in (CountEvents, SumClipped):
        return kind(1.0, predictor)
    if kind is Screen:
        return Screen(1.0, predictor, draw(binnings), draw(bodies), draw(st.booleans()))
    centres, scales = (draw(vectors(len(predictor.features))) for _ in range(2))
    return Differentiate(1.0, predictor, centres, scales, draw(st.floats(0.1, 100)))


def figures(question, rows, outcome):
    """None for a refusal."""
    classes = tuple(map(str, range(outcome if isinstance(outcome, int) else 1)))
    targets, outcomes = [row[3] for row in rows], None
    if isinstance(outcome, OutcomeKind):
        lines = 1 if outcome is OutcomeKind.NUMBER else 2
        targets, outcomes = [0] * len(rows), np.reshape(targets, (-1, lines)).T
    examples = Examples.of(table_of(rows), Categories(np.array(targets, np.int32), classes))
    site = answers.BoundedAnswers(
        replace(SCHEMA, classes=classes),
        replace(examples, outcomes=outcomes),
        OutcomeKind.CLASS if outcomes is None else outcome,
    )
    try:
        return site.answer(question).figures
    except ProtocolError:
        return None


def moved(one, other):
    return np.array((one.values - other.values).tolist(), dtype=object)


@pytest.mark.parametrize("kind", NoisyQuestion.__args__)
@given(data=st.data())
def test_one_row_moves_no_statistic_beyond_its_bound(kind, data):
    outcome = OutcomeKind.TIME if kind is CountEvents else data.draw(st.sampled_from([*OUTCOMES]))
    question = data.draw(questions(kind, channel_count(outcome) if outcome in (2, 9) else 1))
    row = st.builds(lambda known, target: (*known, target), cells, OUTCOMES[outcome])
    rows, extra = data.draw(st.lists(row, max_size=6)), data.draw(row)
    place = data.draw(st.integers(0, len(rows)))
    without, alone = figures(question, rows, outcome), figures(question, [extra], outcome)
    beside = figures(question, [*rows[:place], extra, *rows[place:]], outcome)

    assert (without is None) == (beside is None) == (alone is None)
    for name, statistic in (beside or {}).items():
        other = without[name]
        for declared in ("steps", "bound", "sensitivity", "share"):
            assert getattr(statistic, declared) == getattr(other, declared)
        change = moved(statistic, other)
        assert change.tolist() == alone[name].values.tolist()
        assert (change**2).sum() <= statistic.sensitivity**2
        assert abs(change).max() <= statistic.bound


def test_a_wrongly_predicted_row_uses_nearly_all_of_the_bound():
    """A bound that is far too loose would pass the test above, and waste the budget."""
    features = (Regressor(), Regressor(slope=Slope("x", 0, 1, 0)))
    predictor = Predictor(features, np.array([-2048, 0]), 1, 0.05)
    columns = (Binning("x", (0.5,)), Binning("colour", categories=("red",), skipped=(0,)))
    for question in (
        CountBins(1.0, columns),
        CountRules(1.0, (Conjunction(),)),
        Screen(1.0, predictor, columns, (Conjunction(),), True),
        Differentiate(1.0, predictor, np.array([0, 0]), np.array([4096, 4096]), 2.0),
    ):
        for statistic in figures(question, [("red", 1.0, 0.0, 1)], 2).values():
            assert np.linalg.norm(statistic.values) > 0.99 * statistic.sensitivity


def test_the_answer_is_the_same_in_blocks_of_any_size(monkeypatch):
    rng = np.random.default_rng(0)
    rows = [(COLOURS[i % 3], *rng.normal(size=2), i % 3) for i in range(200)]
    features = (Regressor(), *(Regressor(slope=Slope(name, -2, 2, 0)) for name in "xy"))
    predictor = Predictor(features, rng.integers(-2000, 2000, 9), 1, 0.3)
    question = Differentiate(1.0, predictor, np.array([0, 512, 512]), np.full(3, 3000), 2.0)
    at_once = figures(question, rows, 3)
    monkeypatch.setattr(answers, "_BLOCK_ROWS", 7)
    for name, statistic in figures(question, rows[::-1], 3).items():
        assert not moved(statistic, at_once[name]).any()


@pytest.mark.parametrize(
    "question",
    [
        CountBins(1.0, ()),
        CountBins(1.0, (Binning("nowhere"),)),
        CountBins(1.0, (Binning("colour", (1.0,)),)),
        CountRules(1.0, ()),
        Screen(
            1.0, Predictor((), np.zeros(0, int), 1, 0.5), (Binning("x"),), (Conjunction(),), True
        ),
        Screen(1.0, Predictor((Regressor(),), np.zeros(1, int), 1, 0), (Binning("x"),), (), True),
        Differentiate(
            1.0, Predictor((Regressor(),), np.zeros(2, int), 1, 0.5), *np.ones((2, 1)), 1
        ),
        Differentiate(
            1.0, Predictor((Regressor(),), np.zeros(1, int), 1, 0.5), *np.ones((2, 1)), 0
        ),
    ],
)
def test_a_malformed_question_is_refused_with_rows_and_without(question):
    assert figures(question, [], 2) is None
    assert figures(question, [("red", 1.0, 2.0, 1)], 2) is None
