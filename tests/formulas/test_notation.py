"""Reading a formula, and the expressions that travel."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo.launch.formulas import parse_formula
from arguendo_core.data.expression import MAX_DEPTH, Expression
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.errors import InputError
from arguendo_core.messages.queries import Binning, Histogram
from arguendo_core.settings.formula import Formula
from arguendo_core.wire.codec import decode, encode

TABLE = Table(
    {
        "a": Numbers(np.array([2.0, 0, np.nan])),
        "b": Numbers(np.array([3.0, 1, 1])),
        "g": Categories.of(["x", "y", None]),
    },
    3,
)
NAN = math.nan


@pytest.mark.parametrize(
    ("written", "as_in_r"),
    [
        ("a:b + c + a", "c a a:b"),
        ("a * b * c - a:b:c", "a b c a:b a:c b:c"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("y ~ 1 + (a + b)**2 + b:a", "a b a:b"),
        ("a / b", "a a:b"),
        ("(. - c)^2 + log(c)", "a b log(c) a:b"),
        ("wt.loss + `a|b` + Q('a') + a + lambda", "wt.loss a|b a lambda"),
    ],
)
def test_terms_are_those_of_r_in_its_order(written, as_in_r):
    formula, _ = parse_formula(written)
    sent = Formula.model_validate_json(formula.model_dump_json())
    terms = sent.terms(["a", "b", "c"])
    assert [":".join(variable.label for variable in term) for term in terms] == as_in_r.split()


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("I(a + b^2)", [11, 1, NAN]),
        ("I((a + b)^2)", [25, 1, NAN]),
        ("I(-a**2 / 4)", [-1, 0, NAN]),
        ("I(a^0)", [1, 1, NAN]),
        ("log2(a)", [1, NAN, NAN]),
        ("np.log1p(a)", [math.log(3), 0, NAN]),
        ("exp(-1 / a)", [math.exp(-0.5), NAN, NAN]),
        ("sqrt(abs(a - 4))", [math.sqrt(2), 2, NAN]),
        ("pmin(a, b)", [2, 0, NAN]),
        ("I(a > 1 & b <= 3)", [1, 0, NAN]),
        ("I(0 <= a < 2)", [0, 1, NAN]),
        ("I(g != 'X' | !(b > 2))", [0, 1, NAN]),
        ("is.na(g)", [0, 0, 1]),
        ("I(a >= '1970-01-03')", [1, 0, NAN]),
    ],
)
def test_arithmetic_is_as_written_and_has_no_value_where_a_part_has_none(written, values):
    (variable,) = parse_formula(written)[0].variables
    np.testing.assert_allclose(variable.expression.on(TABLE), values)


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("a - 1", "always has an intercept"),
        ("0 + a", "always has an intercept"),
        ("a + offset(log(b))", "--exposure"),
        ("a + strata(b)", "--site-effects"),
        ("a + (1 | site)", "--site-effects"),
        ("poly(a, 2)", r"I\(x\^2\)"),
        ("bs(a, df=4)", "rcs"),
        ("a^2", r"I\(a\^2\)"),
        ("lgo(a)", "no function lgo"),
        ("rcs(a, 2)", "3 to 10"),
        ("rcs(a, c(1, 1, 2))", "distinct"),
        ("log(y) ~ a", "target as it is"),
        ("C(a, Sum)", "only its reference"),
        ("a +", "cannot be read"),
        ("", "empty"),
        ("I(__import__('os').getcwd())", "formula: "),
        ("I(" * 20 + "a" + ")" * 20, "nested"),
        ("I(0 < (1 < a < 2) < 2)", "Join them with &"),
        ("I(" + "-" * 1900 + "a)", "Simplify"),
        ("I(g > 'x')", "no date"),
        ("rcs(a, c(1e299, 2e299, 3e299))", "distinct knots"),
        ("a + " * 2000 + "a", "longer"),
        ("*".join(f"x{n}" for n in range(40)), "more than 200 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_fitted_names_the_alternative(written, advice):
    with pytest.raises(InputError, match=advice):
        parse_formula(written)


_PIECES = "a b 1 0 2.5 . + - * : ^ / ~ | & ! ( ) [ ] { } , ' ` = < I( C( rcs( log( Q( 'x' %in% not"


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*_PIECES.split(), " "]), max_size=9).map("".join))
def test_any_text_is_read_or_refused(written):
    try:
        formula, _ = parse_formula(written)
    except InputError:
        return
    assert Formula.model_validate_json(formula.model_dump_json()) == formula


_TREES = st.recursive(
    st.sampled_from(["a", "b", 0.0, -1.5, 1e300, ["is", "g", "x"], ["known", "a"]]),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(["log", "exp", "abs"]), inner),
        st.tuples(st.sampled_from([*"+-*/^>", ">=", "==", "max", "else"]), inner, inner),
    ).map(list),
    max_leaves=8,
)


@settings(max_examples=60)
@given(_TREES)
def test_an_expression_survives_the_wire_and_a_rows_value_depends_on_it_alone(tree):
    expression = Expression.loaded(tree)
    question = Histogram((Binning("", expression=expression),))
    assert decode(encode(question).packet) == question
    alone = [expression.on(TABLE.take(np.array([row])))[0] for row in range(3)]
    np.testing.assert_array_equal(expression.on(TABLE), alone)
    assert not np.isinf(alone).any()


@pytest.mark.parametrize(
    "content",
    [
        *('["eval", "a"]', '["log"]', '["-", 1, 2, 3]', '{"op": 1}', "true", "NaN", '""'),
        '["abs", ' * MAX_DEPTH + "1" + "]" * MAX_DEPTH,
    ],
    ids=lambda value: value[:20],
)
def test_only_the_closed_tree_is_loaded(content):
    with pytest.raises(ValueError, match="expression"):
        Expression.loaded(json.loads(content))
