"""The plug-in of docs/strategies.md, installed as a package would be."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from arguendo_core.errors import InputError
from arguendo_core.rules.wording import describe_rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.registry import make_learner
from support.tables import SCHEMA, examples_of

PAGE = Path(__file__).parents[2] / "docs" / "strategies.md"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    blocks = dict(re.findall(r"```(python|toml)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    (tmp_path / "my_learners.py").write_text(blocks["python"])
    [(group, points)] = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    points |= {"absent": "no_such_module:Learner", "id3": "my_learners:Stump"}
    metadata = tmp_path / "my_learners-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-learners\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_learners", None)


def test_the_documented_plug_in_loads_and_learns(installed):
    examples = examples_of([("red", 1, 1, "a"), ("blue", 1, 1, "b"), (None, 1, 1, "b")])
    rules = make_learner("stump", LearnerSettings()).induce(examples)
    assert {describe_rule(rule, SCHEMA) for rule in rules} == {
        "IF colour is red THEN a",
        "IF colour is blue THEN b",
        "IF colour is missing THEN b",
    }


def test_a_plug_in_cannot_take_the_name_of_a_built_in_learner(installed):
    assert type(make_learner("id3", LearnerSettings())).__name__ == "Id3"


def test_an_unknown_name_is_answered_with_the_choices(installed):
    with pytest.raises(InputError, match=r"'id4'.*id3, cart, cn2, indie, absent, stump"):
        make_learner("id4", LearnerSettings())


def test_a_plug_in_that_cannot_be_imported_is_named(installed):
    with pytest.raises(InputError, match=r"'absent'.*no_such_module"):
        make_learner("absent", LearnerSettings())
