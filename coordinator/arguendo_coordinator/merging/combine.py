"""Combine rules: create them by intersection, resolve conflicts, and keep to the cap."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from arguendo_coordinator.merging.space import Floats
from arguendo_coordinator.merging.table import DecisionTable, shared
from arguendo_core.bits import Indices, Mask
from arguendo_core.settings.merge import Conflicts


@dataclass(frozen=True, eq=False)
class Pairs:
    """The rules of a combined table: rule `left[i]` of `first` meets `right[i]` of `second`."""

    first: DecisionTable
    second: DecisionTable
    left: Indices
    right: Indices
    counts: Floats

    @property
    def conflicts(self) -> Mask:
        return np.asarray(self.first.labels[self.left] != self.second.labels[self.right])

    def by_greater(self, first: Floats, second: Floats) -> Indices:
        """The class of the parent with the greater figure. A tie goes to the first table."""
        wins = first[self.left] >= second[self.right]
        return np.where(wins, self.first.labels[self.left], self.second.labels[self.right])


def share_counts(
    first: DecisionTable, second: DecisionTable, left: Indices, right: Indices, sizes: Floats
) -> Floats:
    """Each parent shares its examples among its children, so each class's total is conserved.

    Sharing by size alone lets a coarse rule blur what the other table tells apart. So that is only
    a first estimate of where each class lies, by which the parents share their examples again.
    """
    estimate = shared(first.counts, left, sizes) + shared(second.counts, right, sizes)
    return shared(first.counts, left, estimate) + shared(second.counts, right, estimate)


def create_rules(first: DecisionTable, second: DecisionTable) -> Pairs:
    """Every pair of rules that overlap."""
    space, density = first.space, first.density
    overlaps = space.overlaps(first.regions, second.regions, density)
    left, right = np.nonzero(overlaps)
    sizes = overlaps[left, right] * space.volumes(first.regions, density)[left]
    return Pairs(first, second, left, right, share_counts(first, second, left, right, sizes))


def by_examples(pairs: Pairs) -> Indices:
    return pairs.by_greater(pairs.first.examples, pairs.second.examples)


def by_volume(pairs: Pairs) -> Indices:
    space = pairs.first.space
    first, second = (space.volumes(t.regions, space.geometry) for t in (pairs.first, pairs.second))
    return pairs.by_greater(first, second)


def by_votes(pairs: Pairs) -> Indices:
    """Every example that any table so far has placed in the region votes for its class."""
    return _elected(pairs.counts, pairs.first.labels[pairs.left])


def _elected(votes: Floats, incumbents: Indices) -> Indices:
    """The class with most votes. A tie, to within rounding, goes to the incumbent."""
    held = votes[np.arange(len(votes)), incumbents] >= votes.max(axis=1) * (1 - 1e-9)
    return np.where(held, incumbents, votes.argmax(axis=1))


Resolver = Callable[[Pairs], Indices]
RESOLVERS: Mapping[Conflicts, Resolver] = {
    "votes": by_votes,
    "examples": by_examples,
    "volume": by_volume,
}


def resolve_conflicts(pairs: Pairs, resolver: Resolver) -> Indices:
    return np.where(pairs.conflicts, resolver(pairs), pairs.first.labels[pairs.left])


def _purity(counts: Floats) -> Floats:
    """The number of examples, less their Gini impurity."""
    return np.asarray((counts**2).sum(axis=1) / np.maximum(counts.sum(axis=1), 1e-300))


def within_cap(pairs: Pairs, labels: Indices, cap: int, voting: bool) -> DecisionTable:
    """The pairs as a table. Where they are too many, some rules of the first table stay whole.

    The rules that are cut are those whose pieces separate the classes best, for each rule added.
    One that stays whole takes its pieces' counts, so no region and no example is lost, and the
    class that most of those examples vote for or, without `voting`, were given.
    """
    first, left = pairs.first, pairs.left
    parents, starts, pieces = np.unique(left, return_index=True, return_counts=True)
    counts = np.add.reduceat(pairs.counts, starts)
    whole = np.zeros(len(parents), dtype=np.bool_)
    votes = pairs.counts
    if not voting:
        votes = np.eye(counts.shape[1])[labels] * pairs.counts.sum(axis=1, keepdims=True)
    totals = np.add.reduceat(votes, starts)
    if len(left) > cap:
        gain = np.add.reduceat(_purity(votes), starts) - _purity(totals)
        order = np.argsort(-gain / np.maximum(pieces - 1, 1), kind="stable")
        whole[order] = len(parents) + np.cumsum(pieces[order] - 1) > cap
        whole &= pieces > 1
    cut, kept = ~np.repeat(whole, pieces), first.take(parents[whole])
    regions = first.regions[left[cut]] & pairs.second.regions[pairs.right[cut]]
    return first.holding(
        np.vstack([regions, kept.regions]),
        np.concatenate([labels[cut], _elected(totals[whole], kept.labels)]),
        np.vstack([pairs.counts[cut], counts[whole]]),
    )
