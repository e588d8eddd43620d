"""A site's ledger and policy in plain words."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from arguendo.deploy import disclosures, plan_words
from arguendo.deploy.disclosures import RunRecord, Spending, Statement
from arguendo.launch.settings import DEFAULT_EPSILON
from arguendo_agent.disclosure.budget import rounded_down
from arguendo_agent.disclosure.ledger.budgets import ROUNDING
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.settings.strategies import TRAITS
from arguendo_core.statistics.accounting import epsilon_for, rho_for
from arguendo_core.statistics.sharing import divisor

# By a message's kind. Under noise, a figure that is about this site alone is left out of any.
MESSAGES = {
    "Quote": "The header's names, and what is left of the budget",
    "PlanQuote": "The header's names, and what is left of the budget",
    "Consent": "Whether the plan is approved",
    "Refusal": "A refusal, with its reason",
    "Ready": "The header's names. Without noise, also types, class names and counts of rows",
    "Begun": "A key for the masks. Without noise, also counts of rows",
    "Partnered": "This site's share of the noise",
    "Sums": "Sums",
    "Batch": "Several answers with sums",
    "Assessment": "Sums that score a model",
    "Objections": "Sums, and rules that the site proposes",
    "Spellings": "How the site writes its categories",
    "BaseModels": "The site's own rules",
    "Hypothesis": "The site's own rules",
    "FoldScores": "The site's own scores",
    "Proposal": "Rules, put to a partner",
    "Verdict": "Rows that contradict a partner's rules",
    "Contribution": "Rows",
    "Transcript": "The course of the debate, with its rules",
    **dict.fromkeys(("Proposed", "Rebutted", "Standing", "Settled"), "How the debate stands"),
    "Needed": "Which rules the site needs",
}
# These hold no figure about the rows.
_AHEAD = {"Quote", "PlanQuote", "Consent", "Refusal"}
_PROTECTIONS = {
    "masked, noise": "Sums with noise, masked among the partners",
    "unmasked, noise": "Sums with noise",
    "masked, exact": "Exact sums, masked among the partners",
    "unmasked, exact": "Exact sums of this site alone",
}
_VERDICTS = {
    "approved": "Approved",
    "declined": "Declined",
    "withdrawn": "Withdrew the approval of",
}
_JOBS = {"sealed": "Learning a model", "describe": "Table 1", "validate": "Testing a model"}


@dataclass(frozen=True)
class Run:
    """`unbounded` if anything about the rows has left that no ε covers."""

    record: RunRecord
    purpose: str
    left: str
    cost: str
    unbounded: bool

    @property
    def tone(self) -> str:
        return "bad" if self.record.rows_shared else "caution" if self.unbounded else ""


def runs(statement: Statement) -> list[Run]:
    """The newest first."""
    planned = {}
    for plan in statement.plans:
        title, study = plan_words.title(plan.proposal.plan), plan.proposal.study
        planned[study] = plan.time, f"The proposal of {title}"
        for run, analysis in plan.proposal.plan.runs(study).items():
            planned[run] = plan.time, f"Analysis {analysis.name} of {title}"

    def purpose(record: RunRecord) -> str:
        """The coordinator chooses ids, and could propose a plan that takes an earlier run's."""
        time, words = planned.get(record.run, ("", ""))
        return words if record.started >= time else ""

    delta = statement.budget.delta
    return [_run(record, purpose(record), delta) for record in reversed(statement.runs)]


def _run(record: RunRecord, planned: str, delta: float) -> Run:
    kinds, strategy = {entry.kind for entry in record.entries}, record.strategy
    if strategy in TRAITS:
        purpose = _JOBS.get(strategy, f"Learning a model (strategy {strategy})")
    else:
        purpose = "A check before a run" if kinds & {"Quote", "PlanQuote"} else "A run, not begun"
    if kinds <= _AHEAD or strategy is None:  # the ledger cannot tell if that would have had noise
        told = sorted({MESSAGES.get(kind, kind) for kind in kinds})
        return Run(record, planned or purpose, ". ".join([*told, "No sum"]), "none", False)
    parts = []
    if record.rows_shared:
        peers = [name for name, sent in record.recipients.items() if sent.rows_shared]
        parts.append(f"{text.count(record.rows_shared, 'whole row')}, to {text.listed(peers)}")
    if record.rows_exposed:
        parts.append(f"{text.count(record.rows_exposed, 'row')} exposed by small rules or figures")
    if record.rules_sent:
        parts.append(text.count(record.rules_sent, "rule"))
    protections = sorted({entry.protection for entry in record.entries} - {""})
    parts += [_PROTECTIONS.get(words, words) for words in protections] or ["Exact sums"]
    noisy = bool(protections) and all(words.endswith("noise") for words in protections)
    cost = f"ε = {epsilon_for(record.rho, delta):.3g}" if record.rho else "none"
    cost = cost if noisy else "no noise"
    return Run(record, planned or purpose, ". ".join(parts), cost, not noisy)


