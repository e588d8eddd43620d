"""Exports of a model with derived columns take the raw ones."""

import csv
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from math import log, nan
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_exported_formulas import HEADER, ROWS, TYPES, check_as_predict_does, predictions, sum_of

import arguendo
from arguendo.export import export_model
from arguendo.models.predicting import open_rows
from arguendo.results import equation_tables
from arguendo.results.sheets import Sheet
from arguendo_core.data.table import Numbers
from arguendo_core.model.formula import FARTHEST
from arguendo_core.model.training import ColumnSummary
from support import tables

RECIPE = """
read <- function(path, ...) read.csv(path, fileEncoding = "UTF-8-BOM", check.names = FALSE, ...)
rows <- list2env(read("rows.csv"))
lines <- read("table-equation.csv")
for (code in subset(lines, kind %in% c("function", "input", "derived"))$expression)
  eval(str2lang(code), rows)
terms <- subset(lines, !is.na(coefficient))
added <- Map(function(b, code) b * eval(str2lang(code), rows), terms$coefficient, terms$expression)
cat(sprintf("%.17g", Reduce(`+`, added)))
"""


def written_out(folder, header, rows):
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["row", *header], *([0, *row] for row in rows)])
    return folder / "rows.csv"


@pytest.fixture
def score_r(tmp_path, unavailable):
    """The docs' recipe. It gives a score, which is the prediction of a number."""
    if not shutil.which("Rscript"):
        unavailable("R is not installed")

    def run(model, header, rows, types=None):
        equation = Sheet("equation", [*equation_tables.equation(model)])
        (tmp_path / "table-equation.csv").write_bytes(equation.csv())
        written_out(tmp_path, header, rows)
        (tmp_path / "recipe.R").write_text(RECIPE)
        command = ["env", "LC_ALL=C.UTF-8", "Rscript", "--default-packages=utils", "recipe.R"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return [{"prediction": float(s.replace("NA", "nan"))} for s in done.stdout.split()]

    return run


@pytest.fixture
def score_predict(tmp_path):
    def run(model, header, rows, types=None):
        table = open_rows(model, written_out(tmp_path, header, rows))[1]
        return [
            {"prediction": s}
            for s in np.where(model.incomplete(table), nan, model.scores(table)[0])
        ]

    return run


@pytest.fixture(params=["predict", "sqlite", "postgres", "pmml", "r"])
def anywhere(request):
    return request.getfixturevalue(f"score_{request.param}")


def close(expected):
    return pytest.approx(np.array(expected, float), rel=1e-9, abs=1e-290, nan_ok=True)


def found_by(scored, model, header, rows, types=None):
    return np.array(predictions(scored, model, header, rows, types), float)


def deriving(derivations, **study):
    """A model of the last column, which is a number. A gap there predicts -1."""
    columns = {
        name: {"from": own} if isinstance(own, str) else own for name, own in derivations.items()
    }
    name = [*columns][-1]
    return sum_of(["else", name, -1], kinds={name: "number"}, columns=columns, **study)


@st.composite
def written(draw, names, depth=3, test=False):
    """The text of a number, or of a test."""

    def part(test=False):
        return f"({draw(written(names, depth - 1, test))})"

    def one(*choices):
        return draw(st.sampled_from(choices))

    if test:
        match draw(st.integers(0, 4 if depth > 0 else 0)):
            case 0:
                levels = 'colour == "red"', 'colour not in ("red", "blue")', "1 > 0"
                return one(*levels, "x is known", "colour is missing", "y in (2, -3)", "x > 0")
            case 1:
                return f"not {part(True)}"
            case 2:
                return f"{part()} {one('<', '<=', '>', '>=', '==', '!=')} {part()}"
        return one(" and ", " or ").join(part(True) for _ in range(one(2, 3)))
    match draw(st.integers(0, 6 if depth > 0 else 1)):
        case 0:
            return one(*names)
        case 1:
            return one(*names, "0", "2", "-3", "0.5", "1000", "1e-300")
        case 2:
            return f"{one('log', 'exp', 'abs', 'sqrt', 'log10', 'log1p', 'floor')}({part()})"
        case 3:
            return f"{part()} {one('+', '-', '*', '/', '**')} {part()}"
        case 4:
            return f"{one('min', 'max', 'coalesce')}({part()}, {part()})"
        case 5:
            return part(True)
    cases = (f"{part()} if {part(True)} else " for _ in range(one(1, 2)))
    return "".join(cases) + one(part(), "missing")


def check_trees(scored, first, second, rows):
    # The sums make each a number that names a column.
    derivations = {"z": f"({first}) + (x is known)", "last": f"({second}) + (z is known)"}
    model, table = deriving(derivations), tables.table_of(rows)
    for name, derived in model.schema.study.derivations.columns.items():
        table = replace(
            table, columns={**table.columns, name: Numbers(derived.expression.on(table))}
        )
    assert found_by(scored, model, HEADER, rows, TYPES).clip(-FARTHEST, FARTHEST) == close(
        model.scores(table)[0]
    )


@given(first=written("xy"), second=written("xyz"))
def test_any_derivation_is_worked_out_alike_in_sqlite(score_sqlite, first, second):
    check_trees(score_sqlite, first, second, ROWS[::3])


@pytest.mark.slow
@pytest.mark.parametrize("program", ["postgres", "pmml", "r"])
def test_any_derivation_is_worked_out_alike_elsewhere(request, program):
    scored = request.getfixturevalue(f"score_{program}")

    @settings(max_examples=100)
    @given(first=written("xy"), second=written("xyz"))
    def check(first, second):
        check_trees(scored, first, second, ROWS[::3])

    check()


def test_logic_has_three_values(anywhere):
    model = deriving(
        {
            "both": "a > 0 and b > 0",
            "either": "a > 0 or b > 0",
            "case": "1 if a > 0 else 2 if b > 0 else 3",
            "all": "100 * coalesce(both, 9) + 10 * coalesce(either, 9) + coalesce(case, 9)",
        }
    )
    rows = [[a, b] for a in (1, 0, None) for b in (1, 0, None)]
    expected = [111, 11, 911, 12, 3, 99, 919, 99, 999]
    assert found_by(anywhere, model, ["a", "b"], rows, ["INT", "INT"]).tolist() == expected


def test_what_is_undefined_is_missing_and_whole_numbers_divide_as_doubles(anywhere):
    formula = "a / b if c == 2 else 1 / log(a) if c == 3 else a ** b if c == 4 else a * b"
    cases = {(1, 2, 2): 0.5, (1, 0, 2): -1, (0, 0, 2): -1, (0, 1, 3): -1, (-2, 1, 3): -1}
    cases |= {(5, 0, 3): 1 / log(5), (None, 0, 4): -1, (1, None, 4): -1, (0, -1, 4): -1}
    cases |= {(100_000, 100_000, 5): 1e10, (-9, 1, 2): -1}
    model = deriving({"d": formula}, missing=["-9"])
    found = found_by(anywhere, model, [*"abc"], [*map(list, cases)], ["INT"] * 3)
    assert found == close([*cases.values()])


def test_rounding_tips_no_comparison_and_an_age_rises_on_the_birthday(anywhere):
    model = deriving(
        {
            "bmi": "kg / (cm / 100) ** 2",
            "all": "age(born, seen) + (bmi >= 25) / 2 + (bmi > 25) / 4 + floor(bmi) * 1000",
        }
    )
    rows = [
        [64, 160, "2002-01-05", "2020-01-05"],
        [72.25, 170, "2002-01-05", "2020-01-04"],
        [64.1, 160, "1896-02-29", "1901-02-28"],
        [6.3e13, 100, "1896-02-29", "1901-03-01"],
    ]
    header, types = ["kg", "cm", "born", "seen"], ["DOUBLE PRECISION", "INT", "TEXT", "TEXT"]
    found = found_by(anywhere, model, header, rows, types)
    assert found == close([25_018.5, 25_017.5, 25_004.75, 6.3e16])


def test_dates_and_their_differences(anywhere):
    model = deriving(
        {
            "seen": {"type": "date"},
            "ended": 'coalesce(died, min(seen + 1, "2021-01-01"))',
            "followed": {"from": "ended - entered", "unit": "weeks"},
        },
        read={"date_order": "dmy"},
    )
    rows = [
        ["2020-02-22", "2020-03-07", ""],
        ["01/02/2020", "", "2020-02-07"],
        ["2020-12-31 12:00", "-", "2024-01-01"],
        ["2020-01-01", "NA", ""],
    ]
    assert found_by(anywhere, model, ["entered", "died", "seen"], rows) == close([2, 1, 1 / 14, -1])


def test_categories_are_read_under_their_settings_though_they_are_ignored(anywhere):
    stage = {"categories": ["I", "II", "III"], "ordered": True, "aliases": {"III": ["IIIa"]}}
    model = deriving(
        {
            "sex": {"type": "ignore", "aliases": {"female": ["F", "2"]}, "missing": ["unknown"]},
            "stage": stage | {"type": "ignore"},
            "a": 'coalesce(sex == "Female", 9)',
            "b": 'coalesce(stage >= "II", 9)',
            "c": 'coalesce(smoker == "yes", 9)',
            "d": "coalesce(diabetic == 1, 9)",
            "all": "10000 * d + 1000 * (note is known) + 100 * a + 10 * b + c",
        }
    )
    cases = {
        ("yes", "x", " FEMALE", "iiia", "TRUE"): 11111,
        ("0", "-", "2", "I", "no"): 100,
        ("", "", "Unknown", "-", "n/a"): 90999,
        ("1", "0", "m", "II", "Yes"): 11011,
    }
    header = ["diabetic", "note", "sex", "stage", "smoker"]
    assert found_by(anywhere, model, header, [*map(list, cases)]).tolist() == [*cases.values()]


def test_cases_give_categories_that_others_use(anywhere):
    order = {"categories": ["low", "mid", "high"], "ordered": True, "aliases": {"high": ["top"]}}
    columns = {
        "band": {"from": '"NA" if x < 0 else "Small" if x < 5 else "big" if x < 9 else missing'},
        "rank": {"from": '"top" if band == "big" else "low" if x < 2 else "mid"', **order},
        "code": {"from": "x / 2", "type": "category"},
        "flag": {"from": 'rank > "low"', "categories": ["no", "yes"]},
    }
    terms = [["is", "band", "small"], "rank", ["is", "code", "0.5"], ["is", "flag", "yes"]]
    terms = [["*", ["else", term, 9], 10**at] for at, term in enumerate(terms)]
    kinds = dict.fromkeys(columns, "category") | {"rank": "number"}
    model = sum_of(*terms, kinds=kinds, columns=columns)
    rows = [["-1"], ["1"], ["3"], ["6"], ["9"], [""]]
    assert found_by(anywhere, model, ["x"], rows).tolist() == [9099, 111, 1021, 1030, 9099, 9999]


def test_a_column_may_be_a_category_to_the_model_and_a_number_to_a_derivation(anywhere):
    kinds, columns = {"x": "category", "x_": "number"}, {"x_": {"from": "10 * x"}}
    model = sum_of(["is", "x", "2"], "x_", kinds=kinds, columns=columns)
    assert found_by(anywhere, model, ["x"], [["2"], ["3"], [""]]) == close([21, 30, nan])


def test_awkward_names_and_text_stay_text(anywhere):
    names = [
        'it\'s "x"; DROP TABLE data; --',
        "<b>&amp; ]]> */ $1 ?",
        "Größe",
        "out",
        "prediction_",
    ]
    levels = ["O'Hara", 'a;=1 "b" -->', "Straße", "\\ ]]> <&", "if"]
    quoted = [f"'{level}'" if '"' in level else f'"{level}"' for level in levels]
    tests = [
        f"{2**at} * (`{n}` == {q})" for at, (n, q) in enumerate(zip(names, quoted, strict=True))
    ]
    columns = {
        "sum -- 'a'": {"from": " + ".join(tests)},
        "=kind": {"from": f"{quoted[1]} if `sum -- 'a'` > 3 else {quoted[0]}"},
    }
    kinds = {"sum -- 'a'": "number", "=kind": "category"}
    terms = "sum -- 'a'", ["*", ["is", "=kind", levels[1]], 100]
    model = sum_of(*terms, kinds=kinds, columns=columns, where=[f"`{names[0]}` != {quoted[1]}"])
    rows = [[level if level == own else "x" for level in levels] for own in levels]
    assert found_by(anywhere, model, names, rows).tolist() == [1, 2, 104, 108, 116]


def test_only_the_needed_columns_are_asked_for_and_the_criteria_are_only_named(anywhere):
    model = deriving({"unused": "u + 1", "twice": "2 * x"}, where=["x >= 18", "w is known"])
    assert found_by(anywhere, model, ["x"], [["1"], ["20"]]).tolist() == [2, 40]


def test_the_criteria_stand_in_a_comment():
    model = deriving({"twice": "2*x"}, where=["x>=18", 'w != "--"'])
    named = ["Criterion: x >= 18", 'Criterion: w != "--"']
    assert export_model(model, "sql").splitlines()[2:4] == [f"-- {line}" for line in named]
    header = ElementTree.fromstring(export_model(model, "pmml")).find("{*}Header")
    assert [note.text for note in header.findall("{*}Annotation")][2:] == named


def test_a_derived_value_that_an_order_lacks_gives_no_prediction(scored):
    model = deriving({"d": {"from": "x / 2", "categories": ["5", "1"], "ordered": True}})
    rows = [["10"], ["2"], ["4"], [""]]
    assert found_by(scored, model, ["x"], rows) == close([1, 2, nan, -1])


def test_a_third_derived_value_where_training_had_two_gives_no_prediction(scored):
    columns = {"d": {"from": '"a" if x < 1 else "b" if x < 2 else "c"'}}
    model = sum_of(["else", ["is", "d", "b"], -1], kinds={"d": "category"}, columns=columns)
    model = replace(model, summaries=(ColumnSummary("d", categories=("a", "b"), closed=True),))
    assert found_by(scored, model, ["x"], [["0"], ["1"], ["2"], [""]]) == close([0, 1, nan, -1])


@pytest.mark.parametrize(("derivation", "cell"), [("x + 1", "1,5"), ('x > "2020-01-01"', "2/1/20")])
def test_r_stops_at_a_cell_that_it_cannot_read(score_r, derivation, cell):
    with pytest.raises(RuntimeError, match="TRUE"):
        score_r(deriving({"d": derivation}), ["x"], [[cell]])


@pytest.mark.slow
def test_the_longest_derivations_stay_within_each_programs_limits(anywhere):
    chain = {f"d{n + 1}": f"d{n} / 2 + d{n} / 2 + 1" for n in range(20)}
    assert found_by(anywhere, deriving(chain), ["d0"], [["1"]]).tolist() == [21]
    items = [f"q{n}" for n in range(60)]
    total = deriving({"total": " + ".join(items)})
    assert found_by(anywhere, total, items, [["1"] * 60]).tolist() == [60]
    deep = deriving({"deep": "min(" * 12 + "x" + ", 5)" * 12})
    assert found_by(anywhere, deep, ["x"], [["9"]]).tolist() == [5]
    cases = "".join(f"{n} if x < {n} else " for n in range(90)) + "missing"
    among = f"x in ({', '.join(map(str, range(300)))})"
    model = deriving({"a": cases, "b": among, "c": "a + b"})
    assert found_by(anywhere, model, ["x"], [["88"], ["1.5"]]).tolist() == [90, 2]


STUDY = {
    "where": ["age >= 25"],
    "missing": ["-9"],
    "columns": {
        **{name: {"type": "ignore"} for name in ("weight", "height", "start", "end", "ward")},
        "bmi": {"from": "weight / (height / 100) ** 2"},
        "band": {"from": '"Lean" if bmi < 22 else "Usual" if bmi < 28 else "Heavy"'},
        "stage": {
            "from": '"old" if age > 65 else "young" if age < 40 else "mid"',
            "categories": ["young", "mid", "old"],
            "ordered": True,
        },
        "risky": {"from": 'ward == "icu" or age > 75'},
        "review": {"from": "date(start) + 30"},
        "years": {"from": "end - start"},
    },
}
FORMULA = "rcs(bmi, 3) + band + stage + C(risky) + review + age"
RUNS = {
    "search": {"target": "y", "outcome": "number"},
    "formula": {"target": "y", "outcome": "number", "formula": FORMULA, "missing": "indicator"},
    "count": {"target": "y", "outcome": "count", "exposure": "years", "formula": "bmi + risky"},
    "rules": {"target": "y", "strategy": "centralized"},
    "time": {"target": "years", "outcome": "time", "event": "y", "formula": "log(bmi) + band"},
}


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    start = np.datetime64("2018-01-01") + rng.integers(0, 900, rows)
    table = pd.DataFrame({"age": rng.integers(18, 90, rows), "start": start.astype(str)})
    table["end"] = (start + rng.integers(30, 2000, rows)).astype(str)
    table["weight"], table["height"] = rng.integers(50, 110, rows), rng.integers(150, 195, rows)
    table["ward"] = rng.choice(["ICU", "West"], rows)
    bmi = table.weight / table.height**2 * 1e4
    score = bmi / 5 + 2 * (bmi < 22) + 2 * (table.ward == "ICU") + (table.start > "2019-03")
    table["y"] = score + rng.normal(0, 0.3, rows)
    table.loc[::13, "weight"] = -9
    return table


@cache
def learned(run):
    table = patients(400, 0)
    if run == "count":
        table["y"] = table.y.round()
    elif run in ("rules", "time"):
        table["y"] = (table.y > 7).astype(int)
    sites = [table[::2], table[1::2]]
    return arguendo.learn(sites, schema=STUDY, **RUNS[run]).model._model


def new_rows():
    table = patients(40, 1).drop(columns="y").astype(str)
    for row, cell in enumerate([("height", "0"), ("ward", ""), ("age", ""), ("start", "")], 1):
        table.loc[row, cell[0]] = cell[1]
    return [*table], table.to_numpy().tolist()


def some_slow(quick, runs):
    return [run if run == quick else pytest.param(run, marks=pytest.mark.slow) for run in runs]


@pytest.mark.parametrize("run", some_slow("search", RUNS))
def test_a_learned_model_predicts_alike_from_the_raw_columns(scored, tmp_path, run):
    model, at = learned(run), [2] if run == "time" else []
    assert model.tested_columns() & {"bmi", "band"}

    def scorer(*given, **asked):
        return scored(*given, **asked) if model.weighted else scored(*given)

    found = check_as_predict_does(scorer, tmp_path, model, *new_rows(), at)
    assert found.prediction.nunique() > 1


@pytest.mark.parametrize("run", some_slow("search", ["search", "formula", "count"]))
def test_a_learned_equation_predicts_alike_from_the_raw_columns(score_r, run):
    model, (header, rows) = learned(run), new_rows()
    expected = arguendo.Model(model).predict(pd.DataFrame(rows, columns=header))
    found = found_by(score_r, model, header, rows)
    assert (np.exp(found) if run == "count" else found) == close(expected)
