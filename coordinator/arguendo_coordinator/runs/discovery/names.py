"""The names of classes and categories, from noisy sums.

Each pass counts the rows of every listed spelling, at first the well-known ones, and the other rows
in buckets. The letters of the heavy buckets then suggest more spellings to list. So a name is kept
only for its own count, however it was guessed.
"""

import math
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import numpy as np

from arguendo_coordinator.runs.discovery.surveyor import CLEAR, FAINT, TRIFLE, Estimate, Surveyor
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountNames, NameList, SpellNames
from arguendo_core.reading.vocabulary import BOOLEANS
from arguendo_learners.sealed.shared import name_code
from arguendo_learners.sealed.shared.cuts import MAX_CUTS
from arguendo_learners.sealed.shared.name_code import BUCKETS, CELLS, HASHES

# A listed name costs no more budget, and shows with a third of the rows that spelling it takes.
_WORDS = """male female man woman positive negative pos neg present absent normal abnormal
    alive dead died survived event censored case control healthy ill sick well benign malignant
    good bad poor fair pass fail success failure low medium high mild moderate severe never former
    current none other unknown left right placebo treatment treated i ii iii iv + -"""
_WELL_KNOWN = (
    *chain(*BOOLEANS),
    *_WORDS.split(),
    *string.ascii_lowercase,
    *map(str, range(-1, 21)),
)

_PASSES = 5
_GUESSES = 6  # that are listed for one bucket
# The sum for each byte of a name must be so many times the noise, for a good chance to read it.
_LEGIBLE = 4.0


class _Column:
    """All that is known of one column's names."""

    def __init__(self, name: str, surveyor: Surveyor) -> None:
        self.name, self._surveyor = name, surveyor
        self._spellings: dict[str, dict[str, Estimate]] = {}  # by key
        self._missing = Estimate()
        # From the last count: the rows of each bucket that seems to hold a name, and the noise.
        self.heavy: dict[int, float] = {}
        self._noise = 0.0
        self.list(_WELL_KNOWN)

    def list(self, names: Iterable[str]) -> None:
        for name in names:
            key = text.key(name)
            ways = name, key, key.capitalize(), key.title(), key.upper()
            own = {way: Estimate() for way in ways if text.key(way) == key}
            self._spellings.setdefault(key, own)

    @property
    def listed(self) -> tuple[str, ...]:
        return tuple(chain(*self._spellings.values()))

    def least(self, noise: float) -> float:
        """The count at which a name clearly has a group of rows."""
        return self._surveyor.min_group - 0.5 + CLEAR * noise

    def add(self, counts: Floats, noise: float) -> None:
        estimates = [e for own in self._spellings.values() for e in own.values()]
        for estimate, count in zip([self._missing, *estimates], counts.tolist(), strict=False):
            estimate.add(count, noise)
        # Free text or measurements fill all the buckets of a line alike.
        lines = counts[-BUCKETS:].reshape(-1, HASHES)
        floor = np.quantile(lines, 0.1, axis=1, keepdims=True).clip(0)
        rows = (lines - floor).ravel()
        heavy = (rows > self.least(noise) - noise) & (lines > 2 * floor).ravel()
        order = sorted(np.flatnonzero(heavy).tolist(), key=lambda bucket: -rows[bucket])
        self.heavy, self._noise = {b: float(rows[b]) for b in order[:MAX_CUTS]}, noise

    def found(self) -> dict[str, float]:
        """The rows of the commonest names that pass, each in its commonest spelling."""
        found = {}
        for own in self._spellings.values():
            usual = max(own, key=lambda way: float(own[way].value))
            rows = sum(float(estimate.above(FAINT)) for estimate in own.values())
            ways = sum(bool(estimate.above(FAINT)) for estimate in own.values())
            if rows > self.least(own[usual].noise * math.sqrt(ways)):
                found[usual] = rows
        return dict(sorted(found.items(), key=lambda item: -item[1])[:MAX_CUTS])

    def hides_more(self, rarest: float, fewest: int) -> bool:
        """Whether less noise could show another name, of at least `rarest` rows."""
        seen, surveyor = [*self.found().values(), *self.heavy.values()], self._surveyor
        filled = surveyor.rows - float(self._missing.value)
        # Where no name has a quarter of the rows, nor have all that show, the rest are no better.
        wanted = rarest if 4 * sum(seen) > filled else filled / 4
        if self.least(self._missing.noise) < max(wanted, surveyor.min_group + 1):
            return False
        noise = math.hypot(surveyor.rows_noise, self._noise * math.sqrt(len(seen) + 1))
        return len(seen) < fewest or filled - sum(seen) > FAINT * noise


