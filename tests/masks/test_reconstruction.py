"""The privacy page's warning is true: masks do not keep outcomes from the coordinator."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from arguendo_core.reading import load

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/reconstruction.py"))


def test_least_squares_on_an_ordinary_masked_run_recovers_every_outcome():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 10)).round(2), columns=list("abcdefghij"))
    # The best model would be right on about three rows in four.
    ill = rng.random(200) < 1 / (1 + np.exp(-frame.a - 2 * (frame.b > 0) * (frame.c > 0)))
    schema, rows = load(frame.assign(outcome=np.where(ill, "ill", "well")), "outcome")
    sites = {f"s{site}": rows.take(np.arange(site, 200, 3)) for site in range(3)}
    assert BENCHMARK["recovered"](schema, sites)[1] == 1


@pytest.mark.parametrize(
    ("options", "gives_away"),
    [({}, False), ({"outcome": "count"}, False), ({"elsewhere": 2}, True)],
)
def test_a_validation_gives_outcomes_away_and_a_formula_hardly_more_than_its_model(
    options, gives_away
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400).round(4)})
    frame["class"] = np.where(rng.logistic(size=400) < frame.a, "ill", "well")
    frames = {f"s{site}": frame[site::4] for site in range(4)}
    _, right, recovered = BENCHMARK["under_formula"](frames, "a", **options)
    assert recovered > 0.98 if gives_away else recovered < right + 0.06
