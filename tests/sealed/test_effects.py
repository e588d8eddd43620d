"""Unadjusted effects, tests of whole terms and counts by level, against statsmodels."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import arguendo
from arguendo_core.families.classes import Classes
from arguendo_learners.sealed.search.effects.levels import count_levels
from support.effects import OUTCOMES, study
from support.secrets import secrets_from

NAMED = {"include": ["age", "sex", "ward"], "search": False}


def fitted(table, outcome, guidance=NAMED, **settings):
    sites = [table[own::3] for own in range(3)]
    return arguendo.learn(sites, **OUTCOMES[outcome], guidance=guidance, **settings)


def by_label(result):
    return {term["label"]: term for term in result.effects["terms"]}


def unadjusted(result, label):
    """By each coefficient's words: its effect on the last class or the score, and its error."""
    model, words, found = result.model._model, result.model.terms.formula, {}
    for own in by_label(result)[label]["coefficients"]:
        number = 1 + own["position"] + len(model.rules) * (own["kind"] == "linear")
        name = np.ravel(words[number])[0]
        found[name] = model.effects(own["weights"])[-1], own["errors"][-1]
    return np.array([found[name] for name in sorted(found)]).T


def pooled(outcome, terms, table, robust=False):
    """The weights and their covariance, without the intercept."""
    if outcome == "time":
        fit = smf.phreg(f"y ~ {terms}", table, status=table.died.values, ties="efron").fit()
        names = fit.model.exog_names
        return pd.Series(fit.params, names), pd.DataFrame(fit.cov_params(), names, names)
    if outcome == "number":
        fit = smf.ols(f"y ~ {terms}", table).fit(cov_type="HC3" if robust else "nonrobust")
    elif outcome == "count":
        fit = smf.glm(f"y ~ {terms}", table, family=sm.families.Poisson()).fit(scale="X2")
    else:
        fit = smf.logit(f"y ~ {terms}", table).fit(disp=0)
    return fit.params[1:], fit.cov_params().iloc[1:, 1:]


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_each_term_gets_its_own_pooled_fit_and_a_test_from_the_whole_one(outcome):
    table = study(outcome)
    result = fitted(table, outcome)
    adjusted, variances = pooled(outcome, "age + sex + ward", table)
    for label, term in by_label(result).items():
        weights, errors = unadjusted(result, label)
        expected, covariance = pooled(outcome, label, table, term["robust"])
        assert (abs(weights - expected) / errors).max() < 0.005
        if not (outcome == "count" and term["robust"]):  # statsmodels has no HC3 for it
            assert errors == pytest.approx(np.diag(covariance) ** 0.5, rel=0.003)
        own, test = expected.index, term["test"]
        statistic = adjusted[own] @ np.linalg.solve(variances.loc[own, own], adjusted[own])
        assert test["freedom"] == len(own)
        if outcome == "number":
            oracle = sm.stats.anova_lm(smf.ols("y ~ age + sex + ward", table).fit(), typ=2)
            assert test["residual_freedom"] == oracle.df["Residual"]
            assert test["statistic"] == pytest.approx(oracle.F[label], rel=0.003)
            assert test["p_value"] == pytest.approx(oracle["PR(>F)"][label], rel=0.05)
        elif not result.model._model.family.robust:
            assert test["statistic"] == pytest.approx(statistic, rel=0.005)
    ward, first = by_label(result)["ward"], table[table.ward == "a"]
    assert result.effects["counts"]["rows"] == len(table)
    assert ward["reference"]["rows"] == len(first)
    events = {"count": first.y.sum(), "time": first.get("died", first.y).sum()}
    assert ward["reference"]["events"] == events.get(outcome)


def test_three_classes_have_two_degrees_of_freedom_for_each_column():
    table = study("number").assign(y=lambda table: pd.qcut(table.y, 3, labels=False))
    result, oracle = fitted(table, "class"), smf.mnlogit("y ~ ward", table).fit(disp=0)
    test = by_label(result)["ward"]["unadjusted_test"]
    expected = oracle.wald_test(np.eye(8)[[1, 2, 3, 5, 6, 7]], scalar=True)
    assert (test["freedom"], test["statistic"]) == (6, pytest.approx(expected.statistic, rel=0.003))


