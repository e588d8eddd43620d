"""The plans that were proposed to a site, and its owner's decisions. They need no coordinator."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from arguendo.deploy import owner, partners, plan_words
from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle
from arguendo.results.summary import aligned, filled
from arguendo_agent.disclosure.ledger.plans import PlanRecord, Verdict
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.messages.study import SHOWN_DIGITS
from arguendo_core.net.fingerprint import fingerprint

_FEWEST_DIGITS = 8


def records(config: AgentConfig) -> list[PlanRecord]:
    """Every plan that the site's ledger holds, oldest first."""
    with owner.reading(config) as ledger:
        return ledger.plan_records()


def waits(config: AgentConfig, record: PlanRecord) -> bool:
    needed = config.policy.needs_approval(config.name, record.proposal.plan)
    return needed and record.state == "proposed"


def open_to(config: AgentConfig, verdict: Verdict) -> list[PlanRecord]:
    """The plans that could be given this verdict now."""
    return [record for record in records(config) if is_open(config, record, verdict)]


def is_open(config: AgentConfig, record: PlanRecord, verdict: Verdict) -> bool:
    return record.state == "approved" if verdict == "withdrawn" else waits(config, record)


def find(config: AgentConfig, name: str, verdict: Verdict) -> PlanRecord:
    """The one plan open to this verdict that has this id, file or start of its digest."""
    known = records(config)
    if Path(name).is_file():  # first, so that no study can take a file's name
        named = _written_in(Path(name), known)
    elif re.fullmatch(f"[0-9a-f]{{{SHOWN_DIGITS},}}", name):  # nor that of a digest
        named = [r for r in known if r.proposal.digest.startswith(name)]
    else:
        start = name if len(name) >= _FEWEST_DIGITS else "?"
        named = [
            r for r in known if r.proposal.study == name or r.proposal.digest.startswith(start)
        ]
    if not named:
        raise InputError(
            f"no plan that was proposed to site {config.name} is {name!r}. Give the study's id, "
            f"the plan's file, or at least {_FEWEST_DIGITS} digits of its digest. With no PLAN, "
            "`arguendo approve` lists those that wait."
        )
    match [record for record in named if is_open(config, record, verdict)]:
        case [record]:
            return record
        case []:
            last = named[-1]
            raise InputError(
                f"study {last.proposal.study} cannot be {verdict}: it {standing(config, last)}."
            )
        case several:
            ids = text.listed(record.proposal.study for record in several)
            raise InputError(f"studies {ids} all fit {name!r}. Give the id of one.")


def _written_in(path: Path, known: Sequence[PlanRecord]) -> list[PlanRecord]:
    """The proposals that are just what a plan's file says, at their own sites."""
    written, found = read_plan(path), []
    for record in known:
        with suppress(InputError):  # it names other sites
            plan = settle(written, record.proposal.plan.sites, deployed=True)
            found += [record] if plan.digest == record.proposal.digest else []
    if not found:
        raise InputError(
            f"no plan that was proposed here is the one in {path}. The operator's may differ, or "
            "have been given --exact or --epsilon. With no PLAN, `arguendo approve` shows it."
        )
    return found


def decide(config: AgentConfig, shown: PlanRecord, verdict: Verdict, by: str) -> None:
    """Record a verdict on just the proposal that was shown. The agent may be running."""
    with owner.deciding(config) as ledger:
        ledger.decide(shown.proposal, verdict, owner.signed(by))


def standing(config: AgentConfig, record: PlanRecord) -> str:
    if record.state == "proposed":
        return "waits for approval" if waits(config, record) else "needs no approval here"
    return {
        "approved": "is approved, until it ends or that is withdrawn",
        "ended": "has ended",
        "lost": "was proposed before the ledger's loss",
    }.get(record.state, f"was {record.state}")


def table(listed: Sequence[PlanRecord]) -> str:
    rows = [["Study", "Digest", "Proposed (UTC)", "By", "Title"]]
    for record in listed:
        own, time = record.proposal, record.time[:16].replace("T", " ")
        title = plan_words.title(own.plan)
        rows.append([own.study, own.digest[:SHOWN_DIGITS], time, own.operator or "-", title])
    return aligned(rows, left=5)


def explained(config: AgentConfig, record: PlanRecord) -> str:
    """All that an owner is shown before a decision."""
    words = plan_words.describe(record.proposal.plan, config.name, config.policy)
    keys = about_keys(config, record, partners.accepted(config))
    return f"{table([record])}\n\n{words}\n\nPartners' keys\n{filled([keys])}"


def about_keys(config: AgentConfig, record: PlanRecord, accepted: Mapping[str, str]) -> str:
    """What an approval does, and does not, prove about the other sites."""
    keys = record.proposal.keys
    others = [site for site in record.proposal.plan.sites if site != config.name]
    if not others:
        return "The plan has no other site."
    if not keys:
        return (
            "Without TLS the other sites are only names. The coordinator could stand in for them, "
            "and so read this site's own sums."
        )
    if not (unproved := [site for site in others if accepted.get(site) != keys[site]]):
        return "The approval holds only with the partners' keys that you have accepted."
    return (
        f"The approval holds only with the keys that the coordinator now gives for "
        f"{text.listed(unproved)}. If it has invented those sites, it can read this site's own "
        "sums. To rule that out, ring each of them, and compare this fingerprint: "
        f"{fingerprint(keys)}"
    )
