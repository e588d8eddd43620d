"""Versioned SQLite files, for the ledger and the coordinator's runs."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from arguendo_core.errors import InputError

# Takes a database from the version that is its position in a list to the next.
Migration = Callable[[sqlite3.Connection], None]

_BUSY_SECONDS = 30
# What is kept of the journal between commits: room for an ordinary one.
_JOURNAL_BYTES = 2**18
_MACHINE_FAULTS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


def connect(path: Path | None, mode: str = "rwc") -> sqlite3.Connection:
    """In memory if there is no path. The caller serialises its use."""
    target = ":memory:" if path is None else f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(
        target, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def make_durable(db: sqlite3.Connection) -> None:
    """Every commit is then in the database's one file, and on the disk, before it returns.

    A write-ahead log would keep commits out of a copy of that file, and needs shared memory, which
    network volumes and read-only mounts lack. A journal that is kept is the quickest to sync.
    """
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # a plain fsync leaves macOS's data in the drive's cache
    db.execute("PRAGMA journal_mode = PERSIST")
    db.execute(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """No other connection writes between its reads and its commit."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield db


def version_of(db: sqlite3.Connection, path: Path | None, newest: int) -> int:
    found = int(db.execute("PRAGMA user_version").fetchone()[0])
    if not 0 <= found <= newest:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to version {newest}. "
            "Upgrade arguendo."
        )
    return found


def migrate(db: sqlite3.Connection, path: Path | None, migrations: Sequence[Migration]) -> None:
    """Bring a database to the newest version, wholly or not at all."""
    with transaction(db):
        if pending := migrations[version_of(db, path, len(migrations)) :]:
            for migration in pending:
                migration(db)
            db.execute(f"PRAGMA user_version = {len(migrations)}")


def is_damage(error: Exception) -> bool:
    """Whether the file's contents are at fault, and not the disk, its space or its permissions."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, sqlite3.Error) and primary_code not in _MACHINE_FAULTS
