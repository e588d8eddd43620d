"""What a site allows and what has left it, for the people who answer for the site."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from arguendo.deploy import plan_words
from arguendo.deploy.owner import UNNAMED
from arguendo.results.output import check_folder
from arguendo.results.protection import best_guess
from arguendo.results.summary import aligned, filled
from arguendo_agent.disclosure.budget import rounded_down
from arguendo_agent.disclosure.ledger import FILE_NAME, Entry, Ledger, upkeep
from arguendo_agent.disclosure.ledger.plans import PlanRecord
from arguendo_agent.disclosure.ledger.records import Acceptance, AcceptedLoss, Switching
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.errors import InputError, LedgerError
from arguendo_core.host import state as host
from arguendo_core.net.fingerprint import fingerprint
from arguendo_core.rules.wording import visible
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.statistics.accounting import epsilon_for, rho_for

# What `preflight` has room for, beside a check's name.
_DETAIL_WIDTH = 78


class Spending(BaseModel):
    """What all runs have spent. The limits are None where the policy has none, or is not known.

    `spent` counts distinct rows, sent or exposed. `rho_spent` is the cost of the runs with noise,
    under zero-concentrated differential privacy.
    """

    spent: int
    limit: int | None
    rho_spent: float
    # The same as ε at `delta`; the policy's lifetime cap; and the ε of the largest run that fits.
    epsilon_spent: float
    delta: float
    epsilon_limit: float | None
    epsilon_left: float | None


class Sent(BaseModel):
    """Totals of messages, named as in metrics.json. A row that left twice counts once."""

    messages: int
    rows_shared: int
    rows_exposed: int
    rules_sent: int
    bytes_sent: int


class Disclosure(BaseModel):
    """One message. `rows` and `exposed` are row numbers in the site's table."""

    time: str
    step: int
    recipient: str
    kind: str
    sha256: str
    bytes: int
    rules: int
    rows: list[int]
    exposed: list[int]
    protection: str
    rho: float


class RunRecord(Sent):
    """One run. `strategy` is None if it ended before learning began, as a refused one does."""

    run: str
    strategy: str | None
    started: str
    rho: float
    protection: str | None
    recipients: dict[str, Sent]
    entries: list[Disclosure]


class Statement(BaseModel):
    """A whole ledger, as `arguendo ledger --json` prints it.

    `head` names the verified chain: None for version 1, which has none. `whole` is false if
    entries are known to be lost, or may be in a file that is not there. `acceptances` are the
    owner's decisions on partners, `plans` what was proposed and decided, and `pauses` each use of
    the switch, all oldest first. `partners` are the keys that stand accepted.
    """

    format: Literal["arguendo-ledger"] = "arguendo-ledger"
    version: Literal[1] = 1
    budget: Spending
    runs: list[RunRecord]
    head: str | None
    whole: bool
    losses: list[AcceptedLoss]
    acceptances: list[Acceptance]
    plans: list[PlanRecord]
    pauses: list[Switching]
    partners: dict[str, str]

    @property
    def pause(self) -> Switching | None:
        """The one in force."""
        return self.pauses[-1] if self.pauses and self.pauses[-1].paused else None


def _sent(entries: Sequence[Entry]) -> Sent:
    return Sent(
        messages=len(entries),
        rows_shared=len({row for entry in entries for row in entry.rows}),
        rows_exposed=len({row for entry in entries for row in entry.exposed}),
        rules_sent=sum(entry.rules for entry in entries),
        bytes_sent=sum(entry.bytes for entry in entries),
    )


def _grouped(entries: Iterable[Entry], field: str) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[getattr(entry, field)].append(entry)
    return groups


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except LedgerError as error:
        raise InputError(str(error)) from error


def verified_copy(state: Path, keys: Path | None) -> upkeep.Snapshot:
    """A checked copy of a ledger. A mistyped folder must not pass for a site that sent nothing."""
    if state.is_file():
        raise InputError(f"{state} is a file. Give the folder that holds {FILE_NAME}.")
    with _as_input_errors():
        copy = upkeep.snapshot(state, keys)
    if copy is None:
        raise InputError(f"there is no ledger in {state}. An agent starts one in its state folder.")
    return copy


def _budget(ledger: Ledger, policy: Policy | None) -> Spending:
    delta, left = DEFAULT_DELTA, None
    if policy:
        delta = policy.delta
        left = epsilon_for(ledger.rho_left(rho_for(policy.epsilon_budget, delta)), delta)
    return Spending(
        spent=ledger.spent(),
        limit=policy.row_budget if policy else None,
        rho_spent=ledger.rho_spent(),
        epsilon_spent=epsilon_for(ledger.rho_spent(), delta),
        delta=delta,
        epsilon_limit=policy.epsilon_budget if policy else None,
        epsilon_left=left,
    )


def remark(sentence: str) -> str:
    """Lines that explain the one above them."""
    return textwrap.fill(sentence, _DETAIL_WIDTH, initial_indent="  ", subsequent_indent="  ")


