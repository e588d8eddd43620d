"""Faults that the study's totals show, where no site could refuse its own table for them."""

from collections.abc import Iterable

from arguendo_coordinator.runs.discovery.surveyor import CLEAR, TRIFLE
from arguendo_coordinator.runs.federation import Federation
from arguendo_core.data import declared
from arguendo_core.data.profile import Profile
from arguendo_core.errors import InputError
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountEndings, CountRepeats
from arguendo_core.reading import endings, identifiers
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.totals import Total

# Of the budget. It is spent only once many rows are known to be left out.
_FOR_ENDINGS = 0.03


def possible_people(told: Iterable[Profile], spec: RunSpec) -> tuple[str, ...]:
    """Under noise, the headers that may say whose a row is, where the run leaves that open."""
    if spec.person or not spec.epsilon:
        return ()
    names = {column.name for profile in told for column in profile.columns}
    undeclared = (name for name in sorted(names) if not declared.kind_of(spec.study, name))
    return tuple(filter(identifiers.may_be_of_people, undeclared))


def check_repeats(columns: tuple[str, ...], total: Total, budget: Mechanism) -> None:
    totals = total(CountRepeats(columns, budget.spend(2 * TRIFLE)), Sums)
    for name, repeats in zip(columns, totals.real("repeats", len(columns)), strict=True):
        if repeats > max(CLEAR * totals.noise("repeats"), 0.5):
            raise InputError(f"column {name!r} {identifiers.repeat_advice(name)}.")


def check_endings(federation: Federation, budget: Mechanism) -> None:
    """Refuse a study of times whose rows were left out by their outcome."""
    if event := federation.spec.event:
        totals = federation.total(CountEndings(budget.spend(_FOR_ENDINGS)), Sums)
        counts, noise = totals.real("endings", 2, 4), totals.noise("endings")
        if fault := endings.fault(counts, federation.schema.target, event, noise):
            raise InputError(f"in the study as a whole, {fault}.")
