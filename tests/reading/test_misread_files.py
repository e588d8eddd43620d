"""Ordinary files that are easy to misread in silence."""

import csv
import io
import tomllib
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError
from arguendo_core.reading import delimited, load, notation, read, vocabulary
from arguendo_core.reading.drafting import draft
from support.saved import EXPECTED, HEADER, ROWS, as_csv, contents, frame, save, together


def column(tmp_path, cells, name="x", delimiter=",", **study):
    rows = [[cell, "ab"[n % 2]] for n, cell in enumerate(cells)]
    return contents(save(tmp_path, as_csv(rows, [name, "class"], delimiter=delimiter)), **study)


@pytest.mark.parametrize("place", [0, 2_500, 5_000])
def test_a_doubtful_cell_is_refused_wherever_it_stands(tmp_path, place):
    numbers = list(map(str, range(10_000, 20_000, 2)))
    dates = [str(date(2000, 1, 1) + timedelta(n)) for n in range(5_000)]
    for cells, odd, setting in ((numbers, "1,500", "decimal"), (dates, "03/04/2024", "date_order")):
        with pytest.raises(DataError, match=f"row {place + 2}, column 'x'.*{setting}"):
            column(tmp_path, [*cells[:place], odd, *cells[place:]], delimiter=";")


def test_a_late_cell_settles_the_decimal_mark_and_the_order_of_dates(tmp_path):
    cells = [f"{1 + n // 1000}.{n % 1000:03}" for n in range(3_000)]
    assert column(tmp_path, [*cells, "0,5"], delimiter=";")["x"][-2:] == [3999, 0.5]
    assert column(tmp_path, ["02/01/1970"] * 300 + ["13/01/1970"])["x"][-2:] == [1, 12]


