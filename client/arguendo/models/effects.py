"""Weights as a reader takes them: odds ratios, rate ratios, hazard ratios or the target's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.data.table import Table
from arguendo_core.families.base import COVERAGE, FAR
from arguendo_core.model.model import RuleModel

Z = NormalDist().inv_cdf((1 + COVERAGE) / 2)
# With many classes, a line names those that it moves most.
_NAMED_CLASSES = 3
_LISTED_TIMES = 4


def figure(value: float, digits: int = 3) -> str:
    """
    >>> figure(0.012345), figure(-12.5), figure(123456.7)
    ('0.0123', '-12.5', '123,457')
    """
    whole = 10**digits - 0.5 <= abs(value) < 1e12
    return f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}"


def percent(share: float) -> str:
    """Rounding never turns nearly all into all, or a few into none."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")


@dataclass(frozen=True)
class Effect:
    """What is added to each of a scale's `names`, with its standard error if that is known."""

    values: tuple[float, ...]
    errors: tuple[float, ...] = ()

    @property
    def size(self) -> float:
        return max(map(abs, self.values))

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return [(v - Z * e, v + Z * e) for v, e in zip(self.values, self.errors, strict=False)]


class Scale:
    """A model of two classes is read for its event, and one of more for each class.

    Each class's effect is then its weight less the mean of all, so that the quotient of two
    classes' ratios is the odds ratio between them.
    """

    def __init__(self, model: RuleModel) -> None:
        self._model = model
        event, classes = model.event, model.schema.classes
        self.names = classes if event is None else (event,)
        self.single = len(self.names) == 1
        self.ratios = model.family.link != "identity"
        self._codes = [classes.index(name) for name in self.names]
        self.factor = 1 if self.single else 1 - 1 / len(classes)
        self._target = model.words.name(model.schema.target)
        self.quantity = model.family.quantity or self._target
        # The event, as a reader is told it.
        self.event = "" if event is None else model.words.outcome(event)

    @property
    def heading(self) -> str:
        if self.event:
            return f"Odds of {self.event}"
        if self.ratios:
            return self.measure
        return f"Change in {self._model.words.heading(self._model.schema.target)}"

    @property
    def measure(self) -> str:
        return f"{self.quantity.capitalize()} ratio" if self.ratios else "Difference"

    def versus(self, against: int | None) -> str:
        """What a class's odds are set against: the other class, the one given, or all of them."""
        if self.single:
            return "".join(name for name in self._model.schema.classes if name not in self.names)
        return "the classes' geometric mean" if against is None else self.names[against]

    def titled(self, against: int | None, at: int | None = None) -> str:
        """As in `Odds ratios for died: yes against no`. With many classes, `at` names one."""
        family, words = self._model.family, self._model.words
        target = words.name(family.event) if family.event else self._target
        if family.has_classes:
            own = self.names[at or 0] if self.single or at is not None else "each class"
            return f"{self.measure}s for {target}: {own} against {self.versus(against)}"
        if family.cause:
            return f"Cause-specific {self.measure.lower()}s for {target}: {family.cause}"
        if self.ratios:
            return f"{self.measure}s for {target}"
        return f"{self.measure}s in {words.heading(self._model.schema.target)}"

    def effect(self, weights: ArrayLike, errors: Sequence[float] = (), units: float = 1) -> Effect:
        effects = RuleModel.effects(np.asarray(weights, np.float64).tolist())
        factor = self.factor * units
        return Effect(
            tuple(factor * effects[code] + 0.0 for code in self._codes),
            tuple(abs(factor) * errors[code] for code in self._codes if errors),
        )

    def number(self, value: float) -> str:
        """The ratio or the difference."""
        if not self.ratios:
            return f"+{figure(value)}" if value > 0 else figure(value)
        ratio = math.exp(min(max(value, -FAR), FAR))
        if not 0.095 <= ratio < 9.995:
            return figure(ratio, 2)
        return f"{ratio:.{3 if 0 < abs(value) < 0.0095 else 2}f}" if value else "1"

    def amount(self, value: float) -> str:
        return f"× {self.number(value)}" if self.ratios else self.number(value)

    def words(self, effect: Effect, until: Effect | None = None) -> str:
        """`until` is the effect at the other end of a band that a slope runs through."""
        if not self.single:
            first = self._by_class(effect)
            return first if until is None else f"from ({first}) to ({self._by_class(until)})"
        (value,) = effect.values
        if until is not None:
            way = "up" if until.values[0] > value else "down"
            return f"{self.amount(value)} {way} to {self.number(until.values[0])}"
        amount = self.amount(value) if self.ratios else f"by {figure(abs(value))}"
        return f"{'raises' if value > 0 else 'lowers'} {amount}" if value else "no change"

    def _by_class(self, effect: Effect) -> str:
        pairs = sorted(zip(effect.values, self.names, strict=True), key=lambda pair: -abs(pair[0]))
        named = sorted(
            (p for p in pairs[:_NAMED_CLASSES] if abs(p[0]) > effect.size / 100), reverse=True
        )
        ways = {
            "raises": [f"{name} {self.amount(value)}" for value, name in named if value > 0],
            "lowers": [f"{name} {self.amount(value)}" for value, name in named if value < 0],
        }
        return "; ".join(f"{way} {', '.join(of)}" for way, of in ways.items() if of) or "no change"

    def interval(self, effect: Effect) -> str:
        return (
            " to ".join(map(self.number, effect.bounds[0])) if self.single and effect.errors else ""
        )

    def level(self, scores: ArrayLike, row: Table, times: Sequence[float] = ()) -> str:
        """What a `row` with these scores has, as in `a risk of 12% for yes`.

        An event's risk is by those of the `times` that the model reaches, or else by round ones.
        """
        model, family = self._model, self._model.family
        totals = np.asarray(scores, np.float64) + model.risk_offsets
        if family.has_classes:
            odds = np.exp(totals - totals.max())
            shares = dict(zip(model.schema.classes, (odds / odds.sum()).tolist(), strict=True))
            if model.event is not None:
                return f"a risk of {percent(shares[model.event])} for {self.event}"
            likeliest = sorted(shares, key=lambda name: -shares[name])[: 2 * _NAMED_CLASSES]
            chances = (f"{percent(shares[n])} for {model.words.outcome(n)}" for n in likeliest)
            return f"chances of {', '.join(chances)}"
        expected = family.expected(totals)
        schema = model.schema
        if family.baseline_times:
            times = [time for time in times if time <= model.last_time]
            ratios = np.array([expected, *(part.ratios(row)[0] for part in model.parts)])
            risks = (
                f"{percent(model.risk(ratios, time)[0])} by {schema.time(time)}"
                for time in times or round_times(family.baseline_times[-1])
            )
            return f"a risk of {', '.join(risks)}"
        amount, each = self.measured(expected[0]), ""
        if family.exposure:
            exposure = schema.shown(family.exposure)
            unit = schema.units.get(family.exposure, "unit").removesuffix("s")
            named = exposure.lower().removesuffix("s") == unit
            each = f" for each {unit}" if named else f" for each {unit} of {exposure}"
        return f"an expected {self._target} of {amount}{each}"

    def measured(self, value: float) -> str:
        """A prediction, with any unit."""
        target, units = self._model.schema.target, self._model.schema.units
        return text.with_unit(
            self.estimate(value), units.get(target) or self._model.words.unit(target)
        )

    def estimate(self, value: float) -> str:
        """A prediction, to four digits or to as many as show its distance from another."""
        low, high = self._model.family.residuals or (0, 0)
        needed = math.ceil(math.log10(abs(value) / (high - low))) + 2 if value and low < high else 0
        return figure(value, min(max(needed, 4), 15))


def round_times(last: float) -> list[float]:
    """
    >>> round_times(1825), round_times(0.9)
    ([500.0, 1000.0, 1500.0], [0.2, 0.4, 0.6, 0.8])
    """
    unit = 10.0 ** math.floor(math.log10(last / _LISTED_TIMES))
    step = next(unit * n for n in (1, 2, 5, 10) if last < (_LISTED_TIMES + 1) * unit * n)
    times = (significant(step * at) for at in range(1, _LISTED_TIMES + 1))
    return [time for time in times if time <= last]
