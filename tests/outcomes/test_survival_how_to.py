"""The survival study of docs/survival.md, from its files to its report."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from support.cli import invoke
from support.survival import concordance

PAGE = (Path(__file__).parents[2] / "docs/survival.md").read_text("utf-8")


def test_the_how_to_takes_a_survival_study_from_files_to_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {})
    for command in re.findall(r"^arguendo (.*)", PAGE.replace("\\\n", ""), re.M):
        line, _, file = command.partition(" > ")
        done = invoke(*shlex.split(line), *["--in-process"] * ("--out" in line))
        assert done.exit_code == 0, done.output
        assert "Warning" not in done.output
        Path(file or "output").write_text(done.stdout, "utf-8")

    east, risks = pd.read_csv("east.csv"), pd.read_csv("risks.csv")
    assert (risks.risk_at_365 < risks.risk_at_1825).all()
    found = json.loads(Path("check/validation.json").read_text("utf-8"))["overall"]
    exact = concordance(east, risks.prediction)
    assert exact > 0.65
    assert found["concordance"]["value"] == pytest.approx(exact, abs=0.01)
    assert found["observed_expected"]["low"] < 1 < found["observed_expected"]["high"]
    assert "Kaplan–Meier" in Path("check/report.html").read_text("utf-8")
    assert "risk_at_1825" in Path("risks.sql").read_text("utf-8")