def test_the_fits_alone_have_the_same_site_effects_and_people():
    table = study("number").assign(site=np.arange(400) % 3, patient=np.arange(400) % 120)
    table["y"] += 30 * table.site + 3 * (table.patient % 7)
    result = fitted(table.drop(columns="site"), "number", site_effects=True, person="patient")
    oracle = smf.ols("y ~ age + C(site)", table).fit(
        cov_type="cluster", cov_kwds={"groups": table.patient}
    )
    (weight,), (error,) = unadjusted(result, "age")
    assert weight == pytest.approx(oracle.params.age, rel=0.002)
    assert error == pytest.approx(oracle.bse.age, rel=0.01)
    assert result.effects["counts"]["people"] == 120
    assert (
        by_label(result)["ward"]["reference"]["people"]
        == table[table.ward == "a"].patient.nunique()
    )


def test_a_level_with_no_events_is_held_by_the_prior_and_gets_no_test():
    table = study("class").assign(y=lambda table: table.y * (table.ward != "d"))
    ward = by_label(fitted(table, "class"))["ward"]
    (held,) = (own for own in ward["coefficients"] if own["separates"])
    assert held["counts"]["by_class"] == [(table.ward == "d").sum(), 0]
    assert held["weights"][1] * 2 + 1.96 * held["errors"][1] < 0 < held["errors"][1] < 3
    assert (ward["test"], ward["reasons"]["test"]) == (None, "separated")


def test_a_few_events_are_withheld_with_enough_others_to_hide_them():
    table = study("time")
    table.loc[table[table.ward == "d"].index[2:], "died"] = 0
    table.loc[table[table.ward == "d"].index[:2], "died"] = 1
    result = fitted(table, "time")
    ward = by_label(result)["ward"]
    levels = [ward["reference"], *(own["counts"] for own in ward["coefficients"])]
    assert sorted(level["rows"] for level in levels) == sorted(table.ward.value_counts())
    told = [level["events"] for level in levels if level["events"] is not None]
    assert len(told) == 2
    assert min(told) >= 5 <= result.effects["counts"]["events"] - sum(told)


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(5, 40)), min_size=2, max_size=5))
def test_no_small_count_of_a_level_is_told_or_left_over_from_the_total(cells):
    lines = np.array([[ill + well, 0, ill, well] for ill, well in cells])
    sites = SimpleNamespace(
        min_group=5,
        family=Classes(),
        spec=SimpleNamespace(person=None),
        level_counts=lambda _: np.vstack([lines.sum(axis=0), np.zeros(4, int), lines]),
    )
    whole = SimpleNamespace(parts=[SimpleNamespace(is_gap=False, level=())] * (len(cells) - 1))
    overall, (levels,) = count_levels(sites, [whole])
    told = [level.by_class[0] for level in levels if level.by_class]
    left = [overall.by_class[0] - sum(told)] if overall.by_class else []
    assert not any(0 < count < 5 for count in (*told, *left))
    assert len(told) == len(cells) or any(0 < ill < 5 for ill, _ in cells)


def test_a_search_gives_unadjusted_effects_and_no_test_that_it_has_spoiled():
    table = study("class", 900)
    result = fitted(table, "class", {"include": ["sex"]})
    sex, age = (by_label(result)[label] for label in ("sex", "age"))
    assert sex["reasons"] == {"test": "beside a search"}
    oracle = smf.logit("y ~ sex", table).fit(disp=0)
    assert sex["unadjusted_test"]["statistic"] == pytest.approx(oracle.tvalues.iloc[1] ** 2, 0.003)
    assert age["reasons"] == {"test": "searched", "unadjusted_test": "searched"}
    assert all(own["weights"] for own in age["coefficients"])
    again = arguendo.refit(result.model, [table])
    assert {term["reasons"]["test"] for term in again.effects["terms"]} == {"searched"}


