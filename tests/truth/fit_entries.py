"""The figures of a fit: its weights, its family's parameters and its predictions."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

import arguendo
from truth import oracles
from truth.entries import Agrees, Estimated, entry, no_estimate
from truth.fits import (
    BARELY_NOISY,
    NAMED,
    NOISY,
    NOISY_SEARCHED,
    NOISY_WITHIN_SITES,
    SEARCHED,
    UNGROUPED,
    VERY_NOISY,
    WITHIN_SITES,
)

Z = stats.norm.ppf(0.975)
WEIGHTS = ("Rule.weights", "Rule.errors", "LinearTerm.weights", "LinearTerm.errors")
_FOLLOWED, _EVENTS = 20, 30  # the fewest for which a time's figures are held to an oracle's
_PLAIN_TO_SEE = 4  # standard errors

no_estimate("a fit leaves it empty, and gives missing values a rule", "LinearTerm.missing")


def _last(values):
    """With several classes, the last one's."""
    return values[:, -1] if values.ndim > 1 else values


def _unit(law):
    """What a score of 1 is as a weight."""
    if hasattr(law, "loadings"):
        return law.loadings[-1] - np.mean(law.loadings)
    return getattr(law, "unit", 1)


@cache
def true_weights(shape):
    """Where a column does not act in a straight line, those of the fit to a whole population."""
    if shape.bent:
        return dict(oracles.regression(shape, shape.population).weights)
    return {name: effect * _unit(shape.law) for name, effect in shape.effects.items()}


def _estimated(label, value, error, truth, **allowances):
    bounds = (None, None) if error is None else (value - Z * error, value + Z * error)
    return Estimated(label, value, truth, *bounds, **allowances)


@entry(*WEIGHTS, trials=[NAMED, WITHIN_SITES, NOISY, VERY_NOISY, NOISY_WITHIN_SITES])
def weights_hold_the_truth(study, fit):
    """Under noise a prior draws a weight towards 0, which its interval has to allow for."""
    for column, truth in true_weights(study.shape).items():
        weight, error = fit.weight(column)
        if fit.noisy:
            allowed = {"cautious": True, "optional": True, "bias": error or abs(truth)}
        else:  # Efron's method comes near to the weights of the untied times, and no more
            allowed = {"bias": 0.05 * abs(truth)}
        yield _estimated(column, weight, error, truth, **allowed)


@entry(*WEIGHTS, trials=[NAMED, WITHIN_SITES, BARELY_NOISY])
def weights_are_the_pooled_fits(study, fit):
    shape = study.shape
    if shape.outcome == "time" and study.pooled.died.sum() < _EVENTS:
        return
    if fit.within_sites and hasattr(shape.law, "loadings") and min(shape.sizes) < 50:
        return  # a baseline for each of many small sites biases the oracle's own odds ratios
    for column in shape.effects:
        weight, error = fit.weight(column)
        expected, its_error = fit.oracle.weights[column], fit.oracle.errors[column]
        if fit.noisy and shape.outcome == "count":  # Pearson's residuals give another estimate
            within, share = its_error, 0.2
        elif fit.noisy:
            within, share = its_error / 3, 0.12
        elif fit.within_sites and shape.outcome == "class":  # by an approximation
            within, share = its_error / 5, 0.05
        elif shape.outcome == "time":  # 2% of the ratio for treatment, or for 10 years of age
            within, share = 0.02 / (10 if column in ("age", "nodes") else 1), 0.03
        else:
            within, share = its_error / 20, 0.02
        yield Agrees(f"{column}, pooled", weight, expected, within)
        yield Agrees(f"{column}, ratio of errors", error and error / its_error, 1, share)


@entry("File.intercepts", "File.intercept_errors", trials=[NAMED])
def the_intercept_holds_the_truth(study, fit):
    shape, law = study.shape, study.shape.law
    if not hasattr(law, "level") or shape.bent:
        return
    # The reference case: no rule applies, and each slope is at its reference.
    case = study.pooled.iloc[:1][list(shape.effects)].copy()
    for term in fit.stored.linear:
        case[term.column] = term.reference
    if "treated" in case:
        case["treated"] = "no" if "treated is yes" in set(fit.terms.formula) else "yes"
    truth, own = (law.level + shape.score(case)[0]) * _unit(law), fit.terms.loc[0]
    yield _estimated("intercept", own.coefficient, own.standard_error, truth)


_PREDICTIONS = ("Model.predict", "Model.predict_proba")


@entry(*_PREDICTIONS, trials=[NAMED, SEARCHED, BARELY_NOISY])
def the_mean_prediction_is_the_rows_mean(study, fit):
    table, outcome = study.pooled, study.shape.outcome
    if outcome != "time":
        observed = table.y == table.y.max() if outcome == "class" else table.y
        within = observed.std() / np.sqrt(len(table)) / 3
        yield Agrees("mean prediction", fit.predicted(table).mean(), observed.mean(), within)


