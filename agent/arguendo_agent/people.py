"""Each person counts as one: with k rows at the site, each of them weighs 1/k.

A person then adds a convex mix of what their rows would add, which is no longer than the longest
of those. So a statistic's sensitivity for one row is also its sensitivity for one person.

Rows that are periods of follow-up are instead capped at a public number for each person, and count
in full. The sensitivity is then so many times that of one row.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from arguendo_agent.disclosure.derivation import words
from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices
from arguendo_core.data.table import Categories, Examples
from arguendo_core.messages import Message
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.residues import Words
from arguendo_core.statistics.statistic import SLACK, Statistic

# Steps are made so fine that rounding adds at most this share to a sensitivity.
_ROUNDING = 2**-10


class People:
    """Whose each of a table's rows is. `groups` has, by k, the rows of the people with k rows."""

    def __init__(self, keys: Categories, ids: Integers) -> None:
        self._keys, self._ids, self._periods = keys, ids, 1
        sizes = np.bincount(keys.codes + 1)[keys.codes + 1]
        sizes[keys.codes < 0] = 0
        # There is always one group, so that a table with no rows is answered like any other.
        self.groups: dict[int, Indices] = {
            k: np.flatnonzero(sizes == k) for k in sorted({1, *sizes.tolist()} - {0})
        }

    def sizes(self) -> Integers:
        """Each person's rows."""
        sizes = np.bincount(self._keys.codes + 1)[1:]
        return sizes[sizes > 0]

    def _in_order(self, entries: Floats) -> Indices:
        """The rows that have a person: person by person, and each one's by entry."""
        order = np.lexsort((entries, self._keys.codes))
        return order[self._keys.codes[order] >= 0]

    def dependent(self, outcomes: Floats) -> int:
        """How many have several events, or periods that overlap. `outcomes` are every row's."""
        order = self._in_order(outcomes[2])
        (times, endings, entries), codes = outcomes[:, order], self._keys.codes[order]
        tied = (codes[1:] == codes[:-1]) & ((entries[1:] < times[:-1]) | (endings[:-1] == 1))
        return len(np.unique(codes[1:][tied]))

    def cap(self, periods: int, entries: Floats) -> None:
        """From now on each person's first so many rows count, each in full."""
        order = self._in_order(entries)
        codes = self._keys.codes[order]
        first = order[np.arange(len(order)) - np.searchsorted(codes, codes) < periods]
        self.groups, self._periods = {1: np.sort(first)}, periods

    def answer(self, answers: Mapping[int, Message | Draft]) -> Message | Draft:
        """That for all the people, from that for each group."""
        return weighed(answers, self._periods)

    def coins(self, key: bytes, examples: Examples) -> Words:
        """For each of the table's examples, its person's coin."""
        codes = self._keys.codes[np.isin(self._ids, examples.ids)]
        return words(key, len(self._keys.names) + 1)[codes]

    def in_group(self, k: int, examples: Examples) -> Examples:
        return examples.take(np.flatnonzero(np.isin(examples.ids, self._ids[self.groups[k]])))


def weighed(answers: Mapping[int, Message | Draft], rows: int = 1) -> Message | Draft:
    """The sum of the answers, each over its key. Only their statistics differ.

    What one person has in them may then add up to so many whole `rows`.
    """
    first = answers[1]
    if not isinstance(first, Draft):
        return first
    figures = {}
    for name in first.figures:
        parts = {k: own.figures[name] for k, own in answers.items() if isinstance(own, Draft)}
        if statistics := {k: part for k, part in parts.items() if isinstance(part, Statistic)}:
            figures[name] = _mixed(statistics, rows)
    return replace(first, figures=figures)


def _mixed(parts: Mapping[int, Statistic], rows: int) -> Statistic:
    """The exact sum of the values over k, rounded once: which can move each entry by one step."""
    like = parts[1]
    if not like.sensitivity:  # the exit refuses it
        return like
    rounding = math.sqrt(like.values.size)
    finer = max(math.ceil(rounding / (_ROUNDING * like.sensitivity)), 1)
    common = math.lcm(*parts)
    total = sum(part.values.astype(object) * (finer * common // k) for k, part in parts.items())
    return replace(
        like,
        values=np.asarray((2 * total + common) // (2 * common), np.int64),
        steps=like.steps * finer,
        bound=like.bound and like.bound * finer * rows + 1,
        sensitivity=(like.sensitivity * finer * rows + rounding) * SLACK,
    )
