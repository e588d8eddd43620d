import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

from arguendo.models import predicting, spreadsheet
from arguendo.models.prediction_csv import csv_chunks
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.model.model import RuleModel
from support import tables
from support.cli import COMMAND, invoke
from support.models import predicted, random_models, rule, save, schema_of, weighted

FROZEN = Path(__file__).parent / "version1"
MODEL = RuleModel(
    schema_of({"x": "number", "sign": "category", "unused": "number"}),
    (rule("yes", Interval("x", 5)), rule("yes", Values("sign", frozenset("-")), support=9)),
    "no",
)


def classes(*arguments):
    return [line["prediction"] for line in predicted(*arguments)]


@given(random_models)
def test_each_line_says_what_the_model_says_of_its_row(model):
    table = tables.table_of(tables.GRID_ROWS[::5])
    answers = model.predict(table)
    lines = [line.split(",") for line in "".join(csv_chunks(model, table)).splitlines()[1:]]
    assert [line[0] for line in lines] == answers.labels.tolist()
    fired = [" ".join(str(p + 1) for p in row) or "uncovered" for row in answers.rules_by_row()]
    assert [line[2] for line in lines] == fired
    written = np.array([[float(cell or "nan") for cell in (line[1], *line[3:])] for line in lines])
    shares = [answers.confidence, *(answers.probabilities.T if model.weighted else ())]
    np.testing.assert_allclose(written.T, shares, atol=5.1e-7)


def test_blocks_of_rows_join_in_input_order(tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "_BLOCK_ROWS", 4)
    files = save(tmp_path, MODEL, ["n", "x", "sign"], [[f"p{x}", x, "+"] for x in range(10)])
    lines = [(line["n"], line["prediction"]) for line in predicted(*files, "--id", "n")]
    assert lines == [(f"p{x}", "yes" if x > 5 else "no") for x in range(10)]


def test_rule_numbers_of_any_length_are_written_whole(tmp_path):
    rules = tuple(rule("yes", Interval("x", n, n + 2)) for n in range(11_000))
    files = save(
        tmp_path, RuleModel(MODEL.schema, rules, "no"), ["x"], [[1], [1000], [10_000], [-1]]
    )
    fired = [line["rules"] for line in predicted(*files)]
    assert fired == ["1", "999 1000", "9999 10000", "uncovered"]


def test_a_row_gets_the_same_line_alone_and_in_a_batch(tmp_path):
    header, rows = ["x", "sign"], [[1, "-"], [1, "west"], ["", "+"], [6, ""], ["-", "-"]]
    together = predicted(*save(tmp_path, MODEL, header, rows))
    assert [line["rules"] for line in together] == ["2", "uncovered", "uncovered", "1", "2"]
    assert [predicted(*save(tmp_path, MODEL, header, [row]))[0] for row in rows] == together


def test_probabilities_are_the_same_to_the_last_bit_in_any_batch():
    generator = np.random.default_rng(0)
    schema = schema_of({"x": "number"}, [f"c{n:02}" for n in range(19)])
    rules = [rule("c00", Interval("x", n), weights=generator.normal(size=19)) for n in range(20)]
    model = weighted(schema, rules, [0.0] * 19)
    table = tables.table_of([(None, x, None) for x in range(20)])
    alone = [model.predict(table.take(np.array([row]))).probabilities[0] for row in range(20)]
    assert np.array_equal(alone, model.predict(table).probabilities)


def test_a_column_that_no_rule_tests_may_be_absent_or_unreadable(tmp_path):
    assert classes(*save(tmp_path, MODEL, ["SIGN", "x"], [["+", 6]])) == ["yes"]
    assert classes(*save(tmp_path, MODEL, ["sign", "x", "unused"], [["+", 6, "?!"]])) == ["yes"]


