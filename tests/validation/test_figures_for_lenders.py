"""Gini, Kolmogorov–Smirnov and the stability index, against scipy and scikit-learn."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score, roc_curve

import arguendo
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.model.training import ScoreBands
from arguendo_core.validation.stability import bands_of, joined, snapped, stability
from support.cohorts import dealt
from support.risks import PUBLIC, rows, shares_in, stability_index

TRAINING = rows(600, 0)
NEW = rows(500, 1).assign(x=lambda own: own.x + 0.6)


def logits(model, table):
    return logit(model.predict_proba(table)["yes"]).to_numpy()


@pytest.fixture(scope="module")
def model():
    return arguendo.learn(dealt(TRAINING, 2), target="class", formula="x").model


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_the_figures_are_those_of_the_pooled_rows(model, positive):
    result = arguendo.validate(model, dealt(NEW, 3), positive=positive)
    found, bands = result.validation, model._model.bands
    events, scores = NEW["class"] == "yes", logits(model, NEW)
    assert found["gini"]["value"] == pytest.approx(2 * roc_auc_score(events, scores) - 1, abs=1e-3)
    assert found["gini"]["low"] == pytest.approx(2 * found["overall"]["auc"]["low"] - 1)
    ks = ks_2samp(scores[events], scores[~events]).statistic
    assert found["ks"]["value"] == pytest.approx(ks, abs=0.006)
    assert bands.shares == pytest.approx([0.1] * 10, abs=0.01)
    index = stability_index(bands, logits(model, TRAINING), scores)
    assert found["stability"] == {
        "index": pytest.approx(index, abs=1e-4),
        "bands": 10,
        "margin": None,
    }
    assert f"{index:.3f}" in result.tables["performance"].to_string()


def test_weights_count_and_a_persons_copies_narrow_no_interval(model):
    table = NEW[:150].assign(who=range(150), w=lambda own: 1 + 2 * (own.x > 0))
    events, scores = table["class"] == "yes", logits(model, table)
    copies = table.loc[table.index.repeat(3)]
    once = arguendo.validate(model, [table], weights="w").validation
    found = arguendo.validate(model, [copies], weights="w", person="who").validation
    alarms, hits, _ = roc_curve(events, scores, sample_weight=table.w)
    assert found["ks"]["value"] == pytest.approx((hits - alarms).max(), abs=0.006)
    index = stability_index(model._model.bands, logits(model, TRAINING), scores, table.w)
    assert found["stability"]["index"] == pytest.approx(index, abs=1e-3)
    assert found["ks"] == pytest.approx(once["ks"], abs=0.02)


@pytest.mark.slow
def test_the_interval_of_a_weighted_gap_that_is_only_chance_seldom_misses_0():
    tables = (rows(200, seed, slope=0).assign(w=[1, 3] * 100) for seed in range(20))
    found = [arguendo.validate(PUBLIC, [own], weights="w").validation["ks"] for own in tables]
    assert sum(ks["low"] == 0 for ks in found) >= 17


def test_tied_scores_stay_in_one_band_and_each_band_is_a_group():
    table = TRAINING[:100].assign(x=lambda own: own.x.round())
    own = arguendo.learn([table], target="class", formula="x", min_group=12).model
    bands = own._model.bands
    assert bands.shares == pytest.approx(shares_in(bands, logits(own, table)))
    assert min(bands.shares) >= 0.12
    assert arguendo.validate(own, [table]).validation["stability"]["index"] == 0


def test_a_refit_has_the_bands_of_its_own_rows(model):
    again = arguendo.refit(model, [NEW], recalibrate=True).model
    bands = again._model.bands
    assert bands.shares == pytest.approx(shares_in(bands, logits(again, NEW)))


def test_what_cannot_be_known_is_left_out(model):
    older = arguendo.validate(PUBLIC, [NEW]).validation
    assert [bool(older[name]) for name in ("gini", "ks", "stability")] == [True, True, False]
    rare = NEW.assign(**{"class": ["yes"] * 2 + ["no"] * 498})
    assert arguendo.validate(model, [rare]).validation["ks"] is None


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_slight_noise_leaves_the_figures_of_the_pooled_rows(model, positive):
    found = arguendo.validate(model, [NEW], epsilon=500, positive=positive).validation
    events, scores = NEW["class"] == "yes", logits(model, NEW)
    ks = ks_2samp(scores[events], scores[~events]).statistic
    assert found["ks"]["value"] == pytest.approx(ks, abs=0.03)
    index = stability_index(model._model.bands, logits(model, TRAINING), scores)
    assert found["stability"]["index"] == pytest.approx(index, abs=0.01)
    assert found["stability"]["bands"] == 10
    assert 0 < found["stability"]["margin"] < 0.01


def test_bands_that_no_edge_parts_are_joined():
    bands = ScoreBands((1, 2, 3), (0.1, 0.2, 0.3, 0.4), (0.03, 0.04, 0, 0.01))
    edges = snapped(np.array([1.8, 3.4, 9]), np.array(bands.edges))
    assert edges.tolist() == [2, 3, 9]
    own = joined(bands, edges)
    assert [*own.shares, *own.errors] == pytest.approx([0.3, 0.3, 0.4, 0.05, 0, 0.01])


@pytest.mark.parametrize("noise", [0, 25])
def test_noisy_bands_give_an_unbiased_index_whose_margin_holds(noise):
    rng, edges = np.random.default_rng(0), np.arange(1.0, 30)
    trained, new = np.full(30, 200.0), np.linspace(100, 300, 30)
    errors, margins = [], []
    for noisy in rng.normal(trained, 20, (400, 30)):
        bands, places = bands_of(edges, noisy, noisy, 0, 20), np.arange(30) + 0.5
        exact = replace(bands, shares=shares_in(bands, places, trained), errors=())
        found = stability(bands, places, rng.normal(new, noise), 6000, noise)
        errors.append(found.index - stability(exact, places, new, 6000).index)
        margins.append(found.margin)
    assert abs(np.mean(errors)) < 0.0015
    assert 0.92 < np.mean(np.abs(errors) <= margins) < 0.98
    assert bands_of(edges, trained, trained, 0, 40) is None


def test_damaged_bands_are_refused(model):
    document = json.loads(model_file.dumps(model._model))
    document["bands"]["shares"][0] = 0
    with pytest.raises(InputError, match="bands need"):
        model_file.loads(json.dumps(document))
