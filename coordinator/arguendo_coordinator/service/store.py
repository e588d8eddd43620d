"""Runs and their results, kept in SQLite so that they outlast the coordinator."""

import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from arguendo_core.formats.metrics import Progress
from arguendo_core.host.database import open_database
from arguendo_core.settings.spec import RunSpec

FILE_NAME = "runs.sqlite"
VERSION = 1

_TABLES = """
CREATE TABLE runs (id TEXT PRIMARY KEY, state TEXT, record TEXT);
CREATE TABLE files (run TEXT, name TEXT, content BLOB, PRIMARY KEY (run, name));
"""

State = Literal["running", "done", "refused", "failed", "cancelled"]


class Run(BaseModel):
    """All that a replay needs. `absent` are the sites left out so far under a quorum."""

    id: str
    spec: RunSpec
    submitted: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    state: State = "running"
    detail: str = ""
    attempt: int = 0
    absent: tuple[str, ...] = ()
    progress: Progress = Progress()


class Store:
    def __init__(self, folder: Path) -> None:
        self._db = open_database(folder / FILE_NAME, VERSION, _TABLES)
        self._lock = threading.Lock()

    def save(self, run: Run, files: Mapping[str, bytes] | None = None) -> None:
        """A run's state and its files change together or not at all."""
        with self._lock, self._db as db:
            db.execute(
                "INSERT INTO runs VALUES (?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET state = excluded.state, record = excluded.record",
                (run.id, run.state, run.model_dump_json()),
            )
            contents = [(run.id, name, content) for name, content in (files or {}).items()]
            db.executemany("INSERT INTO files VALUES (?, ?, ?)", contents)

    def _runs(self, clause: str, *values: object) -> list[Run]:
        with self._lock:
            records = self._db.execute(f"SELECT record FROM runs {clause}", values).fetchall()
        return [Run.model_validate_json(record) for (record,) in records]

    def get(self, run: str) -> Run | None:
        return next(iter(self._runs("WHERE id = ?", run)), None)

    def newest(self, limit: int) -> list[Run]:
        return self._runs("ORDER BY rowid DESC LIMIT ?", limit)

    def unfinished(self) -> list[Run]:
        return self._runs("WHERE state = 'running' ORDER BY rowid")

    def files(self, run: str) -> dict[str, bytes]:
        with self._lock:
            return dict(self._db.execute("SELECT name, content FROM files WHERE run = ?", (run,)))
