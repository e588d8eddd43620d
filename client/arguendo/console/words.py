"""A site's ledger and policy in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass

from arguendo.deploy import disclosures, plan_words
from arguendo.deploy.disclosures import RunRecord, Spending, Statement
from arguendo_agent.disclosure.budget import rounded_down
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.settings.strategies import TRAITS
from arguendo_core.statistics.accounting import epsilon_for, rho_for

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


def runs(statement: Statement) -> list[Run]:
    """The newest first."""
    planned = {}
    for proposal in (record.proposal for record in statement.plans):
        title = plan_words.title(proposal.plan)
        planned[proposal.study] = f"The proposal of {title}"
        for run, analysis in proposal.plan.runs(proposal.study).items():
            planned[run] = f"[{analysis.name}] of {title}"
    delta = statement.budget.delta
    return [_run(record, planned.get(record.run), delta) for record in reversed(statement.runs)]


def _run(record: RunRecord, planned: str | None, delta: float) -> Run:
    kinds, strategy = {entry.kind for entry in record.entries}, record.strategy
    if strategy in TRAITS:
        purpose = _JOBS.get(strategy, f"Learning a model by {strategy}")
    else:
        purpose = "A check before a run" if kinds & {"Quote", "PlanQuote"} else "A run, not begun"
    if kinds <= _AHEAD:
        told = sorted({MESSAGES[kind] for kind in kinds})
        return Run(record, planned or purpose, ". ".join([*told, "No sum"]), "nothing", False)
    protections = {entry.protection for entry in record.entries} - {""}
    noisy = bool(protections) and all(words.endswith("noise") for words in protections)
    parts = [_PROTECTIONS.get(record.protection or "", "Exact sums")]
    if strategy is None:  # the ledger cannot tell whether it would have had noise
        parts = [MESSAGES["Ready"]]
    if record.rules_sent:
        parts.append(text.count(record.rules_sent, "rule"))
    if record.rows_shared:
        peers = [name for name, sent in record.recipients.items() if sent.rows_shared]
        parts.append(f"{text.count(record.rows_shared, 'whole row')}, to {text.listed(peers)}")
    if record.rows_exposed:
        parts.append(f"{text.count(record.rows_exposed, 'row')} exposed by small rules or figures")
    unbounded = strategy is not None and not noisy
    cost = f"ε = {epsilon_for(record.rho, delta):.3g}" if record.rho else "nothing"
    left = ". ".join(parts)
    return Run(record, planned or purpose, left, "no bound" if unbounded else cost, unbounded)


@dataclass(frozen=True)
class Budget:
    """The shares are of the cost that adds up, which ε does not. They are percentages."""

    spent: float
    held: float
    left: float
    room: str


def budget(spending: Spending) -> Budget:
    assert spending.epsilon_limit is not None and spending.epsilon_left is not None
    whole = rho_for(spending.epsilon_limit, spending.delta)
    free = rho_for(spending.epsilon_left, spending.delta) if spending.epsilon_left else 0
    spent, left = (round(100 * part / whole, 1) for part in (spending.rho_spent, free))
    held = round(100 * max(whole - free - spending.rho_spent, 0) / whole, 1)
    return Budget(spent, held, left, rounded_down(spending.epsilon_left))


def decisions(statement: Statement) -> list[tuple[str, str, str]]:
    """When, who and what, the newest first."""
    return sorted(_decisions(statement), reverse=True)


def _decisions(statement: Statement) -> Iterator[tuple[str, str, str]]:
    for one in statement.acceptances:
        sites = f"Set the accepted keys to those of {text.listed(one.keys)}"
        yield one.time, one.by, sites if one.keys else "Withdrew every partner"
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
