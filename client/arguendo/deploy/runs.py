"""A coordinator's runs, as `arguendo status` prints them."""

import json
from collections.abc import Sequence

from arguendo.deploy.control import progress_of
from arguendo.results.progress import headline
from arguendo.results.summary import aligned
from arguendo_core.rules.wording import visible
from arguendo_core.wire.v1.control_pb2 import RunStatus


def table(runs: Sequence[RunStatus]) -> str:
    heads = ["Run", "State", "Strategy", "Submitted", "By", "Target"]
    rows = [
        [r.run, r.state, r.strategy, r.submitted, r.submitted_by or "-", r.target] for r in runs
    ]
    notes = [f"\nNote: {r.detail}" for r in runs if r.state == "unreadable"]
    return aligned([heads, *rows], left=len(heads)) + "".join(notes)


def details(run: RunStatus) -> str:
    parts = [table([run]), run.detail or headline(progress_of(run))]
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
