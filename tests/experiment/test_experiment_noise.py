"""`arguendo experiment --epsilon`."""

import json

import pandas as pd
import pytest

from arguendo.experiment import running
from support.cli import invoke
from support.runs import planted


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "made-up.csv"
    pd.DataFrame(planted(600), columns=["colour", "x", "y", "class"]).to_csv(path, index=False)
    return path


def experiment(table, out):
    options = ["--target", "class", "--epsilon", "20,0.02", "--folds", 2, "--jobs", 1]
    done = invoke("experiment", table, "--out", out, *options, "--max-rules", 6)
    assert done.exit_code == 0, done.output
    return done


def test_it_measures_auc_at_each_bound_and_with_no_noise(table, tmp_path, monkeypatch):
    def in_this_process(trials, measure, data, *_):
        """A worker would draw its own secrets."""
        return {trial: measure(data[trial.cell.data], trial) for trial in trials}

    monkeypatch.setattr(running, "run_trials", in_this_process)
    experiment(table, tmp_path / "out")
    results = pd.read_csv(tmp_path / "out/results.csv").fillna({"epsilon": 1e9})
    lost, private, plain = results.groupby("epsilon").test_auc.mean()
    assert lost < 0.7 < min(private, plain)


def test_it_writes_a_table_a_plot_and_its_settings(table, tmp_path):
    done = experiment(table, out := tmp_path / "out")
    assert "no noise" in done.stdout
    assert (out / "auc-vs-epsilon.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((out / "experiment.json").read_text())["epsilons"] == [20, 0.02]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--epsilon 1 --strategy radi", "Only sealed"),
        ("--epsilon 1,0", "epsilon"),
        ("--epsilon nan", "epsilon"),
        ("--delta 1e-6", "delta goes with epsilon"),
    ],
)
def test_a_bound_that_cannot_be_kept_is_refused_at_once(table, tmp_path, options, complaint):
    done = invoke("experiment", table, "--target", "class", "--out", tmp_path, *options.split())
    assert done.exit_code == 2
    assert complaint in done.stderr
