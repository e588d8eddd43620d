"""Text files as people save them give the clean file's examples, or a message with the cause."""

import csv
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading import Source, grid, load, notation, read
from support.saved import EXPECTED, HEADER, ROWS, as_csv, changed, contents, save, with_cell

CLEAN = as_csv()
LINES = CLEAN.splitlines()
COMMAS = changed("weight", lambda cell: cell.replace(".", ","))
UNITS = ["years", "mg/dl", "", "", "", "g", ""]


def dated(form):
    return changed("seen", lambda cell: date.fromisoformat(cell).strftime(form))


def grouped(marks):
    table = str.maketrans(",.", marks)
    return changed("weight", lambda cell: f"{float(cell):,}".translate(table))


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": as_csv(COMMAS, delimiter=";"),
    "a title over decimal commas": "Ward 3, May\nBy A, B\n" + as_csv(COMMAS, delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "tabs and decimal commas": as_csv(COMMAS, delimiter="\t"),
    "bars": as_csv(delimiter="|"),
    "byte-order mark": "\ufeff" + as_csv(quoting=csv.QUOTE_ALL),
    "windows line ends": as_csv(lineterminator="\r\n"),
    "old mac line ends": as_csv(lineterminator="\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 7).rstrip(),
    "empty rows": "\n".join(["", *LINES[:5], "", "  ", ",,,,,,", *LINES[5:], ",,,,,,", ""]),
    "title": "Heart study\n\n" + CLEAN,
    "padded title": 'Heart study,,,,,,\n"Exported, by hand",2024,,,,,\n,,,,,,\n' + CLEAN,
    "group names": "Patient,,Findings,,,,Outcome\n" + CLEAN,
    "separator line": "sep=;\n" + as_csv(delimiter=";"),
    "trailing separator": as_csv([[*row, ""] for row in ROWS], [*HEADER, ""]),
    "trailing separator below the header": "\n".join([LINES[0], *(f"{x}," for x in LINES[1:])]),
    "empty first column": "".join(f",{line}\n" for line in LINES),
    "pandas row numbers": as_csv([[n, *row] for n, row in enumerate(ROWS)], ["", *HEADER]),
    "spaces around cells": CLEAN.replace(",", " , "),
    "spaces around quotes": as_csv(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "reversed columns": as_csv([row[::-1] for row in ROWS], HEADER[::-1]),
    "capital headers": as_csv(header=[name.upper() for name in HEADER]),
    "whole numbers with a point": as_csv(changed("age", lambda cell: cell + ".0")),
    "number categories with a point": CLEAN.replace(",2,", ",2.0,"),
    "exponents": as_csv(changed("weight", lambda cell: f"{float(cell):e}")),
    "thousands commas": as_csv(grouped(",.")),
    "thousands points": as_csv(grouped(".,"), delimiter=";"),
    "thousands spaces": as_csv(grouped("\u202f,"), delimiter=";"),
    "case and spacing of values": CLEAN.replace("très fort", "TRE\u0300S  fort", 2),
    "day first": as_csv(dated("%d/%m/%Y")),
    "month first": as_csv(dated("%m/%d/%Y 12:00 AM")),
    "dotted dates": as_csv(dated("%d.%m.%y")),
    "month names": as_csv(dated("%d-%b-%Y")),
    "long month names": as_csv(dated("%B %d, %Y")),
    "time zones": as_csv(dated("%Y-%m-%dT02:30:00+02:30")),
    **{
        f"missing as {code}": as_csv([[cell or code for cell in row] for row in ROWS])
        for code in ("NA", "n/a", "?", "#N/A", "NULL", "NaN")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    assert contents(save(tmp_path, FORMS[form])) == EXPECTED


def test_example_ids_are_the_rows_that_a_spreadsheet_shows(tmp_path, caplog):
    path = save(tmp_path, "Title\n\nx,class\n1,a\n\n2,\n3,b\n")
    assert load(path, "class")[1].ids.tolist() == [4, 7]
    assert "took row 3 as the header" in caplog.text
    assert "row 6, column 'class': no class" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "place"), [("cp1252", "row 4"), ("utf-16", "row 1"), ("utf-16-le", "")]
)
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding, place):
    path = save(tmp_path, CLEAN, encoding=encoding)
    with pytest.raises(DataError, match=rf'site.csv.*{place}.*set encoding.*files."site.csv"'):
        read(path)
    assert contents(path, files={"site.csv": {"encoding": encoding}}) == EXPECTED


def test_one_word_among_numbers_is_refused_with_its_place_but_not_its_text(tmp_path):
    path = save(tmp_path, as_csv(with_cell(6, "chol", "MARKER")))
    with pytest.raises(DataError, match=r"site.csv, row 6, column 'chol'.*missing") as caught:
        contents(path)
    assert "MARKER" not in f"{caught.value} {caught.value.public}"
    assert "site.csv" not in caught.value.public
    assert contents(path, columns={"chol": {"missing": ["marker"]}}) == EXPECTED


def test_a_units_row_is_refused_until_it_is_skipped(tmp_path):
    path = save(tmp_path, as_csv([UNITS, *ROWS]))
    with pytest.raises(DataError, match=r"row 2, column 'age'.*skip_rows = \[2\]"):
        contents(path)
    assert contents(path, read={"skip_rows": [2]}) == EXPECTED


def test_dates_that_read_both_ways_are_refused_until_the_order_is_given(tmp_path):
    path = save(tmp_path, "seen,class\n01/01/1970,a\n02/01/1970,b\n")
    with pytest.raises(DataError, match=r"row 3, column 'seen'.*date_order"):
        contents(path)
    assert contents(path, read={"date_order": "dmy"})["seen"] == [0, 1]
    assert contents(path, read={"date_order": "mdy"})["seen"] == [0, 31]


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [('x,class\n"1,250",a\n7,b\n', 1250, 1.25), ("x;class\n1.250;a\n7;b\n", 1.25, 1250)],
)
def test_a_mark_that_reads_both_ways_is_refused_until_it_is_named(tmp_path, content, point, comma):
    path = save(tmp_path, content)
    with pytest.raises(DataError, match=r"row 2, column 'x'.*decimal"):
        contents(path)
    assert contents(path, read={"decimal": "."})["x"] == [point, 7]
    assert contents(path, read={"decimal": ","})["x"] == [comma, 7]


