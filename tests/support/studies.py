"""Small sites, and plans for them."""

import numpy as np
import pandas as pd

from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle

SITES = ("east", "north", "south")
SCHEMA = {
    "columns": {
        "age": {"type": "number", "range": [20, 90]},
        "dose": {"type": "number", "range": [0, 10]},
        "ill": {"categories": ["no", "yes"]},
    }
}
FORMULA = {"name": "main", "job": "formula", "formula": "age + dose"}
TABLE_ONE = {"name": "table1", "job": "describe"}


def write_tables(folder, rows=80):
    paths = {site: folder / f"{site}.csv" for site in SITES}
    for seed, path in enumerate(paths.values()):
        rng = np.random.default_rng(seed)
        age, dose = rng.integers(20, 90, rows), rng.uniform(0, 10, rows).round(1)
        ill = rng.logistic(size=rows) < (age - 55) / 20 - (dose - 5) / 4
        table = pd.DataFrame({"age": age, "dose": dose, "ill": np.where(ill, "yes", "no")})
        table.to_csv(path, index=False)
    return paths


def plan_of(*analyses, sites=SITES, **top):
    """With exact sums, unless it is given an epsilon."""
    top = {"title": "A study", "target": "ill", "schema": SCHEMA} | top
    top |= {"analysis": list(analyses), "exact": "epsilon" not in top}
    return settle(read_plan(top), sites, deployed=True)
