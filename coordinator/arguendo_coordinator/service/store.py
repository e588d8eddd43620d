"""Runs, studies and their results, kept in SQLite so that they outlast the coordinator."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from arguendo_core.errors import InputError, RunError
from arguendo_core.formats.metrics import Progress
from arguendo_core.formats.study import now
from arguendo_core.host import database, state
from arguendo_core.migrations.run_store import MIGRATIONS
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec

FILE_NAME = "runs.sqlite"

State = Literal["running", "done", "refused", "failed", "cancelled"]


class _Job(BaseModel):
    """Operators are named as their certificates name them, so not at all without TLS."""

    id: str
    submitted: str = Field(default_factory=now)
    submitted_by: str = ""
    ended: str = ""
    cancelled_by: str = ""
    state: State = "running"
    detail: str = ""
    # The protocol under which it was submitted, which alone can replay it. 0 if none is recorded.
    protocol: int = 0


class Run(_Job):
    """All that a replay needs. `absent` are the sites left out so far under a quorum."""

    spec: RunSpec
    warning: str = ""
    attempt: int = 0
    absent: tuple[str, ...] = ()
    progress: Progress = Progress()
    # The id of the study that it is a part of, if any.
    study: str = ""

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(site for site in self.spec.sites if site not in self.absent)

    @property
    def unit(self) -> str:
        """The id of what is cancelled and pruned as one."""
        return self.study or self.id


class Study(_Job):
    """A plan to carry out. Its runs are stored apart, each once it has begun."""

    plan: Plan
    # The sites' keys when it was submitted, to which their owners' approvals are bound.
    keys: dict[str, str] = {}
    # By each site that asks for its owner's approval: whether that has been given.
    approvals: dict[str, bool] = {}
    # When the last site consented.
    started: str = ""

    @property
    def sites(self) -> tuple[str, ...]:
        return self.plan.sites

    @property
    def unit(self) -> str:
        return self.id

    @property
    def awaited(self) -> tuple[str, ...]:
        return tuple(sorted(site for site, given in self.approvals.items() if not given))

    @property
    def approved_by(self) -> tuple[str, ...]:
        return tuple(sorted(site for site, given in self.approvals.items() if given))


Job = Run | Study
_JOBS: TypeAdapter[Job] = TypeAdapter(Job)


@dataclass(frozen=True)
class UnreadableRun:
    """It is listed and never resumed, and its record is left as it is."""

    id: str
    detail: str


class StoreError(RunError):
    pass


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / FILE_NAME
        self._lock = threading.Lock()
        try:
            with self._access():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._db = database.connect(self._path)
                database.version_of(self._db, self._path, len(MIGRATIONS))
                database.make_durable(self._db)
                database.migrate(self._db, self._path, MIGRATIONS)
                self._saved_heads = dict(self._db.execute("SELECT site, head FROM ledger_heads"))
        except StoreError as error:
            raise InputError(str(error)) from error
        # How far each site's ledger has come, by its own word. Written with the next run's state.
        self.ledger_heads: dict[str, str] = dict(self._saved_heads)

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.Error) as error:
            cause = state.cause(error)
            if database.is_damage(error):
                raise StoreError(
                    f"the coordinator's {self._path} is damaged ({cause}). "
                    "Restore a backup, or move the file away to start with no runs."
                ) from error
            raise StoreError(
                f"the coordinator cannot use its state folder {self._folder} ({cause}). "
                "Check its disk."
            ) from error

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def check(self) -> None:
        """Raises unless a run could be recorded now."""
        with self._access():
            state.check_room(self._folder)
            with database.transaction(self._db) as db:
                db.execute("INSERT INTO runs VALUES ('', '', '')")
                db.rollback()

    def save(self, run: Job, files: Mapping[str, bytes] | None = None) -> None:
        """A run's state and its files change together or not at all."""
        with self._access():
            heads = dict(self.ledger_heads)
            with database.transaction(self._db) as db:
                db.execute(
                    "INSERT INTO runs VALUES (?, ?, ?) ON CONFLICT (id) "
                    "DO UPDATE SET state = excluded.state, record = excluded.record",
                    (run.id, run.state, run.model_dump_json()),
                )
                contents = [(run.id, name, content) for name, content in (files or {}).items()]
                db.executemany("INSERT INTO files VALUES (?, ?, ?)", contents)
                moved = heads.items() - self._saved_heads.items()
                db.executemany("INSERT OR REPLACE INTO ledger_heads VALUES (?, ?)", moved)
            self._saved_heads = heads
            if run.state != "running":
                with suppress(OSError):
                    self._mark(run.id, run.state).unlink()

    def mark_ended(self, run: Job) -> None:
        """For when `save` fails. An empty file takes no block, so a full disk has room for it."""
        with self._access():
            self._mark(run.id, run.state).touch()

    def marked_end(self, run: str) -> State | None:
        return next((end for end in get_args(State) if self._mark(run, end).exists()), None)

    def _mark(self, run: str, end: State) -> Path:
        return self._folder / f"{run}.{end}"

    def get(self, run: str) -> Job | UnreadableRun | None:
        with self._access():
            return self._read(run)

    def _read(self, run: str) -> Job | UnreadableRun | None:
        try:
            found = self._db.execute("SELECT record FROM runs WHERE id = ?", (run,)).fetchall()
            return _JOBS.validate_json(found[0][0]) if found else None
        except ValidationError:
            cause = "is damaged, or was written by a newer release. Upgrade the coordinator"
        except sqlite3.Error as error:
            if not database.is_damage(error):
                raise
            cause = f"lies in a damaged part of {FILE_NAME}. Restore a backup"
        return UnreadableRun(run, f"the coordinator's record of run {run} {cause}.")

    def ids(self) -> list[str]:
        """Newest first. The index alone is read, so a damaged record hides no other."""
        with self._access():
            listed = self._db.execute("SELECT rowid, id FROM runs ORDER BY id").fetchall()
        return [run for _, run in sorted(listed, reverse=True)]

    def unfinished(self) -> list[Job]:
        runs = map(self.get, reversed(self.ids()))
        return [run for run in runs if isinstance(run, Job) and run.state == "running"]

    def files(self, run: str) -> dict[str, bytes]:
        with self._access():
            return dict(self._db.execute("SELECT name, content FROM files WHERE run = ?", (run,)))

    def delete(self, runs: list[str]) -> None:
        with self._access():
            with database.transaction(self._db) as db:
                for table, key in (("files", "run"), ("runs", "id")):
                    db.executemany(f"DELETE FROM {table} WHERE {key} = ?", zip(runs))
            # It needs room for a copy. Without it, the space is kept for later runs.
            with suppress(sqlite3.Error):
                self._db.execute("VACUUM")
