"""Where a ledger's database lives: in memory, or in a state folder that is watched for loss."""

import secrets
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from arguendo_agent.disclosure.ledger import anchors, chain, folder
from arguendo_agent.disclosure.ledger.anchors import Anchor
from arguendo_agent.disclosure.ledger.folder import MIGRATIONS
from arguendo_core.errors import LedgerError
from arguendo_core.host import database, state

_SECRET_BYTES = 32


class InMemory:
    def __init__(self, db: sqlite3.Connection) -> None:
        database.migrate(db, None, MIGRATIONS)
        self._db, self._secret = db, secrets.token_bytes(_SECRET_BYTES)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with database.transaction(self._db) as db:
            yield db

    def secret(self) -> bytes:
        return self._secret

    def hear(self, anchor: Anchor) -> None:
        """Nobody knew this ledger before this process did."""

    def check(self) -> None:
        """Memory is not lost behind a process's back."""

    def close(self) -> None:
        self._db.close()


class InFolder:
    """Verifies the file when it opens it, and again whenever something else has touched it.

    After a fault every use tries afresh, so a mended ledger needs no restart.
    """

    def __init__(self, state_folder: Path, keys: Path | None) -> None:
        self._folder, self._keys = state_folder, keys
        self._path = state_folder / folder.FILE_NAME
        self._places = anchors.own_places(state_folder, keys)
        self._db: sqlite3.Connection | None = None
        self._stamp: tuple[int, ...] = ()
        # What this process knows outlasts the folder.
        self._known: dict[Path, Anchor] = {}

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with folder.naming_faults(self._path):
            db = self._current()
            changes = db.total_changes
            try:
                with database.transaction(db):
                    yield db
                    anchor = Anchor.of(db) if db.total_changes != changes else None
            except sqlite3.Error:
                self.close()
                raise
            if anchor is not None:
                opened, self._stamp = self._stamp, state.stamp_of(self._path)
                self._publish(anchor)
                if self._stamp[:1] != opened[:1]:  # the commit went to a file that is gone
                    self.close()
                    self._current()

    def secret(self) -> bytes:
        path = self._folder / folder.SECRET_NAME
        with folder.naming_faults(self._path):
            self._current()
            if not path.exists() or path.stat().st_size != _SECRET_BYTES:
                # A secret that is lost can only fail the runs in progress, so it needs no sync.
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                    draft.write(secrets.token_bytes(_SECRET_BYTES))
                Path(draft.name).replace(path)
            return path.read_bytes()

    def hear(self, anchor: Anchor) -> None:
        """The coordinator's word is kept until the ledger bears it out. It cannot take it back."""
        place = anchors.told_place(self._folder, anchor)
        with suppress(LedgerError), self.transaction() as db:
            if not folder.unmet(db, {place: anchor}):
                return
        self._known[place] = anchor
        self.close()
        self._write_known()

    def check(self) -> None:
        with folder.naming_faults(self._path):
            self._current()
            state.check_room(self._folder)

    def close(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    def _current(self) -> sqlite3.Connection:
        if self._db is None or self._stamp != state.stamp_of(self._path):
            self.close()
            try:
                return self._open()
            except BaseException:
                self.close()
                self._write_known()
                raise
        return self._db

    def _open(self) -> sqlite3.Connection:
        path, noted = self._path, anchors.read_all(self._folder, self._keys)
        if not folder.exists(path, noted | self._known):
            folder.install(path, lambda new: database.migrate(new, path, MIGRATIONS))
        db = self._db = database.connect(path, "rw")
        folder.check_version(db, path)
        database.make_durable(db)
        database.migrate(db, path, MIGRATIONS)
        with database.transaction(db):
            self._stamp = state.stamp_of(self._path)
            chain.verify(db)
            folder.check_anchors(db, path, noted)
            folder.check_anchors(db, path, self._known)
            self._known |= {place: noted[place] for place in noted if anchors.is_told(place)}
            # An unused ledger may be one that was started in place of a lost one.
            if db.execute("SELECT 1 FROM entries LIMIT 1").fetchall():
                self._publish(Anchor.of(db))
        return db

    def _publish(self, anchor: Anchor) -> None:
        self._known[self._places[0]] = anchor
        for place in self._places:
            anchor.write(place)
        self._forget_told()

    def _forget_told(self) -> None:
        """For a ledger that has borne it out. At a later loss it would pass for news."""
        for place in [place for place in self._known if anchors.is_told(place)]:
            del self._known[place]
            with suppress(OSError):
                place.unlink()

    def _write_known(self) -> None:
        """So that a restart does not lift the stop, and the owner's command can see its cause."""
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for place, anchor in self._known.items():
            anchor.write(place)
