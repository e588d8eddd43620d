"""Scores under noise, against scikit-learn and arithmetic on rows that are unlike the model's."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import arguendo
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.families.count import Count
from arguendo_core.families.number import Number
from arguendo_core.families.survival import Survival
from arguendo_core.model.linear import LinearTerm
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.validation.survival import concordance
from support.cohorts import dealt
from support.risks import MODEL, PUBLIC, rows
from support.scoring import examples_in, scores

SCHEMA = Schema("y", ("y",), (Column("x", Kind.NUMBER), Column("years", Kind.NUMBER)))


def model_of(family, intercept, weight):
    linear = (LinearTerm("x", -50, 50, 0, (weight,)),)
    own = {"default": "y", "intercepts": (intercept,), "shares": (), "family": family}
    return replace(MODEL, schema=SCHEMA, linear=linear, **own)


def examples_of(x, outcomes, years=None):
    columns = {"x": Numbers(x), "years": Numbers(np.ones(len(x)) if years is None else years)}
    labels = Categories(np.zeros(len(x), np.int32), ("y",))
    outcomes = np.array(outcomes, dtype=float)
    return Examples(Table(columns, len(x)), labels, np.arange(len(x)), outcomes=outcomes)


# Each gives a model, its rows, and an oracle's figures of those.


def number(rng, size, shift=0, skewed=False):
    x = rng.normal(size=size)
    predicted = 130 + 6 * x
    y = predicted + shift + 4 * (rng.lognormal if skewed else rng.normal)(size=size)
    truth = {
        "r2": metrics.r2_score(y, predicted),
        "rmse": math.sqrt(metrics.mean_squared_error(y, predicted)),
        "mae": metrics.mean_absolute_error(y, predicted),
    }
    return model_of(Number(residuals=(-8, 8)), 130, 6), examples_of(x, [y]), truth


def count(rng, size, times=1, rate=2):
    x, years = rng.normal(size=size).round(1), rng.integers(1, 5, size) * 1.0
    predicted = rate * years * np.exp(0.6 * x)
    y = rng.poisson(times * predicted)
    truth = {"observed_expected": y.sum() / predicted.sum(), "mae": np.abs(y - predicted).mean()}
    model = model_of(Count(exposure="years", dispersion=1), math.log(rate), 0.6)
    return model, examples_of(x, [y, years], years), truth


def time(rng, size, times=1, tied=False):
    x = rng.integers(0, 2, size) * 1.0 if tied else rng.normal(size=size)
    death, end = rng.exponential(1000 / times / np.exp(0.8 * x)), rng.uniform(200, 2000, size)
    days, died = np.minimum(death, end), death <= end
    family = Survival(event="died", times=(100, 250, 500, 900), hazards=(0.001,) * 4)
    truth = {"concordance": concordance(days, died, x)}
    return model_of(family, 0, 0.8), examples_of(x, [days, died]), truth


def risk(rng, size, mean=0, spread=1, slope=1):
    x = rng.normal(mean, spread, size)
    risks, ill = expit(x - 1), rng.random(size) < expit(slope * (x - 1))
    truth = {
        "auc": metrics.roc_auc_score(ill, risks),
        "observed_expected": ill.mean() / risks.mean(),
        "log_loss": metrics.log_loss(ill, risks),
    }
    frame = pd.DataFrame({"x": x, "class": np.where(ill, "yes", "no")})
    return MODEL, examples_in(MODEL, frame), truth


STUDIES = {
    "a number": (number, {}),
    "a number shifted by 30": (number, {"shift": 30}),
    "a number shifted by 3,000 deviations": (number, {"shift": 12_000}),
    "a skewed number": (number, {"skewed": True}),
    "a doubled rate": (count, {"times": 2}),
    "a halved rate": (count, {"times": 0.5}),
    "ten times the rate": (count, {"times": 10}),
    "a time": (time, {}),
    "a time with ten times the hazard": (time, {"times": 10}),
    "a time with a halved hazard and tied risks": (time, {"times": 0.5, "tied": True}),
    "risks": (risk, {}),
    "risks that hardly vary": (risk, {"spread": 0.2, "slope": 3, "mean": 1}),
    "risks far under the model's": (risk, {"mean": -2.5}),
}


def estimates(study, size, epsilon, draws):
    """By measure: the value, the low and the high end, less the oracle's figure, of each draw."""
    (make, settings), rng, found = STUDIES[study], np.random.default_rng(0), {}
    for _ in range(draws):
        model, examples, truth = make(rng, size, **settings)
        overall = scores(model, examples, rng, rho_for(epsilon, 1e-6)).validation.overall
        for name, value in truth.items():
            if told := getattr(overall, name):
                found.setdefault(name, []).append(
                    np.array([told.value, told.low, told.high]) - value
                )
    return {name: np.transpose(lines) for name, lines in found.items()}, truth


