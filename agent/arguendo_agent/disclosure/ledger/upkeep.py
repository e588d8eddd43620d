"""What a site's owner does with a ledger, whether or not its agent is running."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from arguendo_agent.disclosure.ledger import anchors, budgets, chain, folder, pauses
from arguendo_agent.disclosure.ledger.anchors import Anchor
from arguendo_agent.disclosure.ledger.folder import MIGRATIONS
from arguendo_core.errors import InputError
from arguendo_core.host import database, state
from arguendo_core.migrations.ledger import CHAINED

# In SQLite's file header.
_WRITE_VERSION_OFFSET, _WRITE_AHEAD = 18, 2


class Snapshot(NamedTuple):
    """A verified copy in memory, of the newest version.

    `chained` is false if the file had no chain of its own to verify. `lacks_log` marks such a file
    without its write-ahead log, which may have held more entries.
    """

    db: sqlite3.Connection
    chained: bool
    lacks_log: bool


def snapshot(state_folder: Path, keys: Path | None) -> Snapshot | None:
    """None before a first start. Writes nothing, and holds the agent up only while it copies."""
    path = state_folder / folder.FILE_NAME
    with folder.naming_faults(path), ExitStack() as unless_sound:
        noted = anchors.read_all(state_folder, keys)  # first, so that none can be ahead
        if not folder.exists(path, noted):
            return None
        db = unless_sound.enter_context(closing(database.connect(None)))
        _copy(path, db)
        chained = folder.check_version(db, path) >= CHAINED
        database.migrate(db, path, MIGRATIONS)
        chain.verify(db)
        folder.check_anchors(db, path, noted)
        copy = Snapshot(db, chained, not chained and _lacks_log(path))
        unless_sound.pop_all()
    return copy


def _lacks_log(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(_WRITE_VERSION_OFFSET + 1)
    return header[-1] == _WRITE_AHEAD and not Path(f"{path}-wal").exists()


def _copy(path: Path, into: sqlite3.Connection) -> None:
    """A file that an agent may have open is read in place, under SQLite's locks.

    Any other is read from a scratch folder, where SQLite may write: it has to, to finish a commit
    that was cut short and to read a write-ahead log.
    """
    if Path(f"{path}-shm").exists() or Path(f"{path}-journal").exists():
        try:
            with closing(database.connect(path, "ro")) as source:
                source.execute("BEGIN")
                source.execute("PRAGMA user_version")  # waits for a commit, which `backup` won't
                return source.backup(into)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in ("", "-journal", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", Path(scratch, path.name + suffix))
        with closing(database.connect(Path(scratch, path.name), "rw")) as source:
            return source.backup(into)


def check_leads_to(copy: Snapshot, head: str) -> None:
    """For an auditor who noted a head at an earlier visit. An accepted loss is no excuse here."""
    try:
        earlier = chain.Head.parse(Anchor(head=head.strip()).head)
    except ValueError:
        raise InputError(f"{head!r} is no head. Give one that `ledger --verify` printed.") from None
    if not chain.contains(copy.db, earlier):
        raise InputError(
            f"the ledger's chain does not pass through {earlier}. This is another ledger or an "
            "older copy, or its first records were rewritten."
        )


def back_up(state_folder: Path, target: Path) -> None:
    """The target then holds the ledger in one file, of the version that it had, and no secret."""
    source, path = state_folder / folder.FILE_NAME, target / folder.FILE_NAME

    def fill(db: sqlite3.Connection) -> None:
        _copy(source, db)
        if not _lacks_log(source):  # or else the copy goes on saying that it may not be whole
            db.execute("PRAGMA user_version")  # the copy's mode is that of the source once read
            db.execute("PRAGMA journal_mode = DELETE")

    try:
        if path.exists():
            raise InputError(f"{target} already holds a ledger. Give a new folder.")
        folder.install(path, fill)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot write to {target}: {state.cause(error)}.") from error


@contextmanager
def for_the_agent(state_folder: Path, keys: Path | None) -> Iterator[None]:
    """What root writes here stays the agent's to write. A new folder goes to the key's owner."""
    is_new = not state_folder.exists()
    try:
        yield
    finally:
        if is_new and state_folder.exists() and keys and keys.exists():
            state.hand_over(state_folder, keys.stat().st_uid, keys.stat().st_gid)
        for place in anchors.own_places(state_folder, keys):
            state.hand_back(place.parent, place.name)
        state.hand_back(state_folder, f"{folder.FILE_NAME}*")


def accept_loss(state_folder: Path, keys: Path | None, reason: str) -> bool:
    """Let a site go on without its lost entries. Says whether the anchors show all they spent.

    An older ledger is continued. A damaged one is set aside, and never deleted.
    """
    path, noted = state_folder / folder.FILE_NAME, anchors.read_all(state_folder, keys)
    try:
        sound = snapshot(state_folder, keys)
    except folder.LostLedgerError:
        pass
    else:
        if sound is not None:
            sound.db.close()
        raise InputError(f"the ledger in {state_folder} shows no loss, so there is none to accept.")
    with folder.naming_faults(path):
        (state_folder / folder.SECRET_NAME).unlink(missing_ok=True)
        try:
            with folder.naming_faults(path), closing(_open_sound(path)) as db:
                return _record_loss(db, folder.unmet(db, noted).values(), reason)
        except folder.LostLedgerError:
            _start_anew(path, noted.values(), reason)
    return anchors.show_spending(noted.values())


def _open_sound(path: Path) -> sqlite3.Connection:
    if not folder.exists(path, {}):
        raise folder.LostLedgerError(path, "missing", "there is no such file")
    with ExitStack() as unless_sound:
        db = unless_sound.enter_context(closing(database.connect(path, "rw")))
        folder.check_version(db, path)
        database.make_durable(db)
        database.migrate(db, path, MIGRATIONS)
        chain.verify(db)
        unless_sound.pop_all()
    return db


def _start_anew(path: Path, lost: Iterable[Anchor], reason: str) -> None:
    def fill(db: sqlite3.Connection) -> None:
        database.migrate(db, path, MIGRATIONS)
        _record_loss(db, lost, reason)
        # Only now, so that a running agent never finds a folder that looks like a first start.
        aside = path.with_name(f"damaged-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.sqlite")
        with suppress(FileNotFoundError):
            shutil.copyfile(path, aside)
        for suffix in folder.COMPANIONS:
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{aside}{suffix}")

    folder.install(path, fill)


def _record_loss(db: sqlite3.Connection, lost: Iterable[Anchor], reason: str) -> bool:
    """What an anchor shows spent stays spent, and a pause stays: a loss wins nothing back."""
    lost = list(lost)
    with database.transaction(db):
        rows = max([0, *((w.rows or 0) - budgets.rows_spent(db) for w in lost)])
        rho = max([0.0, *((w.rho or 0.0) - budgets.rho_spent(db) for w in lost)])
        chain.add_event(db, "loss accepted", " ".join(w.head for w in lost), reason, rows, rho)
        if any(anchor.paused for anchor in lost):
            pauses.record(db, True, "whoever did so in the lost entries")
    return anchors.show_spending(lost)
