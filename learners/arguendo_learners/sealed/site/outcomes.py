"""A site's sums about a number, a count or a time, from which the search sets their loss."""

import math
from dataclasses import astuple

import numpy as np

from arguendo_core.data.response import OutcomeKind, Response
from arguendo_core.errors import ProtocolError
from arguendo_core.losses.loss import Floats, Loss, Targets
from arguendo_core.losses.rates import HazardLoss, PoissonLoss, RateLoss
from arguendo_core.losses.squared import SquaredLoss
from arguendo_core.messages.outcomes import BAND_EDGES, MAX_INTERVALS, Gauge, SetLoss
from arguendo_core.messages.sealed import MOMENT_STEPS, ROW_STEPS
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.statistic import (
    Draft,
    RowSets,
    Statistic,
    all_rows,
    is_small,
    outcome_counts,
)

_UNFIT = "the question does not fit the run's outcome"
_MOST_EXPONENT = 1100  # of a float
_MOST_PEARSON = 1e9  # of one row, so that the sum fits in 64 bits


def summed(values: Floats, steps: int) -> np.typing.NDArray[np.int64]:
    """Along the last axis. Each row is rounded first, so their order does not matter."""
    return np.asarray(np.rint(values * steps).sum(axis=-1), dtype=np.int64)


def gauge(response: Response | None, targets: Targets, question: Gauge, min_group: int) -> Draft:
    """A geometric mean gives the order of size, whatever the units, and shows no extreme."""
    if response is None:
        raise ProtocolError(_UNFIT)
    rows, is_count = targets.shape[1], response.outcome is OutcomeKind.COUNT
    events = 0 if response.outcome is OutcomeKind.NUMBER else targets[0 if is_count else 1].sum()
    sizes = np.abs(targets[int(is_count)] - question.centre)
    exponents = np.log2(sizes[sizes > 0])
    # The count must not show that a few rows lie right at the centre.
    told = rows if is_small(rows - len(exponents), min_group) else len(exponents)
    magnitude = np.array([told * MOMENT_STEPS, summed(exponents, MOMENT_STEPS)])
    about = (RowSets(np.array(len(exponents))),)
    figures = {
        "counts": Statistic(np.array([rows, events], dtype=np.int64), all_rows(rows), bound=None),
        "magnitude": Statistic(magnitude, about, MOMENT_STEPS, _MOST_EXPONENT * MOMENT_STEPS),
    }
    return Draft(Sums(), figures)


def checked(response: Response | None, question: SetLoss) -> Loss:
    loss: Loss | None = getattr(question, response.outcome.value) if response else None
    match loss:
        case SquaredLoss() if min(astuple(loss)[1:]) > 0:
            return loss
        case PoissonLoss() if min(astuple(loss)) > 0:
            return loss
        case HazardLoss(times, hazards) if 0 < len(times) == len(hazards) <= MAX_INTERVALS:
            if min(*hazards, *np.diff([0, *times])) > 0:
                return loss
    raise ProtocolError(_UNFIT)


def residuals(loss: Loss, targets: Targets, predicted: Floats) -> Draft:
    everyone = all_rows(targets.shape[-1])
    if isinstance(loss, SquaredLoss):
        # In standard deviations, so that a close fit keeps its digits.
        deviation = math.sqrt(loss.variance)
        errors, limit = loss.residuals(targets, predicted) / deviation, loss.limit / deviation
        bands = np.bincount(np.searchsorted(BAND_EDGES, errors), minlength=len(BAND_EDGES) + 1)
        powers = summed(errors.clip(-limit, limit) ** np.array([[1], [2]]), ROW_STEPS)
        sums = Statistic(powers, everyone, ROW_STEPS, None)
        return Draft(Sums(), {"sums": sums, "bands": outcome_counts(bands)})

    if not isinstance(loss, RateLoss):
        raise ProtocolError(_UNFIT)
    events, means = loss.events(targets), loss.expected(targets) * predicted
    totals = summed(np.array([events, means]), ROW_STEPS)
    figures = {"sums": Statistic(totals, everyone, ROW_STEPS, None)}
    if isinstance(loss, HazardLoss):
        return Draft(Sums(), figures | _by_interval(loss, targets, predicted))
    pearson = np.minimum((events - means) ** 2 / means.clip(1e-300), _MOST_PEARSON)
    figures["pearson"] = Statistic(summed(pearson[None], ROW_STEPS), everyone, ROW_STEPS, None)
    return Draft(Sums(), figures)


def _by_interval(loss: HazardLoss, targets: Targets, ratios: Floats) -> dict[str, Statistic]:
    """The events in each interval, and those that the model expects there.

    Whatever intervals it is asked about, the site says nothing of one with a few events, nor of one
    in which a few rows' times end: the expected events would give away their mean time.
    """
    times, events, size = loss.followed(targets), targets[1], len(loss.times)
    starts, stops = (0, *loss.times[:-1]), (*loss.times[:-1], math.inf)
    last = np.searchsorted(loss.times[:-1], times)
    counts = np.bincount(last[events == 1], minlength=size)
    expected = [
        summed(hazard * ratios * (times.clip(start, stop) - start), ROW_STEPS)
        for start, stop, hazard in zip(starts, stops, loss.hazards, strict=True)
    ]
    about = RowSets(counts), RowSets(np.bincount(last, minlength=size))
    return {
        "events": outcome_counts(counts),
        "expected": Statistic(np.array(expected), about, ROW_STEPS, None),
    }
