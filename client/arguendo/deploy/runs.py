"""A coordinator's runs, as `arguendo status` prints them."""

import json
from collections.abc import Iterator, Sequence

from arguendo.deploy.control import progress_of, waiting
from arguendo.results.progress import headline
from arguendo.results.summary import aligned
from arguendo_core import text
from arguendo_core.rules.wording import visible
from arguendo_core.wire.v1.control_pb2 import RunStatus


def table(runs: Sequence[RunStatus]) -> str:
    notes = [f"Note: {r.detail}" for r in runs if r.state == "unreadable"]
    notes += [
        visible(f"Study {r.run} awaits approval at {text.listed(r.study.awaited)}.")
        for r in runs
        if r.study.awaited
    ]
    return "\n".join([_rows(runs), *notes])


def _rows(runs: Sequence[RunStatus]) -> str:
    heads = ["Run", "State", "Strategy", "Submitted", "By", "Target"]
    rows = [
        [r.run, r.state, r.strategy, r.submitted, r.submitted_by or "-", r.target] for r in runs
    ]
    return aligned([heads, *rows], left=len(heads))


def _study(run: RunStatus) -> Iterator[str]:
    study = run.study
    if run.detail:
        yield visible(waiting(run) or run.detail)
    if study.approved:
        yield visible(f"Approved at {text.listed(study.approved)}.")
    rows = [[one.name, one.run, one.state or "not begun"] for one in study.analyses]
    yield aligned([["Analysis", "Run", "State"], *rows], left=3)
    yield visible(f"The plan's digest is {study.digest}.")


def details(run: RunStatus) -> str:
    parts = [_rows([run])]
    parts += _study(run) if run.HasField("study") else [run.detail or headline(progress_of(run))]
    if run.warning:
        parts.append(visible(run.warning))
    if any(site.rules or site.rows_shared for site in run.sites):
        rows = [[s.name, f"{s.rules:,}", f"{s.rows_shared:,}"] for s in run.sites]
        parts.append(aligned([["Site", "Rules accepted", "Rows sent"], *rows]))
    if run.ended:
        by = f" by {run.cancelled_by}" if run.cancelled_by else ""
        parts.append(f"{'Cancelled' if run.state == 'cancelled' else 'Ended'}{by} at {run.ended}.")
    if run.spec:
        settings = [
            [f"  {name}", json.dumps(value, ensure_ascii=False)]
            for name, value in json.loads(run.spec).items()
        ]
        parts.append(f"Settings that are not at their defaults:\n{aligned(settings, left=2)}")
    return "\n\n".join(parts)
