"""The site's append-only record of everything that left, kept in SQLite.

It holds row numbers and counts, never a cell.
"""

import json
import sqlite3
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from arguendo_core.errors import PolicyError
from arguendo_core.host.database import open_database
from arguendo_core.messages.session import Transfer

FILE_NAME = "ledger.sqlite"
VERSION = 1

_TABLES = """
CREATE TABLE runs (
    run TEXT, sites TEXT, strategy TEXT, data TEXT, time TEXT,
    last_entry INTEGER,  -- where the ledger stood when the run began with these sites
    PRIMARY KEY (run, sites));
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, time TEXT, run TEXT, step INTEGER, recipient TEXT, kind TEXT,
    sha256 TEXT, bytes INTEGER, rules INTEGER, rows TEXT, exposed TEXT,
    UNIQUE (run, step, recipient, sha256));
CREATE TABLE charges (data TEXT, row INTEGER, entry INTEGER, PRIMARY KEY (data, row));
""" + "".join(
    f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
    "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;"
    for table in ("runs", "entries", "charges")
    for change in ("update", "delete")
)


@dataclass(frozen=True)
class Entry:
    """One message. `rows` left in it; `exposed` rows lie under a small rule or figure in it."""

    run: str
    step: int
    recipient: str
    kind: str
    sha256: str
    bytes: int
    rules: int
    rows: Sequence[int]
    exposed: Sequence[int]
    time: str = ""


@dataclass(frozen=True)
class Totals:
    transfers: tuple[Transfer, ...]
    rows_shared: int
    rows_exposed: int


@dataclass(frozen=True)
class Balance:
    """Rows charged before a run began: how many in all, and which ones of the present table."""

    spent: int
    rows: list[int]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Ledger:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, the ledger lasts as long as this object."""
        path = None if folder is None else folder / FILE_NAME
        self._db = open_database(path, VERSION, _TABLES)
        self._lock = threading.Lock()
        self._spender: str | None = None

    def reserve(self, run: str) -> None:
        """One run at a time spends a budget, so that what it gets does not depend on timing."""
        with self._lock:
            if self._spender not in (None, run):
                raise PolicyError(f"policy.row_budget is in use until run {self._spender} ends")
            self._spender = run

    def end(self, run: str) -> None:
        with self._lock:
            if self._spender == run:
                self._spender = None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def begin(
        self, run: str, sites: Sequence[str], strategy: str, data: str, settings: str = ""
    ) -> Balance | None:
        """The balance that a run starts from, the same on every replay.

        None if the run began on other data or `settings`, which would make a replay disclose more.
        """
        key, basis = (run, json.dumps(sites)), f"{data} {settings}"
        with self._lock, self._db as db:
            other = db.execute("SELECT 1 FROM runs WHERE run = ? AND data != ?", (run, basis))
            if other.fetchall():
                return None
            db.execute(
                "INSERT OR IGNORE INTO runs "
                "SELECT ?, ?, ?, ?, ?, coalesce(max(id), 0) FROM entries",
                (*key, strategy, basis, _now()),
            )
            charges = db.execute(
                "SELECT data, row FROM charges "
                "WHERE entry <= (SELECT last_entry FROM runs WHERE run = ? AND sites = ?)",
                key,
            ).fetchall()
        return Balance(len(charges), [row for table, row in charges if table == data])

    def contradicts(self, entry: Entry, sites: Sequence[str]) -> bool:
        """Whether an earlier attempt, with these sites, sent something else at this step."""
        query = (
            "SELECT 1 FROM entries WHERE run = ? AND step = ? AND recipient = ? AND sha256 != ? "
            "AND kind != 'Refusal' "
            "AND id > (SELECT last_entry FROM runs WHERE run = ? AND sites = ?)"
        )
        message = entry.run, entry.step, entry.recipient, entry.sha256
        with self._lock:
            return bool(
                self._db.execute(query, (*message, entry.run, json.dumps(sites))).fetchall()
            )

    def append(self, entries: Sequence[Entry], data: str, budget: int | None) -> list[bool]:
        """Record messages before they leave, and say which are new: a repeat is recorded once.

        Records none of them if together they would overdraw the budget.
        """
        charging = any(entry.rows or entry.exposed for entry in entries)
        with self._lock:
            # Every entry outlasts the process. One that charges rows outlasts a power cut too.
            self._db.execute(f"PRAGMA synchronous = {'FULL' if charging else 'NORMAL'}")
            with self._db as db:
                before = self._spent() if charging and budget is not None else 0
                fresh = [self._insert(db, entry, data) for entry in entries]
                if charging and budget is not None and self._spent() > max(budget, before):
                    raise PolicyError("policy.row_budget would be overdrawn")
        return fresh

    @staticmethod
    def _insert(db: sqlite3.Connection, entry: Entry, data: str) -> bool:
        message = entry.run, entry.step, entry.recipient, entry.kind, entry.sha256, entry.bytes
        cursor = db.execute(
            "INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (_now(), *message, entry.rules, json.dumps(entry.rows), json.dumps(entry.exposed)),
        )
        if cursor.rowcount and (rows := [*entry.rows, *entry.exposed]):
            charges = [(data, row, cursor.lastrowid) for row in rows]
            db.executemany("INSERT OR IGNORE INTO charges VALUES (?, ?, ?)", charges)
        return cursor.rowcount > 0

    def _spent(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM charges").fetchone()[0])

    def spent(self) -> int:
        """The distinct rows charged to the budget, over all runs."""
        with self._lock:
            return self._spent()

    def runs(self) -> list[tuple[str, str, str]]:
        """Each run's id, strategy and starting time, oldest first."""
        with self._lock:
            query = "SELECT run, strategy, min(time) FROM runs GROUP BY run ORDER BY 3"
            return self._db.execute(query).fetchall()

    def entries(self, run: str | None = None) -> list[Entry]:
        query = (
            "SELECT run, step, recipient, kind, sha256, bytes, rules, rows, exposed, time "
            f"FROM entries {'' if run is None else 'WHERE run = :run'} ORDER BY id"
        )
        with self._lock:
            records = self._db.execute(query, {"run": run}).fetchall()
        return [
            Entry(*record[:7], json.loads(record[7]), json.loads(record[8]), record[9])  # type: ignore[call-arg]
            for record in records
        ]

    def totals(self, run: str) -> Totals:
        with self._lock:
            transfers = self._db.execute(
                "SELECT recipient, kind, count(*), sum(bytes), sum(json_array_length(rows)), "
                "sum(rules) FROM entries WHERE run = ? GROUP BY 1, 2 ORDER BY 1, 2",
                (run,),
            ).fetchall()
            shared, exposed = (self._distinct(run, column) for column in ("rows", "exposed"))
        return Totals(tuple(Transfer(*transfer) for transfer in transfers), shared, exposed)

    def _distinct(self, run: str, column: str) -> int:
        query = f"SELECT count(DISTINCT value) FROM entries, json_each({column}) WHERE run = ?"
        return int(self._db.execute(query, (run,)).fetchone()[0])
