"""The points of the ROC curve, the decision curve and the calibration plot."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Curves, Cutoff, RiskGroup
from arguendo_core.statistics.bins import cuts
from arguendo_core.statistics.statistic import is_small
from arguendo_core.validation.intervals import Measured, Z, expit, interval

_MOST_CUTOFFS = 100
_MOST_GROUPS = 10
# In a group of the calibration plot. Fewer would draw nothing but chance.
_LEAST_ROWS = 20


def curves(
    counts: Floats, logits: Floats, noise: Floats, least: int, wanted: Iterable[int]
) -> Curves | None:
    """From bins × (other rows, events), with each bin's logit and the noise on its counts.

    Bins are first joined until each holds `least` rows, at the `wanted` edges if they can be.
    """
    sizes = counts.sum(axis=1)
    if counts.sum(axis=0).min() < 1:
        return None
    *below, rows = np.rint(sizes.cumsum()).astype(np.int64)
    starts = [0, *(edge + 1 for edge in cuts(np.array(below), rows, max(least, 1), wanted))]
    counts, sums, variances = (
        np.add.reduceat(x, starts) for x in (counts, sizes * logits, noise**2)
    )
    risks = expit(sums / counts.sum(axis=1))
    return Curves(
        share=round(counts[:, 1].sum() / counts.sum(), 6),
        cutoffs=_cutoffs(counts, risks, least),
        calibration=_groups(counts, risks, variances),
    )


def _cutoffs(counts: Floats, risks: Floats, least: int) -> list[Cutoff]:
    """Evenly spaced along the ROC curve. Each flags one bin and all those above it."""
    flagged = np.cumsum(counts[::-1], axis=0)[::-1]
    rates = flagged / flagged[0]
    told = np.flatnonzero(~is_small([flagged, flagged[0] - flagged], least).any(axis=(0, 2)))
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


def _groups(counts: Floats, risks: Floats, variances: Floats) -> list[RiskGroup]:
    """Tenths of the rows, as far as the bins allow."""
    sizes = counts.sum(axis=1)
    below, rows = np.cumsum(sizes).round().astype(np.int64), round(sizes.sum())
    number = max(min(_MOST_GROUPS, rows // _LEAST_ROWS), 2)
    ends = [int(np.abs(below - rows * part / number).argmin()) for part in range(1, number)]
    kept = [end for end in cuts(below, rows, max(rows // (3 * number), 1), ends) if end in ends]
    groups = []
    for start, stop in pairwise([0, *(end + 1 for end in kept), len(sizes)]):
        size, events = sizes[start:stop].sum(), counts[start:stop, 1].sum()
        noise = Z * math.sqrt(variances[start:stop].sum()) / size
        observed = interval("risk", Measured(events / size, rows=size), (noise, noise))
        risk = round(sizes[start:stop] @ risks[start:stop] / size, 6)
        groups.append(RiskGroup(rows=round(size), risk=risk, observed=observed))
    return groups
