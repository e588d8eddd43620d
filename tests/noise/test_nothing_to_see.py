"""Tables of which the noise shows nothing."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from support.secrets import secrets_from


@pytest.mark.parametrize("draw", range(3))
def test_a_constant_target_gets_the_sites_baselines_and_no_term(draw):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=[*"abcd"])
    sites = [table[own::3].assign(y=5.0) for own in range(3)]
    with secrets_from(f"constant {draw}"):
        model = arguendo.learn(sites, "y", outcome="number", epsilon=1, site_effects=True).model
    assert len(model.terms) == 1
    assert model.predict(table).tolist() == pytest.approx([5] * 600, abs=0.5)


@pytest.mark.parametrize("draw", range(3))
def test_a_hidden_column_is_not_placed_where_the_noise_is_highest(draw):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 70)).round(2)).add_prefix("x")
    table["y"] = rng.choice(["no", "yes"], 500)
    schema = {"columns": {"y": {"categories": ["no", "yes"]}}}
    with secrets_from(f"hidden {draw}"):
        result = arguendo.learn([table[::2], table[1::2]], "y", epsilon=1, schema=schema)
    assert all(abs(term.reference) <= 1e5 for term in result.model._model.linear)
