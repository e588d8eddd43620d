"""How many outcomes a coordinator can work out from the masked totals of an ordinary run.

Usage: python benchmarks/reconstruction.py DATA_FOLDER

The coordinator is taken to know every column but the outcome. It asks nothing beyond the run's own
questions. In a search, a sum of the gradient p − y over some rows is a linear equation in their
outcomes y. In a validation, each narrow band of risk has its count of events, and the sum of where
in the band they lie. A formula's scores and its counts of wild rows are a few dozen equations,
and the counts that find the quartiles of Table 1 are hundreds.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arguendo.launch.formulas import parse_formula
from arguendo.launch.local import run_in_process
from arguendo.sites import read_tables
from arguendo_coordinator.validation.given import about
from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.messages import Message
from arguendo_core.messages.batch import Batch
from arguendo_core.messages.description import RankRows
from arguendo_core.messages.queries import GradientHistogram, Query, SetBins
from arguendo_core.messages.session import Assess
from arguendo_core.messages.wild_rows import CountMisfits
from arguendo_core.reading import load
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.statistics.totals import Totals
from arguendo_core.statistics.wild import BANDS, bands_of
from arguendo_core.validation.intervals import expit, logit
from arguendo_core.validation.plan import Pilot
from arguendo_core.validation.registry import kind_of
from arguendo_core.validation.risks import Risks
from arguendo_core.wire.codec import Packet, decode
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.site.answers import SiteAnswers

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
HEART = "age + sex + cp + trestbps + chol + thalach + exang + oldpeak"
ADULT = "age + sex + `education-num` + `hours-per-week` + `marital-status` + occupation"
_MOST_SUBSETS, _NEWTON_STEPS = 20_000, 100


def unbatched(packets: Iterable[Packet]) -> Iterator[Message]:
    for message in map(decode, packets):
        yield from map(decode, message.parts) if isinstance(message, Batch) else [message]


def traffic(sites: Mapping[str, Any], k: int, spec: RunSpec) -> list[tuple[Message, Totals]]:
    """Each question of a run, with the total of its answers."""
    sent: dict[tuple[str, str], list[Packet]] = defaultdict(list)
    outputs = run_in_process(spec, sites, k, observer=lambda *m: sent[m[:2]].append(m[2]))
    assert outputs.metrics.privacy.masked
    questions = list(unbatched(sent[COORDINATOR, spec.sites[0]]))
    answers = [unbatched(sent[site, COORDINATOR]) for site in sites]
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
    data = {name: Prepared(schema, own) for name, own in sites.items()}
    seen = traffic(data, k, RunSpec(target=schema.target, sites=tuple(sites)))
    sets, counts = zip(*equations(schema, rows.table, seen), strict=True)
    design, counted = np.vstack(sets), np.concatenate(counts)
    outcomes = np.linalg.lstsq(design.T @ design, design.T @ counted)[0] > 0.5
    return len(counted), float(np.mean(outcomes == rows.labels.recoded(schema.classes)))


def from_narrow_bands(question: Assess, totals: Totals, table: Table) -> Mask:
    """Which rows have the class that is scored."""
    model, everyone = question.model, np.full(table.size, question.plan.classes[0])
    measures = Risks(model, question.plan)
    places = measures.second(measures.scored(model, table, everyone), Pilot())["places"]
    cells, values = places.cells[0], places.parts()[0]
    counts, sums = totals.real("counts", -1), totals.real("places", -1)
    guesses = np.zeros(table.size, np.bool_)
    for cell in np.unique(cells):
        band, events = np.flatnonzero(cells == cell), round(counts[cell])
        if comb(len(band), events) > _MOST_SUBSETS:
            guesses[band] = 2 * events > len(band)
        else:
            subsets = np.array([*combinations(band, events)], np.intp)
            guesses[subsets[np.abs(values[subsets].sum(axis=1) - sums[cell]).argmin()]] = True
    return guesses


def _sums(question: Message, totals: Totals, table: Table) -> Iterator[tuple[Floats, Floats]]:
    """Of a yes-or-no outcome y: each row's part in some totals if y is 1, less that if y is 0.

    With them come those totals, less what they would be if every y were 0.
    """
    if isinstance(question, Assess) and question.pilots:
        model, plan, ys = question.model, question.plan, np.arange(2)[:, None].repeat(table.size, 1)
        measures = kind_of(model, plan.coarse)(model, plan)
        targets = ys if model.family.has_classes else ys[:, None]
        made = [
            measures.second(measures.scored(model, table, y), *question.pilots) for y in targets
        ]
        for name, like in made[0].items():
            no, yes = (_by_row(own[name].cells, own[name].parts(), like.size) for own in made)
            yield yes - no, like.received(totals.real(name, -1)).ravel() - no.sum(axis=1)
    if isinstance(question, RankRows):
        asked = [*zip(question.binnings, question.classes, strict=True)]
        ends = np.cumsum([len(binning.thresholds) + 1 for binning, _ in asked])
        for (binning, label), counts in zip(
            asked, np.split(totals.real("ranks", -1), ends[:-1]), strict=True
        ):
            below = table.columns[binning.column].values <= np.c_[[*binning.thresholds, np.inf]]
            if label:
                yield below * 1.0, counts if label == 2 else below.sum(axis=1) - counts
    if isinstance(question, CountMisfits) and (guess := question.fences.guess):
        family, scores = question.models[0].family, question.models[0].scores(table)[0]
        misfits = (
            family.misfits(np.full(1, y), family.expected(scores), guess.unit) for y in (0, 1)
        )
        no, yes = (_by_row((bands_of(m) + BANDS * (m > 0))[None], 1, 2 * BANDS) for m in misfits)
        yield yes - no, totals.real("bands", -1, 2 * BANDS)[-1] - no.sum(axis=1)


def _by_row(cells: NDArray[np.intp], parts: Floats | int, size: int) -> Floats:
    return np.vstack([*((cells[:, None] == np.arange(size)[:, None]) * np.c_[parts][:, None])])


def from_few_sums(seen: list[tuple[Message, Totals]], table: Table, risks: Floats) -> Mask:
    """Which rows have a y of 1, by the chances nearest to the `risks` that give every total.

    Of a few rows, it tries every set of outcomes.
    """
    lines, totals = zip(*(pair for asked in seen for pair in _sums(*asked, table)), strict=True)
    design, sums = np.vstack(lines), np.concatenate(totals)
    sizes = np.abs(design).max(axis=1)
    design, sums = design[sizes > 0] / sizes[sizes > 0, None], sums[sizes > 0] / sizes[sizes > 0]
    if 2**table.size <= _MOST_SUBSETS * 4:
        every = np.array([*product((0, 1), repeat=table.size)])
        return np.asarray(every[np.abs(every @ design.T - sums).sum(axis=1).argmin()] > 0)
    left, scales, right = np.linalg.svd(design, full_matrices=False)
    told = scales > 1e-6 * scales[0]  # most equations repeat others
    design, sums = right[told], (sums @ left)[told] / scales[told]
    logits = logit(risks.clip(0.01, 0.99))
    for _ in range(_NEWTON_STEPS):
        chances = expit(logits)
        information = (design * chances * (1 - chances)) @ design.T
        step = (
            np.linalg.solve(information + 1e-9 * np.eye(len(sums)), sums - design @ chances)
            @ design
        )
        logits += step / max(np.abs(step[np.abs(logits) < 10]).max(initial=0), 1)
    return np.asarray(logits > 0)


def under_formula(
    frames: Mapping[str, pd.DataFrame], formula: str, elsewhere: int = 0, outcome: str = "class"
) -> tuple[int, float, float]:
    """The rows scored, the share that the model gets right, and the share that is recovered.

    The column `class` has two values. The last sites may be kept to validate it `elsewhere`.
    """
    parsed, _ = parse_formula(formula)
    schema, sites = _loaded({n: own[[*parsed.columns, "class"]] for n, own in frames.items()})
    own, others = (*sites,)[: len(sites) - elsewhere], (*sites,)[len(sites) - elsewhere :]
    spec = RunSpec(target="class", sites=own, formula=parsed, missing="indicator", outcome=outcome)
    if others:
        model = run_in_process(spec, {n: Prepared(schema, sites[n]) for n in own}).model_of(own[0])
        spec = about(model, RunSpec(target="class", sites=others, strategy="validate"))
    rows = Examples.concat([sites[name] for name in spec.sites])
    truth = rows.labels.recoded(schema.classes)
    if outcome == "class":
        seen = traffic({name: Prepared(schema, sites[name]) for name in spec.sites}, 5, spec)
    else:
        coded = (
            f.assign(**{"class": f["class"].eq(schema.classes[1]) * 1}) for f in frames.values()
        )
        seen = traffic(
            read_tables(dict(zip(frames, coded, strict=True)), spec.study, 5, None, False)[1],
            5,
            spec,
        )
    question, totals = [(q, totals) for q, totals in seen if isinstance(q, Assess)][-1]
    model = question.model
    if outcome == "class":
        risks = np.asarray(model.predict(rows.table).probabilities)[:, 1]
    else:
        risks = model.family.expected(model.scores(rows.table)[0])
    if question.plan.coarse:
        guesses = from_few_sums(seen, rows.table, risks)
    else:
        guesses = from_narrow_bands(question, totals, rows.table) == question.plan.classes[0]
    return rows.size, float(np.mean((risks > 0.5) == truth)), float(np.mean(guesses == truth))


def under_table_one(frames: Mapping[str, pd.DataFrame]) -> tuple[int, float, float]:
    """From the counts that find the quartiles. The commoner class stands in for a model."""
    schema, sites = _loaded(frames)
    spec, rows = (
        RunSpec(target="class", sites=(*sites,), strategy="describe"),
        Examples.concat([*sites.values()]),
    )
    seen = traffic(read_tables(frames, spec.study, 5, None, False)[1], 5, spec)
    truth = rows.labels.recoded(schema.classes)
    guesses = from_few_sums(seen, rows.table, np.full(rows.size, truth.mean()))
    return rows.size, max(truth.mean(), 1 - truth.mean()), float(np.mean(guesses == truth))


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
        "Heart, the diagnosis as a number": under_formula(heart, HEART, outcome="number"),
        "Heart, the diagnosis as a count": under_formula(heart, HEART, outcome="count"),
        "Heart, the formula validated at two other hospitals": under_formula(heart, HEART, 2),
    }
    runs["Heart, Table 1"] = under_table_one(heart)
    runs["Heart, Table 1 of one row in 4"] = under_table_one(
        {n: own[::4] for n, own in heart.items()}
    )
    for step in (4, 10, 70):
        few = {name: own[::step] for name, own in heart.items()}
        runs[f"Heart, one row in {step}"] = under_formula(few, "age + sex + thalach")
    adult = pd.read_csv(folder / "adult-48842.csv", dtype=str)
    frames = {f"s{at}": adult[at:5000:4] for at in range(4)}
    runs["Adult, a formula"] = under_formula(frames, ADULT)
    print("\n| Run | Rows scored | The model is right | Recovered |\n|---|---:|---:|---:|")
    for name, (size, right, share) in runs.items():
        print(f"| {name} | {size:,} | {right:.1%} | {share:.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
