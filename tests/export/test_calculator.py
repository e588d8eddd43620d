"""The page that `export --format html` writes, in a real browser, against `predict`."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import arguendo
from arguendo_core.data import expression, made_up
from arguendo_core.data.conditions import Interval
from arguendo_core.errors import InputError
from arguendo_core.model.model import Origin
from arguendo_core.model.training import ColumnSummary
from support import scorecards, tables
from support.browser import browser  # noqa: F401
from support.cards import written_card
from support.cli import invoke
from support.models import rule, save, schema_of, weighted

# Enters each row as a user would leave the form, and gives the figures that the page then has.
ENTER = """rows => rows.map(row => {
  for (const field of document.querySelectorAll(".field")) {
    const cell = row[field.dataset.column], entry = field.querySelector(".entry");
    field.querySelector(".unknown input").checked = cell === null;
    const option = name => [...entry.options].find(own => own.text === name)?.value;
    entry.value = cell === null ? "" : !entry.options ? cell
      : option(String(cell)) ?? option(["no", "yes"][cell]) ?? option("any other");
  }
  document.querySelector("form").dispatchEvent(new Event("input"));
  return [...document.querySelectorAll("dd")].map(cell => parseFloat(cell.dataset.value));
})"""
STUDY = {
    "where": ["age >= 18 and ward != 'annex'"],
    "missing": ["999"],
    "columns": {
        "weight": {"label": "Body weight", "unit": "kg", "range": [30, 200]},
        "stage": {"categories": ["I", "II", "III"], "ordered": True},
        "seen": {"type": "date"},
        "born": {"type": "date"},
        "age": {"from": "age(born, seen)"},
        "bmi": {"from": "weight / (height / 100) ** 2"},
        "group": {"from": "'heavy' if weight > 80 else 'smoker' if smoker == 'yes' else 'rest'"},
    },
}


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    years = rng.uniform(20, 85, rows)
    table = pd.DataFrame(
        {
            "born": np.datetime64("2021-06-01") - (years * 365).astype(int),
            "seen": np.datetime64("2021-01-01") + rng.integers(0, 300, rows),
            "weight": rng.normal(78, 12, rows).round(1),
            "height": rng.normal(170, 9, rows).round(),
            "crp": rng.lognormal(1, 1, rows).round(2) + 0.5,
            "smoker": rng.choice(["no", "yes"], rows),
            "diabetes": rng.integers(0, 2, rows),
            "stage": rng.choice(["I", "II", "III"], rows),
            "ward": rng.choice(["annex", "east", "north", "west"], rows, p=[0.1, 0.3, 0.3, 0.3]),
        }
    ).astype({"born": str, "seen": str})
    score = (years - 55) / 15 + table.diabetes + (table.stage == "III") + np.log(table.crp) / 2 - 2
    score += 2 * (table.smoker == "yes") * (table.weight > 80) + (table.ward == "east")
    noisy = score + rng.logistic(size=rows)
    return table, {
        "class": {"y": np.where(noisy > 0, "ill", "well")},
        "classes": {"y": np.array(["low", "middle", "high"])[np.digitize(noisy, [-1, 1])]},
        "time": {
            "y": (300 * rng.exponential(size=rows) / np.exp(score / 2)).round() + 1,
            "end": rng.choice(["censored", "death", "relapse"], rows),
        },
    }


RUNS = {
    "searched": ("class", {}),
    "card": ("class", {"points": 6}),
    "formula": ("class", {"formula": "rcs(age, 4) + bmi * smoker + log(crp) + stage + ward"}),
    "classes": ("classes", {"formula": "seen + group + diabetes", "missing": "indicator"}),
    "competing": (
        "time",
        {"outcome": "time", "event": "end", "cause": "relapse", "formula": "age + crp"},
    ),
}


@cache
def learned(name):
    (table, outcomes), (kind, options) = patients(400, 1), RUNS[name]
    table = table.assign(**outcomes[kind])
    return arguendo.learn([table], target="y", schema=STUDY, **options).model


@pytest.fixture(scope="module")
def tab(browser):  # noqa: F811
    return browser.new_page(offline=True)


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a model's page. The test fails if the page asks for anything or logs an error."""
    file, requests, errors = tmp_path / "page.html", set(), []
    heard = {
        "request": lambda request: requests.add(request.url),
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
    }

    def opened(model, **asked):
        model = model if isinstance(model, arguendo.Model) else arguendo.Model(model)
        file.write_text(model.export("html", **asked), "utf-8")
        tab.goto(file.as_uri())
        return tab

    for event, listener in heard.items():
        tab.on(event, listener)
    yield opened
    for event, listener in heard.items():
        tab.remove_listener(event, listener)
    assert (requests, errors) == ({file.as_uri()}, [])


