"""Default models that an expert would sign, on tables whose truth is planted."""

import numpy as np
import pandas as pd
import pytest
from sealed_cases import alone, examples_of, with_odds

import arguendo


def joined(model):
    return [rated.rule.body for rated in model.rules if len(rated.rule.body.by_column) > 1]


def own_columns(model):
    lone = (r.rule.body.by_column for r in model.rules if len(r.rule.body.by_column) == 1)
    return {name for tested in lone for name in tested} | {term.column for term in model.linear}


def log_odds(model, frame):
    classes = np.resize(["ill", "well"], len(frame))
    ill, well = model.scores(examples_of(frame.assign(**{"class": classes})).table)
    return ill - well


def flags(rows, seed, share=0.4):
    drawn = np.random.default_rng(seed).random((rows, 3)) < share
    return pd.DataFrame(drawn * 1, columns=["a", "b", "c"])


@pytest.mark.parametrize("seed", range(3))
def test_effects_that_add_up_give_no_joined_rule(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(1500, 4)).round(2), columns=[*"abcd"])
    frame = with_odds(x, (x > 0.5) @ np.full(4, 1.2) - 2.5, seed)
    model = alone(frame).model
    assert not joined(model)
    assert own_columns(model) == {*"abcd"}


def test_a_real_interaction_enters_beside_its_columns_own_effects():
    x = flags(4000, 0)
    model = alone(with_odds(x, 0.4 * x.a + 0.4 * x.b + 1.5 * x.a * x.b - 1.5)).model
    assert [set(body.by_column) for body in joined(model)] == [{"a", "b"}]
    assert own_columns(model) >= {"a", "b"}


def test_a_pure_interaction_needs_no_own_effects():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)).round(2), columns=[*"abc"])
    truth = np.where((x.a > 0) ^ (x.b > 0), 2, -2)
    model = alone(with_odds(x, truth)).model
    assert np.mean(np.sign(log_odds(model, x)) == np.sign(truth)) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_a_risk_that_rises_with_age_at_two_paces_never_falls_on_a_birthday(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"age": rng.integers(40, 91, 5000), "sick": rng.integers(0, 2, 5000)})
    truth = np.where(x.sick, 0.5 + 0.03 * (x.age - 65), -1.5 + 0.11 * (x.age - 65))
    model = alone(with_odds(x, truth, seed)).model
    for sick in (0, 1):
        curve = log_odds(model, pd.DataFrame({"age": range(40, 91), "sick": sick}))
        assert np.diff(curve).min() >= 0
        assert curve[-1] > curve[0] + 0.5


def test_a_u_shape_keeps_both_its_arms():
    x = pd.DataFrame({"bmi": np.random.default_rng(0).uniform(15, 45, 4000).round(1)})
    model = alone(with_odds(x, 0.2 * np.abs(x.bmi - 24) - 2)).model
    thin, usual, heavy = log_odds(model, pd.DataFrame({"bmi": [16, 24, 40]}))
    assert (thin - usual, heavy - usual) == pytest.approx((1.6, 3.2), abs=0.6)
    assert not any(term.reverses for term in (*model.rules, *model.linear))


def test_idle_copies_of_a_predictor_get_no_weight_against_their_crude_effect():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        common = rng.normal(size=(600, 1))
        x = pd.DataFrame(common + rng.normal(size=(600, 12))).add_prefix("x").round(2)
        model = alone(with_odds(x, 0.5 * x.iloc[:, :5].sum(axis=1), seed)).model
        assert len(model.linear) >= 5
        assert all(model.effects(term.weights)[0] > 0 for term in model.linear)


def confounded(rows=3000):
    """The sicker are treated more often, and the treatment lowers their score by 1."""
    rng = np.random.default_rng(0)
    severity = rng.normal(size=rows).round(2)
    treated = rng.logistic(size=rows) < 2 * severity - 0.5
    frame = pd.DataFrame({"severity": severity, "treated": np.where(treated, "yes", "no")})
    return frame, 1.8 * severity - treated - 0.5


def test_simpsons_paradox_survives_and_every_output_says_so(tmp_path):
    frame = with_odds(*confounded())
    crude = (frame["class"] == "ill").groupby(frame.treated).mean()
    assert crude["yes"] > crude["no"] + 0.1
    result = arguendo.learn([frame[::2], frame[1::2]], "class")
    result.save(tmp_path)
    model = arguendo.Model.load(tmp_path / "model.json")
    cases = pd.DataFrame({"severity": 0.0, "treated": ["no", "yes"]})
    assert np.diff(log_odds(model._model, cases))[0] == pytest.approx(-1, abs=0.25)
    summary = " ".join(result.metrics["notes"])
    for output in (str(model), summary, (tmp_path / "report.html").read_text()):
        words = " ".join(output.split())
        assert "A reversal: taken alone" in words
        assert "goes with a higher risk of ill. Among rows that are alike" in words
    assert [rated.reverses for rated in model._model.rules] == [True]
    assert not any(term.reverses for term in model._model.linear)


def test_a_suppressor_of_a_number_survives_and_is_named():
    rng = np.random.default_rng(0)
    height = rng.normal(size=600)
    frame = pd.DataFrame({"height": height, "weight": height + 0.6 * rng.normal(size=600)}).round(2)
    frame["pressure"] = 2 * frame.weight - frame.height + rng.normal(size=600)
    assert frame.corr().pressure.height > 0.3
    notes = arguendo.learn([frame], "pressure", outcome="number").metrics["notes"]
    (note,) = (note for note in notes if note.startswith("A reversal"))
    assert "a rise in height" in note and "weight" not in note
    assert "a higher pressure" in note and "it is lower" in note


def test_a_named_term_is_neither_charged_nor_marked_for_a_reversal():
    guidance = {"include": ["severity", "treated"], "search": False}
    model = alone(with_odds(*confounded(600)), guidance=guidance).model
    assert model.terms == 2
    assert not any(term.reverses for term in (*model.rules, *model.linear))
