"""Under noise the search degrades smoothly: beside pooled ridge, the truth and exact sums."""

import numpy as np
import pandas as pd
import pytest
from noisy_cases import ill, learned, patients, study
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from arguendo_core.errors import InputError
from arguendo_core.messages.queries import GradientAndHessian, GradientHistogram
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.alone import learn_alone

NAMES = [f"x{number}" for number in range(8)]
RANGES = {name: {"range": (-4, 4)} for name in NAMES}


def weak_effects(size, seed, effect=0.3):
    """Eight columns, none of which could prove itself in a few hundred rows, and the true score."""
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(size, 8)), columns=NAMES)
    return frame, frame.to_numpy() @ np.resize([effect, -effect], 8)


NEW, TRUTH = weak_effects(4000, 99)
NEW_TABLE = study(NEW)[1].table


def score_of(model, table=NEW_TABLE):
    scores = model.scores(table)
    return scores[-1] - scores[0] if len(scores) > 1 else scores[0]


def test_200_rows_predict_nearly_as_well_as_pooled_ridge():
    labels, ours, pooled = ill(TRUTH), [], []
    for seed in range(8):
        frame, score = weak_effects(200, seed)
        model = learned(*study(frame, ill(score, seed), **RANGES), 4, seed).model
        ridge = LogisticRegression(C=0.3**2).fit(frame, ill(score, seed))  # the true prior
        ours.append(roc_auc_score(labels, score_of(model)))
        pooled.append(roc_auc_score(labels, ridge.decision_function(NEW)))
    assert np.mean(pooled) > 0.65
    assert np.mean(ours) > np.mean(pooled) - 0.025


@pytest.mark.parametrize("outcome", ["number", "count", "time"])
def test_weak_effects_are_kept_for_every_outcome(outcome):
    agreement = []
    for seed in range(10):
        (frame, score), rng = weak_effects(250, seed, 0.2), np.random.default_rng(seed + 50)
        times = rng.exponential(np.exp(-score))
        outcomes, ends = {
            "number": ([rng.normal(score)], (-5, 5)),
            "count": ([rng.poisson(np.exp(score)), score**0], (0, 20)),
            "time": ([times.clip(0, 2), times < 2], (0, 2)),
        }[outcome]
        settings = {"outcome": outcome, "event": "died" if outcome == "time" else None}
        rows = study(frame, outcomes=outcomes, y={"range": ends}, **RANGES)
        agreement.append(
            np.corrcoef(score_of(learned(*rows, 4, seed, **settings).model), TRUTH)[0, 1]
        )
    assert np.mean(agreement) > 0.8


@pytest.mark.parametrize(("size", "epsilon"), [(150, 1), (150, 4), (1500, 1), (1500, 4)])
def test_with_no_effects_it_says_so_and_loses_little_to_a_constant(size, epsilon):
    labels, fits = ill(0 * TRUTH - 0.8), []
    for seed in range(10):
        frame, score = weak_effects(size, seed, 0)
        fits.append(learned(*study(frame, ill(score - 0.8, seed), **RANGES), epsilon, seed))
    losses = [log_loss(labels, 1 / (1 + np.exp(-score_of(fit.model)))) for fit in fits]
    constant = log_loss(labels, np.full(len(labels), (labels == "yes").mean()))
    assert sum(fit.no_signal for fit in fits) >= 9
    assert np.mean(losses) < constant + 0.02


def test_a_small_study_is_asked_for_one_gradient_and_a_large_one_is_screened():
    frame, score = weak_effects(6000, 0)
    schema, rows = study(frame, ill(score), **RANGES)
    small, large = [], []
    learned(schema, rows.take(np.arange(150)), 4, asked=small)
    learned(schema, rows, 4, asked=large)
    assert [type(q) for q in small if hasattr(q, "predictor")] == [GradientAndHessian]
    assert GradientHistogram in map(type, large)


def test_more_epsilon_comes_nearer_to_the_truth_and_as_near_as_exact_sums():
    frame, score = patients(2500)
    schema, rows = study(frame, ill(score))

    def error(model):
        return np.sqrt(((score_of(model, rows.table) - score) ** 2).mean())

    errors = [
        np.mean([error(learned(schema, rows, epsilon, seed).model) for seed in range(2)])
        for epsilon in (0.3, 2, 1e6)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < error(learn_alone(schema, rows, RunSpec(target="y", sites=("a",)))) + 0.06


@pytest.mark.parametrize("declared", [{}, {"y": {"range": (0, 10)}}])
def test_a_target_with_one_value_has_no_signal(declared):
    frame, _ = patients(900)
    rows = study(frame, outcomes=[np.full(900, 5.0)], **declared)
    fits = [learned(*rows, 4, seed, outcome="number") for seed in range(10)]
    assert sum(fit.no_signal and not fit.model.terms for fit in fits) >= 9
    assert [fit.model.intercepts[0] for fit in fits] == pytest.approx([5] * 10, abs=0.1)


def test_a_target_beyond_all_that_are_looked_for_asks_for_its_range_and_is_then_learned():
    frame, score = weak_effects(900, 0, 1)
    values = 1e17 * (score + 20)
    with pytest.raises(InputError, match="`range` in the study schema"):
        learned(*study(frame, outcomes=[values]), 4, outcome="number")
    declared = study(frame, outcomes=[values], y={"range": (1e18, 3e18)})
    model = learned(*declared, 4, outcome="number").model
    assert np.corrcoef(score_of(model), TRUTH)[0, 1] > 0.95
