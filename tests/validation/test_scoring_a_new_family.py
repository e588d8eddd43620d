"""A log-linear family that says only its variance and its deviance is scored like any other."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import arguendo
from arguendo_core.families import FAMILIES
from arguendo_core.families.log_linear import LogLinear
from support.cohorts import dealt

NAMED = {"include": ["x"], "search": False}


class Cost(LogLinear):
    name = "cost"

    def variance(self, means):
        return means**2

    def deviance(self, observed, means):
        ratios = observed / means
        return 2 * (ratios - 1 - np.log(ratios))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "cost", Cost)


def bills(size, seed, level=500):
    rng = np.random.default_rng(seed)
    x, days = rng.uniform(-1, 1, size).round(2), rng.integers(1, 4, size)
    return pd.DataFrame({"x": x, "days": days, "cost": rng.gamma(4, level * np.exp(x) / 4)})


def test_its_deviance_explained_is_scikit_learns_in_a_run_a_job_and_evaluate():
    frame, other = bills(400, 0), bills(400, 1, level=800)
    result = arguendo.learn(dealt(frame, 2), "cost", outcome="cost", guidance=NAMED)
    job = arguendo.validate(result.model, dealt(other, 2))
    for rows, found in ((frame, result.validation), (other, job.validation)):
        exact = metrics.d2_tweedie_score(rows.cost, result.model.predict(rows), power=2)
        assert found["overall"]["deviance_explained"]["value"] == pytest.approx(exact, abs=1e-6)
        assert result.model.evaluate(rows)["deviance_explained"] == pytest.approx(exact)
        assert (found["outcome"], found["overall"]["events"]) == ("cost", None)
    assert "Deviance explained" in job.tables["performance"].to_string()


def test_with_an_exposure_it_is_compared_with_the_likeliest_single_rate():
    frame = bills(400, 0).eval("cost = cost * days")
    model = arguendo.learn([frame], "cost", outcome="cost", exposure="days", guidance=NAMED).model
    one_rate = frame.days * (frame.cost / frame.days).mean()
    left, null = (
        metrics.mean_gamma_deviance(frame.cost, means) for means in (model.predict(frame), one_rate)
    )
    assert model.evaluate(frame)["deviance_explained"] == pytest.approx(1 - left / null)


def test_under_noise_its_interval_is_near_the_exact_measure():
    model = arguendo.learn([bills(400, 0)], "cost", outcome="cost", guidance=NAMED).model
    frame = bills(8000, 2)
    overall = arguendo.validate(model, dealt(frame, 2), epsilon=8).validation["overall"]
    found, exact = overall["deviance_explained"], model.evaluate(frame)["deviance_explained"]
    assert abs(found["value"] - exact) < 1.5 * (found["high"] - found["low"]) < 0.3


def test_a_run_with_noise_scores_it():
    result = arguendo.learn(dealt(bills(8000, 3), 2), "cost", outcome="cost", epsilon=50)
    assert result.validation["noisy"]
    assert result.validation["overall"]["observed_expected"]["value"] == pytest.approx(1, abs=0.2)
