"""How well numbers and counts are predicted. Each measure is a function of means over the rows.

Its standard error is by the delta method, from each row's influence on it.
"""

import numpy as np

from arguendo_core.arrays import Floats

NAMES = {
    "number": ("r2", "rmse", "mae", "calibration_slope", "interval_coverage"),
    "count": ("deviance_explained", "rmse", "mae", "observed_expected"),
}
FEATURES = 8
_NEGLIGIBLE = 1e-4  # a mean square that the rounding of the rows could make


def of_numbers(observed: Floats, predicted: Floats, covered: Floats) -> Floats:
    """Feature × row."""
    error = np.abs(observed - predicted)
    first = [np.ones_like(error), observed, predicted, error, error**2]
    return np.array([*first, observed**2, predicted**2, covered])


def of_counts(observed: Floats, predicted: Floats, exposure: Floats) -> Floats:
    """Feature × row. The last two give the deviance of one rate for all rows."""

    def surprise(means: Floats) -> Floats:
        ratios = np.where(observed > 0, observed, 1) / means.clip(1e-300)
        return np.asarray(observed * np.log(ratios))

    error = np.abs(observed - predicted)
    first = [np.ones_like(error), observed, predicted, error, error**2]
    deviance = surprise(predicted) - observed + predicted
    return np.array([*first, deviance, surprise(exposure), exposure])


def _measures(outcome: str, means: np.typing.NDArray[np.complex128]) -> list[complex]:
    _, observed, predicted, absolute, square, *more = means

    def ratio(part: complex, whole: complex) -> complex:
        return part / whole if whole.real > _NEGLIGIBLE * abs(square.real) else np.nan

    if outcome == "number":
        spread, own = more[0] - observed**2, more[1] - predicted**2
        shared = (spread + own - square + (observed - predicted) ** 2) / 2
        return [1 - ratio(square, spread), np.sqrt(square), absolute, ratio(shared, own), more[2]]
    null = more[1] - observed * np.log(observed / more[2])
    explained = 1 - more[0] / null if null.real > _NEGLIGIBLE * abs(observed.real) else np.nan
    return [explained, np.sqrt(square), absolute, observed / predicted]


def measures(outcome: str, means: Floats) -> tuple[Floats, Floats]:
    """Each of the outcome's `NAMES`, or NaN, and measure × feature: its slope by each mean."""
    step = 1e-30  # an imaginary step gives the derivative without any cancellation
    with np.errstate(all="ignore"):
        found = np.array([_measures(outcome, means + 1j * step * e) for e in np.eye(FEATURES)]).T
    # The root of a negative mean, which only noise can make, is imaginary by far more.
    defined = np.isfinite(found).all(axis=1) & (np.abs(found[:, 0].imag) < step)
    slopes = np.where(defined[:, None], found.imag / step, 0)
    return np.where(defined, found[:, 0].real, np.nan), slopes


def influences(outcome: str, features: Floats, means: Floats) -> Floats:
    """Measure × row. A measure's variance is the sum of their squares, over the rows squared."""
    _, slopes = measures(outcome, means)
    centred = features - means[:, None]
    return np.asarray(
        sum(slope[:, None] * row for slope, row in zip(slopes.T, centred, strict=True))
    )
