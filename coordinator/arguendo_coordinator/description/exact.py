"""Table 1 from exact totals, with its small groups withheld."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arguendo_coordinator.description import quartiles
from arguendo_coordinator.description.suppression import Suppression
from arguendo_coordinator.runs.federation import Federation
from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Mask
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.formats.description import Cohort, ColumnFigures
from arguendo_core.messages.description import Summarise, quartile_tail
from arguendo_core.messages.queries import Binning
from arguendo_core.messages.statistics import Sums
from arguendo_core.rules.wording import describe_threshold
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.long_sums import LENGTH, mean_and_deviation
from arguendo_core.statistics.round_numbers import tidy
from arguendo_core.statistics.statistic import from_halves, is_small

# A number with no more values than this is a code, and each value is counted.
MOST_CODES = 6


class _Summary(NamedTuple):
    """One number's long sums in every line and in each level, and the sites' own quartiles."""

    lines: Integers
    levels: Integers
    own_quartiles: Floats


class ExactTable:
    """The answers about a study. Every array has a line for the study, each class, and each site.

    A column with no `labels` is a number.
    """

    def __init__(
        self,
        federation: Federation,
        schema: Schema,
        binnings: Sequence[Binning],
        labels: Mapping[str, list[str]],
    ) -> None:
        self._schema, self._labels, self._least = schema, dict(labels), federation.min_group
        self._numbers = {
            name: histogram
            for name, histogram in federation.distributions(b.column for b in binnings).items()
            if isinstance(histogram, Distribution) and name not in labels
        }
        self._levels = [
            b if b.column in labels or len(b.thresholds) < MOST_CODES else Binning(b.column)
            for b in binnings
        ]
        question = Summarise(tuple(self._levels), summed=tuple(self._numbers))
        self._totals = federation.total(question, Sums)
        self.sites = list(self._totals.by_site("own complete", 2))
        site_rows = np.array([federation.sites[site].rows for site in self.sites], dtype=np.int64)
        self._suppression = Suppression(self._least, federation.rows, site_rows)

        *_, width = ends = np.cumsum([0, *(binning.size for binning in self._levels)]).tolist()
        spans = zip(self._levels, pairwise(ends), strict=True)
        self._places = {binning.column: slice(*span) for binning, span in spans}
        counts = _with_total(self._totals.whole("counts", len(schema.classes), 1 + width))
        self._sizes, self._pooled = counts[:, 0], len(counts)
        self._counts = np.vstack([counts[:, 1:], self._own("own counts", width)]).astype(np.int64)
        # The study and the classes whose size is withheld, and with it all their figures.
        self._hidden = self._suppression.line(self._sizes)
        self._ranks = {
            (name, line): quartiles.Ranks(histogram, self._least)
            for name, histogram in self._numbers.items()
            for line in np.flatnonzero(~self._hidden).tolist()
        }
        quartiles.search(federation, self._ranks)

    def cohorts(self) -> list[Cohort]:
        """The study, each class, and each of the `sites`."""
        rows = [*_shown(self._sizes, self._hidden), *self._suppression.site_rows.tolist()]
        cohorts = [Cohort(rows=size) for size in rows]
        classes = self._schema.classes
        own = self._own("own classes", len(classes)).astype(np.int64)
        withheld = self._suppression.by_site(self._sizes, self._hidden, own)
        sizes = [rows[1 : self._pooled], *map(_shown, own, withheld)]
        for cohort, shown in zip([cohorts[0], *cohorts[self._pooled :]], sizes, strict=True):
            cohort.classes = dict(zip(classes, shown, strict=True))

        summaries = self._summaries()
        for name, places in self._places.items():
            columns = self._column(name, self._counts[:, places], summaries.get(name))
            for cohort, column in zip(cohorts, columns, strict=True):
                if cohort.rows is not None:
                    cohort.columns[name] = column
        return cohorts

    def complete(self) -> list[int | None]:
        """The rows that have a value in every column: the study's, and each site's."""
        pooled, own = (
            self._totals.whole("complete", 2),
            self._own("own complete", 2).astype(np.int64),
        )
        study = np.append(pooled.sum(), pooled)
        hidden = self._suppression.line(study)
        withheld = self._suppression.by_site(study, hidden, own).any(axis=1)
        return _shown(np.append(pooled[0], own[:, 0]), np.append(hidden.any(), withheld))

    def bins(self, name: str) -> dict[str, Floats]:
        """A number's rows in the same rising bins, in each class that is not withheld."""
        lines = enumerate(self._schema.classes, 1)
        return {c: self._ranks[name, at].bins() for at, c in lines if (name, at) in self._ranks}

    def gaps(self, name: str) -> int:
        """The study's rows that lack a value."""
        return int(self._counts[0, self._places[name]][-1])

    def _own(self, name: str, *shape: int) -> Floats:
        told = self._totals.by_site(name, *shape)
        return np.array([told[site] for site in self.sites]).reshape(len(self.sites), *shape)

    def _summaries(self) -> dict[str, _Summary]:
        if not self._numbers:
            return {}
        count, totals = len(self._numbers), self._totals
        by_class = totals.whole("moments", count, len(self._schema.classes), LENGTH)
        own = self._own("own moments", count, LENGTH).astype(np.int64)
        own_quartiles = from_halves(self._own("own quartiles", count, 6))
        sizes = {b.column: b.size - 1 for b in self._levels if b.thresholds}
        *ends, size = np.cumsum([sizes.get(name, 0) for name in self._numbers]).tolist()
        by_level = totals.whole("level moments", size, LENGTH) if size else by_class[0, :0]
        found = {}
        for at, (name, levels) in enumerate(
            zip(self._numbers, np.split(by_level, ends), strict=True)
        ):
            lines = np.vstack([_with_total(by_class[at]), own[:, at]])
            found[name] = _Summary(
                lines, levels if len(levels) else lines[:1], own_quartiles[:, at]
            )
        return found

    def _column(self, name: str, counts: Integers, summary: _Summary | None) -> list[ColumnFigures]:
        """One column's figures in every line."""
        labels = self._labels[name] if summary is None else self._codes(name, summary.levels)
        if summary and not labels:
            counts = np.column_stack([counts[:, :-1].sum(axis=1), counts[:, -1]])
        pooled = np.column_stack([self._sizes, counts[: self._pooled]])
        hidden = self._suppression.pooled(pooled, self._hidden)
        by_site = self._suppression.by_site(pooled[0], hidden[0], counts[self._pooled :])
        withheld = np.vstack([hidden[:, 1:], by_site])
        rows = [*self._sizes.tolist(), *self._suppression.site_rows.tolist()]
        is_category = self._schema.by_name[name].kind is Kind.CATEGORY
        columns = [
            ColumnFigures(
                known=None if missing is None else size - missing,
                missing=missing,
                levels=dict(zip(labels, shown, strict=False)),
                other=shown[-1] if is_category else 0,
            )
            for size, (*shown, missing) in zip(rows, map(_shown, counts, withheld), strict=True)
        ]
        if summary:
            # The mean of a code would give its counts away.
            coded = np.logical_and(withheld.any(axis=1), bool(labels))
            self._summarise(name, columns, np.asarray(coded), summary)
        return columns

    def _codes(self, name: str, levels: Integers) -> list[str]:
        """The values of a number each of whose levels holds a group, and one value only."""
        column = self._schema.by_name[name]
        if column.kind is not Kind.NUMBER or levels[:, 0].min() < self._least:
            return []
        values, deviations = zip(*map(mean_and_deviation, levels), strict=True)
        return [] if any(deviations) else [describe_threshold(code, column) for code in values]

    def _summarise(
        self, name: str, columns: Sequence[ColumnFigures], hidden: Mask, summary: _Summary
    ) -> None:
        """Fill in the means, deviations and quartiles that are safe to publish."""
        pooled, known = self._pooled, summary.lines[:, 0]
        ranks = {line: self._ranks[name, line] for line in np.flatnonzero(~self._hidden).tolist()}
        # If a group shares one value, a mean is about the rest of the rows.
        commonest = np.array([ranks[at].commonest if at in ranks else 0 for at in range(pooled)])
        lopsided = (commonest >= self._least) & is_small(known[:pooled] - commonest, self._least)
        hidden[:pooled] |= self._hidden | lopsided
        untold = (known[pooled:] == 0) & (known[pooled:].sum() < known[0])
        hidden[pooled:] |= self._suppression.hidden_sites | untold
        hidden[:pooled] = self._suppression.line(known[:pooled], hidden[:pooled])
        sites = [0, *range(pooled, len(known))]
        hidden[sites] = self._suppression.line(known[sites], hidden[sites])
        for at in np.flatnonzero(~hidden & (known > 0)).tolist():
            column, (mean, deviation) = columns[at], mean_and_deviation(summary.lines[at])
            column.mean = tidy(mean, deviation)
            column.deviation = tidy(deviation, deviation) if known[at] > 1 else None
            if at < pooled:
                column.quartiles = ranks[at].quartiles(nearest=column.missing is None)
            elif quartile_tail(known[at]) >= self._least:
                low, middle, high = summary.own_quartiles[at - pooled].tolist()
                column.quartiles = low, middle, high


def _with_total(by_class: Integers) -> Integers:
    return np.vstack([by_class.sum(axis=0), by_class])


def _shown(counts: Integers, withheld: Mask) -> list[int | None]:
    return [None if gone else int(count) for count, gone in zip(counts, withheld, strict=True)]
