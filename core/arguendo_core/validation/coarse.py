"""Scores of classes from few sums about outcomes, where narrow bands would give each one away.

The first pass counts the rows in the narrow bins, with no outcomes. The second counts the events in
a few wide bands, and sums their ranks and their logits. Those two sums settle the AUC and the
calibration. The average precision and the intervals take the events to lie smoothly in their bands.
"""

import math
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Curves, Figures
from arguendo_core.statistics.bins import cuts
from arguendo_core.validation.curves import LEAST_ROWS, curves
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import FAR, expit, logit
from arguendo_core.validation.plan import BANDS, Pilot
from arguendo_core.validation.risks import Risks
from arguendo_core.validation.totals import Histograms, SetTotals

_DECIMALS = 5  # of a rank or a logit: any more would only tell more of which rows were added
_NEWTON_STEPS, _MET = 100, 1e-8


class CoarseRisks(Risks):
    """With exact sums, of one set of rows that have neither weights nor people."""

    pilot_share = 1

    def first(self, rows: Floats) -> dict[str, Histogram]:
        fine = super().second(rows, Pilot())
        return {
            f"plain {name}": replace(lot, cells=lot.cells // 2, size=lot.size // 2)
            for name, lot in fine.items()
            if name in ("counts", "places")
        }

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        """A threshold always ends a band. The rest are well filled, and then joined to a group."""
        ranks, bands = [], []
        for view, rows in enumerate(totals.values["plain counts"]):
            *below, size = np.rint(rows.cumsum()).astype(np.int64)
            ranks.append(((rows.cumsum() - rows / 2) / max(size, 1)).round(_DECIMALS).tolist())
            firsts = self._firsts(view, np.array([*self._cuts, *self.plan.marks[::-1]]))
            wanted, filled = [at - 1 for at in firsts], math.ceil(size / BANDS)
            kept = cuts(np.array(below), size, max(filled, LEAST_ROWS), wanted)
            bands.append(sorted({*(edge + 1 for edge in kept), *firsts[: len(self._cuts)]}))
        return Pilot(ranks=ranks, bands=bands)

    def _features(self, pilot: Pilot) -> Floats:
        """View × (rank, logit) × bin."""
        middles = ((self._ends[:, 1:] + self._ends[:, :-1]) / 2).clip(-FAR, FAR).round(_DECIMALS)
        return np.stack([np.reshape(pilot.ranks, middles.shape), middles], axis=1)

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        made = super().second(rows, pilot)
        bins, events = np.divmod(made.pop("counts").cells, 2)
        del made["places"]
        lines = zip(pilot.bands, bins, strict=True)
        bands = np.array([np.searchsorted(starts, own, side="right") for starts, own in lines])
        features = np.take_along_axis(self._features(pilot), bins[:, None], axis=2)
        return made | {
            "events": Histogram(bands, max(map(len, pilot.bands)) + 1, events.astype(np.float64)),
            "cases": Histogram.sums(np.vstack([*(features * events[:, None])]), math.inf),
        }

    def counted(self, totals: SetTotals) -> Figures:
        """It first adds to the `totals` the narrow bins' events, as far as the sums tell them."""
        pilot, values, counts = self.pilot(totals, 1), totals.values, []
        rows, cases = values["plain counts"], values["cases"].reshape(-1, 2)
        for view, features in enumerate(self._features(pilot)):
            bands = np.searchsorted(pilot.bands[view], np.arange(rows.shape[1]), side="right")
            design = np.vstack([np.eye(values["events"].shape[1])[bands].T, features])
            events = _spread(rows[view], design, np.append(values["events"][view], cases[view]))
            counts.append(np.column_stack([rows[view] - events, events]))
        places = (values["plain places"] / rows.clip(1))[..., None] * counts
        totals.add("counts", np.reshape(counts, (len(rows), -1)))
        totals.add("places", places.reshape(len(rows), -1))
        return super().counted(totals)

    def _flags(self, totals: SetTotals, drawn: Histograms, view: int) -> list[Floats]:
        """They are sums of whole bands."""
        return [*map(np.rint, super()._flags(totals, drawn, view))]

    def _curves(self, totals: SetTotals, view: int, least: int) -> Curves | None:
        """Of whole bands, so that every point is a count."""
        counts, _, logits = self._binned(totals, totals.values, view)
        filled = np.flatnonzero(rows := counts.sum(axis=1))
        bands = np.searchsorted(self.pilot(totals, 1).bands[view], filled, side="right")
        starts = filled[np.unique(bands, return_index=True)[1]]
        whole = np.rint(np.add.reduceat(counts, starts))
        means = logit(np.add.reduceat(rows * expit(logits), starts) / whole.sum(axis=1))
        return curves(totals, lambda _: whole, means, 0 * means, least, (), logits[starts])


def _spread(rows: Floats, design: Floats, sums: Floats) -> Floats:
    """Each bin's events, by the logistic curve that gives these `sums` of the design over them."""

    def likelihood(weights: Floats) -> float:
        return float(weights @ sums - rows @ np.logaddexp(0, weights @ design))

    weights = np.zeros(len(design))
    for _ in range(_NEWTON_STEPS):
        risks = expit(weights @ design)
        if np.abs(gaps := sums - design @ (rows * risks)).max() < _MET:
            break
        step = np.linalg.lstsq((design * rows * risks * (1 - risks)) @ design.T, gaps)[0]
        while likelihood(weights + step) < likelihood(weights) - _MET:
            step /= 2
        weights += step
    return np.asarray(rows * risks).round(6)
