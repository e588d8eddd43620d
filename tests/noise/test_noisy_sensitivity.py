"""On neighbouring tables, no statistic moves by more than it declares, whatever the question."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.data.expression import Expression
from arguendo_core.data.table import Categories, Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.families import FAMILIES
from arguendo_core.families.classes import Classes
from arguendo_core.families.count import Count
from arguendo_core.families.fitting import Limits
from arguendo_core.families.number import Number
from arguendo_core.families.survival import Survival
from arguendo_core.messages.queries import (
    Binning,
    GradientAndHessian,
    GradientHistogram,
    Histogram,
    Predictor,
    Residuals,
    RuleCounts,
    Scaling,
    SetBins,
    Slope,
)
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.shared.bins import pack
from arguendo_learners.sealed.site import rows as site_rows
from arguendo_learners.sealed.site.answers import SiteAnswers
from support.tables import COLOURS, SCHEMA, table_of

numbers = st.sampled_from([0.0, 1.0, 2.5, 4.0, 5e-324, 1.7e308, -1.7e308]) | st.floats(-9, 9)
sizes = numbers.map(abs)
positives = sizes.filter(bool)
cells = st.tuples(st.sampled_from([None, "unseen", *COLOURS]), *[st.none() | numbers] * 2)
whole = st.integers(-4000, 4000) | st.sampled_from([0, 2**63 - 1, -(2**63), 2**20, 10**5])
limits = st.sampled_from([1e-9, 0.01, 0.5, 1.0, 1e9])
colours = st.lists(st.sampled_from(COLOURS), max_size=4).map(tuple)
skipped = st.lists(st.sampled_from([0, 1, 2, 99]), max_size=2).map(tuple)
# Some overflow, and some have no value in most rows.
expressions = st.sampled_from(
    [
        ["log", "x"],
        ["exp", ["*", "x", "y"]],
        ["/", ["is", "colour", COLOURS[0]], "y"],
        ["^", ["else", "x", 2], ["known", "colour"]],
    ]
).map(Expression.loaded)

# Each study's outcome, its number of classes, and what a row's target can be.
STUDIES = {
    "two classes": ("class", 2, st.integers(0, 1)),
    "nine classes": ("class", 9, st.integers(0, 8)),
    "number": ("number", 1, st.tuples(numbers)),
    "count": ("count", 1, st.tuples(sizes, sizes)),
    "time": ("time", 1, st.tuples(sizes, st.sampled_from([0.0, 1.0]))),
    "late entry": ("time", 1, st.tuples(sizes, st.sampled_from([0.0, 1.0]), numbers)),
}
# Each outcome's family, with any parameters that the wire lets through.
PARAMETERS = {
    "class": st.just(Classes()),
    "number": st.builds(
        Number,
        centre=numbers,
        width=positives,
        variance=positives,
    ),
    "count": st.builds(
        Count,
        exposure=st.sampled_from(["", "years"]),
        rate=positives,
        dispersion=st.none() | positives,
    ),
    "time": st.builds(
        lambda times, hazards, middle, entry: Survival(
            times=sorted(times),
            hazards=hazards[: len(times)],
            middle=middle,
            contrasted=True,
            entry=entry,
        ),
        st.lists(positives, min_size=1, max_size=3, unique=True),
        st.tuples(sizes, sizes, sizes),
        st.none() | st.tuples(positives, sizes),
        st.sampled_from(["", "entry"]),
    ),
}


def vectors(size):
    return st.lists(whole, min_size=size, max_size=size).map(lambda v: np.array(v, dtype=np.int64))


@st.composite
def bins(draw):
    binnings = [Binning("colour", categories=draw(colours), skipped=draw(skipped))]
    for column in "xy":
        cuts = sorted(draw(st.sets(numbers, max_size=4)))
        coarse = tuple(cut for cut in cuts if draw(st.booleans()))
        binnings.append(Binning(column, tuple(cuts), coarse=coarse, skipped=draw(skipped)))
    return SetBins(tuple(binnings))


def clauses(set_bins):
    """Any cells of any columns, even of one column twice."""
    tests = [
        st.tuples(st.just(place), st.integers(0, 2**binning.size - 1))
        for place, binning in enumerate(set_bins.binnings)
    ]
    return st.lists(st.one_of(tests), max_size=3).map(tuple)


@st.composite
def slopes(draw):
    low, reference, high = sorted(draw(st.tuples(numbers, numbers, numbers)))
    # The tallest that a site takes, an everyday one, or any.
    unit = draw(st.sampled_from([4000, 2]).map(lambda rise: (high - low) / rise) | positives)
    shift = draw(st.sampled_from([None, None, 10.0, 1.7e308]))
    shape = low, high, reference, min(unit or 1, 1.7e308), shift
    return Slope(draw(st.integers(1, 2)), *shape, draw(st.none() | expressions))


@st.composite
def predictors(draw, set_bins, outcome, classes):
    own = draw(st.lists(slopes(), max_size=2))
    terms = [(), *own, *draw(st.lists(clauses(set_bins), max_size=3))]
    packed = pack(terms, {slope: number for number, slope in enumerate(own)})
    weights = draw(vectors(len(terms) * max(classes - 1, 1)))
    family, every_row = draw(PARAMETERS[outcome]), draw(st.booleans())
    clipping = Limits(draw(limits), draw(limits))
    return Predictor(packed, weights, family, tuple(own), every_row, limits=clipping), len(terms)


@st.composite
def questions(draw, kind, set_bins, outcome, classes):
    rules = st.lists(clauses(set_bins), min_size=1, max_size=3).map(pack)
    if kind is RuleCounts:
        return RuleCounts(draw(rules), 1.0)
    if kind is Histogram:
        columns = ["x", "y", *{"class": [], "time": ["class", "died"]}.get(outcome, ["class"])]
        cuts = st.lists(numbers, max_size=5).map(tuple)
        binnings = st.builds(Binning, st.sampled_from(columns), cuts, points=st.booleans())
        binnings |= st.builds(Binning, st.just("colour"), categories=colours)
        binnings |= st.builds(Binning, st.just(""), cuts, expression=expressions)
        if outcome == "class":
            binnings |= st.just(Binning("class", categories=("1", "1", "other")))
        return Histogram(tuple(draw(st.lists(binnings, min_size=1, max_size=4))), rho=1.0)
    predictor, terms = draw(predictors(set_bins, outcome, classes))
    if kind is Residuals:
        return Residuals(predictor, 1.0, draw(st.booleans()))
    if kind is GradientHistogram:
        return GradientHistogram(predictor, draw(rules), draw(rules), 3, draw(st.booleans()), 1.0)
    radius, squares = draw(st.floats(0.1, 100)), draw(st.sampled_from([0, 0.1]))
    scaling = Scaling(draw(vectors(terms)), draw(vectors(terms)), radius, 0.3, squares, squares)
    return GradientAndHessian(predictor, pack([]), scaling, 1.0)


def figures(asked, rows, outcome="class", classes=2):
    """The answer to the last of the questions, or the words of a refusal."""
    names = tuple(map(str, range(classes)))
    labels, outcomes = [row[3] for row in rows], None
    if outcome != "class":
        lines = len(rows[0][3]) if rows else 1 if outcome == "number" else 2
        labels, outcomes = [0] * len(rows), np.reshape(labels, (-1, lines)).T
    examples = Examples.of(table_of(rows), Categories(np.array(labels, np.int32), names))
    event = "died" if outcome == "time" else None
    site = SiteAnswers(
        replace(SCHEMA, classes=names),
        replace(examples, outcomes=outcomes),
        RunSpec(target="class", sites=("a",), epsilon=1, outcome=outcome, event=event),
        min_group=1,
        rng=np.random.default_rng(0),
    )
    try:
        *earlier, draft = map(site.answer, asked)
    except ProtocolError as refusal:
        return str(refusal)
    assert draft.reply.vectors == () == getattr(draft.reply, "counter_rules", ())
    assert not any(other.figures for other in earlier)
    return draft.figures


def moved(one, other):
    return np.array((one.values - other.values).tolist(), dtype=object)


def test_every_family_is_tried():
    assert {outcome for outcome, *_ in STUDIES.values()} == set(PARAMETERS) == set(FAMILIES)


def case(kind, study):
    """Counts ask nothing of a family, so most outcomes' are slow."""
    repeats = kind in (Histogram, RuleCounts) and study not in ("nine classes", "late entry")
    return pytest.param(kind, study, marks=[pytest.mark.slow] * repeats)


