"""Made-up patients with a number, a count and a time to an event that follow known effects."""

import numpy as np
import pandas as pd

PREDICTORS = ["age", "dose", "smoker"]
# By outcome: the target, and the other settings that a run needs.
SETTINGS = {
    "number": {"target": "pressure", "outcome": "number"},
    "count": {"target": "visits", "outcome": "count", "exposure": "years"},
    "time": {"target": "days", "outcome": "time", "event": "died"},
}


def cohort(outcome, rows, seed=0, shift=0.0):
    """`shift` is added to every row's log rate, as at a site with a baseline of its own."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 10, rows).round(),
            "dose": rng.uniform(0, 5, rows).round(1),
            "smoker": rng.choice(["no", "yes"], rows, p=[0.7, 0.3]),
        }
    )
    score = 0.05 * (table.age - 60) - 0.2 * table.dose + 0.7 * (table.smoker == "yes") + shift
    if outcome == "number":
        return table.assign(pressure=(130 + 10 * score + rng.normal(0, 4, rows)).round(1))
    if outcome == "count":
        years = rng.uniform(0.5, 4, rows).round(2)
        means = 2 * years * np.exp(score)  # with three times the variance of a Poisson
        return table.assign(years=years, visits=rng.negative_binomial(means / 2, 1 / 3))
    death, end = (
        900 * (rng.exponential(size=rows) / np.exp(score)) ** 0.7,
        rng.uniform(200, 2000, rows),
    )
    return table.assign(days=np.minimum(death, end).round(2), died=(death <= end).astype(int))


def dealt(table, sites):
    return [table[site::sites] for site in range(sites)]
