"""The site's append-only record of everything that left, kept in SQLite.

It holds row numbers and counts, never a cell.
"""

from arguendo_agent.disclosure.ledger.folder import FILE_NAME
from arguendo_agent.disclosure.ledger.ledger import Ledger
from arguendo_agent.disclosure.ledger.records import (
    Entry,
    OverdrawnError,
    PausedError,
    RhoCaps,
    Warrant,
)

__all__ = ["FILE_NAME", "Entry", "Ledger", "OverdrawnError", "PausedError", "RhoCaps", "Warrant"]
