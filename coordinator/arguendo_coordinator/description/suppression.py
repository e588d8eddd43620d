"""Cell suppression: which counts of a table are withheld, so that none is about a small group.

A table's first row and first column are its margins: each is the total of the rest of its line.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Integers
from arguendo_core.bits import Mask
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation.suppression import Line, complement, rows_of


@dataclass(frozen=True)
class Suppression:
    """The step between a study's counts and those that it publishes.

    The study has so many `rows`, and the sites that give their own figures have `site_rows`.
    """

    min_group: int
    rows: int
    site_rows: Integers

    @cached_property
    def hidden_sites(self) -> Mask:
        """The sites that show no figure: tiny ones, and enough others to make a group with them."""
        return self.line(np.append(self.rows, self.site_rows))[1:]

    def pooled(self, counts: Integers, hidden: Mask) -> Mask:
        """What to withhold of the study's row and the classes' below it, some of them `hidden`."""
        withheld = is_small(counts, self.min_group) | hidden[:, None]
        fixed = np.zeros_like(withheld)
        fixed[:, 0] = True
        return self._completed(counts, withheld, fixed)

    def line(self, counts: Integers, hidden: ArrayLike = False) -> Mask:
        """What to withhold of a total and its parts, some of them `hidden`."""
        withheld = is_small(counts, self.min_group) | np.asarray(hidden)
        complement([Line(counts, withheld, np.arange(len(counts)) == 0)], self.min_group)
        return np.asarray(withheld)

    def by_site(self, study: Integers, hidden: Mask, own: Integers) -> Mask:
        """What to withhold of the sites' `own` counts, beside the `study`'s row as it is published.

        A site sends 0 for a small count, so a 0 is one only if a margin accounts for every row.
        """
        counts = np.vstack([study, np.column_stack([self.site_rows, own])])
        untold = np.outer(self.site_rows > own.sum(axis=1), study[1:] > own.sum(axis=0))
        withheld = is_small(counts, self.min_group)
        withheld[0], withheld[1:, 0] = hidden, False
        withheld[1:, 1:] |= untold & (own == 0) | self.hidden_sites[:, None]
        # Nothing is gained by withholding a count that equals the study's published one.
        fixed = (counts == study) & ~hidden
        fixed[0] = fixed[:, 0] = True
        return self._completed(counts, withheld, fixed)[1:, 1:]

    def _completed(self, counts: Integers, withheld: Mask, fixed: Mask) -> Mask:
        """Withhold further counts until no line gives one away by subtraction."""
        # Where some sites give no figures, the sites' counts do not add up to the study's.
        columns = rows_of(counts.T, withheld.T, fixed.T, counts[1:, 0].sum() == counts[0, 0])
        complement([*rows_of(counts, withheld, fixed, closed=True), *columns], self.min_group)
        return withheld
