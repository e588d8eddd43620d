"""`arguendo refit`, against regressions on the pooled rows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import arguendo
from arguendo import InputError, Model
from arguendo_core.model.model import Origin, RuleModel
from arguendo_core.model.training import PrivacyBound
from support.cli import invoke
from support.models import save, schema_of
from support.scorecards import COUNT, NUMBER, TIME, trial

GIVEN = trial(origin=Origin("sealed", ("north",)), optimistic=True)


def patients(rows=1500):
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": generator.integers(15, 90, rows),
            "dose": generator.choice([1, 2, 4, 8, 30, 100, np.nan], rows),
            "drug": generator.choice(["old", "new"], rows),
            "sugar": generator.integers(60, 170, rows),
            "years": generator.integers(1, 4, rows),
        }
    )


ROWS = patients()
SCORES = logit(Model(GIVEN).predict_proba(ROWS)["yes"])
# These sites have more events than the model expects, and its effects are too strong for them.
EVENTS = np.random.default_rng(1).random(len(ROWS)) < expit(0.5 + 0.6 * SCORES)
ROWS["class"] = np.where(EVENTS, "yes", "no")


def sites(rows=ROWS):
    return {"east": rows[::2], "west": rows[1::2]}


def test_every_weight_is_that_of_a_regression_on_the_models_terms():
    terms = pd.DataFrame(
        {
            "intercept": 1,
            "drug is new": ROWS.drug == "new",
            "sugar > 100": ROWS.sugar > 100,
            "sugar > 140": ROWS.sugar > 140,
            "age > 60 and drug is old": (ROWS.age > 60) & (ROWS.drug == "old"),
            "dose is missing": ROWS.dose.isna(),
            "age - 50": ROWS.age.clip(20, 80) - 50,
            "ln(dose / 4)": np.log(ROWS.dose.clip(1, 64) / 4).fillna(0),
        }
    )
    expected = sm.Logit(EVENTS, terms.astype(float)).fit(disp=0)
    model = arguendo.refit(Model(GIVEN), sites(), guidance={"penalty": 0}).model
    found = model.terms.set_index("formula")
    assert dict(found.coefficient) == pytest.approx(dict(expected.params), abs=0.01)
    assert dict(found.standard_error) == pytest.approx(dict(expected.bse), abs=0.01)
    assert "at 1 site: north\nRefitted at 2 sites: east, west" in str(model)
    assert "optimistic" in str(model)


def test_recalibration_is_a_regression_on_the_models_score(tmp_path):
    files = [tmp_path / f"{name}.csv" for name in sites()]
    for file, rows in zip(files, sites().values(), strict=True):
        rows.to_csv(file, index=False)
    path, out = save(tmp_path, GIVEN)[0], tmp_path / "out"
    result = invoke("refit", path, *files, "--recalibrate", "--in-process", "--out", out)
    assert result.exit_code == 0, result.stderr
    expected = sm.Logit(EVENTS, sm.add_constant(SCORES)).fit(disp=0)
    risks = Model.load(out).predict_proba(ROWS)["yes"]
    assert risks.tolist() == pytest.approx(expected.predict().tolist(), abs=0.002)
    assert f"multiplied by {expected.params['yes']:.2f}" in " ".join(result.stdout.split())
    refits = json.loads((out / "model.json").read_text())["refits"]
    assert refits == [{"sites": ["east", "west"], "recalibrated": True}]


def test_guidance_drops_a_column_that_the_sites_lack_and_adds_another():
    given = replace(
        GIVEN,
        schema=schema_of(
            dict.fromkeys(["age", "dose", "sugar", "years"], "number") | {"drug": "category"}
        ),
    )
    guidance = {"exclude": ["sugar", "dose"], "include": ["years >= 2"]}
    result = arguendo.refit(Model(given), sites(ROWS.drop(columns="sugar")), guidance=guidance)
    assert set(result.model.terms.formula) == {
        *("intercept", "age - 50", "years >= 2"),
        *("drug is new", "age > 60 and drug is old"),
    }


def test_a_refit_with_noise_records_its_own_bound():
    shown = str(arguendo.refit(Model(GIVEN), sites(), epsilon=8).model)
    assert "Refitted with differential privacy (ε = 8" in shown
    assert "Learned with" not in shown
    assert "age, each 10 more, from 20 to 80" in shown


def test_an_exact_refit_of_a_private_model_claims_no_bound():
    learned = replace(GIVEN, origin=Origin("sealed", ("north",), privacy=PrivacyBound(1, 1e-6)))
    private = arguendo.refit(Model(learned), sites(), epsilon=8).model
    result = arguendo.refit(private, sites())
    assert result.metrics["privacy"]["epsilon"] is None
    assert "differential privacy" not in str(result.model)


@pytest.mark.parametrize("recalibrate", [False, True])
@pytest.mark.parametrize("model", [NUMBER, COUNT, TIME], ids=["number", "count", "time"])
def test_any_outcome_gets_the_effects_of_its_new_sites(model, recalibrate):
    generator, rows = np.random.default_rng(2), ROWS.drop(columns="class")
    means = Model(model).predict(rows.assign(years=1))
    if model is NUMBER:
        rows["y"] = 7 + means / 2 + generator.normal(0, 3, len(rows))
    elif model is COUNT:
        rows["y"] = generator.poisson(rows.years * 2 * means**0.5)
    else:
        times = np.ceil(generator.exponential(300 / means**0.5))
        rows["y"], rows["died"] = np.minimum(times, 700), 1 * (times < 700)
    refitted = arguendo.refit(Model(model), sites(rows), recalibrate=recalibrate).model
    halved = Model(model).terms.coefficient[1:] / 2
    assert refitted.terms.coefficient[1:].tolist() == pytest.approx(halved.tolist(), rel=0.3)
    if model is not NUMBER:
        assert refitted.evaluate(rows)["observed_expected"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("model", "rows", "settings", "reason"),
    [
        (RuleModel(schema_of({}), (), "no"), ROWS, {}, "sealed strategy"),
        (trial(rules=(), linear=()), ROWS, {}, "no term left"),
        (GIVEN, ROWS, {"recalibrate": True, "guidance": {"penalty": 1}}, "takes no guidance"),
        (GIVEN, ROWS.drop(columns="age"), {}, "offers no column 'age'"),
        (
            GIVEN,
            ROWS.assign(**{"class": np.where(EVENTS, "no", "yes")}),
            {"recalibrate": True},
            "do not go with the outcome",
        ),
    ],
)
def test_what_cannot_be_refitted_is_refused(model, rows, settings, reason):
    with pytest.raises(InputError, match=reason):
        arguendo.refit(Model(model), sites(rows), **settings)


def test_the_edited_model_is_not_overwritten(tmp_path):
    path, rows = save(tmp_path, GIVEN)
    before = path.read_bytes()
    result = invoke("refit", tmp_path, rows, "--out", tmp_path)
    assert (result.exit_code, path.read_bytes()) == (2, before)
    assert "another --out" in result.stderr
