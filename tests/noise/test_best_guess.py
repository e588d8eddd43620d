"""What a bound means for the best possible guess about one person."""

import math
import re

import numpy as np
import pytest

from arguendo.results.protection import best_guess
from arguendo_core.statistics.accounting import best_accuracy, rho_for, site_variance
from support.images import ROOT


@pytest.mark.parametrize("rows", [1, 2])
def test_the_best_test_of_a_noisy_count_is_right_as_often_as_is_said(rows):
    rho, step, rng = rho_for(4, 1e-6), 1000, np.random.default_rng(0)
    present = rng.integers(2, size=200_000)
    noise = rng.normal(0, math.sqrt(site_variance(step, rho, 1)), present.size)
    right = (present * rows * step + noise > rows * step / 2) == present
    assert right.mean() == pytest.approx(best_accuracy(rho, rows), abs=0.005)


@pytest.mark.parametrize("epsilon", [1, 4, 10])
def test_the_privacy_page_gives_the_figures_that_the_commands_do(epsilon):
    present, fact = re.findall(r"[\d.]+%", best_guess(rho_for(epsilon, 1e-6)))
    page = (ROOT / "docs/privacy.md").read_text("utf-8")
    assert re.search(rf"^\| {epsilon}\b.*\| {present} \| {fact} \|$", page, re.M)
