"""Cards of points beside FasterRisk's, on the folds of accuracy.py.

Usage: python benchmarks/cards.py DATA_FOLDER [NAME...]

Ours are learned at the sites: with exact sums, and at ε = 4 with noise.py's codebook, where every
fold is run three times. FasterRisk has the pooled rows, with each number cut at its deciles. It is
installed under .cache/.
"""

import logging
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from accuracy import STUDIES, Fold, folds, line, sealed
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.model.card import FULL_MODEL_FILE
from arguendo_core.model.model import RuleModel
from noise import codebook
from peer import HERE, install

FASTERRISK = "fasterrisk==0.1.10"
DRAWS = 3


def auc(fold: Fold, model: RuleModel) -> float:
    table = Prepared(fold.schema, fold.test).by_row().examples(model.schema).table
    truth = fold.test.labels.recoded(model.schema.classes)
    return float(roc_auc_score(truth, np.diff(model.scores(table), axis=0)[0]))


def ours(fold: Fold) -> dict[str, float]:
    five, ten = (sealed(fold.schema, fold.sites, points=n, report=False).models for n in (5, 10))
    noisy = (
        sealed(fold.schema, fold.sites, points=10, epsilon=4, study=codebook(fold)).models
        for _ in range(DRAWS)
    )
    names = "model.json", FULL_MODEL_FILE
    card, full = np.mean([[auc(fold, draw[name]) for name in names] for draw in noisy], axis=0)
    return {
        "5": auc(fold, five["model.json"]),
        "10": auc(fold, ten["model.json"]),
        "full": auc(fold, ten[FULL_MODEL_FILE]),
        "ε = 4: 10": card,
        "ε = 4: full": full,
    }


def conditions(fold: Fold, rows: Examples) -> NDArray[np.float64]:
    """Row × condition, and last the class as −1 or 1."""
    parts = []
    for name, cells in rows.table.columns.items():
        if isinstance(cells, Numbers) and isinstance(
            own := fold.train.table.columns[name], Numbers
        ):
            cuts = np.unique(np.nanquantile(own.values, np.arange(1, 10) / 10))
            parts += [cells.values[:, None] <= cuts, np.isnan(cells.values)]
        elif not isinstance(cells, Numbers):
            parts.append(cells.codes[:, None] == np.arange(-1, len(cells.names)))
    return np.column_stack([*parts, 2.0 * rows.labels.recoded(fold.schema.classes) - 1])


def fasterrisk(fold: Fold) -> float:
    train, test = conditions(fold, fold.train), conditions(fold, fold.test)
    varied = train.std(axis=0) > 0
    python = install(FASTERRISK, "numpy<2", "scikit-learn", "pandas", "matplotlib", "requests")
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "train.npy", train[:, varied])
        printed = subprocess.check_output([python, HERE / "fasterrisk_card.py", path, "5"])
    points = np.array(printed.split(), float)
    return float(roc_auc_score(test[:, -1], test[:, varied][:, :-1] @ points))


def main(folder: Path, names: tuple[str, ...]) -> None:
    logging.disable(logging.WARNING)
    table: dict[str, pd.Series[float]] = {}
    for name in names:
        dealt = folds(folder, f"{name}/4" if name in STUDIES else name)
        figures = ({"FasterRisk, 5": fasterrisk(fold)} | ours(fold) for fold in dealt)
        table[name] = pd.DataFrame(figures).mean()
        if len(table) == 1:
            print(f"| | {' | '.join(table[name].index)} |\n|---{'|---:' * len(table[name])}|")
        print(line(name, table[name]), flush=True)
    print(line("**mean**", pd.DataFrame(table).mean(axis=1)))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), tuple(sys.argv[2:]) or STUDIES)
