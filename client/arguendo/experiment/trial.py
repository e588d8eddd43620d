"""One run of one strategy on one fold, through the same agents as any other run."""

import re
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from arguendo.experiment.plan import DataSet, Plan, Task
from arguendo.launch.local import run_in_process
from arguendo_coordinator.runs.run import RunOutputs
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Examples
from arguendo_core.errors import InputError, RunError
from arguendo_core.host import files
from arguendo_core.model.scoring import score
from arguendo_core.settings.spec import RunSpec


@dataclass(frozen=True)
class TrialFigures:
    """The measured columns of results.csv, which docs/strategies.md defines."""

    train_accuracy: float
    test_accuracy: float
    test_macro_f1: float
    rules: float
    rows_total: int
    rows_shared: int
    share_of_rows: float
    bytes_sent: int
    round_trips: int
    rules_sent_per_agent: float
    induction_calls_per_agent: float
    cpu_seconds_per_agent: float
    seconds: float


@dataclass(frozen=True)
class Impossible:
    """The run was refused, as `dagger` with `indie` is."""

    reason: str


def run_trial(plan: Plan, data: DataSet, trial: Task) -> TrialFigures | Impossible:
    try:
        return _measure(plan, data, trial)
    except InputError as error:
        # The simulated sites mean nothing to the reader.
        return Impossible(re.sub(r"^site \d+: ", "", str(error)))
    except RunError as error:
        cell = trial.cell
        raise RunError(f"{cell.strategy} on {cell.data}, fold {trial.fold}: {error}") from error


def run_fold(
    plan: Plan, data: DataSet, trial: Task, **more: object
) -> tuple[RunSpec, RunOutputs, Examples, Examples]:
    """The run, its training rows and the test rows. `more` are further settings."""
    cell, schema, examples = trial.cell, data.schema, data.examples
    shares, test_rows = plan.rows(examples, trial)
    sites = {f"{n:03}": Prepared(schema, examples.take(rows)) for n, rows in enumerate(shares, 1)}
    settings = {
        "target": schema.target,
        "sites": tuple(sites),
        "strategy": cell.strategy,
        "learners": dict.fromkeys(sites, cell.learner) if cell.learner else {},
        "seed": plan.seed,
        "max_rules": plan.max_rules,
        "sorts": schema.sorts,
        "report": False,
    }
    spec = files.validated(RunSpec, settings | more)
    training, test = examples.take(np.concatenate(shares)), examples.take(test_rows)
    return spec, run_in_process(spec, sites), training, test


def _measure(plan: Plan, data: DataSet, trial: Task) -> TrialFigures:
    spec, result, training, test = run_fold(plan, data, trial)
    # `individual` has a model for each site. As in the paper, each is scored on all the rows.
    models, metrics = result.models.values(), result.metrics
    tested = [score(model, test) for model in models]
    # A hub stands for the paper's central learner: it does the work, and the others do the sending.
    others = dict(metrics.sites)
    agents = [others.pop(spec.hub_site)] if spec.traits.has_hub else list(others.values())
    return TrialFigures(
        train_accuracy=fmean(score(model, training).accuracy for model in models),
        test_accuracy=fmean(scores.accuracy for scores in tested),
        test_macro_f1=fmean(scores.macro_f1 for scores in tested),
        rules=fmean(len(model.rules) for model in models),
        rows_total=metrics.rows_total,
        rows_shared=metrics.rows_shared,
        share_of_rows=metrics.rows_shared / max(sum(s.rows_total or 0 for s in others.values()), 1),
        bytes_sent=metrics.bytes_sent,
        round_trips=metrics.round_trips,
        rules_sent_per_agent=fmean(agent.rules_sent for agent in agents),
        induction_calls_per_agent=fmean(agent.induction_calls for agent in agents),
        cpu_seconds_per_agent=fmean(agent.cpu_seconds for agent in agents),
        seconds=metrics.seconds,
    )
