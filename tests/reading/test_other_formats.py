"""Workbooks, Parquet, JSON Lines, DataFrames and databases read as the clean CSV file does."""

import json
import sqlite3
import sys
from contextlib import closing
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pytest

from arguendo_core.errors import DataError, InputError
from arguendo_core.host.files import validated
from arguendo_core.reading import Source, load, read
from support.postgres import postgres_url  # noqa: F401
from support.saved import EXPECTED, HEADER, ROWS, contents, save

TYPES = (int, int, str, str, date.fromisoformat, float, str)
TYPED = [[kind(c) if c else None for kind, c in zip(TYPES, row, strict=True)] for row in ROWS]


def workbook(path, **sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_and_a_margin(tmp_path):
    rows = [[], [None, "Heart study"], [], *([None, *row] for row in [HEADER, *TYPED])]
    path = workbook(tmp_path / "site.XLSX", data=rows)
    assert contents(path) == EXPECTED
    assert load(path, "class")[1].ids[0] == 5


def test_a_sheet_of_notes_is_passed_over(tmp_path, caplog):
    path = workbook(tmp_path / "site.xlsx", notes=[["Read me"], ["first"]], data=[HEADER, *TYPED])
    assert contents(path) == EXPECTED
    assert "read sheet 'data'" in caplog.text


def test_a_workbook_with_several_sheets_needs_one_named(tmp_path):
    path = workbook(tmp_path / "site.xlsx", notes=[HEADER, TYPED[0]], data=[HEADER, *TYPED])
    with pytest.raises(DataError, match="Set sheet to one of 'notes', 'data'"):
        read(path)
    with pytest.raises(DataError, match="no sheet 'other'"):
        read(Source(path=path, sheet="other"))
    assert contents(Source(path=path, sheet="Data")) == EXPECTED


def test_a_decimal_comma_setting_leaves_real_numbers_alone(tmp_path):
    path = workbook(tmp_path / "site.xlsx", data=[["x", "class"], [1.234, "a"], ["2,5", "b"]])
    assert contents(path, read={"decimal": ","})["x"] == [1.234, 2.5]


@pytest.mark.parametrize("name", ["site.xlsx", "site.parquet", "site.jsonl", "site.zip", "a.db"])
@pytest.mark.parametrize("content", ["", "x,class\n1,a\n"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name, content):
    with pytest.raises(DataError, match=name):
        read(save(tmp_path, content, name))


def test_parquet(tmp_path):
    frame = pd.DataFrame(TYPED, columns=HEADER, index=np.arange(30) ** 2)
    frame.astype({"pain": "category", "chol": "Int64"}).to_parquet(tmp_path / "site.parquet")
    assert contents(tmp_path / "site.parquet") == EXPECTED


def test_a_reader_that_is_not_installed_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match=r"arguendo\[parquet\]"):
        read(tmp_path / "site.parquet")


def test_json_lines_whose_keys_come_and_go(tmp_path):
    records = [{k: v for k, v in zip(HEADER, row, strict=True) if v} for row in TYPED]
    lines = "\r\n".join(json.dumps(record, default=str) for record in records)
    assert contents(save(tmp_path, f"\ufeff{lines}\n\n", "site.jsonl")) == EXPECTED


def test_a_key_that_first_appears_late_is_missing_before(tmp_path):
    lines = '{"x": 1, "class": "a"}\n' * 12_000 + '{"x": 2, "late": 5, "class": "b"}\n'
    assert contents(save(tmp_path, lines, "site.jsonl"))["late"] == [None] * 12_000 + [5]


def test_nested_json_lines_become_terms(data):
    schema, examples = load(data("trains-10.jsonl"), "class")
    assert schema.nested
    assert len(examples.table.terms) == 10


@pytest.mark.parametrize("convert", [lambda frame: frame, pd.DataFrame.convert_dtypes])
def test_a_dataframe(convert):
    frame = pd.DataFrame(TYPED, columns=HEADER).astype({"seen": "datetime64[ns]"})
    assert contents(convert(frame)) == EXPECTED


def test_a_dataframe_keeps_its_empty_rows_and_the_meaning_of_its_types():
    frame = pd.DataFrame(
        {
            "single": np.array([2.3, np.nan, 0.1], np.float32),
            "flag": [True, None, False],
            "price": [Decimal("1.50"), None, Decimal("1E+2")],
            "ward": pd.Categorical([1, None, 2]),
            "class": [1.0, np.nan, 0.0],
        }
    )
    assert read(frame).size == 3
    assert contents(frame) == {
        "single": [2.3, 0.1],
        "flag": ["true", "false"],
        "price": [1.5, 100],
        "ward": ["1", "2"],
        "class": ["1", "0"],
    }


COLUMNS = "age int, chol int, doors text, pain text, seen date, weight numeric, class text"


def fill(database, mark):
    rows = [[cell or None for cell in row] for row in ROWS]
    database.execute(f'CREATE TABLE "Ward ""3""" (id int PRIMARY KEY, {COLUMNS})')
    database.execute(f"CREATE TABLE plain ({COLUMNS})")
    database.execute("CREATE VIEW seen AS SELECT * FROM plain")
    for n, row in enumerate(rows):
        database.execute(f"INSERT INTO plain VALUES ({', '.join([mark] * 7)})", row)
        last = len(rows) - 1 - n
        insert = f'INSERT INTO "Ward ""3""" VALUES ({", ".join([mark] * 8)})'
        database.execute(insert, [last, *rows[last]])
    database.commit()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def url(request, tmp_path_factory):
    if request.param == "sqlite":
        path = tmp_path_factory.mktemp("sqlite") / "site #1?.db"
        with closing(sqlite3.connect(path)) as database:
            fill(database, "?")
        return f"sqlite:///{path}"
    server = request.getfixturevalue("postgres_url")
    with psycopg.connect(server, autocommit=True) as database:
        database.execute("CREATE DATABASE reading")
    url = server.replace("/postgres?", "/reading?")
    with psycopg.connect(url) as database:
        fill(database, "%s")
    return url


@pytest.mark.parametrize(
    "what",
    [
        {"table": 'Ward "3"'},
        {"table": "PLAIN"},
        {"query": "SELECT * FROM plain WHERE class LIKE '%' ORDER BY seen;"},
    ],
)
def test_a_database_is_read_in_a_fixed_order(url, what, caplog):
    assert contents(Source(database=url, **what)) == EXPECTED
    assert "no fixed order" not in caplog.text


@pytest.mark.parametrize("what", [{"table": "seen"}, {"query": "SELECT * FROM plain"}])
def test_rows_without_a_fixed_order_are_warned_of(url, what, caplog):
    assert read(Source(database=url, **what)).size == 30
    assert "no fixed order" in caplog.text


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM plain RETURNING *",
        "SELECT 1; COMMIT; DELETE FROM plain",
        "WITH gone AS (DELETE FROM plain RETURNING *) SELECT * FROM gone",
    ],
)
def test_a_query_cannot_write(url, query):
    with pytest.raises(DataError):
        read(Source(database=url, query=query))
    assert read(Source(database=url, table="plain")).size == 30


