"""Runs with criteria and derived columns, held to the same runs on tables edited with pandas."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo.launch.formulas import parse_formula
from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.run import execute
from arguendo_core import reading
from arguendo_core.data.flow import Flow
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import DataError, InputError, PolicyError, RunError
from arguendo_core.settings.spec import RunSpec
from support.cli import invoke

SCHEMA = {
    "where": ["age >= 18", "chol is known"],
    "columns": {
        "bmi": {"from": "weight / (height / 100) ** 2"},
        "band": {"from": "'young' if age < 50 else 'old'"},
        "weight": {"type": "ignore"},
        "height": {"type": "ignore"},
        "ill": {"from": "'yes' if grade > 0 else 'no'"},
    },
}


def table(seed, size=120):
    rng = np.random.default_rng(seed)
    age, weight = rng.integers(5, 80, size), rng.normal(75, 12, size).round(1)
    risk = (age - 45) / 15 + (weight - 75) / 12 + rng.logistic(size=size)
    return pd.DataFrame(
        {
            "age": age,
            "weight": weight,
            "height": rng.normal(170, 8, size).round(),
            "chol": np.where(rng.random(size) < 0.1, np.nan, rng.normal(220, 30, size).round()),
            "ward": np.where(age < 18, "children", rng.choice(["a", "b"], size)),
            "grade": np.digitize(risk, [0, 1, 2]),
        }
    )


def edited(rows):
    rows = rows[(rows.age >= 18) & rows.chol.notna()]
    return rows.assign(
        bmi=rows.weight / (rows.height / 100) ** 2,
        band=np.where(rows.age < 50, "young", "old"),
        ill=np.where(rows.grade > 0, "yes", "no"),
    ).drop(columns=["weight", "height", "grade"])


SITES = {"north": table(1), "south": table(2)}
EDITED = {name: edited(rows) for name, rows in SITES.items()}
POOLED = pd.concat(SITES.values(), ignore_index=True)


def flow(result):
    return [step["rows"] for step in result.metrics["flow"]]


def study(**settings):
    return StudySchema.model_validate(settings)


@pytest.fixture(scope="module")
def fitted():
    return arguendo.learn(SITES, "ill", schema=SCHEMA, formula="bmi + band + ward")


def test_a_formula_gives_the_figures_of_edited_tables(fitted):
    by_hand = arguendo.learn(EDITED, "ill", formula="bmi + band + ward")
    pd.testing.assert_frame_equal(fitted.model.terms, by_hand.model.terms)
    assert fitted.validation == by_hand.validation
    assert flow(fitted) == [240, (POOLED.age >= 18).sum(), len(edited(POOLED))]
    assert fitted.metrics["flow"][2]["criterion"] == "chol is known"


@pytest.mark.parametrize("strategy", ["sealed", "radi"])
def test_a_search_gives_the_model_of_edited_tables_and_never_sees_the_outcomes_source(strategy):
    result = arguendo.learn(SITES, "ill", schema=SCHEMA, strategy=strategy)
    by_hand = arguendo.learn(EDITED, "ill", strategy=strategy)
    pd.testing.assert_frame_equal(result.model.rules, by_hand.model.rules)
    assert any("ties them to the outcome: 'grade'" in note for note in result.metrics["notes"])


def test_a_description_and_a_validation_are_those_of_edited_tables(fitted):
    described = arguendo.describe(SITES, "ill", schema=SCHEMA).tables["by-outcome"]
    graded = {name: rows.assign(grade=SITES[name].grade) for name, rows in EDITED.items()}
    by_hand = arguendo.describe(graded, "ill").tables["by-outcome"]
    assert sorted(described.to_numpy().tolist()) == sorted(by_hand.to_numpy().tolist())
    model = arguendo.learn(EDITED, "ill", formula="bmi + band + ward").model
    new = table(3)
    scores = arguendo.validate(fitted.model, [new]).validation["overall"]
    assert scores == arguendo.validate(model, [edited(new)]).validation["overall"]
    left_out = {"excluded_rows": len(new) - len(edited(new))}
    assert fitted.model.evaluate(new) == model.evaluate(edited(new)) | left_out


def test_a_refit_and_a_validation_in_a_narrower_group_use_the_models_derivations(fitted):
    new, model = table(3), arguendo.learn(EDITED, "ill", formula="bmi + band + ward").model
    refitted = arguendo.refit(fitted.model, [new]).model.terms
    pd.testing.assert_frame_equal(refitted, arguendo.refit(model, [edited(new)]).model.terms)
    result = arguendo.validate(fitted.model, [new], schema={"where": ["band == 'old'"]})
    assert flow(result) == [120, (new.age >= 50).sum()]


def test_predict_takes_only_the_raw_columns_of_the_terms_and_scores_every_row(fitted, tmp_path):
    fitted.model.save(tmp_path)
    new = table(3).drop(columns="grade")
    new.to_csv(tmp_path / "new.csv", index=False)
    done = invoke("predict", tmp_path, tmp_path / "new.csv")
    assert f"leave out {120 - len(edited(table(3)))} of 120 rows" in done.stderr
    assert len(pd.read_csv(io.StringIO(done.stdout))) == 120
    kept = edited(table(3))
    model = arguendo.learn(EDITED, "ill", formula="bmi + band + ward").model
    risks = fitted.model.predict_proba(new.drop(columns="chol"))
    pd.testing.assert_frame_equal(risks.loc[kept.index], model.predict_proba(kept))
    with pytest.raises(DataError, match=r"no column 'height'.*derivation of 'bmi'"):
        fitted.model.predict(new.drop(columns="height"))
    shown = invoke("show", tmp_path).stdout
    assert "where age >= 18" in shown
    assert "bmi = weight / (height / 100) ** 2" in shown


def test_a_time_and_an_event_from_dates_give_the_hazard_ratios_of_edited_tables():
    rng = np.random.default_rng(0)
    age, days = rng.integers(40, 80, 150), rng.integers(1, 2000, 150)
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 700, 150), "D")
    end, died = start + pd.to_timedelta(days, "D"), rng.random(150) < age / 100
    born = start - pd.to_timedelta(age * 365, "D")
    raw = pd.DataFrame({"born": born, "start": start, "death": end.where(died), "seen": end})
    columns = {
        "time": {"from": "coalesce(death, seen) - date(start)", "unit": "years"},
        "dead": {"from": "death is known"},
        "age": {"from": "(start - born) / 365"},
        "late": {"from": "seen > '2019-01-01'"},
        "born": {"type": "ignore"},
    }
    options = {"outcome": "time", "event": "dead", "formula": "."}
    result = arguendo.learn([raw], "time", schema={"columns": columns}, **options)
    by_hand = pd.DataFrame({"age": age, "time": days / 365.25, "dead": died})
    expected = arguendo.learn([by_hand], "time", **options)
    pd.testing.assert_frame_equal(result.model.terms, expected.model.terms)
    assert result.model.unit == "years"


def test_what_is_derived_from_the_outcome_or_the_person_is_no_predictor():
    schema = study(columns={"severe": {"from": "grade > 2"}, "twin": {"from": "pid + 0"}})
    settings = {"target": "grade", "sites": ("north",), "study": schema, "person": "pid"}
    assert [*filter(RunSpec(**settings).leaves_out, ["age", "severe", "twin"])] == [
        "severe",
        "twin",
    ]
    assert not RunSpec(**settings, formula=parse_formula("severe")[0]).leaves_out("severe")
    for wrong, cause in [
        ({"formula": parse_formula("twin")[0]}, "the formula names 'twin'"),
        ({"target": "twin"}, "derived from --person"),
        ({"person": "twin"}, "--person cannot be derived"),
        ({"study": study(where=["pid == 7"])}, "no criterion"),
    ]:
        with pytest.raises(ValueError, match=cause):
            RunSpec(**settings | wrong)


def test_a_bad_cell_in_an_excluded_row_and_a_sites_own_derived_column_change_nothing(fitted):
    north = SITES["north"].astype({"weight": object, "chol": object}).assign(bmi=1)
    north.loc[north.age < 18, ["weight", "chol"]] = "refused"
    result = arguendo.learn(SITES | {"north": north}, "ill", schema=SCHEMA, formula="bmi+band+ward")
    pd.testing.assert_frame_equal(result.model.terms, fitted.model.terms)
    assert any("'bmi' that is not read" in warning for warning in result.warnings)


def test_a_likely_code_for_a_missing_value_is_not_worked_into_a_derivation():
    north = SITES["north"].copy()
    north.loc[edited(north).index[0], "weight"] = -9
    with pytest.raises(DataError, match="'weight': this number looks like a code"):
        arguendo.learn([north], "ill", schema=SCHEMA, formula="bmi")


@pytest.mark.parametrize("options", [{"formula": "bmi + band + ward"}, {"strategy": "radi"}])
def test_a_site_with_no_row_left_adds_nothing(options):
    children = table(4).assign(age=10)
    result = arguendo.learn(SITES | {"west": children}, "ill", schema=SCHEMA, **options)
    without = arguendo.learn(SITES, "ill", schema=SCHEMA, **options)
    assert str(result.model).count("\n") == str(without.model).count("\n")
    assert result.metrics["rows_total"] == without.metrics["rows_total"]
    assert not any("no values" in note for note in result.metrics["notes"])
    assert any("No row at west meets the criteria" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="minimum group size meet the criteria"):
        arguendo.learn([children], "ill", schema=SCHEMA, **options)


@pytest.mark.parametrize("sites", [1, 2])
def test_no_two_counts_of_the_flow_differ_by_less_than_a_group(sites):
    rows = POOLED.assign(n=range(240))
    where = ["n >= 2", "n >= 40", "n >= 40", "n >= 43", "n >= 60"]
    schema = {"where": where, "columns": {"n": {"type": "ignore"}}}
    parts = [rows[at::sites] for at in range(sites)]
    result = arguendo.learn(parts, "grade", outcome="number", formula="age", schema=schema)
    assert flow(result) == [None, 238, None, None, 197, 180]


def test_the_rows_of_a_few_people_are_no_group():
    rows = POOLED.assign(n=range(240), pid=[0] * 30 + [*range(1, 211)])
    schema = {"where": ["n >= 30"], "columns": {"n": {"type": "ignore"}}}
    result = arguendo.learn(
        [rows[::2], rows[1::2]],
        "grade",
        outcome="number",
        formula="age",
        schema=schema,
        person="pid",
    )
    assert flow(result) == [None, 210]


def test_a_person_is_in_one_count_of_the_flow():
    own = Flow(np.array([0, 2, 1, 0, 0, 2]), np.array([0, 0, 1, 1, 2, -1]))
    assert own.units(2).tolist() == [1, 1, 1]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_under_noise_no_cell_refuses_and_the_flow_never_rises(tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in SITES]
    for path, rows in zip(paths, SITES.values(), strict=True):
        rows = rows.astype({"age": object}).assign(pid=range(120))
        rows.loc[rows.age < 18, "age"] = "a child"
        rows.to_csv(path, index=False) if suffix == "csv" else rows.to_json(
            path, orient="records", lines=True
        )
    options = {"formula": "bmi + band", "epsilon": 50, "person": "pid"}
    steps = arguendo.learn(paths, "ill", schema=SCHEMA, **options).metrics["flow"]
    true = [240, (POOLED.age >= 18).sum(), len(edited(POOLED))]
    assert all(abs(s["rows"] - n) <= 2 * s["margin"] < 40 for s, n in zip(steps, true, strict=True))
    assert steps[0]["rows"] >= steps[1]["rows"] >= steps[2]["rows"]


def test_under_noise_a_row_reads_the_same_whatever_the_others_hold(tmp_path):
    lines = ["age,weight,height,chol,grade", "40,80,200,1,1", "17,80,200,1,0", "50,x,200,1,0"]
    odd = ["old,1,1,1,1", '30,"1,5",-9,.,2', "30,72 kg,2020-01-01,1,z", "1e999,9999,0,x,1"]
    own = study(**SCHEMA)
    schema = Schema("ill", ("no", "yes"), (Column("bmi", Kind.NUMBER),), study=own)
    for other in odd:
        (tmp_path / "t.csv").write_text("\n".join([*lines, other]))
        rows = reading.read(tmp_path / "t.csv", own, faults=reading.Faults(True)).examples(schema)
        assert rows.ids[:2].tolist() == [2, 4]
        np.testing.assert_equal(rows.table.columns["bmi"].values[:2], [20, np.nan])


def test_row_numbers_and_the_tables_digest_are_those_without_criteria():
    plain, sheet = reading.read(POOLED), reading.read(POOLED, study(**SCHEMA))
    assert sheet.digest() == plain.digest()
    assert sheet.by_row().ids.tolist() == (edited(POOLED).index + 1).tolist()


def test_a_replay_is_refused_if_an_excluded_row_has_gone():
    spec = RunSpec(target="ill", sites=("north",), strategy="describe", study=study(**SCHEMA))
    rows = pd.concat([SITES["north"], table(4).assign(age=10)], ignore_index=True)
    agent = local_agent("north", reading.read(rows, spec.study), Policy.granting("describe"))
    execute(spec, MemoryNetwork({"north": agent}))
    changed = replace(agent, open_data=lambda _: reading.read(rows[:-1], spec.study))
    with pytest.raises(RunError, match="has changed since the run began"):
        execute(spec, MemoryNetwork({"north": changed}))
    agent.ledger.close()


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ({"targets": ["ill"]}, "targets does not list 'grade', which 'ill' is derived from"),
        ({"columns": ["ill", "age", "chol"]}, "columns does not list 'grade'"),
        ({"columns": ["grade", "age"]}, "columns does not list a criterion's column 'chol'"),
        ({"columns": ["grade", "age", "chol", "bmi", "weight"]}, "does not list 'height'"),
        ({"study_schema": SCHEMA | {"where": ["age >= 19", "chol is known"]}}, "study_schema"),
    ],
)
def test_a_policy_holds_for_the_raw_columns(policy, cause):
    formula = parse_formula("bmi")[0]
    spec = RunSpec(
        target="ill", sites=("north",), epsilon=1, study=study(**SCHEMA), formula=formula
    )
    raw = ["grade", "age", "chol", "weight", "height"]
    Policy(targets=["grade"], columns=raw, study_schema=SCHEMA).check("north", spec)
    with pytest.raises(PolicyError, match=cause):
        Policy(**policy).check("north", spec)


def test_a_search_cannot_derive_from_a_column_that_the_policy_keeps_back():
    sheet = reading.read(POOLED, study(**SCHEMA), only=["age", "chol", "grade", "weight"])
    with pytest.raises(DataError, match="no column 'height'"):
        sheet.field("bmi")


def test_nested_rows_are_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text(json.dumps({"age": 30, "cars": [{"wheels": 2}]}))
    with pytest.raises(DataError, match="need flat tables"):
        reading.read(tmp_path / "t.jsonl", study(where=["age > 18"]))
