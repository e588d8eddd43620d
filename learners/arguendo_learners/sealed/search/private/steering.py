"""The user's guidance under noise: the terms that must be in, and those that may."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from arguendo_core.data.conditions import Interval
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import Regressor, Slope
from arguendo_core.model.linear import LinearTerm
from arguendo_core.rules.rule import Conjunction
from arguendo_learners.sealed.search.private.binned import BinnedColumn
from arguendo_learners.sealed.search.private.newton import Entrant
from arguendo_learners.sealed.search.wishes import Wishes

_UNKNOWN = 100.0  # the variance of a weight of which nothing has been measured
# Limits this many times wider than the rows would leave a feature too flat to show through noise.
_TOO_WIDE = 10


class Steering:
    """`towards` is 1 if a positive weight raises the risk, and otherwise −1."""

    def __init__(
        self, wishes: Wishes, columns: Mapping[str, BinnedColumn], towards: int, rules_only: bool
    ) -> None:
        self._wishes, self._columns, self._rules_only = wishes, columns, rules_only
        self._signs = {name: towards * way for name, way in wishes.directions.items()}

    def allows(self, feature: Regressor, weights: Floats) -> bool:
        if feature.slope:
            sign = self._signs.get(feature.slope.column, 0)
            return not self._rules_only and sign * weights[0] >= 0
        # Each end of an interval is a step, which must go its column's way.
        for test in feature.body.conditions:
            if isinstance(test, Interval) and not test.no_value:
                rise = self._signs.get(test.column, 0) * weights[0]
                if (test.low > -math.inf and rise < 0) or (test.high < math.inf and rise > 0):
                    return False
        return True

    def admits(self, feature: Regressor, weights: Floats) -> bool:
        """Whether the search may add a term."""
        return self.allows(feature, weights) and not self._wishes.bans(feature.body)

    def required(self, channels: int) -> list[Entrant]:
        guess, doubts = np.zeros(channels), np.full(channels, _UNKNOWN)
        moments = {f: rest for item in self._wishes.include for f, *rest in self._features(item)}
        return [
            Entrant(feature, mean, variance, guess, doubts, None)
            for feature, (mean, variance) in moments.items()
        ]

    def unplaced(self) -> list[str]:
        """The included columns of which the noise hid too much to give them a term."""
        names = (item for item in self._wishes.include if isinstance(item, str))
        return [name for name in names if not any(self._features(name))]

    def _features(
        self, item: str | Conjunction | LinearTerm
    ) -> Iterator[tuple[Regressor, float, float]]:
        """With their means and variances."""
        if isinstance(item, Conjunction):
            yield self._rule(item)
        elif isinstance(item, LinearTerm):
            yield self._slope(item)
        elif column := self._columns.get(item):
            yield from self._whole(column)

    def _whole(self, column: BinnedColumn) -> Iterator[tuple[Regressor, float, float]]:
        """A column as a regression has it: one slope, or each level against the commonest."""
        cells = set(column.used)
        if column.slopes and not self._rules_only:
            whole = column.slopes[0]
            yield Regressor(slope=whole.slope), float(column.shares @ whole.means), whole.variance
        elif cuts := column.binning.thresholds:
            yield self._rule(Conjunction((Interval(column.name, cuts[len(cuts) // 2]),)))
        cells &= {0} if column.numeric else cells - {int(column.shares.round(9).argmax())}
        for cell in sorted(cells):
            yield self._rule(Conjunction((column.condition(np.eye(len(column.shares))[cell]),)))

    def _rule(self, body: Conjunction) -> tuple[Regressor, float, float]:
        mean = 1.0
        for test in body.conditions:
            column = self._columns.get(test.column)
            mean *= (
                float(np.clip(column.shares @ column.passing(test), 0.1, 0.9)) if column else 0.5
            )
        return Regressor(body), mean, mean * (1 - mean)

    def _slope(self, term: LinearTerm) -> tuple[Regressor, float, float]:
        slope = Slope(term.column, term.low, term.high, term.reference, term.shift)
        column = self._columns.get(term.column)
        if column and column.slopes:
            seen = column.slopes[0].slope
            low, high = max(term.low, seen.low), min(term.high, seen.high)
            if 0 < _TOO_WIDE * (high - low) < term.high - term.low:
                reference = min(max(term.reference, low), high)
                slope = replace(slope, low=low, high=high, reference=reference)
        # As if the rows were spread evenly. The first answer corrects that.
        return Regressor(slope=slope), 0.5, 1 / 12
