"""Scores of rows that belong to people or have weights, and a run's subgroups."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics

import arguendo
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.errors import PolicyError
from arguendo_core.settings.spec import RunSpec
from support.cohorts import SETTINGS, dealt
from support.fitted_cohorts import Z, margin, model_of, table_of

NAMED = {"guidance": {"include": ["age", "dose"], "search": False}}


def repeated(kind, people, times):
    table = table_of(kind, people, 2).assign(who=range(people))
    return table, [own.loc[own.index.repeat(times)] for own in dealt(table, 3)]


@pytest.mark.parametrize(
    ("kind", "name"),
    [pytest.param("class", "auc", marks=pytest.mark.slow), ("count", "observed_expected")],
)
def test_copies_of_a_persons_row_narrow_no_interval(kind, name):
    (table, sites), model = repeated(kind, 120, 4), model_of(kind, "age", "dose")
    once = arguendo.validate(model, dealt(table, 3), subgroups="smoker").validation
    found = arguendo.validate(model, sites, person="who", subgroups="smoker").validation
    assert found["overall"]["rows"] == 480
    for part in "sites", "subgroups":
        first = [next(iter(lot[part].values()))[name] for lot in (found, once)]
        assert margin(first[0]) == pytest.approx(margin(first[1]), rel=0.3)
    assert found["overall"][name] == pytest.approx(once["overall"][name], abs=0.015)


def test_a_few_peoples_many_events_are_withheld():
    table, model = table_of("class", 60, 2).assign(who=range(60)), model_of("class", "age", "dose")
    table["pressure"] = np.where(table.who < 3, "yes", "no")
    found = arguendo.validate(model, [table.loc[table.index.repeat(4)]], person="who").validation
    assert (found["overall"]["events"], found["overall"]["auc"], found["curves"]) == (
        None,
        None,
        {},
    )


def test_weighted_figures_are_scikit_learns_and_counts_are_of_rows():
    table, model = table_of("class", 150, 2), model_of("class", "age", "dose")
    events, risks = table.pressure == "yes", model.predict_proba(table)["yes"]
    weights = table["w"] = np.where(events, 1e-3, 2e-2) * (1 + table.dose)
    found = arguendo.validate(model, dealt(table, 3), weights="w", thresholds=0.3).validation
    overall, auc = found["overall"], metrics.roc_auc_score(events, risks, sample_weight=weights)
    assert (overall["rows"], overall["events"]) == (150, events.sum())
    assert overall["decisions"][1]["flagged"] == (risks >= 0.3).sum()
    assert sum(group["rows"] for group in found["curves"]["yes"]["calibration"]) == 150
    assert overall["auc"]["value"] == pytest.approx(auc, abs=1e-3)
    mean = sm.WLS((events - risks) ** 2, np.ones(150), weights).fit(cov_type="HC3")
    assert overall["brier"]["value"] == pytest.approx(mean.params.iloc[0], abs=1e-5)
    assert margin(overall["brier"]) == pytest.approx(Z * mean.bse.iloc[0], rel=0.25)
    told = model.evaluate(table, weights="w")
    assert (told["auc"], told["classes"]["yes"]["support"]) == (pytest.approx(auc), events.sum())


def test_whole_weights_count_as_copies_in_a_life_table():
    table, model = table_of("time", 90, 2), model_of("time", "age", "dose")
    table["w"] = 1 + table.index % 3
    told = model.evaluate(table, weights="w", at=500)
    copied = model.evaluate(table.loc[table.index.repeat(table.w)], at=500)
    for name in "concordance", "observed_risk", "auc", "brier":
        assert told[name] == pytest.approx(copied[name], abs=0.003)


def test_a_cross_validations_subgroups_divide_its_errors_and_leave_the_model_alone():
    sites, settings = dealt(table_of("number", 150, 2), 3), SETTINGS["number"] | NAMED
    result = arguendo.learn(sites, **settings, validate="folds", subgroups="smoker")
    overall, parts = result.validation["overall"], result.validation["subgroups"].values()
    squares = [lot["rows"] * lot["rmse"]["value"] ** 2 for lot in (overall, *parts)]
    assert len(squares) == 3
    assert squares[0] == pytest.approx(sum(squares[1:]))
    assert result.model._model == arguendo.learn(sites, **settings).model._model


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subgroups": "smoker"}, "has --validate or --holdout"),
        ({"subgroups": "ward", "holdout": 0.2}, "'ward', which is not among"),
        ({"subgroups": "pressure", "holdout": 0.2}, "the outcome cannot make"),
    ],
)
def test_subgroups_that_a_run_cannot_score_are_refused(options, message):
    with pytest.raises(arguendo.InputError, match=message):
        arguendo.learn([table_of("class", 40, 2)], "pressure", **options)


def test_a_policy_that_lists_strategies_permits_subgroups_only_with_validate():
    spec = RunSpec(target="y", sites=("a",), holdout=0.2, subgroups="sex", epsilon=1)
    Policy(strategies=("sealed", "validate")).check("a", spec)
    with pytest.raises(PolicyError, match="--subgroups needs"):
        Policy(strategies=("sealed",)).check("a", spec)
