"""The report's section on a model with linear terms."""

import html
import re
from dataclasses import replace

from hypothesis import given, settings

from arguendo.report import render
from arguendo.report.scorecard import ScorecardView
from arguendo_core.data.conditions import Interval
from arguendo_core.formats import model_file
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.training import ColumnSummary
from support import reports
from support.models import rule, schema_of, weighted
from support.scorecards import among, random_scorecards, trial


def section(model):
    files = reports.ordinary("union") | {"model.json": model_file.dumps(model)}
    return re.search(r'<section id="rules">.*?</section>', render(files).decode(), re.S)[0]


def rows(model):
    page = re.sub(r"<svg.*?</svg>", "", section(model), flags=re.S)
    return [
        " ".join(html.unescape(re.sub(r"<[^>]*>", " ", row)).split())
        for row in re.findall(r"<tr.*?</tr>", page, re.S)
    ]


def test_columns_come_first_then_joining_rules_then_the_equation():
    shown = rows(trial())
    expected = [
        "over 140 raises × 3.00 40 75%",
        "each 10 more, from 20 to 80 raises × 1.30 1.07 to 1.58",
        "new lowers × 0.50 0.34 to 0.74 200 10%",
        "4 age is over 60 and drug is old raises × 5.00 withheld",
        "1 drug is new -0.69314718055995 0.2",
    ]
    assert [row for row in shown if row in expected] == expected


def test_a_curve_runs_between_the_limits_and_jumps_at_a_rule():
    step = rule("yes", Interval("age", 65), weights=(0.0, 1.0))
    curve = ScorecardView(trial(rules=(step,))).curves["age"]
    assert [label for _, label in curve.x_ticks] == ["20", "50", "80"]
    (left, _), _, (right, _) = curve.x_ticks
    before, after = (y for x, y in curve.points if x == left + 0.75 * (right - left))
    assert after < before  # upwards
    assert curve.y_ticks[0][1] == f"× {1.3**-3:.2f}"


def test_users_text_stays_text():
    column, value, label = (reports.HOSTILE[name] for name in ("column", "value", "target"))
    schema = schema_of({column: "number", value: "category"}, [label, "no"])
    rules = [
        rule(label, *tests, weights=(1.0, 0.0))
        for tests in ([among(value, value)], [among(value, value), Interval(column, 0)])
    ]
    model = replace(
        weighted(schema, rules, (0.0, 1.0)),
        linear=(LinearTerm(column, 0, 9, 1, (0.1, 0.0)),),
        summaries=(ColumnSummary(value, categories=(column,)),),
    )
    page = section(model)
    assert all(
        html.escape(text, False)[:20] in page and text not in page
        for text in (column, value, label)
    )


@settings(max_examples=10)
@given(random_scorecards)
def test_every_term_of_any_model_is_in_the_equation(model):
    view = ScorecardView(model)
    assert [term.number for term in view.coefficients] == list(range(model.terms + 1))
