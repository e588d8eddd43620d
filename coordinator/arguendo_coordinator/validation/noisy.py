"""Figures from one noisy histogram of risks. Their intervals allow for the noise."""

import math
from collections.abc import Sequence

import numpy as np

from arguendo_coordinator.validation import intervals
from arguendo_core.arrays import Floats
from arguendo_core.formats.validation import Decision, Estimate, Figures
from arguendo_core.validation import measures
from arguendo_core.validation.risks import closed, expit

_DRAWS = 100
_SHARES = ("sensitivity", "specificity", "positive_predictive_value", "negative_predictive_value")
_LIMITS = {
    "calibration_slope": (-math.inf, math.inf),
    "calibration_intercept": (-math.inf, math.inf),
    "observed_expected": (0, math.inf),
    "log_loss": (0, math.inf),
}


def edges_for(rows: int, rho: float, classes: int) -> int:
    """As many as leave most bins well above their noise."""
    return int(np.clip(math.sqrt(rows * math.sqrt(rho / classes)), 6, 48))


def logits_of(edges: Floats, counts: Floats, places: Floats, noise: float) -> Floats:
    """Where each bin's rows lie. A bin with few rows is drawn towards its middle."""
    ends, rows = closed(edges), counts.sum(axis=1).clip(0)
    place = (places * rows / (rows**2 + 3 * noise**2 + 1e-9)).clip(-1, 1)
    return np.asarray(ends[:-1] + np.diff(ends) * (place + 1) / 2)


def cleaned(counts: Floats, noise: float) -> Floats:
    """Without the outer bins in which there is nothing but noise, and that would sway the slope."""
    filled = np.flatnonzero(counts.sum(axis=1) > 3 * noise * math.sqrt(2))
    if not len(filled):
        return counts
    kept = np.zeros_like(counts)
    kept[filled[0] : filled[-1] + 1] = counts[filled[0] : filled[-1] + 1]
    return kept


def of_class(
    counts: Floats, logits: Floats, noise: float, cuts: Sequence[tuple[float | None, int]]
) -> Figures:
    """`cuts` give each threshold, and the first bin that it flags."""
    others, events = counts.sum(axis=0)
    if others + events < 1:
        return Figures()
    rng = np.random.default_rng(0)  # it only sizes the intervals, from figures that are public
    found, used = _values(counts, logits, cuts), counts.any(axis=1, keepdims=True)
    draws = [
        _values(
            rng.poisson(counts.clip(0)) + used * rng.normal(0, noise, counts.shape), logits, cuts
        )
        for _ in range(_DRAWS)
    ]

    def estimate(name: str) -> Estimate | None:
        again = [draw[name] for draw in draws if math.isfinite(draw.get(name, math.nan))]
        if not math.isfinite(found.get(name, math.nan)) or len(again) < _DRAWS / 2:
            return None
        value, margin = found[name], intervals.Z * np.std(again)
        ends = np.clip([value, value - margin, value + margin], *_LIMITS.get(name, (0, 1)))
        return intervals.estimate(*ends)

    decisions = [
        Decision.model_validate(
            {"threshold": threshold} | {name: estimate(f"{name} {at}") for name in _SHARES}
        )
        for at, (threshold, _) in enumerate(cuts)
    ]
    rows = round(others + events)
    return Figures.model_validate(
        {name: estimate(name) for name in found if name in Figures.model_fields}
        | {"rows": rows, "events": min(max(round(events), 0), rows), "decisions": decisions}
    )


def _values(
    counts: Floats, logits: Floats, cuts: Sequence[tuple[float | None, int]]
) -> dict[str, float]:
    """Counts below 0 stay so in sums, which are then unbiased. A fit needs them raised to 0."""
    rows, (others, events), risks = counts.sum(), counts.T, expit(logits)
    if rows < 1:
        return {}
    _, *fits = measures.of_bins(counts.clip(0), logits)
    names = ("auc", "average_precision", "calibration_slope", "calibration_intercept")
    found = {
        name: fit.value
        for name, fit in zip(names, (measures.auc(counts), *fits), strict=True)
        if fit
    }
    found["observed_expected"] = _ratio(events.sum(), (others + events) @ risks)
    found["log_loss"] = (
        events @ np.logaddexp(0, -logits) + others @ np.logaddexp(0, logits)
    ) / rows
    found["brier"] = (events @ (1 - risks) ** 2 + others @ risks**2) / rows
    for at, (threshold, first) in enumerate(cuts):
        (cleared, missed), (alarms, caught) = counts[:first].sum(axis=0), counts[first:].sum(axis=0)
        pairs = (caught, missed), (cleared, alarms), (caught, alarms), (cleared, missed)
        for name, (right, wrong) in zip(_SHARES, pairs, strict=True):
            found[f"{name} {at}"] = _ratio(right, right + wrong)
        if threshold is None:
            found["accuracy"] = (caught + cleared) / rows
    return found


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole >= 1 else math.nan
