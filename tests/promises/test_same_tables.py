"""A file gives the table that the releases gave."""

import csv
import hashlib
import io
import json
import random
from datetime import datetime, timedelta

import pandas as pd

from arguendo_core.reading import load
from support.stored import STORED

DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M+02"]
WORDS = ["red", "Red", "très fort", "a,b", 'say "x"', "two\nlines", "None", "-", "5more", "3.0"]


def cells(rng, rows, decimal):
    form, words, digits = rng.choice(DATES), rng.sample(WORDS, 4), rng.randint(1, 5)
    marks = str.maketrans(",.", ".,") if decimal == "," else {}
    cell = rng.choice(
        [
            lambda: str(rng.randrange(-5, 90)),
            lambda: f"{rng.uniform(-99, 99):.{digits}f}".translate(marks),
            lambda: repr(rng.uniform(-1e-4, 1e-4)).translate(marks),
            lambda: f"{rng.uniform(0, 1e7):,.2f}".translate(marks),
            lambda: f"{datetime(1990, 1, 1) + timedelta(rng.uniform(0, 12_000)):{form}}",
            lambda: rng.choice(words),
            lambda: f"P{rng.randrange(10**6)}",
        ]
    )
    gap, padding = rng.choice(["", "NA", "?", " ", "#N/A"]), rng.choice(["", "", " "])
    return [gap if rng.random() < 0.1 else padding + cell() + padding for _ in range(rows)]


def write(folder, seed):
    rng = random.Random(seed)
    rows, delimiter = rng.choice([8, 30, 150]) if seed else 6_500, rng.choice(",,;\t|")
    columns = {f"v{n}": cells(rng, rows, "," if delimiter == ";" else ".") for n in range(5)}
    table = pd.DataFrame(columns | {"class": rng.choices(["ill", "well", "Well", ""], k=rows)})
    if seed % 10 == 7:
        table.assign(f=table.index / 7, b=table.index % 2 > 0).to_parquet(folder / f"{seed}.pq")
    elif seed % 10 == 8:
        table.to_json(folder / f"{seed}.jsonl", orient="records", lines=True)
    elif seed % 10 == 9:
        table.to_excel(folder / f"{seed}.xlsx", index=False)
    else:
        with (folder / f"{seed}.csv").open("w", newline="", encoding="utf-8") as file:
            file.write(rng.choice(["", "", "\ufeff", "A title\n\n"]))
            ending, quoting = rng.choice(["\n", "\r\n", delimiter + "\n"]), rng.choice([0, 0, 1])
            for row in (table.columns, *table.to_numpy()):
                csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(
                    row
                )
                file.write(line.getvalue().removesuffix("\r\n") + ending)


def write_all(folder):
    for seed in range(50):
        write(folder, seed)
    # Columns whose values stop repeating, and keys that first appear late.
    rows = pd.RangeIndex(110_000)
    late = {"x": rows // 30, "y": rows.where(rows > 60_000, 0) * 3, "z": rows % 7, "class": "a"}
    pd.DataFrame(late).to_csv(folder / "long.csv", index=False)
    keys = {"class": 0, "a": 0, "b": 3, "c": 10_000, "d": 17_600, "e": 17_601}
    records = ({k: n % (3 + at) for k, at in keys.items() if n >= at} for n in range(30_000))
    (folder / "late.jsonl").write_text("\n".join(map(json.dumps, records)))


def digest_of(path):
    """Of the kinds, cells, labels and row numbers."""
    schema, examples = load(path, "class")
    columns = {
        name: repr(cells.values.tolist() if hasattr(cells, "values") else cells.tolist())
        for name, cells in examples.table.columns.items()
    }
    kinds = [column.kind.value for column in schema.columns]
    table = json.dumps([kinds, columns, examples.labels.tolist(), examples.ids.tolist()])
    return hashlib.sha256(table.encode()).hexdigest()[:16]


def test_generated_files_read_as_they_did(tmp_path):
    write_all(tmp_path)
    then = json.loads((STORED / "digests.json").read_text())
    assert len(then) >= 40 and then.keys() >= {"0.csv", "long.csv", "late.jsonl"}
    assert {name: digest_of(tmp_path / name) for name in then} == then
