"""The scores and the description of numbers, counts and times, against those of the pooled rows."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import arguendo
from support.cohorts import PREDICTORS, SETTINGS, cohort, dealt
from support.survival import concordance, cox, kaplan_meier

NAMED = {"include": PREDICTORS, "search": False}
LEADING = {"number": "r2", "count": "deviance_explained", "time": "concordance"}
every_outcome = pytest.mark.parametrize("outcome", SETTINGS)


@cache
def model_of(outcome):
    return arguendo.learn([cohort(outcome, 300)], **SETTINGS[outcome], guidance=NAMED).model


def values(figures):
    return {
        name: found["value"] for name, found in figures.items() if isinstance(found, dict) and found
    }


@pytest.mark.parametrize("outcome", ["number", "count"])
def test_errors_are_those_of_the_pooled_rows_overall_by_site_and_by_subgroup(outcome):
    model, table = model_of(outcome), cohort(outcome, 400, seed=1, shift=0.2)
    found = arguendo.validate(model, dealt(table, 3), subgroups="smoker").validation
    smokers = next(part for name, part in found["subgroups"].items() if "yes" in name)
    for figures, rows in [
        (found["overall"], table),
        (found["sites"]["site-1"], table[::3]),
        (smokers, table[table.smoker == "yes"]),
    ]:
        exact, told = model.evaluate(rows), values(figures)
        shared = told.keys() & exact.keys()
        assert {LEADING[outcome], "rmse", "mae"} < shared
        assert {n: told[n] for n in shared} == pytest.approx(
            {n: exact[n] for n in shared}, abs=1e-4
        )
    groups, target = found["calibration"], SETTINGS[outcome]["target"]
    assert sum(g["rows"] * g["observed"]["value"] for g in groups) == pytest.approx(
        table[target].sum()
    )


def test_without_an_exposure_the_deviance_explained_is_scikit_learns():
    table = cohort("count", 300).drop(columns="years")
    result = arguendo.learn(dealt(table, 2), "visits", outcome="count", guidance=NAMED)
    exact = metrics.d2_tweedie_score(table.visits, result.model.predict(table), power=1)
    assert values(result.validation["overall"])["deviance_explained"] == pytest.approx(
        exact, abs=1e-4
    )


@pytest.mark.parametrize("rounding", [0.01, 365])
def test_concordance_and_calibration_from_bins_are_close_to_the_exact_ones(rounding):
    model, table = model_of("time"), cohort("time", 500, seed=1, shift=0.3)
    table["days"] = np.ceil(table.days / rounding) * rounding
    found = arguendo.validate(model, dealt(table, 4), at=730).validation
    told, ratios = values(found["overall"]), model.predict(table)
    exact = concordance(table, ratios)
    assert told["concordance"] == pytest.approx(exact, abs=0.005)
    own = concordance(table[::4], ratios[::4])
    assert values(found["sites"]["site-1"])["concordance"] == pytest.approx(own, abs=1e-4)
    observed = 1 - kaplan_meier(table, 730)
    expected = model.predict_risk(table, 730).to_numpy().mean()
    assert told["observed_expected"] == pytest.approx(observed / expected, abs=0.01)
    if rounding < 1:
        (slope,) = cox(table, np.log(ratios)).params
        assert told["calibration_slope"] == pytest.approx(slope, abs=0.02)

    lowest, *_, highest = found["survival"]
    assert sum(curve["rows"] for curve in found["survival"]) == 500
    rows = table.loc[ratios.nlargest(highest["rows"]).index]
    curve = kaplan_meier(rows, highest["times"])
    assert highest["survival"] == pytest.approx(curve, abs=0.02)
    assert lowest["risk"] < highest["risk"]
    if rounding < 1:
        assert np.histogram(table.days[table.died == 1], [0, *lowest["times"]])[0].min() >= 5


@every_outcome
def test_a_cross_validated_run_reports_its_measure_with_plots(outcome, tmp_path):
    sites = dealt(cohort(outcome, 240), 3)
    result = arguendo.learn(sites, **SETTINGS[outcome], guidance=NAMED, validate="sites")
    found = result.validation
    fair, apparent = (
        values(found["overall"])[LEADING[outcome]],
        found["cross_validation"]["apparent"],
    )
    assert apparent - 0.1 < fair < apparent + 0.005
    assert not result.warnings
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"{fair:.3f}" in page
    assert "possible outcomes" not in page
    assert (tmp_path / "figure-calibration.svg").exists()
    assert (tmp_path / "figure-survival.svg").exists() == (outcome == "time")


@every_outcome
def test_under_noise_the_interval_holds_the_exact_measure(outcome):
    model, table = model_of(outcome), cohort(outcome, 4000, seed=2)
    schema = {"columns": {"pressure": {"range": [90, 170]}, "visits": {"range": [0, 50]}}}
    found = arguendo.validate(model, dealt(table, 2), epsilon=8, schema=schema).validation
    estimate, exact = found["overall"][LEADING[outcome]], model.evaluate(table)[LEADING[outcome]]
    width = estimate["high"] - estimate["low"]
    assert width < 0.3
    assert abs(estimate["value"] - exact) < 1.5 * width
    assert not found["sites"]


@every_outcome
def test_a_description_has_the_target_and_divides_a_time_by_its_event(outcome):
    table, target = cohort(outcome, 300), SETTINGS[outcome]["target"]
    result = arguendo.describe(dealt(table, 2), **SETTINGS[outcome])
    found = result.description
    assert found["overall"]["columns"][target]["mean"] == pytest.approx(
        table[target].mean(), rel=1e-3
    )
    sizes = [part["rows"] for part in found["by_class"].values()]
    assert sizes == (np.bincount(table.died).tolist() if outcome == "time" else [])
    assert isinstance(result.tables["by-site"], pd.DataFrame)
    assert not result.warnings


def test_a_site_that_records_years_for_days_is_warned_of():
    sites = dealt(cohort("time", 450), 3)
    sites[0] = sites[0].assign(days=sites[0].days / 365)
    assert any(
        "'days'" in warning for warning in arguendo.describe(sites, **SETTINGS["time"]).warnings
    )


def test_options_of_another_outcome_are_refused():
    with pytest.raises(arguendo.InputError, match="needs a model of classes"):
        arguendo.validate(model_of("count"), [cohort("count", 50)], thresholds=0.2)
    with pytest.raises(arguendo.InputError, match="--at needs a model of a time"):
        arguendo.validate(model_of("count"), [cohort("count", 50)], at=3)
