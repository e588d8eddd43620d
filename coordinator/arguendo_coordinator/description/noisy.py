"""Table 1 under noise: everything from one noisy count of each class in each level."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from arguendo_coordinator.description.numbers import tidy
from arguendo_core.arrays import Floats
from arguendo_core.formats.description import Cohort, ColumnFigures
from arguendo_core.messages.description import QUARTILES
from arguendo_core.messages.queries import Binning

# A column has missing values only if their count is so many times its noise.
_NOISES = 3


def without_false_gaps(counts: Floats, levels: Sequence[Binning], noise: float) -> Floats:
    """Class × (rows, levels), with 0 for the missing values that noise alone could account for."""
    missing, kept = np.cumsum([binning.size for binning in levels], dtype=np.intp), counts.copy()
    kept[:, missing] *= counts[:, missing].sum(axis=0) > _NOISES * noise * math.sqrt(len(counts))
    return kept


def cohort(counts: Floats, levels: Sequence[Binning], labels: Mapping[str, list[str]]) -> Cohort:
    """A cohort from the `counts` of its rows and levels. A column with no `labels` is a number."""
    found, start = Cohort(rows=max(round(counts[0]), 0)), 1
    for binning in levels:
        own, start = counts[start : start + binning.size], start + binning.size
        *told, missing = (round(count) for count in own.clip(0))
        column = ColumnFigures(known=round(own[:-1].clip(0).sum()), missing=missing)
        if (names := labels.get(binning.column)) is not None:
            column.levels = dict(zip(names, told, strict=False))
            column.other = sum(told[len(names) :])
        elif len(binning.thresholds) > 1 and own[:-1].sum() >= 1:
            _summarise(column, np.array(binning.thresholds), own[:-1])
        found.columns[binning.column] = column
    return found


def _summarise(column: ColumnFigures, cuts: Floats, counts: Floats) -> None:
    """The bins are of equal width. A count below 0 stays so in the mean, which is then unbiased."""
    width, span = cuts[1] - cuts[0], cuts[-1] - cuts[0]
    edges = np.concatenate([cuts[:1] - width, cuts, cuts[-1:] + width])
    middles, upto = (edges[:-1] + edges[1:]) / 2, np.cumsum([0, *counts])
    mean = counts @ middles / upto[-1]
    variance = max(counts @ (middles - mean) ** 2, 0) / max(upto[-1] - 1, 1)
    quartiles = np.interp(np.multiply(QUARTILES, upto[-1]), np.maximum.accumulate(upto), edges)
    low, middle, high = (tidy(quartile, span) for quartile in quartiles)
    column.mean, column.deviation = tidy(mean, span), tidy(math.sqrt(variance), span)
    column.quartiles = low, middle, high
