"""Dividing a group of positives on the test that best tells them from the negatives."""

import math
from collections.abc import Iterable

import numpy as np

from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.table import Numbers, Table


class Splitter:
    """Compares tests by López de Mántaras's distance, `2 − (H(A) + H(C)) / H(A, C)`.

    A is the partition by the test, and C the one into positives and negatives. The choice depends
    on the given rows alone, so it can be remembered while the table grows.
    """

    def __init__(self) -> None:
        self._xlogx = [0.0]
        self._xlogx_array = np.zeros(1)
        self._numbers = np.empty((0, 0))

    def grow(self, table: Table) -> None:
        if len(self._xlogx) <= table.size:
            self._xlogx += [n * math.log(n) for n in range(len(self._xlogx), 2 * table.size + 1)]
            self._xlogx_array = np.array(self._xlogx)
        self._numbers = np.array(
            [c.values for _, c in sorted(table.columns.items()) if isinstance(c, Numbers)]
        )

    def part(self, tests: Iterable[Bits], positives: Bits, negatives: Bits) -> Bits:
        """Some but not all of the positives, the more promising side, or 0 if none can be told."""
        f = self._xlogx
        good, bad = positives.bit_count(), negatives.bit_count()
        total = good + bad
        by_class = f[total] - f[good] - f[bad]
        best, least = (0, 0), math.inf
        for test in tests:
            inside = test & positives
            if inside and inside != positives:
                p, n = inside.bit_count(), (test & negatives).bit_count()
                by_test = f[total] - f[p + n] - f[total - p - n]
                joint = f[total] - f[p] - f[n] - f[good - p] - f[bad - n]
                distance = 2 - (by_test + by_class) / joint
                if distance < least - 1e-12:
                    best, least = (inside, n), distance
        if len(self._numbers):
            distance, threshold = self._threshold(positives, negatives)
            if distance < least - 1e-12:
                best = threshold
        inside, n = best
        return inside if not inside or inside.bit_count() * bad >= n * good else positives ^ inside

    def _threshold(self, positives: Bits, negatives: Bits) -> tuple[float, tuple[Bits, int]]:
        """The best cut of a numeric column: its distance, positives and number of negatives."""
        f = self._xlogx_array
        good, bad = positives.bit_count(), negatives.bit_count()
        total = good + bad
        rows = np.concatenate([bits.to_indices(positives), bits.to_indices(negatives)])
        values = self._numbers[:, rows]
        # NaN sorts last, so both directions are needed for it to fall on either side.
        values = np.concatenate([values, -values[np.isnan(values).any(axis=1)]])
        order = np.argsort(values, axis=1)
        ranked = np.take_along_axis(values, order, axis=1)
        counts = np.cumsum(order < good, axis=1)[:, :-1]
        cuts = (ranked[:, :-1] != ranked[:, 1:]) & ~np.isnan(ranked[:, :-1])
        columns, places = np.nonzero(cuts & (counts > 0) & (counts < good))
        if not len(columns):
            return math.inf, (0, 0)
        p = counts[columns, places]
        n = places + 1 - p
        by_test = f[total] - f[p + n] - f[total - p - n]
        joint = f[total] - f[p] - f[n] - f[good - p] - f[bad - n]
        distances = 2 - (by_test + f[total] - f[good] - f[bad]) / joint
        best = distances.argmin()
        inside = rows[order[columns[best], : places[best] + 1]]
        found = bits.from_indices(inside, self._numbers.shape[1]) & positives
        return float(distances[best]), (found, int(n[best]))
