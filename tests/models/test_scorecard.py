"""A model with linear terms, as `show`, `predict` and Python give it."""

import re
from dataclasses import replace
from math import exp, log

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from rich.cells import cell_len

from arguendo import InputError, Model
from arguendo.models.listing import explanation, listing
from arguendo.models.scorecard import Scorecard
from arguendo_core import bits
from arguendo_core.data.conditions import Interval
from arguendo_core.data.table import Numbers
from arguendo_core.model.linear import LinearTerm
from arguendo_core.model.model import Origin, RuleModel
from arguendo_core.model.training import (
    ColumnSummary,
    PrivacyBound,
    Refit,
    SiteBaseline,
    SiteEffects,
)
from arguendo_core.rules.wording import describe_condition
from support import tables
from support.cli import invoke
from support.models import predicted, rule, save, schema_of, weighted
from support.scorecards import among, random_scorecards, trial

HEADER = ["age", "dose", "drug", "sugar"]
# Each row's odds, from the ratios in `trial`.
ODDS = {
    ("50", "4", "old", "110"): 0.25,
    ("60", "16", "New", "100"): 0.25 * 1.3 * 1.5**2 * 0.5 / 2,
    ("95", "0.1", "old", "150"): 0.25 * 1.3**3 / 1.5**2 * 3 * 5,
    ("", "", "unseen", ""): 0.25 * 0.8 / 2,
}
RISKS = [odds / (1 + odds) for odds in ODDS.values()]
FRAME = pd.DataFrame(list(ODDS), columns=HEADER)


def cells(model):
    """Each line of the listing, split where its columns are."""
    return [re.split(r"  +", line.strip()) for line in listing(model)]


def test_a_slope_stops_at_its_limits_and_a_missing_value_adds_what_the_model_says(tmp_path):
    lines = predicted(*save(tmp_path, trial(), HEADER, ODDS))
    assert [float(line["probability_yes"]) for line in lines] == pytest.approx(RISKS, abs=1e-6)
    assert [line["rules"] for line in lines] == ["2", "1", "2 3 4", ""]


def test_a_columns_rules_add_up_to_bands_against_its_typical_value():
    shown = cells(trial())
    first = shown.index(["sugar is at most 100, or missing", "lowers × 0.50"])
    assert shown[first + 1 : first + 3] == [
        ["2", "sugar is over 100 but at most 140", "reference"],
        ["2,3", "sugar is over 140", "raises × 3.00", "40", "75%"],
    ]
    assert "a risk of 20% for class = yes" in shown[2][0]


def test_a_slope_reads_in_the_columns_own_units_with_its_interval():
    low, high = (f"{1.3 * exp(way * 1.96 * 10 * 0.01):.2f}" for way in (-1, 1))
    shown = cells(trial())
    assert ["5", "age, each 10 more, from 20 to 80", "raises × 1.30", f"{low} to {high}"] in shown
    assert ["6", "dose, each doubling, from 1 to 64", "raises × 1.50"] in shown
    assert ["dose is missing", "lowers × 0.80"] in shown


def test_a_slope_with_no_real_limits_is_read_over_the_range_of_its_column():
    linear = (LinearTerm("age", -5000, 5000, 50, (0.0, log(1.3) / 10)),)
    model = trial(linear=linear, summaries=(ColumnSummary("age", 50, 20, 80),))
    assert ["5", "age, each 10 more", "raises × 1.30"] in cells(model)


def test_the_reference_has_the_rows_that_the_other_lines_leave():
    # Of 500 rows 100 are events, and the new drug's 200 rows have 20 of them.
    assert ["drug is old", "reference", "300", "26.7%"] in cells(trial(rows=500))
    noisy = trial(rows=500, origin=Origin(privacy=PrivacyBound(1, 1e-6)))
    assert ["drug is old", "reference"] in cells(noisy)


