"""The ROC curve, the calibration plot, the decision curve and the forest plot."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

from arguendo.report import outcome_plots
from arguendo.report.drawing import COLOURS, QUIET, Axes, Drawing, shortened, ticks
from arguendo.report.forest import forest
from arguendo_core.formats.validation import Curves, Validation

_DASHED, _DOTTED = "5 4", "1.5 3"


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
    some = f" These are the {len(curves)} commonest classes." * (len(common) > len(curves))
    if curves:
        yield (
            "roc",
            "ROC curve",
            f"The nearer to the top left corner, the better the model ranks the rows.{some}",
            _roc(validation, curves),
        )
        yield (
            "calibration",
            "Calibration",
            "Rows in groups by their risk, with 95% intervals. Points above the line have more "
            f"events than the model expects.{some}",
            _calibration(curves),
        )
    if validation.event in curves:
        yield (
            "decision-curve",
            "Decision curve",
            "Acting on the model pays at the thresholds where its line is highest. Net benefit is "
            "events found per row, less false alarms at the threshold's odds.",
            _decision(curves[validation.event]),
        )
    yield from outcome_plots.drawn(validation)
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


def _calibration(curves: dict[str, Curves]) -> Drawing:
    groups = [group for lines in curves.values() for group in lines.calibration]
    scale = ticks(0, max(max(group.risk, group.observed.high) for group in groups))
    legend = [(shortened(label, 36), c, "") for label, c in zip(curves, COLOURS, strict=False)]
    axes = Axes(
        "Calibration",
        ("Predicted risk", scale, "%"),
        ("Observed share", scale, "%"),
        [*legend, ("Ideal", QUIET, _DASHED)],
    )
    axes.curve([(0, 0), (scale[-1], scale[-1])], QUIET, _DASHED)
    for lines, colour in zip(curves.values(), COLOURS, strict=False):
        for group in lines.calibration:
            x, observed = axes.x(group.risk), group.observed
            axes.line([(x, axes.y(observed.low)), (x, axes.y(observed.high))], colour)
            axes.add("circle", cx=x, cy=axes.y(observed.value), r=3, fill=colour)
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
