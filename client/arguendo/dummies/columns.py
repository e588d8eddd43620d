"""What each dummy column holds: from a description, or a model, or the schema, or by a guess."""

import math

import numpy as np

from arguendo.dummies import amounts, categories, laws
from arguendo.dummies.brief import Brief
from arguendo.dummies.facts import Facts
from arguendo.dummies.laws import Law
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.schema import Kind
from arguendo_core.data.table import Categories, Cells, Numbers
from arguendo_core.formats.description import Cohort, ColumnFigures

# Unless a column's own share is known. Gaps that a derivation asks about mean something.
_GAPS, _TELLING_GAPS = 0.05, 0.6


class Column(Facts):
    """Its values are numbers: a date's days and, if it `is_listed`, a label's place from 1."""

    def __init__(self, name: str, brief: Brief) -> None:
        super().__init__(name, brief)
        self._told = categories.told(self)
        self.labels = categories.guessed(self, self._told)
        self._labels = categories.Labels(self, self.labels)
        self._codes = categories.numbers(self.labels)
        worded = self.kind is Kind.CATEGORY or any(map(math.isnan, self._codes))
        self.is_listed = worded or self.settings.ordered
        self._values = [*range(1, len(self.labels) + 1)] if self.is_listed else self._codes
        self.ends = amounts.ends_of(self)
        self.law = self.law_of(self.overall) or self._law()
        self.decimals = 0 if self.labels else amounts.decimals_of(self, self.law)

    def law_of(self, figures: ColumnFigures) -> Law | None:
        """None if too much is withheld."""
        if not self.labels:
            return laws.described(figures, self.ends)
        counts = self._labels.counts(figures)
        return laws.levels(self._values, counts) if counts.sum() else None

    def _law(self) -> Law:
        if self.labels and not (self.settings.ordered and self.summary.low is not None):
            return laws.levels(self._values, self._labels.shares())
        return amounts.law_of(self)

    @property
    def undeclared(self) -> str:
        """The settings for want of which its values are guessed."""
        if self.derived or self.names_rows or self.is_told or len(self._told) > 1:
            return ""
        if self.kind is Kind.CATEGORY:
            return "`categories`"
        if self.settings.range or self.predicted_by or self.settings.type == "date":
            return ""
        return "`range`" if self.settings.type else "`type` and `range`, or `categories`"

    def value(self, label: str) -> float:
        at = self._labels.place(label)
        return math.nan if at is None else self._values[at]

    def rounded(self, values: Floats) -> Floats:
        if self.labels:
            return values.round().clip(1, len(self.labels)) if self.is_listed else values
        low, high = self.ends
        mostly_positive = self.decimals and min(self.overall.quartiles or [0]) > 0
        if mostly_positive or self.part in ("time", "exposure", "weights"):
            low = max(low, 10.0**-self.decimals)
        return np.asarray(values.round(self.decimals).clip(low, high) + 0.0)

    def gaps(self, cohort: Cohort | None) -> float:
        """The share of its cells that are empty."""
        for figures in (self.figures(cohort) if cohort else self.overall, self.overall):
            if figures.missing is not None and figures.known is not None:
                return max(figures.missing, 0) / max(figures.known + figures.missing, 1)
        if self.summary.missing is not None or self.is_told:
            return self.summary.missing or 0
        if self.name in self.brief.optional:
            return _TELLING_GAPS
        return 0 if self.name in self.brief.outcome_inputs else _GAPS

    def cells(self, values: Floats, kind: Kind | None) -> Cells:
        """As a site would read its values, if it took the column to be of that kind."""
        if (kind or self.kind) is not Kind.CATEGORY:
            coded = self.kind is Kind.CATEGORY
            return Numbers(_picked(self._codes, values) if coded else values.astype(np.float64))
        if self.is_listed:
            keys = tuple(map(text.key, self.labels))
            return Categories(np.nan_to_num(values).astype(np.int32) - 1, keys)
        found, codes = np.unique(values, return_inverse=True)
        codes[np.isnan(values)] = -1
        return Categories(codes.astype(np.int32), tuple(map(text.number, found)))

    def from_derivation(self, results: Floats) -> Floats:
        if self.derived and self.derived.levels:
            return _picked(list(map(self.value, self.derived.levels)), results)
        if not self.is_listed:
            return results
        found, codes = np.unique(results, return_inverse=True)
        return np.array([self.value(text.number(result)) for result in found])[codes]


def _picked(choices: list[float], places: Floats) -> np.typing.NDArray[np.float64]:
    return np.array([np.nan, *choices])[np.nan_to_num(places).astype(np.intp)]