def test_a_broken_line_has_one_step_and_a_flat_band_keeps_its_interval():
    linear = (
        LinearTerm("age", 30, 45, 30, (0.0, log(2) / 10)),
        LinearTerm("age", 45, 85, 45, (0.0, log(0.5) / 10)),
    )
    young = replace(rule("no", Interval("age", high=18), weights=(0.0, log(0.1))), errors=(0, 0))
    old = rule("yes", Interval("age", 30), weights=(0.0, 1.0))
    model = trial(rules=(young, old), linear=linear, summaries=(ColumnSummary("age", 25),))
    assert [line[:4] for line in cells(model)[5:10]] == [
        ["1", "age is at most 18", "lowers × 0.10", "0.10 to 0.10"],
        ["age is over 18 but at most 30", "reference"],
        ["2", "age is over 30", "× 2.72 down to 0.48", "8"],
        ["3", "age, within its bands, each 10 more, from 30 to 45", "raises × 2.00"],
        ["4", "age, within its bands, each 10 more, from 45 to 85", "lowers × 0.50"],
    ]


def test_the_strongest_lines_move_the_most_rows_furthest():
    # Standard deviations: 0.61 for dose, 0.39 for age, 0.34 for drug and 0.30 for sugar.
    labels = [label for label, _ in Scorecard(trial(rows=500)).strongest(3)]
    assert [label.split()[0] for label in labels] == ["dose,", "age,", "drug"]


def test_a_rule_for_the_other_class_is_read_for_the_event():
    assert ["1", "drug is new", "lowers × 0.50", "0.34 to 0.74", "200", "10%"] in cells(trial())


def test_bands_that_a_slope_runs_through_give_the_columns_whole_effect():
    step = rule("yes", Interval("age", 60), weights=(0.0, log(2)))
    shown = cells(trial(rules=(step,)))
    assert ["age is at most 60", f"× {1.3**-3:.2f} up to 1.30"] in shown
    assert ["1", "age is over 60", f"× 2.60 up to {2 * 1.3**3:.2f}", "8", "100%"] in shown


def test_a_joining_rule_that_the_typical_row_meets_is_shown_in_its_columns():
    joint = rule("no", Interval("sugar", high=200), among("drug", "old"), weights=(0.0, log(0.5)))
    shown = cells(trial(rules=(joint,), linear=(), intercepts=(0.0, 0.0)))
    assert "a risk of 33.3% for class = yes" in shown[2][0]
    assert ["sugar is over 200, or missing", "raises × 2.00"] in shown
    assert ["drug is new, any other or missing", "raises × 2.00"] in shown
    both = "IF drug is not old (or missing) and sugar > 200 (or missing)"
    assert ["1", both, "lowers × 0.50"] in shown


def test_a_count_that_is_withheld_partial_or_noisy_never_passes_for_exact():
    assert ["4", "IF age > 60 and drug is old", "raises × 5.00", "withheld"] in cells(trial())
    assert Model(trial()).rules["support"].tolist() == [200, 150, 40, pd.NA]
    partial = trial(rules=(replace(trial().rules[0], partial=True),))
    assert "200+" in str(Model(partial))
    noisy = str(Model(trial(origin=Origin(privacy=PrivacyBound(1, 1e-6)))))
    assert "~200" in noisy
    assert "ε = 1, δ = 1e-06" in noisy


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({"optimistic": True}, "intervals are optimistic"),
        ({"balanced": True}, "learned with --balance"),
        ({"site_effects": SiteEffects(log(2) / 1.96)}, "odds × 0.50 to × 2.00"),
        ({"site_effects": SiteEffects(0.1)}, "what a new site gets"),
        (
            {"site_effects": SiteEffects(1, (SiteBaseline("east", (0, log(3))),))},
            "east raises × 3.00",
        ),
        (
            {"site_effects": SiteEffects(0.1), "origin": Origin("sealed", ("east",))},
            "cannot say how much sites differ",
        ),
        ({"origin": Origin(refits=(Refit(("west",), True),))}, "Recalibrated at 1 site: west"),
    ],
)
def test_how_the_model_was_learned_is_said(changes, sentence):
    assert sentence in str(Model(trial(**changes)))
    assert sentence not in str(Model(trial()))


