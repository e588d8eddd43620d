"""At prediction time: other ways to write yes and no, and tables unlike the training rows."""

from dataclasses import replace

import pandas as pd
import polars as pl
import pytest

import arguendo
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
        ({"ward": ["E", "W"] * 6}, "row 1, column 'ward': a value that the model does not know"),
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
    ("trained", "new"), [(("yes", "no"), ("Sí", "No")), ((1, 0), (-1, 0)), ((1, 0), (1, 0))]
)
def test_an_unknown_spelling_of_a_rare_yes_gets_a_warning(strategy, trained, new, caplog):
    def table(yes, no):
        return pd.DataFrame({"smoker": [no, no, no, yes] * 20, "class": [0, 0, 0, 1] * 20})

    model = arguendo.learn([table(*trained)], "class", strategy=strategy).model
    caplog.clear()
    right = model.predict(table(*new)).tolist() == [0, 0, 0, 1] * 20
    assert right != ("row 4, column 'smoker'" in caplog.text)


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
