"""Cause-specific hazards and cumulative incidences, beside R's multi-state coxph."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import arguendo
from support.cli import invoke
from support.event_histories import (
    CAUSES,
    CODEBOOK,
    TIME,
    competing,
    learned,
    sites_of,
    true_incidence,
    weights_of,
)

TABLE = competing(400)


@cache
def named(cause):
    return learned(TABLE, cause=cause, at=1000)


def incidences(in_r, table, terms, cause, time, rows=20):
    """With Efron's ties, survival 3.5's multi-state curves stray far from Aalen–Johansen's."""
    late = "entry," * ("entry" in table)
    return in_r(
        f"d$event <- relevel(factor(d$event), 'censored'); d$id <- seq_len(nrow(d));"
        f"f <- coxph(Surv({late} time, event) ~ {terms}, d, id = id, ties = 'breslow');"
        f"s <- survfit(f, newdata = d[1:{rows}, ]);"
        f"s$pstate[findInterval({time}, s$time), , match('{cause}', s$states)]",
        table,
    )


def test_each_cause_has_its_own_cox_model_and_the_risk_is_its_cumulative_incidence(in_r):
    model = named("death").model
    assert [part.family.cause for part in model._model.every_part] == ["death", "moved", "relapse"]
    for part in model._model.every_part:
        fit = f"f <- coxph(Surv(time, event == '{part.family.cause}') ~ x + z, d)"
        wanted = in_r(f"{fit}; c(coef(f), sqrt(diag(vcov(f))))", TABLE)
        assert weights_of(part).ravel() == pytest.approx(wanted, abs=0.002)
    found = model.predict_risk(TABLE[:20], 1000).to_numpy()[:, 0]
    assert found == pytest.approx(incidences(in_r, TABLE, "x + z", "death", 1000), abs=0.005)


@pytest.mark.slow
def test_late_entry_and_a_formula_go_with_competing_events(in_r):
    table = TABLE.assign(entry=np.floor(TABLE.time * (TABLE.index % 4) / 5))
    model = learned(table, cause="relapse", formula="x * z", min_group=1).model
    found = model.predict_risk(table[:20], 700).to_numpy()[:, 0]
    assert found == pytest.approx(incidences(in_r, table, "x * z", "relapse", 700), abs=0.002)


@pytest.mark.parametrize(
    ("file", "terms", "cause", "time"),
    [
        ("melanoma", "sex + age + thickness + ulcer", "melanoma", 1825),
        ("liver-waiting-list", "age + sex + abo", "death", 365),
    ],
)
@pytest.mark.slow
def test_public_studies_are_within_a_point_of_r(in_r, data, file, terms, cause, time):
    table = pd.read_csv(data(f"studies/{file}.csv")).dropna().query("time > 0")
    found = learned(table, cause=cause, formula=terms).model.predict_risk(table[:20], time)
    assert found.to_numpy()[:, 0] == pytest.approx(
        incidences(in_r, table, terms, cause, time), abs=0.01
    )


@pytest.mark.slow
def test_searches_for_each_cause_add_up_to_the_risk_of_any():
    models = [learned(TABLE, cause=cause, guidance=None).model for cause in CAUSES]
    far = pd.DataFrame({"x": [-9, 0, 9], "z": [1, 0, 1]})
    total = sum(model.predict_risk(far, 2500).to_numpy()[:, 0] for model in models)
    hazards = sum(
        m._model.family.cumulative_hazard(2500) * m.predict(far).to_numpy() for m in models
    )
    assert total == pytest.approx(1 - np.exp(-hazards), abs=1e-12)


def test_rare_kinds_are_never_named_and_go_together_if_they_are_a_group():
    table = TABLE.assign(event=TABLE.event.replace("moved", "death"))
    table.loc[:2, "event"] = "lightning"
    result = learned(table, cause="relapse")
    assert [part.family.cause for part in result.model._model.parts] == ["death"]
    assert any("count as censored" in note for note in result.metrics["notes"])
    table.loc[3:5, "event"] = "shark"
    rest = learned(table, cause="relapse").model._model.parts[-1]
    assert (rest.family.cause, rest.terms) == ("(rare causes)", 0)
    with pytest.raises(arguendo.InputError, match="can be named: 'death' and 'relapse'"):
        learned(table, cause="shark")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "name the one to model with --cause"),
        ({"epsilon": 4, "schema": CODEBOOK}, "name the one to model with --cause"),
        ({"cause": "censored"}, "marks a censored row"),
        ({"cause": "death", "outcome": "count", "event": None}, "--cause goes with --outcome time"),
        (
            {
                "cause": "dead",
                "schema": {"columns": {"event": {"categories": ["censored", *CAUSES]}}},
            },
            "can be named: 'relapse', 'death' and 'moved'",
        ),
    ],
)
def test_a_missing_or_wrong_cause_is_refused(settings, message):
    with pytest.raises(arguendo.InputError, match=message):
        learned(TABLE, **settings)


