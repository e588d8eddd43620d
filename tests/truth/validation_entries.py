"""The scores of a given model: each against an oracle, and its interval against the truth."""

import math
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit
from sklearn import metrics

import arguendo
from arguendo_coordinator.validation.between_sites import summaries
from arguendo_core.formats.validation import Estimate, Figures, Validation
from arguendo_core.statistics.accounting import rho_for
from support.scoring import examples_in, scores
from truth import score_oracles as oracle
from truth.entries import Agrees, Estimated, Trial, entry, no_estimate
from truth.oracles import kaplan_meier
from truth.shapes import SHAPES, matching
from truth.studies import Study

MEASURES = [name for name, f in Figures.model_fields.items() if f.annotation == Estimate | None]
FIGURES = [f"Figures.{name}" for name in MEASURES]
SHARES = ("sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value")
THRESHOLD = 0.3
# Bins cost these a little, as shares of their value or of 1. The others are exact.
_BINNED = {
    "observed_risk": 0.002,
    **dict.fromkeys(("auc", "concordance", "calibration_intercept", "observed_expected"), 0.005),
    **dict.fromkeys(("average_precision", "calibration_slope"), 0.02),
}
# Their intervals are meant to be cautious, where events are few or the areas are means.
_OFTEN_CAUTIOUS = ("classes/*", "*/small", "*/rare")


def horizon_of(shape):
    """At a visit, if there are any."""
    return (1460 if shape.law.ends[1] > 2000 else 500) if shape.outcome == "time" else None


def named(shape):
    return {**shape.settings, "guidance": {"include": list(shape.effects), "search": False}}


@cache
def model_of(name):
    """Learned from other rows than any draw's."""
    study = Study(name, SHAPES[name], 10**6)
    return arguendo.learn([study.pooled.drop(columns="site")], **named(study.shape)).model


def tolerance(name, value, outcome):
    exact = outcome in ("number", "count") or name not in _BINNED
    scale = abs(value) if name in ("rmse", "mae") else max(abs(value), 1)
    return (2e-6 if exact else _BINNED[name]) * scale


def agreeing(label, figures, expected, outcome, slack=1):
    """A figure that is not given must have a reason."""
    for name, value in expected.items():
        if told := getattr(figures, name):
            within = slack * tolerance(name, value, outcome)
            if outcome in ("class", "time") and name == "calibration_slope":
                within += (told.high - told.low) / 16  # a quarter of a standard error
            yield Agrees(f"{label}{name}", told.value, value, within)
        else:
            yield Agrees(f"{label}{name}: why not", bool({name, "rows"} & {*figures.reasons}), True)


def estimated(label, told, truth, **more):
    if told is None:
        return Estimated(label, None, truth, **more)
    return Estimated(label, told.value, truth, told.low, told.high, **more)


# Whole runs of `validate`, against the oracles.


class Validated(NamedTuple):
    found: Validation
    result: arguendo.Result
    model: arguendo.Model
    # Of the study's pooled rows.
    predictions: object


def _validated(study):
    shape, model = study.shape, model_of(study.name)
    options = {"at": horizon_of(shape), "subgroups": "treated"}
    options |= {"thresholds": THRESHOLD} if study.name.startswith("class/") else {}
    result = arguendo.validate(model, study.sites, **options)
    predictions = oracle.predicted(model, shape.outcome, study.pooled, horizon_of(shape))
    return Validated(Validation.model_validate(result.validation), result, model, predictions)


_ORDINARY = ("*/plain", "*/small", "*/absent", "*/strong", "*/rare", "*/mostly-zero", "*/skewed")
_OF_TIMES = ("time/ties", "time/plateau", "time/short")
VALIDATE = Trial(
    "validate",
    _validated,
    matching(*_ORDINARY, *_OF_TIMES, "*/uneven", "number/*-target"),
    draws=2,
    quick=dict.fromkeys(matching("*/plain", "time/ties", "time/plateau"), 1),
)


