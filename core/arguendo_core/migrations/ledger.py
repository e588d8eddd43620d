"""The tables of a site's ledger. A new ledger takes the same steps as a stored one."""

import sqlite3
from functools import partial

from arguendo_core.host.database import Migration

# The first version with a hash chain. It is also the first to keep no write-ahead log.
CHAINED = 2


def _append_only(db: sqlite3.Connection, *tables: str) -> None:
    for table in tables:
        for change in ("update", "delete"):
            db.execute(
                f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            )


def _version_1(db: sqlite3.Connection) -> None:
    # `last_entry` is where the ledger stood when the run began with these sites.
    db.execute(
        "CREATE TABLE runs (run TEXT, sites TEXT, strategy TEXT, data TEXT, time TEXT, "
        "last_entry INTEGER, PRIMARY KEY (run, sites))"
    )
    db.execute(
        "CREATE TABLE entries (id INTEGER PRIMARY KEY, time TEXT, run TEXT, step INTEGER, "
        "recipient TEXT, kind TEXT, sha256 TEXT, bytes INTEGER, rules INTEGER, rows TEXT, "
        "exposed TEXT, UNIQUE (run, step, recipient, sha256))"
    )
    db.execute(
        "CREATE TABLE charges (data TEXT, row INTEGER, entry INTEGER, PRIMARY KEY (data, row))"
    )
    _append_only(db, "runs", "entries", "charges")


def _version_2(start_chain: Migration, db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE entries ADD COLUMN protection TEXT NOT NULL DEFAULT ''")
    db.execute("ALTER TABLE entries ADD COLUMN rho REAL NOT NULL DEFAULT 0.0")
    db.execute("CREATE INDEX costs ON entries (run, rho) WHERE rho > 0")
    db.execute("CREATE INDEX charges_by_entry ON charges (entry)")
    # `subject` is the chain's key, what was signed, the run that ended, or the lost heads.
    db.execute(
        "CREATE TABLE events (id INTEGER PRIMARY KEY, time TEXT, kind TEXT, subject TEXT, "
        "note TEXT, rows INTEGER, rho REAL)"
    )
    db.execute("CREATE INDEX events_by_kind ON events (kind, subject)")
    db.execute(
        "CREATE TABLE chain (position INTEGER PRIMARY KEY, source TEXT, hash TEXT, epoch TEXT)"
    )
    _append_only(db, "events", "chain")
    # Not a record of what left, so it is outside the chain and may change.
    db.execute("CREATE TABLE reservations (run TEXT PRIMARY KEY, rho REAL)")
    start_chain(db)


def steps(start_chain: Migration) -> tuple[Migration, ...]:
    """The migrations, in order. `start_chain` links the records that a ledger already holds."""
    return _version_1, partial(_version_2, start_chain)
