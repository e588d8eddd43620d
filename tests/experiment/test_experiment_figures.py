"""Folds, the paired test and the tables."""

from collections import Counter
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from arguendo.experiment.plan import Cell, Plan, Task, read_data
from arguendo.experiment.results import Results, differ
from arguendo.experiment.tables import markdown
from arguendo.experiment.trial import Impossible, TrialFigures
from arguendo_core.data.study import StudySchema
from support.tables import examples_of, noisy_rows


def plan_of(folds=3, strategies=("radi",), learners=("id3",)):
    grid = {"data": ("d",), "learners": learners, "strategies": strategies, "sites": (2,)}
    return Plan(**grid, target="class", folds=folds, seed=0, max_rules=30)


@given(noisy_rows(min_size=10), st.integers(2, 10), st.integers(1, 5))
def test_each_row_is_tested_once_and_otherwise_held_by_one_site(rows, folds, sites):
    examples, plan, tests = examples_of(rows), plan_of(folds), []
    for fold in range(1, folds + 1):
        shares, test = plan.rows(examples, Task(Cell("d", "id3", "radi", sites), fold))
        assert sorted(np.concatenate([*shares, test])) == list(range(len(rows)))
        assert max(map(len, shares)) - min(map(len, shares)) <= 1
        tests.append(test)
    assert sorted(np.concatenate(tests)) == list(range(len(rows)))
    for label in "abc":
        counts = [Counter(rows[row][3] for row in test)[label] for test in tests]
        assert max(counts) - min(counts) <= 1


def test_the_paired_test_agrees_with_scipys():
    pairs = np.random.default_rng(0).normal([[0.9], [0.88]], 0.02, size=(200, 2, 10))
    expected = [ttest_rel(a, b).pvalue < 0.05 for a, b in pairs]
    assert [differ(a, b) for a, b in pairs] == expected
    assert set(expected) == {True, False}


@pytest.mark.parametrize(("other", "expected"), [([0.9, 0.8], False), ([0.8, 0.7], True)])
def test_a_gap_without_spread_is_certain_or_absent(other, expected):
    assert differ([0.9, 0.8], other) is expected


def test_tables_mark_the_best_and_its_equals_and_show_impossible_cells():
    accuracies = {
        "centralized": [0.90, 0.80, 0.85],
        "radi": [0.80, 0.90, 0.82],
        "union": [0.70, 0.61, 0.64],
        "dagger": [0.99, None, 0.99],
    }
    plan, outcomes = plan_of(strategies=tuple(accuracies)), {}
    for trial in plan.trials():
        accuracy = accuracies[trial.cell.strategy][trial.fold - 1]
        figures = dict.fromkeys((field.name for field in fields(TrialFigures)), 1)
        figures["cpu_seconds_per_agent"] = 5 if trial.cell.strategy == "radi" else 2
        figures["test_accuracy"] = accuracy
        outcomes[trial] = TrialFigures(**figures) if accuracy else Impossible("no *way*")
    lines = {" ".join(line.split()) for line in markdown(Results(plan, outcomes)).splitlines()}
    assert lines >= {
        "| id3 | centralized | **85.00** |",
        "| id3 | radi | **84.00** |",
        "| id3 | union | 65.00 |",
        "| id3 | dagger | n/a |",
        "| id3 | radi | 84.00 | 1 | 100.00 | 1 | 1.0 | 5.000 | 2.5 |",
        r"- n/a: no \*way\*",
    }


def test_files_that_share_a_name_stay_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [Path(folder, "t.csv") for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        file.write_text("x,class\n1,a\n1,a\n2,b\n")
    assert list(read_data(files, "class", StudySchema(), {})) == [str(file) for file in files]
    assert list(read_data(files[:1] * 2, "class", StudySchema(), {})) == ["t"]
