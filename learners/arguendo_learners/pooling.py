"""Pooling the categories of a column that has thousands, before a small model is learned.

Sorted by their own few rows, so many categories fit any classes, and a tree would split on them
first. So a category stands alone only if its classes differ from the rest by more than chance.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.bits import Indices
from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule

MANY = 64  # up to so many categories, each has rows enough and a rule can list them
_FALSE_DISCOVERIES = 0.2
_REST = ""  # no category has this key, and it sorts first


def induce_pooled(induce: Callable[[Examples], Sequence[Rule]], examples: Examples) -> list[Rule]:
    """Rules that treat the pooled categories as they treat unseen ones."""
    columns, kept = dict(examples.table.columns), {}
    for name, cells in columns.items():
        if isinstance(cells, Categories) and np.count_nonzero(np.bincount(cells.codes + 1)) > MANY:
            names = (_REST, *(cells.names[code] for code in _telling(cells, examples.labels)))
            codes = np.where(cells.codes < 0, -1, cells.recoded(names).clip(0))
            columns[name], kept[name] = Categories(codes, names), frozenset(names)
    if not kept:
        return list(induce(examples))
    rules = induce(replace(examples, table=Table(columns, examples.size, examples.table.terms)))
    return [Rule(_unpooled(rule.body, kept), rule.label) for rule in rules]


def _telling(cells: Categories, labels: Categories) -> Indices:
    """Benjamini and Hochberg's procedure, on Chernoff's bound for the most surprising class."""
    filled = cells.codes >= 0
    codes, classes = cells.codes[filled], labels.codes[filled]
    sizes, surprise = np.bincount(codes), 0.0
    for label in (present := np.unique(classes)):
        hits, share = np.bincount(codes, classes == label), np.mean(classes == label)
        divergence = sum(
            seen * np.log(np.maximum(seen, 1e-9) / np.maximum(expected, 1e-9))
            for seen, expected in ((hits, sizes * share), (sizes - hits, sizes * (1 - share)))
        )
        surprise = np.maximum(surprise, divergence)
    chances = len(present) * np.exp(-np.asarray(surprise))
    order = np.argsort(chances, kind="stable")
    allowed = _FALSE_DISCOVERIES * np.arange(1, len(order) + 1) / np.count_nonzero(sizes)
    passing = np.flatnonzero((chances[order] <= allowed) & (sizes[order] > 0))
    return np.sort(order[: passing.max(initial=-1) + 1])


def _unpooled(body: Body, kept: Mapping[str, frozenset[str]]) -> Body:
    def restored(test: Condition) -> Condition:
        if isinstance(test, Values) and _REST in test.values:
            return replace(test, values=kept[test.column] - test.values, negated=not test.negated)
        return test

    def conjunction(part: Conjunction) -> Conjunction:
        return Conjunction.of(map(restored, part.conditions))

    if isinstance(body, Remainder):
        return Remainder(conjunction(body.base), tuple(map(conjunction, body.exceptions)))
    return conjunction(body) if isinstance(body, Conjunction) else body