def permissions(policy: Policy, proves_recipients: bool = False) -> Iterator[str]:
    """In plain words, what the policy lets leave at each level of trust."""
    most = f", and ε = {policy.max_epsilon:g} a run" if policy.max_epsilon else ""
    yield (
        f"{'demands' if policy.require_noise else 'allows'} noise, up to "
        f"ε = {policy.epsilon_budget:g} in all{most}; "
        f"{text.count(policy.colluders, 'accepted partner')} may collude"
    )
    guess = best_guess(rho_for(policy.epsilon_budget, policy.delta), policy.person)
    yield remark(f"Once that is spent: {guess}")
    yield remark("In such a run, only the names in the table's header leave without noise.")
    if policy.person:
        yield f"demands that the bound is for each person, by {policy.person!r}"
    if policy.require_approval:
        yield "takes part only in plans that its owner has approved"
    rows = policy.allow_rows and not (policy.require_noise or policy.require_approval)
    if policy.allow_exact and not policy.require_approval:
        yield "allows exact sums, outside that bound, and so trusts the coordinator's host:"
        yield "  even masked, the totals can give each row's outcome away"
        yield (
            f"  a group of {policy.min_group} or more stands behind what is published, every name, "
            "and all that is\n  about this site alone, but not behind each total"
        )
    else:
        yield (
            "gives no exact sums, but for scores where rows may go"
            if rows
            else "gives no exact sums"
        )
        if not policy.require_noise:
            yield "  unless its owner approves a plan that asks for them"
    if rows:
        peers = "any site" if policy.recipients is None else ", ".join(policy.recipients)
        route = ", encrypted through the coordinator" if policy.relay else ""
        proved = " whose key its owner has accepted" if proves_recipients and peers else ""
        yield f"rows may go to {peers or 'no site'}{proved}{route}"
        yield f"  rules about fewer than {policy.min_group} rows may go to the coordinator too"
    else:
        yield "no row may leave"
    if policy.require_masks or not policy.own_figures:
        yield "demands masks"
    else:
        yield "masks its sums whenever two or more sites learn one model"
    if policy.partners is not None or policy.min_partners:
        names = "any" if policy.partners is None else ", ".join(policy.partners) or "none"
        yield f"takes part with at least {policy.min_partners} of these other sites: {names}"
    if not policy.own_figures:
        yield "gives no figure that is about this site alone"


def statement_of(
    copy: upkeep.Snapshot, state: Path, policy: Policy | None, run: str | None = None
) -> Statement:
    """The statement of all the runs, or of one, or of none for an empty name. It closes `copy`."""
    with closing(Ledger(copy.db)) as ledger:
        entries, head, losses = ledger.entries(run), ledger.head(), ledger.losses()
        budget, acceptances = _budget(ledger, policy), ledger.acceptances()
        plans, pauses, partners = ledger.plan_records(), ledger.switchings(), ledger.partners()
        costs = {name: ledger.rho_spent(name) for name in {entry.run for entry in entries}}
        strategies = {name: strategy for name, strategy, _ in ledger.runs()}
    strategies |= {record.proposal.study: "study" for record in plans}
    records = [
        RunRecord(
            **dict(_sent(own)),
            run=name,
            strategy=strategies.get(name),
            started=own[0].time,
            rho=costs[name],
            protection=next((e.protection for e in reversed(own) if e.protection), None),
            recipients={to: _sent(got) for to, got in sorted(_grouped(own, "recipient").items())},
            entries=[Disclosure.model_validate(entry, from_attributes=True) for entry in own],
        )
        for name, own in _grouped(entries, "run").items()
    ]
    if run and not records:
        raise InputError(f"the ledger in {state} has no run {run!r}.")
    return Statement(
        budget=budget,
        runs=records,
        head=head if copy.chained else None,
        whole=not (losses or copy.lacks_log),
        losses=losses,
        acceptances=acceptances,
        plans=plans,
        pauses=pauses,
        partners=partners,
    )


def readiness(config: AgentConfig) -> Spending | None:
    """What is spent, or None with no ledger yet. Raises unless the agent could record an entry."""
    check_folder(config.state)
    with _as_input_errors():
        copy = upkeep.snapshot(config.state, config.keys)
    try:
        if config.state.exists():
            host.check_room(config.state)
    except OSError as error:
        raise InputError(f"cannot write the ledger in {config.state}: {error.strerror}.") from error
    if copy is None:
        return None
    return statement_of(copy, config.state, config.policy, run="").budget


def accept_loss(state: Path, keys: Path | None, reason: str) -> str:
    if not reason.strip():
        raise InputError("give the reason for the loss. The ledger keeps it.")
    with _as_input_errors(), upkeep.for_the_agent(state, keys):
        known = upkeep.accept_loss(state, keys, visible(reason))
    spent = (
        "What the lost entries are known to have spent still counts."
        if known
        else "What the lost entries spent is not known, or not all of it. Compare `arguendo "
        "ledger` with your records, and lower the policy's budgets by what it lacks."
    )
    return f"The loss is recorded, and the site takes part in runs again, unless paused.\n{spent}"


