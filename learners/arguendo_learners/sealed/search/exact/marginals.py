"""How each column is spread, from exact counts: thresholds and names, each with a group behind it.

The columns share the round trips, of which most tables need four or five.
"""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import chain, count, islice, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.bits import Mask
from arguendo_core.messages.queries import Binning, Histogram, NameSearch
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.distribution import Distribution, Frequencies, Marginal
from arguendo_core.statistics.round_numbers import roundest
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.shared.cuts import MAX_CUTS, digits
from arguendo_learners.sealed.shared.names import DIGITS, hashed, letters, word

_Found = TypeVar("_Found")
# One column's search: it gives its part of a question, and is sent the totals for that part.
_Search: TypeAlias = Generator[Binning | NameSearch, list[Any], _Found]
_Span: TypeAlias = tuple[float, float]

_PASSES = 8
# Powers of ten: those at which every column is counted, and all that a float has room for.
_USUAL_POWERS, _ALL_POWERS = range(-15, 19), range(-300, 300)
_MOST_DIGITS = 15  # that a float keeps
_NEAR_MEDIAN = 0.1  # how far from it, in shares of the rows, a rounder typical value may lie


def find_marginals(
    total: Total,
    categorical: Mapping[str, bool],
    rows: int,
    min_group: int,
    listed: Sequence[Binning] = (),
    passes: int = _PASSES,
) -> dict[str, Marginal]:
    """The columns, which are `categorical` or not, and those whose categories are `listed`.

    After so many `passes`, a number's cell is divided only if it holds a quarter of the rows.
    """
    searches: dict[str, _Search[Marginal]] = {
        name: _names(name, rows, min_group) if is_category else _numbers(name, min_group, passes)
        for name, is_category in sorted(categorical.items())
    }
    searches |= {binning.column: _listed(binning) for binning in listed}
    found: dict[str, Marginal] = {}
    answers: dict[str, Any] = dict.fromkeys(searches)
    while True:
        parts = []
        for name, answer in answers.items():
            try:
                parts.append(searches[name].send(answer))
            except StopIteration as stop:
                found[name] = stop.value
        if not parts:
            return found
        answers = _ask(total, parts)


def _ask(total: Total, parts: list[Binning | NameSearch]) -> dict[str, list[Any]]:
    """One round trip. Gives each column's totals."""
    binnings = tuple(part for part in parts if isinstance(part, Binning))
    searches = tuple(part for part in parts if isinstance(part, NameSearch))
    totals = total(Histogram(binnings, searches), Sums)
    answers: dict[str, list[Any]] = {}
    for names, sizes in (
        (["counts"], {b.column: b.size for b in binnings}),
        (
            ["names", "tags", "squares", "lengths"],
            {s.column: len(DIGITS) * len(s.prefixes) for s in searches if not s.lengths},
        ),
        (
            ["letters"],
            {
                s.column: 2 * sum(len(letters("", n)) for n in s.lengths)
                for s in searches
                if s.lengths
            },
        ),
    ):
        if sizes:
            sums = np.array([totals.whole(name, sum(sizes.values())) for name in names])
            entries = iter((sums.T if len(names) > 1 else sums[0]).tolist())
            answers |= {column: list(islice(entries, size)) for column, size in sizes.items()}
    return answers


def _listed(binning: Binning) -> _Search[Frequencies]:
    missing, *counts, other = yield binning
    return Frequencies(dict(zip(binning.categories, counts, strict=True)), other, missing)


