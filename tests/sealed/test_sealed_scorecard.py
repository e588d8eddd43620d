"""Linear terms, weak effects, and a model that reads as a scorecard."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sealed_cases import alone, deal, examples_of, patients, run, with_odds

from arguendo_core.model.scoring import score
from arguendo_core.rules.wording import describe_body


def worded(model):
    """Each rule's log odds ratio for `ill`."""
    return {
        describe_body(r.rule.body, model.schema): model.effects(r.weights)[0] for r in model.rules
    }


def test_a_straight_effect_is_one_linear_term_in_the_columns_own_units():
    frame = patients(4000)[0]
    model = alone(with_odds(frame, 0.05 * (frame.age - 55))).model
    (term,) = (term for term in model.linear if term.column == "age")
    assert model.effects(term.weights)[0] == pytest.approx(0.05, abs=0.006)
    assert 20 <= term.low <= 25 and 85 <= term.high <= 90
    assert term.reference in (50, 55, 60)
    assert model.terms <= 3
    assert model.optimistic


def test_a_skewed_column_acts_by_its_logarithm_and_a_bend_is_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"crp": np.exp(rng.normal(2, 1.2, 5000)), "age": rng.uniform(20, 90, 5000)}
    )
    model = alone(with_odds(frame, np.log(frame.crp) - 3 + 0.12 * (frame.age - 60).clip(0))).model
    slopes = {term.column: term for term in model.linear if abs(term.weights[0]) > 0.02}
    assert slopes["crp"].shift == 0
    assert model.effects(slopes["crp"].weights)[0] == pytest.approx(1, abs=0.1)
    assert slopes["age"].low == pytest.approx(60, abs=6)


def test_many_weak_effects_predict_where_no_rule_could_prove_itself():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(5400, 16))).add_prefix("x")
    frame = with_odds(x, 0.2 * x.sum(axis=1) - 1)
    fit, test = alone(frame[:400]), examples_of(frame[400:].reset_index(drop=True))
    rules = alone(frame[:400], rules_only=True).model
    assert score(fit.model, test).log_loss < score(rules, test).log_loss - 0.02
    assert not fit.no_signal
    assert alone(frame[:400], max_rules=5).model.terms == 5


def test_shuffled_labels_establish_no_signal_and_predict_as_a_constant_does():
    excess, warned = [], 0
    for seed in range(20):
        frame = with_odds(patients(2400, seed)[0], -1, seed)
        train, test = frame[:400], frame[400:].reset_index(drop=True)
        fit, share = alone(train), (train["class"] == "ill").mean()
        constant = -np.log(np.where(test["class"] == "ill", share, 1 - share)).mean()
        excess.append(score(fit.model, examples_of(test)).log_loss - constant)
        warned += fit.no_signal
    assert np.mean(excess) < 0.005
    assert warned >= 18


def test_the_summary_says_when_no_signal_was_established():
    _, metrics = run(*deal(with_odds(patients(200)[0], 0), 1))
    assert any("no signal was established" in note for note in metrics.notes)


def test_one_clean_threshold_and_its_missing_values_take_two_terms():
    rng = np.random.default_rng(0)
    chol = np.where(np.arange(150) % 5, rng.integers(150, 330, 150), np.nan)
    frame = with_odds(pd.DataFrame({"chol": chol}), np.nan_to_num(np.sign(chol - 240.5) * 30))
    assert set(worded(run(*deal(frame, 1))[0])) == {"chol > 240", "chol is missing"}


def test_a_columns_rules_are_bands_that_leave_out_the_typical_case():
    x = np.random.default_rng(0).integers(0, 100, 8000)
    steps = np.array([-2, -2, 1, -1, -1, -1, -1, 2, -2, 1])
    frame = with_odds(pd.DataFrame({"x": x}), steps[x // 10])
    model = alone(frame).model
    covers = [rated.rule.body.covers(examples_of(frame).table) for rated in model.rules]
    assert not any(first & second for first, second in combinations(covers, 2))
    typical = int(np.flatnonzero(x == model.summaries[0].typical)[0])
    assert not any(rows >> typical & 1 for rows in covers)
    scores = model.scores(examples_of(frame).table)
    assert np.abs(scores[0] - scores[1] - steps[x // 10]).mean() < 0.15


def test_a_rule_with_a_large_exception_becomes_two_plain_rules():
    frame = pd.DataFrame(np.random.default_rng(0).random((6000, 3)) < [0.3, 0.8, 0.8])
    frame.columns = ["plan", "calls", "cheap"]
    model = alone(with_odds(frame, 4 * (frame.plan & ~(frame.calls & frame.cheap)) - 2)).model
    assert min(worded(model).values()) > -1


def test_a_value_that_training_never_lacked_counts_as_typical_in_a_rule_on_most_rows():
    frame = pd.DataFrame(np.random.default_rng(0).random((3000, 2)) < 0.2, columns=["a", "b"]) * 1
    model = alone(with_odds(frame, 5 * (frame.a | frame.b) - 3)).model
    cases = pd.DataFrame({"a": [0, np.nan, 1], "b": [0, 0, 1], "class": ["ill", "well", "ill"]})
    typical, gap, _ = model.predict(examples_of(cases).table).probabilities[:, 0]
    assert gap == typical < 0.1


def test_rules_only_keeps_slopes_out_of_the_candidates():
    frame = patients(2000)[0]
    frame = with_odds(frame, frame.dose)
    assert alone(frame).model.linear
    rules = alone(frame, rules_only=True).model
    assert not rules.linear
    assert rules.tested_columns() >= {"dose"}


def test_a_balanced_model_says_so_and_keeps_the_true_shares():
    frame = with_odds(patients(600)[0], -2)
    model = alone(frame, balance=True).model
    assert model.balanced
    assert model.shares[0] == pytest.approx((frame["class"] == "ill").mean(), abs=1e-4)
