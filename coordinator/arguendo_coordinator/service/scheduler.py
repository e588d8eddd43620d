"""Runs and studies in progress. Each has a thread, and a study's starts its runs in turn."""

import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from arguendo_coordinator.runs.study import execute_study
from arguendo_coordinator.service import attempts, dry_runs, studies
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import (
    Connections,
    InterruptedRunError,
    is_quorate,
)
from arguendo_coordinator.service.store import (
    Job,
    Run,
    State,
    Store,
    StoreError,
    Study,
    UnreadableRun,
)
from arguendo_core import text
from arguendo_core.errors import OUT_OF_MEMORY, InputError, RunError
from arguendo_core.formats.metrics import LEFT_OUT
from arguendo_core.formats.study import now
from arguendo_core.host.interrupt import Interrupted, interrupt
from arguendo_core.messages.study import MAX_STUDIES, study_of
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import MAX_RUNS, RunSpec
from arguendo_core.wire.codec import Packet

log = logging.getLogger("arguendo.coordinator")

_OTHER_PROTOCOL = (
    "it began under another version of Arguendo, whose questions this one cannot repeat. "
    "What had left the sites stays in their ledgers. Submit it again."
)


@dataclass
class _Active:
    run: Job
    interrupted: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None


class Runs:
    """Starts, replays and ends runs. An end is reported only once no restart could undo it."""

    def __init__(self, config: CoordinatorConfig, store: Store, agents: Connections) -> None:
        self._config, self._store, self._agents = config, store, agents
        self.ledger_heads = store.ledger_heads
        self._active: dict[str, _Active] = {}
        self._dry: dict[str, Sequence[str]] = {}  # their sites
        # Runs that have stopped, though their records could not be written yet.
        self._unsaved: dict[str, Job] = {}
        self._lock = threading.RLock()
        self._stopped = False
        for run in store.unfinished():
            if state := store.marked_end(run.id):
                run.state, run.ended = state, now()
                run.detail = "it ended while the coordinator could not write to its disk."
                self._unsaved[run.id] = run
            elif run.protocol != PROTOCOL:
                run.state, run.ended, run.detail = "failed", now(), _OTHER_PROTOCOL
                log.warning("run not resumed", extra={"run": run.id, "detail": run.detail})
                self._unsaved[run.id] = run
            else:
                self._active[run.id] = _Active(run)
        self._save_ends()

    def resume(self) -> None:
        for active in list(self._active.values()):
            self._start(active)

    def stop(self) -> None:
        """Runs stay as they are in the store, so the next coordinator resumes them."""
        with self._lock:
            self._stopped = True
            for active in self._active.values():
                active.interrupted.set()

    def active_for(self, site: str) -> list[str]:
        runs = {run: active.run.sites for run, active in self._active.copy().items()}
        return [run for run, sites in (runs | self._dry.copy()).items() if site in sites]

    def trouble(self) -> str:
        """Why no run could be recorded now, if so."""
        try:
            self._store.check()
        except StoreError as error:
            return str(error)
        self._save_ends()
        return ""

    def submit(
        self, run_id: str, spec: RunSpec, operator: str = "", unstarted: Sequence[str] = ()
    ) -> Job:
        """Start a run. It does not wait for the `unstarted` sites: only a quorum can spare them."""
        self._save_ends()
        with self._lock:
            self._check_unclaimed(run_id)
            if known := self.find(run_id):
                if not isinstance(known, Run) or known.spec != spec:
                    raise InputError(f"there is already a run {run_id}, with other settings.")
                return known
            self._check_room(run_id)
            self._check_sites(spec, unstarted)
            run = Run(id=run_id, spec=spec, submitted_by=operator, absent=tuple(unstarted))
            return self._begin(run)

    def submit_study(self, study: Study, unstarted: Sequence[str] = ()) -> Job:
        self._save_ends()
        with self._lock:
            self._check_unclaimed(study.id)
            if known := self.find(study.id):
                if not isinstance(known, Study) or known.plan.digest != study.plan.digest:
                    raise InputError(
                        f"there is already a study or run {study.id}, and not with this plan. "
                        "A changed plan is a new study, and needs new approvals."
                    )
                return known
            for run_id in (study.id, *study.plan.runs(study.id)):
                if run_id in self._dry or self.find(run_id):
                    raise InputError(f"there is already a run {run_id}. Choose another id.")
            if sum(isinstance(a.run, Study) for a in self._active.values()) >= MAX_STUDIES:
                raise InputError(f"{MAX_STUDIES} studies are open. Wait for one, or cancel one.")
            self._check_sites(study.plan, unstarted)
            return self._begin(study)

    def _begin(self, run: Job) -> Job:
        run.protocol = PROTOCOL
        self._store.save(run)
        active = self._active[run.id] = _Active(run)
        log.info("run submitted", extra={"run": run.id, "operator": run.submitted_by})
        self._start(active)
        return run

    def dry_run(
        self, run_id: str, about: RunSpec | Plan, operator: str, given_up: threading.Event
    ) -> dict[str, Packet]:
        with self._lock:
            self._check_unclaimed(run_id)
            if self.find(run_id):
                raise InputError(f"there is already a run {run_id}.")
            self._check_room(run_id)
            self._check_sites(about)
            self._dry[run_id] = about.sites
        log.info("dry run", extra={"run": run_id, "operator": operator})
        try:
            return dry_runs.ask(run_id, about, self._agents, self._config, given_up)
        except InterruptedRunError:
            return {}
        finally:
            with self._lock:
                del self._dry[run_id]
                self._agents.leave(run_id, about.sites)

    def _check_unclaimed(self, run_id: str) -> None:
        study = self.find(study_of(run_id))
        if isinstance(study, Study) and run_id in study.plan.runs(study.id):
            raise InputError(f"the id {run_id} belongs to study {study.id}. Choose another.")

    def _check_room(self, run_id: str) -> None:
        """An agent takes only so many runs at once, dry ones included. Studies have their own."""
        if run_id in self._dry:
            raise InputError(f"there is already a dry run {run_id}.")
        runs = sum(isinstance(a.run, Run) and not a.run.study for a in self._active.values())
        if runs + len(self._dry) >= MAX_RUNS:
            raise InputError(f"{MAX_RUNS} runs are in progress. Wait for one, or cancel one.")

    def _check_sites(self, job: RunSpec | Plan, unstarted: Sequence[str] = ()) -> None:
        """Refuse at once what cannot do without sites that no wait is likely to bring."""
        reasons = {s: why for s in job.sites if (why := self._agents.mismatches.get(s))}
        if not is_quorate(job, reasons):
            first, *others = reasons
            more = f" Check the versions of {', '.join(others)} too." if others else ""
            raise InputError(f"{reasons[first]}.{more}")
        if not is_quorate(job, unstarted):
            how = "the plan's `sites`" if isinstance(job, Plan) else "--sites or --quorum"
            raise InputError(
                f"no agent has connected for {text.listed(unstarted)}. Start it there, and "
                f"check it with `arguendo preflight`. Or go without, by {how}."
            )

    def find(self, run_id: str) -> Job | UnreadableRun | None:
        if active := self._active.get(run_id):
            return active.run
        with self._lock:
            run = self._unsaved.get(run_id)
            if run is None:
                return self._store.get(run_id)
            if self._store.marked_end(run_id):
                return run
        detail = f"run {run_id} has stopped, but may start again if the coordinator restarts"
        return run.model_copy(update={"state": "running", "detail": f"{detail}: {run.detail}"})

    def get(self, run_id: str, wait: float = 0) -> Job:
        if (active := self._active.get(run_id)) and not active.ended.wait(wait):
            return active.run
        self._save_ends()
        run = self.find(run_id)
        if run is None:
            raise InputError(f"there is no run {run_id!r}. `arguendo status` lists the runs.")
        if isinstance(run, UnreadableRun) or (run.state == "running" and run_id in self._unsaved):
            raise StoreError(run.detail)
        return run

    def ids(self) -> list[str]:
        return self._store.ids()

    def files(self, run_id: str) -> dict[str, bytes]:
        run = self.get(run_id)
        if run.state == "done":
            return self._store.files(run_id)
        cut_short = run if isinstance(run, Study) and run.state != "running" else None
        if cut_short and (files := studies.finished_files(cut_short, self._store)):
            return files
        raise InputError(f"run {run.id} has no results: its state is {run.state}.")

    def cancel(self, run_id: str, operator: str = "") -> Job:
        """A study goes with its run, and after it, so that no crash leaves the run going."""
        with self._lock:
            named = self._active.get(run_id)
            unit = [a for a in self._active.values() if named and a.run.unit == named.run.unit]
            for active in sorted(unit, key=lambda active: isinstance(active.run, Study)):
                self._end(active, "cancelled", cancelled_by=operator)
                if active.thread is not None:
                    interrupt(active.thread)
        return self.get(run_id)

    def prune(self, age: timedelta, operator: str = "") -> list[str]:
        """Delete what ended longer ago than this, with its results. A study goes as a whole."""
        runs = [run for run in map(self._store.get, self.ids()) if isinstance(run, Job)]
        over = {
            run.id
            for run in runs
            if run.state != "running"
            and datetime.now(UTC) - datetime.fromisoformat(run.ended or run.submitted) >= age
        }
        if old := [run.id for run in runs if run.unit in over]:
            self._store.delete(old)
            log.info("runs pruned", extra={"runs": old, "operator": operator})
        return old

    def _start(self, active: _Active) -> None:
        active.thread = threading.Thread(target=self._drive, args=(active,), daemon=True)
        active.thread.start()

    def _drive(self, active: _Active) -> None:
        try:
            run, save = active.run, partial(self._save, active)
            if isinstance(run, Study):
                return self._end(active, "done", files=self._carry_out(active, run))
            files = attempts.until_done(run, self._agents, self._config, active.interrupted, save)
            absent = ", ".join(run.absent)
            self._end(active, "done", f"{LEFT_OUT}: {absent}." if absent else "", files)
        except (InterruptedRunError, Interrupted):
            pass
        except InputError as error:
            self._end(active, "refused", str(error))
        except RunError as error:
            self._end(active, "failed", str(error))
        except MemoryError:
            self._end(active, "failed", f"the coordinator {OUT_OF_MEMORY}.")
        except Exception as error:
            log.exception("run crashed", extra={"run": active.run.id})
            detail = f"an internal error ({type(error).__name__}). See the coordinator's log."
            self._end(active, "failed", detail)

    def _carry_out(self, active: _Active, study: Study) -> dict[str, bytes]:
        def note() -> None:
            with suppress(StoreError):  # after a restart the sites are asked again anyway
                self._save(active)

        if not study.started:
            studies.await_consent(study, self._agents, self._config, active.interrupted, note)
            study.started = now()
            self._save(active)
        return execute_study(studies.record_of(study), partial(self._analyse, active, study), now)

    def _analyse(
        self, active: _Active, study: Study, run_id: str, spec: RunSpec
    ) -> dict[str, bytes]:
        """The files of one of a study's runs, which may have begun or ended before a restart."""
        with self._lock:
            if active.interrupted.is_set():
                raise InterruptedRunError
            if self.find(run_id) is None:
                operator = study.submitted_by
                self._begin(Run(id=run_id, spec=spec, submitted_by=operator, study=study.id))
        while (run := self.get(run_id, wait=1)).state == "running":
            if active.interrupted.is_set():
                raise InterruptedRunError
        if run.state != "done":
            error = InputError if run.state == "refused" else RunError
            raise error(run.detail or f"it was {run.state}.")
        return self._store.files(run_id)

    def _save(self, active: _Active) -> None:
        with self._lock:
            if active.interrupted.is_set():
                raise InterruptedRunError
            self._store.save(active.run)

    def _end(
        self,
        active: _Active,
        state: State,
        detail: str = "",
        files: Mapping[str, bytes] | None = None,
        cancelled_by: str = "",
    ) -> None:
        with self._lock:
            if active.ended.is_set() or self._stopped:
                return
            active.interrupted.set()
            end = {"state": state, "detail": detail, "ended": now(), "cancelled_by": cancelled_by}
            run = active.run.model_copy(update=end)
            try:
                self._store.save(run, files)
            except StoreError as error:
                if state == "done":
                    run.state, run.detail = "failed", ""
                run.detail = run.detail or str(error)
                self._unsaved[run.id] = run
                with suppress(StoreError):
                    self._store.mark_ended(run)
            del self._active[run.id]
            # Before anyone learns of the end, so that a next run finds the sites free.
            self._agents.leave(run.id, run.sites)
            active.ended.set()
        ending = {"state": run.state, "detail": run.detail, "operator": cancelled_by}
        log.info("run ended", extra={"run": run.id, **ending})

    def _save_ends(self) -> None:
        with self._lock, suppress(StoreError):
            for run in list(self._unsaved.values()):
                self._store.save(run)
                del self._unsaved[run.id]
