"""CPU time to predict generated rows with 30 rules, without reading a file.

Usage: python benchmarks/predict.py [ROWS] [RULES]
"""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from arguendo.models.predicting import predict_blocks
from arguendo.models.prediction_csv import csv_chunks
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.model.model import Combination, RatedRule, RuleModel
from arguendo_core.rules.rule import Conjunction, Rule

NUMBERS, CATEGORIES = 20, 10
NAMES = tuple("abcdefgh")
CLASSES = ("no", "yes")


def make_table(generator: np.random.Generator, rows: int) -> Table:
    """About one cell in ten is missing."""
    columns: dict[str, Cells] = {}
    for n in range(CATEGORIES):
        columns[f"c{n}"] = Categories(generator.integers(-1, len(NAMES), rows, np.int32), NAMES)
    for n in range(NUMBERS):
        values = generator.normal(size=rows)
        columns[f"x{n:02}"] = Numbers(np.where(generator.random(rows) < 0.1, np.nan, values))
    return Table(columns, rows)


def make_models(generator: np.random.Generator, table: Table, size: int) -> dict[str, RuleModel]:
    """Rules of 1 to 4 conditions, each of which passes about half of the rows."""

    def condition(name: str) -> Condition:
        missing = bool(generator.integers(2))
        if name.startswith("x"):
            return Interval(name, high=float(generator.normal(0, 0.5)), missing=missing)
        return Values(name, frozenset(generator.choice(NAMES, 4, False).tolist()), False, missing)

    rules = []
    for n in range(size):
        names = generator.choice(list(table.columns), 1 + n % 4, False).tolist()
        rule = Rule(Conjunction.of(map(condition, names)), CLASSES[n % 2])
        rules.append(RatedRule(rule, 100, int(generator.integers(50, 100))))
    kinds = {"x": Kind.NUMBER, "c": Kind.CATEGORY}
    schema = Schema("class", CLASSES, tuple(Column(name, kinds[name[0]]) for name in table.columns))
    weighted = tuple(replace(r, weights=tuple(generator.normal(size=2).tolist())) for r in rules)
    return {
        "most confident": RuleModel.ranked(schema, rules, "no"),
        "weighted": RuleModel(schema, weighted, "no", Combination.WEIGHTED, (0.0, 0.0)),
    }


def seconds(
    work: Callable[[RuleModel, Table], Iterable[object]], model: RuleModel, table: Table
) -> float:
    """The median of three, each on a table that remembers no coverage."""
    times = []
    for _ in range(3):
        started = time.process_time()
        for _ in work(model, Table(table.columns, table.size)):
            pass
        times.append(time.process_time() - started)
    return sorted(times)[1]


def main(rows: int = 1_000_000, rules: int = 30) -> None:
    generator = np.random.default_rng(0)
    table = make_table(generator, rows)
    for name, model in make_models(generator, table, rules).items():
        scoring, writing = (seconds(work, model, table) for work in (predict_blocks, csv_chunks))
        print(f"{name}: {rows:,} rows scored in {scoring:.2f} s, {writing:.2f} s with the CSV text")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