CELL = st.text('ab ,"\n\r\t;é', max_size=5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELL, CELL), max_size=6), st.sampled_from(["", " "]), st.booleans())
def test_quoted_text_is_kept_whole_at_any_depth(tmp_path_factory, rows, padding, deep):
    rows = [("p", "q")] * (120 if deep else 3) + [('say "a" ,b', "z"), *rows]
    quoted = ([f'{padding}"{c.replace(chr(34), 2 * chr(34))}"{padding}' for c in r] for r in rows)
    content = "x,y,class\n" + "".join(f"{x},{y},a\n" for x, y in quoted)
    sheet = read(
        save(tmp_path_factory.getbasetemp(), content), StudySchema(read={"delimiter": ","})
    )
    assert list(zip(sheet.text("x"), sheet.text("y"), strict=True)) == rows


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.text('ab,,""\n\r', min_size=1, max_size=14), st.integers(1, 6))
def test_rows_are_split_and_quotes_refused_as_the_csv_module_does(content, size):
    file = io.StringIO(content, newline="")
    blocks = list(delimited._blocks(file.readline(), file, ",", size))
    lines = io.StringIO(content, newline="")
    try:
        expected = [row or [""] for row in csv.reader(lines, skipinitialspace=True, strict=True)]
    except csv.Error:
        assert blocks[-1] == ""
    else:
        assert [list(row) for block in blocks for row in delimited._rows(block, ",")] == expected


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text("0119..,-+e", max_size=5), min_size=1, max_size=3), st.sampled_from(".,"))
def test_arrow_reads_a_number_as_python_does_whatever_stands_beside_it(cells, mark):
    study = StudySchema(read={"decimal": mark})
    field = read(pd.DataFrame({"x": cells}), study).field("x")
    blank = vocabulary.MISSING | vocabulary.PLACEHOLDERS
    expected = [np.nan if cell in blank else notation.number(cell, mark) for cell in cells]
    np.testing.assert_array_equal(field.as_numbers, expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,a,b", "has 3 cells"), ('"1,a', "a quoted cell"), ("x,class", "repeats the header")],
)
def test_a_faulty_row_in_a_later_block_is_named(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(delimited, "_BLOCK", 200)
    lines = ["x,class", *["1,a", "2,b"] * 150, "", ",", '3,"two\nlines"', *["4,b"] * 99]
    ids = load(save(tmp_path, "\n".join(lines)), "class")[1].ids
    assert ids.tolist() == [*range(2, 302), *range(304, 404)]
    with pytest.raises(DataError, match=f"row 404.*{message}"):
        read(save(tmp_path, "\n".join([*lines, line, "5,a"])))


@pytest.mark.parametrize("codes", [("345.1", "345.10"), ("250.0", "250.00")])
@pytest.mark.parametrize("other", ["E11.9", "401.9"])
def test_codes_keep_their_last_zeros_or_get_a_note(tmp_path, caplog, codes, other):
    cells = [*codes, other] * 4
    assert len(set(column(tmp_path, cells, columns={"x": {"type": "category"}})["x"])) == 3
    assert not caplog.text
    assert len(set(column(tmp_path, cells)["x"])) == 2
    assert 'last zeros for the same. If they are codes, set type = "category"' in caplog.text


WARDS = [[["yes", "no"][n % 2], "NSEW"[n % 4], ["ill", "well"][n % 3 % 2]] for n in range(40)]


@pytest.mark.parametrize(
    "extra",
    [
        [["d", "d", "d"], ["", "", "class"]],
        [["Do you smoke?", "Which ward?", "Outcome at discharge"]],
        [["Smoker", "Ward name", "Result"], ["{QID1}", "{QID2}", "{QID3}"]],
    ],
)
def test_more_header_rows_are_named_and_never_become_classes(tmp_path, extra):
    path = save(tmp_path, as_csv(extra + WARDS, ["smoker", "ward", "class"]))
    rows = list(range(2, 2 + len(extra)))
    with pytest.raises(DataError, match=rf"row 2.*skip_rows = \[{str(rows)[1:-1]}\]"):
        contents(path)
    assert set(contents(path, read={"skip_rows": rows})["class"]) == {"ill", "well"}
    assert len(contents(path, read={"skip_rows": []})["class"]) == 40 + len(extra)


def test_a_rare_case_may_come_first(tmp_path):
    path = save(tmp_path, as_csv([["yes", "X", "dead"], *WARDS], ["smoker", "ward", "class"]))
    assert contents(path)["class"][0] == "dead"


@pytest.mark.parametrize(
    "name",
    [
        "rownames",
        "row.names",
        "Row Labels",
        "...1",
        "X",
        "V1",
        "_n",
        "Obs",
        "level_0",
        "_c0",
        "",
        "Unnamed..0",
        "Spalte1",
        "VAR1",
        "_OBS_",
    ],
)
def test_row_labels_are_kept_out(name):
    labels = np.random.default_rng(0).permutation(200)[:60] + 1
    assert list(contents(frame(**{name: labels}, age=[30, 40] * 30))) == ["age", "class"]


def test_row_names_without_a_heading(tmp_path):
    rows = [[3 * n + 1, *row] for n, row in enumerate(ROWS)]
    assert contents(save(tmp_path, as_csv(rows, delimiter="\t"))) == EXPECTED


@pytest.mark.parametrize(
    "cells",
    [
        ["06:30", "18:45"],
        ["6:30:00", "18:45:00.000"],
        ["6:30 AM", "6:45 p.m."],
        ["0 days 06:30:00", "0 days 18:45:00"],
        ["PT6H30M", "P0DT18H45M"],
        ["6h 30m", "1125 min"],
        ["6h30", "18h45"],
        ["6.30am", "6.45 PM"],
        ["06:30:00+01", "18:45:00-05:00"],
        ["T06:30Z", "18:45 Uhr"],
        ["0.06:30:00", "+0 18:45:00"],
        ["6 hours and 30 minutes", "18 hours, 44 minutes and 60 seconds"],
        [time(6, 30), time(18, 45)],
        pd.to_timedelta([6.5, 18.75], unit="h"),
    ],
    ids=str,
)
def test_times_and_durations_are_hours(cells, caplog):
    assert contents(pd.DataFrame({"x": cells, "class": ["a", "b"]}))["x"] == [6.5, 18.75]
    assert "read as hours" in caplog.text


def test_long_and_negative_durations_keep_their_order(tmp_path):
    spans = pd.DataFrame({"x": pd.to_timedelta([-1.5, 0, 24, 1000.25], unit="h"), "class": "a"})
    spans.to_parquet(tmp_path / "a.parquet")
    spans.to_csv(tmp_path / "a.csv", index=False)
    for name in ("a.parquet", "a.csv"):
        assert contents(tmp_path / name)["x"] == [-1.5, 0, 24, 1000.25]


def test_months_and_a_stopwatchs_minutes_are_never_read_in_another_unit(tmp_path):
    days = [f"P{n}D" for n in range(1, 20)]
    assert column(tmp_path, [*days, "PT6M"])["x"][-1] == 0.1
    with pytest.raises(DataError, match="row 21, column 'x': not a time"):
        column(tmp_path, [*days, "P6M"])
    assert column(tmp_path, ["18:30", "1:00:00"])["x"] == [18.5, 1]
    with pytest.raises(DataError, match=r"row 3, column 'x'.*minutes and seconds"):
        column(tmp_path, ["1:00:10", "59:30"])


def test_weeks_and_a_sign_over_days_and_hours(tmp_path):
    cells = ["P2W", "1w3d", "-1.06:00:00", "-1 06:00:00", "-1 day, 06:00:00"]
    assert column(tmp_path, cells)["x"] == [336, 240, -30, -30, -18]


@pytest.mark.parametrize(
    "cells",
    [
        ["1:20", "1:40", "1:160"],
        ["08:00-12:00", "08:00-16:00"],
        ["1H24", "2H24"],
        ["6M", "2w 3d", "5d", "12h"],
        ["6m", "5d", "1d 2d"],
        ["2024-01-31 10:00 LT", "2024-01-31 12 PT", "2024-01-31 10:00 OUT"],
        ["3W 2D", "1W 4D"],
        ["P1D", "P2D", "P3S"],
        ["2024-01-31 10:30-11:30 EST", "2024-01-31 14:00-16:00"],
        ["2024-01-31 10-12", "2024-01-31 14-16"],
        ["2024-01-31 1:00 left", "2024-01-31 1:00 RIGHT"],
        ["2024-01-31 101", "2024-01-31 2015"],
        ["20240131T1", "20240131T2"],
        ["1/31/2024 3:00 (AM)", "1/31/2024 3:00 (PM)"],
        ["2024-01-31-05:00", "2024-02-01-05:00"],
        ["Jan 31 10:15:00", "13 Feb 09:05:10"],
    ],
    ids=str,
)
def test_labels_that_only_look_like_times_stay_labels(tmp_path, cells):
    assert column(tmp_path, cells * 2)["x"] == [cell.lower() for cell in cells * 2]


@pytest.mark.parametrize("mark", "-/.")
def test_a_short_year_that_comes_first_is_not_taken_for_a_day(tmp_path, mark):
    days = [date(2023, 1, 1) + timedelta(11 * n) for n in range(60)]
    with pytest.raises(
        DataError, match=r"row 10, column 'x': a year in two digits.*could come first"
    ):
        column(tmp_path, [f"{day:%y{mark}%m{mark}%d}" for day in days])
    usual = column(tmp_path, [f"{day:%d{mark}%m{mark}%y}" for day in days])
    assert usual["x"] == [(day - date(1970, 1, 1)).days for day in days]


@pytest.mark.parametrize("form", ["%y-%b-%d", "%y-%m-%d 10:00:00-0500"])
def test_a_short_year_comes_first_in_other_forms(tmp_path, form):
    with pytest.raises(DataError, match="could come first"):
        column(tmp_path, [f"{date(2024, 1, day):{form}}" for day in range(1, 29)])


def test_one_day_of_each_year_keeps_its_year_last(tmp_path):
    days = [date(year, 6, 15) for year in range(2001, 2026)]
    expected = [(day - date(1970, 1, 1)).days for day in days]
    assert column(tmp_path, [f"{day:%d.%m.%y}" for day in days])["x"] == expected


def test_a_time_has_one_meaning_under_the_type_that_drops_units(tmp_path):
    typed = {"columns": {"x": {"type": "number"}}}
    assert column(tmp_path, ["6 pm", "9 pm"], **typed)["x"] == [18, 21]
    assert column(tmp_path, ["18h30", "09h15"], **typed)["x"] == [18.5, 9.25]
    assert column(tmp_path, ["45m", "1d 30m"])["x"] == [0.75, 24.5]
    assert column(tmp_path, ["45m", "30m"], **typed)["x"] == [45, 30]
    with pytest.raises(DataError, match=r"row 2, column 'x'.*Give the column no type"):
        column(tmp_path, ["45m", "1h 5m"], **typed)
    assert tomllib.loads(draft(tmp_path / "site.csv", "class"))["columns"]["x"] == {}


@pytest.mark.parametrize("cell", ["Feb 1970", "02/1970", "1970-02", "19700201000000"])
def test_months_and_packed_times_are_dates_where_the_study_says_so(tmp_path, cell):
    assert column(tmp_path, [cell] * 2, columns={"x": {"type": "date"}})["x"] == [31, 31]


@pytest.mark.parametrize(
    "form",
    [
        "%d%b%Y:%H:%M:%S",
        "%d%b%y:%H:%M",
        "%d%b%Y %H:%M:%S",
        "%d-%b-%Y %I:%M:%S %p",
        "%Y-%b-%d %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%A, %B %d, %Y at %I:%M %p",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H:%M:%S",
        "%Y-%m-%dT%H",
        "%Y-%m-%dT%H:%M:%SZ[UTC]",
        "%Y-%m-%d %H:%M US/Eastern",
        "%Y-%m-%dT%I:%M%pZ",
        "%Y-%m-%d %I:%M:%S%pEST",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y-%m-%d %H:%M:%S CET",
        "%Y-%m-%d %H:%M:%S SGT",
        "%Y-%m-%d %H:%M:%S +0000 UTC",
        "%d/%m/%Y %I:%M:%S p. m.",
        "%b %d %Y %I:%M:%S:000%p",
        "%Y-%m-%d %H:%M America/New_York",
        "%Y-%m-%dT19:00+01:00[Europe/Paris]",
        "%a %b %d %H:%M:%S EST %Y",
        "%a %b %d %Y 20:00:00 GMT+0200 (Eastern European Time)",
        "%d-%b-%y %I.%M.%S.%f000 %p",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%d/%m/%Y %Hh%M",
        "%d/%m/%Y - %I %p",
        "%Y. %m. %d. %H:%M",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_other_programs_date_times(tmp_path, form):
    cells = [f"{datetime(1970, 1, 1, 18) + timedelta(days=n * 20):{form}}" for n in range(20)]
    assert column(tmp_path, cells)["x"] == [0.75 + 20 * n for n in range(20)]


@pytest.mark.parametrize(
    ("form", "noted"),
    [
        ("{}-janv.-2022", True),
        ("{} de enero de 2022", True),
        ("{}. März 2022", True),
        ("{}:25.4", True),
        ("2:04:24:{}", True),
        ("20{}-03", True),
        ("2024-01-{} 1830", True),
        ("1:{}0", False),
        ("HLA-A*02:{}", False),
        ("{}-ABC-1234", False),
        ("555-1{}-4567", False),
        ("{} Main Street", False),
    ],
)
def test_dates_and_times_that_stay_categories_get_a_note(tmp_path, caplog, form, noted):
    assert isinstance(column(tmp_path, [form.format(n) for n in range(10, 28)] * 3)["x"][0], str)
    assert ("look like dates or times" in caplog.text) == noted


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["900000000000207008", "900000000000207009"], "only 15 or 16 of these digits"),
        (["008.45", "38.9"], "despite leading zeros"),
    ],
)
def test_codes_that_a_number_cannot_hold_get_a_note(tmp_path, caplog, cells, note):
    column(tmp_path, cells * 2)
    assert note in caplog.text
    assert column(tmp_path, cells, columns={"x": {"type": "category"}})["x"] == cells


