"""Notes of how far a ledger had come, kept apart from it.

A chain shows that no record was changed. Only an anchor shows that its end was not cut off. An
anchor is written after the commit that it tells of, so it may lag but never leads.
"""

import hashlib
import os
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from arguendo_agent.disclosure.ledger import budgets, chain, pauses

OWN_NAME = "ledger.head"
_TOLD = "coordinator*.head"
# Every note has one length, so that one write replaces it whole, and needs no room on the disk.
_NOTE_BYTES = 256


class Anchor(BaseModel, frozen=True):
    """The coordinator is told no spending, so its `rows` and `rho` are None."""

    version: Literal[1] = 1
    head: chain.HeadText
    rows: int | None = Field(None, ge=0)
    rho: float | None = Field(None, ge=0, allow_inf_nan=False)
    paused: bool = False

    @classmethod
    def of(cls, db: sqlite3.Connection) -> Self:
        rows, rho = budgets.rows_spent(db), budgets.rho_spent(db)
        return cls(head=str(chain.head(db)), rows=rows, rho=rho, paused=pauses.is_paused(db))

    @property
    def position(self) -> int:
        return chain.Head.parse(self.head).position

    def write(self, path: Path) -> None:
        """A place that cannot be written, such as a read-only mount, is no anchor."""
        with (
            suppress(OSError),
            os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as note,
        ):
            note.write(self.model_dump_json().ljust(_NOTE_BYTES - 1).encode() + b"\n")


def own_places(folder: Path, keys: Path | None) -> list[Path]:
    """In the state folder, and beside the site's key."""
    return [folder / OWN_NAME, *_beside_key(folder, keys)[:1]]


def _beside_key(folder: Path, keys: Path | None) -> list[Path]:
    """Named after the state folder, since one key may serve several. Only the first is written.

    One that lies beside the key's folder goes by its name alone, which is the same in a container
    and outside it. Earlier releases used the whole path for that one too.
    """
    if keys is None:
        return []
    whole = Path(os.path.realpath(folder))
    names = [str(whole)]
    if whole.parent == Path(os.path.realpath(keys)).parent:
        names.insert(0, whole.name)
    marks = (hashlib.sha256(os.fsencode(name)).hexdigest()[:8] for name in names)
    return [keys / f"ledger-{mark}.head" for mark in marks]


def told_place(folder: Path, anchor: Anchor) -> Path:
    """Each head has its own. After a restore, a further one need not lead through a nearer one."""
    return folder / _TOLD.replace("*", f"-{anchor.head}")


def is_told(place: Path) -> bool:
    return place.match(_TOLD)


def read_all(folder: Path, keys: Path | None) -> dict[Path, Anchor]:
    """The furthest first. A note that a power cut left unfinished says nothing."""
    found = {}
    for path in (folder / OWN_NAME, *_beside_key(folder, keys), *sorted(folder.glob(_TOLD))):
        with suppress(OSError, ValueError):
            found[path] = Anchor.model_validate_json(path.read_bytes())
    return dict(sorted(found.items(), key=lambda note: -note[1].position))


def show_spending(lost: Collection[Anchor]) -> bool:
    """Whether the site's own anchors reach as far as the coordinator's. A restored one may not."""
    own = [chain.Head.parse(anchor.head) for anchor in lost if anchor.rows is not None]
    told = [chain.Head.parse(anchor.head) for anchor in lost if anchor.rows is None]
    return bool(own) and all(
        any(head.epoch == seen.epoch and head.position >= seen.position for head in own)
        for seen in told
    )
