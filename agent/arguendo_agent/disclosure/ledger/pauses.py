"""The owner's pauses of a site, as events in its ledger. An event's note says who decided."""

import sqlite3

from arguendo_agent.disclosure.ledger import chain
from arguendo_agent.disclosure.ledger.records import Switching

_SWITCHED = (
    "SELECT time, kind = 'site paused', note FROM events "
    "WHERE kind IN ('site paused', 'site resumed') ORDER BY id"
)


def record(db: sqlite3.Connection, paused: bool, by: str) -> bool:
    """Says whether that changed anything."""
    if changed := paused != is_paused(db):
        chain.add_event(db, "site paused" if paused else "site resumed", "", by)
    return changed


def is_paused(db: sqlite3.Connection) -> bool:
    last = db.execute(f"{_SWITCHED} DESC LIMIT 1").fetchone()
    return bool(last and last[1])


def history(db: sqlite3.Connection) -> list[Switching]:
    return [Switching(time, bool(paused), by) for time, paused, by in db.execute(_SWITCHED)]
