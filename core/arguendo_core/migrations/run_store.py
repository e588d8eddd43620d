"""The tables of the coordinator's run store. A new store takes the same steps as a stored one."""

import sqlite3


def _version_1(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE runs (id TEXT PRIMARY KEY, state TEXT, record TEXT)")
    db.execute("CREATE TABLE files (run TEXT, name TEXT, content BLOB, PRIMARY KEY (run, name))")


def _version_2(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE ledger_heads (site TEXT PRIMARY KEY, head TEXT)")


MIGRATIONS = (_version_1, _version_2)
