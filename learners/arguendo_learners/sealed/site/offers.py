"""The thresholds and category names that one site offers: those that single out no row."""

import math
from bisect import bisect
from decimal import Decimal
from itertools import pairwise

import numpy as np

from arguendo_core.data.table import Categories, Numbers, Table
from arguendo_core.messages.sealed import Terms
from arguendo_core.statistics.statistic import is_group
from arguendo_learners.sealed.shared.vocabulary import MAX_TERMS, digits


def offer(table: Table, min_group: int, round_first: bool = False) -> tuple[Terms, ...]:
    """The terms that single out none of a site's rows."""
    return tuple(
        Terms(name, _thresholds(cells, min_group, round_first))
        if isinstance(cells, Numbers)
        else _categories(name, cells, min_group)
        for name, cells in table.columns.items()
    )


def _categories(column: str, cells: Categories, min_group: int) -> Terms:
    counts = np.bincount(cells.codes + 1, minlength=len(cells.names) + 1)[1:]
    allowed = np.flatnonzero(is_group(counts, len(cells.codes), min_group))
    common = allowed[np.argsort(-counts[allowed], kind="stable")[:MAX_TERMS]]
    names = tuple(sorted(cells.names[code] for code in common.tolist()))
    return Terms(column, categories=names)


def _thresholds(cells: Numbers, min_group: int, round_first: bool) -> tuple[float, ...]:
    """One round number from each run of sorted values, with a group of rows between any two."""
    values, counts = np.unique(cells.values[~np.isnan(cells.values)], return_counts=True)
    if not len(values):
        return ()
    upto = np.cumsum(counts)
    # A value that most rows share, such as 0, must not use up the runs of the others.
    spread = np.minimum(counts, max(upto[-1] // MAX_TERMS, 1)).sum()
    run = max(min_group, math.ceil(spread / MAX_TERMS))
    found, start = set(), 0
    while start < len(values):
        end = int(np.searchsorted(upto, upto[start] - counts[start] + run))
        if end == len(values):
            break
        top = float(values[end])
        if counts[end] < run:
            found.add(roundest(float(values[start]), top))
        else:
            # A value that a group shares gets a cut on each side. The one above it is offered even
            # for the greatest value: a column may be constant here and vary between sites.
            group_below = upto[end] - counts[end] - min_group
            if start < end and group_below >= 0:
                found.add(roundest(float(values[np.searchsorted(upto, group_below + 1)]), top))
            next_up = values[end + 1] if end + 1 < len(values) else top + abs(top) * 1e-4
            found.add(roundest(top, float(next_up)))
        start = end + 1

    order = sorted(found)
    if round_first:
        # Real cut-offs are round numbers, and a run may have held two of them.
        rounder = (roundest(math.nextafter(low, high), high) for low, high in pairwise(order))
        finest = max(map(digits, order), default=0)
        order = sorted([*order, *(cut for cut in rounder if digits(cut) < finest)], key=digits)
    cuts, taken = [], [0]
    for cut in order:
        below = int(upto[np.searchsorted(values, cut, side="right") - 1])
        place = bisect(taken, below)
        apart = all(abs(below - other) >= min_group for other in taken[place - 1 : place + 1])
        others = (upto[-1] - below, len(cells.values) - below)
        if apart and not any(0 < rows < min_group for rows in others):
            cuts.append(cut)
            taken.insert(place, below)
    return tuple(sorted(cuts))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits in `low <= x < high`; of several, the most central."""
    if low <= 0 < high:
        return 0.0
    if not low < high:
        return low
    start, stop = Decimal(repr(low)), Decimal(repr(high))
    exponent = max(abs(start), abs(stop)).adjusted()
    while True:
        for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
            first, last = math.ceil(start / step), math.ceil(stop / step) - 1
            if first <= last:
                return float((first + last) // 2 * step)
        exponent -= 1