@pytest.mark.parametrize(
    ("classes", "shares", "event"),
    [
        (("no", "yes"), (0.3, 0.7), "yes"),
        (("0", "1"), (0.3, 0.7), "1"),
        (("not relapsed", "relapsed"), (0.3, 0.7), "relapsed"),
        (("bad", "good"), (0.05, 0.95), "bad"),
        (("<=50K", ">50K"), (0.76, 0.24), ">50K"),
    ],
)
def test_the_event_is_the_class_beside_a_no_or_else_the_rarer(classes, shares, event):
    assert replace(weighted(schema_of({}, classes), [], (0.0, 0.0)), shares=shares).event == event


def test_ordered_categories_are_named():
    columns = {"stage": {"categories": ["I", "II", "III", "IV"], "ordered": True}}
    schema = schema_of({"stage": "number"}, columns=columns)
    ranges = [
        Interval("stage", 2),
        Interval("stage", high=2.5),
        Interval("stage", 1, 2),
        Interval("stage", 1, 3),
    ]
    words = [describe_condition(test, schema).removeprefix("stage is ") for test in ranges]
    assert words == ["at least III", "at most II", "II", "II to III"]
    model = replace(
        weighted(schema, [], (0.0, 0.0)), linear=(LinearTerm("stage", 1, 4, 2, (0.0, log(2))),)
    )
    assert ["stage is II", "reference"] in cells(model)
    assert ["1", "stage, each step up, from I to IV", "raises × 2.00"] in cells(model)


def test_each_of_several_classes_gets_a_ratio_whose_quotients_are_odds_ratios():
    rules = [rule("a", Interval("x", 0), weights=(log(8), log(2), log(0.5)))]
    model = replace(weighted(tables.SCHEMA, rules, (0.0,) * 3), summaries=(ColumnSummary("x", 0),))
    assert "raises a × 4.00; lowers c × 0.25" in str(Model(model))


@settings(max_examples=30)
@given(random_scorecards)
@example(
    replace(
        weighted(
            tables.SCHEMA,
            [
                rule(
                    "a",
                    among("colour", "red"),
                    Interval("x", 1, 3),
                    Interval("y", 0, 2),
                    weights=(1.0, 0.0, 0.5),
                )
            ],
            (0.0,) * 3,
        ),
        summaries=(
            ColumnSummary("colour", categories=("red",)),
            ColumnSummary("x", 2),
            ColumnSummary("y", 1),
        ),
    )
)
def test_a_scorecard_adds_up_to_the_model(model):
    card, table = Scorecard(model), tables.GRID
    total = card.start[:, None] + np.zeros(table.size)
    for own in card.cards:
        total += own.scores(table.columns[own.column.name])
        assert sum(line.effect is None for line in own.lines) >= 1
    for line in card.joint:
        weights = model.rules[line.numbers[0] - 1].weights
        total += np.outer(weights, bits.to_mask(line.body.covers(table), table.size))
    assert total == pytest.approx(model.scores(table))
    lines = [*listing(model, 60), *explanation(model, table, 300, "Row", 60)]
    assert max(map(cell_len, lines)) <= 60


@settings(max_examples=30)
@given(random_scorecards)
def test_a_bands_line_gives_what_its_rows_get(model):
    for own in Scorecard(replace(model, linear=())).cards:
        if isinstance(own.reference, Numbers):
            values = [*own.cuts, max(own.cuts, default=0) + 1, np.nan]
            for line, effect in zip(own.lines, own.at(values), strict=False):
                assert (line.effect.values if line.effect else (0,) * 3) == pytest.approx(
                    effect.values
                )


@pytest.mark.parametrize("width", [30, 70, 100])
def test_a_terminal_gets_every_word_within_its_width(width):
    lines = list(listing(trial(), width))
    assert max(map(cell_len, lines)) <= width
    assert " ".join(lines).replace("|", "").split() == " ".join(listing(trial())).split()


