"""`predict` and the exports give a cell the same meaning, however a database holds it."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import pandas as pd
import psycopg
import pytest
from test_exported_predictions import check_cells, naming, stairs

import arguendo
from arguendo.export import export_model


@pytest.mark.parametrize("word", ["TRUE", "yes"])
def test_every_spelling_of_yes_is_one(exported, tmp_path, word):
    cells = dict.fromkeys(["1", "1.0", "True", "YES", "y", "T"], "is 0")
    cells |= {"0": "other", "no": "other", "": "missing"}
    check_cells(exported, tmp_path, naming("x", [word]), cells)


def test_a_letter_may_be_no_boolean(exported, tmp_path):
    cells = {"n": "is 0", "f": "other", "0": "other", "False": "is 0"}
    check_cells(exported, tmp_path, naming("x", ["n"]), cells)


def test_a_column_that_the_database_typed_as_boolean(database):
    rows = [[True], [False], [None]]
    assert database(naming("x", ["yes"]), ["x"], rows, ["BOOLEAN"]) == ["is 0", "other", "missing"]
    expected = ["above 1", "above 0", "missing"]
    assert database(stairs("number", [0.5]), ["x"], rows, ["BOOLEAN"]) == expected


def test_points_between_thousands(exported, tmp_path):
    model = stairs("number", [5, 4000], read={"decimal": ","})
    cells = {"4.268": "above 2", "4,268": "above 0", "1.000.000,5": "above 2", "-4.268": "above 0"}
    check_cells(exported, tmp_path, model, cells | {"": "missing"})


def test_a_typed_number_has_no_thousands(database):
    model = stairs("number", [5, 4000], read={"decimal": ","})
    assert database(model, ["x"], [[4.268], [-7.5]], ["REAL"]) == ["above 0"] * 2
    assert database(model, ["x"], [["4.5"]]) == [None]


def test_ordered_categories(exported, tmp_path):
    column = {"categories": ["none", "3", "2", "IV"], "ordered": True, "aliases": {"IV": ["4"]}}
    model = stairs("number", [1, 2, 3], columns={"x": column})
    cells = {"None": "above 0", "3.0": "above 1", "2": "above 2", "iv": "above 3", "4": "above 3"}
    check_cells(exported, tmp_path, model, cells | {"NA": "missing"})


def test_a_value_that_an_order_lacks_gives_no_prediction(database):
    model = stairs("number", [1], columns={"x": {"categories": ["I", "II"], "ordered": True}})
    assert database(model, ["x"], [["2"], ["V"]]) == [None, None]


def test_the_last_zeros_of_a_code_count_unless_the_codes_are_numeric(exported, tmp_path):
    def model(**settings):
        return naming("x", ["345.1", "250"], columns={"x": {"type": "category", **settings}})

    check_cells(exported, tmp_path, model(numeric_codes=True), {"345.10": "is 0", "250.00": "is 1"})
    cells = {"345.1": "is 0", "345.10": "other", "250.0": "is 1", "250.00": "other"}
    check_cells(exported, tmp_path, model(), cells)


def test_times_are_hours(database, tmp_path):
    cells = {"6:30": "above 0", "18:30:00": "above 1", "18:30:01": "above 2", "24:30": "above 2"}
    check_cells(database, tmp_path, stairs("number", [6.5, 18.5]), cells)


@pytest.mark.parametrize(
    "style",
    [
        "DateStyle = 'SQL, DMY'; SET IntervalStyle = iso_8601",
        "DateStyle = 'Postgres, MDY'; SET IntervalStyle = postgres_verbose",
        "DateStyle = German; SET IntervalStyle = sql_standard",
        "DateStyle = ISO",
    ],
)
def test_a_session_s_settings_change_nothing(postgres_url, style):
    noon = datetime(2020, 1, 2, 12, tzinfo=UTC)
    dated, timed = (
        stairs("date", [18_263, 18_263.5], read={"date_order": "mdy"}),
        stairs("number", [2, 26]),
    )
    second = timedelta(seconds=1)
    with psycopg.connect(postgres_url) as database:
        database.execute(f"SET TimeZone = 'Europe/Berlin'; SET {style}")
        for model, kind, cells in (
            (dated, "date", [date(2020, 1, 2), None, date(2020, 1, 3)]),
            (dated, "timestamp", ["2020-01-02", "2020-01-02 12:00", "2020-01-02 12:00:00.5"]),
            (dated, "timestamptz", [noon - timedelta(hours=12), noon, noon + second]),
            (dated, "text", ["01/02/2020", "2020-01-02 12:00", "02/01/2020"]),
            (timed, "interval", ["2 hours", "1 day 2 hours", "1 day 02:00:01"]),
            (timed, "time", [time(2), time(2, 0, 1)]),
        ):
            database.execute(f"CREATE TEMPORARY TABLE data (x {kind})")
            for cell in cells:
                database.execute("INSERT INTO data VALUES (%s)", [cell])
            query = f"SELECT prediction FROM ({export_model(model, 'sql')}) AS answers"
            expected = ["missing" if c is None else f"above {n}" for n, c in enumerate(cells)]
            assert [row[0] for row in database.execute(query)] == expected, kind
            database.execute("DROP TABLE data")


def test_the_query_runs_in_a_latin1_database(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as database:
        database.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    with psycopg.connect(postgres_url.replace("/postgres?", "/latin?")) as database:
        for model, cells, expected in (
            (stairs("number", [1]), ["2", "-"], ["above 1", "missing"]),
            (naming("x", ["très fort", "Straße"]), ["TRÈS FORT", "straße"], ["is 0", "is 1"]),
        ):
            query = f"WITH data AS (SELECT unnest(ARRAY{cells}) AS x) {export_model(model, 'sql')}"
            assert [row[0] for row in database.execute(query)] == expected


@pytest.mark.parametrize(
    "settings", [{}, {"balance": True}, {"strategy": "centralized"}, {"outcome": "number"}]
)
@pytest.mark.parametrize(("trained", "stray"), [(("yes", "no"), "Sí"), ((1, 0), 2)])
def test_another_coding_of_a_column_of_two_values_gets_no_answer(scored, settings, trained, stray):
    table = pd.DataFrame({"x": trained * 20, "y": [1, 0] * 20})
    model = arguendo.learn([table], "y", **settings).model._model
    *known, unknown = scored(model, ["x"], [[trained[0]], [trained[1]], [None], [stray]])
    assert [round(float(row["prediction"])) for row in known[:2]] == [1, 0]
    assert known[2]["prediction"] is not None
    assert all(value is None or value != value for value in unknown.values())


def test_the_notation_of_the_training_rows_holds_in_sql(database):
    numbers = stairs("number", [5, 1000])
    commas = replace(numbers.schema, columns=(replace(numbers.schema.columns[0], notation=","),))
    cells = [["4,5"], ["1.250"], ["4.5"], ["0.250"]]
    expected = ["above 0", "above 2", "above 0", "above 0"]
    assert database(replace(numbers, schema=commas), ["x"], cells) == expected


def test_the_order_of_the_training_dates_and_their_codes_hold(exported, tmp_path):
    for kind, own, cells in (
        ("date", {"notation": "mdy"}, {"02/01/1970": "above 1", "01/02/1970": "above 0"}),
        ("number", {"missing": (-999.0,)}, {"-999": "missing", "-998": "above 0"}),
    ):
        model = stairs(kind, [10])
        schema = replace(model.schema, columns=(replace(model.schema.columns[0], **own),))
        check_cells(exported, tmp_path, replace(model, schema=schema), cells)
