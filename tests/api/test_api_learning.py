"""`arguendo.learn`, `Result` and `Model`, against the command line where it has an answer."""

import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import arguendo
from support.cli import invoke
from support.reports import HOSTILE, patients

SITES = {"north": patients(150, 1), "south": patients(150, 2)}
NEW = pd.DataFrame(
    {"smokes": ["yes", "no", None], "age": [80, 25, np.nan], "weight": 70}, index=["c", "a", "b"]
)


@pytest.fixture(scope="module")
def result():
    return arguendo.learn(SITES, "outcome", holdout=0.2)


@pytest.fixture
def paths(tmp_path):
    for name, frame in SITES.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return [tmp_path / f"{name}.csv" for name in SITES]


def test_the_public_names_stay():
    promised = {"learn", "Model", "Result", "RuleClassifier"}
    promised |= {"ArguendoError", "InputError", "RunError"}
    assert promised <= set(arguendo.__all__)
    assert all(getattr(arguendo, name).__doc__ for name in arguendo.__all__)
    assert not hasattr(arguendo, "Classifier")


@pytest.mark.parametrize(
    "code",
    ["import arguendo", "from arguendo.cli import cli; cli(['--help'], standalone_mode=False)"],
)
def test_starting_loads_neither_pandas_nor_scikit_learn(code):
    code += "; import sys; print({'pandas', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


def test_frames_and_paths_give_the_files_of_the_command(result, paths, tmp_path):
    options = ["--target", "outcome", "--holdout", 0.2, "--in-process"]
    assert invoke("run", *paths, *options, "--out", tmp_path / "command").exit_code == 0
    result.save(tmp_path / "frames")
    arguendo.learn(paths, "outcome", holdout=0.2).save(str(tmp_path / "paths"))
    command = tmp_path / "command"
    expected = (command / "model.json").read_bytes()
    for folder in (tmp_path / "frames", tmp_path / "paths"):
        assert (folder / "model.json").read_bytes() == expected
        assert {f.name for f in folder.iterdir()} == {f.name for f in command.iterdir()}
    assert json.loads((tmp_path / "frames" / "metrics.json").read_text()) == result.metrics


def test_the_default_strategy_shares_no_row(result):
    assert (result.metrics["strategy"], result.metrics["rows_shared"]) == ("sealed", 0)
    assert "0 of 240 rows shared" in repr(result)


def test_a_list_names_paths_by_file_and_frames_by_place(paths):
    result = arguendo.learn([paths[0], SITES["south"]], "outcome", strategy="union", learner="cart")
    assert {name: site["learner"] for name, site in result.metrics["sites"].items()} == {
        "north": "cart",
        "site-2": "cart",
    }


def test_individual_has_a_model_for_each_site_and_no_joint_one():
    result = arguendo.learn(SITES, "outcome", strategy="individual", learner={"south": "cart"})
    for name, frame in SITES.items():
        assert result.models[name].rules.support.sum() == len(frame)
    with pytest.raises(arguendo.InputError, match="a model of its own"):
        _ = result.model


def test_predictions_keep_the_callers_index_and_leave_the_frame_alone(result):
    before = NEW.copy()
    assert result.model.predict(NEW)[["c", "a"]].tolist() == ["ill", "well"]
    assert result.model.predict_proba(NEW).index.tolist() == ["c", "a", "b"]
    assert result.model.predict(NEW.iloc[:0]).empty
    pd.testing.assert_frame_equal(NEW, before)


def test_a_model_predicts_and_scores_as_the_command_does(result, paths, tmp_path):
    result.model.save(tmp_path / "saved.json")
    printed = pd.read_csv(io.StringIO(invoke("predict", tmp_path / "saved.json", paths[0]).stdout))
    model = arguendo.Model.load(tmp_path / "saved.json")
    for table in (paths[0], SITES["north"]):
        assert model.predict(table).tolist() == printed.prediction.tolist()
        assert np.allclose(model.predict_proba(table)["ill"], printed.probability_ill, atol=1e-6)
    scores = invoke("evaluate", tmp_path / "saved.json", paths[0], "--json").stdout
    assert model.evaluate(SITES["north"]) == json.loads(scores)
    assert f"{model}\n" == invoke("show", tmp_path / "saved.json").stdout


