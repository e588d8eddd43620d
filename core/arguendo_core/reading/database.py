"""A table or query in the site's own database, read over a connection that cannot write.

The ledger knows rows by their numbers, so the same rows must always come in the same order. A table
is read in the order of its primary key, or else as it is stored. A query's ORDER BY is followed if
it leaves no tie. Any other rows are put in the order of their values.
"""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from arguendo_core.data.study import Source
from arguendo_core.errors import DataError
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.grid import Grid, grid_of_rows
from arguendo_core.reading.row_order import in_fixed_order

_UNREACHABLE = "its database cannot be read"


def read_database(source: Source, faults: Faults) -> Grid:
    assert source.database is not None
    if source.database.startswith("sqlite:///"):
        return _read_sqlite(source, Path(source.database.removeprefix("sqlite:///")), faults)
    return _read_postgres(source, source.database, faults)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _read_sqlite(source: Source, path: Path, faults: Faults) -> Grid:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            # mode=ro guards this file alone; ATTACH and VACUUM INTO could still write another.
            database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            _check_log(source, path.resolve(), database, faults)
            if faults.by_row:
                database.text_factory = lambda data: data.decode(errors="replace")
            query = source.query or _sqlite_select(source, database)
            cursor = database.execute(query)
            if cursor.description is None:
                raise DataError(f"{source} returns no table. Use a SELECT.", _UNREACHABLE)
            names = [column[0] for column in cursor.description]
            return in_fixed_order(grid_of_rows(str(source), source, names, cursor, faults), query)
    except sqlite3.Error as error:
        # Some of SQLite's messages go on to quote the value at fault.
        reason = re.split(r" with text | near |: '", str(error))[0]
        raise DataError(
            f"cannot read {source}: {reason}. Check database, table and query.", _UNREACHABLE
        ) from None


def _check_log(source: Source, path: Path, database: sqlite3.Connection, faults: Faults) -> None:
    """In WAL mode the newest rows are in a second file, and SQLite does not miss it."""
    wal = path.with_name(f"{path.name}-wal")
    logged = database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    if logged and not (wal.exists() and wal.stat().st_size):
        message = (
            f"{source} is in WAL mode, and no {wal.name} with its newest rows is beside it. Unless "
            "it was closed cleanly, rows are missing. Give the agent the database's whole folder, "
            "or a copy made with VACUUM INTO."
        )
        if os.path.ismount(path):  # mounted alone, it can never show its log
            raise DataError(message, _UNREACHABLE)
        faults.note(message, "its database may lack its newest rows")


def _sqlite_select(source: Source, database: sqlite3.Connection) -> str:
    table = source.table or ""
    keys = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    order = ", ".join(_quoted(name) for (name,) in keys) or "_rowid_"
    views = "SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE"
    if database.execute(views, [table]).fetchone():
        return f"SELECT * FROM {_quoted(table)}"
    return f"SELECT * FROM {_quoted(table)} ORDER BY {order}"


# The name is tried as it is written, and then as SQL reads it: schema.table, in small letters.
_POSTGRES_TABLE = """
SELECT c.oid::regclass::text, c.relkind IN ('r', 'm', 'p'), ARRAY(
    SELECT quote_ident(a.attname)
    FROM pg_index i JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY(i.indkey)
    WHERE i.indrelid = c.oid AND i.indisprimary ORDER BY array_position(i.indkey, a.attnum))
FROM pg_class c WHERE c.oid = to_regclass(%s)
"""


def _postgres_select(source: Source, database: Any) -> str:
    table = source.table or ""
    for parts in ([table], table.split(".", 1), table.lower().split(".", 1)):
        if found := database.execute(_POSTGRES_TABLE, [".".join(map(_quoted, parts))]).fetchone():
            name, stored, keys = found
            if not stored:
                return f"SELECT * FROM {name}"
            return f"SELECT * FROM {name} ORDER BY {', '.join(keys) or 'tableoid, ctid'}"
    raise DataError(f"there is no {source}. Check table.", _UNREACHABLE)


def _lenient(loader: Any, failure: type[Exception]) -> Any:
    """A date that Python lacks, such as infinity, comes as text, so that its row can be named."""

    def load(self: Any, data: bytes) -> Any:
        try:
            return loader.load(self, data)
        except failure:
            return bytes(data)

    return type("Lenient", (loader,), {"load": load})


def _read_postgres(source: Source, url: str, faults: Faults) -> Grid:
    try:
        import psycopg
        from psycopg.conninfo import conninfo_to_dict
        from psycopg.types import datetime as times
    except ImportError:
        raise DataError(
            f"{source} needs a reader that is not installed. Run: pip install 'arguendo[postgres]'",
            "it needs arguendo[postgres] installed",
        ) from None
    try:
        options: dict[str, Any] = {
            "connect_timeout": 30,
            **conninfo_to_dict(url, client_encoding="UTF8"),
        }
    except (psycopg.Error, ValueError):  # its message would quote the URL, password and all
        raise DataError(
            "database is not a valid PostgreSQL URL. In a password, write % as %25, / as %2F and "
            "@ as %40, or give it in PGPASSWORD.",
            _UNREACHABLE,
        ) from None
    try:
        with closing(psycopg.connect(**options)) as database:
            database.read_only = True
            database.execute("SET DateStyle = ISO; SET IntervalStyle = postgres")
            for name in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
                loader = getattr(times, f"{name.title()}Loader")
                database.adapters.register_loader(name, _lenient(loader, psycopg.DataError))
            # A named cursor streams the rows, and takes one SELECT and nothing else.
            with database.cursor("arguendo") as cursor:
                cursor.itersize = 10_000
                query = source.query or _postgres_select(source, database)
                cursor.execute(query)
                names = [column.name for column in cursor.description or ()]
                grid = grid_of_rows(str(source), source, names, cursor, faults)
        return in_fixed_order(grid, query)
    except psycopg.Error as error:
        # Errors about the connection or the statement quote no cell. Others may.
        safe = isinstance(error, psycopg.OperationalError) or (error.sqlstate or "")[:2] == "42"
        reason = str(error).partition("\n")[0] if safe else type(error).__name__
        raise DataError(
            f"cannot read {source}: {reason}. Check database, table and query.", _UNREACHABLE
        ) from None