@entry(*_PREDICTIONS, trials=[NOISY, VERY_NOISY, NOISY_SEARCHED])
def the_mean_prediction_is_near_the_true_mean(study, fit):
    shape, rows = study.shape, fit.new_rows
    if shape.outcome != "time":
        truth = (_last(shape.law.mean(shape.score(rows))) * rows.get("years", 1)).mean()
        yield Estimated("mean prediction, ratio", fit.predicted(rows).mean() / truth, 1, bias=0.05)


@entry(*_PREDICTIONS, trials=[SEARCHED])
def a_search_predicts_as_well_as_the_true_columns(study, fit):
    """On new rows, by the rank correlation with their true scores, and for classes by the AUC."""
    true = {name: effect for name, effect in study.shape.effects.items() if effect}
    if not true:
        return
    shape, rows = replace(study.shape, effects=true), fit.new_rows
    oracle = oracles.regression(shape, study.pooled)
    if (oracle.weights / oracle.errors).abs().min() < _PLAIN_TO_SEE:
        return
    predicted = fit.predicted(rows.assign(years=1) if "years" in rows else rows)
    ranks = stats.spearmanr(predicted, shape.score(rows)).statistic if np.ptp(predicted) else 0
    yield Agrees("rank correlation", ranks, 1, 0.2)
    if len(true) < len(study.shape.effects) and shape.outcome == "class":
        scores = predicted, oracles.design(shape, rows) @ oracle.weights
        yield Agrees("AUC", *(roc_auc_score(rows.y, own) for own in scores), 0.01)


@entry("Metrics.terms", trials=[SEARCHED, NOISY_SEARCHED])
def noise_is_not_taken_for_a_signal(study, fit):
    effects, warned = study.shape.effects, any("no signal" in w for w in fit.result.warnings)
    yield Agrees("terms", fit.result.metrics["terms"], len(fit.terms) - 1)
    if not any(effects.values()):  # a Bayes factor of 20 is seldom reached by chance
        yield Estimated("false signals", float(not warned), 0, bias=0.05)
    elif not fit.noisy:
        idle = {name for name, effect in effects.items() if not effect}
        words = fit.terms.formula.str.findall(r"\w+")
        yield Agrees("noise terms", sum(not idle.isdisjoint(own) for own in words), 0, 2)
    if study.pooled.y.nunique() == 1:
        yield Agrees("terms of a constant", fit.stored.terms, 0)


_BASELINE = ("Model.predict_risk", "Survival.times", "Survival.hazards")


def _horizons(table):
    """Times across the follow-up, up to the last at which enough rows are followed."""
    last = np.sort(table.y)[-_FOLLOWED]
    return np.unique(
        np.quantile(table.y[table.y <= last], np.linspace(0.05, 1, 20), method="lower")
    )


def _beside_kaplan_meier(label, table, times, risks, min_group, own_gaps=0):
    """The risk at the time where it is furthest out of bounds, which are 2 points.

    They are wider by the `own_gaps` of the pooled Cox model, beyond the first point. And since a
    published baseline has a group of events in each interval, it may miss a step of the curve by
    what the rest of a group moves that.
    """
    observed, followed = oracles.kaplan_meier(table, times), (table.y.to_numpy() >= times[:, None])
    hidden = (min_group - 1) * (1 - observed) / followed.sum(axis=1)
    within = np.maximum(0.02, np.maximum(own_gaps + 0.01, hidden))
    worst = (abs(risks - observed) / within).argmax()
    return Agrees(label, risks[worst], observed[worst], within[worst])


@entry(*_BASELINE, trials=[NAMED, UNGROUPED, SEARCHED, WITHIN_SITES])
def mean_risks_are_kaplan_meiers(study, fit):
    if study.shape.outcome == "time":
        table, times = study.pooled, _horizons(study.pooled)
        risks = fit.model.predict_risk(table, times).mean().to_numpy()
        observed = oracles.kaplan_meier(table, times)
        gaps = abs(oracles.cox_risks(study.shape, table, times) - observed)
        yield _beside_kaplan_meier("mean risk", table, times, risks, fit.min_group, gaps)
        yield Estimated(
            "mean risk, share 2 points off", np.mean(abs(risks - observed) > 0.02), 0, bias=0.25
        )


@entry("SiteBaseline.times", "SiteBaseline.hazards", trials=[WITHIN_SITES])
def a_sites_own_risks_are_its_kaplan_meiers(study, fit):
    if study.shape.outcome == "time" and study.shape.sizes[0] >= 100:
        table = study.sites["s00"]
        times, model = _horizons(table), arguendo.Model(fit.stored.at_site("s00"))
        risks = model.predict_risk(table, times).mean().to_numpy()
        gaps = abs(
            oracles.cox_risks(study.shape, table, times) - oracles.kaplan_meier(table, times)
        )
        yield _beside_kaplan_meier("first site's risk", table, times, risks, fit.min_group, gaps)


@entry(*_BASELINE, trials=[NAMED, NOISY, VERY_NOISY, BARELY_NOISY, NOISY_SEARCHED])
def mean_risks_hold_the_truth(study, fit):
    shape, rows = study.shape, fit.new_rows
    if shape.outcome == "time":
        times = np.quantile(rows.y, [0.3, 0.75], method="lower")
        for label, time in zip(("mean risk, early", "mean risk, late"), times, strict=True):
            truth = shape.law.risk(shape.score(rows), time).mean()
            reached = time <= fit.stored.family.baseline_times[-1]  # noise may hide a thin tail
            risk = fit.model.predict_risk(rows, time).mean().item() if reached else None
            yield Estimated(
                label, risk, truth, bias=0.03 if fit.noisy else 0.01, optional=fit.noisy
            )