def test_a_decimal_comma_before_a_unit(tmp_path):
    typed = {"columns": {"x": {"type": "number"}}}
    assert column(tmp_path, ["0,5%", "12%"], delimiter=";", **typed)["x"] == [0.5, 12]
    with pytest.raises(DataError, match="set decimal"):
        column(tmp_path, ["1,500%", "12%"], **typed)


@pytest.mark.parametrize("day", ["", "2024-01-31 "])
@pytest.mark.parametrize("clock", ["99:00 am", "13:00 am", "10:75"])
def test_no_such_time_is_refused(tmp_path, day, clock):
    cells = [f"{day}{hour}:00" for hour in range(20)]
    with pytest.raises(DataError, match=r"row 22, column 'x': not a (time|date)"):
        column(tmp_path, [*cells, day + clock])


def test_a_repeated_header_names_the_ways_out(tmp_path):
    header = [*HEADER, "Complete?", "Complete?"]
    path = save(tmp_path, as_csv([[*row, "yes", "no"] for row in ROWS], header))
    with pytest.raises(DataError, match=r'columns 8 and 9.*type = "ignore".*column_names'):
        contents(path)
    assert contents(path, columns={"Complete?": {"type": "ignore"}}) == EXPECTED
    renamed = {"header_row": 1, "column_names": [*HEADER, "a", "b"]}
    assert contents(path, read=renamed) == EXPECTED | {"a": ["yes"] * 30, "b": ["no"] * 30}


