"""One module and one line of registration make a new kind of outcome."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from made_up_cost import Cost
from sklearn.metrics import d2_tweedie_score

import arguendo
from arguendo_core.families import FAMILIES
from support.cli import invoke

COST = {"target": "cost", "outcome": "cost"}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "cost", Cost)


def bills(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 90, rows),
            "noise": rng.random(rows).round(3),
            "surgery": rng.choice(["no", "yes"], rows, p=[0.7, 0.3]),
        }
    )
    means = 800 * np.exp(0.015 * (table.age - 50) + 0.9 * (table.surgery == "yes"))
    return table.assign(cost=rng.gamma(3, means / 3).round(2)), means


TRAIN, (TEST, TRUE_MEANS) = bills(6000, 0)[0], bills(3000, 1)
SITES = [TRAIN[site::3] for site in range(3)]


def explained(means):
    return d2_tweedie_score(TEST.cost, means, power=2)


def test_named_predictors_give_the_gamma_regression_of_statsmodels():
    guidance = {"include": ["age", "surgery"], "search": False}
    model = arguendo.learn(SITES, **COST, guidance=guidance).model
    design = np.c_[np.ones(len(TRAIN)), TRAIN.age, TRAIN.surgery == "yes"]
    oracle = sm.GLM(TRAIN.cost, design, sm.families.Gamma(sm.families.links.Log())).fit()
    assert model.predict(TRAIN).to_numpy() == pytest.approx(oracle.fittedvalues, rel=2e-3)
    (slope,), (rule,) = model._model.linear, model._model.rules
    assert [*slope.errors, *rule.errors] == pytest.approx(oracle.bse[1:].tolist(), rel=0.01)
    assert model._model.family.dispersion == pytest.approx(oracle.scale, rel=0.01)


@pytest.mark.parametrize("noise", [{}, {"epsilon": 4}], ids=["exact", "noisy"])
def test_it_learns_and_is_scored_shown_and_saved(noise, tmp_path):
    result = arguendo.learn(SITES, **COST, **noise, holdout=0.2)
    predicted = result.model.predict(TEST)
    assert explained(predicted) > explained(TRUE_MEANS) - 0.02
    assert predicted.mean() == pytest.approx(TEST.cost.mean(), rel=0.06)

    assert result.model.evaluate(TEST)["deviance_explained"] == pytest.approx(explained(predicted))
    scored = arguendo.validate(result.model, [TEST[:1500], TEST[1500:]], **noise).validation
    estimate = scored["overall"]["deviance_explained"]
    assert estimate["low"] < explained(predicted) < estimate["high"]

    result.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["family"]["outcome"] == "cost"
    assert arguendo.Model.load(tmp_path / "model.json").predict(TEST).equals(predicted)
    assert "The outcome is a cost" in (tmp_path / "report.html").read_text()
    shown = invoke("show", tmp_path / "model.json").stdout
    assert "Mean cost ratio" in shown
    assert "surgery" in shown

    query = invoke("export", tmp_path / "model.json", "--format", "sql").stdout
    with sqlite3.connect(":memory:") as database:
        TEST.to_sql("data", database)
        assert pd.read_sql(query, database).prediction.tolist() == pytest.approx(predicted.tolist())


def test_it_refuses_targets_in_its_own_words():
    with pytest.raises(arguendo.InputError, match="a cost is above 0"):
        arguendo.learn([TRAIN.assign(cost=TRAIN.cost.mask(TRAIN.index == 7, 0))], **COST)
