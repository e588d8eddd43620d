"""Named terms, site effects and recalibration under noise. Their intervals are in tests/truth."""

import numpy as np
import pandas as pd
import pytest
from noisy_cases import ill, learned, study

import arguendo
from arguendo_core.errors import InputError

NAMED = {"include": ["age", "treated is yes"], "search": False}


def cohort(size, seed):
    """The old are treated more often. Treatment adds 0.7 to the score."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, size).round()
    treated = rng.normal(age, 10) > 63
    frame = pd.DataFrame({"age": age, "treated": np.where(treated, "yes", "no")})
    return frame, 0.04 * (age - 60) + 0.7 * treated, np.random.default_rng(seed + 1000)


CODEBOOK = {
    "columns": {
        "age": {"type": "number", "range": [20, 100]},
        "treated": {"categories": ["no", "yes"]},
        "y": {"categories": ["no", "yes"]},
    }
}


def confounded(sites, size, seed):
    """Both treatment and outcome follow the site, and within one the treatment does nothing."""
    rng, levels = np.random.default_rng(seed), np.linspace(-1.5, 1.5, sites)
    return {
        f"s{number:02}": pd.DataFrame(
            {
                "age": rng.normal(60, 10, size).round(),
                "treated": ill(np.full(size, level), rng),
                "y": ill(np.full(size, level), rng),
            }
        )
        for number, level in enumerate(levels)
    }


def test_a_search_with_site_effects_publishes_no_term_about_a_site():
    tables = confounded(3, 1500, 0)
    result = arguendo.learn(tables, "y", epsilon=4, schema=CODEBOOK, site_effects=True, max_rules=1)
    assert result.model._model.terms <= 1
    assert len(result.model._model.site_effects.baselines) == 3
    assert any("no signal was established" in note for note in result.metrics["notes"])


def test_recalibration_finds_a_new_level_and_scale():
    def sites(seed, level, scale):
        frame, score, _ = cohort(4000, seed)
        table = frame.assign(y=ill(level + scale * score, seed + 1))
        return {"north": table[:2000], "south": table[2000:]}

    given = arguendo.learn(sites(0, 0, 2), "y", schema=CODEBOOK, guidance=NAMED).model
    new = sites(5, -1, 1)
    model = arguendo.refit(given, new, recalibrate=True, epsilon=4).model._model
    old = given._model
    factor = treatment_weight(model) / treatment_weight(old)
    assert factor == pytest.approx(0.5, abs=0.12)
    assert model.linear[0].weights[1] / old.linear[0].weights[1] == pytest.approx(factor, rel=0.02)
    table = pd.concat(new.values())
    risks = arguendo.Model(model).predict_proba(table)["yes"]
    assert risks.mean() == pytest.approx((table.y == "yes").mean(), abs=0.02)


def treatment_weight(model):
    return model.effects(model.rules[0].weights)[1]


def test_a_named_slope_is_shown_in_steps_that_suit_its_rows():
    frame, score, _ = cohort(2000, 0)
    table = frame.assign(y=ill(score))
    model = arguendo.learn([table], "y", epsilon=4, schema=CODEBOOK, guidance=NAMED).model
    assert "age, each 10 more  " in str(model)


def test_a_fit_stops_early_if_the_noise_hides_every_named_column():
    frame, score, _ = cohort(30, 0)
    asked, guidance = [], {"include": ["age"], "search": False}
    with pytest.raises(InputError, match="hid the values of 'age'"):
        learned(*study(frame, ill(score)), 0.05, asked=asked, guidance=guidance)
    assert not any(hasattr(question, "predictor") for question in asked)