@entry(*FIGURES, "Figures.rows", "Figures.events", "Figures.expected", trials=[VALIDATE])
def scores_of_the_study_its_sites_and_its_subgroups(study, run):
    table, outcome, found = study.pooled, study.shape.outcome, run.found
    treated = next(lot for name, lot in found.subgroups.items() if "yes" in name)
    for label, figures, among in (
        ("", found.overall, table.y.notna()),
        ("a site's ", found.sites["s00"], table.site == "s00"),
        ("a subgroup's ", treated, table.treated == "yes"),
    ):
        rows, predictions = table[among], run.predictions[among]
        expected = oracle.measures(outcome, rows, predictions, found.horizon)
        yield from agreeing(label, figures, expected, outcome, 2 if len(rows) < 100 else 1)
        yield Agrees(f"{label}rows", figures.rows, len(rows))
        if figures.events is not None and figures.expected is not None:
            events = {"class": rows.y == found.event, "count": rows.y}.get(
                outcome, rows.get("died")
            )
            sums = (
                predictions[found.event] if found.event else oracle.as_means(outcome, predictions)
            )
            yield Agrees(f"{label}events", figures.events, events.sum())
            yield Agrees(f"{label}expected", figures.expected, sums.sum(), 0.006)
    for label, figures in found.overall.classes.items():
        expected = oracle.of_risks(table.y == label, run.predictions[label])
        yield from agreeing(f"class {label}'s ", figures, expected, outcome)
    if held := found.overall.interval_coverage:
        low, high = run.model.predict_interval(table.drop(columns="site")).to_numpy().T
        yield Agrees("interval_coverage", held.value, table.y.between(low, high).mean(), 1e-6)


