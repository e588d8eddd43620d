"""The plans that were proposed to a site, and its owner's decisions on them, as events.

An event's subject is the study's id.
"""

import json
import sqlite3
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict

from arguendo_agent.disclosure.ledger import chain
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.messages.study import MAX_STUDIES, MOST_PLAN_BYTES
from arguendo_core.settings.plan import Plan

Verdict = Literal["approved", "declined", "withdrawn"]
# `lost`: entries were lost after it was proposed, and a withdrawal may have been among them.
State = Literal["proposed", "ended", "lost"] | Verdict

_PROPOSED = "FROM events WHERE kind = 'plan proposed'"
_DECIDED = "FROM events WHERE kind IN ('plan approved', 'plan declined', 'plan withdrawn')"
_KINDS: dict[Verdict, chain.EventKind] = {
    "approved": "plan approved",
    "declined": "plan declined",
    "withdrawn": "plan withdrawn",
}
_FOLLOWS: dict[Verdict, State] = {
    "approved": "proposed",
    "declined": "proposed",
    "withdrawn": "approved",
}
_REFUSALS: dict[State | None, str] = {
    "proposed": "its owner has not approved the plan of study {}",
    "declined": "its owner has declined the plan of study {}",
    "withdrawn": "its owner has withdrawn the approval of study {}",
    "ended": "study {} has ended, and a plan is approved for one use. Submit it as a new study",
    "lost": "its ledger has lost entries since study {} was proposed. Submit it as a new study",
    None: "its ledger no longer holds the plan of study {}. Submit it as a new study",
}


class Proposal(BaseModel):
    """`keys`, by site, and `operator` are the coordinator's word. Without TLS they are empty."""

    model_config = ConfigDict(frozen=True)

    study: str
    digest: str
    plan: Plan
    keys: dict[str, str]
    operator: str


class Decision(BaseModel):
    time: str
    verdict: Verdict
    by: str
    digest: str


class PlanRecord(BaseModel):
    """All that a ledger holds about one study's plan."""

    time: str
    proposal: Proposal
    decisions: list[Decision]
    state: State


def propose(db: sqlite3.Connection, proposal: Proposal) -> None:
    """The coordinator is not trusted, so it can fill neither the owner's list nor the disk."""
    note = proposal.model_dump_json(exclude_defaults=True)
    waiting = [state(db, study) for (study,) in db.execute(f"SELECT subject {_PROPOSED}")]
    if waiting.count("proposed") + waiting.count("approved") >= MAX_STUDIES:
        raise PolicyError(f"it has {MAX_STUDIES} open studies already. Cancel one")
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    query = f"SELECT total(length(CAST(note AS BLOB))) {_PROPOSED} AND time > ?"
    if db.execute(query, (yesterday,)).fetchone()[0] >= MAX_STUDIES * MOST_PLAN_BYTES:
        raise PolicyError("it has been proposed as many plans as it records in a day. Try tomorrow")
    chain.add_event(db, "plan proposed", proposal.study, note)


def decide(db: sqlite3.Connection, shown: Proposal, verdict: Verdict, by: str) -> None:
    """A decision is about the very proposal that was shown, and a no is final."""
    now = state(db, shown.study)
    if proposal_of(db, shown.study) != shown or now != _FOLLOWS[verdict]:
        raise InputError(
            f"study {shown.study} is {now or 'unknown'} here, and only a plan that is "
            f"{_FOLLOWS[verdict]} can be {verdict}."
        )
    note = {"verdict": verdict, "by": by, "digest": shown.digest}
    chain.add_event(db, _KINDS[verdict], shown.study, json.dumps(note))


def proposal_of(db: sqlite3.Connection, study: str) -> Proposal | None:
    found = db.execute(f"SELECT note {_PROPOSED} AND subject = ?", (study,)).fetchone()
    return Proposal.model_validate_json(found[0]) if found else None


def state(db: sqlite3.Connection, study: str) -> State | None:
    """None if it was never proposed."""
    proposed = db.execute(f"SELECT id {_PROPOSED} AND subject = ?", (study,)).fetchone()
    if proposed is None:
        return None
    decisions = _decisions(db, study)
    if decisions and decisions[-1].verdict != "approved":
        return decisions[-1].verdict
    later = "SELECT 1 FROM events WHERE id > ? AND kind ="
    if db.execute(f"{later} 'run ended' AND subject = ?", (*proposed, study)).fetchall():
        return "ended"
    if db.execute(f"{later} 'loss accepted'", proposed).fetchall():
        return "lost"
    return "approved" if decisions else "proposed"


def check(db: sqlite3.Connection, study: str, approved: bool) -> None:
    """Raises unless the study is open, and if need be `approved`."""
    now = state(db, study)
    if now != "approved" and (approved or now != "proposed"):
        raise PolicyError(_REFUSALS[now].format(study))


def count_decisions(db: sqlite3.Connection) -> int:
    return int(db.execute(f"SELECT count(*) {_DECIDED}").fetchone()[0])


def history(db: sqlite3.Connection) -> list[PlanRecord]:
    return [
        PlanRecord(
            time=time,
            proposal=Proposal.model_validate_json(note),
            decisions=_decisions(db, study),
            state=state(db, study) or "lost",
        )
        for time, study, note in db.execute(f"SELECT time, subject, note {_PROPOSED} ORDER BY id")
    ]


def _decisions(db: sqlite3.Connection, study: str) -> list[Decision]:
    events = db.execute(f"SELECT time, note {_DECIDED} AND subject = ? ORDER BY id", (study,))
    return [Decision(time=time, **json.loads(note)) for time, note in events]
