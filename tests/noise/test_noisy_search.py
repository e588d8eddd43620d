"""What the search under noise finds in made-up studies, whose true model is known."""

import numpy as np
import pandas as pd
import pytest
from noisy_cases import ill, learned, patients, study

from arguendo_core.data.table import Numbers, Table
from arguendo_core.errors import InputError
from arguendo_core.families import FAMILIES
from arguendo_core.formats import model_file
from arguendo_core.messages.queries import SetBins
from arguendo_core.model.linear import LinearTerm
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.wire.codec import encode
from arguendo_learners.sealed.search.noisy.round_numbers import cuts_between

FRAME, SCORE = patients(12_000)
SCHEMA, ROWS = study(FRAME, ill(SCORE))


def log_odds(model, table=ROWS.table):
    scores = model.scores(table)
    return scores[1] - scores[0]


def error(model):
    return np.sqrt(((log_odds(model) - SCORE) ** 2).mean())


def spent(asked, epsilon):
    return sum(getattr(question, "rho", 0) for question in asked) / rho_for(epsilon, 1e-6)


def test_it_finds_the_slope_the_rule_and_the_interaction_within_its_budget():
    asked = []
    model = learned(SCHEMA, ROWS, asked=asked).model
    assert error(model) < 0.3 * SCORE.std()
    assert "age" in {term.column for term in model.linear}
    assert {"drug", "stage"} in [set(rated.rule.body.by_column) for rated in model.rules]
    assert np.polyfit(log_odds(model), SCORE, 1)[0] == pytest.approx(1, abs=0.12)
    assert 0.99 < spent(asked, 1) <= 1
    assert model_file.loads(model_file.dumps(model)).terms == model.terms
    for rated in model.rules:
        assert abs(rated.support - rated.rule.body.covers(ROWS.table).bit_count()) < 1000


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e9, 0), (-1, 0), (1, 1940), (1, -60)])
def test_a_number_is_found_at_any_scale_with_no_range(scale, offset):
    schema, rows = study(FRAME[["age"]] * scale + offset, ill(0.1 * (FRAME.age - 60)))
    found = log_odds(learned(schema, rows).model, rows.table)
    assert np.corrcoef(found, FRAME.age)[0, 1] > 0.95


def test_dates_are_cut_at_the_start_of_a_month():
    days = np.random.default_rng(0).integers(17_000, 19_000, 6000)
    schema, rows = study(pd.DataFrame({"on": days}), ill(3.0 * (days > 18_262) - 2), dates=["on"])
    model = learned(schema, rows, rules_only=True).model
    (test,) = model.rules[0].rule.body.conditions
    assert 18_262 in (test.low, test.high)  # 1 January 2020
    assert cuts_between(18_262, 18_400, dates=True) == [18_293, 18_322, 18_353, 18_383]


def test_a_declared_range_places_a_column_that_the_noise_would_hide():
    frame, score = patients(150)
    assert "age" in learned(*study(frame, ill(score)), 0.2).unplaced
    assert "age" not in learned(*study(frame, ill(score), age={"range": (18, 99)}), 0.2).unplaced


def test_a_missing_value_that_predicts_gets_a_term():
    lacking = np.arange(len(FRAME)) % 4 == 0
    schema, rows = study(FRAME[["height"]].mask(lacking[:, None]), ill(2.0 * lacking - 1))
    found = log_odds(learned(schema, rows).model, rows.table)
    assert found[lacking].mean() - found[~lacking].mean() == pytest.approx(2, abs=0.3)


def test_five_classes():
    labels = np.where(ill(SCORE - 1) == "yes", "a", FRAME.ward)
    schema, rows = study(FRAME, labels)
    model = learned(schema, rows).model
    guessed = model.predict(rows.table).labels.codes
    assert not any(rated.errors for rated in model.rules)
    by_ward = (FRAME.ward == labels).mean()
    assert (guessed == rows.labels.codes).mean() > by_ward - 0.01


def test_the_limits_on_terms_and_conditions_hold():
    model = learned(SCHEMA, ROWS, 8, max_rules=3, max_conditions=1, rules_only=True).model
    assert (len(model.rules), model.linear) == (3, ())
    assert all(len(rated.rule.body.conditions) == 1 for rated in model.rules)


def test_balance_treats_the_classes_as_equally_common():
    schema, rows = study(FRAME, ill(SCORE - 2))
    model = learned(schema, rows, balance=True).model
    chances, sick = 1 / (1 + np.exp(-log_odds(model))), rows.labels.codes == 1
    assert model.balanced
    assert (chances[sick].mean() + chances[~sick].mean()) / 2 == pytest.approx(0.5, abs=0.04)


def test_guidance_is_kept():
    guidance = {"include": ["height", "ward is a"], "exclude": ["smoker"], "decreasing": ["age"]}
    model = learned(SCHEMA, ROWS, 4, guidance=guidance).model
    assert {"height", "ward"} <= model.tested_columns()
    assert "smoker" not in model.tested_columns()
    older = {**ROWS.table.columns, "age": Numbers(FRAME.age.to_numpy() + 7)}
    assert (log_odds(model, Table(older, ROWS.size)) <= log_odds(model)).all()


