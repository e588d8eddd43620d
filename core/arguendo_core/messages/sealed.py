"""The messages of `sealed`. docs/sealed.md says what each one discloses."""

from dataclasses import dataclass
from typing import TypeAlias

from arguendo_core.messages import Message
from arguendo_core.messages.outcomes import Gauge, SetLoss, SumResiduals
from arguendo_core.messages.statistics import Integers, Vector, figure
from arguendo_core.rules.rule import Rule

# How many steps make 1.0.
WEIGHT_STEPS = 1024
SURVEY_STEPS = 32
MOMENT_STEPS = 256
ROW_STEPS = 65536


@dataclass(frozen=True)
class Terms:
    column: str
    thresholds: tuple[float, ...] = ()
    coarse: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ramp:
    """A linear term. `column` is a position in the agreed terms."""

    column: int
    low: float
    high: float
    reference: float
    unit: float
    shift: float | None = None


@dataclass(frozen=True)
class Canvass(Message):
    round_first: bool = False


@dataclass(frozen=True, eq=False)
class Vocabulary(Message):
    terms: tuple[Terms, ...]
    class_counts: Integers = figure()
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True)
class ListCategories(Message):
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Convene(Message):
    terms: tuple[Terms, ...]
    class_weights: tuple[float, ...]
    signed: bool = False


@dataclass(frozen=True, eq=False)
class Sample(Message):
    squares: Integers = figure()
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True, eq=False)
class Survey(Message):
    model: Integers
    weights: Integers
    parents: Integers
    probes: Integers
    objections: int
    site_ridge: float = 0


@dataclass(frozen=True)
class CounterRule:
    rule: Rule


@dataclass(frozen=True, eq=False)
class Objections(Message):
    histograms: Integers = figure()
    totals: Integers = figure()
    counter_rules: tuple[CounterRule, ...] = ()
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True, eq=False)
class Weigh(Message):
    rules: Integers
    weights: Integers
    every_row: bool = False
    ramps: tuple[Ramp, ...] = ()
    site_ridge: float = 0


@dataclass(frozen=True, eq=False)
class Moments(Message):
    support: Integers = figure()
    gradient: Integers = figure()
    curvature: Integers = figure()
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True, eq=False)
class Trial(Message):
    rules: Integers
    weights: Integers
    every_row: bool = False
    site_ridge: float = 0
    tell_baseline: bool = False


@dataclass(frozen=True, eq=False)
class Losses(Message):
    losses: Integers = figure()
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True, eq=False)
class Census(Message):
    rules: Integers


@dataclass(frozen=True, eq=False)
class Counts(Message):
    counts: Integers = figure()
    vectors: tuple[Vector, ...] = ()


Question: TypeAlias = (
    Canvass | Convene | Survey | Weigh | Trial | Census | Gauge | SetLoss | SumResiduals
)
