"""Growing the tree, and growing again only what new examples change."""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from arguendo_core.bits import Indices
from arguendo_core.data.table import Examples
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_learners.base import LearnerSettings
from arguendo_learners.bodies import narrowed
from arguendo_learners.histogram import Binned
from arguendo_learners.id3.splits import Branching, best_split


class _Subtree(NamedTuple):
    size: int
    rules: list[Rule]


class Id3:
    """A node is named by its body, and what grows below it depends only on the rows that it covers.

    Examples are only ever appended, so a body that covers as many rows as before covers the same
    ones, and its subtree stands.
    """

    def __init__(self, settings: LearnerSettings) -> None:
        self._settings = settings
        self._grown: dict[Conjunction, _Subtree] = {}

    def induce(self, examples: Examples) -> Sequence[Rule]:
        self._grown.clear()
        return self.update(examples)

    def update(self, examples: Examples) -> Sequence[Rule]:
        if not examples.size:
            return ()
        binned = Binned(examples)
        min_rows, max_rules = self._settings.min_rows, self._settings.max_rules
        if max_rules is not None or binned.weights is not None:
            # A cap is shared by all subtrees, and weights are rounded by their total.
            self._grown.clear()
        if max_rules is not None:
            splits = _best_first(binned, min_rows, max_rules)
            return self._rules(binned, lambda body, _: splits.get(body))
        rules = self._rules(binned, lambda _, rows: best_split(binned, rows, min_rows, False))
        if len(self._grown) > 16 * len(rules) + 4096:  # mostly subtrees that were replaced
            self._grown.clear()
        return rules

    def _rules(
        self, binned: Binned, split_of: Callable[[Conjunction, Indices], Branching | None]
    ) -> tuple[Rule, ...]:
        """Walk the tree depth first, on a stack of our own: it can be as deep as it has rows."""
        rules: list[Rule] = []
        # A node comes off the stack a second time, with the position of its first rule.
        stack: list[tuple[Conjunction, Indices, int | None]]
        stack = [(Conjunction(), np.arange(len(binned.labels)), None)]
        while stack:
            body, rows, first = stack.pop()
            if first is not None:
                label = rules[first].label
                if all(rules[at].label == label for at in range(first, len(rules))):
                    rules[first:] = [Rule(body, label)]
                self._grown[body] = _Subtree(len(rows), rules[first:])
            elif (known := self._grown.get(body)) and known.size == len(rows):
                rules += known.rules
            elif split := split_of(body, rows):
                stack.append((body, rows, len(rules)))
                stack += [(narrowed(body, test), part, None) for test, part in split.branches[::-1]]
            else:
                rule = Rule(body, binned.majority(rows))
                rules.append(known.rules[0] if known and known.rules == [rule] else rule)
                self._grown[body] = _Subtree(len(rows), rules[-1:])
        return tuple(rules)


def _best_first(binned: Binned, min_rows: int, max_rules: int) -> dict[Conjunction, Branching]:
    """The splits of a tree that always splits the leaf of most gain next."""
    splits: dict[Conjunction, Branching] = {}
    waiting: list[tuple[float, int, int, Conjunction, Branching]] = []
    leaves = [(Conjunction(), np.arange(len(binned.labels)))]
    while len(splits) + 1 < max_rules:
        for side, (body, rows) in enumerate(leaves):
            if split := best_split(binned, rows, min_rows, True):
                heapq.heappush(waiting, (-split.gain, len(splits), side, body, split))
        if not waiting:
            break
        *_, body, split = heapq.heappop(waiting)
        splits[body] = split
        leaves = [(narrowed(body, test), rows) for test, rows in split.branches]
    return splits
