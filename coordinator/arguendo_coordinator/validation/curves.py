"""The points of the ROC curve, the decision curve and the calibration plot."""

import math
from itertools import pairwise

import numpy as np

from arguendo_coordinator.validation import intervals
from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Curves, Cutoff, RiskGroup
from arguendo_core.statistics.bins import cuts
from arguendo_core.validation.risks import expit

_MOST_CUTOFFS = 100
_MOST_GROUPS = 10
# In a group of the calibration plot. Fewer would draw nothing but chance.
_LEAST_ROWS = 20


def curves(counts: Floats, logits: Floats, noise: float = 0) -> Curves | None:
    """`counts` are bins × (other rows, events), and `noise` is the deviation of each."""
    filled = counts.sum(axis=1) > 0
    counts, risks = counts[filled], expit(logits[filled])
    if not len(counts) or counts.sum(axis=0).min() <= 0:
        return None
    share = round(counts[:, 1].sum() / counts.sum(), 6)
    return Curves(
        share=share, cutoffs=_cutoffs(counts, risks), calibration=_groups(counts, risks, noise)
    )


def _cutoffs(counts: Floats, risks: Floats) -> list[Cutoff]:
    """Evenly spaced along the ROC curve. Each flags one bin and all those above it."""
    flagged = np.cumsum(counts[::-1], axis=0)[::-1]
    rates = flagged / flagged[0]
    steps = np.floor(rates.sum(axis=1) * _MOST_CUTOFFS / 2)
    shown = np.flatnonzero(np.diff(steps, prepend=-1, append=-1)[:-1] != 0)
    benefit = (flagged[:, 1] - flagged[:, 0] * risks / (1 - risks)) / counts.sum()
    return [
        Cutoff(
            risk=round(risks[at], 6),
            sensitivity=round(rates[at, 1], 6),
            specificity=round(1 - rates[at, 0], 6),
            net_benefit=round(max(benefit[at], -1), 6),
        )
        for at in sorted({*shown.tolist(), len(risks) - 1})
    ]


def _groups(counts: Floats, risks: Floats, noise: float) -> list[RiskGroup]:
    """Tenths of the rows, as far as the bins allow."""
    sizes = counts.sum(axis=1)
    below, rows = np.cumsum(sizes).round().astype(np.int64), round(sizes.sum())
    number = max(min(_MOST_GROUPS, rows // _LEAST_ROWS), 2)
    ends = [int(np.abs(below - rows * part / number).argmin()) for part in range(1, number)]
    kept = [end for end in cuts(below, rows, max(rows // (3 * number), 1), ends) if end in ends]
    groups = []
    for start, stop in pairwise([0, *(end + 1 for end in kept), len(sizes)]):
        size, events = sizes[start:stop].sum(), counts[start:stop, 1].sum()
        observed = intervals.share(events, size)
        assert observed is not None
        value, extra = observed.value, intervals.Z * noise * math.sqrt(stop - start) / size
        low, high = (math.hypot(end - value, extra) for end in (observed.low, observed.high))
        groups.append(
            RiskGroup(
                rows=round(size),
                risk=round(sizes[start:stop] @ risks[start:stop] / size, 6),
                observed=intervals.estimate(value, max(value - low, 0), min(value + high, 1)),
            )
        )
    return groups
