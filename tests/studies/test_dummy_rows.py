"""`arguendo dummy`: rows that suit a schema, a plan, a description and a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import tomli_w
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import arguendo
from arguendo_core import reading
from arguendo_core.data.made_up import CELL, HEADER
from support.cli import invoke

COLUMNS = {
    "patient_id": {"type": "ignore"},
    "age": {"type": "number", "range": [18, 100]},
    "creatinine": {"type": "number", "range": [0.3, 4]},
    "sex": {"categories": ["female", "male"]},
    "nyha": {"categories": ["I", "II", "III", "IV"], "ordered": True},
    "admitted": {"type": "date"},
    "died": {"categories": ["yes", "no"]},
}
SCHEMA = {"columns": COLUMNS}
STORED = Path(__file__).parents[1] / "promises/stored/0.2.0/results/described"


def pooled(schema=None, **options):
    return pd.concat(arguendo.dummy(schema, **options).values(), ignore_index=True)


def plan(formula, schema=SCHEMA, **settings):
    analysis = {"name": "main", "job": "formula", "formula": formula}
    return {"title": "A study", "schema": schema, "analysis": [analysis], **settings}


def saved(folder, schema):
    (folder / "schema.toml").write_text(tomli_w.dumps(schema))
    return ["--schema", folder / "schema.toml", "--out", folder / "dummy"]


def test_rows_honour_the_schema_at_unequal_sites_and_follow_the_seed():
    sites, rows = arguendo.dummy(SCHEMA), pooled(SCHEMA)
    assert len({len(table) for table in sites.values()}) == 3
    assert [*rows] == [HEADER, *COLUMNS]
    assert len(rows) == rows["patient_id"].nunique() == (rows[HEADER] == CELL).sum() == 1000
    assert rows["age"].dtype == "Int64"
    assert rows["age"].dropna().between(18, 100).all()
    creatinine = rows["creatinine"].dropna()
    assert creatinine.between(0.3, 4).all()
    assert creatinine.equals(creatinine.round(1))
    assert {*rows["nyha"].dropna()} == {"I", "II", "III", "IV"}
    assert rows["admitted"].dt.year.dropna().between(2010, 2030).all()
    assert 0 < rows["age"].isna().mean() < 0.08
    assert rows.equals(pooled(SCHEMA))
    assert not rows.equals(pooled(SCHEMA, seed=1))


def test_rows_from_a_schema_are_no_easier_than_a_typical_studys():
    """Skewed, unbalanced and correlated, as real columns are: all of which widens intervals."""
    rng = np.random.default_rng(0)
    z = 0.6 * rng.normal(size=4000) + 0.8 * rng.normal(size=(4, 4000))
    real = pd.DataFrame({"age": 60 + 12 * z[0], "crp": np.exp(2 + 0.8 * z[1]), "drug": z[2] > 0.5})
    real["ill"] = 1.0 * (z[3] > 0.5)
    ranges = {"age": [10, 110], "crp": [0, 200], "drug": [0, 1], "ill": [0, 1]}
    schema = {"columns": {name: {"range": ends} for name, ends in ranges.items()}}
    made = pooled(plan("age + crp + drug", schema, target="ill"), rows=4000).drop(columns=HEADER)
    errors = [
        smf.logit("ill ~ age + crp + drug", rows.astype(float)).fit(disp=0).bse[1:]
        for rows in (made, real)
    ]
    assert (errors[0] / errors[1]).between(1, 2).all()


@pytest.mark.parametrize("target", ["sex", "died"])
def test_with_no_outcome_named_any_column_has_moderate_signal(target):
    rows = pooled(SCHEMA, rows=3000).dropna()
    others = pd.get_dummies(rows[["age", "creatinine", "nyha", "sex", "died"]].drop(columns=target))
    fitted = LogisticRegression(max_iter=500).fit(others.astype(float), rows[target])
    assert 0.62 < roc_auc_score(rows[target], fitted.decision_function(others.astype(float))) < 0.85


@pytest.mark.parametrize(
    "outcome",
    [
        {"target": "ill", "person": "patient_id", "weights": "w"},
        {"target": "y", "outcome": "number"},
        {"target": "falls", "outcome": "count", "exposure": "years"},
        {"target": "days", "outcome": "time", "event": "end", "entry": "start"},
        {"target": "days", "outcome": "time", "event": "end", "cause": "relapse"},
    ],
    ids=["class", "number", "count", "entry", "causes"],
)
def test_a_plan_runs_unchanged_and_its_models_effects_come_back_from_new_rows(outcome):
    written = plan("age + sex + log(crp) + C(grade)", sites=["north", "south"], **outcome)
    sites = arguendo.dummy(written, rows=500)
    assert [*sites] == ["north", "south"]
    model = arguendo.study(written, sites)["main"].model
    again = arguendo.dummy(model=model, rows=2000, seed=1)
    refitted, terms = (
        arguendo.refit(model, again, person=outcome.get("person")).model.terms,
        model.terms,
    )
    assert (terms["coefficient"].abs() > 2 * terms["standard_error"]).any()
    slopes = refitted["kind"] != "intercept"
    errors = (refitted["coefficient"] - terms["coefficient"]) / refitted["standard_error"]
    assert errors[slopes].abs().max() < 3.5


DERIVING = {
    "where": ["18 <= age < 80", "chol is known", 'sex != "other"', "bmi < 35"],
    "columns": {
        "sex": {"categories": ["female", "male", "other"]},
        "weight": {"type": "number", "range": [20, 250]},
        "height": {"type": "number", "range": [100, 220]},
        "bmi": {"from": "weight / (height / 100) ** 2", "range": [15, 45]},
        **{name: {"type": "date"} for name in ("entered", "died", "seen")},
        "years": {"from": "coalesce(died, seen) - entered"},
        "dead": {"from": "died is known"},
    },
}
FOLLOW_UP = {"target": "years", "outcome": "time", "event": "dead"}


@pytest.mark.parametrize("schema", [DERIVING, plan("age + bmi", DERIVING, **FOLLOW_UP)])
def test_most_rows_pass_each_criterion_and_derived_values_are_plausible(schema):
    rows = pooled(schema)
    assert not {"bmi", "years", "dead"} & {*rows}
    bmi = (rows["weight"] / (rows["height"] / 100) ** 2).astype(float)
    ages, bmi = rows["age"].dropna(), bmi.dropna()
    for passed in ages.between(18, 79), rows["chol"].notna(), rows["sex"] != "other", bmi < 35:
        assert 0.85 < passed.mean() < 0.98
    assert bmi.between(15, 45).all()
    assert ((rows["died"].fillna(rows["seen"]) - rows["entered"]).dropna().dt.days > 0).all()
    assert 0.2 < rows["died"].notna().mean() < 0.6


def test_a_derived_outcome_is_learned_and_then_follows_its_description_and_model():
    written = plan("age + bmi", DERIVING, **FOLLOW_UP)
    written["analysis"].append({"name": "table", "job": "describe"})
    first = arguendo.study(written, arguendo.dummy(written))
    flow, model = [step["rows"] for step in first["main"].metrics["flow"]], first["main"].model
    assert flow == sorted(set(flow), reverse=True)
    assert flow[-1] > 1000 * 0.94**4 * 0.95**4  # four criteria, and four columns with gaps
    assert (model.terms["coefficient"].abs() > 3 * model.terms["standard_error"]).any()
    again = arguendo.dummy(written, description=first["table"], model=model, rows=2000, seed=1)
    second = arguendo.study(written, again)
    terms = second["main"].model.terms
    errors = (terms["coefficient"] - model.terms["coefficient"]) / terms["standard_error"]
    assert errors.abs().max() < 3.5
    before, after = (own["table"].description["overall"] for own in (first, second))
    assert after["columns"]["bmi"]["mean"] == pytest.approx(before["columns"]["bmi"]["mean"], 0.03)
    shares = [own["classes"]["event"] / own["rows"] for own in (before, after)]
    assert shares[1] == pytest.approx(shares[0], abs=0.05)


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    ill, crp = rng.random(3000) < 0.2, rng.lognormal(2, 0.8, 3000)
    rows = pd.DataFrame({"crp": (crp * (1 + ill)).round(1), "ill": np.where(ill, "yes", "no")})
    rows["smokes"] = np.where(rng.random(3000) < 0.15 + 0.3 * ill, "yes", "no")
    rows["blood"] = rng.choice(["A", "O", "AB"], 3000, p=[0.4, 0.599, 0.001])
    rows.loc[2000:, "smokes"] = None
    return {"north": rows[:2000], "south": rows[2000:]}


def test_rows_follow_a_descriptions_sites_gaps_and_classes(real):
    sites = arguendo.dummy(description=arguendo.describe(real, "ill"))
    assert {name: len(rows) for name, rows in sites.items()} == {"north": 2000, "south": 1000}
    assert sites["south"]["smokes"].isna().all()

    def figures(tables):
        rows = pd.concat(tables.values()).assign(smokes=lambda t: t.smokes.map({"yes": 1, "no": 0}))
        by_class = rows.groupby("ill")
        spread = by_class["crp"].agg(["size", "mean", "median", "std"])
        return spread.assign(smokes=by_class["smokes"].mean()).to_numpy(float)

    assert figures(sites) == pytest.approx(figures(real), rel=0.2)


def test_noisy_and_stored_descriptions_serve(real):
    noisy = pooled(description=arguendo.describe(real, "ill", epsilon=4))
    assert len(noisy) == pytest.approx(3000, rel=0.1)
    assert (noisy["ill"] == "yes").mean() == pytest.approx(0.2, abs=0.05)
    stored = json.loads((STORED / "description.json").read_text())["by_class"]
    means = pooled(description=STORED, rows=4000).groupby("class")["x"].mean()
    assert dict(means) == pytest.approx(
        {c: stored[c]["columns"]["x"]["mean"] for c in stored}, 0.05
    )


def test_a_models_collinearity_and_so_its_intervals_come_back():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 2000))
    rows = pd.DataFrame({"a": a, "b": 0.9 * a + 0.44 * b, "y": a - b + 2 * noise})
    model = arguendo.learn([rows], "y", outcome="number", formula="a + b").model
    real, dummy = (smf.ols("y ~ a + b", own).fit() for own in (rows, pooled(model=model)))
    assert [*dummy.bse] == pytest.approx([*real.bse], rel=0.2)


def test_files_read_back_as_the_schema_lays_them_out_and_run_no_formula(tmp_path):
    labels = ["=1+1", "+3 or more", "a;=b", "é"]
    columns = {"@sign": {"categories": labels}, "dose": {"range": [0, 2.5]}}
    layout = {"decimal": ","}
    done = invoke("dummy", *saved(tmp_path, {"columns": columns, "read": layout}), "--sites", "a,b")
    assert done.stdout.split() == [str(tmp_path / "dummy" / name) for name in ("a.csv", "b.csv")]
    content = (tmp_path / "dummy/a.csv").read_text("utf-8")
    assert not any(cell.strip('"').startswith(tuple("=+@")) for cell in content.split(";"))
    study = reading.load_study(tmp_path / "schema.toml")
    schema, examples = reading.load(tmp_path / "dummy/a.csv", "@sign", study)
    assert {*schema.classes} == {*labels}
    assert 0.1 < np.nanmean(examples.table.columns["dose"].values) < 2


def test_guesses_are_noted(caplog):
    arguendo.dummy({"columns": {"ward": {"type": "category"}, "crp": {"type": "number"}}})
    assert "'ward' are guesses. Declare `categories`" in caplog.text
    assert "'crp' are guesses. Declare `range`" in caplog.text


def test_only_dummy_rows_are_ever_replaced(tmp_path):
    command, file = ["dummy", *saved(tmp_path, SCHEMA), "--rows", 30], tmp_path / "dummy/site-2.csv"
    assert invoke(*command).exit_code == invoke(*command, "--seed", 1).exit_code == 0
    for kept in (file.read_text() + ",7,50,1,male,I,2020-01-01,no\n", "age\n50\n"):
        file.write_text(kept)
        done = invoke(*command)
        assert (done.exit_code, file.read_text()) == (2, kept)
        assert "site-2.csv holds something other than dummy rows" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sites ../a,b", "no slash"),
        ("--sites a,A", "same name"),
        ("--sites con,b", "could not have that name"),
        ("--sites 1000000000", "1 to 128 sites"),
        ("--rows 1000000000000", "too many"),
        ("--rows 1,000", "as in 1000"),
        ("--rows 2", "every site needs a row"),
        ("--rows 5,5 --sites 3", "2 numbers, for 3 sites"),
        (f"--description {STORED / 'metrics.json'}", "is not the description.json"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(tmp_path, options, message):
    done = invoke("dummy", *saved(tmp_path, SCHEMA), *options.split(maxsplit=3))
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (tmp_path / "dummy").exists()
