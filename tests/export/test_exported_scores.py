"""Linear terms, probabilities, thresholds and the other outcomes, in other programs."""

from dataclasses import replace
from datetime import datetime, timedelta
from math import log, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo.models.threshold import Threshold
from arguendo_core.data.conditions import Interval
from arguendo_core.families.number import Number
from arguendo_core.model.linear import LinearTerm
from support import tables
from support.cli import invoke
from support.models import predicted, rule, save, schema_of, weighted
from support.scorecards import COUNT, NUMBER, TIME, random_scorecards, trial

DOUBLE = "DOUBLE PRECISION"


def slope_on(kind, low, high, **study):
    """A model that predicts `x` itself, and -1 where that is missing."""
    model = weighted(schema_of({"x": kind}, ["y"], "y", **study), [], [0.0])
    linear = (LinearTerm("x", low, high, 0, (1.0,), missing=(-1.0,)),)
    return replace(model, linear=linear, family=Number())


@settings(max_examples=15)
@given(model=random_scorecards, threshold=st.sampled_from([None, "b=0.21"]))
def test_any_scorecard_gives_the_models_classes_and_probabilities(scored, model, threshold):
    rows = tables.GRID_ROWS[::11]
    expected = model.predict(tables.table_of(rows))
    if threshold:
        expected = Threshold.of(model, threshold).applied(expected)
    header, types = ["colour", "x", "y"], ["TEXT", DOUBLE, DOUBLE]
    outputs = scored(model, header, rows, types, threshold=threshold, probabilities=True)
    shares = [row[f"probability_{label}"] for row in outputs for label in tables.CLASSES]
    assert shares == pytest.approx(expected.probabilities.ravel().tolist(), abs=1e-9)
    assert [row["prediction"] for row in outputs] == expected.labels.tolist()


def test_a_risk_at_the_threshold_passes_it(scored):
    header = ["age", "dose", "drug", "sugar"]
    rows = [[age, 4, "old", 110] for age in (49, 50, 51)]  # the reference case has a risk of 20%
    outputs = scored(trial(), header, rows, ["INTEGER", "INTEGER", "TEXT", "REAL"], threshold=0.2)
    assert [row["prediction"] for row in outputs] == ["no", "yes", "yes"]


def test_a_certain_class_neither_overflows_nor_underflows(scored):
    rules = [rule("yes", Interval("x", 0), weights=(0.0, 2000.0))]
    model = weighted(schema_of({"x": "number"}), rules, (1000.0, 0.0))
    outputs = scored(model, ["x"], [[0], [1]], ["INTEGER"], probabilities=True, threshold=0.5)
    assert [row["probability_yes"] for row in outputs] == pytest.approx([0, 1], abs=1e-100)


def test_a_class_stays_text_in_the_name_of_its_probability(scored):
    label = '"; DROP TABLE data; --'
    model = weighted(
        schema_of({"x": "number"}, [label, "no"]),
        [rule(label, Interval("x", 0), weights=(log(3), 0.0))],
        (0.0, 0.0),
    )
    (row,) = scored(model, ["x"], [[1]], ["INTEGER"], probabilities=True)
    assert row[f"probability_{label}"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("model", "at", "columns"),
    [
        (NUMBER, [], ["prediction", "prediction_low", "prediction_high"]),
        (COUNT, [], ["prediction"]),
        (
            replace(TIME, open_ended=True),  # 900 lies beyond its baseline
            [0, 50, 365.25, 900],
            ["prediction", "risk_at_0", "risk_at_50", "risk_at_365.25", "risk_at_900"],
        ),
    ],
    ids=["number", "count", "time"],
)
def test_each_outcome_matches_predict_on_every_row(scored, tmp_path, model, at, columns):
    header = ["age", "drug", "years"]
    rows = [
        [age, drug, years]
        for age in ("", "NA", "3", "47.5", "80", "120")
        for drug in ("old", "NEW", "unseen", "")
        for years in ("2.5", "0", "", "-1")
    ]
    lines = predicted(*save(tmp_path, model, header, rows), *(f"--at={time}" for time in at))
    expected = [{n: float(line[n] or nan) for n in columns} for line in lines]
    for row, wanted in zip(scored(model, header, rows, at=at), expected, strict=True):
        found = {name: nan if value is None else value for name, value in row.items()}
        assert found == pytest.approx(wanted, rel=1e-10, nan_ok=True)


def test_a_slope_on_a_date_counts_days(scored):
    days = [-25_508, -25_509, -1, 0.5, 59, 789.75, 11_016, 11_017 + 1 / 86_400, 47_540, 47_541]
    rows = [[(datetime(1970, 1, 1) + timedelta(day)).isoformat(" ", "seconds")] for day in days]
    outputs = scored(slope_on("date", -1e5, 1e5), ["x"], [*rows, ["2020-01-01"], [""]])
    assert [row["prediction"] for row in outputs] == pytest.approx([*days, 18_262, -1], abs=1e-9)


def test_a_slope_follows_the_studys_missing_codes(scored):
    outputs = scored(slope_on("number", -500, 5, missing=["-99"]), ["x"], [["-99"], ["-98"], ["7"]])
    assert [row["prediction"] for row in outputs] == [-1, -98, 5]


def test_the_command_passes_on_what_is_asked_and_names_what_is_not(tmp_path):
    path, _ = save(tmp_path, trial())
    plain = invoke("export", path, "--format", "sql")
    assert "probability_yes" not in plain.stdout
    assert "--probabilities" in plain.stderr
    asked = invoke("export", path, "--format", "sql", "--probabilities", "--threshold", "0.1")
    assert 'AS "probability_yes"\nFROM data' in asked.stdout
    assert asked.stderr == "yes is predicted where its probability is at least 0.1.\n"


@pytest.mark.parametrize(
    ("model", "option", "reason"),
    [
        (NUMBER, "--probabilities", "only a model of classes"),
        (NUMBER, "--at=5", "--outcome time"),
        (TIME, "--threshold=0.5", "predicts a time"),
        (
            weighted(schema_of({}, map(str, range(51))), [], [0.0] * 51),
            "--probabilities",
            "up to 50",
        ),
    ],
)
def test_an_output_that_the_model_lacks_is_refused(tmp_path, model, option, reason):
    result = invoke("export", save(tmp_path, model)[0], "--format", "sql", option)
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr
