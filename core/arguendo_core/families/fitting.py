"""What a family is given while it is fitted, and what it gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.statistic import Statistic

if TYPE_CHECKING:
    from arguendo_core.families.base import Family

# The steps that make 1.0 in one row's part of an exact sum.
ROW_STEPS = 2**16
# The most times that a null fit is improved before the search starts from it.
NULL_PASSES = 4


def tallied(cells: Indices, size: int, weights: Floats | None) -> Statistic:
    """With exact sums: the rows in each of so many cells, as they are weighted."""
    if weights is None:
        return Statistic(np.bincount(cells, minlength=size))
    sums = np.rint(np.bincount(cells, weights, size) * ROW_STEPS)
    return Statistic(sums.astype(np.int64), steps=ROW_STEPS, bound=None)


@dataclass(frozen=True)
class Limits:
    """The longest that one row's gradient and curvature may be."""

    gradient: float
    curvature: float


@dataclass(frozen=True)
class Guess:
    """What is `expected` of any row, and the `unit` of a family's `misfits`."""

    expected: float
    unit: float


class Sums(Protocol):
    def real(self, name: str, *shape: int) -> Floats:
        """A statistic's total over the sites."""

    def noise(self, name: str) -> float:
        """The standard deviation of the noise on each of its entries, which may be 0."""


@dataclass(frozen=True)
class ResidualSums:
    """The totals of a family's `sums` over the `rows`, for a model with `freedom` fitted weights.

    `searched` says that a search chooses the terms. The model's predictions may already be
    known to add up to the targets, within a share `level_error`.
    """

    totals: Sums
    rows: int
    freedom: float
    min_group: int
    searched: bool
    level_error: float = math.inf

    @property
    def left(self) -> float:
        """The residuals' degrees of freedom."""
        return max(self.rows - self.freedom, self.rows / 10, 1)


class Study(Protocol):
    """The sites, as a family sees them while it looks for its null fit.

    `unit` is the target's unit of time, and `at` the time by which risks are wanted, if any. A run
    that `searches` will ask many questions.
    """

    target: str
    rows: int
    exact: bool
    weighted: bool
    searches: bool
    min_group: int
    unit: str | None
    at: float | None

    def class_counts(self) -> tuple[Floats, float]:
        """The rows of each class, as they are weighted, and the noise on each."""

    def distribution(self, column: str, least: float = 0) -> Distribution:
        """Of the target, the exposure or the entry.

        Under noise, about `least` times the noise of `residuals` lies between two thresholds.
        """

    def counts(self, columns: Sequence[str], points: Sequence[float]) -> Integers:
        """With exact sums: column × cell, the rows under the first point, at it, and so on.

        The event's name stands for the events' times.
        """

    def residuals(self, family: "Family", limits: Limits | None = None) -> ResidualSums:
        """The family's `sums` where every score is 0. Noise needs the `limits`."""


@dataclass(frozen=True, eq=False)
class Conditioned:
    """What makes a site's loss the one given its own outcomes' total, whatever its baseline.

    Its rows are taken under this `family`, with these predictions. `loss` adds to their total, and
    `curvature` multiplies the Hessian.
    """

    family: "Family"
    predicted: Floats
    loss: float = 0
    curvature: float = 1


@dataclass(frozen=True, eq=False)
class NullFit:
    """The fit with no terms: the `family`, under which every row has these `scores`.

    `loss` is its total, if that is known already. The rest says how the `bounded` derivatives
    behave there: a row's mean `curvature` in each channel, the gradient's variance over that, the
    residuals' `spread`, and how far the gradient's total may be from 0. A `rough` fit needs a
    Newton step before a search can start from it.
    """

    family: "Family"
    curvature: Floats
    scores: Floats = field(default_factory=lambda: np.zeros(1))
    loss: float | None = None
    dispersion: float = 1.0
    spread: float = 1.0
    error: float = 0.0
    rough: bool = False
