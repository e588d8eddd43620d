"""A service's state folder."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from arguendo_core.errors import InputError
from arguendo_core.host import database

# A few pages of a database and of its journal: less than this, and the next commit may fail.
_ROOM_BYTES = 2**16


@contextmanager
def sole_use(folder: Path, service: str) -> Iterator[None]:
    """Keeps a second process out. The system lifts the lock however this one ends."""
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = stack.enter_context(closing(database.connect(folder / f"{service}.lock")))
            # Long enough for a process that was just killed to be gone.
            lock.execute("PRAGMA busy_timeout = 1000")
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"another {service} is using the state folder {folder}. "
                    "Stop it, or give this one a folder of its own."
                ) from None
            raise InputError(f"cannot use the state folder {folder}: {cause(error)}.") from error
        yield


def is_in_use(folder: Path, service: str) -> bool:
    """Whether a process holds the lock of `sole_use`, in a container or outside one."""
    try:
        with closing(database.connect(folder / f"{service}.lock", "ro")) as lock:
            lock.execute("PRAGMA busy_timeout = 0")
            lock.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def stamp_of(path: Path) -> tuple[int, ...]:
    """Changes when a file is written or replaced. It is empty if there is none to be seen."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


def hand_over(folder: Path, user: int, group: int) -> None:
    """Give a service's user all that root has made in a folder."""
    if os.name == "posix" and not os.geteuid():
        # By descriptors, so that the service cannot lead root elsewhere with a link.
        for _, _, names, at in os.fwalk(folder):
            for name in (".", *names):
                _give(name, user, group, at)


def hand_back(folder: Path, pattern: str) -> None:
    """Give a folder's owner these files, if root has just made them there."""
    if os.name == "posix" and not os.geteuid():
        for path in folder.glob(pattern):
            _give(str(path), folder.stat().st_uid, folder.stat().st_gid)


def _give(name: str, user: int, group: int, at: int | None = None) -> None:
    with suppress(OSError):  # it is gone, or its file system has no owners
        if user and not os.stat(name, dir_fd=at, follow_symlinks=False).st_uid:
            os.chown(name, user, group, dir_fd=at, follow_symlinks=False)


def check_room(folder: Path) -> None:
    """Raises `OSError` unless the folder takes a write. Free space would not show a quota."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(os.urandom(_ROOM_BYTES))


def cause(error: Exception) -> str:
    """The system's or SQLite's own words, which hold no path and no content."""
    return getattr(error, "strerror", None) or str(error)
