"""`arguendo experiment`, from files to files."""

import csv
import json
import multiprocessing
import os
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from arguendo.cli import cli

OUTPUTS = {"results.csv", "tables.md", "accuracy-vs-rows.png", "experiment.json"}


def experiment(*arguments):
    return CliRunner().invoke(cli, ["experiment", "--target", "class", *map(str, arguments)])


def results_in(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_table(path):
    """60 distinct rows, and a class with only one."""
    rows = [f"{x},{y},{'big' if x + y > 7 else 'small'}" for x in range(10) for y in range(6)]
    path.write_text("\n".join(["x,y,class", "0,0,rare", *rows[1:]]))
    return path


@pytest.mark.slow
def test_a_slice_of_the_papers_grid_bears_out_its_claims(data, tmp_path):
    result = experiment(
        *(data("zoo.csv"), data("sponges-280.jsonl"), "--sorts", data("sponges-sorts.json")),
        *("--learner", "id3,cn2,indie", "--folds", 2, "--jobs", 2, "--out", tmp_path),
        *("--strategy", "centralized,individual,union,dagger,adi,radi"),
    )
    assert result.exit_code == 0, result.output
    assert {path.name for path in tmp_path.iterdir()} == OUTPUTS
    assert result.stdout == (tmp_path / "tables.md").read_text("utf-8")
    assert "72 of 72 runs done" in result.stderr
    assert "unused" not in result.stderr
    assert (tmp_path / "accuracy-vs-rows.png").read_bytes().startswith(b"\x89PNG")

    rows = results_in(tmp_path)
    assert len(rows) == 2 * 3 * 6 * 2
    for row in rows:
        strategy = row["strategy"]
        if (strategy, row["learner"]) == ("dagger", "indie"):
            assert "dagger cannot use indie" in row["impossible"]
            assert row["test_accuracy"] == ""
            continue
        share = float(row["share_of_rows"])
        if strategy in ("centralized", "adi", "radi"):
            assert row["train_accuracy"] == "1"
            assert share == 1 if strategy == "centralized" else 0 < share < 0.5
        elif strategy != "dagger":
            assert share == 0
    assert "n/a: dagger cannot use indie" in result.stdout


@pytest.mark.slow
def test_results_do_not_depend_on_the_number_of_workers(tmp_path):
    table = write_table(tmp_path / "=1+1|b.csv")
    for jobs in (1, 2):
        result = experiment(
            *(table, "--learner", "id3", "--learner", "cn2", "--strategy", "sealed, radi"),
            *("--sites", "2,3", "--folds", 2, "--jobs", jobs, "--out", tmp_path / str(jobs)),
        )
        assert result.exit_code == 0, result.output
    one, two = (
        [
            {k: v for k, v in row.items() if "seconds" not in k}
            for row in results_in(tmp_path / jobs)
        ]
        for jobs in "12"
    )
    assert one == two
    # sealed ignores the learner, and so runs once for each number of sites and fold.
    assert [row["learner"] for row in one if row["strategy"] == "sealed"] == [""] * 4
    assert {row["data"] for row in one} == {"'=1+1|b"}
    assert r"=1+1\|b" in result.stdout
    assert json.loads((tmp_path / "1" / "experiment.json").read_text())["sites"] == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--folds", "61"], "60 labelled rows, too few for 61 folds"),
        (["--sites", "55"], "54 training rows, too few for 55 sites"),
        (["--sites", "2,two"], "--sites"),
        (["--strategy", "radi,rady"], "'rady' is not one of"),
        (["--learner", "id4"], "no learner 'id4'"),
        (["--target", "clas"], "clas"),
        (["absent.csv"], "absent.csv"),
        (["--strategy", "dagger", "--learner", "indie", "--jobs", "1"], "dagger cannot use indie"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, arguments, message):
    result = experiment(write_table(tmp_path / "t.csv"), "--out", tmp_path / "out", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not list(tmp_path.glob("out/*"))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("victim", "sent", "message"),
    [
        ("group", signal.SIGINT, "Aborted"),
        ("worker", signal.SIGKILL, "a worker died"),
        ("parent", signal.SIGKILL, ""),
    ],
)
@pytest.mark.slow
def test_an_interrupted_experiment_leaves_no_worker_and_no_file(tmp_path, victim, sent, message):
    command = [sys.executable, "-m", "arguendo", "experiment", write_table(tmp_path / "t.csv")]
    command += ["--target", "class", "--out", tmp_path / "out", "--jobs", "1"]
    command += ["--strategy", "adi,radi", "--folds", "60", "--sites", "2,3"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as parent:
        assert "runs done" in parent.stderr.readline()
        children = psutil.Process(parent.pid).children()
        [worker] = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        os.kill({"group": -parent.pid, "worker": worker.pid, "parent": parent.pid}[victim], sent)
        # The worker shares this pipe, so it closes only when the worker has gone too.
        errors = parent.communicate(timeout=60)[1]
    assert parent.returncode == (1 if message else -sent)
    assert message in errors
    assert "Traceback" not in errors
    assert not list(tmp_path.glob("out/*"))
