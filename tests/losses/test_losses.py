"""Every loss against finite differences. A new loss needs one entry in CASES."""

from functools import partial
from itertools import permutations

import numpy as np
import pytest
from arguendo_core.losses.classes import ClassLoss
from arguendo_core.losses.rates import HazardLoss, PoissonLoss, RateLoss
from arguendo_core.losses.squared import SquaredLoss
from sklearn.metrics import mean_poisson_deviance

ROWS, STEP = 2000, 1e-5
RNG = np.random.default_rng(0)
# A loss, valid targets, and invalid ones.
CASES = {
    "two classes": (ClassLoss(2), (RNG.random(ROWS) < 0.2).astype(int), np.array([-1, 2])),
    "five classes": (ClassLoss(5), RNG.integers(0, 5, ROWS), np.array([-1, 5])),
    "number": (SquaredLoss(50, 10, 0.3), RNG.normal(55, 10, (1, ROWS)), np.array([[np.inf]])),
    "count": (
        PoissonLoss(0.5, 3),
        np.array([RNG.poisson(2, ROWS), RNG.uniform(1, 5, ROWS)]),
        np.array([[-1, 0.5, 1], [1, 1, 0]]),
    ),
    "time": (
        HazardLoss((1, 2, 4), (0.1, 0.5, 0.2)),
        np.array([RNG.exponential(3, ROWS).round(), RNG.random(ROWS) < 0.4]),
        np.array([[-1, 1], [1, 2]]),
    ),
}
every_loss = pytest.mark.parametrize(("loss", "targets", "invalid"), CASES.values(), ids=CASES)


def some_scores(loss):
    return np.random.default_rng(1).normal(size=(loss.outputs, ROWS))


def slopes(function, scores):
    """The derivative by each output, on a new first axis."""
    steps = STEP * np.eye(len(scores))[:, :, None]
    return np.array([function(scores + s) - function(scores - s) for s in steps]) / (2 * STEP)


def test_every_loss_has_a_case():
    losses = {*Loss.__subclasses__(), *RateLoss.__subclasses__()} - {RateLoss}
    assert {type(loss) for loss, _, _ in CASES.values()} >= losses


@every_loss
def test_the_gradient_is_the_slope_of_the_loss(loss, targets, invalid):
    scores = some_scores(loss)
    expected = slopes(lambda s: loss.loss(targets, s), scores)
    assert np.allclose(loss.gradient(targets, loss.predicted(scores)), expected, atol=1e-6)


@every_loss
def test_curvature_and_coupling_are_the_slopes_of_the_gradient(loss, targets, invalid):
    scores = some_scores(loss)
    hessian = slopes(lambda s: loss.gradient(targets, loss.predicted(s)), scores)
    predicted = loss.predicted(scores)
    assert np.allclose(loss.curvature(targets, predicted), hessian.diagonal().T, atol=1e-6)
    first, second = np.array([*permutations(range(loss.outputs), 2)], int).reshape(-1, 2).T
    assert np.allclose(loss.coupling(predicted, first, second), -hessian[first, second], atol=1e-6)


@every_loss
def test_the_baseline_from_two_sites_totals_is_the_best_constant(loss, targets, invalid):
    totals = loss.totals(targets[..., :700]) + loss.totals(targets[..., 700:])
    scores = loss.baseline(totals)[:, None].repeat(ROWS, axis=1)
    assert np.abs(loss.gradient(targets, loss.predicted(scores)).mean(axis=1)).max() < 1e-3


@every_loss
def test_several_models_are_scored_at_once_and_extreme_scores_stay_finite(loss, targets, invalid):
    models = np.array([some_scores(loss), 100 * some_scores(loss)])
    together = loss.loss(targets, models)
    assert np.isfinite(together).all()
    assert np.array_equal(together, [loss.loss(targets, scores) for scores in models])


@every_loss
def test_valid_targets_are_told_from_invalid_ones(loss, targets, invalid):
    assert loss.valid(targets).all()
    assert not loss.valid(invalid).any()


def test_a_wild_number_pulls_no_harder_than_one_at_the_limit():
    loss, scores = SquaredLoss(variance=2, limit=3, reach=50), np.zeros((1, 4))
    targets = np.array([[1, 3, -10, 1e300]])
    assert loss.gradient(targets, scores).tolist() == [[-0.5, -1.5, 1.5, -1.5]]
    assert np.allclose(loss.gradient(targets, scores), slopes(partial(loss.loss, targets), scores))
    assert loss.loss(targets, scores)[-1] == 3 * (50 - 1.5) / 2


def test_the_loss_of_a_count_is_half_its_scaled_deviance():
    loss, targets, _ = CASES["count"]
    scores = some_scores(loss)
    deviance = mean_poisson_deviance(targets[0], 0.5 * targets[1] * np.exp(scores[0]))
    assert loss.loss(targets, scores).mean() == pytest.approx(deviance / 2 / 3)


def test_the_last_hazard_goes_on_for_half_as_long_again():
    loss, *_ = CASES["time"]
    assert np.allclose(loss.expected(np.array([[0, 1.5, 5, 99], [1] * 4])), [0, 0.35, 1.2, 1.4])
