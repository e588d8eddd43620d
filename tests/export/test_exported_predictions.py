"""An export, run by another program, predicts as the model does."""

import csv
import math
import random
import unicodedata
from dataclasses import replace
from datetime import date, datetime
from functools import cache

import pytest
from hypothesis import given, settings

from arguendo.launch.local import run_in_process
from arguendo_core import reading
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.model.model import RatedRule, RuleModel
from arguendo_core.model.training import ColumnSummary
from arguendo_core.rules.rule import Conjunction, Remainder, Rule
from arguendo_core.settings.spec import RunSpec
from arguendo_core.text import key
from support import tables
from support.models import predicted, random_models, rule, save, schema_of, weighted

DOUBLE = "DOUBLE PRECISION"
FILES = {
    "heart": [f"heart-{place}.csv" for place in ("cleveland", "hungarian", "switzerland", "va")],
    "adult": ["adult-48842.csv"],
}


def as_predict_does(folder, model, header, rows):
    return [
        line["prediction"] for line in predicted(*save(folder, model, header, rows), "--verbatim")
    ]


def naming(column, categories, **study):
    """A model whose class tells which of the categories a cell is."""
    labels = {category: f"is {index}" for index, category in enumerate(categories)}
    rules = [rule(label, Values(column, frozenset({key(c)}))) for c, label in labels.items()]
    rules.append(rule("missing", Values(column, frozenset(), missing=True)))
    schema = schema_of({column: "category"}, [*labels.values(), "missing", "other"], **study)
    return RuleModel(schema, tuple(rules), "other")


def stairs(kind, thresholds, **study):
    """A model whose class counts the thresholds that `x` is above."""
    rules = [rule(f"above {n}", Interval("x", high=t)) for n, t in enumerate(sorted(thresholds))]
    rules.append(rule("missing", Interval("x", 0, 0, missing=True)))
    top = f"above {len(thresholds)}"
    schema = schema_of({"x": kind}, [top, *(rated.rule.label for rated in rules)], **study)
    return RuleModel(schema, tuple(rules), top)


def check_cells(exported, folder, model, expected, column="x"):
    """`expected` maps the text of a cell to its class."""
    header, rows = ["n", column], [[str(n), cell] for n, cell in enumerate(expected)]
    assert as_predict_does(folder, model, header, rows) == list(expected.values())
    assert dict(zip(expected, exported(model, header, rows), strict=True)) == expected


@settings(max_examples=40)
@given(model=random_models)
def test_any_model_predicts_alike_on_missing_unseen_and_tied_rows(exported, model):
    rows = tables.GRID_ROWS[::2]
    expected = model.predict(tables.table_of(rows)).labels.tolist()
    assert exported(model, ["colour", "x", "y"], rows, ["TEXT", DOUBLE, DOUBLE]) == expected


@settings(max_examples=15)
@given(model=random_models.filter(lambda model: model.weighted))
def test_pmml_gives_the_models_probabilities(score_pmml, model):
    rows = tables.GRID_ROWS[::7]
    outputs = score_pmml(model, ["colour", "x", "y"], rows)
    shares = [row[f"probability_{label}"] for row in outputs for label in tables.CLASSES]
    expected = model.predict(tables.table_of(rows)).probabilities
    assert shares == pytest.approx(expected.ravel().tolist(), abs=1e-9)


def test_weights_are_added_as_doubles_in_rule_order(exported):
    # (0.1 + 0.2) + 0.3 exceeds (0.3 + 0.2) + 0.1 in doubles. As decimals they tie, and "no" wins.
    rules = [rule("yes", weights=(0.2, 0.2)), rule("yes", Interval("x", 0), weights=(0.1, 0.3))]
    model = weighted(schema_of({"x": "number"}), rules, (0.3, 0.1))
    assert exported(model, ["x"], [[1]], ["INTEGER"]) == ["yes"]


def test_a_threshold_is_exact_to_the_last_bit(exported):
    generator = random.Random(0)
    thresholds = [0.1 + 0.2, 2.3, -7.0, 1e-9, 2.0**53, 1e22, 6.02e23, 2.2999999523162842]
    # SQLite reads these digits as the neighbouring double.
    thresholds += [0.002877, 0.011227]
    thresholds.append(math.nextafter(0, -1))  # x >= 0
    thresholds += [generator.uniform(-1, 1) * 10 ** generator.randint(-30, 30) for _ in range(150)]
    values = [math.nextafter(t, way) for t in thresholds for way in (-math.inf, t, math.inf)]
    expected = [f"above {sum(value > t for t in thresholds)}" for value in values]
    assert (
        exported(stairs("number", thresholds), ["x"], [[v] for v in values], [DOUBLE]) == expected
    )


