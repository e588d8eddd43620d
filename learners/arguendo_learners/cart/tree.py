"""Fitting the tree, and reading its leaves as rules.

scikit-learn breaks ties with one random stream, so a single new row would reshuffle ties all over
the tree, and each changed rule would have to be debated again. Two things make a subtree depend on
its own rows alone. Each row's weight is nudged by an amount of its own, so that different
partitions do not tie. And of the features that give one partition, the first is always named.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from arguendo_core.bits import Indices
from arguendo_core.data.table import Examples
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.bodies import narrowed
from arguendo_learners.cart.features import Gap, Tests, features_of
from arguendo_learners.histogram import Binned, summable, weights_of

_Ranks: TypeAlias = NDArray[np.float32]


class _Fork(NamedTuple):
    feature: int
    gap: Gap
    low: int
    high: int


class Cart:
    def __init__(self, settings: LearnerSettings) -> None:
        self._settings = settings
        # The last tree's bodies, so that those that come back need not be built and hashed again.
        self._children: dict[tuple[Conjunction, Tests], list[Conjunction]] = {}

    def induce(self, examples: Examples) -> Sequence[Rule]:
        if not examples.size:
            return ()
        max_rules = self._settings.max_rules
        features = features_of(examples, complete=max_rules is not None)
        if not features or max_rules == 1:
            return (Rule(Conjunction(), Binned(examples).majority(np.arange(examples.size))),)
        ranks = np.array([feature.ranks for feature in features], dtype=np.float32).T
        labels, forks = _read(*self._fit(ranks, examples))

        rules = []
        earlier, self._children = self._children, {}
        stack = [(0, Conjunction())]
        while stack:
            node, body = stack.pop()
            if fork := forks.get(node):
                key = body, features[fork.feature].tests(fork.gap)
                low, high = self._children[key] = earlier.get(key) or [
                    narrowed(body, test) for test in key[1]
                ]
                stack += [(fork.high, high), (fork.low, low)]
            else:
                rules.append(Rule(body, examples.labels.names[labels[node]]))
        return tuple(rules)

    def _fit(self, ranks: _Ranks, examples: Examples) -> tuple[DecisionTreeClassifier, _Ranks]:
        """The tree, and the rows that had any weight in it."""
        seed, codes = self._settings.seed % 2**32, examples.labels.codes
        # Binary fractions, so that sums of them are exact and a pure node is seen to be pure.
        weights = 1 + np.floor(np.random.default_rng(seed).random(examples.size) * 2**14) / 2**26
        if (given := weights_of(examples)) is not None:
            counted = given > 0
            weights = summable(given / given.max() * weights)[counted]
            ranks, codes = ranks[counted], codes[counted]
        ranks = np.ascontiguousarray(ranks)
        model = DecisionTreeClassifier(
            min_samples_leaf=self._settings.min_rows,
            max_leaf_nodes=self._settings.max_rules,
            random_state=seed,
        )
        with warnings.catch_warnings():
            # A small site may well hold nearly as many classes as rows.
            warnings.filterwarnings("ignore", "The number of unique classes")
            return model.fit(ranks, codes, weights), ranks


def _read(model: DecisionTreeClassifier, ranks: _Ranks) -> tuple[list[int], dict[int, _Fork]]:
    """Each node's class, and the split of each node whose leaves do not all have one class."""
    tree, mixed = model.tree_, -1
    left, right = tree.children_left, tree.children_right
    labels = model.classes_[tree.value[:, 0].argmax(axis=1)]
    least, most = _leaf_ranges(ranks, model.apply(ranks, check_input=False), tree.node_count)
    for nodes in reversed(_inner_nodes_by_depth(left, right)):
        a, b = left[nodes], right[nodes]
        labels[nodes] = np.where(labels[a] == labels[b], labels[a], mixed)
        least[nodes], most[nodes] = np.minimum(least[a], least[b]), np.maximum(most[a], most[b])

    nodes = (labels == mixed).nonzero()[0]
    a, b = left[nodes], right[nodes]
    feature = ((most[a] < least[b]) | (most[b] < least[a])).argmax(axis=1)
    low, high = np.where(most[a, feature] < least[b, feature], (a, b), (b, a))
    bounds = np.array([end[side, feature] for side in (low, high) for end in (least, most)], int)
    larger = tree.n_node_samples[low] >= tree.n_node_samples[high]
    gaps = map(Gap, *bounds.tolist(), larger.tolist())
    forks = map(_Fork, feature.tolist(), gaps, low.tolist(), high.tolist())
    return labels.tolist(), dict(zip(nodes.tolist(), forks, strict=True))


def _leaf_ranges(ranks: _Ranks, leaf_of_row: Indices, nodes: int) -> tuple[_Ranks, _Ranks]:
    """Node × feature: the least and the greatest rank, filled in for the leaves."""
    order = leaf_of_row.argsort()
    leaves, starts = np.unique(leaf_of_row[order], return_index=True)
    least, most = np.zeros((2, nodes, ranks.shape[1]), dtype=np.float32)
    ranks = ranks[order]
    least[leaves] = np.minimum.reduceat(ranks, starts)
    most[leaves] = np.maximum.reduceat(ranks, starts)
    return least, most


def _inner_nodes_by_depth(left: Indices, right: Indices) -> list[Indices]:
    levels, nodes = [], np.zeros(1, dtype=np.intp)
    while len(nodes := nodes[left[nodes] >= 0]):
        levels.append(nodes)
        nodes = np.concatenate([left[nodes], right[nodes]])
    return levels
