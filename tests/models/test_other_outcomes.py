"""Models of a number, a count and a time to an event."""

import json
from math import exp

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo import InputError, Model
from arguendo_core.validation.survival import concordance
from support.cli import invoke
from support.models import predicted, save
from support.scorecards import COUNT, NUMBER, TIME

HEADER = ["age", "drug", "years", "y", "died"]
ROWS = [[50, "old", 1, 104, 1], [60, "new", 2, 90, 0], [99, "old", 0.5, 122, 1], ["", "", 1, "", 0]]
FRAME = pd.DataFrame(ROWS, columns=HEADER, index=list("abcd"))


def column(lines, name):
    return [float(line[name]) for line in lines]


def test_a_number_comes_with_its_prediction_interval(tmp_path):
    lines = predicted(*save(tmp_path, NUMBER, HEADER, ROWS), "--id", "age")
    assert list(lines[1].values()) == ["60", "95", "91", "101", "1"]
    assert column(lines, "prediction") == [100, 95, 115, 100]
    assert Model(NUMBER).predict(FRAME).to_dict() == {"a": 100, "b": 95, "c": 115, "d": 100}
    assert Model(NUMBER).predict_interval(FRAME).loc["c"].tolist() == [111, 121]


def test_a_count_grows_with_its_exposure(tmp_path):
    lines = predicted(*save(tmp_path, COUNT, HEADER, ROWS))
    assert column(lines, "prediction") == pytest.approx([3, 6, 12, 3])


def test_a_counts_interval_allows_for_its_dispersion():
    # A gamma mixture of Poissons, with a mean of 30 and a variance of 60.
    generator = np.random.default_rng(0)
    counts = generator.poisson(generator.gamma(30, 1, 100_000))
    bounds = Model(COUNT).predict_interval(FRAME.assign(years=[10, 0, 1, 1]))
    assert bounds.loc["a"].tolist() == np.quantile(counts, [0.025, 0.975]).tolist()
    assert bounds.loc["b"].tolist() == [0, 0]


def test_a_row_with_no_exposure_gets_no_count_and_a_warning(tmp_path, caplog):
    files = save(tmp_path, COUNT, HEADER[:3], [[50, "new", ""], [50, "new", -1]])
    result = invoke("predict", *files)
    assert result.stdout.splitlines()[1:] == [",,,1"] * 2
    assert "'years' is missing or below 0 (2 rows)" in caplog.text
    assert "predicts no count" in invoke("predict", *files, "--explain", 1).stdout


def test_a_time_gives_a_hazard_ratio_and_the_risk_by_each_time_asked(tmp_path):
    files = save(tmp_path, TIME, HEADER, ROWS)
    lines = predicted(*files, "--at", 50, "--at", 365)
    ratios = [1, 1, 8, 1]
    assert column(lines, "prediction") == pytest.approx(ratios)
    assert column(lines, "risk_at_50") == pytest.approx([1 - exp(-0.1 * r) for r in ratios])
    later = [1 - exp(-0.465 * ratio) for ratio in ratios]
    assert column(lines, "risk_at_365") == pytest.approx(later)
    assert Model(TIME).predict_risk(FRAME, 365)["risk_at_365"].tolist() == pytest.approx(later)
    assert (
        f"a risk of {later[2]:.1%} by y = 365"
        in invoke("predict", *files, "--at", 365, "--explain", 3).stdout
    )


def test_no_risk_is_given_beyond_the_end_of_follow_up(tmp_path):
    files = save(tmp_path, TIME, HEADER, ROWS)
    for command in (["predict", *files], ["export", files[0], "--format", "sql"]):
        assert invoke(*command, "--at", 400).exit_code == 0
        done = invoke(*command, "--at", 400, "--at", 401)
        assert (done.exit_code, done.stdout) == (2, "")
        assert "no risk by y = 401: too few of its rows were followed beyond y = 400" in done.stderr
    with pytest.raises(InputError, match="no risk by y = 401"):
        Model(TIME).predict_risk(FRAME, 401)


