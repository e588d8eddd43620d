"""Whatever comes of dummy rows says so, and nothing else does."""

import json
import sqlite3
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo_core import reading
from arguendo_core.data.made_up import CELL, HEADER, NOTICE
from support.cli import invoke


def table(seed, marked=True):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 90, 150)
    rows = pd.DataFrame({"age": age, "ill": np.where(rng.uniform(0, 110, 150) < age, "yes", "no")})
    return rows.assign(**{HEADER: CELL}) if marked else rows


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    files = [folder / "a.csv", folder / "b.csv"]
    for seed, file in enumerate(files):
        table(seed).to_csv(file, index=False)
    settings = ["--target", "ill", "--formula", "rcs(age, 3)", "--holdout", 0.3, "--in-process"]
    return folder / "out", invoke("run", *files, *settings, "--out", folder / "out"), files[0]


def test_every_output_of_a_run_says_so(run):
    out, done, _ = run
    assert done.stdout.startswith(NOTICE)
    for name in ("metrics.json", "model.json"):
        assert json.loads((out / name).read_text())["made_up"] is True
    page = (out / "report.html").read_text()
    assert NOTICE in page
    assert "<title>MADE UP" in page
    for name in ("table-notes.csv", "table-performance.csv"):
        assert NOTICE in (out / name).read_text("utf-8")
    plots = list(out.glob("figure-*.svg"))
    assert len(plots) > 2
    assert all(ElementTree.parse(plot).getroot()[-1].text == "MADE UP" for plot in plots)


def test_every_use_of_its_model_says_so(run):
    out, _, rows = run
    assert invoke("show", out).stdout.startswith(NOTICE)
    for command in ("predict", "evaluate"):
        done = invoke(command, out, rows)
        assert NOTICE in done.stderr
        assert NOTICE not in done.stdout
    query, database = invoke("export", out, "--format", "sql").stdout, sqlite3.connect(":memory:")
    table(0).to_sql("data", database)
    assert query.startswith(f"-- {NOTICE}\n")
    assert len(database.execute(query).fetchall()) == 150
    database.close()
    document = invoke("export", out, "--format", "pmml").stdout
    assert f"<!-- {NOTICE} -->" in document
    assert ElementTree.fromstring(document.encode()).tag.endswith("PMML")


@pytest.mark.parametrize("epsilon", [None, 20])
def test_a_mixed_run_is_marked_and_warns_and_the_mark_is_no_predictor(epsilon):
    result = arguendo.learn({"real": table(0, False), "fake": table(1)}, "ill", epsilon=epsilon)
    assert result.metrics["made_up"]
    assert any("mixes real rows with the dummy rows of fake" in w for w in result.warnings)
    assert list(result.model._model.schema.by_name) == ["age"]


def test_real_rows_are_not_marked_until_they_meet_a_made_up_model(run):
    real = [table(2, False), table(3, False)]
    result = arguendo.learn(real, "ill", formula="age")
    assert not result.metrics["made_up"]
    assert NOTICE not in str(result.model)
    refitted = arguendo.refit(arguendo.Model.load(run[0]), real)
    assert refitted.metrics["made_up"]
    assert NOTICE in str(refitted.model)
    assert any("came from dummy rows" in w for w in refitted.warnings)


def test_a_policy_that_lists_the_columns_does_not_hide_the_mark(run):
    sheet = reading.read(run[2], only=["age", "ill"])
    assert sheet.profile("ill").made_up
    assert sheet.by_row().outline("ill").made_up
