"""The statistics behind Table 1."""

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import (
    MOST_WIDENINGS,
    QUARTILES,
    VALUE_STEPS,
    CheckScales,
    Summarise,
    centre_and_scale,
    level_count,
)
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.bins import gathered
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, counted, sides

# In scales from the centre. A wilder value counts as this far, so that no sum overflows.
_WILD = 500


def check_scales(table: Table, question: CheckScales) -> Draft:
    """For each number and each width of its scale, whether some value would be wild."""
    wild, rows = [], []
    for terms in question.numbers:
        values = _values(table, terms)
        values = values[~np.isnan(values)]
        widths = (centre_and_scale(terms, widenings) for widenings in range(MOST_WIDENINGS))
        wild.append([(np.abs(values - centre) > _WILD * scale).any() for centre, scale in widths])
        rows.append([len(values)])
    about = ((np.array(rows, dtype=np.int64)),)
    return Draft(Sums(), {"wild": Statistic(np.array(wild, dtype=np.int64), about)})


def _values(table: Table, terms: Binning) -> Floats:
    cells = table.columns.get(terms.column)
    if not isinstance(cells, Numbers):
        raise ProtocolError("a question asks for the mean of what is not a number")
    return cells.values


def summarise(schema: Schema, examples: Examples, question: Summarise, min_group: int) -> Draft:
    table, classes = examples.table, len(schema.classes)
    labels = examples.labels.recoded(schema.classes).astype(np.int64)

    def by_class(cells: Integers, size: int) -> Integers:
        return np.bincount(labels * size + cells, minlength=classes * size).reshape(classes, size)

    sizes = by_class(np.zeros_like(labels), 1)
    levels = [by_class(_levels(table, terms), level_count(terms)) for terms in question.levels]
    counts = np.hstack([sizes, *levels])
    if question.rho:
        noisy = counted(counts, noisy=True, cells=1 + len(levels))
        return Draft(Sums(), {"counts": noisy})
    complete = np.ones(table.size, dtype=np.bool_)
    for terms in question.levels:
        complete &= _levels(table, terms) < level_count(terms) - 1
    parted = np.array([complete.sum(), (~complete).sum()])
    figures = {
        "classes": Statistic(sizes.ravel(), (table.size,)),
        "counts": Statistic(np.vstack([counts.sum(axis=0), counts])[:, 1:]),
        "complete": Statistic(parted, sides(parted, table.size)),
        "own classes": Statistic(sizes.ravel(), (sizes.ravel(),), own=True),
        "own counts": Statistic(counts.sum(axis=0)[1:], (counts.sum(axis=0)[1:],), own=True),
        "own complete": Statistic(parted, sides(parted, table.size), own=True),
    }
    if question.numbers:
        figures |= _numbers(table, labels, classes, question, min_group)
    return Draft(Sums(), figures)


def _levels(table: Table, terms: Binning) -> Integers:
    cells, last = table.columns.get(terms.column), level_count(terms) - 1
    if isinstance(cells, Numbers) and not terms.categories:
        # Among unsorted thresholds, the bin that NumPy finds for a row depends on the row before.
        bins = np.searchsorted(np.sort(terms.thresholds), cells.values)
        return np.where(np.isnan(cells.values), last, bins)
    if isinstance(cells, Categories) and not terms.thresholds:
        named = cells.recoded(terms.categories).astype(np.int64)
        return np.where(cells.codes < 0, last, np.where(named < 0, last - 1, named))
    raise ProtocolError("a Summarise names a column that the schema lacks, or as another kind")


def _numbers(
    table: Table, labels: Integers, classes: int, question: Summarise, min_group: int
) -> dict[str, Statistic]:
    moments, counts, sums, quartiles = [], [], [], []
    if len(question.widenings) != len(question.numbers) or max(question.widenings) > MOST_WIDENINGS:
        raise ProtocolError("a malformed Summarise")
    for terms, widenings in zip(question.numbers, question.widenings, strict=True):
        cells = _values(table, terms)
        known = ~np.isnan(cells)
        (centre, scale), size = centre_and_scale(terms, widenings), len(terms.thresholds) + 1
        values, label = ((cells[known] - centre) / scale).clip(-_WILD, _WILD), labels[known]
        each = np.array([np.bincount(label, values**power, classes) for power in range(3)]).T
        moments.append(np.vstack([each.sum(axis=0), each]))
        bins = _levels(table, terms)[known]
        if question.gather:
            bins = gathered(bins, size, min_group)
        counts.append(np.bincount(label * size + bins, minlength=classes * size).reshape(-1, size))
        sums.append(np.bincount(bins, values, size))
        quartiles.append(_quartiles(values, min_group))
    rows = np.array(moments)[:, :, :1].astype(np.int64)
    parts = (rows), (rows[:, :1] - rows)
    binned, own = ((np.hstack(counts).sum(axis=0)),), ((rows[:, 0]),)
    summary = np.hstack([np.array(moments)[:, 0], quartiles])
    return {
        "moments": Statistic(_stepped(np.array(moments)), parts, VALUE_STEPS, None),
        "bins": Statistic(np.hstack(counts), binned),
        "bin sums": Statistic(_stepped(np.hstack(sums)), binned, VALUE_STEPS, _WILD * VALUE_STEPS),
        "own numbers": Statistic(_stepped(summary), own, VALUE_STEPS, own=True),
    }


def _quartiles(values: Floats, min_group: int) -> list[float]:
    """A quartile is one row's value, so the mean of the group that holds it takes its place."""
    values, groups = np.sort(values), max(len(values) // min_group, 1)
    ends = np.linspace(0, len(values), groups + 1).astype(int)
    held = (values[ends[at] : ends[at + 1]] for at in (int(q * groups) for q in QUARTILES))
    return [float(group.sum() / max(len(group), 1)) for group in held]


def _stepped(values: Floats) -> Integers:
    return np.asarray(np.rint(values * VALUE_STEPS), dtype=np.int64)
