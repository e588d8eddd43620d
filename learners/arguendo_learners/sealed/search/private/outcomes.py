"""The objectives of a number, a count and a time to an event. Each starts from a histogram."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from arguendo_core.data.response import OutcomeKind, Response
from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.losses.loss import Floats
from arguendo_core.messages.private import (
    CountEvents,
    NullFit,
    Predictor,
    Regressor,
    SumClipped,
)
from arguendo_core.model.family import COVERAGE, Family
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.search.private.binned import binned, winsorised
from arguendo_learners.sealed.search.private.budget import Budget, coarse, significant
from arguendo_learners.sealed.search.private.marginals import NumberMarginal, count_outcome
from arguendo_learners.sealed.search.private.objective import Objective

# The mean square of a normal residual that is clipped at each of these standard deviations, over
# the square of the limit.
_LIMITS = np.geomspace(0.1, 10, 200)
_CLIPPED_SQUARES = 2 * ndtr(-_LIMITS) + (
    2 * ndtr(_LIMITS) - 1 - 2 * _LIMITS * np.exp(-(_LIMITS**2) / 2) / math.sqrt(2 * math.pi)
) / (_LIMITS**2)
_MOST_INTERVALS = 12
_WIDER = 3


def objective_of(response: Response, budget: Budget, schema: Schema, rows: int) -> Objective:
    target = _located(budget, schema, schema.target, rows)
    if response.outcome is OutcomeKind.NUMBER:
        return NumberObjective(budget, target, rows)
    if response.outcome is OutcomeKind.TIME:
        return TimeObjective(budget, target, rows, response.event)
    column = response.exposure_in(schema)
    exposure = _located(budget, schema, column.name, rows) if column else None
    return CountObjective(budget, target, exposure, rows)


def _located(budget: Budget, schema: Schema, name: str, rows: int) -> NumberMarginal:
    marginal = count_outcome(budget, schema, name, rows)
    if not marginal.counts.sum() > 0:
        raise InputError(
            f"the noise hid where the values of {name!r} lie. Give its least and greatest likely "
            "value as `range` in the study schema, or raise --epsilon."
        )
    return marginal


class _ClippedObjective(Objective):
    """Residuals are clipped at `clip` times their `spread`, which every step measures anew."""

    last_share = 0.05

    def __init__(self, budget: Budget, spread: float, clip: float, rows: int) -> None:
        self._budget, self._spread, self._clip, self._rows = budget, spread, clip, rows
        self._doubt = 0.4**2  # the variance of the spread's logarithm
        self.baseline, self.gradient_limit = np.zeros(1), clip * spread

    def retune(self, totals: Totals, curvature: float) -> None:
        square, gain = self._measure_spread(totals, coarse(self.gradient_limit))
        self.dispersion += gain * (square * self._rows / curvature - self.dispersion)
        self.curvature, self.gradient_limit = np.array([curvature]), self._clip * self._spread

    def _measure_spread(self, totals: Totals, limit: float) -> tuple[float, float]:
        """The mean square of the clipped residuals, and how far it was believed."""
        square = float(np.clip(totals.real("squares", 1)[0] / self._rows, 0.02, 0.9))
        spread = limit / float(np.interp(-square, -_CLIPPED_SQUARES, _LIMITS))
        noise = (totals.noise("squares") / self._rows / square) ** 2
        doubt = self._doubt + 0.2**2  # a step may have changed the spread by a fifth
        gain = doubt / (doubt + noise)
        self._spread *= (spread / self._spread) ** gain
        self._doubt = gain * noise
        return square * limit**2, gain

    def _shortfall(self, predictor: Predictor, curvature: float) -> float:
        """What clipping took from the level, as tails are seldom even. Also mends the spread."""
        wide = replace(predictor, gradient_limit=_WIDER * predictor.gradient_limit)
        totals = self._budget.ask(self.last_share, partial(SumClipped, predictor=wide))
        self._measure_spread(totals, wide.gradient_limit)
        gain = 1 / (1 + (totals.noise("gradient") / curvature / 0.15) ** 2)
        return float(-gain * totals.real("gradient", 1)[0] / curvature)


class NumberObjective(_ClippedObjective):
    """Huber's loss, in units of about the target's standard deviation."""

    def __init__(self, budget: Budget, target: NumberMarginal, rows: int) -> None:
        super().__init__(budget, spread=1, clip=1, rows=rows)
        mean, deviation = winsorised(target)
        unit = significant(deviation, 2)
        self.null = NullFit(centre=round(mean, 2 - math.floor(math.log10(unit))), unit=unit)
        # As for normal residuals.
        self.curvature, self.curvature_limit = np.array([0.9 * rows]), 1
        self.dispersion, self.baseline_noise = 0.57, target.noise

    def per_output(self, weights: Floats) -> Floats:
        return weights * self.null.unit

    def finished(self, model: RuleModel, predictor: Predictor) -> RuleModel:
        """The interval is that of normal residuals: the noise would hide their real tails."""
        level = self.null.centre + round(self._shortfall(predictor, self._rows), 4) * self.null.unit
        reach = significant(ndtri((1 + COVERAGE) / 2) * self._spread * self.null.unit, 3)
        family = Family(OutcomeKind.NUMBER, residuals=(-reach, reach))
        return replace(model.shifted((level,)), family=family)


class CountObjective(_ClippedObjective):
    """Poisson's loss, with each row divided by the root of its mean."""

    rough = True

    def __init__(
        self, budget: Budget, target: NumberMarginal, exposure: NumberMarginal | None, rows: int
    ) -> None:
        mean, deviation = winsorised(target)
        root = math.sqrt(max(mean, target.noise / rows))
        super().__init__(budget, spread=max(deviation / root, 1), clip=1.5, rows=rows)
        self._exposure = exposure.name if exposure else ""
        typical = max(winsorised(exposure)) if exposure else 1
        self.null = NullFit(rate=significant(root**2 / typical, 3))
        self.curvature, self.dispersion = np.array([root * rows]), self._spread**2 / root
        self.baseline_noise = self.curvature[0] / 2
        self._set_limits()

    def retune(self, totals: Totals, curvature: float) -> None:
        super().retune(totals, curvature)
        self._set_limits()

    def _set_limits(self) -> None:
        """Where events are rare most residuals are small, but an event's must not be clipped."""
        root = float(self.curvature[0]) / self._rows
        self.gradient_limit, self.curvature_limit = max(self.gradient_limit, 1 / root), 2 * root

    def finished(self, model: RuleModel, predictor: Predictor) -> RuleModel:
        rate = self.null.rate * max(1 + self._shortfall(predictor, self.curvature[0]), 0.5)
        dispersion = significant(max(self._spread**2, 1), 2)
        family = Family(OutcomeKind.COUNT, exposure=self._exposure, dispersion=dispersion)
        return replace(model.shifted((round(math.log(rate), 3),)), family=family)


