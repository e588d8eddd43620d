"""`sealed` on public data sets: row i is in test fold i mod 5, and the rest are dealt in turn."""

import numpy as np
import pandas as pd
import pytest
from sealed_cases import run

from arguendo_core.model.scoring import score
from arguendo_core.reading import load

HEART = [f"heart-{name}.csv" for name in ("cleveland", "hungarian", "switzerland", "va")]
# Each set's files, and the accuracy of scikit-learn's pooled 30-leaf tree on the same folds.
SETS = {
    "heart": (HEART, 79.0),
    "credit-g": (["credit-g.csv"], 71.4),
    "student-por": (["student-por.csv"], 91.4),
    "car": (["car.csv"], 95.4),
    "tic-tac-toe": (["tic-tac-toe.csv"], 93.0),
    "adult": (["adult-48842.csv"], 85.8),
}


def measure(data, name, sites=4, by=None):
    """Mean test accuracy in percent, and the last fold's metrics."""
    parts = [pd.read_csv(data(file), dtype=str, keep_default_na=False) for file in SETS[name][0]]
    frame = pd.concat(parts, keys=range(len(parts)))
    schema, examples = load(frame.reset_index(drop=True), "class")
    rows, accuracies = np.arange(len(frame)), []
    for fold in range(5 if len(frame) < 2000 else 1):
        train = rows[rows % 5 != fold]
        owners = np.arange(len(train)) % sites
        if by or len(parts) > 1:
            owners = np.array(frame[by] if by else frame.index.get_level_values(0))[train]
        dealt = {f"s{site}": examples.take(train[owners == site]) for site in np.unique(owners)}
        model, metrics = run(schema, dealt)
        accuracies.append(score(model, examples.take(rows[rows % 5 == fold])).accuracy)
    return 100 * np.mean(accuracies), metrics


@pytest.fixture(scope="module")
def accuracy(data):
    return {name: measure(data, name)[0] for name in SETS}


@pytest.mark.slow
def test_it_beats_a_pooled_tree_of_as_many_leaves(accuracy):
    assert np.mean(list(accuracy.values())) >= 88.2
    assert accuracy["adult"] >= 86.5
    assert accuracy["heart"] >= 79.5
    assert all(accuracy[name] >= tree - 1 for name, (_, tree) in SETS.items())


@pytest.mark.slow
def test_splitting_adult_by_education_costs_at_most_half_a_point(data, accuracy):
    assert measure(data, "adult", by="education")[0] >= accuracy["adult"] - 0.5


def test_adult_at_eight_sites_keeps_to_its_budget_of_trips_and_bytes(data):
    accuracy, metrics = measure(data, "adult", sites=8)
    assert accuracy >= 86.6
    assert metrics.round_trips <= 150
    assert metrics.bytes_sent + metrics.coordinator_bytes_sent <= 8_000_000