def test_an_included_term_that_goes_against_its_columns_way_is_held_at_0():
    guidance = {"include": ["age", "ward"], "decreasing": ["age"], "search": False}
    model = learned(SCHEMA, ROWS, guidance=guidance).model
    assert (model.terms, model.linear[0].column, model.linear[0].weights) == (5, "age", (0, 0))


def test_too_many_included_terms_are_refused_before_anything_is_spent():
    asked = []
    with pytest.raises(InputError, match="makes 5 terms"):
        learned(SCHEMA, ROWS, asked=asked, guidance={"include": ["age", "ward"]}, max_rules=4)
    assert not asked


def test_a_term_for_missing_values_never_takes_the_room_of_an_included_one():
    gaps = FRAME.assign(age=FRAME.age.mask(FRAME.index % 3 == 0))
    guidance = {"include": ["age", "smoker", "height is missing"], "search": False}
    for most in (3, 4):
        model = learned(*study(gaps, ill(SCORE)), guidance=guidance, max_rules=most).model
        assert (model.terms, model.tested_columns()) == (most, {"age", "smoker", "height"})


def test_an_included_number_is_a_plain_slope_beyond_the_rows_too():
    guidance = {"include": ["age"], "search": False}
    (slope,) = learned(SCHEMA, ROWS, guidance=guidance).model.linear
    assert slope.shift is None
    assert slope.low < -1000 < 1000 < slope.high


def test_a_slope_with_limits_far_beyond_the_rows_can_be_fitted_again():
    wide = LinearTerm("age", -1e5, 1e5, 60, (0, 0))
    model = learned(SCHEMA, ROWS, 4, named=[wide], guidance={"search": False}).model
    assert model.effects(model.linear[0].weights)[1] == pytest.approx(0.045, abs=0.012)


@pytest.mark.parametrize("far", [1e18, -1e18])
def test_many_values_beyond_all_that_are_looked_for_give_a_usable_model(far):
    coded = FRAME.assign(age=FRAME.age.mask(FRAME.index % 3 == 0, far))
    schema, rows = study(coded, ill(SCORE))
    model = model_file.loads(model_file.dumps(learned(schema, rows).model))
    assert np.corrcoef(log_odds(model, rows.table), SCORE)[0, 1] > 0.7
    included = learned(schema, rows, guidance={"include": ["age"]}).model
    assert np.isfinite(included.scores(rows.table)).all()


@pytest.mark.parametrize("outcome", ["class", "number"])
def test_an_included_number_with_a_long_tail_and_a_wild_value_gets_its_slope(outcome):
    rng = np.random.default_rng(2)
    dose = rng.lognormal(0, 1.2, len(SCORE))
    score, frame = 0.3 * dose - 1, pd.DataFrame({"dose": [1e9, *dose[1:]]})
    targets = {"outcomes": [rng.normal(score)]} if outcome == "number" else {"labels": ill(score)}
    guidance = {"include": ["dose"], "search": False}
    model = learned(*study(frame, **targets), 4, outcome=outcome, guidance=guidance).model
    assert model.effects(model.linear[0].weights)[-1] == pytest.approx(0.3, abs=0.04)


def test_a_column_of_0_and_1_gets_a_rule_and_so_can_have_an_interaction():
    treated, late = 1 * (FRAME.drug == "yes"), 1 * (FRAME.stage == "iii")
    schema, rows = study(pd.DataFrame({"treated": treated, "late": late}), ill(SCORE))
    for seed in range(3):
        model = learned(schema, rows, 4, seed).model
        assert not model.linear
        assert 2 in [len(rated.rule.body.conditions) for rated in model.rules]


def test_the_last_bits_of_a_float_change_no_question(monkeypatch):
    """A coordinator that resumes on another processor must ask just what it asked before."""

    def transcript():
        asked = []
        model = learned(SCHEMA, ROWS.take(np.arange(5000)), 4, asked=asked).model
        return [encode(question).packet for question in asked], model_file.dumps(model)

    exact, rng = transcript(), np.random.default_rng(0)
    for name in ("inv", "solve", "pinv"):

        def jittered(*arguments, original=getattr(np.linalg, name), **options):  # noqa: B008
            result = original(*arguments, **options)
            return result * (1 + 1e-14 * rng.normal(size=result.shape))

        monkeypatch.setattr(np.linalg, name, jittered)
    assert transcript() == exact


def test_with_no_search_it_is_a_regression_whose_errors_allow_for_the_noise():
    schema, rows = study(FRAME, ill(0.05 * (FRAME.age - 60) + (FRAME.smoker == "yes") - 1))
    guidance, misses = {"include": ["age", "smoker"], "search": False}, []
    for seed in range(6):
        model = learned(schema, rows, 0.5, seed, guidance=guidance).model
        assert (model.terms, model.optimistic) == (2, False)
        (smoker,) = model.rules
        misses.append((model.effects(smoker.weights)[1] - 1) / smoker.errors[1])
        assert model.effects(model.linear[0].weights)[1] == pytest.approx(0.05, abs=0.012)
    assert 0.3 < np.sqrt(np.mean(np.square(misses))) < 2