def test_an_explanation_goes_from_the_reference_case_to_the_rows_risk(tmp_path):
    told = invoke("predict", *save(tmp_path, trial(), HEADER, ODDS), "--explain", 3).stdout
    assert [re.split(r"  +", line.strip())[-2:] for line in told.splitlines()[5:11]] == [
        ["IF age > 60 and drug is old", "raises × 5.00"],
        ["sugar is 150", "raises × 3.00"],
        ["dose is 0.1", "lowers × 0.44"],
        ["age is 95", "raises × 2.20"],
        ["drug is old", "no change"],
        ["All together", "raises × 15"],
    ]
    assert f"So this row has a risk of {RISKS[2]:.1%} for class = yes." in told


def test_a_balanced_model_picks_the_rare_class_but_gives_true_risks(tmp_path):
    # With classes of 9 to 1 made equal, odds of 3 to 1 are truly 1 to 3.
    model = replace(
        weighted(schema_of({"x": "number"}), [], (0.0, log(3))), balanced=True, shares=(0.9, 0.1)
    )
    files = save(tmp_path, model, ["x"], [[1]])
    (line,) = predicted(*files)
    assert (line["prediction"], line["probability_yes"]) == ("yes", "0.250000")
    assert "--balance" in invoke("predict", *files).stderr
    assert "with probability 25%" in invoke("predict", *files, "--explain", 1).stdout
    assert "a risk of 25% for class = yes" in invoke("show", files[0]).stdout


@pytest.mark.parametrize(
    ("threshold", "classes"),
    [
        ("0.2", "yes no yes no"),
        ("0.1", "yes yes yes no"),
        ("0", "yes yes yes yes"),
        ("NO=0.85", "yes yes yes no"),
    ],
)
def test_a_threshold_gives_its_class_from_that_risk_up(tmp_path, threshold, classes):
    lines = predicted(*save(tmp_path, trial(), HEADER, ODDS), "--threshold", threshold)
    assert [line["prediction"] for line in lines] == classes.split()
    assert all(line["confidence"] == line[f"probability_{line['prediction']}"] for line in lines)


def test_a_threshold_works_from_python():
    model = Model(trial())
    assert model.predict(FRAME, threshold=0.1).tolist() == ["yes", "yes", "yes", "no"]
    assert model.predict(FRAME, threshold={"no": 0.2}).tolist() == ["no"] * 4
    assert model.evaluate(FRAME.assign(**{"class": "yes"}), threshold=0.1)["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("model", "threshold", "reason"),
    [
        (trial(), 20, "from 0 to 1"),
        (trial(), "10%", "from 0 to 1"),
        (trial(), float("nan"), "from 0 to 1"),
        (trial(), "ill=0.1", "no class 'ill'"),
        (trial(), {"no": 0.1, "yes": 0.2}, "one class"),
        (weighted(tables.SCHEMA, [], (0.0,) * 3), 0.1, "needs a class"),
        (RuleModel(schema_of({}), (), "no"), 0.1, "sealed"),
    ],
)
def test_a_threshold_that_means_nothing_is_refused(model, threshold, reason):
    with pytest.raises(InputError, match=reason):
        Model(model).predict(FRAME, threshold=threshold)


def test_terms_has_every_coefficient_and_rules_keeps_its_columns():
    model = Model(trial())
    assert list(model.rules) == ["conditions", "prediction", "weight", "support", "precision"]
    terms = model.terms
    assert terms["kind"].tolist() == ["intercept", *["rule"] * 4, *["linear"] * 2]
    assert terms["formula"].tolist()[5:] == ["age - 50", "ln(dose / 4)"]
    assert terms["effect"].tolist() == pytest.approx(
        [0.125, 0.5, 2, 3, 5, 1.3**0.1, 1.5 ** (1 / log(2))]
    )
    assert terms.loc[1, ["low", "high"]].tolist() == pytest.approx([0.3379, 0.7400], abs=1e-4)
    assert terms.loc[2, ["standard_error", "low", "high"]].isna().all()


def test_a_users_text_stays_text_in_a_notebook_and_a_terminal():
    name = "<b>\x1b[2J"
    model = replace(
        weighted(schema_of({name: "number"}), [], (0.0, 0.0)),
        linear=(LinearTerm(name, 0, 1, 0, (0.0, 1.0)),),
    )
    assert "<b>" not in Model(model)._repr_html_()
    assert all(map(str.isprintable, listing(model)))
