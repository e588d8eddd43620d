"""The language of criteria and derived columns: what it means, refuses and prints."""

import json
import time
from fractions import Fraction
from operator import eq, ge, gt, le, lt, ne

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from arguendo_core import reading
from arguendo_core.data.expression import Expression, apply, column, known, number
from arguendo_core.data.parsing import parse
from arguendo_core.data.printing import RELATIONS, printed
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError, InputError
from arguendo_core.settings.spec import RunSpec

NAN = np.nan
ROWS = pd.DataFrame(
    {
        "a": [1, 4, None, 9],
        "b": [2, None, None, 3],
        "serum na": [140, 120, 135, None],
        "sex": ["M", " Female", "2", None],
        "smoker": ["TRUE", "0", "Yes", "no"],
        "ecog": [0, 2, 3, 1],
        "start": ["2020-01-01", "2020-03-01", "2021-01-01", None],
        "end": ["2020-12-31", None, "2021-01-31", "2022-01-01"],
    }
)
COLUMNS = {
    "sex": {"aliases": {"male": ["m", 1], "female": ["f", 2]}},
    "ecog": {"categories": [0, 1, 2, 3], "ordered": True},
    "a": {"type": "ignore"},
    "twice": {"from": "2 * a"},
}


def derived(written, **own):
    study = StudySchema.model_validate({"columns": COLUMNS | {"x": {"from": written, **own}}})
    return reading.read(ROWS, study).field("x")


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("twice ** 2 / 4 - -1", [2, 17, NAN, 82]),
        ("min(a, b, 2.5) + max(a, 2) + sqrt(a)", [4, NAN, NAN, 14.5]),
        ("1 / (a - 1)", [NAN, 1 / 3, NAN, 1 / 8]),
        ("9 ** 9 ** 9 + a", [NAN] * 4),
        ("coalesce(b, a)", [2, 4, NAN, 3]),
        ("a > 3 or b > 2", [0, 1, NAN, 1]),
        ("a < 3 and b > 1", [1, 0, NAN, 0]),
        ("not b > 2", [1, NAN, NAN, 0]),
        ("1 < a <= 4", [0, 1, NAN, 0]),
        ("a not in (1, 9)", [0, 1, NAN, 0]),
        ("(b is missing) + (`serum na` is known)", [1, 2, 2, 0]),
        ("0 if b is missing else b if a > 3 else missing", [NAN, 0, 0, 3]),
        ("1 if b > 2 else 2 if a > 0 else 3", [2, NAN, NAN, 1]),
        ("sex == 'F'", [0, 1, 1, NAN]),
        ("sex in (1, 'MALE')", [1, 0, 0, NAN]),
        ("smoker == 'yes'", [1, 0, 1, 0]),
        ("smoker == 1", [1, 0, 1, 0]),
        ("ecog >= 2", [0, 1, 1, 0]),
        ("date(end) - start", [365, NAN, 30, NAN]),
        ("start + 30 >= '2020-03-31' and start < '2021-01-01'", [0, 1, 0, NAN]),
    ],
)
def test_an_expression_has_the_value_that_arithmetic_and_three_valued_logic_give(written, values):
    np.testing.assert_allclose(derived(written).numbers(), values)


def values_of(written, **columns):
    study = StudySchema.model_validate({"columns": {"x": {"from": written}}})
    return reading.read(pd.DataFrame(columns), study).field("x").numbers().tolist()


@pytest.mark.parametrize("op", RELATIONS)
def test_a_comparison_is_that_of_the_decimals_as_they_were_written(op):
    kg, cm = [64, 72.25, 81, 64.01, 63.99], [160, 170, 180, 160, 160]
    compare = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}[op]
    bmis = [Fraction(str(w)) / Fraction(h, 100) ** 2 for w, h in zip(kg, cm, strict=True)]
    expected = [compare(bmi, 25) for bmi in bmis]
    assert values_of(f"kg / (cm / 100) ** 2 {op} 25", kg=kg, cm=cm) == expected
    assert values_of(f"-25 {op} -kg / (cm / 100) ** 2", kg=kg, cm=cm) == expected
    assert values_of(f"kg {op} 25 * (cm / 100) ** 2", kg=kg, cm=cm) == expected
    assert values_of(f"a {op} 1e15", a=[10**15 + 1]) == [compare(1, 0)]


