"""A site's exact counts of the rows, people and events at each level of a term."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import numpy as np

from arguendo_core import bits
from arguendo_core.arrays import Integers
from arguendo_core.bits import Bits
from arguendo_core.families.base import Family
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.site.rows import Rows

_MOST_EVENTS = 1e9  # of one row: a greater count is wild, and must not overflow the sum


def level_counts(
    rows: Rows, family: Family, people: Integers | None, terms: Sequence[Term], lots: Sequence[int]
) -> Integers:
    """Set of rows × count, as `LevelCounts` asks for them."""
    kinds, events = [], family.events(rows.targets)
    if family.has_classes:
        kinds = [bits.from_mask(rows.targets == label) for label in range(rows.layout.outputs)]
    elif events is not None:
        kinds, events = [bits.from_mask(events > 0)], np.minimum(events, _MOST_EVENTS)

    def counts(own: Bits) -> Iterator[int]:
        yield own.bit_count()
        yield 0 if people is None else len(np.unique(people[bits.to_mask(own, rows.size)]))
        yield from ((own & kind).bit_count() for kind in kinds)
        if events is not None:
            yield int(events @ bits.to_mask(own, rows.size))

    covers, lines = map(rows.covered, terms), []
    for size in lots:
        levels = [next(covers) for _ in range(size)]
        others = bits.everything(rows.size) & ~reduce(or_, levels)
        lines += [[*counts(own)] for own in (*levels, others)]
    return np.array(lines, dtype=np.int64)
