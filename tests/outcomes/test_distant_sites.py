"""Site effects, where sites differ far more than the rows within one do."""

import numpy as np
import pandas as pd
import pytest

import arguendo


def test_a_new_site_gets_the_mean_of_the_sites_baselines():
    rng = np.random.default_rng(0)
    ages = rng.normal(60, 10, 150).round()
    sites = [
        pd.DataFrame({"age": ages, "level": base + (ages - 60) / 10 + rng.normal(0, 0.1, 150)})
        for base in (100, 0, 50)
    ]
    guidance = {"include": "age", "search": False}
    result = arguendo.learn(sites, "level", outcome="number", site_effects=True, guidance=guidance)
    assert result.model.predict(pd.DataFrame({"age": [60]}))[0] == pytest.approx(50, abs=0.5)