@entry("Count.dispersion", trials=[NAMED, NOISY])
def the_dispersion_is_pearsons(study, fit):
    shape = study.shape
    if shape.outcome == "count" and not (shape.bent or shape.law.frailty):
        found, truth = fit.stored.family.dispersion, shape.law.dispersion
        yield Estimated("dispersion", found, truth, bias=truth * (0.25 if fit.noisy else 0.05))
        if not fit.noisy:
            pearsons = fit.oracle.fit.scale
            yield Agrees("dispersion, pooled", found, pearsons, pearsons * 0.03)


@entry("Model.predict_interval", "Number.residuals", trials=[NAMED, SEARCHED, NOISY])
def prediction_intervals_hold_new_rows(study, fit):
    """Whole numbers cannot be cut at just 95%, so a count's interval may hold more."""
    if study.shape.outcome in ("number", "count"):
        rows, bounds = fit.new_rows, fit.model.predict_interval(fit.new_rows)
        held = rows.y.between(bounds.prediction_low, bounds.prediction_high).mean()
        most = 1 if study.shape.outcome == "count" or fit.noisy else 0.98
        yield Estimated("new rows held", held, (0.92 + most) / 2, bias=(most - 0.92) / 2)


@entry("SiteBaseline.offsets", "SiteEffects.spread", trials=[WITHIN_SITES, NOISY_WITHIN_SITES])
def the_sites_baselines_hold_the_truth(study, fit):
    """Small sites are drawn together to predict with, so only large ones are judged."""
    shape, stored = study.shape, fit.stored
    if min(shape.sizes) < 100 or hasattr(shape.law, "loadings"):
        return
    truths = {site: shape.spread * place for site, place in shape.places.items()}
    offsets = {own.site: stored.effects(own.offsets)[-1] for own in stored.site_effects.baselines}
    first, *_, last = truths
    gap, truth = offsets[last] - offsets[first], truths[last] - truths[first]
    yield Estimated("baselines' range", gap, truth, bias=truth / 10)
    truth = np.std(list(truths.values()), ddof=1)
    yield Estimated("baselines' spread", stored.site_effects.spread, truth, bias=truth / 5)


@entry(
    *("File.rows", "File.shares", "Rule.support", "Rule.correct"),
    *("Metrics.rows_total", "Metrics.rows_unlabelled"),
    *("Metrics.rows_incomplete", "Metrics.rows_wild"),
    *("SiteMetrics.rows_total", "SiteMetrics.rows_unlabelled"),
    trials=[NAMED, NOISY],
)
def the_counts_are_the_rows(study, fit):
    table, stored, metrics = study.pooled, fit.stored, fit.result.metrics
    counts = {"rows": (stored.rows, len(table)), "rows read": (metrics["rows_total"], len(table))}
    if stored.shares:
        counts["last class"] = stored.shares[-1] * len(table), (table.y == table.y.max()).sum()
    for rated, body in zip(stored.rules, fit.model.rules.conditions, strict=True):
        if body.startswith("treated is") and rated.support:
            covered = table[table.treated == body.split()[-1]]
            counts["support"] = rated.support, len(covered)
            if stored.shares:
                counts["correct"] = rated.correct, (covered.y == rated.rule.label).sum()
    if fit.noisy:
        for label in counts.keys() & {"rows", "last class"}:
            yield Estimated(label, *counts[label], bias=0.02 * len(table))
        return
    site = metrics["sites"]["s00"]
    counts["first site's rows"] = site["rows_total"], len(study.sites["s00"])
    counts["unlabelled"] = max(metrics["rows_unlabelled"], site["rows_unlabelled"]), 0
    counts["left out"] = metrics["rows_incomplete"] + (metrics["rows_wild"] or 0), 0
    gaps = [found - truth for found, truth in counts.values()]
    yield Agrees("counts, worst error", max(gaps, key=abs), 0, 0.1 + bool(study.shape.wild))


@entry(*(f"ColumnSummary.{name}" for name in ("typical", "low", "high", "missing")), trials=[NAMED])
def the_summaries_are_of_the_rows(study, fit):
    summary = next(own for own in fit.stored.summaries if own.typical is not None)
    values = study.pooled[summary.column]
    known = values.dropna()
    off_centre = max((known < summary.typical).mean(), (known > summary.typical).mean(), 0.5) - 0.5
    yield Agrees("typical value, share off centre", off_centre, 0, 0.15)
    outside = (~known.between(summary.low, summary.high)).sum()
    # Each end leaves out a bin of up to two groups, and is then rounded inwards.
    yield Agrees("rows outside the summary", outside, 0, max(0.06 * len(known), 6 * fit.min_group))
    yield Agrees("share missing", summary.missing or 0, values.isna().mean(), 0.01)
