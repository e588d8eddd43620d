"""The statistics behind Table 1."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.description import PLACES_SHARE, QUARTILES, Moments, Summarise
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, counted, sides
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
    if question.numbers:
        figures |= _numbers(table, labels, classes, question, min_group)
    return Draft(Sums(), figures)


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
        values, size = _values(table, number), number.binning.size - 1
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
    """Each number's sums by class, by bin and over the site.

    A class's or the site's are its rows, their sum, their squares, and those beyond the scale.
    """
    if not 1 <= question.steps <= 2**62 / max(table.size, 1):
        raise ProtocolError("the sums of a Summarise would not fit their steps")
    by_class, counts, by_bin, own, about = [], [], [], [], []
    for number in question.numbers:
        scaled = (_values(table, number) - number.centre) / number.scale
        size = number.binning.size - 1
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


def _values(table: Table, number: Moments) -> Floats:
    cells = table.columns.get(number.binning.column)
    if not isinstance(cells, Numbers):
        raise ProtocolError("a question asks for the mean of what is not a number")
    if not (math.isfinite(number.centre) and 0 < number.scale < math.inf):
        raise ProtocolError("a malformed Summarise")
    return cells.values


def _quartiles(values: Floats, min_group: int) -> list[float]:
    """The site's own quartiles. Each is one row's value, so the mean of its group stands for it."""
    values, groups = np.sort(values), max(len(values) // min_group, 1)
    ends = np.linspace(0, len(values), groups + 1).astype(int)
    held = (values[ends[at] : ends[at + 1]] for at in (int(q * groups) for q in QUARTILES))
    return [float(group.sum() / max(len(group), 1)) for group in held]
