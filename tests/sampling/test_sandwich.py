"""Weighted and cluster-robust fits, against statsmodels and R on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import arguendo
from truth.r import MissingR, r

pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")

TERMS = ["dose", "ward"]
NAMED = {"include": TERMS, "search": False}
GLM = {"class": sm.families.Binomial, "number": sm.families.Gaussian, "count": sm.families.Poisson}


def visits(outcome, people=150, seed=0):
    """Three sites, which all number their people from 0. Weights go with the outcome's error."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(people), rng.integers(1, 6, people))
    size, frailty = len(who), rng.normal(size=people)[who]
    table = pd.DataFrame({"patient": who // 3, "site": who % 3, "who": who})
    table["dose"] = rng.normal(size=size).round(2)
    table["ward"] = (rng.random(people) < 0.4)[who] * 1
    table["w"] = np.exp(0.4 * frailty + 0.5 * rng.normal(size=size)).round(3)
    score = 0.5 * table.dose + 0.6 * table.ward + 0.3 * table.site + 0.7 * frailty
    if outcome == "time":
        times, ends = rng.exponential(np.exp(-score)), rng.exponential(2, size)
        return table.assign(y=np.ceil(20 * np.minimum(times, ends)), died=(times < ends) * 1)
    drawn = {
        "class": (score + rng.logistic(size=size) > 0.5) * 1,
        "classes": np.digitize(score + rng.logistic(size=size), [0, 1.5]),
        "number": score + rng.normal(size=size),
        "count": rng.poisson(np.exp(score)),
    }
    return table.assign(y=drawn[outcome])


def learned(table, outcome, person=True, weights=True, guidance=NAMED, **settings):
    unused = ["site", "who", *["patient"] * (not person), *["w"] * (not weights)]
    return arguendo.learn(
        [own.drop(columns=unused) for _, own in table.groupby("site")],
        "y",
        outcome=outcome.replace("classes", "class"),
        event="died" if outcome == "time" else None,
        person="patient" if person else None,
        weights="w" if weights else None,
        guidance=guidance,
        **settings,
    )


def effects(result):
    """Term × class: the effects, and their errors."""
    model = result.model._model
    terms = (*model.linear, *model.rules)
    return np.array([model.effects(t.weights) for t in terms]), np.array([t.errors for t in terms])


def cox(table, code, person=True, within=False):
    strata, cluster = "+ strata(site)" * within, "who" if person else "seq_along(y)"
    try:
        return r(
            f"f <- coxph(Surv(y, died) ~ dose + ward {strata}, d, weights = w, "
            f"cluster = {cluster}); {code}",
            table,
        )
    except MissingR as error:
        pytest.skip(str(error))


def oracle(table, outcome, person, within):
    """The effects, and their errors with the factor G/(G − 1)."""
    groups = table.who.values if person else np.arange(len(table))
    factor = np.sqrt(len(set(groups)) / (len(set(groups)) - 1))
    if outcome == "time":
        fit, errors = cox(table, "c(coef(f), sqrt(diag(vcov(f))))", person, within).reshape(2, 2)
        return fit, errors * factor
    design = np.c_[table[TERMS], np.eye(3)[table.site] if within else np.ones(len(table))]
    model = sm.GLM(table.y.values, design, GLM[outcome](), var_weights=table.w.values)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    return fit.params[:2], fit.bse[:2] * factor


@pytest.mark.parametrize("outcome", ["class", "number", "count", "time"])
@pytest.mark.parametrize(
    ("person", "weights", "within"),
    [
        pytest.param(True, False, False, marks=pytest.mark.slow),
        pytest.param(False, True, False, marks=pytest.mark.slow),
        (True, True, False),
        (True, True, True),
    ],
)
def test_effects_and_errors_are_the_pooled_sandwichs(outcome, person, weights, within):
    table = visits(outcome)
    result = learned(table, outcome, person, weights, site_effects=within)
    fit, errors = oracle(table if weights else table.assign(w=1.0), outcome, person, within)
    found, spread = effects(result)
    # Within sites, classes have the conditional likelihood, and the oracle has one more intercept.
    assert found[:, -1] == pytest.approx(fit, abs=0.01 if within else 0.002)
    assert spread[:, -1] == pytest.approx(errors, rel=0.01)
    assert result.model._model.sampling.people == 150 * person
    assert result.model._model.rows == len(table)


@pytest.mark.slow
def test_coxs_errors_hold_where_many_steps_share_a_stretch():
    table = visits("time", people=600)
    table["y"] += np.random.default_rng(1).random(len(table)).round(3)
    errors = oracle(table, "time", True, False)[1]
    assert effects(learned(table, "time"))[1][:, 0] == pytest.approx(errors, rel=0.005)


def test_three_classes_have_cluster_robust_errors():
    table = visits("classes")
    kinds = {"groups": table.who.values, "use_correction": False}
    fit = sm.MNLogit(table.y.values, np.c_[table[TERMS], np.ones(len(table))]).fit(
        cov_type="cluster", cov_kwds=kinds, disp=False
    )
    # An effect is a class's score less the others' mean, and the first class's score is 0.
    contrasts = (1.5 * np.eye(3) - 0.5)[:, 1:]
    covariance = fit.cov_params().reshape(2, 3, 2, 3)
    variances = np.einsum("ca,atbt,cb->tc", contrasts, covariance, contrasts)[:2] * 150 / 149
    found, errors = effects(learned(table, "classes", weights=False))
    assert found == pytest.approx(fit.params[:2] @ contrasts.T, abs=0.003)
    assert errors == pytest.approx(np.sqrt(variances), rel=0.005)


@pytest.mark.parametrize(
    ("outcome", "scale"),
    [("class", 1e-6), ("number", 1e6), pytest.param("time", 1e6, marks=pytest.mark.slow)],
)
def test_the_scale_of_the_weights_changes_nothing(outcome, scale):
    table = visits(outcome, people=60)
    plain, scaled = (learned(table.assign(w=table.w * s), outcome) for s in (1, scale))
    assert np.array(effects(scaled)) == pytest.approx(np.array(effects(plain)), rel=1e-3)


@pytest.mark.slow
def test_the_baseline_hazard_is_the_weighted_one():
    table = visits("time")
    rows = pd.DataFrame({"dose": [0.5], "ward": [1]})
    curve = "summary(survfit(f, data.frame(dose = 0.5, ward = 1)), times = c(3, 10, 20))$surv"
    model = learned(table, "time", person=False).model
    risks = [float(np.ravel(model.predict_risk(rows, at))[0]) for at in (3, 10, 20)]
    assert risks == pytest.approx(1 - cox(table, curve), abs=0.02)


def test_shares_dispersion_and_prediction_interval_are_the_weighted_ones():
    table = visits("class")
    shares = learned(table, "class", person=False).model._model.shares
    assert shares[1] == pytest.approx(np.average(table.y, weights=table.w), abs=1e-4)

    table = visits("count")
    design, weights = sm.add_constant(table[TERMS]), table.w / table.w.mean()
    fit = sm.GLM(table.y, design, GLM["count"](), var_weights=weights).fit(scale="X2")
    family = learned(table, "count", person=False).model._model.family
    assert family.dispersion == pytest.approx(fit.scale, rel=0.005)

    table = visits("number", people=600)
    table["w"] *= np.where(table.y > 2, 4, 1)
    model = learned(table, "number", person=False).model
    low, high = np.array(model.predict_interval(table[TERMS])).T
    outside = [np.average(side, weights=table.w) for side in (table.y < low, table.y > high)]
    assert outside == pytest.approx([0.025, 0.025], abs=0.007)


def test_few_people_widen_the_errors_to_students_interval():
    table = visits("number", people=21)
    result = learned(table, "number", weights=False)
    # 21 people, 3 weights: √(20/18) × t(18) / z, with t(18) = 2.101.
    widened = np.sqrt(20 / 18) * 2.101 / 1.96
    errors = oracle(table.assign(w=1.0), "number", True, False)[1] * widened
    assert effects(result)[1][:, 0] == pytest.approx(errors, rel=0.01)
