"""Beam search for the next rule of the list."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from arguendo_core import bits
from arguendo_core.bits import Bits, Indices
from arguendo_core.data.conditions import Condition
from arguendo_core.data.table import Examples
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.bodies import narrowed
from arguendo_learners.cn2.evaluation import laplace
from arguendo_learners.histogram import Binned, Floats, Histogram

BEAM_WIDTH = 5
_MEMORY_BITS = 100_000_000  # of remembered row sets: with their steps, about 100 MB


class Refinement(NamedTuple):
    """One more test on some rows. No further test can lift `quality` above `bound`."""

    test: Condition
    rows: Bits
    quality: float
    bound: float


class Candidate(NamedTuple):
    body: Conjunction
    rows: Bits
    quality: float


# Whether a rule on these rows may join the list, given whether any test could still improve it.
Admits: TypeAlias = Callable[[Bits, bool], bool]


class Search:
    """The best steps from a set of rows depend on it alone, so later rules reuse them."""

    def __init__(self, examples: Examples, min_rows: int) -> None:
        self.binned = Binned(examples)
        self._table = examples.table
        self._classes = len(examples.labels.names)
        self._min_rows = min_rows
        self._known: dict[Bits, list[Refinement]] = {}
        self._categories: dict[int, tuple[Condition, Bits]] = {}

    def best(self, remaining: Bits, admits: Admits) -> Candidate | None:
        """The admitted body of most quality, and of those the shortest."""
        best, quality = None, 0.0
        beam = [Candidate(Conjunction(), remaining, 0.0)]
        while beam:
            # By rows, so that one set of tests in two orders takes one place in the beam.
            reached: dict[Bits, tuple[Conjunction, Refinement]] = {}
            for parent in beam:
                steps = self._steps(parent.rows)
                if not steps and parent.quality > quality and admits(parent.rows, False):
                    best, quality = parent, parent.quality
                for step in steps:
                    reached.setdefault(step.rows, (parent.body, step))
            ranked = sorted(reached.values(), key=lambda pair: -pair[1].quality)
            for body, step in ranked:
                if step.quality > quality and admits(step.rows, step.quality < step.bound):
                    best = Candidate(narrowed(body, step.test), step.rows, step.quality)
                    quality = step.quality
            hopeful = [(b, step) for b, step in ranked if step.bound > max(quality, step.quality)]
            beam = [
                Candidate(narrowed(body, step.test), step.rows, step.quality)
                for body, step in hopeful[:BEAM_WIDTH]
            ]
        return best

    def _steps(self, rows: Bits) -> list[Refinement]:
        if rows not in self._known:
            if len(self._known) * max(self._table.size, 2048) > _MEMORY_BITS:
                self._known.clear()
            self._known[rows] = self._specialise(rows) if self.binned.names else []
        return self._known[rows]

    def _specialise(self, rows: Bits) -> list[Refinement]:
        """The best test that leaves one class, and the best few that leave several."""
        node = Histogram(self.binned, bits.to_indices(rows))
        # The tests in order: each category, the low side of each cut, then the high sides.
        slots = (~node.numeric & (node.sizes < node.size)).nonzero()[0]
        counts, sizes = node.counts[:, slots], node.sizes[slots]
        cuts = node.cuts() if self.binned.has_numbers else None
        if cuts is not None:
            counts = np.concatenate([counts, cuts.counts, node.total - cuts.counts], axis=1)
            sizes = np.concatenate([sizes, cuts.sizes, node.size - cuts.sizes])

        top = counts.max(axis=0)
        quality = laplace(top, counts.sum(axis=0), self._classes)
        bound = laplace(top, top, self._classes)
        usable = (sizes >= self._min_rows) & (top > 0)
        pure = (usable & (quality == bound)).nonzero()[0]
        chosen = [int(pure[quality[pure].argmax()])] if len(pure) else []
        floor = quality[chosen[0]] if chosen else 0.0
        mixed = (usable & (quality < bound) & (bound > floor)).nonzero()[0]
        chosen += mixed[_highest(quality[mixed], BEAM_WIDTH)].tolist()

        steps = []
        for index in chosen:
            test: Condition
            if cuts is None or index < len(slots):
                test, passing = self._category(int(node.bins[slots[index]]))
            else:
                side, cut = divmod(index - len(slots), len(cuts.last))
                test = node.sides(int(cuts.last[cut]), bool(cuts.missing_low[cut]))[side]
                passing = self._table.passing(test)
            steps.append(Refinement(test, rows & passing, quality.item(index), bound.item(index)))
        return steps

    def _category(self, bin_: int) -> tuple[Condition, Bits]:
        if bin_ not in self._categories:
            test = self.binned.one_of(int(self.binned.column[bin_]), [bin_])
            self._categories[bin_] = test, self._table.passing(test)
        return self._categories[bin_]


def _highest(scores: Floats, count: int) -> Indices:
    """The positions of the highest scores, the earliest first among equals."""
    among = np.arange(len(scores))
    if len(scores) > 256:
        among = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
    return among[(-scores[among]).argsort(kind="stable")[:count]]
