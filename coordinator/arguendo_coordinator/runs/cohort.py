"""What a run says of its study's criteria and derived columns. The sites work those out."""

import math
from collections.abc import Collection, Iterator
from itertools import compress

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core.data.flow import remaining, showable
from arguendo_core.data.printing import printed
from arguendo_core.data.profile import Profile
from arguendo_core.errors import InputError
from arguendo_core.formats.metrics import FlowStep
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountFlow
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.mechanism import Mechanism

_SHARE = 0.02  # of a budget
_Z = 1.96


def check_not_empty(profiles: Collection[Profile], spec: RunSpec) -> None:
    """Under noise the profiles hold no kind, and an empty study is run like any other."""
    if spec.study.where and not spec.epsilon and all(profile.is_empty for profile in profiles):
        raise InputError(
            "no site has a row that meets the study schema's `where`. Check the criteria's units "
            "and spellings. A row whose criterion is unknown is left out too."
        )


def notes(spec: RunSpec) -> Iterator[str]:
    if names := [repr(n) for n in spec.kept_out if spec.study.column(n)[1].type != "ignore"]:
        yield (
            f"Kept out, as a derivation ties them to the outcome: {', '.join(names)}. A formula "
            "may name them."
        )


def count(federation: Federation, budget: Mechanism) -> None:
    """One round trip, if there are criteria."""
    if not (where := federation.spec.study.where):
        return
    criteria = ["", *map(printed, where)]
    totals = federation.total(CountFlow(budget.spend(_SHARE)), Sums)
    if budget.exact:
        counts = totals.whole("flow", 3, len(criteria)).T.tolist()
        for criterion, (rows, units, withheld) in zip(criteria, counts, strict=True):
            step = FlowStep(criterion=criterion, rows=None if withheld else rows)
            federation.flow.append((step, units))
        return
    noisy = remaining(totals.real("leaving", len(criteria)))
    falling = np.maximum.accumulate(noisy.clip(0)[::-1])[::-1]
    for at, (criterion, left) in enumerate(zip(criteria, falling.tolist(), strict=True)):
        margin = math.ceil(_Z * totals.noise("leaving") * math.sqrt(len(criteria) - at))
        federation.flow.append((FlowStep(criterion=criterion, rows=round(left), margin=margin), 0))


def published(federation: Federation) -> list[FlowStep]:
    """No exact count differs by less than a group from another, or from the run's other counts."""
    steps = [step for step, _ in federation.flow]
    if federation.spec.epsilon or not steps:
        return steps
    told = {at: step.rows for at, step in enumerate(steps) if step.rows is not None}
    end = federation.rows + federation.rows_held_out + federation.rows_unlabelled
    end += federation.rows_incomplete + (federation.rows_wild or 0)
    # What lies between the last step and that end are a few wild rows, or those of no one.
    units = [*(federation.flow[at][1] for at in told), end - (steps[-1].rows or 0)]
    least = max(site.min_group for site in federation.sites.values())
    shown = {*compress(told, showable([*told.values(), end], units, least))}
    return [
        s if at in shown else FlowStep(criterion=s.criterion, rows=None)
        for at, s in enumerate(steps)
    ]
