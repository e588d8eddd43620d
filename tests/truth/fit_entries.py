"""The figures of a fit."""

import arguendo
from truth import oracles
from truth.entries import Agrees, Trial, entry
from truth.shapes import matching


def named(study):
    guidance = {"include": list(study.shape.effects), "search": False}
    return arguendo.learn(study.sites, **study.shape.settings, guidance=guidance)


NAMED = Trial("named", named, matching("*/plain"), 40, dict.fromkeys(matching("*/plain"), 1))


@entry("Rule.weights", trials=[NAMED])
def weights(study, result):
    fit, terms = oracles.regression(study.shape, study.pooled), result.model.terms
    found = terms[terms.formula.str.startswith("age")].coefficient.iloc[-1]
    yield Agrees("age", found, fit.weights["age"], fit.errors["age"] / 4)
