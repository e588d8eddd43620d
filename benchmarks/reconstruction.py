"""How many outcomes a coordinator can work out from the masked totals of an ordinary run.

Usage: python benchmarks/reconstruction.py DATA_FOLDER

The coordinator is taken to know every column but the outcome. It asks nothing beyond the run's own
questions. In a search, a sum of the gradient p − y over some rows is a linear equation in their
outcomes y. In a model's scores, each narrow band of risk has its count of events, and the sum of
where in the band they lie.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arguendo.launch.formulas import parse_formula
from arguendo.launch.local import run_in_process
from arguendo_coordinator.validation.given import about
from arguendo_core import bits
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.messages import Message
from arguendo_core.messages.queries import GradientHistogram, Query, SetBins
from arguendo_core.messages.session import Assess
from arguendo_core.reading import load
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.statistics.totals import Totals
from arguendo_core.validation.plan import Pilot
from arguendo_core.validation.risks import Risks
from arguendo_core.wire.codec import Packet, decode
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.site.answers import SiteAnswers

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
HEART = "age + sex + cp + trestbps + chol + thalach + exang + oldpeak"
ADULT = "age + sex + `education-num` + `hours-per-week` + `marital-status` + occupation"
_MOST_SUBSETS = 20_000


def traffic(
    schema: Schema, sites: Mapping[str, Examples], k: int, spec: RunSpec | None = None
) -> list[tuple[Message, Totals]]:
    """Each question of a run, with the total of its answers."""
    sent: dict[tuple[str, str], list[Packet]] = defaultdict(list)
    data = {name: Prepared(schema, rows) for name, rows in sites.items()}
    spec = spec or RunSpec(target=schema.target, sites=tuple(sites))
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


def from_scores(seen: list[tuple[Message, Totals]], rows: Examples) -> tuple[float, float]:
    """The share of the outcomes that the model itself gets right, and that its scores give away."""
    question, totals = next((q, totals) for q, totals in seen if isinstance(q, Assess))
    model, everyone = question.model, np.full(rows.size, question.plan.classes[0])
    measures = Risks(model, question.plan)
    places = measures.second(measures.scored(model, rows.table, everyone), Pilot())["places"]
    cells, values = places.cells[0], places.parts()[0]
    counts, sums = totals.real("counts", -1), totals.real("places", -1)
    guesses = np.zeros(rows.size, np.bool_)
    for cell in np.unique(cells):
        band, events = np.flatnonzero(cells == cell), round(counts[cell])
        if comb(len(band), events) > _MOST_SUBSETS:
            guesses[band] = 2 * events > len(band)
        else:
            subsets = np.array([*combinations(band, events)], np.intp)
            guesses[subsets[np.abs(values[subsets].sum(axis=1) - sums[cell]).argmin()]] = True
    truth = rows.labels.recoded(model.schema.classes)
    predicted = model.predict(rows.table).labels.codes
    return float(np.mean(predicted == truth)), float(np.mean(guesses == (truth == everyone)))


def under_formula(
    frames: Mapping[str, pd.DataFrame], formula: str, elsewhere: int = 0
) -> tuple[int, float, float]:
    """The rows scored, and `from_scores`. The last sites may be kept to validate it `elsewhere`."""
    parsed, _ = parse_formula(formula)
    schema, sites = _loaded({n: own[[*parsed.columns, "class"]] for n, own in frames.items()})
    own, others = (*sites,)[: len(sites) - elsewhere], (*sites,)[len(sites) - elsewhere :]
    spec = RunSpec(target="class", sites=own, formula=parsed, missing="indicator")
    if others:
        model = run_in_process(spec, {n: Prepared(schema, sites[n]) for n in own}).model_of(own[0])
        spec = about(model, RunSpec(target="class", sites=others, strategy="validate"))
    scored = {name: sites[name] for name in spec.sites}
    rows = Examples.concat([*scored.values()])
    return rows.size, *from_scores(traffic(schema, scored, 5, spec), rows)


def _loaded(frames: Mapping[str, pd.DataFrame]) -> tuple[Schema, dict[str, Examples]]:
    schema, rows = load(pd.concat(frames.values(), ignore_index=True), "class")
    owners = np.repeat([*frames], [*map(len, frames.values())])
    return schema, {name: rows.take(np.flatnonzero(owners == name)) for name in frames}


def main(folder: Path) -> None:
    heart = {name: pd.read_csv(folder / f"heart-{name}.csv", dtype=str) for name in HOSPITALS}
    size = sum(map(len, heart.values()))
    print(f"| Minimum group | Sums used | Of the {size} diagnoses, recovered |\n|---:|---:|---:|")
    for k in (5, 20):
        sums, share = recovered(*_loaded(heart), k)
        print(f"| {k} | {sums:,} | {share:.1%} |")
    runs = {
        "Heart, a formula": under_formula(heart, HEART),
        "Heart, that formula validated at two other hospitals": under_formula(heart, HEART, 2),
    }
    adult = pd.read_csv(folder / "adult-48842.csv", dtype=str)
    for size in (5000, len(adult)):
        frames = {f"s{at}": adult[at:size:4] for at in range(4)}
        runs[f"Adult, a formula on {size:,} rows"] = under_formula(frames, ADULT)
    print("\n| Run | Rows scored | The model is right | Recovered |\n|---|---:|---:|---:|")
    for name, (size, right, share) in runs.items():
        print(f"| {name} | {size:,} | {right:.1%} | {share:.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
