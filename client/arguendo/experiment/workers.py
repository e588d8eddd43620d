"""Running the trials in worker processes, none of which outlives the experiment."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol, TypeVar

from arguendo.experiment.plan import Cell, DataSet
from arguendo_core.errors import RunError


class _OfCell(Protocol):
    @property
    def cell(self) -> Cell: ...


AnyTask = TypeVar("AnyTask", bound=_OfCell)
Measured = TypeVar("Measured")

_data: dict[str, DataSet] = {}  # in a worker: sent once, not with every trial


def run_trials(
    trials: Sequence[AnyTask],
    measure: Callable[[DataSet, AnyTask], Measured],
    data: Mapping[str, DataSet],
    jobs: int,
    on_done: Callable[[AnyTask], None],
) -> dict[AnyTask, Measured]:
    """In the trials' order, whatever the order in which they finish."""
    strangers = set(multiprocessing.active_children())
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(jobs, len(trials)), spawn, _start, (data,)) as pool:
        try:
            futures = {pool.submit(_run, measure, trial): trial for trial in trials}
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


def _run(measure: Callable[[DataSet, AnyTask], Measured], trial: AnyTask) -> Measured:
    return measure(_data[trial.cell.data], trial)
