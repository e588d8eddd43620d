"""Formulas, and rows with no prediction, in other programs."""

from dataclasses import replace
from functools import cache
from itertools import product
from math import nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arguendo
from arguendo.export import export_model
from arguendo_core.data.conditions import Interval
from arguendo_core.data.expression import Expression
from arguendo_core.errors import InputError
from arguendo_core.families.number import Number
from arguendo_core.model.formula import Design, DesignColumn, WholeTerm
from arguendo_core.model.model import Missing, RuleModel
from arguendo_core.text import key
from support import event_histories, tables
from support.cohorts import SETTINGS, cohort, dealt
from support.models import predicted, rule, save, schema_of, weighted
from support.scorecards import COUNT

DOUBLE = "DOUBLE PRECISION"
HEADER, TYPES = ["colour", "x", "y"], ["TEXT", DOUBLE, DOUBLE]
KINDS = {"colour": "category", "x": "number", "y": "number"}
EDGES = [None, 0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 800.0, -800.0, 1e-200, 5e-324, -1e200, 1.5e308]
ROWS = [[("red", "unseen", None, "red")[n % 4], *p] for n, p in enumerate(product(EDGES, EDGES))]


def design_of(*expressions, weight=1.0):
    columns = (
        DesignColumn(name="term", expression=Expression.loaded(expression), weights=(weight,))
        for expression in expressions
    )
    return Design(text="", variables=(), terms=(WholeTerm(variables=(), columns=tuple(columns)),))


def sum_of(*expressions, kinds=KINDS, weight=1.0, **study):
    """A model that predicts the sum of the expressions."""
    model = weighted(schema_of(kinds, ["out"], "out", **study), [], [0.0])
    return replace(model, formula=design_of(*expressions, weight=weight), family=Number())


def predictions(scored, model, header, rows, types=None):
    return [row["prediction"] for row in scored(model, header, rows, types)]


def check_rows(scored, model, rows=ROWS):
    table = tables.table_of(rows)
    expected = np.where(model.incomplete(table), nan, model.scores(table)[0])
    found = np.array(predictions(scored, model, HEADER, rows, TYPES), float)
    wrong = ~np.isclose(found, expected, rtol=1e-9, atol=1e-290, equal_nan=True)
    assert not [(rows[at], found[at], expected[at]) for at in np.flatnonzero(wrong)]


def check_as_predict_does(scored, folder, model, header, rows, at=()):
    """Gives the outputs that were compared, as a frame."""
    lines = predicted(*save(folder, model, header, rows), *(f"--at={time}" for time in at))
    found = pd.DataFrame(scored(model, header, rows, at=at, probabilities=model.family.has_classes))
    for name, values in found.items():
        written = [line[name] for line in lines]
        if name == "prediction" and model.family.has_classes:
            assert values.fillna("").tolist() == written
        else:
            rounding = 1e-6 if model.family.has_classes else 1e-12
            expected = pytest.approx(
                [float(w or nan) for w in written], 1e-9, rounding, nan_ok=True
            )
            assert values.astype(float).tolist() == expected, name
    return found


def operations(args):
    return st.one_of(
        st.tuples(st.sampled_from(["log", "exp", "abs"]), args),
        st.tuples(st.sampled_from(["-", "/", "^", ">", ">=", "==", "else"]), args, args),
        st.builds(
            lambda op, parts: (op, *parts),
            st.sampled_from(["+", "*", "max"]),
            st.lists(args, min_size=2, max_size=3),
        ),
    )


CELLS = ["x", "y", ("is", "colour", "red"), ("known", "colour"), ("known", "x")]
CONSTANTS = [0, 1, 2, 3, -1, -2, 0.5, 0.1, 1000, 1e-300, 9e307]
trees = operations(
    st.recursive(st.sampled_from(CELLS) | st.sampled_from(CONSTANTS), operations, max_leaves=8)
)


@settings(max_examples=20)
@given(tree=trees, weight=st.sampled_from([1.0, -0.25, 1e-30, 1e30]))
def test_any_expression_predicts_alike_on_awkward_rows(scored, tree, weight):
    check_rows(scored, sum_of(tree, weight=weight), ROWS[::3])


