"""A site's counter-rules: a beam search for the regions where the joint model errs on its rows."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.fitting import ROW_STEPS
from arguendo_core.statistics.statistic import is_group
from arguendo_learners.sealed.shared.bins import MISSING, Clause, bounds, span
from arguendo_learners.sealed.shared.pricing import Prices
from arguendo_learners.sealed.shared.slopes import Term
from arguendo_learners.sealed.shared.splits import best_splits, varied
from arguendo_learners.sealed.shared.tuning import TUNING
from arguendo_learners.sealed.site.rows import Errors, Rows

_RIDGE = 1.0


class BeamSearch:
    """Finds counter-rules, and holds them to the site's own groups."""

    def __init__(self, rows: Rows, min_group: int, max_conditions: int) -> None:
        self._min_group = min_group
        self._rows, self._grid, self._max_conditions = rows, rows.grid, max_conditions
        self._prices = Prices(rows.grid)
        self._unit = ROW_STEPS * math.fsum(rows.weights) / max(rows.size, 1)
        numeric = np.array(rows.grid.numeric, dtype=np.bool_)
        self._categorical = np.repeat(~numeric, np.diff(rows.grid.fine.starts))
        self._discreet_tests: dict[tuple[int, int], bool] = {}

    def object_to(self, errors: Errors, model: Sequence[Term], most: int) -> list[Clause]:
        """Clauses that the site may disclose, the strongest first, each on its own columns."""
        if not most or self._rows.size < 2 * self._min_group:
            return []
        values, width = (
            np.vstack([self._centred(errors), np.ones(self._rows.size)]),
            min(most, TUNING.beam),
        )
        worth: dict[Clause, float] = {}
        beam: list[Clause] = [()]
        for _ in range(self._max_conditions):
            histograms = np.array([self._histogram(parent, values) for parent in beam])
            net = [not parent for parent in beam]
            grid, each = self._grid, [2 * TUNING.beam] * len(beam)
            splits = best_splits(grid, grid.fine, beam, histograms, net, _RIDGE, each)
            found = {
                split.clause: split.gain - self._prices.of(split.clause)
                for split in splits
                if split.clause not in worth
            }
            worth |= found
            beam = self._best(found, width)
            if not beam:
                break
        return self._best({c: value for c, value in worth.items() if c not in model}, most)

    def _centred(self, errors: Errors) -> Floats:
        """The errors without the site's mean error, which no rule within the site can explain."""
        gradient, curvature = np.split(errors.channels, 2)
        mean = gradient.sum(axis=1) / (curvature.sum(axis=1) + _RIDGE * ROW_STEPS)
        return np.vstack([gradient - np.rint(curvature * mean[:, None]), curvature])

    def _histogram(self, parent: Clause, values: Floats) -> Floats:
        """The last of the `values` counts the rows."""
        sums, (counts,) = np.split(self._rows.histogram(parent, self._grid.fine, values), [-1])
        # A category's place in a set would tell of the class of its few rows.
        sums[:, self._categorical & (counts < self._min_group)] = 0
        return np.asarray(sums / self._unit)

    def _best(self, worth: dict[Clause, float], most: int) -> list[Clause]:
        ranked = sorted(worth, key=lambda clause: -worth[clause])
        return list(islice(varied(filter(self._discreet, ranked), 1), most))

    def _discreet(self, clause: Clause) -> bool:
        """Whether the rule, and each condition, threshold and category in it, is about a group."""
        for test in clause:
            if test not in self._discreet_tests:
                self._discreet_tests[test] = self._groups(self._parts(*test))
        return all(map(self._discreet_tests.get, clause)) and self._groups([clause])

    def _groups(self, clauses: Sequence[Clause]) -> bool:
        return bool(is_group(self._rows.sizes(clauses), self._rows.size, self._min_group).all())

    def _parts(self, column: int, mask: int) -> list[Clause]:
        masks, size = [mask], self._grid.sizes[column]
        if not self._grid.numeric[column]:
            named = self._grid.named(column, mask)
            masks += [1 << cell for cell in range(size) if named >> cell & 1]
        elif mask != MISSING:
            for edge in set(bounds(mask)) - {1, size}:
                masks += [span(1, edge), span(edge, size)]
        return [((column, part),) for part in masks]
