"""The models, results and settings that the releases stored open whole."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import arguendo
from arguendo.deploy.control import OperatorConfig
from arguendo.experiment.plan import Plan
from arguendo.results import output
from arguendo.results.summary import summary
from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.roster import load_roster
from arguendo_core.formats import model_file
from arguendo_core.formats.description import Description
from arguendo_core.formats.generalization import Generalization
from arguendo_core.formats.metrics import Debate, Metrics
from arguendo_core.formats.validation import Validation
from arguendo_core.host import files
from arguendo_core.net.settings import load_config
from arguendo_core.reading import load_study
from arguendo_core.settings.guidance import Guidance
from support.cli import invoke
from support.stored import RELEASES, STORED, losses

DOCUMENTS = {
    "debate": Debate,
    "description": Description,
    "experiment": Plan,
    "generalization": Generalization,
    "validation": Validation,
}
SETTINGS = {
    "agent": lambda path: load_config(AgentConfig, path, {}),
    "coordinator": lambda path: load_config(CoordinatorConfig, path, {}),
    "operator": lambda path: load_config(OperatorConfig, path, {}),
    "roster": load_roster,
    "study": load_study,
    "codebook": load_study,
    "guidance": lambda path: files.validated(Guidance, files.read_toml(path), path),
}


def each(*patterns):
    """Parametrises `path` with the releases' files that match."""
    paths = [path for pattern in patterns for path in sorted(STORED.glob(f"*/{pattern}"))]
    assert {path.relative_to(STORED).parts[0] for path in paths} == set(RELEASES)
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


def content(path, *but):
    """A stored JSON file without its version, and without these keys."""
    stored = json.loads(path.read_bytes())
    return {key: value for key, value in stored.items() if key not in ("version", *but)}


def check_predictions(model, run):
    rows = STORED / ("trains.jsonl" if run.name == "nested" else "rows.csv")
    done = invoke("predict", model, rows, *(["--at", 365] if run.name == "time" else []))
    assert done.exit_code == 0, done.stderr
    expected = pd.read_csv(run / "predicted.csv")
    assert len(expected.drop_duplicates()) > 1
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout))[expected.columns], expected)


@each("results/*/model.json")
def test_a_model_predicts_what_it_did(path):
    check_predictions(path, path.parent)


@each("results/*/model.json")
def test_a_model_that_is_saved_again_loses_nothing_and_predicts_what_it_did(path, tmp_path):
    arguendo.Model.load(path).save(tmp_path)
    saved = json.loads((tmp_path / "model.json").read_bytes())
    assert saved["version"] == model_file.VERSION
    assert losses(content(path), saved) == []
    check_predictions(tmp_path, path.parent)


@each("results/*/model.json")
def test_a_model_is_shown(path):
    done = invoke("show", path)
    assert done.exit_code == 0, done.stderr
    assert content(path)["target"] in done.stdout


@pytest.mark.parametrize(("release", "same"), [("0.1.0", True), ("0.2.0", False)])
def test_a_code_with_a_last_zero_is_read_as_it_was_in_training(release, same):
    model = arguendo.Model.load(STORED / release / "results" / "sealed")
    rows = pd.DataFrame({"colour": "blue", "x": 18, "code": ["345.1", "345.10"]})
    first, second = model.predict_proba(rows)["yes"]
    assert (first == second) is same


@each("results/*/metrics.json")
def test_a_runs_files_make_its_report_and_its_summary(path, tmp_path):
    stored = {file.name: file.read_bytes() for file in path.parent.glob("*.json")}
    assert summary(output.save(tmp_path, stored), tmp_path)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(site in report for site in content(path)["sites"])


@each("results/*/metrics.json")
def test_metrics_open_whole(path):
    opened = json.loads(Metrics.model_validate_json(path.read_bytes()).model_dump_json())
    stored = content(path)
    if stored["confusion"] and stored["confusion"]["withheld"]:  # a 0 may become a null
        for matrix in (stored["confusion"], opened["confusion"]):
            matrix["counts"] = [[cell or 0 for cell in row] for row in matrix["counts"]]
    assert not stored.get("privacy", {}).pop("unprotected", None)
    assert losses(stored, opened) == []


def test_every_column_that_a_run_left_unprotected_is_still_named():
    stored = content(STORED / "0.2.0/results/noisy/metrics.json")
    stored["privacy"]["unprotected"] = [*"abcdefg"]
    note = (
        "Not protected: the names, types and category lists of {}. They were taken from the "
        "sites' files, without noise. To protect them too, declare them in a study schema."
    )
    notes, stored["notes"] = stored["notes"], [note.format("a, b, c, d, e and 2 more")]
    stored["notes"] += notes
    assert Metrics.model_validate(stored).notes == [note.format("a, b, c, d, e, f, g"), *notes]


def test_what_version_1_of_the_metrics_left_unsaid_is_made_explicit():
    """The same debate. Version 1 has 0 for a withheld cell, and counts no terms."""
    paths = [STORED / release / "results/debate/metrics.json" for release in RELEASES]
    assert content(paths[0])["confusion"]["counts"] == [[57, 0], [0, 21]]
    first, second = (Metrics.model_validate_json(path.read_bytes()) for path in paths)
    assert (first.version, first.confusion) == (2, second.confusion)
    assert (first.confusion.counts, first.confusion.partial) == ([[57, None], [None, 21]], True)
    assert first.terms == first.rules > 0


@each(*(f"**/{name}.json" for name in DOCUMENTS))
def test_a_document_opens_whole(path):
    opened = DOCUMENTS[path.stem].model_validate_json(path.read_bytes())
    assert losses(content(path), json.loads(opened.model_dump_json())) == []


@each("settings/*.toml")
def test_settings_mean_what_they_did_with_their_defaults(path, monkeypatch):
    """A site's policy has test_stored_policies.py."""
    monkeypatch.chdir(path.parent)
    opened = SETTINGS[path.stem.removesuffix("-least")](Path(path.name)).model_dump_json()
    meant = content(path.with_suffix(".json"), "policy")
    assert losses(meant, json.loads(opened.replace(f"{path.parent}/", ""))) == []
