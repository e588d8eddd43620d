"""The ROC, decision and survival curves, the calibration plot and the forest plot."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

from arguendo.report.drawing import COLOURS, QUIET, Axes, Drawing, shortened
from arguendo.report.forest import forest
from arguendo.results.tables import whole
from arguendo.results.validation_tables import horizon
from arguendo_core.formats.validation import Curves, RiskGroup, Validation
from arguendo_core.statistics.round_numbers import ticks

_DASHED, _DOTTED = "5 4", "1.5 3"
_GROUPS = {1: ["All"], 2: ["Lower", "Higher"], 3: ["Lowest", "Middle", "Highest"]}


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    svg: bytes

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


def of(validation: Validation) -> dict[str, Plot]:
    """By name, those that the validation has figures for."""
    return {
        name: Plot(name, title, caption, drawing.svg())
        for name, title, caption, drawing in _drawn(validation)
    }


def _drawn(validation: Validation) -> Iterator[tuple[str, str, str, Drawing]]:
    common = sorted(validation.curves, key=lambda label: -validation.curves[label].share)
    curves = {label: validation.curves[label] for label in sorted(common[: len(COLOURS)])}
    some = f" These are the {len(curves)} commonest classes." if len(common) > len(curves) else ""
    by = f" at {horizon(validation)}" if validation.horizon else ""
    if curves:
        yield (
            "roc",
            f"ROC curve{by}",
            f"The nearer to the top left corner, the better the model ranks the rows.{some}",
            _roc(validation, curves),
        )
    if any(lines.calibration for lines in curves.values()):
        yield (
            "calibration",
            "Calibration",
            "Rows in groups by their risk, with 95% intervals. Points above the line have more "
            f"events than the model expects.{some}",
            _calibration({n: c.calibration for n, c in curves.items()}, "risk", "share", "%"),
        )
    if curves and (validation.event or validation.horizon):
        yield (
            "decision-curve",
            f"Decision curve{by}",
            "Acting on the model pays at the thresholds where its line is highest. Net benefit is "
            "events found per row, less false alarms at the threshold's odds.",
            _decision(*curves.values()),
        )
    if validation.calibration:
        by, what, unit = "prediction", shortened(validation.target or "", 30), ""
        if validation.horizon:
            by = f"risk by {horizon(validation)}"
            what, unit = shortened(by, 36), "%"
        yield (
            "calibration",
            "Calibration",
            f"Rows in groups by their {by}, with 95% intervals. For points above the line, the "
            "model predicts too little.",
            _calibration({"": validation.calibration}, what, what, unit),
        )
    if any(curve.times for curve in validation.survival):
        title, caption = _of_survival(validation)
        yield "survival", f"{title} by risk group", caption, _survival(validation, title)
    if drawing := forest(validation):
        yield (
            "sites",
            "The sites compared",
            "Each site's figure with its 95% interval. An arrow marks one that runs off the scale. "
            "Sites that give none of these figures are left out.",
            drawing,
        )


def _roc(validation: Validation, curves: dict[str, Curves]) -> Drawing:
    legend = []
    for label, colour in zip(curves, COLOURS, strict=False):
        auc = validation.overall.classes.get(label, validation.overall).auc
        area = f": AUC {auc.value:.3f}" if auc else ""
        legend.append((shortened(label, 26) + area, colour, ""))
    scale = ticks(0, 1)
    axes = Axes(
        "ROC curve",
        ("1 − specificity", scale, "%"),
        ("Sensitivity", scale, "%"),
        [*legend, ("Guessing", QUIET, _DASHED)],
    )
    axes.curve([(0, 0), (1, 1)], QUIET, _DASHED)
    for lines, colour in zip(curves.values(), COLOURS, strict=False):
        axes.curve([*((1 - c.specificity, c.sensitivity) for c in lines.cutoffs), (0, 0)], colour)
    return axes


def _calibration(
    lines: dict[str, list[RiskGroup]], predicted: str, observed: str, unit: str
) -> Drawing:
    """The axes start at 0, unless the values lie far from it."""
    ends = [
        x
        for line in lines.values()
        for g in line
        for x in (g.risk, g.observed.low, g.observed.high)
    ]
    low, high = min(ends), max(ends)
    scale = ticks(0, high) if unit or 0 <= low < high / 2 else ticks(low, high, 4)
    legend = [
        (shortened(n, 36), colour, "") for n, colour in zip(lines, COLOURS, strict=False) if n
    ]
    axes = Axes(
        "Calibration",
        (f"Predicted {predicted}", scale, unit),
        (f"Observed {observed}", scale, unit),
        [*legend, ("Ideal", QUIET, _DASHED)],
    )
    axes.curve([(scale[0], scale[0]), (scale[-1], scale[-1])], QUIET, _DASHED)
    for line, colour in zip(lines.values(), COLOURS, strict=False):
        for group in line:
            x, found = axes.x(group.risk), group.observed
            axes.line([(x, axes.y(found.low)), (x, axes.y(found.high))], colour)
            axes.add("circle", cx=x, cy=axes.y(found.value), r=3, fill=colour)
    return axes


def _of_survival(validation: Validation) -> tuple[str, str]:
    """The title and the caption."""
    caption = (
        "Rows in groups by their predicted risk. The further apart the curves, the better the "
        "model ranks the rows. A curve has a point after each few events, and stops where too "
        "few rows or events are left."
    )
    if validation.entry:
        caption += " A row is at risk from its entry, and a group that starts late has no curve."
    if any(None in curve.at_ticks for curve in validation.survival):
        hidden = "would count a few rows, or give them away by subtraction"
        caption += f" A dash marks a number that {'noise hides' if validation.noisy else hidden}."
    if validation.cause:
        return "Cumulative incidence", f"Aalen–Johansen's, with competing events. {caption}"
    return "Kaplan–Meier curves", caption


def _survival(validation: Validation, title: str) -> Drawing:
    curves = validation.survival
    names = _GROUPS.get(len(curves), ["Lowest", "Lower", "Higher", "Highest"])
    legend = [
        (f"{name} risk: {curve.rows:,} rows", colour, "")
        for name, curve, colour in zip(names, curves, COLOURS, strict=False)
    ]
    across = validation.ticks or ticks(0, max(time for curve in curves for time in curve.times))
    lowest = min(0.99, *(share for curve in curves for share in curve.survival))
    up = "Free of the event", ticks(lowest, 1), "%"
    if validation.cause:
        up = f"Incidence of {shortened(validation.cause, 28)}", ticks(0, 1 - lowest), "%"
    heading = "Number at risk" + (", with noise" if validation.noisy else "")
    counts = [[*map(whole, curve.at_ticks)] for curve in curves]
    axes = Axes(
        title,
        (shortened(validation.target or "", 40), across, ""),
        up,
        legend,
        (heading, counts) if validation.ticks else None,
    )
    for curve, colour in zip(curves, COLOURS, strict=False):
        shares = [1 - share if validation.cause else share for share in (1, *curve.survival)]
        axes.curve(zip([0, *curve.times], shares, strict=True), colour)
    return axes


def _decision(curves: Curves) -> Drawing:
    """Between two cutoffs the same rows are flagged, and only the price of a false alarm rises."""
    share, cutoffs = curves.share, curves.cutoffs

    def benefit(threshold: float, sensitivity: float, specificity: float) -> float:
        return share * sensitivity - (1 - share) * (1 - specificity) * threshold / (1 - threshold)

    across = ticks(0, min(max(cutoffs[-1].risk * 1.1, 2 * share), 1))
    thresholds = [min(across[-1], 0.99) * step / 200 for step in range(201)]
    model = []
    for threshold in thresholds:
        first = next((c for c in cutoffs if c.risk >= threshold), None)
        model.append(
            (threshold, benefit(threshold, first.sensitivity, first.specificity) if first else 0)
        )
    legend = [
        ("The model", COLOURS[0], ""),
        ("Act on all", QUIET, _DASHED),
        ("Act on none", QUIET, _DOTTED),
    ]
    up = ticks(-share / 10, share)
    axes = Axes("Decision curve", ("Risk threshold", across, "%"), ("Net benefit", up, ""), legend)
    everyone = ((threshold, benefit(threshold, 1, 0)) for threshold in thresholds)
    axes.curve([point for point in everyone if point[1] >= up[0]], QUIET, _DASHED)
    axes.curve([(0, 0), (across[-1], 0)], QUIET, _DOTTED)
    axes.curve(model, COLOURS[0])
    return axes
