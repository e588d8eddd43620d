"""How well numbers and counts are predicted. Each measure is a function of means over the rows.

The first pass finds the means. The second sums each row's influence on each measure, which gives
its standard error by the delta method. Under noise, looks at the rows first find its limits.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from arguendo_core import text
from arguendo_core.arrays import Floats, significant
from arguendo_core.data.table import Table
from arguendo_core.families.base import Targets
from arguendo_core.families.log_linear import LogLinear
from arguendo_core.formats.validation import Figures, Reason, RiskGroup, Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics import wild
from arguendo_core.statistics.digits import LARGEST
from arguendo_core.statistics.look import SEEN, Grid, Look
from arguendo_core.validation.histogram import Histogram
from arguendo_core.validation.intervals import (
    DIGITS,
    IN_UNITS,
    NO_EVENTS,
    Measured,
    Z,
    estimate,
    satterthwaite,
    student,
)
from arguendo_core.validation.measures import Measures, Setting, Survey, two_groups
from arguendo_core.validation.plan import BANDS, Pilot, Plan
from arguendo_core.validation.suppression import Claim
from arguendo_core.validation.totals import (
    Found,
    Histograms,
    SetTotals,
    as_fields,
    jackknife,
    reasons,
    values,
)

_CELLS = 600
_MOST_RESIDUAL = 4  # a deviance's unit is no less than its square
_NEGLIGIBLE = 1e-9  # of a mean: a difference from it that rounding could make
_LAST_LOOK = 0.3  # the share of the budget that finds the limits
# Targets may be in other units if their mean is off by these factors: a number's, and a rate's.
_OTHER_UNITS, _OTHER_RATE = 1.4, 5
# What the upper margin of an RMSE gains for each unit of skewness in the mean of the squares. In
# simulation it keeps normal errors at 97% and log-normal ones at 92% or more, from 200 rows.
_SKEW = 3
# The look has missed a tail if the clipped rows are so many times their noise, and this share.
# A mean square, which a tail moves more, is given up at half as many.
_MISSED_NOISES, _MISSED_SHARE = 4, 0.005
_MOST_HIDDEN = 8  # no mean is given if its unseen tail may be so many times what was seen
# A mean that divides another, or whose root is taken, must be so many times its noise.
_MEAN_NOISES = 1.5
# The parts of a row that all the outcomes have.
_ONE, _COVERED, _OBSERVED, _PREDICTED, _SIZE = range(5)
_SHARED = (
    *((_ONE, _ONE), (_OBSERVED, _ONE), (_PREDICTED, _ONE)),
    *((_SIZE, _ONE), (_SIZE, _SIZE), (_COVERED, _ONE)),
)


class Errors(Measures):
    """A row's parts are in units. They start with 1, whether the prediction interval holds, what
    was observed and predicted, and the error's size. Each feature is a product of two parts."""

    pilot_share = 0.85
    events_are_rows = False
    lines = 4
    names: ClassVar[tuple[str, ...]]
    products: ClassVar[tuple[tuple[int, int], ...]]
    # The features whose means must stand out from their noise.
    divisors: ClassVar[tuple[int, ...]]
    # The least that a target can be, and the greatest prediction whose interval is looked for.
    floor: ClassVar[float] = -math.inf
    ceiling: ClassVar[float] = math.inf
    # What is taken from the target and from the prediction, before they are divided by the unit.
    _origins: Floats = np.zeros((2, 1))
    # What the last look found of each part from the observed on, if it can be relied on.
    _looks: Sequence[Look | None] = ()

    def _own_parts(self, rows: Floats) -> list[Floats]:
        return []

    @abstractmethod
    def _first_grids(self) -> list[Grid]: ...

    @abstractmethod
    def _closer(self, grids: list[Grid], looks: list[Look]) -> tuple[Self, list[Grid]] | None:
        """The measures and the grids for another look, unless this one was near enough."""

    @abstractmethod
    def _settled(self, looks: list[Look]) -> tuple[Self, Sequence[Look | None]]:
        """The measures for the two passes, and the last look in their terms."""

    @abstractmethod
    def _own_measures(self, means: Floats) -> list[float]:
        """The first two of `names`, or NaN."""

    @abstractmethod
    def _undefined(self, name: str, means: Floats) -> Reason:
        """Why the measure of that name is NaN."""

    @abstractmethod
    def _unlike(self, ratio: float, figures: Figures) -> bool:
        """Whether that ratio of the observed mean to the predicted one suggests other units."""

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

    def watched(self, rows: Floats) -> Floats:
        both = (rows[:2] - self._origins) / self.plan.unit
        size = np.abs(rows[0] - rows[1]) / self.plan.unit
        return np.asarray(np.nan_to_num([*both, size, *self._own_parts(rows)]))

    def focused(self, survey: Survey) -> Self:
        if not self.noisy:
            return self
        measures, grids = self, self._first_grids()
        for share in survey.earlier_shares(len(grids)):
            if not (closer := measures._closer(grids, survey.look(measures, grids, share))):
                break
            measures, grids = closer
        last = survey.look(measures, grids, _LAST_LOOK)
        measures, looks = measures._settled(last)
        limits = np.array([look.limits if look else (0, 0) for look in looks])
        limits[:2], limits[2:] = limits[:2].clip(self.floor), limits[2:].clip(0)
        measures = measures.changed(limits=limits.tolist())
        measures._looks = looks
        return measures

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        """Under noise: the middle of each feature's range, and half its width."""
        limits = np.array([(1, 1), (0, 1), *self.plan.limits])
        corners = np.array([np.outer(limits[a], limits[b]).ravel() for a, b in self.products])
        low, high = corners.min(axis=1), corners.max(axis=1)
        low = np.where([a == b for a, b in self.products], low.clip(0), low)
        return (high + low) / 2, (high - low) / 2

    def _features(self, rows: Floats) -> Floats:
        watched = self.watched(rows)
        if self.noisy:
            watched = watched.clip(
                *np.reshape(self.plan.limits, (len(watched), 2, 1)).swapaxes(0, 1)
            )
        parts = [np.ones(rows.shape[1]), rows[3], *watched]
        return np.asarray(np.nan_to_num([parts[a] * parts[b] for a, b in self.products]))

    @cached_property
    def _has_interval(self) -> bool:
        return bool(self.model.family.interval(np.ones(1)))

    def _values(self, means: Floats) -> Floats:
        """Each of `names`, in units, or NaN."""
        covered = means[5] if self._has_interval else math.nan
        with np.errstate(all="ignore"):
            return np.array(
                [*self._own_measures(means), np.sqrt(means[4].clip(0)), means[3], covered]
            )

    def first(self, rows: Floats) -> dict[str, Histogram]:
        features = self._features(rows)
        if not self.noisy:
            ranks = self._ranks(self._places(rows[1]), share=0)
            return {"sums": Histogram.sums(features, math.inf), "ranks": ranks}
        beyond = self.watched(rows)[_SIZE - _OBSERVED] > self.plan.limits[_SIZE - _OBSERVED][1]
        # Measured from the middle of its range, a feature needs half the noise.
        middles, halves = (part[1:, None] for part in self._ranges)
        return {
            "rows": Histogram(beyond[None].astype(np.intp), 2, share=0.35),
            "sums": Histogram.sums((features[1:] - middles) / np.where(halves, halves, 1), 1),
        }

    def _sums(self, totals: Histograms) -> Floats:
        """Of each feature."""
        if not self.noisy:
            return totals["sums"][:, 0]
        middles, halves = self._ranges
        return np.asarray(middles * totals["rows"].sum() + halves * np.append(0, totals["sums"]))

    def pilot(self, totals: SetTotals, least: int) -> Pilot:
        sums, ranks = self._sums(totals.values), totals.rows.values.get("ranks")
        edges = () if ranks is None else self._quantiles(ranks[0], 2 * least, BANDS)
        return Pilot(edges=edges, means=tuple((sums / max(sums[0], 1)).tolist()))

    def _slopes(self, means: Floats) -> Floats:
        """Feature × measure."""
        changes = [self._values(means + s) - self._values(means - s) for s in np.diag(1e-6 * means)]
        with np.errstate(all="ignore"):
            slopes = np.array(changes) / (2e-6 * means[:, None])
        return np.where(np.isfinite(slopes), slopes, 0)

    def _most_influences(self, means: Floats) -> Floats:
        """On each measure, that of a row with one feature at its limit, or else at its mean."""
        middles, halves = self._ranges if self.noisy else (0, 0)
        reaches = (halves + np.abs(means - middles))[:, None]
        return np.asarray(np.abs(self._slopes(means) * reaches).max(axis=0)[:, None].clip(1e-150))

    def second(self, rows: Floats, pilot: Pilot) -> dict[str, Histogram]:
        features, means = self._features(rows), np.array(pilot.means)
        influences = np.zeros((len(self.names), rows.shape[1]))
        for feature, mean, slopes in zip(features, means, self._slopes(means), strict=True):
            influences += slopes[:, None] * (feature - mean)
        influences /= self._most_influences(means)
        powers = np.vstack([influences**3, influences**4])
        bins = np.searchsorted(np.sort(pilot.edges), self._places(rows[1]), side="right")
        # A bin's exact sum of squared errors would tell which of its rows have a rare count.
        binned = features[[0, 1, 2] if self.plan.coarse else [0, 1, 2, 4]]
        return {
            "influences": replace(Histogram.sums(influences**2, self._limit), steady=True),
            "powers": replace(Histogram.sums(powers, math.inf, share=0), steady=True),
            "bins": Histogram(
                np.tile(bins, (len(binned), 1)), len(pilot.edges) + 1, binned, math.inf, 0
            ),
        }

    def _clipped(self, totals: SetTotals) -> Floats:
        """What clipping has likely taken from each feature's mean, and the most that it may have.

        They are NaN if noise has drowned the mean. The last look decides that: if the sums did,
        those that noise had raised would be the ones told.
        """
        clipped = np.zeros((len(self.products), 2))
        if not self.noisy:
            return clipped
        middles, halves = self._ranges
        noises = np.hypot(halves * totals.noise["sums"], middles * totals.noise["rows"] * 2**0.5)
        noises /= max(totals.values["rows"].sum(), 1)
        within, beyond = totals.values["rows"][0]
        missed = beyond / totals.noise["rows"] if beyond > _MISSED_SHARE * within else 0
        for at, product in enumerate(self.products):
            wanted = [self._looks[part - _OBSERVED] for part in product if part >= _OBSERVED]
            looks, power = list(filter(None, wanted)), len(wanted)
            least = _MEAN_NOISES * noises[at] if at in self.divisors else 0
            drowned = len(looks) < power or any(look.least_moment(power) < least for look in looks)
            if drowned or (self._looks[_SIZE - _OBSERVED] and power * missed > _MISSED_NOISES):
                clipped[at] = math.nan
            elif looks:
                lost = [np.quantile(look.clipped[power - 1], [0.5, 0.975]) for look in looks]
                clipped[at] = np.prod(lost, axis=0) ** (1 / len(lost))
                if clipped[at, 1] > _MOST_HIDDEN * max(look.least_moment(power) for look in looks):
                    clipped[at] = math.nan
        return clipped

    def measurer(self, totals: SetTotals) -> Callable[[Histograms], Found]:
        """The standard errors allow for clipping, and for the noise on their own sums."""
        means, (likely, most) = np.array(self.pilot(totals, 1).means), self._clipped(totals).T
        squares = totals.values["influences"].clip(0) + totals.noise["influences"] / 2
        spreads = np.sqrt(squares) * self._most_influences(means)
        spreads = spreads / max(self._sums(totals.values)[0], 1) * self._widenings(totals)
        # Clipping can only lower what is never negative, so what it likely took is put back.
        lowered = self.noisy and np.greater_equal(*self._ranges)
        slopes, sizes = np.abs(self._slopes(means)), np.abs(means).clip(1e-300)
        # Intervals are on a log scale.
        most = np.where(lowered, sizes * np.log1p(most / sizes), most)
        less, more = (
            (np.nan_to_num(part)[:, None] * slopes).max(axis=0) / Z for part in (likely, most)
        )
        # Only an error's size is sure to rise with what was clipped.
        less = np.where(np.isin(self.names, IN_UNITS), less, more)
        errors = np.hypot(spreads, np.column_stack([less, more]))
        return partial(self._measured, errors, likely * lowered)

    def _widenings(self, totals: SetTotals) -> Floats:
        """Measure × (below, above): how much wider than normal an interval must be.

        A standard error that a few rows make is itself unsure, which Student's quantile allows for.
        Squared errors are so skewed that a sample which lacks their tail also has a small standard
        error, and so the RMSE's upper margin grows with their skewness.
        """
        if "powers" not in totals.values:
            return np.ones((len(self.names), 2))
        rows, squares = self._sums(totals.values)[0], totals.values["influences"][:, 0]
        cubes, fourths = totals.values["powers"].reshape(2, -1)
        pairs = zip(squares, fourths, strict=True)
        quantiles = np.array([[student(satterthwaite(rows, *pair))] * 2 for pair in pairs])
        at = self.names.index("rmse")
        skew = max(cubes[at], 0) / squares[at] ** 1.5 if squares[at] else 0
        quantiles[at] = student(rows - 1) * np.array([1, 1 + _SKEW * skew])
        return np.asarray(quantiles / Z)

    def _measured(self, errors: Floats, added: Floats, totals: Histograms) -> Found:
        """What is `added` to a feature's mean is NaN if that cannot be used."""
        sums = self._sums(totals)
        if (rows := float(sums[0])) < 1:
            return {}
        found, means = dict[str, Measured | Reason](), sums / rows + added
        for name, value, error in zip(self.names, self._values(means), errors, strict=True):
            unit = self.plan.unit if name in IN_UNITS else 1
            if name == "interval_coverage":
                found |= {name: Measured(value, rows=rows)} if self._has_interval else {}
            elif np.abs(sums).max() >= LARGEST / 2:
                found[name] = "too far"
            elif not math.isfinite(value):
                found[name] = self._undefined(name, means)
            else:
                below, above = (float(side * unit) for side in error)
                found[name] = Measured(float(value * unit), below, rows, above=above)
        return found

    def figures(self, totals: SetTotals) -> Figures:
        if (rows := round(self._sums(totals.values)[0])) < 1:
            return self._empty()
        return Figures(rows=rows, **as_fields(totals.estimates(self.measurer(totals))))

    def claim(self, figures: Figures, totals: SetTotals, least: int) -> Claim:
        return two_groups(figures, figures.rows or 0)

    def complete(self, validation: Validation, totals: SetTotals, least: int) -> None:
        """A bin's interval comes from its own errors, or from those of all the rows if greater."""
        noises = [look.noise for look in self._looks if look]
        validation.unseen = math.ceil(SEEN * noises[0]) if noises else None
        if "bins" not in totals.values or not validation.overall.rmse:
            return
        rows, *sums = totals.values["bins"]
        means, squares = np.split(np.array(sums) / rows, [2])
        observed, predicted = means * self.plan.unit + self._origins
        variances = self._variance(predicted.clip(self.floor + 1e-100))
        if self.plan.coarse:  # the errors of all the rows, as they would be at each observed mean
            own = self._variance(observed.clip(self.floor + 1e-100))
            own *= validation.overall.rmse.value**2 * rows.sum() / (own @ rows)
        else:
            own = (squares[0] * self.plan.unit**2 - (observed - predicted) ** 2).clip(0)
        variances *= (own @ rows) / (variances @ rows)
        errors = np.sqrt(np.maximum(own, variances) / (rows - 1).clip(1))
        counts = totals.rows.values["bins"][0]
        units = counts * totals.people_per_row
        if totals.robust:
            again = [lot["bins"][1] / lot["bins"][0].clip(1e-300) for lot in totals.replicates()]
            spreads = [jackknife(*pair) for pair in zip(means[0], np.transpose(again), strict=True)]
            errors = np.maximum(errors, [lot.error * self.plan.unit for lot in spreads])
            units = np.minimum(units, [lot.freedom + 1 for lot in spreads])
        for count, size, at, mean, error in zip(
            counts, units, predicted, observed, errors, strict=True
        ):
            ends = estimate(mean, *self._around(mean, error, size), in_units=True)
            group = RiskGroup(rows=round(count), risk=significant(at, DIGITS), observed=ends)
            validation.calibration.append(group)

    def _around(self, mean: float, error: float, rows: float) -> tuple[float, float]:
        """The interval of a mean of the targets."""
        margin = student(rows - 1) * error
        return mean - margin, mean + margin

    def warnings(self, figures: Figures, totals: SetTotals) -> Iterator[str]:
        """In other units, the targets are far from the predictions beside their own spread."""
        if not figures.rmse:
            return
        means = np.array(self.pilot(totals, 1).means)[1:3, None] * self.plan.unit + self._origins
        observed, predicted = means[:, 0].tolist()
        if observed * predicted > 0 and self._unlike(observed / predicted, figures):
            columns = filter(None, (self.model.schema.target, self.model.family.exposure))
            yield (
                f"{' or '.join(map(repr, columns))} may be in other units than in training: the "
                f"mean here is {significant(observed / predicted, 2):,g} times what the model "
                "predicts. If so, convert it, since these figures would then mean little."
            )

    def _wild(self, rows: Floats) -> Iterator[str]:
        """A run leaves such rows out, and so only a party that scores its own rows meets them."""
        counts = wild.counted((rows[0] - rows[1]) / self.plan.unit)
        if far := wild.beyond(counts, wild.fence(counts, int(np.count_nonzero(rows[0])))):
            yield (
                f"The errors of {text.count(far, 'row')} lie far beyond all the others, and weigh "
                "heavily in these figures. Look for a wild value, which validate would leave out."
            )

    def evaluated(self, rows: Floats) -> dict[str, Any]:
        finest, totals = self.alone(rows)
        found = finest.measurer(totals)(totals.values)
        names = [name for name in self.names if name != "calibration_slope"]
        kept = {name: found[name] for name in names if name in found}
        warnings = list(self._wild(rows)) or list(finest.warnings(finest.figures(totals), totals))
        return (
            dict.fromkeys(names) | values(kept) | {"reasons": reasons(kept), "warnings": warnings}
        )


