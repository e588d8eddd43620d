"""The events that a model expects of a row, between its entry and its end."""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.families.base import Family

_SURE_EVENT = 500.0


def exposed(
    family: Family, ratios: Floats, span: Floats, ended: Mask, limit: float
) -> tuple[Floats, Floats]:
    """Each row's cumulative hazard over its `span`, and how far it counts if it `ended` then.

    A row counts until it expects the `limit`, which unlike clipping biases no ratio. One that ends
    on a time of the baseline is known only to have ended since the last, as where rows are seen at
    visits. It gets the mean of what it would, were its own time known.
    """
    (start, stop), knots = span, np.array([0, *family.baseline_times])
    last = np.maximum(knots[np.searchsorted(knots[1:], stop)], start)
    since = np.where(ended & np.isin(stop, knots), last, stop)
    before, within = ratios * np.diff(
        family.cumulative_hazard(np.array([start, since, stop])), axis=0
    )
    within = within.clip(1e-9, _SURE_EVENT)
    room = np.clip(limit - before, 0, within)
    chance, reached = -np.expm1(-within), -np.expm1(-room)
    hazards = np.minimum(before, limit) + (reached - room * np.exp(-within)) / chance
    return np.asarray(hazards * (stop > start)), np.asarray(ended * reached / chance)
