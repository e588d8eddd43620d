"""Two checks of `--epsilon` from the coordinator's seat, on whole runs with the real noise.

Usage: python benchmarks/audit.py DATA_FOLDER

1. Reconstruction. Knowing every other column of the heart data, solve the totals for the diagnoses.
   reconstruction.py does the same to a run without noise.
2. A planted row. Tell runs with it from runs without it, and turn the success into a bound on ε.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from arguendo.launch.local import run_in_process
from arguendo_agent.disclosure import noise
from arguendo_coordinator.runs.federation import Federation
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.messages import Message
from arguendo_core.messages.queries import Query
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import load
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.statistics.accounting import epsilon_for
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.site.answers import SiteAnswers

DELTA = 1e-6
Floats = NDArray[np.float64]
Transcript = list[tuple[Message, Totals]]


def observed_run(
    schema: Schema, examples: Examples, epsilon: float, sites: int = 4
) -> tuple[RuleModel, Transcript]:
    """The model, and each question with the totals that the coordinator got for it."""
    transcript, total = [], Federation.total

    def recorded(federation: Federation, question: Message, reply: type[Message]) -> Totals:
        transcript.append((question, total(federation, question, reply)))
        return transcript[-1][1]

    rows = np.arange(examples.size)
    data = {f"s{n}": Prepared(schema, examples.take(rows[n::sites])) for n in range(sites)}
    spec = RunSpec(
        target=schema.target, sites=tuple(data), epsilon=epsilon, study=schema.study, report=False
    )
    with mock.patch.object(Federation, "total", recorded):
        return run_in_process(spec, data).models["model.json"], transcript


def _in_noise_units(transcript: Transcript, schema: Schema, rows: Examples | None) -> Floats:
    """What `rows` add to every noisy total or, given none, the totals themselves."""
    spec = RunSpec(target=schema.target, sites=("any",), epsilon=1)
    answers = rows and SiteAnswers(schema, rows, spec, DEFAULT_MIN_GROUP, np.random.default_rng(0))
    parts = []
    for question, totals in transcript:
        if not isinstance(question, Query):
            continue
        drafted = answers.answer(question).figures if answers else {}
        figures = {name: own for name, own in drafted.items() if isinstance(own, Statistic)}
        for name in ("counts", "gradient", "curvature", "hessian"):
            if deviation := totals.noise(name):
                own = figures.get(name)
                parts.append((own.values / own.steps if own else totals.real(name, -1)) / deviation)
    return np.concatenate(parts)


def _relabelled(examples: Examples, row: int, label: int) -> Examples:
    codes = np.full(1, label, dtype=np.int32)
    return replace(examples.take(np.array([row])), labels=Categories(codes, examples.labels.names))


def _columns(examples: Examples, adds: Callable[[int, int], Floats]) -> tuple[Floats, Floats]:
    """The sums if every row had the first class, and sum × row, what the second changes."""
    both = np.array([[adds(row, label) for row in range(examples.size)] for label in (0, 1)])
    return both[0].sum(axis=0), (both[1] - both[0]).T


def reconstruct(schema: Schema, examples: Examples, epsilon: float) -> tuple[float, float, float]:
    """The shares right by least squares, by that with the model as a prior, and by the model."""
    model, transcript = observed_run(schema, examples, epsilon)
    base, matrix = _columns(
        examples,
        lambda row, label: _in_noise_units(transcript, schema, _relabelled(examples, row, label)),
    )
    seen = _in_noise_units(transcript, schema, None) - base
    informative = np.abs(matrix).sum(axis=1) > 0
    matrix, seen = matrix[informative], seen[informative]
    chances = model.predict(examples.table).probabilities[:, 1]

    def solved(prior: Floats) -> Floats:
        weighted = matrix * prior * (1 - prior)
        spread = weighted @ matrix.T + np.eye(len(seen))
        return prior + np.linalg.solve(spread, seen - matrix @ prior) @ weighted

    guesses = solved(np.full(examples.size, 0.5)), solved(chances), chances
    plain, informed, predicted = (((g > 0.5) == examples.labels.codes).mean() for g in guesses)
    return float(plain), float(informed), float(predicted)


def planted_tables(rows: int = 300) -> tuple[Schema, Examples, Examples]:
    """Made-up rows, and the same with one more, which is odd in every column and in its class."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(5, 1.5, rows).clip(0, 10), 10)
    group = [*rng.choice(["a", "b"], rows, p=[0.7, 0.3]).tolist(), "b"]
    ill = np.append(rng.random(rows) < 1 / (1 + np.exp(5 - x[:-1])), False)
    declared = {
        "class": {"categories": ["no", "yes"]},
        "group": {"categories": ["a", "b"]},
        "x": {"type": "number", "range": [0, 10]},
    }
    columns = Column("group", Kind.CATEGORY), Column("x", Kind.NUMBER)
    schema = Schema("class", ("no", "yes"), columns, study=StudySchema(columns=declared))
    table = Table({"group": Categories.of(group), "x": Numbers(x)}, rows + 1)
    planted = Examples.of(table, Categories(ill.astype(np.int32), schema.classes))
    return schema, planted.take(np.arange(rows)), planted


def audit(epsilon: float, runs: int, alpha: float = 0.05, sites: int = 4) -> float:
    """A lower bound on ε, which is too high with a chance of at most `alpha`.

    Each run is judged by the likelihood ratio of all its totals, which no test can beat. The two
    error rates then bound the μ of the Gaussian curve that the proof claims.
    """
    schema, without, planted = planted_tables()
    errors = []
    for examples in (without, planted):
        wrong = 0
        for _ in range(runs):
            transcript = observed_run(schema, examples, epsilon, sites)[1]
            seen, absent, present = (
                _in_noise_units(transcript, schema, rows) for rows in (None, without, planted)
            )
            says_planted = ((seen - present) ** 2).sum() < ((seen - absent) ** 2).sum()
            wrong += says_planted != (examples is planted)
        # Clopper and Pearson's upper limit.
        errors.append(betaincinv(wrong + 1, runs - wrong, 1 - alpha / 2) if wrong < runs else 1)
    distance = max(-float(ndtri(errors).sum()), 0)
    return epsilon_for(distance**2 / 2, DELTA)


@contextmanager
def a_tenth_of_the_noise() -> Iterator[None]:
    """A faulty build, which still reports the full variance."""
    draw = noise.discrete_gaussian
    with mock.patch.object(noise, "discrete_gaussian", lambda k, v, n: draw(k, v // 100 or 1, n)):
        yield


def main(folder: Path) -> None:
    parts = [
        pd.read_csv(p, dtype=str, keep_default_na=False) for p in sorted(folder.glob("heart-*"))
    ]
    schema, examples = load(pd.concat(parts, ignore_index=True), "class")
    shares = np.mean([reconstruct(schema, examples, 1) for _ in range(5)], axis=0)
    for way, share in zip(("Least squares", "With the model", "The model"), shares, strict=True):
        print(f"{way}, at ε = 1: {share:.1%} right", flush=True)
    print(f"A planted row at ε = 1 shows ε ≥ {audit(1, 100):.2f}", flush=True)
    with a_tenth_of_the_noise():
        print(f"With a tenth of the noise, ε ≥ {audit(1, 100):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
