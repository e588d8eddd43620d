"""What people read of a model: its effects, curves and equation, against oracles."""

import io
import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import arguendo
from arguendo.models.listing import explanation
from arguendo.models.predicting import open_rows
from arguendo.models.scorecard import Scorecard
from arguendo.report import render
from arguendo.results.manuscript import Manuscript
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from support.effects import OUTCOMES, study

HOSTILE = "=1+<b>x</b>"
CURVED = "age + I(age^2) + log(crp) + sex * ward + sex:log(crp)"
SETTINGS = {
    "class": {"formula": CURVED},
    "number": {"formula": "rcs(age, c(45, 60, 75)) * sex + I(crp / `body mass`^2) + seen"},
    "count": {"formula": "rcs(log(crp), 3) + I(age > 65) + ward", "missing": "indicator"},
    "time": {"formula": "rcs(age, 3) + sex"},
    "classes": {"formula": "age * sex"},
    "causes": {"formula": "age + sex", "cause": "first"},
    "searched": {},
    "noisy": {"formula": "rcs(age, 3) + sex", "epsilon": 50},
}
BASES = {"classes": "class", "causes": "time", "searched": "class", "noisy": "class"}


@cache
def fitted(name):
    outcome, rng = BASES.get(name, name), np.random.default_rng(1)
    table, more = study(outcome, 600), {}
    table["crp"], table["body mass"] = rng.lognormal(1, 1, 600), rng.uniform(1, 2, 600)
    table["seen"] = (np.datetime64("2015-01-01") + rng.integers(0, 2000, 600)).astype(str)
    if name == "number":  # so that White's test rejects
        table["y"] += rng.normal(size=600) * 40 * (table.sex == "m")
    if name in ("count", "searched"):
        table.loc[::9, "crp"], table.loc[::11, "ward"] = np.nan, None
        table["ward"] = table.ward.replace("c", HOSTILE)
    if name == "count":
        table["years"], more = rng.uniform(1, 2, 600), {"exposure": "years"}
    if name == "classes":
        table["y"] = np.where(table.y, "p", rng.choice(["q", "r"], 600, p=[0.7, 0.3]))
    if name == "causes":
        table["died"] = np.where(table.died, rng.choice(["first", "second"], 600), "censored")
    sites = {"north": table[::2], "south": table[1::2]}
    return table, arguendo.learn(sites, **OUTCOMES[outcome], **SETTINGS[name], **more)


def sheet(name, table):
    written = Manuscript(fitted(name)[1]._outputs).files()[f"table-{table}.csv"]
    words = dict.fromkeys(("cause", "level", "where", "test"), "")
    return pd.read_csv(io.BytesIO(written), dtype=dict.fromkeys(words, str)).fillna(words)


def figures(name, kind, **cells):
    """The estimate and interval in the one row with these cells."""
    rows = sheet(name, "effects")
    (row,) = rows[(rows[list(cells)] == pd.Series(cells)).all(axis=1)].to_dict("records")
    return [row.get(kind + end) for end in ("", "_low", "_high")]


def contrast(fit, first, second):
    """The oracle's difference between two rows, with its interval."""
    rows = fit._transform_predict_exog(pd.DataFrame([first, second]))[0]
    change = rows[1] - rows[0]
    error = np.sqrt(change @ fit.cov_params() @ change)
    return change @ fit.params + np.array([0, -1.959964, 1.959964]) * error


PLAIN_R = """
read <- function(path)
  read.csv(path, fileEncoding = "UTF-8-BOM", check.names = FALSE, na.strings = "")
for (folder in commandArgs(TRUE)) {
  rows <- read(file.path(folder, "rows.csv"))
  terms <- subset(read(file.path(folder, "table-equation.csv")), !is.na(coefficient))
  added <- Map(function(b, code) b * eval(str2lang(code), rows),
               terms$coefficient, terms$expression)
  part <- if (!anyNA(terms$cause)) terms$cause else if (!anyNA(terms$class)) terms$class else 1
  scores <- lapply(split(added, part), Reduce, f = `+`)
  write.csv(scores, file.path(folder, "scores.csv"), row.names = FALSE)
}
"""


