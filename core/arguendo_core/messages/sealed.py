"""The messages of `sealed`. docs/sealed.md says what each one discloses.

Every array in a reply holds fixed-point integers, in a layout that the question alone decides, and
a site that must stay silent on an entry puts 0 there. The coordinator uses only the sum of each
array over the sites, so the arrays could be masked.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.messages import Message
from arguendo_core.rules.rule import Rule

Integers: TypeAlias = NDArray[np.int64]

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
    class_counts: Integers


@dataclass(frozen=True)
class Convene(Message):
    terms: tuple[Terms, ...]
    class_weights: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Sample(Message):
    squares: Integers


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
    histograms: Integers
    totals: Integers
    counter_rules: tuple[CounterRule, ...]


@dataclass(frozen=True, eq=False)
class Weigh(Message):
    rules: Integers
    weights: Integers
    every_row: bool = False


@dataclass(frozen=True, eq=False)
class Moments(Message):
    support: Integers
    gradient: Integers
    curvature: Integers


@dataclass(frozen=True, eq=False)
class Trial(Message):
    rules: Integers
    weights: Integers
    every_row: bool = False


@dataclass(frozen=True, eq=False)
class Losses(Message):
    losses: Integers


@dataclass(frozen=True, eq=False)
class Census(Message):
    rules: Integers


@dataclass(frozen=True, eq=False)
class Counts(Message):
    counts: Integers


Question: TypeAlias = Canvass | Convene | Survey | Weigh | Trial | Census
Answer: TypeAlias = Vocabulary | Sample | Objections | Moments | Losses | Counts
