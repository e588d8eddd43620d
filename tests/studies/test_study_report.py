"""A study's one report: its order, its flow figure, its methods and its checklist."""

import csv
import json
import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from arguendo.report import render, study
from arguendo_core.data import made_up
from support import reports

ANALYSES = {
    "rows": {"job": "describe"},
    "main": {"job": "formula", "formula": "age + smokes + heavy", "sites": ["east", "north"]},
    "new": {"job": "validate", "model": "main", "sites": ["south"]},
    "again": {"job": "validate", "model": "main"},
}
SCHEMA = {"where": ["age >= 30", "weight < 100"], "columns": {"heavy": {"from": "weight / 80"}}}
SHORT = {"rows": ANALYSES["rows"], "main": {"job": "formula", "formula": "age + smokes"}}


def frames():
    made = {name: reports.patients(200, at) for at, name in enumerate(("east", "north", "south"))}
    for frame in made.values():
        frame.loc[:14, "outcome"] = None
        frame.loc[15:34, "smokes"] = None
    return made


@cache
def exact():
    return reports.study(frames(), ANALYSES, schema=SCHEMA)


@cache
def noisy():
    return reports.study(frames(), ANALYSES, schema=SCHEMA, epsilon=8)


def changed(files, path, **values):
    return files | {path: json.dumps(json.loads(files[path]) | values).encode()}


def page(files):
    return study.render(files).decode().partition("<body>")[2]


def section(html, name):
    return re.search(rf'<section id="{name}".*?</section>', html, re.DOTALL)[0]


def methods(files):
    return study.extras(files)["methods.txt"].decode()


def flow(files):
    return ElementTree.fromstring(study.extras(files)["figure-flow.svg"]).find("{*}desc").text


def checklist(files):
    lines = study.extras(files)["table-tripod.csv"].decode("utf-8-sig").splitlines()
    return {row["Item"]: row for row in csv.DictReader(lines)}


def eligible(*sites):
    return pd.concat(frames()[site] for site in sites).query("age >= 30 and weight < 100")


def test_the_page_has_a_manuscripts_order_with_numbers_in_sequence_and_links_that_lead_somewhere():
    html = page(exact())
    sections = ["summary", "flow", "rows", "models", "validation", "apparent", "methods", "tripod"]
    assert re.findall(r'<section id="(\w+)"', html) == sections
    for kind in ("Table", "Figure"):
        numbers = [int(n) for n in re.findall(rf"<(?:h4|strong)>{kind} (\d+)\. ", html)]
        assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) > 3
    ids = re.findall(r' id="([^"]+)"', html)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)"', html)) <= set(ids)
    assert "heavy = weight / 80" in section(html, "flow")


def test_the_flow_has_the_counts_of_pandas_at_each_analysis_own_sites():
    told, everyone = flow(exact()), pd.concat(frames().values())
    adults, kept = len(everyone.query("age >= 30")), len(eligible("east", "north", "south"))
    assert (
        f"Read: 600 rows. At east, north and south. Left out: {600 - adults} rows. Not meeting: "
        f"age >= 30. Remaining: {adults} rows. Left out: {adults - kept} rows. Not meeting: "
        f"weight < 100. Eligible: {kept} rows."
    ) in told
    for sites, use in (("east", "north"), "main. Learned from"), (("south",), "new. Scored"):
        own = eligible(*sites)
        labelled = own.dropna(subset="outcome")
        assert (
            f"At {' and '.join(sites)}: {len(own)} rows. "
            f"Left out: {len(own) - len(labelled)} rows without an outcome. "
            f"Left out: {labelled.smokes.isna().sum()} rows with a missing predictor. "
            f"{use} {len(own.dropna())} rows."
        ) in told


def only(files, *names):
    return {p: own for p, own in files.items() if p == "study.json" or p.split("/")[0] in names}


def test_each_site_passes_the_criteria_once_so_that_no_counts_can_be_subtracted():
    assert flow(exact()).count("Not meeting: age >= 30") == 1
    apart = flow(only(exact(), "main", "new"))
    assert "Read: 400 rows. At east and north." in apart and "Read: 200 rows. At south." in apart
    sites = json.loads(exact()["again/metrics.json"])["sites"]
    del sites["east"]
    overlapping = flow(changed(only(exact(), "main", "again"), "again/metrics.json", sites=sites))
    assert overlapping.count("Not meeting: age >= 30") == 1