def _numbers(column: str, min_group: int, passes: int) -> _Search[Distribution]:
    """Count by powers of ten, and then by further digits wherever there are rows for two bins."""
    # The numbers between a·10^e and b·10^e, by (a, b, e). Round numbers are counted on their own.
    for powers in (_USUAL_POWERS, _ALL_POWERS):
        spans = [(a, b, e) for e in powers for a, b in ((1, 10), (-10, -1))]
        missing, counted = yield from _counted(column, {0.0, *chain(*map(_gap, spans))})
        beyond = (n for (low, high), n in counted.items() if _is_unbounded(low, high))
        if sum(beyond) < min_group:
            break
    for done in count(1):
        # A value that most rows share, such as 0, must not use up the bins of the others.
        heavy = max(sum(counted.values()) // MAX_CUTS, 1)
        spread = sum(min(n, heavy) if low == high else n for (low, high), n in counted.items())
        run = max(min_group, math.ceil(spread / MAX_CUTS))
        # A large offset takes more passes, since the first digits are those of nearly every row.
        least = 2 * run if done < passes else max(2 * run, sum(counted.values()) / 4)
        full = [s for s in spans if counted[_gap(s)] >= least and abs(s[0]) < 10**_MOST_DIGITS / 10]
        if not full:
            break
        spans = []
        for a, b, e in full:
            more = (b - a == 1) + (counted.pop(_gap((a, b, e))) >= 20 * run)
            more = min(more, _MOST_DIGITS - len(str(abs(a))))
            spans += [(digit, digit + 1, e - more) for digit in range(a * 10**more, b * 10**more)]
        gaps = [*map(_gap, spans)]
        _, cells = yield from _counted(column, {*chain(*gaps)})
        counted |= {cell: cells[cell] for cell in (*gaps, *((p, p) for p in chain(*gaps)))}
    bins = sorted((span, n) for span, n in counted.items() if n)
    values = [np.mean([end for end in span if math.isfinite(end)]) for span, _ in bins]
    histogram = Distribution(np.array(values), np.array([float(n) for _, n in bins]), missing)
    return cut_at(histogram, _thresholds(bins, run))


def _counted(column: str, points: set[float]) -> _Search[tuple[int, dict[_Span, int]]]:
    """The rows with no value, and those at each point and between each two."""
    rising = sorted(points)
    missing, *counts = yield Binning(column, tuple(rising), points=True)
    edges = [-math.inf, *(point for point in rising for _ in range(2)), math.inf]
    return missing, dict(zip(pairwise(edges), counts, strict=True))


def _gap(span: tuple[int, int, int]) -> _Span:
    low, high, exponent = span
    return float(f"{low}e{exponent}"), float(f"{high}e{exponent}")


def _is_unbounded(low: float, high: float) -> bool:
    """Whether a cell's numbers may be of any size: it reaches infinity, or lies next to 0."""
    return low < high and (math.isinf(high - low) or 0 in (low, high))


def _thresholds(bins: list[tuple[_Span, int]], run: int) -> tuple[float, ...]:
    """Thresholds with `run` rows between any two, and beyond the last. The roundest go first."""
    rows, below = 0, {}
    for ((_, high), size), ((low, top), _) in pairwise(bins):
        rows += size
        stop = low if low == top else math.nextafter(low, math.inf)
        if high < stop:
            below[roundest(high, stop)] = rows
    edges = sorted(below, key=lambda cut: (digits(cut), not repr(cut).rstrip(".0").endswith("5")))
    counts, rows = np.array([below[edge] for edge in edges]), sum(size for _, size in bins)
    return tuple(sorted(edges[at] for at in cuts(counts, rows, run, range(len(edges)))))


def cut_at(histogram: Distribution, thresholds: tuple[float, ...]) -> Distribution:
    """The distribution with these thresholds, and with the limits and typical value they give."""
    if not thresholds:
        return histogram
    cells = np.searchsorted(thresholds, histogram.values)
    if len(thresholds) > 1:
        # One step past the last: in a column of grades or counts, that is the top one.
        before, last = (Decimal(repr(cut)) for cut in thresholds[-2:])
        points = [*thresholds, float(2 * last - before)]
    else:  # a lone threshold tells nothing of the column's scale
        points = [_median(histogram, cells == side) for side in (0, 1)]
    upto = np.bincount(cells, histogram.counts, len(points)).cumsum() / histogram.counts.sum()
    near = [int(np.searchsorted(upto, 0.5)), *np.flatnonzero(np.abs(upto - 0.5) <= _NEAR_MEDIAN)]
    typical = min((points[place] for place in near), key=digits)
    return replace(
        histogram, thresholds=thresholds, limits=(points[0], points[-1]), typical=typical
    )


def _median(histogram: Distribution, among: Mask) -> float:
    upto = (histogram.counts * among).cumsum()
    return significant(float(histogram.values[np.searchsorted(upto, upto[-1] / 2)]), 15)


def _names(column: str, rows: int, min_group: int) -> _Search[Frequencies]:
    """Count hashes in buckets, and divide each that holds several names and enough rows.

    With c rows and a tag t for each name, a bucket holds one name only if Σc · Σct² = (Σct)².
    Only the names that prove to be groups are then spelled out, again as sums over their rows.
    """
    groups: dict[str, tuple[int, int]] = {}  # by the start of the hash: rows, and bytes of the name
    mixed, known = [""], 0
    for depth in range(1, _PASSES):
        totals, impure = (yield NameSearch(column, tuple(mixed))), {}
        known += sum(size for size, *_ in totals) if depth == 1 else 0
        buckets = (start + digit for start in mixed for digit in DIGITS)
        for bucket, (size, first, second, length) in zip(buckets, totals, strict=True):
            if size >= min_group and size * second == first * first:
                groups[bucket] = size, length // size
            elif size >= min_group:
                impure[bucket] = size
        groups = dict(sorted(groups.items(), key=lambda item: -item[1][0])[:MAX_CUTS])
        least = min(groups.values())[0] if len(groups) == MAX_CUTS else 0
        mixed = sorted((b for b in impure if impure[b] > least), key=lambda b: -impure[b])
        if not (mixed := mixed[: 2 * MAX_CUTS]):
            break
    counts: dict[str, float] = {}
    spellings: dict[str, str] = {}
    if groups:
        lengths = tuple(length for _, length in groups.values())
        sums = iter((yield NameSearch(column, tuple(groups), lengths)))
        for bucket, (size, length) in groups.items():
            name, spelling = (word([next(sums) for _ in letters("", length)], size) for _ in "ab")
            if hashed(name).startswith(bucket):
                counts[name] = size
                spellings |= {name: spelling} if text.key(spelling) == name else {}
    other = known - sum(counts.values())
    return Frequencies(dict(sorted(counts.items())), other, rows - known, spellings)
