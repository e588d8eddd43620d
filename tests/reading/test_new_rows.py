"""At prediction time: other ways to write yes and no, and tables unlike the training rows."""

import io
from dataclasses import replace

import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import arguendo
from arguendo.cli import cli
from arguendo.models.predicting import open_rows
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.errors import DataError
from arguendo_core.model.model import RuleModel
from arguendo_core.model.training import ColumnSummary
from support.models import rule, schema_of
from support.saved import save

RULES = rule("yes", Interval("age", 60)), rule("yes", Values("ward", frozenset({"east"})))
FIRST = RuleModel(schema_of({"age": "number", "kg": "number", "ward": "category"}), RULES, "no")
SUMMARISED = replace(
    FIRST,
    summaries=(
        ColumnSummary("age", 55, 20, 90, missing=0.1),
        ColumnSummary("ward", categories=("west", "east"), missing=0.0),
    ),
)
LIKE = {"age": [*range(25, 85, 5)], "ward": ["east", "west", "west"] * 4}


@pytest.mark.parametrize("model", [FIRST, SUMMARISED])
@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({}, None),
        ({"ward": ["E"] * 12}, "row 1, column 'ward': a value that the model does not know"),
        ({"age": [40, *[None] * 11]}, "row 2, column 'age': no value"),
        ({"age": [12 * age for age in LIKE["age"]][4:] * 2}, "column 'age': a value far"),
    ],
)
def test_a_table_unlike_the_training_rows_gets_a_warning(model, changes, doubt, caplog):
    open_rows(model, pd.DataFrame({name: cells[:12] for name, cells in (LIKE | changes).items()}))
    assert len(caplog.records) == bool(doubt)
    assert (doubt or "") in caplog.text


@pytest.mark.parametrize("strategy", ["sealed", "centralized"])
@pytest.mark.parametrize(
    ("trained", "new"), [(("yes", "no"), ("Sí", "No")), ((1, 0), (-1, 0)), ((1, 0), (2, 0))]
)
def test_an_unknown_spelling_of_yes_gets_no_answer(strategy, trained, new, caplog, tmp_path):
    table = pd.DataFrame({"smoker": trained * 20, "class": [1, 0] * 20})
    model = arguendo.learn([table], "class", strategy=strategy).model
    rows = pd.DataFrame({"smoker": new}, index=["a", "b"])
    assert model.predict(rows).dropna().to_dict() == {"b": 0}
    assert model.predict_proba(rows).isna().all(axis=1).tolist() == [True, False]
    assert "row 1, column 'smoker': a value that the model does not know" in caplog.text
    model.save(tmp_path / "model.json")
    rows.to_csv(tmp_path / "new.csv", index_label="id")
    arguments = ["predict", f"{tmp_path}/model.json", f"{tmp_path}/new.csv", "--id", "id"]
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 2
    assert pd.read_csv(io.StringIO(result.stdout)).prediction.isna().tolist() == [True, False]


@pytest.mark.parametrize("new", [["E", "W", "N"], [1, 2, 3]])
def test_a_column_that_is_wholly_in_another_coding_is_refused(new):
    table = pd.DataFrame({"ward": ["east", "west", "north"] * 20, "class": [1, 0, 0] * 20})
    model = arguendo.learn([table], "class").model
    with pytest.raises(DataError, match=r"row 1, column 'ward'.*whole column.*aliases"):
        model.predict(pd.DataFrame({"ward": new}))
    assert model.predict(pd.DataFrame({"ward": ["east", "south"]})).notna().all()


@pytest.mark.parametrize(
    ("wards", "noted"), [(["west"] * 9 + ["E"] * 3, True), (["west", "east"] * 5 + [*"xy"], False)]
)
def test_a_value_that_outnumbers_a_known_category_gets_a_warning(wards, noted, caplog):
    open_rows(SUMMARISED, pd.DataFrame(LIKE | {"ward": wards}))
    assert ("row 10, column 'ward'" in caplog.text, len(caplog.records)) == (noted, noted)


def test_one_stray_number_is_named(caplog):
    open_rows(SUMMARISED, pd.DataFrame(LIKE | {"age": [*LIKE["age"][1:], -999]}))
    assert "row 12, column 'age': a value far" in caplog.text


def test_a_units_row_is_treated_as_in_a_run(tmp_path, caplog):
    rows = "70,80,east\n30,60,west\n"
    with pytest.raises(DataError, match=r"row 2, column 'kg'.*skip_rows = \[2\]"):
        open_rows(FIRST, save(tmp_path, "age,kg,ward\n-,kg,\n" + rows))
    assert open_rows(FIRST, save(tmp_path, "age,kg,ward\n-,-,\n" + rows))[1].size == 2
    assert "left out row 2" in caplog.text


@pytest.mark.parametrize("trained", [(True, False), ("Y", "N"), (1, 0)])
def test_polars_frames_and_other_booleans(trained):
    table = pl.DataFrame({"smoker": list(trained) * 20, "class": [True, False] * 20})
    model = arguendo.learn([table], "class").model
    for new in ([True, False], ["Yes", "no"]):
        assert model.predict(pl.DataFrame({"smoker": new})).tolist() == [True, False]
    assert model.evaluate(pd.DataFrame({"smoker": trained, "class": [1, 0]}))["accuracy"] == 1


def test_codes_stay_apart_from_training_to_prediction():
    table = pd.DataFrame({"icd": ["345.1", "345.10", "E11"] * 20, "class": ["a", "b", "b"] * 20})
    schema = {"columns": {"icd": {"type": "category"}}}
    model = arguendo.learn([table], "class", strategy="centralized", schema=schema).model
    assert model.predict(table[:3]).tolist() == ["a", "b", "b"]


def test_a_rule_on_ordered_categories_reads_as_one():
    table = pd.DataFrame({"stage": ["I", "II", "III", "IV"] * 20, "class": [0, 0, 1, 1] * 20})
    schema = {"columns": {"stage": {"categories": ["I", "II", "III", "IV"], "ordered": True}}}
    model = arguendo.learn([table], "class", strategy="centralized", schema=schema).model
    assert set(model.rules.conditions) <= {"stage is at least III", "stage is at most II"}
    assert model.predict(table[:4]).tolist() == [0, 0, 1, 1]
