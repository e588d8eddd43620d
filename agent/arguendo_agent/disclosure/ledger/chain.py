"""The hash chain over a ledger's records: each link covers one record and the link before it.

Links are HMACs under a random key, which is the ledger's first record. Whoever holds the file can
check them. Whoever holds only a head, as the coordinator does, cannot test guesses at the records.
"""

import hmac
import json
import secrets
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import StringConstraints

Source = Literal["events", "runs", "entries"]
EventKind = Literal[
    "started",
    "key signed",
    "run settled",
    "run ended",
    "loss accepted",
    "partners accepted",
    "plan proposed",
    "plan approved",
    "plan declined",
    "plan withdrawn",
    "site paused",
    "site resumed",
]
HeadText = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}-[0-9a-f]{8}-[0-9a-f]{32}$")]

_COLUMNS: dict[Source, str] = {
    "events": "id, time, kind, subject, note, rows, rho",
    "runs": "run, sites, strategy, data, time, last_entry",
    "entries": "id, time, run, step, recipient, kind, sha256, bytes, rules, rows, exposed, "
    "protection, rho",
}
# Hexadecimal digits of a hash in a head. Forging 128 bits is out of reach.
_EPOCH_DIGITS, _HEAD_DIGITS = 8, 32


class BrokenChainError(sqlite3.DatabaseError):
    pass


class Head(NamedTuple):
    """Names a ledger up to one link. The epoch changes whenever the owner accepts a loss."""

    position: int
    epoch: str
    hash: str

    def __str__(self) -> str:
        return f"{self.position}-{self.epoch}-{self.hash}"

    @classmethod
    def parse(cls, text: HeadText) -> Self:
        position, epoch, digest = text.split("-")
        return cls(int(position), epoch, digest)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def start(db: sqlite3.Connection) -> None:
    """Draw the chain's key, and link the records that are there."""
    add_event(db, "started", secrets.token_hex(32))
    extend(db, "runs", 0)
    extend(db, "entries", 0)


def add_event(
    db: sqlite3.Connection,
    kind: EventKind,
    subject: str,
    note: str = "",
    rows: int = 0,
    rho: float = 0.0,
) -> None:
    values = now(), kind, subject, note, rows, rho
    cursor = db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
    extend(db, "events", cursor.lastrowid)


def extend(db: sqlite3.Connection, source: Source, first: int | None) -> None:
    """Link the records of a table, from this rowid on."""
    key = _key(db)
    last = db.execute("SELECT hash, epoch FROM chain ORDER BY position DESC LIMIT 1").fetchone()
    link = last or ("", "")
    for record in _records(db, source, first or 0):
        link = _link(key, link, source, record)
        db.execute("INSERT INTO chain VALUES (NULL, ?, ?, ?)", (source, *link))


def head(db: sqlite3.Connection) -> Head:
    query = "SELECT position, epoch, hash FROM chain ORDER BY position DESC LIMIT 1"
    position, epoch, digest = db.execute(query).fetchone()
    return Head(position, epoch, digest[:_HEAD_DIGITS])


def contains(db: sqlite3.Connection, seen: Head) -> bool:
    found = db.execute("SELECT hash FROM chain WHERE position = ?", (seen.position,)).fetchone()
    return bool(found and found[0][:_HEAD_DIGITS] == seen.hash)


def accounts_for(db: sqlite3.Connection, seen: Head) -> bool:
    """Whether the ledger holds all that led to a head, or its owner has accepted the loss."""
    subjects = db.execute("SELECT subject FROM events WHERE kind = 'loss accepted'")
    accepted = [Head.parse(text) for (subject,) in subjects for text in subject.split()]
    return contains(db, seen) or any(
        seen.epoch == lost.epoch and seen.position <= lost.position for lost in accepted
    )


def verify(db: sqlite3.Connection) -> None:
    """Raises unless the file is sound, and every record is as it was when it was linked."""
    if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
        raise BrokenChainError("its pages do not fit together")
    key, link, charges = _key(db), ("", ""), 0
    tables = {source: _records(db, source, 0) for source in _COLUMNS}
    links = db.execute("SELECT position, source, hash, epoch FROM chain ORDER BY position")
    for expected, (position, source, *stored) in enumerate(links, 1):
        record = next(tables.get(source, iter(())), None)
        if record is not None:
            link = _link(key, link, source, record)
            charges += len(record[-1]) if source == "entries" else 0
        if record is None or position != expected or tuple(stored) != link:
            raise BrokenChainError(f"record {expected:,} was changed or removed")
    unlinked = sum(
        db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        for table in (*_COLUMNS, "charges")
    ) - (charges + db.execute("SELECT count(*) FROM chain").fetchone()[0])
    if unlinked:
        raise BrokenChainError("it has records that are not in its chain")


def _key(db: sqlite3.Connection) -> bytes:
    first = db.execute("SELECT subject FROM events WHERE id = 1").fetchone()
    if first is None:
        raise BrokenChainError("its first record was removed")
    return str(first[0]).encode()


def _records(db: sqlite3.Connection, source: Source, first: int) -> Iterator[list[Any]]:
    """An entry's record ends with the rows that it was the first to charge."""
    query = f"SELECT {_COLUMNS[source]} FROM {source} WHERE rowid >= ? ORDER BY rowid"
    for row in db.execute(query, (first,)):
        if source == "entries":
            charges = "SELECT data, row FROM charges WHERE entry = ? ORDER BY data, row"
            yield [*row, db.execute(charges, row[:1]).fetchall()]
        else:
            yield list(row)


def _link(key: bytes, before: tuple[str, str], source: str, record: list[Any]) -> tuple[str, str]:
    """The hash and the epoch that follow those `before`."""
    content = json.dumps([before[0], source, record], default=repr)
    digest = hmac.digest(key, content.encode(), "sha256").hex()
    opens_epoch = source == "events" and record[2] in ("started", "loss accepted")
    return digest, digest[:_EPOCH_DIGITS] if opens_epoch else before[1]
