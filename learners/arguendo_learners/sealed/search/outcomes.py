"""Sets the loss of a number, a count or a time: its scale, its dispersion or its baseline.

These depend on the model as it does on them, so they are estimated again as the search goes on.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from arguendo_core.data.response import OutcomeKind, Response
from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.losses.loss import Floats, Loss
from arguendo_core.losses.rates import HazardLoss, PoissonLoss
from arguendo_core.losses.squared import SquaredLoss
from arguendo_core.messages.outcomes import BAND_EDGES, MAX_INTERVALS, Gauge, SetLoss, SumResiduals
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.family import COVERAGE
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.totals import Total, Totals
from arguendo_learners.sealed.shared.bins import pack

_Loss = TypeVar("_Loss", bound=Loss)

_NO_TERMS = SumResiduals(pack([()]), np.zeros(1, dtype=np.int64))
_OPENING_PASSES = 4

# A number counts as lying no further from the centre than so many times the target's spread.
_REACH = 10
# A residual is wild if it is `_WILD` times as large as any that `_TAIL` of the rows come near.
_WILD, _TAIL = 3, 0.005
_LEAST_LIMIT = 4  # standard deviations
# Of the target's variance. Under the first, rounding the weights would cost more than a term does.
_LEAST_VARIANCE, _LEAST_NAMED_VARIANCE = 1e-3, 1e-6
_TAIL_ROWS = 20  # with fewer beyond each end of the prediction interval, a normal curve sets it
# The events for each interval. Where groups count at each site, the average site needs more.
_INTERVAL_EVENTS, _SITE_INTERVAL_EVENTS = 5, 10


def _kept(number: float, digits: int = 6) -> float:
    """Without the last bits, which vary by processor."""
    return float(f"{number:.{digits}g}")


class Tuner(ABC, Generic[_Loss]):
    """`loss` is the one that the sites have been given."""

    loss: _Loss

    def __init__(self, total: Total, schema: Schema, response: Response, search: bool) -> None:
        self._total, self._schema, self._response, self._search = total, schema, response, search
        self._rows = 0

    @property
    def dispersion(self) -> float:
        """What the loss has been divided by."""
        return 1.0

    @abstractmethod
    def open(self, cuts: Sequence[float], parts: int) -> None:
        """Make a score of 0 the fit with no terms.

        A group of the numbers, or of the events' times, lies between any two of the `cuts`. Groups
        are counted in so many `parts` of the study.
        """

    @abstractmethod
    def _estimated(self, totals: Totals, freedom: float) -> tuple[_Loss, float]:
        """The loss that suits these residuals, and how far it is from the present one."""

    def retune(self, model: SumResiduals, freedom: float, tolerance: float) -> bool:
        """Whether the loss changed. The `model` has `freedom` weights that the rows decided."""
        loss, change = self._estimated(self._total(model, Sums), freedom)
        if changed := round(change, 6) > tolerance:
            self._set(loss)
        return changed

    def coverage(self, model: SumResiduals, freedom: float) -> tuple[float, ...]:
        """The ends of a prediction's interval, in the units of a score, if it has such."""
        return ()

    def _set(self, loss: _Loss) -> None:
        self.loss, by_outcome = loss, {self._response.outcome.value: loss}
        self._total(SetLoss(**by_outcome), Sums)  # type: ignore[arg-type]

    def _gauge(self, centre: float = 0) -> tuple[int, float]:
        """The events, and the typical size of a number, an exposure or a time. 0 if unknown."""
        totals = self._total(Gauge(centre), Sums)
        self._rows, events = totals.whole("counts", 2).tolist()
        count, exponents = totals.real("magnitude", 2).tolist()
        return events, _kept(2 ** (exponents / count), 3) if count else 0.0

    def _left(self, freedom: float) -> float:
        """The residuals' degrees of freedom."""
        return max(self._rows - freedom, self._rows / 10, 1)


