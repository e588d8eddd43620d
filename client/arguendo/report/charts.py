"""Progress by round, as coordinates for the template's SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from arguendo_core.formats.metrics import Progress

# The plot area, inside a view box of 320 × 190.
LEFT, RIGHT, TOP, BOTTOM = 50, 306, 12, 152


@dataclass(frozen=True)
class Chart:
    """A tick is its position and its label."""

    title: str
    summary: str
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _step(top: float, least: float) -> float:
    """The roundest step that reaches `top` in at most five."""
    rough = max(top / 5, least)
    unit = 10.0 ** math.floor(math.log10(rough))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)


def _label(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _chart(title: str, series: Sequence[tuple[int, float]], least_step: float) -> Chart:
    (first, start), (last, end) = series[0], series[-1]
    highest = max(value for _, value in series)
    y_step, x_step = _step(highest, least_step), int(_step(last, 1))
    steps = max(math.ceil(highest / y_step), 1)

    def x(round_: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (round_ - 1) / (last - 1), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (steps * y_step), 1)

    return Chart(
        title,
        f"From {_label(start)} in round {first:,} to {_label(end)} in round {last:,}.",
        [(x(round_), y(value)) for round_, value in series],
        [(x(round_), f"{round_:,}") for round_ in sorted({1, *range(x_step, last + 1, x_step)})],
        [(y(step * y_step), _label(step * y_step)) for step in range(steps + 1)],
    )


def of(history: Sequence[Progress], kept: str) -> list[Chart]:
    """A chart for each figure that the run tracked over two rounds or more.

    `kept` is the word for what the model holds.
    """
    losses = [(p.round, p.loss) for p in history if p.loss is not None]
    candidates = (
        (f"{kept} that stand", [(p.round, p.rules) for p in history], 1),
        ("Rows that have left their site", [(p.round, p.rows_shared) for p in history], 1),
        ("Loss on the training rows", losses, 0.001),
    )
    return [
        _chart(title, series, least_step)
        for title, series, least_step in candidates
        if len(series) > 1 and any(value for _, value in series)
    ]
