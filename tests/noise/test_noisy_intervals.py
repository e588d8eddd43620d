"""Named terms under noise: their intervals hold the truth, despite the noise and the clipping."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from noisy_cases import ill, learned, study

import arguendo
from arguendo_core.errors import InputError

NAMED = {"include": ["age", "treated is yes"], "search": False}
AGES = {"age": {"range": (20, 100)}}


def cohort(size, seed):
    """The old are treated more often. Treatment adds 0.7 to the score."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, size).round()
    treated = rng.normal(age, 10) > 63
    frame = pd.DataFrame({"age": age, "treated": np.where(treated, "yes", "no")})
    return frame, 0.04 * (age - 60) + 0.7 * treated, np.random.default_rng(seed + 1000)


def trial(kind, size, seed):
    """The study, its settings, and the true effect of treatment."""
    frame, score, rng = cohort(size, seed)
    if kind == "class":
        return study(frame, ill(score - 1, seed + 1000), **AGES), {}, 0.7
    times, ends = rng.exponential(np.exp(-score)), rng.uniform(0, 2, size)
    outcomes, top, effect = {
        "number": ([rng.normal(score + 5)], 10, 0.7),
        "cost": ([1000 * (score + 3) * rng.lognormal(-0.72, 1.2, size)], 200_000, 700),
        "count": ([rng.poisson(np.exp(score) * rng.exponential(size=size)), score**0], 100, 0.7),
        "time": ([np.minimum(times, ends), times < ends], 2, 0.7),
    }[kind]
    settings = {"outcome": kind.replace("cost", "number"), "event": "e" if kind == "time" else None}
    return study(frame, outcomes=outcomes, y={"range": (0, top)}, **AGES), settings, effect


def treatment(model):
    (rule,) = model.rules
    return model.effects(rule.weights)[-1], rule.errors[-1]


@pytest.mark.parametrize("kind", ["class", "number", "cost", "count", "time"])
@pytest.mark.parametrize(("size", "epsilon"), [(400, 4), (3000, 8)])
def test_intervals_cover_and_are_not_needlessly_wide(kind, size, epsilon):
    misses = []
    for seed in range(30):
        rows, settings, truth = trial(kind, size, seed)
        model = learned(*rows, epsilon, seed, guidance=NAMED, **settings).model
        effect, error = treatment(model)
        misses.append((effect - truth) / error)
    assert (np.abs(misses) < 1.96).sum() >= 26
    assert np.sqrt(np.mean(np.square(misses))) > 0.4


def test_a_skewed_cost_keeps_its_mean():
    ratios = []
    for seed in range(8):
        (schema, rows), settings, _ = trial("cost", 3000, seed)
        model = learned(schema, rows, 8, seed, guidance=NAMED, **settings).model
        ratios.append(model.scores(rows.table)[0].mean() / rows.outcomes[0].mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kind", ["class", "number", "cost", "time"])
def test_with_next_to_no_noise_nothing_is_clipped(kind):
    (schema, rows), settings, _ = trial(kind, 2000, 0)
    frame = cohort(2000, 0)[0]
    design = np.column_stack([frame.treated == "yes", frame.age]).astype(float)
    if kind == "time":
        oracle = sm.PHReg(rows.outcomes[0], design, rows.outcomes[1]).fit()
    elif kind == "class":
        oracle = sm.Logit(rows.labels.codes, sm.add_constant(design, prepend=False)).fit(disp=0)
    else:
        oracle = sm.OLS(rows.outcomes[0], sm.add_constant(design, prepend=False)).fit()
    effect, error = treatment(learned(schema, rows, 1e6, guidance=NAMED, **settings).model)
    assert effect == pytest.approx(oracle.params[0], abs=oracle.bse[0] / 3)
    assert error == pytest.approx(oracle.bse[0], rel=0.12)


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


def test_site_effects_take_away_an_effect_that_lies_between_sites():
    settings = {"epsilon": 4, "schema": CODEBOOK, "guidance": NAMED}
    tables = confounded(4, 400, 0)
    across, error = treatment(arguendo.learn(tables, "y", **settings).model._model)
    assert across > 4 * error
    model = arguendo.learn(tables, "y", site_effects=True, **settings).model._model
    within, error = treatment(model)
    assert abs(within) < 2.5 * error < 0.5
    assert model.tested_columns() == {"age", "treated"}
    offsets = [model.effects(baseline.offsets)[1] for baseline in model.site_effects.baselines]
    assert offsets == pytest.approx([-1.5, -0.5, 0.5, 1.5], abs=0.45)


def test_sites_too_small_to_show_their_baselines_widen_the_interval():
    settings = {"epsilon": 4, "schema": CODEBOOK, "guidance": NAMED, "site_effects": True}
    model = arguendo.learn(confounded(20, 10, 0), "y", **settings).model._model
    within, error = treatment(model)
    assert abs(within) < 1.96 * error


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
