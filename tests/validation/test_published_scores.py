"""No published score is about 1 to k − 1 rows, and no subtraction of two gives one that is."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import arguendo
from arguendo_core.model.linear import LinearTerm
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation.risks import _withheld
from arguendo_core.validation.suppression import hidden
from support.risks import MODEL, PUBLIC, SCHEMA, rows
from support.scorecards import TIME
from support.scoring import examples_in, scores

K = 5


def validated(frame, **settings):
    return arguendo.validate(PUBLIC, [frame[::2], frame[1::2]], **settings)


def frame_of(cleared, missed, alarms, found):
    """With these cells by the model's class."""
    x = [-2.0] * (cleared + missed) + [3.0] * (alarms + found)
    labels = ["no"] * cleared + ["yes"] * missed + ["no"] * alarms + ["yes"] * found
    return pd.DataFrame({"x": x, "class": labels})


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1, max_size=6))
def test_neither_a_published_part_nor_what_is_left_of_the_whole_is_small(parts):
    sizes = np.array(parts)
    hide = hidden(sizes, K)
    assert not is_small(sizes[~hide], K).any()
    assert not (is_small(sizes[hide].sum(axis=0), K) & ~is_small(sizes.sum(axis=0), K)).any()
    assert hide.any() == is_small(sizes, K).any()


def test_a_small_cell_is_withheld_with_the_cells_and_the_shares_that_would_show_it():
    """The accuracy, less the 60, would give the 40, and the 42 events would then give the 2."""
    result = validated(frame_of(60, 2, 10, 40))
    confusion, overall = result.metrics["confusion"], result.validation["overall"]
    assert (confusion["counts"], confusion["withheld"]) == ([[None, None], [None, None]], 112)
    decision = overall["decisions"][0]
    assert set(decision.pop("reasons").values()) == {"few in a cell"}
    assert not any(decision.values())
    assert (overall["rows"], overall["events"]) == (112, 42)


@given(st.lists(st.sampled_from([2, 3, 5, 8, 20, 50]), min_size=9, max_size=9))
def test_no_sum_that_other_figures_give_shows_a_cell_of_the_confusion_matrix(counts):
    cells = np.reshape(counts, (3, 3))
    hide = _withheld(cells, K)
    assert hide[cells < K].all()
    for line in [*np.arange(9).reshape(3, 3), *np.arange(9).reshape(3, 3).T, [0, 4, 8]]:
        gone = cells.ravel()[line][hide.ravel()[line]]
        assert len(gone) != 1
        assert not 0 < gone.sum() < K or len(gone) == 3


def test_a_class_that_is_predicted_once_costs_the_matrix_one_more_cell():
    cells = np.array([[433, 1, 54], [24, 0, 13], [83, 0, 336]])
    assert cells[_withheld(cells, K)].tolist() == [1, 54]


def test_a_second_class_has_no_sensitivity_where_the_accuracy_would_show_the_firsts():
    """Of class b, 2 rows are found: all that are right, less those of a and c."""
    terms = (LinearTerm("x", -50, 50, 0, (-2.0, 0.0, 2.0)),)
    schema = replace(SCHEMA, classes=("a", "b", "c"))
    model = replace(
        MODEL, schema=schema, default="a", intercepts=(0, 1, 0), linear=terms, shares=()
    )
    cells = {"a": (80, 10, 10), "b": (20, 2, 20), "c": (10, 10, 50)}
    frame = pd.concat(
        pd.DataFrame({"x": np.repeat([-3.0, 0.0, 3.0], line), "class": label})
        for label, line in cells.items()
    )
    found = scores(model, examples_in(model, frame))
    told = [own.decisions[0].sensitivity for own in found.validation.overall.classes.values()]
    assert [own and own.value for own in told] == [0.8, None, None]
    assert [found.confusion.counts[at][at] for at in range(3)] == [80, None, None]


def test_a_site_is_withheld_if_the_others_would_show_its_few_events():
    sites = [frame_of(50, 20, 10, 20), frame_of(50, 6, 10, 6), frame_of(50, 1, 10, 1)]
    found = arguendo.validate(PUBLIC, sites).validation
    assert found["overall"]["events"] == 54
    told = [(own["events"], bool(own["observed_expected"])) for own in found["sites"].values()]
    assert told == [(40, True), (None, False), (None, False)]


