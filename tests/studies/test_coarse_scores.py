"""A formula's scores come from few sums about outcomes, and are still those of its rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from sklearn import metrics as oracle

import arguendo


def table(size, shift=0.0, slope=1.0, distinct=None):
    rng = np.random.default_rng(size)
    x = rng.integers(0, distinct, size) - 1.0 if distinct else rng.normal(size=size).round(2)
    ill = rng.logistic(size=size) < shift + slope * x
    return pd.DataFrame({"x": x, "y": np.where(ill, "yes", "no")})


STUDIES = {
    "plain": table(600),
    "tiny": table(24),
    "rare": table(900, shift=-3.5),
    "ties": table(200, distinct=3),
    "separated": table(80, slope=1e6),
}


def scored(rows):
    result = arguendo.learn([rows[::2], rows[1::2]], "y", formula="x")
    return result, result.validation


@pytest.mark.parametrize("rows", STUDIES.values(), ids=STUDIES)
def test_the_figures_and_every_point_of_the_curves_are_the_pooled_rows(rows):
    result, validation = scored(rows)
    event, figures = validation["event"], validation["overall"]
    truth = (rows.y == event).to_numpy()
    risks = result.model.predict_proba(rows)[event].to_numpy()
    assert figures["auc"]["value"] == pytest.approx(oracle.roc_auc_score(truth, risks), abs=1e-3)
    assert figures["log_loss"]["value"] == pytest.approx(oracle.log_loss(truth, risks), abs=1e-6)
    area, precision = figures["average_precision"], oracle.average_precision_score(truth, risks)
    assert area["value"] == pytest.approx(precision, abs=(area["high"] - area["low"]) / 4)
    if slope := figures["calibration_slope"]:  # as for any fit by maximum likelihood
        assert slope["value"] == pytest.approx(1, abs=0.01)
    assert (slope is None) == (rows is STUDIES["separated"])
    for decision in figures["decisions"][1:]:
        assert decision["flagged"] in (None, np.sum(risks >= decision["threshold"]))
    curves = validation["curves"][event]
    for point in curves["cutoffs"]:
        flagged = risks >= point["risk"] * 0.995 - 1e-6
        assert point["sensitivity"] == pytest.approx(flagged[truth].mean(), abs=0.02)
    ends = np.cumsum([group["rows"] for group in curves["calibration"]])[:-1]
    for group, own in zip(curves["calibration"], np.split(risks.argsort(), ends), strict=True):
        assert group["observed"]["value"] == pytest.approx(truth[own].mean(), abs=1e-6)
        assert group["risk"] == pytest.approx(risks[own].mean(), abs=1e-3)
    assert not validation["sites"]
    assert not any(site["scores"] for site in result.metrics["sites"].values())


def test_each_of_three_classes_has_its_own_auc():
    rows = table(300).assign(y=lambda rows: rows.y.where(rows.index % 3 > 0, "maybe"))
    result, validation = scored(rows)
    for label, risks in result.model.predict_proba(rows).items():
        area = validation["overall"]["classes"][label]["auc"]["value"]
        assert area == pytest.approx(oracle.roc_auc_score(rows.y == label, risks), abs=0.005)


def test_a_bands_mean_count_has_about_poissons_interval_where_it_exceeds_the_prediction():
    rng = np.random.default_rng(0)
    rows = table(300).assign(y=lambda rows: rng.poisson(np.exp(rows.x / 2 - 1)))
    result = arguendo.learn([rows], "y", formula="x", outcome="count")
    group = max(result.validation["calibration"], key=lambda g: g["observed"]["value"] / g["risk"])
    events = group["observed"]["value"] * group["rows"]
    exact = chi2.ppf([0.025, 0.975], [2 * events, 2 * events + 2]) / 2 / group["rows"]
    assert [group["observed"][end] for end in ("low", "high")] == pytest.approx(exact, rel=0.15)
