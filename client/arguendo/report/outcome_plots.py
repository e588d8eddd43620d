"""Kaplan–Meier curves by risk group, and the calibration plot of a number, a count or a time."""

from collections.abc import Iterator

from arguendo.report.drawing import COLOURS, QUIET, Axes, Drawing, shortened, ticks
from arguendo.results.validation_tables import horizon
from arguendo_core.formats.validation import Validation

_DASHED = "5 4"
_GROUPS = {1: ["All"], 2: ["Lower", "Higher"], 3: ["Lowest", "Middle", "Highest"]}


def drawn(validation: Validation) -> Iterator[tuple[str, str, str, Drawing]]:
    """Each plot's name, title, caption and drawing."""
    if any(curve.times for curve in validation.survival):
        yield (
            "survival",
            "Kaplan–Meier curves by risk group",
            "Rows in groups by their predicted risk. The further apart the curves, the better the "
            "model ranks the rows. A curve is known only at the ends of intervals, which are "
            "joined by lines, and stops where too few rows are left.",
            _survival(validation),
        )
    if validation.calibration:
        by = f"their risk by {horizon(validation)}" if validation.horizon else "their prediction"
        yield (
            "calibration",
            "Calibration",
            f"Rows in groups by {by}, with 95% intervals. For points above the line, the model "
            "predicts too little.",
            _calibration(validation),
        )


def _survival(validation: Validation) -> Drawing:
    curves = validation.survival
    names = _GROUPS.get(len(curves), ["Lowest", "Lower", "Higher", "Highest"])
    legend = [
        (f"{name} risk: {curve.rows:,} rows", colour, "")
        for name, curve, colour in zip(names, curves, COLOURS, strict=False)
    ]
    across = ticks(0, max(time for curve in curves for time in curve.times))
    lowest = min(share for curve in curves for share in curve.survival)
    axes = Axes(
        "Kaplan–Meier curves",
        (shortened(validation.target or "", 40), across, ""),
        ("Free of the event", ticks(min(lowest, 0.99), 1), "%"),
        legend,
    )
    for curve, colour in zip(curves, COLOURS, strict=False):
        axes.curve([(0, 1), *zip(curve.times, curve.survival, strict=True)], colour)
    return axes


def _calibration(validation: Validation) -> Drawing:
    groups = validation.calibration
    values = [x for group in groups for x in (group.risk, group.observed.low, group.observed.high)]
    scale = ticks(min(values) if validation.outcome == "number" else 0, max(values), 4)
    what, unit = shortened(validation.target or "", 30), ""
    if validation.horizon:
        what, unit = f"risk by {shortened(horizon(validation), 28)}", "%"
        scale = ticks(0, max(values))
    axes = Axes(
        "Calibration",
        (f"Predicted {what}", scale, unit),
        (f"Observed {what}", scale, unit),
        [("Ideal", QUIET, _DASHED)],
    )
    axes.curve([(scale[0], scale[0]), (scale[-1], scale[-1])], QUIET, _DASHED)
    for group in groups:
        x, observed = axes.x(group.risk), group.observed
        axes.line([(x, axes.y(observed.low)), (x, axes.y(observed.high))], COLOURS[0])
        axes.add("circle", cx=x, cy=axes.y(observed.value), r=3, fill=COLOURS[0])
    return axes
