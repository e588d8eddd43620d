"""Guidance: terms that must be in or out, monotone columns, and a plain regression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from sealed_cases import alone, deal, examples_of, patients, run, with_odds

import arguendo
from arguendo_core.errors import InputError
from arguendo_core.rules.wording import describe_body
from arguendo_core.settings.guidance import read_guidance

FRAME = patients(1500)[0]


def worded(model):
    return {describe_body(rated.rule.body, model.schema): rated for rated in model.rules}


def test_named_predictors_give_the_coefficients_and_errors_of_statsmodels():
    frame = patients(900)[0].assign(dose=lambda f: np.exp(f.dose) / 100)
    frame = frame[frame.ward != "annex"].reset_index(drop=True)
    guidance = {"include": ["age", "dose", "ward", "smoker is yes"], "search": False}
    model, metrics = run(*deal(frame, 3), guidance=guidance)

    commonest = frame.ward.value_counts().index[0]
    formula = f"ill ~ age + dose + C(ward, Treatment({commonest!r})) + smoker"
    oracle = smf.logit(formula, frame.assign(ill=(frame["class"] == "ill") * 1)).fit(disp=0)
    ours = {term.column: term for term in model.linear}
    ours |= {f"[T.{words.split()[-1]}]": rated for words, rated in worded(model).items()}
    assert len(ours) == len(oracle.params) - 1
    for name, term in ours.items():
        (key,) = (key for key in oracle.params.index if key.endswith(name))
        assert model.effects(term.weights)[0] == pytest.approx(oracle.params[key], abs=0.01)
        assert term.errors[0] == pytest.approx(oracle.bse[key], abs=0.01)
    risks = model.predict(examples_of(frame).table).probabilities[:, 0]
    assert risks == pytest.approx(oracle.predict(), abs=0.002)
    assert not model.optimistic
    assert metrics.details["stopped"] == "no_search"


def test_a_regression_matches_statsmodels_though_rare_findings_share_less_than_a_group():
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.random((250, 5)) < [0.07, 0.1, 0.15, 0.2, 0.4], columns=[*"abcde"]) * 1
    frame = with_odds(flags, flags @ [1.5, 1, 0, -0.5, 1] - 1)
    assert np.isin(flags.T @ flags, [1, 2, 3, 4]).sum() >= 4
    model, _ = run(*deal(frame, 1), guidance={"include": [*flags], "search": False})
    ill = (frame["class"] == "ill") * 1
    oracle = smf.logit("ill ~ a + b + c + d + e", flags.assign(ill=ill)).fit(disp=0)
    slopes = [model.effects(term.weights)[0] for term in model.linear]
    assert slopes == pytest.approx(oracle.params[1:].tolist(), abs=0.01)
    errors = [term.errors[0] for term in model.linear]
    assert errors == pytest.approx(oracle.bse[1:].tolist(), abs=0.01)


@pytest.mark.parametrize("doses", [(0, 1000), (0, 0.001), (10, 500), (-50_000, 50_000)])
def test_a_named_column_of_two_values_matches_statsmodels_at_any_scale(doses):
    high = np.random.default_rng(0).random(400) < 0.7
    frame = with_odds(pd.DataFrame({"dose": np.where(high, doses[1], doses[0])}), 1.5 * high - 1)
    model, _ = run(*deal(frame, 3), guidance={"include": ["dose"], "search": False})
    oracle = smf.logit("ill ~ dose", frame.assign(ill=(frame["class"] == "ill") * 1)).fit(disp=0)
    (term,), (summary,) = model.linear, model.summaries
    assert model.effects(term.weights)[0] == pytest.approx(oracle.params["dose"], rel=0.01)
    assert (summary.low, summary.typical, summary.high) == (doses[0], doses[1], doses[1])


def test_one_wild_value_does_not_stop_a_regression_early():
    frame = with_odds(FRAME[["age"]], 0.05 * (FRAME.age - 55))
    frame.loc[0] = 99_999, "ill"
    model, _ = run(*deal(frame, 1), guidance={"include": "age", "search": False})
    assert model.effects(model.linear[0].weights)[0] == pytest.approx(0.05, abs=0.008)


def test_a_penalty_is_a_ridge_on_the_log_odds():
    def fitted(penalty):
        guidance = {"include": "smoker", "search": False, "penalty": penalty}
        model = alone(FRAME, guidance=guidance).model
        return model.rules[0].errors[0]

    assert fitted(10) ** -2 - fitted(0) ** -2 == pytest.approx(10, abs=2)


def test_included_terms_stay_though_they_are_useless_and_the_search_goes_on():
    model = alone(FRAME, guidance={"include": ["Noise", "age >= 33.5 and ward is annex"]}).model
    assert "noise" in {term.column for term in model.linear}
    assert {"noise is missing", "age > 60 and smoker is yes"} <= set(worded(model))
    assert any("33.5" in words for words in worded(model))


def test_an_excluded_column_is_not_used_even_for_its_missing_values():
    frame = FRAME.copy()
    frame.loc[frame.noise.isna(), "class"] = "ill"
    model = alone(frame, guidance={"exclude": ["noise", "dose"]}).model
    assert model.tested_columns() == {"age", "smoker", "ward"}


def test_an_excluded_rule_does_not_come_back_with_another_threshold():
    model = alone(FRAME, guidance={"exclude": ["age > 60 and smoker is yes"]}).model
    assert {"age", "smoker"} <= model.tested_columns()
    assert not any("age" in words and "smoker" in words for words in worded(model))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["increasing", "decreasing"]), st.booleans())
def test_a_monotone_column_is_monotone_in_every_prediction(seed, direction, rules_only):
    rng = np.random.default_rng(seed)
    frame = patients(300, seed)[0]
    # A true effect that rises and falls, and differently for smokers.
    waves = np.sin(frame.noise.fillna(0) * rng.uniform(3, 12) + 3 * (frame.smoker == "yes"))
    frame = with_odds(frame, 2 * waves + rng.normal(0, 3) * (frame.noise.fillna(0) - 0.5), seed)
    model = alone(frame, guidance={direction: ["noise"]}, rules_only=rules_only).model
    grid = np.linspace(-0.2, 1.2, 57)
    cases = frame.loc[frame.index[:60].repeat(len(grid))].assign(noise=np.tile(grid, 60))
    cases["class"] = np.resize(["ill", "well"], len(cases))
    risks = model.predict(examples_of(cases.reset_index(drop=True)).table).probabilities[:, 0]
    steps = np.diff(risks.reshape(60, -1)) * (1 if direction == "increasing" else -1)
    assert steps.min() >= -1e-12


def test_a_monotone_column_keeps_the_effect_that_goes_its_way():
    assert "age > 60 and smoker is yes" in worded(
        alone(FRAME, guidance={"increasing": "age"}).model
    )


def test_a_named_term_that_separates_the_classes_gets_a_warning():
    frame = FRAME[:300].assign(leak=FRAME["class"][:300] + "?")
    _, metrics = run(*deal(frame, 1), guidance={"include": ["leak"], "search": False})
    assert any("do not determine the weight of: leak is" in note for note in metrics.notes)


@pytest.mark.parametrize(
    ("guidance", "message"),
    [
        ({"include": ["agee"]}, "'agee', which is not a predictor. Did you mean 'age'"),
        ({"exclude": ["class"]}, "'class', which is not a predictor"),
        ({"include": ["age > old"]}, "guidance: include: cannot read the rule"),
        ({"increasing": ["ward"]}, "categories have no order"),
        ({"search": False}, "list the predictors under include"),
        ({"include": ["age"], "exclude": ["AGE"]}, "under both include and exclude"),
        ({"include": ["30 < age <= 50"], "increasing": ["age"]}, "against increasing"),
        ({"include": ["age > 50"], "exclude": ["age"]}, "against an excluded column"),
        ({"include": ["ward", "age"]}, "--max-rules is 3"),
        ({"included": ["age"]}, "included: there is no such setting"),
    ],
)
def test_guidance_that_cannot_be_followed_is_refused_by_name(guidance, message):
    with pytest.raises(InputError, match=message):
        arguendo.learn([FRAME[:200]], "class", guidance=guidance, max_rules=3)


def test_a_file_gives_the_same_guidance_as_a_dict(tmp_path):
    path = tmp_path / "guidance.toml"
    path.write_bytes('\ufeffinclude = ["âge > 60"]\r\nincreasing = "dose"\r\n'.encode())
    assert read_guidance(path) == read_guidance({"include": ["âge > 60"], "increasing": ["dose"]})


def test_with_three_classes_a_regression_matches_statsmodels():
    frame = pd.DataFrame({"age": FRAME.age, "class": np.where(FRAME.dose > 1, "a", FRAME["class"])})
    model = alone(frame, guidance={"include": ["age"], "search": False}).model
    codes = frame["class"].map(model.schema.classes.index)
    oracle = smf.mnlogit("codes ~ age", frame.assign(codes=codes)).fit(disp=0)
    weights = np.array(model.linear[0].weights)
    assert weights[1:] - weights[0] == pytest.approx(oracle.params.loc["age"], abs=1e-4)
