"""A time to an event: proportional hazards."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, InstanceOf

from arguendo_core.arrays import Floats, significant
from arguendo_core.bits import Indices
from arguendo_core.data.response import entries
from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.families.base import Family, Invalid, Targets
from arguendo_core.families.drawn_baseline import drawn
from arguendo_core.families.fitting import (
    ROW_STEPS,
    Conditioned,
    Limits,
    NullFit,
    ResidualSums,
    Study,
    tallied,
)
from arguendo_core.families.follow_up import FollowUp
from arguendo_core.families.horizons import Horizons
from arguendo_core.families.log_linear import MOST_LOSS, negatives, no_events
from arguendo_core.families.risk_sets import COARSE, USUAL, RiskSets
from arguendo_core.families.trends import pace_of
from arguendo_core.statistics.statistic import Statistic

_FARTHEST_SCORE = 100.0  # a search may try absurd weights
_OWN_EVENTS = 20  # with fewer, a site is better predicted by a multiple of the study's baseline
_SCORES = np.arange(-160, 161) / 4  # at which rows are counted, for their mean risk
_LONGEST = 1.5  # under noise: the longest time that counts, in those of the baseline's last
# Under noise an interval needs so many times the noise in rows, as only some have an event.
_INTERVAL_NOISES = 12
_LATE = 0.1  # under noise: entries after this share of the follow-up are late beyond doubt
_LEAST_HALF = 0.2  # of the events
_SURE_EVENT = 500.0  # more expected events in one interval would overflow


class Survival(Family):
    """A row's hazard is exp(score) × `hazards[i]` up to `times[i]`. The last one goes on.

    A fit with exact sums is Cox's: its baseline is in `steps`, until that is drawn with straight
    lines to be published. An `averaged` one makes the rows' mean risk that of the whole study. The
    loss leaves out the events' log baseline hazards, which no score changes. A row is at risk
    after any `entry`, up to its time.
    """

    name = "time"
    link = "log"
    measures = "survival"
    quantity = "hazard"
    options: ClassVar[tuple[str, ...]] = ("event", "cause", "entry", "at")
    working: ClassVar[frozenset[str]] = frozenset(
        ["steps", "averaged", "horizons", "middle", "contrasted"]
    )
    has_dispersion = False

    times: tuple[float, ...] = ()
    hazards: tuple[float, ...] = ()
    steps: RiskSets | None = None
    follow_up: InstanceOf[FollowUp] | None = Field(None, exclude=True)
    averaged: bool = False
    horizons: Horizons = Horizons()
    # Under noise: the time that best halves the events, with the share of them before it.
    middle: tuple[float, float] | None = None
    contrasted: bool = False

    def invalid(self, values: Floats) -> Iterator[Invalid]:
        yield negatives(values, "a time")

    def check(self) -> None:
        super().check()
        if self.steps:
            self.steps.check()
        elif not self.times:
            raise ValueError("a time to an event has a baseline hazard")
        if len(self.hazards) != len(self.times) or min(self.hazards, default=0) < 0:
            raise ValueError("each of the baseline's times needs a hazard of 0 or more")
        if any(start >= end for start, end in pairwise((0.0, *self.times))):
            raise ValueError("the baseline's times must rise from above 0")

    def strata(self, targets: Targets) -> Indices:
        return np.asarray(targets[1], dtype=np.intp)

    def _upto(self, times: Floats) -> Floats:
        """Only the order of times counts for Cox, so a wild one must not weigh more."""
        return self.cumulative_hazard(times.clip(0, _LONGEST * self.times[-1]))

    def events(self, targets: Targets) -> Floats:
        return np.asarray(targets[1] == 1, np.float64)

    def predicted(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)))

    def loss(self, targets: Targets, scores: Floats) -> Floats:
        predicted = self.predicted(scores[..., 0, :])
        loss = self.curvature(targets, predicted) - targets[1] * np.log(predicted)
        return np.asarray(np.minimum(loss, MOST_LOSS))

    def gradient(self, targets: Targets, predicted: Floats) -> Floats:
        return np.asarray(self.curvature(targets, predicted) - targets[1])

    def curvature(self, targets: Targets, predicted: Floats) -> Floats:
        """The events that a row is expected to have."""
        if not self.steps:
            return (self._upto(targets[0]) - self._upto(entries(targets))) * predicted
        return np.minimum(self.steps.borne(targets) * predicted, MOST_LOSS)

    @property
    def risk_sets(self) -> RiskSets | None:
        return self.steps

    def following(self, sums: Floats, change: Floats) -> Self:
        return self.replace(steps=self.steps and self.steps.following(sums, change).shortened())

    def pace(self) -> Floats:
        return pace_of(self.follow_up) if self.follow_up else super().pace()

    def in_halves(self) -> tuple[Self, float] | None:
        if not self.middle or not _LEAST_HALF < (early := self.middle[1]) < 1 - _LEAST_HALF:
            return None
        return self.replace(contrasted=True), min(early, 1 - early) / max(early, 1 - early) / 4

    def conditioned(self, targets: Targets, scores: Floats, weights: Floats) -> Conditioned:
        """Stratified: the site's rows alone make its risk sets."""
        steps, ratios = RiskSets.of_rows(targets, weights), self.predicted(scores)
        own, loss = steps.fitted_to(targets, weights * ratios[0])
        # Measured from the model with no terms, as the loss under a shared baseline is.
        loss -= steps.fitted_to(targets, weights)[1]
        return Conditioned(self.replace(steps=own), ratios, loss)

    def across_sites(self) -> Self:
        """Breslow's baseline takes the terms to explain how the sites differ. But it must do where
        the rows are not one cohort, followed from the start."""
        return self.replace(averaged=not self.entry)

    def own_baseline(
        self, targets: Targets, scores: Floats, min_group: int, weights: Floats
    ) -> Floats:
        if targets[1].sum() < max(_OWN_EVENTS, min_group) or not targets[0].any():
            return super().own_baseline(targets, scores, min_group, weights)
        follow_up = FollowUp.of_rows(targets, self.horizons)
        steps = follow_up.risk_sets()
        steps = steps.weighed(np.bincount(steps.cells(targets), weights, steps.size))
        steps, _ = steps.fitted_to(targets, weights * self.predicted(scores[0]))
        return drawn(follow_up, steps, min_group)

    def _observed(self, targets: Targets, predicted: Floats, limit: float) -> tuple[Floats, ...]:
        """Under noise: each row's expected events, its event and its curvature.

        A row counts until its expected events reach the limit. That depends on nothing in its
        future, so unlike clipping it biases no estimate. Before the last interval, an event is
        known only by its interval (Prentice and Gloeckler, 1978), so neither tied times nor the
        hazard's course within one bend the weights. That takes rows to last through an interval,
        which those with an entry seldom do.
        """
        places = np.searchsorted(self.times[:-1], targets[0])
        expected = self.curvature(targets, predicted)
        followed = np.minimum(expected, limit)
        counts = (expected <= limit) & (np.array(self.hazards)[places] > 0)
        timed = followed, targets[1] * counts, followed
        if self.entry:
            return tuple(np.broadcast_arrays(*timed))
        ends = self.cumulative_hazard(np.array([0.0, *self.times]))
        before = np.minimum(ends[places] * predicted, limit)
        within = (np.diff(ends)[places] * predicted).clip(1e-9, _SURE_EVENT)
        weight, pull = np.minimum((limit - before) / within, 1), within / np.expm1(within)
        grouped = before + weight * (1 - pull), weight, before + weight * pull * (within + pull - 1)
        return tuple(np.where((targets[1] == 1) & (places < len(self.times) - 1), grouped, timed))

    def bounded(self, targets: Targets, scores: Floats, limit: float) -> tuple[Floats, Floats]:
        predicted = self.predicted(scores)
        expected, events, curvature = self._observed(targets, predicted, limit)
        if not (self.contrasted and self.middle):
            return expected - events, curvature
        # The halves are weighed so that an error in a weight moves both alike, and cancels.
        (time, share), missed = self.middle, self._upto(entries(targets))
        before = np.minimum(expected, (self.cumulative_hazard(time) - missed).clip(0) * predicted)
        early = before - events * (targets[0] <= time)
        return (share * (expected - events) - early) / (2 * max(share, 1 - share, 0.5)), curvature

    def limits(self, curvature: float, spread: float) -> Limits:
        return Limits(1, min(4 * curvature, 1))

    def null_fit(self, study: Study) -> NullFit:
        if study.exact:
            horizons = Horizons.of(study.at, study.unit)
            follow_up = FollowUp.of(study, self.event, self.entry, horizons)
            if not follow_up.events.any():
                raise no_events(self.event)
            if not follow_up.high[-1]:
                raise InputError(f"{study.target!r} is 0 in every row. Give follow-up times.")
            if study.searches:
                follow_up = replace(follow_up, finest=USUAL)
            if study.weighted:
                follow_up = self._weighed(study, follow_up)
            steps = follow_up.risk_sets().shortened()
            return NullFit(
                self.replace(steps=steps, follow_up=follow_up, horizons=horizons), np.ones(1)
            )
        guess = self._guessed(study)
        sums = study.residuals(guess, Limits(1, 1.5))
        noise = sums.totals.noise("events")
        events = max(float(sums.totals.real("events", len(guess.times)).sum()), noise)
        return NullFit(
            guess.refitted(lambda: sums)[0],
            np.array([min(events / study.rows, 1)]),
            error=noise * math.sqrt(len(guess.times)),
        )

    def _weighed(self, study: Study, follow_up: FollowUp) -> FollowUp:
        """With the rows' weights, made to add up to their number as a fit's do."""
        steps = replace(follow_up, fine=True).risk_sets().shortened()
        totals = study.residuals(self.replace(steps=steps)).totals
        left, entered = (totals.real(name, steps.size) for name in ("left", "entered"))
        scale = study.rows / max(left.sum(), 1e-6)
        return follow_up.weighed(left * scale, entered * scale)

    def _guessed(self, study: Study) -> Self:
        """Under noise: the intervals, with one hazard. There is none before the first entries."""
        # The events alone may be too few to show through noise, so all the times set the intervals.
        target = study.distribution(study.target, _INTERVAL_NOISES)
        longest = max((target.limits or (0, 0))[1], 1e-9)  # later rows may be only noise
        usual, start = max(target.winsorised()), 0.0
        if self.entry:
            entry = study.distribution(self.entry)
            earliest = (entry.limits or (0, 0))[0]
            start = earliest if _LATE * longest < earliest < longest else 0.0
            usual = max(usual - max(entry.winsorised()[0], 0), (longest - start) / 20)
        cuts = {cut for cut in (start, *target.thresholds) if 0 < cut < longest and cut >= start}
        times = sorted({*cuts, significant(longest, 3)})
        hazard = significant(0.5 / max(usual, longest / 100), 3)
        hazards = tuple(hazard if time > start or time == times[-1] else 0.0 for time in times)
        return self.replace(times=tuple(times), hazards=hazards)

    def sums(
        self, targets: Targets, scores: Floats, limit: float | None, weights: Floats | None = None
    ) -> dict[str, Statistic]:
        """The events in each interval, and those expected. A row is censored at the `limit`."""
        predicted, most = self.predicted(scores[0]), limit or math.inf
        scale = 1 if weights is None else weights
        if self.averaged:
            # A row is shared between the two scores beside its own.
            below, share = np.divmod(np.interp(scores[0], _SCORES, np.arange(len(_SCORES))), 1)
            upper = np.rint(share * ROW_STEPS) / ROW_STEPS
            places = np.r_[below, np.minimum(below + 1, len(_SCORES) - 1)].astype(np.intp)
            parts = np.r_[(1 - upper) * scale, upper * scale]
            return {"scores": tallied(places, len(_SCORES), parts)}
        if self.steps:
            parts = np.rint(self.curvature(targets, predicted) * (scale * ROW_STEPS))
            cells = np.rint(self.steps.by_cell(targets, parts[None])[0])
            figures = {"cells": Statistic(cells.astype(np.int64), steps=ROW_STEPS, bound=None)}
            if weights is not None:
                for name, cell in ("left", self.steps.cells), ("entered", self.steps.entered):
                    figures[name] = tallied(cell(targets), self.steps.size, weights)
            return figures
        expected, events, _ = map(np.nan_to_num, self._observed(targets, predicted, most))
        ends, totals = np.cumsum(np.diff((0, *self.times)) * self.hazards)[:-1], [0]
        missed = self._upto(entries(targets))
        for so_far in (*(np.fmin((end - missed) * predicted, expected) for end in ends), expected):
            # A row's running total is rounded, so that its parts add up to no more than the limit.
            steps = np.rint(so_far.clip(0, min(most, MOST_LOSS)) * ROW_STEPS)
            totals.append(int(steps.astype(np.int64).sum()))
        places = np.searchsorted(self.times[:-1], targets[0])
        parts = np.rint(events.clip(0, 1) * ROW_STEPS)
        seen = np.bincount(places, parts, len(self.times)).astype(np.int64)
        bound = limit and math.ceil(limit * ROW_STEPS)
        return {
            "events": Statistic(seen, steps=ROW_STEPS, bound=ROW_STEPS, sensitivity=ROW_STEPS),
            "expected": Statistic(np.diff(totals), steps=ROW_STEPS, bound=bound, sensitivity=bound),
        }

    def refitted(self, residuals: Callable[[], ResidualSums]) -> tuple[Self, float]:
        """Breslow's estimate. Noise draws each interval's change towards that of them all."""
        sums, size = residuals(), len(self.times)
        if self.steps:
            steps = self._steps(self.steps, sums).shortened()
            change = np.abs(np.log(steps.jumps) - np.log(self.steps.jumps)).mean()
            return self.replace(steps=steps), float(change)
        totals = sums.totals
        events, expected = totals.real("events", size), totals.real("expected", size)
        noise, weight = (max(totals.noise(name), 1e-3) for name in ("events", "expected"))
        whole = max(expected.sum(), noise)
        level = max(events.sum(), noise) / whole
        level **= 1 / (1 + size * (noise**2 + weight**2) / (sums.level_error * whole) ** 2)
        # Only the differences between the intervals are left to learn.
        events = events + (level * whole - events.sum()) / size
        factors = (events.clip(0) + 2 * weight * level) / (expected.clip(0) + 2 * weight)
        hazards = tuple(map(significant, (factors * self.hazards).tolist()))
        fitted = (factors * expected.clip(1e-9)).cumsum()
        half = int(np.abs(fitted / fitted[-1] - 0.5).round(6).argmin())
        middle = self.times[half], round(float(fitted[half] / fitted[-1]), 3)
        return self.replace(hazards=hazards, middle=middle), float(np.abs(np.log(factors)).mean())

    def _steps(self, present: RiskSets, sums: ResidualSums) -> RiskSets:
        if self.averaged and self.follow_up:
            return self.follow_up.averaged(_SCORES, sums.totals.real("scores", len(_SCORES)))
        return present.fitted(sums.totals.real("cells", present.size))

    def coarsened(self) -> Self:
        if not self.follow_up:
            return self
        follow_up = replace(self.follow_up, finest=COARSE)
        return self.replace(follow_up=follow_up, steps=follow_up.risk_sets().shortened())

    def finishing(self) -> Self:
        if not (self.steps and self.follow_up):
            return self
        follow_up, steps = self.follow_up.refined(self.steps)
        return self.replace(follow_up=follow_up, steps=steps)

    def finished(self, residuals: Callable[[], ResidualSums]) -> Self:
        if not (self.steps and self.follow_up):
            return self
        sums = residuals()
        times, hazards = drawn(self.follow_up, self._steps(self.steps, sums), sums.min_group)
        return type(self)(**self.settings, times=times.tolist(), hazards=hazards.tolist())

    def published(self, intercept: float) -> tuple[Self, float | None]:
        """The baseline is the hazard of a row to which no term applies."""
        level = math.exp(intercept)
        hazards = tuple(significant(level * hazard, 5) for hazard in self.hazards)
        return self.replace(hazards=hazards, middle=None), None

    @property
    def baseline_times(self) -> tuple[float, ...]:
        return self.times

    def cumulative_hazard(self, time: float | Floats) -> NDArray[np.float64]:
        ends = np.array([0.0, *self.times])
        totals = np.concatenate([[0.0], np.cumsum(np.diff(ends) * self.hazards)])
        beyond = np.maximum(time - ends[-1], 0) * self.hazards[-1]
        return np.asarray(np.interp(time, ends, totals) + beyond)

    def described(self, schema: Schema) -> str:
        return "the time to an event" + (f" ({schema.shown(self.event)})" if self.event else "")

    def regression(self, schema: Schema, exact: bool, by_site: bool) -> str:
        if exact:
            name = "Cox regression with Efron's method for ties"
            name += ", stratified by site" if by_site else ""
        else:
            name = "proportional hazards regression with a piecewise constant baseline"
            name += ", and a multiple of it for each site" if by_site else ""
        return name + (f", with delayed entry at “{self.entry}”" if self.entry else "")

    def cautions(self) -> Iterator[str]:
        yield "Hazard ratios are taken to be the same at all times. A run's report checks that."
        if self.entry:
            yield (
                f"Rows were at risk only after their {self.entry}. A risk is that of a row which "
                "is followed from the start, and whose values never change."
            )
