"""A number's or a count's errors are a sandwich's just where the family's variance is wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import arguendo

NAMED = {"include": ["dose", "ward"], "search": False}


@pytest.mark.parametrize("site_effects", [False, True])
@pytest.mark.parametrize(("growth", "kind"), [(0, "nonrobust"), (1, "HC3")])
def test_the_errors_of_a_number_are_hc3_if_its_spread_grows(growth, kind, site_effects):
    rng, site = np.random.default_rng(0), np.arange(300) % 3
    table = pd.DataFrame(
        {"dose": rng.normal(size=300).round(2), "ward": (rng.random(300) < 0.2) * 1}
    )
    spread = np.exp(growth * (0.4 * table.dose + table.ward))
    table["cost"] = table.dose + site + spread * rng.normal(size=300)
    sites = [table[site == own] for own in range(3)]
    model = arguendo.learn(
        sites, "cost", outcome="number", guidance=NAMED, site_effects=site_effects
    ).model._model
    levels = np.eye(3)[site] if site_effects else np.ones(300)
    oracle = sm.OLS(table.cost.values, np.c_[table[NAMED["include"]], levels]).fit(cov_type=kind)
    errors = [term.errors[0] for term in (*model.linear, *model.rules)]
    assert errors == pytest.approx(oracle.bse[:2], rel=0.005)
    assert model.family.robust == (kind == "HC3")
