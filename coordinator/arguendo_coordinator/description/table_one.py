"""`describe`: the study's Table 1, by outcome and by site."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_coordinator.description import differences
from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.spelling import spelled
from arguendo_core.arrays import Floats
from arguendo_core.data.response import tabulated_schema
from arguendo_core.data.schema import Kind, Schema
from arguendo_core.formats.description import (
    Cohort,
    ColumnFigures,
    Description,
    RowFlow,
)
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
from arguendo_core.rules.wording import describe_threshold, ordered_categories, spelling
from arguendo_core.statistics.statistic import is_small
from arguendo_core.statistics.totals import Totals

# A number with no more values than this is a code, and each value is counted.
_MOST_CODES = 6


def table_one(federation: Federation) -> Description:
    response = federation.spec.response
    federation = replace(federation, schema=tabulated_schema(federation.schema, response))
    terms = column_terms(federation, [column.name for column in federation.schema.columns])
    schema = spelled(federation, {t.column: set(t.categories) for t in terms if t.categories})
    ordered = {c.name for c in schema.columns if ordered_categories(c, schema)}
    numbers = [
        t
        for t in terms
        if schema.by_name[t.column].kind is not Kind.CATEGORY and t.column not in ordered
    ]
    noisy = not federation.mechanism.exact
    levels = [
        Binning(t.column) if t in numbers and len(t.thresholds) >= _MOST_CODES and not noisy else t
        for t in terms
    ]
    at_sites = False
    gather = False
    summed = () if noisy else tuple(numbers)
    widenings = _widenings(federation, summed)
    question = Summarise(
        tuple(levels), summed, gather, federation.mechanism.spend(1), (*widenings.values(),)
    )
    table = _Table(schema, levels, numbers, widenings, federation.total(question, Sums), at_sites)
    least = max(site.min_group for site in federation.sites.values())
    overall, *by_class = table.noisy() if noisy else table.pooled(federation.rows, least)
    flow = _flow(federation.rows, federation.rows_unlabelled)
    description = Description(
        target=schema.target,
        noisy=noisy,
        kinds={column.name: column.kind for column in schema.columns},
        overall=overall,
        by_class=dict(zip(schema.classes, by_class, strict=True)),
        flow=flow,
    )
    if not noisy:
        flow.complete = _complete(table.totals.real("complete", 2), flow.used)
        for site, parts in table.totals.by_site("own complete", 2).items():
            own = _flow(federation.sites[site].rows, federation.unlabelled[site])
            own.complete = _complete(parts, own.used)
            description.flow_by_site[site] = own
            description.by_site[site] = table.own(site, own.used)
        description.differences = differences.between_sites(description)
    if response and not response.event:
        description.by_class = {}
        for cohort in (description.overall, *description.by_site.values()):
            cohort.classes = {}
    return description


def _widenings(federation: Federation, numbers: tuple[Binning, ...]) -> dict[str, int]:
    """By column. Thresholds give no scale if there are few, or if some values lie far beyond."""
    if not numbers:
        return {}
    wild = federation.total(CheckScales(numbers), Sums).whole("wild", len(numbers), MOST_WIDENINGS)
    return {t.column: int(np.count_nonzero(sites)) for t, sites in zip(numbers, wild, strict=True)}


def _flow(rows: int, unlabelled: int) -> RowFlow:
    return RowFlow(read=rows + unlabelled, unlabelled=unlabelled, used=rows)


def _complete(parts: Floats, rows: int) -> int | None:
    return round(parts[0]) if parts.sum() == rows else None


def _told(counts: Floats, rows: int) -> list[int | None]:
    """A count of 0 is one only if the others account for every row."""
    return [round(n) if n or counts.sum() == rows else None for n in counts.tolist()]


@dataclass
class _Table:
    """`at_sites` if each site withheld its own small counts, so that a total may lack some."""

    schema: Schema
    levels: Sequence[Binning]
    numbers: Sequence[Binning]
    widenings: Mapping[str, int]
    totals: Totals
    at_sites: bool

    def __post_init__(self) -> None:
        self._ends = np.cumsum([*map(level_count, self.levels)])
        # By column, the names of its levels.
        self._labels: dict[str, list[str]] = {
            column.name: list(ordered_categories(column, self.schema))
            or [spelling(key, column) for key in terms.categories]
            for terms in self.levels
            for column in [self.schema.by_name[terms.column]]
        }

    def pooled(self, rows: int, min_group: int) -> list[Cohort]:
        """All the rows, and then each class."""
        classes = self.totals.whole("classes", len(self.schema.classes))
        sizes = [rows, *classes.tolist()]
        counts = self.totals.real("counts", len(sizes), self._ends[-1])
        hidden = is_small(counts, min_group)
        counts[hidden] = 0
        figures = self._numbers(len(sizes))
        cohorts = [
            Cohort(rows=None)
            if is_small(size, min_group)
            else self._cohort(size, counts[at], hidden[at], self.at_sites)
            for at, size in enumerate(sizes)
        ]
        for cohort, lot in zip(cohorts, figures, strict=True):
            for terms, (moments, quartiles) in zip(self.numbers, lot, strict=True):
                if column := cohort.columns.get(terms.column):
                    _fill(column, terms, moments, quartiles, self.widenings[terms.column])
                    column.partial |= self.at_sites and 0 < moments[0] < (column.known or 0)
        each = zip(self.schema.classes, cohorts[1:], strict=True)
        cohorts[0].classes = {label: cohort.rows for label, cohort in each}
        return cohorts

    def _numbers(self, cohorts: int) -> list[list[tuple[Floats, Floats]]]:
        """By cohort and column, the moments and quartiles. A quartile is the mean of its bin."""
        found: list[list[tuple[Floats, Floats]]] = [[] for _ in range(cohorts)]
        if not self.numbers:
            return found
        ends = np.cumsum([len(terms.thresholds) + 1 for terms in self.numbers])
        moments = self.totals.real("moments", len(self.numbers), cohorts, 3)
        bins = np.split(self.totals.real("bins", cohorts - 1, ends[-1]), ends[:-1], axis=1)
        sums = np.split(self.totals.real("bin sums", ends[-1]), ends[:-1])
        for terms, powers, counts, total in zip(self.numbers, moments, bins, sums, strict=True):
            means = total / counts.sum(axis=0).clip(1)
            for at, own in enumerate([counts.sum(axis=0), *counts]):
                found[at].append((powers[at], means[_quartile_bins(own)]))
            self._name_codes(terms, counts.sum(axis=0), means, powers[0])
        return found

    def _name_codes(self, terms: Binning, counts: Floats, means: Floats, moments: Floats) -> None:
        """Bins within which nothing varies are values, such as 0 and 1."""
        column = self.schema.by_name[terms.column]
        varies = moments[2] - counts @ means**2 > 1e-4 * max(moments[0], 1) / _MOST_CODES**2
        if terms in self.levels and column.kind is Kind.NUMBER and moments[0] and not varies:
            centre, scale = centre_and_scale(terms, self.widenings[terms.column])
            values = (_tidy(centre + scale * mean, scale) for mean in means)
            self._labels[terms.column] = [
                describe_threshold(value, column) if count else ""
                for value, count in zip(values, counts, strict=True)
            ]

    def own(self, site: str, rows: int) -> Cohort:
        counts = self.totals.by_site("own counts", self._ends[-1])[site]
        cohort = self._cohort(rows, counts, counts == 0, False)
        classes = self.totals.by_site("own classes", len(self.schema.classes))[site]
        cohort.classes = dict(zip(self.schema.classes, _told(classes, rows), strict=True))
        if self.numbers:
            summaries = self.totals.by_site("own numbers", len(self.numbers), 6)[site]
            for terms, summary in zip(self.numbers, summaries, strict=True):
                column, widenings = cohort.columns[terms.column], self.widenings[terms.column]
                _fill(column, terms, summary[:3], summary[3:], widenings)
        return cohort

    def _cohort(
        self, rows: int, counts: Floats, hidden: np.typing.ArrayLike, partial: bool
    ) -> Cohort:
        cohort, splits = Cohort(rows=rows), self._ends[:-1]
        lots = zip(self.levels, np.split(counts, splits), np.split(hidden, splits), strict=True)
        for terms, lot, unsure in lots:
            told = [
                n if doubt else n or 0 for n, doubt in zip(_told(lot, rows), unsure, strict=True)
            ]
            labels, missing = self._labels[terms.column], told[-1]
            is_category = self.schema.by_name[terms.column].kind is Kind.CATEGORY
            lacking = partial and lot.sum() < rows
            cohort.columns[terms.column] = ColumnFigures(
                known=None if missing is None or lacking else rows - missing,
                missing=missing,
                levels={label: n for label, n in zip(labels, told, strict=False) if label},
                other=told[-2] if is_category else 0,
                partial=bool(lacking),
            )
        return cohort

    def noisy(self) -> list[Cohort]:
        """Everything from one noisy count of each class in each level."""
        noisy = self.totals.real("counts", len(self.schema.classes), 1 + self._ends[-1])
        cohorts = []
        for counts in (noisy.sum(axis=0), *noisy):
            rows, clipped = max(round(counts[0]), 0), counts[1:].clip(0)
            cohort = self._cohort(rows, clipped, np.zeros(len(clipped), dtype=np.bool_), False)
            for terms, lot in zip(self.levels, np.split(counts[1:], self._ends[:-1]), strict=True):
                column = cohort.columns[terms.column]
                column.known = round(lot[:-1].clip(0).sum())
                if terms in self.numbers and len(terms.thresholds) > 1:
                    _fill_from_bins(column, terms, lot[:-1])
            cohorts.append(cohort)
        each = zip(self.schema.classes, cohorts[1:], strict=True)
        cohorts[0].classes = {label: cohort.rows for label, cohort in each}
        return cohorts


def _quartile_bins(counts: Floats) -> np.typing.NDArray[np.int64]:
    upto = np.cumsum(counts)
    return np.asarray(np.searchsorted(upto, np.multiply(QUARTILES, upto[-1])))


def _fill(
    column: ColumnFigures, terms: Binning, moments: Floats, quartiles: Floats, widenings: int = 0
) -> None:
    rows, total, squares = moments.tolist()
    if rows < 1:
        return
    centre, scale = centre_and_scale(terms, widenings)
    # A scale that fits a stray value elsewhere can be too coarse to show these rows at all.
    if widenings and squares * VALUE_STEPS < 100:
        return
    column.mean = _tidy(centre + scale * total / rows, scale)
    variance = max(squares - total**2 / rows, 0) / max(rows - 1, 1)
    if not widenings or variance * rows * VALUE_STEPS > 100:
        column.deviation = _tidy(scale * math.sqrt(variance), scale)
    low, middle, high = (_tidy(centre + scale * value, scale) for value in quartiles.tolist())
    column.quartiles = low, middle, high


def _fill_from_bins(column: ColumnFigures, terms: Binning, counts: Floats) -> None:
    """The bins are of equal width. A count below 0 stays so in the mean, which is then unbiased."""
    (centre, scale), cuts = centre_and_scale(terms), np.array(terms.thresholds)
    width = cuts[1] - cuts[0]
    edges = (np.concatenate([cuts[:1] - width, cuts, cuts[-1:] + width]) - centre) / scale
    middles, upto = (edges[:-1] + edges[1:]) / 2, np.cumsum([0, *counts])
    if upto[-1] >= 1:
        quartiles = np.interp(np.multiply(QUARTILES, upto[-1]), np.maximum.accumulate(upto), edges)
        _fill(column, terms, np.array([counts @ middles**p for p in range(3)]), quartiles)


def _tidy(value: float, scale: float) -> float:
    """Without the digits that come of summing in steps."""
    return round(value, 5 - math.floor(math.log10(scale))) + 0.0
