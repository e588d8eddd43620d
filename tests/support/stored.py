"""What the releases stored. tests/promises/stored/README.md says how it was made."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

STORED = Path(__file__).parents[1] / "promises" / "stored"
RELEASES = ("0.1.0", "0.2.0")


def restore(release, name, folder):
    """Put a release's "ledger", with any anchor, or its "runs" into a state folder."""
    kept = STORED / release / "state"
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / f"{name}.sqlite")) as db:
        db.executescript((kept / f"{name}.sql").read_text(encoding="utf-8"))
    for anchor in kept.glob(f"{name}.head"):
        shutil.copy(anchor, folder)
    return folder


def losses(old, new, place=""):
    """Where `new` lacks or changes something in `old`, both JSON. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{place}/{key} is gone" for key in old if key not in new]
        kept = (key for key in old if key in new)
        return gone + [
            loss for key in kept for loss in losses(old[key], new[key], f"{place}/{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return losses(dict(enumerate(old)), dict(enumerate(new)), place)
    return [] if old == new else [f"{place} was {old!r} and is {new!r}"]