def with_steps(files, counts, margin=None):
    criteria = ["", *SCHEMA["where"]]
    steps = [
        {"criterion": criterion, "rows": rows, "margin": margin}
        for criterion, rows in zip(criteria, counts, strict=True)
    ]
    return flow(changed(only(files, "rows"), "rows/metrics.json", flow=steps))


def test_criteria_with_a_withheld_count_between_them_are_taken_together():
    kept = len(eligible("east", "north", "south"))
    both = rf"Left out: {600 - kept} rows\. [^.]*\. • age >= 30\. • weight < 100\."
    assert re.search(both, with_steps(exact(), [600, None, kept]))
    first = "Read: a withheld number of rows. At east, north and south. Left out: a withheld number"
    assert first in with_steps(exact(), [None, 598, kept])


def test_noisy_counts_are_marked_and_never_negative():
    told = with_steps(noisy(), [590, 604, 420], margin=30)
    assert "Read: about 590 ± 30 rows" in told
    assert "Left out: too few rows to show through the noise. Not meeting: age >= 30" in told
    assert "Left out: about 184 ± 30 rows" in told
    assert not re.search(r"[-−]\d", told + flow(noisy()))


def test_a_few_wild_rows_cannot_be_counted_from_the_figure():
    tables = {name: reports.patients(150, at) for at, name in enumerate("ab")}
    tables["a"].loc[0, "age"] = 90_000
    files = reports.study(tables, SHORT)
    assert json.loads(files["main/metrics.json"])["rows_wild"] is None
    assert "a withheld number of rows with a wild value" in flow(files)
    assert set(re.findall(r"\d+", flow(files))) == {"300"}
    assert set(re.findall(r"\d+", flow(only(files, "main")))) == {"299"}
    assert "far beyond all the others were left out of “main”" in methods(files)


def test_a_tiny_sites_rows_cannot_be_counted_from_an_analysis_without_it():
    tables = {"a": reports.patients(150, 0), "tiny": reports.patients(3, 1)}
    files = reports.study(tables, SHORT | {"main": SHORT["main"] | {"sites": ["a"]}})
    assert set(re.findall(r"\d+", flow(files))) == {"153"}


def test_rows_without_a_weight_are_accounted_for():
    tables = {"a": reports.patients(150, 0).assign(w=[0] * 20 + [1, 2] * 65)}
    analyses = {"main": SHORT["main"] | {"weights": "w"}}
    files = reports.study(tables, analyses, schema={"where": ["age > 0"]})
    assert "20 rows without a person or a weight. main. Learned from 130 rows." in flow(files)
    assert "weighted by “w”" in methods(files) and "sandwich" in methods(files)


def test_one_runs_report_has_the_flow_only_if_there_are_criteria():
    own = {p.removeprefix("main/"): content for p, content in only(exact(), "main").items()}
    assert "Not meeting: weight &lt; 100" in section(render(own).decode(), "flow")
    assert 'id="flow"' not in render(changed(own, "metrics.json", flow=[])).decode()


def test_scores_on_rows_that_were_learned_from_are_no_validation():
    html = page(exact())
    assert "external validation of model “main”" in section(html, "validation")
    assert "again" not in re.findall(r"<h3.*?<bdi>(\w+)", section(html, "validation"))
    assert "no fair test" in section(html, "apparent")
    unfair = only(exact(), "main", "again")
    assert 'id="validation"' not in page(unfair) and "xternal" not in page(unfair)
    assert "No validation on new rows alone was made of “main”" in methods(unfair)
    assert [checklist(files)["23a"]["Covered"] for files in (unfair, exact())] == ["no", "in part"]
    assert "AUC" not in page(only(exact(), "main"))


def test_a_saved_rival_that_was_learned_at_a_site_makes_a_comparison_there_unfair(tmp_path):
    (tmp_path / "model.json").write_bytes(exact()["main/model.json"])
    analyses = {
        "own": {"job": "formula", "formula": "age", "sites": ["south"]},
        "versus": {"job": "compare", "model": "own", "against": str(tmp_path), "sites": ["east"]},
    }
    told = methods(
        reports.study({s: frames()[s] for s in ("east", "south")}, analyses, schema=SCHEMA)
    )
    assert "and a saved model on the same rows at east. That is no fair test" in told


