"""Runs a trial on the draws of a shape, and gathers what its entries read."""

import traceback
from dataclasses import dataclass, field

from arguendo import InputError
from support.secrets import secrets_from
from truth.r import MissingR
from truth.shapes import SHAPES
from truth.studies import Study
from truth.verdicts import judged


@dataclass
class Findings:
    """`readings` are by label, and then by draw. `read` has the entries that gave any."""

    readings: dict = field(default_factory=dict)
    errors: list = field(default_factory=list)
    read: set = field(default_factory=set)
    refusals: int = 0
    lacks_r: bool = False

    @property
    def verdicts(self):
        return {label: judged(readings) for label, readings in self.readings.items()}

    @property
    def faults(self):
        wrong = [f"{label}: {fault}" for label, v in self.verdicts.items() for fault in v.faults]
        return [*self.errors[:1], *wrong]


def findings(trial, shape, draws):
    found = Findings()
    for number in range(draws):
        try:
            # A run's noise follows from its draw, so that a fault can be had again.
            with secrets_from(f"{trial.name} {shape} {number}"):
                _read(trial, Study(shape, SHAPES[shape], number), found)
        except Exception:
            found.errors.append(f"draw {number} ended in {traceback.format_exc(-4)}")
    if found.refusals == draws:
        found.errors.append("every draw was refused")
    return found


def _read(trial, study, found):
    try:
        result = trial.run(study)
    except InputError:
        if not trial.may_refuse:
            raise
        found.refusals += 1
        return
    for entry in trial.entries:
        try:
            for reading in entry(study, result):
                by_draw = found.readings.setdefault(reading.label, {})
                assert study.number not in by_draw, f"two readings are called {reading.label}"
                by_draw[study.number] = reading
                found.read.add(entry)
        except MissingR:
            found.lacks_r = True
