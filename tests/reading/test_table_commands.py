"""`arguendo split` and `arguendo schema`."""

import csv
import json
import tomllib

import pytest
from click.testing import CliRunner

from arguendo.cli.tables import schema, split
from arguendo_core.errors import InputError
from support.saved import EXPECTED, HEADER, ROWS, as_csv, changed, contents, save, with_cell


def run(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def rows_by_site(folder, **dialect):
    tables = {}
    for path in sorted(folder.iterdir()):
        with path.open(newline="", encoding="utf-8") as file:
            tables[path.stem] = list(csv.reader(file, **dialect))[1:]
    return tables


def test_split_deals_every_row_once_and_as_written(tmp_path):
    rows = changed("weight", lambda c: c.replace(".", ",") + "0", with_cell(3, "pain", 'a\r";\n'))
    path = save(tmp_path, "Title\n" + as_csv(rows, delimiter=";"))
    result = run(split, path, "--sites", 4, "--out", tmp_path / "out")
    sites = rows_by_site(tmp_path / "out", delimiter=";")
    assert result.stdout.split() == [str(tmp_path / "out" / f"site-{n}.csv") for n in range(1, 5)]
    assert [len(part) for part in sites.values()] == [8, 8, 7, 7]
    assert sorted(row for part in sites.values() for row in part) == sorted(rows)


def test_the_seed_decides_the_deal(tmp_path):
    path = save(tmp_path, as_csv())
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        run(split, path, "--sites", 2, "--seed", seed, "--out", tmp_path / name)
    a, b, c = (rows_by_site(tmp_path / name) for name in "abc")
    assert a == b != c


def test_any_value_gets_a_safe_file_of_its_own(tmp_path):
    values = ["../up", "a/b", "A B", "a  b", "", "missing", "Zürich", "北京", "*", "CON", "x" * 300]
    path = save(tmp_path, as_csv([[value, "1"] for value in values], ["place", "class"]))
    run(split, path, "--by", "Place", "--out", tmp_path / "out")
    sites = rows_by_site(tmp_path / "out")
    assert set(sites) == {
        *("up", "a-b", "a-b-2", "missing", "missing-2"),
        *("Zürich", "北京", "site", "site-CON", "x" * 40),
    }
    assert sorted(row[0] for part in sites.values() for row in part) == sorted(values)


@pytest.mark.parametrize("how", [("--sites", 2), ("--by", "class")])
@pytest.mark.parametrize("value", [1.50, {"@sort": "car", "load": [1, 2]}])
def test_json_lines_are_split_line_by_line(tmp_path, how, value):
    lines = [json.dumps({"n": n, "x": value, "class": "ab"[n % 2]}) for n in range(6)]
    run(split, save(tmp_path, "\n".join(lines), "all.jsonl"), *how, "--out", tmp_path / "out")
    parts = [path.read_text().splitlines() for path in (tmp_path / "out").glob("*.jsonl")]
    assert [len(part) for part in parts] == [3, 3]
    assert sorted(parts[0] + parts[1]) == lines


def test_split_overwrites_nothing(tmp_path):
    path = save(tmp_path, as_csv(), "healthy.csv")
    with pytest.raises(InputError, match=r"healthy\.csv already exists"):
        run(split, path, "--by", "class", "--out", tmp_path)
    assert list(tmp_path.iterdir()) == [path]
    assert contents(path) == EXPECTED


@pytest.mark.parametrize("how", [(), ("--sites", 2, "--by", "class"), ("--sites", 0)])
def test_split_takes_exactly_one_way_to_split(tmp_path, how):
    assert run(split, save(tmp_path, as_csv()), *how, "--out", tmp_path / "out").exit_code == 2


def test_a_drafted_schema_reads_the_table_as_before_and_holds_no_cell(tmp_path):
    name = 'ward "3".größe'
    rows = [[f"P{n}", *row, "east"] for n, row in enumerate(ROWS)]
    path = save(tmp_path, as_csv(rows, ["id", *HEADER, name]))
    draft = run(schema, path, "--target", "class").stdout
    study = tomllib.loads(draft)
    assert {name: column["type"] for name, column in study["columns"].items()} == {
        "id": "ignore",
        "seen": "date",
        **dict.fromkeys(["age", "chol", "weight"], "number"),
        **dict.fromkeys(["doors", "pain", "class", name], "category"),
    }
    assert contents(path, **study) == EXPECTED | {name: ["east"] * 30}
    assert not any(cell in draft for cell in ("P1", "mild", "east", "disease"))


def test_a_draft_marks_what_it_cannot_settle_and_keeps_given_settings(tmp_path):
    path = save(tmp_path, as_csv(with_cell(5, "age", "old")), encoding="cp1252")
    given = save(tmp_path, "[read]\nencoding = 'cp1252'\n[columns.chol]\nmissing = [0]", "s.toml")
    draft = run(schema, path, "--schema", given).stdout
    assert "# To settle: column 'age' has values that are not numbers.\n[columns.age]\n\n" in draft
    assert tomllib.loads(draft)["read"] == {"encoding": "cp1252"}
    assert tomllib.loads(draft)["columns"]["chol"] == {"type": "number", "missing": ["0"]}


def test_a_measured_target_is_drafted_as_a_number(tmp_path):
    draft = run(schema, save(tmp_path, as_csv()), "--target", "weight").stdout
    assert tomllib.loads(draft)["columns"]["weight"] == {"type": "number"}
    assert "# The target. It holds no classes" in draft
