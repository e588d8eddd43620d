"""Empirical Bayes for the main effects: how large they are, and how many are real.

If most columns matter a little, one normal prior suits them all. If few do, the best of the rest
look real too, and only the odds against any one column can tell them apart. The prior is then a
spike at 0 and a slab, and a column must overcome those odds to join the model.
"""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_learners.sealed.search.result import SIGNAL
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term, columns_of
from arguendo_learners.sealed.shared.tuning import TUNING

_RIDGES = 2.0 ** np.arange(16, 0, -0.25)
_SLABS = 2.0 ** np.arange(14, -8, -0.5)  # also ridges
_COUNTS = 2.0 ** np.arange(-2, 14, 0.5)  # of the columns that matter


@dataclass(frozen=True, eq=False)
class Axes:
    """The loss's curvature and pull along independent directions of standardised effects."""

    curvature: Floats
    pull: Floats

    def saved(self, ridges: Floats) -> Floats:
        """Under each ridge, the loss that the effects would save."""
        return np.asarray((self.pull**2 / (self.curvature + ridges[:, None])).sum(axis=1) / 2)

    def cost(self, ridges: Floats) -> Floats:
        """Under each ridge, what the effects pay for their freedom: the log of Occam's factor."""
        return np.asarray(np.log1p(self.curvature / ridges[:, None]).sum(axis=1) / 2)

    def evidence(self, ridges: Floats) -> Floats:
        """Under each ridge, the log Bayes factor for the effects against none."""
        return self.saved(ridges) - self.cost(ridges)


@dataclass(frozen=True)
class Shrinkage:
    """The weak effects' `ridge`, and the log Bayes factor for them against none: the `evidence`.

    `cost` is the part of it that they pay for their freedom. They are `strained` if they would
    rather be larger than weak effects may be.
    """

    ridge: float = float(_RIDGES[0])
    evidence: float = 0.0
    cost: float = 0.0
    strained: bool = False


def normal_prior(weighed: Axes, left_out: Sequence[Axes], least_ridge: float) -> Shrinkage:
    """The ridge under which all the effects, in the model or not, make the data likeliest.

    Those that were `left_out` as the weakest count against the others. They never count for them,
    as they may all be copies of one column.
    """
    against = np.minimum(sum(axes.evidence(_RIDGES) for axes in left_out), 0)
    evidence, cost = weighed.evidence(_RIDGES) + against, weighed.cost(_RIDGES) - against
    allowed = least_ridge <= _RIDGES
    best = int(rounded(evidence)[allowed].argmax())
    ridge, factor, paid = (rounded(float(values[best])) for values in (_RIDGES, evidence, cost))
    return Shrinkage(ridge, factor, paid, strained=best + 1 == allowed.sum())


@dataclass(frozen=True)
class Sparsity:
    """The `toll` that a column must earn to be likely real, and a typical real one's `ridge`.

    `evidence` is the log Bayes factor for some real effects against none.
    """

    toll: float
    ridge: float
    evidence: float

    def admits(self, effect: Axes) -> bool:
        return rounded(float(effect.saved(np.array([self.ridge]))[0])) > self.toll


def spike_and_slab(
    effects: Mapping[Term, Axes], proven: Container[int], layout: ScoreLayout
) -> Sparsity:
    """The toll, averaged over the share of the `effects` that are real, and over their size.

    The `proven` columns are known to matter. The toll is 0 if so many effects are real that even
    one which shows nothing is likelier real than not.
    """
    # The slab is Student's t, a mixture of normals: a few strong effects leave room for weak ones.
    ratios = _SLABS[:, None] / _SLABS
    mixture = (ratios * np.exp(-ratios)) ** (TUNING.slab_degrees / 2)
    mixture /= mixture.sum(axis=0)
    normal = np.array([axes.evidence(_SLABS) for axes in effects.values()])
    top = normal.max(axis=1, keepdims=True).clip(0)
    slab, spike = np.exp(normal - top) @ mixture + np.finfo(float).tiny, np.exp(-top)

    column = {term: columns_of(term)[0] for term in effects}
    columns = len({*column.values()})
    shares = np.minimum(_COUNTS / columns, 1)
    factors = np.array([np.log(share * slab + (1 - share) * spike) + top for share in shares])
    sizes = (layout.on_log_odds(1) * _SLABS) ** -0.5
    belief = factors.sum(axis=1) + _log_normal(sizes, TUNING.real_size, TUNING.real_size_spread)
    belief += _log_normal(_COUNTS, TUNING.real_columns, TUNING.real_columns_spread)[:, None]
    evidence = float(np.logaddexp.reduce(belief, axis=None))
    posterior = np.exp(belief - evidence)
    share = float(posterior.sum(axis=1) @ shares)
    if rounded(evidence) < SIGNAL:  # what may all be chance shows no more to be real than is usual
        share = min(share, TUNING.real_columns / columns)
    ridge = rounded(math.exp(posterior.sum(axis=0) @ np.log(_SLABS)))
    cost = float(np.mean([axes.cost(np.array([ridge])) for axes in effects.values()]))
    first = Sparsity(_toll(share, cost), ridge, rounded(evidence))
    # One real level makes a column matter, however many of its others are idle.
    known = {column[t] for t, axes in effects.items() if column[t] in proven or first.admits(axes)}
    levels = math.log(len(effects) / columns)
    toll = min(first.toll, _toll(len(known) / columns, cost + levels)) if known else first.toll
    return replace(first, toll=max(toll, 0))


def _toll(share: float, cost: float) -> float:
    even = math.log(max(1 / share - 1, 1e-9)) + cost
    return rounded(even + min(even, TUNING.toll_margin))


def _log_normal(values: Floats, median: float, spread: float) -> Floats:
    """The log of a log-normal prior on a grid of even ratios."""
    density = -((np.log(values / median) / spread) ** 2) / 2
    return np.asarray(density - np.logaddexp.reduce(density))
