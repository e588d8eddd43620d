"""Decision tables: the form in which models of any language are combined."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_coordinator.merging.space import Floats, Measure, Space
from arguendo_core.bits import Indices, Mask
from arguendo_core.rules.rule import Rule


@dataclass(frozen=True)
class BaseModel:
    """A site's rules, and rule × class counts. Where two rules overlap, the earlier decides.

    With a `default`, what no rule covers stays in the table, with that class and no examples.
    """

    rules: tuple[Rule, ...]
    counts: Floats
    learner: str
    default: str | None = None


@dataclass(frozen=True, eq=False)
class DecisionTable:
    """Rules that do not overlap: a region, a class and a count for each class in every row.

    `density` says how a rule's examples are taken to be spread inside its region.
    """

    space: Space
    density: Measure
    regions: Mask
    labels: Indices
    counts: Floats

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def examples(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    def holding(self, regions: Mask, labels: Indices, counts: Floats) -> DecisionTable:
        """Other rules in the same space."""
        return DecisionTable(self.space, self.density, regions, labels, counts)

    def take(self, rows: Indices | Mask) -> DecisionTable:
        return self.holding(self.regions[rows], self.labels[rows], self.counts[rows])

    def rules(self, classes: tuple[str, ...]) -> list[Rule]:
        pairs = zip(self.regions, self.labels.tolist(), strict=True)
        return [Rule(self.space.body(region), classes[label]) for region, label in pairs]

    def sample(self, rules: Indices, rng: np.random.Generator) -> NDArray[np.intp]:
        """Column × point: the slices of a random point in each of these rules' regions."""
        points = np.empty((len(self.space.axes), len(rules)), dtype=np.intp)
        for slices, (axis, span) in zip(points, self.space.axes, strict=True):
            # One running total over all the rules, of which each owns a stretch.
            totals = np.cumsum(self.regions[:, span] * self.density[span], dtype=np.int64)
            ends = np.append(0, totals[axis.size - 1 :: axis.size])
            draws = rng.integers(ends[rules], ends[rules + 1])
            slices[:] = totals.searchsorted(draws, side="right") % axis.size
        return points

    def classify(self, points: NDArray[np.intp]) -> Indices:
        """Each point's class, or -1 where no rule covers it."""
        inside = np.ones((len(self) + 1, points.shape[1]), dtype=np.bool_)
        for slices, (_, span) in zip(points, self.space.axes, strict=True):
            inside[:-1] &= self.regions[:, span][:, slices]
        return np.asarray(np.append(self.labels, -1)[inside.argmax(axis=0)])


def shared(counts: Floats, parents: Indices, sizes: Floats) -> Floats:
    """Each piece's part of its parent's counts, by its size: one size, or one for each class."""
    # The floor keeps a part defined where every piece has size zero.
    sizes = np.maximum(sizes[:, None] if sizes.ndim == 1 else sizes, 1e-300)
    totals = np.column_stack([np.bincount(parents, size, len(counts)) for size in sizes.T])
    return np.asarray(counts[parents] * (sizes / totals[parents]))
