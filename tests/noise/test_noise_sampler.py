"""The sampler against the discrete Gaussian's own formula, and against OpenDP."""

import hashlib
import math

import numpy as np
import opendp.prelude as dp
import pytest
from scipy import stats

from arguendo_agent.disclosure.sampling import discrete_gaussian


def key(name):
    return hashlib.sha256(str(name).encode()).digest()


@pytest.mark.parametrize("variance", [1, 2, 16, 37])
def test_each_value_is_as_frequent_as_the_formula_says(variance):
    draws = np.array(discrete_gaussian(key(variance), variance, 12_000))
    values = np.arange(-100, 101)
    chances = np.exp(-(values**2) / (2 * variance))
    edge = math.floor(3 * math.sqrt(variance))
    expected = np.bincount(values.clip(-edge, edge) + edge, chances / chances.sum()) * len(draws)
    observed = np.bincount(draws.clip(-edge, edge) + edge)
    assert stats.chisquare(observed, expected).pvalue > 0.001


@pytest.mark.parametrize("variance", [10**6 + 1, 2**80, 2**140])
def test_a_huge_variance_gives_a_normal_shape_with_random_last_digits(variance):
    draws = discrete_gaussian(key(variance), variance, 4000)
    assert stats.kstest([x / math.isqrt(variance) for x in draws], "norm").pvalue > 0.001
    assert stats.chisquare(np.bincount([x % 16 for x in draws])).pvalue > 0.001


def test_opendp_draws_from_the_same_distribution():
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T=int)), dp.l2_distance(T=int)
    theirs = dp.m.make_gaussian(*space, scale=5.0)([0] * 8000)
    ours = discrete_gaussian(key("opendp"), 25, 8000)
    counts = [np.bincount(np.clip(draws, -12, 12) + 12) for draws in (ours, theirs)]
    # OpenDP cannot be seeded, so the level is one that chance will not reach.
    assert stats.chi2_contingency(counts).pvalue > 1e-9


def test_a_key_repeats_its_draws_and_another_key_is_independent():
    first = discrete_gaussian(key(1), 10**6, 2000)
    assert discrete_gaussian(key(1), 10**6, 2000) == first
    assert abs(np.corrcoef(first, discrete_gaussian(key(2), 10**6, 2000))[0, 1]) < 0.08
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.08


@pytest.mark.parametrize(("secret", "variance"), [(bytes(16), 4), (bytes(32), 0)])
def test_a_short_key_or_no_variance_is_refused(secret, variance):
    with pytest.raises(ValueError):
        discrete_gaussian(secret, variance, 1)
