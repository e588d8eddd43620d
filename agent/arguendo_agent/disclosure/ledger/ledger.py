"""What an agent writes in its ledger and reads from it."""

import json
import math
import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from arguendo_agent.disclosure.ledger import acceptances, budgets, chain, pauses, plans
from arguendo_agent.disclosure.ledger.anchors import Anchor
from arguendo_agent.disclosure.ledger.records import (
    Acceptance,
    AcceptedLoss,
    Balance,
    Entry,
    PausedError,
    RhoCaps,
    RunTotals,
    Switching,
    Warrant,
)
from arguendo_agent.disclosure.ledger.storage import InFolder, InMemory
from arguendo_core.errors import LedgerError, PolicyError, RunError
from arguendo_core.host import database
from arguendo_core.messages.session import Refusal, Transfer

_NO_CAPS = RhoCaps()
_ENDED = "SELECT subject FROM events WHERE kind = 'run ended'"


def _has_ended(db: sqlite3.Connection, run: str) -> bool:
    return bool(db.execute(f"{_ENDED} AND subject = ?", (run,)).fetchall())


class Ledger:
    """While the ledger is lost, damaged or unwritable, its methods raise `LedgerError`."""

    def __init__(self, where: Path | sqlite3.Connection | None, keys: Path | None = None) -> None:
        """`where` is a state folder, a snapshot, or None for a ledger that ends with this object.

        `keys` is the folder of the site's key, where an anchor is kept if it can be written.
        """
        self._storage = (
            InFolder(where, keys)
            if isinstance(where, Path)
            else InMemory(where or database.connect(None))
        )
        self._lock = threading.Lock()
        self._spender: str | None = None
        self._ended: set[str] = set()  # runs whose end could not be recorded yet
        with suppress(LedgerError):  # the agent stays up, to say why it refuses
            self._storage.check()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._storage.transaction() as db:
            yield db

    def close(self) -> None:
        with self._lock:
            self._storage.close()

    def check(self) -> None:
        """Raises unless an entry could be recorded now."""
        if self._ended:
            self._record_ends()
        with self._lock:
            self._storage.check()

    def secret(self) -> bytes:
        """Random bytes that last as long as the ledger, and are in no copy or export of it."""
        with self._lock:
            return self._storage.secret()

    def head(self) -> str:
        with self._transaction() as db:
            return str(chain.head(db))

    def hear(self, head: str) -> None:
        """Take the coordinator's word for how far this ledger had come. It can only stop a site."""
        with self._lock, suppress(ValueError):
            self._storage.hear(Anchor(head=head))

    def reserve(self, run: str) -> None:
        """One run at a time spends rows, so that what it gets does not depend on timing."""
        with self._lock:
            if self._spender not in (None, run):
                raise PolicyError(f"policy.row_budget is in use until run {self._spender} ends")
            self._spender = run

    def reserve_rho(
        self, run: str, rho: float, caps: RhoCaps, warrant: Warrant | None = None
    ) -> None:
        """Keep a run's whole cost from other runs, over restarts too, until it ends.

        A run of a study takes it out of what the study has kept.
        """
        budgets.check_cost(rho)
        self._record_ends()  # a run that ended on a full disk still holds its reservation
        with self._transaction() as db:
            self._check_not_ended(db, run)
            if warrant:
                query = "UPDATE reservations SET rho = min(rho, ?) WHERE run = ?"
                db.execute(query, (warrant.rho_after, warrant.study))
            budgets.check_rho(db, run, rho, caps)
            db.execute(
                "INSERT INTO reservations VALUES (?, ?) ON CONFLICT (run) "
                "DO UPDATE SET rho = excluded.rho WHERE rho < excluded.rho",
                (run, rho),
            )

    def settle(self, run: str) -> None:
        """Charge a run all that it has reserved, of which its questions leave a little over."""
        with self._transaction() as db:
            reserved = db.execute("SELECT total(rho) FROM reservations WHERE run = ?", (run,))
            whole, spent = reserved.fetchone()[0], budgets.rho_spent(db, run)
            if spent < whole and not math.isclose(spent, whole):
                chain.add_event(db, "run settled", run, rho=whole - spent)

    def check_rho(self, rho: float, caps: RhoCaps) -> None:
        """Raises as `reserve_rho` would for a new run, and reserves nothing."""
        with self._transaction() as db:
            budgets.check_rho(db, "", rho, caps)

    def propose(self, proposal: plans.Proposal, rho: float, caps: RhoCaps) -> None:
        """Record a new plan, and keep its whole cost from other runs until its study ends."""
        budgets.check_cost(rho)
        self._record_ends()
        with self._transaction() as db:
            study = proposal.study
            if plans.state(db, study) or _has_ended(db, study):
                raise PolicyError(f"the id {study} has been used here. Submit a new study")
            if rho:
                budgets.check_rho(db, "", rho, caps)
            plans.propose(db, proposal)
            db.execute("INSERT OR REPLACE INTO reservations VALUES (?, ?)", (study, rho))

    def proposal(self, study: str) -> plans.Proposal | None:
        with self._transaction() as db:
            return plans.proposal_of(db, study)

    def decide(self, shown: plans.Proposal, verdict: plans.Verdict, by: str) -> None:
        with self._transaction() as db:
            plans.decide(db, shown, verdict, by)
            if verdict != "approved":
                db.execute("DELETE FROM reservations WHERE run = ?", (shown.study,))

    def is_approved(self, study: str) -> bool:
        """Raises if the study can no longer go ahead."""
        with self._transaction() as db:
            plans.check(db, study, approved=False)
            return plans.state(db, study) == "approved"

    def check_warrant(self, run: str, warrant: Warrant) -> None:
        with self._transaction() as db:
            self._check_warrant(db, run, warrant)

    def _check_warrant(self, db: sqlite3.Connection, run: str, warrant: Warrant) -> None:
        plans.check(db, warrant.study, warrant.needs_approval)
        if _has_ended(db, run) or self._ended & {run, warrant.study}:
            raise PolicyError(
                f"run {run} has ended, and each analysis of a plan runs once. Submit a new study"
            )

    def count_decisions(self) -> int:
        with self._transaction() as db:
            return plans.count_decisions(db)

    def plan_records(self) -> list[plans.PlanRecord]:
        with self._transaction() as db:
            return plans.history(db)

    def suspend(self, run: str) -> None:
        """The run is dropped for now, and may be replayed."""
        with self._lock:
            if self._spender == run:
                self._spender = None

    def end(self, run: str) -> None:
        """Free what the run had reserved, and never let it send again."""
        self.suspend(run)
        self._record_ends([run])

    def end_all_but(self, running: Collection[str]) -> None:
        """For the runs that ended while the agent was away."""
        query = f"SELECT run FROM entries UNION SELECT run FROM reservations EXCEPT {_ENDED}"
        with suppress(LedgerError):
            with self._transaction() as db:
                ended = [run for (run,) in db.execute(query) if run not in running]
            self._record_ends(ended)

    def _record_ends(self, runs: Collection[str] = ()) -> None:
        with self._lock, suppress(LedgerError):
            self._ended.update(runs)
            with self._storage.transaction() as db:
                for run in sorted(self._ended):
                    db.execute("DELETE FROM reservations WHERE run = ?", (run,))
                    sent = db.execute("SELECT 1 FROM entries WHERE run = ? LIMIT 1", (run,))
                    if (sent.fetchall() or plans.state(db, run)) and not _has_ended(db, run):
                        chain.add_event(db, "run ended", run)
            self._ended.clear()

    def _check_not_ended(self, db: sqlite3.Connection, run: str) -> None:
        if run in self._ended or _has_ended(db, run):
            raise RunError("it was told that this run had ended. Submit a new run")

    def begin(
        self, run: str, sites: Sequence[str], strategy: str, data: str, settings: str = ""
    ) -> Balance | None:
        """The balance that a run starts from, the same on every replay.

        None if the run began on other data or `settings`, which would make a replay disclose more.
        """
        key, basis = (run, json.dumps(sites)), f"{data} {settings}"
        with self._transaction() as db:
            other = db.execute("SELECT 1 FROM runs WHERE run = ? AND data != ?", (run, basis))
            if other.fetchall():
                return None
            cursor = db.execute(
                "INSERT OR IGNORE INTO runs "
                "SELECT ?, ?, ?, ?, ?, coalesce(max(id), 0) FROM entries",
                (*key, strategy, basis, chain.now()),
            )
            if cursor.rowcount:
                chain.extend(db, "runs", cursor.lastrowid)
            charges = db.execute(
                "SELECT data, row FROM charges "
                "WHERE entry <= (SELECT last_entry FROM runs WHERE run = ? AND sites = ?)",
                key,
            ).fetchall()
            spent = len(charges) + budgets.rows_lost(db)
        return Balance(spent, [row for table, row in charges if table == data])

    def first_proof(self, statement: bytes, proof: bytes) -> bytes:
        """A replay must repeat every byte, though the certificate may have been renewed since."""
        query = "SELECT note FROM events WHERE kind = 'key signed' AND subject = ?"
        with self._transaction() as db:
            for (first,) in db.execute(query, (statement.hex(),)).fetchall():
                return bytes.fromhex(first)
            chain.add_event(db, "key signed", statement.hex(), proof.hex())
        return proof

    def accept_partners(self, keys: Mapping[str, str], by: str = "") -> None:
        """Put these long-term keys, by site, in the place of those accepted so far."""
        with self._transaction() as db:
            acceptances.record(db, keys, by)

    def partners(self) -> dict[str, str]:
        with self._transaction() as db:
            return acceptances.in_force(db)

    def partners_in(self, run: str, sites: Collection[str]) -> dict[str, str]:
        """Those that a run began with, so that a replay repeats its noise. None may have gone."""
        with self._transaction() as db:
            began, now = acceptances.in_force(db, run), acceptances.in_force(db)
        keys = {site: key for site, key in began.items() if site in sites}
        for site, key in keys.items():
            if now.get(site) != key:
                raise RunError(
                    f"its owner has withdrawn the key of partner {site} since the run began. "
                    "Submit a new run"
                )
        return keys

    def acceptances(self) -> list[Acceptance]:
        with self._transaction() as db:
            return acceptances.history(db)

    def switch(self, paused: bool, by: str) -> bool:
        """Pause the site, or let it go on. Says whether that changed anything."""
        with self._transaction() as db:
            return pauses.record(db, paused, by)

    def is_paused(self) -> bool:
        with self._transaction() as db:
            return pauses.is_paused(db)

    def switchings(self) -> list[Switching]:
        with self._transaction() as db:
            return pauses.history(db)

    def contradicts(self, entry: Entry, sites: Sequence[str] | None) -> bool:
        """Whether an earlier attempt, with these sites or else any, sent something else here."""
        query = (
            "SELECT 1 FROM entries WHERE run = ? AND step = ? AND recipient = ? AND sha256 != ? "
            "AND kind != 'Refusal' "
            "AND (? OR id > (SELECT last_entry FROM runs WHERE run = ? AND sites = ?))"
        )
        message = entry.run, entry.step, entry.recipient, entry.sha256
        attempt = sites is None, entry.run, json.dumps(sites)
        with self._transaction() as db:
            return bool(db.execute(query, (*message, *attempt)).fetchall())

    def append(
        self,
        entries: Sequence[Entry],
        data: str,
        budget: int | None,
        caps: RhoCaps = _NO_CAPS,
        warrant: Warrant | None = None,
    ) -> list[bool]:
        """Record messages before they leave, and say which are new: a repeat is recorded once.

        Records none of them if together they would overdraw the row budget or a cap, if the
        warrant no longer holds, or if the site is paused.
        """
        limit = budget if any(entry.rows or entry.exposed for entry in entries) else None
        with self._transaction() as db:
            if pauses.is_paused(db):
                raise PausedError
            for entry in entries:
                if warrant and entry.kind != Refusal.__name__:
                    self._check_warrant(db, entry.run, warrant)
            before = 0 if limit is None else budgets.rows_spent(db)
            fresh = [self._insert(db, entry, data) for entry in entries]
            if limit is not None and budgets.rows_spent(db) > max(limit, before):
                raise PolicyError("policy.row_budget would be overdrawn")
            for run in {e.run for e, new in zip(entries, fresh, strict=True) if new and e.rho}:
                budgets.check_rho(db, run, budgets.rho_spent(db, run), caps)
        return fresh

    def _insert(self, db: sqlite3.Connection, entry: Entry, data: str) -> bool:
        budgets.check_cost(entry.rho)
        if entry.kind != Refusal.__name__:
            self._check_not_ended(db, entry.run)
        message = entry.run, entry.step, entry.recipient, entry.kind, entry.sha256, entry.bytes
        rows = json.dumps(entry.rows), json.dumps(entry.exposed)
        cursor = db.execute(
            "INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (chain.now(), *message, entry.rules, *rows, entry.protection, entry.rho),
        )
        if not cursor.rowcount:
            return False
        charges = [(data, row, cursor.lastrowid) for row in (*entry.rows, *entry.exposed)]
        db.executemany("INSERT OR IGNORE INTO charges VALUES (?, ?, ?)", charges)
        chain.extend(db, "entries", cursor.lastrowid)
        return True

    def spent(self) -> int:
        """The distinct rows charged to the budget, over all runs."""
        with self._transaction() as db:
            return budgets.rows_spent(db)

    def rho_spent(self, run: str | None = None) -> float:
        with self._transaction() as db:
            return budgets.rho_spent(db, run)

    def rho_left(self, lifetime: float, run: str | None = None) -> float:
        """What is neither spent nor reserved by a run other than this one."""
        with self._transaction() as db:
            return max(lifetime - budgets.rho_spent(db) - budgets.rho_held(db, run), 0.0)

    def losses(self) -> list[AcceptedLoss]:
        query = "SELECT time, note, rows, rho FROM events WHERE kind = 'loss accepted' ORDER BY id"
        with self._transaction() as db:
            return [AcceptedLoss(*record) for record in db.execute(query)]

    def runs(self) -> list[tuple[str, str, str]]:
        """Each run's id, strategy and starting time, oldest first."""
        with self._transaction() as db:
            query = "SELECT run, strategy, min(time) FROM runs GROUP BY run ORDER BY 3"
            return db.execute(query).fetchall()

    def entries(self, run: str | None = None) -> list[Entry]:
        query = (
            "SELECT run, step, recipient, kind, sha256, bytes, rules, rows, exposed, time, "
            f"protection, rho FROM entries {'' if run is None else 'WHERE run = :run'} ORDER BY id"
        )
        with self._transaction() as db:
            records = [list(record) for record in db.execute(query, {"run": run})]
        return [Entry(*r[:7], *map(json.loads, r[7:9]), *r[9:]) for r in records]

    def totals(self, run: str) -> RunTotals:
        distinct = "SELECT count(DISTINCT value) FROM entries, json_each({}) WHERE run = ?"
        with self._transaction() as db:
            transfers = db.execute(
                "SELECT recipient, kind, count(*), sum(bytes), sum(json_array_length(rows)), "
                "sum(rules) FROM entries WHERE run = ? GROUP BY 1, 2 ORDER BY 1, 2",
                (run,),
            ).fetchall()
            shared, exposed = (
                db.execute(distinct.format(column), (run,)).fetchone()[0]
                for column in ("rows", "exposed")
            )
        return RunTotals(tuple(Transfer(*transfer) for transfer in transfers), shared, exposed)
