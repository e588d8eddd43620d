"""Harrell's concordance over every pair, for a party that holds the rows."""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask


def concordance(
    times: Floats, events: Mask, risks: Floats, entries: Floats | None = None
) -> float | None:
    """The chance that an event had a greater risk than a row that was at risk and outlasted it.

    A tie in risk counts half. A row that is censored at the time of an event outlasted it, and one
    that enters then was not at risk.
    """
    size = len(times)
    entries = np.full(size, -np.inf) if entries is None else entries
    order = 2 * np.unique(np.append(times, entries), return_inverse=True)[1]
    ends, starts, span = order[:size] + ~events, order[size:] + 1, 4 * size
    ranks = np.unique(risks, return_inverse=True)[1]

    def outlasted(first: Mask, among: Indices, by: Indices) -> int:
        """Pairs of an event in `first` and a later row, whose `by` equals the event's `among`."""
        moments = among[first] * span + ends[first]
        sides = (np.sort(by * span + side) for side in (starts, ends))
        entered, ended = (side.searchsorted(moments, "right") for side in sides)
        return int((entered - ended).sum())

    # Of two ranks, the greater has a 1 at the highest bit in which they differ.
    shifted = (ranks >> bit for bit in range(int(ranks.max()).bit_length()))
    right = sum(outlasted(events & (high % 2 == 1), high - 1, high) for high in shifted)
    pairs = outlasted(events, 0 * ranks, 0 * ranks)
    return (right + outlasted(events, ranks, ranks) / 2) / pairs if pairs else None