@pytest.mark.parametrize("study", STUDIES)
def test_a_large_study_gets_the_oracles_figures_however_unlike_the_model_it_is(study):
    # A long tail needs far limits, whose noise one draw cannot tell from a bias.
    found, truth = estimates(study, 20_000, epsilon=4, draws=4 if "skewed" in study else 1)
    for name, value in truth.items():
        errors, lows, highs = found[name]
        assert lows.max() < 0 < highs.min(), name
        error = errors.mean()
        # A long tail leaves a share of the variance unsure.
        assert abs(error) < (0.15 if "skewed" in study else 0.03) * max(abs(value), 0.5), name


def test_a_tail_that_the_look_missed_leaves_no_rmse():
    """A tenth of the rows have costs, which are too scattered for any cell to stand out."""
    rng, model = np.random.default_rng(0), model_of(Number(residuals=(-8, 8)), 4, 0)
    for _ in range(5):
        costs = (rng.random(600) < 0.1) * 20 * rng.lognormal(0, 1.2, 600)
        found = scores(model, examples_of(np.zeros(600), [costs]), rng, rho_for(4, 1e-6))
        assert found.validation.overall.reasons["rmse"] == "noise"


def test_a_few_hundred_rows_have_an_r2():
    found, _ = estimates("a number", 500, epsilon=4, draws=10)
    errors, lows, highs = found["r2"]
    assert len(errors) >= 9
    assert np.median(highs - lows) < 0.5


def test_events_that_noise_hides_give_no_figure_in_place_of_a_wrong_one():
    rng, rho = np.random.default_rng(0), rho_for(1, 1e-6)
    for _ in range(10):
        model, examples, _ = count(rng, 800, rate=0.003)
        overall = scores(model, examples, rng, rho).validation.overall
        assert not (overall.observed_expected or overall.rmse or overall.deviance_explained)
    model, examples, _ = risk(rng, 800, mean=-4)
    overall = scores(model, examples, rng, rho).validation.overall
    assert not (overall.auc or overall.calibration_intercept or overall.observed_expected)


def test_validate_finds_a_doubled_rate_and_a_shift_of_30_at_real_sites():
    rng = np.random.default_rng(0)
    for (model, examples, _), name, truth in (
        (count(rng, 4000, times=2), "observed_expected", 2),
        (number(rng, 4000, shift=30), "rmse", math.hypot(30, 4)),
    ):
        columns = {name: cells.values for name, cells in examples.table.columns.items()}
        frame = pd.DataFrame(columns | {"y": examples.outcomes[0]})
        result = arguendo.validate(arguendo.Model(model), dealt(frame, 2), epsilon=4)
        assert result.validation["overall"][name]["value"] == pytest.approx(truth, rel=0.04)


def test_held_out_rows_are_scored_as_finely_as_by_a_run_of_their_own():
    sites = dealt(rows(4000, 0).drop(columns="sex"), 2)
    result = arguendo.learn(sites, "class", epsilon=1, holdout=0.2)
    auc = result.validation["overall"]["auc"]
    fair = result.model.evaluate(rows(20_000, 1))["auc"]
    assert auc["high"] - auc["low"] < 0.2
    assert abs(auc["value"] - fair) < auc["high"] - auc["low"]


def test_a_small_study_spends_nothing_on_scores_of_its_training_rows():
    result = arguendo.learn([rows(200, 0)], "class", epsilon=1)
    assert result.validation is None
    assert any("--holdout" in note for note in result.metrics["notes"])


def test_cross_validation_is_refused_with_the_way_out():
    with pytest.raises(arguendo.ArguendoError, match="--exact"):
        arguendo.learn([rows(50, 0)], "class", epsilon=1, validate="folds")


@pytest.mark.parametrize("column", ["sex", "coded", "age"])
def test_subgroups_by_any_kind_of_column_need_no_schema(column):
    frame = rows(6000, 0)
    frame["coded"], frame["age"] = (frame.sex == "M") + 1, 40 + frame.index % 40
    result = arguendo.validate(PUBLIC, dealt(frame, 2), epsilon=4, subgroups=column)
    auc = metrics.roc_auc_score(frame["class"] == "yes", frame.x)
    parts = [part for part in result.validation["subgroups"].values() if part["auc"]]
    assert len(parts) == (4 if column == "age" else 2)
    assert sum(part["rows"] for part in parts) == pytest.approx(6000, abs=50)
    assert [part["auc"]["value"] for part in parts] == pytest.approx([auc] * len(parts), abs=0.06)
