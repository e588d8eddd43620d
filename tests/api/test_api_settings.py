"""A setting means the same on the command line and in Python, and none is ignored in silence."""

import inspect
import warnings

import pandas as pd
import pytest

import arguendo
from arguendo.cli.run import run
from arguendo.results.summary import aligned
from arguendo_agent import roles
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator import strategies
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import STRATEGIES, TRAITS
from support.cli import invoke

TABLE = pd.DataFrame({"x": range(24), "y": ["low"] * 12 + ["high"] * 12})


def test_both_sides_know_every_strategy():
    assert list(roles._ROLES) == list(strategies._STRATEGIES) == list(TRAITS)


def test_a_strategy_uses_only_settings_that_exist():
    options = {option.name for option in run.params}
    assert {name for traits in STRATEGIES.values() for name in traits.uses} <= options


@pytest.mark.parametrize("function", [arguendo.learn, arguendo.RuleClassifier])
def test_python_has_the_defaults_of_the_settings(function):
    fields = Policy.model_fields | RunSpec.model_fields
    keywords = inspect.signature(function).parameters
    # The last two are given as files, and None is no file.
    shared = keywords.keys() & fields.keys() - {"sites", "target", "sorts", "guidance"}
    assert {"strategy", "max_rules", "min_group"} <= shared
    assert {n: keywords[n].default for n in shared} == {n: fields[n].default for n in shared}


@pytest.mark.parametrize(
    ("arguments", "ignored"),
    [
        ("--strategy radi --max-rules 1 --balance --learner cn2", {"--max-rules", "--balance"}),
        ("--learner cn2 --hub site --max-rules 2", {"--learner", "--hub"}),
        ("--strategy union --max-conditions 4", {"--max-conditions"}),
        ("--strategy dagger --hub site --seed 1", set()),
    ],
)
def test_run_warns_of_each_option_that_the_strategy_ignores(tmp_path, arguments, ignored):
    TABLE.to_csv(table := tmp_path / "site.csv", index=False)
    common = ("--target", "y", "--in-process", "--out", tmp_path / "out")
    result = invoke("run", table, *common, *arguments.split())
    assert result.exit_code == 0
    lines = [line.split() for line in result.stderr.splitlines() if "has no effect" in line]
    assert {words[1] for words in lines} == ignored


def test_learn_warns_of_each_keyword_that_the_strategy_ignores():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        arguendo.learn([TABLE], "y", strategy="radi", max_rules=1, balance=True, seed=3)
        arguendo.learn([TABLE], "y", learner="cn2", max_rules=1)
    ours = [str(warning.message) for warning in caught if warning.filename == __file__]
    assert [message.split()[0] for message in ours] == ["max_rules", "balance", "learner"]


def test_a_text_table_keeps_its_cells_as_written_and_lines_up_wide_letters():
    rows = [["  to 北京", "007"], ["a\x1b", "1e3"], ["b", "1.50"]]
    assert aligned(rows).splitlines() == ["  to 北京   007", "a\\x1b       1e3", "b          1.50"]
