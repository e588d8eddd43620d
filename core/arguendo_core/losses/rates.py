"""The losses of a count and of a time to an event. In both, a score is the log of a rate ratio."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arguendo_core.bits import Indices, Mask
from arguendo_core.losses.loss import Floats, Loss, Targets

# A search may try absurd weights. With these limits their sums over rows still fit in 64 bits.
_HIGHEST_SCORE = 30.0
_MOST_LOSS = 1e8
_LONGEST = 1.5  # the longest time, in those of the baseline's last


def cumulative_hazard(
    times: Sequence[float], hazards: Sequence[float], time: float | Floats
) -> NDArray[np.float64]:
    """Of a hazard that is `hazards[i]` up to `times[i]`. The last one goes on."""
    ends = np.array([0.0, *times])
    totals = np.concatenate([[0.0], np.cumsum(np.diff(ends) * hazards)])
    beyond = np.maximum(time - ends[-1], 0) * hazards[-1]
    return np.asarray(np.interp(time, ends, totals) + beyond)


class RateLoss(Loss):
    """Poisson's likelihood for a row's events, divided by the `dispersion`."""

    dispersion: float = 1.0

    @abstractmethod
    def events(self, targets: Targets) -> Floats: ...

    @abstractmethod
    def expected(self, targets: Targets) -> Floats:
        """Each row's events at a score of 0."""

    def predicted(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(np.minimum(scores, _HIGHEST_SCORE)))

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        scores = np.minimum(scores[..., 0, :], _HIGHEST_SCORE)
        loss = self.expected(targets) * np.exp(scores) - self.events(targets) * scores
        return np.asarray(np.minimum((loss - self._least(targets)) / self.dispersion, _MOST_LOSS))

    def _least(self, targets: Targets) -> Floats | float:
        return 0.0

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        return (self.expected(targets) * predicted - self.events(targets)) / self.dispersion

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        return self.expected(targets) * predicted / self.dispersion

    def totals(self, targets: Targets) -> Floats:
        return np.array([self.events(targets).sum(), self.expected(targets).sum()])

    def baseline(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals[:1] / totals[1]))


@dataclass(frozen=True)
class PoissonLoss(RateLoss):
    """Half the deviance of a count whose mean, at a score of 0, is `rate` × its exposure."""

    rate: float = 1.0
    dispersion: float = 1.0

    def valid(self, targets: Targets) -> Mask:
        counts, exposures = targets
        whole = (counts >= 0) & (counts == np.rint(counts))
        return np.asarray(np.isfinite(targets).all(axis=0) & whole & (exposures > 0))

    def events(self, targets: Targets) -> Floats:
        return np.asarray(targets[0])

    def expected(self, targets: Targets) -> Floats:
        return np.asarray(self.rate * targets[1])

    def _least(self, targets: Targets) -> Floats:
        counts = targets[0]
        return np.asarray(counts - counts * np.log(counts.clip(1) / self.expected(targets)))


@dataclass(frozen=True)
class HazardLoss(RateLoss):
    """Proportional hazards over a baseline that is constant within intervals.

    Cox's risk sets would span the sites. This likelihood adds over rows, and comes to his as the
    intervals get finer. It leaves out the events' log baseline hazards, which no score changes.
    """

    times: tuple[float, ...] = (1.0,)
    hazards: tuple[float, ...] = (1.0,)
    strata = 2

    def valid(self, targets: Targets) -> Mask:
        times, events = targets
        return np.asarray(np.isfinite(times) & (times >= 0) & np.isin(events, (0, 1)))

    def stratum(self, targets: Targets) -> Indices:
        return np.asarray(targets[1], dtype=np.intp)

    def events(self, targets: Targets) -> Floats:
        return np.asarray(targets[1])

    def expected(self, targets: Targets) -> Floats:
        return cumulative_hazard(self.times, self.hazards, self.followed(targets))

    def followed(self, targets: Targets) -> Floats:
        """Only the order of times counts for Cox, so a wild one must not weigh more."""
        return np.asarray(np.minimum(targets[0], _LONGEST * self.times[-1]))
