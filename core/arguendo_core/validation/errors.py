"""How well numbers and counts are predicted. Each measure is a function of means over the rows.

The first pass finds the means. The second sums each row's influence on each measure, which gives
its standard error by the delta method.
"""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from arguendo_core.arrays import Floats, significant
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.families.log_linear import LogLinear
from arguendo_core.formats.validation import Figures, RiskGroup, Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import DIGITS, IN_UNITS, Measured, Z, estimate
from arguendo_core.validation.measures import Measures, Setting, two_groups
from arguendo_core.validation.plan import Pilot, Plan
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import Found, Histograms, SetTotals, values

_CELLS, _CALIBRATION_BINS = 600, 10
# Under noise, a row's influence on each measure is clipped here. On a plain mean it is 1 at most.
_MOST_INFLUENCES = np.array([[6], [6], [2], [1], [1]])
_MOST_RESIDUAL = 4  # no deviance residual under this is clipped
_NEGLIGIBLE = 1e-9  # of a mean: a difference from it that rounding could make


class Errors(Measures):
    """A row's features are in units. They start with 1, what was observed and predicted, the
    error's size and square, and whether the prediction interval holds."""

    pilot_share = 0.8
    events_are_rows = False
    lines = 4
    names: ClassVar[tuple[str, ...]]
    # The least that a target can be, and the greatest prediction whose interval is looked for.
    floor: ClassVar[float] = -math.inf
    ceiling: ClassVar[float] = math.inf
    # What is taken from the target, before it is divided by the unit.
    _origin = 0.0

    @abstractmethod
    def _own_features(self, rows: Floats) -> list[Floats]: ...

    @abstractmethod
    def _own_measures(self, means: Floats) -> list[float]:
        """The first two of `names`, or NaN."""

    @abstractmethod
    def _places(self, predicted: Floats) -> Floats:
        """On a scale where most predictions lie within a few of 0."""

    def _variance(self, means: Floats) -> Floats:
        """How the errors' variance goes with the prediction, up to a factor."""
        return np.ones_like(means)

    def scored(self, model: RuleModel, table: Table, targets: Targets) -> Floats:
        family, observed = model.family, targets[0]
        exposures = targets[1] if family.exposure else np.ones(table.size)
        predicted = family.expected(model.scores(table)[0]) * exposures
        ends = family.interval(np.nan_to_num(predicted).clip(self.floor, self.ceiling))
        covered = (ends[0] <= observed) & (observed <= ends[1]) if ends else np.zeros(table.size)
        return np.array([observed, predicted, exposures, covered])

    def _features(self, rows: Floats) -> Floats:
        both = (rows[:2] - self._origin) / self.plan.unit
        size = np.abs(rows[0] - rows[1]) / self.plan.unit
        features = [np.ones_like(size), *both, size, size**2, rows[3], *self._own_features(rows)]
        return np.asarray(np.nan_to_num(features).clip(-self._limit, self._limit))

    @cached_property
    def _has_interval(self) -> bool:
        return bool(self.model.family.interval(np.ones(1)))

    def _values(self, means: Floats) -> Floats:
        """Each of `names`, in units, or NaN."""
        covered = means[5] if self._has_interval else math.nan
        with np.errstate(all="ignore"):
            return np.array([*self._own_measures(means), np.sqrt(means[4]), means[3], covered])

    def first(self, rows: Floats) -> dict[str, Histogram]:
        return {
            "sums": Histogram.sums(self._features(rows), self._limit),
            "ranks": self._ranks(self._places(rows[1]), share=0),
        }

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        sums, ranks = totals.values["sums"][:, 0], totals.values.get("ranks")
        edges = () if ranks is None else self._quantiles(ranks[0], least, _CALIBRATION_BINS)
        return Pilot(edges=edges, means=tuple((sums / max(sums[0], 1)).tolist()))

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        features, means = self._features(rows), np.array(pilot.means)
        influences = np.zeros((len(self.names), rows.shape[1]))
        for feature, mean, step in zip(features, means, np.diag(1e-6 * means), strict=True):
            slopes = (self._values(means + step) - self._values(means - step)) / (2e-6 * mean)
            influences += np.where(np.isfinite(slopes), slopes, 0)[:, None] * (feature - mean)
        bins = np.searchsorted(np.sort(pilot.edges), self._places(rows[1]), side="right")
        return {
            "influences": Histogram.sums((influences / _MOST_INFLUENCES) ** 2, self._limit),
            "bins": Histogram(
                np.tile(bins, (3, 1)), len(pilot.edges) + 1, features[:3], math.inf, 0
            ),
        }

    def _measured(self, totals: Histograms) -> Found:
        sums = totals["sums"][:, 0]
        spreads = (np.sqrt(totals["influences"].clip(0)) * _MOST_INFLUENCES)[:, 0]
        if (rows := float(sums[0])) < 1:
            return {}
        found = {}
        for name, value, spread in zip(self.names, self._values(sums / rows), spreads, strict=True):
            unit = self.plan.unit if name in IN_UNITS else 1
            if math.isfinite(value):
                found[name] = Measured(float(value * unit), float(spread / rows * unit), rows)
        return found

    def figures(self, totals: SetTotals) -> Figures:
        def drowned(name: str, value: float, noise: float) -> bool:
            """A ratio's interval fails unless it stands out from its noise."""
            return noise > (value / 3 if name in IN_UNITS else 0.25)

        if (rows := round(totals.values["sums"][0, 0])) < 1:
            return Figures()
        found = totals.estimates(self._measured, drowned)
        # With nothing observed, no row has an influence from which to get an interval.
        if (ratio := found.get("observed_expected")) and not ratio.high:
            del found["observed_expected"]
        return Figures.model_validate({"rows": rows, **found})

    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        return two_groups(figures, figures.rows or 0)

    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        """Every bin's interval comes from the errors of all the rows."""
        if "bins" not in totals.values or not validation.overall.rmse:
            return
        rows, *sums = totals.values["bins"]
        observed, predicted = np.array(sums) / rows * self.plan.unit + self._origin
        variances = self._variance(predicted.clip(self.floor + 1e-100))
        variances *= validation.overall.rmse.value**2 / np.average(variances, weights=rows)
        margins = Z * np.sqrt(variances / rows)
        for size, at, mean, margin in zip(rows, predicted, observed, margins, strict=True):
            ends = estimate(mean, max(mean - margin, self.floor), mean + margin, in_units=True)
            group = RiskGroup(rows=round(size), risk=significant(at, DIGITS), observed=ends)
            validation.calibration.append(group)

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        found = self._measured(self.alone(rows)[1].values)
        return values({name: found.get(name) for name in self.names if name != "calibration_slope"})


