"""The questions that validate a model. docs/validation.md says what each one discloses."""

from dataclasses import dataclass

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.messages import Message
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.validation.risks import grid

SUM_STEPS = 2**16
LOGIT_STEPS = 2**8
FOLDS = 5


@dataclass(frozen=True)
class Scoring:
    models: tuple[RuleModel, ...]
    classes: tuple[int, ...]
    centres: tuple[float, ...]
    cells: int
    marks: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()
    subgroups: tuple[Conjunction, ...] = ()

    @property
    def gives_risks(self) -> bool:
        return all(model.weighted for model in self.models)

    def edges(self, view: int) -> Floats:
        """Of the finest bins for one of the `classes`."""
        return grid(self.centres[view], self.cells, np.array([*self.marks, *self.thresholds]))


@dataclass(frozen=True)
class RankRisks(Message):
    scoring: Scoring


@dataclass(frozen=True, eq=False)
class RiskBins:
    kept: Integers


@dataclass(frozen=True, eq=False)
class ScoreRisks(Message):
    scoring: Scoring
    binnings: tuple[RiskBins, ...] = ()
    rho: float = 0


@dataclass(frozen=True)
class BeginFold(Message):
    number: int
    left_out: tuple[str, ...] = ()