@dataclass(frozen=True)
class Budget:
    """The percentages are of the cost that adds up, which ε does not.

    `usual_runs` more fit at the operator's default, and one at an ε of `room`.
    """

    spent: float
    held: float
    left: float
    usual_runs: int
    room: str


def budget(spending: Spending, most_epsilon: float | None) -> Budget:
    assert spending.epsilon_limit is not None and spending.epsilon_left is not None
    whole = rho_for(spending.epsilon_limit, spending.delta)
    free = rho_for(spending.epsilon_left, spending.delta) if spending.epsilon_left else 0
    held = max(whole - free - spending.rho_spent, 0)
    spent, held, left = (round(100 * part / whole, 1) for part in (spending.rho_spent, held, free))
    room = min(spending.epsilon_left, most_epsilon or math.inf)
    usual = rho_for(DEFAULT_EPSILON, DEFAULT_DELTA) / ROUNDING
    fits = room > 0 and rho_for(room, spending.delta) >= usual
    return Budget(spent, held, left, int(free / usual) if fits else 0, rounded_down(room))


@dataclass(frozen=True)
class Changes:
    """What accepting one list of keys does to the last, by site."""

    new: list[str]
    changed: list[str]
    dropped: list[str]

    @classmethod
    def between(cls, old: Mapping[str, str], new: Mapping[str, str], own: str) -> "Changes":
        added, gone = new.keys() - {*old, own}, old.keys() - {*new, own}
        changed = (site for site in new if site != own and old.get(site, new[site]) != new[site])
        return cls(sorted(added), sorted(changed), sorted(gone))

    def __str__(self) -> str:
        done = {
            "Accepted": self.new,
            "Accepted a new key of": self.changed,
            "Withdrew": self.dropped,
        }
        parts = [f"{verb} {text.listed(sites, None)}" for verb, sites in done.items() if sites]
        return ". ".join(parts) or "Accepted the same partners again"


def standing(config: AgentConfig, accepted: Mapping[str, str]) -> str:
    if not (others := sorted(accepted.keys() - {config.name})):
        return "No partner is accepted, so your site adds all the noise that protects it by itself"
    words = (
        f"{text.count(len(others), 'partner is', 'partners are')} accepted ({text.listed(others)})"
    )
    if divisor(len(others), config.policy.colluders) == 1:
        return f"{words}. That is too few to share the noise with, so your site adds all of it"
    return f"{words}, and can share the noise with your site"


def decisions(statement: Statement, own: str) -> list[tuple[str, str, str]]:
    """When, who and what, the newest first."""
    return sorted(_decisions(statement, own), reverse=True)


def _decisions(statement: Statement, own: str) -> Iterator[tuple[str, str, str]]:
    before: Mapping[str, str] = {}
    for one in statement.acceptances:
        yield one.time, one.by, str(Changes.between(before, one.keys, own))
        before = one.keys
    for record in statement.plans:
        for decision in record.decisions:
            what = f"{_VERDICTS[decision.verdict]} {plan_words.title(record.proposal.plan)}"
            yield decision.time, decision.by, what
    for switch in statement.pauses:
        yield switch.time, switch.by, "Paused the site" if switch.paused else "Resumed the site"
    for loss in statement.losses:
        yield loss.time, "", f"Accepted that entries were lost: {loss.reason}"


def permissions(config: AgentConfig) -> list[list[str]]:
    """Each line of the policy, and then the indented ones that explain it."""
    lines: list[list[str]] = []
    for line in disclosures.permissions(config.policy, config.proves_recipients):
        if not line.startswith(" "):
            lines.append([])
        lines[-1].append(" ".join(line.split()))
    return lines