@pytest.mark.parametrize("labels", [(10, 9), (True, False), ("007", "8"), ("Ill", "Well")])
def test_classes_come_back_equal_to_the_callers(labels):
    frame = pd.DataFrame({"x": [1.5, 2.5] * 10, "y": labels * 10})
    model = pickle.loads(pickle.dumps(arguendo.learn([frame], "y", strategy="union").model))
    assert model.predict(frame).tolist() == frame.y.tolist()
    assert model.classes == model.predict_proba(frame).columns.tolist() == sorted(labels)


def test_without_weights_the_probability_is_the_rules_confidence():
    frame = pd.DataFrame({"colour": ["red"] * 8 + ["blue"] * 3 + ["grey"], "y": [*"aaaaaaaabbbc"]})
    model = arguendo.learn([frame], "y", strategy="union").model
    shares = model.predict_proba(pd.DataFrame({"colour": ["red", "blue"]}))
    # Laplace: (8 + 1) / (8 + 2) and (3 + 1) / (3 + 2).
    assert np.allclose(shares, [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1]])
    odd = pd.DataFrame({"colour": ["pink", None]})
    assert model.predict_proba(odd).idxmax(axis=1).tolist() == model.predict(odd).tolist()


def test_a_model_is_saved_to_and_loaded_from_a_folder(result, tmp_path):
    result.model.save(f"{tmp_path}/new/")
    assert (tmp_path / "new" / "model.json").is_file()
    assert str(arguendo.Model.load(tmp_path / "new")) == str(result.model)
    with pytest.raises(TypeError, match=r"Model\.load"):
        arguendo.Model(tmp_path / "new")


def test_the_rules_are_a_frame():
    frame = pd.DataFrame({"x": [1] * 6 + [3] * 4, "y": [0] * 6 + [1] * 4})
    rules = arguendo.learn([frame], "y", strategy="union", learner="cart").model.rules
    assert rules.to_dict("index") == {
        1: {"conditions": "x <= 2", "prediction": 0, "support": 6, "precision": 1},
        2: {"conditions": "x > 2", "prediction": 1, "support": 4, "precision": 1},
    }


def test_a_notebook_gets_a_table_in_which_text_stays_text():
    names = {"smokes": HOSTILE["column"], "outcome": HOSTILE["target"]}
    frame = SITES["north"].rename(columns=names).replace("ill", HOSTILE["value"])
    model = arguendo.learn([frame], HOSTILE["target"], strategy="centralized").model
    page = model._repr_html_()
    assert page.split("<tbody>")[1].count("<tr>") == len(model.rules) > 0
    assert "<th>support</th>" in page
    for shown in (page, arguendo.learn([frame], HOSTILE["target"]).model._repr_html_()):
        assert "&lt;script&gt;" in shown
        assert [tag for tag in ("<script", "<svg", "<img") if tag in shown] == []


def test_a_schema_can_be_a_dict_and_travels_with_the_model():
    frame = pd.DataFrame({"x": [1, 5, -9] * 6, "y": ["low", "high", "unknown"] * 6})
    model = arguendo.learn([frame], "y", strategy="union", schema={"missing": [-9]}).model
    new = pd.DataFrame({"x": [-9, np.nan, -8]})
    assert model.predict(new).tolist() == ["unknown", "unknown", "low"]


@pytest.mark.parametrize(
    ("sites", "settings", "message"),
    [
        (SITES["north"], {}, "a list of tables"),
        ("north.csv", {}, "a list of tables"),
        ([], {}, "sites is empty"),
        ([np.ones((2, 2))], {}, "not ndarray"),
        (["absent.csv"], {}, "cannot read absent.csv"),
        ({1: SITES["north"], "1": SITES["south"]}, {}, "the same name"),
        ({"a/b": SITES["north"]}, {}, "no slash"),
        (SITES | {"west": NEW}, {}, "DataFrame for 'west' has no column 'outcome'"),
        (SITES, {"strategy": "best"}, "no strategy 'best'"),
        (SITES, {"learner": "best"}, "no learner 'best'"),
        (SITES, {"learner": ["id3"]}, "learner"),
        (SITES, {"holdout": 20}, "holdout"),
        (SITES, {"min_group": 0}, "min_group"),
        (SITES, {"schema": {"colums": {}}}, "schema: colums"),
    ],
)
def test_bad_input_is_named(sites, settings, message):
    with pytest.raises(arguendo.InputError, match=message):
        arguendo.learn(sites, "outcome", **settings)
