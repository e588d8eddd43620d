"""A refit keeps a model's constraints, and guidance that contradicts itself is settled or named."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import arguendo

NOISE = pytest.mark.parametrize("noise", [{}, {"epsilon": 50}], ids=["exact", "noisy"])


def study(dose=1.0, level=-1.0, size=600):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"dose": rng.normal(size=size), "alb": rng.normal(40, 4, size)}).round(1)
    rows["ward"], rows["male"] = rng.choice([*"aaabbc"], size), rng.integers(0, 2, size)
    score = level + dose * rows["dose"] + 0.2 * (rows["alb"] - 40)
    rows["y"] = np.where(rng.random(size) < expit(score), "bad", "good")
    return rows.assign(alb=rows["alb"].mask(rng.random(size) < 0.2))


def learned(noise=None, **guidance):
    return arguendo.learn([study()], target="y", guidance=guidance, **noise or {}).model


def rise(model):
    """In the risk of `bad`, from a low dose to a high one."""
    rows = study().head(2).assign(dose=[-1, 1], alb=40, ward="a", male=0)
    return np.diff(model.predict_proba(rows)["bad"])[0]


@pytest.fixture(scope="module")
def monotone():
    return learned(include=["dose", "alb"], increasing=["Dose"], exclude=["ward"], search=False)


@NOISE
@pytest.mark.parametrize("level", [-1, 1], ids=["same event", "the other class is now rarer"])
def test_a_refit_on_rows_that_fall_keeps_an_increasing_column_level(monotone, noise, level):
    assert rise(monotone) > 0.2
    refitted = arguendo.refit(monotone, [study(dose=-1, level=level)], **noise).model
    assert rise(refitted) == pytest.approx(0, abs=1e-9)


def test_constraints_outlast_a_recalibration_and_the_file(monotone, tmp_path):
    arguendo.refit(monotone, [study(level=1)], recalibrate=True).model.save(tmp_path)
    stored = json.loads((tmp_path / "model.json").read_text())["constraints"]
    assert stored == {"increasing": ["dose"], "risk_of": "bad"}
    again = arguendo.refit(arguendo.Model.load(tmp_path), [study(dose=-1)]).model
    assert rise(again) == pytest.approx(0, abs=1e-9)


def test_a_refit_may_be_given_the_other_direction(monotone):
    refit = arguendo.refit(monotone, [study(dose=-1)], guidance={"decreasing": ["dose"]})
    assert rise(refit.model) < -0.2


def test_a_refit_that_searches_leaves_out_what_was_excluded(monotone):
    rows = study()
    rows.loc[rows["ward"] == "b", "y"] = "bad"
    terms = arguendo.refit(monotone, [rows], guidance={"search": True}).model.terms
    assert not terms["formula"].str.contains("ward").any()


@NOISE
def test_an_included_column_loses_the_rules_that_are_excluded(noise):
    guidance = {"include": ["alb", "ward"], "exclude": ["alb is missing", "ward is c"]}
    terms = learned(noise, search=False, **guidance).terms
    assert [*terms.query("kind == 'rule'")["formula"]] == ["ward is b"]
    assert (terms["kind"] == "linear").sum() == 1


def test_a_refit_adds_a_column_without_its_excluded_rule():
    guidance = {"include": ["alb"], "exclude": ["alb is missing"]}
    model = learned(include=["dose"], search=False)
    terms = arguendo.refit(model, [study()], guidance=guidance).model.terms
    assert [*terms["kind"]] == ["intercept", "linear", "linear"]


@pytest.mark.parametrize(
    ("included", "other", "cause"),
    [
        ("dose>1", {"exclude": ["dose <= 1"]}, "the excluded 'dose <= 1'"),
        ("alb is known", {"exclude": ["alb is missing"]}, "the excluded 'alb is missing'"),
        ("dose > 1 and ward is b", {"exclude": ["ward is b"]}, "the excluded 'ward is b'"),
        ("dose > 1", {"exclude": ["dose"]}, "an excluded column"),
        ("male", {"exclude": ["male > 0"]}, "excluded rules that leave it no term"),
        ("dose > 0 and dose <= 1", {"increasing": ["dose"]}, "increasing or decreasing"),
    ],
)
def test_an_included_term_that_other_guidance_forbids_is_named(included, other, cause):
    with pytest.raises(arguendo.InputError, match=f"is included, against {cause}"):
        learned(include=[included], **other)


def test_a_rule_may_be_included_at_another_threshold_than_the_excluded_one():
    model = learned(include=["dose > 1"], exclude=["dose > 0"], search=False)
    assert [*model.rules["conditions"]] == ["dose > 1"]
