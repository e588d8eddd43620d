"""Whole runs of `sealed` on generated tables."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sealed_cases import deal, examples_of, patients, run

import arguendo
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.model.scoring import score
from arguendo_core.rules.wording import describe_body
from arguendo_learners.sealed.site import answers as answers
from arguendo_learners.sealed.site import rows as site_rows

NEW, RISK = patients(6000, seed=1)
TEST = examples_of(NEW)


def risk_error(model):
    return np.abs(model.predict(TEST.table).probabilities[:, 0] - RISK).mean()


@pytest.fixture(scope="module")
def planted():
    return run(*deal(patients(6000)[0], 4))


def test_it_finds_the_planted_rules_and_stops_by_itself(planted):
    model, metrics = planted
    found = {describe_body(r.rule.body, model.schema): model.weight(r) for r in model.rules[:2]}
    assert found == {
        "age > 60 and smoker is yes": pytest.approx(3, abs=0.3),
        "dose > 0 and ward is one of {east, west}": pytest.approx(2.5, abs=0.3),
    }
    assert len(model.rules) <= 5
    assert metrics.details["stopped"] == "converged"
    assert metrics.notes[-1].startswith("Stopped at")


def test_probabilities_are_close_to_the_true_ones(planted):
    assert risk_error(planted[0]) < 0.025


def test_support_and_precision_count_the_rows_of_all_sites(planted):
    frame = patients(6000)[0]
    covered = frame[(frame.age > 60) & (frame.smoker == "yes")]
    counts = [(rated.support, rated.correct) for rated in planted[0].rules]
    assert (len(covered), (covered["class"] == "ill").sum()) in counts


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_labels_give_at_most_three_rules(seed):
    frame, _ = patients(200 * 2 ** (seed % 4), seed)
    labels = frame["class"] if seed < 4 else frame["ward"]
    frame["class"] = np.random.default_rng(seed).permutation(labels)
    assert len(run(*deal(frame, 1), rules_only=True)[0].rules) <= 3


def test_the_limits_on_rules_and_conditions_are_hard():
    model, metrics = run(*deal(patients(2000)[0], 2), max_rules=2, max_conditions=1)
    assert [len(rated.rule.body.conditions) for rated in model.rules] == [1, 1]
    assert metrics.details["stopped"] == "max_rules"
    assert "--max-rules" in metrics.notes[-1]


def test_a_smooth_boundary_gets_no_near_duplicate_rules():
    x = np.random.default_rng(0).normal(size=(4000, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "copy": x[:, 0], "class": x.sum(1) > 0})
    model, _ = run(*deal(frame, 2), rules_only=True)
    covers = [rated.rule.body.covers(examples_of(frame).table) for rated in model.rules]
    assert len(covers) > 10
    assert all((a & b).bit_count() < 0.92 * (a | b).bit_count() for a, b in combinations(covers, 2))


@pytest.mark.parametrize("column", ["ward", "smoker", "age"])
def test_a_column_that_is_constant_within_each_site_is_still_used(column):
    frame, _ = patients(4000)
    if column == "age":
        frame["age"] = (frame.age + 9) // 10 * 10
    model, _ = run(*deal(frame, frame[column]))
    assert risk_error(model) < 0.04


def test_sites_that_each_hold_one_class_learn_what_none_could_alone():
    frame, _ = patients(3000)
    assert risk_error(run(*deal(frame, frame["class"]))[0]) < 0.04


@pytest.mark.slow
def test_thirty_two_sites_of_very_unequal_size_learn_the_rules():
    owners = np.repeat(np.arange(32), [2000, 3, 8, *range(15, 44)])
    frame, _ = patients(len(owners))
    model, _ = run(*deal(frame, owners))
    assert risk_error(model) < 0.04
    first, tiny = model.rules[0], frame[np.isin(owners, [1, 2])]
    assert first.rule.body.covers(examples_of(tiny).table)
    assert first.support == first.rule.body.covers(examples_of(frame).table).bit_count()


@pytest.mark.parametrize("classes", [7, 12])
def test_many_classes_are_told_apart(classes):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, (3000, 3))
    truth = (x[:, 0] // 2 + 6 * (x[:, 1] > 5)) % classes
    noisy = np.where(rng.random(3000) < 0.1, rng.integers(0, classes, 3000), truth)
    frame = pd.DataFrame(x, columns=list("abc"))
    model, _ = run(*deal(frame.assign(**{"class": [f"c{y}" for y in noisy]}), 3))
    clean = examples_of(frame.assign(**{"class": [f"c{y}" for y in truth]}))
    assert score(model, clean).accuracy > 0.99


def test_missing_values_are_mentioned_only_where_they_matter():
    frame, _ = patients(3000)
    frame.loc[frame.noise.isna(), "class"] = "ill"
    model, _ = run(*deal(frame, 3))
    conditions = {c for rated in model.rules for c in rated.rule.conditions() if c.missing}
    assert {condition.column for condition in conditions} == {"noise"}


def test_balancing_finds_more_of_a_rare_class():
    frame, _ = patients(8000)
    rare = frame[(frame["class"] == "well") | (frame.index % 20 == 0)].reset_index(drop=True)
    ill = (NEW["class"] == "ill").to_numpy()
    plain, balanced = (
        run(*deal(rare, 3), balance=balance)[0].predict(TEST.table).labels.codes == 0
        for balance in (False, True)
    )
    assert plain[ill].mean() < 0.3
    assert balanced[ill].mean() > 0.7
    assert balanced[~ill].mean() < 0.25


def test_a_large_site_searches_on_a_sample_and_counts_every_row(monkeypatch):
    monkeypatch.setattr(site_rows, "SAMPLE_ROWS", 1000)
    frame, _ = patients(12_000)
    model, _ = run(*deal(frame, 2))
    assert risk_error(model) < 0.025
    rule = model.rules[0]
    assert rule.support == rule.rule.body.covers(examples_of(frame).table).bit_count()


def test_a_study_with_no_two_groups_gives_no_rules_and_says_why():
    model, metrics = run(*deal(patients(8)[0], 4))
    assert model.rules == ()
    assert metrics.details["stopped"] == "nothing_to_test"
    assert any("too small to say anything" in note for note in metrics.notes)


def test_a_study_below_the_minimum_group_ends_the_run_with_the_reason():
    with pytest.raises(InputError, match=r"too small to say anything.*min_group"):
        run(*deal(patients(4)[0], 2))


def test_the_one_class_of_a_study_below_the_minimum_group_is_not_published():
    frame = patients(3)[0].assign(**{"class": "ill"})
    with pytest.raises(InputError, match="too small to say anything"):
        arguendo.learn([frame[:2], frame[2:]], "class")


def test_the_model_does_not_depend_on_the_order_of_rows():
    schema, sites = deal(patients(900)[0], 3)
    backwards = {name: rows.take(np.arange(rows.size)[::-1]) for name, rows in sites.items()}
    assert model_file.dumps(run(schema, sites)[0]) == model_file.dumps(run(schema, backwards)[0])


def test_a_holdout_shows_that_joining_helps_small_sites():
    _, metrics = run(*deal(patients(1600)[0], 8), holdout=0.5)
    scores = [site.scores for site in metrics.sites.values()]
    assert np.mean([s.joint.log_loss for s in scores]) < np.mean([s.local.log_loss for s in scores])
