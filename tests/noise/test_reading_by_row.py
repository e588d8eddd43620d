"""What a site makes of its file under noise, where no row may cause a refusal."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import Source, StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading import Faults, problems, read
from support.postgres import postgres_url  # noqa: F401
from support.saved import EXPECTED, HEADER, ROWS, as_csv, changed, listed, save

KINDS = "number", "number", "category", "category", "date", "number"
SCHEMA = Schema("class", ("disease", "healthy"), tuple(map(Column, HEADER, map(Kind, KINDS))))


def contents(source, schema=SCHEMA, response=None):
    data = read(source, schema.study, faults=Faults(by_row=True)).by_row()
    examples = data.examples(schema, response)
    columns = {name: listed(cells) for name, cells in examples.table.columns.items()}
    outcomes = examples.outcomes.tolist() if response else examples.labels.tolist()
    return columns | {"class": outcomes}


def column(folder, cells, kind, delimiter=",", notation="", **settings):
    path = save(folder, as_csv([[c, "a"] for c in cells], ["x", "class"], delimiter=delimiter))
    study = StudySchema(columns={"x": settings})
    schema = Schema("class", ("a",), (Column("x", kind, notation=notation),), study=study)
    return contents(path, schema)["x"]


SAVED = {
    "clean": as_csv(),
    "from Windows": "\ufeff" + as_csv(lineterminator="\r\n"),
    "quoted": as_csv(quoting=1),
    "tabs": as_csv(delimiter="\t"),
    "decimal commas": as_csv(changed("weight", lambda c: c.replace(".", ",")), delimiter=";"),
    "thousands": as_csv(changed("weight", lambda cell: f"{float(cell):,}")),
    "a title": "Heart study,,,,,,\n\n" + as_csv(),
    "padded": as_csv().replace(",", ", "),
    "trailing commas": as_csv().replace("\n", ",\n"),
    "units and totals": as_csv([["years", *[""] * 6], *ROWS, ["Total"]]),
    "row numbers": as_csv([[n, *row] for n, row in enumerate(ROWS)], ["", *HEADER]),
    "notes of two lines": as_csv([[*r, "Seen, and\nsent home"] for r in ROWS], [*HEADER, "a\nb"]),
    "no last line end": as_csv().rstrip(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, way):
    assert contents(save(tmp_path, SAVED[way])) == EXPECTED


@pytest.mark.parametrize("form", ["xlsx", "parquet", "jsonl", "sav", "database"])
def test_every_format_reads_alike_and_a_bad_cell_costs_only_itself(tmp_path, form):
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"weight": float})
    frame.loc[3, "age"], source = "old", tmp_path / f"site.{form}"
    if form == "database":
        with closing(sqlite3.connect(source)) as database:
            frame.to_sql("t", database, index=False)
        source = Source(database=f"sqlite:///{source}", table="t")
    else:
        {
            "xlsx": lambda: frame.to_excel(source, index=False),
            "parquet": lambda: frame.to_parquet(source),
            "jsonl": lambda: frame.to_json(source, orient="records", lines=True),
            "sav": lambda: pyreadstat.write_sav(frame, source),
        }[form]()
    ages = [None if row == 3 else age for row, age in enumerate(EXPECTED["age"])]
    assert contents(source) == EXPECTED | {"age": ages}


def test_a_malformed_row_of_an_arff_file_is_left_out(tmp_path):
    text = "@relation r\n@attribute x real\n@attribute class {a}\n@data\n1,a\nx,a\n2,b\n3\n4,a\n"
    schema = Schema("class", ("a",), (Column("x", Kind.NUMBER),))
    assert contents(save(tmp_path, text, "site.arff"), schema)["x"] == [1, 4]


def test_one_row_does_not_change_the_decimal_mark_of_the_others(tmp_path):
    for other in ([], ["2,5"], ["2.5"]):
        values = column(tmp_path, ["1,100", "1.125", *other], Kind.NUMBER, ";")
        assert values == [1.1, 1.125, *[2.5] * len(other)]


def test_a_number_that_reads_one_way_is_read_so_and_any_other_cell_is_missing(tmp_path):
    cells = ["1,5", "1.5", "1,250", "18:30", "72 kg", "<5", "tall"]
    assert column(tmp_path, cells, Kind.NUMBER) == [1.5, 1.5, 1250, 18.5, None, None, None]
    assert column(tmp_path, cells, Kind.NUMBER, type="number")[4:] == [72, None, None]
    assert column(tmp_path, cells, Kind.NUMBER, "\t", notation=",")[2] == 1.25


@pytest.mark.parametrize(("order", "day"), [("", None), ("dmy", 31), ("mdy", 1)])
def test_a_date_that_reads_both_ways_needs_the_agreed_order(tmp_path, order, day):
    cells = ["01/02/1970", "31/01/1970", "01/31/1970", "31/01/54", "soon"]
    assert column(tmp_path, cells, Kind.DATE, notation=order) == [day, 30, 30, None, None]


def test_a_category_that_the_schema_omits_is_missing(tmp_path):
    assert column(tmp_path, ["A", "rare"], Kind.CATEGORY, categories=["a", "b"]) == ["a", None]


def test_a_row_whose_count_exposure_time_or_event_is_invalid_is_left_out(tmp_path):
    path = save(tmp_path, "class,e\n2,1\n3,0\n-1,1\n1.5,1\n4,-2\nmany,1\n5,dead\n")
    schema = Schema("class", ("class",), ())
    assert contents(path, schema, Response("count", exposure="e"))["class"] == [[2], [1]]
    assert contents(path, schema, Response("time", event="e"))["class"] == [[2, 3, 1.5], [1, 0, 1]]


def test_a_faulty_nested_record_loses_its_own_paths_only(tmp_path):
    cars = [[{"wheels": 2}, {"wheels": 3}], [{"wheels": 1}] * 200, {"wheels": 4}]
    text = "".join(json.dumps({"cars": own, "class": "a"}) + "\n" for own in cars)
    schema = Schema("class", ("a",), (Column("max(cars.wheels)", Kind.NUMBER),), nested=True)
    assert contents(save(tmp_path, text, "site.jsonl"), schema)["max(cars.wheels)"] == [3, None, 4]


def test_a_negative_zero_does_not_rename_the_other_zeros(tmp_path):
    pd.DataFrame({"x": [-0.0, 0.0, 0.0], "class": "a"}).to_parquet(path := tmp_path / "t.parquet")
    assert contents(path, Schema("class", ("a",), (Column("x", Kind.CATEGORY),)))["x"] == ["0"] * 3


def test_a_key_that_looks_like_a_summary_changes_no_other_record(tmp_path):
    text = '{"a": [1, 2], "class": "a"}\n{"max(a)": 7, "class": "a"}\n'
    columns = Column("max(a)", Kind.NUMBER), Column("max(a).b", Kind.NUMBER)
    schema = Schema("class", ("a",), columns, nested=True)
    assert contents(save(tmp_path, text, "site.jsonl"), schema)["max(a)"] == [2, None]


@pytest.mark.parametrize("other", [[], [["w", 3, "a", None]], [[None, 3, "a", "z"]]])
def test_a_workbooks_column_names_start_at_column_a_whatever_is_filled(tmp_path, other):
    frame = pd.DataFrame([[None, 1, "a", None], [None, 2, "a", None], *other])
    frame.to_excel(path := tmp_path / "t.xlsx", index=False, header=False)
    source = Source(path=path, column_names=("w", "x", "class", "z"))
    assert contents(source, Schema("class", ("a",), (Column("x", Kind.NUMBER),)))["x"][:2] == [1, 2]


@pytest.mark.parametrize(
    ("kind", "odd"), [("time", "24:00"), ("timetz", "24:00+00"), ("interval", "99999999 years")]
)
def test_a_postgres_time_that_python_lacks_is_no_refusal(postgres_url, kind, odd):  # noqa: F811
    query = f"SELECT unnest(ARRAY['01:30', '{odd}'])::{kind} AS x, 'a' AS class"
    schema = Schema("class", ("a",), (Column("x", Kind.NUMBER),))
    assert contents(Source(database=postgres_url, query=query), schema)["class"] == ["a", "a"]


def test_a_stray_byte_in_parquet_is_found_on_opening_and_not_by_a_later_question(tmp_path):
    cells = pa.array([b"a", b"\xff"]).view(pa.string())
    pq.write_table(pa.table({"x": cells, "class": ["a", "a"]}), path := tmp_path / "t.parquet")
    with pytest.raises(DataError, match="damaged"):
        read(path, faults=Faults(by_row=True))


def test_the_owner_hears_of_each_fault_with_its_row_and_without_its_value(tmp_path, caplog):
    path = tmp_path / "site.csv"
    rows = b'1,a,ill\nSECRET,a,ill\n2,SECRET,ill\n3,a,SECRET\n4,SECRET\n5,"SECRET,ill\n6,\xff,ill\n'
    path.write_bytes(b"x,ward,class\n" + rows)
    study = StudySchema(columns={"ward": {"categories": ["a"]}, "class": {"categories": ["ill"]}})
    found = problems(Source(path=path), study, None, "class")
    assert [row for row in range(2, 9) if f"row {row}" in " ".join(found)] == [3, 4, 5, 6, 7, 8]
    assert "SECRET" not in " ".join(found)
    columns = Column("ward", Kind.CATEGORY), Column("x", Kind.NUMBER)
    contents(path, Schema("class", ("ill",), columns, study=study))
    assert caplog.messages == found
    assert problems(Source(path=save(tmp_path, as_csv())), StudySchema(), None, "class") == []


@pytest.mark.parametrize(("note", "warned"), [("tall,a\n2,b,a\n3,6 ft 2", 1), ("a, b\nc", 0)])
def test_the_owner_hears_of_a_quoted_cell_that_may_have_swallowed_rows(tmp_path, note, warned):
    path = save(tmp_path, f'x,note,class\n1,"{note}",a\n')
    found = problems(Source(path=path), StudySchema(), None, "class")
    assert ["row 2: a quoted cell runs over" in line for line in found] == [True] * warned


def test_a_fault_of_the_header_is_still_refused(tmp_path):
    with pytest.raises(DataError, match="has no column 'outcome'"):
        contents(save(tmp_path, as_csv()), replace(SCHEMA, target="outcome"))
    with pytest.raises(DataError, match="row 1 is not UTF-8"):
        contents(save(tmp_path, as_csv(), encoding="utf-16"))
    with pytest.raises(DataError, match="row 1: a quoted cell is not closed"):
        contents(save(tmp_path, 'class,"x\na,1\n'))