def incidence(baseline, ratios, time):
    """Of the first cause, by the recipe in the table's notes."""
    causes = [own for _, own in baseline.groupby("cause")]
    times = sorted({time, *baseline.time[baseline.time < time]})
    own = np.array([np.interp(times, c.time, c.cumulative_hazard) for c in causes])
    hazards = ratios.T[:, :, None] * own[:, None, :]
    whole = hazards.sum(axis=0)
    shares = np.diff(hazards[0]) / np.diff(whole).clip(1e-300)
    return (-np.diff(np.exp(-whole)) * shares).sum(axis=1)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_plain_code_gets_every_prediction_from_the_tables_alone(tmp_path):
    for name in SETTINGS:
        (folder := tmp_path / name).mkdir()
        for file, content in Manuscript(fitted(name)[1]._outputs).files().items():
            (folder / file).write_bytes(content)
        fitted(name)[0].to_csv(folder / "rows.csv", index=False)
    (tmp_path / "plain.R").write_text(PLAIN_R)
    subprocess.run(["Rscript", "plain.R", *SETTINGS], cwd=tmp_path, check=True)
    for name in SETTINGS:
        table, model = fitted(name)[0], fitted(name)[1].model
        scores = pd.read_csv(tmp_path / name / "scores.csv").to_numpy()
        if name in ("time", "causes"):
            found = incidence(sheet(name, "baseline"), np.exp(scores), 333)
            expected = model.predict_risk(table, 333)
        elif name == "classes":
            found = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
            expected = model.predict_proba(table)
        elif name in ("number", "count"):
            found, expected = np.exp(scores) if name == "count" else scores, model.predict(table)
        else:
            found, expected = 1 / (1 + np.exp(-scores)), model.predict_proba(table)[1]
        assert found.ravel() == pytest.approx(expected.to_numpy().ravel(), rel=1e-9), name


def test_curves_logarithms_and_interactions_are_the_pooled_fits_contrasts():
    table, result = fitted("class")
    usual = result.model._model.formula.case
    whole = CURVED.replace("^", "**").replace("log", "np.log")
    level = {"level": "sex: m against f", "term": "sex:ward"}
    for written, kind, cells, first, second in [
        (whole, "adjusted", {"level": "age is 40"}, {}, {"age": 40}),
        ("age + I(age**2)", "unadjusted", {"level": "age is 40"}, {}, {"age": 40}),
        ("sex", "unadjusted", {"level": "m"}, {}, {"sex": "m"}),
        (
            *(whole, "adjusted", level | {"where": f"ward is c and crp is {usual['crp']:g}"}),
            *({"ward": "c"}, {"ward": "c", "sex": "m"}),
        ),
        (
            *(whole, "adjusted", {"level": "crp: each doubling", "where": "sex is m"}),
            *({"sex": "m", "crp": 7}, {"sex": "m", "crp": 14}),
        ),
    ]:
        fit = smf.logit(f"y ~ {written}", table).fit(disp=0)
        expected = np.exp(contrast(fit, usual | first, usual | second))
        assert figures("class", kind, **cells) == pytest.approx(expected, rel=0.005), cells
    rows = sheet("class", "effects").set_index(["term", "level"]).loc["ward"].loc[list("abcd")]
    assert rows.reference.tolist() == [1, 0, 0, 0]
    assert rows.events.tolist() == table.groupby("ward").y.sum().tolist()


def test_a_quantity_of_two_columns_has_its_own_step_and_both_kinds_of_interval():
    table, _ = fitted("number")
    cubes = np.maximum(table.age.to_numpy()[:, None] - [45, 60, 75], 0) ** 3
    table = table.assign(bend=cubes @ [1, -2, 1], ratio=table.crp / table["body mass"] ** 2)
    table["days"] = pd.to_datetime(table.seen).map(pd.Timestamp.toordinal)
    model, rows = (
        smf.ols("y ~ (age + bend) * sex + ratio + days", table),
        sheet("number", "effects"),
    )
    (row,) = rows[rows.term.str.contains("mass") & (rows.test == "")].itertuples()
    step = float(re.match(r"each (\S+) more$", row.level)[1])
    expected = step * model.fit(use_t=False).conf_int().loc["ratio"].to_numpy()
    assert figures("number", "adjusted", term=row.term, test="")[1:] == pytest.approx(
        expected, 0.01
    )
    for kind, errors in ("adjusted", "nonrobust"), ("sandwich", "HC3"):
        fit = model.fit(cov_type=errors, use_t=False)
        yearly = 365.25 * fit.conf_int().loc["days"].to_numpy()
        assert figures("number", kind, term="seen", test="")[1:] == pytest.approx(yearly, 0.01)


