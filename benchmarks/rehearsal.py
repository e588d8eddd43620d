"""How well a rehearsal on dummy rows foretells the width of a formula's intervals.

Usage: python benchmarks/rehearsal.py DATA_FOLDER [DRAWS]

A ratio is a coefficient's width on dummy rows over its width on the real ones, each the median of
the draws. A cell has the median ratio of the formula's coefficients, and their least and greatest.
The description and the model are those of the real rows, with the run's own protection, and give
the number of rows.
"""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import arguendo
from noise import outwards

SITES = 4
TIME = {"target": "time", "outcome": "time", "event": "event"}
# By file: the formula, and the outcome's settings.
STUDIES: dict[str, tuple[str, dict[str, Any]]] = {
    "heart-*": ("age + sex + trestbps + chol + thalach + exang + oldpeak", {"target": "class"}),
    "studies/rotterdam": ("age + meno + nodes + pgr + er + hormon", TIME),
    "studies/doctor-visits": (
        "hospital + chronic + age + gender + school + income + insurance",
        {"target": "outcome", "outcome": "count"},
    ),
    "studies/concrete": (
        "cement + blast_furnace_slag + fly_ash + water + superplasticizer + age",
        {"target": "outcome", "outcome": "number"},
    ),
    # These had no part in choosing the dummy rows' laws.
    "studies/flchain": ("age + sex + kappa + creatinine + mgus", TIME),
    "studies/gbsg": ("age + meno + size + nodes + pgr + hormon", TIME),
    "studies/hospital-stay": (
        "procedure + sex + age75 + admit",
        {"target": "outcome", "outcome": "count"},
    ),
    "studies/lending": (
        "funded_amnt + term + int_rate + annual_inc + inq_last_6mths + revol_util",
        {"target": "class"},
    ),
    "studies/ames": (
        "Lot_Area + Year_Built + Gr_Liv_Area + Total_Bsmt_SF + Garage_Cars + Central_Air",
        {"target": "outcome", "outcome": "number"},
    ),
}


def codebook(table: pd.DataFrame) -> dict[str, Any]:
    columns = {
        name: {"type": "number", "range": outwards(values.to_numpy(float))}
        if values.dtype.kind in "if"
        else {"categories": [*values.dropna().unique()]}
        for name, values in table.drop(columns="event", errors="ignore").items()
    }
    return {"columns": columns}


def compared(tables: list[pd.DataFrame], name: str, epsilon: float | None, draws: int) -> list[str]:
    formula, outcome = STUDIES[name]
    schema = codebook(pd.concat(tables))
    settings = outcome | {"schema": schema, "epsilon": epsilon}
    plan = outcome | {"title": name, "schema": schema}
    plan["analysis"] = [{"name": "main", "job": "formula", "formula": formula}]

    def fit(sites: Any) -> arguendo.Model:
        return arguendo.learn(sites, formula=formula, **settings).model

    def widths(models: Iterator[arguendo.Model]) -> Any:
        errors = (model.terms.query("kind != 'intercept'")["standard_error"] for model in models)
        return np.median([*errors], axis=0)

    models = [fit(tables) for _ in range(draws if epsilon else 1)]
    described, real = [arguendo.describe(tables, **settings) for _ in models], widths(iter(models))
    cells = []
    for uses in ((), ("description",), ("model",), ("description", "model")):
        made = []
        for seed in range(draws):
            at = seed % len(models)
            known: dict[str, Any] = {"description": described[at], "model": models[at]}
            given = {use: known[use] for use in uses}
            given = given or {"rows": sum(map(len, tables))}
            made.append(arguendo.dummy(plan, sites=len(tables), seed=seed, **given))
        ratios = widths(map(fit, made)) / real
        cells.append(f"{np.median(ratios):.2f} ({ratios.min():.2f}–{ratios.max():.2f})")
    return cells


def main(folder: Path, draws: int) -> None:
    logging.disable(logging.WARNING)
    lines = []
    for name, (formula, outcome) in STUDIES.items():
        used = [*formula.split(" + "), outcome["target"], "event"]
        tables = [pd.read_csv(path).filter(used) for path in sorted(folder.glob(f"{name}.csv"))]
        if len(tables) == 1:
            tables = [tables[0][site::SITES] for site in range(SITES)]
        for epsilon in (None, 4.0):
            lines.append([name, epsilon or "exact", *compared(tables, name, epsilon, draws)])
    print(tabulate(lines, ["Study", "ε", "Schema", "Description", "Model", "Both"], "github"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3)
