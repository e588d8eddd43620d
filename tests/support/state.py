"""A ledger of version 1 with its write-ahead log, and faults of state folders' disks."""

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

from arguendo_core.host import database

VERSION_1 = Path(__file__).parents[1] / "ledger" / "version1"


def version_1(folder, name):
    """An open connection, so that all that it wrote is still in the write-ahead log."""
    folder.mkdir(exist_ok=True)
    db = sqlite3.connect(folder / f"{name}.sqlite")
    db.executescript((VERSION_1 / f"{name}.sql").read_text(encoding="utf-8"))
    return db


def rewrite(path, *changes):
    """What an administrator can do, past the triggers."""
    with closing(sqlite3.connect(path)) as db, db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        for change in changes:
            db.execute(change)


def spoil_page_with(path, content):
    """Overwrite the last page of a database that holds these bytes."""
    data = bytearray(path.read_bytes())
    start = data.rindex(content) // 4096 * 4096
    data[start : start + 4096] = b"\xff" * 4096
    path.write_bytes(data)


@contextmanager
def full_disks():
    """Gives a set of folders. While one is in it, a commit that changes a database there fails."""
    full, real = set(), database.transaction

    @contextmanager
    def transaction(db):
        changes = db.total_changes
        with real(db):
            yield db
            file = db.execute("PRAGMA database_list").fetchone()[2]
            if db.total_changes != changes and Path(file).parent in full:
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error

    with mock.patch.object(database, "transaction", transaction):
        yield full
