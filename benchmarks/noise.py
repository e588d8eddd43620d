"""`sealed` under noise, on public data sets, at 4 sites and δ = 10⁻⁶.

Usage: python benchmarks/noise.py DATA_FOLDER [studies | peer | NAME[/SITES][@EPSILON][+]...]

The folds are those of accuracy.py, and every one is run five times, each with new noise. With `+`
the study has a codebook: each column's type, its categories, and its range rounded outwards to one
digit. A run that finds no two classes counts as a constant. The peer, DP-EBM (`interpret-core`), is
a trusted curator with the pooled rows, and is given each column's true range.
"""

import logging
import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import log_loss, roc_auc_score

from accuracy import STUDIES, Fold, folds
from arguendo.launch.local import run_in_process
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.errors import InputError
from arguendo_core.settings.spec import DEFAULT_DELTA, RunSpec

DRAWS = 5
UCI = ("adult", "heart", "credit-g", "mushroom")


def outwards(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """The range, with one significant digit at each end."""

    def above(number: float) -> float:
        unit = 10.0 ** math.floor(math.log10(abs(number) or 1))
        return float(f"{math.ceil(round(number / unit, 9)) * unit:.1g}")

    low, high = -above(-np.nanmin(values)) + 0.0, above(np.nanmax(values))
    return (low, high) if low < high else None


def codebook(fold: Fold) -> StudySchema:
    columns = {"class": ColumnSettings(categories=fold.schema.classes)}
    for name, cells in Examples.concat([fold.train, fold.test]).table.columns.items():
        columns[name] = (
            ColumnSettings(type="number", range=outwards(cells.values))
            if isinstance(cells, Numbers)
            else ColumnSettings(categories=cells.names)
        )
    return StudySchema(columns=columns)


def sealed(fold: Fold, epsilon: float, declared: bool) -> dict[str, float]:
    data = {f"site-{n:02}": Prepared(fold.schema, rows) for n, rows in enumerate(fold.sites)}
    study = codebook(fold) if declared else StudySchema()
    spec = RunSpec(target="class", sites=tuple(data), epsilon=epsilon, study=study)
    constant = np.full(fold.test.size, fold.train.labels.codes.mean())
    try:
        model = run_in_process(spec, data).models["model.json"]
        table = Prepared(fold.schema, fold.test).by_row().examples(model.schema).table
        chances, terms = model.predict(table).probabilities[:, 1], model.terms
    except InputError:
        chances, terms = constant, 0
    truth = fold.test.labels.codes
    loss = log_loss(truth, chances) - log_loss(truth, constant)
    figures = {"AUC": roc_auc_score(truth, chances), "log loss over a constant's": loss}
    return figures | {"terms": terms, "no model, %": 100 * (chances is constant)}


def dp_ebm(fold: Fold, epsilon: float) -> float:
    from interpret.privacy import DPExplainableBoostingClassifier  # only the peer needs it

    columns = fold.train.table.columns
    fill = {n: np.nanmedian(c.values) for n, c in columns.items() if isinstance(c, Numbers)}

    def frame(examples: Examples) -> pd.DataFrame:
        """DP-EBM takes no missing value."""
        cells = examples.table.columns.items()
        named = {
            n: c.values if n in fill else [v or "missing" for v in c.tolist()] for n, c in cells
        }
        return pd.DataFrame(named).fillna(fill)

    train = frame(fold.train)
    peer = DPExplainableBoostingClassifier(
        feature_types=["continuous" if name in fill else "nominal" for name in columns],
        privacy_bounds={name: (train[name].min(), train[name].max()) for name in fill},
        epsilon=epsilon,
        delta=DEFAULT_DELTA,
        n_jobs=1,
    )
    with warnings.catch_warnings(action="ignore"):
        chances = peer.fit(train, fold.train.labels.codes).predict_proba(frame(fold.test))[:, 1]
    return float(roc_auc_score(fold.test.labels.codes, chances))


def draws(folder: Path, case: str, peer: bool) -> Iterator[dict[str, float]]:
    name, _, given = case.removesuffix("+").partition("@")
    epsilon = float(given or 4)
    for draw, fold in enumerate(list(folds(folder, name)) * DRAWS):
        beside = {"DP-EBM": dp_ebm(fold, epsilon)} if peer and draw < DRAWS else {}
        yield sealed(fold, epsilon, case.endswith("+")) | beside


def print_table(folder: Path, cases: list[str], peer: bool = False) -> None:
    table: dict[str, pd.Series[float]] = {}
    for case in cases:
        table[case] = pd.DataFrame(draws(folder, case, peer)).mean()
        if len(table) == 1:
            print(f"\n| | {' | '.join(table[case].index)} |\n|---{'|---:' * len(table[case])}|")
        print(line(case, table[case]), flush=True)
    print(line("**mean**", pd.DataFrame(table).mean(axis=1)), flush=True)


def line(name: str, figures: "pd.Series[float]") -> str:
    whole = ("terms", "no model, %")
    cells = (f"{value:.{0 if key in whole else 4}f}" for key, value in figures.items())
    return f"| {name} | {' | '.join(cells)} |"


def main(folder: Path, cases: list[str]) -> None:
    logging.disable(logging.WARNING)
    if "studies" in cases:
        for setting in ("4+", "1+", "4", "1", "1e6+"):
            print_table(folder, [f"{name}/4@{setting}" for name in STUDIES])
    if "peer" in cases:
        for epsilon in (1, 4):
            print_table(folder, [f"{name}@{epsilon}" for name in UCI], peer=True)
    if named := [case for case in cases if case not in ("studies", "peer")]:
        print_table(folder, named)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or ["studies", "peer"])
