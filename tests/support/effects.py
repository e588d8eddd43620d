"""A small study of each outcome, whose predictors confound each other."""

import numpy as np
import pandas as pd

OUTCOMES = {
    "class": {"target": "y"},
    "number": {"target": "y", "outcome": "number"},
    "count": {"target": "y", "outcome": "count"},
    "time": {"target": "y", "outcome": "time", "event": "died"},
}


def study(outcome, rows=400, seed=0):
    """`ward` a and `sex` f are the commonest."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, rows).round()
    sex = np.where(rng.logistic(size=rows) < (age - 68) / 10, "m", "f")
    ward = rng.choice(list("abcd"), rows, p=[0.4, 0.25, 0.2, 0.15])
    score = 0.04 * (age - 60) + 0.7 * (sex == "m") - 0.5 * (ward == "c")
    table = pd.DataFrame({"age": age, "sex": sex, "ward": ward})
    if outcome == "time":
        death, seen = rng.exponential(500 / np.exp(score)), rng.uniform(0, 900, rows)
        return table.assign(y=np.ceil(np.minimum(death, seen)), died=(death < seen) * 1)
    draws = {
        "class": (rng.logistic(size=rows) < score - 1) * 1,
        "number": 100 + 10 * (score + rng.normal(size=rows)),
        "count": rng.poisson(np.exp(score) * rng.gamma(4, 0.25, rows)),
    }
    return table.assign(y=draws[outcome])
