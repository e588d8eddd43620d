"""The accountant against dp-accounting, OpenDP, and sums of discrete Gaussians, convolved."""

import math
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from dp_accounting import GaussianDpEvent, get_sigma_gaussian
from dp_accounting.pld import PLDAccountant
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo_core.statistics.accounting import epsilon_for, rho_for, site_variance
from arguendo_core.statistics.mechanism import Mechanism


@pytest.mark.parametrize("delta", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("epsilon", [0.05, 1, 4, 30])
def test_the_budget_is_that_of_dp_accountings_gaussian_mechanism(epsilon, delta):
    sigma = get_sigma_gaussian(epsilon, delta)
    assert rho_for(epsilon, delta) == pytest.approx(1 / (2 * sigma**2), rel=1e-5)
    assert rho_for(epsilon, delta) < 1 / (2 * sigma**2)


def test_costs_add_as_dp_accounting_composes_them():
    costs = [0.001, 0.004, 0.004, 0.02]
    accountant = PLDAccountant(value_discretization_interval=1e-3)
    for rho in costs:
        accountant.compose(GaussianDpEvent(1 / math.sqrt(2 * rho)))
    assert epsilon_for(sum(costs), 1e-6) == pytest.approx(accountant.get_epsilon(1e-6), rel=1e-3)


def test_opendp_charges_the_same_rho_and_its_zcdp_bound_is_a_little_looser():
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T=int)), dp.l2_distance(T=int)
    mechanism = dp.m.make_gaussian(*space, scale=math.sqrt(3 * site_variance(1000, 0.02, 3)))
    assert 0.02 * (1 - 1e-6) < mechanism.map(1000) <= 0.02
    theirs = dp.c.make_zCDP_to_approxDP(mechanism).map(1000).epsilon(1e-6)
    assert 0.9 * theirs < epsilon_for(0.02, 1e-6) < theirs


@pytest.mark.parametrize("sites", [1, 3, 7])
@pytest.mark.parametrize(("epsilon", "sensitivity"), [(1, 1), (1, 5), (4, 1), (4, 9), (0.3, 2)])
def test_the_sum_of_the_sites_discrete_noise_keeps_the_bound(sites, epsilon, sensitivity):
    variance = site_variance(sensitivity, rho_for(epsilon, 1e-6), sites)
    reach = 14 * math.isqrt(variance)
    one = np.exp(-(np.arange(-reach, reach + 1) ** 2) / (2 * variance))
    total = np.ones(1)
    for _ in range(sites):
        total = np.convolve(total, one / one.sum())
    here, there = np.pad(total, (0, sensitivity)), np.pad(total, (sensitivity, 0))
    assert np.maximum(here - math.exp(epsilon) * there, 0).sum() <= 1e-6


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(1e-3, 1e4), st.floats(1e-15, 0.01))
def test_converting_there_and_back_returns_epsilon(epsilon, delta):
    assert epsilon_for(rho_for(epsilon, delta), delta) == pytest.approx(epsilon, rel=1e-6)


def test_nothing_spent_is_an_epsilon_of_zero():
    assert epsilon_for(0, 1e-6) == 0


@pytest.mark.parametrize(
    "arguments",
    [(1, 0, 1), (1, -1, 1), (1, math.nan, 1), (1, math.inf, 1), (math.nan, 1, 1), (1, 1, 0)],
)
def test_a_budget_that_makes_no_sense_is_refused(arguments):
    with pytest.raises(ValueError, match="noise needs"):
        site_variance(*arguments)


@given(st.floats(1e-9, 1e6), st.lists(st.floats(1e-4, 2), max_size=30))
def test_no_shares_of_a_budget_add_up_to_more_than_it(rho, shares):
    whole = Mechanism(rho)
    aside = whole.part(0.06)
    spent = [budget.spend(share) for budget in (whole, aside) for share in (*shares, 1)]
    assert min(spent) >= 0
    assert 0.99 * rho < sum(map(Fraction, spent)) <= rho
