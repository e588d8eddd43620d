"""Who has had the event by the horizon: the AUC, the Brier score and decisions, for a time.

Only some rows are known to have had it, or to have been spared. Each stands for those that were
censored or had not yet entered, by the inverse of its chance of being at risk (Geskus, 2011). The
weights are the steps of the whole set's Aalen–Johansen curve, and the errors allow for that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.formats.validation import Reason
from arguendo_core.validation import binary
from arguendo_core.validation.intervals import Measured, expit
from arguendo_core.validation.life_table import (
    COMPETING,
    ENTERED,
    EVENT,
    SIGNS,
    LifeTable,
    onward,
)
from arguendo_core.validation.totals import Found

_ENDINGS = [EVENT, COMPETING]
_IS_EVENT = np.array([0, 1])


@dataclass(frozen=True, eq=False)
class Horizon:
    """A life table at one `edge`. A row with a competing event is among those that were spared."""

    table: LifeTable
    edge: int

    @cached_property
    def _within(self) -> Mask:
        return np.arange(self.table.counts.shape[-1]) <= self.edge

    @cached_property
    def _outlived(self) -> Floats:
        """Way × interval: the share of rows that lie beyond the horizon, or are censored on it."""
        shares = np.tile(1.0 * ~self._within, (len(SIGNS), 1))
        shares[:, self.edge] = self.table.timing[:, self.edge, -1]
        shares[_ENDINGS, self.edge] = 0
        return shares

    @cached_property
    def _free(self) -> Floats:
        """In each bin: the rows that are at risk to the horizon, and have no event by then."""
        return np.asarray((self.table.counts * self._outlived).sum(axis=-1) @ SIGNS)

    @cached_property
    def _weights(self) -> tuple[Floats, float]:
        """Those of a row that ends, as (event, competing) × interval, and of a free one."""
        curve = self.table.curve
        ending = (self.table.timing[_ENDINGS] * curve.weight).sum(axis=-1) * self._within
        return ending, float(curve.survival[self.edge, -1] / max(self._free.sum(), 1))

    def _sides(self, ending: Floats | Mask, free: float) -> Floats:
        events, competing = (self.table.counts[:, _ENDINGS] * ending).sum(axis=-1).T
        return np.column_stack([self._free * free + competing, events])

    @cached_property
    def seen(self) -> Floats:
        """Bin × (spared, events): the rows of which that is known."""
        return self._sides(self._within, 1)

    @cached_property
    def shares(self) -> Floats:
        """Bin × (spared, events): the shares of the population that those rows stand for."""
        return self._sides(*self._weights)

    def _moves(self, values: Floats) -> Floats:
        """Bin × way × interval: how a row moves the mean of `values`, given as the `shares` are.

        A row that ends adds its value, in place of the mean of those that outlast it. Every row at
        risk takes its part of that away again.
        """
        counts, (ending, free) = self.table.counts, self._weights
        spared, own = values[:, 0], values[:, ::-1, None]

        def after(ended: Floats | float, others: Floats | float) -> Floats:
            sums = (counts[:, _ENDINGS] * ending * ended).sum(axis=(0, 1))
            return np.asarray(onward(sums) - sums + free * (self._free * others).sum())

        later = (after(own, spared) / after(1, 1).clip(1e-9)).clip(values.min(), values.max())
        moves = np.zeros(counts.shape)
        moves[:, _ENDINGS] = ending * (own - later)
        exposed, net = self.table.outlasted.copy(), SIGNS[:, None] * counts.sum(axis=0)
        exposed[_ENDINGS] = 1
        at_risk = (onward(net) - net + exposed * net).sum(axis=0)
        parts = (counts * moves).sum(axis=(0, 1)) / at_risk.clip(1)
        moves -= parts.cumsum() - parts + exposed * parts
        return np.asarray(
            moves + free * (spared - later[self.edge])[:, None, None] * self._outlived
        )

    def _measured(self, value: float, slopes: Floats) -> Measured:
        """With the error of a value that has these `slopes` in the `shares`."""
        if self.table.varied:
            return Measured(value)
        found = self.table.spread(value, self._moves(slopes))
        return found._replace(rows=float(self.seen.sum(axis=0).min()))

    def auc(self) -> Measured | Reason:
        """The cumulative/dynamic one. Ties count half."""
        if (sizes := self.shares.sum(axis=0)).min() < 1e-12:
            return "one side"
        sides = self.shares / sizes
        below = sides.cumsum(axis=0) - sides / 2
        value = float(sides[:, 1] @ below[:, 0])
        slopes = np.column_stack([1 - below[:, 1], below[:, 0]]) - value
        return self._measured(value, slopes / sizes)

    def brier(self, risks: Floats) -> Measured:
        """Given each bin's mean risk."""
        squares = (_IS_EVENT - risks[:, None]) ** 2
        return self._measured(float((self.shares * squares).sum()), squares)

    def slope(self, logits: Floats) -> Measured | Reason:
        """That of the event by the horizon on each bin's mean logit, in a logistic regression."""
        if isinstance(ranked := self.auc(), str):
            return ranked
        counts = self.shares.clip(0) * self.seen.sum()
        if isinstance(found := binary.calibration(counts, logits), str):
            return found
        if isinstance(level := binary.calibration(counts, found.value * logits, False), str):
            return level
        risks = expit(level.value + found.value * logits)
        weights = self.shares.clip(0).sum(axis=1) * risks * (1 - risks)
        centred = logits - np.average(logits, weights=weights)
        slopes = centred[:, None] * (_IS_EVENT - risks[:, None]) / (weights @ centred**2)
        return self._measured(found.value, slopes)

    def decision(self, flagged: Mask) -> Found:
        """Of flagging these bins. An interval is Wilson's, for the rows that its error implies."""
        flags, events = np.broadcast_arrays(flagged[:, None], _IS_EVENT == 1)
        right = flags == events

        def share(among: Mask, empty: Reason) -> Measured | Reason:
            rows, whole = float(self.seen[among].sum()), float(self.shares[among].sum())
            if rows < 0.5 or whole <= 0:
                return empty
            value = float(self.shares[among & right].sum()) / whole
            error = self._measured(value, among * (right - value) / whole).error
            varies = 1e-9 < value < 1 - 1e-9 and error
            return Measured(value, rows=value * (1 - value) / error**2 if varies else rows)

        return {
            "sensitivity": share(events, "one side"),
            "specificity": share(~events, "one side"),
            "positive_predictive_value": share(flags, "none flagged"),
            "negative_predictive_value": share(~flags, "all flagged"),
        }

    def over_expected(self, observed: Measured, risks: Floats) -> Measured | Reason:
        """The `observed` risk over the mean prediction, given each bin's sum of the `risks`.

        A sample with higher risks also has more events, so the ratio varies less than they do.
        """
        if (mean := float(risks.sum()) / observed.rows) <= 0:
            return "none expected"
        if not observed.ends:
            return Measured(observed.value / mean)
        ratio, counts = observed.value / mean, self.table.counts[:, :ENTERED].clip(0)
        own = self._moves(np.broadcast_to(_IS_EVENT, self.shares.shape))[:, :ENTERED]
        others = (risks / self.table.rows.clip(1)).clip(0, 1) - mean
        joint = own - ratio * others[:, None, None] / observed.rows
        alone = float((counts * own**2).sum())
        narrowing = float((counts * joint**2).sum() / alone) ** 0.5 if alone > 1e-18 else 1
        low, high = (ratio + narrowing * (end / mean - ratio) for end in observed.ends)
        return Measured(ratio, ends=(max(low, 0), high))
