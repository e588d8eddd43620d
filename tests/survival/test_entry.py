"""Late entry and start and stop rows, beside R's coxph."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from support.event_histories import (
    CODEBOOK,
    EFFECTS,
    aged,
    by_age,
    learned,
    sites_of,
    start_stop,
    weights_of,
)

STUDIES = {"age": by_age(600), "start and stop": start_stop(300).drop(columns="who")}


@pytest.mark.parametrize("strata", ["", "+ strata(site)"])
@pytest.mark.parametrize("study", STUDIES)
def test_the_weights_and_their_errors_are_coxs(in_r, study, strata):
    table = STUDIES[study]
    found = weights_of(learned(table, site_effects=bool(strata)).model._model)
    fit = f"f <- coxph(Surv(entry, time, event) ~ x + z {strata}, d)"
    wanted = in_r(f"{fit}; c(coef(f), sqrt(diag(vcov(f))))", table.assign(site=table.index % 3))
    assert found.ravel() == pytest.approx(wanted, abs=0.001)


@pytest.mark.slow
def test_the_heart_transplant_study_matches_coxph(in_r, data):
    table = pd.read_csv(data("studies/heart-transplant.csv")).rename(columns={"patient_id": "who"})
    named = {"include": ["age", "surgery", "transplant"], "search": False}
    fit = "f <- coxph(Surv(entry, time, event) ~ age + surgery + transplant, d, cluster = who)"
    wanted = in_r(f"{fit}; c(coef(f), sqrt(diag(vcov(f))))", table)
    found = weights_of(learned(table, guidance=named).model._model)
    assert found.ravel() == pytest.approx(wanted, rel=0.02, abs=2e-4)


@pytest.mark.slow
def test_a_search_never_uses_the_entry_and_its_model_is_validated_and_refitted_with_it():
    table = by_age(600)
    model = learned(table, guidance=None).model
    assert [*model._model.schema.by_name] == ["x", "z"]
    assert model.predict_risk(table[["x", "z"]], 70).notna().all(axis=None)
    scored = arguendo.validate(model, sites_of(table), at=70).validation["overall"]
    assert scored["observed_expected"]["value"] == pytest.approx(1, abs=0.15)
    assert arguendo.refit(model, sites_of(table)).model._model.family.entry == "entry"


def test_under_noise_nobody_has_a_hazard_long_before_the_first_entries():
    model = learned(by_age(3000), epsilon=4, schema=CODEBOOK).model._model
    weights, errors = weights_of(model)
    assert (np.abs(weights - [*EFFECTS.values()]) < 3 * errors).all()
    assert model.family.cumulative_hazard(30) == 0


def test_rows_with_no_time_at_risk_are_left_out_and_counted():
    table = by_age(200)
    table.loc[[0, 3], "entry"], table.loc[6, "entry"] = np.nan, table.time[6]
    metrics = learned(table).metrics
    assert (metrics["rows_total"], metrics["rows_unlabelled"]) == (197, 3)
    assert any("no time at risk" in note for note in metrics["notes"])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.assign(entry=t.entry + 9), {}, "the entry is after the exit in 'time'"),
        (lambda t: t, {"entry": "time"}, "--entry cannot be the target too"),
        (lambda t: t, {"entry": "start"}, "no column 'start'"),
        (
            lambda t: t,
            {"schema": {"columns": {"entry": {"unit": "days"}, "time": {"unit": "years"}}}},
            "is in days, and 'time' is in years",
        ),
    ],
)
def test_a_wrong_entry_is_refused(change, settings, message):
    with pytest.raises(arguendo.InputError, match=message):
        learned(change(by_age(60)), **settings)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "epsilon"), [(aged(2000), 400), (by_age(150), 10_000)])
def test_slight_noise_gives_about_the_exact_fit_and_its_errors(rows, epsilon):
    """Also for a term that goes with the time, for a yes or no, and with few events."""
    exact, errors = weights_of(learned(rows).model._model)
    weights, noisy = weights_of(learned(rows, epsilon=epsilon, schema=CODEBOOK).model._model)
    assert (np.abs(weights - exact) < errors).all()
    assert (noisy > 0.85 * errors).all()
    assert (noisy < 1.6 * errors).all()
