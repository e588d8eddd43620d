"""The partners that a site's owner has accepted, as events in its ledger.

Each event holds the whole list. Its subject is the last entry at the time, so that a run can tell
which list it began under, and after a space who decided.
"""

import json
import sqlite3
from collections.abc import Mapping

from arguendo_agent.disclosure.ledger import chain
from arguendo_agent.disclosure.ledger.records import Acceptance

_ACCEPTED = "FROM events WHERE kind = 'partners accepted'"
# A withdrawal may be among lost records, so no earlier list outlasts a loss.
_SINCE_LOSS = "id > (SELECT coalesce(max(id), 0) FROM events WHERE kind = 'loss accepted')"


def record(db: sqlite3.Connection, keys: Mapping[str, str], by: str) -> None:
    if keys != in_force(db):
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()
        note = json.dumps(dict(sorted(keys.items())))
        chain.add_event(db, "partners accepted", f"{last} {by}", note)


def in_force(db: sqlite3.Connection, run: str | None = None) -> dict[str, str]:
    """The keys by site: as they are now, or as they were when a run sent its first message."""
    found = db.execute(
        f"SELECT note {_ACCEPTED} AND {_SINCE_LOSS} AND NOT EXISTS "
        "(SELECT 1 FROM entries WHERE run = ? AND entries.id <= CAST(subject AS INTEGER)) "
        "ORDER BY id DESC LIMIT 1",
        (run,),
    ).fetchone()
    return dict(json.loads(found[0])) if found else {}


def history(db: sqlite3.Connection) -> list[Acceptance]:
    events = db.execute(f"SELECT time, note, subject {_ACCEPTED} ORDER BY id")
    return [Acceptance(time, json.loads(note), who.partition(" ")[2]) for time, note, who in events]
