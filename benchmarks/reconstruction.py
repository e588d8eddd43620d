"""How many outcomes a coordinator can work out from the masked totals of an ordinary run.

Usage: python benchmarks/reconstruction.py DATA_FOLDER

The coordinator is taken to know every column but the outcome. It asks nothing beyond the run's own
questions. A sum of the gradient p − y over some rows is a linear equation in their outcomes y.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arguendo.launch.local import run_in_process
from arguendo_core import bits
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.messages import Message
from arguendo_core.messages.queries import GradientHistogram, Query, SetBins
from arguendo_core.reading import load
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.statistics.totals import Totals
from arguendo_core.wire.codec import Packet, decode
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.site.answers import SiteAnswers

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")


def traffic(schema: Schema, sites: Mapping[str, Examples], k: int) -> list[tuple[Message, Totals]]:
    """Each question of a run, with the total of its answers."""
    sent: dict[tuple[str, str], list[Packet]] = defaultdict(list)
    data = {name: Prepared(schema, rows) for name, rows in sites.items()}
    spec = RunSpec(target=schema.target, sites=tuple(sites))
    outputs = run_in_process(spec, data, k, observer=lambda *m: sent[m[:2]].append(m[2]))
    assert outputs.metrics.privacy.masked
    questions = [decode(p) for p in sent[COORDINATOR, spec.sites[0]]]
    answers = [[decode(p) for p in sent[site, COORDINATOR]] for site in sites]
    totals = (Totals(dict(zip(sites, step, strict=True))) for step in zip(*answers, strict=True))
    return list(zip(questions, totals, strict=True))


def equations(
    schema: Schema, table: Table, seen: list[tuple[Message, Totals]]
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Sets of rows, and how many of each have the second class. No outcome is looked at."""
    all_first = Categories(np.zeros(table.size, np.int32), schema.classes)
    spec = RunSpec(target=schema.target, sites=("twin",))
    twin = SiteAnswers(schema, Examples.of(table, all_first), spec, 1, np.random.default_rng(0))
    for question, totals in seen:
        if not isinstance(question, Query):
            continue
        if isinstance(question, GradientHistogram):
            question = replace(question, counter_rules=0)
        expected = Totals.of_drafts([twin.answer(question)])
        if isinstance(question, SetBins):
            grid = CellGrid(schema, question.binnings)
            bins = np.zeros((grid.coarse.size, table.size))
            for of_cell, cells in zip(grid.coarse.of_cell, grid.cells(table), strict=True):
                bins[of_cell[cells], np.arange(table.size)] = 1
            bins = bins[np.concatenate(grid.used)]
        elif isinstance(question, GradientHistogram):
            parents = grid.unpack(question.parents)
            shape = (len(parents), len(bins))
            counts = expected.real("gradient", *shape) - totals.real("gradient", *shape)
            for parent, count in zip(parents, counts, strict=True):
                yield bins * bits.to_mask(grid.body(parent).covers(table), table.size), count


def recovered(schema: Schema, sites: Mapping[str, Examples], k: int = 5) -> tuple[int, float]:
    """The number of sums that were used, and the share of outcomes that they gave away."""
    rows = Examples.concat(list(sites.values()))
    sets, counts = zip(*equations(schema, rows.table, traffic(schema, sites, k)), strict=True)
    design, counted = np.vstack(sets), np.concatenate(counts)
    outcomes = np.linalg.lstsq(design.T @ design, design.T @ counted)[0] > 0.5
    return len(counted), float(np.mean(outcomes == rows.labels.recoded(schema.classes)))


def main(folder: Path) -> None:
    parts = [pd.read_csv(folder / f"heart-{name}.csv", dtype=str) for name in HOSPITALS]
    schema, rows = load(pd.concat(parts, ignore_index=True), "class")
    owners = np.repeat(HOSPITALS, [len(part) for part in parts])
    sites = {name: rows.take(np.flatnonzero(owners == name)) for name in HOSPITALS}
    print(
        f"| Minimum group | Sums used | Of the {rows.size} diagnoses, recovered |\n|---:|---:|---:|"
    )
    for k in (5, 20):
        sums, share = recovered(schema, sites, k)
        print(f"| {k} | {sums:,} | {share:.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
