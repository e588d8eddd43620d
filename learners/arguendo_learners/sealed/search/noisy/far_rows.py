"""How far a named slope may be from the pooled fit's, because far rows count for less.

That does no harm where a column acts in a straight line. Where its effect levels off, a few rows in
a long tail flatten the pooled slope. Noise hides what so few rows hold, and the bulk of the rows
may be straight though the tail is not, so the intervals have to allow for it unseen.
"""

from collections.abc import Sequence

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.search.columns import Column, NumberColumn
from arguendo_learners.sealed.search.noisy.tracking import Tracker
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.tuning import TUNING

# As a share of the slope. An interval then reaches down to a third of it, and still has its sign.
_FLATTENED = 0.35
# A declared range that goes on for so many times the width of the bulk says that there is a tail.
_DECLARED_TAIL = 4


def far_row_bias(sites: Sites, tracker: Tracker, columns: Sequence[Column]) -> Floats:
    """For each term of a fit with one channel: the root mean square of that distance."""
    shares = [
        _share(term, columns[term.column], sites, tracker.radius) if isinstance(term, Slope) else 0
        for term in tracker.terms
    ]
    # The terms that go with a column make up for some of its change.
    inverse = np.linalg.inv(tracker.derivatives().curvature[0])
    moves = inverse / inverse.diagonal() * shares * tracker.weights[0]
    return np.asarray(np.linalg.norm(moves, axis=1))


def _share(slope: Slope, column: Column, sites: Sites, radius: float) -> float:
    """What a tail may take from a slope: nothing, unless that goes straight on into one."""
    if not (isinstance(column, NumberColumn) and column.slopes) or slope.shift is not None:
        return 0
    if slope.expression:
        return 0
    low, high, width = column.low, column.high, column.high - column.low
    if slope.high - slope.low < 2 * width:
        return 0
    declared = sites.schema.study.column(column.binning.column)[1].range
    least, most = declared or (low, high)
    if declared == (low, high) == (0, 1):  # most often a yes or no, which has no tail
        return 0
    if max(most - high, low - least) > _DECLARED_TAIL * width:
        return _FLATTENED
    if min(column.typical - low, high - column.typical) >= TUNING.skewed * width:
        return 0
    # A class's residual is bounded, so a wide radius takes in most of such a tail's pull.
    return _FLATTENED / max(radius, 1) if sites.family.has_classes else _FLATTENED