def find_names(
    surveyor: Surveyor, columns: Sequence[str], most: float, rarest: float, fewest: int = 1
) -> dict[str, dict[str, float]]:
    """By column, the rows of each name that is found with at `most` this share of the budget.

    It strives for `fewest` names, and for any that the `rarest` share of the rows have. Rarer ones
    are taken as they come.
    """
    every = [_Column(name, surveyor) for name in columns]
    end, rarest = surveyor.spent + most, rarest * surveyor.rows
    asked = every
    share = surveyor.share_for(rarest / (CLEAR + 1), len(asked), most / 5) if asked else 0
    for salt in range(_PASSES):
        if not asked or end - surveyor.spent < TRIFLE / 4:
            break
        _count(surveyor, asked, min(share, end - surveyor.spent), salt)
        if salt == _PASSES - 1:
            break
        hiding = [column for column in asked if column.hides_more(rarest, fewest)]
        # A quarter is kept for counting what has been spelled.
        spelled, fewest_rows = _spell(surveyor, asked, 0.75 * (end - surveyor.spent), rarest, salt)
        asked = [column for column in asked if column in spelled or column in hiding]
        if spelled:
            share = surveyor.share_for(fewest_rows / (CLEAR + FAINT), len(asked), most)
        else:
            share *= 2
    return {column.name: column.found() for column in every}


def _count(surveyor: Surveyor, columns: Sequence[_Column], share: float, salt: int) -> None:
    lists = tuple(NameList(column.name, column.listed) for column in columns)
    totals = surveyor.total(CountNames(lists, salt, surveyor.mechanism.spend(share)), Sums)
    ends = np.cumsum([1 + len(own.listed) + BUCKETS for own in lists])
    counts = np.split(totals.real("names", int(ends[-1])), ends[:-1])
    for column, own in zip(columns, counts, strict=True):
        column.add(own, totals.noise("names"))


def _spell(
    surveyor: Surveyor, columns: Sequence[_Column], most: float, rarest: float, salt: int
) -> tuple[Sequence[_Column], float]:
    """List what the legible buckets may hold. Gives their columns, and the least of their rows."""
    cells = sum(bool(column.heavy) for column in columns)
    costs = {
        (column, bucket): surveyor.mechanism.share_for(
            rows / _LEGIBLE / math.sqrt(0.75 * name_code.size_of(bucket)), cells
        )
        for column in columns
        for bucket, rows in column.heavy.items()
    }
    # A name that is not wanted for its rows is worth two trifles at first, and then ever less.
    cheap = 2 * TRIFLE / 4**salt
    wanted = [
        cost
        for (column, bucket), cost in costs.items()
        if cost <= most and (cost <= cheap or column.heavy[bucket] >= rarest)
    ]
    if not wanted or most < TRIFLE:
        return [], 0
    share = min(max(1.5 * max(wanted), TRIFLE), most)
    buckets = defaultdict(list)
    for (column, bucket), cost in costs.items():
        if cost <= share:
            buckets[column].append(bucket)
    lists = tuple(NameList(c.name, c.listed, tuple(own)) for c, own in buckets.items())
    totals = surveyor.total(SpellNames(lists, salt, surveyor.mechanism.spend(share)), Sums)
    chosen = [(column, bucket) for column, own in buckets.items() for bucket in own]
    ends = np.cumsum([name_code.size_of(bucket) for _, bucket in chosen])
    sums = np.split(totals.real("letters", int(ends[-1]), CELLS), ends[:-1])
    for (column, bucket), own in zip(chosen, sums, strict=True):
        names = name_code.readings(own, bucket, salt, column.heavy[bucket], totals.noise("letters"))
        keys = set(islice(dict.fromkeys(map(text.key, names)), _GUESSES))
        column.list(name for name in names if text.key(name) in keys)
    return list(buckets), min(column.heavy[bucket] for column, bucket in chosen)
