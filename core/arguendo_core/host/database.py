"""Versioned SQLite files, for the ledger and the coordinator's runs."""

import sqlite3
from pathlib import Path

from arguendo_core.errors import InputError


def open_database(path: Path | None, version: int, tables: str) -> sqlite3.Connection:
    """Open or create a database, in memory if there is no path. The caller serialises its use."""
    try:
        if path is not None:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = sqlite3.connect(path or ":memory:", check_same_thread=False, timeout=30)
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found == 0:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(f"BEGIN; {tables} PRAGMA user_version = {version}; COMMIT;")
        elif found != version:
            raise InputError(
                f"{path} has format version {found}, and this release reads version {version}. "
                "Upgrade arguendo."
            )
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot open {path}: {error}") from error
    return db
