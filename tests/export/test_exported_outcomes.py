"""Learned models of a number, a count and a time, in other programs."""

from functools import cache

import pandas as pd
import pytest

import arguendo
from support.cohorts import SETTINGS, cohort
from support.event_histories import TIME, competing


@cache
def learned(outcome):
    return arguendo.learn([cohort(outcome, 300)], **SETTINGS[outcome]).model


@pytest.mark.parametrize("outcome", SETTINGS)
def test_the_export_of_a_learned_model_matches_predict_on_every_row(scored, outcome):
    model, table, at = learned(outcome), cohort(outcome, 60, seed=1), [365] * (outcome == "time")
    expected = model.predict(table).to_frame()
    if outcome != "count":
        more = model.predict_risk(table, at) if at else model.predict_interval(table)
        expected = expected.join(more)
    found = pd.DataFrame(
        scored(model._model, [*table], table.astype(str).to_numpy().tolist(), at=at)
    )
    assert model._model.terms >= 3
    assert found[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-10)


@cache
def with_competing_events():
    return arguendo.learn([competing(500)], **TIME, cause="relapse").model


def test_the_export_of_a_cumulative_incidence_matches_predict_on_every_row(scored):
    model, table, at = with_competing_events(), competing(30, seed=1)[["x", "z"]], [0, 365, 2500]
    expected = model.predict_risk(table, at).assign(prediction=model.predict(table))
    found = pd.DataFrame(
        scored(model._model, [*table], table.astype(str).to_numpy().tolist(), at=at)
    )
    assert model._model.parts[0].terms
    assert found[expected.columns].to_numpy(float) == pytest.approx(expected.to_numpy(), abs=1e-10)
