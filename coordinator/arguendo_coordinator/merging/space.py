"""The decision space, cut into slices at every threshold and category that a rule names.

A region is then a row of booleans, one for each slice of each column, and intersection is `&`.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from arguendo_core import text
from arguendo_core.bits import Mask
from arguendo_core.data.conditions import Condition, Interval, Values
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.rules.rule import Conjunction, Rule

Floats: TypeAlias = NDArray[np.float64]
# Each slice's share of its column, in whole steps. Sums of these are exact in any order, so a
# result does not depend on how the linear algebra library divides its work.
Measure: TypeAlias = NDArray[np.float32]

MISSING_SHARE = 0.02
_STEPS = 2**22


@dataclass(frozen=True)
class NumberAxis:
    """Slice i is `edges[i] < value <= edges[i + 1]`, and the last slice is the missing value."""

    column: str
    edges: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges)

    def slices(self, condition: Condition) -> Mask:
        assert isinstance(condition, Interval)
        mask = np.zeros(self.size, dtype=np.bool_)
        low, high = (bisect_right(self.edges, end) - 1 for end in (condition.low, condition.high))
        mask[low:high], mask[-1] = True, condition.missing
        return mask

    def condition(self, slices: Mask) -> Condition:
        inside = np.flatnonzero(slices[:-1])
        low, high = (inside[0], inside[-1] + 1) if len(inside) else (0, 0)
        return Interval(self.column, self.edges[low], self.edges[high], bool(slices[-1]))

    def lengths(self, settings: ColumnSettings) -> Floats:
        """Without a range, the two outer slices are as long as the inner ones are on average."""
        cuts = np.array(self.edges[1:-1])
        if settings.range is not None:
            low, high = settings.range
            cuts = np.array([low, *cuts.clip(low, high), high])
        elif len(cuts) < 2:
            return np.ones(len(cuts) + 1)
        lengths = np.diff(cuts / np.abs(cuts).max())
        return lengths if settings.range else np.pad(lengths, 1, mode="mean")


@dataclass(frozen=True)
class CategoryAxis:
    """One slice for each name, one for any other category, and one for the missing value."""

    column: str
    names: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.names) + 2

    def slices(self, condition: Condition) -> Mask:
        assert isinstance(condition, Values)
        named = [(name in condition.values) != condition.negated for name in self.names]
        return np.array([*named, condition.negated, condition.missing])

    def condition(self, slices: Mask) -> Condition:
        *named, other, missing = slices.tolist()
        values = (name for name, inside in zip(self.names, named, strict=True) if inside != other)
        return Values(self.column, frozenset(values), other, missing)

    def lengths(self, settings: ColumnSettings) -> Floats:
        """The other categories count as one, or as many as the study lists and no rule names."""
        others = set(map(text.key, settings.aliases)).difference(self.names)
        return np.array([1.0] * len(self.names) + [max(len(others), 1)])


Axis: TypeAlias = NumberAxis | CategoryAxis


def in_steps(shares: Floats) -> Measure:
    """No slice gets nothing, so that a region has a measure exactly when it is not empty."""
    return np.asarray(np.maximum(np.rint(shares / shares.sum() * _STEPS), 1), dtype=np.float32)


class Space:
    """`axes` gives each tested column's place in a region. `geometry` measures volume."""

    def __init__(self, rules: Iterable[Rule], study: StudySchema) -> None:
        edges: dict[str, set[float]] = defaultdict(lambda: {-math.inf, math.inf})
        names: dict[str, set[str]] = defaultdict(set)
        for condition in {condition for rule in rules for condition in rule.conditions()}:
            if isinstance(condition, Interval):
                edges[condition.column] |= {condition.low, condition.high}
            else:
                names[condition.column] |= condition.values
        axes: list[Axis] = [NumberAxis(c, tuple(sorted(found))) for c, found in edges.items()]
        axes += [CategoryAxis(c, tuple(sorted(found))) for c, found in names.items()]
        self.axes: list[tuple[Axis, slice]] = []
        self.size = 0
        for axis in sorted(axes, key=lambda axis: axis.column):
            self.axes.append((axis, slice(self.size, self.size + axis.size)))
            self.size += axis.size
        self._by_column = {axis.column: (axis, span) for axis, span in self.axes}
        self._starts = np.array([span.start for _, span in self.axes], dtype=np.intp)
        self.geometry: Measure = np.empty(self.size, dtype=np.float32)
        for axis, span in self.axes:
            lengths = axis.lengths(study.column(axis.column)[1])
            shares = np.append(lengths / lengths.sum() * (1 - MISSING_SHARE), MISSING_SHARE)
            self.geometry[span] = in_steps(shares)

    def region(self, body: Conjunction) -> Mask:
        region = np.ones(self.size, dtype=np.bool_)
        for condition in body.conditions:
            axis, span = self._by_column[condition.column]
            region[span] = axis.slices(condition)
        return region

    def body(self, region: Mask) -> Conjunction:
        return Conjunction.of(axis.condition(region[span]) for axis, span in self.axes)

    def occupied(self, regions: Mask) -> Mask:
        """Whether each region holds any point."""
        sides = np.logical_or.reduceat(regions, self._starts, axis=-1)
        return np.asarray(sides.all(axis=-1))

    def volumes(self, regions: Mask, measure: Measure) -> Floats:
        """Each region's share of the whole space."""
        volumes = np.ones(len(regions))
        for _, span in self.axes:
            volumes *= (regions[:, span] @ measure[span]).astype(np.float64) / measure[span].sum()
        return volumes

    def overlaps(self, regions: Mask, others: Mask, measure: Measure) -> Floats:
        """Region × other: the share of the region that lies inside the other."""
        shares = np.ones((len(others), len(regions)))
        for _, span in self.axes:
            testing = np.flatnonzero(~others[:, span].all(axis=1))
            if len(testing):
                weighed = regions[:, span] * measure[span]
                common = others[testing, span].astype(np.float32) @ weighed.T
                shares[testing] *= common / weighed.sum(axis=1, dtype=np.float64)
        return shares.T
