"""An experiment from its plan to its files."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from rich import progress
from rich.console import Console

from arguendo.experiment import plot, tables
from arguendo.experiment.noise import NoisePlan, NoiseResults, run_noisy_trial
from arguendo.experiment.plan import DataSet, Plan
from arguendo.experiment.results import Results
from arguendo.experiment.trial import run_trial
from arguendo.experiment.workers import AnyTask, Measured, run_trials
from arguendo.results import output
from arguendo_core.errors import InputError
from arguendo_core.host import files


def execute(plan: Plan, data: Mapping[str, DataSet], jobs: int, out: Path) -> str:
    """Write the experiment's files, and return its tables."""
    plan.check(data)
    files.write_files(out, {})  # a folder that cannot be made is better found before the work
    contents = _noisy(plan, data, jobs) if isinstance(plan, NoisePlan) else _plain(plan, data, jobs)
    contents["experiment.json"] = (plan.model_dump_json(indent=2) + "\n").encode()
    output.replace(out, contents)
    return contents["tables.md"].decode()


def _plain(plan: Plan, data: Mapping[str, DataSet], jobs: int) -> dict[str, bytes]:
    measured = _with_progress(list(plan.trials()), partial(run_trial, plan), data, jobs)
    results = Results(plan, measured)
    if not results.measured:
        raise InputError(next(iter(results.impossible.values())))
    return {
        "results.csv": results.csv(),
        "tables.md": tables.markdown(results).encode(),
        "accuracy-vs-rows.png": plot.png(results),
    }


def _noisy(plan: NoisePlan, data: Mapping[str, DataSet], jobs: int) -> dict[str, bytes]:
    measured = _with_progress(list(plan.noisy_trials()), partial(run_noisy_trial, plan), data, jobs)
    results = NoiseResults(plan, measured)
    return {
        "results.csv": results.csv(),
        "tables.md": results.markdown().encode(),
        "auc-vs-epsilon.png": results.png(),
    }


def _with_progress(
    trials: Sequence[AnyTask],
    measure: Callable[[DataSet, AnyTask], Measured],
    data: Mapping[str, DataSet],
    jobs: int,
) -> dict[AnyTask, Measured]:
    """A bar on a terminal; elsewhere, a line for each tenth of the runs."""
    total, done = len(trials), 0
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("starting", total=total)

    def advance(trial: AnyTask) -> None:
        nonlocal done
        done += 1
        bar.update(task, completed=done, description=" ".join(filter(None, trial.cell[:3])))
        if bar.disable and 10 * done // total > 10 * (done - 1) // total:
            print(f"{done:,} of {total:,} runs done", file=sys.stderr)

    with bar:
        return run_trials(trials, measure, data, jobs, advance)
