"""A file gives the table that the release gave, and the digest by which a ledger knows it."""

import csv
import io
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
from read_tables import reading_of

DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M+02"]
WORDS = ["red", "Red", "très fort", "a,b", 'say "x"', "two\nlines", "None", "-", "5more", "3.0"]


def cells(rng, rows, decimal):
    form, words, digits = rng.choice(DATES), rng.sample(WORDS, 4), rng.randint(1, 5)
    marks = str.maketrans(",.", ".,") if decimal == "," else {}
    cell = rng.choice(
        [
            lambda: str(rng.randrange(-5, 90)),
            lambda: f"{rng.gauss(0, 50):.{digits}f}".translate(marks),
            lambda: repr(rng.gauss(0, 1e-4)).translate(marks),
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


def test_generated_files_read_as_they_did(release, tmp_path):
    (folder := tmp_path / "tables").mkdir()
    for seed in range(50):
        write(folder, seed)
    # The digest changes its form where a column passes 2,000 values, and a column where they stop
    # repeating.
    rows = pd.RangeIndex(110_000)
    late = {"x": rows // 30, "y": rows.where(rows > 60_000, 0) * 3, "z": rows % 7, "class": "a"}
    pd.DataFrame(late).to_csv(folder / "long.csv", index=False)
    # It depends on where a key first appears, too.
    keys = {"class": 0, "a": 0, "b": 3, "c": 10_000, "d": 17_600, "e": 17_601}
    records = ({k: n % (3 + at) for k, at in keys.items() if n >= at} for n in range(30_000))
    (folder / "late.jsonl").write_text("\n".join(map(json.dumps, records)))
    release.run(Path(__file__).with_name("read_tables.py"), folder, tmp_path / "then.json")
    then = {name: r for name, r in json.loads((tmp_path / "then.json").read_text()).items() if r}
    assert len(then) >= 40 and then.keys() >= {"0.csv", "long.csv", "late.jsonl"}
    assert [name for name in then if reading_of(folder / name) != then[name]] == []
