"""Learned models of a number, a count and a time, in other programs."""

from functools import cache

import pandas as pd
import pytest

import arguendo
from support.cohorts import SETTINGS, cohort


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
