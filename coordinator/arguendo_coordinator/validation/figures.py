"""From the totals over one set of rows to its figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from arguendo_coordinator.validation import intervals
from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Decision, Estimate, Figures, Guessing
from arguendo_core.validation.measures import Measured

# How many entries of "sums" are about all the classes, and how many follow for each class.
GENERAL, MOMENTS = 6, 6


def of_class(
    moments: Floats,
    fits: Sequence[Measured | None] | None,
    flags: Floats,
    thresholds: Sequence[float],
) -> Figures:
    """One class against the rest. There are no `fits` if the model gives no risks."""
    rows, events, expected, squares, products, _ = moments.tolist()
    if rows < 1:
        return Figures()
    decisions = [
        decision(threshold, counts, round(rows))
        for threshold, counts in zip((None, *thresholds), flags, strict=True)
    ]
    figures = Figures(rows=round(rows), events=round(events), decisions=decisions)
    if fits is None:
        return figures
    auc, precision, slope, intercept = fits
    figures.expected = round(expected, 2)
    figures.auc = intervals.on_logits(auc, min(events, rows - events))
    figures.average_precision = intervals.on_logits(precision, events)
    figures.calibration_slope = intervals.plain(slope)
    figures.calibration_intercept = intervals.plain(intercept)
    if expected > 0:
        ratio = events / expected
        spread = math.sqrt(max(events - 2 * ratio * products + ratio**2 * squares, 0))
        # With no event at all, the upper limit of a Poisson count.
        none = intervals.estimate(0, 0, -math.log(0.025) / expected)
        figures.observed_expected = intervals.on_logs(ratio, spread / expected) if events else none
    return figures


def decision(threshold: float | None, counts: Floats, rows: int) -> Decision:
    """`counts` are unflagged or flagged × other or event, and lack the sites that withheld them."""
    (true_negative, missed), (false_alarm, found) = counts.tolist()
    told, flagged = round(counts.sum()), round(false_alarm + found)
    # Sites withhold when they flag a few rows, and tell when they flag none.
    if told < rows and (2 * told < rows or flagged in (0, told)):
        return Decision(threshold=threshold)
    return Decision(
        threshold=threshold,
        rows=told,
        flagged=flagged,
        partial=told < rows,
        sensitivity=intervals.share(found, found + missed),
        specificity=intervals.share(true_negative, true_negative + false_alarm),
        positive_predictive_value=intervals.share(found, found + false_alarm),
        negative_predictive_value=intervals.share(true_negative, true_negative + missed),
    )


def general(sums: Floats, risks: bool) -> dict[str, Any]:
    rows, right, loss, loss_squares, brier, brier_squares = sums.tolist()
    if rows < 1:
        return {}
    found: dict[str, Any] = {"rows": round(rows), "accuracy": intervals.share(right, rows)}
    if risks:
        found["log_loss"] = intervals.mean(loss, loss_squares, rows)
        found["brier"] = intervals.mean(brier, brier_squares, rows)
    return found


def joined(classes: dict[str, Figures], about_all: dict[str, Any]) -> Figures:
    """The one class's figures, or the mean over the classes that have them."""
    if len(classes) == 1:
        return next(iter(classes.values())).model_copy(update=about_all)
    return Figures(
        auc=_mean([figures.auc for figures in classes.values()]),
        average_precision=_mean([figures.average_precision for figures in classes.values()]),
        classes=classes,
        **about_all,
    )


def _mean(estimates: Sequence[Estimate | None]) -> Estimate | None:
    """The limits are averaged too, which errs on the wide side."""
    known = [(e.value, e.low, e.high) for e in estimates if e]
    return intervals.estimate(*np.mean(known, axis=0)) if known else None


def guessing(overall: Figures, labels: Sequence[str], event: str | None) -> Guessing | None:
    if not overall.rows:
        return None
    events = overall.events or 0
    counts = [
        overall.classes[label].events or 0
        if overall.classes
        else (events if label == event else overall.rows - events)
        for label in labels
    ]
    shares = np.array(counts) / max(sum(counts), 1)
    present = shares[shares > 0]
    if not len(present):
        return None
    return Guessing(
        label=labels[int(shares.argmax())],
        accuracy=round(shares.max(), 6),
        average_precision=round(present.mean() if overall.classes else events / overall.rows, 6),
        log_loss=round(abs(present @ np.log(present)), 6),
        brier=round(shares @ (1 - shares) / (1 if overall.classes else 2), 6),
    )
