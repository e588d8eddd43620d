from pathlib import Path

import pytest
from rich.cells import cell_len

from arguendo.models.listing import listing
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.formats import model_file
from arguendo_core.model.model import RuleModel
from support.cli import invoke
from support.models import rule, save, schema_of, weighted

FROZEN = Path(__file__).parent / "version1"


def test_a_pipe_gets_one_line_for_each_rule_with_its_figures():
    lines = invoke("show", FROZEN / "conjunction.json").stdout.splitlines()
    assert lines[:9] == [
        "3 rules for outcome: ill, well",
        "Learned by radi at 2 sites: north, south",
        "Sites left out: west",
        "",
        "1  IF age > 60.1 and pain is one of {dull, Sharp} THEN ill [support 18, precision 100%]",
        "2  IF pain is not Sharp (or missing) and seen <= 2020-01-01 THEN well "
        "[support 8, precision 87.5%]",
        "3  IF age is missing THEN ill [support 3, precision 66.7%, contested]",
        "",
        "Default, for a row that no rule covers: well",
    ]


def test_a_weight_is_the_log_odds_for_the_rules_own_class():
    shown = invoke("show", FROZEN / "weighted.json").stdout
    assert "THEN >50K [weight +2.00, support 200" in shown
    assert "THEN <=50K [weight +1.00, support 50" in shown


def test_weights_are_listed_by_class_where_one_number_would_hide_them():
    schema = schema_of({"x": "number"}, "abc")
    rules = [rule("a", weights=(2.0, 1.0, -1.0)), rule("b", weights=(0.0, 1.0, 0.0))]
    uneven, even = list(listing(weighted(schema, rules, (0.0, 0.0, 0.0))))[2:4]
    assert uneven.endswith("by class: a +2.00, b +1.00, c -1.00]")
    assert "by class" not in even


def test_a_rule_with_a_wrong_row_is_never_shown_as_perfect():
    model = RuleModel(schema_of({}), (rule("yes", support=100_000, correct=99_999),), "no")
    assert "precision over 99.9%" in "".join(listing(model))


@pytest.mark.parametrize("width", [30, 50, 80])
@pytest.mark.parametrize("kind", ["conjunction", "remainder", "pattern", "weighted"])
def test_a_narrow_terminal_gets_every_word_within_its_width(kind, width):
    model = model_file.load(FROZEN / f"{kind}.json")
    lines = list(listing(model, width))
    assert max(map(cell_len, lines)) <= width
    assert " ".join(lines).split() == " ".join(listing(model)).split()


def test_markup_and_escape_codes_are_shown_as_text(tmp_path):
    column, label = "[bold]a\x1b[2J", "\x1b]0;x\x07\n9  IF"
    tests = Values(column, frozenset({"\u202e:smile:"})), Interval("血圧", 1)
    schema = schema_of({column: "category", "血圧": "number"}, [label, "no"])
    shown = invoke(
        "show", save(tmp_path, RuleModel(schema, (rule(label, *tests),), "no"))[0]
    ).stdout
    assert r"IF [bold]a\x1b[2J is \u202e:smile: and 血圧 > 1 THEN \x1b]0;x\x07\n9  IF" in shown
    assert all(map(str.isprintable, shown.split("\n")))


def test_a_category_named_missing_is_not_taken_for_a_missing_value():
    rules = (rule("yes", Values("c", frozenset({"missing", "a, b", "c"}))),)
    shown = "".join(listing(RuleModel(schema_of({"c": "category"}), rules, "no")))
    assert 'c is one of {"a, b", c, "missing"}' in shown
