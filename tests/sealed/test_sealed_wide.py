"""Wide tables: the few columns that matter are found, and the rest stay out."""

import numpy as np
import pandas as pd
import pytest
from sealed_cases import alone, examples_of, with_odds
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import arguendo
from arguendo_learners.sealed.search.priors import Axes, spike_and_slab
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.tuning import TUNING
from support.secrets import secrets_from

STRONG = [0.8, -0.8, 0.8, -0.8, 0.8]
NEW_ROWS = 3000


def table(rows, columns, effects, noise="normal", seed=0):
    """The rows, the names of the columns that matter, and the true score. Those come last."""
    rng = np.random.default_rng([seed, rows, columns])
    x = rng.normal(size=(rows + NEW_ROWS, columns))
    if noise == "correlated":
        x = (x + rng.normal(size=(len(x), 1))) / np.sqrt(2)
    frame = pd.DataFrame(x.round(2), columns=[f"x{n:04}" for n in range(columns)])
    idle, real = np.split(frame.columns.to_numpy(), [columns - len(effects)])
    if noise == "binary":
        frame[idle] = (frame[idle] > 0.5) * 1
    if noise == "categorical":
        frame = frame.assign(
            **{name: np.array([*"abcd"])[np.digitize(frame[name], [-1, 0, 1])] for name in idle}
        )
    return frame, list(real), frame[real].to_numpy() @ np.array(effects)


def columns_by_term(model):
    """The columns of each term."""
    rules = [{test.column for test in rated.rule.body.conditions} for rated in model.rules]
    return [*({term.column} for term in model.linear), *rules]


def noise_terms(model, real):
    return sum(not columns <= set(real) for columns in columns_by_term(model))


def learned(frame, score, rows, **settings):
    """The fit, and its AUC on new rows."""
    frame = with_odds(frame, score)
    fit, new = alone(frame[:rows], 2, **settings), frame[rows:].reset_index(drop=True)
    used = new[[*fit.model.tested_columns(), "class"]]
    risk = fit.model.predict(examples_of(used).table).probabilities[:, 0]
    return fit, roc_auc_score(new["class"] == "ill", risk)


def auc_of_a_regression(frame, score, rows):
    ill = with_odds(frame, score)["class"] == "ill"
    regression = LogisticRegression().fit(frame[:rows], ill[:rows])
    return roc_auc_score(ill[rows:], regression.decision_function(frame[rows:]))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("rows", "columns", "noise"),
    [
        (1000, 30, "normal"),
        (600, 170, "normal"),  # more than one question has room for
        (600, 40, "correlated"),
        (600, 40, "categorical"),
        slow(1000, 100, "binary"),
        slow(1000, 300, "normal"),
        slow(1000, 300, "correlated"),
        slow(1000, 1000, "normal"),
        slow(5000, 100, "normal"),
    ],
)
def test_five_columns_among_many_predict_as_a_regression_on_those_five_does(rows, columns, noise):
    frame, real, score = table(rows, columns, STRONG, noise)
    fit, auc = learned(frame, score, rows)
    assert fit.model.tested_columns() >= set(real)
    assert noise_terms(fit.model, real) <= 2
    assert auc > auc_of_a_regression(frame[real], score, rows) - 0.01
    assert not fit.no_signal


@pytest.mark.parametrize(
    ("columns", "noise"), [(100, "normal"), slow(300, "correlated"), slow(1000, "normal")]
)
def test_a_wide_table_with_no_real_column_establishes_no_signal(columns, noise):
    frame, _, score = table(400, columns, [], noise)
    fit = alone(with_odds(frame, score)[:400])
    assert fit.no_signal
    assert fit.model.terms <= 2


def test_a_column_that_acts_by_a_threshold_lets_no_noise_in_as_rules():
    frame, real, _ = table(800, 60, STRONG)
    fit, _ = learned(frame, np.sign(frame[real]) @ STRONG, 800, rules_only=True)
    assert fit.model.tested_columns() >= set(real)
    assert noise_terms(fit.model, real) <= 2


def test_many_weak_effects_keep_their_terms():
    frame, _, score = table(1000, 30, [0.15, -0.15] * 15)
    fit, auc = learned(frame, score, 1000)
    assert fit.model.terms >= 24
    assert auc > auc_of_a_regression(frame, score, 1000) - 0.015


