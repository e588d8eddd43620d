"""A few wild rows are left out and told of, and a heavy tail loses none."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import arguendo
from arguendo_core.statistics.wild import BANDS, counted, fence
from support.cohorts import PREDICTORS, SETTINGS, cohort, dealt

NAMED = {"include": PREDICTORS, "search": False}


def learned(outcome, table, sites=2, **settings):
    return arguendo.learn(dealt(table, sites), **SETTINGS[outcome], **settings)


def spoilt(table, rows, **cells):
    table = table.astype(dict.fromkeys(cells, float))
    table.loc[rows, list(cells)] = list(cells.values())
    return table


def told(result):
    return [warning for warning in result.warnings if "wild row" in warning]


def oracle(outcome, table):
    design = sm.add_constant(table[PREDICTORS].assign(smoker=(table.smoker == "yes") * 1.0))
    if outcome == "number":
        return sm.OLS(table.pressure, design).fit()
    return sm.GLM(table.visits, design, sm.families.Poisson(), exposure=table.years).fit()


@pytest.mark.parametrize(
    ("outcome", "rows", "cells"),
    [
        ("count", [7], {"visits": 990}),
        ("count", [7, 9, 11], {"visits": 1e15}),
        ("count", [7], {"visits": 2, "years": 1e-5}),
        ("count", [7], {"years": 1e6}),
        ("count", [7, 9, 11, 13, 15, 17], {"visits": 1e9}),
        ("count", [7], {"age": 6000}),
        ("number", [7], {"pressure": 1300}),
        ("number", [7, 9], {"pressure": -3.4e38}),
        ("number", [7], {"dose": -250}),
        ("number", [7, 9, 11, 13, 15], {"age": 1e30}),
    ],
)
def test_a_named_fit_is_that_of_the_rows_that_are_not_wild(outcome, rows, cells, caplog):
    table = cohort(outcome, 300)
    result, others = (
        learned(outcome, spoilt(table, rows, **cells), guidance=NAMED),
        table.drop(rows),
    )
    expected = oracle(outcome, others).fittedvalues
    assert result.model.predict(others).to_numpy() == pytest.approx(expected, rel=0.002)
    assert result.metrics["rows_total"] == len(others)
    (warning,) = told(result)
    assert f"out {len(rows) if len(rows) >= 5 else 'fewer than 5'} wild rows" in warning
    assert "site-2" in warning
    assert "site-1" not in warning
    assert all(repr(column) in warning for column in cells)
    assert (repr(SETTINGS[outcome]["target"]) in warning) == cells.keys().isdisjoint(PREDICTORS)
    assert "as wild: row 4" in caplog.text


def test_a_wild_value_in_a_named_predictor_does_not_flatten_an_odds_ratio():
    table = cohort("number", 400)
    table["high"] = np.where(table.pop("pressure") > 127, "yes", "no")
    row = table.index[table.high == "no"][0]
    result = arguendo.learn([spoilt(table, [row], age=700)], "high", guidance=NAMED)
    others = table.drop(row)
    design = sm.add_constant(others[PREDICTORS].assign(smoker=(others.smoker == "yes") * 1.0))
    expected = sm.Logit(others.high == "yes", design).fit(disp=0).predict()
    assert np.asarray(result.model.predict_proba(others))[:, 1] == pytest.approx(
        expected, abs=0.002
    )


@pytest.mark.parametrize(
    ("outcome", "cells"),
    [("number", {"pressure": -1e12}), ("count", {"visits": 3, "years": 0.00003})],
)
def test_a_search_finds_the_model_that_it_would_without_a_wild_row(outcome, cells):
    table = cohort(outcome, 200)
    result = learned(outcome, spoilt(table, [7], **cells), 1)
    clean = learned(outcome, table.drop(7), 1)
    assert result.model.predict(table).equals(clean.model.predict(table))
    assert result.metrics["terms"] >= 3
    assert (len(told(result)), told(clean)) == (1, [])


@pytest.mark.parametrize("seed", range(2))
def test_two_claims_in_one_day_do_not_erase_a_model_of_rare_claims(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"urban": rng.integers(0, 2, 800), "years": rng.uniform(0.2, 1, 800)})
    table["claims"] = rng.poisson(0.6 * table.years * 1.7**table.urban)
    settings = {"outcome": "count", "exposure": "years"}
    result = arguendo.learn([spoilt(table, [3], claims=2, years=1 / 365)], "claims", **settings)
    sums = table.drop(3).groupby("urban").sum()
    rates = result.model.predict(pd.DataFrame({"urban": [0, 1], "years": 1}))
    assert rates.to_numpy() == pytest.approx(sums.claims / sums.years, rel=0.05)
    assert len(told(result)) == 1


def test_cross_validation_scores_only_the_rows_that_are_not_wild():
    table = cohort("number", 100)
    settings = {"guidance": NAMED, "validate": "folds"}
    result = learned("number", spoilt(table, [7], pressure=1e6), 1, **settings)
    assert result.validation == learned("number", table.drop(7), 1, **settings).validation


def test_with_site_effects_a_tiny_site_with_a_far_baseline_loses_no_row():
    sites = [cohort("number", 200), cohort("number", 3, seed=1, shift=100)]
    result = arguendo.learn(sites, **SETTINGS["number"], guidance=NAMED, site_effects=True)
    assert (told(result), result.metrics["rows_total"]) == ([], 203)


def test_a_far_row_that_the_other_rows_predict_is_kept():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 2, 199), 4)
    table = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1.5 * x))})
    guidance = {"include": ["x"], "search": False}
    result = arguendo.learn([table], "y", outcome="count", guidance=guidance)
    assert (told(result), result.metrics["rows_total"]) == ([], 200)


@pytest.mark.parametrize("guidance", [None, NAMED])
@pytest.mark.parametrize("share", [0.003, 0.06, 1])
def test_a_model_of_a_skewed_or_mostly_zero_cost_keeps_its_mean(share, guidance):
    def costs(rows, seed):
        rng = np.random.default_rng(seed)
        spent = rng.lognormal(8, 1.5, rows) * (rng.permutation(rows) < share * rows)
        return cohort("number", rows, seed).assign(pressure=spent.round())

    table, new = costs(1000, 0), costs(5000, 1)
    result = learned("number", table, 1, guidance=guidance)
    assert not told(result)
    assert result.model.predict(table).mean() == pytest.approx(table.pressure.mean(), rel=0.001)
    low, high = result.model.predict_interval(new).to_numpy().T
    assert 0.92 < new.pressure.between(low, high).mean() <= max(0.98, 1 - share)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, rows: rng.lognormal(0, 2, rows),
        lambda rng, rows: rng.pareto(2, rows),
        lambda rng, rows: rng.standard_t(3, rows),
        lambda rng, rows: rng.negative_binomial(0.2, 0.02, rows),
        lambda rng, rows: rng.lognormal(0, 1.5, rows) * (rng.random(rows) < 0.05),
    ],
)
def test_a_heavy_tail_is_seldom_taken_for_a_wild_row(draw):
    rng = np.random.default_rng(0)
    samples = [draw(rng, rows) for rows in (30, 200, 2000) for _ in range(200)]
    fences = [fence(counted(y - y.mean()), np.count_nonzero(y)) for y in samples]
    assert np.mean(np.array(fences) < BANDS) <= 0.01


def test_a_rare_count_is_seldom_taken_for_a_wild_predictor():
    rng = np.random.default_rng(0)
    fences = [fence(counted(rng.negative_binomial(0.05, 0.5, 200))) for _ in range(1000)]
    assert np.mean(np.array(fences) < BANDS) <= 0.01


def test_negative_binomial_counts_lose_no_row():
    table = cohort("count", 600)
    rng = np.random.default_rng(0)
    table["visits"] = rng.poisson(oracle("count", table).fittedvalues * rng.gamma(0.2, 5, 600))
    result, expected = learned("count", table, guidance=NAMED), oracle("count", table).fittedvalues
    assert result.model.predict(table).to_numpy() == pytest.approx(expected, rel=0.002)


def test_a_value_too_large_for_any_sum_is_put_down_to_its_own_site():
    with pytest.raises(arguendo.InputError, match=r"site site-2: .* too large"):
        learned("number", spoilt(cohort("number", 100), [7], pressure=1e300), guidance=NAMED)


@pytest.mark.parametrize("share", [0.06, 1])
def test_a_search_makes_no_rule_of_a_heavy_tails_largest_values(share):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        spent = rng.lognormal(8, 1.5, 1000) * (rng.random(1000) < share)
        table = cohort("number", 1000, seed + 9).assign(pressure=spent.round())
        result = learned("number", table, 1)
        assert any("no signal" in warning for warning in result.warnings)
        assert result.model.predict(table).std() < 0.2 * table.pressure.mean()


def test_rare_large_costs_count_towards_the_mean_and_are_told_of():
    table = spoilt(cohort("number", 600), range(8), pressure=5000)
    result = learned("number", table, 1, guidance=NAMED)
    assert result.model.predict(table).mean() == pytest.approx(table.pressure.mean(), rel=0.001)
    assert any("small group of rows, 'pressure'" in warning for warning in result.warnings)


@pytest.mark.parametrize(("outcome", "factor"), [("number", 1000), ("count", 30)])
def test_a_small_group_that_lies_far_out_gets_its_term(outcome, factor):
    table, target = cohort(outcome, 800), SETTINGS[outcome]["target"]
    table["ward"] = np.where(table.index < 7, "intensive", np.where(table.index % 2, "a", "b"))
    table.loc[:6, target] *= factor
    result = learned(outcome, table, 1)
    assert not told(result)
    assert result.model.predict(table[:7]).sum() == pytest.approx(table[target][:7].sum(), rel=0.1)


def test_a_wild_row_is_left_out_in_place_of_a_further_one_that_proves_honest():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 2, 198), [0.1, 4.2])
    table = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1.5 * x))})
    settings = {"outcome": "count", "guidance": {"include": ["x"], "search": False}}
    model = arguendo.learn([spoilt(table, [198], y=70)], "y", **settings).model
    others = table.drop(198)
    expected = sm.GLM(others.y, sm.add_constant(others.x), sm.families.Poisson()).fit().fittedvalues
    assert model.predict(others).to_numpy() == pytest.approx(expected, rel=0.005)


@cache
def model_of(outcome):
    return learned(outcome, cohort(outcome, 300), 1, guidance=NAMED).model


@pytest.mark.parametrize(
    ("outcome", "cells"),
    [
        ("number", {"pressure": -13000}),
        ("number", {"age": 6500}),
        ("count", {"years": 1e6}),
        ("time", {"age": 650}),
    ],
)
def test_a_validation_is_that_of_the_rows_that_are_not_wild(outcome, cells):
    table, model = cohort(outcome, 200, seed=1), model_of(outcome)
    result = arguendo.validate(model, [spoilt(table, [7], **cells)])
    assert result.validation == arguendo.validate(model, [table.drop(7)]).validation
    (warning,) = told(result)
    assert all(repr(column) in warning for column in cells)
    assert not any("other units" in warning for warning in result.warnings)


def test_a_validation_shows_a_tiny_site_whose_rows_are_all_far_from_the_model():
    sites = [cohort("number", 200, seed=1), cohort("number", 3, seed=2, shift=100)]
    result = arguendo.validate(model_of("number"), sites)
    assert (told(result), result.validation["overall"]["rows"]) == ([], 203)


@pytest.mark.parametrize(("outcome", "value"), [("number", 130), ("count", 0)])
@pytest.mark.parametrize("rows", [3, 40])
def test_a_validation_of_a_constant_target_loses_no_row(outcome, value, rows):
    table = cohort(outcome, rows, seed=1).assign(**{SETTINGS[outcome]["target"]: value})
    result = arguendo.validate(model_of(outcome), [table])
    assert (told(result), result.metrics["rows_total"]) == ([], rows)


def test_a_wild_row_is_not_scored_if_it_is_held_out():
    table, settings = cohort("number", 200), {"guidance": NAMED, "holdout": 0.5}
    result = learned("number", spoilt(table, [0, 1, 2, 3], pressure=13000), 1, **settings)
    assert result.metrics["rows_total"] + result.metrics["rows_held_out"] == 196
    assert result.metrics["rows_held_out"] < 100
    assert result.validation["overall"]["rmse"]["value"] == pytest.approx(4, rel=0.2)


def test_evaluate_scores_every_row_and_tells_of_one_that_makes_up_the_errors():
    table, model = spoilt(cohort("count", 200, seed=1), [7], years=1e6), model_of("count")
    (warning,) = model.evaluate(table)["warnings"]
    assert "errors of 1 row " in warning
