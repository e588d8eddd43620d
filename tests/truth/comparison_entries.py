"""Differences between two models, and scores of rows that are clustered or weighted."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

import arguendo
from arguendo_core.formats.validation import Validation
from arguendo_core.statistics.accounting import rho_for
from support.scoring import compared, examples_in, scores
from truth import score_oracles as oracle
from truth.entries import Trial, entry, no_estimate
from truth.shapes import SHAPES, matching
from truth.studies import Study
from truth.validation_entries import (
    FIGURES,
    SHARES,
    THRESHOLD,
    _true_shares,
    _truth,
    estimated,
    horizon_of,
    model_of,
    named,
)


@cache
def _rival_of(name):
    """Of the same terms, from a third of the rows of another study: like the model, but worse."""
    study = Study(name, SHAPES[name], 10**6 + 1)
    rows = study.pooled.drop(columns="site")
    return arguendo.learn([rows[:: max(len(rows) // 200, 3)]], **named(study.shape)).model


@cache
def _true_differences(name):
    shape, at = SHAPES[name], horizon_of(SHAPES[name])
    predictions = oracle.predicted(_rival_of(name), shape.outcome, shape.population, at)
    theirs = oracle.measures(shape.outcome, shape.population, predictions, at)
    return {n: (own, theirs[n]) for n, own in _truth(name, name).items() if n in theirs}


def _compared(study, epsilon=None):
    model, rival = model_of(study.name)._model, _rival_of(study.name)._model
    rows, rng = (
        examples_in(model, study.pooled.drop(columns="site")),
        np.random.default_rng(study.number),
    )
    rho = rho_for(epsilon, 1e-6) if epsilon else math.inf
    return compared(model, rival, rows, rng, rho, at=horizon_of(study.shape))


COMPARED = Trial(
    "comparison",
    _compared,
    matching("*/plain", "*/small", "class/rare", "count/mostly-zero", "time/ties"),
    draws=40,
    quick={"count/plain": 3},
)
NOISY_COMPARED = Trial(
    "comparison under noise",
    partial(_compared, epsilon=8),
    matching("*/large", "number/skewed", "class/plain"),
    draws=15,
    quick={},
)


@entry(
    *(f"Contrast.{name}" for name in ("model", "against", "difference")),
    trials=[COMPARED, NOISY_COMPARED],
)
def differences_between_two_models(study, comparison):
    for name, (own, theirs) in _true_differences(study.name).items():
        if found := comparison.overall.get(name):
            judged = {"cautious": True, "optional": bool(found.reason)}
            yield estimated(f"the model's {name}", found.model, own, **judged)
            yield estimated(f"the rival's {name}", found.against, theirs, **judged)
            yield estimated(f"difference in {name}", found.difference, own - theirs, **judged)


def _clustered(study):
    """People with 1 to 5 rows, most of which repeat their first. The population is the same."""
    rng, table = np.random.default_rng([1, study.number]), study.pooled
    who = np.repeat(np.arange(len(table)), rng.integers(1, 6, len(table)))[: len(table)]
    rows = np.where(rng.random(len(who)) < 0.8, np.searchsorted(who, who), np.arange(len(who)))
    return table.iloc[rows].assign(site=table.site.to_numpy()[np.searchsorted(who, who)], who=who)


def _weighted(study):
    """The rows with the higher targets are all sampled, and a third of the others."""
    rng, shape = np.random.default_rng([1, study.number]), study.shape
    table = shape.rows(rng, [2 * size for size in shape.sizes])
    high = table.y > shape.population.y.iloc[:999].sort_values().iloc[499]
    high = table.died == 1 if "died" in table else high
    return table.assign(weight=np.where(high, 1, 3))[high | (rng.random(len(table)) < 1 / 3)]


def _scored(study, drawn):
    model, table = model_of(study.name)._model, drawn(study)
    rows = examples_in(model, table.drop(columns="site"))
    if "who" in table:
        rows, design = replace(rows, people=table.who.to_numpy()), {"clustered": True}
    else:
        weights = (table.weight / table.weight.mean()).to_numpy()
        rows, design = replace(rows, weights=weights), {"weighted": True}
    at = horizon_of(study.shape)
    return scores(model, rows, at=at, thresholds=[THRESHOLD], **design).validation


def _under_noise(study, drawn):
    table = drawn(study)
    design = {"person": "who"} if "who" in table else {"weights": "weight"}
    sites = {site: own.drop(columns="site") for site, own in table.groupby("site")}
    at = horizon_of(study.shape)
    result = arguendo.validate(model_of(study.name), sites, at=at, epsilon=16, **design)
    return Validation.model_validate(result.validation)


_SHAPES = matching("*/plain", "*/small", "class/rare", "count/mostly-zero", but=["classes/*"])
_NOISY = matching("*/large", but=["classes/*"])
DESIGNS = [
    Trial("clustered scores", partial(_scored, drawn=_clustered), _SHAPES, 30, {"number/plain": 4}),
    Trial("weighted scores", partial(_scored, drawn=_weighted), _SHAPES, 30, {"count/plain": 4}),
    Trial("clustered scores under noise", partial(_under_noise, drawn=_clustered), _NOISY, 10, {}),
    Trial("weighted scores under noise", partial(_under_noise, drawn=_weighted), _NOISY, 10, {}),
]


@entry(*FIGURES, *(f"Decision.{name}" for name in SHARES), trials=DESIGNS)
def intervals_allow_for_the_design(study, found):
    for name, truth in _truth(study.name, study.name).items():
        optional = bool({name, "rows"} & {*found.overall.reasons})
        yield estimated(name, getattr(found.overall, name), truth, cautious=True, optional=optional)
    if found.event and study.name == "class/plain":
        (decision,) = (lot for lot in found.overall.decisions if lot.threshold == THRESHOLD)
        for name, truth in _true_shares(study.name, study.name, found.event).items():
            yield estimated(name, getattr(decision, name), truth, cautious=True, optional=True)


no_estimate("a count of rows that are not scored", "Validation.unscored")
