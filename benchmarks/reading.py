"""CPU time and peak memory to read a CSV file of 30 mixed columns, beside `pandas.read_csv`.

Usage: python benchmarks/reading.py [ROWS]

Each reader runs three times, in turn, in a process of its own, and its best time counts. The
time leaves out imports, and the memory does not.
"""

import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

BATCH = 50_000
READERS = {
    "pandas.read_csv": ("import pandas", "pandas.read_csv(path)"),
    "Arguendo": (
        "from arguendo_core.reading import delimited, load, records",
        "load(path, 'class')",
    ),
}
# The peak is read from /proc, since getrusage would count the memory of this process too.
MEASURE = """
import re, sys, time
{}
path, started = sys.argv[1], time.process_time()
{}
seconds = time.process_time() - started
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(seconds, peak / 1024)
"""


def batch(generator: np.random.Generator, start: int, rows: int) -> pa.Table:
    """An identifier, 12 measurements with gaps, 6 counts, 9 categories, a date and the class."""
    words = pa.array(["none", "mild", "moderate", "very severe"])
    columns = {"id": [f"P{n:08}" for n in range(start, start + rows)]}
    for n in range(12):
        values = generator.normal(50, 20, rows).round(1 + n % 4)
        columns[f"x{n}"] = pa.array(values, mask=generator.random(rows) < 0.02)
    columns |= {f"n{n}": generator.integers(0, 100, rows) for n in range(6)}
    columns |= {f"c{n}": words.take(generator.integers(0, 4, rows)) for n in range(9)}
    columns["seen"] = np.datetime64("2000-01-01") + generator.integers(0, 9_000, rows)
    return pa.table(columns | {"class": words.take(generator.integers(0, 2, rows))})


def write(path: Path, rows: int) -> None:
    generator = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BATCH):
            options = csv.WriteOptions(include_header=not start, quoting_style="none")
            csv.write_csv(batch(generator, start, min(BATCH, rows - start)), file, options)


def main(rows: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write(path, rows)
        print(f"{rows:,} rows, {path.stat().st_size / 2**20:.0f} MB")
        runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in READERS}
        for name, code in [*READERS.items()] * 3:
            command = [sys.executable, "-c", MEASURE.format(*code), path]
            printed = subprocess.run(command, check=True, capture_output=True).stdout
            runs[name].append(tuple(map(float, printed.split())))
    print(f"pandas {version('pandas')}")
    for name, own in runs.items():
        print("{}: {:.1f} s, peak {:,.0f} MB".format(name, *min(own)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
