"""In simulated studies, the 95% intervals cover the truth about 95% of the time."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.api import GLM, add_constant, families

from arguendo.results.validation_tables import span
from arguendo_coordinator.validation.between_sites import random_effects
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.validation.intervals import Measured, interval
from support.risks import MODEL, SCHEMA
from support.scoring import scores

STUDIES, ROWS = 400, 500


def true_risks(x):
    return expit(0.8 * x - 0.9)


def truth():
    """Over a fine grid of x, on which each point is both an event and not, by its true risk."""
    x = np.linspace(-9, 9, 4001)
    density, true, risks = np.exp(-((x / 1.5) ** 2) / 2), true_risks(x), expit(x - 1)
    y, p, weights = np.repeat([1, 0], len(x)), np.tile(risks, 2), np.r_[true, 1 - true]
    weights *= np.tile(density, 2)
    by = {"sample_weight": weights}
    level = GLM(true, np.ones(len(x)), families.Binomial(), offset=x - 1, var_weights=density)
    slope = GLM(true, add_constant(x), families.Binomial(), var_weights=density)
    return {
        "auc": metrics.roc_auc_score(y, p, **by),
        "average_precision": metrics.average_precision_score(y, p, **by),
        "log_loss": metrics.log_loss(y, p, **by),
        "brier": metrics.brier_score_loss(y, p, **by),
        "calibration_slope": slope.fit().params[1],
        "calibration_intercept": level.fit().params[0],
        "observed_expected": density @ true / (density @ risks),
        "sensitivity": metrics.recall_score(y, p > 0.5, **by),
        "specificity": metrics.recall_score(y, p > 0.5, pos_label=0, **by),
        "positive_predictive_value": metrics.precision_score(y, p > 0.5, **by),
        "negative_predictive_value": metrics.precision_score(y, p > 0.5, pos_label=0, **by),
    }


def coverage(studies, size, rho=math.inf):
    rng, expected, covered = np.random.default_rng(0), truth(), Counter()
    for _ in range(studies):
        x = rng.normal(0, 1.5, size)
        labels = Categories((rng.random(size) < true_risks(x)).astype(np.int32), SCHEMA.classes)
        examples = Examples.of(Table({"x": Numbers(x)}, size), labels)
        overall = scores(MODEL, examples, rng, rho).validation.overall
        for name, value in expected.items():
            found = getattr(overall, name, None) or getattr(overall.decisions[0], name, None)
            covered[name] += found is not None and found.low <= value <= found.high
    return {name: covered[name] / studies for name in expected}


@pytest.mark.filterwarnings("ignore:Perfect separation")
def test_each_measures_interval_covers_the_truth():
    shares = coverage(STUDIES, ROWS)
    assert all(0.92 <= share <= 0.98 for share in shares.values()), shares


@pytest.mark.filterwarnings("ignore:Perfect separation")
@pytest.mark.parametrize(("size", "rho"), [(2000, 0.01), (300, 0.05)])
def test_the_intervals_allow_for_noise_that_outweighs_the_sampling_error(size, rho):
    shares = coverage(60, size, rho)
    assert min(shares.values()) >= 0.85, shares


def test_a_limit_that_nothing_bounds_is_not_given_in_digits():
    assert span(0, 485165195.41, ".2f") == "0.00 to over 1,000"


def test_the_intervals_between_sites_cover_the_mean_and_a_new_site():
    rng, mean, new = np.random.default_rng(0), 0, 0
    for _ in range(STUDIES):
        errors = rng.uniform(0.1, 0.3, 12)
        aucs = expit(rng.normal(logit(0.8), np.hypot(0.4, errors)))
        estimates = {
            str(site): interval("auc", Measured(auc, error * auc * (1 - auc)))
            for site, (auc, error) in enumerate(zip(aucs, errors, strict=True))
        }
        found = random_effects(estimates, "logit")
        mean += found.mean.low <= 0.8 <= found.mean.high
        new += found.new_site[0] <= expit(rng.normal(logit(0.8), 0.4)) <= found.new_site[1]
    assert 0.92 <= mean / STUDIES <= 0.98
    assert 0.92 <= new / STUDIES <= 0.98
