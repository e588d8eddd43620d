"""Under noise too, a rule that joins columns is read against their own effects."""

import numpy as np
import pandas as pd
import pytest
from noisy_cases import ill, learned, study


def joined_and_own(model):
    tested = [set(rated.rule.body.by_column) for rated in model.rules]
    lone = {name for own in tested if len(own) == 1 for name in own}
    return [own for own in tested if len(own) > 1], lone | {term.column for term in model.linear}


@pytest.mark.parametrize("seed", range(2))
def test_a_joined_rule_comes_with_its_columns_own_effects(seed):
    drawn = np.random.default_rng(seed).choice(["no", "yes"], (12000, 3), p=[0.6, 0.4])
    frame = pd.DataFrame(drawn, columns=["a", "b", "c"])
    score = 3 * ((frame.a == "yes") & (frame.b == "yes")) - 1.5
    joined, own = joined_and_own(learned(*study(frame, ill(score)), epsilon=8, seed=seed).model)
    assert {"a", "b"} in joined
    assert own >= set().union(*joined)
