"""Table 1 under noise. Looks find where the numbers lie, and one question then counts it all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_coordinator.description.exact import MOST_CODES
from arguendo_coordinator.description.noisy_numbers import NoisyNumber, look_at
from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.schema import Schema
from arguendo_core.formats.description import Cohort, ColumnFigures
from arguendo_core.messages.description import PLACES_SHARE, Summarise
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.rules.wording import describe_threshold
from arguendo_core.validation.intervals import Z

# A column has missing, other or far values only if their count is so many times its noise.
_NOISES = 3


def without_false_gaps(counts: Floats, levels: Sequence[Binning], noise: float) -> Floats:
    """Class × (rows, levels), with 0 for the missing values that noise alone could account for."""
    missing, kept = np.cumsum([binning.size for binning in levels], dtype=np.intp), counts.copy()
    kept[:, missing] *= counts[:, missing].sum(axis=0) > _NOISES * noise * math.sqrt(len(counts))
    return kept


def cohorts(
    federation: Federation,
    schema: Schema,
    binnings: Sequence[Binning],
    labels: Mapping[str, list[str]],
) -> list[Cohort]:
    """The study, and then each class. A column with no `labels` is a number."""
    budget, classes = federation.mechanism, len(schema.classes)
    looks = look_at(federation, [b.column for b in binnings if b.column not in labels])
    expected = budget.noise(budget.left / (1 + PLACES_SHARE), classes * (1 + len(binnings)))
    numbers = {
        name: number
        for name, look in looks.items()
        if (number := NoisyNumber.of(name, look, schema.study.column(name)[1].range, expected))
    }
    if bare := [name for name in looks if name not in numbers]:
        federation.notes.append(
            f"Noise hid where the values of {text.listed(bare)} lie. Declare each one's range in "
            "a study schema, describe fewer columns, or spend more."
        )
    levels = [
        numbers[b.column].asked.binning
        if b.column in numbers
        else Binning(b.column)
        if b.column in looks
        else b
        for b in binnings
    ]
    asked = tuple(number.asked for number in numbers.values())
    totals = federation.total(Summarise(tuple(levels), asked, rho=budget.spend(1)), Sums)
    noise = totals.noise("counts")
    counts = totals.real("counts", classes, 1 + sum(binning.size for binning in levels))
    ends = np.cumsum([1, *(binning.size for binning in levels)])[:-1]
    # Every column counts all the rows, each in so many noisy cells.
    sizes = np.add.reduceat(counts, [0, *ends], axis=1)
    rows = np.average(sizes, axis=1, weights=1 / np.diff([0, *ends, counts.shape[1]]))
    blocks = np.split(without_false_gaps(counts, levels, noise), ends, axis=1)[1:]

    # Each line of the table is a sum of classes.
    lines = np.vstack([np.ones(classes), np.eye(classes)])
    scales = np.sqrt(lines.sum(axis=1))
    found = [
        Cohort(rows=max(round(size), 0), margin=round(Z * noise * scale))
        for size, scale in zip((lines @ rows).tolist(), scales.tolist(), strict=True)
    ]
    for binning, block in zip(levels, blocks, strict=True):
        name, own = binning.column, lines @ block
        column = _Column(own[:, :-1], noise * scales)
        number, figures = numbers.get(name), [ColumnFigures() for _ in found]
        if name in labels:
            figures = column.levels(dict(enumerate(labels[name])))
        elif number and 0 < len(number.codes) <= MOST_CODES:
            kind = schema.by_name[name]
            figures = column.levels({at: describe_threshold(c, kind) for at, c in number.codes})
        elif number and number.far_rows(own[0, :-1]) > _NOISES * noise * scales[0]:
            federation.notes.append(
                f"Some values of {name!r} lie so far beyond the rest that noise hid their size, so "
                "it has no mean or quartiles. If they are a code, list it under missing in a study "
                "schema."
            )
        elif number:
            place = f"places {list(numbers).index(name)}"
            places = lines @ totals.real(place, classes, binning.size - 1)
            noises = np.outer(scales, [noise, totals.noise(place)])
            figures = number.summaries(own[:, :-1], places, noises)
        for cohort, figure, missing in zip(found, figures, own[:, -1].tolist(), strict=True):
            size = cohort.rows or 0
            figure.missing = min(max(round(missing), 0), size)
            figure.known, cohort.columns[name] = size - figure.missing, figure
    return found


@dataclass(frozen=True, eq=False)
class _Column:
    """The `counts` of its values, line × cell, and each line's noise. The first is the study."""

    counts: Floats
    noises: Floats

    def levels(self, names: Mapping[int, str]) -> list[ColumnFigures]:
        """With the cells that have `names`, and all the others together."""
        rest = np.delete(self.counts, list(names), axis=1)
        others = rest.sum(axis=1)
        others *= others[0] > _NOISES * self.noises[0] * math.sqrt(rest.shape[1])
        return [
            ColumnFigures(
                levels={name: max(round(counts[at]), 0) for at, name in names.items()},
                other=max(round(other), 0),
            )
            for counts, other in zip(self.counts.tolist(), others.tolist(), strict=True)
        ]