class TimeObjective(Objective):
    """Proportional hazards, over as many intervals of time as the noise leaves legible."""

    last_share, dispersion = 0.04, 1.0

    def __init__(self, budget: Budget, target: NumberMarginal, rows: int, event: str) -> None:
        self._budget, self._event = budget, event
        # An interval needs several times its noise in events, and a fraction of the rows have one.
        column = binned(target, max(12 * budget.noise(self.last_share), rows / _MOST_INTERVALS))
        assert column is not None
        occupied = np.flatnonzero(target.counts)
        longest = float(max(target.edges[occupied[-1] + 1], 1e-9))
        cuts = [cut for cut in column.binning.thresholds if 0 < cut < longest]
        guess = significant(0.5 / max(*winsorised(target), longest / 100), 3)
        self.null = NullFit(times=(*cuts, longest), hazards=(guess,) * (len(cuts) + 1))
        self.baseline, self.curvature_limit = np.zeros(1), 1.5
        hazards, events, noise = self._hazards(self.predictor([Regressor()], np.zeros(1, np.int64)))
        self.null = replace(self.null, hazards=hazards)
        self.curvature, self.baseline_noise = np.array([min(events, rows)]), noise
        self.curvature_limit = min(4 * events / rows, 1)

    def _hazards(self, predictor: Predictor) -> tuple[tuple[float, ...], float, float]:
        """Each interval's, drawn towards their common ratio. Then the events, and their noise."""
        totals = self._budget.ask(self.last_share, partial(CountEvents, predictor=predictor))
        size, noise = len(self.null.times), totals.noise("events")
        events, expected = (totals.real(name, size) for name in ("events", "expected"))
        in_all = max(events.sum(), noise)
        ratio, weight = in_all / max(expected.sum(), noise), 2 * totals.noise("expected")
        ratios = (events.clip(0) + weight * ratio) / (expected.clip(0) + weight)
        hazards = tuple(significant(hazard, 4) for hazard in ratios * self.null.hazards)
        return hazards, in_all, noise * math.sqrt(size)

    def finished(self, model: RuleModel, predictor: Predictor) -> RuleModel:
        """The baseline is the hazard of a row to which no term applies."""
        level = math.exp(model.intercepts[0])
        longer = replace(predictor, curvature_limit=1.5 * predictor.curvature_limit)
        hazards = tuple(significant(level * hazard, 4) for hazard in self._hazards(longer)[0])
        family = Family(OutcomeKind.TIME, event=self._event, times=self.null.times, hazards=hazards)
        return replace(model, intercepts=(0.0,), family=family)
