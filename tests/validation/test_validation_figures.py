"""The federated figures, against scikit-learn and statsmodels on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics

import arguendo
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.formats import model_file
from arguendo_core.messages.session import Assess
from support.risks import MODEL, PUBLIC, job, rows
from support.scorecards import NUMBER, TIME

SITES = {"a": rows(400, 1), "b": rows(300, 2, level=0), "c": rows(200, 3), "tiny": rows(3, 4)}
TEXT = model_file.dumps(MODEL).decode()
# The others are exact.
TOLERANCE = dict.fromkeys(
    ["auc", "average_precision", "calibration_slope", "calibration_intercept"], 0.002
)


def exact(events, risks):
    y, x = np.asarray(events, dtype=float), logit(np.asarray(risks))
    level = sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=x)
    return {
        "auc": metrics.roc_auc_score(y, x),
        "average_precision": metrics.average_precision_score(y, x),
        "log_loss": metrics.log_loss(y, risks),
        "brier": metrics.brier_score_loss(y, risks),
        "calibration_slope": sm.Logit(y, sm.add_constant(x)).fit(disp=0).params[1],
        "calibration_intercept": level.fit().params[0],
        "observed_expected": y.sum() / np.sum(risks),
    }


def assert_agrees(figures, frame):
    for name, value in exact(frame["class"] == "yes", expit(frame.x - 1)).items():
        assert figures[name]["value"] == pytest.approx(value, abs=TOLERANCE.get(name, 1e-6)), name
        assert figures[name]["low"] < value < figures[name]["high"]


@pytest.fixture(scope="module")
def found():
    return arguendo.validate(PUBLIC, SITES, thresholds=[0.1, 0.4], subgroups="sex").validation


def test_the_overall_figures_count_every_row_of_even_a_tiny_site(found):
    assert found["overall"]["rows"] == 903
    assert_agrees(found["overall"], pd.concat(SITES.values()))


def test_each_site_has_its_own_figures_unless_it_is_less_than_a_group():
    """The two tiny sites make a group, in which neither class has only a few rows."""
    well = rows(5, 5).assign(**{"class": "no"})
    found = arguendo.validate(PUBLIC, SITES | {"tiny": well[:3], "small": well[3:]}).validation
    for site in "abc":
        assert_agrees(found["sites"][site], SITES[site])
    assert (found["sites"]["tiny"]["rows"], found["sites"]["tiny"]["auc"]) == (None, None)
    assert found["between_sites"]["auc"]["sites"] == ["a", "b", "c"]


def test_the_least_site_is_withheld_if_the_others_would_show_a_tiny_one_by_subtraction():
    result = arguendo.validate(PUBLIC, SITES)
    found, own = result.validation, result.metrics["sites"]
    assert set(found["sites"]["c"].pop("reasons").values()) == {"covers"}
    assert {name: value for name, value in found["sites"]["c"].items() if value} == {"rows": 200}
    assert [site for site in SITES if own[site]["scores"]["joint"]] == ["a", "b"]
    assert found["between_sites"]["auc"]["sites"] == ["a", "b"]


def test_subgroups_are_scored_apart(found):
    assert list(found["subgroups"]) == ["sex is F", "sex is M"]
    for sex, frame in pd.concat(SITES.values()).groupby("sex"):
        assert_agrees(found["subgroups"][f"sex is {sex}"], frame)


def test_the_figures_at_a_threshold_are_exact(found):
    frame = pd.concat(SITES.values())
    for decision, threshold in zip(found["overall"]["decisions"], (0.5, 0.1, 0.4), strict=True):
        flagged = expit(frame.x - 1) >= threshold
        tn, fp, fn, tp = metrics.confusion_matrix(frame["class"] == "yes", flagged).ravel()
        names = "sensitivity specificity positive_predictive_value negative_predictive_value"
        expected = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)
        assert [decision[n]["value"] for n in names.split()] == pytest.approx(expected, abs=1e-6)


def test_guessing_is_scored_by_the_share_of_events(found):
    share = (pd.concat(SITES.values())["class"] == "yes").mean()
    assert found["guessing"]["label"] == "no"
    assert found["guessing"]["accuracy"] == pytest.approx(1 - share, abs=1e-6)
    assert found["guessing"]["brier"] == pytest.approx(share * (1 - share), abs=1e-6)


def test_one_question_gives_all_the_scores_of_a_run():
    run = job(SITES, "sealed", holdout=0.3, max_rules=1)
    assert len(run.sent(Assess)) == len(SITES)
    assert run.metrics.scores.local_accuracy and run.metrics.sites["a"].scores.local
    assert sum(map(sum, run.metrics.confusion.counts)) == run.metrics.rows_held_out


def test_a_site_that_keeps_its_own_figures_still_counts_in_the_totals():
    shy = {"b": Policy(allow_exact=True, own_figures=False)}
    found = job(SITES, "validate", shy, model=TEXT).result.documents["validation.json"]
    assert "b" not in found.sites
    assert found.overall.rows == 903


def test_a_site_with_fewer_events_than_a_group_does_not_rank_them():
    few = rows(100, 5).assign(**{"class": ["yes"] * 2 + ["no"] * 98})
    own = arguendo.validate(PUBLIC, {"a": SITES["a"], "few": few}).validation["sites"]["few"]
    assert (own["rows"], own["events"], own["auc"], own["decisions"]) == (100, None, None, [])


def test_a_sites_own_sensitivity_is_withheld_if_it_would_show_a_small_cell():
    frame = rows(100, 5).sort_values("x").assign(**{"class": ["no"] * 60 + ["yes"] * 40})
    threshold = float(expit(frame.x.iloc[61:63].mean() - 1))  # it misses two events
    found = arguendo.validate(
        PUBLIC, {"a": SITES["a"], "b": frame}, thresholds=threshold
    ).validation
    assert found["sites"]["b"]["decisions"][1]["sensitivity"] is None
    assert found["sites"]["a"]["decisions"][1]["sensitivity"] is not None


@pytest.mark.parametrize("strategy", ["validate", "describe"])
def test_a_policy_that_lists_strategies_permits_no_job_that_it_does_not_list(strategy):
    with pytest.raises(PolicyError, match=f"site a: policy.strategies does not list {strategy}"):
        job(SITES, strategy, {"a": Policy(strategies=("sealed",))}, model=TEXT)


def test_under_noise_the_figures_are_near_and_the_budget_is_kept():
    large = {name: rows(3000, seed) for seed, name in enumerate("ab")}
    result = arguendo.validate(PUBLIC, large, epsilon=2)
    found, frame = result.validation, pd.concat(large.values())
    assert (found["noisy"], found["sites"], result.metrics["privacy"]["epsilon"]) == (True, {}, 2)
    auc = metrics.roc_auc_score(frame["class"] == "yes", frame.x)
    assert found["overall"]["auc"]["value"] == pytest.approx(auc, abs=0.04)
    assert any("suspect columns need --exact" in note for note in result.metrics["notes"])


def test_many_classes_are_each_judged_against_the_rest():
    frame = rows(600, 6)
    noisy = frame.x + np.random.default_rng(0).normal(size=600)
    frame["class"] = pd.cut(noisy, [-99, -1, 1, 99], labels=["low", "mid", "top"]).astype(str)
    result = arguendo.learn([frame[:300], frame[300:]], "class", max_rules=3)
    risks, overall = result.model.predict_proba(frame), result.validation["overall"]
    each = {label: metrics.roc_auc_score(frame["class"] == label, risks[label]) for label in risks}
    for label, auc in each.items():
        assert overall["classes"][label]["auc"]["value"] == pytest.approx(auc, abs=0.005)
    assert overall["auc"]["value"] == pytest.approx(np.mean([*each.values()]), abs=0.005)
    assert overall["log_loss"]["value"] == pytest.approx(
        metrics.log_loss(frame["class"], risks), 1e-4
    )


def test_a_model_without_risks_gets_sensitivity_and_no_auc():
    model = arguendo.learn([SITES["c"]], "class", strategy="union").model
    overall = arguendo.validate(model, [SITES["a"]]).validation["overall"]
    recall = metrics.recall_score(SITES["a"]["class"], model.predict(SITES["a"]), pos_label="yes")
    assert overall["auc"] is None
    assert overall["decisions"][0]["sensitivity"]["value"] == pytest.approx(recall, abs=1e-6)
    with pytest.raises(InputError, match="a threshold needs risks"):
        arguendo.validate(model, [SITES["a"]], thresholds=0.2)


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (SITES["c"].drop(columns="x"), {}, "site s offers no column 'x'"),
        (SITES["c"].replace("yes", "ill"), {}, "site s: the model has no class 'ill'"),
        (SITES["c"], {"subgroups": "ward"}, "site s offers no column 'ward'"),
        (SITES["c"], {"subgroups": "class"}, "the target cannot make the subgroups"),
        (SITES["c"], {"positive": "maybe"}, "the model has no class 'maybe'"),
        (SITES["c"], {"thresholds": 1.5}, "thresholds"),
    ],
)
def test_what_does_not_fit_the_model_is_named(frame, settings, message):
    with pytest.raises(InputError, match=message):
        arguendo.validate(PUBLIC, {"s": frame}, **settings)


def test_a_model_of_three_heart_hospitals_agrees_with_the_pooled_rows_of_all_four(data):
    names = ("cleveland", "hungarian", "switzerland", "va")
    sites = {name: pd.read_csv(data(f"heart-{name}.csv")) for name in names}
    model = arguendo.learn([sites[name] for name in names[:3]], "class", max_rules=8).model
    frame, result = pd.concat(sites.values()), arguendo.validate(model, sites)
    expected = exact(frame["class"] == "disease", model.predict_proba(frame)["disease"])
    for name, value in expected.items():
        told = result.validation["overall"][name]["value"]
        assert told == pytest.approx(value, abs=TOLERANCE.get(name, 1e-6))
    assert result.warnings == []


def test_tiny_risks_keep_their_digits():
    frame = pd.DataFrame({"age": [50, 60] * 50, "drug": "old", "y": [0.001] * 10 + [9] * 90})
    frame["died"] = 1
    overall = arguendo.validate(arguendo.Model(TIME), [frame], at=0.002).validation["overall"]
    risk = -np.expm1(-0.002 * 0.002 * np.array([1, 2])).mean()
    assert overall["observed_expected"]["value"] == pytest.approx(0.1 / risk, rel=1e-4)


def test_targets_far_from_the_predictions_give_no_false_figure():
    frame = pd.DataFrame({"age": np.arange(20.0, 80), "drug": "old"})
    predicted = 100 + (frame.age - 50) / 2
    frame["y"], model = predicted + 1e9, arguendo.Model(NUMBER)
    assert model.evaluate(frame)["r2"] == pytest.approx(metrics.r2_score(frame.y, predicted))
    assert arguendo.validate(model, [frame]).validation["overall"]["calibration_slope"] is None
