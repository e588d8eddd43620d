"""A lender's score and its reasons: by arithmetic, and alike in `predict` and in SQL."""

import csv
import io
from dataclasses import replace
from math import log2

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import arguendo
from arguendo.models.scaling import Scaling
from arguendo.models.shares import Shares
from arguendo_core.data.conditions import Interval
from arguendo_core.model.expressions import weighted_sum
from arguendo_core.model.training import ColumnSummary
from support import scorecards, tables
from support.cli import invoke
from support.cohorts import cohort
from support.models import predicted, rule, save, schema_of, weighted

HEADER = ["age", "dose", "drug", "sugar"]
# Against the reference case, whose odds are 1 to 4, by the ratios that `trial` lists.
ROWS = [[50, 4, "old", 110], [70, 8, "old", 150], [40, None, "new", 90]]
RATIOS = [1, 1.3**2 * 1.5 * 3 * 5, 0.8 * 0.5 / 1.3 / 2]
REASONS = [f"reason_{rank}" for rank in (1, 2, 3, 4)]


def reasons(lines):
    return [[line[name] for name in REASONS if line.get(name)] for line in lines]


@pytest.fixture(params=["predict", "sqlite", "postgres"])
def scaled(request, tmp_path):
    def predict(model, header, rows, **scale):
        options = (f"--{name.replace('_', '-')}={value}" for name, value in scale.items())
        return predicted(*save(tmp_path, model, header, rows), *options)

    return (
        predict if request.param == "predict" else request.getfixturevalue(f"score_{request.param}")
    )


def test_the_score_falls_by_the_pdo_as_the_odds_of_bad_double(scaled):
    lines = scaled(scorecards.trial(), HEADER, ROWS, base_score=500, base_odds=8, pdo=40, bad="yes")
    expected = [460 - 40 * log2(ratio) for ratio in RATIOS]
    assert [float(line["score"]) for line in lines] == pytest.approx(expected, abs=0.005)
    # Only age takes the second row into the joined rule, so it has all of that rule's points.
    assert reasons(lines) == [[], ["age", "sugar", "dose"], []]
    lines = scaled(scorecards.trial(), HEADER, ROWS, bad="No", reasons=3)
    assert float(lines[0]["score"]) == pytest.approx(600 - 20 * log2(50 * 4), abs=0.005)
    # The drug and the sugar tie.
    assert reasons(lines) == [[], [], ["drug", "sugar", "age"]]


def test_a_joined_rule_is_split_among_the_columns_that_bring_it_about(scaled):
    rules = [
        rule("yes", Interval("a", 1), Interval("b", 1), Interval("d", high=1), weights=(0, 1.0)),
        rule("yes", Interval("c", 1), weights=(0, 0.6)),
    ]
    model = weighted(schema_of(dict.fromkeys("abcd", "number")), rules, (0.0, 0.0))
    model = replace(model, summaries=tuple(ColumnSummary(name, 0.0) for name in "abcd"))
    rows = [[2, 2, 2, 1], [2, 0, 0, 0], [2, 2, 0, 5]]
    assert reasons(scaled(model, [*"abcd"], rows, bad="yes")) == [["c", "a", "b"], [], []]


@settings(max_examples=30)
@given(scorecards.random_scorecards)
def test_the_shares_add_up_to_the_distance_from_the_reference(model):
    shares, mix = Shares(model), [1, -2, 0.5]
    added = sum(weighted_sum(0, own, mix).on(tables.GRID) for own in shares.by_column.values())
    expected = mix @ (model.scores(tables.GRID) - model.scores(shares.reference))
    assert added + 0 * expected == pytest.approx(expected, abs=1e-9)


@settings(max_examples=15)
@given(scorecards.random_scorecards)
def test_sql_gives_the_reasons_of_predict_for_any_rules_and_slopes(score_sqlite, three):
    rules = [
        replace(r, rule=replace(r.rule, label="a"), weights=r.weights[:2]) for r in three.rules
    ]
    linear = [replace(t, weights=t.weights[:2], missing=t.missing[:2]) for t in three.linear]
    model = weighted(replace(three.schema, classes=("a", "b")), rules, (0.0, 0.0))
    model, rows = (
        replace(model, linear=tuple(linear), summaries=three.summaries),
        tables.GRID_ROWS[::11],
    )
    scaling = Scaling.of(model, bad="a")
    ranked = scaling.ranked(tables.table_of(rows)).T
    expected = [[scaling.causes[at] for at in row if at >= 0] for row in ranked]
    assert reasons(score_sqlite(model, ["colour", "x", "y"], rows, bad="a")) == expected


