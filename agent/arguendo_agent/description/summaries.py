"""The statistics behind Table 1."""

import math

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import QUARTILES, Moments, Summarise
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, counted, sides


def summarise(schema: Schema, examples: Examples, question: Summarise, min_group: int) -> Draft:
    """Each class's rows by level and, with exact sums, the numbers and the site's own table."""
    table, classes = examples.table, len(schema.classes)
    labels = examples.labels.recoded(schema.classes).astype(np.int64)
    sizes, complete = np.bincount(labels, minlength=classes), np.ones(table.size, dtype=np.bool_)
    blocks = [sizes[:, None]]
    for binning in question.levels:
        levels = _levels(table, binning)
        blocks.append(_by_class(labels, classes, levels, binning.size))
        complete &= levels < binning.size - 1
    counts = np.hstack(blocks)
    if question.rho:
        return Draft(Sums(), {"counts": counted(counts, noisy=True, cells=len(blocks))})
    parted, own = np.array(sides(complete.sum(), table.size)), counts.sum(axis=0)[1:]
    figures = {
        "counts": Statistic(counts),
        "complete": Statistic(parted),
        "own classes": Statistic(sizes, (sizes,), own=True),
        "own counts": Statistic(own, (own,), own=True),
        "own complete": Statistic(parted, sides(parted, table.size), own=True),
    }
    if question.numbers:
        figures |= _numbers(table, labels, classes, question, min_group)
    return Draft(Sums(), figures)


def _by_class(labels: Integers, classes: int, cells: Integers, size: int) -> Integers:
    return np.bincount(labels * size + cells, minlength=classes * size).reshape(classes, size)


def _levels(table: Table, binning: Binning) -> Integers:
    """Each row's bin or named category. Then come the other categories, and last the missing."""
    cells, last = table.columns.get(binning.column), binning.size - 1
    if isinstance(cells, Numbers) and not binning.categories:
        # Among unsorted thresholds, the bin that NumPy finds for a row depends on the row before.
        bins = np.searchsorted(np.sort(binning.thresholds), cells.values)
        return np.where(np.isnan(cells.values), last, bins)
    if isinstance(cells, Categories) and not binning.thresholds:
        named = cells.recoded(binning.categories).astype(np.int64)
        return np.where(cells.codes < 0, last, np.where(named < 0, last - 1, named))
    raise ProtocolError("a Summarise names a column that the schema lacks, or as another kind")


def _numbers(
    table: Table, labels: Integers, classes: int, question: Summarise, min_group: int
) -> dict[str, Statistic]:
    """Each number's sums by class, by bin and over the site.

    A class's or the site's are its rows, their sum, their squares, and those beyond the scale.
    """
    if not 1 <= question.steps <= 2**62 / max(table.size, 1):
        raise ProtocolError("the sums of a Summarise would not fit their steps")
    by_class, counts, by_bin, own, about = [], [], [], [], []
    for number in question.numbers:
        scaled, size = _scaled(table, number), number.binning.size - 1
        known = ~np.isnan(scaled)
        values, label = scaled[known].clip(-1, 1), labels[known]
        bins = _levels(table, number.binning)[known]
        parts = np.array([np.ones(len(values)), values, values**2, np.abs(scaled[known]) > 1])
        by_class.append([parts[:, label == one].sum(axis=1) for one in range(classes)])
        counts.append(_by_class(label, classes, bins, size))
        by_bin.append([np.bincount(bins, part, size) for part in parts[1:3]])
        own.append([*parts.sum(axis=1), *_quartiles(values, min_group)])
        # If a group shares one value, a mean is about the rest of the rows.
        commonest = np.unique(values, return_counts=True)[1].max(initial=0)
        about.append([len(values) - commonest if commonest >= min_group else len(values)])

    def stepped(sums: Floats) -> Integers:
        return np.asarray(np.rint(sums * question.steps), dtype=np.int64)

    steps = question.steps
    return {
        "moments": Statistic(stepped(np.array(by_class)), steps=steps, bound=None),
        "bins": Statistic(np.hstack(counts)),
        "bin moments": Statistic(stepped(np.hstack(by_bin)), steps=steps, bound=None),
        "own numbers": Statistic(stepped(np.array(own)), (np.array(about),), steps, own=True),
    }


def _scaled(table: Table, number: Moments) -> Floats:
    cells = table.columns.get(number.binning.column)
    if not isinstance(cells, Numbers):
        raise ProtocolError("a question asks for the mean of what is not a number")
    if not (math.isfinite(number.centre) and 0 < number.scale < math.inf):
        raise ProtocolError("a malformed Summarise")
    return (cells.values - number.centre) / number.scale


def _quartiles(values: Floats, min_group: int) -> list[float]:
    """The site's own quartiles. Each is one row's value, so the mean of its group stands for it."""
    values, groups = np.sort(values), max(len(values) // min_group, 1)
    ends = np.linspace(0, len(values), groups + 1).astype(int)
    held = (values[ends[at] : ends[at + 1]] for at in (int(q * groups) for q in QUARTILES))
    return [float(group.sum() / max(len(group), 1)) for group in held]