KINDS = Histogram, RuleCounts, GradientHistogram, GradientAndHessian, Residuals


@pytest.mark.parametrize(("kind", "study"), [case(k, study) for k in KINDS for study in STUDIES])
@given(data=st.data())
def test_one_row_moves_no_statistic_beyond_its_bound(kind, study, data):
    outcome, classes, targets = STUDIES[study]
    asked = data.draw(st.lists(bins(), min_size=1, max_size=2))
    asked.append(data.draw(questions(kind, asked[-1], outcome, classes)))
    row = st.builds(lambda known, target: (*known, target), cells, targets)
    rows, extra = data.draw(st.lists(row, max_size=6)), data.draw(row)
    place = data.draw(st.integers(0, len(rows)))
    without, alone, beside = (
        figures(asked, table, outcome, classes)
        for table in (rows, [extra], [*rows[:place], extra, *rows[place:]])
    )

    if any(isinstance(answer, str) for answer in (without, alone, beside)):
        assert without == alone == beside
        return
    assert beside.keys() == without.keys()
    for name, statistic in beside.items():
        other = without[name]
        for declared in ("steps", "bound", "sensitivity", "share", "own"):
            assert getattr(statistic, declared) == getattr(other, declared)
        change = moved(statistic, other)
        assert change.tolist() == alone[name].values.tolist()
        assert (change**2).sum() <= statistic.sensitivity**2
        assert abs(change).max() <= statistic.bound


