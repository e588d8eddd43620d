"""Every family's loss against finite differences. A new family needs one entry in CASES."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from arguendo_core import families
from arguendo_core.families.classes import Classes
from arguendo_core.families.count import Count
from arguendo_core.families.number import Number
from arguendo_core.families.survival import Survival
from arguendo_learners.sealed.shared.layout import ScoreLayout

ROWS, STEP = 2000, 1e-5
RNG = np.random.default_rng(0)
# A family, its number of scores, and targets.
CASES = {
    "two classes": (Classes(), 2, (RNG.random(ROWS) < 0.2).astype(int)),
    "five classes": (Classes(), 5, RNG.integers(0, 5, ROWS)),
    "number": (Number(centre=50, width=10, variance=0.3), 1, RNG.normal(55, 10, (1, ROWS))),
    "count": (
        Count(rate=0.5, dispersion=3, exposure="years"),
        1,
        np.array([RNG.poisson(2, ROWS), RNG.uniform(1, 5, ROWS)]),
    ),
    "time": (
        Survival(times=(1, 2, 4), hazards=(0.1, 0.5, 0.2)),
        1,
        np.array([RNG.exponential(3, ROWS).round(), RNG.random(ROWS) < 0.4]),
    ),
}
every_family = pytest.mark.parametrize(("family", "outputs", "targets"), CASES.values(), ids=CASES)


def some_scores(outputs):
    return np.random.default_rng(1).normal(size=(outputs, ROWS))


def slopes(function, scores):
    """The derivative by each output, on a new first axis."""
    steps = STEP * np.eye(len(scores))[:, :, None]
    return np.array([function(scores + s) - function(scores - s) for s in steps]) / (2 * STEP)


def test_every_family_has_a_case_and_is_registered_under_its_name():
    assert {family.name: type(family) for family, _, _ in CASES.values()} == families.FAMILIES


@every_family
def test_the_gradient_is_the_slope_of_the_loss(family, outputs, targets):
    scores = some_scores(outputs)
    expected = slopes(partial(family.loss, targets), scores)
    assert np.allclose(family.gradient(targets, family.predicted(scores)), expected, atol=1e-6)


@every_family
def test_the_curvatures_are_the_slopes_of_the_gradient(family, outputs, targets):
    scores = some_scores(outputs)
    hessian = slopes(lambda s: family.gradient(targets, family.predicted(s)), scores)
    predicted = family.predicted(scores)
    assert np.allclose(family.curvature(targets, predicted), hessian.diagonal().T, atol=1e-6)
    pairs = [-hessian[pair] for pair in combinations(range(outputs), 2)] or hessian[0]
    contrasts = ScoreLayout(outputs).contrast_curvature(family, targets, predicted)
    assert np.allclose(contrasts, pairs, atol=1e-6)


@every_family
def test_several_models_are_scored_at_once_and_extreme_scores_stay_finite(family, outputs, targets):
    models = np.array([some_scores(outputs), 100 * some_scores(outputs)])
    together = family.loss(targets, models)
    assert np.isfinite(together).all()
    assert np.array_equal(together, [family.loss(targets, scores) for scores in models])


@every_family
def test_a_family_is_the_same_after_json(family, outputs, targets):
    assert families.loaded(families.dumped(family)) == family


@pytest.mark.parametrize(
    "record",
    [None, {}, {"outcome": "rank"}, {"outcome": []}, {"outcome": "count", "dispersion": 0}],
)
def test_a_malformed_family_is_refused(record):
    with pytest.raises(ValueError, match=r"outcome is none of|greater than 0"):
        families.loaded(record)


def test_the_loss_of_a_count_is_half_its_scaled_deviance():
    family, _, targets = CASES["count"]
    scores = some_scores(1)
    deviance = mean_poisson_deviance(targets[0], 0.5 * targets[1] * np.exp(scores[0]))
    assert family.loss(targets, scores).mean() == pytest.approx(deviance / 2 / 3)


def test_the_last_hazard_goes_on_for_half_as_long_again():
    expected = CASES["time"][0].curvature(np.array([[0, 1.5, 5, 99], [1] * 4]), np.ones(4))
    assert np.allclose(expected, [0, 0.35, 1.2, 1.4])
