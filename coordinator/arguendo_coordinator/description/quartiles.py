"""NumPy's quartiles of the pooled rows, found by counting the rows below ever closer numbers."""

import math
import struct
import sys
from collections.abc import Iterator, Mapping

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core.arrays import Floats, Integers
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import QUARTILES, RankRows, quartile_tail
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.round_numbers import roundest, tidy_quartiles
from arguendo_learners.sealed.shared.cuts import MAX_CUTS

# Each round trip cuts the span that holds a quartile's row into so many parts.
_PARTS = 32
# A span is narrow enough at this share of the row's value, and of the distance between quartiles.
_TOLERANCE = 1e-6
_LARGEST = sys.float_info.max


class Ranks:
    """What is known of one number in one set of rows: how many lie at or below some cuts.

    No quartile is sought unless a group lies beyond each, so no question closes in on a far row.
    """

    def __init__(self, histogram: Distribution, min_group: int) -> None:
        counts = histogram.counts
        common = histogram.values[counts >= max(min_group, counts.sum() / MAX_CUTS)].tolist()
        self.wanted = sorted({*histogram.thresholds, *common, *map(_before, common)})
        self._edges = self.wanted  # the study's, and so the same in every set of rows
        self._below: dict[float, int] = {}
        self._rows, self._min_group = 0, min_group

    def learn(self, counts: Integers) -> None:
        """Take the counts for the `wanted` cuts, and choose the next ones."""
        *below, self._rows = counts.tolist()
        known = self._below | dict(zip(self.wanted, below, strict=True))
        self._below = dict(sorted(({-_LARGEST: 0, _LARGEST: self._rows} | known).items()))
        if (np.diff(list(self._below.values())) < 0).any():
            raise ProtocolError("the sites' counts of a number contradict each other.")
        wanted: set[float] = set()
        if spans := self._spans():
            spread = max(spans[-1][0] - spans[0][1], 0)
            for low, high in spans:
                if high - low > _TOLERANCE * min(abs(low), abs(high), spread):
                    wanted.update(_cuts(low, high))
        self.wanted = sorted(wanted - self._below.keys())

    @property
    def commonest(self) -> int:
        """The most rows that are known to share a value."""
        below = self._below
        return max((below[c] - below[_before(c)] for c in below if _before(c) in below), default=0)

    def bins(self) -> Floats:
        """The rows between each two of the first cuts, and beyond them."""
        return np.diff([0.0, *(self._below[edge] for edge in self._edges), self._rows])

    def quartiles(self, nearest: bool) -> tuple[float, float, float] | None:
        """Where one falls between two rows tells how many there are. The `nearest` does not."""
        if not (spans := self._spans()):
            return None
        values = np.reshape([_simplest(*span) for span in spans], (-1, 2))
        places = np.multiply(QUARTILES, self._rows - 1)
        beyond = (places.round() if nearest else places) - np.floor(places)
        return tidy_quartiles(values[:, 0] * (1 - beyond) + values[:, 1] * beyond)

    def _spans(self) -> list[tuple[float, float]]:
        """For the two rows beside each quartile: the cut below, and that at or above."""
        if quartile_tail(self._rows) < self._min_group:
            return []
        places = [share * (self._rows - 1) for share in QUARTILES]
        ranks = [side(place) for place in places for side in (math.floor, math.ceil)]
        cuts, found = list(self._below), np.searchsorted([*self._below.values()], ranks, "right")
        return [(cuts[max(at - 1, 0)], cuts[at]) for at in found.tolist()]


def search(federation: Federation, sought: Mapping[tuple[str, int], Ranks]) -> None:
    """Complete each of these, by column and class (0 for all rows). They share the round trips."""
    while sought:
        binnings = tuple(Binning(name, tuple(own.wanted)) for (name, _), own in sought.items())
        question = RankRows(binnings, tuple(label for _, label in sought))
        *ends, size = np.cumsum([len(own.wanted) + 1 for own in sought.values()]).tolist()
        counts = federation.total(question, Sums).whole("ranks", size)
        for own, part in zip(sought.values(), np.split(counts, ends), strict=True):
            own.learn(part)
        sought = {key: own for key, own in sought.items() if own.wanted}


def _before(value: float) -> float:
    return math.nextafter(value, -_LARGEST)


def _simplest(low: float, high: float) -> float:
    """The number with the fewest digits above `low`, and up to `high`."""
    return roundest(math.nextafter(low, high), math.nextafter(high, _LARGEST))


def _cuts(low: float, high: float) -> Iterator[float]:
    """Equally many floats apart, which suits any scale. A round number is counted by itself."""
    start, stop = _place(low), _place(high)
    for part in range(1, _PARTS):
        place = start + (stop - start) * part // _PARTS
        yield math.copysign(struct.unpack("d", struct.pack("q", abs(place)))[0], place)
    simplest = _simplest(low, high)
    yield from (_before(simplest), simplest)


def _place(value: float) -> int:
    """How many floats lie between 0 and this one, with its sign."""
    size: int = struct.unpack("q", struct.pack("d", abs(value)))[0]
    return -size if value < 0 else size