class NumberTuner(Tuner[SquaredLoss]):
    loss = SquaredLoss()
    _least_limit = 0.0

    @property
    def dispersion(self) -> float:
        return self.loss.variance

    def open(self, cuts: Sequence[float], parts: int) -> None:
        centre = cuts[len(cuts) // 2] if cuts else 0.0
        spread = max(cuts[-1] - cuts[0] if cuts else 0, 4 * self._gauge(centre)[1]) or 1.0
        unit, limit = spread / 4, spread
        for left in reversed(range(_OPENING_PASSES)):
            self._set(SquaredLoss(centre, unit, 1, limit / unit, _REACH * spread / unit))
            totals = self._total(_NO_TERMS, Sums)
            mean, square = (totals.real("sums", 2) / self._rows).tolist()
            deviation = math.sqrt(max(square - mean**2, _LEAST_VARIANCE))
            if not left or abs(mean) + abs(math.log(deviation)) < 0.05:
                break
            centre = round(centre + mean * unit, 3 - math.floor(math.log10(deviation * unit)))
            limit = max(limit, self._limit(totals, deviation**2) * unit)
            unit = _kept(deviation * unit, 2)
        if not self._search:
            # A regression on named predictors is least squares, unless a value is wild indeed.
            self._least_limit = _kept(_WILD * spread / unit)

    def _limit(self, totals: Totals, variance: float) -> float:
        """Huber's limit follows the residuals' own tail, so that a skewed target keeps its mean."""
        bands = totals.whole("bands", 2, len(BAND_EDGES) // 2 + 1)
        beyond = np.cumsum(bands[0] + bands[1, ::-1])[1:]  # from the outermost inwards
        edges = -BAND_EDGES[: len(beyond)][beyond >= _TAIL * self._rows]
        tail = float(edges.max(initial=0)) * math.sqrt(self.loss.variance)
        return _kept(max(_WILD * tail, _LEAST_LIMIT * math.sqrt(variance), self._least_limit))

    def _variance(self, totals: Totals, freedom: float) -> float:
        return float(totals.real("sums", 2)[1]) * self.loss.variance / self._left(freedom)

    def _estimated(self, totals: Totals, freedom: float) -> tuple[SquaredLoss, float]:
        least = _LEAST_VARIANCE if self._search else _LEAST_NAMED_VARIANCE
        variance = _kept(max(self._variance(totals, freedom), least))
        loss = replace(self.loss, variance=variance, limit=self._limit(totals, variance))
        return loss, abs(math.log(variance / self.loss.variance))

    def coverage(self, model: SumResiduals, freedom: float) -> tuple[float, ...]:
        from scipy.special import stdtrit  # slow to import

        totals, rows, tail = self._total(model, Sums), self._rows, (1 - COVERAGE) / 2
        # A new row's error includes that of the weights.
        widening, left = math.sqrt(1 + freedom / rows), self._left(freedom)
        bands = totals.whole("bands", len(BAND_EDGES) + 1)
        withheld = rows - int(bands.sum())
        if tail * rows < max(_TAIL_ROWS, withheld):
            end = stdtrit(left, 1 - tail) * math.sqrt(self._variance(totals, freedom)) * widening
            return -float(end), float(end)
        scale = widening * math.sqrt(self.loss.variance * rows / left)
        low, high = (_lower_end(side, withheld / 2, tail * rows) for side in (bands, bands[::-1]))
        return low * scale, -high * scale


def _lower_end(bands: np.typing.NDArray[np.int64], withheld: float, rows: float) -> float:
    """The residual that so many `rows` lie under. Within a band, the tail falls exponentially."""
    below = np.cumsum(bands[:-1]) + max(withheld, 1)
    return float(np.interp(math.log(rows), np.log(below), BAND_EDGES))


class _RateTuner(Tuner[_Loss]):
    """Making one takes a round trip, so that a study with no events ends before any other sum."""

    def __init__(self, total: Total, schema: Schema, response: Response, search: bool) -> None:
        super().__init__(total, schema, response, search)
        self._events, self._size = self._gauge()
        if self._rows and not self._events:
            column = response.event or schema.target
            raise InputError(
                f"the study has no events: {column!r} is 0 in every training row, so there is "
                "nothing to learn. Check how the column is coded."
            )
        if self._rows and not self._size:
            raise InputError(f"{schema.target!r} is 0 in nearly every row. Give follow-up times.")

    def _settle(self) -> None:
        for _ in range(_OPENING_PASSES):
            if not self.retune(_NO_TERMS, 1, tolerance=0.02):
                break

    @staticmethod
    def _level(totals: Totals) -> float:
        observed, expected = totals.real("sums", 2).tolist()
        return float(observed / expected) if observed and expected else 1.0


class CountTuner(_RateTuner[PoissonLoss]):
    loss = PoissonLoss()

    @property
    def dispersion(self) -> float:
        return self.loss.dispersion

    def open(self, cuts: Sequence[float], parts: int) -> None:
        self._set(PoissonLoss(_kept(self._events / self._rows / self._size)))
        self._settle()

    def _estimated(self, totals: Totals, freedom: float) -> tuple[PoissonLoss, float]:
        """Pearson's dispersion. Under 1 it is more often luck than counts that vary less."""
        (pearson,), level = totals.real("pearson", 1).tolist(), self._level(totals)
        loss = PoissonLoss(
            _kept(self.loss.rate * level), _kept(max(pearson / self._left(freedom), 1))
        )
        return loss, abs(math.log(loss.dispersion / self.loss.dispersion)) + abs(math.log(level))


class TimeTuner(_RateTuner[HazardLoss]):
    loss = HazardLoss()

    def open(self, cuts: Sequence[float], parts: int) -> None:
        cuts = [cut for cut in cuts if cut > 0] or [_kept(2 * self._size, 2)]
        each = _INTERVAL_EVENTS if parts == 1 else _SITE_INTERVAL_EVENTS * parts
        count = min(max(self._events // each, 1), MAX_INTERVALS, len(cuts))
        # The last cut ends no interval: it says from where on the baseline is an extrapolation.
        times = tuple(cuts[end * len(cuts) // count - 1] for end in range(1, count + 1))
        self._set(HazardLoss(times, (_kept(self._events / self._rows / self._size),) * count))
        self._settle()

    def _estimated(self, totals: Totals, freedom: float) -> tuple[HazardLoss, float]:
        """Breslow's estimate. Its level is from all the rows, as sites may withhold intervals."""
        size = len(self.loss.times)
        events, expected = totals.whole("events", size), totals.real("expected", size)
        told = (events > 0) & (expected > 0)
        factors: Floats = np.ones(size)
        if told.any():
            factors[told] = (
                events[told] / expected[told] * expected[told].sum() / events[told].sum()
            )
        factors *= self._level(totals)
        hazards = tuple(map(_kept, (factors * self.loss.hazards).tolist()))
        return replace(self.loss, hazards=hazards), float(np.abs(np.log(factors)).mean())


def tuner_for(
    total: Total, schema: Schema, spec: RunSpec
) -> NumberTuner | CountTuner | TimeTuner | None:
    if spec.response is None:
        return None
    given = total, schema, spec.response, spec.guidance.search
    if spec.response.outcome is OutcomeKind.NUMBER:
        return NumberTuner(*given)
    return CountTuner(*given) if spec.response.outcome is OutcomeKind.COUNT else TimeTuner(*given)