def test_the_short_baseline_of_an_earlier_release_goes_on_with_a_warning(tmp_path, caplog):
    files = save(tmp_path, TIME, HEADER, ROWS)
    files[0].write_text(files[0].read_text().replace('"version": 3', '"version": 2'))
    Model.load(files[0]).save(files[0])
    predicted(*files, "--at", 400)
    assert not caplog.text
    assert column(predicted(*files, "--at", 900), "risk_at_900")[0] == pytest.approx(1 - exp(-1))
    assert "baseline ends at y = 400" in caplog.text


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: Model(TIME).predict_risk(FRAME, -1), "0 or more"),
        (lambda: Model(TIME).predict_risk(FRAME, []), "at is empty"),
        (lambda: Model(NUMBER).predict_risk(FRAME, 1), "predicts a number"),
        (lambda: Model(TIME).predict_interval(FRAME), "no prediction interval"),
        (lambda: Model(COUNT).predict_proba(FRAME), "has no classes"),
        (lambda: Model(COUNT).predict(FRAME.drop(columns="years")), "no column 'years'"),
        (lambda: Model(COUNT).evaluate(FRAME.assign(y=-1)), "cannot be negative"),
        (lambda: Model(TIME).evaluate(FRAME.assign(died=2)), "'died'"),
        (lambda: Model(NUMBER).evaluate(FRAME.assign(y=None)), "nothing to score"),
    ],
)
def test_what_an_outcome_cannot_give_is_refused(call, reason):
    with pytest.raises(InputError, match=reason):
        call()


@pytest.mark.parametrize(
    ("model", "phrases"),
    [
        (NUMBER, ["an expected y of 100", "raises by 5", "lowers by 10", "-4 to +6"]),
        (COUNT, ["3 for each unit of years", "Rate ratio", "raises × 2.00", "2 times its mean"]),
        (
            TIME,
            [
                "18.1% by y = 100",
                "39.3% by y = 400",
                "Hazard ratio",
                "lowers × 0.50",
                "the same at all times",
            ],
        ),
    ],
)
def test_terms_read_in_the_outcomes_own_measure(model, phrases):
    assert [phrase for phrase in phrases if phrase not in str(Model(model))] == []


def test_a_number_is_scored_by_its_errors(tmp_path):
    files = save(tmp_path, NUMBER, HEADER, ROWS)
    scores = json.loads(invoke("evaluate", *files, "--json").stdout)
    assert (scores.pop("reasons"), scores.pop("warnings")) == ({}, [])
    # The errors are 4, -5 and 7.
    assert scores == pytest.approx(
        {"version": 1, "outcome": "number", "rows": 3, "unlabelled_rows": 1}
        | {"r2": 1 - 30 / np.var([104, 90, 122]), "rmse": 30**0.5, "mae": 16 / 3}
        | {"interval_coverage": 1 / 3}
    )
    assert "RMSE 5.477" in " ".join(invoke("evaluate", *files).stdout.split())


def test_a_count_is_scored_by_its_deviance():
    truth, means = np.array([2, 8, 11, 3]), np.array([3, 6, 12, 3])
    one_rate = FRAME.years.to_numpy() * truth.sum() / FRAME.years.sum()
    deviance, null = ((truth * np.log(truth / m) - truth + m).sum() for m in (means, one_rate))
    scores = Model(COUNT).evaluate(FRAME.assign(y=truth))
    assert scores["deviance_explained"] == pytest.approx(1 - deviance / null)
    assert scores["observed_expected"] == pytest.approx(1)


def test_a_time_is_scored_by_its_concordance():
    scores = Model(TIME).evaluate(FRAME.assign(age=[50, 50, 80, 50], y=[100, 400, 50, 20]))
    assert (scores["events"], scores["concordance"]) == (2, 1)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 9)), min_size=1))
def test_concordance_is_the_share_of_comparable_pairs_in_the_right_order(rows):
    pairs = [
        (risk > other) + (risk == other) / 2
        for time, event, risk in rows
        for later, ended, other in rows
        if event and (later > time or (later == time and not ended))
    ]
    found = concordance(*map(np.array, zip(*rows, strict=True)))
    assert found == (pytest.approx(np.mean(pairs)) if pairs else None)
