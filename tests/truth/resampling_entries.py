"""Held-out and cross-validated scores: against the oracles, and against the model's true scores."""

from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import softmax

import arguendo
from arguendo_agent.validation.scoring import Scorer
from arguendo_core.formats.validation import HEADLINE, Validation
from truth import score_oracles as oracle
from truth.entries import Agrees, Trial, entry
from truth.shapes import matching
from truth.validation_entries import FIGURES, agreeing, estimated, horizon_of, named

_NEW_ROWS = 10_000
_RANKING = ("auc", "average_precision", "concordance", "calibration_slope")


class Resampled(NamedTuple):
    found: Validation
    result: arguendo.Result
    # Each model that scored rows, and those rows.
    parts: list


def _resampled(study, **options):
    """The sites say which of their rows each model scored."""
    answer, models, ids = Scorer.answer, [], {}

    def noting(scorer, question, local_model):
        models[:] = question.folds or [question.model]
        ids[scorer._site.name] = [part.ids for part in scorer._left_out or [scorer._rows]]
        return answer(scorer, question, local_model)

    settings = named(study.shape) | {"at": horizon_of(study.shape)} | options
    if "epsilon" in options:
        settings["schema"] = study.shape.codebook
    with mock.patch.object(Scorer, "answer", noting):
        result = arguendo.learn(study.sites, **settings)
    parts = []
    for at, model in enumerate(models):
        rows = [study.sites[site].iloc[own[at] - _FIRST_ID] for site, own in ids.items()]
        parts.append((arguendo.Model(model), study.pooled.loc[pd.concat(rows).index]))
    return Resampled(Validation.model_validate(result.validation), result, parts)


_FIRST_ID = 1
HOLDOUT = Trial(
    "holdout",
    partial(_resampled, holdout=0.3),
    matching("*/plain", "class/rare", "time/ties"),
    draws=12,
    quick={"class/plain": 1, "time/plain": 1},
)
NOISY_HOLDOUT = Trial(
    "holdout under noise",
    partial(_resampled, holdout=0.2, epsilon=1, at=None),
    matching("*/large"),
    draws=8,
    quick={},
)
FOLDS = Trial(
    "folds",
    partial(_resampled, validate="folds"),
    matching("*/small", "*/absent", but=["classes/small"]),
    draws=8,
    quick={"number/small": 1, "class/small": 1},
)
SITES = Trial(
    "sites left out",
    partial(_resampled, validate="sites"),
    matching("*/plain", "*/4-sites", but=["classes/*"]),
    draws=4,
    quick={"count/plain": 1},
)


def _levelled(outcome, own, everyone, final):
    """A fold's predictions, shifted by the gap between the two models' means for all the rows."""
    if outcome == "class":
        return own * 0 + softmax(np.log(own * final.mean() / everyone.mean()), axis=1)
    if outcome == "time":
        return own * np.log(np.exp(-final).mean()) / np.log(np.exp(-everyone).mean())
    return own + final.mean() - everyone.mean()


@entry(
    *FIGURES, "Metrics.rows_held_out", "SiteMetrics.rows_held_out", trials=[HOLDOUT, FOLDS, SITES]
)
def scores_of_the_rows_left_out(study, run):
    outcome, horizon, told = study.shape.outcome, run.found.horizon, run.result.metrics
    predicted = partial(oracle.predicted, outcome=outcome, horizon=horizon)
    rows = pd.concat(own for _, own in run.parts)
    each = [predicted(model, table=own) for model, own in run.parts]
    expected = oracle.measures(outcome, rows, pd.concat(each), horizon)
    if run.found.cross_validation:
        final = predicted(run.result.model, table=study.pooled)
        levelled = [
            _levelled(outcome, own, predicted(model, table=study.pooled), final)
            for own, (model, _) in zip(each, run.parts, strict=True)
        ]
        ranked = (
            {}
            if outcome == "count"
            else oracle.measures(outcome, rows, pd.concat(levelled), horizon)
        )
        expected |= {name: ranked[name] for name in _RANKING if name in ranked}
        yield Agrees(
            "each row is scored once", sorted(rows.index) == list(study.pooled.index), True
        )
    else:
        first = (rows.site == "s00").sum()
        yield Agrees("rows held out", told["rows_held_out"], len(rows))
        yield Agrees("a site's rows held out", told["sites"]["s00"]["rows_held_out"], first)
    yield from agreeing("pooled ", run.found.overall, expected, outcome, slack=3)


@entry(*FIGURES, trials=[HOLDOUT, NOISY_HOLDOUT, FOLDS, SITES])
def scores_that_the_model_has_on_new_rows(study, run):
    """Rows are dealt class by class, which leaves the figures steadier than their intervals say."""
    shape, found = study.shape, run.found
    if shape.spread:  # a site that is left out has a baseline that the final model has seen
        return
    rows = shape.population.sample(_NEW_ROWS, random_state=study.number)
    predictions = oracle.predicted(run.result.model, shape.outcome, rows, found.horizon)
    for name, truth in oracle.measures(shape.outcome, rows, predictions, found.horizon).items():
        optional, told = name in found.overall.reasons, getattr(found.overall, name)
        yield estimated(name, told, truth, cautious=True, optional=optional)


@entry(
    *(f"CrossValidation.{name}" for name in ("folds", "apparent", "apparent_auc")),
    *("Recurrence.same", "Recurrence.similar"),
    trials=[FOLDS, SITES],
)
def the_folds_and_the_apparent_score(study, run):
    told, outcome, horizon = run.found.cross_validation, study.shape.outcome, run.found.horizon
    predictions = oracle.predicted(run.result.model, outcome, study.pooled, horizon)
    apparent = oracle.measures(outcome, study.pooled, predictions, horizon)
    (name,) = apparent.keys() & HEADLINE.keys()
    value = told.apparent if told.apparent_auc is None else told.apparent_auc
    yield Agrees("apparent", value, apparent[name], 0.01)
    yield Agrees("folds", told.folds, len(run.parts))
    age = next(term for term in told.terms if term.term.startswith("age"))
    having = sum(any(t.column == "age" for t in model._model.linear) for model, _ in run.parts)
    yield Agrees("folds with age", (age.same, age.similar) == (having, having), True)


@entry("StudyScores.local_accuracy", trials=[HOLDOUT])
def the_accuracy_of_the_sites_alone(study, run):
    sites = [site["scores"] for site in run.result.metrics["sites"].values()]
    if study.shape.outcome == "class" and all(own["local"] for own in sites):
        accuracies, rows = zip(
            *((own["local"]["accuracy"], own["rows"]) for own in sites), strict=True
        )
        told = run.result.metrics["scores"]["local_accuracy"]
        yield Agrees("local accuracy", told, np.average(accuracies, weights=rows), 1e-4)
