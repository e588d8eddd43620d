"""The life table on which a model of a time is validated: its intervals, and its curves."""

import sys
from bisect import bisect_left

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation import intervals
from arguendo_core.arrays import Floats, Integers
from arguendo_core.formats.validation import RiskGroup, SurvivalCurve, Validation
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.validation import survival
from arguendo_learners.sealed.shared.cuts import digits

_MOST_TIMES, _NOISY_TIMES = 60, 4
_CURVES, _MOST_POINTS = 4, 10
_POINT_EVENTS = 25  # what a point of the calibration plot should rest on


def horizon_and_times(
    federation: Federation, model: RuleModel, rows: int, noisy: bool
) -> tuple[float, tuple[float, ...]]:
    """The time by which risks are judged, and the intervals' ends. Under noise it is one."""
    assert model.family
    cuts = list(model.family.baseline_times)
    if not noisy:
        (ended,) = federation.distributions([model.family.event]).values()
        assert isinstance(ended, Distribution)
        cuts = [cut for cut in ended.thresholds if cut > 0] or cuts
    # The roundest of the times by which half to three quarters of the events have happened.
    late = cuts[len(cuts) // 2 : 3 * len(cuts) // 4 + 1]
    horizon = federation.spec.at or min(late, key=digits)

    # The cuts hold a group of the study's training events. Fewer rows need longer intervals.
    stride = 1 if rows >= federation.rows else 2 * federation.rows / max(rows, 1)
    most = _NOISY_TIMES if noisy else min(_MOST_TIMES, round(len(cuts) / stride))
    count = min(max(most, 2), len(cuts))
    times = [cuts[end * len(cuts) // count - 1] for end in range(1, count + 1)]
    if noisy and horizon not in times:
        times[min(bisect_left(times, horizon), count - 1)] = horizon
    return horizon, tuple(times)


def around(times: tuple[float, ...], horizon: float) -> tuple[float, ...]:
    """The horizon between its neighbours, unless it is one of the times."""
    if not times or horizon in times:
        return ()
    place = bisect_left(times, horizon)
    return (-1.0, *times)[place], horizon, (*times, sys.float_info.max)[place]


def with_horizon(
    times: tuple[float, ...], near: tuple[float, ...], events: Integers
) -> tuple[float, ...]:
    """A neighbour stays only if a group of `events` lies between it and the horizon."""
    dropped = {time for time, count in zip(near[::2], events, strict=True) if not count}
    return tuple(sorted({*times, near[1]} - dropped))


def completed(table: Floats, rows: Floats, at_sites: bool) -> Floats:
    """A bin's `rows` that the table lacks had an event in an interval that was withheld."""
    events, filled = table[:, 1].sum(axis=0), table.copy()
    if events.any():
        where = events if at_sites or events.all() else events == 0
        filled[:, 1] += np.outer((rows - table.sum(axis=(1, 2))).clip(0), where / where.sum())
    return filled


def draw(
    validation: Validation,
    table: Floats,
    by_bin: Floats,
    times: tuple[float, ...],
    least: int,
    noise: float = 0,
) -> None:
    """Add the Kaplan–Meier curves and the calibration plot, for groups by their predicted risk."""
    (rows, risks, _), events = by_bin, table[:, 1].sum()
    if events < 1:
        return
    edge = times.index(validation.horizon or 0)
    for bins in _groups(rows, min(_CURVES, int(events // (2 * least)))):
        curve, _, at_risk = survival.kaplan_meier(table[bins], noise)
        size = int((at_risk >= max(least, 2 * noise)).sum())  # its end rests on too few rows
        validation.survival.append(
            SurvivalCurve(
                rows=round(rows[bins].sum()),
                risk=round(float(risks[bins].sum() / rows[bins].sum()), 6),
                times=list(times[:size]),
                survival=curve[:size].round(6).tolist(),
                at_risk=[round(count) for count in at_risk[:size].tolist()],
            )
        )
    points = min(max(int(table[:, 1, : edge + 1].sum() // _POINT_EVENTS), 2), _MOST_POINTS)
    for bins in _groups(rows, points):
        size = rows[bins].sum()
        if observed := intervals.on_logits(survival.risk_by(table[bins], edge, noise), size):
            risk = round(float(risks[bins].sum() / size), 6)
            validation.calibration.append(RiskGroup(rows=round(size), risk=risk, observed=observed))


def _groups(rows: Floats, count: int) -> list[np.typing.NDArray[np.bool_]]:
    """The bins of each of at most so many groups, of about equal size."""
    group = ((rows.cumsum() - rows / 2) * max(count, 1) // (rows.sum() + 1e-9))[:, None]
    return [bins for bins in (group == np.unique(group)).T if rows[bins].sum() >= 1]
