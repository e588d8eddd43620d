"""The points of the ROC curve, the decision curve and the calibration plot."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Curves, Cutoff, Estimate, RiskGroup
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation.intervals import Measured, Z, expit, interval, share
from arguendo_core.validation.totals import Found, Histograms, SetTotals

_MOST_CUTOFFS = 100
_MOST_GROUPS = 10
# In a group of the calibration plot. Fewer would draw nothing but chance.
LEAST_ROWS = 20


def curves(
    totals: SetTotals,
    binned: Callable[[Histograms], Floats],
    logits: Floats,
    noise: Floats,
    least: int,
    wanted: Iterable[int],
    lowest: Floats | None = None,
) -> Curves | None:
    """`binned` gives bins × (other rows, events). Each bin has a logit, and noise on its counts.

    Bins are first joined until each holds `least` rows, at the `wanted` edges if they can be.
    Wide bins also have the `lowest` logit of their rows, from which on a cutoff flags them.
    """
    counts, plain = binned(totals.values), binned(totals.rows.values if least else totals.values)
    if counts.sum(axis=0).min() < 1:
        return None
    *below, rows = np.rint(plain.sum(axis=1).cumsum()).astype(np.int64)
    starts = [0, *(edge + 1 for edge in cuts(np.array(below), rows, max(least, 1), wanted))]
    counts, plain, sums = (
        np.add.reduceat(x, starts) for x in (counts, plain, counts.sum(axis=1) * logits)
    )
    sizes = counts.sum(axis=1)
    risks, edges, groups = expit(sums / sizes.clip(1e-300)), [*starts, len(logits)], []
    for start, stop in pairwise(_tenths(plain.sum(axis=1))):
        bins, size = slice(edges[start], edges[stop]), sizes[start:stop].sum()
        found = _observed(binned, bins, totals.values)["risk"]
        margin = Z * math.sqrt((noise[bins] ** 2).sum()) / max(size, 1)
        observed = interval("risk", found, (margin, margin)) if isinstance(found, Measured) else ""
        if totals.robust:
            observed = totals.estimates(partial(_observed, binned, bins))["risk"]
        if isinstance(observed, Estimate):
            risk = round(sizes[start:stop] @ risks[start:stop] / size, 6)
            rows = round(binned(totals.rows.values)[bins].sum())
            groups.append(RiskGroup(rows=rows, risk=risk, observed=observed))
    return Curves(
        share=round(counts[:, 1].sum() / counts.sum(), 6),
        cutoffs=cutoffs(counts, risks if lowest is None else expit(lowest[starts]), least, plain),
        calibration=groups,
    )


def cutoffs(counts: Floats, risks: Floats, least: int, plain: Floats) -> list[Cutoff]:
    """Evenly spaced along the ROC curve. Each flags one bin and all those above it.

    The group rule looks at the `plain` counts, which have no weights.
    """
    flagged, plain = (np.cumsum(lot[::-1], axis=0)[::-1] for lot in (counts, plain))
    rates = flagged / flagged[0]
    told = np.flatnonzero(~is_small([plain, plain[0] - plain], least).any(axis=(0, 2)))
    steps = np.floor(rates[told].sum(axis=1) * _MOST_CUTOFFS / 2)
    benefit = (flagged[:, 1] - flagged[:, 0] * risks / (1 - risks)) / counts.sum()
    return [
        Cutoff(
            risk=round(risks[at], 6),
            sensitivity=round(rates[at, 1], 6),
            specificity=round(1 - rates[at, 0], 6),
            net_benefit=round(max(benefit[at], -1), 6),
        )
        for at in sorted({*told[np.diff(steps, prepend=-1) != 0], told[-1]})
    ]


def _tenths(sizes: Floats) -> list[int]:
    """The bins at which they start and end, as far as the bins allow."""
    below, rows = np.cumsum(sizes).round().astype(np.int64), round(sizes.sum())
    number = max(min(_MOST_GROUPS, rows // LEAST_ROWS), 2)
    ends = [int(np.abs(below - rows * part / number).argmin()) for part in range(1, number)]
    kept = [end for end in cuts(below, rows, max(rows // (3 * number), 1), ends) if end in ends]
    return [0, *(end + 1 for end in kept), len(sizes)]


def _observed(binned: Callable[[Histograms], Floats], bins: slice, drawn: Histograms) -> Found:
    counts = binned(drawn)[bins]
    return {"risk": share(counts[:, 1].sum(), counts.sum())}
