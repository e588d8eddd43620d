"""Labels, units and plain words, in what people read, and names in what programs do."""

import re
import sqlite3
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import arguendo
from arguendo import InputError
from arguendo.models.listing import listing
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.training import ColumnSummary
from arguendo_core.model.words import Words
from arguendo_core.rules.parsing import parse_body
from arguendo_core.rules.rule import Conjunction
from support.cli import invoke
from support.models import save, schema_of, weighted
from support.scorecards import trial

ODD = '=<b>Sugar</b> */ -- "and" 100%'
COLUMNS = {
    "died": {"label": "Death"},
    "age": {"label": "Age at entry", "unit": "years"},
    "dm": {"label": ODD},
}
WARDS = ("a", "b", "c", "d")
WORDS = Words(
    schema_of(
        dict.fromkeys(("age", "dm", "visits", "share"), "number")
        | dict.fromkeys(("ca", "ward", "job"), "category"),
        columns=COLUMNS | {"share": {"unit": "%"}},
    ),
    [
        ColumnSummary("age", 50, 20, 90, whole=True),
        ColumnSummary("dm", 0, 0, 1, whole=True),
        ColumnSummary("visits", 1, 0, 9, whole=True),
        ColumnSummary("share", 0, 0, 1),
        ColumnSummary("ca", categories=("no", "yes"), closed=True),
        ColumnSummary("ward", categories=WARDS, closed=True),
        ColumnSummary("job", categories=("x", "y")),
    ],
)
SEEN = {"age": range(18, 95), "dm": (0, 1), "visits": range(12), "share": (0, 0.3, 1)}
SEEN |= {"ca": ("no", "yes"), "ward": WARDS, "job": ("x", "y", "rare")}


def among(column, *values, **more):
    return Values(column, frozenset(values), **more)


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        (Interval("dm", high=0), f"{ODD} is no"),
        (Interval("dm", low=0.5, missing=True), f"{ODD} is yes (or missing)"),
        (Interval("age", low=60), "Age at entry > 60 years"),
        (Interval("age", high=20), "Age at entry <= 20 years"),
        (Interval("age", 50, 60), "Age at entry is 51 to 60 years"),
        (Interval("visits", high=0), "visits is 0"),
        (Interval("visits", 1, 2), "visits is 2"),
        (Interval("share", low=0), "share > 0%"),
        (among("ca", "no", negated=True), "ca is yes"),
        (among("ward", "a", "b", "c"), "ward is not d"),
        (among("ward", "a", "b", "c", negated=True, missing=True), "ward is d (or missing)"),
        (among("job", "x", negated=True), "job is not x"),
    ],
)
def test_a_condition_reads_plainly_and_parses_back_to_the_same_rows(condition, words):
    assert WORDS.condition(condition) == words
    values = [*SEEN[condition.column], None]
    is_text = isinstance(condition, Values)
    cells = Categories.of(values) if is_text else Numbers(np.array(values, np.float64))
    rows = Table({condition.column: cells}, len(values))
    assert parse_body(words, WORDS.schema).covers(rows) == Conjunction((condition,)).covers(rows)


@pytest.mark.parametrize("negated", [False, True])
def test_words_that_would_misplace_an_unseen_category_say_what_it_does(negated):
    unseen = Table({"ward": Categories.of(["new"])}, 1)
    for size in 1, 2, 3:
        for values in combinations(WARDS, size):
            condition = among("ward", *values, negated=negated)
            read = parse_body(WORDS.condition(condition), WORDS.schema).covers(unseen)
            told = " ".join(WORDS.fine_print([condition]))
            assert ("also holds" in told) == (negated and not read)
            assert ("does not hold" in told) == bool(read and not negated)


@pytest.mark.parametrize(
    ("classes", "label", "words"),
    [
        (("0", "1"), None, "died = 1"),
        (("0", "1"), "Death", "Death"),
        (("1", "2"), "Outcome", "Outcome = 1"),
        (("1st", "2nd"), "Outcome", "1st"),
    ],
)
def test_a_class_that_says_nothing_alone_gets_its_columns_name(classes, label, words):
    schema = schema_of({}, classes, "died", columns={"died": {"label": label}})
    assert Words(schema).outcome(max(classes) if classes[0] == "0" else classes[0]) == words


def test_a_shifted_logarithm_lists_steps_that_each_give_the_ratio_shown():
    slope = LinearTerm("crp", 0, 500, 0, (0.0, 1.0), shift=10)
    model = weighted(schema_of({"crp": "number"}), [], (0.0, -1.0))
    shown = "\n".join(listing(replace(model, linear=(slope,))))
    assert re.search(r"crp, each step along 0, 10, 30, 70… up to 500 +raises × 2.00", shown)
    assert np.diff(slope.distance(np.array([0, 10, 30, 70]))) == pytest.approx(np.log(2))


def test_a_step_in_a_percentage_is_in_points():
    model = weighted(schema_of({"ef": "number"}, columns={"ef": {"unit": "%"}}), [], (0.0, -1.0))
    slope = LinearTerm("ef", 20, 70, 50, (0.0, 0.1))
    shown = "\n".join(listing(replace(model, linear=(slope,))))
    assert "ef, each 10 percentage points more, from 20 to 70%" in shown


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(30, 80, 400), "dm": random.random(400) < 0.3})
    risks = 1 / (1 + np.exp(4.5 - 0.06 * table.age - 1.5 * table.dm))
    return table.assign(died=random.random(400) < risks).astype(int)


