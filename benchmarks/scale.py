"""Time, bytes and memory over real processes, as the rows and the sites grow.

Usage: python benchmarks/scale.py rows [ROWS...]     `sealed` on planted rules, at 4 sites
       python benchmarks/scale.py sites [SITES...]   the same, on 100,000 rows in all
       python benchmarks/scale.py radi DATA_FOLDER   `radi` with `cart` on adult, at 2 sites
       python benchmarks/scale.py uneven DATA_FOLDER `radi` with one large site and two of 30 rows

The generated files lie in the temporary folder while they are used: 150 MB for a million rows.
The pooled model takes every core unless OMP_NUM_THREADS is set, and crawls on a busy machine.
"""

import sys
import time
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv
from sklearn.ensemble import HistGradientBoostingClassifier

from arguendo_core.model.scoring import score
from arguendo_core.reading import load
from deployed import Run, machine, measure, print_heading, print_row, typical
from planted import CATEGORIES, NUMBERS, Sample, sample
from site_files import write_sites

TEST_ROWS = 100_000
# Above this many rows a run is made once.
LARGE = 2_000_000

COLUMNS = ("Learning, s", "Whole run, s", "CPU, s", "MB", "Trips", "Agent, MB", "Rules", "Accuracy")


def write_planted(rows: int, sites: int, folder: str) -> list[Path]:
    paths = [Path(folder) / f"site-{site:02}.csv" for site in range(sites)]
    for site, path in enumerate(paths):
        table = pa.Table.from_pandas(sample(rows // sites, 1 + site).frame)
        csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return paths


def run_planted(rows: int, paths: Sequence[Path]) -> tuple[Run, int]:
    """The typical run, and the agents' peak memory in the first."""
    runs = measure(paths, times=1 if rows > LARGE else 3)
    return typical(runs), runs[0].peak_bytes


def pooled(rows: int, paths: Sequence[Path], test: Sample) -> tuple[float, float, float]:
    """The time for pandas to read the sites' files, the median time to fit, and the accuracy."""
    started = time.perf_counter()
    kinds = {name: test.frame[name].dtype for name in CATEGORIES}
    table, labels = coded(pd.concat(pd.read_csv(path, dtype=kinds) for path in paths))
    reading = time.perf_counter() - started
    categorical = [name in CATEGORIES for name in NUMBERS + CATEGORIES]
    model = HistGradientBoostingClassifier(categorical_features=categorical, random_state=0)
    times = []
    for _ in range(1 if rows > LARGE else 3):
        started = time.perf_counter()
        model.fit(table, labels)
        times.append(time.perf_counter() - started)
    return reading, sorted(times)[len(times) // 2], model.score(*coded(test.frame))


def coded(frame: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """As numbers, so that the pooled model's time includes no work on text."""
    codes = [frame[name].cat.codes for name in CATEGORIES]
    return np.column_stack([frame[NUMBERS], *codes]), (frame["class"] == "yes").to_numpy()


def cells(run: Run, peak_bytes: int, accuracy: float) -> list[str]:
    return [
        *(f"{seconds:.1f}" for seconds in (run.metrics.seconds, run.seconds, run.cpu_seconds)),
        f"{run.message_bytes / 1e6:.2f}",
        f"{run.metrics.round_trips}",
        f"{peak_bytes / 1e6:,.0f}",
        f"{run.metrics.rules:,}",
        f"{accuracy:.1%}",
    ]


def by_rows(sizes: Sequence[int]) -> None:
    test = sample(TEST_ROWS, 0)
    _, examples = load(test.frame, "class")
    print(f"The planted rules themselves score {(test.best == test.frame['class']).mean():.1%}.")
    print_heading("Rows", *COLUMNS, "Pooled reading, s", "Pooled fit, s", "Pooled accuracy")
    ratios, first = [], None
    for rows in sizes:
        with TemporaryDirectory() as folder:
            paths = write_planted(rows, 4, folder)
            run, peak = run_planted(rows, paths)
            reading, seconds, accuracy = pooled(rows, paths, test)
        if first:
            ratios.append(
                f"{rows:,} rows against {sizes[0]:,}: "
                f"{run.metrics.seconds / first.metrics.seconds:.1f}× the learning, "
                f"{run.seconds / first.seconds:.1f}× the whole run, "
                f"{run.message_bytes / first.message_bytes:.2f}× the bytes"
            )
        beside = [f"{reading:.1f}", f"{seconds:.1f}", f"{accuracy:.1%}"]
        ratios.append(
            f"{rows:,} rows against pooled boosting: {run.metrics.seconds / seconds:.1f}× "
            f"for the learning, {run.seconds / (reading + seconds):.1f}× for the whole run"
        )
        print_row(f"{rows:,}", *cells(run, peak, score(run.model, examples).accuracy), *beside)
        first = first or run
    print("", *ratios, sep="\n")


def by_sites(counts: Sequence[int]) -> None:
    _, examples = load(sample(TEST_ROWS, 0).frame, "class")
    print_heading("Sites", *COLUMNS)
    for sites in counts:
        with TemporaryDirectory() as folder:
            run, peak = run_planted(100_000, write_planted(100_000, sites, folder))
        print_row(sites, *cells(run, peak, score(run.model, examples).accuracy))


def radi(data: Path) -> None:
    with TemporaryDirectory() as folder:
        fold, paths = write_sites(data, "adult", 2, Path(folder))
        (run,) = measure(paths, "radi", "cart")
    shared = run.metrics.rows_shared / run.metrics.rows_total
    print_heading("Rows shared", *COLUMNS)
    print_row(f"{shared:.0%}", *cells(run, run.peak_bytes, score(run.model, fold.test).accuracy))


def uneven(data: Path) -> None:
    """On real rows, and on the worst for a tree: one number that says nothing of the class."""
    generator = np.random.default_rng(0)
    noise = {"x": generator.normal(size=10_060), "class": generator.choice(["a", "b"], 10_060)}
    tables = {"adult": pd.read_csv(data / "adult-48842.csv"), "noise": pd.DataFrame(noise)}
    print_heading("Data", "Rows at the large site", "Learning, s", "Trips", "Rows shared")
    for (name, table), rows in product(tables.items(), (3_000, 10_000)):
        with TemporaryDirectory() as folder:
            paths = [Path(folder) / f"site-{site}.csv" for site in range(3)]
            for path, (start, end) in zip(paths, pairwise((0, 30, 60, 60 + rows)), strict=True):
                table[start:end].to_csv(path, index=False)
            metrics = measure(paths, "radi")[0].metrics
        share = f"{metrics.rows_shared / metrics.rows_total:.0%}"
        print_row(name, f"{rows:,}", f"{metrics.seconds:.1f}", metrics.round_trips, share)


if __name__ == "__main__":
    print(machine())
    match sys.argv[1:]:
        case ["rows", *sizes]:
            by_rows([*map(int, sizes)] or [100_000, 1_000_000])
        case ["sites", *counts]:
            by_sites([*map(int, counts)] or [2, 4, 8, 16, 32])
        case ["radi", data]:
            radi(Path(data))
        case ["uneven", data]:
            uneven(Path(data))
        case _:
            sys.exit(__doc__)