@pytest.mark.parametrize("column_type", ["REAL", "NUMERIC", "TEXT"])
def test_a_number_at_its_threshold_passes_in_any_type_of_column(database, column_type):
    rows = [["0.1"], ["2.3"], ["2.31"], ["10"], [None]]
    labels = database(stairs("number", [0.1, 2.3]), ["x"], rows, [column_type])
    assert labels == ["above 0", "above 1", "above 2", "above 2", "missing"]


def test_numbers_saved_as_text_compare_as_numbers(exported, tmp_path):
    cells = {"9": "above 0", "10": "above 1", " 100 ": "above 1", "-1e-3": "above 0"}
    cells |= dict.fromkeys(
        ["", "NA", "n/a", "?", "NaN", "#N/A", "-", "-99", "-99.0", "ND"], "missing"
    )
    check_cells(exported, tmp_path, stairs("number", [9.5], missing=["-99", "nd"]), cells)


def test_numbers_follow_the_studys_aliases_and_decimal_comma(exported, tmp_path):
    columns = {"x": {"aliases": {"0": ["below limit"]}, "missing": ["999"]}}
    model = stairs("number", [0.5, 1.5], columns=columns, read={"decimal": ","})
    cells = {"Below  Limit": "above 0", "1,5": "above 1", "1,6": "above 2", "999,0": "missing"}
    check_cells(exported, tmp_path, model, cells)


def test_a_number_or_date_that_cannot_be_read_gives_no_prediction(database):
    numbers = [["abc"], ["1,5"], ["<5"], ["72 kg"], ["1-2"]]
    assert database(stairs("number", [1]), ["x"], numbers) == [None] * 5
    dates = [
        ["2020-03-04 2"],
        ["soon"],
        ["03/04/2020"],
        ["2020-03-04 10:00:00+02"],
        ["2020-03-04 10:00:00.5-05"],
    ]
    assert database(stairs("date", [1]), ["x"], dates) == [None] * 5


def test_a_point_that_may_separate_thousands_gives_no_prediction(database):
    model = replace(stairs("number", [3000]), summaries=(ColumnSummary("x", low=900, high=9000),))
    rows = [["4.268"], ["4268"], ["4.5"], ["950.125"], ["abc"]]
    assert database(model, ["x"], rows) == [None, "above 1", "above 0", "above 0", None]
    assert database(model, ["x"], [[4.268]], [DOUBLE]) == ["above 0"]


def test_case_spacing_and_accents_do_not_change_a_category(exported, tmp_path):
    sentence = "съешь же ещё этих мягких французских булок да выпей чаю"
    model = naming("x", ["New York", "Straße", "ΟΔΟΣ", "Élan", sentence, "None", "-", "a<>b"])
    cells = {"NEW YORK": "is 0", " new \t\xa0 york ": "is 0", "newyork": "other", "": "missing"}
    cells |= {"STRASSE": "is 1", "straße": "is 1", "οδος": "is 2", "ΟΔΟΣ": "is 2", "ÉLAN": "is 3"}
    cells |= {unicodedata.normalize("NFD", "Élan"): "is 3", "elan": "other", "N/A": "missing"}
    cells |= {sentence.upper(): "is 4", "none": "is 5", "-": "is 6", "a<>b": "is 7", " ": "missing"}
    check_cells(exported, tmp_path, model, cells)


def test_a_category_that_looks_like_a_number_has_one_spelling(exported, tmp_path):
    model = naming("x", ["2", "5more", "0.5", "007", "20"])
    cells = {"2": "is 0", "2.0": "is 0", "5MORE": "is 1", "0.50": "is 2", "007": "is 3"}
    cells |= {"7": "other", "20": "is 4", "20.00": "is 4", "200": "other", "2.": "other"}
    check_cells(exported, tmp_path, model, cells)
    assert exported(model, ["x"], [[2.0], [0.5], [20.0]], [DOUBLE]) == ["is 0", "is 2", "is 4"]
    assert exported(model, ["x"], [[2], [None]], ["INTEGER"]) == ["is 0", "missing"]


def test_categories_follow_the_studys_aliases_and_missing_codes(exported, tmp_path):
    aliases = {"male": ["M", "1"], "NA": ["North America"]}
    model = naming("x", ["male", "NA"], columns={"x": {"aliases": aliases, "missing": ["9"]}})
    cells = {"m": "is 0", "1.0": "is 0", "Male": "is 0", "NA": "is 1", "north  america": "is 1"}
    check_cells(exported, tmp_path, model, cells | {"9": "missing", "?": "missing", "f": "other"})


