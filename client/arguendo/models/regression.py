"""How well a model predicts a table's numbers, counts or times to an event."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from arguendo.models import estimates
from arguendo.models.effects import figure, percent
from arguendo.results.summary import aligned
from arguendo_core import text
from arguendo_core.data.table import Table
from arguendo_core.errors import InputError
from arguendo_core.families.base import Family
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import Sheet

VERSION = 1
_Values = NDArray[np.float64]
_NAMES = {
    "events": "Events",
    "r2": "R²",
    "deviance_explained": "Deviance explained",
    "concordance": "Concordance",
    "rmse": "RMSE",
    "mae": "MAE",
    "observed_expected": "Observed / expected",
    "interval_coverage": "Within the interval",
}


def evaluate(
    model: RuleModel, sheet: Sheet, table: Table, origin: object = "the table"
) -> dict[str, Any]:
    """Scores over the rows that have an outcome. None stands for a score that is undefined."""
    family, target = model.family, model.schema.target
    assert family.response
    outcomes, guess = (
        sheet.outcomes(model.schema, family.response),
        estimates.expected(model, table),
    )
    known = ~np.isnan(outcomes.sum(axis=0) + guess)
    # The last line has a time's events, or a count's exposures.
    truth, last, guess = outcomes[0, known], outcomes[-1, known], guess[known]
    if not known.any():
        raise InputError(
            f"{origin} has no row with a value for {target!r}, so there is nothing to score. "
            "Use predict for rows without one."
        )
    if family.baseline_times:
        scores = _survival(family, truth, last == 1, guess)
    else:
        scores = _errors(family, truth, guess, last)
    counts = {"rows": len(truth), "unlabelled_rows": table.size - len(truth)}
    return {"version": VERSION, "outcome": family.name, **counts, **scores}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _errors(
    family: Family, truth: _Values, guess: _Values, exposures: _Values
) -> dict[str, float | None]:
    scores: dict[str, float | None]
    if family.link == "identity":
        scores = {"r2": float(metrics.r2_score(truth, guess)) if np.ptp(truth) else None}
    else:
        one_rate = exposures * truth.sum() / exposures.sum()
        left, null = (
            metrics.mean_poisson_deviance(truth, m.clip(1e-300)) for m in (guess, one_rate)
        )
        explained = float(1 - left / null) if null > 1e-12 else None
        scores = {
            "deviance_explained": explained,
            "observed_expected": _ratio(truth.sum(), guess.sum()),
        }
    scores["rmse"] = float(metrics.root_mean_squared_error(truth, guess))
    scores["mae"] = float(metrics.mean_absolute_error(truth, guess))
    scores["interval_coverage"] = None
    if bounds := estimates.interval(family, guess):
        low, high = bounds.values()
        scores["interval_coverage"] = float(np.mean((low <= truth) & (truth <= high)))
    return scores


def _survival(
    family: Family, times: _Values, events: NDArray[np.bool_], ratios: _Values
) -> dict[str, float | None]:
    return {
        "events": int(events.sum()),
        "concordance": concordance(times, events, ratios),
        "observed_expected": _ratio(events.sum(), (family.cumulative_hazard(times) * ratios).sum()),
    }


def concordance(times: _Values, events: NDArray[np.bool_], risks: _Values) -> float | None:
    """Harrell's C: the chance that of two rows, the one whose event came first had more risk.

    A tie in risk counts half. A row that is censored at the time of an event outlasted it.
    """
    moments = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks, size = np.unique(risks, return_inverse=True)[1], 2 * len(times)

    def outlasted(first: NDArray[np.bool_], among: NDArray[np.intp], by: NDArray[np.intp]) -> int:
        """Pairs of an event in `first` and a later row, whose `by` equals the event's `among`."""
        later, group = np.sort(by * size + moments), among[first] * size
        after = np.searchsorted(later, group + moments[first], "right")
        return int((np.searchsorted(later, group + size) - after).sum())

    # Of two ranks, the greater has a 1 at the highest bit in which they differ.
    shifted = (ranks >> bit for bit in range(int(ranks.max()).bit_length()))
    right = sum(outlasted(events & (high % 2 == 1), high - 1, high) for high in shifted)
    return _ratio(
        right + outlasted(events, ranks, ranks) / 2, outlasted(events, 0 * ranks, 0 * ranks)
    )


def summary(scores: dict[str, Any]) -> Iterator[str]:
    def written(key: str, value: float | None) -> str:
        if value is None:
            return "unavailable"
        if key == "interval_coverage":
            return percent(value)
        if key in ("rmse", "mae"):
            return figure(value, 4)
        return f"{value:,}" if key == "events" else f"{value:.3f}"

    rows = [[name, written(key, scores[key])] for key, name in _NAMES.items() if key in scores]
    yield from aligned([["Rows scored", f"{scores['rows']:,}"], *rows]).splitlines()
    if scores["unlabelled_rows"]:
        yield f"Left out {text.count(scores['unlabelled_rows'], 'row')} that cannot be scored."
