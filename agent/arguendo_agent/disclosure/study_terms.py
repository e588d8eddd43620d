"""Thresholds and category names for the whole study, from pooled counts that only the sites see.

Every site works out the same ones, so that none is tied to a site. Each has a group behind it.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from arguendo_agent.disclosure.derivation import derive
from arguendo_agent.disclosure.study_groups import WIDEST, Pooling, StudyGroups
from arguendo_core import text
from arguendo_core.data.table import Categories, Cells, Numbers
from arguendo_core.messages.statistics import Integers
from arguendo_learners.sealed.shared.vocabulary import MAX_TERMS, digits
from arguendo_learners.sealed.site.offers import roundest

_T = TypeVar("_T")
# One column's search: it gives counts with their width, and is sent their totals.
_Search: TypeAlias = Generator[tuple[Integers, int], Integers, _T]

_PASSES = 8  # each is a round trip, and most tables need 3 or 4
_POWERS = range(-15, 19)  # numbers beyond these powers of ten are not told apart
_LONGEST_NAME = 1000  # bytes
_LETTERS = 3  # bytes of a name in one entry


def study_terms(
    groups: StudyGroups,
    columns: Mapping[str, Cells],
    rows: int,
    spellings: Callable[[str], Mapping[str, str]],
) -> Pooling[dict[str, Any]]:
    """By column: its thresholds, or each category's spelling. The columns share the round trips."""
    bits, k, found = rows.bit_length(), groups.min_group, {}
    searches: dict[str, _Search[Any]] = {
        name: _thresholds(cells, k, bits)
        if isinstance(cells, Numbers)
        else _categories(cells, spellings(name), k, bits)
        for name, cells in sorted(columns.items())
    }
    totals: dict[str, Any] = dict.fromkeys(searches)
    while True:
        asked: dict[int, dict[str, Integers]] = defaultdict(dict)
        for name, total in totals.items():
            try:
                counts, width = searches[name].send(total)
                asked[width][name] = counts.ravel()
            except StopIteration as stop:
                found[name] = stop.value
        if not asked:
            return found
        parts = [(np.concatenate([*lot.values()]), width) for width, lot in asked.items()]
        totals = {}
        for lot, pooled in zip(asked.values(), (yield from groups.pool(parts)), strict=True):
            ends = np.cumsum([*map(len, lot.values())])
            totals |= dict(zip(lot, np.split(pooled, ends), strict=False))


