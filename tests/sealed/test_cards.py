"""`--points`: a card of whole points, and its table of risks."""

import io
import json
import re
import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import arguendo
from arguendo_core.errors import InputError
from arguendo_core.model.card_table import card_table
from support.cli import invoke

TIME = {"outcome": "time", "event": "died", "at": 100}
YES_OR_NO = {"categories": ["no", "yes"]}
CODEBOOK = {
    "columns": {
        "age": {"type": "number", "range": [20, 100]},
        "albumin": {"type": "number", "range": [10, 70]},
        "noise": {"type": "number", "range": [-4, 4]},
        "ward": {"categories": ["a", "b", "c"]},
        "y": YES_OR_NO,
    }
}


@cache
def patients(timed=False, size=600, seed=0):
    """The risk rises with age and in ward c, falls with albumin, and is high where that lacks."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 12, size).round(),
            "albumin": rng.normal(40, 6, size).round(1),
            "noise": rng.normal(size=size).round(2),
            "ward": rng.choice(["a", "b", "c"], size),
        }
    )
    table["albumin"] = table.albumin.mask(rng.random(size) < 0.15)
    score = (table.age - 60) / 12 + ((40 - table.albumin) / 8).fillna(2) + (table.ward == "c")
    if not timed:
        return table.assign(y=np.where(rng.random(size) < expit(score - 1.8), "yes", "no"))
    death, end = rng.exponential(500 / np.exp(score)), rng.uniform(50, 400, size)
    return table.assign(y=np.ceil(np.minimum(death, end)), died=(death < end) * 1)


def learned(table, points=6, **settings):
    return arguendo.learn([table[::2], table[1::2]], "y", points=points, **settings)


@cache
def plain(timed=False):
    return learned(patients(timed), **TIME if timed else {})


def lines_of(result):
    model = result.model._model
    bodies = (model.words.body(rated.rule.body) for rated in model.rules)
    return dict(zip(bodies, model.card.points, strict=True))


def holds(words, row):
    """As a person would read a printed condition."""
    if " and " in words:
        return all(holds(part, row) for part in words.split(" and "))
    name = next(name for name in row.index if re.search(rf"\b{name}\b", words))
    if pd.isna(value := row[name]):
        return "missing" in words
    words = words.removesuffix(" (or missing)")
    if isinstance(value, str):
        return (value in re.findall(r"\w+", words)) != bool(re.search(" not | none ", words))
    numbers = [float(number) for number in re.findall(r"-?[\d.]+", words)]
    if " to " in words:
        return numbers[0] <= value <= numbers[1]
    if len(numbers) == 2:
        return numbers[0] < value <= numbers[1]
    return bool(numbers) and (value > numbers[0]) == (">" in words)


@pytest.mark.parametrize("timed", [False, True])
def test_adding_up_the_printed_card_gives_the_predicted_risk(timed, tmp_path):
    plain(timed).save(tmp_path)
    rows = patients(timed, 60, seed=1)
    rows.to_csv(tmp_path / "new.csv", index=False)
    shown = invoke("show", tmp_path).stdout
    lines, totals = (
        [re.split(r"\s{2,}", line.strip()) for line in block.splitlines()[1:]]
        for block in shown.split("\n\n")
        if block.split()[0] in ("No.", "Total")
    )
    printed = {int(total): float(risk.strip("over %")) / 100 for total, risk, _ in totals}
    added = [
        sum(int(p) for _, words, p, _ in lines if holds(words, row)) for _, row in rows.iterrows()
    ]
    predicted = invoke("predict", tmp_path, tmp_path / "new.csv").stdout
    risks = pd.read_csv(io.StringIO(predicted))["risk_at_100" if timed else "probability_yes"]
    assert risks.tolist() == pytest.approx([printed[total] for total in added], abs=0.00051)
    exact = pd.read_csv(tmp_path / "table-risks.csv").set_index("total").risk
    assert risks.tolist() == pytest.approx(exact[added].tolist(), abs=1e-4)
    assert len({*added}) > 4


def test_sql_gives_the_tables_risks():
    model, database = plain().model, sqlite3.connect(":memory:")
    patients().to_sql("data", database)
    found = pd.read_sql(model.export("sql", probabilities=True), database)
    table = [total.risk for total in card_table(model._model)]
    assert np.abs(np.subtract.outer(found.probability_yes.values, table)).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("timed", [False, True])
def test_a_card_has_few_lines_of_small_positive_points_at_round_thresholds(timed):
    lines = lines_of(plain(timed))
    assert 3 <= len(lines) <= 6
    assert {*lines.values()} <= {*range(1, 10)}
    assert any("missing" in words for words in lines)
    assert not any("noise" in words or "." in words for words in lines)
    rules = plain(timed).model._model.rules
    assert all(5 <= rated.support <= 595 for rated in rules)
    # One column's lines are bands, of which a row meets at most one.
    for _, row in patients(timed)[:40].iterrows():
        assert sum(holds(words, row) for words in lines if "age" in words) <= 1


def test_columns_that_matter_only_together_are_joined():
    table = patients(size=1500).drop(columns=["albumin", "noise"])
    risk = np.where((table.age > 60) & (table.ward == "a"), 0.8, 0.1)
    table["y"] = np.where(np.random.default_rng(0).random(len(table)) < risk, "yes", "no")
    assert lines_of(learned(table, 1)) == {"age > 60 and ward is a": 1}


def test_the_summary_compares_the_card_with_the_full_model_on_the_same_rows(tmp_path):
    from sklearn.metrics import roc_auc_score

    result, table = plain(), patients()
    card, full = (
        roc_auc_score(table.y == "yes", model.predict_proba(table)["yes"])
        for model in (result.model, result.full_model)
    )
    (note,) = (note for note in result.metrics["notes"] if "full-model.json" in note)
    assert note.startswith("On the training rows")
    assert [*map(float, re.findall(r"0\.\d+", note))] == pytest.approx(
        [card, full, full - card], abs=0.002
    )
    result.save(tmp_path)
    assert "card" not in json.loads((tmp_path / "full-model.json").read_text())
    assert "Risk by the total of points" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"validate": "folds"}, "In cross-validation"), ({"holdout": 0.3}, "On the held-out rows")],
)
def test_a_formulas_card_is_tested_on_rows_that_did_not_make_it(settings, words):
    result = learned(patients(size=300), 3, formula="age + ward", **settings)
    assert any(note.startswith(words) for note in result.metrics["notes"])
    assert result.model._model.tested_columns() <= {"age", "ward"}


def test_a_plan_makes_a_card_validates_it_and_says_how(tmp_path):
    made = {"name": "card", "job": "formula", "formula": "age + ward", "points": 3, "sites": ["a"]}
    tested = {"name": "test", "job": "validate", "model": "card", "sites": ["b"]}
    plan = {"title": "Card", "target": "y", "analysis": [made, tested]}
    arguendo.study(plan, {"a": patients()[:300], "b": patients()[300:]}).save(tmp_path)
    methods = " ".join((tmp_path / "methods.txt").read_text().split())
    assert "The plan gave the formula: age + ward." in methods
    assert "of at most 3, by weighted least squares" in methods
    assert "Wald" not in methods
    assert "Accuracy; Gini; Kolmogorov–Smirnov. The population stability index" in methods
    assert "Risk by the total of points" in (tmp_path / "report.html").read_text()


def test_the_classifier_makes_a_card():
    rows = patients()[:200]
    classifier = arguendo.RuleClassifier(points=2).fit(rows[["age"]], rows.y)
    assert len(np.unique(classifier.predict_proba(rows[["age"]])[:, 1])) == 3


def test_a_card_follows_guidance():
    guidance = {"include": ["noise", "ward is a"], "exclude": ["albumin"], "increasing": ["age"]}
    model = learned(patients(), 4, guidance=guidance).model
    assert model._model.tested_columns() == {"age", "noise", "ward"}
    ages = pd.DataFrame({"age": np.arange(20, 100), "noise": 0, "ward": "a"})
    assert model.predict_proba(ages)["yes"].is_monotonic_increasing
    against = learned(patients(), 4, guidance={"decreasing": ["age"]}).model
    assert against.predict_proba(ages.assign(albumin=40))["yes"].is_monotonic_decreasing


@pytest.mark.parametrize("settings", [{"balance": True}, {"weights": "w", "person": "who"}])
def test_the_mean_risk_is_the_observed_share_however_rows_are_weighed(settings):
    table = patients()
    weights = np.where(table.y == "no", 3.0, 1.0) if "weights" in settings else np.ones(len(table))
    more = {"w": weights, "who": table.index // 4} if "weights" in settings else {}
    risks = learned(table.assign(**more), **settings).model.predict_proba(table)["yes"]
    observed = np.average(table.y == "yes", weights=weights)
    assert np.average(risks, weights=weights) == pytest.approx(observed, abs=0.003)


def test_under_noise_a_card_keeps_to_the_runs_budget_and_finds_what_matters():
    table = patients(size=3000)
    result = learned(table, epsilon=4, schema=CODEBOOK)  # the sites refuse to overspend
    assert result.model._model.tested_columns() >= {"age", "albumin", "ward"}
    risks = result.model.predict_proba(table)["yes"]
    assert risks.mean() == pytest.approx((table.y == "yes").mean(), abs=0.05)


@pytest.mark.parametrize("epsilon", [None, 8])
def test_thresholds_are_whole_grades_and_the_starts_of_months(epsilon):
    rng = np.random.default_rng(0)
    stage, day = rng.integers(1, 5, 800), rng.integers(0, 3000, 800)
    ill = rng.random(800) < expit(stage + day / 600 - 5)
    seen = (np.datetime64("2011-03-17") + day).astype(str)
    table = pd.DataFrame({"stage": stage, "seen": seen, "y": np.where(ill, "yes", "no")})
    result = learned(table, epsilon=epsilon, schema={"columns": {"y": YES_OR_NO}})
    lines = " ".join(lines_of(result))
    assert "stage" in lines
    assert "." not in lines
    assert {*re.findall(r"\d{4}-\d\d-(\d\d)", lines)} == {"01"}


def test_a_few_odd_rows_at_the_end_of_a_number_get_no_line_of_their_own():
    table = patients(size=300).assign(y=lambda own: own.y.mask(own.noise.rank() <= 12, "yes"))
    model = learned(table, 8, guidance={"include": ["noise"]}).model._model
    assert min(r.support for r in model.rules if "noise" in model.words.body(r.rule.body)) >= 20


def test_far_totals_allow_for_a_bend_and_usual_ones_need_not():
    model = plain().model._model
    straight = replace(model, card=model.card.model_copy(update={"spread": None}))
    pairs = [*zip(card_table(model), card_table(straight), strict=True)]
    bent, line = pairs[-1]
    assert 1 - bent.low > 1.2 * (1 - line.low)
    bent, line = pairs[round(model.card.centre)]
    assert bent == line
    far = replace(model, card=model.card.model_copy(update={"spread": 0.5}))
    for ends in zip(*((own.low, own.high) for own in card_table(far)), strict=True):
        assert [*ends] == sorted(ends)


def test_under_noise_a_time_beyond_the_follow_up_is_refused_before_the_search(monkeypatch):
    monkeypatch.delattr("arguendo_learners.sealed.search.noisy.search.count_columns")
    with pytest.raises(InputError, match="rest of the budget is not spent"):
        learned(patients(True), **TIME | {"at": 5000}, epsilon=8)


def test_a_faint_full_model_is_followed_as_closely_as_a_strong_one():
    def lines(penalty):
        guidance = {"include": ["age", "ward"], "search": False, "penalty": penalty}
        return lines_of(learned(patients(), 3, guidance=guidance))

    # Under such ridges the weights keep their proportions, and only their size differs.
    assert lines(1e4) == lines(1e3)
    assert len(lines(1e4)) == 3


def test_with_no_signal_the_table_is_all_but_flat():
    table = patients().assign(y=lambda own: own.y.sample(frac=1, random_state=0).to_numpy())
    risks = [total.risk for total in card_table(learned(table).model._model)]
    assert risks == pytest.approx([(table.y == "yes").mean()] * len(risks), abs=0.06)


@pytest.mark.parametrize("timed", [False, True])
def test_recalibration_keeps_the_points_and_gives_a_new_table(timed):
    table = patients(timed, seed=2)
    # Here the risks are higher: events come twice as soon, or half of the others are left out.
    table = (
        table.assign(y=table.y / 2) if timed else table[(table.y == "yes") | (table.index % 2 > 0)]
    )
    again = arguendo.refit(plain(timed).model, [table], recalibrate=True)
    assert lines_of(again) == lines_of(plain(timed))
    before, after = (card_table(own.model._model) for own in (plain(timed), again))
    assert np.mean([new.risk - old.risk for old, new in zip(before, after, strict=True)]) > 0.05


@pytest.mark.parametrize(
    ("timed", "settings", "words"),
    [
        (True, {"outcome": "number"}, "gives a risk"),
        (True, TIME | {"at": None}, "needs --at"),
        (True, TIME | {"at": 5000}, "followed up to"),
        (True, TIME | {"cause": 1}, "competing causes"),
        (False, {"site_effects": True}, "one table of risks"),
        (False, {"strategy": "radi"}, "makes no card"),
        (False, {"formula": "age", "missing": "impute"}, "by hand"),
        (False, {"points": 1, "guidance": {"include": ["age", "ward"]}}, "needs 2 conditions"),
        (False, {"points": 21}, "20"),
    ],
)
def test_what_no_card_can_be_is_refused(timed, settings, words):
    with pytest.raises(InputError, match=words):
        learned(patients(timed, 120), **settings)


def test_more_than_two_classes_are_refused():
    with pytest.raises(InputError, match="has 3 classes"):
        learned(patients().assign(y=lambda own: own.ward).drop(columns="ward"))
