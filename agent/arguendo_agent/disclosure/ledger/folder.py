"""A ledger's files in the state folder, and whether they can be trusted."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from arguendo_agent.disclosure.ledger import chain
from arguendo_agent.disclosure.ledger.anchors import Anchor, is_told
from arguendo_core.errors import LedgerError
from arguendo_core.host import database, state
from arguendo_core.migrations import ledger

MIGRATIONS = ledger.steps(chain.start)
FILE_NAME = "ledger.sqlite"
SECRET_NAME = "ledger.secret"
# What SQLite may keep beside a database.
COMPANIONS = ("-journal", "-wal", "-shm")


class LostLedgerError(LedgerError):
    """Entries are gone or in doubt. Only the owner can mend that."""

    def __init__(self, path: Path, problem: str, evidence: str) -> None:
        super().__init__(
            f"the ledger {path} is {problem}: {evidence}. Nothing leaves a site in that state. "
            "Put the whole ledger back, or go on without the lost entries: "
            "arguendo ledger --config FILE --accept-loss REASON",
            f"its ledger is {problem}, so nothing leaves until its owner has seen to that. "
            "`arguendo preflight` at the site says how",
        )


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = state.cause(error)
        if database.is_damage(error):
            raise LostLedgerError(path, "damaged", cause) from error
        raise LedgerError(
            f"cannot use the ledger {path}: {cause}. Check the folder, and the room on its disk.",
            f"it cannot write its ledger ({cause}). Check its state folder and disk",
        ) from error


def exists(path: Path, anchors: Mapping[Path, Anchor]) -> bool:
    """False only before a first start. To SQLite, an empty file would be a new database."""
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        for place, anchor in anchors.items():
            raise LostLedgerError(path, "missing", _testimony(place, anchor)) from None
        for name in (SECRET_NAME, *(FILE_NAME + suffix for suffix in COMPANIONS)):
            if path.with_name(name).exists():
                raise LostLedgerError(path, "missing", f"{name} is there without it") from None
        return False
    if not size:
        raise LostLedgerError(path, "empty", "the file has no bytes")
    return True


def check_version(db: sqlite3.Connection, path: Path) -> int:
    if not (version := database.version_of(db, path, len(MIGRATIONS))):
        evidence = f"it has no tables, as when version 1 is copied without {FILE_NAME}-wal"
        raise LostLedgerError(path, "empty", evidence)
    return version


def unmet(db: sqlite3.Connection, anchors: Mapping[Path, Anchor]) -> dict[Path, Anchor]:
    return {
        place: anchor
        for place, anchor in anchors.items()
        if not chain.accounts_for(db, chain.Head.parse(anchor.head))
    }


def check_anchors(db: sqlite3.Connection, path: Path, anchors: Mapping[Path, Anchor]) -> None:
    for place, anchor in unmet(db, anchors).items():
        head, seen = chain.head(db), chain.Head.parse(anchor.head)
        problem = "older than it was" if head.epoch == seen.epoch else "lost or replaced"
        evidence = f"{_testimony(place, anchor)} and this one, with {head.position:,}, lacks some"
        raise LostLedgerError(path, problem, evidence)


def _testimony(place: Path, anchor: Anchor) -> str:
    who = "the coordinator" if is_told(place) else place
    return f"{who} knows of one with {anchor.position:,} records"


def install(path: Path, fill: Callable[[sqlite3.Connection], None]) -> None:
    """Make a database under another name, so that a crash leaves a whole one or none."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        with closing(database.connect(draft)) as db:
            db.execute("PRAGMA fullfsync = ON")
            db.execute("PRAGMA journal_mode = MEMORY")
            fill(db)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