@pytest.mark.parametrize(
    ("header", "rows", "options", "named"),
    [
        (["sign"], [["+"]], [], "no column 'x'"),
        (["sign", "x"], [["+", 1], ["+", "high"]], [], "row 3, column 'x'"),
        (["sign", "x"], [["+", 1]], ["--id", "patient"], "no column 'patient'"),
        (["sign", "x"], [["+", 1]], ["--explain", "2"], "has 1 row"),
        (["sign", "x"], [["+", 1]], ["--explain", "0"], "has 1 row"),
        (["sign", "x"], [["+", 1]], ["--id", "x", "--explain", "7"], "no row with '7'"),
        (["sign", "x"], [["+", 1], ["-", 1]], ["--id", "x", "--explain", "1"], "2 rows with '1'"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(tmp_path, header, rows, options, named):
    result = invoke("predict", *save(tmp_path, MODEL, header, rows), *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr


def test_a_file_without_rows_gives_only_the_header(tmp_path):
    result = invoke("predict", *save(tmp_path, MODEL, ["sign", "x"]))
    assert result.stdout == "prediction,confidence,rules\n"


def test_a_row_of_empty_cells_keeps_its_place_and_a_blank_line_has_none(tmp_path, caplog):
    model, rows = save(tmp_path, MODEL)
    rows.write_text("sign,x\n+,6\n\n,\n+,7\n,\n")
    lines = [(line["x"], line["prediction"]) for line in predicted(model, rows, "--id", "x")]
    assert lines == [("6", "yes"), ("", "no"), ("7", "yes")]
    assert "row 4: an empty row" in caplog.text
    assert "left out 1 empty row at the end, from row 6" in caplog.text


def test_a_schema_says_how_the_file_is_laid_out_and_the_models_study_still_holds(tmp_path):
    (tmp_path / "new.csv").write_bytes("Âge;chest pain;seen\nyears;;\n60,2;3;\n".encode("cp1252"))
    (tmp_path / "study.toml").write_text(
        '[columns.age]\nnames = ["Âge"]\n[files."new.csv"]\nencoding = "cp1252"\nskip_rows = [2]\n',
        encoding="utf-8",
    )
    files = FROZEN / "conjunction.json", tmp_path / "new.csv", "--schema", tmp_path / "study.toml"
    assert classes(*files) == ["ill"]


def test_an_id_is_copied_as_written_and_never_hides_an_output_column(tmp_path):
    ids = ["007", "1.50", "NA", 'a,"b"', "two\nlines", "x;=1"]
    files = save(tmp_path, MODEL, ["rules", "x", "sign"], [[cell, 1, "+"] for cell in ids])
    assert [line["input_rules"] for line in predicted(*files, "--id", "rules")] == ids


@pytest.mark.parametrize(
    "label", ["<=50K", ">50K", "-1", "+1", "-0.5", "+", "-", "++", "+/-", "=", "+ve", "-10%", "a=b"]
)
def test_ordinary_classes_are_written_exactly(tmp_path, label):
    model = RuleModel(schema_of({"x": "number"}, [label]), (), label)
    assert classes(*save(tmp_path, model, ["x"], [[1]])) == [label]


@pytest.mark.parametrize(
    "cell", ["=1+1", "=A1", "+A1", "-2+3", "@SUM(A1)", "+cmd|' /c x'!A0", "\t=1", " =1", "\uff1d1"]
)
def test_what_a_spreadsheet_would_run_gets_an_apostrophe(cell):
    assert spreadsheet.guard(cell) == f"'{cell}"


def test_headers_ids_and_classes_are_guarded_unless_verbatim(tmp_path, caplog):
    model = RuleModel(schema_of({"x": "number"}, ["=1+1"]), (), "=1+1")
    files = (*save(tmp_path, model, ["=id", "x"], [["@a", 1]]), "--id", "=id")
    assert invoke("predict", *files, "--verbatim").stdout.split("\n")[1].startswith("@a,=1+1,")
    assert not caplog.text
    header, line = invoke("predict", *files).stdout.splitlines()
    assert (header[:5], line[:10]) == ("'=id,", "'@a,'=1+1,")
    assert "--verbatim" in caplog.text


def explained(kind, *options):
    files = FROZEN / f"{kind}.json", *FROZEN.glob(f"{kind}.rows.*")
    return invoke("predict", *files, "--explain", *options).stdout


def test_an_explanation_names_the_winning_rule_and_the_rows_values():
    words = explained("conjunction", "70", "--id", "age")
    assert words.startswith(
        "Row 3 (age 70): the model predicts ill for outcome, with confidence 95%"
    )
    assert "Rule 1 is the most confident of the 2 that match" in words
    assert words.endswith("age is 70\n  pain is dull\n  seen is 2020-01-01\n")
    assert "No rule covers this row" in explained("conjunction", "2")
    assert "1  IF cars has" in explained("pattern", "1")


def test_an_explanation_of_a_weighted_model_gives_weights_and_probabilities():
    words = explained("weighted", "2")
    assert "1  IF hours > 40 THEN >50K [weight +2.00" in words
    assert f"Probabilities: >50K {1 / (1 + math.exp(-1)):.1%}" in words


def test_a_closed_pipe_ends_the_command_in_silence(tmp_path):
    files = save(tmp_path, MODEL, ["x", "sign"], [[6, "+"], [0, "-"]] * 35_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", *files], **pipes) as process:
        assert process.stdout.readline() == b"prediction,confidence,rules\n"
        process.stdout.close()
        assert process.stderr.read() == b""