def test_a_models_own_terms_can_be_fitted_again():
    first = learned(SCHEMA, ROWS, 4).model
    named = [*(rated.rule.body for rated in first.rules), *first.linear]
    again = learned(SCHEMA, ROWS, 4, 1, named=named, guidance={"search": False}).model
    assert again.terms == first.terms
    assert error(again) < 0.25 * SCORE.std()


@pytest.mark.parametrize("size", [1, 12, 60])
@pytest.mark.parametrize("epsilon", [0.001, 1, 1e6])
def test_a_tiny_study_still_gives_a_usable_model(size, epsilon):
    rows = ROWS.take(np.arange(size))
    model = model_file.loads(model_file.dumps(learned(SCHEMA, rows, epsilon).model))
    assert np.isfinite(model.scores(ROWS.table)).all()


@pytest.mark.parametrize("outcome", FAMILIES)
@pytest.mark.parametrize(("size", "epsilon"), [(0, 1), (40, 0.001), (40, 4), (600, 1), (600, 1e6)])
@pytest.mark.parametrize("guidance", [{}, {"include": ["age", "stage"], "search": False}])
def test_every_outcome_is_learned_within_the_budget(outcome, size, epsilon, guidance):
    counts = np.random.default_rng(0).poisson(np.exp(SCORE))
    schema, rows = study(FRAME, outcomes=[counts, counts**0], y={"range": (0, 30)})
    if outcome == "class":
        schema, rows = SCHEMA, ROWS
    asked, settings = [], {"outcome": outcome, "guidance": guidance}
    if "event" in FAMILIES[outcome].options:
        settings["event"] = "died"
    fit = learned(schema, rows.take(np.arange(size)), epsilon, asked=asked, **settings)
    assert np.isfinite(model_file.loads(model_file.dumps(fit.model)).scores(ROWS.table)).all()
    assert all(question.rho > 0 for question in asked if not isinstance(question, SetBins))
    assert 0.4 < spent(asked, epsilon) <= 1


def test_a_number_with_one_wild_value():
    values = 500 + 100 * (SCORE + np.random.default_rng(5).normal(0, 0.5, len(SCORE)))
    schema, rows = study(FRAME, outcomes=[[1e12, *values[1:]]])
    model = learned(schema, rows, outcome="number").model
    residuals = values - model.scores(rows.table)[0]
    assert abs(residuals.mean()) < 4
    assert residuals.std() < 58  # 50 is chance's
    assert (abs(residuals) < model.family.residuals[1]).mean() == pytest.approx(0.95, abs=0.03)


def test_a_count_with_its_exposure():
    rng = np.random.default_rng(5)
    years = rng.uniform(0.5, 4, len(SCORE))
    counts = rng.poisson(years * np.exp(SCORE / 2) * rng.gamma(2, 0.5, len(SCORE)))
    schema, rows = study(FRAME.assign(years=years), outcomes=[counts, years])
    model = learned(schema, rows, outcome="count", exposure="years").model
    found = model.scores(rows.table)[0]
    assert "years" not in {term.column for term in model.linear}
    assert np.sqrt(((found - SCORE / 2) ** 2).mean()) < 0.2
    assert (years * np.exp(found)).sum() == pytest.approx(counts.sum(), rel=0.07)
    assert model.family.dispersion > 1.3


@pytest.mark.parametrize("seed", range(4))
def test_a_count_whose_few_events_the_histogram_hides_still_gets_its_rate(seed):
    frame, _ = patients(2000)
    counts = (np.arange(2000) % 100 == 0) * 1.0
    schema, rows = study(frame, outcomes=[counts])
    model = learned(schema, rows, 4, seed, outcome="count").model
    assert np.exp(model.scores(rows.table)[0]).sum() == pytest.approx(20, abs=10)


def test_a_time_to_an_event_whose_hazard_rises():
    rng = np.random.default_rng(5)
    times = 1000 * (rng.exponential(size=len(SCORE)) / np.exp(SCORE)) ** 0.5
    ends = rng.uniform(0, 2500, len(SCORE))
    schema, rows = study(FRAME, outcomes=[np.minimum(times, ends), times <= ends])
    model = learned(schema, rows, outcome="time", event="died").model
    risks = model.risks(rows.table, 700)
    assert np.abs(risks + np.expm1(-0.49 * np.exp(SCORE))).mean() < 0.05


def test_a_target_that_the_noise_hides_asks_for_a_range():
    frame, score = patients(30)
    with pytest.raises(InputError, match="`range` in the study schema"):
        learned(*study(frame, outcomes=[score]), 0.05, outcome="number")
    declared = study(frame, outcomes=[score], y={"range": (-5, 5)})
    models = [learned(*declared, 0.05, seed, outcome="number").model for seed in range(5)]
    assert max(abs(model.intercepts[0]) for model in models) < 5