def test_an_unknown_table_is_named(url):
    with pytest.raises(DataError, match="table absent"):
        read(Source(database=url, table="absent"))


def test_a_database_error_quotes_no_cell(postgres_url):  # noqa: F811
    query = "SELECT word::int FROM (VALUES (upper('marker'))) AS words(word)"
    with pytest.raises(DataError, match="InvalidText") as caught:
        read(Source(database=postgres_url, query=query))
    assert "MARKER" not in str(caught.value)


def test_an_absent_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(DataError, match="unable to open"):
        read(Source(database=f"sqlite:///{tmp_path}/absent.db", table="t"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:SECRET@/db?host={folder}",
        "postgresql:///db?host={folder}&password=SECRET",
        "postgresql://me:SECRET%zz@/db?host={folder}",
        "postgresql://me:a@SECRET@/db?host={folder}",
        "postgresql://me:SECRET/SECRET@/db?host={folder}",
        "postgresql://me:a@SECRET/SECRET@/db?host={folder}",
        "postgresql://me:SECRET/SECRET?SECRET@/db?host={folder}",
        "postgresql://me:SECRET%ff@/db?host={folder}",
        "postgresql://me:SECRET%00@/db?host={folder}",
        "postgresql://?password=a@SECRET",
        "mysql://me:SECRET@/db",
    ],
)
def test_no_message_shows_a_password(tmp_path, url):
    shown = []
    with pytest.raises(InputError) as caught:
        source = validated(Source, {"database": url.format(folder=tmp_path), "table": "t"})
        shown += [str(source), repr(source)]
        read(source)
    assert "SECRET" not in f"{shown} {caught.value}"