def test_dates_compare_as_times(exported, tmp_path):
    new_year = 18_262  # 2020-01-01
    model = stairs("date", [-1e9, new_year, new_year + 1 / 3, 1e9], read={"date_order": "dmy"})
    cells = {"1899-12-31": "above 1", "2020-01-01": "above 1", "2020-01-01 00:00:01": "above 2"}
    cells |= {"2020-01-01T08:00": "above 2", "2020-01-01T08:00:00.001Z": "above 3", "": "missing"}
    cells |= {"2020-01-01 07:59:59+00:00": "above 2", "02/01/2020": "above 3", "NaT": "missing"}
    check_cells(exported, tmp_path, model, cells | {"31.12.2019 23:00": "above 1"})


def test_postgres_dates_and_timestamps_are_read(in_postgres):
    model = stairs("date", [18_262])
    days, times = [[date(2020, 1, 1)], [date(2020, 1, 2)]], [[datetime(2020, 1, 1, 0, 0, 0, 5)]]
    assert in_postgres(model, ["x"], days, ["DATE"]) == ["above 0", "above 1"]
    assert in_postgres(model, ["x"], times, ["TIMESTAMP"]) == ["above 1"]


HOSTILE = [
    'it\'s "x"; DROP TABLE data; --',
    "back\\slash\\",
    "<script>alert(1)</script> &amp; ]]>",
    "=1+1",
    "*/ %s :a $1 ?",
    "血圧 Ünï",
    "prediction",
    "true",
    "rule 1",
]


@pytest.mark.parametrize("weighs", [False, True])
def test_hostile_names_stay_text(exported, weighs):
    classes = sorted([*HOSTILE, "default"])
    schema = schema_of(dict.fromkeys(HOSTILE, "category"), classes, target="<'class'>")
    rules = [rule(name, Values(name, frozenset({key(name)}))) for name in HOSTILE]
    model = RuleModel(schema, tuple(rules), "default")
    if weighs:
        rules = [
            replace(r, weights=tuple(2.0 * (c == r.rule.label) for c in classes)) for r in rules
        ]
        model = weighted(schema, rules, [1.0 * (label == "default") for label in classes])
    rows = [[name if name == own else "x" for name in HOSTILE] for own in classes]
    assert exported(model, HOSTILE, rows) == classes


def test_thousands_of_rules_and_exceptions_stay_within_the_engines_limits(exported):
    schema, rows = schema_of({"x": "number"}), [[0.5], [1099.5], [1100.5], [2499.5]]
    slices = [Interval("x", n, n + 1) for n in range(2500)]
    ranked = [rule("yes" if n % 2 else "no", part) for n, part in enumerate(slices)]
    summed = [rule("yes", Interval("x", n), weights=(0.0, 1.0)) for n in range(1200)]
    rest = Remainder(Conjunction(), tuple(Conjunction((part,)) for part in slices[:1100]))
    for model, expected in (
        (RuleModel(schema, tuple(ranked), "no"), ["no", "yes", "no", "yes"]),
        (weighted(schema, summed, (1100.0, 0.0)), ["no", "no", "yes", "yes"]),
        (RuleModel(schema, (RatedRule(Rule(rest, "yes")),), "no"), ["no", "no", "yes", "yes"]),
    ):
        assert exported(model, ["x"], rows, [DOUBLE]) == expected


@pytest.fixture(scope="session")
def learned(data, tmp_path_factory):
    """Gives a model that sites learned, their rows as text, and what `predict` says of each."""

    @cache
    def learn(name, strategy):
        sheets = {file: reading.read(data(file)) for file in FILES[name]}
        spec = RunSpec(target="class", sites=tuple(sheets), strategy=strategy, report=False)
        model = run_in_process(spec, sheets).models["model.json"]
        rows = []
        for file in sheets:
            header, *own = csv.reader(data(file).read_text(encoding="utf-8").splitlines())
            rows += own
        expected = as_predict_does(tmp_path_factory.mktemp(name), model, header, rows)
        assert len(set(expected)) == 2
        return model, header, rows, expected

    return learn


@pytest.mark.parametrize(
    "run", ["heart radi", "heart sealed", pytest.param("adult sealed", marks=pytest.mark.slow)]
)
def test_a_learned_model_matches_predict_on_every_row(exported, learned, run):
    model, header, rows, expected = learned(*run.split())
    assert exported(model, header, rows) == expected


@pytest.mark.parametrize("strategy", ["radi", "sealed"])
def test_a_learned_model_matches_predict_on_typed_columns(exported, learned, strategy):
    model, header, rows, expected = learned("heart", strategy)
    numeric = {column.name for column in model.schema.columns if column.kind == "number"}
    casts = [float if name in numeric else str for name in header]
    typed = [[cast(c) if c else None for cast, c in zip(casts, row, strict=True)] for row in rows]
    types = ["REAL" if name in numeric else "TEXT" for name in header]
    assert exported(model, header, typed, types) == expected