def entered(page, table):
    rows = pd.DataFrame(table)
    return np.array(
        page.evaluate(ENTER, rows.astype(object).where(rows.notna(), None).to_dict("records"))
    )


def sheets(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter")))


@pytest.mark.parametrize("name", RUNS)
def test_the_page_gives_the_risks_of_predict(visit, name):
    model, (table, _) = learned(name), patients(150, 2)
    table.loc[:9, ["weight", "crp", "ward"]] = [250, 0, "south"]
    table.loc[10:14, "height"] = 999
    table = table.mask(np.random.default_rng(3).random(table.shape) < 0.05)
    if name == "competing":
        page, expected = visit(model, at=[50, 200]), model.predict_risk(table, [50, 200])
    else:
        page, expected = visit(model), model.predict_proba(table)
        expected = expected if name == "classes" else expected[["ill"]]
    assert expected.nunique().min() > 5
    assert entered(page, table) == pytest.approx(expected.to_numpy(), abs=1e-10, nan_ok=True)


@pytest.mark.slow
def test_any_rules_and_slopes_give_the_risks_of_predict(visit):
    rows = pd.DataFrame(tables.GRID_ROWS[::17], columns=["colour", "x", "y"])

    @settings(max_examples=40)
    @given(scorecards.random_scorecards)
    def check(model):
        expected = model.predict(tables.table_of(tables.GRID_ROWS[::17])).probabilities
        assert entered(visit(model), rows) == pytest.approx(expected, abs=1e-12)

    check()


def test_the_script_has_every_operation_of_an_expression(visit):
    operations = {*expression._UNARY, *expression._BINARY, *expression._CHAINED}
    known = visit(written_card()).evaluate("Object.keys(OPERATIONS)")
    assert {*known} == operations | {"else", "and", "or", "if"}


def test_a_time_has_round_horizons_unless_some_are_asked_for(visit):
    page = visit(scorecards.TIME)
    assert page.locator("dt").all_text_contents()[0] == "Risk by y = 100"
    # A hazard of 0.002 up to 100 and then of 0.001, which ten more years double.
    expected = 1 - np.exp(-2 * np.array([0.2, 0.3, 0.4, 0.5]))
    assert entered(page, [{"age": 60, "drug": "old"}])[0] == pytest.approx(expected)


def test_by_keyboard_a_risk_appears_only_once_every_value_is_given_or_unknown(visit):
    page = visit(scorecards.trial(), bad="yes", base_odds=4)
    for keys in ("6", "0", "Tab", "Tab", "Tab", "Space", "Tab", "n", "Tab", "Tab"):
        assert page.locator("dd").all_text_contents() == ["", ""]
        page.locator(":focus").or_(page.get_by_label("age", exact=True)).last.press(keys)
    page.keyboard.type("110")
    # Odds of 1/4, × 1.3 for age, × 0.8 for no dose and × 0.5 for the drug: 0.13.
    assert page.locator("dd").all_text_contents() == ["11.5%", "619"]
    assert page.locator("#drivers tbody td:last-child").all_text_contents() == [
        *("× 0.5", "× 1.3", "× 0.8")
    ]
    assert sheets(page) == 1
    page.get_by_role("button", name="Clear").click()
    page.get_by_text("4 to go").wait_for()
    assert page.locator("dd").all_text_contents() == ["", ""]


def test_a_number_that_cannot_be_read_gives_no_risk(visit):
    page, row = visit(scorecards.trial()), {"age": 50, "dose": 4, "drug": "old"}
    unread = ["1,250", "12 mg", "1 2", "0x10", "Infinity", "1e999", "1.2.3", "-", " ", "<5"]
    assert np.isnan(entered(page, [row | {"sugar": cell} for cell in unread])).all()
    read = entered(page, [row | {"sugar": cell} for cell in ("100,5", " 1.1e2 ", "−3")])
    assert read.ravel() == pytest.approx([1 / 5, 1 / 5, 1 / 9])


def test_it_asks_for_raw_columns_and_says_what_the_model_did_not_see(visit):
    page, (table, _) = visit(learned("formula")), patients(1, 2)
    assert page.get_by_role("textbox", name="Body weight (kg) 30 to 200").is_visible()
    assert page.locator('[data-column="bmi"], [data-column="age"]').count() == 0
    entered(page, table.assign(born="1970-01-01", weight=75, height=170, crp=3, ward="east"))
    assert page.locator("#doubts li").count() == 0
    entered(page, table.assign(born="2010-01-01", weight=250))
    for words in ("meet this: age >= 18", "Body weight is outside", "bmi is outside"):
        assert words in page.inner_text("#doubts")
    entered(page, table.assign(crp=None))
    assert "needs a value for crp" in page.inner_text("#result")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_card_ticks_its_lines_and_prints_with_its_totals(visit):
    page = visit(written_card())
    assert sheets(page) == 1
    assert page.locator(".on").count() == 0
    (risk,) = entered(page, [{"age": 75, "bmi": 22, "smoker": None}])
    assert risk == pytest.approx([1 / (1 + np.exp(2 - 5 / 2))])
    assert page.locator("#points .on td:last-child").all_text_contents() == ["+3", "+2"]
    # The log odds are 0.5 ± 1.96 × hypot(0.1, 3 × 0.05).
    assert page.inner_text("#interval") == "Risk for a total of 5: 95% interval 53.7% to 70.1%."
    assert page.inner_text("#doubts") == "Taken as unknown, so the risk is less sure: smoker."


def test_neither_the_page_nor_its_table_calls_a_risk_certain(visit):
    page = visit(replace(written_card(), intercepts=(0.0, 50.0)))
    entered(page, [{"age": 75, "bmi": 22, "smoker": None}])
    assert page.inner_text("dd") == "over 99.9%"
    assert page.locator("#totals .on td").all_text_contents() == ["5", "over 99.9%", "over 99.9%"]


def test_a_card_of_many_totals_still_fits_one_sheet(visit):
    points = {f"column {at}": 2**at for at in range(6)}
    rules = [rule("yes", Interval(name, 0), weights=(0, own / 10)) for name, own in points.items()]
    model = weighted(schema_of(dict.fromkeys(points, "number")), rules, (3.0, 0.0))
    card = written_card().card.model_copy(update={"points": (*points.values(),), "step": 0.1})
    page = visit(replace(model, card=card))
    entered(page, [points])
    assert (page.inner_text("#total"), sheets(page)) == ("63", 1)


def test_users_text_stays_text_and_the_mark_of_dummy_rows_shows(visit):
    name, value = '</script><img src=x onerror="alert(1)">', "<!--<script>__proto__"
    line = rule("<b>", scorecards.among(name, value), weights=(1.0, 0.0))
    model = weighted(schema_of({name: "category"}, ["<b>", "no"], "</title>"), [line], (0.0, 0.0))
    summaries = (ColumnSummary(name, categories=("a", value)),)
    origin = Origin("sealed", ("<i>",), made_up=True)
    page = visit(replace(model, origin=origin, summaries=summaries))
    assert entered(page, [{name: value}])[0] == pytest.approx([1 / (1 + np.exp(-1))])
    assert page.locator("img, b, i").count() == 0
    for words in (f"{name}: {value}", "at 1 site: <i>", made_up.NOTICE):
        assert words in page.inner_text("body")


def test_the_command_writes_the_page_of_a_model_with_risks(tmp_path):
    path, _ = save(tmp_path, scorecards.trial())
    written = invoke("export", path, "--format", "html").stdout
    assert written == arguendo.Model.load(path).export("html") + "\n"
    with pytest.raises(InputError, match="works out a risk"):
        arguendo.Model(scorecards.NUMBER).export("html")
