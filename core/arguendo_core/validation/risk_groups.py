"""What is published of a life table's bins: groups by risk, their curves, and cutoffs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices, Mask
from arguendo_core.formats.validation import Curves, SurvivalCurve
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation.curves import cutoffs
from arguendo_core.validation.horizon import Horizon
from arguendo_core.validation.life_table import LifeTable, cells


@dataclass(frozen=True, eq=False)
class RiskGroups:
    """Values come from the `table`, counts from its `rows`, and cuts from its `sizes`.

    Those are the `rows` too, but under noise, which leaves them too rough to cut by.
    `risks` are each bin's sum of them, and `flags` the bins that each threshold flags.
    """

    table: LifeTable
    rows: LifeTable
    sizes: LifeTable
    risks: Floats
    flags: Mask
    least: int

    @cached_property
    def _starts(self) -> Indices:
        """The bins at which a group may start, so that any two groups differ by `least` rows."""
        upto = np.rint(self.sizes.rows.clip(0).cumsum()).astype(np.int64)
        wanted = self.flags.argmax(axis=1) - 1
        ends = cuts(upto, upto[-1], max(self.least, 1), wanted[wanted >= 0])
        return np.array([0, *(end + 1 for end in ends)])

    def _joined(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self._starts))

    def of(self, count: float) -> list[Mask]:
        """The bins of each of at most so many groups of about equal size."""
        sizes = self._joined(self.sizes.rows.clip(0))
        if sizes.sum() < 1:
            return []
        before, parts = sizes.cumsum() - sizes, np.arange(max(int(count), 1)) / max(int(count), 1)
        firsts = np.unique(np.abs(before - sizes.sum() * parts[:, None]).argmin(axis=1))
        group = np.searchsorted(self._starts[firsts], np.arange(len(self.risks)), side="right")
        return [group == at for at in np.unique(group)]

    def summary(self, bins: Mask) -> dict[str, Any]:
        """Its rows, and their mean risk."""
        sizes = self.table.rows[bins].clip(0)
        risk = self.risks[bins].clip(0, sizes).sum() / sizes.sum()
        return {"rows": round(self.rows.rows[bins].clip(0).sum()), "risk": round(float(risk), 6)}

    def cutoffs(self, edge: int, means: Floats) -> Curves | None:
        """The ROC and decision curves at a horizon, given each bin's mean risk."""
        shares = self._joined(Horizon(self.table, edge).shares.clip(0))
        if shares.sum(axis=0).min() <= 0:
            return None
        sizes = self.table.rows.clip(0)
        risks = (self._joined(means * sizes) / self._joined(sizes)).clip(0, 1 - 1e-6)
        seen = self._joined(Horizon(self.sizes, edge).seen).round(6)
        return Curves(
            share=round(shares[:, 1].sum() / shares.sum(), 6),
            cutoffs=cutoffs(shares, risks, self.least, seen),
            calibration=[],
        )

    def curve(
        self, bins: Mask, times: Floats, marked: Mask, edge: int, fewest: Floats, ticks: Floats
    ) -> SurvivalCurve:
        """Its points lie `least` events apart, at `marked` edges that have the `fewest` rows.

        The numbers at risk at the `ticks` come first. No other is told that is near one of them.
        """
        sizes, rows, least = self.sizes.among(bins), self.rows.among(bins), self.least
        enough = sizes.curve.at_risk[:-1, -1].round(6) >= np.maximum(fewest, least)
        begun = np.logical_or.accumulate(enough)  # rows may still have been entering before
        followed = begun & np.logical_and.accumulate(enough | ~begun)
        events = np.rint(sizes.events.clip(0).cumsum()).astype(np.int64)
        edges = np.flatnonzero(followed & marked)
        wanted = np.flatnonzero(edges == edge).tolist()
        kept = edges[sorted(set(cuts(events[edges], events[-1] + least, least, wanted)))]
        intervals, moments = cells(ticks, times, rows.timing.shape[-1])
        places = np.append(intervals, np.append(0, kept + 1)[:-1]), np.append(moments, 0 * kept)
        counts = rows.curve.at_risk[places].clip(0)
        # A count must stand out from any noise. After the last edge, the table has no times.
        known = counts.round(6) >= np.append(fewest - 0.5, np.inf)[places[0]]
        told = _apart(counts, known, float(rows.rows.sum()), least)
        return SurvivalCurve(
            **self.summary(bins),
            times=times[kept].tolist(),
            survival=(1 - self.table.among(bins).curve.incidence[kept, -1]).round(6).tolist(),
            at_ticks=told[: len(ticks)],
            at_risk=told[len(ticks) :],
        )


def _apart(counts: Floats, known: Mask, whole: float, least: int) -> list[int | None]:
    """In turn, the counts that are not within a few of one already told."""
    taken, told = [0, whole], list[int | None]()
    for count, wanted in zip(counts, known, strict=True):
        if wanted and not is_small(np.abs(count - taken).round(6), least).any():
            taken.append(count)
            told.append(round(count))
        else:
            told.append(None)
    return told
