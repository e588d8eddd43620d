"""`sealed` under noise beside DP-EBM, on public data sets, at δ = 10⁻⁶.

Usage: python benchmarks/noise.py DATA_FOLDER [NAME[/SITES][@EPSILON]...]

The split is that of accuracy.py. Every fold of a small file is run twice, and the one fold of a
large file five times, each with new noise. `sealed` is given no range. DP-EBM (`interpret-core`) is
a trusted curator with the pooled rows, and is given each column's true range.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.privacy import DPExplainableBoostingClassifier
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from accuracy import Fold, folds
from arguendo.launch.local import run_in_process
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.settings.spec import RunSpec

DELTA = 1e-6
MAIN = ("adult", "heart", "credit-g", "mushroom")
PLACES = {"accuracy": 1, "slope": 2, "terms": 0, "DP-EBM accuracy": 1}


def sealed(fold: Fold, epsilon: float) -> dict[str, float]:
    data = {f"site-{n:02}": Prepared(fold.schema, rows) for n, rows in enumerate(fold.sites)}
    spec = RunSpec(target="class", sites=tuple(data), epsilon=epsilon, delta=DELTA)
    model = run_in_process(spec, data).models["model.json"]
    chances = model.predict(fold.test.table).probabilities[:, 1]
    truth, odds = fold.test.labels.codes, logit(chances.clip(1e-9, 1 - 1e-9))[:, None]
    slope = LogisticRegression(C=1e6).fit(odds, truth).coef_[0, 0] if model.terms else np.nan
    return {**scores(truth, chances), "slope": slope, "terms": model.terms}


def dp_ebm(fold: Fold, epsilon: float) -> dict[str, float]:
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
        delta=DELTA,
        n_jobs=1,
    )
    with warnings.catch_warnings(action="ignore"):
        chances = peer.fit(train, fold.train.labels.codes).predict_proba(frame(fold.test))[:, 1]
    return {f"DP-EBM {k}": v for k, v in scores(fold.test.labels.codes, chances).items()}


def scores(truth: NDArray[np.int32], chances: NDArray[np.float64]) -> dict[str, float]:
    return {
        "AUC": roc_auc_score(truth, chances),
        "accuracy": 100 * np.mean((chances > 0.5) == truth),
    }


def draws(folder: Path, name: str, epsilon: float) -> Iterator[dict[str, float]]:
    every = list(folds(folder, name))
    for draw, fold in enumerate(every * (2 if len(every) > 1 else 5)):
        yield sealed(fold, epsilon) | (
            dp_ebm(fold, epsilon) if draw < 5 and "/" not in name else {}
        )


def line(name: str, epsilon: float, figures: "pd.Series[float]") -> str:
    cells = ("" if np.isnan(v) else f"{v:.{PLACES.get(str(k), 3)}f}" for k, v in figures.items())
    return f"| {name} | {epsilon:g} | {' | '.join(cells)} |"


def main(folder: Path, cases: list[str]) -> None:
    header = ["AUC", "accuracy", "slope", "terms", "DP-EBM AUC", "DP-EBM accuracy"]
    print(f"| | ε | {' | '.join(header)} |\n|---{'|---:' * (len(header) + 1)}|")
    means: dict[tuple[str, float], pd.Series[float]] = {}
    for case in cases:
        name, _, given = case.partition("@")
        epsilon = float(given or 1)
        means[name, epsilon] = pd.DataFrame(draws(folder, name, epsilon), columns=header).mean()
        print(line(name, epsilon, means[name, epsilon]), flush=True)
        if name == MAIN[-1] and all((other, epsilon) in means for other in MAIN):
            mean = pd.DataFrame(means[other, epsilon] for other in MAIN).mean()
            print(line("**mean**", epsilon, mean.where(mean.index != "slope")), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    default = [f"{name}@{epsilon}" for epsilon in (1, 4) for name in MAIN]
    main(Path(sys.argv[1]), sys.argv[2:] or [*default, "adult/32@1"])
