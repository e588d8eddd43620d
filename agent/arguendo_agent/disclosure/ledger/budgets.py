"""What a ledger has spent, in rows and in rho. What lost entries spent still counts."""

import math
import sqlite3

from arguendo_agent.disclosure.ledger.records import OverdrawnError, RhoCaps

# A run's many parts may add up to a hair more than the whole that they were cut from.
ROUNDING = 1 + 1e-9

_LOST = "FROM events WHERE kind = 'loss accepted'"
_SETTLED = "FROM events WHERE kind = 'run settled'"


def rows_lost(db: sqlite3.Connection) -> int:
    return int(db.execute(f"SELECT total(rows) {_LOST}").fetchone()[0])


def rows_spent(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM charges").fetchone()[0]) + rows_lost(db)


def rho_spent(db: sqlite3.Connection, run: str | None = None) -> float:
    query = "SELECT total(rho) FROM entries WHERE rho > 0"
    if run is not None:
        own = f"SELECT ({query} AND run = :run) + total(rho) {_SETTLED} AND subject = :run"
        return float(db.execute(own, {"run": run}).fetchone()[0])
    whole = f"SELECT ({query}) + (SELECT total(rho) {_SETTLED}) + total(rho) {_LOST}"
    return float(db.execute(whole).fetchone()[0])


def rho_held(db: sqlite3.Connection, besides: str | None) -> float:
    """What other runs have reserved, and not spent yet."""
    others = db.execute("SELECT run, rho FROM reservations WHERE run IS NOT ?", (besides,))
    return sum(max(float(rho) - rho_spent(db, run), 0.0) for run, rho in others.fetchall())


def check_rho(db: sqlite3.Connection, run: str, needed: float, caps: RhoCaps) -> None:
    """Raises unless the run may spend `needed` in all, counting what it has spent."""
    if caps.run is not None and needed > caps.run * ROUNDING:
        raise OverdrawnError("run", needed, caps.run)
    if caps.lifetime is not None:
        others = rho_spent(db) - rho_spent(db, run) + rho_held(db, besides=run)
        if others + needed > caps.lifetime * ROUNDING:
            raise OverdrawnError("lifetime", needed, max(caps.lifetime - others, 0.0))


def check_cost(rho: float) -> None:
    """SQLite would store a NaN as NULL, and a negative cost would pay the budget back."""
    if not (math.isfinite(rho) and rho >= 0):
        raise ValueError("a cost in rho is a finite number, and not negative")
