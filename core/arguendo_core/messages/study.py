"""A study's plan, put to a site as a whole."""

from dataclasses import dataclass

from arguendo_core.messages import Message
from arguendo_core.messages.dry_run import Quote
from arguendo_core.settings.plan import Plan

# Studies that may be open at once. Each has room for one run, beside the `MAX_RUNS`.
MAX_STUDIES = 8
MOST_PLAN_BYTES = 2**20
# It leaves room for the numbers of its runs.
STUDY_ID = r"[a-z0-9-]{8,60}"
# Of a digest, where people copy it: too many to find another plan that starts alike.
SHOWN_DIGITS = 20


@dataclass(frozen=True)
class QuotePlan(Message):
    plan: Plan


@dataclass(frozen=True)
class PlanQuote(Message):
    quotes: tuple[Quote, ...]
    needs_approval: bool


@dataclass(frozen=True)
class ProposePlan(Message):
    plan: Plan
    keys: dict[str, str]
    operator: str


@dataclass(frozen=True)
class Consent(Message):
    needed: bool
    given: bool


def study_of(run: str) -> str:
    """The only study that could have a run with this id."""
    return run.rpartition("-")[0]
