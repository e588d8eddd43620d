"""Each site's own baseline, and the warning of terms that stand in for it."""

import numpy as np
import pandas as pd
import pytest
from sealed_cases import alone, deal, examples_of, run, with_odds
from statsmodels.discrete.conditional_models import ConditionalLogit

from arguendo_core.rules.wording import describe_body

BASELINES = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
RNG = np.random.default_rng(0)
SITE = np.arange(5000) % 5
# Simpson's paradox: men go to the sites with the high baselines, and being one does nothing.
COLUMNS = pd.DataFrame(
    {
        "sex": np.where(RNG.random(5000) < 0.1 + 0.2 * SITE, "male", "female"),
        "smoker": RNG.choice(["no", "yes"], 5000, p=[0.6, 0.4]),
    }
)
FRAME = with_odds(COLUMNS, BASELINES[SITE] + (COLUMNS.smoker == "yes"))


def test_a_default_run_warns_of_the_term_that_tells_sites_apart_and_of_no_other():
    (warning,) = (note for note in run(*deal(FRAME, SITE))[1].notes if "between sites" in note)
    assert all("sex is" in term for term in warning.split(": ")[-1].split("; "))


def test_a_column_that_is_constant_within_each_site_gets_the_warning():
    frame = FRAME.assign(sex=np.where(SITE > 2, "male", "female"))
    assert any("sex" in words for words in alone(frame, SITE).between_sites)


@pytest.mark.parametrize("sites", [2, 20])
def test_rows_that_were_dealt_at_random_give_no_warning(sites):
    assert alone(FRAME, RNG.integers(0, sites, 5000)).between_sites == ()


def test_with_site_effects_the_terms_hold_within_sites():
    model, metrics = run(*deal(FRAME, SITE), site_effects=True)
    odds = {
        describe_body(r.rule.body, model.schema): model.effects(r.weights)[0] for r in model.rules
    }
    assert odds.pop("smoker is yes") == pytest.approx(1, abs=0.15)
    assert all(abs(other) < 0.2 for other in odds.values())
    assert model.site_effects.spread == pytest.approx(BASELINES.std(ddof=1), abs=0.2)
    offsets = [model.effects(own.offsets)[0] for own in model.site_effects.baselines]
    assert offsets - np.mean(offsets) == pytest.approx(BASELINES, abs=0.25)
    assert not any("between sites" in note for note in metrics.notes)


def test_sites_that_do_not_differ_get_nearly_the_same_baseline():
    model = alone(FRAME, RNG.integers(0, 10, 5000), site_effects=True).model
    assert model.site_effects.spread < 0.15


def test_a_site_with_less_than_a_group_of_rows_counts_in_full_and_has_no_published_baseline():
    model, _ = run(*deal(FRAME[:503], [*SITE[:500], 5, 5, 5]), site_effects=True)
    assert model.rows == 503
    # One more is withheld, since the offsets balance.
    assert [own.site for own in model.site_effects.baselines] == ["s1", "s2", "s3", "s4"]


def test_differences_between_sites_are_no_signal_of_the_columns():
    frame = with_odds(COLUMNS, BASELINES[SITE])
    assert alone(frame, SITE, site_effects=True).no_signal


def test_three_classes_have_site_effects_too():
    frame = FRAME.assign(**{"class": np.where(RNG.random(5000) < 0.2, "lost", FRAME["class"])})
    model = alone(frame, SITE, site_effects=True).model
    ill, _, well = np.array([own.offsets for own in model.site_effects.baselines]).T
    assert ill - well == pytest.approx(BASELINES, abs=0.3)


def test_at_many_small_sites_the_weights_are_conditional_logistic_regressions():
    rng = np.random.default_rng(1)
    site, dose = np.arange(400) % 40, rng.normal(size=400)
    level = rng.normal(0, 1.5, 40)[site]
    frame = with_odds(pd.DataFrame({"dose": (dose + level).round(1)}), level + dose)
    guidance = {"include": ["dose"], "search": False}
    model = alone(frame, site, site_effects=True, guidance=guidance).model
    with pytest.warns(UserWarning, match="no within-group variance"):
        oracle = ConditionalLogit((frame["class"] == "ill") * 1, frame[["dose"]], groups=site).fit()
    (term,) = model.linear
    assert model.effects(term.weights)[0] == pytest.approx(oracle.params.dose, rel=0.02)
    assert term.errors[0] == pytest.approx(oracle.bse.dose, rel=0.03)


def test_a_new_site_gets_the_whole_studys_risk_however_the_sites_differ():
    frame = with_odds(COLUMNS, 1.5 * BASELINES[SITE] - 3)
    model = alone(frame, SITE, site_effects=True).model
    risks = model.predict(examples_of(frame).table).probabilities[:, 0]
    assert risks.mean() == pytest.approx((frame["class"] == "ill").mean(), abs=0.002)
