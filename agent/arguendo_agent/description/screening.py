"""The statistics that show a column to be suspect, or rows to be repeated."""

import math
import zlib

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.table import Categories, Cells, Examples, Numbers
from arguendo_core.messages.description import BUCKETS, CHECK_STEPS, CODES
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.validation.binary import auc

# How well a column predicts is judged on so many rows, in so many bins.
_SAMPLE_ROWS, _BINS = 20_000, 64
_FARTHEST = 100  # of a logarithm
_TAGS = 1021


def screen(examples: Examples) -> Draft:
    """Each statistic has the target first, and then the columns."""
    columns = [examples.labels, *examples.table.columns.values()]
    values = np.array([buckets(cells) for cells in columns])
    logs = [log_sizes(cells) for cells in columns]
    sizes = np.array([(len(x), x.sum(), x @ x, x.var() * len(x) if len(x) else 0) for x in logs])
    sample = np.arange(0, examples.size, examples.size // _SAMPLE_ROWS + 1)
    codes = [_codes(cells.take(sample)) for cells in columns]
    power = [_power(cells, own, codes[0]) for cells, own in zip(columns, codes, strict=True)]
    repeats = _repeats(columns)
    chance = repeats and _repeats_by_chance(codes, examples.size)
    return Draft(
        Sums(),
        {
            "values": Statistic(values),
            "sizes": _stepped(sizes, _FARTHEST**2),
            "constant": Statistic(np.array([*map(_constant, columns)]), bound=_TAGS**2),
            "power": _stepped(np.array(power), 1),
            "repeats": Statistic(np.array([repeats, round(chance)])),
        },
    )


def buckets(cells: Cells) -> Integers:
    """How many rows have a value in each bucket. Names are hashed, and so need not be agreed."""
    if isinstance(cells, Categories):
        known = {str(code): place for place, code in enumerate(CODES)}
        places = [known.get(name, _hash(name) % (BUCKETS - 1)) for name in cells.names]
        found = np.array(places, dtype=np.int64)[cells.codes[cells.codes >= 0]]
    else:
        values = cells.values[~np.isnan(cells.values)]
        found = np.where(np.isin(values, CODES), values - CODES[0], BUCKETS - 1).astype(np.int64)
    return np.bincount(found, minlength=BUCKETS)


def log_sizes(cells: Cells) -> Floats:
    """Another unit shifts these, and leaves their spread alone."""
    if isinstance(cells, Categories):
        return np.zeros(0)
    sizes = np.abs(cells.values)
    return np.asarray(np.log(sizes[sizes > 0]).clip(-_FARTHEST, _FARTHEST))


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


def _constant(cells: Cells) -> list[int]:
    """Whether the column has values, and whether they vary. If not, a tag of the one, squared."""
    values = cells.values if isinstance(cells, Numbers) else cells.codes
    known = values[~np.isnan(values) if isinstance(cells, Numbers) else values >= 0]
    if not len(known) or known.min() < known.max():
        return [bool(len(known)), bool(len(known)), 0, 0]
    name = cells.names[int(known[0])] if isinstance(cells, Categories) else repr(known[0] + 0.0)
    return [1, 0, _hash(name) % _TAGS, (_hash(name) % _TAGS) ** 2]


def _codes(cells: Cells) -> Integers:
    """Each row's place among the distinct values, from 1. A missing value is 0."""
    if isinstance(cells, Categories):
        return cells.codes.astype(np.int64) + 1
    places = np.unique(cells.values, return_inverse=True)[1].astype(np.int64)
    return np.where(np.isnan(cells.values), 0, places + 1)


def _power(cells: Cells, codes: Integers, labels: Integers) -> list[float]:
    """The impurity that a column leaves, and would by chance. Then a weight, and it times AUC.

    Both are within the site, so that neither units nor the site's own rate affects them.
    """
    rows, classes = len(labels), int(labels.max(initial=0)) + 1
    if rows < 2:
        return [0, 0, 0, 0]
    tally = np.bincount(codes * classes + labels, minlength=(codes.max() + 1) * classes)
    counts = tally.reshape(-1, classes).astype(np.float64)
    weight = ranking = 0.0
    if isinstance(cells, Numbers):
        known = counts[1:, counts.any(axis=0)]
        if known.shape[1] == 2 and (found := auc(known)):
            weight = known.sum(axis=0).min()
            ranking = weight * found.value
        if len(counts) > (bins := min(_BINS, rows // 5 + 2)):
            places = np.cumsum(counts[1:].sum(axis=1)) * bins // (rows + 1)
            starts = np.flatnonzero(np.diff(places, prepend=-1))
            counts = np.vstack([counts[:1], np.add.reduceat(counts[1:], starts)])
    counts = counts[counts.any(axis=1)]

    def impurity(table: Floats) -> float:
        return rows - float(((table**2).sum(axis=1) / table.sum(axis=1)).sum())

    chance = impurity(counts.sum(axis=0)[None]) * (rows - len(counts)) / (rows - 1)
    return [impurity(counts), chance, weight, ranking]


def _repeats(columns: list[Cells]) -> int:
    """The rows that equal an earlier one in every column, and in class."""
    mixed: Integers | None = None
    for cells in columns:
        if isinstance(cells, Numbers):
            words = np.nan_to_num(cells.values + 0.0, nan=np.inf, posinf=np.inf).view(np.int64)
        else:
            words = cells.codes.astype(np.int64)
        mixed = words if mixed is None else (mixed ^ mixed >> 29) * 0x5851F42D4C957F2D + words
    return 0 if mixed is None else len(mixed) - len(np.unique(mixed))


def _repeats_by_chance(codes: list[Integers], rows: int) -> float:
    """If the columns were independent. A table of few categories is bound to repeat itself."""
    twins = float(rows - 1)
    for column in codes:
        counts = np.bincount(column)
        twins *= float(counts @ (counts - 1)) / max(len(column) * (len(column) - 1), 1)
    return rows * (1 + math.expm1(-twins) / twins) if twins > 1e-9 else 0


def _stepped(sums: Floats, most: float) -> Statistic:
    """A statistic from sums to which one row adds `most`."""
    values = np.rint(sums * CHECK_STEPS).astype(np.int64)
    return Statistic(values, steps=CHECK_STEPS, bound=most * CHECK_STEPS)
