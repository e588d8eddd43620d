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
        while (part := self._next(counts, withheld, np.arange(len(counts)) == 0)) is not None:
            withheld[part] = True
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
        views = [(counts, withheld, fixed), (counts.T, withheld.T, fixed.T)]
        # Where some sites give no figures, the sites' counts do not add up to the study's.
        adds_up = counts[1:, 0].sum() == counts[0, 0]
        before = -1
        while before < (before := int(withheld.sum())):
            for closed, (table, gone, kept) in zip((True, adds_up), views, strict=True):
                for at, line in enumerate(table):
                    gaps = np.asarray(gone.any(axis=0))
                    part = self._next(line, gone[at], kept[at], closed, gaps)
                    if part is not None:
                        gone[at, part] = True
        return withheld

    def _next(
        self,
        line: Integers,
        withheld: Mask,
        fixed: Mask,
        adds_up: bool = True,
        preferred: Mask | None = None,
    ) -> int | None:
        """The count to withhold from a line that has one withheld alone, or a small remainder.

        It is the least part, if possible among the `preferred`, whose other line has gaps already.
        The total hides more than it need, and a 0 hides little, so they come last.
        """
        remainder = 0 if withheld[0] else line[0] - line[1:][~withheld[1:]].sum()
        if not (is_small(remainder, self.min_group) or (adds_up and withheld.sum() == 1)):
            return None

        def cost(at: int) -> tuple[bool, bool, bool, int]:
            return line[at] == 0, at == 0, preferred is not None and not preferred[at], line[at]

        choices: list[int] = np.flatnonzero(~withheld & ~fixed).tolist()
        return min(choices, key=cost, default=None)
