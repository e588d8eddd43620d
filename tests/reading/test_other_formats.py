"""Workbooks, Parquet, JSON Lines, DataFrames and databases read as the clean CSV file does."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError, InputError
from arguendo_core.host.files import validated
from arguendo_core.reading import Source, load, read
from arguendo_core.reading.splitting import split
from support.postgres import postgres_url  # noqa: F401
from support.saved import EXPECTED, HEADER, ROWS, as_csv, contents, save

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


@pytest.mark.parametrize(
    "name",
    [
        "site.xlsx",
        "site.parquet",
        "site.jsonl",
        "site.zip",
        "a.db",
        "a.dta",
        "a.sav",
        "a.sas7bdat",
        "a.arff",
    ],
)
@pytest.mark.parametrize("content", ["", "x,class\n1,a\n"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name, content):
    with pytest.raises(DataError, match=name):
        read(save(tmp_path, content, name))


def test_parquet(tmp_path):
    frame = pd.DataFrame(TYPED, columns=HEADER, index=np.arange(30) ** 2)
    frame.astype({"pain": "category", "chol": "Int64"}).to_parquet(tmp_path / "site.parquet")
    assert contents(tmp_path / "site.parquet") == EXPECTED


def test_a_reader_that_is_not_installed_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(DataError, match=r"arguendo\[postgres\]"):
        read(Source(database=f"postgresql:///db?host={tmp_path}", table="t"))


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
def test_a_database_is_read_in_a_fixed_order(url, what):
    assert contents(Source(database=url, **what)) == EXPECTED


@pytest.mark.parametrize("what", [{"table": "seen"}, {"query": "SELECT * FROM plain"}])
def test_rows_without_a_fixed_order_are_put_in_that_of_their_values(url, what):
    shuffled = Source(database=url, query="SELECT * FROM plain ORDER BY random()")
    assert contents(Source(database=url, **what)) == contents(shuffled)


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


def test_merged_cells_fill_their_rows_and_a_merged_title_stays_a_title(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Wards"], ["ward", "x", "y", "class"], ["east", 1, 2, "a"], [None, 3, None, "b"]]
    for row in [*rows, ["west", 5, 6, "a"]]:
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "B4:C4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "site.xlsx")
    table = contents(tmp_path / "site.xlsx")
    assert (table["ward"], table["y"]) == (["east", "east", "west"], [2, 3, 6])


def test_odd_cells_of_a_workbook_are_missing_or_named(tmp_path):
    path = workbook(tmp_path / "site.xlsx", data=[HEADER, *TYPED])
    book = openpyxl.load_workbook(path)
    book["data"]["B6"], book["data"]["B6"].data_type = "#SPILL!", "e"
    book.save(path)
    assert contents(path) == EXPECTED
    book["data"]["E4"] = 20200131  # it keeps the format of a date
    book.save(path)
    with pytest.raises(DataError, match="row 4, column 'seen': not a date"):
        contents(path)
    book["data"]["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(DataError, match="stray far cell"):
        read(path)


def test_parquet_dates_keep_their_year_or_are_named(tmp_path):
    path, ends = tmp_path / "site.parquet", [datetime(1970, 1, 2), datetime(9999, 12, 31)]
    table = pa.table({"until": ends, "class": ["a", "b"]})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert contents(path)["until"] == [1, (ends[1] - datetime(1970, 1, 1)).days]
    pq.write_table(table.set_column(0, "until", pa.array([1, 2**30], pa.date32())), path)
    with pytest.raises(DataError, match="row 2, column 'until'"):
        read(path)


@pytest.mark.parametrize("kind", ["Float32", "float32[pyarrow]"])
def test_a_nullable_float32_is_the_number_that_it_shows(kind):
    table = pd.DataFrame({"x": pd.array([2.3, None], kind), "class": ["a", "b"]})
    assert contents(table)["x"] == [2.3, None]


def test_float32_categories_are_the_numbers_that_they_show():
    doses = pd.Categorical(np.array([2.3, np.nan, 0.1], np.float32))
    table = pd.DataFrame({"x": doses, "class": ["a", "b", "a"]})
    assert contents(table)["x"] == contents(pa.table(table))["x"] == ["2.3", None, "0.1"]


class Interchange:
    def __init__(self, table):
        self.__dataframe__ = table.__dataframe__


def test_any_frame_with_the_arrow_or_the_interchange_protocol():
    table = pl.DataFrame(TYPED, HEADER, orient="row").cast({"pain": pl.Categorical})
    assert contents(table) == contents(table.to_arrow()) == EXPECTED
    plain = pa.table({"x": [1.5, None], "class": ["a", "b"]})
    assert contents(Interchange(plain)) == {"x": [1.5, None], "class": ["a", "b"]}


def test_gzipped_text(tmp_path):
    path = tmp_path / "site.CSV.gz"
    path.write_bytes(gzip.compress(as_csv().encode()))
    assert contents(path) == EXPECTED
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataError, match="cut short"):
        read(path)


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_a_statistics_package_s_file(tmp_path, suffix):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    table = pd.DataFrame(TYPED, columns=HEADER).replace("très fort", "strong")
    write(table.rename(columns={"class": "CLASS"}), tmp_path / f"site.{suffix}")
    assert contents(tmp_path / f"site.{suffix}") == contents(table)


def package_file(tmp_path, suffix, values, display):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    table = pd.DataFrame({"x": [*values, None], "CLASS": "a"}).astype({"x": float})
    write(table, tmp_path / f"site.{suffix}", variable_format={"x": display})
    return tmp_path / f"site.{suffix}"


@pytest.mark.parametrize(
    ("suffix", "display"),
    [("sav", "TIME8"), ("sav", "DTIME11"), ("xpt", "TIME8."), ("xpt", "HHMM5."), ("xpt", "TOD8.")],
)
def test_a_package_s_durations_do_not_wrap_at_a_day(tmp_path, suffix, display):
    path = package_file(tmp_path, suffix, [30.5 * 3600, -1800], display)
    assert contents(path)["x"] == [30.5, -0.5, None]


@pytest.mark.parametrize(
    ("suffix", "display", "count", "expected"),
    [
        ("dta", "%tdDD/NN/CCYY", 3654, 1),
        ("dta", "%dM_d,_CY", 3654, 1),
        ("dta", "%tcDDmonCCYY_HH:MM", 3654.5 * 86_400_000, 1.5),
        ("dta", "%tcHH:MM", 3654.5 * 86_400_000, 12),
        ("dta", "%tcHH!:MM", 30.5 * 3_600_000, 30.5),
        ("dta", "%tcMM:SS", 90_000, 0.025),
        ("dta", "%tw", 522, 14),
        ("dta", "%tm", 121, 31),
        ("dta", "%tq", 41, 90),
        ("dta", "%th", 21, 181),
        ("dta", "%ty", 1970, 1970),
        ("xpt", "MONYY7.", 3654, 1),
        ("xpt", "E8601DA10.", 3654, 1),
        ("xpt", "DATEAMPM.", 3654.5 * 86_400, 1.5),
        ("xpt", "DATETIME20.", 3654.5 * 86_400, 1.5),
        ("xpt", "BEST12.", 3654, 3654),
        ("sav", "MOYR8", 141_459 * 86_400, 31),
        ("sav", "EDATE10", 141_459 * 86_400, 31),
    ],
)
def test_a_display_format_says_what_a_package_counts(tmp_path, suffix, display, count, expected):
    assert contents(package_file(tmp_path, suffix, [count], display))["x"] == [expected, None]


@pytest.mark.parametrize(
    ("display", "counts", "message"),
    [("%9.0g", [22_650], "row 1.*no date format"), ("%td", [1, 2, 1e12], "row 3.*not a date")],
)
def test_a_count_that_names_no_day_is_refused(tmp_path, display, counts, message):
    with pytest.raises(DataError, match=message):
        contents(package_file(tmp_path, "dta", counts, display), columns={"x": {"type": "date"}})


def test_stata_s_float_is_the_number_that_it_shows(tmp_path):
    table = pd.DataFrame({"x": np.array([2.3, np.nan, 1e6, 123456792], np.float32), "CLASS": "a"})
    table.to_stata(tmp_path / "site.dta", write_index=False)
    assert read(tmp_path / "site.dta").text("x") == ["2.3", "", "1000000", "123456792"]


def test_typed_numbers_are_split_with_the_studys_decimal_mark(tmp_path):
    pd.DataFrame({"x": [1.234, 2.345], "class": "a"}).to_parquet(tmp_path / "site.parquet")
    comma = {"read": {"decimal": ","}}
    (part,) = split(tmp_path / "site.parquet", tmp_path / "out", 1, study=StudySchema(**comma))
    assert contents(part.path, **comma)["x"] == [1.234, 2.345]


def test_a_sas_data_set(tmp_path, unavailable):
    if not shutil.which("readstat"):
        unavailable("only the readstat command can write a .sas7bdat file")
    table = pd.DataFrame(TYPED, columns=HEADER).astype({"seen": str})
    pyreadstat.write_sav(table, tmp_path / "site.sav")
    subprocess.run(["readstat", "site.sav", "site.sas7bdat"], cwd=tmp_path, check=True)
    assert contents(tmp_path / "site.sas7bdat") == EXPECTED


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels_and_declared_missing_values(tmp_path, suffix, caplog):
    code = "a" if suffix == "dta" else 9
    table = pd.DataFrame({"sex": [1, 2, code], "pain": [0, 4, code], "CLASS": [0, 1, 1]})
    labels = {"sex": {1: "Male", 2: "Female"}, "pain": {0: "none"}, "CLASS": {0: "well", 1: "ill"}}
    missing = {
        "missing_user_values" if suffix == "dta" else "missing_ranges": {
            "sex": [code],
            "pain": [code],
        }
    }
    path = tmp_path / f"site.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(table, path, variable_value_labels=labels, **missing)
    expected = {"sex": ["male", "female", None], "pain": [0, 4, None]}
    assert contents(path) == expected | {"class": ["well", "ill", "ill"]}
    assert "column 'pain': only some values have labels" in caplog.text


ARFF = """% A comment
@relation 'heart study'
@attribute 'the age' integer
@attribute grade {1, 2}
@attribute pain {none, 'très, fort'}
@attribute seen date "yyyy-MM-dd"
@attribute class {a, b}
@data
63.5,1,none,1970-01-02,a
?,2,'très, fort',?,b
"""


def test_arff(tmp_path):
    assert contents(save(tmp_path, ARFF, "site.arff")) == {
        "the age": [63.5, None],
        "grade": ["1", "2"],
        "pain": ["none", "très, fort"],
        "seen": [1, None],
        "class": ["a", "b"],
    }
    with pytest.raises(DataError, match="row 11") as caught:
        read(save(tmp_path, ARFF + "1,1,MARKER,?,a\n", "site.arff"))
    assert "MARKER" not in str(caught.value)


@pytest.mark.parametrize("style", ["DateStyle=German", "IntervalStyle=iso_8601"])
def test_a_session_s_styles_change_nothing(postgres_url, style, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PGOPTIONS", f"-c {style}")
    cells = "timestamptz '1970-01-03 12:00+00' AS at, interval '1 day 2 hours' AS stay"
    source = Source(database=postgres_url, query=f"SELECT {cells}, 'a' AS class")
    assert contents(source) == {"at": [2.5], "stay": [26], "class": ["a"]}


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_an_infinite_date_is_named(postgres_url, kind):  # noqa: F811
    days = "unnest(ARRAY['2024-01-30', '2024-01-31', 'infinity'])"
    query = f"SELECT {days}::{kind} AS until, 'a' AS class"
    with pytest.raises(DataError, match="row 3, column 'until': not a date"):
        contents(Source(database=postgres_url, query=query))


def test_a_database_without_its_write_ahead_log_is_never_read_in_silence(
    tmp_path, caplog, monkeypatch
):
    with closing(sqlite3.connect(tmp_path / "live.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1);"
            "PRAGMA wal_checkpoint; INSERT INTO t VALUES (2)"
        )
        (tmp_path / "alone.db").write_bytes((tmp_path / "live.db").read_bytes())
        assert read(Source(database=f"sqlite:///{tmp_path}/live.db", table="t")).size == 2
    assert not caplog.text
    alone = Source(database=f"sqlite:///{tmp_path}/alone.db", table="t")
    read(alone)
    assert "no alone.db-wal" in caplog.text
    monkeypatch.setattr("os.path.ismount", lambda path: True)
    with pytest.raises(DataError, match=r"WAL mode.*whole folder"):
        read(alone)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("beside", [None, 2.5, 1e22, 10**30, 10**400], ids=range(5))
def test_a_long_code_keeps_its_digits_whatever_stands_beside_it(tmp_path, beside):
    codes = [2**60 + 1, 2**60 + 2, beside]
    lines = "\n".join(json.dumps({"x": code, "class": "a"}) for code in codes)
    found = contents(save(tmp_path, lines, "site.jsonl"), columns={"x": {"type": "category"}})
    assert found["x"] == [code and str(code) for code in codes]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.arrays.SparseArray([1.5, np.nan, 0]), [1.5, None, 0]),
        (pd.arrays.SparseArray(pd.to_datetime(["1970-01-02", None])), [1, None]),
        (pd.Categorical.from_codes([0, -1], [2**60 + 1]), [str(2**60 + 1), None]),
        (pa.array(["a", None, "a"]).dictionary_encode(null_encoding="encode"), ["a", None, "a"]),
        (pa.array([3_600 * 10**9 + 1, None], pa.time64("ns")), [1, None]),
        (pa.array([[1, 2], [1, 2]]), ["[1, 2]", "[1, 2]"]),
    ],
)
def test_rarer_types_of_column(cells, expected):
    columns = {"x": cells, "class": ["a"] * len(cells)}
    if isinstance(cells, pa.Array):
        assert contents(pa.table(columns))["x"] == expected
        columns["x"] = pd.arrays.ArrowExtensionArray(cells)
    assert contents(pd.DataFrame(columns))["x"] == expected


@pytest.mark.filterwarnings("error")
def test_text_that_begins_after_many_gaps(tmp_path):
    lines = '{"x": null, "class": "a"}\n' * 1_000 + '{"x": "west", "class": "b"}\n' * 2
    assert contents(save(tmp_path, lines, "site.jsonl"))["x"] == [None] * 1_000 + ["west"] * 2


def test_text_with_a_comma_beside_typed_fractions_may_be_a_list():
    table = pd.DataFrame({"ticked": ["1,2", "3"], "weight": [70.5, 80], "class": ["a", "b"]})
    with pytest.raises(DataError, match=r"row 1, column 'ticked'.*For a list"):
        contents(table)
    assert contents(table, read={"decimal": ","})["ticked"] == [1.2, 3]
