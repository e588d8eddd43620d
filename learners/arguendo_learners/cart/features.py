"""Columns as the ranks that scikit-learn is given, and its splits as tests on the columns.

scikit-learn compares in float32, where distinct doubles may be equal or infinite. Ranks are exact.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.table import Categories, Examples, Numbers
from arguendo_learners.thresholds import between

# A column with more categories than this is ranked, so that memory stays in step with the table.
_MOST_INDICATORS = 64

Tests: TypeAlias = tuple[Condition, Condition]


class Gap(NamedTuple):
    """A split of a node's ranks: `lowest` to `below` go low, and `above` to `highest` go high."""

    lowest: int
    below: int
    above: int
    highest: int
    low_is_larger: bool


@dataclass(frozen=True, eq=False)
class NumberFeature:
    """`levels` gives the value of each rank. NaN, if it occurs, is the first or the last.

    In an `open` feature one of each split's two tests passes a missing value.
    """

    column: str
    ranks: NDArray[np.integer]
    levels: list[float]
    open: bool

    def tests(self, gap: Gap) -> Tests:
        below, above = self.levels[gap.below], self.levels[gap.above]
        if math.isnan(below) or math.isnan(above):
            threshold = -math.inf if math.isnan(below) else math.inf
        else:
            threshold = between(below, above)
        low = math.isnan(self.levels[gap.lowest]) or (
            gap.low_is_larger and not math.isnan(self.levels[gap.highest])
        )
        return (
            Interval(self.column, high=threshold, missing=self.open and low),
            Interval(self.column, low=threshold, missing=self.open and not low),
        )


@dataclass(frozen=True, eq=False)
class CategoryFeature:
    """`levels` gives the category of each rank from 1; rank 0 is any other. None is missing."""

    column: str
    ranks: NDArray[np.integer] | NDArray[np.bool_]
    levels: list[str | None]
    open: bool

    def tests(self, gap: Gap) -> Tests:
        high = self.levels[gap.above - 1 : gap.highest]
        values, missing = frozenset(name for name in high if name is not None), None in high
        return (
            Values(self.column, values, negated=True, missing=self.open and not missing),
            Values(self.column, values, missing=missing),
        )


Feature: TypeAlias = NumberFeature | CategoryFeature


def features_of(examples: Examples, complete: bool) -> list[Feature]:
    """Those with the fewest ranks first. If `complete`, every split places missing values."""
    features: list[Feature] = []
    for name, cells in examples.table.columns.items():
        if isinstance(cells, Numbers):
            features += _of_numbers(name, cells, complete)
        else:
            features += _of_categories(name, cells, examples.labels, complete)
    return sorted(features, key=lambda feature: len(feature.levels))


def _of_numbers(name: str, cells: Numbers, complete: bool) -> list[NumberFeature]:
    values, ranks = np.unique(cells.values, return_inverse=True)
    levels = values.tolist()
    if not math.isnan(levels[-1]):
        return [NumberFeature(name, ranks, levels, complete)]
    return [
        NumberFeature(name, ranks, levels, True),
        NumberFeature(name, (ranks + 1) % len(levels), [math.nan, *levels[:-1]], True),
    ]


def _of_categories(
    name: str, cells: Categories, labels: Categories, complete: bool
) -> list[CategoryFeature]:
    names, codes = [None, *cells.names], cells.codes + 1
    sizes = np.bincount(codes)
    present, open_ = sizes.nonzero()[0], complete or bool(sizes[0])
    if len(present) <= _MOST_INDICATORS:
        return [CategoryFeature(name, codes == c, [names[c]], open_) for c in present.tolist()]
    # Ordered by the share of the commonest class: with two classes the best split is then a cut.
    hits = np.bincount(codes, labels.codes == np.bincount(labels.codes).argmax())
    order = present[np.argsort(hits[present] / sizes[present], kind="stable")]
    rank = np.zeros(len(names), dtype=np.intp)
    rank[order] = np.arange(1, len(order) + 1)
    return [CategoryFeature(name, rank[codes], [names[c] for c in order.tolist()], open_)]
