"""Cox's partial likelihood, with Efron's method for ties, from sums that add over the sites.

It is what is left of a loss that adds over rows, once a baseline that steps at each event time has
been fitted. So the rows are only ever summed by *cell*: by the last step that they reach, and by
whether they have their event there. A row that enters late is taken out again at its entry, as
if a row of the opposite sign had been censored there.
"""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from arguendo_core.arrays import Floats, Integers, significant
from arguendo_core.bits import Indices
from arguendo_core.data.response import entries

# Rows count as tied if they are under 1 in so many of those before them, and of those at risk.
# That moves an estimate by about the inverse square, and leaves a million rows some 1,000 steps.
# Named terms take few questions, so under 20,000 rows they can afford the finer steps that bring
# them nearer to R's. A search cannot.
USUAL, FINEST, _AFFORDED = 50, 300, 10**6
COARSE = 20  # where many small fits must send little: it moves one by a few hundredths of an error
# Efron's terms for more tied events than this are summed by the midpoint rule.
_MOST_TERMS = 16
_FAINT = 1e-5  # expected events that the sites' sums round to none
_FARTHEST_SHIFT = 20.0  # of a score: nothing is foretold beyond it


def outlasting(rows: Integers, entered: Integers) -> Integers:
    """For bins of time, in order, that so many `rows` leave and enter: those at risk all through.

    Any other rows are at risk from the start.
    """
    return np.asarray(rows.sum() - rows.cumsum() - entered[::-1].cumsum()[::-1]).clip(0)


def may_tie(rows: Integers, entered: Integers, finest: int) -> Floats:
    """For such bins: the most rows that could count as leaving or entering at one time."""
    fewer = np.minimum(rows.cumsum() - rows, outlasting(rows, entered))
    fineness = min(max(_AFFORDED / max(rows.sum(), 1), USUAL), finest)
    return np.asarray(np.maximum(fewer / fineness, 1))


def first_bins(
    rows: Integers, entered: Integers, events: Integers | Floats, finest: int = FINEST
) -> Indices:
    """Of such bins, those at which a step starts. It takes in all the events up to the next."""
    sizes = (rows + entered) / may_tie(rows, entered, finest)
    runs = np.floor(sizes.cumsum() - sizes + 1e-9) + (sizes >= 1).cumsum()
    ended = np.flatnonzero(events)
    return ended[np.unique(runs[ended], return_index=True)[1]]


def bins_of(targets: Floats) -> tuple[Floats, Indices, Integers, Integers]:
    """One site's times, the place of each row's own, and the rows that leave and enter at each."""
    size = targets.shape[-1]
    times, places = np.unique(np.append(targets[0], targets[2:].clip(0)), return_inverse=True)
    late = places[size:][targets[2:].ravel() >= 0]
    rows, entered = (np.bincount(part, minlength=len(times)) for part in (places[:size], late))
    return times, places[:size], rows, entered


