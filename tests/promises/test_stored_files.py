"""What users stored with the release opens whole."""

import io
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import arguendo
from arguendo.deploy.control import OperatorConfig
from arguendo.experiment.plan import Plan
from arguendo.report import render
from arguendo_agent.service.config import AgentConfig
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.roster import load_roster
from arguendo_core.formats.generalization import Generalization
from arguendo_core.formats.metrics import Debate, Metrics
from arguendo_core.net.settings import load_config
from arguendo_core.reading import load_study
from support.cli import invoke
from support.versions import losses

RUNS = ["sealed", "radi", "list", "nested", "merged"]


def lost_from(path, opened):
    return losses(json.loads(path.read_bytes()), json.loads(opened.model_dump_json()))


@pytest.mark.parametrize("run", RUNS)
def test_a_model_predicts_what_it_did(stored, run):
    rows = stored / ("trains.jsonl" if run == "nested" else "east.csv")
    done = invoke("predict", stored / run / "model.json", rows)
    assert done.exit_code == 0, done.stderr
    expected = pd.read_csv(stored / f"{run}.predicted.csv")
    assert expected["prediction"].nunique() == 2
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout))[expected.columns], expected)


@pytest.mark.parametrize("run", RUNS)
def test_a_model_is_saved_again_as_it_was(stored, run, tmp_path):
    arguendo.Model.load(stored / run).save(tmp_path)
    assert (tmp_path / "model.json").read_bytes() == (stored / run / "model.json").read_bytes()


@pytest.mark.parametrize("run", RUNS)
def test_a_runs_files_still_make_a_report(stored, run):
    files = {path.name: path.read_bytes() for path in (stored / run).glob("*.json")}
    assert ("trains" if run == "nested" else "north") in render(files).decode()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((f"{run}/metrics.json", Metrics) for run in RUNS),
        ("radi/debate.json", Debate),
        ("merged/generalization.json", Generalization),
        ("experiment.json", Plan),
    ],
)
def test_a_result_file_opens_whole(stored, name, kind):
    assert lost_from(stored / name, kind.model_validate_json((stored / name).read_bytes())) == []


@pytest.mark.parametrize("name", ["Model", "Result", "RuleClassifier"])
def test_a_pickle_predicts_what_it_did(stored, name):
    item, classes, probabilities = pickle.loads((stored / f"{name}.pickle").read_bytes())
    assert type(item) is getattr(arguendo, name)
    assert name in repr(item)
    model = item.model if name == "Result" else item
    rows = pd.read_csv(stored / "east.csv").drop(columns="class")
    assert list(model.predict(rows)) == classes
    np.testing.assert_allclose(model.predict_proba(rows), probabilities)


def test_a_pickled_result_can_be_saved(stored, tmp_path):
    result, *_ = pickle.loads((stored / "Result.pickle").read_bytes())
    result.save(tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == result.metrics


def test_a_pickled_classifier_has_every_parameter_of_today(stored):
    classifier, *_ = pickle.loads((stored / "RuleClassifier.pickle").read_bytes())
    assert clone(classifier).get_params() == arguendo.RuleClassifier(max_rules=7).get_params()


@pytest.mark.parametrize(
    "name", ["agent", "agent-least", "coordinator", "coordinator-least", "operator"]
)
def test_a_config_means_what_it_did_with_its_defaults(stored, name):
    kinds = {"agent": AgentConfig, "coordinator": CoordinatorConfig, "operator": OperatorConfig}
    config = load_config(kinds[name.removesuffix("-least")], stored / f"{name}.toml", {})
    assert lost_from(stored / f"{name}.json", config) == []


@pytest.mark.parametrize(("name", "load"), [("roster", load_roster), ("study", load_study)])
def test_a_roster_and_a_study_schema_mean_what_they_did(stored, name, load):
    assert lost_from(stored / f"{name}.json", load(stored / f"{name}.toml")) == []


def test_a_certificate_authority_goes_on_enrolling(stored, tmp_path):
    shutil.copytree(stored / "ca", tmp_path / "ca")
    done = invoke("ca", "enrol", "site", "new", "--ca", tmp_path / "ca", "--out", tmp_path / "new")
    assert done.exit_code == 0, done.stderr
    assert (tmp_path / "new/ca.pem").read_bytes() == (stored / "north/ca.pem").read_bytes()