class SquaredErrors(Errors):
    """For a score that is the prediction itself."""

    names = ("r2", "calibration_slope", "rmse", "mae", "interval_coverage")
    losses = ("r2", "rmse")
    products = (*_SHARED, (_OBSERVED, _OBSERVED), (_PREDICTED, _PREDICTED), (_OBSERVED, _PREDICTED))
    divisors = (3, 4, 6, 7)

    def __init__(self, model: RuleModel, plan: Plan, noisy: bool = False) -> None:
        super().__init__(model, plan, noisy)
        self._origins = np.reshape(plan.centres, (2, 1))

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        width = float(np.ptp(model.family.residuals or [0])) or 4
        return Plan(cells=_CELLS, centres=model.intercepts * 2, unit=2 * width)

    def _places(self, predicted: Floats) -> Floats:
        return np.asarray((predicted - self._origins[1]) / self.plan.unit * 8)

    def _first_grids(self) -> list[Grid]:
        """Their step is a quarter of the deviation that the model's errors had in training."""
        return [Grid(0, 1 / 32)] * 3

    def _closer(self, grids: list[Grid], looks: list[Look]) -> tuple[Self, list[Grid]] | None:
        closer = [look.closer() or grid for grid, look in zip(grids, looks, strict=True)]
        return None if closer == grids else (self, closer)

    def _settled(self, looks: list[Look]) -> tuple[Self, Sequence[Look | None]]:
        """The targets and the predictions are each centred, or their spread would be lost."""
        shifts = [look.median if look.found else 0 for look in looks[:2]]
        centres = self._origins[:, 0] + np.multiply(shifts, self.plan.unit)
        return self.changed(centres=tuple(centres.tolist())), [
            replace(look, edges=look.edges - shift) if look.found else None
            for look, shift in zip(looks, (*shifts, 0), strict=True)
        ]

    def _own_measures(self, means: Floats) -> list[float]:
        _, observed, predicted, _, square, _, observed_square, predicted_square, product = means
        spread = _excess(observed_square, observed**2)
        varied = _excess(predicted_square, predicted**2)
        # Beside far greater targets, rounding would swamp what they share with the predictions.
        swamped = varied <= _NEGLIGIBLE * observed_square
        return [
            1 - square / spread,
            math.nan if swamped else (product - observed * predicted) / varied,
        ]

    def _undefined(self, name: str, means: Floats) -> Reason:
        if name == "r2":
            return "constant target"
        varied = self.model.terms and _excess(means[7], means[2] ** 2) > 0
        return "too far" if varied else "constant"

    def _unlike(self, ratio: float, figures: Figures) -> bool:
        worse = figures.r2 is None or figures.r2.high < -1
        return worse and abs(math.log(ratio)) > math.log(_OTHER_UNITS)

    def _finest(self, rows: Floats) -> Self:
        """Centred on these rows, whose spread is then not lost if they lie far from the model."""
        return self.changed(centres=(float(np.median(rows[0])),) * 2) if rows.size else self


