"""What the report says, against the files that it was made from."""

import html
import json
import math
import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from scipy.stats import binomtest

from arguendo.report import figures, render
from arguendo.report.scores import Overall
from arguendo_core.data.conditions import Interval, Values
from arguendo_core.data.schema import Column, Kind
from arguendo_core.formats import model_file
from arguendo_core.model.model import Combination, RatedRule
from arguendo_core.rules.rule import Conjunction, Remainder, Rule
from arguendo_core.settings.spec import STRATEGIES
from support import reports


def words(markup):
    markup = re.sub(r"</(td|th|dd|dt|div|li|summary)>|<details>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def section(files, name):
    found = re.search(rf'<section id="{name}">(.*?)</section>', render(files).decode(), re.S)
    return found and words(found[1])


def rows(files, table):
    body = re.search(rf'id="{table}".*?<tbody>(.*?)</tbody>', render(files).decode(), re.S)[1]
    return [
        [words(cell) for cell in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row, re.S)]
        for row in re.findall(r"<tr.*?</tr>", body, re.S)
    ]


def metrics(files):
    return json.loads(files["metrics.json"])


def rule(*conditions, support=10, correct=9, **rest):
    return RatedRule(Rule(Conjunction.of(conditions), "ill"), support, correct, **rest)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_and_every_kind_of_message_is_explained(strategy):
    files = reports.ordinary(strategy)
    assert re.search(rf"\w\. This is the {strategy} strategy", section(files, "summary"))
    assert [kind for kind, contents, *_ in rows(files, "kind-table") if not contents] == []
    table = "joint-table" if strategy == "sealed" else "rule-table"
    lone = rows(files, "column-table") if strategy == "sealed" else []
    lines = [*rows(files, table), *(row for row in lone if "reference" not in row)]
    assert len(lines) == metrics(files)["rules"]
    assert bool(section(files, "debate")) == (strategy in ("adi", "radi", "frugal"))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (Interval("age", 50, math.inf), "age is over 50"),
        (Interval("age", -math.inf, 50.5), "age is at most 50.5"),
        (Interval("age", 1, 2, True), "age is over 1 but at most 2 (or not recorded)"),
        (Interval("age", 0, 0, True), "age is not recorded"),
        (Interval("age", -math.inf, math.inf), "age is recorded"),
        (Interval("seen", 0, 31), "seen is after 1970-01-01 but on or before 1970-02-01"),
        (Values("ward", frozenset({"icu"})), "ward is ICU"),
        (Values("ward", frozenset("a"), True), "ward is not a"),
        (Values("ward", frozenset("abc")), "ward is a, b or c"),
        (Values("ward", frozenset("ab"), True), "ward is neither a nor b"),
    ],
)
def test_a_condition_is_in_plain_words(condition, expected):
    files = reports.ordinary("union")
    columns = (
        Column("age", Kind.NUMBER),
        Column("seen", Kind.DATE),
        Column("ward", Kind.CATEGORY, ("ICU",)),
    )
    schema = replace(model_file.loads(files["model.json"]).schema, columns=columns)
    files = reports.with_rules(files, [rule(condition)], schema=schema)
    assert rows(files, "rule-table") == [["1", expected, "ill", "10", "90%"]]


def test_a_weight_is_the_log_odds_against_the_other_class():
    files = reports.with_rules(
        reports.ordinary("union"),
        [rule(Interval("age", 50, math.inf), weights=(0.75, -0.5))],
        combination=Combination.WEIGHTED,
        intercepts=(-0.25, 0.25),
        default="well",
    )
    assert rows(files, "rule-table") == [["1", "age is over 50", "ill", "+1.25", "10", "90%"]]
    assert "well starts 0.50 ahead" in section(files, "rules")


def test_a_long_list_of_exceptions_is_cut_and_says_so():
    exceptions = tuple(Conjunction.of([Interval("age", n, n + 1)]) for n in range(20))
    body = Remainder(Conjunction.of([Interval("weight", 70, math.inf)]), exceptions)
    files = reports.with_rules(reports.ordinary("union"), [RatedRule(Rule(body, "ill"), 9, 9)])
    (line,) = rows(files, "rule-table")
    assert line[1].startswith("weight is over 70 with 20 exceptions age is over 0 but at most 1")
    assert line[1].endswith("and 12 more, which the model file lists")


