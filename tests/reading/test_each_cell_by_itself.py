"""Given a model or a schema, a row reads the same alone and in any file."""

import json
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arguendo
from arguendo.public_model import study_of
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading import read
from arguendo_core.reading.drafting import draft
from support.saved import as_csv, contents, listed, save

TEXTS = {
    Kind.NUMBER: [
        "7",
        "1,250",
        "1.250",
        "1,5",
        "2.5",
        "1.234,5",
        "1,234.5",
        "-999",
        "18:30",
    ],
    Kind.DATE: ["03/04/2024", "13/04/2024", "04/13/2024", "2024-04-03", "3 Apr 24", "01/01/99"],
    Kind.CATEGORY: ["yes", "TRUE", "no", "f", "1", "1.0", "01", "1,5", "-", "West"],
}
NOTATIONS = {
    Kind.NUMBER: ["", ".", ",", "hours"],
    Kind.DATE: ["", "dmy", "mdy"],
    Kind.CATEGORY: ["", "yes/no"],
}


def written(folder, form, cells):
    rows = [{"x": cell, "other": other} for cell, other in cells]
    if form in ",;\t":
        return save(folder, as_csv(cells, ["x", "other"], delimiter=form))
    if form == "jsonl":  # one row with a list makes the whole file nested
        rows = [row | {"list": [1, 2]} if row["other"] == "2.5" else row for row in rows]
        return save(folder, "\n".join(map(json.dumps, rows)), "site.jsonl")
    if form == "frame":
        return pd.DataFrame(rows, dtype=object)
    if form == "xlsx":
        pd.DataFrame(rows, dtype=object).to_excel(folder / "site.xlsx", index=False)
    elif form == "sav":
        codes = pd.DataFrame(rows).assign(x=[float(len(str(cell))) for cell, _ in cells])
        labels = {"x": {1: "none", 3: "yes", 5: "N/A"}}
        pyreadstat.write_sav(codes, folder / "site.sav", variable_value_labels=labels)
    else:
        pd.DataFrame(rows).astype(str).to_parquet(folder / "site.parquet")
    return folder / f"site.{form}"


@st.composite
def cases(draw):
    kind = draw(st.sampled_from(Kind))
    notation = draw(st.sampled_from([None, *NOTATIONS[kind]]))
    units = ["45m"] if notation in (None, "hours") else []
    cell = st.sampled_from([*TEXTS[kind], *units, "NA", 1.234, 3])
    cells = draw(
        st.lists(st.tuples(cell, st.sampled_from(["1", "0,5", "2.5"])), min_size=2, max_size=4)
    )
    schema = Schema("class", ("a",), (Column("x", kind),))
    if notation is not None:
        columns = Column("other", Kind.NUMBER), Column("x", kind, notation=notation)
        return replace(schema, columns=columns, trained=True), cells
    return replace(schema, study=StudySchema(columns={"x": {"type": kind.value}})), cells


@pytest.mark.parametrize(
    "form",
    [
        ",",
        ";",
        pytest.param("\t", marks=pytest.mark.slow),
        "jsonl",
        "frame",
        "xlsx",
        "parquet",
        "sav",
    ],
)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(cases())
def test_other_rows_can_have_a_table_refused_and_never_change_a_value(tmp_path_factory, form, case):
    schema, cells = case

    def values(rows):
        source = written(tmp_path_factory.getbasetemp(), form, rows)
        return listed(read(source, schema.study).table(schema).columns["x"])

    together = None
    with suppress(DataError):
        together = values(cells)
    if together is not None:
        assert [values([row])[0] for row in cells] == together


def trained(tmp_path, cells, delimiter):
    """A model whose prediction is the number that it reads."""
    rows = [[cell, number] for cell, number in cells.items()] * 10
    path = save(tmp_path, as_csv(rows, ["x", "y"], delimiter=delimiter))
    named = {"include": ["x"], "search": False}
    arguendo.learn([path], "y", outcome="number", guidance=named).model.save(tmp_path / "m.json")
    return arguendo.Model.load(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("training", "delimiter", "cell", "expected"),
    [
        ({"0,5": "0,5", "700": 700, "2.000,0": 2000}, ";", "1.250", 1250),
        ({"0,5": "0,5", "1,5": "1,5", "2": 2}, ";", "1,250", 1.25),
        ({"0.5": 0.5, "1.500": 1.5, "2": 2}, ";", "1.250", 1.25),
        ({"0.5": 0.5, "700": 700, "2000": 2000}, ",", "1,250", 1250),
        ({"01/01/1970": 0, "13/01/1970": 12, "01/03/1970": 59}, ",", "02/01/1970", 1),
        ({"01/01/1970": 0, "01/13/1970": 12, "03/01/1970": 59}, ",", "02/01/1970", 31),
        ({"0:30": 0.5, "1h 30m": 1.5, "2:00": 2}, ",", "45m", 0.75),
    ],
)
def test_a_lone_cell_is_read_as_the_training_rows_were(
    tmp_path, training, delimiter, cell, expected
):
    model = trained(tmp_path, training, delimiter)
    new = save(tmp_path, as_csv([[cell, "a"]], ["x", "id"], delimiter=delimiter), "new.csv")
    assert model.predict(new)[0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("training", "cells", "setting"),
    [
        ({"0.5": 0.5, "700": 700, "2000": 2000}, ["1.250", "0,5"], "decimal"),
        (
            {"01/01/1970": 0, "13/01/1970": 12, "1/3/1970": 59},
            ["2/1/1970", "1/13/1970"],
            "date_order",
        ),
        (
            {"1970-01-01": 0, "1970-01-13": 12, "1970-03-01": 59},
            ["2/1/1970", "13/1/1970"],
            "date_order",
        ),
    ],
)
def test_a_file_in_another_notation_than_the_models_is_refused(tmp_path, training, cells, setting):
    with pytest.raises(DataError, match=f"row 1, column 'x'.*{setting}"):
        trained(tmp_path, training, ",").predict(pd.DataFrame({"x": cells}))


def test_a_column_with_no_type_can_speak_against_the_delimiters_mark(tmp_path):
    path = save(tmp_path, "cost;weight;class\n2,500;3.5;a\n")
    with pytest.raises(DataError, match=r"row 2, column 'cost'.*decimal"):
        contents(path, columns={"cost": {"type": "number"}})


def test_a_drafted_schema_writes_down_what_whole_columns_showed(tmp_path):
    rows = [["1.250", "02/01/1970", "a"], ["0,5", "13/01/1970", "b"]]
    path = save(tmp_path, as_csv(rows, ["x", "seen", "class"], delimiter=";"))
    study = study_of(save(tmp_path, draft(path, "class"), "study.toml"))
    save(tmp_path, as_csv(rows[:1], ["x", "seen", "class"], delimiter=";"))
    assert contents(path, **dict(study)) == {"x": [1250], "seen": [1], "class": ["a"]}


def test_a_validation_reads_a_small_site_as_the_model_says(tmp_path):
    model = trained(tmp_path, {"01/01/1970": 0, "13/01/1970": 12, "01/03/1970": 59}, ",")
    site = pd.DataFrame({"x": [f"{day}/02/1970" for day in range(1, 13)], "y": range(31, 43)})
    assert arguendo.validate(model, [site]).validation["overall"]["rmse"]["value"] < 0.1
