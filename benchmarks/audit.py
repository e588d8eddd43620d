"""Two checks of `--epsilon` from the coordinator's seat, on whole runs with the real noise.

Usage: python benchmarks/audit.py DATA_FOLDER

1. Reconstruction. Knowing every other column of the heart data, solve the totals for the diagnoses.
   The sites have the default policy, and default runs follow each other until the budget is spent.
   reconstruction.py does the same to a run without noise.
2. A planted row. Tell runs with it from runs without it, and turn the success into a bound on ε.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo.launch.settings import run_spec
from arguendo_agent.disclosure import noise
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.run import execute
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.errors import PolicyError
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


def observed_runs(
    schema: Schema, examples: Examples, epsilon: float | None = None, sites: int = 4
) -> Iterator[tuple[RuleModel, Transcript]]:
    """Each run's model, and its questions with their totals, until a site refuses to go on.

    With no `epsilon`, the sites' policies and the runs' settings are a deployment's defaults.
    """
    transcript: Transcript = []
    total = Federation.total

    def recorded(federation: Federation, question: Message, reply: type[Message]) -> Totals:
        transcript.append((question, total(federation, question, reply)))
        return transcript[-1][1]

    rows, policy = np.arange(examples.size), Policy(epsilon_budget=epsilon) if epsilon else Policy()
    agents = {
        f"s{n}": local_agent(f"s{n}", Prepared(schema, examples.take(rows[n::sites])), policy)
        for n in range(sites)
    }
    settings = {"target": schema.target, "sites": [*agents], "study": schema.study}
    spec = run_spec(settings | {"epsilon": epsilon}, deployed=True, exact=False)
    with ExitStack() as stack, suppress(PolicyError):
        for agent in agents.values():
            stack.callback(agent.ledger.close)
        for run in count():
            transcript = []
            with mock.patch.object(Federation, "total", recorded):
                outputs = execute(spec, MemoryNetwork(agents, f"run {run}"))
            yield outputs.models["model.json"], transcript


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


def _equations(model: RuleModel, transcript: Transcript, rows: Examples) -> tuple[Floats, Floats]:
    """Sum × row, what a row's second class adds; and the totals, less those of no such row."""
    base, matrix = _columns(
        rows,
        lambda row, label: _in_noise_units(transcript, model.schema, _relabelled(rows, row, label)),
    )
    informative = np.abs(matrix).sum(axis=1) > 0
    seen = _in_noise_units(transcript, model.schema, None) - base
    return matrix[informative], seen[informative]


def reconstruct(schema: Schema, examples: Examples, epsilon: float | None = None) -> Floats:
    """The shares right after each run: by least squares, by that with a prior, and by the model.

    The prior is the mean of the predictions of the models so far. The model is the first run's.
    """
    matrices, totals, predictions, shares = [], [], [], []
    for model, transcript in observed_runs(schema, examples, epsilon):
        rows = Prepared(schema, examples).by_row().examples(model.schema)
        matrix, seen = _equations(model, transcript, rows)
        matrices.append(matrix)
        totals.append(seen)
        predictions.append(model.predict(rows.table).probabilities[:, 1])
        priors = np.full(rows.size, 0.5), np.mean(predictions, axis=0)
        solved = [_solved(np.vstack(matrices), np.concatenate(totals), p) for p in priors]
        shares.append([((g > 0.5) == rows.labels.codes).mean() for g in (*solved, predictions[0])])
    return np.array(shares)


def _solved(matrix: Floats, seen: Floats, prior: Floats) -> Floats:
    precision = matrix.T @ matrix + np.diag(1 / (prior * (1 - prior)).clip(1e-9))
    return np.asarray(prior + np.linalg.solve(precision, matrix.T @ (seen - matrix @ prior)))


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
            ((_, transcript),) = observed_runs(schema, examples, epsilon, sites)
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
    shares = np.mean([reconstruct(schema, examples) for _ in range(5)], axis=0)
    print(
        "| Runs | Least squares | With the models | The first model | Gain |\n|---:"
        + "|---:" * 4
        + "|"
    )
    for runs, (plain, informed, model) in enumerate(shares, 1):
        gain = 100 * (max(plain, informed) - model)
        print(f"| {runs} | {plain:.1%} | {informed:.1%} | {model:.1%} | {gain:+.1f} |", flush=True)
    print(f"A planted row at ε = 1 shows ε ≥ {audit(1, 100):.2f}", flush=True)
    with a_tenth_of_the_noise():
        print(f"With a tenth of the noise, ε ≥ {audit(1, 100):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