def test_an_age_is_the_birthdays_that_have_passed():
    rng = np.random.default_rng(0)
    born = pd.Timestamp("1880-01-01") + pd.to_timedelta(rng.integers(0, 50_000, 3000), "D")
    born = born.append(pd.to_datetime(["1896-02-29", "2000-02-29", "1900-03-01"] * 100))
    days = rng.integers(0, 120, len(born)) * 365.25 + rng.uniform(-2, 2, len(born))
    seen = born.as_unit("s") + pd.to_timedelta(days, "D").as_unit("s")
    early = seen.month * 100 + seen.day < born.month * 100 + born.day
    assert values_of("age(a, b)", a=born, b=seen) == (seen.year - born.year - early).tolist()


def test_a_time_of_day_does_not_count_beside_a_whole_day():
    a, b = (pd.to_datetime([moment]) for moment in ("2020-12-30 18:00", "2020-12-31 06:00"))
    assert values_of("b <= '2020-12-31' and b == '2020-12-31'", b=b) == [1]
    assert values_of("date(b) - a", a=a, b=b) == [1]
    assert values_of("end_date - a", a=a, end_date=b) == [0.5]


def test_a_difference_of_dates_is_converted_to_its_unit_and_a_plain_number_is_not():
    days = np.array([365, 397, 30, NAN])
    written = "coalesce(end, '2021-04-02') - start"
    np.testing.assert_allclose(derived(written, unit="years").numbers(), days / 365.25)
    np.testing.assert_allclose(derived(f"({written}) / 7", unit="weeks").numbers(), days / 7)


def test_a_difference_of_ages_is_no_difference_of_dates():
    columns = {"years_smoked": {"from": "age - a"}, "years_off": {"from": "b - a"}}
    study = StudySchema.model_validate({"where": ["b > 0"], "columns": columns})
    sheet = reading.read(ROWS.assign(age=50), study)
    assert sheet.field("years_smoked").numbers().tolist() == [49, 41]
    assert sheet.field("years_off").numbers().tolist() == [1, -6]


def test_a_limit_on_days_that_are_converted_is_refused_as_ambiguous():
    with pytest.raises(ValidationError, match="5 could be in days or in years"):
        derived("min(end - start, 5)", unit="years")


def test_cases_give_categories_and_dates():
    bands = derived("'Low' if a < 2 else 'High' if a < 5 else missing").categories()
    assert bands.tolist() == ["low", "high", None, None]
    np.testing.assert_equal(derived("max(date(start), end)").dates(), [18627, NAN, 18658, NAN])


def test_no_code_for_a_missing_value_takes_a_derived_one():
    study = StudySchema.model_validate({"missing": [99], "columns": {"x": {"from": "11 * a"}}})
    assert reading.read(ROWS, study).field("x").numbers()[3] == 99


