"""The questions of `sealed` under noise. Each spends its `rho`, and is answered by `Sums`.

A question holds all that its answer depends on, so a site keeps nothing between questions.
docs/differential-privacy.md bounds what one row can do to each answer.
"""

from dataclasses import dataclass
from typing import TypeAlias

from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers
from arguendo_core.rules.rule import Conjunction

# How many steps make 1.0 in a question's weights, centres and scales.
QUESTION_STEPS = 1024


@dataclass(frozen=True)
class Binning:
    column: str
    thresholds: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    skipped: tuple[int, ...] = ()


@dataclass(frozen=True)
class Slope:
    column: str
    low: float
    high: float
    reference: float
    shift: float | None = None


@dataclass(frozen=True)
class Regressor:
    body: Conjunction = Conjunction()  # noqa: RUF009 - it is frozen
    slope: Slope | None = None


@dataclass(frozen=True)
class NullFit:
    centre: float = 0
    unit: float = 1
    rate: float = 1
    times: tuple[float, ...] = ()
    hazards: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Predictor:
    features: tuple[Regressor, ...]
    weights: Integers
    gradient_limit: float
    curvature_limit: float
    null: NullFit = NullFit()


@dataclass(frozen=True)
class CountBins(Message):
    rho: float
    binnings: tuple[Binning, ...]


@dataclass(frozen=True)
class CountRules(Message):
    rho: float
    bodies: tuple[Conjunction, ...]


@dataclass(frozen=True, eq=False)
class Screen(Message):
    rho: float
    predictor: Predictor
    binnings: tuple[Binning, ...]
    parents: tuple[Conjunction, ...]
    curvature: bool


@dataclass(frozen=True, eq=False)
class Differentiate(Message):
    rho: float
    predictor: Predictor
    centres: Integers
    scales: Integers
    radius: float
    curvature_share: float = 0.3


@dataclass(frozen=True, eq=False)
class CountEvents(Message):
    rho: float
    predictor: Predictor


@dataclass(frozen=True, eq=False)
class SumClipped(Message):
    rho: float
    predictor: Predictor


NoisyQuestion: TypeAlias = (
    CountBins | CountRules | CountEvents | SumClipped | Screen | Differentiate
)
