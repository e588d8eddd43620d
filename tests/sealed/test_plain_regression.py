"""Named predictors on tables that are hard for a solver, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import arguendo


def named(*columns):
    return {"include": list(columns), "search": False}


@pytest.mark.parametrize("seed", [0, 6])
def test_a_column_and_its_square_get_the_likeliest_weights(seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 6, 100).round()
    table = pd.DataFrame({"age": age, "square": age**2})
    ill = (rng.random(100) < 1 / (1 + np.exp(1.2 - 0.06 * (age - 60)))) * 1
    result = arguendo.learn([table.assign(ill=ill)], "ill", guidance=named("age", "square"))
    oracle = sm.Logit(ill, sm.add_constant(table)).fit(disp=0)
    assert result.model.terms.coefficient[1:].tolist() == pytest.approx(oracle.params[1:], rel=0.03)
    assert not any("prior" in warning for warning in result.warnings)


def test_no_events_where_two_were_expected_is_no_finding():
    rng = np.random.default_rng(0)
    ward = np.where(np.arange(200) < 20, "b", "a")
    table = pd.DataFrame({"ward": ward, "falls": rng.poisson(0.1, 200) * (ward == "a")})
    terms = arguendo.learn([table], "falls", outcome="count", guidance=named("ward")).model.terms
    assert terms.low[1] < 1 < terms.high[1]


def test_a_site_far_from_the_others_leaves_the_weights_within_sites_as_they_are():
    rng, site = np.random.default_rng(0), np.arange(300) % 3
    table = pd.DataFrame({"dose": rng.normal(size=300).round(2)})
    table["level"] = table.dose + rng.normal(size=300) + 1000 * (site == 2)
    sites, settings = [table[site == own] for own in range(3)], {"site_effects": True}
    model = arguendo.learn(
        sites, "level", outcome="number", guidance=named("dose"), **settings
    ).model
    oracle = sm.OLS(table.level.values, np.c_[table.dose, np.eye(3)[site]]).fit()
    assert model.terms.coefficient[1] == pytest.approx(oracle.params[0], abs=0.001)


def test_a_recalibration_has_no_errors_however_the_residuals_vary():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(size=300).round(2)})
    table["cost"] = table.dose + np.exp(table.dose) * rng.normal(size=300)
    model = arguendo.learn([table], "cost", outcome="number", guidance=named("dose")).model
    assert arguendo.refit(model, [table], recalibrate=True).model.terms.standard_error.isna().all()


@pytest.mark.parametrize("order", [("entry", "leaving", "stay"), ("stay", "entry", "leaving")])
def test_of_two_ages_and_the_short_time_between_them_the_last_is_left_out(order):
    rng = np.random.default_rng(0)
    entry, stay = rng.normal(60, 12, 800).round(2), rng.uniform(0, 2, 800).round(2)
    table = pd.DataFrame({"entry": entry, "leaving": (entry + stay).round(2), "stay": stay})
    ill = (rng.random(800) < 1 / (1 + np.exp(6 - entry / 12 - stay))) * 1
    sites = [table.assign(ill=ill)[own::2] for own in range(2)]
    result = arguendo.learn(sites, "ill", guidance=named(*order))
    oracle = sm.Logit(ill, sm.add_constant(table[sorted(order[:2])])).fit(disp=0)
    assert result.model.terms.coefficient[1:].tolist() == pytest.approx(oracle.params[1:], rel=0.01)
    (warning,) = result.warnings
    assert f"cannot give its effect: {order[2]}." in warning
