"""Studies that are easy to score wrongly: each gets the right figure, or none and the reason."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import arguendo
from arguendo.results import validation_tables
from arguendo_coordinator.validation.between_sites import random_effects
from arguendo_core.families.number import Number
from arguendo_core.families.survival import Survival
from arguendo_core.formats.validation import Validation
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.validation.intervals import Measured, interval
from support.cohorts import dealt
from support.risks import MODEL, PUBLIC, rows
from support.scorecards import COUNT, NUMBER, TIME
from support.scoring import examples_in, scores
from support.survival import concordance, cox, kaplan_meier

# A hazard of 1 in 1,000 at the age of 50, which doubles every ten years, for up to 6,000 days.
LONG = replace(TIME, family=Survival(event="died", times=(6000.0,), hazards=(0.001,)))
NOISES = pytest.mark.parametrize("rho", [math.inf, rho_for(4, 1e-6)], ids=["exact", "noisy"])


def followed(size, ends, times=1.0, last_event=np.inf):
    """Rows that follow `LONG`, with so many `times` its hazard."""
    rng = np.random.default_rng(0)
    age = rng.integers(30, 61, size)
    death = rng.exponential(1000 / times / 2 ** ((age - 50) / 10))
    death[death > last_event] = np.inf
    end = rng.uniform(*ends, size)
    days, died = np.minimum(death, end).round(), (death <= end) * 1
    return pd.DataFrame({"age": age, "drug": "old", "years": 1, "days": days, "died": died})


def scored(table, rho=math.inf, model=LONG, **setting):
    examples = examples_in(model, table.rename(columns={"days": "y"}))
    return scores(model, examples, np.random.default_rng(0), rho, **setting)


def predicted_risk(table, time):
    return np.mean(-np.expm1(-time / 1000 * 2 ** ((table.age - 50) / 10)))


def headline(found):
    return validation_tables.headline(Validation.model_validate(found))


@NOISES
@pytest.mark.parametrize("longest", [500, 1800])
def test_no_risk_is_judged_at_a_time_to_which_nobody_is_followed(longest, rho):
    table = followed(2000, (100, longest))
    table.loc[table.days.idxmax(), "died"] = 1  # so that Kaplan–Meier's curve ends at 0
    found = scored(table, rho, at=1825)
    overall = found.validation.overall
    assert (overall.observed_risk, overall.observed_expected, found.warnings) == (None, None, [])
    assert overall.reasons["observed_expected"] == "not followed"
    assert "followed up to the horizon" in headline(found.validation)


def test_a_late_risk_is_kaplan_meiers_though_few_are_followed_so_long():
    table = followed(200, (1000, 5100), times=0.2, last_event=3300)
    overall = scored(table, at=5000).validation.overall
    observed = 1 - kaplan_meier(table, 5000)
    assert overall.observed_risk.value == pytest.approx(observed, abs=5e-4)
    expected = observed / predicted_risk(table, 5000)
    assert overall.observed_expected.value == pytest.approx(expected, abs=1e-3)


def test_no_risk_is_expected_beyond_the_models_own_follow_up():
    table = followed(200, (6000, 8000), times=0.1)
    overall = scored(table, at=7000).validation.overall
    assert (overall.observed_expected, overall.expected) == (None, None)
    assert overall.reasons == dict.fromkeys(("observed_expected", "brier"), "beyond the model")
    assert overall.observed_risk.value == pytest.approx(1 - kaplan_meier(table, 7000), abs=1e-3)


@pytest.mark.parametrize("late", [1, 4])
def test_a_few_events_after_the_horizon_withhold_nothing(late):
    table = followed(400, (1000, 3000), last_event=900)
    table.loc[table.days.nlargest(late).index, "died"] = 1
    sites = [table.rename(columns={"days": "y"})] * 2
    own = arguendo.validate(arguendo.Model(LONG), sites, at=1000).validation["sites"]["site-1"]
    expected = (1 - kaplan_meier(table, 1000)) / predicted_risk(table, 1000)
    assert own["observed_expected"]["value"] == pytest.approx(expected, abs=1e-4)


def test_a_few_events_before_the_horizon_withhold_its_risk_for_that_reason():
    table = followed(400, (1000, 3000))
    overall = scored(
        table, at=float(table.days[table.died == 1].nsmallest(2).max())
    ).validation.overall
    assert overall.reasons == dict.fromkeys(
        ("observed_risk", "observed_expected", "auc", "brier"), "few by the horizon"
    )


@pytest.mark.parametrize("at", [1, 730, 1000, 1460])
def test_visits_and_events_at_time_0_or_at_the_horizon_are_scored_as_coxs_ties(at):
    table = followed(400, (0, 3000))
    table["days"] = np.where(table.days < 60, 0, np.ceil(table.days / 730) * 730)
    overall, risk = scored(table, at=at).validation.overall, math.log(2) * table.age / 10
    assert overall.observed_risk.value == pytest.approx(1 - kaplan_meier(table, at), abs=1e-6)
    assert overall.concordance.value == pytest.approx(concordance(table, risk), abs=2e-3)
    assert overall.calibration_slope.value == pytest.approx(cox(table, risk).params[0], abs=5e-3)


def test_evaluate_and_validate_give_one_figure_under_one_name():
    table, model = followed(300, (200, 3000), times=1.5), arguendo.Model(LONG)
    told, found = model.evaluate(table.rename(columns={"days": "y"})), scored(table).validation
    expected = (1 - kaplan_meier(table, found.horizon)) / predicted_risk(table, found.horizon)
    assert told["horizon"] == found.horizon
    assert 0.5 <= (table.days[table.died == 1] <= found.horizon).mean() <= 0.75
    assert told["observed_expected"] == pytest.approx(expected, abs=1e-4)
    assert found.overall.observed_expected.value == pytest.approx(expected, abs=1e-3)


@NOISES
@pytest.mark.parametrize("unit", [7, 30.4, 365, 1 / 24])
def test_times_in_other_units_are_named_as_the_likely_cause(unit, rho):
    table = followed(2000, (200, 6000))
    (warning,) = scored(table.assign(days=table.days / unit), rho).warnings
    assert "'y' is likely to be in other units" in warning


@pytest.mark.parametrize(("times", "last_event"), [(1, np.inf), (0.1, np.inf), (8, 100)])
def test_a_sicker_or_healthier_study_is_not_taken_for_other_units(times, last_event):
    assert scored(followed(500, (200, 6000), times, last_event)).warnings == []


@pytest.mark.parametrize(("model", "change"), [(NUMBER, {"y": 2.2}), (COUNT, {"years": 12})])
def test_a_target_or_an_exposure_in_other_units_is_named(model, change):
    table, public = followed(300, (1, 2)).drop(columns="days"), arguendo.Model(model)
    table["y"] = np.random.default_rng(0).poisson(public.predict(table))
    ((column, factor),) = change.items()
    assert public.evaluate(table)["warnings"] == []
    (warning,) = public.evaluate(table.assign(**{column: table[column] * factor}))["warnings"]
    assert f"'{column}' may be in other units" in warning


@pytest.mark.parametrize("unit", [1e-19, 1e19])
def test_times_and_numbers_are_scored_alike_at_any_scale(unit):
    table = followed(200, (200, 3000))
    family = Survival(event="died", times=(6000 * unit,), hazards=(0.001 / unit,))
    model = replace(LONG, family=family)
    overall = scored(
        table.assign(days=table.days * unit), model=model, at=500 * unit
    ).validation.overall
    assert overall.concordance.value == pytest.approx(concordance(table, table.age), abs=2e-3)
    expected = (1 - kaplan_meier(table, 500)) / predicted_risk(table, 500)
    assert overall.observed_expected.value == pytest.approx(expected, abs=1e-3)

    (term,), predicted = NUMBER.linear, (100 + (table.age - 50) / 2) * unit
    linear, family = (replace(term, weights=(unit / 2,)),), Number(residuals=(-unit, unit))
    model = replace(NUMBER, intercepts=(100 * unit,), rules=(), linear=linear, family=family)
    table["days"] = predicted + unit * np.random.default_rng(1).normal(size=200)
    overall = scored(table, model=model).validation.overall
    assert overall.r2.value == pytest.approx(metrics.r2_score(table.days, predicted), abs=1e-6)
    assert overall.rmse.value / unit == pytest.approx(np.std(table.days - predicted) / unit, 0.02)


@pytest.mark.parametrize("wild", [1e15, 1e30])
def test_a_wild_count_overflows_nothing(wild):
    table = followed(100, (1, 2)).assign(days=2.0)
    examples = examples_in(COUNT, table.rename(columns={"days": "y"}))
    examples.outcomes[0, 0] = wild
    overall = scores(COUNT, examples).validation.overall
    expected = arguendo.Model(COUNT).predict(table).sum()
    assert overall.rmse.value == pytest.approx(wild / 10)
    assert overall.observed_expected.value == pytest.approx(wild / expected)
    assert overall.observed_expected.low < wild / expected / 10


def test_a_target_too_far_to_add_up_has_no_score():
    examples = examples_in(NUMBER, followed(100, (1, 2)).assign(y=100.0))
    examples.outcomes[0, 0] = 1e200
    overall = scores(NUMBER, examples).validation.overall
    assert (overall.rmse, overall.reasons["rmse"]) == (None, "too far")


def test_separated_classes_have_a_perfect_auc_no_slope_and_no_average_below_it():
    frame = rows(240, 0)
    frame["class"] = np.where(frame.x > 1, "yes", "no")
    found = arguendo.validate(PUBLIC, dealt(frame, 3)).validation
    assert [own["auc"]["value"] for own in (found["overall"], *found["sites"].values())] == [1] * 4
    assert found["overall"]["reasons"] == {"calibration_slope": "separated"}
    assert "auc" not in found["between_sites"]


@pytest.mark.parametrize(
    ("name", "scale", "values"),
    [("auc", "logit", (1, 1, 0.999)), ("observed_expected", "log", (0, 0, 0.01))],
)
def test_an_average_lies_among_the_sites_figures_or_is_not_given(name, scale, values):
    own = {str(at): interval(name, Measured(v, 0.1 * (v < 0.5), 20)) for at, v in enumerate(values)}
    found = random_effects(own, scale)
    assert found is None or min(values) <= found.mean.value <= max(values)


def test_a_perfect_site_does_not_lower_the_average():
    own = {"a": Measured(0.97, 0.02), "b": Measured(0.98, 0.015), "c": Measured(1, rows=13)}
    found = random_effects({site: interval("auc", auc) for site, auc in own.items()}, "logit")
    assert 0.975 < found.mean.value < 1


def test_a_table_of_dashes_gives_way_to_the_reason():
    x = np.repeat([-4.0, 4.0], 60)
    frame = pd.DataFrame({"x": x, "class": ["no"] * 59 + ["yes"] * 61})
    result = arguendo.validate(PUBLIC, [frame])
    assert "thresholds" not in result.tables
    assert "(sensitivity and specificity): it would count the few" in headline(result.validation)


def test_a_model_that_was_never_wrong_may_still_be():
    """Of such rows 1% have the event, and 200 of them have none in one study of seven."""
    frame = pd.DataFrame({"x": [1 + math.log(0.01 / 0.99)] * 200, "class": "no"})
    overall = scores(MODEL, examples_in(MODEL, frame)).validation.overall
    assert overall.brier.high > 0.01 * 0.99
    assert overall.log_loss.high > -(0.01 * math.log(0.01) + 0.99 * math.log(0.99))
    assert overall.observed_expected.high > 1
    assert overall.reasons["auc"] == "one class"


def test_a_limit_that_nothing_bounds_is_not_given_in_digits():
    assert validation_tables.span(0, 485165195.41, ".2f") == "0.00 to over 1,000"


NOTHING = {
    "class": ("auc", lambda rng, level: np.where(rng.random(80) < expit(level - 2), "y", "n")),
    "number": ("calibration_slope", lambda rng, level: rng.normal(level, 1, 80)),
    "time": ("concordance", lambda rng, level: rng.exponential(math.exp(level), 80)),
}


@pytest.mark.parametrize("validate", ["folds", "sites"])
@pytest.mark.parametrize("outcome", NOTHING)
def test_folds_whose_models_have_no_terms_rank_rows_no_worse_than_chance(outcome, validate):
    rng, (name, draw) = np.random.default_rng(0), NOTHING[outcome]
    event = {"event": "died"} if outcome == "time" else {}
    columns = {"x": np.arange(160) % 2} | dict.fromkeys(event.values(), 1)
    sites = [pd.DataFrame({"y": draw(rng, level).repeat(2), **columns}) for level in (0, 1)]
    result = arguendo.learn(
        sites, "y", outcome=outcome, validate=validate, guidance={"exclude": ["x"]}, **event
    )
    assert result.metrics["terms"] == 0
    for figures in (result.validation["overall"], *result.validation["sites"].values()):
        assert figures["reasons"]["calibration_slope"] == "constant"
        assert outcome == "number" or figures[name]["value"] == 0.5


def test_a_fold_without_events_is_named_and_the_others_are_scored():
    table = followed(180, (200, 3000)).drop(columns=["drug", "years"])
    sites = {"ill": table[:60], "a": table[60:120].assign(died=0), "b": table[120:].assign(died=0)}
    result = arguendo.learn(sites, "days", outcome="time", event="died", validate="sites")
    found = result.validation
    assert list(found["cross_validation"]["unlearned"]) == ["the fold without ill"]
    assert any("the fold without ill" in warning for warning in result.warnings)
    assert found["sites"]["ill"]["reasons"] == {"rows": "fold not learned"}
    assert (found["overall"]["rows"], found["overall"]["observed_expected"]["value"]) == (120, 0)
    assert found["sites"]["a"]["reasons"]["concordance"] == "no events"


def test_a_fold_with_one_class_is_named_too():
    sites = {"ill": rows(60, 0), "well": rows(60, 1).assign(**{"class": "no"})}
    found = arguendo.learn(sites, "class", validate="sites").validation
    assert list(found["cross_validation"]["unlearned"]) == ["the fold without ill"]
    assert (found["overall"]["rows"], found["overall"]["reasons"]["auc"]) == (60, "one class")