@pytest.mark.slow
def test_numbers_can_be_causes_and_a_study_with_no_censored_row_is_warned():
    codes = TABLE.event.map({"censored": 2, "relapse": 1, "death": 3, "moved": 3})
    result = learned(TABLE.assign(event=codes * 1.0), cause=1)
    assert [part.family.cause for part in result.model._model.parts] == ["2", "3"]
    assert any("no row is censored" in warning for warning in result.warnings)


CODES = TABLE.event.map({"censored": 0, "relapse": 1, "death": 2, "moved": 3})


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (CODES.map("{:02}".format), "2"),
        (CODES, "02"),
        (TABLE.event.replace("censored", "Alive"), "death"),
    ],
    ids=["zeros in the cells", "zeros in the cause", "alive"],
)
def test_usual_ways_to_write_the_endings_are_read_alike(cells, cause):
    model = named("death").model._model
    model = arguendo.Model(replace(model, family=model.family.of_part(cause)))
    found = model.evaluate(TABLE.assign(event=cells), at=1000)
    assert found == named("death").model.evaluate(TABLE, at=1000)


def test_a_code_that_may_be_missing_or_an_event_is_refused():
    with pytest.raises(arguendo.InputError, match="or, if it is a kind of event, list all"):
        learned(TABLE.assign(event=CODES.where(TABLE.index % 20 > 0, 99)), cause=1)


@pytest.mark.slow
def test_a_site_that_writes_codes_beside_others_words_is_warned_of():
    table = TABLE.assign(event=TABLE.event.where(TABLE.index % 3 > 0, CODES.astype(str)))
    assert any("both numbers and words" in w for w in learned(table, cause="relapse").warnings)


def test_the_saved_model_is_shown_and_predicts_with_all_its_parts(tmp_path):
    model = named("death").model
    model.save(tmp_path)
    TABLE[["x", "z"]][:5].to_csv(tmp_path / "new.csv", index=False)
    printed = invoke("predict", tmp_path, tmp_path / "new.csv", "--at", 1000).stdout
    wanted = model.predict_risk(TABLE[:5], 1000).risk_at_1000.tolist()
    assert pd.read_csv(io.StringIO(printed)).risk_at_1000.tolist() == pytest.approx(
        wanted, abs=1e-4
    )
    shown = " ".join(invoke("show", tmp_path).stdout.split())
    assert "2 linear terms for the time to 'relapse'" in shown
    explained = invoke(
        "predict", tmp_path, tmp_path / "new.csv", "--at", 1000, "--explain", 1
    ).stdout
    assert " ".join(explained.split()).count(f"{wanted[0]:.1%}".replace(".0%", "%")) == 2


@pytest.mark.slow
def test_it_is_described_validated_and_refitted():
    sites, model = sites_of(TABLE), named("death").model
    described = arguendo.describe(sites, **TIME, cause="death").tables["by-outcome"]
    assert {"event = (competing)", "event = death"} <= set(described.columns)
    scored = arguendo.validate(model, sites, at=1000).validation["overall"]
    assert scored["observed_expected"]["value"] == pytest.approx(1, abs=0.05)
    for recalibrate in (False, True):
        again = arguendo.refit(model, sites, recalibrate=recalibrate).model
        found, wanted = (m.predict_risk(TABLE, 1000).to_numpy() for m in (again, model))
        assert found == pytest.approx(wanted, abs=0.005)


@pytest.mark.slow
def test_a_refit_says_that_a_new_kind_of_event_has_no_terms():
    result = arguendo.refit(named("death").model, sites_of(TABLE.replace("moved", "stroke")))
    assert [part.terms for part in result.model._model.parts] == [2, 0]
    assert any("No terms were fitted for 'stroke'" in note for note in result.metrics["notes"])


@pytest.mark.slow
def test_a_formula_with_a_spline_of_tied_logarithms_takes_at_most_20_round_trips():
    table = competing(1500).assign(nodes=np.arange(1500) % 20)
    result = learned(table, cause="death", formula="x * z + rcs(log(nodes + 1), 4)")
    assert result.metrics["round_trips_before_scoring"] <= 20


@pytest.mark.parametrize("listed", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_under_noise_the_causes_are_found_or_listed_and_the_incidence_is_near_the_truth(listed):
    table, event = competing(3000), {"categories": ["censored", *CAUSES]} if listed else {}
    schema = {"columns": CODEBOOK["columns"] | {"event": event}}
    model = learned(table, cause="relapse", epsilon=4, schema=schema).model
    assert [part.family.cause for part in model._model.parts] == ["death", "moved"]
    errors = model.predict_risk(table, 1000).risk_at_1000 - true_incidence(table, "relapse", 1000)
    assert errors.abs().mean() < 0.04