def test_classes_are_set_against_the_commonest():
    table, result = fitted("classes")
    table = table.assign(y=table.y.map({"q": 0, "p": 1, "r": 2}))
    table["age"] -= result.model._model.formula.case["age"]
    where = f"age is {result.model._model.formula.case['age']:g}"
    for written, kind, cells in [
        ("age * sex", "adjusted", {"where": where}),
        ("sex", "unadjusted", {"level": "m"}),
    ]:
        fit = smf.mnlogit(f"y ~ {written}", table).fit(disp=0)
        for at, name in enumerate("pr"):
            ends = fit.params[at]["sex[T.m]"] + np.array([0, -1.96, 1.96]) * fit.bse[at]["sex[T.m]"]
            found = figures("classes", kind, against="q", **{"class": name}, **cells)
            assert found == pytest.approx(np.exp(ends), rel=0.005)


@pytest.mark.parametrize("name", ["class", "number", "count", "time", "classes"])
def test_a_rows_contributions_add_up_to_its_score(name):
    table, result = fitted(name)
    model = result.model._model
    card, rows = Scorecard(model), open_rows(model, table)[1]
    assert card.start == pytest.approx(model.scores(card.reference)[:, 0])
    for row in range(12):
        one = rows.take(np.array([row]))
        added = np.sum([effect.values for _, effect in card.formula.steps(one)], axis=0)
        expected = card.scale.effect(model.scores(one)[:, 0] - card.start).values
        assert added == pytest.approx(expected, abs=1e-9)
    assert "All together" in "\n".join(explanation(model, rows, 0, "Row 1"))


def test_a_spline_has_a_curve_and_a_band_for_each_level_and_its_knots():
    drawing = Manuscript(fitted("number")[1]._outputs).files()["figure-curve-1.svg"]
    root = ElementTree.fromstring(drawing)
    areas = [own.get("points").split() for own in root.findall("{*}polygon")]
    assert [len(points) > 100 for points in areas] == [True, True, False, False, False]
    places = {own.text: float(own.get("x")) for own in root.findall("{*}text")}
    assert {"sex is f", "sex is m"} <= places.keys()
    assert float(areas[3][1].split(",")[0]) == pytest.approx(places["60"], abs=0.1)


def test_a_reference_case_at_which_a_term_is_undefined_spoils_no_other():
    model = fitted("class")[1].model._model
    design = model.formula.model_copy(update={"case": {**model.formula.case, "crp": -1.0}})
    outputs = {"model.json": model_file.dumps(replace(model, formula=design))}
    manuscript = Manuscript(fitted("class")[1]._outputs | outputs)
    rows = pd.read_csv(io.BytesIO(manuscript.files()["table-effects.csv"])).set_index("level")
    assert rows.adjusted["age is 40"] == figures("class", "adjusted", level="age is 40")[0]


def test_the_notes_say_what_is_dropped_noisy_or_not_given():
    notes = {name: " ".join(sheet(name, "notes").note) for name in ("searched", "noisy", "count")}
    assert "optimistic" in notes["searched"]
    assert "a search chose the term" in notes["searched"]
    assert sheet("searched", "effects").p_value.isna().all()
    assert "ε = 50" in notes["noisy"]
    assert "A missing value counts as" in notes["count"]
    counted = sheet("count", "effects").query("term.str.contains('ward') and test == ''")
    assert sorted(counted.rows) == sorted(fitted("count")[0].ward.value_counts(dropna=False))


def test_users_text_stays_text():
    outputs = fitted("count")[1]._outputs
    assert f"'{HOSTILE}" in set(sheet("count", "effects").level)
    assert HOSTILE.encode() not in render(outputs)
    assert HOSTILE in set(fitted("count")[1].tables["effects"].level)


def test_a_run_replaces_its_own_tables_and_no_one_elses(tmp_path):
    fitted("time")[1].save(tmp_path)
    assert {"table-baseline.csv", "figure-curve-1.svg"} <= {p.name for p in tmp_path.iterdir()}
    fitted("classes")[1].save(tmp_path)
    assert not {"table-baseline.csv", "figure-curve-1.svg"} & {p.name for p in tmp_path.iterdir()}
    (tmp_path / "table-effects.csv").write_text("mine")
    with pytest.raises(InputError, match="was not written by Arguendo"):
        fitted("classes")[1].save(tmp_path)
    assert (tmp_path / "table-effects.csv").read_text() == "mine"
