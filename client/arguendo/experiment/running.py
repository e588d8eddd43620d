"""An experiment from its plan to its files."""

import sys
from collections.abc import Mapping
from pathlib import Path

from rich import progress
from rich.console import Console

from arguendo.experiment import plot, tables
from arguendo.experiment.plan import DataSet, Plan, Task
from arguendo.experiment.results import Results
from arguendo.experiment.workers import run_trials
from arguendo.results import output
from arguendo_core.errors import InputError
from arguendo_core.host import files


def execute(plan: Plan, data: Mapping[str, DataSet], jobs: int, out: Path) -> str:
    """Write the experiment's files, and return its tables."""
    plan.check(data)
    files.write_files(out, {})  # a folder that cannot be made is better found before the work
    results = _with_progress(plan, data, jobs)
    if not results.measured:
        raise InputError(next(iter(results.impossible.values())))
    markdown = tables.markdown(results)
    contents = {
        "results.csv": results.csv(),
        "tables.md": markdown.encode(),
        "accuracy-vs-rows.png": plot.png(results),
        "experiment.json": (plan.model_dump_json(indent=2) + "\n").encode(),
    }
    output.replace(out, contents)
    return markdown


def _with_progress(plan: Plan, data: Mapping[str, DataSet], jobs: int) -> Results:
    """A bar on a terminal; elsewhere, a line for each tenth of the runs."""
    total, done = len(list(plan.trials())), 0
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

    def advance(trial: Task) -> None:
        nonlocal done
        done += 1
        bar.update(task, completed=done, description=" ".join(filter(None, trial.cell[:3])))
        if bar.disable and 10 * done // total > 10 * (done - 1) // total:
            print(f"{done:,} of {total:,} runs done", file=sys.stderr)

    with bar:
        return Results(plan, run_trials(plan, data, jobs, advance))