def test_other_columns_settle_the_decimal_mark_and_the_log_says_so(tmp_path, caplog):
    assert contents(save(tmp_path, "x;y;class\n1.250;0,5;a\n7;2;b\n"))["x"] == [1250, 7]
    assert "column 'x': took ','" in caplog.text


def test_a_list_of_codes_is_not_taken_for_a_decimal_comma(tmp_path):
    path = save(tmp_path, 'codes,x,class\n"1,2",0.5,a\n"1,10",1.5,b\n')
    with pytest.raises(DataError, match="column 'codes'"):
        contents(path)
    assert contents(path, columns={"codes": {"type": "category"}})["codes"] == ["1,2", "1,10"]


REFUSED = {
    "empty": ("", "is empty"),
    "blank": ("\n , \n", "is empty"),
    "header only": (LINES[0], "no rows"),
    "cut short": (CLEAN[:-20], r"row 31 has 5 cells.*skip_rows = \[31\]"),
    "unquoted comma": (CLEAN.replace("très fort", "très, fort"), "row 4 has 8 cells"),
    "shifted into the margin": (
        as_csv([[*row, ""] for row in ROWS], [*HEADER, ""]).replace("très fort", "très, fort", 1),
        "row 4, column 'column 8'.*no name",
    ),
    "unclosed quote": (CLEAN.replace("disease", '"disease', 1), "row 3: a quoted cell"),
    "joined files": (CLEAN + CLEAN, "row 32 repeats the header"),
    "same name twice": (CLEAN.replace("chol", "Age "), "columns 1 and 2 have the same name"),
    "misspelt target": (CLEAN.replace("class", "clas"), "no column 'class'. Did you mean 'clas'"),
    "no header": ("\n".join(LINES[1:]), "no column 'class'. If row 1 is not the header"),
    "other delimiter": (as_csv(delimiter="^"), "set delimiter"),
    "infinity": (as_csv(with_cell(9, "age", "-1e999")), "row 9, column 'age': not a number"),
    "underscore": (as_csv(with_cell(9, "age", "4_1")), "row 9, column 'age': not a number"),
    "two decimal marks": (as_csv(with_cell(9, "weight", "1,5")), "row 9, column 'weight'"),
    "no such day": (as_csv(with_cell(9, "seen", "2023-02-29")), "row 9, column 'seen': not a date"),
    "units": (as_csv(changed("weight", lambda cell: cell + " g")), "'weight'.*carry a unit"),
    "huge cell": (
        as_csv(with_cell(9, "pain", "x" * 140_000)),
        "row 9, column 'pain': a cell is longer",
    ),
    "too wide": ("x," * 20_000 + "class\n", "more than 20,000 columns"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, form):
    content, message = REFUSED[form]
    with pytest.raises(DataError, match=f"site.csv.*{message}"):
        contents(save(tmp_path, content))


@pytest.mark.parametrize("name", ["absent.csv", "absent.xlsx", "absent.parquet", "a.jsonl", ""])
def test_a_file_that_cannot_be_opened_is_named_only_at_the_site(tmp_path, name):
    with pytest.raises(DataError, match=f"cannot read .*{name}") as caught:
        read(tmp_path / name)
    assert str(tmp_path) not in caught.value.public


def test_reading_stops_soon_after_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MAX_ROWS", 100)
    with pytest.raises(DataError, match="more than 100 rows"):
        read(save(tmp_path, "x,class\n" + "1,a\n" * 20_000 + 'a fault that is never reached,"'))


def test_long_columns_keep_their_text_and_exact_values(tmp_path):
    cells = [repr(n / 7) if n % 1000 else "NA" for n in range(25_000)]
    rows = [[f"{n:07}", cell, "ab"[n % 2]] for n, cell in enumerate(cells)]
    path = save(tmp_path, as_csv(rows, ["id", "x", "class"]))
    assert contents(path)["x"] == [n / 7 if n % 1000 else None for n in range(25_000)]
    assert read(path).text("ID") == [row[0] for row in rows]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_parse_exactly(value):
    assert notation.number(repr(value), ".") == value
    assert notation.number(repr(value).replace(".", ","), ",") == value


def test_the_digest_follows_the_typed_values_and_not_their_text_or_the_study(tmp_path):
    def digest(content, **study):
        return read(save(tmp_path, content), StudySchema(**study)).digest()

    assert digest(CLEAN) == digest(CLEAN, columns={"age": {"type": "ignore"}})
    forms = "semicolons and decimal commas", "reversed columns", "exponents", "month names"
    assert {digest(FORMS[form]) for form in (*forms, "missing as NA")} == {digest(CLEAN)}
    others = [as_csv(ROWS[::-1]), "Title\n" + CLEAN, as_csv(with_cell(2, "age", "31"))]
    assert len({digest(content) for content in [CLEAN, *others]}) == 4


def test_a_study_cannot_choose_the_header_row_of_a_site(tmp_path):
    study = StudySchema(read={"header_row": 2}, files={"site.csv": {"skip_rows": [1]}})
    profile = read(Source(path=save(tmp_path, CLEAN)), study).profile("class")
    assert [column.name for column in profile.columns] == HEADER[:-1]