@pytest.mark.parametrize("copies", [1, 2])
def test_a_file_with_no_header_takes_column_names(tmp_path, copies):
    path = save(tmp_path, as_csv((ROWS * copies)[1:], ROWS[0]))
    with pytest.raises(DataError, match=r"no header.*column_names"):
        contents(path)
    expected = {name: cells * copies for name, cells in EXPECTED.items()}
    assert contents(path, files={"site.csv": {"column_names": HEADER}}) == expected
    with pytest.raises(DataError, match="set header_row = 1"):
        contents(
            save(tmp_path, as_csv(), "headed.csv"), read={"column_names": [*"abcdef", "class"]}
        )
    with pytest.raises(DataError, match="row 1 has 7 cells, but column_names has 6"):
        contents(path, read={"column_names": HEADER[1:]})


def test_the_advice_on_values_below_a_limit_keeps_them(tmp_path):
    cells = ["<5" if n % 6 == 3 else 5.5 + n for n in range(30)]
    with pytest.raises(DataError, match=r"row 5.*keep such cells.*aliases") as caught:
        column(tmp_path, cells)
    assert "under missing" not in str(caught.value)
    assert column(tmp_path, cells, columns={"x": {"aliases": {"2.5": ["<5"]}}})["x"][3] == 2.5