@pytest.mark.parametrize("op", ["+", "-", "*", "/", "^", "max", ">", ">=", "==", "else"])
def test_each_operation_predicts_alike_on_every_pair_of_edges(scored, op):
    check_rows(scored, sum_of([op, "x", "y"]))


def test_constants_and_tests_are_doubles(scored):
    red = ["is", "colour", "red"]
    terms = [["/", red, 2], ["/", 1, 4], ["/", ["else", "x", 1], ["max", "y", 8]]]
    terms.append([">", ["+", 0.1, 0.2, ["*", red, 0]], 0.3])  # as decimals, they are equal
    found = predictions(scored, sum_of(*terms), HEADER, [["red", None, 3]], ["TEXT", "INT", "INT"])
    assert found == [1 / 2 + 1 / 4 + 1 / 8 + 1]


def test_a_fill_stands_for_a_gap_a_missing_code_and_an_undefined_value(scored):
    model = sum_of(["else", ["log", "x"], 7], missing=["99"])
    rows = [["1"], [""], ["NA"], ["99"], ["0"], ["-1"]]
    assert predictions(scored, model, ["x"], rows) == [0, 7, 7, 7, 7, 7]


def test_a_malformed_number_loses_only_its_own_row(database):
    bad = ["1.2.3", "1e", "e5", "--1", "1e5.5", "1e2e3", "1e-", ".e1", "1e999", "1e999999", "inf"]
    cells = [*bad, "1:2:03:04", "9" * 400, "1e-999", "+.5e+0001", "-9223372036854775808"]
    found = database(sum_of("x"), ["x"], [[cell] for cell in cells])
    assert found == [None] * (len(bad) + 2) + [0, 5, -(2.0**63)]


def test_a_malformed_date_loses_only_its_own_row(database):
    rows = [["2020-  -01"], ["2020-..-.."], ["1970-01-02 --:--"], ["1970-01-02 12:00"]]
    assert database(sum_of("x", kinds={"x": "date"}), ["x"], rows) == [None, None, None, 1.5]


def test_a_count_that_overflows_loses_only_its_own_row(database):
    model = replace(COUNT, rules=(), linear=(), intercepts=(2.0,))
    found = database(model, ["years"], [[1e308], [1.0]], [DOUBLE])
    assert found == [None, pytest.approx(np.exp(2))]


def test_a_count_far_beyond_the_training_rows_has_an_interval():
    means = np.array([0, 1e12, 1e20, 1e130])
    low, high = COUNT.family.interval(means)
    spread = 1.959964 * np.sqrt(COUNT.family.scale * means)
    assert low == pytest.approx(means - spread, rel=1e-11)
    assert high == pytest.approx(means + spread, rel=1e-11)


def test_hostile_names_stay_text(scored):
    names = ['it\'s "x"; DROP TABLE data; --', "<b>&amp; ]]>", "*/ %s $1 ?", "ÜNÏ Straße", "mean"]
    names += ["test1", "step (2)", "has an answer"]
    terms = [["*", ["is", name, key(name)], 2**at] for at, name in enumerate(names)]
    model = sum_of(*terms, kinds=dict.fromkeys(names, "category"))
    rows = [[name if name == own else "x" for name in names] for own in names]
    assert predictions(scored, model, names, rows) == [2**at for at in range(len(names))]


@pytest.mark.parametrize("form", ["sql", "pmml"])
def test_the_size_is_linear_in_the_depth(form):
    def size(depth):
        tree = "x"
        for _ in range(depth):
            tree = ["^", tree, "y"]
        return len(export_model(sum_of(tree), form))

    assert size(45) - size(30) < 1.1 * (size(30) - size(15))


@pytest.mark.slow
def test_long_formulas_stay_within_the_engines_limits(scored):
    cubes = [["/", ["^", ["max", ["-", "x", knot], 0], 3], 7] for knot in range(199)]
    for model in (sum_of(*cubes), sum_of(["+", *["x", "y"] * 30])):
        check_rows(scored, model, [["red", 150.5, 2], ["red", None, 1]])


def test_a_formula_too_wide_for_sql_is_refused():
    model = sum_of(["max", *(["-", "x", knot] for knot in range(1700))])
    with pytest.raises(InputError, match="Use --format pmml"):
        export_model(model, "sql")


