"""What a run says of its study's criteria and derived columns. The sites work those out."""

import math
from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np

from arguendo_coordinator.runs.discovery.surveyor import CLEAR, FAINT
from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.data import guesses
from arguendo_core.data.flow import remaining, showable
from arguendo_core.data.printing import printed
from arguendo_core.data.profile import CellKind, Profile
from arguendo_core.errors import InputError
from arguendo_core.formats.metrics import FlowStep
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountFlow, CountKinds
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.mechanism import Mechanism

_SHARE = 0.02  # of a budget, for each question
_Z = 1.96
_CHECK = (
    "Check the units and spellings in the study schema's `where`. A row whose criterion is unknown "
    "is left out too."
)
_TOO_FEW = f"fewer rows than the minimum group size meet the criteria. {_CHECK}"


def emptied(profiles: Mapping[str, Profile], spec: RunSpec) -> list[str]:
    """With exact sums: a warning of any sites that show no row left. If all do, the run stops."""
    sites = [site for site, profile in profiles.items() if profile.is_empty]
    if spec.epsilon or not (spec.study.where and sites):
        return []
    if len(sites) == len(profiles):
        raise InputError(_TOO_FEW)
    return [f"No row at {text.listed(sites)} meets the criteria. {_CHECK}"]


def check_group(federation: Federation) -> None:
    """With exact sums. Criteria can pick out a row or two, and even a count is then about those."""
    rows = federation.rows + federation.rows_held_out + federation.rows_incomplete
    if federation.spec.study.where and rows < federation.min_group:
        raise InputError(_TOO_FEW)


def notes(spec: RunSpec) -> Iterator[str]:
    if names := [repr(n) for n in spec.kept_out if spec.study.column(n)[1].type != "ignore"]:
        yield (
            f"Kept out, as a derivation ties them to the outcome: {', '.join(names)}. To use one "
            "that is known beforehand, name it in a formula, or under include in the guidance."
        )


def count(federation: Federation) -> None:
    """With exact sums: one round trip, if there are criteria."""
    if where := federation.spec.study.where:
        criteria = ["", *map(printed, where)]
        counts = federation.total(CountFlow(), Sums).whole("flow", 3, len(criteria)).T.tolist()
        for criterion, (rows, units, withheld) in zip(criteria, counts, strict=True):
            step = FlowStep(criterion=criterion, rows=None if withheld else rows)
            federation.flow.append((step, units))


def survey(federation: Federation, budget: Mechanism) -> None:
    """Under noise these questions come first, so that a slip in an expression costs little."""
    spec = federation.spec
    used = (*spec.outcome_columns, *federation.schema.by_name, spec.weights or "")
    if names := [name for name in guesses.guessed(spec.study, used) if not spec.is_apart(name)]:
        question = CountKinds(tuple(names), budget.spend(_SHARE), every_row=True)
        totals = federation.total(question, Sums)
        counts = totals.real("kinds", -1, len(CellKind))
        for name, own in zip(names, counts * (counts > CLEAR * totals.noise("kinds")), strict=True):
            if fault := guesses.fault(spec.study, name, own):
                raise InputError(f"{fault}. {_spent(budget)}")
    if spec.study.where:
        _count_with_noise(federation, budget)


def _count_with_noise(federation: Federation, budget: Mechanism) -> None:
    criteria = ["", *map(printed, federation.spec.study.where)]
    totals = federation.total(CountFlow(budget.spend(_SHARE)), Sums)
    leaving, noise = totals.real("leaving", len(criteria)), totals.noise("leaving")
    if leaving[-1] < FAINT * noise and leaving.max() > CLEAR * noise:
        raise InputError(
            "too few rows meet the criteria to show through the noise: most are left out by "
            f"{criteria[leaving.argmax() + 1]}. {_CHECK} {_spent(budget)}"
        )
    falling = np.maximum.accumulate(remaining(leaving).clip(0)[::-1])[::-1]
    for at, (criterion, left) in enumerate(zip(criteria, falling.tolist(), strict=True)):
        margin = math.ceil(_Z * noise * math.sqrt(len(criteria) - at))
        federation.flow.append((FlowStep(criterion=criterion, rows=round(left), margin=margin), 0))


def _spent(budget: Mechanism) -> str:
    return f"Looking took {1 - budget.left:.0%} of the run's budget."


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
