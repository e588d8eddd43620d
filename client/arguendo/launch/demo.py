"""The demo's tables: the Wisconsin breast cancer data that scikit-learn ships, as three sites."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

from arguendo_core.host.files import write_files

TARGET = "diagnosis"
SITES = ("north", "south", "east")
_SHARES = (0.45, 0.33)  # the last site has the rest


def write_tables(folder: Path) -> list[Path]:
    data = load_breast_cancer(as_frame=True)
    frame = data.data.assign(**{TARGET: data.target_names[data.target]})
    order = np.random.default_rng(0).permutation(len(frame))
    shares = np.split(order, (np.cumsum(_SHARES) * len(frame)).astype(int))
    tables = {
        f"{site}.csv": frame.iloc[rows].to_csv(index=False, lineterminator="\n").encode()
        for site, rows in zip(SITES, shares, strict=True)
    }
    write_files(folder, tables)
    return [folder / name for name in tables]