@pytest.mark.parametrize("weighs", [False, True])
def test_a_model_of_rules_that_drops_gives_no_class_for_a_gap(exported, weighs):
    schema = schema_of({"x": "number", "unused": "number"}, missing=["-99"])
    rules = (rule("yes", Interval("x", 0), weights=(0.0, 2.0) if weighs else ()),)
    model = weighted(schema, rules, (1.0, 0.0)) if weighs else RuleModel(schema, rules, "no")
    rows = [["1", ""], ["0", "1"], ["", "1"], ["-99", "1"]]
    found = exported(replace(model, missing=Missing.DROP), ["x", "unused"], rows)
    assert found == ["yes", "no", None, None]


FORMULA = "rcs(age, 4) * smoker + log(dose) + ward + rcs(seen, 3) + I(year^2) + stage + C(arm)"
STUDY = {"columns": {"stage": {"categories": ["low", "mid", "high"], "ordered": True}}}
RUNS = {
    "number": SETTINGS["number"] | {"missing": "indicator"},
    "count": SETTINGS["count"],
    "time": SETTINGS["time"] | {"site_effects": True},
    "classes": {"target": "band"},
}


def patients(run, rows, seed=0):
    table = cohort(RUNS[run].get("outcome", "number"), rows, seed)
    rng = np.random.default_rng(seed + 9)
    table = table.assign(
        dose=(table.dose + 0.1).round(1).mask(rng.random(rows) < 0.1),
        ward=rng.choice(["Öst", "West", "O'Hara", None], rows),
        seen=(np.datetime64("2019-01-01") + rng.integers(0, 900, rows)).astype(str),
        year=rng.integers(2000, 2025, rows),
        stage=rng.choice(["low", "mid", "high"], rows),
        arm=rng.integers(1, 4, rows),
    )
    if run == "classes":
        table["band"] = pd.qcut(table.pop("pressure"), 3, labels=["a", "b", "c"]).astype(str)
    return table


@cache
def learned(run):
    sites = dict(zip(["north", "south"], dealt(patients(run, 300), 2), strict=True))
    return arguendo.learn(sites, formula=FORMULA, schema=STUDY, **RUNS[run]).model._model


@pytest.mark.parametrize(
    "run",
    ["number", "classes", *(pytest.param(r, marks=pytest.mark.slow) for r in ("count", "time"))],
)
def test_a_learned_formula_matches_predict_on_every_row(scored, tmp_path, run):
    table = patients(run, 40, seed=1).astype(object).fillna("").astype(str)
    odd = {
        "age": ["", "-5", "9999", "1e200"],
        "dose": ["0", "-1", "1e-300"],
        "ward": ["ÖST", "unseen"],
        "seen": ["", "1901-02-03", "2020-02-29 13:30"],
        "year": ["1e160", "1e-200"],
        "stage": ["", "HIGH"],
        "arm": ["2.0", "7", ""],
    }
    for row, (name, cell) in enumerate((n, cell) for n, cells in odd.items() for cell in cells):
        table.loc[row, ["dose", "ward"]] = "1.5", "West"
        table.loc[row, name] = cell
    model, at = learned(run).at_site("north"), [365] if "event" in RUNS[run] else []
    found = check_as_predict_does(scored, tmp_path, model, [*table], table.to_numpy().tolist(), at)
    assert 4 <= found.prediction.isna().sum() <= 20


@cache
def competing():
    table = event_histories.competing(600)
    return event_histories.learned(table, formula="rcs(x, 3) + z", cause="relapse").model._model


@pytest.mark.parametrize("at", [pytest.param([], marks=pytest.mark.slow), [0, 365, 2000]])
def test_each_competing_cause_has_its_own_formula(scored, tmp_path, at):
    model = competing()
    first, *others = model.parts
    log = {"expression": Expression.loaded(["log", ["+", "x", 2]])}
    first = replace(first, formula=first.formula.with_columns(lambda c: c.model_copy(update=log)))
    rows = [[x, z] for x in ("-1.5", "0.3", "900", "5000", "-2", "") for z in ("0", "1")]
    model = replace(model, parts=(first, *others))
    found = check_as_predict_does(scored, tmp_path, model, ["x", "z"], rows, at)
    assert found.prediction.isna().tolist() == [False] * 8 + [True] * 4