@pytest.fixture(scope="module")
def formula():
    table = cohort("number", 300)
    table["pressure"] = np.where(table.pressure > 125, "bad", "good")
    return arguendo.learn([table], target="pressure", formula="rcs(age, 3) + dose * smoker").model


def test_a_formulas_reasons_are_its_columns_shapley_values(scaled, formula):
    rows, case = cohort("number", 60, 1).drop(columns="pressure"), formula._model.formula.case
    rows.loc[0, "age"] = None

    def points(*own):
        risks = formula.predict_proba(
            rows.assign(**{n: v for n, v in case.items() if n not in own})
        )
        return 600 + 20 * np.log2(risks["good"] / risks["bad"] / 50)

    costs = {"age": points() - points("age")}
    for name, other in ("dose", "smoker"), ("smoker", "dose"):
        costs[name] = (points() - points(name) + points(other) - points(name, other)) / 2
    expected = [
        [*own[own > 0.005].sort_values().index[::-1]]
        for _, own in pd.DataFrame(costs)[1:].iterrows()
    ]
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    lines = scaled(formula._model, [*rows], cells, pdo=20)
    assert not any(lines[0].values())
    assert reasons(lines[1:]) == expected
    found = formula.predict_score(rows)
    assert reasons(found.astype(object).fillna("").to_dict("records")) == [[], *expected]
    assert found.score.to_numpy() == pytest.approx(points(*case).to_numpy(), nan_ok=True)
    assert [float(line["score"]) for line in lines[1:]] == pytest.approx(
        [*found.score[1:]], abs=0.005
    )


@pytest.mark.parametrize("classes", [("Bad", "fine"), ("GOOD", "late")])
def test_a_class_called_bad_or_good_says_which_way_the_score_runs(classes):
    model = weighted(replace(schema_of({}), classes=classes), [], (0.0, 0.0))
    assert Scaling.of(model).bad in ("Bad", "late")


def test_a_balanced_model_is_scored_by_its_true_risks(scaled):
    (line,) = scaled(scorecards.trial(balanced=True), HEADER, ROWS[:1], base_odds=16, bad="yes")
    assert float(line["score"]) == pytest.approx(600)


def test_the_table_of_points_adds_up_to_the_score(tmp_path):
    path, _ = save(tmp_path, scorecards.trial())
    result = invoke("export", path, "--format", "csv", "--base-odds", 4, "--bad=yes")
    points = {r["attribute"]: r["points"] for r in csv.DictReader(io.StringIO(result.stdout))}
    fitting = ["Starting points", "sugar is over 140", "IF age > 60 and drug is old"]
    fitting += [
        *(n for n in points if "each doubling" in n),
        *[n for n in points if "10 more" in n] * 2,
    ]
    total = sum(float(points[name]) for name in fitting)
    assert total == pytest.approx(600 - 20 * log2(RATIOS[1]), abs=0.03)
    assert "The bad outcome is class = yes" in result.stderr
    shown = " ".join(invoke("show", path, "--base-odds", 4, "--bad=yes").stdout.split())
    assert "Starting points 600.0" in shown
    assert "drug is new +20.0" in shown


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (scorecards.TIME, ["--pdo=20"], "odds of two classes"),
        (scorecards.trial(), ["--bad=yes", "--pdo=0"], "--pdo is above 0"),
        (scorecards.trial(), ["--bad=yes", "--base-score=nan"], "--base-score is above"),
        (scorecards.trial(), ["--bad=yes", "--reasons=-1"], "--reasons is 0 or more"),
        (scorecards.trial(), ["--pdo=20"], "is the bad one. Give --bad no or yes"),
        (scorecards.trial(), ["--bad=late"], "Give --bad no or yes"),
        (scorecards.trial(), ["--bad=yes", "--format=pmml"], "Use --format sql"),
    ],
)
def test_a_score_that_cannot_be_given_is_refused(tmp_path, model, options, words):
    result = invoke("export", save(tmp_path, model)[0], "--format=sql", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
