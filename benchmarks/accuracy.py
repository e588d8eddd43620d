"""`sealed` beside pooled and local-only models, on public data sets.

Usage: python benchmarks/accuracy.py DATA_FOLDER [NAME...]

Row i of a file is in test fold i mod 5, and the training rows are dealt in turn to 4 sites. Files
under 2,000 rows average all five folds; larger ones use fold 0. The heart rows stay at their own
hospitals.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from arguendo.launch.local import run_in_process
from arguendo_coordinator.runs.run import RunOutputs
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.model.scoring import score
from arguendo_core.reading import load
from arguendo_core.settings.spec import RunSpec
from arguendo_learners.sealed.alone import learn_alone

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
MAIN = ("heart", "credit-g", "student-por", "car", "tic-tac-toe", "adult")
OTHERS = ("adult/education", "adult/8", "zoo", "soybean", "mushroom")
FILES = {
    "heart": [f"heart-{hospital}" for hospital in HOSPITALS],
    "adult": ["adult-48842"],
    "soybean": ["soybean-307"],
}


@dataclass(frozen=True)
class Fold:
    schema: Schema
    sites: list[Examples]
    train: Examples
    test: Examples


def folds(folder: Path, name: str) -> Iterator[Fold]:
    """After a slash, `name` may give a number of sites, or a column to split by."""
    stem, _, split = name.partition("/")
    paths = [folder / f"{file}.csv" for file in FILES.get(stem, [stem])]
    parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]
    frame = pd.concat(parts, ignore_index=True)
    schema, examples = load(frame, "class")
    rows = np.arange(examples.size)
    for fold in range(5 if examples.size < 2000 else 1):
        train = rows[rows % 5 != fold]
        if len(parts) > 1:
            owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])[train]
        elif split in frame:
            owner = pd.factorize(frame[split])[0][train]
        else:
            owner = np.arange(len(train)) % int(split or 4)
        sites = [examples.take(train[owner == site]) for site in np.unique(owner)]
        yield Fold(schema, sites, examples.take(train), examples.take(rows[rows % 5 == fold]))


def sealed(schema: Schema, sites: list[Examples]) -> RunOutputs:
    data = {f"site-{number:02}": Prepared(schema, rows) for number, rows in enumerate(sites)}
    return run_in_process(RunSpec(target="class", sites=tuple(data)), data)


def one_hot(examples: Examples) -> NDArray[np.float64]:
    columns = [
        cells.values
        if isinstance(cells, Numbers)
        else cells.codes[:, None] == np.arange(len(cells.names))
        for cells in examples.table.columns.values()
    ]
    return np.column_stack(columns).astype(np.float64)


def measure(fold: Fold) -> dict[str, float]:
    schema, rng = fold.schema, np.random.default_rng(0)
    result = sealed(schema, fold.sites)
    joint, metrics = score(result.models["model.json"], fold.test), result.metrics

    train, test = one_hot(fold.train), one_hot(fold.test)
    labels, truth = (rows.labels.recoded(schema.classes) for rows in (fold.train, fold.test))
    cart = DecisionTreeClassifier(max_leaf_nodes=30, random_state=0).fit(train, labels)
    boosted = HistGradientBoostingClassifier(random_state=0).fit(train, labels)
    chances = np.zeros((len(truth), len(schema.classes)))
    chances[:, boosted.classes_] = boosted.predict_proba(test)

    spec = RunSpec(target="class", sites=("alone",))
    local = [score(learn_alone(schema, site, spec), fold.test) for site in fold.sites]
    # Across the sites: within one, a shuffle would keep what its columns tell of its class mix.
    order = np.split(rng.permutation(len(labels)), np.cumsum([s.size for s in fold.sites])[:-1])
    shuffled = [
        Examples.of(site.table, fold.train.labels.take(rows))
        for site, rows in zip(fold.sites, order, strict=True)
    ]
    return {
        "sealed": 100 * joint.accuracy,
        "local only": 100 * float(np.mean([scores.accuracy for scores in local])),
        "pooled CART": 100 * cart.score(test, truth),
        "pooled boosting": 100 * boosted.score(test, truth),
        "log loss": joint.log_loss or 0.0,
        "local loss": float(np.mean([scores.log_loss or 0.0 for scores in local])),
        "boosting loss": log_loss(truth, chances, labels=range(len(schema.classes))),
        "rules": metrics.rules,
        "shuffled": sealed(schema, shuffled).metrics.rules,
        "trips": metrics.round_trips,
        "MB": (metrics.bytes_sent + metrics.coordinator_bytes_sent) / 1e6,
        "rows shared": metrics.rows_shared,
    }


def line(name: str, figures: "pd.Series[float]") -> str:
    places = {"MB": 2, "shuffled": 0, "trips": 0, "rows shared": 0}
    cells = (
        f"{value:.{3 if 'loss' in str(column) else places.get(str(column), 1)}f}"
        for column, value in figures.items()
    )
    return f"| {name} | {' | '.join(cells)} |"


def main(folder: Path, names: tuple[str, ...]) -> None:
    table: dict[str, pd.Series[float]] = {}
    for name in names:
        measured = pd.DataFrame(map(measure, folds(folder, name)))
        table[name] = measured.mean()
        table[name]["shuffled"] = measured["shuffled"].max()
        if len(table) == 1:
            print(f"| | {' | '.join(measured.columns)} |\n|---{'|---:' * measured.shape[1]}|")
        print(line(name, table[name]), flush=True)
        if tuple(table) == MAIN:
            print(line("**mean**", pd.DataFrame(table).mean(axis=1)), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), tuple(sys.argv[2:]) or (*MAIN, *OTHERS))
