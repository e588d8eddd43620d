"""The questions that validate a model of a number, a count or a time."""

from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.messages import Message
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction

# A sum of unknown size travels as two numbers, of which the first counts in these.
LIMB = 2**32


@dataclass(frozen=True)
class OutcomeScoring:
    models: tuple[RuleModel, ...]
    subgroups: tuple[Conjunction, ...]
    centre: float
    unit: float
    horizon: float
    cells: int

    @property
    def edges(self) -> Floats:
        """Of the finest bins of a row's place: close together near 0, and out to ±50."""
        return (np.sinh(np.linspace(-6, 6, self.cells - 1)) / 4).round(5)


@dataclass(frozen=True)
class RankOutcomes(Message):
    scoring: OutcomeScoring
    rho: float = 0
    around: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class RankedSet:
    kept: Integers
    means: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class ScoreOutcomes(Message):
    scoring: OutcomeScoring
    sets: tuple[RankedSet, ...]
    times: tuple[float, ...]
    gather: bool
    rho: float = 0
