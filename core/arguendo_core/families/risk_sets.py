"""Cox's partial likelihood, with Efron's method for ties, from sums that add over the sites.

It is what is left of a loss that adds over rows, once a baseline that steps at each event time has
been fitted. So the rows are only ever summed by *cell*: by the last step that they reach, and by
whether they have their event there.
"""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from arguendo_core.arrays import Floats, Integers, significant
from arguendo_core.bits import Indices

# Rows count as tied if they are under 1 in so many of those before them, and of those after.
# That moves an estimate by about the inverse square, and leaves a million rows some 1,000 steps.
_FINENESS = 50
# Efron's terms for more tied events than this are summed by the midpoint rule.
_MOST_TERMS = 16
_FAINT = 1e-5  # expected events that the sites' sums round to none


def may_tie(rows: Integers) -> Floats:
    """For bins of follow-up that hold so many rows, in order: the most that could count as tied."""
    upto = rows.cumsum()
    return np.asarray(np.maximum(np.minimum(upto - rows, upto[-1] - upto) / _FINENESS, 1))


def first_bins(rows: Integers, events: Integers | Floats) -> Indices:
    """Of such bins, those at which a step starts. It takes in all the events up to the next."""
    sizes = rows / may_tie(rows)
    runs = np.floor(sizes.cumsum() - sizes + 1e-9) + (sizes >= 1).cumsum()
    ended = np.flatnonzero(events)
    return ended[np.unique(runs[ended], return_index=True)[1]]


class RiskSets(BaseModel):
    """A cumulative hazard that rises by `jumps` at the `starts`.

    A row that has its event at a step is at risk for only part of it, and gets its `own` jump.
    Whoever adds up the sums also knows each step's `events`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    starts: tuple[float, ...]
    jumps: tuple[PositiveFloat, ...]
    own: tuple[PositiveFloat, ...]
    events: tuple[float, ...] = Field((), exclude=True)

    @classmethod
    def at(cls, starts: Floats, events: Floats) -> Self:
        """With jumps that are yet to be fitted."""
        ones = (1.0,) * len(starts)
        return cls(starts=starts.tolist(), jumps=ones, own=ones, events=events.tolist())

    @classmethod
    def of_rows(cls, targets: Floats, weights: Floats) -> Self:
        """One site's own."""
        times, bins, rows = np.unique(targets[0], return_inverse=True, return_counts=True)
        events = np.bincount(bins, targets[1] * weights, len(times))
        first = first_bins(rows, events) if len(times) else bins
        return cls.at(times[first], np.add.reduceat(events, first))

    def check(self) -> None:
        if not len(self.starts) == len(self.jumps) == len(self.own):
            raise ValueError("each step of the baseline needs its jumps")
        if any(start >= later for start, later in pairwise(self.starts)):
            raise ValueError("the baseline's steps must be in order")

    @property
    def size(self) -> int:
        """The number of cells. Those of rows with no event come first."""
        return 2 * (len(self.starts) + 1)

    def cells(self, targets: Floats) -> Indices:
        reached = np.searchsorted(self.starts, targets[0], "right")
        return np.asarray(reached + self.size // 2 * (targets[1] == 1))

    @property
    def hazards(self) -> Floats:
        """The cumulative hazard in each cell."""
        upto = np.cumsum((0, *self.jumps))
        return np.concatenate([upto, [0], upto[:-1] + self.own])

    def _terms(self) -> tuple[Indices, Floats, Floats]:
        """Each of Efron's terms: its step, the share of that step's events left, and its weight."""
        events = np.array(self.events)
        counts = np.minimum(np.ceil(events), _MOST_TERMS).astype(np.intp)
        step = np.repeat(np.arange(len(counts)), counts)
        place, weight = np.arange(len(step)) - (counts.cumsum() - counts)[step], events / counts
        return step, 1 - ((place + 0.5) * weight[step] - 0.5) / events[step], weight[step]

    def _at_risk(self, expected: Floats) -> Floats:
        """For each term, a sum of hazard ratios over its risk set.

        The last axis of `expected` has the cells' expected events, or those times a predictor.
        """
        step, left, _ = self._terms()
        parts = expected.reshape(*expected.shape[:-1], 2, -1)[..., 1:]
        ratios = parts / self.hazards.reshape(2, -1)[:, 1:]
        censored, ended = ratios[..., 0, :], ratios[..., 1, :]
        outlasting = censored.copy()
        outlasting[..., :-1] += (censored + ended)[..., :0:-1].cumsum(axis=-1)[..., ::-1]
        return np.asarray(outlasting[..., step] + left * ended[..., step])

    def _mass(self, expected: Floats) -> Floats:
        """The hazard ratios alone. A risk set is never empty, though rounding may make it seem."""
        mass = self._at_risk(expected)
        return np.where(mass > 0, mass, _FAINT / np.cumsum(self.jumps)[self._terms()[0]])

    def fitted(self, expected: Floats) -> Self:
        """With the jumps that suit the model under which the cells have these `expected` events."""
        step, left, weight = self._terms()
        shares, size = weight / self._mass(expected), len(self.starts)
        jumps, own = (np.bincount(step, part, size).tolist() for part in (shares, shares * left))
        return self.model_copy(update={"jumps": tuple(jumps), "own": tuple(own)})

    def fitted_to(self, targets: Floats, ratios: Floats) -> tuple[Self, float]:
        """`fitted` to rows that are all at hand, and what is then `profiled`."""
        sums = np.bincount(self.cells(targets), ratios, self.size)
        steps = self.fitted(sums * self.hazards)
        return steps, float(steps.profiled(sums * steps.hazards))

    def shortened(self) -> Self:
        """With no more digits than are alike on every processor."""
        jumps, own = (tuple(map(significant, each)) for each in (self.jumps, self.own))
        return self.model_copy(update={"jumps": jumps, "own": own})

    def profiled(self, expected: Floats) -> Floats:
        """What, added to the loss over the rows, makes it the partial likelihood's."""
        weight = self._terms()[2]
        return np.asarray(np.log(self._mass(expected)) @ weight - expected.sum(axis=-1))

    def explained(self, sums: Floats) -> Floats:
        """Term × term: the part of the rows' Hessian that the baseline takes up.

        `sums` are term × cell, of the term times the expected events. The first is the intercept.
        """
        means = self._at_risk(sums) / self._mass(sums[0])
        return np.asarray((means * self._terms()[2]) @ means.T)

    def partial(self, gradient: Floats, hessian: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """The partial likelihood's derivatives, from the rows' own and the `sums` of `explained`.

        These jumps need not be fitted. The gradient is exact whatever they are, and the Hessian
        then only weighs the risk sets a little differently.
        """
        step, _, weight = self._terms()
        means, level = self._at_risk(sums) / self._mass(sums[0]), hessian[0]
        expected = weight * np.divide(self.jumps, self.fitted(sums[0]).jumps)[step]
        within = (hessian - (means * expected) @ means.T) * weight.sum() / expected.sum()
        # The baseline takes up all of the intercept's curvature. Giving that back keeps the
        # expected events' total as it is, and changes no other term's step or variance.
        within[0] = within[:, 0] = 0
        given_back = np.outer(level, level) / max(level[0], _FAINT)
        return gradient - level + means @ weight, within + given_back