class Deviances(Errors):
    """For a log-linear family, whose model is compared with one rate for all the rows.

    That rate is not known beforehand. Its deviance is that of the intercept's rate, less the
    deviance between the two rates. This holds for any variance function without an exposure, and
    for any power of the mean with one.
    """

    names = ("deviance_explained", "observed_expected", "rmse", "mae", "interval_coverage")
    losses = ("deviance_explained", "rmse")
    products = (*_SHARED, (5, 5), (6, 6), (7, _ONE), (8, _ONE))
    divisors = (2, 3, 4, 6, 7, 9)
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
        return Plan(cells=_CELLS, centres=model.intercepts, unit=significant(most, 3))

    def _variance(self, means: Floats) -> Floats:
        return np.array(self._family.variance(means))

    def _places(self, predicted: Floats) -> Floats:
        return np.asarray(np.log(predicted / self._rate))

    def _first_grids(self) -> list[Grid]:
        return [Grid()] * 7

    def _closer(self, grids: list[Grid], looks: list[Look]) -> tuple[Self, list[Grid]] | None:
        """Around the rows' own rate. Far from it, the two deviances would all but cancel."""
        weighted, weight = (look.mean if look.found else 0 for look in looks[-2:])
        if not (weighted > 0 and weight > 0) or 2 / 3 < weighted / weight < 3 / 2:
            return None
        centre = round(self.plan.centres[0] + math.log(weighted / weight), 2)
        return self.changed(centres=(centre,)), grids

    def _settled(self, looks: list[Look]) -> tuple[Self, Sequence[Look | None]]:
        """Where events are rare their rows make the errors, so every look must have seen them."""
        events = looks[0].seen[~looks[0].points].sum() / looks[0].noise
        relied = len(looks) if events > 2 * SEEN else 2 if events else 0
        return self, [look if look.found and at < relied else None for at, look in enumerate(looks)]

    def _own_parts(self, rows: Floats) -> list[Floats]:
        """The sizes of the two deviance residuals, and the one rate's numerator and denominator."""
        observed, predicted, level = rows[0], rows[1].clip(1e-300), rows[2] * self._rate
        weights = level / self._variance(level) / self._weight
        deviances = (self._family.deviance(observed, means) for means in (predicted, level))
        residuals = (np.sqrt(lot.clip(0) / self._deviance) for lot in deviances)
        return [*residuals, weights * observed, weights * level]

    def _clipped(self, totals: SetTotals) -> Floats:
        """A far count lies in the tails of both deviances, so their two looks are pooled."""
        clipped = super()._clipped(totals)
        *_, left, level, _, _ = clipped
        if np.isfinite(pooled := np.sqrt(left[1] * level[1])):
            left[1], level[1] = max(pooled, left[0]), max(pooled, level[0])
        return clipped

    def _own_measures(self, means: Floats) -> list[float]:
        _, observed, predicted, *_, left, level, weighted, weight = means
        between = self._family.deviance(self._rate * weighted / weight, self._rate)
        gain = float((between * self.plan.unit / self._rate)[0]) * weight / self._deviance
        return [1 - left / _excess(level, gain), observed / _excess(predicted, 0)]

    def _undefined(self, name: str, means: Floats) -> Reason:
        if name == "observed_expected":
            return "none expected"
        return "constant target" if means[1] else "no events"

    def _unlike(self, ratio: float, figures: Figures) -> bool:
        found = figures.observed_expected
        return found is not None and (found.low > _OTHER_RATE or found.high < 1 / _OTHER_RATE)

    def _around(self, mean: float, error: float, rows: float) -> tuple[float, float]:
        """The score interval of a Poisson count with that error: it is longer above than below."""
        if mean <= 0:
            return 0, NO_EVENTS * self._family.scale / rows
        half = (student(rows - 1) * error) ** 2 / mean / 2
        margin = math.sqrt(half * (half + 2 * mean))
        return mean + half - margin, mean + half + margin

    def _measured(self, errors: Floats, added: Floats, totals: Histograms) -> Found:
        """With nothing observed, no row has an influence. The ratio's error is then one event's."""
        found = dict(super()._measured(errors, added, totals))
        if isinstance(ratio := found.get("observed_expected"), Measured) and ratio.value <= 0:
            expected = self._sums(totals)[2] * self.plan.unit
            found["observed_expected"] = Measured(0, self._family.scale / expected)
        return found


class Counts(Deviances):
    """For a target that counts events."""

    @classmethod
    def planned(cls, model: RuleModel, setting: Setting) -> Plan:
        plan = super().planned(model, setting)
        return plan.model_copy(update={"unit": float(math.ceil(plan.unit))})

    def figures(self, totals: SetTotals) -> Figures:
        figures = super().figures(totals)
        if figures.rows and (figures.observed_expected or not self.noisy):
            observed, expected = (self._sums(totals.values)[1:3] * self.plan.unit).clip(0).tolist()
            figures.events = round(observed)
            figures.expected = None if self.noisy else round(expected, 3)
        return figures


def _excess(whole: float, part: float) -> float:
    """The difference, or NaN unless it is above 0."""
    return whole - part if whole - part > _NEGLIGIBLE * abs(whole) else math.nan
