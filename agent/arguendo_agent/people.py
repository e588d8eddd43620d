"""Each person counts as one: with k rows at the site, each of them weighs 1/k.

A person then adds a convex mix of what their rows would add, which is no longer than the longest
of those. So a statistic's sensitivity for one row is also its sensitivity for one person.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from arguendo_agent.disclosure.derivation import words
from arguendo_core.arrays import Integers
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
        self._keys, self._ids = keys, ids
        sizes = np.bincount(keys.codes + 1)[keys.codes + 1]
        sizes[keys.codes < 0] = 0
        # There is always one group, so that a table with no rows is answered like any other.
        self.groups: dict[int, Indices] = {
            k: np.flatnonzero(sizes == k) for k in sorted({1, *sizes.tolist()} - {0})
        }

    def coins(self, key: bytes, examples: Examples) -> Words:
        """For each of the table's examples, its person's coin."""
        codes = self._keys.codes[np.isin(self._ids, examples.ids)]
        return words(key, len(self._keys.names) + 1)[codes]

    def in_group(self, k: int, examples: Examples) -> Examples:
        return examples.take(np.flatnonzero(np.isin(examples.ids, self._ids[self.groups[k]])))


def weighed(answers: Mapping[int, Message | Draft]) -> Message | Draft:
    """The answer for all the people, from that for each group. Only their statistics differ."""
    first = answers[1]
    if not isinstance(first, Draft):
        return first
    figures = {}
    for name in first.figures:
        parts = {k: own.figures[name] for k, own in answers.items() if isinstance(own, Draft)}
        if statistics := {k: part for k, part in parts.items() if isinstance(part, Statistic)}:
            figures[name] = _mixed(statistics)
    return replace(first, figures=figures)


def _mixed(parts: Mapping[int, Statistic]) -> Statistic:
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
        bound=like.bound and like.bound * finer + 1,
        sensitivity=(like.sensitivity * finer + rounding) * SLACK,
    )