@entry(
    *(f"Decision.{name}" for name in (*SHARES, "rows", "flagged")),
    *(f"Cutoff.{name}" for name in ("risk", "sensitivity", "specificity", "net_benefit")),
    *(f"Guessing.{n}" for n in ("accuracy", "auc", "average_precision", "brier", "log_loss")),
    "Curves.share",
    trials=[VALIDATE],
)
def decisions_and_curves(study, run):
    if not (event := run.found.event):
        return
    events, risks = (study.pooled.y == event).to_numpy(), run.predictions[event].to_numpy()
    for decision in (lot for lot in run.found.overall.decisions if lot.rows):
        flagged, label = risks >= (decision.threshold or 0.5), f"at {decision.threshold or 0.5}: "
        yield from agreeing(label, decision, oracle.of_flags(events, flagged), "class")
        yield Agrees(f"{label}flagged", decision.flagged / decision.rows, flagged.mean(), 1e-12)
    curves, order = run.found.curves[event], np.argsort(-risks)
    yield Agrees("share", curves.share, events.mean(), 1e-6)
    point = curves.cutoffs[len(curves.cutoffs) // 2]
    count = round(point.sensitivity * events.sum() + (1 - point.specificity) * (~events).sum())
    found = events[order[:count]].sum()
    yield Agrees("a cutoff's sensitivity", point.sensitivity, found / events.sum(), 1e-6)
    yield Agrees("a cutoff's risk", point.risk, risks[order[count - 1]], 0.02)
    benefit = (found - (count - found) * point.risk / (1 - point.risk)) / len(risks)
    yield Agrees("a cutoff's net benefit", point.net_benefit, benefit, 1e-5)
    guess = np.column_stack([~events, events]).mean(axis=0) + np.zeros((len(risks), 1))
    guess = type(run.predictions)(guess, columns=["other", event])
    table = study.pooled.assign(y=np.where(events, event, "other"))
    for name, value in oracle.measures("class", table, guess).items():
        if hasattr(run.found.guessing, name):
            yield Agrees(f"guessing's {name}", getattr(run.found.guessing, name), value, 1e-6)


def _grouped(groups, table, predictions):
    """Each group's rows and predictions, if the groups hold all the rows."""
    if sum(group.rows for group in groups) != len(table):
        return []
    order, ends = np.argsort(predictions.to_numpy()), np.cumsum([0, *(g.rows for g in groups)])
    parts = [order[start:stop] for start, stop in pairwise(ends)]
    return [(g, table.iloc[at], predictions.iloc[at]) for g, at in zip(groups, parts, strict=True)]


@entry(
    *(f"RiskGroup.{name}" for name in ("rows", "risk", "observed")),
    *(f"SurvivalCurve.{name}" for name in ("rows", "risk", "times", "survival", "at_risk")),
    trials=[VALIDATE],
)
def groups_by_the_prediction(study, run):
    found, outcome = run.found, study.shape.outcome
    groups, predictions = found.calibration, oracle.as_means(outcome, run.predictions)
    if found.event == "yes":
        groups, predictions = found.curves["yes"].calibration, predictions["yes"]
    for group, rows, own in _grouped(groups, study.pooled, predictions)[-1:]:
        scale = max(abs(own.mean()), 1) if outcome in ("class", "time") else abs(own.mean())
        observed = oracle.mean_outcome(outcome, rows, found.horizon)
        yield Agrees("top group's prediction", group.risk, own.mean(), 0.02 * scale)
        yield Agrees("top group's outcome", group.observed.value, observed, 0.01 * scale)
    for curve, rows, own in _grouped(found.survival, study.pooled, predictions)[-1:]:
        gaps = np.abs(1 - kaplan_meier(rows, curve.times) - curve.survival) if curve.times else [0]
        entered = [(rows.y > time).sum() for time in [-1, *curve.times][:-1]]
        yield Agrees("top curve's risk", curve.risk, own.mean(), 1e-6)
        yield Agrees("top curve's gap from Kaplan–Meier", max(gaps), 0, 0.015)
        right = all(told in (None, n) for told, n in zip(curve.at_risk, entered, strict=True))
        yield Agrees("top curve's rows at risk", right, True)


@entry(
    *(f"Scores.{name}" for name in ("accuracy", "macro_f1", "log_loss")),
    *(f"StudyScores.{name}" for name in ("rows", "accuracy", "log_loss")),
    *("SiteScores.rows", "Confusion.counts", "Confusion.withheld"),
    trials=[VALIDATE],
)
def scores_in_the_metrics(study, run):
    if study.shape.outcome != "class":
        return
    told, table, guess = run.result.metrics, study.pooled, run.predictions.idxmax(axis=1)
    first, own = table.site == "s00", told["sites"]["s00"]["scores"]
    for label, found, among in (
        ("", told["scores"], first | True),
        ("a site's ", own["joint"], first),
    ):
        expected = oracle.measures("class", table[among], run.predictions[among])
        expected["macro_f1"] = metrics.f1_score(table.y[among], guess[among], average="macro")
        for name in found.keys() & expected.keys() if found else ():
            yield Agrees(f"{label}{name} in the metrics", found[name], expected[name], 1e-4)
    yield Agrees("rows in the metrics", told["scores"]["rows"] - own["rows"], (~first).sum())
    counts = np.array(told["confusion"]["counts"], dtype=float)
    cells = metrics.confusion_matrix(table.y, guess, labels=told["confusion"]["classes"])
    yield Agrees("confusion", np.nansum(np.abs(counts - cells)), 0)
    yield Agrees("withheld cells", told["confusion"]["withheld"], cells[np.isnan(counts)].sum())


_EVALUATED = (
    *("accuracy", "auc", "log_loss", "macro_f1", "r2", "rmse", "mae", "deviance_explained"),
    *("concordance", "observed_risk", "observed_expected", "interval_coverage"),
)


@entry(
    *(f"evaluate.{key}" for key in (*_EVALUATED, "rows", "events", "classes", "confusion")),
    trials=[VALIDATE],
)
def scores_of_evaluate(study, run):
    table, outcome = study.pooled, study.shape.outcome
    told = run.model.evaluate(table.drop(columns="site"))
    predictions = oracle.predicted(run.model, outcome, table, horizon := told.get("horizon"))
    expected = oracle.measures(outcome, table, predictions, horizon) | {"rows": len(table)}
    if outcome == "class":
        guess, last = run.predictions.idxmax(axis=1), run.predictions.columns[-1]
        expected["macro_f1"] = metrics.f1_score(table.y, guess, average="macro")
        right = ((guess == last) & (table.y == last)).sum()
        recall = right / (table.y == last).sum()
        yield Agrees("evaluate: recall", told["classes"][last]["recall"], recall, 1e-9)
        yield Agrees("evaluate: confusion", told["confusion"][last][last], right)
    elif outcome == "time":
        expected["events"] = table.died.sum()
    elif held := run.found.overall.interval_coverage:
        expected["interval_coverage"] = held.value
    for name in told.keys() & expected.keys():
        binned = horizon and name.startswith("observed")
        within = (5e-4 if binned else 1e-5) * max(abs(expected[name]), name not in ("rmse", "mae"))
        yield Agrees(f"evaluate: {name}", told[name], expected[name], within)


# The scorer alone, which is quick enough for many draws, against the truth.


class Scored(NamedTuple):
    found: Validation
    # The name of the shape that the model was learned from.
    source: str


def _scored(study, source=None, epsilon=None):
    source = study.name.replace(study.name.split("/")[1], source) if source else study.name
    model, rng = model_of(source)._model, np.random.default_rng(study.number)
    rho = rho_for(epsilon, 1e-6) if epsilon else math.inf
    rows, at = examples_in(model, study.pooled.drop(columns="site")), horizon_of(study.shape)
    return Scored(scores(model, rows, rng, rho, at=at, thresholds=[THRESHOLD]).validation, source)


@cache
def _predicted_for_all(name, source):
    shape = SHAPES[name]
    return oracle.predicted(model_of(source), shape.outcome, shape.population, horizon_of(shape))


@cache
def _truth(name, source):
    shape, predictions = SHAPES[name], _predicted_for_all(name, source)
    return oracle.measures(shape.outcome, shape.population, predictions, horizon_of(shape))


_UNLIKE = ("*/absent", "*/strong", "*/rare", "count/mostly-zero", "time/ties", "time/plateau")
_NOISY = ("*/plain", "*/large", "*/rare", "*/skewed", "*/mostly-zero", *_OF_TIMES)
SCORED = Trial(
    "scores",
    _scored,
    matching(*_ORDINARY, *_OF_TIMES),
    draws=150,
    quick=dict.fromkeys(("class/rare", "count/mostly-zero", "number/small", "time/ties"), 30),
)
UNLIKE = Trial(
    "scores of another study's model",
    partial(_scored, source="plain"),
    matching(*_UNLIKE),
    draws=100,
    quick={"class/absent": 30},
)
NOISY = Trial(
    "scores under noise",
    partial(_scored, epsilon=4),
    matching(*_NOISY),
    draws=25,
    quick={"class/plain": 3, "number/skewed": 5, "count/plain": 3, "time/ties": 3},
)
NOISY_UNLIKE = Trial(
    "scores of another study's model under noise",
    partial(_scored, source="plain", epsilon=8),
    matching("*/absent", "*/strong", but=["classes/*"]),
    draws=20,
    quick={},
)


@entry(*FIGURES, trials=[SCORED, UNLIKE, NOISY, NOISY_UNLIKE])
def intervals_of_the_scores(study, run):
    found = run.found
    cautious = found.noisy or study.name in matching(*_OFTEN_CAUTIOUS)
    for name, truth in _truth(study.name, run.source).items():
        optional = bool({name, "rows"} & {*found.overall.reasons})
        told = getattr(found.overall, name)
        yield estimated(name, told, truth, cautious=cautious, optional=optional)


@cache
def _true_shares(name, source, event):
    events, risks = SHAPES[name].population.y == event, _predicted_for_all(name, source)[event]
    return oracle.of_flags(events, risks >= THRESHOLD)


@entry(*(f"Decision.{name}" for name in SHARES), trials=[SCORED, NOISY])
def intervals_at_a_threshold(study, run):
    """A share that is withheld when a cell is small says nothing of how often it covers."""
    for decision in run.found.overall.decisions[1:]:
        for name, truth in _true_shares(study.name, run.source, run.found.event).items():
            if study.name not in matching("*/small", "*/rare"):
                yield estimated(name, getattr(decision, name), truth, cautious=True, optional=True)


@entry("RiskGroup.observed", trials=[SCORED, UNLIKE])
def interval_of_the_top_group(study, run):
    """The truth is the mean outcome that the law gives the group's own rows."""
    found, shape = run.found, study.shape
    curves = found.curves.get("yes") if found.event else None
    groups, horizon = curves.calibration if curves else found.calibration, found.horizon
    if not groups:
        return
    predictions = oracle.predicted(model_of(run.source), shape.outcome, study.pooled, horizon)
    for group, rows, _ in _grouped(
        groups, study.pooled, predictions["yes"] if curves else predictions
    )[-1:]:
        score = shape.score(rows)
        truth = shape.law.risk(score, horizon) if horizon else shape.law.mean(score)
        truth = np.mean(truth * rows.get("years", 1))
        yield estimated("top group", group.observed, truth, cautious=True)


def _late(study):
    """At a horizon to which only a few rows are followed, or none."""
    model, at = model_of(study.name)._model, 0.9 * study.shape.law.ends[1]
    rows = examples_in(model, study.pooled.drop(columns="site"))
    return scores(model, rows, at=at).validation


LATE = Trial(
    "scores at a late horizon",
    _late,
    matching("time/plain", "time/small", "time/rare", "time/plateau"),
    draws=100,
    quick={"time/small": 20},
)


@entry("Figures.observed_risk", trials=[LATE])
def a_risk_where_follow_up_runs_out(study, found):
    shape, told = study.shape, found.overall.observed_risk
    truth = shape.law.risk(shape.score(shape.population[:20_000]), found.horizon).mean()
    yield estimated("late risk", told, truth, cautious=True, optional=True)
    if found.overall.reasons.get("observed_risk", "not followed") == "not followed":
        yield Agrees("given if followed", bool(told), bool(study.pooled.y.max() >= found.horizon))


# The summary of the sites' own figures.


def _sites_pooled(study):
    """Each site has a baseline drawn afresh, and so has one more, whose figures are the truth."""
    shape, rng = study.shape, np.random.default_rng(study.number)
    model = model_of(f"{study.name.split('/')[0]}/plain")._model
    sites = {}
    for site, rows in study.pooled.groupby("site"):
        drawn = rows.assign(**shape.law.draw(rng, _site_score(rows, rng.normal(0, _SPREAD))))
        rows = examples_in(model, drawn.drop(columns="site"))
        sites[site] = scores(model, rows, at=horizon_of(shape)).validation.overall
    return summaries(sites, 5)


_SPREAD = 0.3


def _site_score(rows, baseline):
    return SHAPES["class/plain"].score(rows.drop(columns="site")) + baseline


@cache
def _true_sites(name):
    """Each measure at sites whose baselines are −1, 0 and 1 deviations, on its pooling scale."""
    shape, source = SHAPES[name], f"{name.split('/')[0]}/plain"
    rows, found = shape.population, []
    for baseline in (-_SPREAD, 0, _SPREAD):
        drawn = rows.assign(**shape.law.draw(np.random.default_rng(1), _site_score(rows, baseline)))
        predictions = _predicted_for_all(name, source)
        found.append(oracle.measures(shape.outcome, drawn, predictions, horizon_of(shape)))
    return {measure: [own[measure] for own in found] for measure in found[0]}


BETWEEN = Trial(
    "scores between sites",
    _sites_pooled,
    matching("class/12-sites", "class/4-sites", "count/12-sites", "time/12-sites"),
    draws=180,
    quick={"class/12-sites": 8},
)


@entry(*(f"RandomEffects.{name}" for name in ("mean", "spread", "new_site")), trials=[BETWEEN])
def the_average_site_and_a_new_one(study, pooled):
    scales = {"logit": (logit, expit), "log": (np.log, np.exp), "identity": (np.array, float)}
    for name, found in pooled.items():
        forth, back = scales[found.scale]
        low, middle, high = forth(_true_sites(study.name)[name])
        spread, draw = abs(high - low) / 2, np.random.default_rng([1, study.number]).normal()
        yield estimated(f"mean {name}", found.mean, back(middle), cautious=True)
        if name == "observed_expected":
            yield Estimated("its spread", found.spread, spread, bias=spread / 3)
        if found.new_site:
            new = back(middle + draw * spread)
            yield Estimated(f"new {name}", found.mean.value, new, *found.new_site, cautious=True)


no_estimate(
    "a setting, or a choice that the figures beside it are for",
    *("Decision.threshold", "Validation.horizon", "evaluate.horizon", "evaluate.version"),
)
no_estimate("the size of the noise, which its tests hold", "Confusion.noise", "Validation.unseen")
no_estimate(
    "words, or a count of rows that are not scored",
    *("evaluate.reasons", "evaluate.warnings", "evaluate.unlabelled_rows"),
    *("evaluate.uncovered_rows", "evaluate.unknown_class_rows", "evaluate.unknown_classes"),
)