def _thresholds(cells: Numbers, k: int, bits: int) -> _Search[tuple[float, ...]]:
    """Count by powers of ten, and then by further digits wherever there are rows for two bins."""
    values = np.sort(cells.values[~np.isnan(cells.values)])
    least, most = 10.0 ** _POWERS[0], 10.0 ** (_POWERS[-1] + 1)
    # The numbers between a·10^e and b·10^e, by (a, b, e). Round numbers are counted on their own.
    spans = [(a, b, e) for e in _POWERS for a, b in ((1, 10), (-10, -1))]
    gaps = [(-math.inf, -most), (-least, 0.0), (0.0, least), (most, math.inf)]
    gaps = [*((_number(a, e), _number(b, e)) for a, b, e in spans), *gaps]
    points = sorted({end for gap in gaps for end in gap if math.isfinite(end)})
    counted: dict[tuple[float, float], int] = {}
    for left in reversed(range(_PASSES)):
        lows, highs = np.array(gaps).T
        between = np.searchsorted(values, highs) - np.searchsorted(values, lows, "right")
        at = np.searchsorted(values, points, "right") - np.searchsorted(values, points)
        totals = (yield np.concatenate([between, at]), bits).tolist()
        counted |= dict(zip([*gaps, *((point, point) for point in points)], totals, strict=True))
        # A value that most rows share, such as 0, must not use up the bins of the others.
        heavy = max(sum(counted.values()) // MAX_TERMS, 1)
        spread = sum(min(n, heavy) if low == high else n for (low, high), n in counted.items())
        run = max(k, math.ceil(spread / MAX_TERMS))
        full = [(s, g) for s, g in zip(spans, gaps, strict=False) if counted[g] >= 2 * run]
        if not full or not left:
            break
        spans, points = [], []
        for (a, b, e), gap in full:
            more = (b - a == 1) + (counted.pop(gap) >= 20 * run)
            a, b, e = a * 10**more, b * 10**more, e - more
            spans += [(digit, digit + 1, e) for digit in range(a, b)]
            points += [_number(digit, e) for digit in range(a + 1, b)]
        gaps = [(_number(a, e), _number(b, e)) for a, b, e in spans]
    return _cuts(sorted((span, n) for span, n in counted.items() if n), run)


def _number(whole: int, exponent: int) -> float:
    return float(f"{whole}e{exponent}")


def _cuts(bins: list[tuple[tuple[float, float], int]], run: int) -> tuple[float, ...]:
    """The roundest cuts first, as long as `run` rows lie on each side of each, up to the next."""
    below, choices = 0, []
    for ((_, high), count), ((low, top), _) in pairwise(bins):
        below += count
        stop = low if low == top else math.nextafter(low, math.inf)
        if high < stop:
            cut = roundest(high, stop)
            choices.append((digits(cut), not repr(cut).rstrip(".0").endswith("5"), cut, below))
    taken, cuts = [0, sum(count for _, count in bins)], []
    for *_, cut, below in sorted(choices):
        place = bisect(taken, below)
        if min(below - taken[place - 1], taken[place] - below) >= run:
            taken.insert(place, below)
            cuts.append(cut)
    return tuple(sorted(cuts))


def _categories(
    cells: Categories, written: Mapping[str, str], k: int, bits: int
) -> _Search[dict[str, str]]:
    """Count hashes in buckets, and divide each that holds several names and enough rows.

    With c rows and a tag t for each name, a bucket holds one name only if Σc · Σct² = (Σct)².
    Only the names that prove to be groups are then spelled out, again as sums over their rows.
    The hash needs no secret, as the coordinator sees no count. Without one, runs repeat exactly.
    """
    counts = np.bincount(cells.codes + 1, minlength=len(cells.names) + 1)[1:].tolist()
    own = {
        derive(b"category", name).hex(): (name, count)
        for name, count in zip(cells.names, counts, strict=True)
        if count and len(name.encode()) <= _LONGEST_NAME
    }
    tags = 2 ** ((WIDEST - bits) // 2)
    groups: dict[str, tuple[int, int]] = {}  # by the start of the hash: rows, and bytes of the name
    mixed = [""]
    for depth in range(1, _PASSES):
        buckets = [start + digit for start in mixed for digit in "0123456789abcdef"]
        place, sums = {b: i for i, b in enumerate(buckets)}, np.zeros((len(buckets), 4), np.int64)
        for hashed, (name, count) in own.items():
            if (row := place.get(hashed[:depth])) is not None:
                tag = int(hashed[-8:], 16) % tags
                sums[row] += [count, count * tag, count * tag * tag, count * len(name.encode())]
        totals, impure = (yield sums, WIDEST).reshape(-1, 4).tolist(), {}
        for bucket, (rows, first, second, length) in zip(buckets, totals, strict=True):
            if rows >= k and rows * second == first * first:
                groups[bucket] = rows, min(length // rows, _LONGEST_NAME)
            elif rows >= k:
                impure[bucket] = rows
        groups = dict(sorted(groups.items(), key=lambda item: -item[1][0])[:MAX_TERMS])
        least = min(groups.values())[0] if len(groups) == MAX_TERMS else 0
        mixed = sorted((b for b in impure if impure[b] > least), key=lambda b: -impure[b])
        mixed = mixed[: 2 * MAX_TERMS]
        if not mixed:
            break
    if not groups:
        return {}
    letters = []
    for bucket, (_, length) in groups.items():
        name, count = next((own[h] for h in own if h.startswith(bucket)), ("", 0))
        forms = (name, written.get(name, name))
        letters += [count * part for form in forms for part in _parts(form, length)]
    rest = iter((yield np.array(letters, dtype=np.int64), WIDEST).tolist())
    names = {}
    for rows, length in groups.values():
        name, spelling = (_word([next(rest) for _ in _parts("", length)], rows) for _ in range(2))
        if name:
            names[name] = spelling if text.key(spelling) == name else name
    return names


def _parts(word: str, length: int) -> list[int]:
    data = word.encode()[:length].ljust(length + _LETTERS, b"\0")
    return [int.from_bytes(data[at : at + _LETTERS]) for at in range(0, length, _LETTERS)]


def _word(sums: list[int], rows: int) -> str:
    """Empty if the sites wrote it in different ways."""
    if not any(total % rows for total in sums):
        with suppress(UnicodeDecodeError, OverflowError):
            return (
                b"".join((total // rows).to_bytes(_LETTERS) for total in sums).decode().strip("\0")
            )
    return ""