class RiskSets(BaseModel):
    """A cumulative hazard that rises by `jumps` at the `starts`.

    A row that has its event at a step is at risk for only part of it, and gets its `own` jump.
    Whoever adds up the sums also knows each step's `events` with any mean `weights` of theirs, and
    whether any rows enter `late`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    starts: tuple[float, ...]
    jumps: tuple[PositiveFloat, ...]
    own: tuple[PositiveFloat, ...]
    events: tuple[float, ...] = Field((), exclude=True)
    weights: tuple[float, ...] = Field((), exclude=True)
    late: bool = Field(False, exclude=True)

    @classmethod
    def at(cls, starts: Floats, events: Floats, late: bool = False) -> Self:
        """With jumps that are yet to be fitted."""
        ones = (1.0,) * len(starts)
        return cls(starts=starts.tolist(), jumps=ones, own=ones, events=events.tolist(), late=late)

    @classmethod
    def of_rows(cls, targets: Floats, weights: Floats) -> Self:
        """One site's own."""
        times, bins, rows, entered = bins_of(targets)
        events = np.bincount(bins, targets[1], len(times))
        first = first_bins(rows, entered, events) if len(times) else bins
        steps = cls.at(times[first], np.add.reduceat(events, first))
        return steps.weighed(np.bincount(steps.cells(targets), weights, steps.size))

    def weighed(self, weights: Floats | Integers) -> Self:
        """Given the rows' total weight in each cell. Tied events share their mean, as in R."""
        means = np.maximum(weights[self.size // 2 + 1 :], _FAINT) / self.events
        return self.model_copy(update={"weights": tuple(means.tolist())})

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

    def entered(self, targets: Floats) -> Indices:
        """The cell of a row that is censored at this one's entry. No row misses its own event."""
        latest = np.searchsorted(self.starts, targets[0], "right") - (targets[1] == 1)
        return np.asarray(
            np.searchsorted(self.starts, entries(targets), "right").clip(0, latest.clip(0))
        )

    def borne(self, targets: Floats) -> Floats:
        """The cumulative hazard over each row's time at risk."""
        hazards = self.hazards
        missed = hazards[self.entered(targets)] if len(targets) > 2 else 0
        return np.asarray(hazards[self.cells(targets)] - missed)

    def by_cell(self, targets: Floats, expected: Floats) -> Floats:
        """Line × cell, from lines of the rows' expected events, or of those times a predictor.

        A late entrant counts from the start, and what it missed is taken off at its entry.
        """
        cells = self.cells(targets)
        if len(targets) > 2:
            entered, borne = self.entered(targets), self.borne(targets)
            missed = expected * (self.hazards[entered] / np.where(borne > 0, borne, np.inf))
            cells, expected = np.append(cells, entered), np.hstack([expected + missed, -missed])
        return np.array([np.bincount(cells, line, self.size) for line in expected])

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
        left = 1 - ((place + 0.5) * weight[step] - 0.5) / events[step]
        return step, left, (weight * (self.weights or 1))[step]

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
        (step, left, _), half = self._terms(), self.size // 2
        ended = left * (expected[..., half + 1 :] / self.hazards[half + 1 :])[..., step]
        mass = np.maximum(self._at_risk(expected), ended)
        return np.where(mass > 0, mass, _FAINT / np.cumsum(self.jumps)[step])

    def fitted(self, expected: Floats) -> Self:
        """With the jumps that suit the model under which the cells have these `expected` events."""
        return self._given(self._mass(expected))

    def following(self, sums: Floats, change: Floats) -> Self:
        """`fitted` after a `change` of the weights, as far as `explained`'s `sums` foretell."""

        def moved(parts: Floats, mass: Floats) -> Floats:
            shifts = change @ parts / mass.clip(1e-9)
            return np.asarray(mass * np.exp(shifts.clip(-_FARTHEST_SHIFT, _FARTHEST_SHIFT)))

        if self.late:  # a cell then holds a difference, which has no mean score
            return self._given(moved(self._at_risk(sums), self._mass(sums[0])))
        return self.fitted(moved(sums, sums[0]))

    def _given(self, mass: Floats) -> Self:
        step, left, weight = self._terms()
        shares, size = weight / mass, len(self.starts)
        jumps, own = (np.bincount(step, part, size).tolist() for part in (shares, shares * left))
        return self.model_copy(update={"jumps": tuple(jumps), "own": tuple(own)})

    def fitted_to(self, targets: Floats, ratios: Floats) -> tuple[Self, float]:
        """`fitted` to rows that are all at hand, and what is then `profiled`."""
        sums = np.bincount(self.cells(targets), ratios, self.size)
        if len(targets) > 2:
            sums -= np.bincount(self.entered(targets), ratios, self.size)
        steps = self.fitted(sums * self.hazards)
        return steps, float(steps.profiled(sums * steps.hazards))

    def scaled(self, factors: Floats) -> Self:
        """With each step's jumps times its factor."""
        jumps, own = (tuple((factors * each).tolist()) for each in (self.jumps, self.own))
        return self.model_copy(update={"jumps": jumps, "own": own})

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

    def over_steps(self, sums: Floats) -> Floats:
        """Term × 3 × step: the risk sets' means, times a step's jump, its own jump and its events.

        `sums` are as for `explained`.
        """
        (step, left, weight), mass = self._terms(), self._mass(sums[0])
        shares = np.array([weight / mass, left * weight / mass, weight])
        firsts = np.searchsorted(step, np.arange(len(self.starts)))
        return np.add.reduceat((self._at_risk(sums) / mass)[:, None] * shares, firsts, axis=-1)

    def means(self, sums: Floats) -> tuple[Floats, Indices, Floats, Floats]:
        """For each of Efron's terms: the terms' means, its step, and its events, seen and expected.

        `sums` are as for `explained`. The last two are alike if these jumps are fitted.
        """
        step, _, weight = self._terms()
        expected = weight * np.divide(self.jumps, self.fitted(sums[0]).jumps)[step]
        return self._at_risk(sums) / self._mass(sums[0]), step, weight, expected

    def partial(self, gradient: Floats, hessian: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """The partial likelihood's derivatives, from the rows' own and the `sums` of `explained`.

        These jumps need not be fitted. The gradient is exact whatever they are, and the Hessian
        then only weighs the risk sets a little differently.
        """
        (means, _, weight, expected), level = self.means(sums), hessian[0]
        within = (hessian - (means * expected) @ means.T) * weight.sum() / expected.sum()
        # The baseline takes up all of the intercept's curvature. Giving that back keeps the
        # expected events' total as it is, and changes no other term's step or variance.
        within[0] = within[:, 0] = 0
        given_back = np.outer(level, level) / max(level[0], _FAINT)
        return gradient - level + means @ weight, within + given_back
