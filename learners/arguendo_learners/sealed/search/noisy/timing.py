"""What a baseline over time adds to the errors of named terms, where rows enter late.

A treatment that starts after a wait, or the age at entry, goes with the time itself. The steps
hold the baseline still, and so take such a term for better known than it is.
"""

from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import WEIGHT_STEPS
from arguendo_learners.sealed.search.noisy.tracking import Tracker
from arguendo_learners.sealed.search.sites import Sites

_LEGIBLE = 2  # an interval counts as having at least so many times the noise in events
_MOST_TAKEN = 0.95  # of a term's information: the noise hides how much less is left


def timing_covariance(sites: Sites, tracker: Tracker, share: float, turns: float) -> Floats:
    """One question. The baseline and the weights have settled in so many whole `turns`."""
    scaling = replace(tracker.scaling(0.02), squares_share=0, intervals_share=100)
    totals = sites.scaled_derivatives(tracker.joint(), scaling, share)[2]
    sums = totals.real("intervals", len(tracker.terms), -1)
    scales, known = scaling.scales[1:] / WEIGHT_STEPS, tracker.derivatives()
    between = _between(sums, totals.noise("intervals")) / np.outer(scales, scales)
    curvature, level = known.curvature[0, 1:, 1:], known.curvature[0, 0, 0]
    # Along each of these axes the curvature is 1, of which the baseline has `taken` a share.
    root = np.linalg.inv(np.linalg.cholesky(curvature))
    taken, axes = np.linalg.eigh(root @ between @ root.T * level)
    taken, axes = taken.clip(0, _MOST_TAKEN), root.T @ axes
    noise = sums.shape[1] * tracker.clipping.baseline_noise**2 / tracker.curvature[0] ** 2 * level
    by_chance = known.dispersion * taken / (1 - taken)
    by_noise = noise / turns * taken / (1 - taken) ** 2
    # The weights started at 0, and each turn left that share of the way.
    short = np.linalg.solve(axes, tracker.weights[0, 1:]) * taken**turns / (1 - taken**turns)
    return np.pad(axes * (by_chance + by_noise + short**2) @ axes.T, (1, 0))


def _between(sums: Floats, noise: float) -> Floats:
    """The covariance of the terms' means by interval, less what noise alone would give it.

    `sums` are term × interval, of each term times the expected events. The first is the intercept.
    """
    sizes = sums[0].clip(_LEGIBLE * noise)
    means = sums[1:] / sizes - sums[1:].sum(axis=1, keepdims=True) / sizes.sum()
    apart = noise**2 * ((1 / sizes).sum() - len(sizes) / sizes.sum())
    return np.asarray((means * sizes @ means.T - apart * np.eye(len(means))) / sizes.sum())
