"""`arguendo experiment --epsilon`."""

import json

import pandas as pd
import pytest

from support.cli import invoke
from support.runs import planted


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "made-up.csv"
    pd.DataFrame(planted(600), columns=["colour", "x", "y", "class"]).to_csv(path, index=False)
    return path


def test_it_measures_auc_at_each_bound_and_with_no_noise(table, tmp_path):
    out = tmp_path / "out"
    options = ["--target", "class", "--epsilon", "20,0.02", "--folds", 2, "--jobs", 1]
    done = invoke("experiment", table, "--out", out, *options, "--max-rules", 6)
    assert done.exit_code == 0, done.output
    results = pd.read_csv(out / "results.csv").fillna({"epsilon": 1e9})
    lost, private, plain = results.groupby("epsilon").test_auc.mean()
    assert lost < 0.7 < min(private, plain)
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
