"""The model file. The files in version1/ and version2/ are frozen: every release must open them."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.data.conditions import Interval
from arguendo_core.formats import model_file
from arguendo_core.messages.session import Assess
from arguendo_core.model.model import RuleModel
from arguendo_core.wire.codec import decode, encode
from support import tables
from support.cli import invoke
from support.models import random_models, rule
from support.scorecards import random_scorecards

FROZEN = Path(__file__).parent / "version1"
KINDS = ["conjunction", "remainder", "pattern", "weighted"]
VERSION_2 = ["class", "number", "count", "time"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_predicts_as_it_always_has(kind):
    result = invoke("predict", FROZEN / f"{kind}.json", *FROZEN.glob(f"{kind}.rows.*"))
    assert result.stdout == (FROZEN / f"{kind}.expected.csv").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_loses_nothing_when_it_is_saved_again(kind):
    model = model_file.load(FROZEN / f"{kind}.json")
    assert model_file.loads(model_file.dumps(model)) == model


@pytest.mark.parametrize("kind", VERSION_2)
def test_a_version_2_file_predicts_as_it_always_has_and_loses_nothing(kind):
    path = FROZEN.with_name("version2") / f"{kind}.json"
    result = invoke("predict", path, path.with_name("rows.csv"), *["--at=365"] * (kind == "time"))
    assert result.stdout == path.with_suffix(".expected.csv").read_text()
    model = model_file.load(path)
    added = {"version": 3, "open_ended": True} if path.stem == "time" else {"version": 3}
    expected = json.loads(path.read_text()) | added
    if kind == "count":
        expected["columns"][-1]["notation"] = "unstated"
    assert json.loads(model_file.dumps(model)) == expected
    assert decode(encode(Assess(model)).packet).model == model


@given(random_models | random_scorecards)
def test_any_model_comes_back_from_its_file(model):
    assert model_file.loads(model_file.dumps(model)) == model


@given(st.floats(-1e308, 1e308))
def test_a_threshold_divides_neighbouring_floats_alike_after_saving(threshold):
    model = RuleModel(tables.SCHEMA, (rule("a", Interval("x", high=threshold)),), "b")
    values = [math.nextafter(threshold, way) for way in (-math.inf, threshold, math.inf)]
    table = tables.table_of([(None, value, None) for value in values])
    saved = model_file.loads(model_file.dumps(model))
    assert saved.predict(table).labels.tolist() == ["a", "a", "b"]


def edited(kind, old, new):
    content = (FROZEN / f"{kind}.json").read_text()
    assert old in content
    return content.replace(old, new).encode()


def spoiled(kind, old, new):
    return edited(f"../version2/{kind}", old, new)


DAMAGED = {
    "empty": b"",
    "cut short": (FROZEN / "weighted.json").read_bytes()[:400],
    "binary": bytes(range(256)),
    "a table": b"a,b\n1,2\n",
    "other JSON": b'{"rules": 3}',
    "deeply nested": b"[" * 100_000,
    "version 0": edited("weighted", '"version": 1', '"version": 0'),
    "unknown key": edited("weighted", '"support": 50', '"support": 50, "\\u001b[2J": 1'),
    "unknown class": edited("weighted", '"label": ">50K"', '"label": "rich"'),
    "unknown column": edited("weighted", '"column": "hours"', '"column": "days"'),
    "column of another kind": edited("weighted", '"column": "hours"', '"column": "work"'),
    "target among the columns": edited("weighted", '"target": "income"', '"target": "work"'),
    "one class twice": edited("remainder", '"low", "middle"', '"low", "low ", "middle"'),
    "threshold not a number": edited("weighted", "40.0", "NaN"),
    "a weight short": edited("weighted", "[0.0, 2.0]", "[2.0]"),
    "weights that overflow": edited("weighted", "[0.0, 2.0]", "[-1e308, 1e308]"),
    "more correct than covered": edited("weighted", '"correct": 45', '"correct": 51'),
    "absurd support": edited("weighted", '"support": 50', f'"support": {10**400}'),
    "sorts in a cycle": edited("pattern", '"round": "any"', '"round": "oval"'),
    "a slope on a category": spoiled("number", '"column": "age"', '"column": "drug"'),
    "limits the wrong way round": spoiled("number", '"low": 20.0', '"low": 90.0'),
    "a slope that overflows": spoiled("number", "[0.5]", "[1e308]"),
    "the logarithm of 0": spoiled("class", '"shift": 0.0', '"shift": -1.0'),
    "balanced with no shares": spoiled("class", '"shares": [0.8, 0.2]', '"shares": []'),
    "an unknown exposure": spoiled("count", '"exposure": "years"', '"exposure": "days"'),
    "times that fall": spoiled("time", "[100.0, 400.0]", "[400.0, 100.0]"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_gets_one_line_that_names_it(tmp_path, damage):
    path, rows = tmp_path / "model.json", FROZEN / "weighted.rows.csv"
    path.write_bytes(DAMAGED[damage])
    for command, *others in (
        ["show"],
        ["predict", rows],
        ["evaluate", rows],
        ["export", "--format=sql"],
    ):
        result = invoke(command, path, *others)
        assert (result.exit_code, result.stdout) == (2, "")
        assert str(path) in result.stderr
        assert result.stderr.removesuffix("\n").isprintable()


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": "arguendo-model", "version": 4}))
    result = invoke("show", tmp_path)
    assert result.exit_code == 2
    assert "version 4" in result.stderr
    assert "Upgrade" in result.stderr


def test_a_folder_of_several_models_asks_for_one(tmp_path):
    for site in ("north", "south"):
        (tmp_path / f"model-{site}.json").write_bytes((FROZEN / "weighted.json").read_bytes())
    result = invoke("show", tmp_path)
    assert result.exit_code == 2
    assert "model-north.json, model-south.json" in result.stderr
