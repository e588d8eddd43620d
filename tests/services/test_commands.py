"""`run`, `demo` and the commands that drive a coordinator."""

import json
import os
import re
import signal
import subprocess
import sys

import grpc
import psutil
import pytest

from arguendo.cli import cli
from arguendo.launch.launcher import run_files, site_names
from arguendo_core.settings.spec import RunSpec
from support.cli import COMMAND, execute, invoke
from support.deployment import eventually


def test_help_answers_without_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "arguendo", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "arguendo run north.csv" in done.stdout
    assert not imported & {"sklearn", "pandas", "matplotlib", "grpc"}


@pytest.mark.parametrize("name", ["run", "submit", "describe", "validate", "refit", "generalize"])
def test_help_by_task_lists_every_option_once(name):
    text = invoke(name, "--help").stdout
    flags = [p.opts[0] for p in cli.get_command(None, name).params if p.opts[0].startswith("--")]
    listed = re.findall(r"^  (--[a-z-]+)", text.partition("Options:")[2], re.MULTILINE)
    assert sorted(listed) == sorted(flags)
    assert "radi" not in text.partition("Other strategies:")[0]


@pytest.mark.slow
def test_the_four_hospitals_argue_to_one_model(data, tmp_path):
    names = ["cleveland", "hungarian", "switzerland", "va"]
    paths = [data(f"heart-{name}.csv") for name in names]
    done = execute("run", *paths, "--target", "class", "--strategy", "radi", "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert [site["rows_total"] for site in metrics["sites"].values()] == [303, 294, 123, 200]
    assert f"{metrics['single_row_rules']} rules covering one row only" in done.stdout
    assert "looks noisy" in done.stdout
    scores = json.loads(invoke("evaluate", tmp_path / "model.json", paths[0], "--json").stdout)
    assert scores["accuracy"] == 1


def test_the_hash_seed_the_file_order_and_the_network_leave_the_model_file_as_it_is(
    files, tmp_path
):
    models = set()
    for seed, order, flags in ((1, 1, []), (2, -1, []), (3, 1, ["--in-process"])):
        paths, out = list(files.values())[::order], tmp_path / f"out-{seed}"
        settings = ["--target", "class", "--strategy", "frugal", "--learner", "cn2", *flags]
        execute(
            "run", *paths, *settings, "--out", out, env=os.environ | {"PYTHONHASHSEED": str(seed)}
        )
        models.add((out / "model.json").read_bytes())
    assert len(models) == 1


@pytest.mark.parametrize("runs", [3, 20])
@pytest.mark.slow
def test_runs_from_a_process_that_has_a_channel_leave_nothing_behind(files, runs):
    spec = RunSpec(target="class", sites=["north"], strategy="union")
    before = psutil.Process().children(recursive=True)
    with grpc.insecure_channel("127.0.0.1:1"):
        models = {run_files([files["north"]], spec)["model.json"] for _ in range(runs)}
    assert len(models) == 1
    assert psutil.Process().children(recursive=True) == before


@pytest.mark.parametrize(
    "fault",
    [
        "ctrl-c",
        *(pytest.param(f, marks=pytest.mark.slow) for f in ("terminate", "kill")),
        "dead agent",
    ],
)
def test_an_interrupted_run_leaves_no_process_and_no_output(files, signals, tmp_path, fault):
    settings = ["--target", "class", "--strategy", "radi", "--learner", "id3,paused"]
    command = [*COMMAND, "run", *files.values(), *settings, "--out", tmp_path / "out"]
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(scratch)},
        # A test run in the background has SIGINT ignored, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as launcher:
        eventually(lambda: (signals / "paused").exists() or launcher.poll() is not None)
        assert launcher.poll() is None, launcher.stderr.read()
        children = psutil.Process(launcher.pid).children()
        if fault == "dead agent":
            next(child for child in children if "south" in child.cmdline()).kill()
        else:
            stop = {"ctrl-c": signal.SIGINT, "terminate": signal.SIGTERM, "kill": signal.SIGKILL}
            launcher.send_signal(stop[fault])
        stderr = launcher.communicate(timeout=90)[1]

    def running(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(children) == 4
    eventually(lambda: not any(map(running, children)))
    assert "Traceback" not in stderr
    assert not (tmp_path / "out").exists()
    if fault != "kill":
        assert (launcher.returncode, list(scratch.iterdir())) == (1, [])
    assert ("site south" in stderr) == (fault == "dead agent")


CONTINUOUS = "colour,x,y,class\n" + "".join(f"red,1,2,{i * 1.37:.2f}\n" for i in range(60))


@pytest.mark.parametrize(
    ("north", "arguments", "complaint"),
    [
        (None, [], "cannot read"),
        ("", [], "north.csv"),
        ("colour,x,y,klass\nred,1,2,a\n", [], "has no column 'class'"),
        ("colour,x,class\nred,1,a\n", [], "'y'"),
        (CONTINUOUS, [], "north.csv"),
        (..., ["--strategy", "radi", "--learner", "oracle"], "there is no learner 'oracle'"),
        (..., ["--holdout", "1.5"], "holdout"),
        (..., ["--strategy", "dagger", "--hub", "west"], "'west' is not one of the sites"),
    ],
)
def test_bad_input_gets_one_message_and_status_two(files, tmp_path, north, arguments, complaint):
    if north is None:
        files["north"].unlink()
    elif north is not ...:
        files["north"].write_text(north)
    out = tmp_path / "out"
    done = invoke(
        "run", files["east"], files["north"], "--target", "class", "--out", out, *arguments
    )
    assert (done.exit_code, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert complaint in done.stderr
    assert not out.exists()


def test_a_service_names_the_setting_that_it_lacks(tmp_path):
    done = invoke("agent", "--name", "north", "--state", tmp_path)
    assert (done.exit_code, "Pass --data" in done.stderr) == (2, True)


def test_an_output_folder_that_cannot_be_made_is_refused_before_the_run(files):
    done = invoke("run", *files.values(), "--target", "class", "--out", files["east"] / "out")
    assert (done.exit_code, "is not a folder" in done.stderr) == (2, True)


def test_a_run_replaces_an_earlier_ones_files_and_no_others(files, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "model-notes.json").write_text("mine")
    for strategy in ("individual", "radi", "sealed"):
        settings = ["--target", "class", "--strategy", strategy, "--in-process"]
        assert invoke("run", *files.values(), *settings, "--out", out).exit_code == 0
    left = {path.name for path in out.iterdir()}
    assert left == {
        "model.json",
        "metrics.json",
        "report.html",
        "validation.json",
        "effects.json",
        *(f"table-{name}.csv" for name in ("effects", "equation", "notes")),
        "model-notes.json",
    }


def test_sites_are_named_after_what_tells_their_files_apart(tmp_path):
    def names(*paths):
        return site_names([tmp_path / path for path in paths])

    assert names("St. Mary's.csv", "東京.csv", "coordinator.csv") == [
        "St. Mary's",
        "東京",
        "coordinator-site",
    ]
    assert names("a.csv", "a.xlsx") == ["a.csv", "a.xlsx"]
    assert names("north/data.csv", "south/data.csv") == ["north", "south"]


def test_sites_with_any_name_argue_under_tls(files, tmp_path):
    paths = [
        files["east"].rename(tmp_path / "St. Mary's.csv"),
        files["north"].rename(tmp_path / "東京.csv"),
    ]
    results = run_files(paths, RunSpec(target="class", sites=site_names(paths), strategy="radi"))
    assert list(json.loads(results["metrics.json"])["sites"]) == ["St. Mary's", "東京"]


def test_an_operator_drives_a_coordinator_from_the_command_line(study, files, tmp_path):
    study.start(files)

    def drive(*arguments):
        return invoke(*arguments, "--coordinator", study.address, "--insecure-plaintext")

    assert drive("sites").stdout.count("connected") == 3
    run = drive("submit", "--target", "class", "--exact").stdout.strip()
    assert "No row left its site" in drive("fetch", run, "--out", tmp_path / "out").stdout
    assert drive("status").stdout.splitlines()[1].split()[:3] == [run, "done", "sealed"]
    assert "had ended" in drive("cancel", run).stdout
    assert drive("status", "no-such-run").exit_code == 2

    refused = drive("submit", "--target", "class", "--strategy", "radi", "--out", tmp_path / "no")
    assert refused.exit_code == 2
    assert "site east: radi sends rows, and policy.allow_rows is false" in refused.stderr
    assert not (tmp_path / "no").exists()

    study.kill("coordinator")
    gone = invoke("sites", "--coordinator", study.address, "--insecure-plaintext")
    assert (gone.exit_code, "cannot reach the coordinator" in gone.stderr) == (1, True)


def test_a_file_whose_name_is_not_utf8_is_a_site_like_any_other(files, tmp_path):
    latin = files["east"].rename(tmp_path / os.fsdecode(b"k\xf6ln.csv"))
    out = tmp_path / "out"
    done = execute("run", latin, "--target", "class", "--strategy", "union", "--out", out)
    assert done.returncode == 0, done.stderr
    assert "k_ln" in done.stdout
