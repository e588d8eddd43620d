"""The questions of `sealed`, with or without noise. All are answered by sums over a site's rows.

A question's `rho` is what it spends of a privacy budget, and 0 where sums are exact.
"""

from dataclasses import dataclass
from typing import TypeAlias

from arguendo_core.arrays import Integers
from arguendo_core.data.expression import Expression
from arguendo_core.families.base import Family
from arguendo_core.families.fitting import Limits
from arguendo_core.families.risk_sets import RiskSets
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Vector
from arguendo_core.rules.rule import Rule

# The steps that make 1.0 in a question's weights, centres and scales.
WEIGHT_STEPS = 1024
# A site keeps the bins and slopes of so many fits apart, in each part of the outcome.
MOST_FITS = 256
# The edges between the bands in which residuals are counted by size, in units of their limit.
RESIDUAL_BANDS = tuple(2.0**power for power in range(-5, 10))


@dataclass(frozen=True)
class Binning:
    """The cells of one column: its missing values, then its intervals, or its named categories
    and all the others."""

    column: str
    thresholds: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    coarse: tuple[float, ...] = ()
    skipped: tuple[int, ...] = ()
    points: bool = False
    expression: Expression | None = None

    @property
    def size(self) -> int:
        return len(self.thresholds) * (2 if self.points else 1) + len(self.categories) + 2


@dataclass(frozen=True)
class NameSearch:
    """A step in finding a column's category names, from the starts of their hashes."""

    column: str
    prefixes: tuple[str, ...]
    lengths: tuple[int, ...] = ()


@dataclass(frozen=True)
class Histogram(Message):
    binnings: tuple[Binning, ...]
    searches: tuple[NameSearch, ...] = ()
    rho: float = 0
    fit: int = 0


@dataclass(frozen=True)
class SetBins(Message):
    binnings: tuple[Binning, ...]
    class_weights: tuple[float, ...] = ()
    fit: int = 0


@dataclass(frozen=True)
class Slope:
    """A linear term. `column` is a position in the binnings that were set.

    With an `expression` it is a slope over that, and the column is only one that this uses.
    """

    column: int
    low: float
    high: float
    reference: float
    unit: float
    shift: float | None = None
    expression: Expression | None = None
    fine: bool = False


@dataclass(frozen=True, eq=False)
class Predictor:
    """The model that a question is about, and how the site is to treat its rows."""

    terms: Integers
    weights: Integers
    family: Family
    slopes: tuple[Slope, ...] = ()
    every_row: bool = False
    site_ridge: float = 0
    limits: Limits | None = None
    within: bool = False
    fit: int = 0

    @property
    def risk_sets(self) -> RiskSets | None:
        """Those that span the sites, if the answer is to have the sums that refit them."""
        shared = self.every_row and not (self.within or self.site_ridge)
        return self.family.risk_sets if shared else None


@dataclass(frozen=True, eq=False)
class GradientHistogram(Message):
    predictor: Predictor
    parents: Integers
    probes: Integers
    counter_rules: int = 0
    curvature: bool = True
    rho: float = 0


@dataclass(frozen=True, eq=False)
class Objections(Message):
    counter_rules: tuple[Rule, ...] = ()
    vectors: tuple[Vector, ...] = ()


@dataclass(frozen=True, eq=False)
class Scaling:
    """How the terms' values are standardised, and how long a row of them may be."""

    centres: Integers
    scales: Integers
    radius: float
    curvature_share: float
    squares_share: float = 0
    intervals_share: float = 0


@dataclass(frozen=True, eq=False)
class GradientAndHessian(Message):
    predictor: Predictor
    candidates: Integers
    scaling: Scaling | None = None
    rho: float = 0
    tentative: bool = False


@dataclass(frozen=True, eq=False)
class Losses(Message):
    predictor: Predictor
    baseline_group: int = 0


@dataclass(frozen=True, eq=False)
class Residuals(Message):
    predictor: Predictor
    rho: float = 0
    bands: bool = False
    influence: tuple[float, ...] = ()
    products: bool = False
    spread: bool = False


@dataclass(frozen=True, eq=False)
class RuleCounts(Message):
    rules: Integers
    rho: float = 0
    fit: int = 0
    weighted: bool = False


@dataclass(frozen=True, eq=False)
class LevelCounts(Message):
    predictor: Predictor
    levels: Integers
    lots: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Trends(Message):
    predictor: Predictor
    pace: tuple[float, ...]
    products: bool = False


Query: TypeAlias = (
    Histogram
    | SetBins
    | GradientHistogram
    | GradientAndHessian
    | Losses
    | Residuals
    | RuleCounts
    | LevelCounts
    | Trends
)


def fit_of(question: Query) -> int:
    """The number of the fit whose bins and slopes a question is about."""
    return getattr(getattr(question, "predictor", question), "fit", 0)
