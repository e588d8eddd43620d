import numpy as np
import pytest
from hypothesis import given

from arguendo_core import bits
from arguendo_core.data.table import Numbers, Table
from arguendo_core.errors import InputError
from arguendo_core.rules.parsing import parse_body
from arguendo_core.rules.wording import describe_body
from support import tables
from support.models import schema_of

SCHEMA = schema_of(
    {"age": "number", "seen": "date", "stage": "number", "sex": "category"}
    | {"rest and play": "category", "bp>140": "number", "ward": "category"},
    columns={
        "stage": {"categories": ["I", "II", "III", "IV"], "ordered": True},
        "sex": {"categories": ["female", "male"], "aliases": {"male": ["M"]}, "names": ["gender"]},
    },
)


@given(tables.conjunctions.filter(lambda body: body.conditions and not body.impossible))
def test_a_rule_comes_back_from_its_words(body):
    assert parse_body(describe_body(body, tables.SCHEMA), tables.SCHEMA) == body


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("AGE>60  AND Gender = m", "age > 60 and sex is male"),
        ("age >= 60 and age < 70.5", "60 <= age < 70.5"),
        ("age ≥ 0", "age >= 0"),
        ("age is 1", "age = 1"),
        ("age is over 1 but at most 2 (or not recorded)", "1 < age <= 2 (or missing)"),
        ("seen >= 2020-01-01", "seen >= 2020-01-01"),
        ("2020-01-01 < seen <= 2020-01-02 08:00", "2020-01-01 < seen <= 2020-01-02 08:00:00"),
        ("stage >= iii", "stage is at least III"),
        ("stage is II to III", "stage is II to III"),
        ("stage is II", "stage is II"),
        ("ward != 'A 1'", "ward is not a 1"),
        ('ward is "missing"', 'ward is "missing"'),
        ("ward is <=50K", "ward is <=50k"),
        ('ward is none of {a,"b, c"}', 'ward is none of {a, "b, c"}'),
        ('ward is "a and age > 3"', 'ward is "a and age > 3"'),
        ("bp>140 > 0 and rest and play is yes", "bp>140 > 0 and rest and play is yes"),
    ],
)
def test_a_rule_is_read_as_people_type_it(typed, shown):
    body = parse_body(typed, SCHEMA)
    assert describe_body(body, SCHEMA) == shown
    assert parse_body(shown, SCHEMA) == body


@pytest.mark.parametrize(
    ("sign", "passing"), [("<", [0]), ("<=", [0, 1]), ("=", [1]), (">=", [1, 2]), (">", [2])]
)
def test_each_sign_is_exact(sign, passing):
    table = Table({"age": Numbers(np.nextafter(60, [0, 60, 99]))}, 3)
    assert bits.to_indices(parse_body(f"age {sign} 60", SCHEMA).covers(table)).tolist() == passing


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("", "not a condition"),
        ("age", "not a condition"),
        ("agee > 3", r"no column 'agee' to test \(is it 'age'\?\)"),
        ("ward is a and agee > 3", "no column's condition"),
        ("ward is a or age > 3", "Only `and` joins"),
        ("age > old", "a number such as"),
        ("age > nan", "a number such as"),
        ("age != 3", "one range"),
        ("seen > 01/02/2020", "a date such as"),
        ("stage is V", "one of I, II, III, IV"),
        ("sex is mail", "are female, male"),
        ("ward > 3", "holds categories"),
        ("ward =", "compared with nothing"),
        ("age > 5 and age < 3", "no row could"),
        ("age > 5 and " * 200, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named(typed, reason):
    with pytest.raises(InputError, match=reason):
        parse_body(typed, SCHEMA)
