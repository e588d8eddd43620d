import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest

from arguendo_core.data.conditions import Interval
from arguendo_core.model.model import RuleModel
from support.cli import invoke
from support.models import rule, save, schema_of

FROZEN = Path(__file__).parents[1] / "models" / "version1"


def model_on(*columns):
    rules = tuple(rule("yes", Interval(column, 0)) for column in columns)
    return RuleModel(schema_of(dict.fromkeys(columns, "number")), rules, "no")


def test_the_sql_is_one_select_that_can_stand_inside_another():
    query = invoke("export", FROZEN / "weighted.json", "--format", "sql").stdout
    assert query.startswith("SELECT")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (id, hours, work)")
        database.execute("INSERT INTO data VALUES (7, 41, 'Office'), (8, 40, 'Office')")
        rows = database.execute(f"SELECT id, prediction FROM ({query}) AS scored").fetchall()
    assert rows == [(7, ">50K"), (8, "<=50K")]


def test_the_pmml_asks_only_for_the_columns_that_rules_test():
    document = invoke("export", FROZEN / "conjunction.json", "--format", "pmml").stdout_bytes
    fields = ElementTree.fromstring(document).iterfind(".//{*}MiningField")
    assert [field.get("name") for field in fields] == ["age", "pain", "seen", "outcome"]


@pytest.mark.parametrize("form", ["sql", "pmml"])
def test_a_model_of_nested_records_is_refused(form):
    result = invoke("export", FROZEN / "pattern.json", "--format", form)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "nested records" in result.stderr


@pytest.mark.parametrize(
    ("form", "columns", "reason"),
    [
        ("pmml", ["a\x1b"], "XML cannot"),
        ("sql", ["a\0"], "NUL"),
        ("sql", [f"x{n}" for n in range(1665)], "PostgreSQL allows 1,664"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_with_the_reason(tmp_path, form, columns, reason):
    result = invoke("export", save(tmp_path, model_on(*columns))[0], "--format", form)
    assert (result.exit_code, result.stdout) == (2, "")
    assert reason in result.stderr