def test_rules_under_the_minimum_group_are_marked_and_counted():
    rules = [rule(Interval("age", n, 99), support=n, correct=n) for n in (5, 4, 1, 0)]
    files = reports.with_rules(reports.ordinary("union"), rules)
    table = rows(files, "rule-table")
    assert ["small group" in line[1] for line in table] == [False, True, True, False]
    assert table[3][3:] == ["–", "–"]
    assert "2 rules describe fewer than 5 rows" in section(files, "summary")
    assert "fewer than 5 rows, and 1 of them a single row" in section(files, "privacy")


def test_only_a_run_that_sent_no_row_says_so():
    sealed, pooled = reports.ordinary("sealed"), reports.ordinary("centralized")
    assert "No row left its site" in section(sealed, "privacy")
    assert "not a guarantee of anonymity" in section(sealed, "privacy")
    assert "No row left" not in section(pooled, "privacy")
    # Two sites send their 90 training rows to the third.
    assert "180 rows left their site" in section(pooled, "privacy")
    assert "180 of 270 (67%)" in section(pooled, "summary")
    assert rows(pooled, "row-matrix") == [
        ["east", "", "0", "0"],
        ["north", "90", "", "0"],
        ["south", "90", "0", ""],
    ]


def test_rows_exposed_by_small_rules_are_not_passed_off_as_private():
    files = reports.ordinary("union")
    exposed = metrics(files)["rows_exposed"]
    assert exposed > 1
    assert f"{exposed} rows were exposed" in section(files, "privacy")
    assert "only rules and summary figures" not in section(files, "summary")


def test_a_minimum_group_of_one_is_not_passed_off_as_private():
    files = reports.run({"a": reports.patients(60, 0)}, strategy="union", min_group=1)
    assert metrics(files)["rows_exposed"] == 0
    assert "No row was exposed" not in section(files, "privacy")
    assert "The minimum group is 1 at a." in section(files, "privacy")
    assert "could give a row away" in section(files, "summary")


def test_the_traffic_table_adds_up_to_the_metrics():
    files = reports.ordinary("radi")
    table = re.search(r'id="link-table".*?</table>', render(files).decode(), re.S)[0]
    sizes = re.findall(r'title="([\d,]+) bytes"', table)
    total = metrics(files)["bytes_sent"] + metrics(files)["coordinator_bytes_sent"]
    assert len(sizes) == 4 * 3
    assert sum(int(size.replace(",", "")) for size in sizes) == total


def test_each_site_is_scored_against_its_own_model():
    files = reports.ordinary("radi")
    sites = metrics(files)["sites"]
    table = rows(files, "score-table")
    assert [line[0] for line in table] == list(sites)
    for name, scored, joint, own, gain, *_ in table:
        ours, theirs = (sites[name]["scores"][key]["accuracy"] for key in ("joint", "local"))
        assert (scored, joint, own) == ("30", f"{ours:.1%}", f"{theirs:.1%}")
        assert float(gain.replace("−", "-")) == pytest.approx(100 * (ours - theirs), abs=0.05)


def test_without_a_holdout_it_says_how_to_get_one():
    files = reports.ordinary("radi", 0)
    assert "--holdout 0.2" in section(files, "accuracy")
    assert "Own model" not in section(files, "accuracy")
    assert "not tested on unseen rows" in section(files, "summary")


@pytest.mark.parametrize(
    ("strategy", "privacy", "said", "unsaid"),
    [
        ("sealed", {}, ["exact sums, masked.", "leave out --exact"], "at each site"),
        ("radi", {}, ["and rows between the sites", "use the sealed strategy"], "--epsilon"),
        ("sealed", {"groups": "site"}, ["counted at each site", "may therefore be too low"], "ε"),
        ("sealed", {"groups": None, "epsilon": 4, "delta": 1e-6}, ["ε = 4"], "--exact"),
    ],
)
def test_the_protection_is_that_of_the_runs_level_of_trust(strategy, privacy, said, unsaid):
    files = reports.ordinary(strategy)
    changed = metrics(files) | {"privacy": metrics(files)["privacy"] | privacy}
    words = section(files | {"metrics.json": json.dumps(changed)}, "privacy")
    assert [phrase for phrase in said if phrase not in words] == []
    assert unsaid not in words


