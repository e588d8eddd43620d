"""The forest plot: a line for each site, and a panel for each measure."""

import math
from collections.abc import Sequence

from arguendo.report.drawing import (
    COLOURS,
    FAINT,
    INK,
    QUIET,
    Axis,
    Drawing,
    label,
    shortened,
)
from arguendo.results.validation_tables import MEASURES
from arguendo_core.formats.validation import Estimate, RandomEffects, Validation
from arguendo_core.statistics.round_numbers import ticks

_NAME_LETTERS, _LETTER_WIDTH = 28, 6.4
_WIDTH, _GAP, _TOP = 760, 42, 26


def forest(validation: Validation) -> Drawing | None:
    panels = validation.between_sites
    sites = {
        site: figures
        for site, figures in validation.sites.items()
        if any(getattr(figures, name) for name in panels)
    }
    if not sites:
        return None
    names = [*(shortened(site, _NAME_LETTERS) for site in sites), "Average site"]
    if any(effects.new_site for effects in panels.values()):
        names.append("A new site")
    left, step = 14 + _LETTER_WIDTH * max(map(len, names)), 22 if len(sites) < 20 else 13
    heights = [_TOP + step * (at + 0.5) + 8 * (at >= len(sites)) for at in range(len(names))]
    bottom = heights[-1] + step / 2 + 2
    drawing = Drawing(_WIDTH, bottom + 22, "The sites compared")
    for at, (name, height) in enumerate(zip(names, heights, strict=True)):
        if at % 2 and at < len(sites):
            drawing.add("rect", y=height - step / 2, width=_WIDTH, height=step, fill="#f6f8fa")
        weight = "bold" if at >= len(sites) else "normal"
        drawing.text(left - 10, height + 4, name, "end", font_weight=weight)
    width = (_WIDTH - left) / len(panels)
    for at, (name, effects) in enumerate(panels.items()):
        estimates = [getattr(figures, name) for figures in sites.values()]
        start, stop = left + at * width + _GAP / 2, left + (at + 1) * width - _GAP / 2
        axis = Axis(
            _ticks([*filter(None, estimates)], effects), start, stop, effects.scale == "log"
        )
        drawing.text((start + stop) / 2, 14, MEASURES[name][0], font_weight="bold")
        ideal = 0.5 if effects.scale == "logit" else 1
        for tick in axis.ticks:
            drawing.line([(axis(tick), _TOP), (axis(tick), bottom)], FAINT)
            drawing.text(axis(tick), bottom + 14, label(tick), fill=QUIET)
        if axis.ticks[0] <= ideal <= axis.ticks[-1]:
            drawing.line([(axis(ideal), _TOP), (axis(ideal), bottom)], QUIET, dashes="4 3")
        for estimate, height in zip(estimates, heights, strict=False):
            if estimate:
                _interval(drawing, axis, estimate.low, estimate.high, height, COLOURS[0])
                if axis.ticks[0] <= estimate.value <= axis.ticks[-1]:
                    drawing.add("circle", cx=axis(estimate.value), cy=height, r=3, fill=COLOURS[0])
        _summary(drawing, axis, effects, heights[len(sites)], heights[-1])
    return drawing


def _ticks(estimates: Sequence[Estimate], effects: RandomEffects) -> list[float]:
    """Wide enough for most intervals. One tiny site must not squeeze all the others."""
    lows, highs = sorted(e.low for e in estimates), sorted(e.high for e in estimates)
    spared = len(estimates) // 10
    low, high = lows[spared], highs[-1 - spared]
    if effects.scale == "log":
        first = math.floor(math.log2(min(max(low, 1 / 16), 0.99)))
        last = math.ceil(math.log2(max(min(high, 16), 1.01)))
        stride = 1 + (last - first > 5)
        return [2.0**power for power in range(first - first % stride, last + stride, stride)]
    if effects.scale == "logit":
        return [tick for tick in ticks(min(low, 0.5), 1) if tick <= 1]
    return ticks(min(low, 1), max(high, 1), 4)


def _interval(
    drawing: Drawing, axis: Axis, low: float, high: float, height: float, colour: str
) -> None:
    drawing.line([(axis(low), height), (axis(high), height)], colour, 1.4)
    _arrows(drawing, axis, low, high, height, colour)


def _arrows(
    drawing: Drawing, axis: Axis, low: float, high: float, height: float, colour: str
) -> None:
    """Just outside each end of the axis that the interval runs past."""
    for beyond, end, way in (
        (low < axis.ticks[0], axis.start, -1),
        (high > axis.ticks[-1], axis.stop, 1),
    ):
        if beyond:
            back, tip = end + 2 * way, end + 7 * way
            drawing.line([(back, height - 4), (tip, height), (back, height + 4)], colour, 1.4)


def _summary(
    drawing: Drawing, axis: Axis, effects: RandomEffects, average: float, new: float
) -> None:
    low, middle, high = map(axis, (effects.mean.low, effects.mean.value, effects.mean.high))
    corners = (low, average), (middle, average - 5), (high, average), (middle, average + 5)
    drawing.add("polygon", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in corners), fill=INK)
    _arrows(drawing, axis, effects.mean.low, effects.mean.high, average, INK)
    if effects.new_site:
        _interval(drawing, axis, *effects.new_site, new, COLOURS[1])
