"""What lenders ask for: a scaled score, Gini, Kolmogorov–Smirnov and the stability index."""

from functools import cache

import numpy as np
from scipy.special import logit
from scipy.stats import ks_2samp, kstwobign
from sklearn.metrics import roc_auc_score

from support.risks import shares_in, stability_index
from truth.entries import Agrees, entry, no_estimate
from truth.shapes import SHAPES
from truth.studies import Study
from truth.validation_entries import NOISY, SCORED, VALIDATE, _predicted_for_all, estimated

no_estimate("a count of bands", "Stability.bands")
no_estimate(
    "the size of the noise, which tests/validation holds to its draws",
    *("Stability.margin", "ScoreBands.errors"),
)


def ranking(events, risks):
    ks = ks_2samp(risks[events], risks[~events], method="asymp").statistic
    return {"gini": 2 * roc_auc_score(events, risks) - 1, "ks": ks}


@entry("Model.predict_score", trials=[VALIDATE])
def scaled_scores(study, run):
    if event := run.found.event:
        scores = run.model.predict_score(study.pooled.drop(columns="site"), bad=event).score
        risks = 1 / (1 + 50 * 2 ** ((scores - 600) / 20))
        yield Agrees("the risk of a score", np.abs(risks - run.predictions[event]).max(), 0, 1e-9)


@entry(
    *("Validation.gini", "Validation.ks", "Stability.index"),
    *("ScoreBands.edges", "ScoreBands.shares"),
    trials=[VALIDATE],
)
def figures_for_lenders(study, run):
    if not (run.found.event and run.found.overall.auc):
        return
    event, bands = run.found.event, run.model._model.bands
    risks = run.predictions[event]
    for name, value in ranking(study.pooled.y == event, risks).items():
        yield Agrees(name, getattr(run.found, name).value, value, 0.01 + 1 / len(risks))
    training = Study(study.name, study.shape, 10**6).pooled.drop(columns="site")
    trained = logit(run.model.predict_proba(training)[event])
    yield Agrees("training bands", np.abs(shares_in(bands, trained) - bands.shares).max(), 0, 1e-6)
    expected = stability_index(bands, trained, logit(risks))
    yield Agrees("stability index", run.found.stability.index, expected, 1e-4)


@cache
def _truth(name, source, event):
    return ranking(SHAPES[name].population.y == event, _predicted_for_all(name, source)[event])


@entry("Validation.gini", "Validation.ks", trials=[SCORED, NOISY])
def intervals_for_lenders(study, run):
    if run.found.gini:
        truth = _truth(study.name, run.source, run.found.event)
        cautious = run.found.noisy or study.name.endswith(("/small", "/rare"))
        yield estimated("gini", run.found.gini, truth["gini"], cautious=cautious)
        # A sample's widest gap is too wide: at most by the mean of Kolmogorov's distribution.
        rows, events = run.found.overall.rows, run.found.overall.events
        bias = kstwobign.mean() * np.sqrt(1 / events + 1 / (rows - events))
        yield estimated(
            "ks", run.found.ks, truth["ks"], cautious=True, bias=bias, optional=run.found.noisy
        )