def test_withheld_cells_are_counted_and_never_shown_as_zero():
    files = reports.ordinary("radi")
    confusion = {"classes": ["ill", "well"], "counts": [[20, None], [6, 57]], "withheld": 7}
    files = files | {"metrics.json": json.dumps(metrics(files) | {"confusion": confusion})}
    assert rows(files, "confusion") == [["ill", "20", "–"], ["well", "6", "57"]]
    assert "7 of the 90 rows scored are not in this table" in section(files, "accuracy")


def test_a_matrix_that_was_wholly_withheld_is_not_drawn():
    files = reports.run({"a": reports.patients(40, 0)}, holdout=0.5, min_group=20)
    assert metrics(files)["confusion"]["withheld"] == 20
    assert "There is no confusion matrix to show" in section(files, "accuracy")
    assert b'id="confusion"' not in render(files)


def test_the_debate_names_who_proposed_defeated_and_accepted():
    entry = {"round": 1, "proposer": "east", "rule": "IF age > 3 THEN ill", "contested_by": []}
    entry |= {"accepted_by": ["north"], "defeated_by": ["south"]}
    files = reports.ordinary("radi") | {"debate.json": json.dumps({"total": 9, "entries": [entry]})}
    assert rows(files, "debate-table") == [
        ["1", "east", "IF age > 3 THEN ill", "Defeated by south Accepted by north"]
    ]
    assert "first proposals: 1 of 9" in section(files, "debate")


def test_merged_groups_show_each_sites_gain():
    frames = {name: reports.patients(120, seed) for seed, name in enumerate("abc")}
    merge = {"groups": {"a": "left", "b": "left", "c": "right"}, "evaluate": True}
    files = reports.run(frames, strategy="merge", merge=merge)
    units = json.loads(files["generalization.json"])["units"]
    assert [line[:2] for line in rows(files, "group-table")] == [
        ["left", "a and b"],
        ["right", "c"],
    ]
    assert {line[1] for line in rows(files, "rule-table")} == {"left", "right"}
    gains = [float(line[-1].replace("−", "-")) for line in rows(files, "unit-table")]
    assert gains == pytest.approx([unit["delta"] for unit in units.values()], abs=5e-4)


def test_a_chart_puts_each_round_on_its_scale():
    files = reports.ordinary("union")
    history = [{"round": n, "rules": rules} for n, rules in ((1, 0), (2, 25), (3, 50))]
    files = files | {"metrics.json": json.dumps(metrics(files) | {"history": history})}
    (points,) = re.findall(r'<polyline points="([^"]*)"', render(files).decode())
    # The left, middle and right of the plot, at its foot, middle and top.
    assert points.split() == ["50.0,152.0", "178.0,82.0", "306.0,12.0"]


def test_a_model_without_rules_says_what_it_predicts():
    assert "every row gets the outcome well" in section(reports.without_rules(), "rules")


@pytest.mark.parametrize("strategy", ["sealed", "radi"])
def test_one_tiny_site_with_one_class_has_a_report(strategy):
    frame = pd.DataFrame({"age": range(30, 75, 5), "outcome": "well"})
    files = reports.run({"only": frame}, strategy=strategy, holdout=0.3)
    assert "No site reported a score" in section(files, "accuracy")


def test_a_site_that_covers_a_tiny_one_is_not_said_to_have_few_rows():
    files = reports.run(
        {"a": reports.patients(90, 1), "b": reports.patients(60, 2), "c": reports.patients(3, 3)}
    )
    assert [row[1] for row in rows(files, "score-table")][1:] == [
        "Not reported: it would give away the scores of a tiny site",
        "Not reported: fewer than 5 rows to score",
    ]


def test_a_noisy_report_advises_no_option_that_noise_refuses():
    files = reports.run({"a": reports.patients(400, 1), "b": reports.patients(400, 2)}, epsilon=50)
    assert "--holdout 0.2" in section(files, "validation")
    assert "--validate" not in section(files, "validation")
    assert "Not reported" not in section(files, "accuracy")


def test_the_interval_is_wilsons():
    expected = binomtest(81, 263).proportion_ci(method="wilson")
    assert Overall(1, 263, 81 / 263, None).interval == pytest.approx(tuple(expected), abs=1e-5)


def test_rounding_never_turns_some_into_none_or_all():
    shares = (0, 0.001, 0.5, 0.999, 1)
    assert list(map(figures.percent, shares)) == ["0%", "<1%", "50%", ">99%", "100%"]


def test_the_report_loads_no_heavy_library():
    code = (
        "import sys, arguendo.report; print({'matplotlib', 'pandas', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
