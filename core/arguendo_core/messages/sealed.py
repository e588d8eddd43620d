"""The messages of `sealed`. docs/sealed.md says what each one discloses."""

from dataclasses import dataclass
from typing import TypeAlias

from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Integers, Vector, figure
from arguendo_core.rules.rule import Rule

# How many steps make 1.0.
WEIGHT_STEPS = 1024
SURVEY_STEPS = 32
MOMENT_STEPS = 256


@dataclass(frozen=True)
class Terms:
    column: str
    thresholds: tuple[float, ...] = ()
    coarse: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Canvass(Message):
    pass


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


Question: TypeAlias = Canvass | Convene | Survey | Weigh | Trial | Census