def test_subgroups_of_a_skewed_number_are_near_its_quartiles():
    frame = rows(2000, 3).assign(visits=np.random.default_rng(0).geometric(0.15, 2000))
    parts = validated(frame, subgroups="visits").validation["subgroups"]
    assert [part["rows"] for part in parts.values()] == pytest.approx([500] * 4, abs=120)


def test_cells_that_are_groups_or_empty_are_all_given():
    result = validated(frame_of(60, 5, 0, 40))
    assert result.metrics["confusion"]["counts"] == [[60, 0], [5, 40]]
    sensitivity = result.validation["overall"]["decisions"][0]["sensitivity"]
    assert sensitivity["value"] == pytest.approx(40 / 45, abs=1e-6)


def test_fewer_rows_than_a_group_have_no_score():
    result = validated(frame_of(1, 1, 1, 1))
    assert (result.metrics["scores"], result.metrics["confusion"]) == (None, None)
    told = {name: value for name, value in result.validation["overall"].items() if value}
    assert told == {"reasons": {"rows": "few rows"}}
    assert (result.validation["curves"], result.validation["guessing"]) == ({}, None)


def test_a_few_events_are_neither_counted_nor_ranked():
    found = validated(frame_of(50, 1, 50, 2)).validation
    assert (found["overall"]["events"], found["overall"]["auc"]) == (None, None)
    assert (found["curves"], found["guessing"]) == ({}, None)


def test_a_threshold_that_flags_a_few_rows_fewer_than_another_is_withheld():
    frame = rows(400, 1).sort_values("x")
    risks = [float(expit(frame.x.iloc[at : at + 2].mean() - 1)) for at in (150, 152, 200)]
    decisions = validated(frame, thresholds=risks).validation["overall"]["decisions"]
    assert [decision["flagged"] for decision in decisions[1:]] == [249, None, 199]


def test_a_subgroup_is_withheld_if_the_others_would_show_its_few_events():
    frame = rows(600, 2).assign(sex=["F"] * 300 + ["M"] * 200 + ["X"] * 100)
    frame.loc[500:, "class"] = ["yes"] * 2 + ["no"] * 98
    parts = validated(frame, subgroups="sex").validation["subgroups"]
    assert [(part["rows"], bool(part["events"])) for part in parts.values()] == [
        (300, True),
        (200, False),
        (100, False),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_points_of_the_curves_lie_a_group_apart(seed):
    found = validated(rows(150, seed)).validation
    size, events = found["overall"]["rows"], found["overall"]["events"]
    lines = found["curves"]["yes"]
    rates = np.array([(1 - c["specificity"], c["sensitivity"]) for c in lines["cutoffs"]])
    flagged = np.rint(rates * [size - events, events])
    assert len(flagged) > 10
    assert not is_small([flagged, flagged[0] - flagged], K).any()
    assert (-np.diff(flagged.sum(axis=1))).min() >= K
    assert min(group["rows"] for group in lines["calibration"]) >= K


def followed(longest):
    rng = np.random.default_rng(0)
    age, death = rng.uniform(40, 80, 600).round(), rng.exponential(800, 600)
    times, died = np.minimum(death, longest).round(1), (death < longest).astype(int)
    return pd.DataFrame({"age": age, "drug": "old", "years": 1, "y": times, "died": died})


def test_each_step_of_a_survival_curve_is_a_group_of_events():
    found = arguendo.validate(arguendo.Model(TIME), [followed(400)], at=300).validation
    assert len(found["survival"]) > 1
    for curve in found["survival"]:
        alive = np.rint(np.array([1, *curve["survival"]]) * curve["rows"])
        assert len(alive) > 3
        assert (-np.diff(alive)).min() >= K


def test_no_risk_is_given_for_a_time_to_which_nobody_was_followed():
    overall = arguendo.validate(arguendo.Model(TIME), [followed(400)], at=1825).validation[
        "overall"
    ]
    assert (overall["observed_expected"], bool(overall["concordance"])) == (None, True)


@pytest.mark.parametrize("rho", [math.inf, 0.3])
def test_no_curve_or_risk_plunges_where_follow_up_ends_between_two_times(rho):
    """Every row's survival is exp(−t / 800), and none is followed beyond 410."""
    frame = pd.concat([followed(410)] * 10)
    rng, examples = np.random.default_rng(0), examples_in(TIME, frame)
    found = scores(replace(TIME, open_ended=True), examples, rng, rho, at=1500).validation
    assert found.survival
    assert min(s for curve in found.survival for s in [1, *curve.survival]) > math.exp(-0.8)
    assert (found.overall.observed_expected, found.calibration) == (None, [])
