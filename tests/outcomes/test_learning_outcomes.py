"""Models of numbers, counts and times, against statsmodels and the known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.utils.estimator_checks import parametrize_with_checks

import arguendo
from support.cohorts import PREDICTORS, SETTINGS, cohort, dealt
from support.estimators import inapplicable_checks
from support.survival import cox, cox_risks, kaplan_meier

NAMED = {"include": PREDICTORS, "search": False}
every_outcome = pytest.mark.parametrize("outcome", SETTINGS)


def learned(outcome, sites, **settings):
    return arguendo.learn(sites, **SETTINGS[outcome], **settings).model


def design(table):
    return table[PREDICTORS].assign(smoker=(table.smoker == "yes") * 1.0)


def effects(model):
    """The weights of PREDICTORS, and their standard errors."""
    terms = [*model._model.linear, *model._model.rules]
    return np.array([(term.weights[0], term.errors[0]) for term in terms]).T


def test_named_predictors_of_a_number_give_least_squares():
    table = cohort("number", 400)
    exact = sm.OLS(table.pressure, sm.add_constant(design(table))).fit()
    model = learned("number", dealt(table, 3), guidance=NAMED)
    assert effects(model) == pytest.approx(np.array([exact.params[1:], exact.bse[1:]]), abs=0.002)
    assert model.predict(table).to_numpy() == pytest.approx(exact.fittedvalues, abs=0.01)


@pytest.mark.parametrize("unit", [1, 10**9])
def test_named_predictors_of_a_count_give_the_quasi_poisson_fit(unit):
    table = cohort("count", 400)
    table["visits"] *= unit
    rates = sm.GLM(
        table.visits, sm.add_constant(design(table)), sm.families.Poisson(), exposure=table.years
    )
    exact = rates.fit(scale="X2")
    model = learned("count", dealt(table, 3), guidance=NAMED)
    assert effects(model) == pytest.approx(np.array([exact.params[1:], exact.bse[1:]]), abs=0.002)
    assert model._model.family.dispersion == pytest.approx(exact.scale, rel=0.01)
    assert model.predict(table).to_numpy() == pytest.approx(exact.fittedvalues, rel=0.002)


def test_named_predictors_of_a_time_give_coxs_ratios_and_risks():
    table = cohort("time", 600)
    table.loc[0, ["days", "died"]] = 123_456, 0  # to Cox, this is just the longest time
    exact = cox(table, design(table))
    model = learned("time", dealt(table, 3), guidance=NAMED)
    weights, errors = effects(model)
    assert weights == pytest.approx(exact.params, rel=0.005)
    assert errors == pytest.approx(exact.bse, rel=0.005)
    risks = cox_risks(table, design(table), exact.params, 700)
    assert model.predict_risk(table, 700).to_numpy().ravel() == pytest.approx(risks, abs=0.03)


def test_censored_rows_count_for_as_long_as_they_were_followed():
    table = cohort("time", 900)
    survival = kaplan_meier(table, 1200)
    risks = learned("time", dealt(table, 2)).predict_risk(table, 1200)
    assert risks.to_numpy().mean() == pytest.approx(1 - survival, abs=0.02)


def test_the_interval_of_a_skewed_number_covers_new_rows_and_its_mean_is_kept():
    def skewed(rows, seed):
        table = cohort("number", rows, seed)
        return table.assign(
            pressure=table.age + 20 * np.random.default_rng(seed).lognormal(0, 1, rows)
        )

    table, test = skewed(3000, 5), skewed(5000, 6)
    model = learned("number", [table])
    low, high = model.predict_interval(test).to_numpy().T
    assert (test.pressure > high).mean() == pytest.approx(0.025, abs=0.01)
    assert test.pressure.between(low, high).mean() == pytest.approx(0.955, abs=0.02)
    assert model.predict(table).mean() == pytest.approx(table.pressure.mean(), rel=0.01)


@every_outcome
def test_no_signal_is_claimed_for_a_shuffled_outcome(outcome):
    table = cohort(outcome, 400)
    table[PREDICTORS] = cohort(outcome, 400, seed=9)[PREDICTORS]
    notes = arguendo.learn([table], **SETTINGS[outcome]).metrics["notes"]
    assert any("no signal was established" in note for note in notes)


@every_outcome
def test_site_effects_keep_the_sites_baselines_out_of_the_terms(outcome):
    sites = [cohort(outcome, 300, seed, shift) for seed, shift in enumerate([-0.6, 0, 0.6])]
    for site, share in zip(sites, [0.1, 0.5, 0.9], strict=True):
        site["ward"] = np.where(np.random.default_rng(3).random(300) < share, "east", "west")
    guidance = NAMED | {"include": [*PREDICTORS, "ward"]}
    model = learned(outcome, sites, guidance=guidance, site_effects=True)._model
    unit = 10 if outcome == "number" else 1
    (ward,) = (rated for rated in model.rules if rated.rule.body.conditions[0].column == "ward")
    assert abs(ward.weights[0]) < 0.2 * unit
    offsets = [baseline.offsets[0] / unit for baseline in model.site_effects.baselines]
    assert offsets - np.mean(offsets) == pytest.approx([-0.6, 0, 0.6], abs=0.15)


@every_outcome
def test_a_column_that_may_only_raise_the_prediction_never_lowers_it(outcome):
    table = cohort(outcome, 400)
    model = learned(outcome, [table], guidance={"increasing": ["dose", "age"]})
    assert (model.predict(table.assign(dose=table.dose + 1)) >= model.predict(table)).all()
    assert (model.predict(table.assign(age=table.age + 5)) > model.predict(table)).mean() > 0.8


def test_an_exposure_scales_the_prediction_and_is_in_no_term():
    table = cohort("count", 400)
    table["visits"] *= np.where(table.years > 2, 3, 1)
    model = learned("count", [table])
    assert model.predict(table.assign(years=2 * table.years)).equals(2 * model.predict(table))
    with pytest.raises(arguendo.InputError, match="years"):
        learned("count", [table], guidance={"include": ["years"]})


@pytest.mark.parametrize("values", [[7.5] * 40, [0] * 34 + [1e6] * 6, [1, 2, 3, 4, 5, 6, 70]])
def test_a_number_with_few_rows_or_values_gets_its_mean(values):
    table = pd.DataFrame({"x": np.arange(len(values)) % 2, "y": values})
    predicted = arguendo.learn([table], "y", outcome="number").model.predict(table)
    assert predicted.mean() == pytest.approx(np.mean(values), rel=0.01)


@parametrize_with_checks(
    [arguendo.RuleRegressor(max_rules=2, max_conditions=1)],
    expected_failed_checks=inapplicable_checks,
)
def test_the_regressor_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_regressor_learns_counts_at_sites():
    table = cohort("count", 300)
    X, y = table.drop(columns="visits"), table.visits
    regressor = arguendo.RuleRegressor("count", exposure="years").fit(X, y, sites=table.index % 2)
    assert regressor.predict(X).sum() == pytest.approx(y.sum(), rel=0.001)
    assert regressor.score(X, y) > 0.4