def test_dates_that_lost_their_format_get_a_note(tmp_path, caplog):
    column(tmp_path, range(20_000, 60_000, 2_000))
    assert not caplog.text
    column(tmp_path, range(45_292, 45_600, 11))
    assert "may be a spreadsheet's dates" in caplog.text


STAGE = {"categories": ["I", "II", "III", "IV"], "aliases": {"III": ["3"]}}


def test_ordered_categories_are_their_places(tmp_path):
    cells, study = ["iv", "I", "", "3", "II"], {"columns": {"x": STAGE | {"ordered": True}}}
    assert column(tmp_path, cells, **study)["x"] == [4, 1, None, 3, 2]
    with pytest.raises(DataError, match="row 7, column 'x': not among the column's categories"):
        column(tmp_path, [*cells, "2"], **study)


def test_listed_categories_make_a_profile_that_does_not_depend_on_the_rows():
    study = StudySchema(columns={"x": STAGE, "class": {"categories": ["yes", "no", "Maybe"]}})
    tables = frame(x=["I", "IV"]), frame(x=["", ""], label=["no", "no"])
    assert len({read(table, study).profile("class") for table in tables}) == 1
    assert together(*tables, **dict(study))[0].schema.classes == ("Maybe", "no", "yes")


def test_new_settings_stay_out_of_a_study_that_does_not_use_them():
    study = StudySchema(columns={"x": {"type": "number"}}, read={"column_names": ["x"]})
    assert study.shared().model_dump(exclude_defaults=True) == {
        "columns": {"x": {"type": "number"}}
    }
