"""The figures of effects.json: unadjusted effects, tests of whole terms, and counts by level."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import stats

from truth import oracles
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.fits import NAMED, NOISY, NOISY_SEARCHED, WITHIN_SITES, fitting
from truth.shapes import matching

Z = stats.norm.ppf(0.975)
_EVENTS = 30  # the fewest for which a time's figures are held to an oracle's
UNADJUSTED = (
    *("Coefficient.weights", "Coefficient.errors"),
    *("UnadjustedFit.weights", "UnadjustedFit.covariance"),
)
TESTS = tuple(
    f"WaldTest.{name}" for name in ("statistic", "freedom", "residual_freedom", "p_value")
)

no_estimate("a place in the model", "Coefficient.position", "UnadjustedFit.terms")

NULL_TERMS = Trial(
    "noisy named, with no effects",
    fitting(epsilon=4),
    matching("*/absent", but=["classes/*"]),
    draws=40,
    quick={"class/absent": 1},
)


def _term(fit, column):
    return next((term for term in fit.result.effects["terms"] if term["label"] == column), None)


def _unadjusted(fit, column):
    """As `Fitted.weight` gives the adjusted one: of treatment, or of a column's natural unit."""
    term, stored = _term(fit, column), fit.stored
    if not term or len(term["coefficients"]) > 1 or not term["coefficients"][0]["weights"]:
        return None, None
    (own,), classes = term["coefficients"], len(stored.schema.classes)
    unit = fit.study.shape.unit if column == "age" else 1
    unit *= 1 - 1 / classes if classes > 2 else 1
    words = fit.terms.formula[1 + own["position"] + len(stored.rules) * (own["kind"] == "linear")]
    sign = -1 if words.endswith("is no") else 1
    return stored.effects(own["weights"])[-1] * unit * sign, own["errors"][-1] * unit


def _alone(shape, column, table, within_sites=False, robust=False):
    alone = replace(shape, effects={column: shape.effects[column]}, gaps=0)
    fit = oracles.regression(alone, table, within_sites, robust)
    return fit.weights[column], fit.errors[column]


@cache
def _true(shape, column):
    return _alone(shape, column, shape.population)[0]


def _columns(shape):
    """Those with no gaps, and so with one coefficient."""
    return [column for column in shape.effects if not (shape.gaps and column == "x0")]


@entry(*UNADJUSTED, trials=[NAMED, WITHIN_SITES])
def unadjusted_effects_are_the_pooled_fits_of_each_term_alone(study, fit):
    shape = study.shape
    if shape.outcome == "time" and study.pooled.died.sum() < _EVENTS:
        return
    if fit.within_sites and hasattr(shape.law, "loadings") and min(shape.sizes) < 50:
        return  # a baseline for each of many small sites biases the oracle's own odds ratios
    # Within sites, a class's likelihood is an approximation.
    within, share = (0.2, 0.05) if fit.within_sites and shape.outcome == "class" else (0.05, 0.02)
    for column in _columns(shape)[:1]:  # each costs a start of R
        (weight, error), term = _unadjusted(fit, column), _term(fit, column)
        expected, its_error = _alone(shape, column, study.pooled, fit.within_sites, term["robust"])
        yield Agrees(f"{column}, unadjusted", weight, expected, within * its_error)
        yield Agrees(f"{column}, unadjusted, ratio of errors", error / its_error, 1, share)
        own, whole = term["coefficients"][0], term["fit"]
        stated = whole["covariance"][-1][-1] ** 0.5 / own["errors"][-1]
        yield Agrees(f"{column}, unadjusted, covariance", stated, 1, 1e-4)
        stated, near = whole["weights"][0][-1], 1e-4 * abs(own["weights"][-1])
        yield Agrees(f"{column}, unadjusted, in its fit", stated, own["weights"][-1], near)


@entry(*UNADJUSTED, trials=[NOISY, NOISY_SEARCHED])
def noisy_unadjusted_effects_hold_the_truth(study, fit):
    """A search gives them only for rules, and the noise may leave none."""
    for column in _columns(study.shape):
        if fit.stored.optimistic and column != "treated":
            continue
        weight, error = _unadjusted(fit, column)
        if weight is not None:
            bounds, truth = (weight - Z * error, weight + Z * error), _true(study.shape, column)
            yield Estimated(f"{column}, unadjusted", weight, truth, *bounds, error, cautious=True)


@entry(*TESTS, trials=[NAMED])
def a_test_is_that_of_the_models_own_weight(study, fit):
    """Other entries hold that weight, and its error, to the pooled fit's."""
    if len(fit.stored.schema.classes) > 2:
        return
    for column in _columns(study.shape):
        (weight, error), test = fit.weight(column), _term(fit, column)["test"]
        if test is None:  # it separates the outcomes
            continue
        freedom, left = test["freedom"], test["residual_freedom"]
        yield Agrees(f"{column}, Wald's", test["statistic"] ** 0.5, abs(weight / error), 0.03)
        law = stats.f(freedom, left) if left else stats.chi2(freedom)
        yield Agrees(f"{column}, p", test["p_value"], law.sf(test["statistic"]), 1e-3)
        expected = fit.oracle.fit.df_resid if study.shape.outcome == "number" else None
        yield Agrees(f"{column}, residual freedom", left, expected)


@entry(*TESTS, trials=[NULL_TERMS])
def under_noise_a_term_with_no_effect_is_seldom_significant(study, fit):
    for column in study.shape.effects:
        if (term := _term(fit, column)) and term["test"]:
            rejected = float(term["test"]["p_value"] < 0.05)
            yield Estimated(f"{column}, rejected", rejected, 0, bias=0.05)


@entry(*(f"Counts.{name}" for name in ("rows", "by_class", "events", "people")), trials=[NAMED])
def the_counts_by_level_are_the_rows(study, fit):
    """tests/sealed/test_effects.py also counts people."""
    table, outcome, term = study.pooled, study.shape.outcome, _term(fit, "treated")
    counted = [(fit.result.effects["counts"], table)]
    if term:
        words = fit.terms.formula[1 + term["coefficients"][0]["position"]]
        at_level = table.treated == words.split()[-1]
        counted += [(term["coefficients"][0]["counts"], table[at_level])]
        counted += [(term["reference"], table[~at_level])]
    gaps = []
    for counts, rows in counted:
        gaps.append(counts["rows"] - len(rows))
        if counts["by_class"]:
            gaps.append(counts["by_class"][-1] - (rows.y == table.y.max()).sum())
        if counts["events"] is not None:
            gaps.append(counts["events"] - rows["died" if outcome == "time" else "y"].sum())
    yield Agrees("counts by level, worst error", np.abs(gaps).max(), 0)
