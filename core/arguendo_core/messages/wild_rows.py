"""How an exact run finds its wild rows, and goes on without them."""

from dataclasses import dataclass

from arguendo_core.families.fitting import Guess
from arguendo_core.messages import Message
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.wild import BANDS

STRATEGIES = ("sealed", "validate")


@dataclass(frozen=True)
class Gauge:
    column: str
    centre: float
    unit: float
    fence: int = BANDS


@dataclass(frozen=True)
class Fences:
    gauges: tuple[Gauge, ...]
    guess: Guess | None = None
    guess_fence: int = BANDS
    model_fence: int = 0


@dataclass(frozen=True)
class CountMisfits(Message):
    fences: Fences
    models: tuple[RuleModel, ...]


@dataclass(frozen=True)
class LeaveOut(Message):
    fences: Fences
    models: tuple[RuleModel, ...]