def spending(budget: Spending) -> str:
    spent = f"{text.count(budget.spent, 'distinct row')} sent or exposed in all runs"
    if budget.limit is not None:
        left = max(budget.limit - budget.spent, 0)
        spent += f", which leaves {left:,} of a budget of {budget.limit:,}"
    if budget.rho_spent or budget.epsilon_limit:
        spent += (
            f".\nRuns with noise have spent ε = {budget.epsilon_spent:.3g} at δ = {budget.delta:g}"
        )
    if budget.epsilon_left is not None:
        spent += (
            f". The budget of {budget.epsilon_limit:g} has room for one more of "
            f"ε = {rounded_down(budget.epsilon_left)}"
        )
    return spent


def clock(time: str) -> str:
    return time[:19].replace("T", " ")


def overview(statement: Statement) -> str:
    def figures(sent: Sent) -> list[str]:
        return [f"{getattr(sent, name):,}" for name in Sent.model_fields]

    heads = ["Messages", "Rows sent", "Rows exposed", "Rules", "Bytes"]
    rows = [["Run", "Strategy", "Started (UTC)", "Protection", *heads]]
    for record in statement.runs:
        run = [record.run, record.strategy or "not begun", clock(record.started)]
        run.append(record.protection or "-")
        rows.append([*run, *figures(record)])
        rows += [
            [f"  to {to}", "", "", "", *figures(sent)] for to, sent in record.recipients.items()
        ]
    nothing = "Nothing has left this site." if statement.whole else "This ledger lists no run."
    table = aligned(rows, left=4) if statement.runs else nothing
    lines = [table, "", f"{spending(statement.budget)}."]
    if rho := statement.budget.rho_spent:
        lines.append(filled([f"From all the runs with noise together: {best_guess(rho)}"], ""))
    if any(record.strategy not in (None, "study") and not record.rho for record in statement.runs):
        lines.append("No ε bounds what left in a run without noise.")
    lines += [*map(_decision, statement.acceptances), *map(_plan, statement.plans)]
    lines += map(_switching, statement.pauses)
    return "\n".join([*lines, verdict(statement)])


def _plan(record: PlanRecord) -> str:
    own = record.proposal
    lines = [
        f"On {clock(record.time)} UTC study {own.study} was proposed, with "
        f"{text.listed(own.plan.sites)}: {plan_words.title(own.plan)}",
        f"  digest {own.digest}",
        *(f"  {one.verdict} on {clock(one.time)} UTC by {one.by}" for one in record.decisions),
        *(f"  run {run} is {one.name}" for run, one in own.plan.runs(own.study).items()),
        f"  the study {'is open' if record.state in ('proposed', 'approved') else 'has ended'}",
    ]
    return "\n".join(map(visible, lines))


def _switching(one: Switching) -> str:
    return f"On {clock(one.time)} UTC {one.by} {'paused' if one.paused else 'resumed'} the site."


def _decision(acceptance: Acceptance) -> str:
    when = f"On {clock(acceptance.time)} UTC {acceptance.by or UNNAMED}"
    if not acceptance.keys:
        return f"{when} withdrew every partner."
    return (
        f"{when} set the accepted keys to those of {text.listed(acceptance.keys)}:\n"
        f"  fingerprint {fingerprint(acceptance.keys)}"
    )


def verdict(statement: Statement) -> str:
    if statement.head is None:
        unchained = "This ledger is of version 1, which has no chain to verify."
        if statement.whole:
            return unchained
        return (
            f"{unchained} It may not be whole: its newest entries could be in {FILE_NAME}-wal, "
            "which is not beside it. If this is a copy, read the agent's own folder."
        )
    losses = [
        f"Entries were lost. On {clock(loss.time)} UTC the owner accepted that: {loss.reason}"
        for loss in statement.losses
    ]
    if losses:
        losses.append("Of lost entries, the budgets count only what an anchor at the site showed.")
    return "\n".join([*losses, f"The chain is unbroken up to its head, {statement.head}"])


def messages(record: RunRecord) -> str:
    rows = [["Time (UTC)", "To", "Message", "Protection", "Step", "Rules", "Bytes"]]
    numbers = ["Row numbers"]
    for entry in record.entries:
        figures = (f"{figure:,}" for figure in (entry.step, entry.rules, entry.bytes))
        message = [entry.recipient, entry.kind, entry.protection or "-"]
        rows.append([clock(entry.time), *message, *figures])
        ways = {"sent": entry.rows, "exposed": entry.exposed}
        numbers.append(
            "; ".join(f"{way} {' '.join(map(str, ids))}" for way, ids in ways.items() if ids)
        )
    lines = zip(aligned(rows, left=4).splitlines(), numbers, strict=True)
    return "\n".join(f"{line}  {listed}".rstrip() for line, listed in lines)