BINS = SetBins(
    (
        Binning("colour", categories=("red",), skipped=(0,)),
        Binning("x", (0.5,), coarse=(0.5,)),
        Binning("y", skipped=(0,)),
    )
)
RISE = Slope(1, 0, 1, 0, 1)
ALL, NONE = pack([()]), pack([])
NULL = Predictor(ALL, np.zeros(1, np.int64), Classes(), limits=Limits(1, 0.5))
UNSCALED = Scaling(np.zeros(1, np.int64), np.ones(1, np.int64), 1, 0.3)


@pytest.mark.parametrize(
    ("outcome", "family", "target"),
    [
        ("class", Classes(), 1),
        ("number", Number(), (1.0,)),
        ("count", Count(), (9.0, 1.0)),
        ("time", Survival(times=(1,), hazards=(0.4,)), (1.0, 1.0)),
    ],
)
def test_a_wrongly_predicted_row_uses_nearly_all_of_the_bound(outcome, family, target):
    """A bound that is far too loose would pass the test above, and waste the budget."""
    terms, weights = pack([(), RISE], {RISE: 0}), np.array([-2048, 0])
    predictor = Predictor(terms, weights, family, (RISE,), limits=Limits(0.9, 0.01))
    scaling = Scaling(np.array([0, 0]), np.array([4096, 4096]), 2.0, 0.3)
    for question in (
        Histogram(BINS.binnings, rho=1.0),
        RuleCounts(ALL, 1.0),
        GradientHistogram(predictor, ALL, NONE, rho=1.0),
        GradientAndHessian(predictor, NONE, scaling, 1.0),
    ):
        row, classes = ("red", 1.0, 0.0, target), 2 if outcome == "class" else 1
        for statistic in figures([BINS, question], [row], outcome, classes).values():
            assert np.linalg.norm(statistic.values) > 0.99 * statistic.sensitivity


def test_the_answer_is_the_same_in_blocks_of_any_size(monkeypatch):
    rng = np.random.default_rng(0)
    rows = [(COLOURS[i % 3], *rng.normal(size=2), i % 3) for i in range(1000)]
    own = {Slope(column, -2, 2, 0, 2): column - 1 for column in (1, 2)}
    weights = rng.integers(-2000, 2000, 6)
    predictor = Predictor(pack([(), *own], own), weights, Classes(), (*own,), limits=Limits(1, 0.3))
    scaling = Scaling(np.array([0, 512, 512]), np.full(3, 3000), 2.0, 0.3)
    asked = [GradientAndHessian(predictor, NONE, scaling, 1.0)]
    at_once = figures(asked, rows, classes=3)
    monkeypatch.setattr(site_rows, "_BLOCK", 1)
    for name, statistic in figures(asked, rows[::-1], classes=3).items():
        assert statistic.values.any()
        assert not moved(statistic, at_once[name]).any()


def with_slope(slope):
    return Residuals(replace(NULL, slopes=(slope,)), 1.0)


@pytest.mark.parametrize(
    "question",
    [
        Histogram((), rho=1.0),
        Histogram((Binning("nowhere"),), rho=1.0),
        Histogram((Binning("colour", (1.0,)),), rho=1.0),
        SetBins(BINS.binnings[1:]),
        RuleCounts(NONE, 1.0),
        RuleCounts(pack([((7, 1),)]), 1.0),
        GradientHistogram(replace(NULL, terms=NONE, weights=NONE), ALL, NONE, rho=1.0),
        GradientHistogram(replace(NULL, limits=Limits(1, 0)), ALL, NONE, rho=1.0),
        GradientHistogram(NULL, NONE, NONE, rho=1.0),
        GradientAndHessian(replace(NULL, weights=np.zeros(2, np.int64)), NONE, UNSCALED, 1.0),
        GradientAndHessian(NULL, NONE, replace(UNSCALED, radius=0), 1.0),
        GradientAndHessian(NULL, ALL, UNSCALED, 1.0),
        Residuals(replace(NULL, family=Number()), 1.0),
        with_slope(replace(RISE, column=0)),
        with_slope(replace(RISE, unit=1e-9)),
        with_slope(replace(RISE, shift=0)),
        with_slope(replace(RISE, reference=2)),
        with_slope(replace(RISE, fine=True)),
        with_slope(replace(RISE, expression=Expression.loaded("class"))),
        with_slope(replace(RISE, expression=Expression.loaded(["log", "colour"]))),
        Histogram((Binning("", expression=Expression.loaded(["is", "x", "red"])),), rho=1.0),
    ],
)
def test_a_malformed_question_is_refused_with_rows_and_without(question):
    refusal = figures([BINS, question], [])
    assert isinstance(refusal, str)
    assert figures([BINS, question], [("red", 1.0, 2.0, 1)]) == refusal
