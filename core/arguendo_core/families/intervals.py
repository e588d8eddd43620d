"""How the events that a row is expected to have fall into the intervals of a baseline."""

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.data.response import entries
from arguendo_core.families.base import Family, Targets


def so_far(family: Family, targets: Targets, scores: Floats, expected: Floats) -> Floats:
    """Interval × row: as many of its `expected` events as fall by the end of each."""
    ends = family.cumulative_hazard(np.array(family.baseline_times[:-1]))
    missed = family.cumulative_hazard(entries(targets).clip(0))
    due = (ends[:, None] - missed) * family.predicted(scores)
    return np.vstack([np.fmin(due, expected), expected]).clip(0)
