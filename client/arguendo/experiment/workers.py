"""Running the trials in worker processes, none of which outlives the experiment."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from arguendo.experiment.plan import DataSet, Plan, Task
from arguendo.experiment.trial import Figures, Impossible, run_trial
from arguendo_core.errors import RunError

_data: dict[str, DataSet] = {}  # in a worker: sent once, not with every trial


def run_trials(
    plan: Plan, data: Mapping[str, DataSet], jobs: int, on_done: Callable[[Task], None]
) -> dict[Task, Figures | Impossible]:
    """In the plan's order, whatever the order in which they finish."""
    trials = list(plan.trials())
    strangers = set(multiprocessing.active_children())
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(jobs, len(trials)), spawn, _start, (data,)) as pool:
        try:
            futures = {pool.submit(_run, plan, trial): trial for trial in trials}
            for future in as_completed(futures):
                future.result()
                on_done(futures[future])
        except BaseException as error:
            # Leaving the pool would otherwise wait for every trial.
            for worker in set(multiprocessing.active_children()) - strangers:
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                raise RunError(
                    "a worker died, perhaps for want of memory. Lower --jobs."
                ) from error
            raise
    return {trial: future.result() for future, trial in futures.items()}


def _start(data: Mapping[str, DataSet]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _data.update(data)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(plan: Plan, trial: Task) -> Figures | Impossible:
    return run_trial(plan, _data[trial.cell.data], trial)
