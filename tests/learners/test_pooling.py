"""A column with thousands of values neither spoils a small model nor hides its own signal."""

import numpy as np
import pandas as pd
import pytest

import arguendo


def table(seed, rows=3_000):
    generator = np.random.default_rng(seed)
    age, district = generator.integers(20, 90, rows), generator.integers(0, 100, rows)
    ill = ((age > 70) | (district < 10)) ^ (generator.random(rows) < 0.1)
    postcodes = [f"Z{n}" for n in generator.integers(0, 500, rows)]
    districts = [f"D{n}" for n in district]
    return pd.DataFrame({"age": age, "district": districts, "postcode": postcodes, "class": ill})


@pytest.mark.parametrize("learner", ["cart", "id3"])
def test_merge_passes_over_a_random_postcode_and_keeps_a_telling_district(learner):
    model = arguendo.learn([table(1), table(2)], "class", strategy="merge", learner=learner).model
    assert model.evaluate(table(3))["accuracy"] > 0.87  # a tenth of the classes are flipped
    assert model.rules.conditions.str.count("Z").max() <= 3
