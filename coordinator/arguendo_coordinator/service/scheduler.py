"""Runs in progress: each has a thread, and is replayed from its first step after a fault."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from arguendo_coordinator.runs.run import execute
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import (
    Connections,
    InterruptedRunError,
    RemoteNetwork,
    SitesAwayError,
)
from arguendo_coordinator.service.store import Run, State, Store, StoreError, UnreadableRun, now
from arguendo_core import text
from arguendo_core.errors import OUT_OF_MEMORY, InputError, RunError, StateLostError
from arguendo_core.formats.metrics import LEFT_OUT, Progress
from arguendo_core.host.interrupt import Interrupted, interrupt, interruptible
from arguendo_core.messages.dry_run import DryRun
from arguendo_core.messages.session import Cause, Refusal
from arguendo_core.net.protocol import PROTOCOL
from arguendo_core.settings.spec import MAX_RUNS, RunSpec
from arguendo_core.wire.codec import Packet, encode
from arguendo_core.wire.v1.transport_pb2 import Join

log = logging.getLogger("arguendo.coordinator")

# A step that kills an agent would kill it on every replay.
MAX_ATTEMPTS = 20
_OTHER_PROTOCOL = (
    "it began under another version of Arguendo, whose questions this one cannot repeat. "
    "What had left the sites stays in their ledgers. Submit it again."
)


@dataclass
class _Active:
    run: Run
    interrupted: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None


@dataclass(frozen=True)
class _Shielded:
    """A network whose waits, which hold locks, are not interrupted from another thread."""

    remote: RemoteNetwork

    def assemble(self, sites: Collection[str]) -> None:
        with interruptible(False):
            self.remote.assemble(sites)

    def exchange(self, step: int, requests: Mapping[str, Packet]) -> Mapping[str, Packet]:
        with interruptible(False):
            return self.remote.exchange(step, requests)


def _is_quorate(spec: RunSpec, absent: Collection[str]) -> bool:
    """Whether a run may go on without these sites."""
    left = len(spec.sites) - len(absent)
    return left >= (spec.quorum or len(spec.sites)) and spec.hub not in absent


class Runs:
    """Starts, replays and ends runs. An end is reported only once no restart could undo it."""

    def __init__(self, config: CoordinatorConfig, store: Store, agents: Connections) -> None:
        self._config, self._store, self._agents = config, store, agents
        self.ledger_heads = store.ledger_heads
        self._active: dict[str, _Active] = {}
        self._dry: dict[str, Run] = {}
        # Runs that have stopped, though their records could not be written yet.
        self._unsaved: dict[str, Run] = {}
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
        runs = [*(active.run for active in list(self._active.values())), *self._dry.copy().values()]
        return [run.id for run in runs if site in run.spec.sites and site not in run.absent]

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
    ) -> Run:
        """Start a run. It does not wait for the `unstarted` sites: only a quorum can spare them."""
        self._save_ends()
        with self._lock:
            if known := self.find(run_id):
                if not isinstance(known, Run) or known.spec != spec:
                    raise InputError(f"there is already a run {run_id}, with other settings.")
                return known
            self._check_room(run_id)
            self._check_protocols(spec)
            if not _is_quorate(spec, unstarted):
                raise InputError(
                    f"no agent has connected for {text.listed(unstarted)}. Start it there, and "
                    "check it with `arguendo preflight`. Or go without, by --sites or --quorum."
                )
            active = _Active(Run(id=run_id, spec=spec, submitted_by=operator, protocol=PROTOCOL))
            active.run.absent = tuple(unstarted)
            self._store.save(active.run)
            self._active[run_id] = active
        log.info("run submitted", extra={"run": run_id, "operator": operator})
        self._start(active)
        return active.run

    def dry_run(
        self, run_id: str, spec: RunSpec, operator: str, given_up: threading.Event
    ) -> dict[str, Packet]:
        """Each site's answer. One that is away is not waited for, and is answered for."""
        with self._lock:
            if self.find(run_id):
                raise InputError(f"there is already a run {run_id}.")
            self._check_room(run_id)
            self._check_protocols(spec)
            self._dry[run_id] = Run(id=run_id, spec=spec)
        log.info("dry run", extra={"run": run_id, "operator": operator})
        try:
            away = tuple(site for site in spec.sites if site not in self._agents.connections)
            asked = spec.without(away) if _is_quorate(spec, away) else spec
            answers = {site: self._absence(site) for site in away if site in asked.sites}
            present = [site for site in spec.sites if site not in away]
            join = Join(run=run_id, patience_seconds=self._config.site_timeout_seconds)
            remote = RemoteNetwork(self._agents, self._config, join, given_up, lambda _: None)
            remote.assemble(present)
            request = encode(DryRun(asked.told())).packet
            return answers | dict(remote.exchange(0, dict.fromkeys(present, request)))
        except InterruptedRunError:
            return {}
        finally:
            with self._lock:
                del self._dry[run_id]
                self._agents.leave(run_id, spec.sites)

    def _absence(self, site: str) -> Packet:
        why = self._agents.why_away.get(site, "check the agent there")
        return encode(Refusal(Cause.FAILED, f"it is not connected: {why}")).packet

    def _check_room(self, run_id: str) -> None:
        """An agent takes only so many runs at once, dry ones included."""
        if run_id in self._dry:
            raise InputError(f"there is already a dry run {run_id}.")
        if len(self._active) + len(self._dry) >= MAX_RUNS:
            raise InputError(f"{MAX_RUNS} runs are in progress. Wait for one, or cancel one.")

    def _check_protocols(self, spec: RunSpec) -> None:
        """Refuse a run at once if it cannot do without sites that speak another protocol."""
        reasons = {s: why for s in spec.sites if (why := self._agents.mismatches.get(s))}
        if not _is_quorate(spec, reasons):
            first, *others = reasons
            more = f" Check the versions of {', '.join(others)} too." if others else ""
            raise InputError(f"{reasons[first]}.{more}")

    def find(self, run_id: str) -> Run | UnreadableRun | None:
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

    def get(self, run_id: str, wait: float = 0) -> Run:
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

    def cancel(self, run_id: str, operator: str = "") -> Run:
        if active := self._active.get(run_id):
            self._end(active, "cancelled", cancelled_by=operator)
            if active.thread is not None:
                interrupt(active.thread)
        return self.get(run_id)

    def prune(self, age: timedelta, operator: str = "") -> list[str]:
        """Delete the runs that ended longer ago than this, with their results."""
        old = [
            run.id
            for run in map(self._store.get, self.ids())
            if isinstance(run, Run)
            and run.state != "running"
            and datetime.now(UTC) - datetime.fromisoformat(run.ended or run.submitted) >= age
        ]
        if old:
            self._store.delete(old)
            log.info("runs pruned", extra={"runs": old, "operator": operator})
        return old

    def _start(self, active: _Active) -> None:
        active.thread = threading.Thread(target=self._drive, args=(active,), daemon=True)
        active.thread.start()

    def _drive(self, active: _Active) -> None:
        try:
            files = self._attempt_until_done(active)
            absent = ", ".join(active.run.absent)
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

    def _attempt_until_done(self, active: _Active) -> dict[str, bytes]:
        run, cause = active.run, "the coordinator has restarted"
        while run.attempt < MAX_ATTEMPTS:
            try:
                return self._attempt(active)
            except StateLostError as error:
                cause = str(error)
            except SitesAwayError as error:
                absent = tuple(sorted({*run.absent, *error.sites}))
                if not _is_quorate(run.spec, absent):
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
            run.progress, run.warning = progress, progress.warning or run.warning

        # Longer than we take to give a frozen site up, so that its peers do not fail first.
        patience = self._config.site_timeout_seconds + 3 * self._config.keepalive_seconds
        join = Join(run=run.id, attempt=run.attempt, patience_seconds=patience)
        remote = RemoteNetwork(self._agents, self._config, join, active.interrupted, on_wait)
        network = _Shielded(remote)
        with interruptible():
            return execute(run.spec.without(run.absent), network, on_progress, run.absent).files()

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
            self._agents.leave(run.id, run.spec.sites)
            active.ended.set()
        ending = {"state": run.state, "detail": run.detail, "operator": cancelled_by}
        log.info("run ended", extra={"run": run.id, **ending})

    def _save_ends(self) -> None:
        with self._lock, suppress(StoreError):
            for run in list(self._unsaved.values()):
                self._store.save(run)
                del self._unsaved[run.id]
