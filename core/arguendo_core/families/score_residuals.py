"""What Cox's score residuals need beyond each row's own gradient, under Efron's method for ties.

A row's residual is its terms times its gradient, less the risk sets' mean terms times the parts of
that gradient that arise at each. Those means would show one site's rows to the others, so no site
is sent them. A site multiplies out the `parts`, and whoever has the totals applies the means.
"""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.families.risk_sets import RiskSets

# More steps than this share their means with their neighbours, as an answer grows with the square.
_MOST_STRETCHES = 64


def _stretches(steps: RiskSets) -> Floats:
    """Step × stretch of follow-up: 1 where the step lies in it.

    They are shortest at both ends, where risk sets may be small and their means change fast.
    """
    places = np.arange(count := len(steps.starts))
    if count > _MOST_STRETCHES:
        edges = count * np.sin(np.linspace(0, np.pi / 2, _MOST_STRETCHES + 1)[1:-1]) ** 2
        places = np.searchsorted(np.unique(edges.round(6) // 1), places)
    return np.eye(places.max(initial=-1) + 1)[places]


def part_count(steps: RiskSets) -> int:
    """A stretch has three parts: outlasting a step, being at risk in one's last, and the event."""
    return 3 * len(_stretches(steps).T)


def parts(steps: RiskSets) -> tuple[Floats, Floats]:
    """Cell × part: what a row's gradient has for each unit of its hazard ratio, and besides."""
    within = _stretches(steps)
    outlasting, own = (np.array(each)[:, None] * within for each in (steps.jumps, steps.own))
    expected, observed = np.zeros((2, 2, len(within) + 1, 3, within.shape[1]))
    expected[0, 1:, 0] = outlasting.cumsum(axis=0)
    expected[1, 1:, 0], expected[1, 1:, 1] = expected[0, :-1, 0], own
    observed[1, 1:, 2] = -within
    return expected.reshape(steps.size, -1), observed.reshape(steps.size, -1)


def netted(products: Floats, steps: RiskSets, sums: Floats, paces: Floats | None = None) -> Floats:
    """Term × term: the residuals' products, from those of the terms' gradients and the parts.

    `sums` are as for `RiskSets.explained`. Given `paces`, with a number for each step, the terms
    come once for each of those, times its numbers. The first is all 1.
    """
    means = steps.over_steps(sums)
    means = means if paces is None else np.concatenate([means * pace for pace in paces])
    totals = (means @ _stretches(steps)).reshape(len(means), -1)
    net = np.hstack([np.eye(len(means)), -totals / np.maximum(totals[0], 1e-100)])
    return np.asarray(net @ products @ net.T)
