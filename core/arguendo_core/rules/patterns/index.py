"""Finding the terms that a pattern subsumes without trying each one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from arguendo_core import bits
from arguendo_core.bits import Bits, Indices
from arguendo_core.data.feature_term import Term
from arguendo_core.rules.patterns.algebra import size, subsumes


def _as_bits(rows: Sequence[int]) -> Bits:
    """`rows` ascend, and may repeat."""
    if len(rows) > 64:
        return bits.from_indices(np.array(rows), rows[-1] + 1)
    found = 0
    for row in rows:
        found |= 1 << row
    return found


class Place:
    """Every node that one path of features leads to, with the row that it belongs to.

    Each view is built when first asked for, and catches up with nodes added since.
    """

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.nodes: list[Term] = []
        self._children: dict[str, Place] = defaultdict(Place)
        self._by_sort: dict[tuple[str, ...], Bits] = {}
        self._crowded = 0
        self._numbers = np.empty(0, dtype=np.intp), np.empty(0, dtype=np.float64)
        self._descended = self._classified = self._measured = 0

    def children(self) -> dict[str, Place]:
        start, self._descended = self._descended, len(self.nodes)
        for position in range(start, self._descended):
            row = self.rows[position]
            for name, members in self.nodes[position].features:
                child = self._children[name]
                child.nodes += members
                child.rows += [row] * len(members)
        return self._children

    def by_sort(self) -> dict[tuple[str, ...], Bits]:
        """The rows that have a node of each sort here, or of a sort under it."""
        start, self._classified = self._classified, len(self.nodes)
        if start < self._classified:
            rows = self.rows
            grouped = defaultdict(list)
            for row, node in zip(rows[start:], self.nodes[start:], strict=True):
                grouped[node.sort].append(row)
            for sort, members in grouped.items():
                found = _as_bits(members)
                for depth in range(len(sort) + 1):
                    self._by_sort[sort[:depth]] = self._by_sort.get(sort[:depth], 0) | found
            later = range(max(start, 1), len(rows))
            self._crowded |= _as_bits([rows[i] for i in later if rows[i] == rows[i - 1]])
        return self._by_sort

    def crowded(self) -> Bits:
        """The rows that have more than one node here."""
        self.by_sort()
        return self._crowded

    def numbers(self) -> tuple[Indices, NDArray[np.float64]]:
        """The row and the value of each number here."""
        start, self._measured = self._measured, len(self.nodes)
        if fresh := [i for i in range(start, self._measured) if self.nodes[i].bounds]:
            rows, values = self._numbers
            self._numbers = (
                np.append(rows, [self.rows[i] for i in fresh]),
                np.append(values, [self.nodes[i].bounds[0] for i in fresh]),
            )
        return self._numbers

    def between(self, least: float, greatest: float) -> Bits:
        rows, values = self.numbers()
        if not len(rows):
            return 0
        return bits.from_indices(rows[(least <= values) & (values <= greatest)], self.rows[-1] + 1)

    def walk(self) -> Iterator[Place]:
        """This place and all under it, in the order of their paths."""
        pending = [self]
        while pending:
            place = pending.pop()
            yield place
            children = place.children()
            pending += [children[name] for name in sorted(children, reverse=True)]


class TermIndex:
    """Examples, whose numbers are single values, indexed by path and sort."""

    def __init__(self, terms: Iterable[Term] = ()) -> None:
        self.root = Place()
        self._sizes = np.empty(0, dtype=np.intp)
        self.extend(terms)

    def extend(self, terms: Iterable[Term]) -> None:
        self.root.nodes += terms
        self.root.rows += range(len(self.root.rows), len(self.root.nodes))

    def sizes(self) -> Indices:
        if fresh := self.root.nodes[len(self._sizes) :]:
            self._sizes = np.append(self._sizes, [size(term) for term in fresh])
        return self._sizes

    def subsumed_by(self, pattern: Term, among: Bits) -> Bits:
        rows, doubtful = _filter(pattern, self.root, among)
        if doubtful := doubtful & rows:
            for row in bits.to_indices(doubtful).tolist():
                if not subsumes(pattern, self.root.nodes[row]):
                    rows ^= 1 << row
        return rows

    def any_subsumed_by(self, pattern: Term, among: Bits) -> bool:
        rows, doubtful = _filter(pattern, self.root, among)
        terms = self.root.nodes
        return bool(rows & ~doubtful) or any(
            subsumes(pattern, terms[row]) for row in bits.to_indices(rows).tolist()
        )


def _filter(pattern: Term, place: Place, rows: Bits) -> tuple[Bits, Bits]:
    """The rows that meet each requirement separately, and those for which that is not enough.

    It is not enough where two requirements could be met by different members of a set when one
    member must meet both, or by the same member when two are needed.
    """
    rows &= place.by_sort().get(pattern.sort, 0)
    if rows and pattern.bounds:
        rows &= place.between(*pattern.bounds)
    requirements = bool(pattern.sort) + bool(pattern.bounds) + len(pattern.features)
    doubtful = place.crowded() if requirements > 1 else 0
    for name, members in pattern.features:
        for member in members:
            child = place.children().get(name) if rows else None
            if child is None:
                return 0, 0
            if len(members) > 1:
                rows &= child.crowded()
                doubtful = rows
            rows, below = _filter(member, child, rows)
            doubtful |= below
    return rows, doubtful