def test_a_saved_models_validation_is_external_only_by_the_names_in_its_file(tmp_path):
    (tmp_path / "model.json").write_bytes(exact()["main/model.json"])
    analyses = {"rows": ANALYSES["rows"], "same": {"job": "validate", "model": str(tmp_path)}}
    told = methods(reports.study({"renamed": frames()["east"]}, analyses))
    assert "Its file names only other sites" in told and "no part in learning" not in told


def test_the_methods_say_what_was_done():
    told = methods(exact())
    rows = len(eligible("east", "north").dropna())
    for sentence in (
        "criteria of eligibility (age >= 30; weight < 100)",
        f"model “main” to {rows} rows at east and north, by logistic regression.",
        "There was no penalty. Rows that lacked a predictor were left out.",
        "at south, which took no part in learning (external validation)",
        "only rehearsed",
        "no formal guarantee of privacy",
        "nor were the sums for “new”",
    ):
        assert sentence in told
    assert not re.search("differentially|approved|search|stayed at its site", told)
    assert re.search(r"digest is [0-9a-f]{64}\.", told)
    deployed = methods(changed(exact(), "study.json", deployed=True, approved_by=["east"]))
    assert "no row left it" in deployed and "approved beforehand at east, and" in deployed
    assert "rehearsed" not in deployed


def test_the_methods_give_the_whole_studys_bound_under_noise():
    told = methods(noisy())
    assert "for each row at a site, with ε = 8 and δ = 1e-06." in told
    rows = re.search(r"fitted to (about \d+ rows)", page(noisy()))[1]
    assert f"“main” to {rows}" in told and f"Learned from {rows}" in flow(noisy())
    assert not re.search("exact sums|no penalty|withheld", told)


@pytest.mark.parametrize(
    ("outcome", "options", "words"),
    [
        ({"outcome": "number"}, {"site_effects": True}, "linear regression, with an intercept for"),
        ({"outcome": "count"}, {"holdout": 0.3}, "quasi-Poisson regression"),
        ({"outcome": "time", "event": "died"}, {"site_effects": True}, "ties, stratified by site"),
        ({"outcome": "time", "event": "ended", "cause": "a"}, {}, "by cause-specific Cox"),
        ({"target": "ended"}, {"validate": "folds"}, "multinomial logistic regression"),
    ],
)
def test_each_outcome_has_its_own_model(outcome, options, words):
    def table(seed):
        rng = np.random.default_rng(seed)
        ended = rng.choice(["censored", "a", "b"], 90)
        own = {"age": rng.normal(60, 9, 90), "outcome": rng.poisson(9, 90) + 1, "ended": ended}
        return pd.DataFrame(own | {"died": (ended == "a") * 1})

    analyses = {"main": {"job": "formula", "formula": "age", **options}}
    files = reports.study({"a": table(1), "b": table(2)}, analyses, **outcome)
    assert words in methods(files)
    assert "Table 1. " in section(page(files), "models")


def test_a_study_that_stopped_says_which_analyses_are_missing():
    stopped = changed(only(exact(), "rows"), "study.json", ended="")
    assert re.search(r"unfinished.*main.*new.*again", section(page(stopped), "summary"))
    assert "“main”, “new” and “again” gave no results" in methods(stopped)
    assert "fitted" not in methods(stopped) and checklist(stopped)["22"]["Covered"] == "no"
    assert "unfinished" in page(only(stopped)) and "unfinished" not in page(exact())


def test_the_checklist_has_the_52_parts_of_27_items():
    items = checklist(exact())
    assert len(items) == 52
    assert {int(re.match(r"\d+", item)[0]) for item in items} == set(range(1, 28))
    assert items["6b"]["Where"] == "Flow, Methods" and items["17"]["Covered"] == "no"


def test_made_up_rows_in_any_analysis_mark_every_file():
    files = changed(exact(), "new/metrics.json", made_up=True)
    html = study.render(files).decode()
    assert "<title>MADE UP" in html and "<h1>Made up: " in html
    assert made_up.NOTICE in section(html, "methods")
    assert all(b"made up" in content.lower() for content in study.extras(files).values())
    assert "made up" not in page(exact()).lower()
