"""The statistics behind Table 1."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import (
    PLACES_SHARE,
    QUARTILES,
    Moments,
    RankRows,
    Summarise,
    quartile_tail,
)
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.long_sums import long_sums
from arguendo_core.statistics.round_numbers import tidy_quartiles
from arguendo_core.statistics.statistic import Statistic, as_halves, counted, sides
from arguendo_core.validation.histogram import Histogram, statistic
from arguendo_learners.sealed.site.histograms import MOST_ENTRIES


def summarise(schema: Schema, examples: Examples, question: Summarise, min_group: int) -> Draft:
    """Each class's rows by level and, with exact sums, the numbers and the site's own table."""
    table, classes = examples.table, len(schema.classes)
    labels = examples.labels.recoded(schema.classes).astype(np.int64)
    sizes, complete = np.bincount(labels, minlength=classes), np.ones(table.size, dtype=np.bool_)
    blocks = [sizes[:, None]]
    if question.rho:
        _check_size(classes * sum(binning.size for binning in question.levels))
    for binning in question.levels:
        levels = _levels(table, binning)
        blocks.append(_by_class(labels, classes, levels, binning.size))
        complete &= levels < binning.size - 1
    counts = np.hstack(blocks)
    if question.rho:
        places = _places(table, labels, classes, question.numbers)
        return Draft(Sums(), {"counts": counted(counts, noisy=True, cells=len(blocks)), **places})
    parted, own = np.array(sides(complete.sum(), table.size)), counts.sum(axis=0)[1:]
    figures = {
        "counts": Statistic(counts),
        "complete": Statistic(parted),
        "own classes": Statistic(sizes, (sizes,), own=True),
        "own counts": Statistic(own, (own,), own=True),
        "own complete": Statistic(parted, sides(parted, table.size), own=True),
    }
    if question.summed:
        figures |= _numbers(table, labels, classes, question, min_group)
    return Draft(Sums(), figures)


def rank_rows(schema: Schema, examples: Examples, question: RankRows) -> Draft:
    """With exact sums: the rows at or below each threshold, and then all that have a value."""
    labels = examples.labels.recoded(schema.classes) + 1
    if len(question.binnings) != len(question.classes) or not question.binnings:
        raise ProtocolError("a malformed RankRows")
    counts = []
    for binning, label in zip(question.binnings, question.classes, strict=True):
        values = _values(examples.table, binning.column)
        ordered = np.sort(values[labels == label] if label else values)
        counts.append(np.searchsorted(ordered, [*binning.thresholds, math.inf], side="right"))
    return Draft(Sums(), {"ranks": Statistic(np.concatenate(counts).astype(np.int64))})


def own_counts(schema: Schema, examples: Examples, levels: Sequence[Binning]) -> Draft:
    """Under noise: the site's own rows by class, and by each column's levels."""
    _check_size(sum(binning.size for binning in levels))
    blocks = [np.bincount(examples.labels.recoded(schema.classes), minlength=len(schema.classes))]
    blocks += [np.bincount(_levels(examples.table, b), minlength=b.size) for b in levels]
    counts = counted(np.concatenate(blocks), noisy=True, cells=len(blocks))
    return Draft(Sums(), {"own counts": replace(counts, own=True)})


def _check_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise ProtocolError("a question about the table asks for too many counts")


def _places(
    table: Table, labels: Integers, classes: int, numbers: Sequence[Moments]
) -> dict[str, Statistic]:
    """By class and bin, the sum of each row's place in its bin, from −1 to 1."""
    _check_size(classes * sum(number.binning.size for number in numbers))
    figures = {}
    for at, number in enumerate(numbers):
        if not (math.isfinite(number.centre) and 0 < number.scale < math.inf):
            raise ProtocolError("a malformed Summarise")
        values, size = _values(table, number.binning.column), number.binning.size - 1
        bins = np.minimum(_levels(table, number.binning), len(number.binning.thresholds))
        with np.errstate(all="ignore"):
            low, high = number.ends[bins], number.ends[bins + 1]
            places = 2 * (values - low) / (high - low) - 1  # NaN, where missing, counts as 0
        cells, share = (labels * size + bins).astype(np.intp), PLACES_SHARE / len(numbers)
        histogram = Histogram(cells[None], classes * size, places[None], share=share)
        figures[f"places {at}"] = statistic([histogram], noisy=True)
    return figures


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
    """Each number's long sums by class and by level, and the site's own figures."""
    binnings = {binning.column: binning for binning in question.levels}
    if not binnings.keys() >= set(question.summed):
        raise ProtocolError("a malformed Summarise")
    by_class, by_level, own, about, quartiles, tails = [], [], [], [], [], []
    for name in question.summed:
        cells, levels = _values(table, name), _levels(table, binnings[name])
        known = ~np.isnan(cells)
        values = cells[known]
        by_class.append([long_sums(cells[known & (labels == one)]) for one in range(classes)])
        if binnings[name].thresholds:
            by_level += [long_sums(cells[levels == one]) for one in range(binnings[name].size - 1)]
        own.append(long_sums(values))
        # If a group shares one value, a mean is about the rest of the rows.
        commonest = np.unique(values, return_counts=True)[1].max(initial=0)
        about.append([len(values) - commonest if commonest >= min_group else len(values)])
        quartiles.append(_own_quartiles(values, gappy=not known.all()))
        tails.append([quartile_tail(len(values))])
    figures = {
        "moments": Statistic(np.array(by_class), bound=None),
        "own moments": Statistic(np.array(own), (np.array(about),), own=True),
        "own quartiles": Statistic(
            np.array(quartiles), (np.array(about), np.array(tails)), own=True
        ),
    }
    if by_level:
        figures["level moments"] = Statistic(np.array(by_level), bound=None)
    return figures


def _values(table: Table, column: str) -> Floats:
    cells = table.columns.get(column)
    if not isinstance(cells, Numbers):
        raise ProtocolError("a question asks for the mean of what is not a number")
    return cells.values


def _own_quartiles(values: Floats, gappy: bool) -> Integers:
    """Where a quartile falls between two rows tells how many there are, and so how many gaps."""
    if not len(values):
        return as_halves((0, 0, 0))
    found = np.quantile(values, QUARTILES, method="nearest" if gappy else "linear")
    return as_halves(tidy_quartiles(found))