def outcome_of(kind, score):
    """The target's columns, and what a codebook would say of the target."""
    rng, rows = np.random.default_rng(1), len(score)
    if kind == "class":
        utilities = np.outer(score, [-1, 0, 1]) + rng.gumbel(size=(rows, 3))
        return {"y": np.array([*"abc"])[utilities.argmax(axis=1)]}, {"categories": [*"abc"]}
    if kind == "number":
        return {"y": rng.normal(score)}, {"type": "number", "range": [-10, 10]}
    if kind == "count":
        return {"y": rng.poisson(np.exp(score / 2))}, {"type": "number", "range": [0, 50]}
    death, last_seen = rng.exponential(np.exp(-score / 2)), rng.uniform(0, 4, rows)
    columns = {"y": np.minimum(death, last_seen), "died": (death < last_seen) * 1}
    return columns, {"type": "number", "range": [0, 4]}


def run_on(frame, score, outcome, epsilon=None):
    targets, target = outcome_of(outcome, score)
    settings = {"outcome": outcome, "event": "died" if outcome == "time" else None}
    if epsilon:
        codebook = {name: {"type": "number", "range": [-4, 4]} for name in frame}
        settings |= {"epsilon": epsilon, "schema": {"columns": codebook | {"y": target}}}
    frame = frame.assign(**targets)
    with secrets_from(outcome):
        sites = {"a": frame[::2], "b": frame[1::2]}
        return arguendo.learn(sites, "y", exact=not epsilon, **settings)


@pytest.mark.parametrize("columns", [40, slow(300)])
@pytest.mark.parametrize("outcome", ["class", "number", "count", "time"])
def test_noise_columns_stay_out_for_every_outcome(outcome, columns):
    frame, real, score = table(600, columns, STRONG)
    model = run_on(frame[:600], score[:600], outcome).model._model
    assert model.tested_columns() >= set(real)
    assert noise_terms(model, real) <= 2


@pytest.mark.parametrize("columns", [70, slow(30), slow(200)])
@pytest.mark.parametrize("outcome", ["class", "number", "count", "time"])
def test_under_noise_the_real_columns_are_found_wherever_they_stand(outcome, columns):
    frame, real, score = table(2000, columns, STRONG)
    model = run_on(frame[:2000], score[:2000], outcome, epsilon=4).model._model
    assert model.tested_columns() >= set(real)
    assert noise_terms(model, real) <= 2


def test_under_noise_the_best_of_many_idle_columns_are_no_signal():
    frame, _, score = table(1000, 100, [])
    result = run_on(frame[:1000], score[:1000], "number", epsilon=4)
    assert any("no signal" in warning for warning in result.warnings)
    assert result.model._model.terms <= 2


def sparsity_of(effects, levels=1):
    """Each column has so many of the effects."""
    terms = (((at // levels, 2 << at % levels),) for at in range(len(effects)))
    return spike_and_slab(dict(zip(terms, effects, strict=True)), (), ScoreLayout(1))


def test_the_toll_is_the_log_odds_against_a_column_and_occams_factor():
    """Of 4,000 effects, 200 have a scale of 0.5. The curvature is 400."""
    rng = np.random.default_rng(0)
    sizes = 0.5 * rng.standard_t(TUNING.slab_degrees, 4000) * (np.arange(4000) < 200)
    effects = [Axes(np.array([400.0]), np.array([rng.normal(400 * size, 20)])) for size in sizes]
    expected = np.log(3800 / 200) + np.log1p(400 * 0.5**2) / 2 + TUNING.toll_margin
    assert sparsity_of(effects).toll == pytest.approx(expected, abs=0.25)
    assert sparsity_of(effects[:200]).toll == 0


def test_there_is_no_toll_if_every_column_has_one_real_level_among_idle_ones():
    real, idle = (Axes(np.array([400.0]), np.array([pull])) for pull in (200.0, 0.0))
    effects = [real, idle, idle, idle, idle] * 10
    assert sparsity_of(effects).toll > 0
    assert sparsity_of(effects, levels=5).toll == 0
