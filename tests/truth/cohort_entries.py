"""The flow of rows through a study's criteria, against pandas on the pooled rows."""

import pandas as pd

import arguendo
from truth.entries import Agrees, Estimated, Trial, entry
from truth.shapes import matching


def selected(study, **noise):
    schema = study.shape.codebook | {"where": ["age >= 45", "treated == 'no' or age < 70"]}
    result = arguendo.describe(study.sites, **study.shape.settings, **noise, schema=schema)
    rows = pd.concat(study.sites.values())
    older = rows[rows.age >= 45]
    true = len(rows), len(older), int(((older.treated == "no") | (older.age < 70)).sum())
    return enumerate(zip(result.metrics["flow"], true, strict=True))


SHAPES = matching("class/plain", "class/large")
EXACT = Trial("exact criteria", lambda study: [*selected(study)], SHAPES, 4, {"class/plain": 1})
NOISY = Trial(
    "noisy criteria", lambda study: [*selected(study, epsilon=4)], SHAPES, 100, {"class/plain": 1}
)


@entry("FlowStep.rows", trials=[EXACT])
def counts(study, steps):
    for at, (step, true) in steps:
        yield Agrees(f"rows after {at} criteria", step["rows"], true)


@entry("FlowStep.rows", "FlowStep.margin", trials=[NOISY])
def noisy_counts(study, steps):
    for at, (step, true) in steps:
        rows, margin = step["rows"], step["margin"]
        yield Estimated(f"rows after {at} criteria", rows, true, rows - margin, rows + margin)
