"""A site compares its columns with the study's, and says only whether each is far from it."""

import math

import numpy as np

from arguendo_agent.description.screening import buckets, log_sizes
from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import (
    BUCKETS,
    EXPECTED_ROWS,
    CompareColumns,
    in_other_units,
)
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic

# A site is alone with a value if it has this share of the value's rows.
_NEARLY_ALL = 0.9


def compare(examples: Examples, study: CompareColumns, min_group: int) -> Draft:
    """The site's verdicts on each column's coding and units. Each has a group of rows behind it."""
    columns = [examples.labels, *examples.table.columns.values()]
    lengths = {len(study.means), len(study.within), len(study.between), len(study.values) / BUCKETS}
    if lengths != {len(columns)}:
        raise ProtocolError("a malformed CompareColumns")
    min_group = max(min_group, study.min_group)
    pooled = study.values.reshape(-1, BUCKETS)
    codings = [_coding(buckets(c), n, min_group) for c, n in zip(columns, pooled, strict=True)]
    units = [
        _units(log_sizes(cells), study.means[at], study.within[at], study.between[at], min_group)
        for at, cells in enumerate(columns)
    ]
    flags = Statistic(np.array(codings, dtype=np.int64))
    lacks = flags.values[:, 0]
    verdicts = Statistic(np.column_stack([units, lacks.any(axis=1)]).astype(np.int64))
    # Sites that code alike lack the same first bucket.
    own = np.column_stack([units, (lacks.argmax(axis=1) + 1) * lacks.any(axis=1)]).astype(np.int64)
    return Draft(
        Sums(),
        {
            "codings": flags,
            "verdicts": verdicts,
            "own verdicts": Statistic(own, (examples.size,), own=True),
        },
    )


def _coding(own: Integers, pooled: Integers, min_group: int) -> list[Integers]:
    """By bucket: the site lacks it; has it, though it lacks another; and is alone with it too."""
    rest = np.maximum(pooled - own, 0)
    lacks = (own == 0) & (rest * own.sum() >= EXPECTED_ROWS * max(rest.sum(), 1))
    lacks &= own.sum() >= min_group and not pooled[-1]  # numbers that are no codes have no coding
    has = (own >= min_group) & lacks.any()
    return [lacks, has, has & (own >= _NEARLY_ALL * pooled)]


def _units(logs: Floats, mean: float, within: float, between: float, min_group: int) -> list[bool]:
    """Whether the site's numbers are far smaller than the others', or far larger.

    If the sites form two camps, and one is d from the mean, the other is `between` / d beyond it.
    Only the smaller camp speaks up, or both if they are near in size.
    """
    if len(logs) < max(min_group, 2) or between <= 0:
        return [False, False]
    distance = abs(float(logs.mean()) - mean)
    if 2 * distance**2 < between:
        return [False, False]
    chance = 2 * math.sqrt(max(within, logs.var()) / len(logs))
    gap = distance + between / distance - chance
    far = in_other_units(gap, within)
    return [far and logs.mean() < mean, far and logs.mean() > mean]