class SquaredErrors(Errors):
    """For a score that is the prediction itself."""

    names = ("r2", "calibration_slope", "rmse", "mae", "interval_coverage")

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        (self._origin,) = plan.centres

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        if setting.noisy and setting.declared:
            low, high = setting.declared
            return Plan(cells=_CELLS, centres=((low + high) / 2,), unit=(high - low) / 2)
        width = float(np.ptp(model.family.residuals or [0])) or 4
        return Plan(cells=_CELLS, centres=model.intercepts, unit=2 * width)

    def _places(self, predicted: Floats) -> Floats:
        return (predicted - self._origin) / self.plan.unit * 8

    def _own_features(self, rows: Floats) -> list[Floats]:
        return [*((rows[:2] - self._origin) / self.plan.unit) ** 2]

    def _own_measures(self, means: Floats) -> list[float]:
        _, observed, predicted, _, square, _, observed_square, predicted_square = means
        spread = _excess(observed_square, observed**2)
        shared = (observed_square + predicted_square - square) / 2 - observed * predicted
        varied = _excess(predicted_square, predicted**2)
        # Beside far greater targets, rounding would swamp what they share with the predictions.
        slope = shared / varied if varied > _NEGLIGIBLE * observed_square else math.nan
        return [1 - square / spread, slope]

    def _finest(self, rows: Floats) -> Self:
        """Centred on these rows, whose spread is then not lost if they lie far from the model."""
        centres = (float(np.median(rows[0])),) if rows.size else self.plan.centres
        return type(self)(self.model, self.plan.model_copy(update={"centres": centres}))


class Deviances(Errors):
    """For a log-linear family, whose model is compared with one rate for all the rows.

    That rate is not known beforehand. Its deviance is that of the intercept's rate, less the
    deviance between the two rates. This holds for any variance function without an exposure, and
    for any power of the mean with one.
    """

    names = ("deviance_explained", "observed_expected", "rmse", "mae", "interval_coverage")
    floor, ceiling = 0, 1e9

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        assert isinstance(model.family, LogLinear)
        self._family, (centre,) = model.family, plan.centres
        self._rate = self._family.expected(np.array([centre]))
        # The units of a row's weight in the one rate, and of its deviance.
        self._weight = float((plan.unit * self._rate / self._variance(self._rate))[0])
        self._deviance = max(2 * self._weight, _MOST_RESIDUAL**2 * self._family.scale)

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        family = model.family
        assert isinstance(family, LogLinear)
        mean = family.expected(np.array(model.intercepts))
        most = float((3 * mean + 6 * np.sqrt(family.scale * family.variance(mean)))[0])
        if setting.noisy and setting.declared and setting.declared[1] > 0:
            most = setting.declared[1]
        return Plan(cells=_CELLS, centres=model.intercepts, unit=significant(most, 3))

    def _variance(self, means: Floats) -> Floats:
        return np.array(self._family.variance(means))

    def _places(self, predicted: Floats) -> Floats:
        return np.asarray(np.log(predicted / self._rate))

    def _own_features(self, rows: Floats) -> list[Floats]:
        observed, predicted, level = rows[0], rows[1].clip(1e-300), rows[2] * self._rate
        weights = level / self._variance(level) / self._weight
        deviances = (self._family.deviance(observed, means) for means in (predicted, level))
        return [*(lot / self._deviance for lot in deviances), weights * observed, weights * level]

    def _own_measures(self, means: Floats) -> list[float]:
        _, observed, predicted, *_, left, level, weighted, weight = means
        between = self._family.deviance(self._rate * weighted / weight, self._rate)
        gain = float((between * self.plan.unit / self._rate)[0]) * weight / self._deviance
        return [1 - left / _excess(level, gain), observed / _excess(predicted, 0)]


class Counts(Deviances):
    """For a target that counts events."""

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        plan = super().planned(model, setting)
        return plan.model_copy(update={"unit": float(math.ceil(plan.unit))})

    def figures(self, totals: SetTotals) -> Figures:
        figures = super().figures(totals)
        if figures.rows:
            observed, expected = (totals.values["sums"][1:3, 0] * self.plan.unit).clip(0).tolist()
            figures.events = round(observed)
            figures.expected = None if self.noisy else round(expected, 3)
        return figures


def _excess(whole: float, part: float) -> float:
    """The difference, or NaN unless it is above 0."""
    return whole - part if whole - part > _NEGLIGIBLE * abs(whole) else math.nan
