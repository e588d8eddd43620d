"""Runs in progress: each has a thread, and is replayed from its first step after a fault."""

import logging
import sqlite3
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from arguendo_coordinator.runs.run import execute
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import (
    Connections,
    InterruptedRunError,
    RemoteNetwork,
    SitesAwayError,
)
from arguendo_coordinator.service.store import Run, State, Store
from arguendo_core.errors import InputError, RunError, StateLostError
from arguendo_core.formats.metrics import Progress
from arguendo_core.settings.spec import MAX_RUNS, RunSpec
from arguendo_core.wire.v1.transport_pb2 import Join

log = logging.getLogger("arguendo.coordinator")

# A step that kills an agent would kill it on every replay.
MAX_ATTEMPTS = 20


@dataclass
class _Active:
    run: Run
    interrupted: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)


class Runs:
    def __init__(self, config: CoordinatorConfig, store: Store, agents: Connections) -> None:
        self._config, self._store, self._agents = config, store, agents
        self._active = {run.id: _Active(run) for run in store.unfinished()}
        # Runs that have ended, though the store could not be told.
        self._unsaved: dict[str, Run] = {}
        self._lock = threading.Lock()

    def resume(self) -> None:
        for active in list(self._active.values()):
            self._start(active)

    def stop(self) -> None:
        """Runs stay as they are in the store, so the next coordinator resumes them."""
        for active in list(self._active.values()):
            active.interrupted.set()

    def active_for(self, site: str) -> list[str]:
        runs = [active.run for active in list(self._active.values())]
        return [run.id for run in runs if site in run.spec.sites and site not in run.absent]

    def submit(self, run_id: str, spec: RunSpec) -> Run:
        with self._lock:
            if known := self._store.get(run_id):
                if known.spec != spec:
                    raise InputError(f"there is already a run {run_id}, with other settings.")
                return known
            if len(self._active) >= MAX_RUNS:
                raise InputError(f"{MAX_RUNS} runs are in progress. Wait for one, or cancel one.")
            active = _Active(Run(id=run_id, spec=spec))
            self._store.save(active.run)
            self._active[run_id] = active
        self._start(active)
        return active.run

    def get(self, run_id: str, wait: float = 0) -> Run:
        if active := self._active.get(run_id):
            active.ended.wait(wait)
            return active.run
        if run := self._unsaved.get(run_id) or self._store.get(run_id):
            return run
        raise InputError(f"there is no run {run_id!r}. `arguendo status` lists the runs.")

    def newest(self, limit: int) -> list[Run]:
        return [self.get(run.id) for run in self._store.newest(limit)]

    def cancel(self, run_id: str) -> Run:
        if active := self._active.get(run_id):
            self._end(active, "cancelled")
        return self.get(run_id)

    def _start(self, active: _Active) -> None:
        threading.Thread(target=self._drive, args=(active,), daemon=True).start()

    def _drive(self, active: _Active) -> None:
        try:
            self._end(active, "done", files=self._attempt_until_done(active))
        except InterruptedRunError:
            pass
        except InputError as error:
            self._end(active, "refused", str(error))
        except RunError as error:
            self._end(active, "failed", str(error))
        except Exception as error:
            log.exception("run crashed", extra={"run": active.run.id})
            detail = f"an internal error ({type(error).__name__}). See the coordinator's log."
            self._end(active, "failed", detail)

    def _attempt_until_done(self, active: _Active) -> dict[str, bytes]:
        run, cause = active.run, "the coordinator has restarted"
        while run.attempt < MAX_ATTEMPTS:
            try:
                return self._attempt(active)
            except StateLostError as error:
                cause = str(error)
            except SitesAwayError as error:
                absent = tuple(sorted({*run.absent, *error.sites}))
                left = len(run.spec.sites) - len(absent)
                if left < (run.spec.quorum or len(run.spec.sites)) or run.spec.hub in absent:
                    raise
                run.absent, cause = absent, str(error)
                self._agents.leave(run.id, absent)
            log.warning("replaying", extra={"run": run.id, "detail": cause})
        raise RunError(f"the run was started {MAX_ATTEMPTS} times. The last fault: {cause}")

    def _attempt(self, active: _Active) -> dict[str, bytes]:
        run = active.run
        with self._lock:
            if active.interrupted.is_set():
                raise InterruptedRunError
            run.attempt += 1
            self._store.save(run)
        log.info("run started", extra={"run": run.id, "attempt": run.attempt})

        def on_wait(away: list[str]) -> None:
            run.detail = f"waiting for {', '.join(away)}" if away else ""

        def on_progress(progress: Progress) -> None:
            run.progress = progress

        # Longer than we take to give a frozen site up, so that its peers do not fail first.
        patience = self._config.site_timeout_seconds + 3 * self._config.keepalive_seconds
        join = Join(run=run.id, attempt=run.attempt, patience_seconds=patience)
        network = RemoteNetwork(self._agents, self._config, join, active.interrupted, on_wait)
        return execute(run.spec.without(run.absent), network, on_progress, run.absent).files()

    def _end(
        self,
        active: _Active,
        state: State,
        detail: str = "",
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        with self._lock:
            if active.ended.is_set():
                return
            active.interrupted.set()
            run = active.run.model_copy(update={"state": state, "detail": detail})
            try:
                self._store.save(run, files)
            except sqlite3.Error as error:
                run.state = "failed"
                run.detail = (
                    f"the coordinator cannot write to its state folder ({error}). Check its disk. "
                    "The run has stopped, and starts again when the coordinator is restarted."
                )
                self._unsaved[run.id] = run
            del self._active[run.id]
            # Before anyone learns of the end, so that a next run finds the sites free.
            self._agents.leave(run.id, run.spec.sites)
            active.run = run
            active.ended.set()
        log.info("run ended", extra={"run": run.id, "state": run.state, "detail": run.detail})