def test_a_formulas_terms_are_fitted_with_their_main_effects_and_their_gaps():
    table = study("class", 600).assign(crp=np.random.default_rng(1).lognormal(size=600).round(2))
    table.loc[::9, "crp"] = np.nan
    formula = "rcs(age, c(45, 55, 65, 75)) + crp + sex * ward"
    result = fitted(table, "class", None, formula=formula, missing="indicator")
    model, terms = result.model._model, by_label(result)
    knots = np.array([45, 55, 65, 75])
    cubes = np.maximum(table.age.to_numpy()[:, None] - knots, 0) ** 3
    for at in (0, 1):  # Harrell's basis
        shares = (75 - knots[at]) / 10, (65 - knots[at]) / 10
        table[f"bend{at}"] = (
            cubes[:, at] - shares[0] * cubes[:, 2] + shares[1] * cubes[:, 3]
        ) / 900
    table = table.assign(gap=table.crp.isna() * 1, crp=table.crp.fillna(model.formula.case["crp"]))
    spline = next(label for label in terms if label.startswith("rcs"))
    alone = {spline: "age + bend0 + bend1", "crp": "gap + crp", "sex:ward": "sex * ward"}
    for label, written in alone.items():
        own = terms[label]["coefficients"]
        expected, covariance = pooled("class", written, table)
        weights = [model.effects(each["weights"])[-1] for each in own]
        assert weights == pytest.approx(expected[-len(own) :].tolist(), rel=0.003, abs=1e-4)
        fit = terms[label]["fit"]
        weights = [model.effects(each)[-1] for each in fit["weights"]]
        assert weights == pytest.approx(expected.tolist(), rel=0.003, abs=1e-4)
        assert np.array(fit["covariance"]) == pytest.approx(covariance.to_numpy(), rel=0.01)
    assert (terms["sex:ward"]["beside"], terms["crp"]["beside"]) == (
        ["sex", "ward"],
        ["is.na(crp)"],
    )
    whole = smf.logit("y ~ age + bend0 + bend1 + gap + crp + sex * ward", table).fit(disp=0)
    for name, zeros in (("test", "age, bend0, bend1"), ("nonlinear_test", "bend0, bend1")):
        expected = whole.wald_test(zeros, scalar=True)
        assert terms[spline][name]["p_value"] == pytest.approx(expected.pvalue, rel=0.02)
    of_sex = np.eye(len(whole.params))[whole.params.index.str.contains("sex")]
    expected = whole.wald_test(of_sex, scalar=True)
    assert terms["sex"]["wider_test"]["p_value"] == pytest.approx(expected.pvalue, rel=0.02)
    assert [label for label, term in terms.items() if term["wider_test"]] == ["sex", "ward"]
    men = table[table.sex == "m"]
    assert terms["sex"]["coefficients"][0]["counts"]["by_class"] == np.bincount(men.y).tolist()


def noisy(outcome, rows, guidance=NAMED, epsilon=4):
    columns = {
        "age": {"type": "number", "range": [20, 100]},
        "sex": {"categories": ["f", "m"]},
        "ward": {"categories": list("abcd")},
        "y": {"categories": ["0", "1"]} if outcome == "class" else {"range": [40, 180]},
    }
    table = study(outcome, rows)
    with secrets_from("effects"):
        return table, fitted(table, outcome, guidance, epsilon=epsilon, schema={"columns": columns})


@pytest.mark.parametrize("guidance", [NAMED, {"include": ["sex"]}], ids=["fits", "counts"])
def test_under_noise_a_large_study_gets_the_unadjusted_effect_and_not_the_adjusted_one(guidance):
    table, result = noisy("class", 9000, guidance)
    (weight,), (error,) = unadjusted(result, "sex")
    (alone,), variance = pooled("class", "sex", table)
    adjusted = pooled("class", "sex + age + ward", table)[0].iloc[0]
    assert abs(weight - alone) < 2 * error < abs(weight - adjusted)
    assert error > variance.iloc[0, 0] ** 0.5


def test_under_noise_a_small_study_spends_nothing_on_unadjusted_effects_and_says_why():
    _, result = noisy("number", 600, epsilon=1)
    for term in result.effects["terms"]:
        assert {own["reasons"]["weights"] for own in term["coefficients"]} == {"noise"}
        assert term["test"]["freedom"] == len(term["coefficients"])


@pytest.mark.parametrize(("few", "told"), [("a", False), ("c", True)])
def test_the_events_among_gaps_do_not_give_away_those_of_the_level_that_holds_them(few, told):
    wards = np.repeat(["a", "b", "c", None], 40)
    events = np.arange(160) % 40 < np.select([wards == few, wards == "b"], [2, 14], 12)
    table = pd.DataFrame({"ward": wards, "y": events * 1})
    result = arguendo.learn([table[::2], table[1::2]], "y", formula="ward", missing="indicator")
    (gap,) = by_label(result)["is.na(ward)"]["coefficients"]
    assert gap["counts"]["by_class"] == ([28, 12] if told else None)
    assert not result.tables["effects"].events.between(1, 4).any()
