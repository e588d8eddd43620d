"""A site's ledger, for the people who answer for the site."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from arguendo.results.summary import aligned
from arguendo_agent.disclosure.ledger import FILE_NAME, Entry, Ledger
from arguendo_core import text
from arguendo_core.errors import InputError


class Budget(BaseModel):
    """`spent` counts distinct rows, sent or exposed, over all runs."""

    spent: int
    limit: int | None


class Sent(BaseModel):
    """Named as in metrics.json. A row that left twice counts once."""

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


class RunRecord(Sent):
    """`strategy` is None for a run that ended before learning began, such as a refused one."""

    run: str
    strategy: str | None
    started: str
    recipients: dict[str, Sent]
    entries: list[Disclosure]


class Statement(BaseModel):
    format: Literal["arguendo-ledger"] = "arguendo-ledger"
    version: Literal[1] = 1
    budget: Budget
    runs: list[RunRecord]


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


def read_ledger(state: Path, limit: int | None, run: str | None = None) -> Statement:
    """All the runs, or one. A mistyped folder must not pass for a site that sent nothing."""
    try:
        exists = (state / FILE_NAME).stat().st_size > 0
    except FileNotFoundError:
        exists = False
    except OSError as error:
        raise InputError(f"cannot read the ledger in {state}: {error.strerror}") from error
    if not exists:
        raise InputError(f"there is no ledger in {state}. An agent starts one in its state folder.")
    with closing(Ledger(state)) as ledger:
        entries, spent = ledger.entries(run), ledger.spent()
        strategies = {name: strategy for name, strategy, _ in ledger.runs()}
    records = [
        RunRecord(
            **dict(_sent(own)),
            run=name,
            strategy=strategies.get(name),
            started=own[0].time,
            recipients={to: _sent(got) for to, got in sorted(_grouped(own, "recipient").items())},
            entries=[Disclosure.model_validate(entry, from_attributes=True) for entry in own],
        )
        for name, own in _grouped(entries, "run").items()
    ]
    if run and not records:
        raise InputError(f"the ledger in {state} has no run {run!r}.")
    return Statement(budget=Budget(spent=spent, limit=limit), runs=records)


def spending(budget: Budget) -> str:
    spent = f"{text.count(budget.spent, 'distinct row')} sent or exposed in all runs"
    if budget.limit is None:
        return spent
    left = max(budget.limit - budget.spent, 0)
    return f"{spent}, which leaves {left:,} of a budget of {budget.limit:,}"


def _clock(time: str) -> str:
    return time[:19].replace("T", " ")


def overview(statement: Statement) -> str:
    def figures(sent: Sent) -> list[str]:
        return [f"{getattr(sent, name):,}" for name in Sent.model_fields]

    heads = ["Messages", "Rows sent", "Rows exposed", "Rules", "Bytes"]
    rows = [["Run", "Strategy", "Started (UTC)", *heads]]
    for record in statement.runs:
        run = [record.run, record.strategy or "not begun", _clock(record.started)]
        rows.append([*run, *figures(record)])
        rows += [[f"  to {to}", "", "", *figures(sent)] for to, sent in record.recipients.items()]
    table = aligned(rows, left=3) if statement.runs else "Nothing has left this site."
    return f"{table}\n\n{spending(statement.budget)}."


def messages(record: RunRecord) -> str:
    rows = [["Time (UTC)", "To", "Message", "Step", "Rules", "Bytes"]]
    numbers = ["Row numbers"]
    for entry in record.entries:
        figures = (f"{figure:,}" for figure in (entry.step, entry.rules, entry.bytes))
        rows.append([_clock(entry.time), entry.recipient, entry.kind, *figures])
        ways = {"sent": entry.rows, "exposed": entry.exposed}
        numbers.append(
            "; ".join(f"{way} {' '.join(map(str, ids))}" for way, ids in ways.items() if ids)
        )
    lines = zip(aligned(rows, left=3).splitlines(), numbers, strict=True)
    return "\n".join(f"{line}  {listed}".rstrip() for line, listed in lines)
