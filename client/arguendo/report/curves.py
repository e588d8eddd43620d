"""The curve, with its band, of each number that a formula bends."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo.models.contrasts import Contrasts, Setting
from arguendo.models.effects import Scale, Z
from arguendo.models.quantities import Quantity, round_ticks, table_of, written
from arguendo.models.weights import Weights, reference_class
from arguendo.report.drawing import COLOURS, INK, QUIET, Axes, label, shortened
from arguendo.report.plots import Plot
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.schema import Kind
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.round_numbers import ticks

_POINTS = 120
# Each curve of a plot has its own, so that they stay apart in grey.
_DASHES = ("", "7 3", "2 2", "7 3 2 3")
_WIDEST = math.log(1000)  # an axis of ratios reaches no further from 1


@dataclass(frozen=True, eq=False)
class _Series:
    """The effect at each point, and its standard error, or 0 where that is not known."""

    name: str
    values: Floats
    errors: Floats


def of(model: RuleModel) -> list[Plot]:
    drawn = (plot for part in model.every_part if part.formula for plot in _Curves(part).plots())
    return [Plot(f"curve-{number}", *plot) for number, plot in enumerate(drawn, 1)]


class _Curves:
    def __init__(self, model: RuleModel) -> None:
        self._model, self._scale, self._contrasts = model, Scale(model), Contrasts(model)
        self._against = reference_class(model)
        self._weights = Weights.of(model).against(self._against)

    def plots(self) -> Iterator[tuple[str, str, bytes]]:
        """A plot compares the levels of other quantities or, with many classes, the classes."""
        for own in self._contrasts.quantities.values():
            if own.span is None:
                continue
            points, settings = self._points(own), self._contrasts.every_setting(own.name)
            if len(points) < 2:
                continue
            where = self._contrasts.where
            lots = {where(setting): [*self._series(own, points, setting)] for setting in settings}
            if self._scale.single:
                lots = {"": [series for lot in lots.values() for series in lot]}
            for words, lot in lots.items():
                title = self._scale.titled(self._against) + f", by {own.title}"
                title += f", where {words}" if words else ""
                for at in range(0, len(lot), len(_DASHES)):
                    yield self._plot(title, own, points, lot[at : at + len(_DASHES)])

    def _points(self, own: Quantity) -> Floats:
        """Those at which the formula is defined."""
        assert own.span
        low, high = own.span
        even = (np.geomspace if own.logarithmic else np.linspace)(low, high, _POINTS)
        steps = [v for cut in own.cuts if low < cut < high for v in (cut, np.nextafter(cut, high))]
        points = np.unique([*even, *steps, own.reference.value])
        return points[np.isfinite(self._contrasts.changes(own.name, [*points], {})).all(axis=1)]

    def _series(self, own: Quantity, points: Floats, setting: Setting) -> Iterator[_Series]:
        changes = np.nan_to_num(self._contrasts.changes(own.name, [*points], setting))
        effects = list(map(self._weights.effect, changes))
        for at, name in enumerate(self._scale.names):
            if at != self._against:
                values, errors = np.array(
                    [(e.values[at], e.errors[at] if e.errors else 0) for e in effects]
                ).T
                words = self._contrasts.where(setting) if self._scale.single else name
                yield _Series(words, values, errors)

    def _knots(self, own: Quantity, points: Floats) -> Iterator[float]:
        """On the column's own scale, wherever a spline's variable passes one."""
        design = self._contrasts.design
        for variable in design.variables:
            if variable.expression.columns == {own.name}:
                heights = variable.expression.on(
                    table_of(design.case, [{own.name: p} for p in points])
                )
                for knot in variable.knots:
                    first, second = heights[:-1] - knot, heights[1:] - knot
                    passed = np.flatnonzero((first * second <= 0) & (first != second))
                    shares = first[passed] / (first - second)[passed]
                    yield from {*(points[passed] + shares * np.diff(points)[passed]).tolist()}

    def _plot(
        self, title: str, own: Quantity, points: Floats, lot: Sequence[_Series]
    ) -> tuple[str, str, bytes]:
        scale, restated = self._scale, self._contrasts.model
        column = restated.schema.by_name[own.name]
        dated, unit = column.kind is Kind.DATE, restated.words.unit(own.name)
        across = round_ticks(points[0], points[-1], column, 3 if dated else 6)
        if own.logarithmic:
            across = _log_ticks(points[0], points[-1])

        def date(tick: float) -> str:
            return written(tick, column, restated).removesuffix("-01-01")

        styles = list(zip(lot, COLOURS, _DASHES, strict=False))
        axes = Axes(
            title,
            (
                text.heading(shortened(own.title, 40), unit),
                across,
                date if dated else label,
            ),
            (shortened(scale.measure, 40), self._heights(lot), ""),
            [
                (shortened(each.name, 44), colour, dashes)
                for each, colour, dashes in styles
                if each.name
            ],
            logarithmic=(own.logarithmic, scale.ratios),
        )

        def placed(values: Floats) -> list[tuple[float, float]]:
            heights = np.exp(values.clip(-2 * _WIDEST, 2 * _WIDEST)) if scale.ratios else values
            return [(axes.x(x), axes.y(y)) for x, y in zip(points, heights, strict=True)]

        level = axes.y(1 if scale.ratios else 0)
        axes.line([(axes.x.start, level), (axes.x.stop, level)], QUIET)
        for series, colour, _ in styles:
            low, high = (placed(series.values + way * series.errors) for way in (-Z, Z))
            axes.area([*low, *reversed(high)], colour)
        for series, colour, dashes in styles:
            axes.line(placed(series.values), colour, 1.8, dashes)
        knots = [axes.x(knot) for knot in self._knots(own, points)]
        for x in knots:
            axes.area([(x - 4, axes.y.start), (x, axes.y.start - 7), (x + 4, axes.y.start)], INK, 1)
        assert isinstance(own.reference.value, float)
        axes.add("circle", cx=axes.x(own.reference.value), cy=level, r=3.5, fill=INK)
        caption = f"Adjusted, and against the dot, where {own.title} is {own.reference.label}."
        if self._contrasts.modifiers(own.name):
            caption += " Each curve compares rows at its own level, so all meet at the dot."
        if any(series.errors.any() for series in lot):
            caption += " A band joins the 95% intervals of single points."
        return title, caption + (" Triangles mark the knots." if knots else ""), axes.svg()

    def _heights(self, lot: Sequence[_Series]) -> list[float]:
        """A band that flares at an end is cut short, or it would flatten the curves."""
        values, errors = (
            np.ravel([getattr(s, name) for s in lot]) for name in ("values", "errors")
        )
        reach = np.minimum(Z * errors, max(np.ptp(values) / 2, 2 * Z * np.median(errors)))
        low, high = float((values - reach).min()), float((values + reach).max())
        if not self._scale.ratios:
            return ticks(low, high, 6)
        return _log_ticks(*np.exp(np.clip([low, high], -_WIDEST, _WIDEST)))


def _log_ticks(low: float, high: float) -> list[float]:
    """Round values that reach from `low` to `high`, and suit a logarithmic axis.

    >>> _log_ticks(0.3, 4), _log_ticks(0.85, 1.3)
    ([0.2, 0.5, 1.0, 2.0, 5.0], [0.8, 0.9, 1.0, 1.1, 1.2, 1.3])
    """
    if high < 3 * low and (even := ticks(low, high))[0] > 0:
        return even
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    digits = (1, 2, 5) if high < 300 * low else (1,)
    every = [float(f"{digit}e{power}") for power in powers for digit in digits]
    first, last = max(v for v in every if v <= low), min(v for v in every if v >= high)
    return [value for value in every if first <= value <= last]