def learned(rows, **options):
    sites = {"north": rows[:200], "south": rows[200:]}
    return arguendo.learn(sites, target="died", schema={"columns": COLUMNS}, **options)


@pytest.mark.parametrize("guidance", [None, {"include": ["age", "dm"], "search": False}])
def test_a_column_of_0_and_1_has_a_no_and_a_yes_with_their_counts(rows, guidance):
    shown = str(learned(rows, guidance=guidance).model)
    for value, word in enumerate(("no", "yes")):
        deaths = rows.died[rows.dm == value]
        line = next(line for line in shown.splitlines() if f"{ODD} is {word}" in line)
        count, share = line.split()[-2:]
        assert int(count) == len(deaths)
        assert float(share.removesuffix("%")) == pytest.approx(100 * deaths.mean(), abs=0.06)
    assert "Odds of Death" in shown
    assert re.search(r"Age at entry is \d+ years", shown)


def test_a_formulas_outputs_have_labels_as_text_and_names_for_programs(rows, tmp_path):
    result = learned(rows, formula="rcs(age, 3) + dm", holdout=0.3, subgroups="dm")
    result.save(tmp_path)
    effects = pd.read_csv(tmp_path / "table-effects.csv").query("term == 'dm' and test.isna()")
    assert [*effects.label] == [f"'{ODD}"] * 2
    assert [*effects.level] == ["no", "yes"]
    assert f"{ODD} is yes" in result.tables["subgroups"].to_string()
    assert "dm > 0" in (tmp_path / "validation.json").read_text()
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;Sugar" in page
    assert "<b>Sugar" not in page
    assert "Age at entry (years)" in (tmp_path / "figure-curve-1.svg").read_text()

    assert ODD in "".join(ElementTree.fromstring(result.model.export("pmml")).itertext())
    query = result.model.export("sql")
    assert f"-- Column dm: {ODD}\n" in query
    with sqlite3.connect(":memory:") as database:
        rows.to_sql("data", database, index=False)
        assert len(database.execute(query).fetchall()) == len(rows)


def test_table_one_has_labels_and_units(rows):
    sites = {"north": rows}
    table = arguendo.describe(sites, target="died", schema={"columns": COLUMNS}).tables[
        "by-outcome"
    ]
    for words in "Age at entry (years)", f"{ODD} = yes", "Death = 1":
        assert words in table.to_string()


def test_show_relabels_a_stored_model_but_converts_no_unit(tmp_path):
    stored = trial()
    model, _ = save(tmp_path, replace(stored, schema=replace(stored.schema, units={"age": "days"})))
    (tmp_path / "s.toml").write_text('[columns.sugar]\nlabel = "Glucose"\nunit = "mg/dL"')
    shown = invoke("show", model, "--schema", tmp_path / "s.toml").stdout
    assert "Glucose is over 140 mg/dL" in shown
    assert "sugar: Glucose (mg/dL)" in shown
    (tmp_path / "s.toml").write_text('[columns.age]\nunit = "years"')
    refused = invoke("show", model, "--schema", tmp_path / "s.toml")
    assert (refused.exit_code, "the model has it in days" in refused.stderr) == (2, True)


def test_a_label_cannot_pass_for_another_column():
    schema = schema_of({"a": "number", "b": "number"}, columns={"a": {"label": "B"}})
    assert Words(schema).condition(Interval("a", low=1)) == "B (a) > 1"
    assert parse_body("B (a) > 1", schema).conditions == (Interval("a", low=1),)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": {"label": "x" * 81}}, "at most 80"),
        ({"a": {"label": "red \x1b[31m"}}, "control characters"),
        ({"a": {"label": "Age"}, "b": {"label": "age"}}, "more than one column"),
        ({"a": {"unit": "dyas"}}, 'write "days"'),
        ({"a": {"unit": "Yrs"}}, 'write "years"'),
        ({"a": {"unit": "Tage", "from": "date(b) - date(c)"}}, "not one of time"),
    ],
)
def test_a_label_or_unit_that_would_mislead_is_refused(columns, message):
    with pytest.raises(ValidationError, match=message):
        StudySchema(columns=columns)


def test_durations_are_refused_under_a_unit_that_is_not_one_of_time(rows):
    sites = {"north": rows.assign(stay=pd.to_timedelta(rows.age % 7, unit="D"))}
    with pytest.raises(InputError, match='"Tage" is not one of time'):
        arguendo.learn(sites, target="died", schema={"columns": {"stay": {"unit": "Tage"}}})


@pytest.mark.parametrize(
    ("cells", "label"), [(["a", "b"], "x is a or missing"), ([0, 1], "x is no, or missing")]
)
def test_a_reference_whose_count_includes_gaps_names_them(cells, label):
    x = [cells[0]] * 100 + [cells[1]] * 60 + [None] * 40
    y = (["ill"] + ["well"] * 9) * 10 + (["ill"] * 2 + ["well"]) * 20 + (["ill"] + ["well"] * 9) * 4
    shown = str(arguendo.learn([pd.DataFrame({"x": x, "y": y})], "y").model)
    assert re.search(rf"{label} +reference +140", shown), shown
