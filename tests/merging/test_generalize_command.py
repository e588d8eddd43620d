"""`arguendo generalize` on tables, on a deployment and on saved models."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from arguendo.launch.local import run_in_process
from arguendo_core.data.conditions import Interval
from arguendo_core.data.site_data import Prepared
from arguendo_core.formats import model_file
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import load
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner
from support.cli import execute, invoke
from support.deployment import Deployment
from support.merging import noisy_site
from support.models import rule, schema_of, weighted

HOSPITALS = ["cleveland", "hungarian", "switzerland", "va"]
QUICK = ["--target", "class", "--base-rules", 4]
LOW, HIGH = Interval("x", high=2), Interval("x", low=2, missing=True)
SCHEMA = schema_of({"x": "number"})


@pytest.fixture
def tables(tmp_path):
    files = {name: tmp_path / f"{name}.csv" for name in ("north", "$south_$")}
    for seed, path in enumerate(files.values()):
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([("colour", "x", "y", "class"), *noisy_site(seed, 60)])
    return files


def saved(path, *rules, schema=SCHEMA):
    path.write_bytes(model_file.dumps(RuleModel(schema, rules, schema.classes[0])))
    return path


def document_in(folder):
    return json.loads((folder / "generalization.json").read_text())


@pytest.mark.slow
def test_four_hospitals_as_real_processes_give_a_score_for_each_and_send_no_row(data, tmp_path):
    files = [data(f"heart-{name}.csv") for name in HOSPITALS]
    done = execute("generalize", *files, "--target", "class", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    document = document_in(tmp_path)
    (group,) = document["groups"]
    assert group["sites"] == [file.stem for file in files]
    deltas = [unit["delta"] for unit in document["units"].values()]
    assert group["improvement"] == pytest.approx(sum(deltas) / 4)
    assert f"σ = {group['improvement']:+.3f}" in done.stdout
    assert done.stdout.count(" gains") + done.stdout.count(" loses") >= np.sum(
        np.abs(deltas) > 1e-3
    )
    assert (tmp_path / "generalization.png").read_bytes().startswith(b"\x89PNG")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["rows_shared"] == metrics["rows_exposed"] == 0


@pytest.mark.slow
def test_a_deployment_of_two_schools_writes_the_same_bytes_as_one_process(data, tmp_path):
    invoke("split", data("student-por.csv"), "--by", "school", "--out", tmp_path / "schools")
    files = sorted((tmp_path / "schools").iterdir())
    assert (
        invoke("generalize", *files, *QUICK, "--in-process", "--out", tmp_path / "a").exit_code == 0
    )
    with Deployment(tmp_path) as study:
        study.start(
            {file.stem: file for file in files},
            policy={"strategies": ["merge"], "allow_exact": True},
        )
        done = invoke(
            "generalize",
            "--coordinator",
            study.address,
            "--insecure-plaintext",
            *QUICK,
            "--out",
            tmp_path / "b",
        )
    assert done.exit_code == 0, done.stderr
    for name in ("model.json", "generalization.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize("learner", ["id3", "cart"])
def test_adult_by_occupation_is_within_one_and_a_half_points_of_a_pooled_tree(data, learner):
    schema, examples = load(data("adult-48842.csv"), "class")
    fold = np.arange(examples.size) % 5
    training, test = (examples.take(np.flatnonzero(rows)) for rows in (fold > 0, fold == 0))
    codes = training.table.columns["occupation"].codes
    sites = {
        str(code): Prepared(schema, training.take(np.flatnonzero(codes == code)))
        for code in np.unique(codes)
    }
    learners = dict.fromkeys(sites, learner)
    spec = RunSpec(target="class", sites=tuple(sites), strategy="merge", learners=learners)
    merged = run_in_process(spec, sites).models["model.json"]
    tree = make_learner("cart", LearnerSettings(max_rules=30)).induce(training)
    pooled = scoring.score(RuleModel.local(schema, tree, training), test).accuracy
    assert len(sites) == 15
    assert scoring.score(merged, test).accuracy >= pooled - 0.015


def test_named_groups_get_a_model_each_in_place_of_an_earlier_run(tables, tmp_path):
    out = tmp_path / "out"
    common = ["generalize", *tables.values(), *QUICK, "--in-process", "--out", out]
    assert invoke(*common).exit_code == 0
    done = invoke(*common, "--no-evaluate", "--group", "up=north", "--group", "down = $south_$")
    assert "Group up" in done.stdout
    assert {file.name for file in out.glob("model*")} == {"model-up.json", "model-down.json"}
    assert model_file.load(out / "model-up.json").origin.sites == ("north",)
    assert not (out / "generalization.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--group", "up=north"], "no group is named for $south_$"),
        (["--group", "up=north,east"], "'east' is not one of"),
        (["--group", "up"], "NAME=SITE,SITE"),
        (["--group", "a=north", "--group", "b=north"], "both a and b"),
        (["--group", "../a=north,$south_$"], "no slash"),
        (["--group", "a=north", "--group", "A=$south_$"], "only in case"),
        (["--group", "a=north,$south_$", "--cluster", "size"], "not both"),
        (["--clusters", 2], "needs a criterion"),
        (["--sites", "north"], "--sites does not apply to tables"),
    ],
)
def test_settings_that_make_no_sense_are_refused_with_the_cause(
    tables, tmp_path, arguments, message
):
    done = invoke("generalize", *tables.values(), *QUICK, "--out", tmp_path / "out", *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out").exists()


def test_indie_on_nested_rows_is_refused_with_the_reason(data, tmp_path):
    arguments = ["--target", "class", "--learner", "indie", "--in-process", "--out", tmp_path]
    done = invoke("generalize", data("trains-10.jsonl"), *arguments)
    assert (done.exit_code, "not regions of a decision table" in done.stderr) == (2, True)


def test_saved_models_merge_with_no_data_across_spellings_and_columns(tmp_path):
    other = schema_of({"x": "number", "y": "number"}, classes=("No", "Yes"))
    files = [
        saved(tmp_path / "a.json", rule("no", LOW, support=30), rule("yes", HIGH)),
        saved(
            tmp_path / "b.json",
            rule("No", LOW, support=50, correct=50),
            rule("Yes", HIGH),
            schema=other,
        ),
        saved(tmp_path / "c.json", rule("yes", Interval("x", 2, 2))),
    ]
    done = invoke("generalize", *files, "--out", tmp_path / "out")
    assert "Skipped c" in done.stdout
    model = model_file.load(tmp_path / "out")
    assert {r.rule.label: (r.rule.body.conditions, r.support, r.correct) for r in model.rules} == {
        "no": ((LOW,), 80, 58),
        "yes": ((HIGH,), 16, 16),
    }
    assert document_in(tmp_path / "out")["groups"][0]["improvement"] is None


def test_saved_models_that_cannot_merge_or_would_be_overwritten_are_refused(tables, tmp_path):
    good = saved(tmp_path / "model.json", rule("no", LOW), rule("yes", HIGH))
    before = good.read_bytes()
    sums = tmp_path / "sums.json"
    sums.write_bytes(model_file.dumps(weighted(SCHEMA, [], (0.0, 1.0))))
    cases = {
        "add their weights": sums,
        "one target": saved(tmp_path / "t.json", schema=replace(SCHEMA, target="other")),
        "category column 'x'": saved(tmp_path / "k.json", schema=schema_of({"x": "category"})),
        "not both": tables["north"],
        "Choose another --out": saved(tmp_path / "fine.json", rule("no")),
    }
    for message, file in cases.items():
        done = invoke("generalize", good, file, "--out", tmp_path)
        assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert good.read_bytes() == before