def test_dates_that_nothing_shows_to_be_dates_are_refused_with_the_remedy():
    with pytest.raises(DataError, match=r'holds dates. Write type = "date"'):
        derived("end - start")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("__import__('os').system('true') > a", "cannot be read"),
        ("open('schema.toml') == a", "no function open"),
        ("a.__class__ = 1", "cannot be read"),
        ("[a for a in b]", "cannot be read"),
        ("9**9**9 > 1", "uses no column"),
        ("(" * 500 + "a" + ")" * 500, "nested"),
        ("-" * 3900 + "a > 0", "Simplify"),
        ("a" + "-a" * 1900, "Simplify|too deeply"),
        ("a > 1 or " * 200_000, "longer than"),
        ("a + 1", "not true or false"),
        ("start > 2020-10-10", "date in quotes"),
        ("date(start) > 2020", "mixes up dates and numbers"),
        ("start > 12/31/2019", "date in quotes"),
        ("start > 2020/3/1", "date in quotes"),
        ("start != '01.03.2020'", "is no date as in"),
        ("age(start + age(start, end), end) > 1", "stands in another"),
        ("age(start, 5 * a) > 1", "mixes up"),
        ("a > 1 AND b > 1", "small letters"),
        ("a <> 1", "Write !="),
        ("a = 1", "Compare with =="),
        ("a between 1 and 5", "Write a range"),
        ("!missing(a)", "x is missing"),
        ("a IS NOT NULL", "x is missing"),
        ("a > 1,5", "no comma"),
        ("sex != ''", "is missing"),
        ("a == missing", "is missing"),
        ("sex > 'male'", "ordered categories"),
        ("ecog == 4", "'4' is none of the categories of 'ecog'"),
        ("ecog + 1 > 2", "is a category"),
        ("twice == 'high'", "no column of categories"),
        ("`a\u202eb` > 1", "cannot be shown"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_criterion_is_refused_at_once_with_its_line_and_cause(tmp_path, written, cause):
    path = tmp_path / "schema.toml"
    path.write_text(
        f'where = [\n  "b > 0",\n  {json.dumps(written)},\n]\n'
        '[columns.ecog]\ncategories = [0, 1]\nordered = true\n[columns.sex]\ntype = "category"\n'
        '[columns.twice]\nfrom = "2 * a"\n'
    )
    started = time.process_time()
    with pytest.raises(InputError, match=rf"schema.toml, line 3: where.1: .*({cause})"):
        reading.load_study(path)
    assert time.process_time() - started < 2


def test_a_cycle_is_refused_at_its_line(tmp_path):
    path = tmp_path / "schema.toml"
    path.write_text('[columns.a]\nnames = []\nfrom = "B + 1"\n[columns.b]\nfrom = "a"\n')
    with pytest.raises(InputError, match=r"line 3: .*'a' is derived from itself, by way of 'b'"):
        reading.load_study(path)


def test_columns_that_each_use_the_last_twice_do_not_blow_up():
    columns = {f"x{n + 1}": {"from": f"x{n} + x{n}"} for n in range(1, 200)}
    study = StudySchema.model_validate({"columns": columns | {"x1": {"from": "a"}}})
    assert reading.read(ROWS, study).field("x200").numbers()[0] == 2.0**199


def test_only_trees_travel():
    study = StudySchema.model_validate({"where": ["a > 1"], "columns": {"x": {"from": "a"}}})
    spec = RunSpec(target="y", sites=("north",), study=study)
    sent = json.loads(spec.model_dump_json())
    assert RunSpec.model_validate_json(json.dumps(sent)) == spec
    sent["study"]["where"] = ["a > 1"]
    with pytest.raises(ValidationError):
        RunSpec.model_validate_json(json.dumps(sent))


def test_a_new_schema_keeps_a_models_derivations_and_may_not_change_them():
    columns = {"x": {"from": "2 * a"}, "a": {"missing": [-9]}}
    model = StudySchema.model_validate({"where": ["x > 1"], "columns": columns})
    new = StudySchema.model_validate({"columns": {"a": {"from": "b / 10"}}}).over(model)
    assert (new.where, new.derivations.raw(["x"])) == (model.where, {"b"})
    assert StudySchema.model_validate_json(new.model_dump_json()) == new
    with pytest.raises(InputError, match="derives 'x' in another way"):
        StudySchema.model_validate({"columns": {"x": {"from": "a"}}}).over(model)


NAMES = st.sampled_from(
    ["a", "wt.loss", "serum na", "if", "known", "TRUE", "2x", "é²", "a'b", "log"]
)
LEAVES = st.one_of(
    NAMES.map(column),
    NAMES.map(known),
    st.floats(-1e99, 1e99).map(number),
    st.text("aB 1'`\\#(&", max_size=4).map(lambda level: Expression("text", level=level)),
    st.just(Expression("missing")),
)


def operations(parts):
    def of(ops, least, most):
        args = st.lists(parts, min_size=least, max_size=most)
        return st.builds(lambda op, own: apply(op, *own), st.sampled_from(ops), args)

    return st.one_of(
        of(["not", "log", "log10", "sqrt", "abs", "floor", "date"], 1, 1),
        of(["-", "/", "^", "else", "age", *RELATIONS], 2, 2),
        of(["+", "*", "and", "or", "in", "min", "max"], 2, 3),
        of(["if"], 3, 3),
    )


def flattened(node):
    """The parser makes one node of a long sum, product or list of cases."""
    if node.op in ("+", "*") and node.args[0].op == node.op:
        return apply(node.op, *node.args[0].args, *node.args[1:])
    if node.op == "if" and node.args[-1].op == "if":
        return apply("if", *node.args[:-1], *node.args[-1].args)
    return node


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.recursive(LEAVES, operations, max_leaves=8))
def test_what_is_printed_reads_back_as_the_same_tree(tree):
    tree = tree.mapped(flattened)
    assert parse(printed(tree)) == tree
