"""A fit with no search takes few round trips, and one a step is enough to reach the optimum."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import arguendo
from support.effects import OUTCOMES, study


def named(*columns):
    return {"include": list(columns), "search": False}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_fifteen_terms_take_at_most_twenty_round_trips_before_scoring(outcome):
    table = study(outcome, 600)
    extra = np.random.default_rng(1).normal(50, 10, (len(table), 5)).round(1)
    table = table.join(pd.DataFrame(extra).add_prefix("x"))
    formula = "rcs(age, 4) + ward + log(x0) + sex * x1 + x2 + I(x2 ** 2) + x3 * x4"
    sites = [table[own::3] for own in range(3)]
    metrics = arguendo.learn(sites, **OUTCOMES[outcome], formula=formula).metrics
    assert metrics["terms"] == 15
    assert metrics["round_trips_before_scoring"] <= 20
    assert metrics["round_trips_before_scoring"] < metrics["round_trips"]


def test_a_step_that_would_overflow_a_sites_sums_is_shortened():
    rng = np.random.default_rng(0)
    dose = np.append(rng.uniform(0, 1, 4996), [6, 7, 8, 9]).round(2)
    table = pd.DataFrame({"dose": dose, "y": rng.poisson(np.exp(np.minimum(5 * dose, 7) - 1))})
    result = arguendo.learn([table], "y", outcome="count", guidance=named("dose"))
    kept = table.head(result.metrics["rows_total"])
    oracle = sm.GLM(kept.y, sm.add_constant(kept.dose), sm.families.Poisson()).fit()
    assert result.model.terms.coefficient[1] == pytest.approx(oracle.params.dose, abs=0.002)


def test_a_term_with_no_effect_at_all_still_gets_the_errors_of_least_squares():
    table = pd.DataFrame({"arm": ["a", "b"] * 10, "y": np.repeat(np.arange(10.0), 2)})
    terms = arguendo.learn([table], "y", outcome="number", guidance=named("arm")).model.terms
    oracle = sm.OLS(table.y, sm.add_constant((table.arm == "b") * 1.0)).fit()
    assert terms.standard_error[1] == pytest.approx(oracle.bse.arm, rel=0.002)
